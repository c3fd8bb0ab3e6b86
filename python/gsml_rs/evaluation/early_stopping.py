"""Early stopping on the latest rows, in place of boosting's random validation split."""

from typing import Any

import numpy as np
from sklearn.base import clone

from ..estimators import boosting_defaults
from ..validation.categories import ignore_unseen_categories
from .data import LabeledData
from .errors import SettingError
from .splits import HoldoutSplit, split_holdout
from .tasks import get_model_task


def _split_latest_rows(model: Any, data: LabeledData) -> HoldoutSplit | None:
    """Returns None if the rows, times, groups or classes are too few to validate on."""
    if len(data.y) < boosting_defaults.MIN_SPLIT_ROW_COUNT:
        return None
    try:
        train, validation = split_holdout(data, model._resolve_validation_fraction(len(data.y)), seed=0)
    except SettingError:
        return None
    if get_model_task(model) == "classification":
        # No number of rounds predicts a class that the earlier rows lack.
        validation = validation.take_rows(np.flatnonzero(validation.y.is_in(train.y.unique().implode())))
    return HoldoutSplit(train, validation) if len(validation.y) and train.y.n_unique() > 1 else None


def fix_round_count(model: Any, data: LabeledData) -> None:
    """Replaces the early stopping of an unfitted `model` by the round count that is best on the latest rows."""
    if model.early_stopping not in (True, "auto") or model.n_iter_no_change is None:
        return
    if split := _split_latest_rows(model, data):
        train, validation = split
        with ignore_unseen_categories():
            fitted = clone(model).fit(
                *train, train.weights, X_val=validation.X, y_val=validation.y, sample_weight_val=validation.weights
            )
        round_count = max(1, round(fitted.n_estimators_ * boosting_defaults.REFIT_ROUND_FACTOR))
        model.set_params(n_estimators=min(round_count, model.n_estimators or round_count))
    model.set_params(early_stopping=False)
