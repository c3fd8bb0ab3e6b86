"""The benchmark workloads: each is a dataset, an input format and hyperparameters."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl

from generators import (
    Dataset,
    load_csv,
    load_r_classes,
    load_sklearn_dataset,
    make_categorical_with_missing,
    make_continuous,
    make_low_cardinality,
    make_mixed_dtypes,
    make_sparse_counts,
    make_term_frequencies,
    make_zero_inflated,
)


def encode_categories(frame: pd.DataFrame) -> pd.DataFrame:
    """Replace the non-numeric columns by ordinal codes."""
    categorical = frame.select_dtypes(exclude="number")
    return frame.assign(**{name: pd.factorize(categorical[name], sort=True)[0] for name in categorical})


def convert_to_array(frame: pd.DataFrame, dtype: Any = np.float64) -> np.ndarray:
    return np.ascontiguousarray(encode_categories(frame), dtype=dtype)


# The input formats for gsml_rs. A baseline always gets its own fastest format.
INPUT_FORMATS: dict[str, Callable[[pd.DataFrame], Any]] = {
    "array": convert_to_array,
    "float32": partial(convert_to_array, dtype=np.float32),
    "fortran": lambda frame: np.asfortranarray(convert_to_array(frame)),
    "pandas": pd.DataFrame.copy,
    "polars": pl.from_pandas,
}


@dataclass(frozen=True)
class Workload:
    load_dataset: Callable[[], Dataset]
    input_format: str = "array"
    params: dict[str, Any] = field(default_factory=dict)
    n_estimators: int = 100
    is_weighted: bool = False
    is_regression: bool = False

    def make_sample_weight(self, row_count: int) -> np.ndarray | None:
        return np.random.default_rng(0).lognormal(0, 0.5, row_count) if self.is_weighted else None


SUITES = {
    "core": {
        "synthetic_100000x28": Workload(partial(make_continuous, 100_000, 28, 2)),
        "synthetic_20000x100": Workload(partial(make_continuous, 20_000, 100, 10)),
        "mlc_churn": Workload(partial(load_r_classes, "modeldata", "mlc_churn", "churn")),
        "hpc_jobs": Workload(partial(load_r_classes, "modeldata", "hpc_data", "class")),
        "lending_club": Workload(partial(load_r_classes, "modeldata", "lending_club", "Class")),
        "cells": Workload(partial(load_r_classes, "modeldata", "cells", "class", ("case",))),
        "health_insurance": Workload(partial(load_r_classes, "AER", "HealthInsurance", "insurance")),
        "caravan": Workload(partial(load_r_classes, "ISLR", "Caravan", "Purchase")),
    },
    # The forests were not tuned on these.
    "real": {
        "credit": Workload(partial(load_r_classes, "modeldata", "credit_data", "Status")),
        "telco_churn": Workload(partial(load_r_classes, "modeldata", "wa_churn", "churn")),
        "taxi_tips": Workload(partial(load_r_classes, "modeldata", "taxi", "tip")),
        "spam": Workload(partial(load_r_classes, "DAAG", "spam7", "yesno")),
        "email": Workload(partial(load_r_classes, "openintro", "email", "spam", ("time",))),
        "employer_insurance": Workload(partial(load_r_classes, "Ecdat", "HI", "whi")),
        "arrests": Workload(partial(load_r_classes, "carData", "Arrests", "released")),
        "diamond_cut": Workload(partial(load_r_classes, "ggplot2", "diamonds", "cut")),
    },
    "wide": {
        "iris": Workload(partial(load_sklearn_dataset, "iris")),
        "digits": Workload(partial(load_sklearn_dataset, "digits"), "pandas"),
        "small_2500x4": Workload(partial(make_continuous, 2500, 4, 2, 1)),
        "binary_20000x300": Workload(partial(make_sparse_counts, 20_000, 300, 3, 2, 1)),
        "wide_2500x5000": Workload(partial(make_continuous, 2500, 5000, 2, 3), "float32"),
        "classes_100": Workload(partial(make_continuous, 20_000, 20, 100, 4)),
        "low_cardinality_100000x12": Workload(partial(make_low_cardinality, 100_000, 12, 4, 5), "fortran"),
        "entropy_30000x20": Workload(partial(make_continuous, 30_000, 20, 3, 6), params={"criterion": "entropy"}),
        "weights_30000x20": Workload(partial(make_continuous, 30_000, 20, 2, 7), is_weighted=True),
        "depth_6_100000x30": Workload(partial(make_continuous, 100_000, 30, 2, 8), "float32", {"max_depth": 6}),
        "depth_3_50000x20": Workload(partial(make_continuous, 50_000, 20, 2, 14), params={"max_depth": 3}),
        "depth_8_80000x24": Workload(partial(make_continuous, 80_000, 24, 2, 15), params={"max_depth": 8}),
        "leaf_20_50000x16": Workload(partial(make_continuous, 50_000, 16, 5, 9), params={"min_samples_leaf": 20}),
        "leaves_64_50000x16": Workload(partial(make_continuous, 50_000, 16, 2, 10), params={"max_leaf_nodes": 64}),
        "categorical_40000x15": Workload(partial(make_categorical_with_missing, 40_000, 15, 2, 11), "pandas"),
        "noisy_30000x10": Workload(partial(make_continuous, 30_000, 10, 2, 12, flip_y=0.7), "polars"),
        "long_2000000x8": Workload(partial(make_continuous, 2_000_000, 8, 2, 13), n_estimators=6),
        "breast_cancer": Workload(partial(load_sklearn_dataset, "breast_cancer"), "polars"),
        "small_3000x60": Workload(partial(make_continuous, 3000, 60, 3, 21), "pandas"),
        "counts_6000x1000": Workload(partial(make_sparse_counts, 6000, 1000, 8, 22, 50), "float32"),
        "entropy_30_classes": Workload(
            partial(make_continuous, 12_000, 24, 30, 23), "fortran", {"criterion": "entropy"}
        ),
        "balanced_40000x25": Workload(
            partial(make_continuous, 40_000, 25, 2, 24, weights=[0.93]), params={"class_weight": "balanced"}
        ),
        "limits_60000x18": Workload(
            partial(make_low_cardinality, 60_000, 18, 6, 25), params={"max_depth": 12, "min_samples_leaf": 5}
        ),
        "categorical_25000x21": Workload(partial(make_categorical_with_missing, 25_000, 21, 4, 26), "polars"),
        "long_500000x20": Workload(partial(make_continuous, 500_000, 20, 3, 27), "float32", n_estimators=10),
        "wide_4000x1500": Workload(partial(make_continuous, 4000, 1500, 3, 52), "float32"),
        "wine": Workload(partial(load_sklearn_dataset, "wine"), "pandas"),
        "small_300x10": Workload(partial(make_continuous, 300, 10, 2, 3)),
        "small_categorical_600x12": Workload(partial(make_categorical_with_missing, 600, 12, 3, 1), "pandas"),
        "depth_9_60000x70": Workload(partial(make_continuous, 60_000, 70, 2, 56), "float32", {"max_depth": 9}),
        "rare_class_50000x22": Workload(partial(make_continuous, 50_000, 22, 2, 59, weights=[0.97]), "float32"),
        "zeros_25000x40": Workload(partial(make_zero_inflated, 25_000, 40, 3, 63), "float32"),
        "small_1500x50": Workload(partial(make_continuous, 1500, 50, 4, 71), "float32"),
        "small_mixed_300x10": Workload(partial(make_mixed_dtypes, 300, 10, 2, 3), "pandas"),
        "wide_2200x2500": Workload(partial(make_continuous, 2200, 2500, 2, 64)),
        "categorical_3200x12": Workload(partial(make_categorical_with_missing, 3200, 12, 2, 5), "polars"),
        "small_categorical_150x12": Workload(partial(make_categorical_with_missing, 150, 12, 2, 5), "polars"),
        "small_categorical_400x12": Workload(partial(make_categorical_with_missing, 400, 12, 2, 5), "pandas"),
    },
    # Held out: not used for tuning the implementation.
    "holdout": {
        "small_2600x12": Workload(partial(make_continuous, 2600, 12, 3, 51), "polars"),
        "counts_12000x400": Workload(partial(make_sparse_counts, 12_000, 400, 5, 53, 20), "pandas"),
        "classes_40": Workload(partial(make_continuous, 15_000, 32, 40, 54), "fortran"),
        "depth_4_70000x45": Workload(partial(make_continuous, 70_000, 45, 3, 55), params={"max_depth": 4}),
        "leaves_200_30000x24": Workload(
            partial(make_low_cardinality, 30_000, 24, 3, 57), params={"max_leaf_nodes": 200}
        ),
        "entropy_weights_20000x14": Workload(
            partial(make_continuous, 20_000, 14, 4, 58), params={"criterion": "entropy"}, is_weighted=True
        ),
        "categorical_30000x30": Workload(
            partial(make_categorical_with_missing, 30_000, 30, 3, 60), "polars", {"min_samples_leaf": 3}
        ),
        "long_800000x14": Workload(partial(make_continuous, 800_000, 14, 2, 61), n_estimators=8),
        "balanced_noisy_40000x12": Workload(
            partial(make_continuous, 40_000, 12, 2, 62, weights=[0.9], flip_y=0.3),
            "pandas",
            {"class_weight": "balanced"},
        ),
        "wide_3600x1100": Workload(partial(make_continuous, 3600, 1100, 3, 93)),
        "entropy_depth_10_50000x10": Workload(
            partial(make_continuous, 50_000, 10, 2, 65), "float32", {"criterion": "entropy", "max_depth": 10}
        ),
        "classes_12": Workload(partial(make_continuous, 8000, 16, 12, 66), "polars"),
        "binary_8000x120": Workload(partial(make_sparse_counts, 8000, 120, 2, 67, 1), "fortran"),
        "depth_7_45000x36": Workload(partial(make_continuous, 45_000, 36, 3, 81), "float32", {"max_depth": 7}),
        "zeros_15000x90": Workload(partial(make_zero_inflated, 15_000, 90, 4, 82)),
        "term_frequencies_5000x600": Workload(partial(make_term_frequencies, 5000, 600, 4, 83), "float32"),
        "mixed_35000x18": Workload(partial(make_mixed_dtypes, 35_000, 18, 3, 84), "pandas"),
        "depth_5_3500x800": Workload(partial(make_continuous, 3500, 800, 2, 85), "float32", {"max_depth": 5}),
        "small_mixed_700x16": Workload(partial(make_mixed_dtypes, 700, 16, 3, 86), "pandas"),
        "small_160x9": Workload(partial(make_continuous, 160, 9, 2, 68)),
        "small_900x25": Workload(partial(make_continuous, 900, 25, 3, 69), "pandas"),
        "small_categorical_1200x9": Workload(partial(make_categorical_with_missing, 1200, 9, 2, 70), "polars"),
        "categorical_2400x18": Workload(partial(make_categorical_with_missing, 2400, 18, 3, 91), "polars"),
        "categorical_11000x9": Workload(partial(make_categorical_with_missing, 11_000, 9, 2, 92), "pandas"),
    },
}


def select_workloads(suites: list[str], data_directory: Path | None, substrings: list[str]) -> dict[str, Workload]:
    """Return a workload per CSV file in `data_directory`, then those of `suites`, filtered by `substrings`."""
    paths = sorted(data_directory.glob("*.csv*")) if data_directory else []
    workloads = {path.name.split(".")[0]: Workload(partial(load_csv, path)) for path in paths}
    for suite in suites:
        workloads |= SUITES[suite]
    return filter_workloads(workloads, substrings)


def filter_workloads(workloads: dict[str, Workload], substrings: list[str]) -> dict[str, Workload]:
    """If `substrings` is not empty, keep only the workloads whose names contain one of them."""
    return {
        name: workload
        for name, workload in workloads.items()
        if not substrings or any(substring in name for substring in substrings)
    }
