"""Checks on an entire table for rows and columns that belong to its layout and not to its data."""

import re

import polars as pl

from .column import remove_missing_markers
from .dates import DATE_PATTERN
from .fields import LINE, FieldSource
from .formats import DEFAULT_MISSING_MARKERS
from .header import count_filled_fields
from .numbers import NUMBER_PATTERN
from .options import ReadOptions

_MAX_EXTRA_HEADER_ROWS = 4
_TOTAL = r"(?i)^((grand|overall) )?(totals?|sum|summe|gesamt|totale|totaal|合計|総計)( ?\(.*\))? ?:?$"
_STATISTIC = r"(?i)^(average|avg|mean|median|min|max|count|all|平均) ?:?$"
_SUBTOTAL = r"(?i)^(sub-? ?totals?|小計) ?:?$"
_FOOTNOTE = re.compile(r"(?i)[*#©†※注]|出典|(sources?|notes?)\b|\S+ \S+ \S")


def find_unnamed_columns(batch: pl.DataFrame, source: FieldSource, retained: set[int]) -> tuple[list[int], list[int]]:
    """Returns the unnamed columns that are empty, and the leading unnamed columns if they identify the rows."""
    if source.header is None:
        return [], []
    unnamed = [index for index, name in enumerate(source.header.fields) if not name and index not in retained]
    empty = [index for index in unnamed if (batch.to_series(index).str.strip_chars().fill_null("") == "").all()]
    first_named = min(set(range(len(source.names))) - set(unnamed), default=0)
    leading = [index for index in range(first_named) if index not in empty]
    is_index = any(source.header.fields) and leading and batch[:, leading].n_unique() == len(batch)
    return empty, leading if is_index else []


def check_extra_header_rows(batch: pl.DataFrame, names: dict[int, str], options: ReadOptions) -> None:
    """Rows of units or question texts below the header would turn numeric columns into text."""
    head, markers = batch.head(200), ["", *(DEFAULT_MISSING_MARKERS if options.missing is None else options.missing)]
    for count, row in enumerate(head[:_MAX_EXTRA_HEADER_ROWS].rows(), 1):
        if len(names) > 1 and all((row[index] or "").startswith('{"ImportId"') for index in names):
            lines = ",".join(map(str, head[LINE][:count]))
            raise ValueError(f"line {lines} continues the header of a survey export; pass --skip-rows {lines}")
    first_row = pl.Series([head[0, index] for index in names], dtype=pl.String).str.strip_chars()
    if not names or first_row.str.contains(NUMBER_PATTERN).any():
        return
    columns = (remove_missing_markers(head.to_series(index).str.strip_chars(), markers) for index in names)
    is_value = pl.DataFrame([column.str.contains(f"{NUMBER_PATTERN}|{DATE_PATTERN}") for column in columns])
    value_rows = is_value.select(pl.any_horizontal(pl.all())).to_series().arg_true()
    if not len(value_rows) or not 0 < (count := value_rows[0]) <= _MAX_EXTRA_HEADER_ROWS:
        return
    affected = [
        name
        for name, column in zip(names.values(), is_value, strict=True)
        if column[:count].null_count() < count and column[count:].all() and column.any()
    ]
    if len(affected) * (len(head) - count) >= 4:
        lines = ",".join(map(str, head[LINE][:count]))
        raise ValueError(
            f"line {lines} has text in the numeric column {affected[0]!r}, like a second header or a row of units; "
            f"pass --skip-rows {lines}, or --text {affected[0]!r}, or list the text in --missing"
        )


def check_summary_rows(
    batch: pl.DataFrame, names: dict[int, str], column_count: int, target_index: int | None, options: ReadOptions
) -> None:
    """Raises for a footnote or a row of totals. `names` has the columns that the user did not declare as text."""
    last_row = batch.row(-1)[:column_count]
    index = next((index for index, field in enumerate(last_row) if field and field.strip()), None)
    if index not in names or column_count < 2 or len(batch) < 3:
        return
    fields, lines = batch.to_series(index).str.strip_chars(), batch[LINE]
    remedy = f"or keep it with --text {names[index]!r}"
    is_note = (lines[-1] > lines[-2] + 1 and lines[-2] == lines[-3] + 1) or _FOOTNOTE.match(fields[-1])
    if count_filled_fields(last_row) == 1 and is_note and (fields == fields[-1]).sum() == 1:
        raise ValueError(
            f"line {lines[-1]}: {fields[-1][:60]!r} looks like a footnote; skip it with --skip-footer, {remedy}"
        )
    # A word that recurs is a category, unless it is only used for subtotals or its labels occur in no other row.
    is_total = fields.str.contains(_TOTAL)
    rows = (is_total if is_total.sum() == 1 else fields.str.contains(_SUBTOTAL)).arg_true()
    is_summary = (is_total | fields.str.contains(_STATISTIC)).fill_null(False)
    if not len(rows) and target_index not in (None, index) and 0 < is_summary.sum() < len(batch) / 4:
        labels = batch.to_series(target_index)
        summary_labels = labels.filter(is_summary).drop_nulls()
        # The values of a continuous target seldom recur, so there the word itself must be unique.
        is_category = options.is_numeric_target and fields.filter(is_summary).is_duplicated().any()
        is_category = is_category or labels.filter(~is_summary).is_in(summary_labels.to_list()).any()
        if len(summary_labels) and not is_category:
            rows = is_summary.arg_true()
    if len(rows):
        listed = ",".join(map(str, lines[rows].head(20)))
        raise ValueError(
            f"line {lines[rows[0]]}: {fields[rows[0]]!r} looks like a row of totals; "
            f"skip it with --skip-rows {listed} or --skip-footer, {remedy}"
        )


def check_column_sums(columns: list[pl.Series], last_line: int) -> None:
    """Raises if the last row contains the sum of every numeric column, whatever its label."""
    numeric = [column.alias("").cast(pl.Float64, strict=False) for column in columns if column.dtype.is_numeric()]
    numeric = [column for column in numeric if column[-1] is not None and column[-1] != 0]
    is_sum = (
        abs(column[:-1].sum() - column[-1]) <= 1e-9 * abs(column[-1]) and (column[:-1] != 0).sum() > 2
        for column in numeric
    )
    if len(numeric) > 1 and len(columns[0]) > 5 and all(is_sum):
        raise ValueError(
            f"line {last_line} contains the sum of each numeric column, like a row of totals; "
            "skip it with --skip-footer 1"
        )
