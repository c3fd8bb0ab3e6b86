"""What regressors and boosted classifiers share: raw scores, whose output axis is omitted if there is one output."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .tree_base import BaseTreeModel


def squeeze_outputs(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Removes the last axis if there is one output."""
    return values[..., 0] if values.shape[-1] == 1 else values


class BaseRawScoreModel(BaseTreeModel):
    def shap_values(self, X: Any) -> NDArray[np.float64]:
        """Computes exact SHAP values of the raw scores by path-dependent TreeSHAP.

        The raw scores are a classifier's `decision_function(X)` or a regressor's `predict(X)`. For boosting with
        the Poisson or gamma loss, they are the logarithm of `predict(X)`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs or n_classes)
            The sum over the features, plus `expected_value_`, equals the raw scores.
        """
        return squeeze_outputs(self._compute_shap_values(X))

    @property
    def expected_value_(self) -> float | NDArray[np.float64]:
        """The base value of `shap_values`: the mean raw score over each tree's training samples."""
        self._get_fitted_schema()
        values = self._trees.compute_expected_value(self._voting_mode)
        return values[0] if len(values) == 1 else np.array(values)
