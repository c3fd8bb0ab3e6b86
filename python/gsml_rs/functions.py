"""The estimators' basic operations as functions. They call the same native code as the estimators."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native
from .estimators import DecisionTreeClassifier
from .estimators.nodes import Split
from .validation import encode_labels, validate_targets


class BestSplit(NamedTuple):
    """The result of `best_split`.

    Attributes
    ----------
    feature : int or str
        The column name for a data frame, and otherwise the column index.
    threshold : float or tuple of str
        Values up to the threshold go left. For a categorical feature, the categories that go left.
    impurity : float
        The weighted mean of the two children's Gini impurities.
    """

    feature: int | str
    threshold: float | tuple[str, ...]
    impurity: float


def gini(labels: Any, weights: Any = None) -> float:
    """Computes the Gini impurity.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The class labels.
    weights : array-like of shape (n_samples,), optional
        Finite, non-negative sample weights.

    Returns
    -------
    float
        1 minus the sum of the squared class proportions; 0 if `labels` is empty.
    """
    return _native.compute_gini(validate_targets(labels, weights)) if len(labels) else 0.0


def majority(labels: Any, weights: Any = None) -> Any:
    """Finds the label with the greatest total weight.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The class labels.
    weights : array-like of shape (n_samples,), optional
        Finite, non-negative sample weights.

    Returns
    -------
    label
        On a tie, the label that occurs first.
    """
    if not len(labels):
        raise ValueError("labels must not be empty")
    targets = validate_targets(labels, weights)
    return targets.classes.item(_native.find_majority_label(targets))


def balanced_weights(labels: Any) -> NDArray[np.float64]:
    """Computes the sample weights of `class_weight="balanced"`.

    Parameters
    ----------
    labels : array-like of shape (n_samples,)
        The class labels.

    Returns
    -------
    ndarray of shape (n_samples,)
        For each sample, `n_samples / (n_classes * n_samples_in_its_class)`.
    """
    if not len(labels):
        return np.empty(0)
    targets = validate_targets(labels)
    return _native.compute_balanced_weights(targets)[targets.codes]


def best_split(X: Any, y: Any, sample_weight: Any = None) -> BestSplit | None:
    """Finds the root split of a decision tree with the Gini criterion.

    Parameters
    ----------
    X : array-like or data frame of shape (n_samples, n_features)
        A numeric array, or a pandas, polars or pyarrow frame with numeric, boolean, categorical and temporal
        columns. Missing values are supported; infinity is not.
    y : array-like of shape (n_samples,)
        The class labels.
    sample_weight : array-like of shape (n_samples,), optional
        Finite, non-negative sample weights.

    Returns
    -------
    BestSplit or None
        The named tuple `(feature, threshold, impurity)`. None if there are no samples, there is only one class, or
        all features are constant.
    """
    if not len(X) and not len(y):
        return None
    stump = DecisionTreeClassifier(max_depth=1).fit(X, y, sample_weight)
    root = stump.get_nodes()[0]
    if not isinstance(root, Split):
        return None
    names = stump._schema.names
    threshold = root.threshold if root.threshold is not None else root.levels or ()
    return BestSplit(
        names[root.column] if names else root.column, threshold, stump._trees.compute_mean_leaf_impurity(0, "gini")
    )


def majority_vote(votes: Any) -> list[Any]:
    """Combines the predictions of several trees by hard voting.

    Parameters
    ----------
    votes : array-like of shape (n_trees, n_samples)
        The label that each tree predicts for each sample.

    Returns
    -------
    list of length n_samples
        Each sample's most frequent label. On a tie, the one predicted by the earliest tree.
    """
    matrix = votes if isinstance(votes, np.ndarray) else np.array(votes, dtype=object)
    if matrix.ndim != 2 or not len(matrix):
        raise ValueError(f"votes must have shape (n_trees, n_samples) with n_trees >= 1, got shape {matrix.shape}")
    classes, codes = encode_labels(matrix.ravel())
    return [classes.item(code) for code in _native.find_majority_votes(codes.reshape(matrix.shape))]


def bootstrap_sample(n: int, random: _native.JavaRandom) -> list[int]:
    """Samples `n` indices with replacement.

    Parameters
    ----------
    n : int
        The number of samples.
    random : JavaRandom
        The generator. Its state advances.

    Returns
    -------
    list of int
        The results of `n` calls of `random.next_int(n)`.
    """
    return random._sample_bootstrap(n)


def softmax(scores: Any) -> NDArray[np.float64]:
    """Converts scores to probabilities.

    Parameters
    ----------
    scores : array-like of shape (n_classes,) or (n_samples, n_classes)
        The logits.

    Returns
    -------
    ndarray
        The probabilities, in the shape of `scores`. Each row sums to 1.
    """
    values = np.array(scores, dtype=np.float64)
    if values.ndim not in (1, 2):
        raise ValueError(f"scores must be a 1D or 2D array, got {values.ndim}D")
    return _native.apply_softmax(np.atleast_2d(values)).reshape(values.shape)


def cross_entropy(probabilities: Any, targets: Any) -> float:
    """Computes the mean cross-entropy loss.

    Parameters
    ----------
    probabilities : array-like of shape (n_samples, n_classes)
        The predicted probabilities.
    targets : array-like of shape (n_samples,)
        The index of each sample's true class.

    Returns
    -------
    float
        `-mean(log(p[target] + 1e-12))`.
    """
    matrix, class_indices = np.array(probabilities, dtype=np.float64, order="C"), np.asarray(targets)
    if matrix.ndim != 2 or class_indices.shape != matrix.shape[:1]:
        raise ValueError(
            "probabilities must have shape (n_samples, n_classes) and targets shape (n_samples,), "
            f"got {matrix.shape} and {class_indices.shape}"
        )
    if not np.isin(class_indices, np.arange(matrix.shape[1])).all():
        raise ValueError(f"targets must be class indices in [0, {matrix.shape[1] - 1}]")
    return _native.compute_cross_entropy(matrix, class_indices.astype(np.uint32))
