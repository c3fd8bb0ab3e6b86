"""How the sampling of a Dask frame reads and rebuilds the targets of each task."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_regressor

from ..estimators.poisson_targets import check_non_negative, check_positive_sums
from ..validation import RegressionTargets, Targets, validate_regression_targets, validate_targets

Floats = NDArray[np.float64]


class PartitionTargets(NamedTuple):
    """One representation for both tasks: regression has a single class, and classification has no outputs."""

    labels: Targets
    values: Floats
    """Of shape (n_samples, n_outputs)."""


class ClassificationAdapter:
    def __init__(self, forest: Any) -> None:
        self.class_weight = forest._resolve_class_weight()

    def read_targets(self, y: Any, sample_weight: Any, row_count: int) -> PartitionTargets:
        return PartitionTargets(validate_targets(y, sample_weight, row_count), np.empty((row_count, 0)))

    def check_output_maxima(self, maxima: Floats) -> None:
        """Classification has no outputs to check."""

    def make_targets(self, targets: PartitionTargets) -> Targets:
        return targets.labels


class RegressionAdapter:
    class_weight = None

    def __init__(self, forest: Any) -> None:
        self._is_poisson = forest._is_poisson

    def read_targets(self, y: Any, sample_weight: Any, row_count: int) -> PartitionTargets:
        targets = validate_regression_targets(y, sample_weight, row_count)
        if self._is_poisson:
            check_non_negative(targets, "criterion")
        labels = Targets(np.zeros(1, np.intp), np.zeros(row_count, np.uint32), targets.weights)
        return PartitionTargets(labels, targets.values)

    def check_output_maxima(self, maxima: Floats) -> None:
        """Takes the maxima over all partitions, because a single partition may have only zeros."""
        if self._is_poisson:
            check_positive_sums(maxima > 0, "criterion")

    def make_targets(self, targets: PartitionTargets) -> RegressionTargets:
        return RegressionTargets(np.ascontiguousarray(targets.values), targets.labels.weights)


type TargetAdapter = ClassificationAdapter | RegressionAdapter


def make_target_adapter(forest: Any) -> TargetAdapter:
    return RegressionAdapter(forest) if is_regressor(forest) else ClassificationAdapter(forest)
