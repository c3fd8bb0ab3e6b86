"""Inspecting a classifier or regressor, or a pipeline that ends in one, in terms of its input features."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from .estimators.base import BaseModel
from .estimators.decision import unwrap_model
from .lazy_imports import is_pipeline, is_standard_scaler
from .preprocessing import BaseFrameTransformer
from .preprocessing.base import DummySource
from .validation.columns import FeatureType


class PipelineParts(NamedTuple):
    transformers: list[Any]
    """Each is a `BaseFrameTransformer` or a `StandardScaler`."""
    estimator: Any


def split_pipeline(model: Any) -> PipelineParts:
    """Flattens nested pipelines and returns snapshots of their parts. Raises unless the estimator is fitted."""
    parts, stack = [], [unwrap_model(model)]
    while stack:
        part = stack.pop()
        if is_pipeline(part):
            stack += [step for _, step in reversed(part.steps)]
        elif part not in (None, "passthrough"):
            parts.append(part)
    for part in parts:
        if is_standard_scaler(part) and part is not parts[-1]:
            check_is_fitted(part)
        elif not isinstance(part, BaseModel if part is parts[-1] else BaseFrameTransformer):
            raise TypeError(
                "model must be a gsml_rs classifier or regressor, or a pipeline of gsml_rs transformers that ends in "
                f"one, got {type(part).__name__}"
            )
    parts = [part if is_standard_scaler(part) else part._get_snapshot() for part in parts]
    if parts[-1]._get_fitted_schema().names is None:
        _restore_feature_names(parts[:-1], parts[-1])
    return PipelineParts(parts[:-1], parts[-1])


def _restore_feature_names(transformers: list[Any], snapshot: BaseModel) -> None:
    """Names the features of an estimator that was fitted on a transformer's array or sparse matrix."""
    if named := [transformer for transformer in transformers if hasattr(transformer, "feature_names_in_")]:
        names = tuple(named[-1].get_feature_names_out())
        if len(names) != snapshot._schema.n_features:
            raise ValueError(
                f"the transformers return {len(names)} features, but the estimator has {snapshot._schema.n_features}"
            )
        snapshot.__dict__ = vars(snapshot) | {"_schema": replace(snapshot._schema, names=names)}


def _select_frame_transformers(transformers: list[Any]) -> list[BaseFrameTransformer]:
    return [transformer for transformer in transformers if isinstance(transformer, BaseFrameTransformer)]


def _check_step_columns(steps: list[Any]) -> None:
    """Raises unless each step receives its training columns. Steps that were fitted separately may not."""
    names, width = None, steps[0].n_features_in_
    for step in steps:
        step_name, required_names = type(step).__name__, getattr(step, "feature_names_in_", None)
        if names is None or required_names is None:
            if step.n_features_in_ != width:
                raise ValueError(f"the step {step_name} requires {step.n_features_in_} features, but receives {width}")
        elif missing_names := set(required_names).difference(names):
            raise ValueError(
                f"the step {step_name} requires the column {min(missing_names)!r}, which the previous step does not "
                "return"
            )
        if required_names is not None and step is not steps[-1]:
            names = step.get_feature_names_out()
            width = len(names)


def get_input_types(model: Any) -> dict[str, FeatureType]:
    """Returns the type of each input feature, in order. The features of an array are named x0, x1, ..."""
    transformers, estimator = split_pipeline(model)
    _check_step_columns([*transformers, estimator])
    schema = estimator._schema
    types = {schema.get_feature_name(index): schema.get_feature_type(index) for index in range(schema.n_features)}
    for transformer in reversed(_select_frame_transformers(transformers)):
        types |= transformer._get_replaced_types()
    names = next((step.feature_names_in_ for step in transformers if hasattr(step, "feature_names_in_")), types)
    if unused_names := [name for name in names if name not in types]:
        raise ValueError(f"the input column {unused_names[0]!r} does not reach the estimator; refit the pipeline")
    return {name: types[name] for name in names}


def get_input_categories(model: Any) -> dict[str, list[str]]:
    """Returns the training categories of each categorical input feature."""
    transformers, estimator = split_pipeline(model)
    schema = estimator._schema
    categories = {schema.get_feature_name(index): list(values) for index, values in schema.categories.items()}
    for transformer in _select_frame_transformers(transformers):
        categories |= transformer._get_replaced_categories()
    return {name: categories[name] for name, feature_type in get_input_types(model).items() if feature_type == "text"}


def get_output_categories(model: Any) -> dict[str, DummySource]:
    """Returns the source of each dummy column that the transformers create."""
    transformers = _select_frame_transformers(split_pipeline(model).transformers)
    return {name: source for transformer in transformers for name, source in transformer._get_output_sources().items()}


def get_feature_scales(model: Any) -> dict[str, float]:
    """Returns the divisor of each column that a `StandardScaler` scales."""
    scales: dict[str, float] = {}
    names = list(get_input_types(model))
    for transformer in split_pipeline(model).transformers:
        if isinstance(transformer, BaseFrameTransformer):
            names = transformer._get_output_names()
        elif transformer.with_std:
            for name, scale in zip(names, transformer.scale_.tolist(), strict=True):
                scales[name] = scales.get(name, 1.0) * scale
    return scales


def apply_transformers(model: Any, X: Any) -> Any:
    """Returns the input of the final estimator."""
    for transformer in split_pipeline(model).transformers:
        X = transformer.transform(X)
    return X


def _find_input_indices(model: Any) -> NDArray[np.intp]:
    """Returns the index of the input feature from which each feature of the final estimator derives."""
    transformers, estimator = split_pipeline(model)
    sources = [estimator._schema.get_feature_name(index) for index in range(estimator.n_features_in_)]
    for transformer in reversed(_select_frame_transformers(transformers)):
        dummies = transformer._get_output_sources()
        sources = [dummies[name].column if name in dummies else name for name in sources]
    indices = {name: index for index, name in enumerate(get_input_types(model))}
    return np.array([indices[name] for name in sources])


def aggregate_by_input_feature(model: Any, values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Sums the values of dummy columns by input feature. The last axis is the final estimator's features."""
    transformers = _select_frame_transformers(split_pipeline(model).transformers)
    if not any(transformer._get_replaced_types() for transformer in transformers):
        return values
    input_indices, input_count = _find_input_indices(model), len(get_input_types(model))
    return np.stack([values[..., input_indices == index].sum(axis=-1) for index in range(input_count)], axis=-1)


def compute_feature_contributions(model: Any, X: Any, output_indices: NDArray[np.intp]) -> NDArray[np.float64]:
    """Returns each input feature's contribution to each sample's given class or output: (n_samples, n_features)."""
    estimator, X = split_pipeline(model).estimator, apply_transformers(model, X)
    if hasattr(estimator, "_compute_group_contributions"):  # It needs no dense matrix of the dummies.
        group_indices, group_count = _find_input_indices(model), len(get_input_types(model))
        return np.asarray(estimator._compute_group_contributions(X, output_indices, group_indices, group_count))
    return aggregate_by_input_feature(model, estimator._compute_contributions(X, output_indices))
