"""Converting SciPy sparse matrices and pandas sparse columns to blocks, without densifying or modifying them."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import limits
from .arrays import MAX_EXACT_INTEGER, check_matrix_shape, is_missing, to_native_array


@dataclass(frozen=True)
class SparseBlock:
    """A CSR or CSC matrix. The indices of each row (CSR) or column (CSC) are strictly ascending."""

    offsets: NDArray[np.uintp]
    indices: NDArray[np.uint32]
    values: NDArray[np.floating]
    shape: tuple[int, int]
    is_row_major: bool
    fill_value: float = 0.0
    """The value of every element that is not stored."""

    def __len__(self) -> int:
        return self.shape[0]


def is_sparse_matrix(X: Any) -> bool:
    return (module := sys.modules.get("scipy.sparse")) is not None and bool(module.issparse(X))


def is_sparse_column(values: Any) -> bool:
    """Whether `values` is a pandas `SparseArray` that a block can represent."""
    return type(values).__name__ == "SparseArray" and is_numeric_sparse_dtype(values.dtype)


def is_numeric_sparse_dtype(dtype: Any) -> bool:
    return type(dtype).__name__ == "SparseDtype" and dtype.kind in "biuf" and abs(_get_fill_value(dtype)) != np.inf


def _get_fill_value(dtype: Any) -> float:
    return np.nan if is_missing(dtype.fill_value) else float(dtype.subtype.type(dtype.fill_value))


def convert_sparse_matrix(X: Any, format_column_name: Callable[[int], str] = str, *, training: bool) -> SparseBlock:
    """Converts a SciPy matrix or array of any format. It shares the arrays that need no conversion."""
    check_matrix_shape(X.shape)
    limits.ROWS.check(X.shape[0])
    limits.COLUMNS.check(X.shape[1])
    if X.format not in ("csr", "csc"):
        X = _convert_to_csr(X)
    _check_compressed_arrays(X)
    if not _has_ascending_indices(X):
        X = X.copy()
        X.sum_duplicates()
    indices, values = X.indices[: X.indptr[-1]], X.data[: X.indptr[-1]]
    if training and _may_lose_precision(values):
        columns = X.tocsc()
        for column, column_values in enumerate(np.split(columns.data[: len(values)], columns.indptr[1:-1])):
            _check_column_precision(column_values, format_column_name(column))
    return SparseBlock(
        X.indptr.astype(np.uintp),
        np.require(indices.view(np.uint32) if indices.dtype == np.int32 else indices, np.uint32, ["A", "C"]),
        _convert_values(values),
        (int(X.shape[0]), int(X.shape[1])),
        X.format == "csr",
    )


def _convert_to_csr(X: Any) -> Any:
    """SciPy's conversions do not check their indices."""
    if X.format == "coo":
        for name, indices, size in zip(("row", "col"), X.coords, X.shape, strict=True):
            _check_indices(name, indices, size, len(X.data))
    elif X.format == "bsr":
        X.copy().check_format()
    return X.tocsr()


def _make_malformed_error(problem: str) -> ValueError:
    return ValueError(f"X is a malformed sparse matrix: {problem}")


def _check_indices(name: str, indices: NDArray[Any], size: int, expected_length: int) -> None:
    if indices.dtype.kind not in "iu" or indices.shape != (expected_length,):
        raise _make_malformed_error(
            f"X.{name} must have {expected_length} integers, got shape {indices.shape} and dtype {indices.dtype}"
        )
    for index in (indices.min(), indices.max()) if expected_length else ():
        if not 0 <= index < size:
            raise _make_malformed_error(f"X.{name} must be in [0, {size}), got {index}")


def _check_compressed_arrays(X: Any) -> None:
    line_count, line_length = X.shape if X.format == "csr" else X.shape[::-1]
    _check_indices("indptr", X.indptr, min(len(X.indices), len(X.data)) + 1, line_count + 1)
    if X.indptr[0] != 0 or (X.indptr[1:] < X.indptr[:-1]).any():
        raise _make_malformed_error("X.indptr must start at 0 and be non-decreasing")
    _check_indices("indices", X.indices[: X.indptr[-1]], line_length, X.indptr[-1])


def _has_ascending_indices(X: Any) -> bool:
    """`X.has_canonical_format` is cached, so it can be stale."""
    indices = X.indices[: X.indptr[-1]]
    is_ascending = np.ones(len(indices) + 1, np.bool_)
    np.greater(indices[1:], indices[:-1], out=is_ascending[1:-1])
    is_ascending[X.indptr] = True
    return bool(is_ascending.all())


def _may_lose_precision(values: NDArray[Any]) -> bool:
    if values.dtype.kind in "iu" and values.itemsize == 8:
        return max(int(values.max(initial=0)), -int(values.min(initial=0))) >= MAX_EXACT_INTEGER
    return values.dtype.kind == "f" and values.itemsize > 8


def _check_column_precision(values: NDArray[Any], name: str) -> None:
    to_native_array(values[:, None], lambda _: name, training=True)


def _convert_values(values: NDArray[Any]) -> NDArray[np.floating]:
    converted = to_native_array(values[:, None], str, training=False)[:, 0]
    return np.require(converted, np.float32 if converted.dtype == np.float32 else np.float64, ["A", "C"])


def convert_columns(
    columns: Sequence[Any], format_column_name: Callable[[int], str], *, training: bool
) -> list[NDArray[Any] | SparseBlock]:
    """Each run of pandas sparse arrays with one fill value becomes a CSC block. Other columns are 1D arrays."""

    def get_fill_key(index: int) -> str | None:
        return None if isinstance(columns[index], np.ndarray) else repr(_get_fill_value(columns[index].dtype))

    blocks: list[NDArray[Any] | SparseBlock] = []
    for fill_key, run in groupby(range(len(columns)), get_fill_key):
        if fill_key is not None:
            blocks.append(_stack_sparse_columns({index: columns[index] for index in run}, format_column_name, training))
            continue
        for index in run:
            format_name = partial(lambda offset, column: format_column_name(offset + column), index)
            blocks.append(to_native_array(columns[index][:, None], format_name, training=False))
    return blocks


def _stack_sparse_columns(
    columns: dict[int, Any], format_column_name: Callable[[int], str], training: bool
) -> SparseBlock:
    for index, column in columns.items():
        if training and _may_lose_precision(column.sp_values):
            _check_column_precision(column.unique().to_dense(), format_column_name(index))
    first_column = next(iter(columns.values()))
    row_indices = [column.sp_index.to_int_index().indices for column in columns.values()]
    return SparseBlock(
        np.cumsum([0, *map(len, row_indices)], dtype=np.uintp),
        np.concatenate(row_indices, dtype=np.uint32, casting="unsafe"),
        _convert_values(np.concatenate([column.sp_values for column in columns.values()])),
        (len(first_column), len(columns)),
        is_row_major=False,
        fill_value=_get_fill_value(first_column.dtype),
    )
