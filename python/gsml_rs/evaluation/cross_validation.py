"""Cross-validation of one model, and of a task's models beside its baseline."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..progress import open_progress_bar
from ..validation import encode_labels
from ..validation.categories import ignore_unseen_categories
from .data import LabeledData
from .duplicates import find_duplicate_rows
from .errors import SettingError
from .labels import resolve_positive_label
from .metrics import Predictions
from .models import ModelConfig, fit_model
from .prediction import evaluate_model
from .splits import Folds, get_max_fold_count
from .tasks import Task

# Scripts may index the rows of `gsml compare`, so a new model goes last.
COMPARED_MODELS: dict[Task, tuple[str, ...]] = {
    "classification": ("forest", "tree", "logistic"),
    "regression": ("forest", "tree", "extra-trees"),
}


class CrossValidationResult(NamedTuple):
    scores: dict[str, dict[str, Any]]
    """The statistics over the folds, by model name and by key of `gsml compare --json`. The baseline is first."""
    duplicate_count: int
    """The number of test rows that duplicate a training row of their fold."""
    fold_count: int
    positive_label: Any


class FoldResult(NamedTuple):
    predictions: Predictions
    fit_seconds: float


def predict_folds(config: ModelConfig, folds: Folds, positive: Any) -> Iterator[FoldResult]:
    """Yields each fold's out-of-fold predictions, all with the same labels."""
    classes = encode_labels(folds.data.y)[0].tolist() if config.task == "classification" else None
    for train, test in folds:
        with ignore_unseen_categories():
            start = time.perf_counter()
            model = fit_model(config, train)
            fit_seconds = time.perf_counter() - start
            predictions = evaluate_model(model, test, train, positive=positive, classes=classes)
        del model  # Frees a large forest before the next is built.
        yield FoldResult(predictions, fit_seconds)


def pool_predictions(results: list[FoldResult]) -> Any:
    return results[0].predictions.append_rows([result.predictions for result in results[1:]])


def average_scores(scores: list[float | None]) -> float | None:
    """Returns the mean over the folds in which the score is defined."""
    defined = [score for score in scores if score is not None]
    return float(np.mean(defined)) if defined else None


def cross_validate_models(
    data: LabeledData,
    fold_count: int,
    seed: int,
    *,
    task: Task = "classification",
    positive: Any = None,
    show_progress: bool = False,
) -> CrossValidationResult:
    """Scores each model, with its default parameters, on the same folds."""
    data = data.drop_zero_weight_rows()
    if fold_count > (max_fold_count := get_max_fold_count(data, task)):
        raise SettingError(
            "fold_count",
            f"must be at most {max_fold_count}, got {fold_count}: there are too few rows, groups or time stamps",
        )
    positive, folds = resolve_positive_label(data, task, positive), Folds(data, fold_count, seed, task)
    duplicate_masks = [find_duplicate_rows(train.X, test.X) for train, test in folds]
    scores: dict[str, dict[str, Any]] = {}
    names = COMPARED_MODELS[task]
    with open_progress_bar("Fits", len(names) * len(folds), enabled=show_progress) as report_progress:
        for model_index, name in enumerate(names):
            results: list[FoldResult] = []
            for predictions, fit_seconds in predict_folds(ModelConfig(name, seed, task=task), folds, positive):
                results.append(
                    FoldResult(replace(predictions, is_duplicate=duplicate_masks[len(results)]), fit_seconds)
                )
                if report_progress:
                    report_progress(model_index * len(folds) + len(results))
            if not scores:
                baselines = [FoldResult(result.predictions.make_baseline_predictions(), 0.0) for result in results]
                scores[predictions.baseline_name] = _summarize_folds(baselines) | {"confidence_interval": None}
            scores[name] = _summarize_folds(results)
    return CrossValidationResult(scores, int(sum(map(np.sum, duplicate_masks))), len(folds), positive)


def _summarize_folds(results: list[FoldResult]) -> dict[str, Any]:
    """The score without duplicates is over the rows of all folds, and present if some but not all are duplicates."""
    fold_scores = [result.predictions.compute_scores() | {"fit_seconds": result.fit_seconds} for result in results]
    pooled, statistics = pool_predictions(results), dict[str, Any]()
    for metric in fold_scores[0]:
        values: list[Any] = [scores[metric] for scores in fold_scores]
        statistics[metric] = average_scores(values)
        if metric == pooled.primary_metric:
            statistics[f"{metric}_std"] = float(np.std(values))
    duplicate_metrics = pooled.compute_duplicate_metrics()
    if 0 < duplicate_metrics.pop("duplicate_rows") < len(pooled.actual):
        statistics |= duplicate_metrics
    return statistics | {"confidence_interval": _center_interval(pooled, statistics)}


def _center_interval(pooled: Predictions, means: dict[str, Any]) -> dict[str, Any] | None:
    """Moves the interval of the pooled rows' score to the mean over the folds, which is the reported score."""
    if not (interval := pooled.compute_confidence_interval()) or (mean := means[interval["metric"]]) is None:
        return None
    offset, maximum = mean - pooled.compute_score(interval["metric"]), np.inf if pooled.task == "regression" else 1
    return interval | {bound: float(np.clip(interval[bound] + offset, 0, maximum)) for bound in ("lower", "upper")}
