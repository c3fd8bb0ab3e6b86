"""Predicting labeled rows, for their metrics."""

from typing import Any

import numpy as np
import polars as pl

from ..validation.categories import ignore_unseen_categories
from .data import LabeledData
from .errors import SettingError
from .labels import (
    compute_class_priors,
    get_positive_index,
    match_labels,
    predict_class_indices,
    resolve_positive_label,
    select_positive_index,
)
from .metrics import MAX_DENSE_CLASSES, ClassificationPredictions, Predictions, RegressionPredictions
from .tasks import get_model_task


def format_label_notes(model: Any, predictions: Predictions) -> list[str]:
    if not isinstance(predictions, ClassificationPredictions):
        return []
    listed = ", ".join(predictions.labels[len(model.classes_) :][:10])
    return [f"These labels were not seen in training, so their rows count as errors: {listed}"] if listed else []


def evaluate_model(
    model: Any,
    data: LabeledData,
    train: LabeledData | None = None,
    *,
    positive: Any = None,
    classes: list[Any] | None = None,
) -> Predictions:
    """Predicts `data`. The baseline predicts the class frequencies or the mean of `train`, or else of `data`.

    `positive` defaults to the label that the model stores, or else to the rarer class of the baseline's rows.
    `classes` is a superset of the model's, for a fold whose training rows may lack some.
    """
    data = data.drop_zero_weight_rows()
    reference = train or data
    if get_model_task(model) == "regression":
        resolve_positive_label(data, "regression", positive)  # Rejects a positive label.
        mean = float(np.average(reference.y.cast(pl.Float64).to_numpy(), weights=reference.weights))
        actual, predicted = data.y.cast(pl.Float64).to_numpy(), model.predict(data.X).ravel()
        return RegressionPredictions(actual, predicted, mean, weights=data.weights, groups=data.groups)
    classes = classes or model.classes_.tolist()
    label_indices, labels = match_labels(data.y, classes)
    class_indices = {label: index for index, label in enumerate(classes)}
    columns = np.array([class_indices[label] for label in model.classes_.tolist()])
    predicted, probabilities = columns[predict_class_indices(model, data.X)], None
    if len(classes) <= MAX_DENSE_CLASSES:
        probabilities = np.zeros((len(predicted), len(labels)))
        with ignore_unseen_categories():  # The labels' prediction has reported them.
            probabilities[:, columns] = model.predict_proba(data.X)
    stored_index = get_positive_index(model)
    if positive is None and stored_index is not None:
        positive = classes[stored_index]
    positive_index, threshold = select_positive_index(classes, reference, positive), getattr(model, "threshold", None)
    if threshold is not None and positive_index != stored_index:
        raise SettingError("positive", f"must be {model.positive_label!r}, to which the model's threshold applies")
    priors = compute_class_priors(reference, labels)
    return ClassificationPredictions(
        label_indices,
        predicted,
        int(priors.argmax()),
        labels,
        probabilities=probabilities,
        priors=priors,
        positive_index=positive_index,
        threshold=threshold,
        is_calibrated=getattr(model, "calibration", None) is not None,
        weights=data.weights,
        groups=data.groups,
    )
