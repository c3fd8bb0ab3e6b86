"""Resolving the parameters of logistic regression, and running its native solvers."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from .. import _native
from ..validation import Blocks, Targets, params

DEFAULT_TOL = 1e-8
DEFAULT_GD_MAX_ITER = 5000
DEFAULT_AUTO_MAX_ITER = 10_000
SOLVER_NAMES = (
    *("auto", "gd", "lbfgs", "liblinear", "newton-cd", "newton-cd-gram"),
    *("newton-cg", "newton-cholesky", "sag", "saga"),
)
ALGORITHM_NAMES = ("gd", "lbfgs", "newton-cg", "newton-cd")

# By the termination reason that the native solver returns.
_CONVERGENCE_MESSAGES = {
    "separable": "the classes are perfectly separable, so without a penalty there is no optimum and the scale of the "
    "coefficients is arbitrary; use a finite C or a positive alpha",
    "max_iterations": "the solver reached max_iter before converging; increase max_iter or the penalty",
    "line_search_failed": "the solver reached the limit of float64 precision before converging, which "
    "happens with nearly collinear features; increase the penalty or remove such features",
}
_GD_REMEDY = "scale the features to [0, 1], decrease learning_rate, or use solver='auto'"
# Squaring a tolerance does not take it below this, which the gradient resolves in float64.
_MIN_SQUARED_TOLERANCE = 1e-18


class SolverParams(NamedTuple):
    """The native code reads the fields by name."""

    fit_intercept: bool
    max_iterations: int
    initial_coefficients: NDArray[np.float64] | None
    thread_count: int
    progress_callback: Callable[[int], None] | None = None


class Solution(NamedTuple):
    coefficients: NDArray[np.float64]
    """One row per output: the coefficients, then the intercept."""
    losses: NDArray[np.float64]
    feature_means: NDArray[np.float64]
    iteration_count: int
    algorithm: str
    termination_reason: str


def is_sklearn_placeholder(value: Any) -> bool:
    """Whether `value` is the default that scikit-learn's `get_params` returns for a deprecated parameter."""
    return isinstance(value, str) and value == "deprecated"


def resolve_inverse_strength(C: Any, alpha: Any) -> float:
    """Returns the value of C that `C` or `alpha` specifies."""
    strength = params.check_real("alpha", alpha)
    if is_sklearn_placeholder(C):
        C = 1.0
    if not params.is_real(C) or not 0 < C <= math.inf:
        raise params.make_parameter_error("C", "a number > 0, or inf for no penalty", C)
    if strength == 1:
        return float(C)
    if C != 1:
        raise ValueError(f"set either alpha or C (alpha is 1 / C), not both; got alpha={alpha!r} and C={C!r}")
    return 1 / strength if strength else math.inf


def run_gradient_descent(
    blocks: Blocks, targets: Targets, solver_params: SolverParams, learning_rate: float
) -> Solution:
    result = _native.fit_gradient_descent(blocks, targets, solver_params, learning_rate)
    losses = result["losses"]
    if not (np.isfinite(losses).all() and np.isfinite(result["coefficients"]).all()):
        raise ValueError(f"gradient descent overflowed; {_GD_REMEDY}")
    final_losses = losses[-max(10, len(losses) // 10) :]
    if len(losses) and (losses[-1] > losses[0] + 1e-9 or (np.diff(final_losses) > 1e-9).any()):
        warnings.warn(f"the loss is not decreasing monotonically; {_GD_REMEDY}", ConvergenceWarning, stacklevel=3)
    return Solution(result["coefficients"], losses, result["feature_means"], len(losses), "gd", "max_iterations")


def minimize_objective(
    blocks: Blocks, targets: Targets, solver_params: SolverParams, *, C: float, l1_ratio: float, tolerance: float
) -> Solution:
    if math.isinf(C):  # The error of the coefficients is about the square root of that of the objective.
        tolerance = min(tolerance, max(tolerance * tolerance, _MIN_SQUARED_TOLERANCE))
    result, algorithm, reason = _native.fit_logistic(blocks, targets, solver_params, C, l1_ratio, tolerance)
    if not np.isfinite(result["coefficients"]).all():
        raise ValueError("a coefficient is too large for float64; rescale the features or increase the penalty")
    if reason in _CONVERGENCE_MESSAGES:
        warnings.warn(_CONVERGENCE_MESSAGES[reason], ConvergenceWarning, stacklevel=3)
    losses = result["losses"]
    return Solution(result["coefficients"], losses, result["feature_means"], len(losses) - 1, algorithm, reason)
