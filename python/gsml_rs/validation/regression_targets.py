"""Validation and conversion of regression targets."""

from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .arrays import is_missing
from .columns import Series, as_frame, as_series, infer_feature_type, to_numeric_array
from .targets import check_row_counts, check_y_is_given, validate_sample_weight


@dataclass(frozen=True)
class RegressionTargets:
    values: NDArray[np.float64]
    """Finite and C-contiguous, of shape (n_samples, n_outputs). The native code reads this and `weights` by name."""
    weights: NDArray[np.float64] | None = None

    @property
    def row_count(self) -> int:
        return len(self.values)

    @property
    def n_positive_weights(self) -> int:
        return self.row_count if self.weights is None else int(np.count_nonzero(self.weights))

    def find_positive_outputs(self) -> NDArray[np.bool_]:
        """Returns whether each output has a positive value in a row of positive weight."""
        is_positive = self.values > 0
        return np.asarray((is_positive if self.weights is None else is_positive[self.weights > 0]).any(axis=0))


def validate_regression_targets(y: Any, sample_weight: Any = None, row_count: int | None = None) -> RegressionTargets:
    check_y_is_given(y)
    values = _convert_to_matrix(y)
    check_row_counts(row_count, len(values))
    check_target_values(values, np.isfinite(values), "finite, without missing values (NaN or None) or infinity")
    return RegressionTargets(values, validate_sample_weight(sample_weight, len(values)))


def check_target_values(values: NDArray[np.float64], is_valid: NDArray[np.bool_], requirement: str) -> None:
    if not is_valid.all():
        row, output = divmod(int(is_valid.argmin()), values.shape[1])
        location = f" in output {output}" * (values.shape[1] > 1)
        raise ValueError(f"y must be {requirement}; row {row} has {values[row, output]}{location}")


def _convert_to_matrix(y: Any) -> NDArray[np.float64]:
    if hasattr(y, "tocsr"):
        raise TypeError("sparse y is not supported; pass y.toarray()")
    if (series := as_series(y)) is not None:
        values = _convert_series(series)
    elif (frame := as_frame(y)) is not None:
        columns = [_convert_series(frame[:, index]) for index in range(frame.shape[1])]
        values = np.column_stack(columns) if columns else np.empty((len(frame), 0))
    else:
        values = _convert_array(y)
    if values.ndim not in (1, 2) or values.shape[1:] == (0,):
        raise ValueError(f"y must have shape (n_samples,) or (n_samples, n_outputs), got shape {values.shape}")
    with np.errstate(over="ignore"):  # A long double may overflow, which the caller reports as infinity.
        return np.require(values[:, None] if values.ndim == 1 else values, np.float64, ["C", "A", "E"])


def _convert_series(series: Series) -> NDArray[Any]:
    if infer_feature_type(series) in ("number", "boolean"):
        return to_numeric_array(series, training=False)[:, 0]
    # A pandas categorical may have numeric categories. Any other value raises with its row index.
    return _convert_objects(np.fromiter(series.to_list(), object, len(series)))


def _convert_array(y: Any) -> NDArray[Any]:
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(y.mask, np.array(None), y.data) if y.mask.any() else y.data
    try:
        values = np.asarray(y)
    except ValueError:
        raise ValueError("y must have the same number of outputs in every row") from None
    if values.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    if values.dtype.kind in "mM":
        raise ValueError(f"y must contain real numbers, got dtype {values.dtype}; convert it to a number of time units")
    if values.dtype.kind in "biuf" or values.ndim == 0:
        return values
    # From the original input, because NumPy converts [1, "a"] to strings.
    return _convert_objects(np.asarray(y, dtype=object))


def _convert_objects(objects: NDArray[Any]) -> NDArray[np.float64]:
    values = np.empty(objects.shape)
    for index, value in np.ndenumerate(objects):
        if isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64):
            try:
                values[index] = float(value)
            except OverflowError, ValueError:
                raise ValueError(f"y has a number that float64 cannot represent at row {index[0]}") from None
        elif np.ndim(value) == 0 and is_missing(value):
            values[index] = np.nan
        else:
            raise ValueError(
                f"y must contain real numbers, but row {index[0]} has {value!r}; use a classifier for class labels"
            )
    return values
