"""Validation of a boosted model that was read from a file."""

import numpy as np

from ..estimators.boosting import BaseGradientBoosting
from .errors import check_field


def check_boosted_model(model: BaseGradientBoosting) -> None:
    """The native constructor has checked the base scores and the number of trees."""
    trees = model._trees
    check_field(trees.base_scores is not None, "base_scores", "a list of floats")
    expected_link = model._get_link(model._fitted_criterion, getattr(model, model._TARGET_ATTRIBUTE))
    check_field(trees.link == expected_link, "link", f"{expected_link!r}, got {trees.link!r}")
    for field, losses in {"train_losses": model.train_losses_, "validation_losses": model.validation_losses_}.items():
        check_field(losses.dtype == np.float64 and losses.ndim == 1, field, "a one-dimensional float64 array")
    check_field(
        len(model.train_losses_) == model.n_estimators_ + 1, "train_losses", f"of length {model.n_estimators_ + 1}"
    )
