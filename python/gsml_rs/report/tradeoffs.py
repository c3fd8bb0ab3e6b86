"""Tables of what each threshold selects, and of the sizes of regression errors."""

import numpy as np
from numpy.typing import NDArray

from ..evaluation.metrics import ClassificationPredictions, Predictions
from .text import NumericText, Section, format_percentage, format_quantity

# Thresholds are quantiles of the probabilities, because fixed ones would all select nothing for a rare class.
_SELECTED_FRACTIONS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7)
_CONFIDENCE_THRESHOLDS = (0.0, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_ERROR_QUANTILES = (0.25, 0.5, 0.75, 0.9, 0.95)


def _format_rate(is_event: NDArray[np.bool_], is_counted: NDArray[np.bool_], predictions: Predictions) -> NumericText:
    if not is_counted.any():
        return NumericText("undefined")
    weights = None if predictions.weights is None else predictions.weights[is_counted]
    return NumericText(format_percentage(float(np.average(is_event[is_counted], weights=weights))))


def build_threshold_section(predictions: ClassificationPredictions) -> Section:
    is_positive, probabilities = predictions.get_binary_scores()
    quantiles = np.quantile(probabilities, 1 - np.array(_SELECTED_FRACTIONS))
    model_threshold = 0.5 if predictions.threshold is None else predictions.threshold
    rows = []
    for threshold in sorted({model_threshold, *(float(f"{value:.2g}") for value in quantiles)}, reverse=True):
        is_used = threshold == model_threshold
        # Without a threshold, the model's own rule decides a probability of exactly 0.5.
        is_selected = predictions.predicted == predictions.positive_index if is_used else probabilities >= threshold
        rows.append(
            [
                f"{threshold:.3g}" + " (in use)" * is_used,
                _format_rate(is_selected, np.ones_like(is_selected), predictions),
                _format_rate(is_positive, is_selected, predictions),
                _format_rate(is_selected, is_positive, predictions),
            ]
        )
    return Section("", ["threshold", "rows selected", "precision", "recall"], rows)


def build_confidence_section(predictions: Predictions, probabilities: NDArray[np.float64]) -> Section:
    """For more than two classes: the accuracy on the rows whose highest probability reaches each threshold."""
    confidences, is_correct = probabilities.max(axis=1), predictions.actual == predictions.predicted
    rows = [
        [
            f"{threshold:g}",
            _format_rate(confidences >= threshold, np.ones_like(is_correct), predictions),
            _format_rate(is_correct, confidences >= threshold, predictions),
        ]
        for threshold in _CONFIDENCE_THRESHOLDS
    ]
    return Section("", ["threshold", "rows selected", "accuracy"], rows)


def build_error_section(predictions: Predictions) -> Section:
    quantiles = [
        np.quantile(np.abs(errors), _ERROR_QUANTILES, method="inverted_cdf", weights=predictions.weights).tolist()
        for errors in (predictions.actual - predictions.predicted, predictions.actual - predictions.baseline)
    ]
    rows = [
        [f"{fraction:.0%}", *(NumericText(f"±{format_quantity(error)}") for error in errors)]
        for fraction, *errors in zip(_ERROR_QUANTILES, *quantiles, strict=True)
    ]
    return Section("", ["rows", "model is within", "baseline is within"], rows)
