"""One row given as a dict from column name to value."""

from typing import Any

import numpy as np

from .arrays import is_missing


def _to_builtin_value(name: Any, value: Any) -> Any:
    if not isinstance(name, str):
        raise TypeError(f"the keys of a dict X must be column names, got {name!r}")
    if isinstance(value, list | tuple | set | dict) or getattr(value, "shape", ()):
        raise TypeError(
            f"a dict X is one row, but X[{name!r}] is a {type(value).__name__}; pass several rows as a data frame"
        )
    if is_missing(value):
        return None
    if isinstance(value, np.datetime64 | np.timedelta64):
        value = value.astype(f"{value.dtype.char}8[us]")
    return value.item() if isinstance(value, np.generic | np.ndarray) else value


def make_single_row_frame(row: dict[Any, Any]) -> Any:
    import polars as pl  # An array user does not need it.

    return pl.DataFrame({name: [_to_builtin_value(name, value)] for name, value in row.items()})
