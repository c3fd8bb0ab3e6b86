"""What regression adds to trees and forests."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..validation import RegressionTargets, validate_regression_targets
from .poisson_targets import check_non_negative, check_positive_sums
from .raw_scores import BaseRawScoreModel, squeeze_outputs


class BaseTreeRegressor(RegressorMixin, BaseRawScoreModel):
    _CRITERIA = ("squared_error", "poisson", "absolute_error")
    _CRITERION_ALIASES: ClassVar = {"friedman_mse": "squared_error"}
    _TARGET_ATTRIBUTE = "n_outputs_"
    _validate_targets = staticmethod(validate_regression_targets)

    n_outputs_: int

    @property
    def _is_poisson(self) -> bool:
        return isinstance(self.criterion, str) and self.criterion == "poisson"

    def _prepare_targets(self, targets: RegressionTargets) -> RegressionTargets:
        if self._is_poisson:
            check_non_negative(targets, "criterion")
            check_positive_sums(targets.find_positive_outputs(), "criterion")
        return targets

    def _describe_targets(self, targets: RegressionTargets) -> int:
        return int(targets.values.shape[1])

    def _check_constrainable(self, targets: RegressionTargets) -> bool:
        if (output_count := targets.values.shape[1]) > 1:
            raise ValueError(f"monotonic_cst requires a single output, but y has {output_count} outputs")
        return True

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predicts the value of each sample's leaf, averaged over the trees of a forest.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predicted values; one-dimensional if there is one output.
        """
        return squeeze_outputs(
            self._call_native(X, lambda model, blocks, thread_count: model._trees.predict_values(blocks, thread_count))
        )

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self._is_poisson
        return tags
