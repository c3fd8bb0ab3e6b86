"""Converting array-like input to the dtypes that the native code reads without a copy."""

from collections.abc import Callable
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

MAX_EXACT_INTEGER = 2**53
_MAX_EXACT_FLOAT32_INTEGER = 2**24
_NATIVE_DTYPES = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.int64))


def is_missing(value: Any) -> bool:
    """Whether `value` is None, NaN, NaT, `pandas.NA` or `numpy.ma.masked`."""
    return value is None or type(value).__name__ in ("NAType", "MaskedConstant") or bool(value != value)


def to_2d_array(X: Any) -> NDArray[Any]:
    """Returns X as a 2D array with at least one column, without changing its dtype."""
    if hasattr(X, "tocsr"):
        raise TypeError("sparse input is not supported; pass X.toarray()")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(X.mask, np.array(None), X.data) if X.mask.any() else X.data
    matrix = np.asarray(X)
    if isinstance(X, list | tuple) and matrix.dtype.kind == "f" and (np.abs(matrix) >= MAX_EXACT_INTEGER).any():
        matrix = np.array(X, dtype=object)  # NumPy may have rounded large integers.
    check_matrix_shape(matrix.shape)
    return matrix


def check_matrix_shape(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Expected a 2D array of shape (n_samples, n_features), got {len(shape)}D. Reshape your data: "
            "X.reshape(-1, 1) for a single feature, X.reshape(1, -1) for a single sample."
        )
    if shape[1] == 0:
        raise ValueError(f"X has 0 feature(s) (shape={shape}) while a minimum of 1 is required.")


def is_native_array(matrix: NDArray[Any]) -> bool:
    return matrix.dtype in _NATIVE_DTYPES and matrix.flags.aligned


def to_native_array(values: NDArray[Any], format_column_name: Callable[[int], str], *, training: bool) -> NDArray[Any]:
    """Converts to aligned float32, float64 or int64, with NaN for missing values. Copies only if necessary."""
    if not training and is_native_array(values):
        return values
    kind, item_size = values.dtype.kind, values.dtype.itemsize
    if kind == "c":
        raise ValueError("Complex data not supported")
    if kind not in "biufO":
        raise ValueError(f"X must be a numeric array, got dtype {values.dtype}; pass strings and dates in a data frame")
    max_abs = _get_max_abs(values) if training and kind in "iu" and item_size > 2 else np.inf
    if kind == "O":
        converted = _convert_objects(values, format_column_name)
    elif kind == "i" and item_size == 8:
        converted = np.require(values, np.int64, "A")
    else:
        fits_float32 = item_size <= (4 if kind == "f" else 2) or max_abs <= _MAX_EXACT_FLOAT32_INTEGER
        converted = np.require(values, np.float32 if fits_float32 else np.float64, "A")
    if training and max_abs >= MAX_EXACT_INTEGER and (kind == "O" or item_size > (8 if kind == "f" else 4)):
        _check_precision_loss(values, converted.astype(np.float64, copy=False), format_column_name)
    return converted


def _get_max_abs(integers: NDArray[Any]) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _convert_objects(values: NDArray[Any], format_column_name: Callable[[int], str]) -> NDArray[np.float64]:
    floats = np.empty(values.shape, order="F")
    for index, column in enumerate(values.T):
        if text := next((value for value in column if isinstance(value, str | bytes)), None):
            raise ValueError(
                f"column {format_column_name(index)} contains the string {text!r}; "
                "pass categorical features in a data frame"
            )
        try:
            floats[:, index] = [np.nan if is_missing(value) else float(value) for value in column]
        except OverflowError:
            raise ValueError(f"column {format_column_name(index)} contains a number too large for float64") from None
    return floats


def _check_precision_loss(values: NDArray[Any], floats: NDArray[Any], format_column_name: Callable[[int], str]) -> None:
    may_be_rounded = (floats != values) if values.dtype.kind == "f" else (np.abs(floats) >= MAX_EXACT_INTEGER)
    for index in np.flatnonzero(may_be_rounded.any(axis=0)):
        is_present = ~np.isnan(floats[:, index])
        if len(np.unique(floats[is_present, index])) < len(np.unique(values[is_present, index])):
            raise ValueError(
                f"column {format_column_name(int(index))} contains distinct values that are equal in float64, such as "
                "integers above 2**53; subtract an offset, or convert the column to strings if it is categorical"
            )


def convert_temporal_array(values: NDArray[Any]) -> NDArray[np.float64]:
    """Converts datetime64 or timedelta64 to microseconds, with NaN for NaT."""
    microseconds = values.astype(f"{values.dtype.kind}8[us]")
    return np.where(np.isnat(microseconds), np.nan, microseconds.view(np.int64))


def filter_categories(
    codes: NDArray[np.integer], categories: list[Any], is_retained: NDArray[np.bool_]
) -> tuple[NDArray[np.integer], list[Any]]:
    """Returns the renumbered codes and the retained categories. Any other category gets the missing code, -1."""
    if is_retained.all():
        return codes, categories
    new_codes = np.full(len(categories) + 1, -1, np.int32)
    new_codes[:-1][is_retained] = np.arange(np.count_nonzero(is_retained))
    return new_codes[codes], list(compress(categories, is_retained))
