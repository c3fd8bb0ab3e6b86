"""The best split is exact in large nodes, where near-ties are within the error of quantized weights."""

import numpy as np
import pytest
from scipy.special import xlogy

from gsml_rs import DecisionTreeClassifier

ROW_COUNT = 6000


def compute_weighted_impurity(class_weights, criterion):
    totals = class_weights.sum(axis=1, keepdims=True)
    return (
        class_weights * (totals - class_weights) / totals
        if criterion == "gini"
        else -xlogy(class_weights, class_weights / totals)
    ).sum(axis=1)


def find_best_split(X, y, weights, criterion):
    """Exhaustive search. Returns the best feature and the two values adjacent to its threshold."""
    impurities = []
    for column in X.T:
        order = np.argsort(column)
        class_weights = np.eye(y.max() + 1)[y[order]] * weights[order, None]
        left, right = class_weights.cumsum(axis=0)[:-1], class_weights[::-1].cumsum(axis=0)[-2::-1]
        impurities.append(
            np.where(
                np.diff(column[order]) > 0,
                compute_weighted_impurity(left, criterion) + compute_weighted_impurity(right, criterion),
                np.inf,
            )
        )
    impurities = np.array(impurities)
    column, position = np.argwhere(impurities <= impurities.min() * (1 + 1e-12))[0]
    return column, *np.sort(X[:, column])[position : position + 2]


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("large_weight", [1, 1e6, 1e7, 1e8])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_best_of_many_nearly_tied_splits_is_selected(criterion, class_count, large_weight, n_jobs):
    """One large weight per class, on identical rows, leaves few significant bits for the other quantized weights."""
    for seed in range(4):
        rng = np.random.default_rng(seed)
        X, y, weights = (
            rng.normal(size=(ROW_COUNT, 20)),
            rng.integers(0, class_count, ROW_COUNT),
            rng.uniform(0.5, 2, ROW_COUNT),
        )
        X[:class_count], y[:class_count], weights[:class_count] = X[0], range(class_count), large_weight
        X[class_count:, 11] += y[class_count:] * (seed % 2)
        root = DecisionTreeClassifier(criterion=criterion, max_depth=1, n_jobs=n_jobs).fit(X, y, weights).get_nodes()[0]
        column, lower, upper = find_best_split(X, y, weights, criterion)
        assert root.column == column
        assert lower <= root.threshold < upper


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("seed", range(4))
def test_quantization_bias_does_not_affect_the_selected_feature(criterion, seed):
    """The weights sum to 2**30, so the small ones are quantized to 3 or 4, by the sign of the last feature."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(4 * ROW_COUNT, 8)), rng.integers(0, 2, 4 * ROW_COUNT)
    weights = 3.5 + 0.01 * np.sign(X[:, -1])
    X[0], y[0], weights[0] = 0, 0, 2**30 - weights[1:].sum()
    root = DecisionTreeClassifier(criterion=criterion, max_depth=1).fit(X, y, weights).get_nodes()[0]
    column, lower, upper = find_best_split(X, y, weights, criterion)
    assert root.column == column
    assert lower <= root.threshold < upper


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_first_of_thousands_of_tied_splits_is_selected(n_jobs):
    """Every value occurs once in each class, so no split decreases the impurity."""
    X = np.random.default_rng(0).normal(size=(ROW_COUNT // 2, 20)).repeat(2, axis=0)
    root = DecisionTreeClassifier(max_depth=1, n_jobs=n_jobs).fit(X, np.arange(ROW_COUNT) % 2).get_nodes()[0]
    assert (root.column, root.threshold) == (0, np.unique(X[:, 0])[:2].mean())
