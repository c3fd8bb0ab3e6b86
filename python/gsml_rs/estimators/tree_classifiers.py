"""The single-tree classifiers."""

from typing import Any, ClassVar

from numpy.typing import NDArray

from .classification import BaseTreeClassifier
from .tree import UNROUTED_PARAMETERS, BaseDecisionTree


class DecisionTreeClassifier(BaseDecisionTree, BaseTreeClassifier):
    """A decision tree classifier with exact splits.

    Categorical features, dates and missing values need no preprocessing. `docs/rules.md` has the tie-breaking rules.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default "gini"
        The impurity measure. "log_loss" is the same as "entropy".
    splitter : {"best", "random"}, default "best"
        Whether every threshold of a feature is a candidate, or one drawn at random.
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
    max_features : int, float, {"sqrt", "log2"} or None, default None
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
    class_weight : dict, list of dict or "balanced", optional
        A weight for each label, multiplied with `sample_weight`; with several outputs, a dict for each. "balanced"
        is inversely proportional to the class frequencies.
    random_state : int, NumPy generator or None, default 0
        The seed of the feature sampling and the random splitter. None uses a random seed.
    n_jobs : int, optional
        The number of threads. None or -1 uses all available cores, -2 all but one. It does not affect the results.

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
    tree_ : FittedTree
        The nodes as scikit-learn's arrays, which are read-only and computed on first access.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The normalized total impurity decrease of each feature.
    expected_value_ : ndarray of shape (n_classes,)
        The base value of `shap_values`.
    """

    __metadata_request__predict: ClassVar = UNROUTED_PARAMETERS
    __metadata_request__predict_proba: ClassVar = UNROUTED_PARAMETERS

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "best",
        max_depth: int | None = None,
        min_samples_split: float = 2,
        min_samples_leaf: float = 1,
        min_weight_fraction_leaf: float = 0.0,
        min_impurity_decrease: float = 0.0,
        max_features: float | str | None = None,
        max_leaf_nodes: int | None = None,
        ccp_alpha: float = 0.0,
        monotonic_cst: Any = None,
        categorical_features: Any = None,
        class_weight: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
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
        self.random_state = random_state
        self.n_jobs = n_jobs

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """Predicts the label of each sample's leaf.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.
        check_input : bool, default True
            Accepted for compatibility with scikit-learn. The input is always validated.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_outputs)
            The predicted labels.
        """
        return self._predict_labels(X, "hard")

    def predict_proba(self, X: Any, check_input: bool = True) -> Any:
        """Predicts the weighted class proportions of each sample's leaf.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.
        check_input : bool, default True
            Accepted for compatibility with scikit-learn. The input is always validated.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`. With several outputs, a list with an array for each.
        """
        return super().predict_proba(X)


class ExtraTreeClassifier(DecisionTreeClassifier):
    """An extremely randomized tree classifier, which draws one threshold for each sampled feature.

    Categorical features, dates and missing values need no preprocessing. `docs/rules.md` has the tie-breaking rules.

    Parameters
    ----------
    criterion : {"gini", "entropy", "log_loss"}, default "gini"
        The impurity measure. "log_loss" is the same as "entropy".
    splitter : {"best", "random"}, default "random"
        Whether every threshold of a feature is a candidate, or one drawn at random.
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
    class_weight : dict, list of dict or "balanced", optional
        A weight for each label, multiplied with `sample_weight`; with several outputs, a dict for each. "balanced"
        is inversely proportional to the class frequencies.
    random_state : int, NumPy generator or None, default 0
        The seed of the feature sampling and the random splitter. None uses a random seed.
    n_jobs : int, optional
        The number of threads. None or -1 uses all available cores, -2 all but one. It does not affect the results.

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
    tree_ : FittedTree
        The nodes as scikit-learn's arrays, which are read-only and computed on first access.
    feature_importances_ : ndarray of shape (n_features_in_,)
        The normalized total impurity decrease of each feature.
    expected_value_ : ndarray of shape (n_classes,)
        The base value of `shap_values`.
    """

    def __init__(
        self,
        *,
        criterion: str = "gini",
        splitter: str = "random",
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
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.criterion = criterion
        self.splitter = splitter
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
        self.random_state = random_state
        self.n_jobs = n_jobs
