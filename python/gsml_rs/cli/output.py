"""Printing results and diagnostics, and validating output paths."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..extras import require_optional_dependency
from ..report.text import Report, escape_control_characters, format_sections


def _is_same_file(first: Path, second: Path) -> bool:
    return first.samefile(second) if first.exists() and second.exists() else first.resolve() == second.resolve()


def check_output_paths(inputs: Sequence[str | Path | None], **outputs: Path | None) -> None:
    """Raises before any computation if an output cannot or must not be written. The keywords are option names."""
    used_paths = [Path("/dev/stdin" if path == "-" else path) for path in inputs if path]
    for option, path in outputs.items():
        if path is None:
            continue
        if path.is_dir():
            raise ValueError(f"--{option} must be a file, but {path} is a directory")
        if any(_is_same_file(path, other) for other in used_paths) and not path.is_char_device():
            raise ValueError(f"--{option} {path} would replace an input or another output; choose another name")
        if option == "report":
            require_optional_dependency("matplotlib", "plot")
        used_paths.append(path)


def print_report(report: Report, *, as_json: bool, tabs: bool = False) -> None:
    if as_json:
        sys.stdout.write(json.dumps(report.json_values, default=str) + "\n")
    else:
        sys.stdout.write(format_sections(report.sections, tabs=tabs))


def print_diagnostic(message: Any) -> None:
    """Prints one line to standard error."""
    print(escape_control_characters(" ".join(str(message).splitlines())), file=sys.stderr)


def is_progress_enabled() -> bool:
    return sys.stderr.isatty()
