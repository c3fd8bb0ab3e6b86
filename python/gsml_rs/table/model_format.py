"""The formats in which a fitted model expects its columns."""

from dataclasses import replace
from typing import Any

from sklearn.base import is_regressor

from ..pipelines import get_input_categories, get_input_types, split_pipeline
from ..validation.columns import format_category, make_unique_name
from .formats import ColumnFormat, TableFormat


def get_model_format(model: Any) -> TableFormat:
    """Returns a format for each feature and for the target. A model fitted in Python provides only the types."""
    estimator = split_pipeline(model).estimator
    if estimator._schema.names is None:
        raise ValueError("the model was fitted on an array, so it has no column names to match; fit it on a data frame")
    stored, categories = getattr(model, "source_", None) or TableFormat({}), get_input_categories(model)
    columns = {
        name: replace(
            stored.columns.get(name, ColumnFormat(feature_type)), kind=feature_type, categories=categories.get(name, ())
        )
        for name, feature_type in get_input_types(model).items()
    }
    target = stored.target or make_unique_name("target", set(columns))
    target_format = stored.columns.get(target, ColumnFormat("text"))
    if is_regressor(estimator):
        columns[target] = replace(target_format, kind="number")
    else:
        classes = [format_category(label) for label in estimator.classes_.tolist()]
        columns[target] = replace(target_format, kind="text", categories=classes)
    return replace(stored, columns=columns, target=target)
