"""The effect of one feature on a model's predictions: its partial dependence, and the change when it is permuted."""

from typing import Any, Literal, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..validation.categories import ignore_unseen_categories
from .data import LabeledData

_MAX_SAMPLE_ROWS = 500
_MAX_PERMUTED_ROWS = 2000
_MAX_CATEGORIES = 12
_QUANTILES = np.linspace(0.05, 0.95, 13)
# A curve is monotonic if the steps against its trend add up to less than this fraction of its range.
_MAX_REVERSAL_FRACTION = 0.25

Trend = Literal["rising", "falling", "mixed", "flat"]


class FeatureEffect(NamedTuple):
    name: str
    values: list[Any]
    """Ascending quantiles, or the most frequent categories."""
    is_categorical: bool
    means: NDArray[np.float64]
    """The mean prediction when all rows have each value, with a column for each class, or one for regression."""

    def get_trend(self, output_index: int) -> Trend:
        curve = self.means[:, output_index]
        if np.ptp(curve) <= 1e-9 * np.abs(curve).max():
            return "flat"
        steps = np.diff(curve) / np.ptp(curve)
        rise, fall = steps[steps > 0].sum(), -steps[steps < 0].sum()
        if self.is_categorical or min(rise, fall) >= _MAX_REVERSAL_FRACTION:
            return "mixed"
        return "rising" if rise > fall else "falling"


def _select_values(values: pl.Series, *, is_categorical: bool) -> pl.Series:
    if is_categorical:
        counts = values.alias("value").value_counts().sort("count", "value", descending=[True, False])
        return counts["value"].head(_MAX_CATEGORIES)
    ordered = values.sort()
    quantiles = ordered.gather((_QUANTILES * (len(values) - 1)).round().astype(np.int64)).unique(maintain_order=True)
    # A feature that is rarely nonzero has a single quantile.
    return quantiles if len(quantiles) > 1 else ordered.gather([0, -1]).unique(maintain_order=True)


def _sample_rows(data: LabeledData, max_row_count: int) -> LabeledData:
    return data.take_rows(np.arange(0, len(data.y), 1 + (len(data.y) - 1) // max_row_count))


def _predict_with_column(model: Any, X: pl.DataFrame, replacement: pl.Series) -> NDArray[np.float64]:
    """Returns a column of probabilities for each class, or one column for regression."""
    modified = pl.DataFrame([replacement if column.name == replacement.name else column for column in X])
    with ignore_unseen_categories():
        return np.reshape(getattr(model, "predict_proba", model.predict)(modified), (len(X), -1))


def compute_prediction_changes(model: Any, data: LabeledData, names: list[str]) -> dict[str, float]:
    """Returns the mean absolute change of the prediction when each feature is permuted.

    For a classifier, a row's change is the largest among the probabilities of its classes.
    """
    sample = _sample_rows(data, _MAX_PERMUTED_ROWS)
    X, permutation = sample.X, np.random.default_rng(0).permutation(len(sample.y))
    original = _predict_with_column(model, X, X.to_series())

    def compute_mean_change(name: str) -> float:
        permuted = _predict_with_column(model, X, X[name].alias("").gather(permutation).alias(name))
        return float(np.average(np.abs(permuted - original).max(axis=1), weights=sample.weights))

    return {name: compute_mean_change(name) for name in names}


def compute_feature_effect(model: Any, data: LabeledData, name: str) -> FeatureEffect | None:
    """Averages over evenly spaced rows. Returns None if the feature has fewer than two values in `data`."""
    values = data.X[name].alias("").drop_nulls()
    values = values.drop_nans() if values.dtype.is_float() else values
    if values.n_unique() < 2:
        return None
    is_categorical = not (values.dtype.is_numeric() or values.dtype.is_temporal())
    grid = _select_values(values, is_categorical=is_categorical)
    sample, means = _sample_rows(data, _MAX_SAMPLE_ROWS), []
    for index in range(len(grid)):
        predictions = _predict_with_column(model, sample.X, grid.new_from_index(index, len(sample.y)).alias(name))
        means.append(np.average(predictions, axis=0, weights=sample.weights))
    return FeatureEffect(name, grid.to_list(), is_categorical, np.array(means))
