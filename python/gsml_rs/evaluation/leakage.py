"""Notes about features that may make test scores too optimistic."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..validation.categories import ignore_unseen_categories
from .data import LabeledData
from .importances import Importances
from .models import ModelConfig, fit_model
from .prediction import evaluate_model
from .splits import HoldoutSplit
from .tasks import Task

_TOP_FEATURE_COUNT = 5
# The fraction of the largest importance below which a feature is not a top feature, whatever its rank.
_MIN_RELATIVE_IMPORTANCE = 0.1
_NEAR_PERFECT_SCORE = 0.98
# With fewer test rows, or fewer in one of two classes, a perfect score is no evidence.
_MIN_TEST_ROWS, _MIN_CLASS_ROWS = 20, 5
_MAX_TRAINING_ROWS = 20_000
_TREE_PARAMS = {"min_samples_leaf": 3, "max_leaf_nodes": 256}


def _rank_features(importances: Importances) -> list[str]:
    return sorted(importances.values, key=lambda name: -importances.values[name])[:_TOP_FEATURE_COUNT]


def format_date_notes(X: pl.DataFrame, importances: Importances) -> list[str]:
    """For a random split: names the dates among the top features."""
    minimum = max(0.0, _MIN_RELATIVE_IMPORTANCE * max(importances.values.values()))
    return [
        f"The date {name!r} is among the top features, and the test rows are random, so the scores may overstate the "
        "performance on later data. --time tests on the latest rows."
        for name in _rank_features(importances)
        if X[name].dtype in (pl.Date, pl.Datetime) and importances.values[name] > minimum
    ]


def _score_single_feature(split: HoldoutSplit, name: str, task: Task) -> tuple[str, float | None]:
    def select_feature(data: LabeledData) -> LabeledData:
        return replace(data, X=data.X[name].to_frame())

    train, test = map(select_feature, split)
    if len(train.y) > _MAX_TRAINING_ROWS:
        train = train.take_rows(np.random.default_rng(0).choice(len(train.y), _MAX_TRAINING_ROWS, replace=False))
    with ignore_unseen_categories():
        predictions: Any = evaluate_model(fit_model(ModelConfig("tree", 0, _TREE_PARAMS, task), train), test, train)
    if task == "regression":
        return "R^2", predictions.compute_score("r2")
    class_sizes = np.sort(np.bincount(predictions.actual, minlength=2))
    if class_sizes[:-1].sum() < _MIN_CLASS_ROWS:
        return "", None
    if predictions.positive_index is None:
        return "balanced accuracy", predictions.compute_score("balanced_accuracy")
    return "ROC AUC", predictions.compute_score("roc_auc")


def format_leakage_notes(split: HoldoutSplit, importances: Importances, task: Task) -> list[str]:
    """Names the top features from which a single tree predicts the test rows almost perfectly."""
    has_many_classes = task == "classification" and split.train.y.n_unique() > _TREE_PARAMS["max_leaf_nodes"]
    if len(split.test.y) < _MIN_TEST_ROWS or has_many_classes:
        return []
    scores = {name: _score_single_feature(split, name, task) for name in _rank_features(importances)}
    return [
        f"The feature {name!r} alone predicts the target almost perfectly ({title} {score:.3f}). If it is derived from "
        "the target or unknown at prediction time, exclude it with --drop."
        for name, (title, score) in scores.items()
        if score is not None and score >= _NEAR_PERFECT_SCORE
    ]
