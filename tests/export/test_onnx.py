"""Exported models, run by ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import gsml_rs as g
from gsml_rs import limits
from samples import make_estimators, make_mixed_dataset, make_mixed_regression_dataset, make_regressors


def run_onnx(model, X, output_names):
    graph = g.to_onnx(model)
    onnx.checker.check_model(graph, full_check=True)

    def to_input_array(column):
        if column.dtype == pl.String:
            return column.fill_null("").to_numpy()[:, None]
        return (column.dt.epoch("us") if column.dtype == pl.Date else column).cast(pl.Float64).to_numpy()[:, None]

    inputs = {"X": X} if isinstance(X, np.ndarray) else {column.name: to_input_array(column) for column in X}
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(output_names, inputs)


def assert_onnx_matches(model, X):
    labels, probabilities = run_onnx(model, X, ["label", "probabilities"])
    assert labels.tolist() == model.predict(X).tolist()
    assert probabilities == pytest.approx(model.predict_proba(X), abs=1e-12)


@pytest.mark.filterwarnings("ignore:column 'town'")
@pytest.mark.parametrize("name", make_estimators())
def test_mixed_feature_types(name):
    X = make_mixed_dataset(500, seed=1)[0]
    assert_onnx_matches(
        make_estimators()[name].fit(*make_mixed_dataset()), pl.concat([X, X.with_columns(town=pl.lit("unseen"))])
    )


@pytest.mark.parametrize(
    "model",
    [
        g.DecisionTreeClassifier(),
        g.DecisionTreeClassifier(max_depth=0),
        g.DecisionTreeClassifier(max_depth=6, min_samples_leaf=2),
        g.RandomForestClassifier(2),
        g.RandomForestClassifier(6, min_samples_leaf=3),
        g.RandomForestClassifier(4, voting="hard", max_depth=5),
    ],
    ids=repr,
)
def test_threshold_boundaries_and_tied_votes(model, classification_data):
    X, y = classification_data
    model.fit(X, y)
    batches = [X, X[::-1] * 0.7, np.where(X > 1, np.nan, X)]
    for node in getattr(model, "estimators_", [model])[0].get_nodes()[:40]:
        for direction in (-np.inf, node.threshold, np.inf) if hasattr(node, "column") else ():
            batches.append(np.where(np.arange(6) == node.column, np.nextafter(node.threshold, direction), X[:60]))
    assert_onnx_matches(model, np.vstack(batches))


def test_high_cardinality_features():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 150, (4000, 2))
    X = pl.DataFrame({"a": codes[:, 0].astype(str), "b": (codes[:, 1] % 14).astype(str)})
    X = X.with_columns(X["a"].scatter(range(100), None))
    assert_onnx_matches(g.RandomForestClassifier(3).fit(X[:3000], (codes.sum(axis=1) % 3 == 0)[:3000]), X)


@pytest.mark.parametrize("class_count", [2, 3])
def test_logistic_regression(classification_data, class_count):
    assert_onnx_matches(
        g.LogisticRegression().fit(classification_data[0], classification_data[1] % class_count),
        classification_data[0] * 30,
    )


def run_graph(model, inputs):
    return onnxruntime.InferenceSession(g.to_onnx(model).SerializeToString()).run(None, inputs)


@pytest.mark.parametrize(
    ("model", "value", "message"),
    [
        (g.LogisticRegression(), np.nan, "missing value"),
        (g.LogisticRegression(), np.inf, "infinity"),
        (g.DecisionTreeClassifier(), -np.inf, "infinity"),
        (make_pipeline(g.DummyEncoder("X"), g.DecisionTreeClassifier()), np.nan, "missing value"),
    ],
)
def test_the_graph_fails_where_predict_raises(model, value, message):
    model.fit(pl.DataFrame({"X": [0.0, 1.0]}), [0, 1])
    with pytest.raises(ValueError, match=message):
        model.predict(pl.DataFrame({"X": [0.0, value]}))
    with pytest.raises(Exception, match=message):
        run_graph(model, {"X": np.array([[0.0], [value]])})


@pytest.mark.parametrize(
    "transformers", [[], [g.MostFrequentImputer("c")], [g.MostFrequentImputer("c"), g.DummyEncoder("c")]]
)
def test_empty_and_normalized_categories(transformers):
    X = pl.DataFrame({"c": ["", "Oslo", "Oslo", "007", None]})
    model = make_pipeline(*transformers, g.DecisionTreeClassifier()).fit(X, list("abbcb"))
    assert "".join(run_graph(model, {"c": np.array([[""], ["<NA>"], ["OSLO"], ["7"]])})[0]) == "abbc"


def test_the_depth_limit():
    X = np.arange(limits.MAX_ONNX_TREE_DEPTH + 2.0)[:, None]
    assert_onnx_matches(g.DecisionTreeClassifier().fit(X[1:], X[1:, 0] % 2), X)
    with pytest.raises(ValueError, match="depth 2,001"):
        g.to_onnx(g.DecisionTreeClassifier().fit(X, X[:, 0] % 2))


def test_the_size_is_linear_in_the_number_of_classes():
    X = np.random.default_rng(0).random((2000, 5))
    tree = g.DecisionTreeClassifier(criterion="entropy").fit(X, np.arange(2000))
    assert g.to_onnx(tree).ByteSize() < 200 * 2000
    assert_onnx_matches(tree, X[:50])


@pytest.mark.parametrize("name", make_regressors())
def test_a_regressor_gives_exactly_its_predictions(name):
    model, X = make_regressors()[name].fit(*make_mixed_regression_dataset()), make_mixed_dataset(300, seed=1)[0]
    assert run_onnx(model, X, ["prediction"])[0].tolist() == model.predict(X).tolist()


@pytest.mark.parametrize("model", [g.DecisionTreeRegressor(max_depth=0), g.RandomForestRegressor(7)], ids=repr)
def test_several_outputs_and_infinite_input(model, classification_data):
    X, y = classification_data
    model.fit(X, np.column_stack([y, X[:, 0] * 1e9, np.full(len(y), 0.1)]))
    assert run_onnx(model, X * 0.7, ["prediction"])[0].tolist() == model.predict(X * 0.7).tolist()
    with pytest.raises(Exception, match="an input contains infinity"):
        run_onnx(model, np.full((1, 6), np.inf), ["prediction"])


@pytest.mark.parametrize("scale", [1e-300, 1, 1.7e308])
@pytest.mark.parametrize("tree_count", [2, 13, 16])
def test_the_mean_is_rounded_like_the_native_mean(tree_count, scale):
    X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
    forest = g.RandomForestRegressor(tree_count).fit(X[:100, 1:], X[:100, 0] * scale)
    assert run_onnx(forest, X[:, :2].copy(), ["prediction"])[0].tolist() == forest.predict(X[:, :2]).tolist()


def test_extra_trees_classifier():
    X, y = make_mixed_dataset()
    assert_onnx_matches(g.ExtraTreesClassifier(4, min_samples_leaf=2).fit(X, y), make_mixed_dataset(300, seed=1)[0])
