"""Options common to several commands."""

import csv
import functools
import inspect
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Argument, Option

if TYPE_CHECKING:
    from ..evaluation import Task


class TaskName(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


TableArgument = Annotated[
    str,
    Argument(
        help="CSV, TSV or ARFF (also in gzip or zip), Parquet, xlsx or xls; - for standard input.", metavar="FILE"
    ),
]
ModelArgument = Annotated[Path, Argument(help="A model file.", metavar="MODEL")]
TargetOption = Annotated[str, Option(help="The column to predict.", metavar="COLUMN")]
DropOption = Annotated[list[str] | None, Option(help="Columns to exclude from the features.", metavar="COLUMNS")]
UseOption = Annotated[
    list[str] | None, Option(help="Columns to use as features even if they look like identifiers.", metavar="COLUMNS")
]
GroupOption = Annotated[
    str | None,
    Option(help="Never split rows with the same value in this column between training and test.", metavar="COLUMN"),
]
TimeOption = Annotated[
    str | None, Option(help="In every split, test on the latest rows by these dates or numbers.", metavar="COLUMN")
]
WeightOption = Annotated[str | None, Option(help="Weight each row by this column.", metavar="COLUMN")]
PositiveOption = Annotated[
    str | None, Option(help="The class of interest among two.", metavar="LABEL", show_default="the rarer in training")
]
TaskOption = Annotated[
    TaskName | None,
    Option(help="Whether the target holds class labels or numbers.", show_default="regression if it looks continuous"),
]
ClassesOption = Annotated[bool, Option("--classes", help="The same as --task classification.")]
SeedOption = Annotated[int, Option(help="The random seed of the split and the model.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
ReportOption = Annotated[
    Path | None, Option(help="Write a self-contained HTML report with plots.", metavar="FILE.html")
]


class _ReadOption(NamedTuple):
    value_type: Any
    metavar: str | None
    help: str


_READ_OPTIONS = {
    "encoding": _ReadOption(str | None, "NAME", "The text encoding, if not UTF-8: cp1252, cp932, utf-16, ..."),
    "separator": _ReadOption(
        str | None, "CHAR", "The field separator, detected by default; tab for a tab, space for runs of whitespace."
    ),
    "decimal": _ReadOption(str | None, "CHAR", "The decimal separator: . or ,"),
    "date_format": _ReadOption(str | None, "FORMAT", "The strptime format of dates, such as %d/%m/%Y."),
    "min_year": _ReadOption(int | None, "YEAR", "Two-digit years fall in the 100 years that start with this year."),
    "no_quotes": _ReadOption(bool, None, "Treat double quotes as ordinary characters."),
    "skip_rows": _ReadOption(list[str] | None, "LINES", "Skip the rows at these line numbers, such as 2,3 or 1-4."),
    "skip_footer": _ReadOption(int | None, "COUNT", "Skip this many rows at the end of the table."),
    "no_header": _ReadOption(bool, None, "The first row is data; the columns are named column_1, column_2, ..."),
    "sheet": _ReadOption(str | None, "NAME", "The worksheet, by name or by number from 1."),
    "missing": _ReadOption(list[str] | None, "MARKERS", "The missing-value markers, instead of NA,n/a,NaN,null,?"),
    "text": _ReadOption(list[str] | None, "COLUMNS", "Columns to read as strings (categorical features)."),
    "numeric": _ReadOption(list[str] | None, "COLUMNS", "Columns to read as numbers; other values become missing."),
}


def split_list_option(values: list[str] | None) -> list[str]:
    """Flattens an option that may be repeated or comma-separated. Double quotes escape a comma."""
    return [name.strip() for row in csv.reader(values or [], skipinitialspace=True) for name in row if name.strip()]


def resolve_task(task: TaskName | None, *, classes: bool) -> Task | None:
    """Combines `--task` and `--classes`. None means that the target decides."""
    if classes and task == TaskName.REGRESSION:
        raise ValueError("--classes contradicts --task regression")
    return "classification" if classes else task.value if task else None


@contextmanager
def translate_setting_errors() -> Iterator[None]:
    """Names the option, instead of the Python parameter, in an error of `gsml_rs.evaluation`."""
    from ..evaluation.errors import SettingError

    try:
        yield
    except SettingError as error:
        option = {"params": "set", "fold_count": "folds"}.get(error.parameter, error.parameter.replace("_", "-"))
        raise ValueError(f"--{option} {error.problem}") from None


def _parse_line_numbers(ranges: list[str]) -> list[int]:
    lines: list[int] = []
    for text in ranges:
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,6}))?", text)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError(f"--skip-rows must be line numbers or ranges, such as 2,3 or 1-4; got {text!r}")
        lines += range(int(match[1]), int(match[2] or match[1]) + 1)
    return lines


def add_read_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replaces a command's `read_options` parameter by the options above, and passes those given as a dict."""

    @functools.wraps(command)
    def run_command(**arguments: Any) -> None:
        given = {name: value for name in _READ_OPTIONS if (value := arguments.pop(name)) not in (None, False, [], ())}
        read_options = {
            name: split_list_option(value) if isinstance(value, list) else value for name, value in given.items()
        }
        if separator := read_options.get("separator"):
            read_options["separator"] = {"tab": "\t", "\\t": "\t", "space": " "}.get(str(separator), separator)
        if "skip_rows" in read_options:
            read_options["skip_rows"] = _parse_line_numbers(split_list_option(given["skip_rows"]))
        command(**arguments, read_options=read_options)

    parameters = [
        parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "read_options"
    ]
    for name, (value_type, metavar, help_text) in _READ_OPTIONS.items():
        option = Option("--" + name.replace("_", "-"), help=help_text, metavar=metavar)
        default = False if value_type is bool else None
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[value_type, option]
            )
        )
    run_command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run_command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run_command
