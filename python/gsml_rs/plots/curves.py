"""Loss by iteration, accuracy by depth, and out-of-bag accuracy by number of trees."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.base import clone, is_regressor

from ..pipelines import apply_transformers, split_pipeline
from .style import BLUE, ORANGE, prepare_axes


def _label_axes(ax: Axes, title: str, xlabel: str, ylabel: str) -> Axes:
    ax.set(title=title, xlabel=xlabel, ylabel=ylabel)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.grid(axis="y", alpha=0.3)
    return ax


def _get_score_name(model: Any) -> str:
    return "R²" if is_regressor(model) else "accuracy"


def _plot_round_losses(model: Any, ax: Axes) -> Axes:
    ax.plot(model.train_losses_, color=ORANGE, label="training set")
    if len(model.validation_losses_):
        ax.plot(model.validation_losses_, color=BLUE, label="validation set")
    ax.legend(frameon=False)
    return _label_axes(ax, "Loss by round", "round", model._fitted_criterion.replace("_", " "))


def plot_loss_curve(model: Any, *, ax: Axes | None = None) -> Axes:
    """Plots the loss of a logistic regression by iteration, or that of a boosted model by round.

    Parameters
    ----------
    model : estimator or Pipeline
        A fitted logistic regression or boosted model, or a pipeline that ends in one.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    classifier = split_pipeline(model).estimator
    if hasattr(classifier, "train_losses_"):
        return _plot_round_losses(classifier, prepare_axes(ax))
    if not hasattr(classifier, "losses_"):
        raise TypeError(f"model must have a loss curve (losses_), got {type(classifier).__name__}")
    ax = prepare_axes(ax)
    ax.plot(classifier.losses_, color=BLUE, marker="o" if len(classifier.losses_) < 60 else "", markersize=3)
    is_gradient_descent = classifier.solver == "gd"
    return _label_axes(
        ax,
        "Loss",
        "epoch" if is_gradient_descent else "iteration",
        "cross-entropy" + " with penalty" * (not is_gradient_descent),
    )


def plot_accuracy_by_depth(
    model: Any,
    X_train: Any,
    y_train: Any,
    X_test: Any,
    y_test: Any,
    *,
    depths: Iterable[int] = (1, 2, 3, 4, 6, 8, 12, 16, 24),
    ax: Axes | None = None,
) -> Axes:
    """Plots training and test accuracy against `max_depth`, refitting a clone of the model at each depth.

    For a regressor, it plots R^2.

    Parameters
    ----------
    model : estimator or Pipeline
        A tree, a forest, or a pipeline that ends in one. It is not modified.
    X_train, y_train : array-like or data frame
        The training samples and their targets.
    X_test, y_test : array-like or data frame
        The test samples and their targets.
    depths : iterable of int, default (1, 2, 3, 4, 6, 8, 12, 16, 24)
        The values of `max_depth`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    depths, scores = list(depths), []
    depth_params = [name for name in model.get_params() if name.split("__")[-1] == "max_depth"]
    if not depth_params:
        raise TypeError(f"model must have a max_depth parameter, got {type(model).__name__}")
    for depth in depths:
        fitted = clone(model).set_params(**{depth_params[0]: depth}).fit(X_train, y_train)
        scores.append((fitted.score(X_train, y_train), fitted.score(X_test, y_test)))
    ax = prepare_axes(ax)
    for accuracies, color, label in zip(
        np.transpose(scores), (ORANGE, BLUE), ("training set", "test set"), strict=True
    ):
        ax.plot(depths, accuracies, color=color, marker="o", markersize=4, label=label)
    ax.legend(frameon=False)
    metric = _get_score_name(model)
    return _label_axes(ax, f"{metric.capitalize()} by depth", "max_depth", metric)


def plot_oob_accuracy(model: Any, X: Any, y: Any, sample_weight: Any = None, *, ax: Axes | None = None) -> Axes:
    """Plots the out-of-bag accuracy of a forest against the number of trees, without refitting.

    For a regressor, it plots R^2.

    Parameters
    ----------
    model : forest or Pipeline
        A forest fitted with `bootstrap=True`, or a pipeline that ends in one.
    X : array-like or data frame of shape (n_samples, n_features)
        The training samples, in their original order. Any other data raises a `ValueError`.
    y : array-like of shape (n_samples,)
        The training targets.
    sample_weight : array-like of shape (n_samples,), optional
        The weights passed to `fit`. Required only after `load`, because a model file does not store them.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    forest = split_pipeline(model).estimator
    if not hasattr(forest, "_compute_oob_result"):
        raise TypeError(f"model must be a random forest to have out-of-bag samples, got {type(forest).__name__}")
    blocks, targets = forest._encode_training_data(apply_transformers(model, X), y, sample_weight)
    tree_counts = np.unique(np.geomspace(1, len(forest._trees), 16).round().astype(int)).tolist()
    scores = [forest._compute_oob_result(blocks, targets, tree_count).score for tree_count in tree_counts]
    ax = prepare_axes(ax)
    ax.plot(tree_counts, scores, "o-", color=BLUE, markersize=3)
    metric = _get_score_name(forest)
    return _label_axes(ax, f"Out-of-bag {metric} by number of trees", "trees", metric)
