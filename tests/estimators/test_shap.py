"""SHAP values against the definition of Shapley values."""

import itertools
import math

import numpy as np
import pytest

import gsml_rs as g
from samples import make_mixed_dataset


def compute_conditional_expectation(nodes, labels, row, known_features, node_index=0):
    """The expected prediction given `known_features`; splits on other features are averaged by node weight."""
    node = nodes[node_index]
    if not hasattr(node, "column"):
        return np.array([node.shares.get(label, 0) for label in labels])
    if node.column in known_features:
        value = row[node.column]
        goes_left = (
            node.missing_left
            if value is None
            else value in node.levels
            if node.threshold is None
            else value <= node.threshold
        )
        return compute_conditional_expectation(
            nodes, labels, row, known_features, node.left if goes_left else node.right
        )
    children = (node.left, node.right)
    return sum(
        nodes[child].weight / node.weight * compute_conditional_expectation(nodes, labels, row, known_features, child)
        for child in children
    )


@pytest.mark.parametrize("seed", range(6))
def test_shap_values_are_shapley_values(seed):
    X, y = make_mixed_dataset(60, seed)
    X = X.drop("day")
    forest = g.RandomForestClassifier(2, max_depth=[3, None][seed % 2], feature_sampling="tree", max_features=4)
    forest.fit(X, y, np.arange(60) % 3 + 0.5)
    trees = [tree.get_nodes() for tree in forest.estimators_]
    for row, values in zip(X[:6].rows(), forest.shap_values(X[:6]), strict=True):
        expected = np.zeros_like(values)
        subsets = [frozenset(subset) for size in range(5) for subset in itertools.combinations(range(4), size)]
        subset_values = {
            known_features: np.mean(
                [compute_conditional_expectation(nodes, forest.classes_, row, known_features) for nodes in trees],
                axis=0,
            )
            for known_features in subsets
        }
        for known_features, feature in itertools.product(subsets, range(4)):
            if feature not in known_features:
                expected[feature] += (subset_values[known_features | {feature}] - subset_values[known_features]) / (
                    4 * math.comb(3, len(known_features))
                )
        assert values == pytest.approx(expected, abs=1e-12)
        assert forest.expected_value_ == pytest.approx(subset_values[frozenset()])


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_shap_values_sum_to_the_prediction_for_any_thread_count(classification_data, voting):
    X, forest = (
        classification_data[0],
        g.RandomForestClassifier(10, voting=voting, min_samples_leaf=2).fit(*classification_data),
    )
    values = forest.shap_values(X)
    assert values.sum(axis=1) + forest.expected_value_ == pytest.approx(forest.predict_proba(X), abs=1e-12)
    assert np.array_equal(forest.set_params(n_jobs=7).shap_values(X[5:]), values[5:])


def test_shap_values_sum_to_the_prediction_on_a_path_of_300_features():
    X, y = np.eye(600, 300), np.arange(600) < 300
    tree = g.DecisionTreeClassifier().fit(X, y, np.where(np.arange(600) % 7, 1, 1e-200))
    assert tree.get_depth() == 300
    assert tree.shap_values(X[::9]).sum(axis=1) + tree.expected_value_ == pytest.approx(
        tree.predict_proba(X[::9]), abs=1e-9
    )
