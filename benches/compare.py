"""Benchmarks gsml_rs against other libraries, with equal thread counts. A ratio above 1 means gsml_rs is better."""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

import joblib
import threadpoolctl

from baselines import FOREST_BASELINES
from bench_boosting import BOOSTING_METRICS, benchmark_boosting, benchmark_boosting_memory
from bench_boosting_accuracy import benchmark_boosting_accuracy
from bench_categorical import benchmark_categorical_fit
from bench_cli import benchmark_cli
from bench_explain import benchmark_explanations
from bench_forest import benchmark_forest
from bench_interfaces import benchmark_interfaces
from bench_logistic import benchmark_gradient_descent, benchmark_logistic
from bench_memory import benchmark_memory
from bench_preprocessing import benchmark_transformers
from bench_regression import REGRESSION_METRICS, benchmark_regression
from bench_scaling import benchmark_regression_scaling, benchmark_scaling
from bench_serialization import benchmark_serialization
from bench_sparse import benchmark_sparse
from bench_sparse_logistic import benchmark_sparse_logistic
from boosting_workloads import ACCURACY_SUITES, SPEED_SUITES, select_boosting_workloads
from environment import print_environment
from regression_baselines import QUANTILE_BASELINES
from regression_workloads import select_regression_workloads
from report import Report
from workloads import SUITES, select_workloads

BENCHMARKS = [
    "forest",
    "regression",
    "logistic",
    "explain",
    "sparse",
    "boosting",
    "boosting-accuracy",
    "boosting-memory",
    "descent",
    "transformers",
    "sparse-logistic",
    "files",
    "text",
    "frames",
    "command",
    "scaling",
    "memory",
    "regression-scaling",
    "regression-memory",
]
BASELINES = [*FOREST_BASELINES, *QUANTILE_BASELINES, "onnx"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "benchmarks", nargs="*", default=BENCHMARKS[:6], choices=BENCHMARKS, help="default: the first six"
    )
    parser.add_argument("--data", type=Path, help="a directory of CSV files whose last column is the class label")
    parser.add_argument("--sets", nargs="*", default=["core"], choices=SUITES, help="the built-in workload suites")
    parser.add_argument("--only", nargs="+", default=[], help="run only workloads whose names contain these substrings")
    parser.add_argument(
        "--peers", nargs="+", default=BASELINES, choices=BASELINES, help="the baselines for `forest` and `regression`"
    )
    parser.add_argument(
        "--metrics",
        nargs="+",
        default=REGRESSION_METRICS,
        choices=REGRESSION_METRICS,
        help="the metrics for `regression`",
    )
    parser.add_argument("--boosting-metrics", nargs="+", default=BOOSTING_METRICS, choices=BOOSTING_METRICS)
    parser.add_argument("--catboost-cache", type=Path, help="a JSON file that stores CatBoost's results for later runs")
    parser.add_argument("--trees", type=int, help="the tree count of every forest; default: set by each workload")
    parser.add_argument("--threads", type=int, default=joblib.cpu_count(), help="default: all available CPUs")
    parser.add_argument("--csv", type=Path, help="also append each comparison to this file")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    report, thread_count = Report(arguments.csv), arguments.threads
    print_environment(thread_count)
    workload_benchmarks = {
        "forest": partial(benchmark_forest, baseline_names=arguments.peers),
        "logistic": benchmark_logistic,
        "explain": benchmark_explanations,
        "boosting": partial(benchmark_boosting, metrics=arguments.boosting_metrics),
        "boosting-accuracy": partial(benchmark_boosting_accuracy, cache_path=arguments.catboost_cache),
        "boosting-memory": benchmark_boosting_memory,
        "files": benchmark_serialization,
        "text": benchmark_categorical_fit,
        "frames": benchmark_interfaces,
        "memory": benchmark_memory,
        "regression": partial(benchmark_regression, baseline_names=arguments.peers, metrics=arguments.metrics),
        "regression-memory": benchmark_memory,
    }
    standalone_benchmarks = {
        "sparse": partial(benchmark_sparse, arguments.only, arguments.trees, thread_count, report),
        "descent": partial(benchmark_gradient_descent, thread_count, report),
        "transformers": partial(benchmark_transformers, report),
        "command": partial(benchmark_cli, thread_count, report),
        "sparse-logistic": partial(benchmark_sparse_logistic, arguments.only, thread_count, report),
        "scaling": benchmark_scaling,
        "regression-scaling": benchmark_regression_scaling,
    }
    with threadpoolctl.threadpool_limits(thread_count):
        for benchmark in arguments.benchmarks:
            if benchmark in standalone_benchmarks:
                standalone_benchmarks[benchmark]()
                continue
            if benchmark.startswith("regression"):
                workloads = select_regression_workloads(arguments.sets, arguments.only)
            elif benchmark.startswith("boosting"):
                suites = ACCURACY_SUITES if benchmark == "boosting-accuracy" else SPEED_SUITES
                workloads = select_boosting_workloads(suites, arguments.sets, arguments.data, arguments.only)
            else:
                workloads = select_workloads(arguments.sets, arguments.data, arguments.only)
            for name, workload in workloads.items():
                workload = replace(workload, n_estimators=arguments.trees or workload.n_estimators)
                workload_benchmarks[benchmark](name, workload, thread_count, report)
    report.print_summary()


if __name__ == "__main__":
    main()
