"""The preprocessing transformers against equivalent pandas code, and one row through a pipeline of them."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import gsml_rs
from report import Report
from timing import measure_time

N_ROWS = 1_000_000
N_PIPELINE_ROWS = 5_000


def _impute_group_median(X: pd.DataFrame) -> pd.DataFrame:
    medians = X.groupby(["class", "sex"])["age"].transform("median")
    return X.assign(age=X["age"].fillna(medians).fillna(X["age"].median()))


def _benchmark_single_row(report: Report, category_count: int) -> None:
    """Time `predict` on one row with a missing value. The baseline always gets a pandas row."""
    rng = np.random.default_rng(0)
    cities = [f"city {index % category_count}" for index in range(N_PIPELINE_ROWS)]
    X, y = pd.DataFrame({"age": rng.normal(size=N_PIPELINE_ROWS), "city": cities}), rng.integers(0, 2, N_PIPELINE_ROWS)
    transformers = gsml_rs.MeanImputer("age"), gsml_rs.MostFrequentImputer("city"), gsml_rs.DummyEncoder("city")
    model = make_pipeline(*transformers, gsml_rs.LogisticRegression()).fit(X, y)
    encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop="first"))
    column_transformer = make_column_transformer((SimpleImputer(), ["age"]), (encoder, ["city"]))
    baseline = make_pipeline(column_transformer, LogisticRegression()).fit(X, y)
    row = X.iloc[[1]].reset_index(drop=True).assign(age=np.nan)
    baseline_seconds = measure_time(partial(baseline.predict, row)).seconds
    for library, frame in {"pandas": row, "polars": pl.from_pandas(row), "pyarrow": pa.table(row)}.items():
        gsml_seconds = measure_time(partial(model.predict, frame)).seconds
        workload_name = f"{library}_{category_count}_categories"
        report.add_result("pipeline one row", workload_name, gsml_seconds, {"sklearn": baseline_seconds})


def benchmark_transformers(report: Report) -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"age": rng.normal(30, 9, N_ROWS), "class": rng.integers(1, 4, N_ROWS), "fare": rng.random(N_ROWS)}
    )
    frame["sex"], frame["port"] = rng.choice(["female", "male"], N_ROWS), rng.choice([*"CQS"], N_ROWS)
    frame_with_missing = frame.assign(
        age=frame["age"].mask(rng.random(N_ROWS) < 0.2), port=frame["port"].mask(rng.random(N_ROWS) < 0.01)
    )
    cases = [
        (gsml_rs.MeanImputer(["age"]), frame_with_missing, lambda X: X.fillna(X[["age"]].mean())),
        (gsml_rs.GroupMedianImputer("age", ["class", "sex"]), frame_with_missing, _impute_group_median),
        (gsml_rs.MostFrequentImputer(["port"]), frame_with_missing, lambda X: X.fillna(X[["port"]].mode().iloc[0])),
        (
            gsml_rs.DummyEncoder(["sex", "port"]),
            frame,
            partial(pd.get_dummies, columns=["sex", "port"], drop_first=True),
        ),
    ]
    for transformer, X, transform_with_pandas in cases:
        gsml_seconds = measure_time(partial(transformer.fit_transform, X)).seconds
        pandas_seconds = measure_time(partial(transform_with_pandas, X)).seconds
        report.add_result("transformers", type(transformer).__name__, gsml_seconds, {"pandas": pandas_seconds})
    for category_count in (10, 1000):
        _benchmark_single_row(report, category_count)
