"""The parameter `categorical_features`, which makes features categorical regardless of their dtype."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import limits
from .columns import as_frame, factorize_array_column, factorize_as_strings, to_dense_series, to_mixed_array
from .params import is_integer, make_parameter_error
from .schema import Blocks, Schema, infer_schema


def infer_categorical_schema(X: Any, categorical_features: Any) -> tuple[Schema, Blocks]:
    """Like `infer_schema`, where the selected features are categorical in addition to those of a string dtype."""
    if not (selectors := _list_selectors(categorical_features)):
        return infer_schema(X)
    if hasattr(X, "tocsr"):
        raise TypeError("categorical_features requires a dense array or a data frame, but X is sparse")
    if (frame := as_frame(X, keep_sparse=True)) is not None:
        schema, blocks = infer_schema(X)
        indices = [index for index in _find_feature_indices(selectors, schema) if index not in schema.categories]
        factorized = {index: factorize_as_strings(to_dense_series(frame[:, index])) for index in indices}
    else:
        matrix = to_mixed_array(X)
        indices = _find_feature_indices(selectors, Schema(matrix.shape[1]))
        factorized = {index: factorize_array_column(matrix[:, index]) for index in indices}
        if matrix.dtype.kind not in "biuf":
            matrix = matrix.astype(object)
            matrix[:, indices] = 0
        schema, blocks = infer_schema(matrix)
    if not factorized:
        return schema, blocks
    if not all(isinstance(block, np.ndarray) for block in blocks):
        raise TypeError("categorical_features requires dense columns, but X has sparse ones")
    categories = {index: tuple(sorted(set(uniques))) for index, (_, uniques) in factorized.items()}
    for index, uniques in categories.items():
        limits.CATEGORIES.check(len(uniques), f" in column {schema.format_column_name(index)}")
    schema = replace(
        schema,
        feature_types=schema.feature_types | dict.fromkeys(categories, "text"),
        categories=schema.categories | categories,
    )
    columns = [column for block in blocks for column in np.hsplit(np.asarray(block), block.shape[1])]
    for index, (codes, values) in factorized.items():
        columns[index] = schema._encode_categories(index, codes, values)[:, None]
    return schema, list(columns)


def _list_selectors(categorical_features: Any) -> list[Any]:
    if categorical_features is None or (isinstance(categorical_features, str) and categorical_features == "from_dtype"):
        return []
    if not isinstance(categorical_features, str) and np.ndim(np.asarray(categorical_features, dtype=object)) == 1:
        selectors = list(categorical_features)
        if any(all(map(is_valid, selectors)) for is_valid in (is_integer, _is_bool, _is_string)):
            return selectors
    requirement = "None, 'from_dtype', or a sequence of feature indices, of feature names or of booleans"
    raise make_parameter_error("categorical_features", requirement, categorical_features)


def _is_bool(value: Any) -> bool:
    return isinstance(value, bool | np.bool_)


def _is_string(value: Any) -> bool:
    return isinstance(value, str)


def _find_feature_indices(selectors: list[Any], schema: Schema) -> list[int]:
    if _is_bool(selectors[0]):
        if len(selectors) != schema.n_features:
            raise ValueError(
                f"categorical_features has {len(selectors)} booleans, but X has {schema.n_features} features"
            )
        return [index for index, is_selected in enumerate(selectors) if is_selected]
    names = schema.names or ()
    valid_selectors = names if _is_string(selectors[0]) else range(schema.n_features)
    for selector in selectors:
        if selector not in valid_selectors:
            requirement = f"an index in [0, {schema.n_features - 1}] or among the feature names {list(names[:10])}"
            raise make_parameter_error("each element of categorical_features", requirement, selector)
    return sorted({names.index(selector) if _is_string(selector) else int(selector) for selector in selectors})
