"""The fast path for data frames with numeric, string and timestamp columns.

Small frames are predicted in microseconds and wide ones have thousands of columns, so this module bypasses
narwhals. Each function returns None or an empty list for input that requires the general path.
"""

import sys
from collections.abc import Sequence
from itertools import repeat
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .arrays import filter_categories, is_missing
from .dtypes import is_arrow_frame, is_record_batch, to_arrow_table
from .sparse import is_sparse_column

# As from `pandas.factorize`: each row's code, or -1 if it is missing, and the categories that occur.
FactorizedColumn = tuple[NDArray[np.integer], list[str]]
ExtractedColumn = NDArray[Any] | FactorizedColumn

# Below this many rows, copying a frame is faster than accessing its columns one by one.
SMALL_FRAME_ROW_LIMIT = 2000

_POLARS_NATIVE_DTYPES = frozenset(["Float64", "Float32", "Int64"])
_POLARS_NUMERIC_DTYPES = _POLARS_NATIVE_DTYPES | {"Boolean", "Int8", "Int16", "Int32", "UInt8", "UInt16", "UInt32"}
_POLARS_STRING_DTYPES = frozenset(["String", "Categorical", "Enum"])
_ARROW_NUMERIC_TYPES = frozenset(
    ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "float", "double"]
)
_ARROW_STRING_TYPES = frozenset(["string", "large_string"])

# `split_wide_frame` takes time proportional to the width for each column that it removes.
_MIN_SPLIT_FRAME_WIDTH = 100
_MAX_REMOVED_COLUMNS = 8


def _is_frame_of(library: str, X: Any) -> bool:
    return type(X) is getattr(sys.modules.get(library), "DataFrame", None)


def _is_small_arrow_frame(X: Any) -> bool:
    return is_arrow_frame(X) and 0 < X.num_rows < SMALL_FRAME_ROW_LIMIT


def get_native_column_names(X: Any) -> tuple[Any, ...] | None:
    if _is_frame_of("pandas", X):
        return tuple(X.columns.tolist())
    if _is_frame_of("polars", X):
        return tuple(X.columns)
    return tuple(X.schema.names) if _is_small_arrow_frame(X) else None


def extract_numeric_blocks(X: Any, *, training: bool) -> list[NDArray[Any]] | None:
    """Returns a single matrix, or one for each column.

    In training, no dtype is converted here: that could lose integer precision undetected, or hide a boolean dtype.
    """
    if _is_frame_of("pandas", X):
        return _extract_pandas_blocks(X, training)
    if _is_frame_of("polars", X):
        return _extract_polars_blocks(X, training)
    return _extract_arrow_blocks(X) if not training and _is_small_arrow_frame(X) else None


def _extract_arrow_blocks(frame: Any) -> list[NDArray[Any]] | None:
    # `Table.to_tensor` first checks each column's device in Python, which takes 20 times as long as the conversion.
    batches = [frame] if is_record_batch(frame) else frame.to_batches()
    try:
        return [np.concatenate([batch.to_tensor(null_to_nan=True).to_numpy() for batch in batches if batch.num_rows])]
    except TypeError, NotImplementedError:  # Listing the types first would take longer than the conversion.
        return None


def split_wide_frame(X: Any, indices: Sequence[int], width: int) -> tuple[Any, Any] | None:
    """Returns a small frame without the columns at the ascending `indices`, and a frame of only those."""
    if not 0 < len(indices) <= _MAX_REMOVED_COLUMNS or width < _MIN_SPLIT_FRAME_WIDTH:
        return None
    if _is_small_arrow_frame(X):
        remainder = X
        for index in reversed(indices):
            remainder = remainder.remove_column(index)
        return remainder, X.select(indices)
    if len(X) >= SMALL_FRAME_ROW_LIMIT:
        return None
    if _is_frame_of("polars", X):
        remainder = X.clone()
        return remainder, type(X)([remainder.drop_in_place(X.to_series(index).name) for index in indices])
    if _is_frame_of("pandas", X):
        return X.take(np.delete(np.arange(width), indices), axis=1), X.take(indices, axis=1)
    return None


def _get_pandas_blocks(frame: Any) -> list[tuple[Any, Any]]:
    """Returns the column placement and the array of each block, or an empty list if pandas' internals changed.

    This API is private, although pyarrow uses it too. The public one takes 7 microseconds per column.
    """
    try:
        return [(block.mgr_locs, block.values) for block in frame._mgr.blocks]
    except AttributeError:
        return []


def _extract_pandas_blocks(frame: Any, training: bool) -> list[NDArray[Any]] | None:
    blocks, row_count = _get_pandas_blocks(frame), len(frame)
    if not (blocks and all(_is_numpy_dtype(values.dtype, "iuf" if training else "biuf") for _, values in blocks)):
        return None
    if len(blocks) == 1 or (
        row_count < SMALL_FRAME_ROW_LIMIT and training and len({values.dtype for _, values in blocks}) == 1
    ):
        return [frame.to_numpy()]
    if row_count >= SMALL_FRAME_ROW_LIMIT or training:
        return [column[:, None] for column in _split_blocks(blocks)]
    matrix = np.empty((len(frame.columns), row_count))
    for placement, values in blocks:
        matrix[placement.indexer] = values
    return [matrix.T]


def _split_blocks(blocks: list[tuple[Any, Any]]) -> list[Any]:
    """Returns one array for each column, in column order."""
    columns: dict[int, Any] = {}
    for placement, values in blocks:
        columns.update(zip(placement.as_array.tolist(), values if values.ndim == 2 else [values], strict=True))
    return [columns[index] for index in range(len(columns))]


def _is_numpy_dtype(dtype: Any, kinds: str) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in kinds


def _extract_polars_blocks(frame: Any, training: bool) -> list[NDArray[Any]] | None:
    dtype_names = {dtype_class.__name__ for dtype_class in set(map(type, frame.dtypes))}
    if dtype_names and dtype_names <= _POLARS_NUMERIC_DTYPES and frame.height < SMALL_FRAME_ROW_LIMIT and not training:
        return [frame.to_numpy(order="c")]
    if not dtype_names or not dtype_names <= _POLARS_NATIVE_DTYPES:
        return None
    columns = frame.get_columns()
    if training and "Int64" in dtype_names and any(column.has_nulls() for column in columns):
        return None
    return [column.to_numpy()[:, None] for column in columns]


def encode_small_frame(X: Any, category_codes: list[dict[str, int] | None]) -> NDArray[np.float64] | None:
    """Encodes a small polars frame in one native call. `category_codes` has None for a numeric column."""
    if not _is_frame_of("polars", X) or X.height >= SMALL_FRAME_ROW_LIMIT:
        return None
    for dtype, codes in zip(X.dtypes, category_codes, strict=True):
        if type(dtype).__name__ not in (_POLARS_NUMERIC_DTYPES if codes is None else _POLARS_STRING_DTYPES):
            return None
    matrix = _native.encode_frame(X, category_codes)
    return None if matrix is None else matrix.T


def extract_columns(X: Any, *, training: bool) -> list[ExtractedColumn | None]:
    """Returns each column as a dense or sparse numeric array, or factorized; None if it requires the general path.

    In prediction, a date or datetime column is returned as datetime64.
    """
    if not training and _is_small_arrow_frame(X):
        return [_extract_arrow_column(column, training) for column in to_arrow_table(X).columns]
    if _is_frame_of("pandas", X):
        return [_extract_pandas_column(values, training) for values in _split_blocks(_get_pandas_blocks(X))]
    return [_extract_polars_column(series, training) for series in X.get_columns()] if _is_frame_of("polars", X) else []


def _extract_pandas_column(values: Any, training: bool) -> ExtractedColumn | None:
    dtype = values.dtype
    if _is_numpy_dtype(dtype, "biuf" if training else "biufM"):
        return np.asarray(values)
    if is_sparse_column(values):
        return cast("NDArray[Any]", values)
    if dtype.kind in "biuf":
        return None if training else values.to_numpy(np.float64, na_value=np.nan)
    if type(values).__name__ == "ArrowStringArray" or (dtype.kind == "U" and hasattr(values, "__arrow_array__")):
        return _native.factorize_text(values.__arrow_array__())
    if type(dtype).__name__ == "CategoricalDtype":
        return (
            _remove_unused_categories(values.codes, dtype.categories)
            if len(dtype.categories) < SMALL_FRAME_ROW_LIMIT
            else None
        )
    is_object_backed = _is_numpy_dtype(dtype, "O") or type(dtype).__name__ == "StringDtype"
    return _factorize_strings(values.tolist()) if is_object_backed and len(values) < SMALL_FRAME_ROW_LIMIT else None


def _remove_unused_categories(codes: NDArray[np.integer], categories: Any) -> FactorizedColumn | None:
    names = categories.tolist()
    if not set(map(type, names)) <= {str}:
        return None
    # The missing code, -1, indexes the extra last element.
    is_used = np.zeros(len(names) + 1, np.bool_)
    is_used[codes] = True
    return filter_categories(codes, names, is_used[:-1])


def _factorize_strings(values: list[Any]) -> FactorizedColumn | None:
    codes: dict[str, int] = {}
    for value in dict.fromkeys(values):
        if type(value) is str:
            codes[value] = len(codes)
        elif not is_missing(value):
            return None
    return np.fromiter(map(codes.get, values, repeat(-1)), np.int32, len(values)), list(codes)


def _extract_polars_column(series: Any, training: bool) -> ExtractedColumn | None:
    dtype_name = type(series.dtype).__name__
    if dtype_name in _POLARS_STRING_DTYPES:
        return _native.factorize_text(series)
    if dtype_name in ("Date", "Datetime") and not training:
        return np.asarray(series.to_numpy())
    # With nulls, booleans convert to objects, and integers to floats that may lose precision.
    if dtype_name not in _POLARS_NUMERIC_DTYPES or (
        (dtype_name == "Boolean" or (training and dtype_name == "Int64")) and series.has_nulls()
    ):
        return None
    return np.asarray(series.to_numpy())


def _extract_arrow_column(column: Any, training: bool) -> ExtractedColumn | None:
    type_name = str(column.type)
    if type_name in _ARROW_STRING_TYPES:
        return _native.factorize_text(column)
    if type_name.startswith(("date32", "timestamp")) and not training:
        return np.asarray(column.to_numpy())
    if type_name not in _ARROW_NUMERIC_TYPES or (
        (type_name == "bool" or (training and type_name == "int64")) and column.null_count
    ):
        return None
    return np.asarray(column.to_numpy())
