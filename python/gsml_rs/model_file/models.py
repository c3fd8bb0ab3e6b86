"""Serialization of fitted models to built-in values."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import _native
from ..estimators.bootstrap import BootstrapState
from ..estimators.forest import BaseForest
from ..estimators.logistic_inference import Inference
from ..estimators.training_weights import WeightSummary
from ..estimators.tree_base import BaseTreeModel
from ..lazy_imports import is_pipeline, is_standard_scaler
from ..preprocessing import BaseFrameTransformer
from ..validation import Schema, params
from . import checks
from .errors import check_field, check_known
from .keys import FORMAT_1_ATTRIBUTES, OPTIONAL_KEYS, PIPELINE_KIND, STORED_KINDS
from .scaler import SCALER_KIND, deserialize_scaler, serialize_scaler


def serialize_model(model: Any, store_leaf_targets: bool, step_name: str | None = None) -> dict[str, Any] | None:
    if is_pipeline(model, allow_subclass=False):
        return {
            "kind": PIPELINE_KIND,
            "steps": [(name, serialize_model(step, store_leaf_targets, name)) for name, step in model.steps],
        }
    if step_name is not None and (model is None or (isinstance(model, str) and model == "passthrough")):
        return None
    if step_name is not None and is_standard_scaler(model):
        return serialize_scaler(model)
    kind = next((kind for kind, stored in STORED_KINDS.items() if stored.model_class is type(model)), None)
    if kind is None:
        subject = f"step {step_name!r}, a" if step_name else "a"
        raise ValueError(
            f"cannot save {subject} {type(model).__module__}.{type(model).__name__}: it is not a gsml_rs estimator"
        )
    check_is_fitted(model := model._get_snapshot())
    state = {key: getattr(model, name) for key, name in STORED_KINDS[kind].attributes.items() if hasattr(model, name)}
    state |= (
        {"names": model.feature_names_in_.tolist()}
        if isinstance(model, BaseFrameTransformer)
        else _serialize_estimator(model, store_leaf_targets)
    )
    parameters = {name: _serialize_parameter(value) for name, value in model.get_params().items()}
    return {"kind": kind, "params": parameters, "learned": state}


def _serialize_estimator(model: Any, store_leaf_targets: bool) -> dict[str, Any]:
    if (
        store_leaf_targets
        and hasattr(model, "predict_quantiles")
        and model.n_outputs_ == 1
        and not model._supports_quantiles
    ):
        raise ValueError("store_leaf_targets=True requires the leaf targets, but this forest was loaded without them")
    schema = model._schema
    state: dict[str, Any] = {}
    if isinstance(model, BaseTreeModel):
        # A model loaded from format 1 still has the categories of its unused features.
        schema = schema.retain_categories(model._trees.get_categorical_features())
        state["trees"] = model._trees.to_bytes(store_leaf_targets)
        if model._trees.base_scores is not None:
            state |= {"base_scores": model._trees.base_scores, "link": model._trees.link}
    if isinstance(model, BaseForest):
        state["sampling"] = model._bootstrap_state and _serialize_bootstrap(model._bootstrap_state)
    if inference := getattr(model, "_inference", None):
        state["inference"] = inference._asdict()
    return state | {
        "width": schema.n_features,
        "names": schema.names,
        "column_labels": schema.column_labels,
        "kinds": schema.feature_types,
        "levels": schema.categories,
        "gaps": sorted(schema.features_with_missing),
    }


def _serialize_bootstrap(state: BootstrapState) -> dict[str, Any]:
    summary = state.weights and state.weights.get_summary()
    weights = summary and {"digest": summary.digest, "positive_count": summary.positive_count}
    return state.sampler_params | {"weights": weights}


def _serialize_parameter(value: Any) -> Any:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None  # Only a refit would use the generator.
    if callable(value):
        return True  # The metric of `oob_score`. A file has no code.
    return value.to_list() if hasattr(value, "to_list") else value


def deserialize_model(document: dict[str, Any]) -> Any:
    if document["kind"] == PIPELINE_KIND:
        check_known("pipeline key", document, ("kind", "steps"))
        steps = [(name, "passthrough" if step is None else deserialize_model(step)) for name, step in document["steps"]]
        check_field(
            steps and checks.are_distinct_strings([name for name, _ in steps]), "steps", "named by distinct strings"
        )
        # Imported here, because they take half a second and most models need neither.
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import StandardScaler

        transformer_classes = (BaseFrameTransformer, StandardScaler, Pipeline, str)
        are_transformers = all(isinstance(step, transformer_classes) for _, step in steps[:-1])
        check_field(are_transformers, "each step but the last", "a transformer")
        return Pipeline(steps)
    if document["kind"] == SCALER_KIND:
        return deserialize_scaler(document)
    check_known("model kind", [document["kind"]], STORED_KINDS)
    check_known("model key", document, ("kind", "params", "learned"))
    kind, state = STORED_KINDS[document["kind"]], document["learned"]
    check_known("parameter", document["params"], kind.model_class._get_param_names())  # type: ignore[attr-defined]
    attribute_names = kind.attributes | (FORMAT_1_ATTRIBUTES if document["kind"] == "RandomForestClassifier" else {})
    check_known("fitted attribute", state, (*attribute_names, *kind.converted_keys))
    if missing_keys := kind.attributes.keys() - state.keys() - OPTIONAL_KEYS:
        raise KeyError(min(missing_keys))
    model = kind.model_class(**document["params"])
    attributes = {name: state[key] for key, name in attribute_names.items() if key in state}
    if isinstance(model, BaseFrameTransformer):
        check_field(checks.are_distinct_strings(state["names"]), "names", "distinct strings")
        model._set_fitted_attributes(state["names"], attributes)
        checks.check_transformer(model)
        return model
    schema, thread_count = _deserialize_schema(state), params.resolve_n_jobs(model.n_jobs)
    if isinstance(model, BaseTreeModel):
        additive_form = {key: state[key] for key in ("base_scores", "link") if key in kind.converted_keys}
        attributes["_trees"] = _native.Forest(state["trees"], thread_count, **additive_form)
    if isinstance(model, BaseForest):
        attributes["_bootstrap_state"] = (
            None if state["sampling"] is None else _deserialize_bootstrap(state["sampling"])
        )
    if "inference" in state:
        attributes["_inference"] = Inference(**state["inference"])
    model._set_fitted_attributes(schema, **attributes)
    checks.check_estimator(model)
    return model


def _deserialize_schema(state: dict[str, Any]) -> Schema:
    names, labels = (None if state[key] is None else tuple(state[key]) for key in ("names", "column_labels"))
    schema = Schema(state["width"], names, state["kinds"], state["levels"], frozenset(state["gaps"]), labels)
    checks.check_schema(schema)
    return schema


def _deserialize_bootstrap(sampling: dict[str, Any]) -> BootstrapState:
    checks.check_sampling(sampling)
    sampler_params, weights = {key: value for key, value in sampling.items() if key != "weights"}, sampling["weights"]
    if isinstance(weights, dict):
        return BootstrapState(sampler_params, WeightSummary(weights["digest"], weights["positive_count"]))
    return BootstrapState.from_weights(sampler_params, weights)
