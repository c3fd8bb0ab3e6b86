"""L1 and elastic net penalties, sparse input, and scikit-learn's parameters of logistic regression."""

import math
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV

from gsml_rs import LogisticRegression


def make_sparse_dataset(class_count, row_count=300, feature_count=40, density=0.2):
    """Only the first five features are informative."""
    rng = np.random.default_rng(0)
    X = sparse.random_array((row_count, feature_count), density=density, rng=rng, data_sampler=rng.standard_normal)
    logits = X.tocsc()[:, :5] @ rng.normal(scale=3, size=(5, class_count))
    return X.tocsr(), (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def assert_optimal(model, X, y, weights, tolerance=1e-5):
    """Checks the Karush-Kuhn-Tucker conditions, in which each coefficient that is not active is exactly zero."""
    logits = X @ model.coef_.T + model.intercept_
    probabilities = softmax(np.hstack([0 * logits, logits]) if logits.shape[1] == 1 else logits, axis=1)
    residuals = ((probabilities - np.eye(len(model.classes_))[y]) * weights[:, None])[:, -len(model.coef_) :]
    gradient = (X.T @ residuals).T + model.alpha * (1 - model.l1_ratio) * model.coef_
    l1_penalty, is_zero = model.alpha * model.l1_ratio, model.coef_ == 0
    assert np.abs(gradient + l1_penalty * np.sign(model.coef_))[~is_zero].max() < tolerance
    assert np.abs(gradient[is_zero]).max(initial=0) < l1_penalty + tolerance
    assert np.abs(residuals.sum(axis=0) if model.fit_intercept else model.intercept_).max() < tolerance


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csc_matrix, sparse.csr_array.toarray])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [0, 0.3, 1])
@pytest.mark.parametrize("class_count", [2, 3, 4, 13])
def test_solution_satisfies_the_optimality_conditions(class_count, l1_ratio, fit_intercept, convert):
    (X, y), weights = make_sparse_dataset(class_count), np.arange(300) % 4 / 2
    model = LogisticRegression(alpha=2, l1_ratio=l1_ratio, fit_intercept=fit_intercept, tol=1e-16)
    assert_optimal(model.fit(convert(X), y, weights), X, y, weights)
    assert (model.coef_ == 0).any() == (l1_ratio > 0)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_default_tolerance_matches_scikit_learn(class_count, l1_ratio):
    X, y = make_sparse_dataset(class_count)
    params = {"alpha": 3, "l1_ratio": l1_ratio, "class_weight": "balanced"}
    expected = linear_model.LogisticRegression(solver="saga", tol=1e-10, max_iter=5000, **params).fit(X.toarray(), y)
    actual = LogisticRegression(**params).fit(X, y)
    assert actual.coef_ == pytest.approx(expected.coef_, abs=1e-3)
    assert np.array_equal(actual.coef_ == 0, expected.coef_ == 0)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("params", [{"tol": 1e-16}, {"alpha": 0}, {"solver": "gd", "max_iter": 30}])
def test_sparse_input_matches_dense_input(class_count, params):
    X, y = make_sparse_dataset(class_count, feature_count=8, density=0.5)
    expected = LogisticRegression(**params).fit(X.toarray(), y)
    frame = pd.DataFrame(X.toarray()).astype(dict.fromkeys(range(5), pd.SparseDtype(float, 0)))
    for data in (X, X.tocsc(), frame):
        actual = LogisticRegression(**params).fit(data, y)
        assert actual.coef_ == pytest.approx(expected.coef_, abs=1e-6)
        assert expected.predict_proba(data) == pytest.approx(expected.predict_proba(X.toarray()), abs=1e-14)
        assert np.array_equal(expected.predict(data), expected.predict(X.toarray()))


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_huge_sparse_matrix_is_not_densified(l1_ratio):
    rows = np.arange(100_000)
    X, y = sparse.csr_array((np.ones(len(rows)), (rows, rows % 50 * 4000)), (100_000, 200_000)), rows % 2
    tracemalloc.start()
    accuracy = LogisticRegression(l1_ratio=l1_ratio).fit(X, y).score(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy == 1
    assert peak_bytes < 50e6


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_sparse_solvers_handle_offsets_scales_and_outliers(l1_ratio):
    X, y = make_sparse_dataset(2, feature_count=6, density=0.7)
    X = (X.toarray() * 64).round() / 64
    model = LogisticRegression(l1_ratio=l1_ratio, tol=1e-14)
    expected = model.fit(X, y).coef_
    assert model.fit(sparse.csr_array(X + np.eye(6)[0] * 1e12), y).coef_ == pytest.approx(expected, abs=1e-5)
    outlier = np.eye(6)[0] * 1e9 * np.sign(expected[0, 0])
    assert model.fit(sparse.csr_array(np.vstack([X, outlier])), [*y, 1]).coef_ == pytest.approx(expected, abs=1e-4)
    ignored = sparse.csr_array(np.vstack([X, np.full(6, np.nan)]))
    assert model.fit(ignored, [*y, 1], [1] * 300 + [0]).coef_ == pytest.approx(expected, abs=1e-5)
    unpenalized = LogisticRegression(alpha=0).fit(X, y).coef_
    assert model.fit(sparse.csr_array(X * 1e200), y).coef_ * 1e200 == pytest.approx(unpenalized, abs=1e-5)


@pytest.mark.parametrize(("value", "message"), [(np.nan, "column 1 has missing"), (np.inf, "column 1 contains inf")])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_invalid_sparse_values_name_the_column(l1_ratio, value, message):
    model, X = LogisticRegression(l1_ratio=l1_ratio), sparse.csr_array([[1, 0], [0, value]])
    with pytest.raises(ValueError, match=message):
        model.fit(X, [0, 1])
    with pytest.raises(ValueError, match=message):
        model.fit(np.eye(2), [0, 1]).predict(X)


@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_coefficients_are_bit_identical_for_any_thread_count(class_count, l1_ratio):
    X, y = make_sparse_dataset(class_count, row_count=10_000, feature_count=400, density=0.05)
    models = [LogisticRegression(l1_ratio=l1_ratio, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2, 7)]
    assert len({(model.coef_.tobytes(), model.predict_proba(X).tobytes()) for model in models}) == 1


@pytest.mark.parametrize("convert", [sparse.csr_array, sparse.csr_array.toarray])
@pytest.mark.parametrize("class_count", [2, 3])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_warm_start_continues_from_the_previous_fit(l1_ratio, class_count, convert):
    X, y = make_sparse_dataset(class_count)
    model = LogisticRegression(l1_ratio=l1_ratio, warm_start=True).fit(X := convert(X), y)
    losses = model.losses_
    assert model.fit(X, y).losses_[0] == pytest.approx(losses[-1])
    assert len(model.losses_) < len(losses)
    expected = LogisticRegression(l1_ratio=l1_ratio, C=0.5).fit(X, y)
    assert model.set_params(C=0.5).fit(X, y).coef_ == pytest.approx(expected.coef_, abs=2e-3)
    with pytest.raises(ValueError, match="warm_start=True requires coef_ of shape"):
        model.fit(X[:, :3], y)


def test_warm_gradient_descent_equals_one_longer_fit():
    X, y = make_sparse_dataset(2)
    model = LogisticRegression(solver="gd", max_iter=10, warm_start=True).fit(X, y).fit(X, y)
    assert model.coef_ == pytest.approx(LogisticRegression(solver="gd", max_iter=20).fit(X, y).coef_, abs=1e-13)


def test_scikit_learn_parameters_select_the_same_optimum():
    X, y = make_sparse_dataset(2)
    expected = LogisticRegression(C=0.25).fit(X, y).coef_
    defaults = linear_model.LogisticRegression().get_params() | {"alpha": 4, "tol": 1e-8, "random_state": 3}
    for solver in ("lbfgs", "liblinear", "newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky", "sag", "saga"):
        assert np.array_equal(LogisticRegression(**defaults | {"solver": solver}).fit(X, y).coef_, expected)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"alpha": 2, "C": 3}, "either alpha or C"),
        ({"alpha": -1}, "alpha must be"),
        ({"alpha": math.inf}, "alpha must be"),
        ({"l1_ratio": 1.5}, "l1_ratio must be"),
        ({"l1_ratio": 1, "solver": "gd"}, "does not use l1_ratio"),
        ({"verbose": -1}, "verbose must be"),
        ({"random_state": "a"}, "random_state must be"),
        ({"dual": 2}, "dual must be"),
    ],
)
def test_invalid_parameters_are_named(params, message):
    with pytest.raises(ValueError, match=message):
        LogisticRegression(**params).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_iteration_limit_warns_and_verbose_shows_the_count(l1_ratio, capsys):
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model = LogisticRegression(l1_ratio=l1_ratio, max_iter=2, verbose=1).fit(*make_sparse_dataset(3))
    assert model.n_iter_ == 2
    assert "2/?" in capsys.readouterr().err


def test_feature_selection_and_grid_search():
    X, y = make_sparse_dataset(3, row_count=1000)
    selector = SelectFromModel(LogisticRegression(l1_ratio=1, alpha=15)).fit(X, y)
    assert selector.get_support(indices=True).tolist() == [0, 1, 2, 3, 4]
    assert RFE(LogisticRegression(), n_features_to_select=5, step=5).fit(X, y).support_[:5].all()
    with warnings.catch_warnings(action="error"):
        search = GridSearchCV(LogisticRegression(l1_ratio=1), {"alpha": [1e4, 3]}, cv=3).fit(X, y)
    assert search.best_params_ == {"alpha": 3}
