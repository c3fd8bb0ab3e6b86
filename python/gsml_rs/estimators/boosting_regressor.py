"""The gradient boosting regressor."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags

from .. import _native
from ..validation import RegressionTargets, params, validate_regression_targets
from ..validation.regression_targets import check_target_values
from . import boosting_defaults as defaults
from .boosting import ATTRIBUTE_DOCUMENTATION, PARAMETER_DOCUMENTATION, BaseGradientBoosting, check_open_interval
from .poisson_targets import check_non_negative, check_positive_sums

_LOG_LINK_LOSSES = ("poisson", "gamma")


class GradientBoostingRegressor(RegressorMixin, BaseGradientBoosting):
    __doc__ = f"""Gradient-boosted trees with exact splits, for regression with one output.

    The fitted model is identical on any machine and for any number of threads. Categorical features, dates and
    missing values need no preprocessing.

    Parameters
    ----------
    {PARAMETER_DOCUMENTATION}
    loss : {{"squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"}}, default "squared_error"
        The loss. "poisson" requires non-negative targets and "gamma" positive ones; both have a log link.
    alpha : float, default 0.9
        In (0, 1): the quantile that `loss="quantile"` predicts, or the quantile of the absolute residuals at which
        `loss="huber"` becomes linear.
    quantile : float, optional
        If set, it replaces `alpha` for `loss="quantile"`. This is the name in `HistGradientBoostingRegressor`.

    Attributes
    ----------
    {ATTRIBUTE_DOCUMENTATION}
    """

    _CRITERIA = ("squared_error", "absolute_error", "huber", "quantile", *_LOG_LINK_LOSSES)
    _TARGET_ATTRIBUTE = "n_outputs_"

    n_outputs_: int

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float = defaults.LEARNING_RATE,
        max_leaf_nodes: int | str | None = defaults.MAX_LEAF_NODES,
        max_depth: int | None = defaults.MAX_DEPTH,
        min_samples_leaf: float | str = defaults.MIN_SAMPLES_LEAF,
        max_features: float | str | None = defaults.MAX_FEATURES,
        subsample: float = defaults.SUBSAMPLE,
        l2_regularization: float = defaults.L2_REGULARIZATION,
        early_stopping: bool | str = True,
        validation_fraction: float = defaults.VALIDATION_FRACTION,
        n_iter_no_change: int | None = defaults.N_ITER_NO_CHANGE,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
        loss: str = "squared_error",
        alpha: float = 0.9,
        quantile: float | None = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.subsample = subsample
        self.l2_regularization = l2_regularization
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.loss = loss
        self.alpha = alpha
        self.quantile = quantile

    @staticmethod
    def _validate_targets(y: Any, sample_weight: Any = None, row_count: int | None = None) -> RegressionTargets:
        targets = validate_regression_targets(y, sample_weight, row_count)
        if (output_count := targets.values.shape[1]) > 1:
            raise ValueError(f"y should be a 1d array, got {output_count} outputs; fit one model for each output")
        if len(getattr(y, "shape", ())) == 2:
            message = "A column-vector y was passed when a 1d array was expected; use y.ravel()"
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        return targets

    def _check_target_range(self, targets: RegressionTargets) -> None:
        loss = params.check_choice("loss", self.loss, self._CRITERIA)
        if loss == "poisson":
            check_non_negative(targets, "loss")
        elif loss == "gamma":
            check_target_values(targets.values, targets.values > 0, "positive for loss='gamma'")

    def _prepare_targets(self, targets: RegressionTargets) -> RegressionTargets:
        self._check_target_range(targets)
        if self.loss == "poisson":
            check_positive_sums(targets.find_positive_outputs(), "loss")
        return targets

    def _prepare_validation_targets(
        self, validation_targets: RegressionTargets, training_targets: RegressionTargets
    ) -> RegressionTargets:
        self._check_target_range(validation_targets)
        return validation_targets

    def _describe_targets(self, targets: RegressionTargets) -> int:
        return 1

    def _check_constrainable(self, targets: RegressionTargets) -> bool:
        return True

    def _get_link(self, loss: str, target_description: int) -> str:
        return "log" if loss in _LOG_LINK_LOSSES else "identity"

    def _resolve_quantile(self) -> float:
        alpha = check_open_interval("alpha", self.alpha, 1)
        quantile = alpha if self.quantile is None else check_open_interval("quantile", self.quantile, 1)
        return quantile if self.loss == "quantile" else alpha

    def _get_strata(self, targets: RegressionTargets) -> tuple[NDArray[Any], NDArray[Any]]:
        """The Poisson loss requires a positive target among the training rows."""
        values = targets.values[:, 0]
        return ((values > 0) & (self.loss == "poisson")).astype(np.uint8), values

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Predicts the base score plus the sum of the trees, or for the Poisson and gamma losses its exponential.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            The predicted values.
        """
        return self._call_native(X, lambda model, blocks, threads: model._trees.predict_values(blocks, threads))[:, 0]

    def staged_predict(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Predicts values after each round.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        iterator of ndarray
            `n_estimators_` arrays, of which the last equals `predict(X)`.
        """
        model = self._get_snapshot()
        for scores in model._iterate_staged_scores(X):
            yield _native.convert_scores_to_predictions(scores, model._trees.link)[:, 0]

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = isinstance(self.loss, str) and self.loss in _LOG_LINK_LOSSES
        return tags
