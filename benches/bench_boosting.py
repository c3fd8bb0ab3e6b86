"""The speed and memory of gradient boosting at equal settings. Every library gets ordinal codes for categories."""

from functools import partial
from typing import Any

import numpy as np

import gsml_rs
from baselines import Predictor
from bench_boosting_accuracy import compute_test_loss
from bench_memory import measure_memory_usages
from boosting_baselines import BOOSTING_BASELINES, make_boosting_model, make_boosting_onnx_predictor
from environment import import_optional
from report import Report, print_scores
from shap_baselines import measure_per_row_time, measure_shap_baselines
from timing import measure_time
from workloads import Workload, convert_to_array

BOOSTING_METRICS = ["fit", "predict", "one_row", "shap"]
SINGLE_ROW_CALL_COUNT = 200
SHAP_ROW_COUNTS = (100, 10_000)

_measure_time = partial(measure_time, budget_seconds=0.5, delay_seconds=0.1)


def _get_predictor(model: Any) -> Predictor:
    return getattr(model, "predict_proba", model.predict)


def _get_native_predictors(baselines: dict[str, Any]) -> dict[str, Predictor]:
    """The boosters of LightGBM and XGBoost have less overhead than their scikit-learn wrappers."""
    predictors = {library: _get_predictor(model) for library, model in baselines.items()}
    if model := baselines.get("lightgbm"):
        predictors["lightgbm"] = partial(model.booster_.predict, num_threads=model.n_jobs)
    if model := baselines.get("xgboost"):
        predictors["xgboost"] = model.get_booster().inplace_predict
    return predictors


def _measure_single_row_time(predict: Predictor, X: np.ndarray) -> float:
    rows = [row[None] for row in X[:SINGLE_ROW_CALL_COUNT]]
    return _measure_time(lambda: [predict(row) for row in rows]).seconds / len(rows)


def _measure_shap_times(baselines: dict[str, Any], X: np.ndarray) -> dict[str, float]:
    seconds = {}
    if (model := baselines.get("lightgbm")) is not None:
        # Woodelf explains only one output.
        seconds = measure_shap_baselines(model, X, includes_woodelf=model.booster_.num_model_per_iteration() == 1)
        seconds["lightgbm"] = measure_per_row_time(partial(model.predict, pred_contrib=True), X)
    if (model := baselines.get("xgboost")) is not None:
        make_matrix, booster = import_optional("xgboost").DMatrix, model.get_booster()
        seconds["xgboost"] = _measure_time(lambda: booster.predict(make_matrix(X), pred_contribs=True)).seconds
    return seconds


def benchmark_boosting(name: str, workload: Workload, thread_count: int, report: Report, metrics: list[str]) -> None:
    """gsml_rs gets float64. The baselines get float32, except scikit-learn, which would convert it to float64."""
    frame, y = workload.load_dataset()
    X = convert_to_array(frame)
    X_train, _, y_train, y_test, _, test_rows = gsml_rs.train_test_split(
        X, y, np.arange(len(y)), test_size=0.2, stratify=None if workload.is_regression else y
    )
    print(f"{name:28} {len(y):,} rows, {X.shape[1]} features, {workload.n_estimators} rounds")
    models, inputs, fit_seconds = {}, {}, {}
    for library in ["gsml_rs", *BOOSTING_BASELINES]:
        if (model := make_boosting_model(library, workload, thread_count)) is not None:
            dtype = np.float64 if library in ("gsml_rs", "sklearn") else np.float32
            inputs[library] = X.astype(dtype, copy=False)
            fit = partial(model.fit, X_train.astype(dtype, copy=False), y_train)
            fit_seconds[library], models[library] = _measure_time(fit)
    if "fit" in metrics:
        report.add_result("boosting fit", name, fit_seconds.pop("gsml_rs"), fit_seconds)
        losses = {
            library: compute_test_loss(model, inputs[library][test_rows], y_test) for library, model in models.items()
        }
        print_scores(name, "test loss", losses)
    model = models.pop("gsml_rs")
    predict = _get_predictor(model)
    if "predict" in metrics:
        seconds = {
            library: _measure_time(partial(predict_baseline, inputs[library])).seconds
            for library, predict_baseline in _get_native_predictors(models).items()
        }
        report.add_result("boosting predict", name, _measure_time(partial(predict, X)).seconds, seconds)
    if "one_row" in metrics and import_optional("onnx") and import_optional("onnxruntime"):
        rows = X[:SINGLE_ROW_CALL_COUNT].astype(np.float32)
        seconds = {
            f"onnx {count} thread(s)": _measure_single_row_time(make_boosting_onnx_predictor(model, count), rows)
            for count in {1, thread_count}
        }
        report.add_result("boosting one row", name, _measure_single_row_time(predict, X), seconds)
    for row_count in SHAP_ROW_COUNTS if "shap" in metrics else ():
        gsml_seconds = _measure_time(partial(model.shap_values, X[:row_count])).seconds
        report.add_result(f"boosting shap {row_count}", name, gsml_seconds, _measure_shap_times(models, X[:row_count]))


def benchmark_boosting_memory(name: str, workload: Workload, thread_count: int, report: Report) -> None:
    """The peak includes the float64 input."""
    models = [make_boosting_model(library, workload, thread_count) for library in ("gsml_rs", "lightgbm")]
    if models[1] is not None:
        input_bytes = 8 * workload.load_dataset().frame.size
        gsml_bytes, lightgbm_bytes = (
            input_bytes + usage.peak_bytes for usage in measure_memory_usages(models, workload)
        )
        report.add_result("boosting peak bytes", name, gsml_bytes, {"lightgbm": lightgbm_bytes})
