"""Fitting a `Calibration` to out-of-fold probabilities, with scikit-learn's sigmoid or temperature scaling."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV

from ..estimators.decision import Calibration
from .metrics import ClassificationPredictions

# The smallest suits a model whose logits are meaningful. The largest makes the score nearly linear in the
# probability, which suits a forest with many probabilities of exactly zero.
_SMOOTHING_VALUES = (1e-6, 1e-3, 1e-2, 1e-1, 1.0)
# A model without signal can get a negative slope by chance, which would reverse its ranking and its explanations.
_MIN_SLOPE = 1e-3


class _PrecomputedScores(ClassifierMixin, BaseEstimator):
    """Presents its input to `CalibratedClassifierCV` as a classifier's scores."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        self.classes_ = np.arange(max(2, X.shape[1]))
        return self

    def decision_function(self, X: Any) -> Any:
        return X[:, 0] if X.shape[1] == 1 else X


def _fit_calibrator(scores: NDArray[np.float64], labels: NDArray[Any], weights: NDArray[np.float64] | None) -> Any:
    rows, method = np.arange(len(labels)), "sigmoid" if scores.shape[1] == 1 else "temperature"
    calibrator = CalibratedClassifierCV(_PrecomputedScores(), method=method, cv=[(rows, rows)], ensemble=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        # The sigmoid's prior treats weights as counts, so their unit must not matter.
        return calibrator.fit(scores, labels, sample_weight=None if weights is None else weights / weights.mean())


def _fit_sigmoid(predictions: ClassificationPredictions, smoothing: float) -> Calibration:
    is_positive, probabilities = predictions.get_binary_scores()
    scores = np.log((probabilities + smoothing) / (1 - probabilities + smoothing))
    calibrator = _fit_calibrator(scores[:, None], is_positive.astype(np.intp), predictions.weights)
    # The coefficients are private, but two points of the line determine them.
    center = float(np.average(scores, weights=predictions.weights))
    first, second = logit(calibrator.predict_proba(np.array([[center], [center + 0.01]]))[:, 1]).tolist()
    if (slope := (second - first) / 0.01) < _MIN_SLOPE:
        slope, first = _MIN_SLOPE, float(logit(np.average(is_positive, weights=predictions.weights)))
    return Calibration(slope, first - slope * center, smoothing)


def _fit_temperature(predictions: ClassificationPredictions, smoothing: float) -> Calibration:
    # The calibrator requires consecutive labels that all occur.
    present, labels = np.unique(predictions.actual, return_inverse=True)
    scores = np.log(np.asarray(predictions.probabilities)[:, present] + smoothing)
    if len(present) == 2:
        scores = scores[:, 1:] - scores[:, :1]
    calibrator = _fit_calibrator(scores, labels, predictions.weights)
    probe = np.zeros((2, scores.shape[1]))
    probe[1, -1] = 0.01
    probabilities = calibrator.predict_proba(probe)
    slope = float(np.diff(np.log(probabilities[:, -1] / probabilities[:, 0]))[0]) / 0.01
    return Calibration(max(slope, _MIN_SLOPE), 0.0, smoothing)


def apply_calibration(predictions: ClassificationPredictions, calibration: Calibration) -> ClassificationPredictions:
    """Replaces the probabilities, but not the labels."""
    probabilities = calibration.map_probabilities(np.asarray(predictions.probabilities), predictions.positive_index)
    return replace(predictions, probabilities=probabilities)


def fit_calibration(predictions: ClassificationPredictions) -> Calibration:
    """Selects the smoothing with the lowest log loss. `predictions` must have at least two actual classes."""
    fit_map = _fit_temperature if predictions.positive_index is None else _fit_sigmoid
    return min(
        (fit_map(predictions, smoothing) for smoothing in _SMOOTHING_VALUES),
        key=lambda calibration: apply_calibration(predictions, calibration).compute_score("log_loss") or 0.0,
    )
