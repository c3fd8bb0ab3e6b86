"""Logistic regression against NumPy and scikit-learn."""

import math
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax, softmax
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from gsml_rs import LogisticRegression, _native

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def compute_logits(model, X):
    logits = X @ model.coef_.T + model.intercept_
    return np.hstack([0 * logits, logits]) if logits.shape[1] == 1 else logits


def compute_objective(model, X, y, weights=1):
    losses = -log_softmax(compute_logits(model, X), axis=1)[np.arange(len(y)), y]
    return (weights * losses).sum() + (model.coef_**2).sum() / 2


def fit_sklearn_reference(X, y, weights=None, solver="newton-cholesky", **params):
    with warnings.catch_warnings(action="ignore"):
        return linear_model.LogisticRegression(solver=solver, tol=1e-12, max_iter=300, **params).fit(X, y, weights)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize(
    "params", [{}, {"C": 0.01}, {"C": math.inf}, {"fit_intercept": False}, {"class_weight": "balanced"}]
)
def test_solution_matches_scikit_learn(classification_data, class_count, params, monkeypatch):
    X, y, weights = (
        classification_data[0] * [1, 10, 0.1, 100, 1, 1] + 2,
        classification_data[1] % class_count,
        np.arange(600) % 4 / 2,
    )
    reference = fit_sklearn_reference(X, y, weights, **params)
    for instruction_set in _native.list_instruction_sets():
        monkeypatch.setenv("GSML_SIMD", instruction_set)
        model = LogisticRegression(tol=1e-16, **params).fit(X, y, weights)
        assert model.coef_ == pytest.approx(reference.coef_, abs=1e-6)
        assert model.predict_proba(X) == pytest.approx(reference.predict_proba(X), abs=1e-6)
        assert model.decision_function(X) == pytest.approx(reference.decision_function(X), abs=1e-5)
        assert np.array_equal(model.predict(X), reference.predict(X))


def generate_ill_conditioned_datasets():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = np.digitize(X[:, 0] + rng.normal(size=400), [-0.5, 0.5])
    yield "separable", X * 1e3, np.digitize(X[:, 0], [-0.5, 0.5])
    yield "duplicate and constant", np.column_stack([X, X[:, 0], np.full(400, 0.1), np.zeros(400)]), y
    yield "a class of one row", X, np.append(y[:-1], 3)
    yield "wide", rng.normal(size=(40, 300)) * 10.0 ** rng.integers(-3, 4, 300), y[:40]
    wide_features = np.random.default_rng(1).normal(size=(150, 900))
    yield "too wide for the preconditioner", wide_features + wide_features[:, :1] * 3, y[:150]
    is_outlier = rng.random(X.shape) < 0.01
    yield "outliers", X * np.where(is_outlier, 1e6, 1), y
    yield "nearly collinear", np.column_stack([X, X[:, 0] + y * 1e-3 + rng.normal(size=400) * 1e-3]) * 1e3, y
    indicators = rng.random((9000, 30)) < np.geomspace(0.3, 0.0003, 30)
    yield (
        "rare categories",
        indicators * 100.0,
        (indicators @ rng.normal(size=(30, 4)) * 4 + rng.gumbel(size=(9000, 4))).argmax(axis=1),
    )


@pytest.mark.parametrize(
    ("name", "X", "y"),
    list(generate_ill_conditioned_datasets()),
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_ill_conditioned_datasets_reach_the_optimum(name, X, y):
    model = LogisticRegression().fit(X, y)
    assert compute_objective(model, X, y) <= compute_objective(fit_sklearn_reference(X, y), X, y) * (1 + 1e-7)
    assert model.losses_[-1] * len(y) == pytest.approx(compute_objective(model, X, y), rel=1e-7)


@pytest.mark.parametrize("magnitude", [1e6, 1e9, 1e12])
def test_a_correctly_classified_outlier_does_not_change_the_coefficients(classification_data, magnitude):
    X, y = classification_data[0], (classification_data[1] == 2).astype(int)
    model = LogisticRegression().fit(np.vstack([X, [magnitude, 0, 0, 0, 0, 0]]), [*y, 1])
    assert model.coef_ == pytest.approx(fit_sklearn_reference(X, y).coef_, abs=1e-3)


def test_far_more_features_than_rows():
    X, y = np.random.default_rng(0).normal(size=(60, 6000)), np.arange(60) % 3
    assert compute_objective(LogisticRegression().fit(X, y), X, y) <= compute_objective(
        fit_sklearn_reference(X, y, solver="newton-cg"), X, y
    ) * (1 + 1e-7)


def test_unix_timestamps_with_small_scale_features(classification_data):
    X, y = (classification_data[0] * 1e3).round() * [1, 1e-9, 1e-9, 1, 1, 1], classification_data[1]
    shifted = X + np.array([1.7e9, 0, 0, 0, 0, 0])
    assert LogisticRegression().fit(shifted, y).predict_proba(shifted) == pytest.approx(
        fit_sklearn_reference(X, y).predict_proba(X), abs=1e-5
    )


@pytest.mark.parametrize("scale", [1e-150, 1e300])
def test_unpenalized_fit_is_scale_invariant(classification_data, scale):
    X, y = classification_data
    model = LogisticRegression(C=math.inf).fit(X * scale, y)
    assert model.predict_proba(X * scale) == pytest.approx(
        fit_sklearn_reference(X, y, C=math.inf).predict_proba(X), abs=1e-5
    )


def test_non_convergence_warns(classification_data):
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=math.inf).fit([[0], [1], [2], [3]], [0, 0, 1, 1])
    assert model.predict([[1], [2]]).tolist() == [0, 1]
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert LogisticRegression(max_iter=1).fit(*classification_data).n_iter_ == 1


def test_log_probabilities_stay_finite(classification_data):
    model, X = LogisticRegression().fit(*classification_data), classification_data[0] * 1e4
    assert (model.predict_proba(X) == 0).any()
    assert model.predict_log_proba(X) == pytest.approx(log_softmax(compute_logits(model, X), axis=1))


@pytest.mark.parametrize("params", [{}, {"solver": "gd", "max_iter": 20}])
def test_results_are_bit_identical_for_any_thread_count_and_batch_size(params):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40_000, 40)), rng.integers(0, 4, 40_000)
    fitted_models = [LogisticRegression(n_jobs=n_jobs, **params).fit(X, y) for n_jobs in (1, 2, 7)]
    assert (
        len(
            {
                (model.coef_.tobytes(), model.losses_.tobytes(), model.predict_proba(X).tobytes())
                for model in fitted_models
            }
        )
        == 1
    )
    assert np.array_equal(fitted_models[0].predict_proba(X[777:778]), fitted_models[0].predict_proba(X)[777:778])


@pytest.mark.parametrize("class_count", [2, 3])
def test_gradient_descent_matches_numpy(classification_data, class_count):
    X, y, sample_weights = classification_data[0], classification_data[1] % class_count, np.arange(600) % 4 / 900
    design, coefficients, losses = np.column_stack([X, np.ones(600)]), np.zeros((class_count, 7)), []
    for _ in range(50):
        probabilities = softmax(design @ coefficients.T, axis=1)
        losses.append(-sample_weights @ np.log(probabilities[np.arange(600), y] + 1e-12))
        coefficients -= 0.5 * ((probabilities - np.eye(class_count)[y]).T * sample_weights) @ design
    model = LogisticRegression(solver="gd", learning_rate=0.5, max_iter=50).fit(X, y, sample_weights * 7)
    assert model.losses_ == pytest.approx(losses, rel=1e-12)
    expected = coefficients if class_count > 2 else coefficients[1:] - coefficients[:1]
    assert np.column_stack([model.coef_, model.intercept_]) == pytest.approx(expected, abs=1e-12)


def test_converged_gradient_descent_matches_unpenalized_regression(classification_data):
    model = LogisticRegression(solver="gd").fit(*classification_data)
    assert np.array_equal(
        model.predict(classification_data[0]),
        fit_sklearn_reference(*classification_data, C=math.inf).predict(classification_data[0]),
    )


def test_gradient_descent_with_zero_learning_rate_and_unscaled_features(classification_data):
    model = LogisticRegression(solver="gd", learning_rate=0, max_iter=3).fit(*classification_data)
    assert not model.coef_.any()
    assert not model.predict(classification_data[0]).any()
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        LogisticRegression(solver="gd", max_iter=200).fit(classification_data[0] * 100, classification_data[1])


def test_missing_values_and_strings_are_rejected_with_the_column_name():
    with pytest.raises(ValueError, match="'b' has missing"):
        LogisticRegression().fit(pd.DataFrame({"a": [1, 2], "b": [1, None]}), [0, 1])
    with pytest.raises(ValueError, match=r"'b' is categorical.*DummyEncoder"):
        LogisticRegression().fit(pd.DataFrame({"a": [1, 2], "b": ["x", "y"]}), [0, 1])
