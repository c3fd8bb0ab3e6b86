"""Trees do not depend on the dtype or memory layout of X, or on internal caches."""

import numpy as np
import polars as pl
import pytest

from gsml_rs import DecisionTreeClassifier, LogisticRegression, RandomForestClassifier, _native

LAYOUTS = {
    "row-major": np.ascontiguousarray,
    "column-major": np.asfortranarray,
    "negative strides": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "frame": lambda X: pl.DataFrame(X, orient="row"),
}


def fit_and_serialize(model, *data):
    return model.fit(*data)._trees.to_bytes()


def make_float32_dataset(row_count, *, sparse=False):
    """A single tree reads these features in place. They have varied distributions and weak signal."""
    rng = np.random.default_rng(row_count)
    y = rng.integers(0, 3, row_count)
    transforms = [
        lambda values: values,
        lambda values: values.round(),
        lambda values: (values * 30).round() / 10,
        lambda values: np.where(values > 0.5, 3.1, -0.3),
        lambda values: np.where(rng.random(row_count) < 0.2, np.nan, values),
        lambda values: -np.exp(values * 9),
        lambda values: values * 1e-42,
        lambda values: values * 10.0 ** rng.integers(-35, 35, row_count),
        lambda values: np.copysign(0, values),
        lambda values: values * np.nan,
    ]
    X = np.column_stack([transform(rng.normal(size=row_count) + y / 3) for transform in transforms * 12])
    return np.where(rng.random(X.shape) < 0.9 * sparse, 0, X).astype(np.float32), y


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        DecisionTreeClassifier(n_jobs=1),
        DecisionTreeClassifier(n_jobs=3, criterion="entropy", min_samples_leaf=3),
        RandomForestClassifier(3, max_leaf_nodes=20),
        RandomForestClassifier(3, feature_sampling="tree", class_weight={0: 0.3}),
        RandomForestClassifier(24, n_jobs=2),
    ],
)
def test_float32_and_float64_give_the_same_trees(model, sparse, layout):
    X, y = make_float32_dataset(3000, sparse=sparse)
    weights = np.arange(len(y)) % 50 > 0
    assert fit_and_serialize(model, LAYOUTS[layout](X), y, weights) == fit_and_serialize(
        model, X.astype(np.float64), y, weights
    )


@pytest.mark.parametrize("strategy", ["", "pairs", "count", "bracket"])
@pytest.mark.parametrize("instruction_set", _native.list_instruction_sets())
def test_float32_with_every_search_strategy(monkeypatch, strategy, instruction_set):
    (X, y), tree = make_float32_dataset(1000), DecisionTreeClassifier(max_depth=4, max_features=12, n_jobs=1)
    expected = fit_and_serialize(tree, X.astype(np.float64), y)
    monkeypatch.setenv("GSML_SEARCH", strategy)
    monkeypatch.setenv("GSML_SIMD", instruction_set)
    assert fit_and_serialize(tree, X, y) == expected


@pytest.mark.parametrize("instruction_set", _native.list_instruction_sets())
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_low_cardinality_float32_features_give_the_float64_tree(monkeypatch, instruction_set, n_jobs):
    """The ranks need from 1 to nearly 30 bits."""
    rng, row_count = np.random.default_rng(3), 12_001
    y, value_counts = rng.integers(0, 3, row_count), rng.choice([1, 2, 2, 3, 4, 8], 200)
    X = (rng.integers(0, value_counts, (row_count, 200)) * (rng.random((row_count, 200)) < 0.3)).astype(np.float32)
    X[:, 20], X[::7, 33], X[:, 45] = rng.normal(size=row_count), np.nan, -X[:, 45]
    tree = DecisionTreeClassifier(max_depth=12, max_features=60, n_jobs=n_jobs)
    expected = fit_and_serialize(tree, X.astype(np.float64), y)
    monkeypatch.setenv("GSML_SIMD", instruction_set)
    assert fit_and_serialize(tree, X, y) == expected


def test_training_data_is_recognized_in_another_dtype():
    X, y = make_float32_dataset(1000)
    forest = RandomForestClassifier(3, max_depth=3).fit(X, y)
    importances = [forest.oob_permutation_importances(data, y).importances for data in (X, X.astype(np.float64))]
    assert np.array_equal(*importances)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_subtree_cache_does_not_change_the_trees(weighted):
    """Depth-first building caches the ranks of a large dataset's subtrees; best-first building does not."""
    rng, row_count = np.random.default_rng(2), 160_000
    X = pl.DataFrame(
        {"a": rng.normal(size=row_count), "b": rng.integers(0, 900, row_count), "c": rng.choice([*"pqrs"], row_count)}
    )
    y = (X["a"] * X["b"] / 400 + (X["c"] == "q") + rng.normal(size=row_count)) > 1
    weights = rng.choice([0.5, 1.5], row_count) if weighted else None
    params = {"max_depth": 13, "max_features": 2, "bootstrap": not weighted, "n_jobs": 2}
    forests = [RandomForestClassifier(2, max_leaf_nodes=max_leaf_nodes, **params) for max_leaf_nodes in (None, 10**6)]
    assert fit_and_serialize(forests[0], X, y, weights) == fit_and_serialize(forests[1], X, y, weights)


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "u4", "i8", "u8", ">i8"])
@pytest.mark.parametrize("offset", [0, 2**24])
def test_integer_and_float_input_give_the_same_model(dtype, offset):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 100, (300, 3)) + (offset if np.dtype(dtype).itemsize > 2 else 0)
    y = (X[:, 0] - X[:, 1] + rng.normal(size=300) * 20) > 0
    for model in (RandomForestClassifier(5), LogisticRegression()):
        expected = model.fit(X.astype(float), y).predict_proba(X.astype(float))
        assert np.array_equal(model.fit(X.astype(dtype), y).predict_proba(X.astype(dtype)), expected)
