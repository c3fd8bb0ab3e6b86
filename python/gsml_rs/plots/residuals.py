"""Predicted against actual values, and residuals."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from ..validation import params
from .style import BLUE, ORANGE, prepare_axes

PREDICTION_PLOT_SIZE = (5.2, 5.0)


def plot_predictions(y_true: Any, y_pred: Any, *, max_points: int = 2500, ax: Axes | None = None) -> Axes:
    """Plots predicted against actual values, with the diagonal on which they are equal.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The actual and the predicted values.
    max_points : int, default 2500
        The maximum number of samples shown. They are evenly spaced in the order of their residuals, and include
        both extremes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    actual, predicted, title_suffix = _select_points(y_true, y_pred, max_points)
    ax = _draw_points(prepare_axes(ax, PREDICTION_PLOT_SIZE), actual, predicted)
    bounds = [min(actual.min(), predicted.min()), max(actual.max(), predicted.max())]
    # The diagonal also gives both axes the same limits.
    ax.plot(bounds, bounds, color=ORANGE, linewidth=1)
    ax.set(box_aspect=1, xlabel="actual", ylabel="predicted", title=f"Predicted against actual{title_suffix}")
    return ax


def plot_residuals(y_true: Any, y_pred: Any, *, max_points: int = 2500, ax: Axes | None = None) -> Axes:
    """Plots the residuals, `y_true - y_pred`, against the predicted values.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The actual and the predicted values.
    max_points : int, default 2500
        The maximum number of samples shown, selected as in `plot_predictions`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    actual, predicted, title_suffix = _select_points(y_true, y_pred, max_points)
    ax = _draw_points(prepare_axes(ax), predicted, actual - predicted)
    ax.axhline(0, color=ORANGE, linewidth=1)
    ax.set(xlabel="predicted", ylabel="actual \u2212 predicted", title=f"Residuals{title_suffix}")
    return ax


def _select_points(y_true: Any, y_pred: Any, max_points: int) -> tuple[NDArray[np.float64], NDArray[np.float64], str]:
    """Returns the actual and the predicted values to show, and a title suffix if samples are omitted."""
    actual, predicted = np.asarray(y_true, dtype=np.float64), np.asarray(y_pred, dtype=np.float64)
    if actual.ndim != 1 or actual.shape != predicted.shape or not len(actual):
        raise ValueError(
            f"y_true and y_pred must have shape (n_samples,) with n_samples >= 1, got {actual.shape} and "
            f"{predicted.shape}"
        )
    if len(actual) <= params.check_integer("max_points", max_points, 2):
        return actual, predicted, ""
    ranks = np.linspace(0, len(actual) - 1, max_points).round().astype(np.intp)
    indices = np.argsort(actual - predicted, kind="stable")[ranks]
    return actual[indices], predicted[indices], f": {max_points:,} of {len(actual):,} rows"


def _draw_points(ax: Axes, x: NDArray[np.float64], y: NDArray[np.float64]) -> Axes:
    ax.plot(x, y, "o", color=BLUE, markersize=3.5, markeredgewidth=0, alpha=0.35 if len(x) > 300 else 0.8)
    ax.grid(alpha=0.3)
    return ax
