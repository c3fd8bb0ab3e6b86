"""Logistic regression: the time to convergence, and gradient descent against a NumPy implementation."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import gsml_rs
from environment import import_optional
from report import Report
from timing import measure_time
from workloads import Workload

# A solver has converged when its objective is within this relative distance of the best one.
MAX_SUBOPTIMALITY = 1e-6
TOLERANCES = (1e-3, 1e-4, 1e-5, 1e-6, 1e-7, 1e-8, 1e-10)
# With more coefficients, newton-cholesky takes many minutes.
MAX_NEWTON_COEFFICIENTS = 6000


def compute_objective(model: Any, X: np.ndarray, y: np.ndarray) -> float:
    logits = X @ model.coef_.T + model.intercept_
    if logits.shape[1] == 1:
        logits = np.hstack([np.zeros_like(logits), logits])
    l1_ratio = getattr(model, "l1_ratio", None) or 0.0
    penalty = l1_ratio * np.abs(model.coef_).sum() + (1 - l1_ratio) * (model.coef_**2).sum() / 2
    return float((logsumexp(logits, axis=1) - logits[np.arange(len(y)), y]).sum() + penalty)


def _fit_model(make_model: Callable[..., Any], X: np.ndarray, y: np.ndarray, **params: Any) -> Any:
    return make_model(**params).fit(X, y)


def benchmark_logistic(name: str, workload: Workload, thread_count: int, report: Report) -> None:
    """Time each baseline at the largest tolerance that reaches `MAX_SUBOPTIMALITY`."""
    frame, y = workload.load_dataset()
    baselines = {
        "newton-cholesky": partial(LogisticRegression, solver="newton-cholesky", max_iter=200),
        "lbfgs": partial(LogisticRegression, max_iter=2000),
    }
    if intelex := import_optional("sklearnex.linear_model"):
        try:
            intelex.LogisticRegression()
            baselines["intelex"] = partial(intelex.LogisticRegression, max_iter=2000)
        except TypeError as error:
            print(f"{name:28} intelex is excluded, because it does not support this scikit-learn version: {error}")
    X_raw = np.ascontiguousarray(pd.get_dummies(frame.fillna(frame.mean(numeric_only=True))), dtype=np.float64)
    n_outputs = y.max() + 1 if y.max() > 1 else 1
    if X_raw.shape[1] * n_outputs > MAX_NEWTON_COEFFICIENTS:
        del baselines["newton-cholesky"]
    std = X_raw.std(axis=0)
    X_scaled = (X_raw - X_raw.mean(axis=0)) / np.where(std > 0, std, 1)
    for scaling, X in {"raw": X_raw, "scaled": X_scaled}.items():
        gsml_seconds, gsml_model = measure_time(
            partial(_fit_model, gsml_rs.LogisticRegression, X, y, n_jobs=thread_count)
        )
        gsml_objective, baseline_times = compute_objective(gsml_model, X, y), {}
        with warnings.catch_warnings(action="ignore"):
            reference_objective = compute_objective(_fit_model(next(iter(baselines.values())), X, y, tol=1e-12), X, y)
            max_objective = min(reference_objective, gsml_objective) * (1 + MAX_SUBOPTIMALITY)
            for solver, make_model in baselines.items():
                for tolerance in TOLERANCES:
                    seconds, model = measure_time(partial(_fit_model, make_model, X, y, tol=tolerance), 0.15)
                    if compute_objective(model, X, y) <= max_objective:
                        baseline_times[solver] = seconds
                        break
                    if np.max(model.n_iter_) >= model.max_iter or seconds > min(
                        baseline_times.values(), default=np.inf
                    ):
                        break
        label, suboptimality = f"{name} {scaling}", gsml_objective / reference_objective - 1
        print(f"{label:28} relative suboptimality {suboptimality:+.1e} after {gsml_model.n_iter_[0]} iterations")
        if baseline_times:
            report.add_result(f"logistic {scaling}", name, gsml_seconds, baseline_times)
        else:
            print(f"{label:28} no baseline converged; gsml_rs {gsml_seconds:.3g}")


def run_numpy_gradient_descent(X: np.ndarray, y: np.ndarray, n_epochs: int) -> list[float]:
    """Return the loss per epoch. In-place operations on a (classes, rows) layout are fastest in NumPy."""
    design_matrix = np.vstack([X.T, np.ones(len(X))])
    coefficients, losses = np.zeros((y.max() + 1, len(design_matrix))), []
    true_class_indices = y * len(y) + np.arange(len(y))
    for _ in range(n_epochs):
        probabilities = coefficients @ design_matrix
        probabilities -= probabilities.max(axis=0)
        np.exp(probabilities, out=probabilities)
        probabilities /= probabilities.sum(axis=0)
        flat_probabilities = probabilities.ravel()
        losses.append(-np.log(flat_probabilities[true_class_indices] + 1e-12).mean())
        flat_probabilities[true_class_indices] -= 1
        coefficients -= probabilities @ design_matrix.T / len(y)
    return losses


def benchmark_gradient_descent(thread_count: int, report: Report) -> None:
    def compare_with_numpy(name: str, X: np.ndarray, y: np.ndarray, n_epochs: int) -> None:
        model = gsml_rs.LogisticRegression(solver="gd", max_iter=n_epochs, n_jobs=thread_count)
        gsml_seconds = measure_time(partial(model.fit, X, y)).seconds
        numpy_seconds, expected_losses = measure_time(partial(run_numpy_gradient_descent, X, y, n_epochs))
        np.testing.assert_allclose(model.losses_, expected_losses, rtol=1e-9)
        report.add_result("descent", name, gsml_seconds, {"numpy": numpy_seconds})

    X, y = load_iris(return_X_y=True)
    compare_with_numpy("iris", X / 8, y, n_epochs=5000)
    rng = np.random.default_rng(0)
    compare_with_numpy("100000x50", rng.random((100_000, 50)) / 4, rng.integers(0, 3, 100_000), n_epochs=100)
