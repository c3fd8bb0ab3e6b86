"""`--report`."""

import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from ..evaluation.results import EvaluationResult
from ..files import atomic_write
from ..report.page import format_report
from ..report.text import Section, make_text_section
from ..validation.categories import ignore_unseen_categories


def write_report(path: Path, title: str, target: str, result: EvaluationResult, sections: Sequence[Section]) -> None:
    command = make_text_section("Command", [shlex.join(["gsml", *sys.argv[1:]])])
    with ignore_unseen_categories():
        page = format_report(result, title, target, sections, command)
    with atomic_write(path) as stream:
        stream.write(page.encode())
