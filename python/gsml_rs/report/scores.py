"""Report sections for metrics."""

from typing import Any

import numpy as np

from ..evaluation.metrics import METRICS
from .text import Quantity, Section, format_value

CONFUSION_MATRIX_TITLE = "Confusion matrix"
# With more classes, the confusion matrix is too wide for a terminal, so its largest entries are listed instead.
_MAX_MATRIX_CLASSES = 30
_MAX_LISTED_ERRORS = 20
METRIC_TITLES = {
    "accuracy": "accuracy",
    "accuracy_std": "± std",
    "accuracy_without_duplicates": "accuracy without duplicates",
    "macro_f1": "macro F1",
    "balanced_accuracy": "balanced accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
    "log_loss": "log loss",
    "brier_score": "Brier score",
    "rmse": "RMSE",
    "rmse_std": "± std",
    "rmse_without_duplicates": "RMSE without duplicates",
    "mae": "MAE",
    "r2": "R^2",
    "fit_seconds": "fit seconds",
}
_PROBABILITY_METRICS = ("roc_auc", "average_precision", "log_loss", "brier_score")


def get_metric_cell(metric: str, value: float | None) -> Any:
    if value is None:
        return "undefined"
    return Quantity(value) if metric.startswith(("rmse", "mae")) else value


def _format_interval(interval: dict[str, Any] | None, metric: str) -> str:
    if not interval or interval["metric"] != metric:
        return ""
    return " to ".join(format_value(get_metric_cell(metric, interval[bound])) for bound in ("lower", "upper"))


def build_comparison_sections(title: str, model_scores: dict[str, dict[str, Any]]) -> list[Section]:
    """Has a row for each model. The metrics of probabilities have their own table, to fit a terminal."""
    intervals = {name: scores["confidence_interval"] for name, scores in model_scores.items()}
    main_metric = next((interval["metric"] for interval in intervals.values() if interval), "")
    metrics = [metric for metric in next(iter(model_scores.values())) if metric in METRIC_TITLES]
    tables = {
        title: [metric for metric in metrics if metric not in _PROBABILITY_METRICS],
        f"{title}: probabilities": [metric for metric in metrics if metric in _PROBABILITY_METRICS],
    }

    def build_section(table_title: str, columns: list[str]) -> Section:
        header = ["model", *(METRIC_TITLES[metric] for metric in columns)]
        rows = [
            [name, *(get_metric_cell(metric, scores[metric]) for metric in columns)]
            for name, scores in model_scores.items()
        ]
        if main_metric in columns:
            header.append(f"95% interval of {METRIC_TITLES[main_metric]}")
            rows = [[*row, _format_interval(intervals[row[0]], main_metric)] for row in rows]
        return Section(table_title, header, rows)

    return [build_section(table_title, columns) for table_title, columns in tables.items() if columns]


def build_metric_sections(title: str, metrics: dict[str, Any]) -> list[Section]:
    """Formats the result of `Predictions.compute_metrics`."""
    if "classes" not in metrics:
        baseline_title = f"mean baseline (always {format_value(Quantity(metrics['baseline']['mean']))})"
        rows = _build_metric_rows(metrics, metrics["baseline"], METRICS["regression"])
        return [Section(title, ["metric", "model", baseline_title, "95% interval"], rows)]
    rows = _build_metric_rows(metrics, metrics["baselines"], METRICS["classification"])
    header = ["metric", "model", f"majority baseline (always {metrics['majority_label']})", "95% interval"]
    class_rows = [
        [str(row["label"]), row["precision"], row["recall"], row["f1"], row["rows"]] for row in metrics["classes"]
    ]
    class_title = "By class"
    if metrics["positive_label"] is not None:
        threshold = "" if metrics["threshold"] is None else f", from a probability of {metrics['threshold']:.4g}"
        class_title += f" (positive: {metrics['positive_label']}{threshold})"
    return [
        Section(title, header, rows),
        Section(class_title, ["class", "precision", "recall", "F1", "rows"], class_rows),
        _build_confusion_section([row[0] for row in class_rows], metrics),
    ]


def _build_metric_rows(metrics: dict[str, Any], baselines: dict[str, Any], names: tuple[str, ...]) -> list[list[Any]]:
    rows = [
        [
            METRIC_TITLES[name],
            get_metric_cell(name, metrics[name]),
            get_metric_cell(name, baselines[name]),
            _format_interval(metrics["confidence_interval"], name),
        ]
        for name in names
    ]
    if metrics.get("duplicate_rows"):
        score = metrics[f"{names[0]}_without_duplicates"]
        cell = "no rows" if score is None else get_metric_cell(names[0], score)
        rows.append(["test rows that duplicate a training row", metrics["duplicate_rows"], "", ""])
        rows.append([f"{METRIC_TITLES[names[0]]} without those duplicates", cell, "", ""])
    return rows


def _build_confusion_section(names: list[str], metrics: dict[str, Any]) -> Section:
    matrix = metrics["confusion_matrix"]
    if len(names) <= _MAX_MATRIX_CLASSES:
        rows = [[name, *row] for name, row in zip(names, matrix, strict=True)]
        return Section(CONFUSION_MATRIX_TITLE, ["actual \\ predicted", *names], rows)
    if matrix is None:
        entries = metrics["confusion_counts"]
    else:
        entries = [(row, column, matrix[row][column]) for row, column in np.argwhere(matrix).tolist()]
    errors = sorted((entry for entry in entries if entry[0] != entry[1]), key=lambda entry: -entry[2])
    rows = [[names[row], names[column], count] for row, column, count in errors[:_MAX_LISTED_ERRORS]]
    return Section(f"{CONFUSION_MATRIX_TITLE}: most frequent errors", ["actual", "predicted", "rows"], rows)
