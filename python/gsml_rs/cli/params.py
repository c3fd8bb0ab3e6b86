"""Parsing `--set NAME=VALUE`, and listing the names in `--help`."""

import ast
from typing import Any

from typer.core import TyperCommand

_KEYWORD_VALUES = {"none": None, "true": True, "false": False, "inf": float("inf")}


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    params = {}
    for assignment in assignments:
        name, separator, text = (part.strip() for part in assignment.partition("="))
        if not separator:
            raise ValueError(f"--set {assignment}: expected NAME=VALUE; gsml train --help lists the names")
        try:
            params[name] = _KEYWORD_VALUES[text.lower()] if text.lower() in _KEYWORD_VALUES else ast.literal_eval(text)
        except ValueError, SyntaxError:
            params[name] = text
    return params


class TrainCommand(TyperCommand):
    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        """Imports the estimators only when this command's help is printed."""
        from ..evaluation.models import MODEL_CLASSES, get_parameter_names

        rows = []
        for model in MODEL_CLASSES["classification"]:
            names = {task: get_parameter_names([model], task) for task in MODEL_CLASSES if model in MODEL_CLASSES[task]}
            common = [name for name in names["classification"] if all(name in other for other in names.values())]
            parts = [", ".join(common)]
            for task, task_names in names.items():
                if specific := [name for name in task_names if name not in common]:
                    parts.append(f"for {task}: {', '.join(specific)}")
            rows.append((model, "; ".join(parts)))
        with formatter.section("Names that --set accepts"):
            formatter.write_dl([*rows, ("auto", "the names that every model accepts")])
