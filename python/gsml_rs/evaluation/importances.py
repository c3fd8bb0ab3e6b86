"""Feature importances in terms of a model's input features."""

from typing import Any, Literal, NamedTuple

import numpy as np

from ..pipelines import aggregate_by_input_feature, compute_feature_contributions, get_input_types, split_pipeline
from .data import LabeledData
from .labels import predict_class_indices
from .tasks import get_model_task

ImportanceMethod = Literal["contribution", "oob_accuracy", "oob_squared_error", "impurity", "prediction_change"]

# The approximate number of rows that importances are averaged over; for a forest, per tree.
_MAX_SAMPLE_ROWS = 20_000


class Importances(NamedTuple):
    method: ImportanceMethod
    values: dict[str, float]


def compute_impurity_importances(model: Any) -> dict[str, float]:
    importances = aggregate_by_input_feature(model, split_pipeline(model).estimator.feature_importances_)
    return dict(zip(get_input_types(model), importances.tolist(), strict=True))


def compute_importances(model: Any, training_data: LabeledData, seed: int) -> Importances:
    """Uses mean absolute contributions for a linear model, out-of-bag permutation if possible, or else impurity."""
    (X, y), estimator, names = training_data, split_pipeline(model).estimator, list(get_input_types(model))
    if hasattr(estimator, "coef_"):
        sample = X.gather_every(1 + len(X) // _MAX_SAMPLE_ROWS)
        values = np.abs(compute_feature_contributions(model, sample, predict_class_indices(model, sample))).mean(axis=0)
        return Importances("contribution", dict(zip(names, values.tolist(), strict=True)))
    if getattr(estimator, "bootstrap", False) and len(X) > 2:
        result = estimator.oob_permutation_importances(X, y, random_state=seed, max_rows=_MAX_SAMPLE_ROWS)
        method: ImportanceMethod = "oob_squared_error" if get_model_task(model) == "regression" else "oob_accuracy"
        return Importances(method, dict(zip(names, result.importances_mean.tolist(), strict=True)))
    return Importances("impurity", compute_impurity_importances(model))
