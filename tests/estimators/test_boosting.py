"""The parameters, losses and methods of gradient boosting."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.utils.estimator_checks import parametrize_with_checks

from gsml_rs import GradientBoostingClassifier, GradientBoostingRegressor, _native
from samples import make_mixed_dataset, make_mixed_regression_dataset

LOSSES = ["squared_error", "absolute_error", "huber", "quantile", "poisson", "gamma"]
FIXED = {"early_stopping": False, "learning_rate": 0.2}
EXACT = {"early_stopping": False, "subsample": 1.0, "max_features": None, "min_samples_leaf": 1}
SINGLE_TREE = EXACT | {"n_estimators": 1, "learning_rate": 1.0, "l2_regularization": 0.0}


def make_regression(row_count=600, seed=0):
    """Positive targets, whose noise grows with the first feature."""
    rng = np.random.default_rng(seed)
    X = rng.random((row_count, 4))
    return X, 1 + 4 * X[:, 0] + np.sin(6 * X[:, 1]) ** 2 + (0.2 + X[:, 0]) * rng.exponential(size=row_count)


X, Y = make_regression()


def get_expected_failures(model):
    reason = "row sampling and min_samples_leaf count rows, so repeating a row differs from weighting it"
    names = [f"check_sample_weight_equivalence_on_{layout}_data" for layout in ("dense", "sparse")]
    return dict.fromkeys(names, reason)


@parametrize_with_checks(
    [GradientBoostingClassifier(20, learning_rate=0.3), GradientBoostingRegressor(20, learning_rate=0.3)],
    expected_failed_checks=get_expected_failures,
)
def test_check_estimator(estimator, check):
    check(estimator)


@pytest.mark.parametrize("loss", [*LOSSES, "binary", "multiclass"])
def test_the_model_is_identical_on_every_thread_count_and_instruction_set(loss, monkeypatch):
    features, y = make_regression(9000)
    features[::7, 1] = np.nan
    if loss in LOSSES:
        model = GradientBoostingRegressor(3, loss=loss)
    else:
        model, y = GradientBoostingClassifier(3), np.digitize(y, [4] if loss == "binary" else [3, 5])
    results, instruction_sets = set(), _native.list_instruction_sets()
    for index, thread_count in enumerate([1, 2, 7]):
        monkeypatch.setenv("GSML_SIMD", instruction_sets[index % len(instruction_sets)])
        model.set_params(n_jobs=thread_count).fit(features, y)
        predictions = getattr(model, "predict_proba", model.predict)(features)
        arrays = [predictions, model.validation_losses_, model.shap_values(features[:40])]
        results.add((*model._trees.to_bytes(), *(array.tobytes() for array in arrays)))
    assert len(results) == 1


@pytest.mark.parametrize("l2_regularization", [0.0, 5.0])
def test_a_leaf_value_is_the_regularized_newton_step(l2_regularization):
    params = SINGLE_TREE | {"learning_rate": 0.5, "l2_regularization": l2_regularization, "max_depth": 1}
    x = np.arange(4.0)[:, None]
    step = 0.5 * 4 / (2 + l2_regularization)
    actual = GradientBoostingRegressor(**params).fit(x, [1, 1, 5, 5]).predict(x)
    assert actual == pytest.approx([3 - step, 3 - step, 3 + step, 3 + step])
    step = 0.5 * 1 / (0.5 + l2_regularization)
    actual = GradientBoostingClassifier(**params).fit(x, [0, 0, 1, 1]).decision_function(x)
    assert actual == pytest.approx([-step, -step, step, step])


def test_size_limits_hold_in_every_tree():
    def fit_trees(**params):
        return GradientBoostingRegressor(4, **EXACT | params).fit(X, Y).estimators_

    assert [tree.get_n_leaves() for tree in fit_trees(max_leaf_nodes=7)] == [7] * 4
    assert [tree.get_depth() for tree in fit_trees(max_leaf_nodes=None, max_depth=3)] == [3] * 4
    assert all(tree.get_n_leaves() > 256 for tree in fit_trees(max_leaf_nodes=None, l2_regularization=0))
    for min_samples_leaf in (60, 0.1):
        for tree in fit_trees(min_samples_leaf=min_samples_leaf):
            assert np.unique(tree.apply(X), return_counts=True)[1].min() >= 60


def test_sampling_depends_on_its_parameters_and_the_seed():
    def get_roots(**params):
        model = GradientBoostingRegressor(20, **EXACT | {"learning_rate": 1e-3} | params).fit(X, Y)
        return [tree.get_nodes()[0] for tree in model.estimators_]

    assert {(root.column, root.weight) for root in get_roots()} == {(0, 600)}
    assert len({root.column for root in get_roots(max_features=1)}) > 2
    assert np.mean([root.weight for root in get_roots(subsample=0.5)]) == pytest.approx(300, rel=0.05)
    assert get_roots(subsample=0.5) == get_roots(subsample=0.5) != get_roots(subsample=0.5, random_state=1)


@pytest.mark.parametrize(("params", "expected"), [({"alpha": 0.1}, 0.1), ({}, 0.9), ({"quantile": 0.5}, 0.5)])
def test_the_quantile_loss_has_its_coverage(params, expected):
    model = GradientBoostingRegressor(60, loss="quantile", max_leaf_nodes=4, **FIXED, **params)
    X_test, y_test = make_regression(2000, seed=1)
    assert np.mean(y_test <= model.fit(*make_regression(2000)).predict(X_test)) == pytest.approx(expected, abs=0.04)


@pytest.mark.parametrize(("feature_count", "expected_count"), [(1, 1), (5, 3), (25, 10), (100, 25)])
def test_automatic_max_features_is_twice_the_square_root_within_limits(feature_count, expected_count):
    features = np.random.default_rng(0).normal(size=(600, feature_count))
    automatic, explicit = (
        GradientBoostingRegressor(4, early_stopping=False, max_features=value).fit(features, Y)
        for value in ("auto", expected_count)
    )
    assert np.array_equal(automatic.predict(features), explicit.predict(features))


def test_training_routes_rows_like_prediction_in_trees_of_hundreds_of_leaves():
    """The training loss comes from the bit-sliced leaf ids, which include the rows outside the subsample."""
    rng = np.random.default_rng(0)
    features, targets = np.column_stack([rng.integers(0, 700, 9000), rng.normal(size=9000)]), rng.normal(size=9000)
    model = GradientBoostingRegressor(
        3, learning_rate=0.5, max_leaf_nodes=1000, early_stopping=False, categorical_features=[0], max_features=None
    ).fit(features, targets + features[:, 0] % 7)
    assert model.estimators_[0].get_n_leaves() > 256
    errors = model.predict(features) - (targets + features[:, 0] % 7)
    assert model.train_losses_[-1] == pytest.approx(np.mean(errors**2), rel=1e-12)


def test_robust_losses_ignore_outliers():
    def compute_error(**params):
        model = GradientBoostingRegressor(40, **FIXED, **params).fit(X, np.where(np.arange(600) % 50, Y, 1000))
        return np.abs(model.predict(X) - Y).mean()

    assert compute_error(loss="absolute_error") < 1
    assert compute_error(loss="huber") < 2
    assert min(compute_error(), compute_error(loss="huber", alpha=0.999)) > 5


@pytest.mark.parametrize(
    ("loss", "metric"),
    [
        ("squared_error", metrics.mean_squared_error),
        ("absolute_error", metrics.mean_absolute_error),
        ("quantile", lambda y, predicted: metrics.mean_pinball_loss(y, predicted, alpha=0.9)),
        ("poisson", metrics.mean_poisson_deviance),
        ("gamma", metrics.mean_gamma_deviance),
    ],
)
def test_loss_curves_are_proportional_to_the_metric_of_the_staged_predictions(loss, metric):
    X_val, y_val = make_regression(200, seed=1)
    model = GradientBoostingRegressor(30, loss=loss, **FIXED).fit(X, Y, X_val=X_val, y_val=y_val)
    for losses, features, y in [(model.train_losses_, X, Y), (model.validation_losses_, X_val, y_val)]:
        stages = list(model.staged_predict(features))
        ratios = losses[1:] / [metric(y, predicted) for predicted in stages]
        assert ratios == pytest.approx(np.full(30, ratios[0]), rel=1e-5)
        assert losses[-1] < 0.7 * losses[0]
        assert np.array_equal(stages[-1], model.predict(features))
    raw_scores = np.log(model.predict(X)) if loss in ("poisson", "gamma") else model.predict(X)
    assert model.shap_values(X).sum(axis=1) + model.expected_value_ == pytest.approx(raw_scores, abs=1e-12)


@pytest.mark.parametrize("class_count", [2, 3])
def test_a_classifiers_methods_agree(class_count, monkeypatch):
    monkeypatch.setattr("gsml_rs.estimators.boosting._STAGE_VALUE_COUNT", 1000)
    features, y = make_mixed_dataset(200)
    y = y if class_count == 3 else y == "low"
    model = GradientBoostingClassifier(12, **FIXED).fit(features, y)
    shorter = GradientBoostingClassifier(5, **FIXED).fit(features, y)
    for method in ("predict", "predict_proba", "decision_function"):
        stages = list(getattr(model, f"staged_{method}")(features))
        assert len(stages) == model.n_estimators_ == 12
        assert np.array_equal(stages[4], getattr(shorter, method)(features))
        assert np.array_equal(stages[-1], getattr(pickle.loads(pickle.dumps(model)), method)(features))
    assert model.train_losses_[-1] == pytest.approx(metrics.log_loss(y, model.predict_proba(features)))
    scores = model.decision_function(features)
    assert model.shap_values(features).sum(axis=1) + model.expected_value_ == pytest.approx(scores, abs=1e-12)
    leaves = model.apply(features)
    assert leaves.shape == (200, 12, 1 if class_count == 2 else 3)
    assert np.array_equal(leaves[:, -1, -1], model.estimators_[-1].apply(features))


def test_importances_are_fractions_of_the_total_gain():
    x = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    model = GradientBoostingRegressor(**SINGLE_TREE | {"n_estimators": 2, "max_depth": 1}).fit(x, x @ [3, 1])
    assert model.feature_importances_ == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize("loss", [*LOSSES, "log_loss"])
def test_monotonic_constraints_hold_under_every_loss(loss):
    model_class = GradientBoostingClassifier if loss == "log_loss" else GradientBoostingRegressor
    model = model_class(25, loss=loss, monotonic_cst={1: 1, 2: -1}, **FIXED).fit(X, Y > 4 if loss == "log_loss" else Y)
    predict = getattr(model, "decision_function", model.predict)
    for feature, direction in model.monotonic_cst.items():
        grid = np.repeat(X[:30], 50, axis=0)
        grid[:, feature] = np.tile(np.linspace(0, 1, 50), 30)
        differences = direction * np.diff(predict(grid).reshape(30, 50))
        assert differences.min() >= 0
        assert differences.max() > 0
    if loss in LOSSES:
        x = np.arange(1.0, 5.0)[:, None]
        predictions = model.set_params(monotonic_cst=[1], **EXACT).fit(x, [1, 3, 2, 4]).predict(x)
        assert (np.diff(predictions) >= 0).all()
        assert predictions[0] < predictions[-1]


def test_an_integer_weight_equals_repeating_the_row():
    weights, params = np.arange(600) % 3, EXACT | {"n_estimators": 5, "max_depth": 3}
    expected = GradientBoostingRegressor(**params).fit(X.repeat(weights, axis=0), Y.repeat(weights)).predict(X)
    actual = GradientBoostingRegressor(**params).fit(X, Y, weights).predict(X)
    assert actual[weights > 0] == pytest.approx(expected[weights > 0], rel=1e-5)


def test_class_weight_multiplies_the_training_and_validation_weights():
    y, weights = Y > 6, np.where(Y > 6, 5.0, 1.0)
    actual = GradientBoostingClassifier(9, class_weight={True: 5}).fit(X[99:], y[99:], X_val=X[:99], y_val=y[:99])
    expected = GradientBoostingClassifier(9).fit(
        X[99:], y[99:], weights[99:], X_val=X[:99], y_val=y[:99], sample_weight_val=weights[:99]
    )
    assert np.array_equal(actual.predict_proba(X), expected.predict_proba(X))
    assert np.array_equal(actual.validation_losses_, expected.validation_losses_)
    balanced = GradientBoostingClassifier(1, class_weight="balanced", learning_rate=1e-9).fit(X, y)
    assert balanced.predict_proba(X) == pytest.approx(0.5)
    assert not GradientBoostingClassifier(9, class_weight={True: 0}).fit(X, y).predict(X).any()


@pytest.mark.parametrize("loss", [*LOSSES, "log_loss"])
def test_warm_start_equals_one_larger_fit(loss):
    model_class = GradientBoostingClassifier if loss == "log_loss" else GradientBoostingRegressor
    features, y = make_mixed_dataset() if loss == "log_loss" else make_mixed_regression_dataset()
    expected = model_class(9, loss=loss, **FIXED).fit(features, y)
    model = model_class(loss=loss, warm_start=True, **FIXED)
    for round_count in (1, 4, 4, 9):
        model.set_params(n_estimators=round_count).fit(features, y)
    assert model._trees.to_bytes() == expected._trees.to_bytes()
    assert np.array_equal(model.predict(features), expected.predict(features))
    assert np.array_equal(model.train_losses_, expected.train_losses_)


def test_warm_start_keeps_its_rounds_and_rejects_incompatible_changes():
    model = GradientBoostingRegressor(3, warm_start=True).fit(X, Y)
    first_trees = model._trees.to_bytes()
    assert model.set_params(n_estimators=8).fit(*make_regression(seed=1))._trees.to_bytes()[:3] == first_trees
    assert model.n_estimators_ == 8
    with pytest.raises(ValueError, match="the features of the previous fit"):
        model.fit(X[:, :3], Y)
    with pytest.raises(ValueError, match="at least n_estimators_=8"):
        model.set_params(n_estimators=7).fit(X, Y)
    with pytest.raises(ValueError, match="the loss of the previous fit"):
        model.set_params(loss="gamma").fit(X, Y)


@pytest.mark.parametrize("make_sparse", [sparse.csr_array, sparse.csc_array])
def test_sparse_input_equals_dense_input(make_sparse):
    dense, y = np.tile(np.where(X < 0.5, 0, X - 0.7)[:200], (2, 1)), np.tile(Y[:200], 2)
    expected = GradientBoostingRegressor(10).fit(dense, y)
    actual = GradientBoostingRegressor(10).fit(make_sparse(dense), y)
    assert np.array_equal(actual.validation_losses_, expected.validation_losses_)
    assert np.array_equal(actual.predict(make_sparse(dense)), expected.predict(dense))
    x = np.array([[-1.0], [0.0], [1.0]])
    assert GradientBoostingRegressor(**SINGLE_TREE).fit(x, [1, 5, 9]).predict(make_sparse(x)) == pytest.approx(
        [1, 5, 9]
    )


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (0, 1e300), (0, 1e-300)])
def test_the_offset_and_scale_of_the_targets_do_not_affect_the_fit(offset, scale):
    x, y = np.arange(1.0, 7.0)[:, None], offset + scale * np.array([0, 0, 0, 1, 1, 1])
    model = GradientBoostingRegressor(**SINGLE_TREE).fit(x, y)
    assert model.estimators_[0].get_nodes()[0].threshold == 3.5
    assert (model.predict(x) - offset) / scale == pytest.approx([0, 0, 0, 1, 1, 1], abs=1e-6)
    model = GradientBoostingRegressor(learning_rate=0.3, n_iter_no_change=5).fit(X, offset + scale * Y)
    assert metrics.r2_score(Y, (model.predict(X) - offset) / scale) > 0.7


@pytest.mark.parametrize("row_count", [1, 6, 100])
@pytest.mark.parametrize("loss", LOSSES)
def test_a_constant_target_is_predicted(loss, row_count):
    model = GradientBoostingRegressor(loss=loss).fit(X[:row_count], [0.1] * row_count)
    assert model.predict(X[:3]) == pytest.approx(0.1, rel=1e-14 if loss in ("poisson", "gamma") else 0, abs=0)
    assert not model.feature_importances_.any()


def test_a_single_class_has_probability_one():
    model = GradientBoostingClassifier().fit(X, ["only"] * 600)
    assert model.predict(X[:2]).tolist() == ["only", "only"]
    assert (model.predict_proba(X) == np.ones((600, 1))).all()


@pytest.mark.parametrize(
    ("loss", "value"), [("squared_error", np.nan), ("huber", np.inf), ("poisson", -1.0), ("gamma", 0.0)]
)
def test_an_invalid_target_raises_with_its_row_index(loss, value):
    invalid = np.where(np.arange(600) == 7, value, Y)
    with pytest.raises(ValueError, match=f"row 7 has {value}"):
        GradientBoostingRegressor(loss=loss).fit(X, invalid)
    with pytest.raises(ValueError, match=f"y_val.*row 7 has {value}"):
        GradientBoostingRegressor(loss=loss).fit(X, Y, X_val=X, y_val=invalid)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("n_estimators", 0), ("learning_rate", 0), ("learning_rate", np.inf), ("subsample", 1.5), ("loss", "log")],
        *[("alpha", 1), ("quantile", 0), ("l2_regularization", -1), ("max_leaf_nodes", 1), ("early_stopping", "yes")],
        *[("validation_fraction", 1.0), ("n_iter_no_change", 0), ("warm_start", 2), ("verbose", -1)],
    ],
)
def test_an_invalid_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"{name} must be .*, got {value!r}"):
        GradientBoostingRegressor(**{name: value}).fit(X, Y)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_val": X}, "y_val=None"),
        ({"X_val": X[:2], "y_val": [0, 7]}, "label 7"),
        ({"X_val": X[:2, :3], "y_val": [0, 1]}, "X_val.*3 features"),
        ({"X_val": X[:2] * np.inf, "y_val": [0, 1]}, "column 0 contains infinity"),
        ({"groups": [1, 2]}, r"groups must have shape \(600,\)"),
        ({"groups": [None] * 600}, "groups has a missing label"),
    ],
)
def test_invalid_fit_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingClassifier().fit(X, (Y > 4).astype(int), **arguments)


def test_categorical_features_makes_a_numeric_column_categorical():
    codes = np.arange(120) % 6
    params = SINGLE_TREE | {"max_depth": 1}
    for features, selection in [(codes[:, None], [0]), (pl.DataFrame({"code": codes}), ["code"])]:
        model = GradientBoostingRegressor(categorical_features=selection, **params).fit(features, codes % 2)
        assert model.predict(features) == pytest.approx(codes % 2)
        assert GradientBoostingRegressor(**params).fit(features, codes % 2).score(features, codes % 2) < 0.5


def test_plots_show_the_loss_curves_and_importances():
    from matplotlib.figure import Figure

    from gsml_rs import plots

    model = GradientBoostingRegressor(5).fit(X, Y)
    curves = [line.get_ydata().tolist() for line in plots.plot_loss_curve(model, ax=Figure().subplots()).lines]
    assert curves == [model.train_losses_.tolist(), model.validation_losses_.tolist()]
    bars = plots.plot_importances(model, ax=Figure().subplots()).patches
    assert [bar.get_width() for bar in bars] == sorted(model.feature_importances_, reverse=True)


def test_dask_predicts_each_partition():
    import dask.dataframe as dd
    import pandas as pd

    from gsml_rs import distributed

    frame = pd.DataFrame(X).add_prefix("x")
    model = GradientBoostingClassifier(5).fit(frame, Y > 4)
    actual = distributed.predict_proba(model, dd.from_pandas(frame, npartitions=3)).compute(scheduler="synchronous")
    assert np.array_equal(actual, model.predict_proba(frame))


def test_verbose_shows_progress(capsys):
    GradientBoostingRegressor(3).fit(X, Y)
    assert capsys.readouterr().err == ""
    GradientBoostingRegressor(3, verbose=1).fit(X, Y)
    assert "3/3" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_leaf_nodes": "all"}, "max_leaf_nodes must be an integer >= 2, 'auto' or None"),
        ({"max_features": "all"}, "max_features must be 'auto' or 'sqrt'"),
        ({"min_samples_leaf": "few"}, "min_samples_leaf must be an integer >= 1, a float in .* or 'auto'"),
        ({"validation_fraction": 600}, "below the sample count 600, got 600"),
    ],
)
def test_a_parameter_error_states_the_valid_range(params, message):
    with pytest.raises(ValueError, match=message):
        GradientBoostingClassifier(**params).fit(X, np.arange(len(X)) % 3)


def test_the_log_loss_without_regularization_has_bounded_leaves():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 4))
    y = np.digitize(2 * X[:, 0] + 0.3 * rng.normal(size=400), np.linspace(-4, 4, 12))
    model = GradientBoostingClassifier(100, learning_rate=0.3, l2_regularization=0, early_stopping=False).fit(X, y)
    assert np.abs(np.diff(list(model.staged_decision_function(X)), axis=0)).max() <= 20 + 1e-9
