"""A test set's predictions and their metrics, for each task."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

from . import confidence
from .tasks import Task

METRICS: dict[Task, tuple[str, ...]] = {
    "classification": (
        "accuracy",
        "macro_f1",
        "balanced_accuracy",
        "roc_auc",
        "average_precision",
        "log_loss",
        "brier_score",
    ),
    "regression": ("rmse", "mae", "r2"),
}
LOSS_METRICS = frozenset({"log_loss", "brier_score", "rmse", "mae"})
"""The metrics for which a lower value is better."""
# With more classes, no matrix with a column for each class is allocated.
MAX_DENSE_CLASSES = 1000


@dataclass(frozen=True)
class Predictions(ABC):
    """The actual and the predicted targets of a test set."""

    task: ClassVar[Task]
    primary_metric: ClassVar[str]
    """The metric that is also computed without duplicate rows."""
    baseline_name: ClassVar[str]
    _ROW_FIELDS: ClassVar[tuple[str, ...]] = ("actual", "predicted", "is_duplicate", "weights", "groups")

    actual: NDArray[Any]
    predicted: NDArray[Any]
    baseline: float
    """The constant that the baseline predicts."""
    is_duplicate: NDArray[np.bool_] | None = field(default=None, kw_only=True)
    """Whether each row has the feature values of a training row, if the training rows are known."""
    weights: NDArray[np.float64] | None = field(default=None, kw_only=True)
    """Positive weights, which apply to every score but not to row counts."""
    groups: NDArray[np.uint32] | None = field(default=None, kw_only=True)

    @abstractmethod
    def compute_score(self, metric: str) -> float | None:
        """Returns one of `METRICS[task]`, or None if it is undefined."""

    @abstractmethod
    def compute_metrics(self) -> dict[str, Any]:
        """Returns all metrics, with those of the baseline, under the keys that `--json` prints."""

    @abstractmethod
    def _compute_interval(self, weights: NDArray[np.float64]) -> tuple[str, confidence.Interval | None]:
        """Returns the name of the main metric and its confidence interval."""

    def compute_scores(self) -> dict[str, float | None]:
        return {metric: self.compute_score(metric) for metric in METRICS[self.task]}

    def compute_confidence_interval(self) -> dict[str, Any] | None:
        """Returns `metric`, `level`, `lower` and `upper`; None for a single row or group."""
        metric, interval = self._compute_interval(np.ones(len(self.actual)) if self.weights is None else self.weights)
        return interval and {"metric": metric, "level": confidence.CONFIDENCE_LEVEL, **interval._asdict()}

    def make_baseline_predictions(self) -> Self:
        return replace(self, predicted=np.full(len(self.actual), self.baseline))

    def _map_row_fields(self, function: Callable[[str], Any]) -> Self:
        return replace(self, **{name: function(name) for name in self._ROW_FIELDS if getattr(self, name) is not None})

    def append_rows(self, others: Sequence[Self]) -> Self:
        return self._map_row_fields(lambda name: np.concatenate([getattr(part, name) for part in (self, *others)]))

    def compute_duplicate_metrics(self) -> dict[str, Any]:
        if self.is_duplicate is None:
            return {}
        is_unique = ~self.is_duplicate
        unique_rows = self._map_row_fields(lambda name: getattr(self, name)[is_unique])
        score = unique_rows.compute_score(self.primary_metric) if is_unique.any() else None
        return {"duplicate_rows": int(self.is_duplicate.sum()), f"{self.primary_metric}_without_duplicates": score}


@dataclass(frozen=True)
class ClassificationPredictions(Predictions):
    """`actual`, `predicted`, `baseline` and `positive_index` are indices into `labels`."""

    task = "classification"
    primary_metric = "accuracy"
    baseline_name = "majority baseline"
    _ROW_FIELDS = (*Predictions._ROW_FIELDS, "probabilities")

    labels: list[Any]
    """The model's classes, followed by the labels not seen in training."""
    probabilities: NDArray[np.float64] | None = None
    """A column for each label; None above `MAX_DENSE_CLASSES` classes."""
    priors: NDArray[np.float64] | None = None
    """The probabilities that the baseline predicts."""
    positive_index: int | None = None
    """None unless the model has two classes."""
    threshold: float | None = None
    """None if the most probable class is predicted."""
    is_calibrated: bool = False

    def get_binary_scores(self) -> tuple[NDArray[np.bool_], NDArray[np.float64]]:
        """Returns whether each row is positive, and its probability of the positive class."""
        if self.probabilities is None or self.positive_index is None:
            raise ValueError(f"binary scores require a model with 2 classes, got {len(self.labels)} labels")
        return self.actual == self.positive_index, self.probabilities[:, self.positive_index]

    def make_baseline_predictions(self) -> Self:
        baseline = super().make_baseline_predictions()
        if self.probabilities is None or self.priors is None:
            return replace(baseline, probabilities=None)
        return replace(baseline, probabilities=np.broadcast_to(self.priors, self.probabilities.shape))

    def compute_score(self, metric: str) -> float | None:
        options = {"sample_weight": self.weights, "average": "macro", "zero_division": 0}
        match metric:
            case "accuracy":
                return float(np.average(self.actual == self.predicted, weights=self.weights))
            case "macro_f1":
                return float(metrics.f1_score(self.actual, self.predicted, **options))
            case "balanced_accuracy":
                labels = np.unique(self.actual)
                return float(metrics.recall_score(self.actual, self.predicted, labels=labels, **options))
        if self.probabilities is None or len(self.labels) < 2:
            return None
        if metric in ("roc_auc", "average_precision"):
            return self._average_over_classes(getattr(metrics, f"{metric}_score"), self.probabilities)
        if metric == "brier_score" and self.positive_index is not None:
            is_positive, scores = self.get_binary_scores()
            return float(metrics.mean_squared_error(is_positive, scores, sample_weight=self.weights))
        loss = {"log_loss": metrics.log_loss, "brier_score": metrics.brier_score_loss}[metric]
        labels = np.arange(len(self.labels))
        return float(loss(self.actual, self.probabilities, labels=labels, sample_weight=self.weights))

    def _average_over_classes(self, function: Callable[..., float], probabilities: NDArray[np.float64]) -> float | None:
        """Scores the positive class, or else each class that is present, against the rest."""
        present = np.unique(self.actual).tolist()
        indices = present if self.positive_index is None else [self.positive_index]
        if len(present) < 2 or indices[0] not in present:
            return None
        scores = [
            function(self.actual == index, probabilities[:, index], sample_weight=self.weights) for index in indices
        ]
        return float(np.mean(scores))

    def _compute_interval(self, weights: NDArray[np.float64]) -> tuple[str, confidence.Interval | None]:
        if 0 < np.count_nonzero(self.actual == self.positive_index) < len(self.actual):
            return "roc_auc", confidence.compute_roc_auc_interval(*self.get_binary_scores(), weights, self.groups)
        return "accuracy", confidence.compute_accuracy_interval(self.actual == self.predicted, weights, self.groups)

    def compute_metrics(self) -> dict[str, Any]:
        baselines = self.make_baseline_predictions().compute_scores()
        return {
            "rows": len(self.actual),
            **self.compute_scores(),
            "baseline": baselines["accuracy"],
            "baselines": baselines,
            "confidence_interval": self.compute_confidence_interval(),
            **self.compute_duplicate_metrics(),
            "positive_label": None if self.positive_index is None else self.labels[self.positive_index],
            "threshold": self.threshold,
            "calibrated": self.is_calibrated,
            "majority_label": self.labels[int(self.baseline)],
            "classes": self._compute_class_metrics(),
            **self._count_confusions(),
        }

    def _compute_class_metrics(self) -> list[dict[str, Any]]:
        *scores, _ = metrics.precision_recall_fscore_support(
            self.actual,
            self.predicted,
            labels=np.arange(len(self.labels)),
            average=None,
            sample_weight=self.weights,
            zero_division=0,
        )
        columns = [values.tolist() for values in (*scores, np.bincount(self.actual, minlength=len(self.labels)))]
        keys = ("label", "precision", "recall", "f1", "rows")
        return [dict(zip(keys, row, strict=True)) for row in zip(self.labels, *columns, strict=True)]

    def _count_confusions(self) -> dict[str, Any]:
        """`confusion_counts` lists the nonzero entries: the actual index, the predicted index and the row count."""
        pairs, counts = np.unique(np.column_stack([self.actual, self.predicted]), axis=0, return_counts=True)
        if (label_count := len(self.labels)) > MAX_DENSE_CLASSES:
            return {"confusion_matrix": None, "confusion_counts": np.column_stack([pairs, counts]).tolist()}
        matrix = np.zeros((label_count, label_count), np.int64)
        matrix[*pairs.T] = counts
        return {"confusion_matrix": matrix.tolist()}


@dataclass(frozen=True)
class RegressionPredictions(Predictions):
    task = "regression"
    primary_metric = "rmse"
    baseline_name = "mean baseline"

    def _normalize_values(self) -> tuple[NDArray[np.float64], NDArray[np.float64], int]:
        """Scaling by a power of two is exact, and keeps the squares from overflowing or underflowing."""
        exponent = math.frexp(max(np.abs(self.actual).max(), np.abs(self.predicted).max()))[1]
        return np.ldexp(self.actual, -exponent), np.ldexp(self.predicted, -exponent), exponent

    def compute_score(self, metric: str) -> float | None:
        actual, predicted, exponent = self._normalize_values()
        if metric == "r2":
            return float(metrics.r2_score(actual, predicted, sample_weight=self.weights)) if np.ptp(actual) else None
        function = {"rmse": metrics.root_mean_squared_error, "mae": metrics.mean_absolute_error}[metric]
        return float(np.ldexp(function(actual, predicted, sample_weight=self.weights), exponent))

    def _compute_interval(self, weights: NDArray[np.float64]) -> tuple[str, confidence.Interval | None]:
        (actual, predicted, _), rmse = self._normalize_values(), self.compute_score("rmse") or 0.0
        return "rmse", confidence.compute_rmse_interval(rmse, actual - predicted, weights, self.groups)

    def compute_metrics(self) -> dict[str, Any]:
        return {
            "rows": len(self.actual),
            **self.compute_scores(),
            "baseline": {"mean": self.baseline, **self.make_baseline_predictions().compute_scores()},
            "confidence_interval": self.compute_confidence_interval(),
            **self.compute_duplicate_metrics(),
        }
