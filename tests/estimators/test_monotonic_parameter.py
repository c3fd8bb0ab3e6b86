"""The forms of `monotonic_cst`, and its effect on every tree estimator."""

import numpy as np
import polars as pl
import pytest

import gsml_rs as g

FEATURES = np.random.default_rng(0).random((150, 2))
X = pl.DataFrame({"a": FEATURES[:, 0], "town": ["Oslo", "Lima", "Cairo"] * 50, "b": FEATURES[:, 1]})
Y = FEATURES[:, 0] - FEATURES[:, 1] + np.random.default_rng(1).normal(size=150) * 0.4 > 0
NAMES = [
    prefix + task
    for prefix in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
]


def predict_scores(model, frame):
    return model.predict_proba(frame)[:, 1] if hasattr(model, "classes_") else model.predict(frame)


def compute_increments(model, name):
    grid = np.linspace(0, 1, 20)
    return np.diff([predict_scores(model, X.with_columns(pl.lit(value).alias(name))) for value in grid], axis=0)


@pytest.mark.parametrize("name", NAMES)
def test_predictions_are_monotonic(name):
    model = getattr(g, name)(**({"n_estimators": 5} if "Forest" in name or "Trees" in name else {}))
    assert compute_increments(model.fit(X, Y), "a").min() < -0.01
    model.set_params(monotonic_cst={"a": 1, "b": -1}).fit(X, Y)
    increments = np.stack([compute_increments(model, "a"), -compute_increments(model, "b")])
    assert increments.min() >= -1e-12
    assert increments.max() > 0


@pytest.mark.parametrize("constraints", [(1, 0, -1), np.array([1.0, 0, -1]), {0: 1, 2: -1}, {"b": -1, "town": 0, 0: 1}])
def test_equivalent_forms_round_trip_through_a_model_file(constraints, tmp_path):
    expected = g.DecisionTreeRegressor(monotonic_cst=[1, 0, -1]).fit(X, Y).get_nodes()
    g.save(g.DecisionTreeRegressor(monotonic_cst=constraints).fit(X, Y), tmp_path / "model")
    loaded = g.load(tmp_path / "model")
    np.testing.assert_equal(loaded.monotonic_cst, constraints)
    assert loaded.get_nodes() == expected
    assert loaded.fit(X, Y).get_nodes() == expected


@pytest.mark.parametrize("constraints", [{}, [0, 0, 0]])
def test_zeros_are_no_constraint(constraints):
    expected = g.DecisionTreeClassifier().fit(X, Y).get_nodes()
    assert g.DecisionTreeClassifier(monotonic_cst=constraints).fit(X, Y).get_nodes() == expected


def test_a_single_class_satisfies_any_constraint():
    assert g.DecisionTreeClassifier(monotonic_cst=[1]).fit([[1], [2]], ["a", "a"]).predict([[0]]).tolist() == ["a"]


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ([1, 0], "has 2 values, but X has 3 features"),
        ([2, 0, 0], r"monotonic_cst\[0\] must be -1, 0 or 1, got 2"),
        ({"a": True}, r"monotonic_cst\['a'\] must be -1, 0 or 1, got True"),
        ({"a": "increasing"}, "got 'increasing'"),
        ({"c": 1}, "the key 'c', which is not among the features"),
        ({3: 1}, r"an index in \[0, 2\], got 3"),
        ({-1: 1}, "got -1"),
        ({"a": 1, 0: -1}, "two keys for column 'a'"),
        ({"town": 1}, "must be 0 for the categorical column 'town'"),
        (1, "monotonic_cst must be None, a list"),
        ("abc", "monotonic_cst must be None, a list"),
    ],
)
def test_invalid_constraints(constraints, message):
    with pytest.raises(ValueError, match=message):
        g.RandomForestRegressor(monotonic_cst=constraints).fit(X, Y)


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (g.RandomForestClassifier(monotonic_cst=[1]), [0, 1, 2], "binary classification, but y has 3 classes"),
        (g.DecisionTreeRegressor(monotonic_cst=[1]), np.eye(3), "single output, but y has 3 outputs"),
        (g.DecisionTreeRegressor(monotonic_cst={"a": 1}), [0, 1, 2], "X has no feature names"),
    ],
)
def test_unsupported_data(model, y, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[1], [2], [3]], y)
