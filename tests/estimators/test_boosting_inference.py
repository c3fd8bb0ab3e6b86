"""Prediction and SHAP values of additive forests, against a traversal of their exported nodes."""

import itertools
import math
import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse, special

import gsml_rs as g
from gsml_rs import _native
from gsml_rs.validation import infer_schema

BASE_SCORES = [0.25, -1.5, 3.0]
ROW_COUNT = 700


@pytest.fixture(params=_native.list_instruction_sets())
def instruction_set(request, monkeypatch):
    monkeypatch.setenv("GSML_SIMD", request.param)


def make_trees(tree_count, max_leaf_nodes):
    """Returns trees that split on noise, and rows that have missing values and tie with thresholds."""
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(
        {
            "continuous": np.where(rng.random(ROW_COUNT) < 0.1, np.nan, rng.normal(size=ROW_COUNT)),
            "skewed": np.exp(30 * rng.normal(size=ROW_COUNT)),
            "discrete": np.where(rng.random(ROW_COUNT) < 0.3, np.nan, rng.integers(0, 4, ROW_COUNT)),
            "few_categories": [None if code == 0 else f"c{code}" for code in rng.integers(0, 9, ROW_COUNT)],
            "many_categories": [None if code < 5 else f"c{code}" for code in rng.integers(0, 90, ROW_COUNT)],
        }
    )
    forest = g.RandomForestRegressor(tree_count, max_leaf_nodes=max_leaf_nodes, max_features=1)
    trees = forest.fit(frame, rng.normal(size=ROW_COUNT), rng.random(ROW_COUNT) + 0.1)._trees
    X = np.hstack(infer_schema(frame)[1]).astype(np.float64)
    splits = [node for index in range(tree_count) for node in trees.export_nodes(index) if "threshold" in node]
    for row, node in zip(X[:300], (node for node in splits if node["threshold"] < np.inf), strict=False):
        row[node["column"]] = np.nextafter(node["threshold"], rng.choice([-np.inf, node["threshold"], np.inf]))
    X[-5:, 3:] = 1000  # A category that no split lists.
    return trees, X


def select_child(node, value):
    if math.isnan(value):
        return node["left"] + (not node["missing_left"])
    return node["left"] + (value not in node["levels"] if "levels" in node else value > node["threshold"])


def compute_expectation(nodes, row, known_features, index=0):
    node = nodes[index]
    if "values" in node:
        return node["values"][0]
    if node["column"] in known_features:
        return compute_expectation(nodes, row, known_features, select_child(node, row[node["column"]]))
    return sum(
        nodes[child]["weight"] / node["weight"] * compute_expectation(nodes, row, known_features, child)
        for child in (node["left"], node["left"] + 1)
    )


def compute_raw_scores(trees, X, known_features=range(5)):
    scores = np.tile(trees.base_scores, (len(X), 1))
    for index in range(len(trees)):
        nodes = trees.export_nodes(index)
        scores[:, index % scores.shape[1]] += [compute_expectation(nodes, row, known_features) for row in X.tolist()]
    return scores


# The second has over 255 thresholds in a feature, and the third has too many leaves for the SIMD scan.
# The last has more trees than a vector has lanes.
@pytest.mark.parametrize(("tree_count", "max_leaf_nodes"), [(27, 3), (30, 256), (3, 300), (69, 9)])
def test_every_prediction_path_adds_the_leaves_in_order(tree_count, max_leaf_nodes, monkeypatch):
    forest, X = make_trees(tree_count, max_leaf_nodes)
    assert forest.get_leaf_count(0) == max_leaf_nodes
    trees = _native.Forest.make_additive([forest], tree_count, BASE_SCORES, "softmax")
    expected = compute_raw_scores(trees, X)
    for instruction_set, thread_count in zip(_native.list_instruction_sets(), [1, 2, 7], strict=False):
        monkeypatch.setenv("GSML_SIMD", instruction_set)
        for row_count in (0, 1, 9, 17, 257, ROW_COUNT):
            assert np.array_equal(trees.predict_raw_scores([X[:row_count]], thread_count), expected[:row_count])
        batches = [trees.predict_raw_scores([rows], 1) for rows in np.array_split(X, ROW_COUNT // 3)]
        assert np.array_equal(np.vstack(batches), expected)
        for blocks in ([np.asfortranarray(X)], [X[:, :2], X[:, 2:]], infer_schema(sparse.csr_array(X))[1]):
            assert np.array_equal(trees.predict_raw_scores(blocks, thread_count), expected)
    assert trees.predict_proba([X], "soft", 1) == pytest.approx(special.softmax(expected, axis=1), rel=1e-14)
    assert np.array_equal(trees.predict_labels([X], "soft", 1), expected.argmax(axis=1))
    assert np.array_equal(pickle.loads(pickle.dumps(trees)).predict_raw_scores([X], 1), expected)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize(("max_leaf_nodes", "row_count"), [(2, 3), (31, 11), (300, 1)])
def test_shap_values_are_the_shapley_values_of_the_raw_scores(max_leaf_nodes, row_count):
    forest, X = make_trees(6, max_leaf_nodes)
    trees, rows = _native.Forest.make_additive([forest], 6, BASE_SCORES, "softmax"), X[-row_count:]
    subsets = [frozenset(subset) for size in range(6) for subset in itertools.combinations(range(5), size)]
    values = {subset: compute_raw_scores(trees, rows, subset) for subset in subsets}
    expected = np.zeros((row_count, 5, 3))
    for subset, feature in itertools.product(subsets, range(5)):
        if feature not in subset:
            expected[:, feature] += (values[subset | {feature}] - values[subset]) / (5 * math.comb(4, len(subset)))
    actual = trees.compute_shap_values([rows], "soft", 1)
    assert actual == pytest.approx(expected, abs=1e-12)
    assert trees.compute_expected_value("soft") == pytest.approx(values[frozenset()][0])
    all_values = trees.compute_shap_values([X], "soft", 2)
    assert np.array_equal(all_values[-row_count:], actual)
    assert all_values.sum(axis=1) + values[frozenset()][0] == pytest.approx(trees.predict_raw_scores([X], 1), abs=1e-12)


@pytest.mark.parametrize("row_count", [1, 100])
def test_infinity_is_rejected_on_every_path(row_count):
    forest, X = make_trees(1, 2)
    X[row_count - 1, 2] = -np.inf
    with pytest.raises(_native.InvalidValueError, match="'infinite', 2"):
        _native.Forest.make_additive([forest], 1, [0.0], "identity").predict_values([X[:row_count]], 1)


def test_links_are_finite_and_precise_for_extreme_scores():
    scores = np.array([[-1e308], [-700.0], [-1.0], [0.0], [40.0], [1e308]])
    expected = special.expit(np.hstack([-scores, scores]))
    assert _native.convert_scores_to_predictions(scores, "logit") == pytest.approx(expected, rel=1e-14, abs=0)
    assert _native.convert_scores_to_labels(scores, "logit").tolist() == [0, 0, 0, 0, 1, 1]
    assert _native.convert_scores_to_predictions(scores, "log")[[0, 3, 5], 0].tolist() == [0, 1, np.finfo(float).max]
    assert _native.convert_scores_to_predictions(scores.T.copy(), "softmax").tolist() == [[0, 0, 0, 0, 0, 1]]
