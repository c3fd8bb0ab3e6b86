"""The three sentences that open a report: what is predicted, how well, and from what."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..evaluation.effects import FeatureEffect
from ..evaluation.results import EvaluationResult
from .effects import describe_direction
from .text import format_percentage, format_quantity

_DRIVER_COUNT = 3
_TEST_ROW_DESCRIPTIONS = {
    "random": "random rows that were held out from training",
    "stratified": "random rows that were held out from training",
    "group": "rows of groups that were held out from training",
    "time": "rows that are later than its training rows",
    "test_data": "rows of a separate test file",
}


def _describe_task(result: EvaluationResult, target: str) -> str:
    predictions: Any = result.predictions
    split_method = getattr(result, "split_method", "")
    test_rows = f"{len(predictions.actual):,} {_TEST_ROW_DESCRIPTIONS.get(split_method, 'rows')}"
    if predictions.task == "regression":
        return f"The model predicts {target}, and was tested on {test_rows}."
    if predictions.positive_index is None:
        class_count = len(result.model.classes_)
        return f"The model predicts {target}, which has {class_count:,} classes, and was tested on {test_rows}."
    prevalence = float(np.average(predictions.actual == predictions.positive_index, weights=predictions.weights))
    label = predictions.labels[predictions.positive_index]
    return (
        f"The model predicts whether {target} is “{label}”, and was tested on {test_rows}, "
        f"of which {format_percentage(prevalence)} are “{label}”."
    )


def _describe_performance(metrics: dict[str, Any]) -> str:
    interval = metrics["confidence_interval"]
    metric = interval["metric"] if interval else "rmse" if "rmse" in metrics else "accuracy"
    score, baseline = metrics[metric], metrics.get("baselines", metrics["baseline"])[metric]
    format_score = format_quantity if metric == "rmse" else format_percentage
    bounds, verdict = "", "better" if (score < baseline) == (metric == "rmse") and score != baseline else "no better"
    if interval:
        lower, upper = interval["lower"], interval["upper"]
        bounds = f"; {interval['level']:.0%} confidence interval {format_score(lower)} to {format_score(upper)}"
        verdict = "not clearly better" if verdict == "better" and lower <= baseline <= upper else verdict
    if metric == "rmse":
        comparison = (
            f"its typical error is {format_score(score)} (RMSE{bounds}), against {format_score(baseline)} "
            f"for always predicting the mean of {format_quantity(metrics['baseline']['mean'])}"
        )
    elif metric == "roc_auc":
        comparison = (
            f"given one “{metrics['positive_label']}” row and one other row, it ranks them correctly "
            f"{format_score(score)} of the time (ROC AUC{bounds}), against 50% for guessing"
        )
    else:
        comparison = (
            f"it is correct in {format_score(score)} of the rows (accuracy{bounds}), against {format_score(baseline)} "
            f"for always predicting “{metrics['majority_label']}”"
        )
    return f"It is {verdict} than the baseline: {comparison}."


def _describe_drivers(result: EvaluationResult, names: Sequence[str], effects: Sequence[FeatureEffect]) -> str:
    directions = {effect.name: f" ({describe_direction(effect, result.predictions)})" for effect in effects}
    if not (drivers := [name + directions.get(name, "") for name in names[:_DRIVER_COUNT]]):
        return "No feature has a measurable effect on its predictions."
    listed = " and ".join(filter(None, [", ".join(drivers[:-1]), drivers[-1]]))
    return f"Its predictions depend most on {listed}."


def describe_result(
    result: EvaluationResult, target: str, top_features: Sequence[str], effects: Sequence[FeatureEffect]
) -> list[str]:
    """`top_features` is in descending order of importance."""
    return [
        _describe_task(result, target),
        _describe_performance(result.metrics),
        _describe_drivers(result, top_features, effects),
    ]
