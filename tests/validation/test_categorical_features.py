"""`categorical_features` has the same effect as a string dtype."""

import numpy as np
import onnxruntime
import polars as pl
import pytest
from scipy import sparse

import gsml_rs as g

RNG = np.random.default_rng(0)
COLUMNS = {"size": RNG.random(90), "code": RNG.integers(0, 12, 90), "constant": np.ones(90, int)}
MATRIX = np.column_stack(list(COLUMNS.values()))
LABELS = (COLUMNS["code"] % 3 == 0) ^ (COLUMNS["size"] > 0.8)
STRINGS = pl.DataFrame(COLUMNS).cast({"code": str, "constant": str})
REFERENCE = g.RandomForestClassifier(5, oob_score=True).fit(STRINGS, LABELS)


def assert_matches_reference(X, categorical_features, path):
    g.save(g.RandomForestClassifier(5, categorical_features=categorical_features).fit(X, LABELS), path)
    forest = g.load(path)
    assert forest.is_categorical_.tolist() == [False, True, True]
    assert np.array_equal(forest.predict_proba(X), REFERENCE.predict_proba(STRINGS))
    assert np.array_equal(forest.get_oob_decision_function(X, LABELS), REFERENCE.oob_decision_function_, equal_nan=True)


@pytest.mark.parametrize("selectors", [["code", "constant"], np.array([2, 1]), (False, True, True)])
def test_columns_of_a_frame(make_frame, selectors, tmp_path):
    assert_matches_reference(make_frame(COLUMNS), selectors, tmp_path / "forest.gsml")


@pytest.mark.parametrize(
    "X", [MATRIX, np.array(STRINGS.rows(), object), STRINGS.rows()], ids=["floats", "objects", "list"]
)
def test_columns_of_an_array(X, tmp_path):
    assert_matches_reference(X, [1, 2], tmp_path / "forest.gsml")


def test_missing_and_unseen_values_take_the_same_branch():
    model = g.DecisionTreeRegressor(categorical_features=[0]).fit([[1.0], [2.0], [3.0], [np.nan]], [5, 0, 5, 9])
    with pytest.warns(g.UnseenCategoryWarning):
        assert model.predict(np.array([[3], [2], [np.nan], [7]])).tolist() == [5, 0, 9, 9]
    session = onnxruntime.InferenceSession(g.to_onnx(model).SerializeToString())
    assert session.run(None, {"x0": np.array([["3"], ["2"], [""]])})[0].tolist() == [5, 0, 9]


@pytest.mark.parametrize("selectors", [[3], [-1], ["code"], [True], [0.5], [0, "code"], "code", 1, [[1]]])
def test_an_invalid_selector_is_rejected(selectors):
    with pytest.raises(ValueError, match="categorical_features"):
        g.DecisionTreeClassifier(categorical_features=selectors).fit(MATRIX, LABELS)


def test_sparse_input_is_rejected():
    model = g.DecisionTreeClassifier(categorical_features=[1])
    with pytest.raises(TypeError, match="sparse"):
        model.fit(sparse.csr_array(MATRIX), LABELS)
    with pytest.raises(TypeError, match="sparse"):
        model.fit(MATRIX, LABELS).predict(sparse.csr_array(MATRIX))
