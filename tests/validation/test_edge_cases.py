"""Edge cases of feature values, sample weights, labels and array layouts."""

import pickle
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

import gsml_rs as g
from gsml_rs import DecisionTreeClassifier, LogisticRegression, RandomForestClassifier

FLOAT_MAX = sys.float_info.max


@pytest.fixture(params=[DecisionTreeClassifier, lambda **kw: RandomForestClassifier(5, **kw), LogisticRegression])
def make_estimator(request):
    return request.param


@pytest.mark.parametrize(
    ("lower", "upper"),
    [
        (1.0, np.nextafter(1.0, 2)),
        (np.nextafter(1.0, 0), 1.0),
        (1e308, 1.7e308),
        (-FLOAT_MAX, FLOAT_MAX),
        (-FLOAT_MAX, np.nextafter(-FLOAT_MAX, 0)),
        (0.0, 5e-324),
        (-5e-324, -0.0),
        (1.0, 1.0 + 1e-8),
        (1_700_000_000, 1_700_000_001),
        (2**53 - 1, 2**53),
    ],
)
def test_any_two_distinct_values_are_separable(lower, upper):
    X = np.array([[lower], [upper]])
    tree = DecisionTreeClassifier().fit(X, [0, 1])
    assert tree.predict(X).tolist() == [0, 1]
    assert lower <= tree.get_nodes()[0].threshold < upper
    assert lower <= float(g.format_tree(tree).split()[2]) < upper


def test_negative_and_positive_zero_are_equal():
    assert DecisionTreeClassifier().fit([[-0.0], [0.0]], [0, 1]).get_n_leaves() == 1


@pytest.mark.parametrize(
    "X",
    [
        np.array([[2**53], [2**53 + 1]]),
        np.array([[2**64 - 1], [2**64 - 2]], dtype=np.uint64),
        [[2**53, 0.5], [2**53 + 1, 0.5]],
        pd.DataFrame({"a": [0.5, 1.5], "id": [2**60, 2**60 + 1]}),
        pl.DataFrame({"id": [2**60, 2**60 + 1, None]}),
    ],
)
def test_integers_that_collide_as_float64_are_rejected(make_estimator, X):
    with pytest.raises(ValueError, match="equal in float64"):
        make_estimator().fit(X, np.arange(len(X)) % 2)


def test_infinity_is_rejected_with_the_column_name(make_estimator):
    finite_frame, infinite_frame = (
        pd.DataFrame({"a": [1.0, 2], "b": [1.0, 2]}),
        pd.DataFrame({"a": [1.0, 2], "b": [1, -np.inf]}),
    )
    with pytest.raises(ValueError, match="'b' contains infinity"):
        make_estimator().fit(infinite_frame, [0, 1])
    with pytest.raises(ValueError, match="'b' contains infinity"):
        make_estimator().fit(finite_frame, [0, 1]).predict(infinite_frame)


def test_a_tree_of_depth_3999(tmp_path):
    X, y = np.arange(4000.0)[:, None], np.arange(4000) % 2
    tree = DecisionTreeClassifier().fit(X, y)
    assert tree.get_depth() == 3999
    g.save(tree, tmp_path / "deep")
    for model in (tree, g.load(tmp_path / "deep"), pickle.loads(pickle.dumps(tree))):
        assert np.array_equal(model.predict(X), y)
    assert g.format_tree(tree).count("\n") == 3 * 3999 + 1
    assert tree.feature_importances_.tolist() == [1]
    assert tree.shap_values(X[::100]).sum(axis=1) + tree.expected_value_ == pytest.approx(np.eye(2)[y[::100]], abs=1e-9)


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1, np.inf], [0, 0], [1], [[1], [1]]])
def test_invalid_sample_weights_are_rejected(make_estimator, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        make_estimator().fit([[0], [1]], [0, 1], weights)


@pytest.mark.parametrize("weight_pair", [(1, 1e-300), (1e308, 1e8), (1e-320, 5e-324)])
def test_extreme_weights_give_finite_results(make_estimator, classification_data, weight_pair):
    model = make_estimator().fit(*classification_data, np.resize(weight_pair, 600))
    assert model.predict_proba(classification_data[0]).sum(axis=1) == pytest.approx(1)
    assert np.isfinite(getattr(model, "feature_importances_", 0)).all()


def test_class_weight_may_include_an_absent_class(make_estimator):
    assert make_estimator(class_weight={0: 1, 1: 2, 2: 5}).fit([[0], [1]], [0, 1]).classes_.tolist() == [0, 1]
    with pytest.raises(ValueError, match="'1', which is not among the labels"):
        make_estimator(class_weight={"1": 5}).fit([[0], [1]], [0, 1])


def test_input_arrays_are_not_modified(make_estimator, classification_data):
    arrays = (*classification_data, np.linspace(1, 2, 600))
    originals = [array.copy() for array in arrays]
    make_estimator(class_weight="balanced").fit(*arrays).predict(arrays[0])
    assert all(map(np.array_equal, arrays, originals, strict=True))


@pytest.mark.parametrize(
    "label_pair", [("01", "1"), (-1, 1), (False, True), (1.0, 2.0), (2**63, 2**64), (b"a", b"b"), ("", "é")]
)
def test_labels_keep_their_type_and_value(make_estimator, label_pair, tmp_path):
    X, y = [[0]] * 9 + [[9]] * 9, [label_pair[0]] * 9 + [label_pair[1]] * 9
    g.save(make_estimator().fit(X, y), tmp_path / "model")
    predicted = g.load(tmp_path / "model").predict(X).tolist()
    assert (predicted, type(predicted[0])) == (y, type(label_pair[0]))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, "1"], "mixes"),
        ([2, True], "mixes"),
        (["a", None], "missing label"),
        (["a", np.nan], "missing label"),
        (np.array([1, np.nan]), "missing label"),
        (pd.Series(["a", pd.NA]), "missing label"),
        (pl.Series([1, None]), "missing label"),
        ([0.5, 1.5], "continuous"),
        ([0], "inconsistent"),
    ],
)
def test_invalid_labels_are_rejected(make_estimator, y, message):
    with pytest.raises(ValueError, match=message):
        make_estimator().fit([[0], [1]], y)


def test_one_class_and_thousands_of_classes():
    X = np.random.default_rng(0).normal(size=(3000, 3))
    for model in (DecisionTreeClassifier(), RandomForestClassifier(2, bootstrap=False)):
        assert model.fit(X, ["only"] * 3000).predict_proba(X[:1]).tolist() == [[1]]
        assert model.fit(X, np.arange(3000) // 2).score(X, np.arange(3000) // 2) == 1
    with pytest.raises(ValueError, match="one class"):
        LogisticRegression().fit(X, ["only"] * 3000)


def test_result_is_independent_of_array_layout_and_dtype(make_estimator, classification_data):
    X, y = (classification_data[0] * 10).round().clip(-40, 40) + 40, classification_data[1]
    expected = make_estimator().fit(X, y).predict_proba(X)
    read_only, unaligned = X.copy(), np.zeros(X.shape, dtype="u1,f8")
    read_only.flags.writeable, unaligned["f1"] = False, X
    variants = [
        np.asfortranarray(X),
        np.repeat(X, 2, axis=1)[:, ::2],
        X[::-1, ::-1].copy()[::-1, ::-1],
        read_only,
        unaligned["f1"],
    ]
    variants += [X.astype(dtype) for dtype in (">f8", ">i4", "f4", "f2", "u1", "i8", np.longdouble, object)] + [
        X.tolist()
    ]
    for variant in variants:
        assert np.array_equal(make_estimator().fit(variant, y).predict_proba(variant), expected)
    assert make_estimator().fit(X, y).predict(X[:0]).shape == (0,)


def test_masked_values_are_missing():
    X = np.ma.masked_equal([[1.0], [2], [-9], [3]], -9)
    assert "x0 is missing\n  b" in g.format_tree(DecisionTreeClassifier().fit(X, list("aaba")))


def test_string_arrays_are_rejected(make_estimator):
    with pytest.raises(ValueError, match="data frame"):
        make_estimator().fit([["a"], ["b"]], [0, 1])
