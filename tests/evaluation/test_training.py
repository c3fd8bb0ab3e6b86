"""`train_model`: selection, calibration and thresholds, and the rows that each may depend on."""

import functools

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from gsml_rs import GradientBoostingClassifier, evaluation
from gsml_rs.evaluation import cross_validation, selection, training
from gsml_rs.evaluation.models import MODEL_CLASSES
from gsml_rs.evaluation.thresholds import parse_threshold_rule, select_threshold
from samples import make_credit_table

FEATURES = ["debt", "income", "region"]
SMALL_FOREST = {"n_estimators": 20, "n_jobs": 1}


def make_table(row_count, *extra_columns, seed=0):
    return make_credit_table(row_count, seed)[*FEATURES, "status", *extra_columns]


def test_metrics_equal_those_of_scikit_learn():
    result = evaluation.train_model(make_table(800, "exposure"), "status", model="logistic", weight="exposure")
    (X, y), weights = result.test, {"sample_weight": result.test.weights}
    is_default, scores = (y == "default").to_numpy(), result.model.predict_proba(X)[:, 0]
    rate = np.average(result.train.y == "default", weights=result.train.weights)
    for name, function in {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
        "log_loss": metrics.log_loss,
        "brier_score": metrics.brier_score_loss,
    }.items():
        assert result.metrics[name] == pytest.approx(function(is_default, scores, **weights))
        assert result.metrics["baselines"][name] == pytest.approx(function(is_default, np.full(200, rate), **weights))
    expected = metrics.balanced_accuracy_score(y, result.model.predict(X), **weights)
    assert (result.metrics["balanced_accuracy"], result.metrics["positive_label"]) == (
        pytest.approx(expected),
        "default",
    )
    assert X.columns == FEATURES


@pytest.mark.parametrize("model", MODEL_CLASSES["classification"])
def test_weights_apply_to_the_fit(model):
    table = pl.DataFrame({"x": [0.0] * 400, "y": [0, 1] * 200, "w": [1, 9] * 200})
    result = evaluation.train_model(table, "y", model=model, weight="w", params={"n_jobs": 1})
    assert result.refit_model().predict_proba(table[:1])[0, 1] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("model", ["logistic", "forest"])
def test_a_recall_threshold_gives_that_recall_on_new_rows(model):
    params = SMALL_FOREST | {"min_samples_leaf": 5} if model == "forest" else {}
    result = evaluation.train_model(
        make_table(8000), "status", model=model, params=params, threshold="recall=0.7", calibrate=True
    )
    new_rows = make_table(20_000, seed=1)
    predicted = result.refit_model().predict(new_rows)
    assert metrics.recall_score(new_rows["status"], predicted, pos_label="default") == pytest.approx(0.7, abs=0.05)


@pytest.mark.parametrize(
    ("rule", "weights", "expected"),
    [
        ("recall=0.6", None, 0.65),
        ("recall=0.3", None, 0.85),
        ("recall=0.6", [1, 1, 9, 1, 1, 1], 0.35),
        ("precision=0.75", None, 0.35),
        ("precision=0.5", None, 0.0),
        ("F1", None, 0.35),
    ],
)
def test_threshold_rules(rule, weights, expected):
    is_positive, scores = np.array([0, 0, 1, 0, 1, 1], bool), np.array([0.1, 0.3, 0.4, 0.5, 0.8, 0.9])
    assert select_threshold(parse_threshold_rule(rule), is_positive, scores, weights) == pytest.approx(expected)


def test_an_unattainable_precision_is_an_error():
    with pytest.raises(ValueError, match=r"highest out-of-fold precision is 0\.500"):
        select_threshold(parse_threshold_rule("precision=0.9"), np.array([True, False]), np.array([0.2, 0.8]), None)


def test_calibration_removes_the_bias_of_class_weights_and_keeps_the_ranking():
    options = {"model": "logistic", "params": {"class_weight": "balanced"}}
    raw, calibrated = (
        evaluation.train_model(make_table(4000), "status", **options, calibrate=calibrate)
        for calibrate in (False, True)
    )
    new_rows = make_table(10_000, seed=1)
    raw_mean, calibrated_mean = (result.model.predict_proba(new_rows)[:, 0].mean() for result in (raw, calibrated))
    assert raw_mean > 0.3
    assert calibrated_mean == pytest.approx((new_rows["status"] == "default").mean(), abs=0.015)
    assert calibrated.metrics["roc_auc"] == pytest.approx(raw.metrics["roc_auc"])


def test_calibration_of_several_classes_lowers_the_log_loss_and_keeps_the_labels(classification_data):
    X, y = classification_data
    raw, calibrated = (
        evaluation.train_model(pl.DataFrame(X).with_columns(y=y), "y", model="tree", calibrate=calibrate).metrics
        for calibrate in (False, True)
    )
    assert calibrated["log_loss"] < calibrated["baselines"]["log_loss"] < raw["log_loss"]
    assert calibrated["confusion_matrix"] == raw["confusion_matrix"]


def test_selection_on_noise_reports_an_interval_that_contains_one_half():
    rng = np.random.default_rng(0)
    table = pl.DataFrame(rng.normal(size=(240, 4))).with_columns(y=rng.integers(0, 2, 240))
    result = evaluation.train_model(table, "y", model="auto", tune=20, calibrate=True, params={"n_jobs": 1})
    interval = result.metrics["confidence_interval"]
    assert interval["metric"] == "roc_auc"
    assert interval["lower"] < 0.5 < interval["upper"]
    assert len(result.selection.candidates) == len(MODEL_CLASSES["classification"]) + 20


@pytest.mark.parametrize(("metric", "select_best"), [("roc_auc", max), ("brier_score", min)])
def test_tuning_is_seeded_and_keeps_the_best_candidate(metric, select_best):
    first, second = (
        evaluation.train_model(make_table(600), "status", model="tree", tune=5, metric=metric, params={"max_depth": 4})
        for _ in range(2)
    )
    candidates = first.selection.candidates
    assert first.selection == second.selection
    assert first.config == select_best(candidates, key=lambda candidate: candidate.score).config
    assert {candidate.config.params["max_depth"] for candidate in candidates} == {4}
    assert first.model.min_samples_leaf == first.config.params["min_samples_leaf"] > 1


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in MODEL_CLASSES for name in MODEL_CLASSES[task]])
def test_every_search_space_names_parameters_of_its_model(task, name):
    assert selection.SEARCH_SPACES[name].keys() <= MODEL_CLASSES[task][name]().get_params().keys()


def test_test_rows_affect_no_choice():
    table = make_table(1200, "day")
    is_late = pl.col("day") >= table["day"].sort()[900]
    altered = table.with_columns(
        status=pl.when(is_late).then(pl.lit("default")).otherwise("status"),
        debt=pl.when(is_late).then(100.0).otherwise("debt"),
    )
    options = {"model": "logistic", "tune": 3, "calibrate": True, "threshold": "f1", "time": "day"}
    first, second = (evaluation.train_model(frame, "status", **options) for frame in (table, altered))
    assert (first.config, first.selection) == (second.config, second.selection)
    assert first.metrics["log_loss"] != second.metrics["log_loss"]
    refitted = second.refit_model()
    assert (refitted.threshold, refitted.calibration) == (first.model.threshold, first.model.calibration)


@pytest.mark.parametrize("columns", [{"time": "day"}, {"group": "customer"}, {"time": "day", "group": "customer"}])
def test_times_groups_and_weights_apply_to_every_split(monkeypatch, columns):
    splits = []

    def record_split(model, test, train, **options):
        splits.append((train, test))
        return evaluation.evaluate_model(model, test, train, **options)

    for module in (cross_validation, training):
        monkeypatch.setattr(module, "evaluate_model", record_split)
    options = {"model": "tree", "tune": 1, "threshold": "f1", "weight": "exposure", "use": ["customer", "exposure"]}
    result = evaluation.train_model(make_credit_table(1003), "status", **options, **columns)
    assert len(splits) == 2 * 5 + 1
    for train, test in splits:
        assert "time" not in columns or train.X["day"].max() < test.X["day"].min()
        assert "group" not in columns or set(train.X["customer"]).isdisjoint(test.X["customer"])
        assert all(np.array_equal(data.weights, data.X["exposure"]) for data in (train, test))
    assert set(result.test.X["debt"]).isdisjoint(
        debt for split in splits[:-1] for data in split for debt in data.X["debt"]
    )


@pytest.mark.parametrize("columns", [{"time": "day"}, {"group": "customer"}, {"time": "day", "group": "customer"}])
def test_times_groups_and_weights_apply_to_early_stopping(monkeypatch, columns):
    calls, original_fit = [], GradientBoostingClassifier.fit

    @functools.wraps(original_fit)
    def record_fit(model, X, y, sample_weight=None, **options):
        calls.append((model.early_stopping, X, sample_weight, options))
        return original_fit(model, X, y, sample_weight, **options)

    monkeypatch.setattr(GradientBoostingClassifier, "fit", record_fit)
    options = {"model": "boosting", "weight": "exposure", "use": ["customer", "exposure"], "params": {"n_jobs": 1}}
    result = evaluation.train_model(make_credit_table(1003), "status", **options, **columns)
    assert all(np.array_equal(weights, X["exposure"]) for _, X, weights, _ in calls)
    (_, X, _, fit_params), (final_fit_stops_early, final_X, _, _) = calls[0], calls[-1]
    assert final_X.equals(result.train.X)
    if "time" not in columns:
        assert len(set(zip(fit_params["groups"], X["customer"], strict=True))) == X["customer"].n_unique()
        return
    assert not final_fit_stops_early
    assert X["day"].max() < fit_params["X_val"]["day"].min()
    assert np.array_equal(fit_params["sample_weight_val"], fit_params["X_val"]["exposure"])
    assert "group" not in columns or set(X["customer"]).isdisjoint(fit_params["X_val"]["customer"])


def test_a_class_that_a_fold_lacks_has_probability_zero():
    table = pl.DataFrame({"x": np.arange(80) % 2, "y": ["a", *(["c", "b"] * 40)[:79]]})
    result = evaluation.train_model(table, "y", model="tree", tune=1, metric="accuracy", calibrate=True)
    assert result.selection.candidates[0].score == pytest.approx(59 / 60)


def test_notes_name_a_leaking_feature_and_a_date_under_a_random_split():
    table = make_table(600, "day")
    assert evaluation.train_model(table.drop("day"), "status", params=SMALL_FOREST, threshold=0.5).notes == []
    leaking = table.with_columns(fee=(pl.col("status") == "default") * 25.0)
    (note,) = evaluation.train_model(leaking, "status", params=SMALL_FOREST).notes
    assert "'fee' alone predicts the target" in note
    trending = table.with_columns(price=pl.col("day").cast(pl.Int32) / 20 + pl.col("debt"))
    (note,) = evaluation.train_model(trending, "price", params=SMALL_FOREST).notes
    assert "The date 'day'" in note
    assert evaluation.train_model(trending, "price", params=SMALL_FOREST, time="day").notes == []


def test_every_frame_library_and_a_test_table(make_frame):
    table, test_table = (
        make_frame(make_table(count, "exposure", seed=count).to_dict(as_series=False)) for count in (300, 100)
    )
    result = evaluation.train_model(table, "status", model="logistic", test_table=test_table, weight="exposure")
    assert (len(result.train.y), result.metrics["rows"], result.split_method) == (300, 100, "test_data")
    assert result.test.weights.tolist() == np.asarray(test_table["exposure"]).tolist()
