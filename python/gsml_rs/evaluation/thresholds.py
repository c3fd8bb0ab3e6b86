"""Selecting a decision threshold on out-of-fold probabilities."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_curve

from .errors import SettingError

# Rounding in the sum of the weights must not fail a target that is met exactly.
_TOLERANCE = 1e-12


class ThresholdRule(NamedTuple):
    metric: str | None
    """One of "f1", "recall" and "precision"; None for a fixed threshold."""
    value: float
    """The fixed threshold, or the minimum recall or precision."""


def parse_threshold_rule(threshold: Any) -> ThresholdRule:
    text = str(threshold).lower().replace(" ", "")
    if text == "f1":
        return ThresholdRule("f1", 1.0)
    metric, separator, number = text.rpartition("=")
    try:
        value = float(number)
    except ValueError:
        value = np.nan
    if not (metric in ("recall", "precision") and 0 < value <= 1 if separator else 0 <= value <= 1):
        raise SettingError(
            "threshold",
            "must be a probability in [0, 1], f1, or recall=VALUE or precision=VALUE with a VALUE in (0, 1], "
            f"got {threshold!r}",
        )
    return ThresholdRule(metric or None, value)


def select_threshold(
    rule: ThresholdRule,
    is_positive: NDArray[np.bool_],
    probabilities: NDArray[np.float64],
    weights: NDArray[np.float64] | None,
) -> float:
    """Maximizes F1, or takes the highest threshold with the recall, or the lowest with the precision.

    The result is midway between two probabilities, so that no rounding error decides a row with either.
    """
    precisions, recalls, thresholds = precision_recall_curve(is_positive, probabilities, sample_weight=weights)
    precisions, recalls = precisions[:-1], recalls[:-1]  # The last point has no threshold.
    if rule.metric == "f1":
        index = np.argmax(precisions * recalls / np.maximum(precisions + recalls, np.finfo(float).tiny))
    elif rule.metric == "recall":
        index = np.flatnonzero(recalls >= rule.value - _TOLERANCE)[-1]
    elif (is_sufficient := precisions >= rule.value - _TOLERANCE).any():
        index = is_sufficient.argmax()
    else:
        raise SettingError(
            "threshold",
            f"precision={rule.value:g} is unattainable: the highest out-of-fold precision is {precisions.max():.3f}",
        )
    if index == 0:
        return 0.0
    lower, upper = thresholds[index - 1 : index + 1].tolist()
    return float(max((lower + upper) / 2, np.nextafter(lower, 1)))
