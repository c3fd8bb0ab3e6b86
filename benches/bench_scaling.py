"""How the fit time of a forest scales with the thread count and the row count."""

from functools import partial
from typing import Any

import gsml_rs
from generators import Dataset, make_continuous, make_friedman
from timing import measure_time
from workloads import convert_to_array


def benchmark_scaling() -> None:
    _print_scaling(gsml_rs.RandomForestClassifier(), make_continuous(1_000_000, 20, 2, seed=40), budget_seconds=20.0)


def benchmark_regression_scaling() -> None:
    _print_scaling(gsml_rs.RandomForestRegressor(4), make_friedman(1_000_000, 20, seed=40), budget_seconds=1.0)


def _print_scaling(forest: Any, dataset: Dataset, budget_seconds: float) -> None:
    def measure_fit(row_count: int, thread_count: int) -> float:
        X, y = convert_to_array(dataset.frame[:row_count]), dataset.labels[:row_count]
        return measure_time(partial(forest.set_params(n_jobs=thread_count).fit, X, y), budget_seconds).seconds

    times = {row_count: measure_fit(row_count, 2) for row_count in (10_000, 100_000, 1_000_000)}
    print(f"speedup of 2 threads over 1, on 100,000 rows: {measure_fit(100_000, 1) / times[100_000]:.2f}x")
    for row_count in (10_000, 100_000):
        ratio = times[10 * row_count] / times[row_count]
        print(f"fit time of {10 * row_count:,} rows relative to {row_count:,}: {ratio:.1f}x")
