"""Fit and predict times of forests and trees. The times of gsml_rs include the conversion of its input."""

import os
import warnings
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
from sklearn import tree

import gsml_rs
from baselines import FOREST_BASELINES, FitTask, Predictor, make_onnx_predictor
from environment import detect_best_instruction_set, import_optional
from report import Report, print_scores
from timing import measure_time
from workloads import INPUT_FORMATS, Workload, convert_to_array

SMALL_DATASET_ROWS = 2000


def benchmark_forest(
    name: str, workload: Workload, thread_count: int, report: Report, baseline_names: list[str]
) -> None:
    frame, labels = workload.load_dataset()
    train_indices, test_indices = gsml_rs.train_test_split(np.arange(len(labels)), test_size=0.2)
    X, X_float32 = INPUT_FORMATS[workload.input_format](frame), convert_to_array(frame, np.float32)
    X_train, X_test = gsml_rs.train_test_split(X, test_size=0.2)
    if workload.input_format == "fortran":
        X_train, X_test = np.asfortranarray(X_train), np.asfortranarray(X_test)
    task = FitTask(
        X=X_float32[train_indices],
        y=labels[train_indices],
        sample_weight=workload.make_sample_weight(len(train_indices)),
        n_estimators=workload.n_estimators,
        params=workload.params,
        thread_count=thread_count,
    )
    X_test_float32, y_test = X_float32[test_indices], labels[test_indices]

    forest = gsml_rs.RandomForestClassifier(workload.n_estimators, n_jobs=thread_count, **workload.params)
    fit_forest, predict_batch = (
        partial(forest.fit, X_train, task.y, task.sample_weight),
        partial(forest.predict, X_test),
    )
    gsml_accuracy = fit_forest().score(X_test, y_test)
    accuracies = {"gsml_rs": gsml_accuracy}
    # LightGBM and XGBoost are excluded if they are less accurate than gsml_rs and scikit-learn by more than this.
    accuracy_margin = max(0.005, 2 * np.sqrt(gsml_accuracy * (1 - gsml_accuracy) / len(y_test)))
    fit_times, predict_times, predict_onnx = {}, {}, None
    for library, baseline in FOREST_BASELINES.items():
        if library not in baseline_names or not import_optional(baseline.required_module):
            continue
        with warnings.catch_warnings(action="ignore"):
            fit_seconds, predict = measure_time(partial(baseline.fit, task), 0.5)
            if predict is None:
                print(f"{name:28} {library} does not support this workload")
                continue
            predict_seconds, predictions = measure_time(partial(predict, X_test_float32), 0.3)
        accuracies[library] = np.mean(predictions == y_test)
        min_accuracy = min(gsml_accuracy, accuracies.get("sklearn", 1)) - accuracy_margin
        if library in ("lightgbm", "xgboost") and accuracies[library] < min_accuracy:
            print(f"{name:28} {library} is excluded for lower accuracy ({fit_seconds:.3g} s)")
            continue
        fit_times[library], predict_times[library] = fit_seconds, predict_seconds
        if library == "sklearn" and "onnx" in baseline_names and all(map(import_optional, ("onnx", "onnxruntime"))):
            predict_onnx = make_onnx_predictor(predict.__self__, thread_count)
    print_scores(name, "accuracy", accuracies)

    if predict_onnx:
        predict_times["onnx"] = measure_time(partial(predict_onnx, X_test_float32), 0.3).seconds
        if isinstance(X_test, np.ndarray):
            gsml_seconds = _measure_row_latency(forest.predict, X_test)
            report.add_result(
                "one row", name, gsml_seconds, {"onnx": _measure_row_latency(predict_onnx, X_test_float32)}
            )
        elif len(labels) < SMALL_DATASET_ROWS:
            # Converting a small frame is half of the time, so this metric charges the baseline for it too.
            category_codes = {
                column: {category: code for code, category in enumerate(sorted(set(values)))}
                for column, values in frame.select_dtypes(exclude="number").items()
            }
            onnx_seconds = measure_time(partial(_predict_frame, predict_onnx, X_test, category_codes), 0.3).seconds
            report.add_result("same small frame", name, measure_time(predict_batch).seconds, {"onnx": onnx_seconds})
    if fit_times:
        report.add_result("forest fit", name, measure_time(fit_forest).seconds, fit_times)
        report.add_result("batch predict", name, measure_time(predict_batch).seconds, predict_times)
        if detect_best_instruction_set() == "avx512" and "GSML_SIMD" not in os.environ:
            with mock.patch.dict(os.environ, GSML_SIMD="avx2"):
                report.add_result("forest fit, AVX2", name, measure_time(fit_forest, 0.5).seconds, fit_times)
    if "sklearn" in baseline_names:
        gsml_tree = gsml_rs.DecisionTreeClassifier(n_jobs=thread_count, **workload.params)
        sklearn_tree = tree.DecisionTreeClassifier(**workload.params)
        sklearn_seconds = measure_time(partial(sklearn_tree.fit, task.X, task.y, task.sample_weight), 0.3).seconds
        gsml_seconds = measure_time(partial(gsml_tree.fit, X_train, task.y, task.sample_weight), 0.3).seconds
        report.add_result("tree fit", name, gsml_seconds, {"sklearn": sklearn_seconds})


def _measure_row_latency(predict: Predictor, X: np.ndarray) -> float:
    rows = [np.ascontiguousarray(X[index % len(X)][None]) for index in range(1000)]
    return measure_time(lambda: [predict(row) for row in rows], 0.2).seconds / len(rows)


def _predict_frame(predict: Predictor, frame: Any, category_codes: dict[str, dict[str, int]]) -> np.ndarray:
    """Convert `frame` to float32 by the fastest known method, and call `predict`."""
    if not category_codes:
        return predict(np.ascontiguousarray(frame.to_numpy(), np.float32))
    X = np.empty(frame.shape, np.float32)
    for index, column in enumerate(frame.columns):
        if column in category_codes:
            X[:, index] = list(map(category_codes[column].get, frame[column].to_list()))
        else:
            X[:, index] = frame[column].to_numpy()
    return predict(X)
