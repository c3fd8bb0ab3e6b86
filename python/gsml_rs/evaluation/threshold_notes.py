"""Notes about a decision threshold that does not serve its purpose on the test rows."""

import numpy as np

from .confidence import compute_accuracy_interval
from .metrics import ClassificationPredictions, Predictions
from .thresholds import ThresholdRule, parse_threshold_rule

# Below this recall, a model that ranks better than chance needs a lower threshold than 0.5.
_LOW_RECALL = 0.25


def _format_missed_target(rule: ThresholdRule, predictions: ClassificationPredictions) -> list[str]:
    """Reports a recall or precision whose whole confidence interval is below the target."""
    rows = (predictions.actual if rule.metric == "recall" else predictions.predicted) == predictions.positive_index
    if not rows.any():
        return [f"The {rule.metric} is undefined on the test rows, so the target of {rule.value:g} is unverified."]
    is_correct = (predictions.actual == predictions.predicted)[rows]
    weights = np.ones(len(is_correct)) if predictions.weights is None else predictions.weights[rows]
    groups = None if predictions.groups is None else predictions.groups[rows]
    if not (interval := compute_accuracy_interval(is_correct, weights, groups)) or interval.upper >= rule.value:
        return []
    return [
        f"The {rule.metric} on the test rows is {np.average(is_correct, weights=weights):.3f}, which is below the "
        f"target of {rule.value:g} by more than sampling error. Do not expect the threshold to meet it on new data."
    ]


def _format_low_recall(predictions: ClassificationPredictions, label: object) -> list[str]:
    interval = predictions.compute_confidence_interval()
    if not interval or interval["metric"] != "roc_auc" or interval["lower"] <= 0.5:
        return []
    rows = predictions.actual == predictions.positive_index
    weights = None if predictions.weights is None else predictions.weights[rows]
    if (
        recall := np.average(predictions.predicted[rows] == predictions.positive_index, weights=weights)
    ) >= _LOW_RECALL:
        return []
    return [
        f"The model ranks the rows better than chance, but its recall of {label!r} is only {recall:.3f} at the default "
        "threshold of 0.5. --threshold f1 or --threshold recall=0.7 selects a lower one."
    ]


def format_threshold_notes(predictions: Predictions, threshold: float | str | None) -> list[str]:
    """`threshold` is the setting from which the threshold of `predictions` was selected."""
    if not isinstance(predictions, ClassificationPredictions) or predictions.positive_index is None:
        return []
    label = predictions.labels[predictions.positive_index]
    if threshold is None:
        return _format_low_recall(predictions, label)
    rule = parse_threshold_rule(threshold)
    if rule.metric and predictions.threshold == 0:
        return [
            f"--threshold {threshold} selected a threshold of 0, so every prediction is {label!r}. Use another rule, "
            "or a model with more distinct probabilities, such as --model boosting."
        ]
    return _format_missed_target(rule, predictions) if rule.metric in ("recall", "precision") else []
