"""Trees and predictions from a sparse matrix are bit-identical to those from the dense matrix."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_classifier

import gsml_rs as g
from gsml_rs import _native

INSTRUCTION_SETS = _native.list_instruction_sets()
CLASSIFIERS = [g.DecisionTreeClassifier, g.RandomForestClassifier, g.ExtraTreesClassifier]
REGRESSORS = [g.DecisionTreeRegressor, g.RandomForestRegressor, g.ExtraTreesRegressor]


def choose_option(rng, options):
    return options[rng.integers(len(options))]


def make_matrix(rng, row_count, feature_count):
    """About 4% of the values are stored, in features whose frequencies follow Zipf's law."""
    shape = (row_count, feature_count)
    frequencies = rng.permutation(1 / np.arange(1, feature_count + 1))
    is_stored = rng.random(shape) < frequencies / frequencies.mean() * 0.04
    values = choose_option(rng, [np.ones(shape), rng.integers(-2, 4, shape), rng.random(shape), rng.normal(size=shape)])
    return np.where(is_stored, np.where(rng.random(shape) < choose_option(rng, [0, 0, 0.2]), np.nan, values), 0)


def make_signal(rng, X):
    return np.nan_to_num(X) @ rng.normal(size=X.shape[1]) + rng.normal(size=len(X)) * choose_option(rng, [0.01, 1])


def make_weights(rng, row_count):
    weights = [rng.integers(0, 4, row_count), rng.random(row_count), rng.choice([0.3, 1.7], row_count)]
    weights = choose_option(rng, [None, None, None, 10.0 ** rng.integers(-60, 60, row_count), *weights])
    return None if weights is None else np.append(weights[:-1], 1)


def make_estimator_and_targets(rng, X, *, allows_constraints=True):
    estimator, signal = choose_option(rng, CLASSIFIERS + REGRESSORS)(random_state=0), make_signal(rng, X)
    options = {
        "max_features": ["sqrt", "sqrt", None, 1, 0.4],
        "min_samples_leaf": [1, 1, 1, 3],
        "min_weight_fraction_leaf": [0, 0, 0, 0.02],
        "max_leaf_nodes": [None, None, None, 20],
        "ccp_alpha": [0, 0, 0, 1e-3],
        "n_estimators": [2],
        "bootstrap": [True, False],
        "feature_sampling": ["split", "split", "tree"],
    }
    if is_classifier(estimator):
        class_count = choose_option(rng, [2, 2, 3, 12])
        y = signal.argsort().argsort() * class_count // len(X)
        if choose_option(rng, [False, False, False, True]):
            y, allows_constraints = np.column_stack([y, make_signal(rng, X) > 0]), False
        options["criterion"], allows_constraints = ["gini", "entropy"], allows_constraints and class_count == 2
    else:
        y = choose_option(rng, [np.abs(signal), np.abs(signal).round(), np.abs([signal, make_signal(rng, X)]).T])
        y[-1] += 1
        options["criterion"] = ["squared_error", "poisson", "absolute_error"]
        allows_constraints = allows_constraints and y.ndim == 1
    if allows_constraints:
        options["monotonic_cst"] = [None, None, rng.integers(-1, 2, X.shape[1])]
    params = {name: choose_option(rng, values) for name, values in options.items() if name in estimator.get_params()}
    return estimator.set_params(**params), y


def assert_same_model(estimator, sparse_X, dense_X, y, weights=None):
    expected, actual = clone(estimator).fit(dense_X, y, weights), clone(estimator).fit(sparse_X, y, weights)
    assert actual._trees.to_bytes() == expected._trees.to_bytes(), estimator
    assert actual._schema == expected._schema
    assert_array_equal(actual.apply(sparse_X), expected.apply(dense_X))


@pytest.mark.parametrize("batch", range(8))
def test_random_matrices_and_parameters(monkeypatch, batch):
    for seed in range(batch * 60, batch * 60 + 60):
        rng = np.random.default_rng(seed)
        monkeypatch.setenv("GSML_SIMD", choose_option(rng, INSTRUCTION_SETS))
        X = make_matrix(rng, rng.integers(3, 200), choose_option(rng, [20, 64, 150, 400]))
        estimator, y = make_estimator_and_targets(rng, X)
        sparse_X = choose_option(rng, [sp.csr_array, sp.csc_array])(X)
        assert_same_model(estimator, sparse_X, X, y, make_weights(rng, len(X)))


@pytest.mark.parametrize("seed", range(10))
def test_larger_matrices_on_several_threads(seed):
    rng = np.random.default_rng(seed)
    X = make_matrix(rng, 1500, 300)
    estimator, y = make_estimator_and_targets(rng, X)
    assert_same_model(estimator.set_params(n_jobs=3, max_features="sqrt"), sp.csr_array(X), X, y)


@pytest.mark.parametrize("seed", range(60))
def test_frames_with_any_fill_value_and_dense_columns(seed):
    rng = np.random.default_rng(seed)
    X = make_matrix(rng, 120, 300 if seed % 10 == 0 else 60)
    fill_values = np.repeat(rng.choice([0, np.nan, 1, -2.5], 6), X.shape[1] // 6)
    X = np.where(X == 0, fill_values, X)
    estimator, y = make_estimator_and_targets(rng, X, allows_constraints=False)
    dense_columns = {"number": rng.normal(size=len(X)), "text": rng.choice(list("abcd"), len(X))}
    columns = {
        f"x{index}": pd.arrays.SparseArray(X[:, index], fill_value=fill) for index, fill in enumerate(fill_values)
    }
    dense_frame = pd.DataFrame(dict(zip(columns, X.T, strict=True)) | dense_columns)
    assert_same_model(estimator, pd.DataFrame(columns | dense_columns), dense_frame, y)


@pytest.mark.parametrize("make_sparse", [sp.csr_array, sp.csc_matrix])
@pytest.mark.parametrize("feature_count", [40, 400])
def test_every_method_that_takes_a_matrix(make_sparse, feature_count):
    rng = np.random.default_rng(1)
    X = make_matrix(rng, 200, feature_count)
    sparse_X, signal = make_sparse(X), make_signal(rng, X)
    classifier = g.RandomForestClassifier(20, voting="hard", oob_score=True, random_state=0)
    regressor = g.RandomForestRegressor(20, max_features="sqrt", min_samples_leaf=2, oob_score=True, random_state=0)
    for forest, y, methods in [
        (classifier, signal > 0, {"predict_proba": ()}),
        (regressor, signal, {"predict_quantiles": ([0.1, 0.5],)}),
    ]:
        expected, actual = clone(forest).fit(X, y), clone(forest).fit(sparse_X, y)
        assert actual.oob_score_ == expected.oob_score_
        for name, arguments in (methods | {"predict": (), "apply": (), "shap_values": ()}).items():
            for rows in slice(1), slice(9), slice(20 if name == "shap_values" else None):
                assert_array_equal(
                    getattr(actual, name)(sparse_X[rows], *arguments), getattr(expected, name)(X[rows], *arguments)
                )
        # Each forest accepts the other layout as its training data, so the fingerprints are equal.
        assert_array_equal(
            expected.oob_permutation_importances(sparse_X, y).importances,
            actual.oob_permutation_importances(X, y).importances,
        )


def test_a_matrix_too_large_to_densify():
    """The dense matrix would take 400 GB. Feature 7 determines the label."""
    row_count, feature_count = 50_000, 1_000_000
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=row_count)
    columns = np.column_stack([np.where(y, 7, 8), rng.integers(9, feature_count, size=row_count)])
    X = sp.csr_array((np.ones(columns.size), columns.ravel(), np.arange(row_count + 1) * 2), (row_count, feature_count))
    tracemalloc.start()
    try:
        forest = g.RandomForestClassifier(2, max_features=None, random_state=0).fit(X, y)
        assert_array_equal(forest.predict(X), y)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    assert forest.oob_permutation_importances(X, y).importances_mean.argmax() == 7
