"""The tables of the boosting benchmarks."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from generators import (
    Dataset,
    load_r_classes,
    load_r_dataset,
    make_categorical_with_missing,
    make_continuous,
    make_friedman,
    make_low_cardinality,
    make_skewed_regression,
    make_zero_inflated,
)
from regression_workloads import FLIGHT_EXCLUDED_COLUMNS, REGRESSION_SUITES
from workloads import Workload, filter_workloads, select_workloads


def _make_classification(load_dataset: Callable[..., Dataset], *arguments: Any) -> Workload:
    return Workload(partial(load_dataset, *arguments))


def _make_regression(load_dataset: Callable[..., Dataset], *arguments: Any) -> Workload:
    return Workload(partial(load_dataset, *arguments), is_regression=True)


def _get_regression_workloads(suite: str, *names: str) -> dict[str, Workload]:
    return {name: replace(REGRESSION_SUITES[suite][name], n_estimators=100) for name in names}


_make_r_classification = partial(_make_classification, load_r_classes)
_make_r_regression = partial(_make_regression, load_r_dataset)

SPEED_SUITES = {
    "core": {
        **_get_regression_workloads("core", "ames", "cps1988", "diamonds"),
        "flights": _make_r_regression("nycflights13", "flights", "arr_delay", FLIGHT_EXCLUDED_COLUMNS),
        "lending_club": _make_r_classification("modeldata", "lending_club", "Class"),
        "friedman_2000x10": _make_regression(make_friedman, 2000, 10, 101),
        "friedman_100000x20": _make_regression(make_friedman, 100_000, 20, 111),
        "synthetic_100000x28": _make_classification(make_continuous, 100_000, 28, 2),
        "classes_5_20000x50": _make_classification(make_continuous, 20_000, 50, 5, 112),
        "long_2000000x8": _make_classification(make_continuous, 2_000_000, 8, 2, 13),
        "friedman_1000000x12": _make_regression(make_friedman, 1_000_000, 12, 116),
    },
    # Held out: not used for tuning the implementation.
    "holdout": {
        **_get_regression_workloads("holdout", "computers", "doctor_visits", "weather", "skewed_20000x40"),
        "cells": _make_r_classification("modeldata", "cells", "class", ("case",)),
        "low_cardinality_200000x16": _make_classification(make_low_cardinality, 200_000, 16, 3, 113),
        "categorical_50000x24": _make_classification(make_categorical_with_missing, 50_000, 24, 2, 114),
        "zeros_30000x120": _make_classification(make_zero_inflated, 30_000, 120, 2, 115),
        "skewed_700000x24": _make_regression(make_skewed_regression, 700_000, 24, 117),
    },
}

# The excluded columns are identifiers, or are derived from the target. "holdout" was not used to choose the defaults.
ACCURACY_SUITES = {
    "core": {
        "pima": _make_r_classification("MASS", "Pima.te", "type"),
        "orange_juice": _make_r_classification("ISLR", "OJ", "Purchase"),
        "attrition": _make_r_classification("modeldata", "attrition", "Attrition"),
        "hpc_jobs": _make_r_classification("modeldata", "hpc_data", "class"),
        "credit": _make_r_classification("modeldata", "credit_data", "Status"),
        "mlc_churn": _make_r_classification("modeldata", "mlc_churn", "churn"),
        "lending_club": _make_r_classification("modeldata", "lending_club", "Class"),
        "hitters": _make_r_regression("ISLR", "Hitters", "Salary"),
        "car_seats": _make_r_regression("ISLR", "Carseats", "Sales"),
        "sacramento": _make_r_regression("modeldata", "Sacramento", "price"),
        "concrete": _make_r_regression("modeldata", "concrete", "compressive_strength"),
        **_get_regression_workloads("core", "ames", "cps1988", "diamonds"),
    },
    "holdout": {
        "alzheimer": _make_r_classification("modeldata", "ad_data", "Class"),
        "swiss_labor": _make_r_classification("AER", "SwissLabor", "participation"),
        "british_election": _make_r_classification("carData", "BEPS", "vote"),
        "cells": _make_r_classification("modeldata", "cells", "class", ("case",)),
        "mortgages": _make_r_classification("AER", "HMDA", "deny"),
        "telco_churn": _make_r_classification("modeldata", "wa_churn", "churn"),
        "health_insurance": _make_r_classification("AER", "HealthInsurance", "insurance"),
        "auto_mpg": _make_r_regression("ISLR", "Auto", "mpg", ("name",)),
        "college": _make_r_regression("ISLR", "College", "Outstate"),
        "saratoga": _make_r_regression("mosaicData", "SaratogaHouses", "price"),
        "wage": _make_r_regression("ISLR", "Wage", "wage", ("logwage",)),
        "developer_salary": _make_r_regression("modeldata", "stackoverflow", "Salary"),
        "deliveries": _make_r_regression("modeldata", "deliveries", "time_to_delivery"),
        **_get_regression_workloads("holdout", "computers"),
    },
}


def select_boosting_workloads(
    all_suites: dict[str, dict[str, Workload]], suites: list[str], data_directory: Path | None, substrings: list[str]
) -> dict[str, Workload]:
    """The sorted CSV files of `data_directory` belong alternately to "core" and "holdout"."""
    files = list(select_workloads([], data_directory, []).items())
    file_suites = {"core": dict(files[::2]), "holdout": dict(files[1::2])}
    workloads: dict[str, Workload] = {}
    for suite in suites:
        workloads |= all_suites.get(suite, {}) | file_suites.get(suite, {})
    return filter_workloads(workloads, substrings)
