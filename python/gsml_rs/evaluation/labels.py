"""Matching labels to a model's classes, and selecting the positive class."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..validation import encode_labels
from ..validation.categories import normalize_name
from ..validation.columns import format_category
from .data import LabeledData
from .errors import SettingError
from .tasks import Task

_MAX_UNKNOWN_LABELS = 1000


def match_labels(y: pl.Series, classes: list[Any]) -> tuple[NDArray[np.intp], list[Any]]:
    """Returns each row's label index, and the labels: `classes`, followed by any others in `y`."""
    distinct = y.unique()
    indices = {format_category(label): index for index, label in enumerate(classes)}
    names = list(map(format_category, distinct.to_list()))
    unknown_labels = sorted(set(names) - set(indices))
    if len(unknown_labels) > _MAX_UNKNOWN_LABELS:
        raise ValueError(f"the target has {len(unknown_labels):,} labels not seen in training; check --target")
    indices |= {name: index for index, name in enumerate(unknown_labels, len(classes))}
    codes = y.alias("").replace_strict(distinct, [indices[name] for name in names], return_dtype=pl.Int64)
    return codes.to_numpy().astype(np.intp), classes + unknown_labels


def compute_class_priors(data: LabeledData, labels: list[Any]) -> NDArray[np.float64]:
    """Returns each label's weighted fraction of the rows."""
    totals = np.bincount(match_labels(data.y, labels)[0], data.weights, len(labels))
    return np.asarray(totals / totals.sum(), np.float64)


def select_positive_index(classes: list[Any], data: LabeledData, positive: Any = None) -> int | None:
    """Finds `positive` among two classes. The default is the class with fewer rows in `data`; on a tie, the second."""
    if positive is None and len(classes) != 2:
        return None
    if len(classes) != 2:
        raise SettingError("positive", f"requires 2 classes, but the target has {len(classes):,}")
    if positive is None:
        counts = np.bincount(match_labels(data.y, classes)[0], minlength=2)
        return int(counts[1] <= counts[0])
    return find_positive_index(classes, positive)


def find_positive_index(classes: list[Any], positive: Any) -> int:
    for normalize in (str, normalize_name):
        names = [normalize(format_category(label)) for label in classes]
        if names.count(name := normalize(format_category(positive))) == 1:
            return names.index(name)
    raise SettingError("positive", f"must be {classes[0]!r} or {classes[1]!r}, got {positive!r}")


def resolve_positive_label(data: LabeledData, task: Task, positive: Any) -> Any:
    """Returns the positive label as it occurs in `data`; None unless there are two classes."""
    if task == "regression":
        if positive is not None:
            raise SettingError("positive", "applies only to classification, but the task is regression")
        return None
    classes = encode_labels(data.y)[0].tolist()
    index = select_positive_index(classes, data, positive)
    return None if index is None else classes[index]


def get_positive_index(model: Any) -> int | None:
    """Returns the index in `classes_` of the positive label that `model` stores, if any.

    A `DecisionModel` has one, and so has every model of two classes that `gsml train` saves.
    """
    index = getattr(model, "positive_index", None)
    return getattr(getattr(model, "source_", None), "positive_index", None) if index is None else index


def predict_class_indices(model: Any, X: pl.DataFrame) -> NDArray[np.intp]:
    """Returns each row's predicted class as an index into `classes_`."""
    predicted = model.predict(X)
    if predicted.dtype != object:
        return np.asarray(np.searchsorted(model.classes_, predicted))
    indices = {label: index for index, label in enumerate(model.classes_)}
    return np.fromiter(map(indices.__getitem__, predicted), np.intp, len(predicted))
