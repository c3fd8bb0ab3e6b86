"""The forest classifiers."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..validation import Blocks, Targets, params
from .classification import BaseTreeClassifier, ClassTargets, select_classes, split_outputs
from .forest import BaseForest, OobMetric, OobResult
from .tree_classifiers import DecisionTreeClassifier, ExtraTreeClassifier


def _compute_accuracy(actual: NDArray[np.intp], predicted: NDArray[np.intp]) -> float:
    """Returns the fraction of the rows in which every output is correct."""
    return float(np.mean((actual == predicted).reshape(len(actual), -1).all(axis=1)))


class BaseForestClassifier(BaseForest, BaseTreeClassifier):
    _OOB_ATTRIBUTE = "oob_decision_function_"

    voting = "soft"

    def predict(self, X: Any) -> NDArray[Any]:
        """Predicts the label that wins the soft or hard vote of the trees.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predicted labels.
        """
        return self._predict_labels(X, self.voting)

    @property
    def _voting_mode(self) -> str:
        return self.voting

    @property
    def _balances_bootstrap(self) -> bool:
        is_requested = isinstance(self.class_weight, str) and self.class_weight == "balanced_subsample"
        return is_requested and params.check_bool("bootstrap", self.bootstrap)

    def _resolve_class_weight(self) -> Any:
        """Returns the part of `class_weight` that is the same for every tree."""
        if not isinstance(self.class_weight, str):
            return self.class_weight
        params.check_choice("class_weight", self.class_weight, ["balanced", "balanced_subsample"])
        return None if self._balances_bootstrap else "balanced"

    def _prepare_targets(self, targets: ClassTargets) -> ClassTargets:
        if not isinstance(targets, Targets):
            self._check_soft_voting()
        return targets.apply_class_weight(self._resolve_class_weight(), balance_weights=True)

    def _list_weightings(self, targets: ClassTargets) -> Iterator[ClassTargets]:
        yield self._prepare_targets(targets)
        # In a forest of release 0.1.0, "balanced" equalized the sample counts.
        yield targets.apply_class_weight(self._resolve_class_weight())

    def _evaluate_oob(
        self,
        trees: _native.Forest,
        blocks: Blocks,
        targets: ClassTargets,
        sampler: _native.Sampler,
        thread_count: int,
        metric: OobMetric | None = None,
    ) -> OobResult:
        if isinstance(targets, Targets):
            # The last column is the predicted class, or NaN for a row that is never out of bag.
            votes = trees.predict_oob(blocks, sampler, self.voting, thread_count)
            probabilities, actual, predicted = votes[:, :-1].copy(), targets.codes, votes[:, -1]
            is_scored = ~np.isnan(predicted)
        else:
            class_counts = [output.n_classes for output in targets.outputs]
            outputs = split_outputs(trees.predict_oob_values(blocks, sampler, thread_count), class_counts)
            is_scored = ~np.isnan(outputs[0][:, 0])
            actual = np.column_stack([output.codes for output in targets.outputs])
            predicted = np.column_stack([select_classes(output) for output in outputs])
            paddings = [((0, 0), (0, max(class_counts) - class_count)) for class_count in class_counts]
            probabilities = np.stack(list(map(np.pad, outputs, paddings, strict=True)), axis=-1)
        if not is_scored.any():
            return OobResult(probabilities, np.nan)
        class_indices = (indices[is_scored].astype(np.intp) for indices in (actual, predicted))
        return OobResult(probabilities, float((metric or _compute_accuracy)(*class_indices)))

    @cached_property
    def oob_decision_function_(self) -> NDArray[np.float64]:
        """The out-of-bag probabilities of the training samples. `fit` sets it only if `oob_score=True`."""
        raise AttributeError(
            "oob_decision_function_ requires oob_score=True and is not stored in a model file; "
            "call get_oob_decision_function(X, y)"
        )

    def get_oob_decision_function(self, X: Any, y: Any, sample_weight: Any = None) -> NDArray[np.float64]:
        """Recomputes `oob_decision_function_` from the training data.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training samples, in their original order. Any other data raises a `ValueError`.
        y : array-like of shape (n_samples,)
            The training labels.
        sample_weight : array-like of shape (n_samples,), optional
            The weights passed to `fit`. Required only after `load`, because a model file does not store them.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples, max_n_classes, n_outputs)
            The out-of-bag probabilities; NaN for a sample that is never out of bag.
        """
        return self._recompute_oob_predictions(X, y, sample_weight)


class RandomForestClassifier(BaseForestClassifier):
    """A random forest classifier with exact splits.

    The fitted forest is identical on any machine and for any number of threads. Categorical features, dates and
    missing values need no preprocessing.

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default "gini"
        The impurity measure. "log_loss" is the same as "entropy".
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
    max_features : int, float, {"sqrt", "log2"} or None, default "sqrt"
        The number of features sampled; see `feature_sampling`. A float is a fraction of the features; None means all.
    max_leaf_nodes : int, optional
        The maximum number of leaves. If set, a tree is built best-first.
    ccp_alpha : float, default 0.0
        The complexity parameter of minimal cost-complexity pruning.
    monotonic_cst : sequence or dict, optional
        1 (increasing), -1 (decreasing) or 0 (unconstrained) for each feature, or a dict of these by feature name or
        index. It applies to the probability of `classes_[1]`, and requires two classes. A categorical feature cannot
        be constrained.
    categorical_features : sequence of int, str or bool, or "from_dtype", optional
        The indices, names or mask of further categorical features. A string or categorical column always is one.
    class_weight : dict, list of dict, "balanced" or "balanced_subsample", optional
        A weight for each label, multiplied with `sample_weight`; with several outputs, a dict for each. "balanced"
        equalizes the total weights of the classes, and "balanced_subsample" does so in each bootstrap sample.
    bootstrap : bool, default True
        Whether each tree is built on a bootstrap sample instead of on all samples.
    max_samples : int or float, optional
        The size of each bootstrap sample. A float is a multiple of the number of samples. Requires
        `bootstrap=True`.
    oob_score : bool or callable, default False
        Whether to compute `oob_score_` and `oob_decision_function_`. Requires `bootstrap=True`. A callable is
        the metric: it takes the actual and the predicted class indices.
    feature_sampling : {"split", "tree"}, default "split"
        Whether features are sampled at each split or once per tree.
    voting : {"soft", "hard"}, default "soft"
        Whether the trees' probabilities are averaged or their predicted labels are counted.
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
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels. With several outputs, a list with an array for each.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only after a fit on a data frame with string column names.
    n_classes_ : int or list of int
        The number of classes of each output.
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
    expected_value_ : ndarray of shape (n_classes,)
        The base value of `shap_values`.
    estimators_ : sequence of DecisionTreeClassifier
        The fitted trees.
    estimators_samples_ : list of ndarray
        The sample indices of each tree. After a weighted fit and `load`, call `get_estimators_samples` instead.
    estimators_features_ : list of ndarray
        The indices of the features available to each tree.
    oob_score_ : float
        The out-of-bag accuracy. Defined only if `oob_score=True`.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        The out-of-bag probabilities; NaN for a sample that is never out of bag. Defined only if `oob_score=True`.
        After `load`, call `get_oob_decision_function` instead.
    """

    _TREE_CLASS = DecisionTreeClassifier

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        class_weight: Any = None,
        bootstrap: bool = True,
        max_samples: float | None = None,
        oob_score: bool | OobMetric = False,
        feature_sampling: str = "split",
        voting: str = "soft",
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
        self.class_weight = class_weight
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.feature_sampling = feature_sampling
        self.voting = voting
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.warm_start = warm_start


class ExtraTreesClassifier(BaseForestClassifier):
    """A forest of extremely randomized tree classifiers, which draw one threshold for each sampled feature.

    The fitted forest is identical on any machine and for any number of threads. Categorical features, dates and
    missing values need no preprocessing.

    Parameters
    ----------
    n_estimators : int, default 100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default "gini"
        The impurity measure. "log_loss" is the same as "entropy".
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
    max_features : int, float, {"sqrt", "log2"} or None, default "sqrt"
        The number of features sampled at each split. A float is a fraction of the features; None means all.
    max_leaf_nodes : int, optional
        The maximum number of leaves. If set, a tree is built best-first.
    ccp_alpha : float, default 0.0
        The complexity parameter of minimal cost-complexity pruning.
    monotonic_cst : sequence or dict, optional
        1 (increasing), -1 (decreasing) or 0 (unconstrained) for each feature, or a dict of these by feature name or
        index. It applies to the probability of `classes_[1]`, and requires two classes. A categorical feature cannot
        be constrained.
    categorical_features : sequence of int, str or bool, or "from_dtype", optional
        The indices, names or mask of further categorical features. A string or categorical column always is one.
    class_weight : dict, list of dict, "balanced" or "balanced_subsample", optional
        A weight for each label, multiplied with `sample_weight`; with several outputs, a dict for each. "balanced"
        equalizes the total weights of the classes, and "balanced_subsample" does so in each bootstrap sample.
    bootstrap : bool, default False
        Whether each tree is built on a bootstrap sample instead of on all samples.
    max_samples : int or float, optional
        The size of each bootstrap sample. A float is a multiple of the number of samples. Requires
        `bootstrap=True`.
    oob_score : bool or callable, default False
        Whether to compute `oob_score_` and `oob_decision_function_`. Requires `bootstrap=True`. A callable is
        the metric: it takes the actual and the predicted class indices.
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
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels. With several outputs, a list with an array for each.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The feature names. Defined only after a fit on a data frame with string column names.
    n_classes_ : int or list of int
        The number of classes of each output.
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
    expected_value_ : ndarray of shape (n_classes,)
        The base value of `shap_values`.
    estimators_ : sequence of ExtraTreeClassifier
        The fitted trees.
    estimators_samples_ : list of ndarray
        The sample indices of each tree. After a weighted fit and `load`, call `get_estimators_samples` instead.
    estimators_features_ : list of ndarray
        The indices of the features available to each tree.
    oob_score_ : float
        The out-of-bag accuracy. Defined only if `oob_score=True`.
    oob_decision_function_ : ndarray of shape (n_samples, n_classes)
        The out-of-bag probabilities; NaN for a sample that is never out of bag. Defined only if `oob_score=True`.
        After `load`, call `get_oob_decision_function` instead.
    """

    _TREE_CLASS = ExtraTreeClassifier
    splitter = "random"

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        criterion: str = "gini",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: float | str | None = "sqrt",
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        class_weight: Any = None,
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
        self.class_weight = class_weight
        self.bootstrap = bootstrap
        self.max_samples = max_samples
        self.oob_score = oob_score
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.warm_start = warm_start
