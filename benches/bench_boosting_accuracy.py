"""The test loss and fit time of gradient boosting against CatBoost's, both with default settings."""

import json
import statistics
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error

import gsml_rs
from environment import import_optional
from report import Report
from workloads import Workload

TEST_FRACTION = 0.25
# A small table is split repeatedly, until its test sets have this many rows in total.
MIN_TOTAL_TEST_ROWS = 3000
MAX_SPLIT_COUNT = 8


class AccuracyResult(NamedTuple):
    """Means over the splits."""

    loss: float
    fit_seconds: float


def compute_test_loss(model: Any, X: Any, y: np.ndarray) -> float:
    """Return the log loss of a classifier, or the root mean squared error of a regressor."""
    if hasattr(model, "predict_proba"):
        return float(log_loss(y, model.predict_proba(X), labels=model.classes_))
    return float(root_mean_squared_error(y, model.predict(X)))


def evaluate_on_splits(
    make_model: Callable[[], Any], frame: pd.DataFrame, y: np.ndarray, *, is_regression: bool
) -> AccuracyResult:
    results = []
    for seed in range(min(MAX_SPLIT_COUNT, int(np.ceil(MIN_TOTAL_TEST_ROWS / (TEST_FRACTION * len(y)))))):
        X_train, X_test, y_train, y_test = gsml_rs.train_test_split(
            frame, y, test_size=TEST_FRACTION, random_state=seed, stratify=None if is_regression else y
        )
        model, start_time = make_model(), time.perf_counter()
        model.fit(X_train, y_train)
        fit_seconds = time.perf_counter() - start_time
        with warnings.catch_warnings(action="ignore", category=gsml_rs.UnseenCategoryWarning):
            results.append((compute_test_loss(model, X_test, y_test), fit_seconds))
    return AccuracyResult(*map(statistics.fmean, zip(*results, strict=True)))


def _evaluate_catboost(
    frame: pd.DataFrame, y: np.ndarray, is_regression: bool, thread_count: int
) -> AccuracyResult | None:
    if not (catboost := import_optional("catboost")):
        return None
    # CatBoost requires categories to be strings, without missing values.
    categorical = list(frame.select_dtypes(exclude=["number", "bool"]))
    frame = frame.assign(
        **{name: frame[name].astype("string").fillna("(missing)").astype(object) for name in categorical}
    )
    model_class = catboost.CatBoostRegressor if is_regression else catboost.CatBoostClassifier
    params = {"cat_features": categorical, "thread_count": thread_count, "verbose": False, "allow_writing_files": False}
    return evaluate_on_splits(lambda: model_class(**params), frame, y, is_regression=is_regression)


def benchmark_boosting_accuracy(
    name: str, workload: Workload, thread_count: int, report: Report, cache_path: Path | None
) -> None:
    frame, y = workload.load_dataset()
    cache = json.loads(cache_path.read_text()) if cache_path and cache_path.exists() else {}
    key = f"{name}, {len(y)} x {frame.shape[1]}, {thread_count} threads"
    if key not in cache and (result := _evaluate_catboost(frame, y, workload.is_regression, thread_count)):
        cache[key] = result._asdict()
        if cache_path:
            cache_path.write_text(json.dumps(cache, indent=1))
    model_class = gsml_rs.GradientBoostingRegressor if workload.is_regression else gsml_rs.GradientBoostingClassifier
    result = evaluate_on_splits(
        lambda: model_class(n_jobs=thread_count), frame, y, is_regression=workload.is_regression
    )
    for metric, field, decimals in [("default loss", "loss", 3), ("default fit", "fit_seconds", 1)]:
        baselines = {"catboost": cache[key][field]} if key in cache else {}
        report.add_result(metric, name, getattr(result, field), baselines, decimals=decimals)
