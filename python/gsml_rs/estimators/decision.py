"""A fitted classifier with a positive label, a decision threshold and a calibration map."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin

from ..validation import params


@dataclass(frozen=True)
class Calibration:
    """A strictly increasing map of class probabilities.

    A class's score is `slope * ln(probability + smoothing)`, plus `intercept` for the positive class. The calibrated
    probabilities are the softmax of the scores. For two classes and the positive class's probability `p`, that is
    `1 / (1 + exp(-(slope * ln((p + smoothing) / (1 - p + smoothing)) + intercept)))`.

    Attributes
    ----------
    slope : float
        Positive. It is below 1 for an overconfident model.
    intercept : float
        Zero unless there are two classes.
    smoothing : float
        Positive. It keeps the score of a zero probability finite.
    """

    slope: float
    intercept: float
    smoothing: float

    def __post_init__(self) -> None:
        for name, minimum in {"slope": 0, "intercept": -math.inf, "smoothing": 0}.items():
            if not params.is_real(value := getattr(self, name)) or not minimum < value < math.inf:
                raise params.make_parameter_error(f"calibration.{name}", f"a number in ({minimum}, inf)", value)

    def get_intercepts(self, class_count: int, positive_index: int | None) -> NDArray[np.float64]:
        return np.array([self.intercept * (index == positive_index) for index in range(class_count)], np.float64)

    def map_probabilities(self, probabilities: NDArray[np.float64], positive_index: int | None) -> NDArray[np.float64]:
        from scipy.special import softmax  # Only a calibrated model needs this slow import.

        scores = self.slope * np.log(probabilities + self.smoothing)
        if not len(scores):
            return np.asarray(scores)
        return np.asarray(softmax(scores + self.get_intercepts(scores.shape[1], positive_index), axis=1))


class DecisionModel(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose probabilities are calibrated, or whose labels follow a threshold.

    `save`, `load`, the exports and Dask prediction all preserve its results.

    Parameters
    ----------
    model : classifier or Pipeline
        A fitted gsml_rs classifier, or a pipeline that ends in one.
    positive_label : label, optional
        The class of interest. It is required for two classes, and must be None otherwise.
    threshold : float, optional
        The positive label is predicted where its calibrated probability is at least this value. With None, the labels
        are those of `model`. It requires two classes, for which a `calibration` in turn requires a threshold.
    calibration : Calibration, optional
        The map that is applied to the probabilities of `model`.
    """

    def __init__(
        self,
        model: Any,
        positive_label: Any = None,
        threshold: float | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.model = model
        self.positive_label = positive_label
        self.threshold = threshold
        self.calibration = calibration
        self._check_params()

    def _check_params(self) -> None:
        if isinstance(self.model, DecisionModel) or not hasattr(self.model, "classes_"):
            raise TypeError(f"model must be a fitted classifier or pipeline, got {type(self.model).__name__}")
        if not isinstance(self.calibration, Calibration | None):
            raise params.make_parameter_error("calibration", "a Calibration or None", self.calibration)
        if len(labels := self.classes_.tolist()) != 2:
            intercept = self.calibration.intercept if self.calibration else 0
            if self.positive_label is not None or self.threshold is not None or intercept:
                raise ValueError(
                    f"positive_label, threshold and calibration.intercept require 2 classes, got {len(labels)}"
                )
        elif self.positive_label not in labels:
            raise params.make_parameter_error("positive_label", f"{labels[0]!r} or {labels[1]!r}", self.positive_label)
        elif self.threshold is not None or self.calibration:
            params.check_real("threshold", self.threshold, 1)

    @property
    def classes_(self) -> NDArray[Any]:
        """The class labels, sorted."""
        return np.asarray(self.model.classes_)

    @property
    def positive_index(self) -> int | None:
        """The index of `positive_label` in `classes_`; None unless there are two classes."""
        return None if self.positive_label is None else int(self.classes_.tolist().index(self.positive_label))

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predicts calibrated class probabilities.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        probabilities: NDArray[np.float64] = self.model.predict_proba(X)
        if self.calibration is None:
            return probabilities
        return self.calibration.map_probabilities(probabilities, self.positive_index)

    def predict(self, X: Any) -> NDArray[Any]:
        """Predicts class labels by `threshold`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted labels.
        """
        if self.threshold is None or (index := self.positive_index) is None:
            return np.asarray(self.model.predict(X))
        is_positive = self.predict_proba(X)[:, index] >= self.threshold
        return np.asarray(self.classes_.take(np.where(is_positive, index, 1 - index)))


def unwrap_model(model: Any) -> Any:
    """Returns the classifier or pipeline of a `DecisionModel`, and any other model unchanged."""
    return model.model if isinstance(model, DecisionModel) else model
