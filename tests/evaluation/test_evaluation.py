"""Hold-out splits, metrics and cross-validation, called without the command."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from gsml_rs import evaluation

DATA = evaluation.LabeledData(pl.DataFrame({"x": np.arange(40)}), pl.Series(["a"] * 24 + ["b"] * 16))


def test_holdout_is_stratified():
    train, test = evaluation.split_holdout(DATA, 0.25, seed=0)
    assert test.y.to_list() == ["a"] * 6 + ["b"] * 4
    assert sorted([*train.X["x"], *test.X["x"]]) == list(range(40))


def test_holdout_never_divides_a_group():
    train, test = evaluation.split_holdout(replace(DATA, groups=np.arange(40, dtype=np.uint32) // 4), 0.3, seed=0)
    assert len(test.y) == 12
    assert set(train.X["x"] // 4).isdisjoint(test.X["x"] // 4)


def test_unknown_labels_count_as_errors():
    model = evaluation.fit_model(evaluation.ModelConfig("tree"), DATA)
    test = evaluation.LabeledData(pl.DataFrame({"x": [0, 1, 39, 38]}), pl.Series(["a", "a", "b", "c"]))
    metrics = evaluation.evaluate_model(model, test).compute_metrics()
    assert (metrics["accuracy"], metrics["baseline"]) == (0.75, 0.5)
    assert metrics["confusion_matrix"] == [[2, 0, 0], [0, 1, 0], [0, 1, 0]]


def test_cross_validation_scores_the_baseline_and_each_model():
    scores = evaluation.cross_validate_models(DATA, 4, seed=0).scores
    baseline = scores.pop("majority baseline")
    assert baseline.keys() >= {"accuracy", "accuracy_std", "macro_f1", "fit_seconds"}
    assert (baseline["accuracy"], list(scores)) == (0.6, ["forest", "tree", "logistic"])
    assert all(model_scores["accuracy"] > 0.9 for model_scores in scores.values())


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (list(range(30)) * 3, "classification"),
        (list(range(31)) * 3, "regression"),
        ([index + 0.5 for index in range(10)] * 3, "classification"),
        ([index + 0.5 for index in range(11)] * 3, "regression"),
        ([f"{index},5 €" for index in range(11)] * 3 + [None], "regression"),
        (list(range(9)), "classification"),
        (list(range(10)), "regression"),
        ([f"type {index}" for index in range(40)] * 3, "classification"),
    ],
)
def test_infer_task(values, expected):
    assert evaluation.infer_task(pl.Series(values)) == expected


def test_regression_holdout_never_divides_a_group():
    data = replace(DATA, y=DATA.X["x"] / 7, groups=np.arange(40, dtype=np.uint32) // 4)
    train, test = evaluation.split_holdout(data, 0.3, seed=0, task="regression")
    assert len(test.y) == 12
    assert set(train.X["x"] // 4).isdisjoint(test.X["x"] // 4)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_regression_metrics_at_any_scale(scale):
    actual, predicted = np.array([0, 0, 4, 4]) * scale, np.array([0, 0, 4, 2]) * scale
    is_duplicate = np.array([True, True, True, False])
    metrics = evaluation.RegressionPredictions(actual, predicted, 0.0, is_duplicate=is_duplicate).compute_metrics()
    errors = [metrics["rmse"], metrics["mae"], metrics["baseline"]["mae"], metrics["rmse_without_duplicates"]]
    assert np.divide(errors, scale) == pytest.approx([1, 0.5, 2, 2])
    assert (metrics["r2"], metrics["baseline"]["r2"]) == pytest.approx((0.75, -1))
