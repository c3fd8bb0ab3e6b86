"""The plots at the end of the HTML report, which are for the modeller."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from sklearn.base import clone

from .. import plots
from ..estimators.decision import unwrap_model
from ..evaluation.metrics import ClassificationPredictions
from ..evaluation.results import TrainingResult
from ..pipelines import split_pipeline
from ..plots.scores import get_confusion_matrix_size
from ..plots.tree import draw_tree, get_tree_size
from .html import Plot

_MAX_PLOTTED_DEPTH = 3


def _has_independent_trees(estimator: Any) -> bool:
    """A tree of a boosted model predicts only a correction, and the model's size is not determined by its depth."""
    return hasattr(estimator, "_trees") and estimator._trees.base_scores is None


def make_confusion_plot(predictions: ClassificationPredictions) -> Plot:
    is_same_type = len({type(label) for label in predictions.labels}) == 1
    labels = np.array([label if is_same_type else str(label) for label in predictions.labels])
    side_length = get_confusion_matrix_size(len(labels))
    draw = partial(plots.plot_confusion_matrix, labels[predictions.actual], labels[predictions.predicted])
    return Plot(draw, (side_length, side_length))


def make_training_plots(result: TrainingResult) -> list[Plot]:
    model = unwrap_model(result.model)
    estimator, training_plots = split_pipeline(model).estimator, []
    if getattr(estimator, "bootstrap", False):
        training_plots.append(Plot(partial(plots.plot_oob_accuracy, model, *result.train)))
    if _has_independent_trees(estimator):
        training_plots.append(_make_depth_plot(model, result))
    return training_plots


def _make_depth_plot(model: Any, result: TrainingResult) -> Plot:
    unfitted, y_train, y_test = clone(model), result.train.y, result.test.y
    if result.predictions.task == "classification":
        # The labels of the training file and the test file may differ in type.
        y_train, y_test = y_train.cast(pl.String), y_test.cast(pl.String)
        if isinstance(class_weight := unfitted.class_weight, dict):
            unfitted.set_params(class_weight={str(label): weight for label, weight in class_weight.items()})
    caption = "Refitted without the row weights." * (result.train.weights is not None)
    draw = partial(plots.plot_accuracy_by_depth, unfitted, result.train.X, y_train, result.test.X, y_test)
    return Plot(draw, caption=caption)


def make_model_plots(model: Any, identifiers: set[str]) -> list[Plot]:
    """Returns the loss curve of a linear model, or the top of the first tree."""
    estimator = split_pipeline(model).estimator
    if hasattr(estimator, "losses_"):
        return [Plot(partial(plots.plot_loss_curve, model))]
    if not _has_independent_trees(estimator):
        return []
    tree = getattr(estimator, "estimators_", [estimator])[0]

    def draw_first_tree(ax: Any) -> None:
        draw_tree(tree, _MAX_PLOTTED_DEPTH, ax, redacted_features=identifiers)
        if tree is not estimator:
            ax.set_title(ax.get_title().replace("Tree", f"One of the {len(estimator.estimators_)} trees"))

    return [Plot(draw_first_tree, get_tree_size(min(_MAX_PLOTTED_DEPTH, tree.get_depth())))]
