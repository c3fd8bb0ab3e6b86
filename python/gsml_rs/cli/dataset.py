"""Reading a training file, and selecting its features and labeled rows as the options specify."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from ..evaluation.columns import ColumnSelection, select_columns
from ..evaluation.data import LabeledData
from ..evaluation.tasks import Task, infer_task, is_mostly_distinct, parse_distinct_numbers
from ..table import ReadOptions, TableFormat, read_file
from ..table.options import find_column
from ..validation.categories import normalize_name

# With at least this many classes, a numeric target may be a count or a rating, so the summary mentions regression.
_MIN_CLASSES_FOR_HINT = 5


@dataclass(frozen=True)
class Dataset:
    file: str
    read_options: dict[str, Any]
    data: LabeledData
    task: Task
    is_task_inferred: bool
    selection: ColumnSelection
    time_column: str | None
    """The name that `selection.time` has in the file."""
    excluded_columns: dict[str, str]
    """The reason for excluding each column."""
    unlabeled_count: int
    source: TableFormat
    notes: list[str]
    """The rows that were excluded, and why."""

    def get_json_values(self) -> dict[str, Any]:
        return {
            "target": self.source.target,
            "task": self.task,
            "rows": len(self.data.y),
            "rows_without_label": self.unlabeled_count,
            "columns": self.data.X.columns,
            "left_out": self.excluded_columns,
            "notes": self.notes,
        }

    def format_summary(self) -> list[str]:
        X, y = self.data
        shape = f"{len(y):,} rows, {X.width} columns"
        lines = [f"{self.file}: {shape}; {self._format_target()}", *self._format_task(), *self.notes]
        for reason in dict.fromkeys(self.excluded_columns.values()):
            names = [name for name, column_reason in self.excluded_columns.items() if column_reason == reason]
            lines.append(f"Excluded {', '.join(names)}: {reason}.")
        return lines + (_format_similar_labels(y) if self.task == "classification" else [])

    def _format_target(self) -> str:
        y = self.data.y
        if self.task == "classification":
            return f"{self.source.target} has {y.n_unique()} classes."
        values = y.to_numpy()
        return f"{self.source.target} ranges from {values.min():.10g} to {values.max():.10g}."

    def _format_task(self) -> list[str]:
        y = self.data.y
        if not self.is_task_inferred:
            return [f"The task is {self.task}."]
        if self.task == "regression":
            return ["The target is continuous, so the task is regression (--task classification overrides this)."]
        if y.n_unique() >= _MIN_CLASSES_FOR_HINT and parse_distinct_numbers(y) is not None:
            return ["The target has few distinct numbers, so they are classes (--task regression overrides this)."]
        return []


def _format_similar_labels(y: pl.Series) -> list[str]:
    lines, first_spellings = [], dict[str, str]()
    for label in map(str, y.unique().sort()):
        if (first_spelling := first_spellings.setdefault(normalize_name(label), label)) != label:
            lines.append(f"The labels {first_spelling!r} and {label!r} count as two classes.")
    return lines


def _is_continuous(labels: pl.Series) -> bool:
    return infer_task(labels) == "regression"


def read_dataset(file: str, selection: ColumnSelection, task: Task | None, read_options: dict[str, Any]) -> Dataset:
    """If `task` is None, the target determines it."""
    split_columns = [name for name in (selection.group, selection.time, selection.weight) if name is not None]
    options = ReadOptions(
        target=selection.target,
        columns=[*selection.use, *split_columns],
        unparsed=[name for name in selection.drop if normalize_name(name) not in map(normalize_name, split_columns)],
        is_numeric_target=task == "regression",
        **read_options,
    )
    table = read_file(file, options, None if task else _is_continuous)
    actual_task: Task = "regression" if table.has_numeric_target else "classification"
    target, notes = str(table.format.target), table.format_notes()
    if task not in (None, actual_task):
        raise ValueError(f"--numeric names the target {target!r}, which contradicts --task classification or --classes")
    y = table.frame[target].alias("").drop_nulls()
    if y.n_unique() < 2:
        noun = "classes" if actual_task == "classification" else "distinct values"
        raise ValueError(" ".join([f"the target {target!r} must have at least 2 {noun}, got {y.n_unique()}.", *notes]))
    if not task and actual_task == "classification" and is_mostly_distinct(y):
        raise ValueError(
            f"the target {target!r} has {y.n_unique():,} distinct values in {len(y):,} rows, like an identifier; "
            "choose another target, or pass --classes to treat each value as a class"
        )
    data, excluded = select_columns(table.frame, selection)
    return Dataset(
        file=file,
        read_options=read_options,
        data=data,
        task=actual_task,
        is_task_inferred=task is None,
        selection=selection,
        time_column=None if selection.time is None else find_column(selection.time, table.frame.columns),
        excluded_columns=dict.fromkeys(table.index_columns, "an unnamed index (--use keeps it)") | excluded,
        unlabeled_count=len(table.frame) - len(y),
        source=replace(table.format, columns={name: table.format.columns[name] for name in [*data.X.columns, target]}),
        notes=notes,
    )
