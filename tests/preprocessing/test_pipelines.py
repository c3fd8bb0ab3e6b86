"""Pipelines with sparse dummies or `StandardScaler`, and the paths for small frames."""

import json

import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import gsml_rs as g
from gsml_rs.pipelines import compute_feature_contributions
from samples import make_mixed_dataset, make_transformers


def make_table(row_count, category_count):
    rng = np.random.default_rng(0)
    codes, sizes = rng.permutation(row_count) % category_count, rng.normal(5, 2, row_count)
    X = pd.DataFrame({"size": sizes, "city": [f"city {code}" for code in codes], "grade": codes % 4})
    return X, np.digitize(sizes + 2 * (codes % 3) + rng.normal(size=row_count), [6, 8])


def run_onnx(model, X):
    session = onnxruntime.InferenceSession(g.to_onnx(model).SerializeToString())
    if [item.name for item in session.get_inputs()] == ["X"]:
        return session.run(None, {"X": np.asarray(X, float)})[1]
    return session.run(None, {name: X[[name]].to_numpy(object if name == "city" else float) for name in X})[1]


def test_sparse_dummies_equal_dense_dummies(make_frame):
    X = make_frame({"k": ["a", "b", "c"], "n": [0.0, 2.5, None], "b": [True, False, True], "m": [7, 7, 1]})
    encoder = g.DummyEncoder(["k", "m"], sparse_output=True).fit(X)
    expected = [[0, 1, 0, 0, 1], [2.5, 0, 1, 0, 1], [np.nan, 1, 0, 1, 0]]
    np.testing.assert_array_equal(encoder.transform(X).toarray(), expected)
    assert encoder.get_feature_names_out().tolist() == ["n", "b", "k_b", "k_c", "m_7"]
    with pytest.raises(ValueError, match="must include the categorical column 'k'"):
        g.DummyEncoder("m", sparse_output=True).fit(X)


def test_contributions_do_not_depend_on_sparse_output():
    X, y = make_table(300, 12)
    for sparse_output in (False, True):
        encoder = g.DummyEncoder("city", sparse_output=sparse_output)
        model = make_pipeline(encoder, g.LogisticRegression()).fit(X, y)
        dummies = g.DummyEncoder("city").fit_transform(X).to_numpy(float)
        terms = (dummies - dummies.mean(axis=0)) * model[-1].coef_[y]
        expected = np.column_stack([terms[:, 0], terms[:, 2:].sum(axis=1), terms[:, 1]])
        assert compute_feature_contributions(model, X, y) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("estimator", [g.LogisticRegression(), g.DecisionTreeClassifier(max_depth=4)])
@pytest.mark.parametrize(
    ("transformers", "columns"),
    [
        ([StandardScaler()], ["size", "grade"]),
        ([StandardScaler(with_std=False), StandardScaler(with_mean=False)], None),
        ([StandardScaler().set_output(transform="pandas"), g.MeanImputer("size")], ["grade", "size"]),
        ([g.DummyEncoder("city"), StandardScaler()], ["city", "size"]),
        ([g.DummyEncoder(["city", "grade"], sparse_output=True)], ["city", "grade"]),
        ([g.DummyEncoder("city", sparse_output=True), StandardScaler(with_mean=False)], ["city", "size"]),
    ],
)
def test_pipeline_is_saved_and_exported(transformers, columns, estimator, tmp_path):
    X, y = make_table(200, 6)
    X = X[columns] if columns else X[["size", "grade"]].to_numpy()
    model = clone(make_pipeline(*transformers, estimator)).fit(X, y)
    g.save(model, tmp_path / "model")
    loaded = g.load(tmp_path / "model")
    assert np.array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert run_onnx(loaded, X) == pytest.approx(model.predict_proba(X), abs=1e-12)


@pytest.mark.parametrize("export_model", [g.to_onnx, g.to_sql])
@pytest.mark.parametrize(
    ("transformer_columns", "estimator_columns", "message"),
    [
        (["size"], ["size", "grade"], "DecisionTreeClassifier requires the column 'grade'"),
        (["size", "grade"], ["size"], "'grade' does not reach the estimator"),
    ],
)
def test_steps_with_different_columns_are_not_exported(export_model, transformer_columns, estimator_columns, message):
    X, y = make_table(50, 3)
    model = make_pipeline(
        g.MeanImputer("size").fit(X[transformer_columns]), g.DecisionTreeClassifier().fit(X[estimator_columns], y)
    )
    with pytest.raises(ValueError, match=message):
        export_model(model)


def test_a_corrupt_scaler_is_rejected(tmp_path):
    model = make_pipeline(StandardScaler(), g.LogisticRegression()).fit([[0], [1]], [0, 1])
    model[0].scale_ = np.zeros(1)
    g.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=r"corrupt.*scale"):
        g.load(tmp_path / "model")


def test_the_command_uses_sparse_dummies_for_many_categories(run_cli):
    X, y = make_table(1500, 300)
    pl.from_pandas(X.assign(label=y)).write_csv("table.csv")
    run_cli("train", "table.csv", "--target", "label", "--model", "logistic", "--out", "model.gsml")
    output = run_cli("predict", "model.gsml", "table.csv", "--proba", "--explain").out
    predictions, model = pl.read_csv(output.encode()), g.load("model.gsml")
    assert model[:-1].transform(X).nnz <= X.size
    assert predictions["reason_2"].str.starts_with("city = ").any()
    assert run_onnx(model, X) == pytest.approx(predictions.select("^proba_.*$").to_numpy(), abs=1e-12)
    assert len(g.to_onnx(model).graph.node) < 100
    assert "city_city 7" in json.loads(run_cli("show", "model.gsml", "--json").out)["coefficients"]


@pytest.mark.parametrize(
    "transformer",
    [
        g.MeanImputer(["n", "i", "d"]),
        g.MostFrequentImputer(["n", "k", "c", "d", "e"]),
        g.GroupMedianImputer("n", ["k", "i", "b"]),
        g.DummyEncoder(["i", "b"]),
    ],
)
def test_small_and_large_pandas_frames_give_the_same_result(transformer):
    X = pd.DataFrame(
        {
            "n": [1.0, None, 4.0, 2.0],
            "i": [3, 3, 4, 4],
            "b": [True, True, False, True],
            "k": ["a", "a", None, "b"],
            "c": pd.Categorical(["x", None, "y", "y"]),
            "d": pd.to_datetime(["2024-01-01", None, "2024-01-03", "2024-01-03"]),
            "e": pd.array([1, None, 1, 2], "Int64"),
        },
        index=[7, 7, 1, 0],
    )
    transformer, original = clone(transformer).fit(X), X.copy()
    expected = transformer.transform(pd.concat([X] * 1000)).head(4)
    pd.testing.assert_frame_equal(transformer.transform(X.iloc[:, ::-1].assign(extra=0)), expected)
    actual = transformer.transform(X)
    actual.iloc[0] = actual.iloc[3]
    pd.testing.assert_frame_equal(X, original)


@pytest.mark.parametrize(
    "convert_frame",
    [pl.DataFrame.clone, pl.DataFrame.to_arrow, lambda frame: frame.rechunk().to_arrow().to_batches()[0]],
    ids=["polars", "table", "record_batch"],
)
def test_single_rows_are_transformed_like_a_large_frame(convert_frame):
    X = make_mixed_dataset(2100)[0]
    pipeline = make_pipeline(*make_transformers()).fit(X)
    expected = pl.DataFrame(pipeline.transform(convert_frame(X)))
    rows = [convert_frame(X[index : index + 1]) for index in range(30)]
    # All rows are transformed first, so that state shared between results would be detected.
    actual = [pipeline.transform(row) for row in rows]
    assert {type(row) for row in actual} == {type(rows[0])}
    assert_frame_equal(pl.concat(map(pl.DataFrame, actual)), expected[:30])


def test_modifying_a_polars_result_does_not_affect_later_results():
    X = pl.DataFrame({"k": ["a", "b", "c"]})
    encoder = g.DummyEncoder("k").fit(X)
    encoder.transform(X[:1])[0, "k_b"] = 7
    assert encoder.transform(X[:1]).rows() == [(0, 0)]
