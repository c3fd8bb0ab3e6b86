"""The forest regressors."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..validation import Blocks, RegressionTargets, params
from .forest import BaseForest, OobMetric, OobResult
from .raw_scores import squeeze_outputs
from .regression import BaseTreeRegressor
from .tree_regressors import DecisionTreeRegressor, ExtraTreeRegressor


def _compute_r2(actual: NDArray[np.float64], predicted: NDArray[np.float64]) -> float:
    """Returns the mean over the outputs. A constant output scores 1 if it is predicted exactly, and otherwise 0."""
    actual, predicted = (values.reshape(len(values), -1) for values in (actual, predicted))
    # Scaling by a power of two is exact, and keeps the squares from overflowing or underflowing.
    _, exponents = np.frexp(np.abs(actual).max(axis=0))
    actual, predicted = np.ldexp(actual, -exponents), np.ldexp(predicted, -exponents)
    errors, variances = np.square(actual - predicted).mean(axis=0), (actual - actual[0]).var(axis=0)
    return float(np.mean(1 - np.divide(errors, variances, out=np.sign(errors), where=variances > 0)))


class BaseForestRegressor(BaseForest, BaseTreeRegressor):
    _OOB_ATTRIBUTE = "oob_prediction_"

    def _evaluate_oob(
        self,
        trees: _native.Forest,
        blocks: Blocks,
        targets: RegressionTargets,
        sampler: _native.Sampler,
        thread_count: int,
        metric: OobMetric | None = None,
    ) -> OobResult:
        predictions = trees.predict_oob_values(blocks, sampler, thread_count)
        is_scored = ~np.isnan(predictions[:, 0])
        actual, predicted = (squeeze_outputs(values[is_scored]) for values in (targets.values, predictions))
        score = float((metric or _compute_r2)(actual, predicted)) if is_scored.any() else np.nan
        return OobResult(squeeze_outputs(predictions), score)

    @cached_property
    def oob_prediction_(self) -> NDArray[np.float64]:
        """The out-of-bag predictions of the training samples. `fit` sets it only if `oob_score=True`."""
        raise AttributeError(
            "oob_prediction_ requires oob_score=True and is not stored in a model file; call get_oob_prediction(X, y)"
        )

    def get_oob_prediction(self, X: Any, y: Any, sample_weight: Any = None) -> NDArray[np.float64]:
        """Recomputes `oob_prediction_` from the training data.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training samples, in their original order. Any other data raises a `ValueError`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The training targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weights passed to `fit`. Required only after `load`, because a model file does not store them.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The out-of-bag predictions; NaN for a sample that is never out of bag.
        """
        return self._recompute_oob_predictions(X, y, sample_weight)

    @property
    def _supports_quantiles(self) -> bool:
        return hasattr(self, "_trees") and self._trees.output_count == 1 and self._trees.supports_quantiles

    def predict_quantiles(self, X: Any, quantiles: Any) -> NDArray[np.float64]:
        """Predicts conditional quantiles of the target, as a quantile regression forest. Requires a single output.

        The result is the smallest training target whose cumulative weight in the sample's leaves reaches the
        quantile. For calibrated intervals, fit with larger leaves, such as `min_samples_leaf=10`.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.
        quantiles : sequence of float
            The quantiles, in [0, 1] and in any order.

        Returns
        -------
        ndarray of shape (n_samples, n_quantiles)
            The columns are in the order of `quantiles`.

        Raises
        ------
        ValueError
            If a leaf has several targets and the forest was saved without `store_leaf_targets=True`.
        """

        def predict_blocks(model: Self, blocks: Blocks, thread_count: int) -> NDArray[np.float64]:
            if model.n_outputs_ > 1:
                raise ValueError(f"predict_quantiles requires a single output, but y had {model.n_outputs_} outputs")
            if not model._supports_quantiles:
                raise ValueError(
                    "predict_quantiles requires the targets of each leaf, which the model file did not store; "
                    "refit the forest and call save(model, path, store_leaf_targets=True)"
                )
            return model._trees.predict_quantiles(blocks, params.check_quantiles(quantiles), thread_count)

        return self._call_native(X, predict_blocks)


class RandomForestRegressor(BaseForestRegressor):
    """A random forest regressor with exact splits.

    The fitted forest is identical on any machine and for any number of threads. Categorical features, dates and
    missing values need no preprocessing.

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    criterion : {"squared_error", "poisson", "absolute_error"}, default "squared_error"
        The loss. A leaf predicts its weighted mean, or for "absolute_error" its weighted median. "poisson" requires
        non-negative targets.
    max_depth : int, optional
        The maximum depth of a tree. Unlimited by default.
    min_samples_split : int or float, default 2
        The minimum number of samples in a node that is split. A float is a fraction of all samples.
    min_samples_leaf : int or float, default 1
        The minimum number of samples in a leaf. A float is a fraction of all samples.
    min_weight_fraction_leaf : float, default 0.0
        The minimum fraction of the total sample weight in a leaf, in [0, 0.5].
    min_impurity_decrease : float, default 0.0
        The minimum weighted impurity decrease of a split.
    max_features : int, float, {"sqrt", "log2"} or None, default 1.0
        The number of features sampled at each split. A float is a fraction of the features; None means all.
    max_leaf_nodes : int, optional
        The maximum number of leaves. If set, a tree is built best-first.
    ccp_alpha : float, default 0.0
        The complexity parameter of minimal cost-complexity pruning.
    monotonic_cst : sequence or dict, optional
        1 (increasing), -1 (decreasing) or 0 (unconstrained) for each feature, or a dict of these by feature name or
        index. Requires a single output. A categorical feature cannot be constrained.
    categorical_features : sequence of int, str or bool, or "from_dtype", optional
        The indices, names or mask of further categorical features. A string or categorical column always is one.
    bootstrap : bool, default True
        Whether each tree is built on a bootstrap sample instead of on all samples.
    max_samples : int or float, optional
        The size of each bootstrap sample. A float is a multiple of the number of samples. Requires
        `bootstrap=True`.
    oob_score : bool or callable, default False
        Whether to compute `oob_score_` and `oob_prediction_`. Requires `bootstrap=True`. A callable is
        the metric: it takes the actual and the predicted values.
    random_state : int, NumPy generator or None, default 0
        The seed of the bootstrap and the feature sampling. None uses a random seed.
    n_jobs : int, optional
        The number of threads. None or -1 uses all available cores, -2 all but one. It does not affect the results.
    verbose : int, default 0
        If positive, `fit` shows a progress bar on standard error.
    warm_start : bool, default False
        Whether `fit` keeps the fitted trees and adds more, up to `n_estimators`.

    Attributes
    ----------
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only after a fit on a data frame with string column names.
    n_outputs_ : int
        The number of outputs.
    max_features_ : int
        The number of features that `max_features` resolved to.
    is_categorical_ : ndarray of shape (n_features_in_,) or None
        Whether each feature is categorical; None if no feature is.
    estimator_ : estimator
        An unfitted tree with the parameters of the forest's trees.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The normalized total impurity decrease of each feature.
    expected_value_ : float or ndarray of shape (n_outputs,)
        The base value of `shap_values`.
    estimators_ : sequence of DecisionTreeRegressor
        The fitted trees.
    estimators_samples_ : list of ndarray
        The sample indices of each tree. After a weighted fit and `load`, call `get_estimators_samples` instead.
    estimators_features_ : list of ndarray
        The indices of the features available to each tree.
    oob_score_ : float
        The out-of-bag R^2, averaged over the outputs. Defined only if `oob_score=True`.
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The out-of-bag predictions; NaN for a sample that is never out of bag. Defined only if `oob_score=True`.
        After `load`, call `get_oob_prediction` instead.
    """

    _TREE_CLASS = DecisionTreeRegressor

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | OobMetric = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.warm_start = warm_start


class ExtraTreesRegressor(BaseForestRegressor):
    """A forest of extremely randomized tree regressors, which draw one threshold for each sampled feature.

    The fitted forest is identical on any machine and for any number of threads. Categorical features, dates and
    missing values need no preprocessing.

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    criterion : {"squared_error", "poisson", "absolute_error"}, default "squared_error"
        The loss. A leaf predicts its weighted mean, or for "absolute_error" its weighted median. "poisson" requires
        non-negative targets.
    max_depth : int, optional
        The maximum depth of a tree. Unlimited by default.
    min_samples_split : int or float, default 2
        The minimum number of samples in a node that is split. A float is a fraction of all samples.
    min_samples_leaf : int or float, default 1
        The minimum number of samples in a leaf. A float is a fraction of all samples.
    min_weight_fraction_leaf : float, default 0.0
        The minimum fraction of the total sample weight in a leaf, in [0, 0.5].
    min_impurity_decrease : float, default 0.0
        The minimum weighted impurity decrease of a split.
    max_features : int, float, {"sqrt", "log2"} or None, default 1.0
        The number of features sampled at each split. A float is a fraction of the features; None means all.
    max_leaf_nodes : int, optional
        The maximum number of leaves. If set, a tree is built best-first.
    ccp_alpha : float, default 0.0
        The complexity parameter of minimal cost-complexity pruning.
    monotonic_cst : sequence or dict, optional
        1 (increasing), -1 (decreasing) or 0 (unconstrained) for each feature, or a dict of these by feature name or
        index. Requires a single output. A categorical feature cannot be constrained.
    categorical_features : sequence of int, str or bool, or "from_dtype", optional
        The indices, names or mask of further categorical features. A string or categorical column always is one.
    bootstrap : bool, default False
        Whether each tree is built on a bootstrap sample instead of on all samples.
    max_samples : int or float, optional
        The size of each bootstrap sample. A float is a multiple of the number of samples. Requires
        `bootstrap=True`.
    oob_score : bool or callable, default False
        Whether to compute `oob_score_` and `oob_prediction_`. Requires `bootstrap=True`. A callable is
        the metric: it takes the actual and the predicted values.
    random_state : int, NumPy generator or None, default 0
        The seed of the thresholds, the bootstrap and the feature sampling. None uses a random seed.
    n_jobs : int, optional
        The number of threads. None or -1 uses all available cores, -2 all but one. It does not affect the results.
    verbose : int, default 0
        If positive, `fit` shows a progress bar on standard error.
    warm_start : bool, default False
        Whether `fit` keeps the fitted trees and adds more, up to `n_estimators`.

    Attributes
    ----------
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only after a fit on a data frame with string column names.
    n_outputs_ : int
        The number of outputs.
    max_features_ : int
        The number of features that `max_features` resolved to.
    is_categorical_ : ndarray of shape (n_features_in_,) or None
        Whether each feature is categorical; None if no feature is.
    estimator_ : estimator
        An unfitted tree with the parameters of the forest's trees.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The normalized total impurity decrease of each feature.
    expected_value_ : float or ndarray of shape (n_outputs,)
        The base value of `shap_values`.
    estimators_ : sequence of ExtraTreeRegressor
        The fitted trees.
    estimators_samples_ : list of ndarray
        The sample indices of each tree. After a weighted fit and `load`, call `get_estimators_samples` instead.
    estimators_features_ : list of ndarray
        The indices of the features available to each tree.
    oob_score_ : float
        The out-of-bag R^2, averaged over the outputs. Defined only if `oob_score=True`.
    oob_prediction_ : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The out-of-bag predictions; NaN for a sample that is never out of bag. Defined only if `oob_score=True`.
        After `load`, call `get_oob_prediction` instead.
    """

    _TREE_CLASS = ExtraTreeRegressor
    splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "squared_error",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: float | str | None = 1.0,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        bootstrap: bool = False,
        max_samples: float | None = None,
        oob_score: bool | OobMetric = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.n_estimators = n_estimators
        self.criterion = criterion
        self.max_depth = max_depth
        self.min_samples_split = min_samples_split
        self.min_samples_leaf = min_samples_leaf
        self.min_weight_fraction_leaf = min_weight_fraction_leaf
        self.min_impurity_decrease = min_impurity_decrease
        self.max_features = max_features
        self.max_leaf_nodes = max_leaf_nodes
        self.ccp_alpha = ccp_alpha
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.warm_start = warm_start
