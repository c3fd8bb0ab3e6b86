"""The output of the first stage: batches of rows whose fields are not parsed yet.

A batch is a frame. Its columns are named by position, because polars reads some names as patterns:

- `0`, `1`, ...: the fields, as strings; or in their own dtype, for the typed columns of Parquet and ARFF.
- `0:number`, `0:datetime`, ...: the values of a worksheet's typed cells, null for its other cells.
- `LINE`: the line on which each row starts.
- `FIELD_COUNT`: the number of fields of a row that has too few or too many, and otherwise null.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from .header import Header

LINE = "line"
FIELD_COUNT = "field_count"


@dataclass(frozen=True)
class FieldSource:
    names: list[str]
    batches: Iterator[pl.DataFrame]
    header: Header | None = None
    """None for a file format that declares its columns."""
    separator: str | None = None
    typed_columns: frozenset[int] = frozenset()
    """The indices of the columns that are already typed and need no parsing."""


def make_batch(columns: list[pl.Series], lines: pl.Series, field_counts: pl.Series | None = None) -> pl.DataFrame:
    counts = pl.repeat(None, len(lines), dtype=pl.Int64, eager=True) if field_counts is None else field_counts
    return pl.DataFrame(
        {str(index): column for index, column in enumerate(columns)} | {LINE: lines, FIELD_COUNT: counts}
    )


def make_line_numbers(first_line: int, row_count: int) -> pl.Series:
    return pl.int_range(first_line, first_line + row_count, eager=True)
