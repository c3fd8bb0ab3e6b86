"""Validation of monotonic constraints."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .params import is_integer, is_real, make_parameter_error
from .schema import Schema


def resolve_monotonic_cst(monotonic_cst: Any, schema: Schema) -> list[int] | None:
    """Returns -1, 0 or 1 for each feature, or None if no feature is constrained."""
    if monotonic_cst is None:
        return None
    directions: dict[int, int] = {}
    for key, direction in _list_entries(monotonic_cst, schema.n_features):
        column = _find_feature_index(key, schema)
        name = schema.format_column_name(column)
        if not is_real(direction) or direction not in (-1, 0, 1):
            raise make_parameter_error(f"monotonic_cst[{key!r}]", "-1, 0 or 1", direction)
        if column in directions:
            raise ValueError(f"monotonic_cst has two keys for column {name}: its name and its index")
        if direction and column in schema.categories:
            raise ValueError(f"monotonic_cst must be 0 for the categorical column {name}, got {direction!r}")
        directions[column] = int(direction)
    return [directions.get(column, 0) for column in range(schema.n_features)] if any(directions.values()) else None


def _list_entries(monotonic_cst: Any, feature_count: int) -> list[tuple[Any, Any]]:
    if isinstance(monotonic_cst, Mapping):
        return list(monotonic_cst.items())
    directions = monotonic_cst.tolist() if isinstance(monotonic_cst, np.ndarray) else monotonic_cst
    if not isinstance(directions, list | tuple):
        requirement = "None, a list, tuple or array with a value for each feature, or a dict by feature name or index"
        raise make_parameter_error("monotonic_cst", requirement, monotonic_cst)
    if len(directions) != feature_count:
        raise ValueError(f"monotonic_cst has {len(directions)} values, but X has {feature_count} features")
    return list(enumerate(directions))


def _find_feature_index(key: Any, schema: Schema) -> int:
    if not isinstance(key, str):
        if not is_integer(key) or not 0 <= key < schema.n_features:
            requirement = f"a feature name or an index in [0, {schema.n_features - 1}]"
            raise make_parameter_error("each key of monotonic_cst", requirement, key)
        return int(key)
    if schema.names is None:
        raise ValueError(f"monotonic_cst has the key {key!r}, but X has no feature names; use feature indices")
    if key not in schema.names:
        raise ValueError(
            f"monotonic_cst has the key {key!r}, which is not among the features {list(schema.names[:10])}"
        )
    return schema.names.index(key)
