"""Parquet files as batches of typed columns."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import polars as pl

from .fields import FieldSource, make_batch, make_line_numbers

_BATCH_VALUES = 2_000_000
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_ZONE_SETTING = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
_zone_setting_lock = threading.Lock()


@contextmanager
def _allow_fixed_offsets() -> Iterator[None]:
    """polars panics on a time zone such as +05:30 unless this variable is set, and has no parameter for it."""
    with _zone_setting_lock:
        previous, os.environ[_ZONE_SETTING] = os.environ.get(_ZONE_SETTING), "1"
        try:
            yield
        finally:
            if previous is None:
                del os.environ[_ZONE_SETTING]
            else:
                os.environ[_ZONE_SETTING] = previous


def _convert_fixed_offset(column: pl.Series) -> pl.Series:
    if isinstance(dtype := column.dtype, pl.Datetime) and (dtype.time_zone or "").startswith(("+", "-")):
        return column.to_physical().alias("").cast(pl.Datetime(dtype.time_unit, "UTC"))
    return column


def read_parquet(stream: IO[bytes]) -> FieldSource:
    with _allow_fixed_offsets():
        scan = pl.scan_parquet(stream)
        names = [name for name in scan.collect_schema().names() if not _UNNAMED_INDEX.fullmatch(name)]
        row_count = scan.select(pl.len()).collect().item()
    batch_size = max(1000, _BATCH_VALUES // max(1, len(names)))

    def read_batch(start: int) -> pl.DataFrame:
        with _allow_fixed_offsets():
            frame = scan.slice(start, batch_size).collect()
            columns = [_convert_fixed_offset(frame[name]) for name in names]
        return make_batch(columns, make_line_numbers(start + 1, len(frame)))

    batches = map(read_batch, range(0, max(row_count, 1), batch_size))
    return FieldSource(names, batches, typed_columns=frozenset(range(len(names))))
