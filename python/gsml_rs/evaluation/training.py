"""A training run: split, select, calibrate, set the threshold, fit and score."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..estimators.decision import unwrap_model
from .calibration import apply_calibration, fit_calibration
from .cross_validation import pool_predictions, predict_folds
from .data import LabeledData
from .duplicates import find_duplicate_rows
from .errors import SettingError
from .importances import compute_importances
from .labels import resolve_positive_label
from .leakage import format_date_notes, format_leakage_notes
from .metrics import MAX_DENSE_CLASSES
from .models import Decision, ModelConfig, fit_model
from .prediction import evaluate_model, format_label_notes
from .results import Selection, SplitMethod, TrainingResult
from .selection import select_model
from .settings import TrainingSettings
from .splits import Folds, HoldoutSplit, get_max_fold_count, split_holdout
from .threshold_notes import format_threshold_notes
from .thresholds import parse_threshold_rule, select_threshold

# From this many training rows, three folds rank the candidates as reliably as five, in half the time.
_LARGE_ROW_COUNT = 20_000


def run_training(
    data: LabeledData, settings: TrainingSettings, load_test_data: Callable[[Any], LabeledData] | None = None
) -> TrainingResult:
    """`load_test_data` takes the fitted model, whose categories affect how a file is read. By default, rows of `data`
    are held out."""
    row_count, data = len(data.y), data.drop_zero_weight_rows()
    zero_weight_count = row_count - len(data.y)
    notes = [f"Excluded {zero_weight_count:,} row(s) with a weight of zero."] if zero_weight_count else []
    if load_test_data is None:
        train, test = split_holdout(data, settings.test_size, settings.seed, task=settings.task)
        if overlap_count := len(data.y) - len(train.y) - len(test.y):
            notes.append(f"Excluded {overlap_count:,} earlier row(s) from training: their groups have test rows.")
    else:
        train = data
    if settings.task == "classification":
        _check_classes(data.y.n_unique(), train.y.n_unique(), settings)
    split_method = "test_data" if load_test_data else _get_split_method(data, settings)
    # Stratification keeps the class proportions, but its rounding must not break a tie between the classes.
    positive = resolve_positive_label(data if split_method == "stratified" else train, settings.task, settings.positive)
    config, selection = _resolve_config(train, settings, positive)
    model = fit_model(config, train, show_progress=settings.show_progress)
    if load_test_data is not None:
        test = load_test_data(model).drop_zero_weight_rows()
    predictions = evaluate_model(model, test, train, positive=positive)
    predictions = replace(predictions, is_duplicate=find_duplicate_rows(train.X, test.X))
    importances = compute_importances(unwrap_model(model), train, settings.seed)
    notes += format_label_notes(model, predictions)
    notes += format_threshold_notes(predictions, settings.threshold)
    notes += format_leakage_notes(HoldoutSplit(train, test), importances, settings.task)
    if split_method not in ("time", "test_data"):
        notes += format_date_notes(train.X, importances)
    return TrainingResult(
        model=model,
        test=test,
        predictions=predictions,
        metrics=predictions.compute_metrics(),
        notes=notes,
        data=data,
        train=train,
        split_method=split_method,
        config=config,
        selection=selection,
        importances=importances,
    )


def _get_split_method(data: LabeledData, settings: TrainingSettings) -> SplitMethod:
    if data.times is not None:
        return "time"
    return "group" if data.groups is not None else "stratified" if settings.task == "classification" else "random"


def _check_classes(class_count: int, training_class_count: int, settings: TrainingSettings) -> None:
    for parameter, value in {"positive": settings.positive, "threshold": settings.threshold}.items():
        if value is not None and class_count != 2:
            raise SettingError(parameter, f"requires 2 classes, but the target has {class_count:,}")
    if settings.calibrate and class_count > MAX_DENSE_CLASSES:
        raise SettingError("calibrate", f"supports at most {MAX_DENSE_CLASSES:,} classes, got {class_count:,}")
    # The calibration of two classes does not apply to a model that is refitted on more.
    if training_class_count < min(class_count, 3 if settings.calibrate else 2):
        raise ValueError(
            f"the training rows have only {training_class_count} of the {class_count:,} classes; "
            "use a smaller test set or another split"
        )


def _make_folds(train: LabeledData, settings: TrainingSettings) -> Folds:
    fold_count = min(3 if len(train.y) >= _LARGE_ROW_COUNT else 5, get_max_fold_count(train, settings.task))
    if fold_count < (2 if train.times is None else 1):
        raise ValueError(
            f"the {len(train.y):,} training row(s) have too few rows, groups or time stamps for the cross-validation "
            "that selection, calibration and a fitted threshold require"
        )
    return Folds(train, fold_count, settings.seed, settings.task)


def _resolve_config(
    train: LabeledData, settings: TrainingSettings, positive: Any
) -> tuple[ModelConfig, Selection | None]:
    """Makes every choice that depends on data. It has no access to the test rows."""
    configs = settings.make_configs()
    config, selection = configs[0], None
    rule = None if settings.threshold is None else parse_threshold_rule(settings.threshold)
    needs_predictions = settings.calibrate or bool(rule and rule.metric)
    out_of_fold: Any = None
    if settings.has_selection:
        selection, out_of_fold = select_model(
            configs,
            _make_folds(train, settings),
            settings.get_metric(train.y.n_unique()),
            tune=settings.tune,
            positive=positive,
            show_progress=settings.show_progress,
        )
        config = selection.candidates[0].config
    elif needs_predictions:
        out_of_fold = pool_predictions(list(predict_folds(config, _make_folds(train, settings), positive)))
    if needs_predictions and not np.ptp(out_of_fold.actual):
        raise SettingError(
            "calibrate" if settings.calibrate else "threshold",
            "requires 2 classes among the out-of-fold rows, but the later half of the training rows has one",
        )
    if settings.positive is None and rule is None and not settings.calibrate:
        return config, selection
    calibration, threshold = None, None
    if settings.calibrate:
        calibration, threshold = fit_calibration(out_of_fold), None if positive is None else 0.5
        out_of_fold = apply_calibration(out_of_fold, calibration)
    if rule and rule.metric:
        is_positive, probabilities = out_of_fold.get_binary_scores()
        threshold = select_threshold(rule, is_positive, probabilities, out_of_fold.weights)
    elif rule:
        threshold = rule.value
    return replace(config, decision=Decision(positive, threshold, calibration)), selection
