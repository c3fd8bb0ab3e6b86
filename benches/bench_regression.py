"""Fit and predict times of regression models. The times of gsml_rs include the conversion of its input."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

import gsml_rs
from baselines import Predictor
from environment import import_optional
from regression_baselines import QUANTILE_BASELINES, QUANTILES, REGRESSION_BASELINES, RegressionTask
from report import Report, print_scores
from timing import measure_time
from workloads import Workload, convert_to_array

CRITERIA = ["squared_error", "poisson", "absolute_error"]
QUANTILE_LEAF_SIZES = {"quantiles_leaf_1": 1, "quantiles_leaf_10": 10}
REGRESSION_METRICS = [
    *("fit_all", "fit_frame", "predict", "fit_third", "fit_extra_trees"),
    *(f"tree_{criterion}" for criterion in CRITERIA),
    *QUANTILE_LEAF_SIZES,
]
# The baselines need minutes for single trees and quantiles on the largest tables, so those metrics use a subsample.
SUBSAMPLE_ROWS = 100_000
MAX_QUANTILE_TEST_ROWS = 5000

# A call that takes longer than `budget_seconds` runs once.
_measure_time = partial(measure_time, budget_seconds=0.15, delay_seconds=0.05)


class BaselineFits(NamedTuple):
    seconds: dict[str, float]
    predictors: dict[str, Predictor]


@dataclass(frozen=True)
class RegressionComparison:
    """One table, split into training and test rows. gsml_rs gets float64 and the baselines get float32."""

    name: str
    report: Report
    baseline_names: list[str]
    X_train: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray

    def fit_baselines(self, task: RegressionTask) -> BaselineFits:
        fits = BaselineFits({}, {})
        baselines = QUANTILE_BASELINES if task.model_type == "quantile_forest" else REGRESSION_BASELINES
        for library, baseline in baselines.items():
            if library not in self.baseline_names or not import_optional(baseline.required_module):
                continue
            seconds, predict = _measure_time(partial(baseline.fit, task))
            if predict is None:
                print(f"{self.name:28} {library} does not support {task.model_type} with {task.criterion} here")
            else:
                fits.seconds[library], fits.predictors[library] = seconds, predict
        return fits

    def make_model(self, task: RegressionTask) -> Any:
        if task.model_type == "tree":
            return gsml_rs.DecisionTreeRegressor(**task.make_tree_params(), n_jobs=task.thread_count)
        return task.make_ensemble(gsml_rs)

    def compare_fit(self, metric: str, task: RegressionTask, fits: BaselineFits) -> None:
        seconds, model = _measure_time(partial(self.make_model(task).fit, self.X_train[: len(task.y)], task.y))
        self.report.add_result(metric, self.name, seconds, fits.seconds)
        if task.model_type != "tree":
            X_float32 = self.X_test.astype(np.float32)
            scores = {
                library: r2_score(self.y_test, predict(X_float32)) for library, predict in fits.predictors.items()
            }
            print_scores(self.name, "test R^2", {"gsml_rs": model.score(self.X_test, self.y_test)} | scores)

    def compare_frame_fit(self, task: RegressionTask, fits: BaselineFits, frames: list[pd.DataFrame]) -> None:
        """Fit gsml_rs on the raw training frame, where it searches category subsets instead of ordinal codes."""
        train_frame, test_frame = frames
        seconds, model = _measure_time(partial(self.make_model(task).fit, train_frame, task.y))
        self.report.add_result("fit_frame", self.name, seconds, fits.seconds)
        print_scores(self.name, "test R^2", {"gsml_rs": model.score(test_frame, self.y_test)})

    def compare_prediction(self, metric: str, predict: Predictor, X: np.ndarray, fits: BaselineFits) -> None:
        X_float32 = X.astype(np.float32)
        baseline_seconds = {
            library: _measure_time(partial(predict_baseline, X_float32)).seconds
            for library, predict_baseline in fits.predictors.items()
        }
        self.report.add_result(metric, self.name, _measure_time(partial(predict, X)).seconds, baseline_seconds)

    def compare_quantiles(self, metric: str, task: RegressionTask) -> None:
        model = self.make_model(task).fit(self.X_train[: len(task.y)], task.y)
        predict = partial(model.predict_quantiles, quantiles=QUANTILES)
        self.compare_prediction(metric, predict, self.X_test[:MAX_QUANTILE_TEST_ROWS], self.fit_baselines(task))


def benchmark_regression(
    name: str, workload: Workload, thread_count: int, report: Report, baseline_names: list[str], metrics: list[str]
) -> None:
    frame, y = workload.load_dataset()
    # The Poisson criterion requires non-negative targets. An offset does not affect the other criteria.
    y = y - min(y.min(), 0)
    train_indices, test_indices = gsml_rs.train_test_split(np.arange(len(y)), test_size=0.2)
    X, feature_count = convert_to_array(frame), frame.shape[1]
    print(f"{name:28} {len(y):,} rows, {feature_count} features, {workload.n_estimators} trees")
    comparison = RegressionComparison(name, report, baseline_names, X[train_indices], X[test_indices], y[test_indices])
    task = RegressionTask(
        comparison.X_train.astype(np.float32), y[train_indices], workload.n_estimators, feature_count, thread_count
    )
    subsample_task = replace(task, X=task.X[:SUBSAMPLE_ROWS], y=task.y[:SUBSAMPLE_ROWS])
    fit_tasks = {
        "fit_third": replace(task, max_features=max(feature_count // 3, 1)),
        "fit_extra_trees": replace(task, model_type="extra_trees"),
    } | {
        f"tree_{criterion}": replace(subsample_task, model_type="tree", n_estimators=1, criterion=criterion)
        for criterion in CRITERIA
    }

    with warnings.catch_warnings(action="ignore"):
        if {"fit_all", "fit_frame", "predict"} & set(metrics):
            fits = comparison.fit_baselines(task)
            if "fit_all" in metrics:
                comparison.compare_fit("fit_all", task, fits)
            if "fit_frame" in metrics:
                comparison.compare_frame_fit(task, fits, [frame.iloc[train_indices], frame.iloc[test_indices]])
            if "predict" in metrics:
                model = comparison.make_model(task).fit(comparison.X_train, task.y)
                comparison.compare_prediction("predict", model.predict, comparison.X_test, fits)
        for metric in metrics:
            if metric in fit_tasks:
                comparison.compare_fit(metric, fit_tasks[metric], comparison.fit_baselines(fit_tasks[metric]))
            elif leaf_size := QUANTILE_LEAF_SIZES.get(metric):
                quantile_task = replace(subsample_task, model_type="quantile_forest", min_samples_leaf=leaf_size)
                comparison.compare_quantiles(metric, quantile_task)
