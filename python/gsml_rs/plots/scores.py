"""Importances and the confusion matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.metrics import confusion_matrix

from ..pipelines import aggregate_by_input_feature, get_input_types, split_pipeline
from .style import BLUE, get_text_properties, prepare_axes, truncate_text, wrap_text


def plot_importances(
    importances: Any, names: Sequence[Any] | None = None, *, top: int = 20, ax: Axes | None = None
) -> Axes:
    """Plots feature importances as horizontal bars, in descending order.

    Parameters
    ----------
    importances : model, Bunch or array-like of shape (n_features,)
        A fitted tree, forest or pipeline; the result of `oob_permutation_importances`; or the importance values.
    names : sequence, optional
        The feature names. By default those of the model, or x0, x1, ...
    top : int, default 20
        The maximum number of features shown.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    errors, axis_label = None, "importance"
    if hasattr(importances, "importances_mean"):
        values, errors = importances.importances_mean, importances.importances_std
        axis_label = getattr(importances, "metric", "decrease in score")
    elif hasattr(importances, "predict"):
        values, axis_label = (
            aggregate_by_input_feature(importances, split_pipeline(importances).estimator.feature_importances_),
            "normalized impurity decrease",
        )
        names = list(get_input_types(importances)) if names is None else names
    else:
        values = np.asarray(importances, dtype=float)
    names = [f"x{index}" for index in range(len(values))] if names is None else list(names)
    if len(names) != len(values):
        raise ValueError(f"names must have one element for each of the {len(values)} importances, got {len(names)}")
    order = np.argsort(-values, kind="stable")[:top]
    ax = prepare_axes(ax, get_importances_size(len(order), top))
    ax.barh(range(len(order)), values[order], xerr=None if errors is None else errors[order], color=BLUE, ecolor="gray")
    ax.set_yticks(range(len(order)), [wrap_text(names[index], 28) for index in order], **get_text_properties())
    title = "Importances" if len(order) == len(values) else f"Importances: top {len(order)} of {len(values)} features"
    ax.set(ylim=(len(order) - 0.4, -0.6), xlabel=axis_label, title=title)
    return ax


def plot_confusion_matrix(y_true: Any, y_pred: Any, *, top: int = 40, ax: Axes | None = None) -> Axes:
    """Plots a confusion matrix. Each count is shaded by its fraction of the actual class.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The actual and the predicted labels.
    top : int, default 40
        The maximum number of classes shown. The most frequent are selected.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    labels, codes = np.unique(np.concatenate([np.asarray(y_true), np.asarray(y_pred)]), return_inverse=True)
    actual, predicted = codes[: len(y_true)], codes[len(y_true) :]
    class_sizes = np.bincount(actual, minlength=len(labels))
    shown_classes = np.sort(np.argsort(-class_sizes, kind="stable")[:top])
    counts = confusion_matrix(actual, predicted, labels=shown_classes)
    fractions, side_length = (
        counts / np.maximum(class_sizes[shown_classes], 1)[:, None],
        get_confusion_matrix_size(len(shown_classes)),
    )
    ax = prepare_axes(ax, (side_length, side_length))
    edges = np.arange(len(shown_classes) + 1) - 0.5
    ax.pcolormesh(edges, edges, fractions, cmap="Blues", vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    font_size = 10 if len(shown_classes) <= 10 else 7
    for row, column in zip(*counts.nonzero(), strict=True):
        color = "white" if fractions[row, column] > 0.55 else "black"
        ax.text(column, row, str(counts[row, column]), ha="center", va="center", color=color, fontsize=font_size)
    names = [truncate_text(label, 18) for label in labels[shown_classes]]
    rotation: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(
        range(len(shown_classes)), names, **get_text_properties(), **(rotation if max(map(len, names)) > 3 else {})
    )
    ax.set_yticks(range(len(shown_classes)), names, **get_text_properties())
    title = "Confusion matrix" + f": {len(shown_classes)} of {len(labels)} classes" * (len(shown_classes) < len(labels))
    ax.set(ylim=(len(shown_classes) - 0.5, -0.5), aspect="equal", xlabel="predicted", ylabel="actual", title=title)
    ax.spines[:].set_visible(False)
    return ax


def get_confusion_matrix_size(class_count: int) -> float:
    """Returns the side length of the figure, in inches."""
    return max(4.0, 2.2 + 0.25 * min(class_count, 40))


def get_importances_size(feature_count: int, top: int = 20) -> tuple[float, float]:
    return 6.4, 1.2 + 0.24 * min(feature_count, top)
