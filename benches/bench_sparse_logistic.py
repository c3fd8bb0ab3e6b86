"""Logistic regression on sparse matrices: the time to reach the optimum with L2 and L1, and the peak memory."""

import multiprocessing
import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import gsml_rs
from bench_logistic import MAX_SUBOPTIMALITY, compute_objective
from bench_memory import _measure_allocated_bytes, measure_peak_bytes
from report import Report
from sparse_workloads import SPARSE_WORKLOADS, SparseDataset, select_sparse_workloads
from timing import measure_time

TOLERANCES = (1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 3e-7, 1e-7, 1e-8, 1e-10)
# The search stops at this multiple of our time. A baseline that has not converged is reported with its last time,
# which is a lower bound.
MAX_TIME_RATIO = 30
MAX_ITERATIONS = {"lbfgs": 5000, "liblinear": 1000, "saga": 200}


def _compute_solver_objective(model: Any, dataset: SparseDataset, solver: str) -> float:
    """liblinear penalizes the intercept, so it is measured against the minimum of its own objective."""
    objective = compute_objective(model, dataset.X, dataset.labels)
    if solver != "liblinear":
        return objective
    return objective + float(np.abs(model.intercept_).sum() if model.l1_ratio else model.intercept_[0] ** 2 / 2)


def _compute_minimum(dataset: SparseDataset, l1_ratio: float, solver: str) -> float:
    X, y = dataset.X, dataset.labels
    model = gsml_rs.LogisticRegression(l1_ratio=l1_ratio, tol=1e-11, max_iter=200)
    if solver == "liblinear":
        X = sparse.hstack([X, np.ones((len(y), 1))], "csr")
        model.set_params(fit_intercept=False)
    return compute_objective(model.fit(X, y), X, y)


def _time_baseline(dataset: SparseDataset, l1_ratio: float, solver: str, max_seconds: float) -> tuple[float, bool]:
    """Returns the time at the largest tolerance that reaches the optimum, and whether any did."""
    max_objective = _compute_minimum(dataset, l1_ratio, solver) * (1 + MAX_SUBOPTIMALITY)
    for tolerance in TOLERANCES:
        model = LogisticRegression(
            l1_ratio=l1_ratio, solver=solver, tol=tolerance, max_iter=MAX_ITERATIONS[solver], random_state=0
        )
        seconds = measure_time(partial(model.fit, dataset.X, dataset.labels), 0.15, 0).seconds
        if _compute_solver_objective(model, dataset, solver) <= max_objective:
            return seconds, True
        if seconds > max_seconds or model.n_iter_.max() >= model.max_iter:
            break
    return seconds, False


def _measure_relative_memory(name: str, l1_ratio: float, thread_count: int) -> float:
    """Returns the peak memory of a fit beyond the model, as a multiple of the matrix. Runs in a new process."""
    X, labels, _ = SPARSE_WORKLOADS[name]()
    model = gsml_rs.LogisticRegression(l1_ratio=l1_ratio, n_jobs=thread_count)
    model.fit(X[:200], labels[:200])  # Excludes lazy imports.
    _measure_allocated_bytes()  # Returns the generator's freed memory to the system.
    peak_bytes = measure_peak_bytes(lambda: model.fit(X, labels))
    return (peak_bytes - model.coef_.nbytes) / (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)


def benchmark_sparse_logistic(name_filters: list[str], thread_count: int, report: Report) -> None:
    """gsml_rs runs at its default tolerance, and each baseline at the largest one that reaches the optimum."""
    for name, generate_dataset in select_sparse_workloads(name_filters).items():
        dataset = generate_dataset()
        for penalty, l1_ratio in {"L2": 0.0, "L1": 1.0}.items():
            model = gsml_rs.LogisticRegression(l1_ratio=l1_ratio, n_jobs=thread_count)
            gsml_seconds, baseline_seconds = measure_time(partial(model.fit, dataset.X, dataset.labels)).seconds, {}
            solvers = ["liblinear"] * (len(model.classes_) == 2) + ["lbfgs"] * (penalty == "L2") + ["saga"]
            with warnings.catch_warnings(action="ignore"):
                minimum = _compute_minimum(dataset, l1_ratio, "auto")
                for solver in solvers:
                    max_seconds = min([MAX_TIME_RATIO * gsml_seconds, *baseline_seconds.values()])
                    seconds, is_converged = _time_baseline(dataset, l1_ratio, solver, max_seconds)
                    baseline_seconds[solver if is_converged else f"{solver} (not converged)"] = seconds
            suboptimality = compute_objective(model, dataset.X, dataset.labels) / minimum - 1
            assert suboptimality <= MAX_SUBOPTIMALITY, f"{name} {penalty}: relative suboptimality {suboptimality:.1e}"
            report.add_result(f"sparse logistic {penalty}", name, gsml_seconds, baseline_seconds)
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                ratio = pool.apply(_measure_relative_memory, (name, l1_ratio, thread_count))
            print(f"{name:28} suboptimality {suboptimality:+.1e}; peak memory beyond the model {ratio:.1f}x the matrix")
