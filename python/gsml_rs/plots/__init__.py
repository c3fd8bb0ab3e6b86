"""Plots with matplotlib. Each function draws on `ax`, or on a new figure, and returns the Axes."""

from ..extras import require_optional_dependency

require_optional_dependency("matplotlib", "plot")

from .curves import plot_accuracy_by_depth, plot_loss_curve, plot_oob_accuracy  # noqa: E402
from .residuals import plot_predictions, plot_residuals  # noqa: E402
from .scores import plot_confusion_matrix, plot_importances  # noqa: E402
from .tree import plot_tree  # noqa: E402

__all__ = [
    "plot_accuracy_by_depth",
    "plot_confusion_matrix",
    "plot_importances",
    "plot_loss_curve",
    "plot_oob_accuracy",
    "plot_predictions",
    "plot_residuals",
    "plot_tree",
]
