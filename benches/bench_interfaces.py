"""Classifiers on raw data frames of each library. The baselines start from a pandas frame too, and encode it."""

import time
import warnings
from functools import partial
from typing import Any

import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn import compose, ensemble, impute, linear_model, preprocessing
from sklearn.pipeline import make_pipeline

import gsml_rs
from boosting_baselines import make_boosting_model
from environment import import_optional
from report import Report
from timing import measure_time
from workloads import Workload

FRAME_FORMATS = {
    "pandas": pd.DataFrame.copy,
    "polars": pl.from_pandas,
    "pyarrow": partial(pa.Table.from_pandas, preserve_index=False),
}

_measure_time = partial(measure_time, budget_seconds=0.15, delay_seconds=0.0)


def _make_models(frame: pd.DataFrame, workload: Workload, thread_count: int) -> dict[str, tuple[Any, dict[str, Any]]]:
    """For each kind of model, that of gsml_rs and its baselines by name."""
    categorical, numerical = (list(frame.select_dtypes(**{key: "number"})) for key in ("exclude", "include"))

    def encode_columns(encoder: Any, *steps: Any) -> Any:
        transformers = (encoder, categorical), (impute.SimpleImputer(), numerical)
        return make_pipeline(compose.make_column_transformer(*transformers, sparse_threshold=0), *steps)

    forest = (import_optional("sklearnex.ensemble") or ensemble).RandomForestClassifier(n_jobs=thread_count)
    ordinal_encoder = preprocessing.OrdinalEncoder(encoded_missing_value=-1)
    logistic = linear_model.LogisticRegression(solver="newton-cholesky")
    lightgbm = make_boosting_model("lightgbm", workload, thread_count)
    transformers = [
        *([gsml_rs.MeanImputer(numerical)] if frame[numerical].isna().any(axis=None) else []),
        *([gsml_rs.MostFrequentImputer(categorical)] if frame[categorical].isna().any(axis=None) else []),
        *([gsml_rs.DummyEncoder(categorical)] if categorical else []),
    ]
    return {
        "forest": (
            gsml_rs.RandomForestClassifier(n_jobs=thread_count),
            {type(forest).__module__.partition(".")[0]: encode_columns(ordinal_encoder, forest)},
        ),
        "boosting": (
            make_boosting_model("gsml_rs", workload, thread_count),
            {} if lightgbm is None else {"lightgbm": lightgbm},
        ),
        "logistic": (
            make_pipeline(*transformers, gsml_rs.LogisticRegression(n_jobs=thread_count)),
            {"sklearn": encode_columns(preprocessing.OneHotEncoder(drop="first"), logistic)},
        ),
    }


def _measure_operations(model: Any, frame: Any, y: Any) -> dict[str, float]:
    with warnings.catch_warnings(action="ignore"):
        return {
            "fit": _measure_time(partial(model.fit, frame, y)).seconds,
            "predict": _measure_time(partial(model.predict_proba, frame)).seconds,
            "row": _measure_time(partial(model.predict_proba, frame[:1]), budget_seconds=0.03).seconds,
        }


def benchmark_interfaces(name: str, workload: Workload, thread_count: int, report: Report) -> None:
    """gsml_rs gets string columns. The baselines get categorical ones, which they read faster."""
    frame, y = workload.load_dataset()
    category_frame = frame.astype(dict.fromkeys(frame.select_dtypes(exclude="number"), "category"))
    for kind, (model, baselines) in _make_models(frame, workload, thread_count).items():
        baseline_times = {label: _measure_operations(other, category_frame, y) for label, other in baselines.items()}
        # The baselines' idle threads spin for a while.
        time.sleep(0.25)
        for library, convert_frame in FRAME_FORMATS.items():
            for operation, seconds in _measure_operations(model, convert_frame(frame), y).items():
                other_seconds = {label: times[operation] for label, times in baseline_times.items()}
                report.add_result(f"frame {kind} {operation}", f"{name} {library}", seconds, other_seconds)
