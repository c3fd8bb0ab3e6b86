"""A `TrainingResult` as report sections and as JSON values."""

from dataclasses import asdict
from typing import Any

from ..evaluation.results import Candidate, Selection, TrainingResult
from ..evaluation.settings import TrainingSettings
from ..evaluation.thresholds import parse_threshold_rule
from .scores import METRIC_TITLES, build_metric_sections, get_metric_cell
from .text import Section, make_text_section

_MAX_LISTED_CANDIDATES = 10
# The values of "importance_measure" in the JSON output. Scripts may compare them, so they must not change.
_JSON_IMPORTANCE_MEASURES = {
    "contribution": "mean size of the effect on the score",
    "oob_accuracy": "drop in out-of-bag accuracy when shuffled",
    "oob_squared_error": "increase in out-of-bag mean squared error when permuted",
    "impurity": "share of the drop in impurity",
}
# The keys of "test" in the JSON output that are not repeated at the top level.
_JSON_TEST_DETAILS = ("rows", "majority_label", "classes", "confusion_matrix", "confusion_counts")
_SPLIT_DESCRIPTIONS = {"random": "random", "stratified": "stratified", "group": "by group", "time": "the latest"}


def build_training_sections(result: TrainingResult, settings: TrainingSettings, test_name: str | None) -> list[Section]:
    """`test_name` names separate test data."""
    row_count = f"{len(result.test.y):,}"
    test_description = (
        f"the {row_count} rows of {test_name}"
        if result.split_method == "test_data"
        else f"{row_count} held-out rows ({_SPLIT_DESCRIPTIONS[result.split_method]})"
    )
    title = f"Scores of the {result.config.name} model on {test_description}, after training on {len(result.train.y):,}"
    decision_lines = _format_decision(result, settings)
    return [
        *([make_text_section("Notes", result.notes)] if result.notes else []),
        *([_build_selection_section(result.selection)] if result.selection else []),
        *([make_text_section("Decision", decision_lines)] if decision_lines else []),
        *build_metric_sections(title, result.metrics),
    ]


def _build_selection_section(selection: Selection) -> Section:
    def make_row(candidate: Candidate) -> list[Any]:
        params = " ".join(f"{name}={value}" for name, value in candidate.config.params.items()) or "default"
        if candidate.error:
            return [candidate.config.name, "failed", f"{params}: {candidate.error}"]
        return [candidate.config.name, get_metric_cell(selection.metric, candidate.score), params]

    listed = selection.candidates[:_MAX_LISTED_CANDIDATES]
    title = f"Selection: means over {selection.fold_count} folds of the training rows"
    if len(listed) < len(selection.candidates):
        title += f", best {len(listed)} of {len(selection.candidates)}"
    return Section(title, ["model", METRIC_TITLES[selection.metric], "parameters"], list(map(make_row, listed)))


def _format_decision(result: TrainingResult, settings: TrainingSettings) -> list[str]:
    if not (decision := result.config.decision):
        return []
    lines = ["The probabilities are calibrated on out-of-fold predictions."] if decision.calibration else []
    if decision.threshold is not None:
        lines.append(
            f"The prediction is {decision.positive_label} if its probability is at least {decision.threshold:.4g}."
        )
    if settings.threshold is not None and (rule := parse_threshold_rule(settings.threshold)).metric:
        objective = "the highest F1" if rule.metric == "f1" else f"a {rule.metric} of at least {rule.value:g}"
        lines.append(f"That threshold gave {objective} on out-of-fold predictions.")
    return lines


def get_training_json_values(result: TrainingResult) -> dict[str, Any]:
    calibration = result.config.decision.calibration if result.config.decision else None
    return {
        "model": result.config.name,
        "params": result.config.params,
        "split": result.split_method,
        "training_rows": len(result.train.y),
        "selection": result.selection and _get_selection_json_values(result.selection),
        "calibration": calibration and asdict(calibration),
        "test": result.metrics,
        **{key: value for key, value in result.metrics.items() if key not in _JSON_TEST_DETAILS},
        "importances": result.importances.values,
        "importance_measure": _JSON_IMPORTANCE_MEASURES[result.importances.method],
    }


def _get_selection_json_values(selection: Selection) -> dict[str, Any]:
    candidates = [
        {"model": config.name, "params": config.params, "score": score, "error": error}
        for config, score, error in selection.candidates
    ]
    return {"metric": selection.metric, "folds": selection.fold_count, "candidates": candidates}
