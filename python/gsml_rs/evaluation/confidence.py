"""95% confidence intervals of test scores, by the delta method.

A row's influence is its first-order effect on the score. The influences are summed within each group, because the
rows of a group are not independent.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

CONFIDENCE_LEVEL = 0.95

Floats = NDArray[np.float64]
Groups = NDArray[np.uint32] | None


class Interval(NamedTuple):
    lower: float
    upper: float


def _count_units(row_count: int, groups: Groups) -> int:
    return row_count if groups is None else len(np.unique(groups))


def _estimate_variance(influences: Floats, groups: Groups) -> float:
    unit_count = _count_units(len(influences), groups)
    totals = influences if groups is None else np.bincount(groups, influences)
    return float(np.square(totals).sum()) * unit_count / (unit_count - 1)


def _get_critical_value(unit_count: int) -> float:
    return float(stdtrit(unit_count - 1, (1 + CONFIDENCE_LEVEL) / 2))


def _compute_wilson_interval(score: float, influences: Floats, groups: Groups, max_size: int) -> Interval | None:
    """Uses the sample size at which a proportion has the estimated variance, or `max_size` if that is zero."""
    if (unit_count := _count_units(len(influences), groups)) < 2:
        return None
    variance, score = _estimate_variance(influences, groups), min(score, 1.0)
    is_degenerate = min(variance, score * (1 - score)) < 1e-15
    sample_size = min(max_size, unit_count) if is_degenerate else score * (1 - score) / variance
    ratio = _get_critical_value(unit_count) ** 2 / sample_size
    center, radius = score + ratio / 2, math.sqrt(ratio * score * (1 - score) + ratio**2 / 4)
    lower, upper = (center - radius) / (1 + ratio), (center + radius) / (1 + ratio)
    return Interval(min(max(lower, 0.0), score), max(min(upper, 1.0), score))


def compute_accuracy_interval(is_correct: NDArray[np.bool_], weights: Floats, groups: Groups) -> Interval | None:
    accuracy = float(np.average(is_correct, weights=weights))
    return _compute_wilson_interval(accuracy, (is_correct - accuracy) * weights / weights.sum(), groups, len(weights))


def compute_roc_auc_interval(
    is_positive: NDArray[np.bool_], scores: Floats, weights: Floats, groups: Groups
) -> Interval | None:
    """Uses DeLong's variance. Both classes must be present."""
    weights = weights / np.where(is_positive, weights[is_positive].sum(), weights[~is_positive].sum())
    ranks = np.unique(scores, return_inverse=True)[1]

    def compute_fraction_below(is_counted: NDArray[np.bool_]) -> Floats:
        totals = np.bincount(ranks, weights * is_counted)
        return np.asarray((totals.cumsum() - totals / 2)[ranks], np.float64)

    # For each row, the fraction of the other class against which it is ranked correctly.
    placements = np.where(is_positive, compute_fraction_below(~is_positive), 1 - compute_fraction_below(is_positive))
    roc_auc = float((placements * weights)[is_positive].sum())
    minority_count = int(min(is_positive.sum(), (~is_positive).sum()))
    return _compute_wilson_interval(roc_auc, (placements - roc_auc) * weights, groups, minority_count)


def compute_rmse_interval(rmse: float, errors: Floats, weights: Floats, groups: Groups) -> Interval | None:
    """The interval is symmetric on a logarithmic scale. `errors` may have any scale."""
    if (unit_count := _count_units(len(errors), groups)) < 2:
        return None
    if not (mean_square := float(np.average(errors**2, weights=weights))):
        return Interval(0.0, 0.0)
    influences = (errors**2 / mean_square - 1) / 2 * weights / weights.sum()
    factor = math.exp(_get_critical_value(unit_count) * math.sqrt(_estimate_variance(influences, groups)))
    return Interval(rmse / factor, rmse * factor)
