"""Serialization of scikit-learn's `StandardScaler`, through its documented attributes."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from .. import limits
from .checks import are_distinct_strings, check_integer
from .errors import check_field, check_known

SCALER_KIND = "StandardScaler"
_PARAMETER_NAMES = ("copy", "with_mean", "with_std")
_STATISTIC_ATTRIBUTES = {"mean": "mean_", "variance": "var_", "scale": "scale_"}


def serialize_scaler(scaler: Any) -> dict[str, Any]:
    check_is_fitted(scaler)
    state = {key: getattr(scaler, name) for key, name in _STATISTIC_ATTRIBUTES.items()} | {
        "width": scaler.n_features_in_,
        "names": scaler.feature_names_in_.tolist() if hasattr(scaler, "feature_names_in_") else None,
        "counts": scaler.n_samples_seen_,
        # `set_output` has no public getter, and a following transformer needs the frame.
        "output": getattr(scaler, "_sklearn_output_config", {}).get("transform"),
    }
    return {"kind": SCALER_KIND, "params": {name: getattr(scaler, name) for name in _PARAMETER_NAMES}, "learned": state}


def deserialize_scaler(document: dict[str, Any]) -> Any:
    from sklearn.preprocessing import StandardScaler  # Only a model with a scaler needs this slow import.

    check_known("model key", document, ("kind", "params", "learned"))
    parameters, state = document["params"], document["learned"]
    check_known("parameter", parameters, _PARAMETER_NAMES)
    check_field(all(type(value) is bool for value in parameters.values()), "each scaler parameter", "a boolean")
    check_known("fitted attribute", state, (*_STATISTIC_ATTRIBUTES, "width", "names", "counts", "output"))
    check_known("scaler output", [state["output"] or "default"], ("default", "pandas", "polars"))
    check_integer("width", width := state["width"], 1, limits.COLUMNS.maximum)
    scaler = StandardScaler(**parameters).set_output(transform=state["output"])
    scaler.n_features_in_, scaler.n_samples_seen_ = width, np.asarray(state["counts"])[()]
    counts = scaler.n_samples_seen_
    is_valid = counts.dtype.kind in "iuf" and counts.shape in ((), (width,)) and (counts >= 0).all()
    check_field(is_valid, "counts", f"one or {width} non-negative numbers")
    for key, name in _STATISTIC_ATTRIBUTES.items():
        if (values := state[key]) is not None or (scaler.with_mean if key == "mean" else scaler.with_std):
            # A column without values has NaN statistics.
            is_valid = isinstance(values, np.ndarray) and values.dtype.kind == "f" and values.shape == (width,)
            check_field(is_valid and not np.isinf(values).any(), key, f"{width} floats that are not infinite")
        setattr(scaler, name, values)
    check_field(scaler.scale_ is None or not (scaler.scale_ <= 0).any(), "scale", "positive")
    if (names := state["names"]) is not None:
        check_field(are_distinct_strings(names) and len(names) == width, "names", f"{width} distinct strings")
        scaler.feature_names_in_ = np.array(names, dtype=object)
    return scaler
