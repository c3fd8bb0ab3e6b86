"""Tree traversal against a Python traversal of `get_nodes()`."""

import numpy as np
import polars as pl
import pytest

from gsml_rs import DecisionTreeClassifier, RandomForestClassifier, _native


def find_leaf(nodes, row):
    index = 0
    while hasattr(node := nodes[index], "column"):
        value = row[node.column]
        index = node.left if (node.missing_left if np.isnan(value) else value <= node.threshold) else node.right
    return index


@pytest.mark.parametrize("missing_fraction", [0, 0.2])
def test_apply_matches_the_reference_traversal(classification_data, missing_fraction):
    X, y = classification_data
    forest = RandomForestClassifier(4).fit(X, y)
    X = np.where(np.random.default_rng(0).random(X.shape) < missing_fraction, np.nan, X + 0.01)
    trees = [tree.get_nodes() for tree in forest.estimators_]
    assert forest.apply(X).tolist() == [[find_leaf(nodes, row) for nodes in trees] for row in X]


@pytest.mark.parametrize("instruction_set", _native.list_instruction_sets())
@pytest.mark.parametrize("params", [{"max_depth": 0}, {"max_depth": 4}, {"max_leaf_nodes": 90}, {"max_depth": 9}])
@pytest.mark.parametrize("class_count", [2, 8, 9])
def test_simd_traversal_at_threshold_boundaries(monkeypatch, instruction_set, params, class_count):
    """The SIMD path compares truncated keys, which cannot distinguish a threshold from the adjacent floats."""
    monkeypatch.setenv("GSML_SIMD", instruction_set)
    rng = np.random.default_rng(class_count)
    X = np.where(rng.random((3000, 4)) < [0, 0, 0.1, 0.1], np.nan, rng.normal(size=(3000, 4)))
    y = (np.nansum(X, axis=1) * 2 + rng.normal(size=3000)).astype(int) % class_count
    forest = RandomForestClassifier(4, **params).fit(X, y)
    trees = [tree.get_nodes() for tree in forest.estimators_]
    splits = [node for nodes in trees for node in nodes if getattr(node, "threshold", np.inf) < np.inf]
    rows = X[:444].copy()
    for row, split in zip(rows, splits[::3] * 9, strict=False):
        row[split.column] = np.nextafter(split.threshold, split.threshold + rng.integers(-1, 2))
    for batch in (rows, np.nan_to_num(rows), rows[:25], rows[:70], np.nan_to_num(rows[:333])):
        leaves = [[find_leaf(nodes, row) for nodes in trees] for row in batch]
        probabilities = [
            [
                sum(nodes[index].shares.get(label, 0) for nodes, index in zip(trees, row_leaves, strict=True)) / 4
                for label in range(class_count)
            ]
            for row_leaves in leaves
        ]
        assert forest.apply(batch).tolist() == leaves
        assert forest.predict_proba(batch) == pytest.approx(np.array(probabilities), abs=1e-15)


@pytest.mark.parametrize("category_count", [31, 32, 62, 63, 200])
@pytest.mark.parametrize("has_missing", [False, True])
@pytest.mark.filterwarnings("ignore::gsml_rs.UnseenCategoryWarning")
def test_every_category_matches_the_reference_traversal(category_count, has_missing):
    rng, categories = np.random.default_rng(category_count), [f"category {index:03}" for index in range(category_count)]
    codes = rng.integers(0, category_count, 4000)
    tree = DecisionTreeClassifier().fit(
        pl.DataFrame({"a": np.take(categories, codes)}), rng.integers(0, 3, category_count)[codes]
    )
    nodes, values = tree.get_nodes(), categories + [None, "unseen"] * has_missing

    def find_category_leaf(value):
        index = 0
        while hasattr(node := nodes[index], "column"):
            index = node.left if (value in node.levels if value in categories else node.missing_left) else node.right
        return index

    assert tree.apply(pl.DataFrame({"a": values})).tolist() == list(map(find_category_leaf, values))


def test_batch_and_single_row_predictions_agree_with_categorical_features():
    rng = np.random.default_rng(0)
    X = pl.DataFrame({"a": rng.normal(size=200), "b": rng.choice([*"pqrs"], 200), "c": rng.integers(0, 9, 200)})
    forest = RandomForestClassifier(150, max_depth=5).fit(X, X["a"] + (X["b"] == "q") + rng.normal(size=200) > 0)
    for method in (forest.predict, forest.predict_proba):
        assert np.array_equal(method(X), np.concatenate([method(X[index : index + 1]) for index in range(200)]))
