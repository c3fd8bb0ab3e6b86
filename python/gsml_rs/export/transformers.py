"""The ONNX inputs and preprocessing nodes that produce the estimator's input matrix."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto
from sklearn.preprocessing import StandardScaler

from ..pipelines import get_input_categories, get_input_types, split_pipeline
from ..preprocessing import DummyEncoder, GroupMedianImputer, MeanImputer, MostFrequentImputer
from ..validation.categories import UNSEEN, CategoryIndex, normalize_category
from ..validation.columns import FeatureType, format_category
from .graph import Graph
from .values import parse_category, to_float

_MISSING_STRING = "<NA>"


class ColumnNode(NamedTuple):
    value: str
    feature_type: FeatureType
    missing_string: str = ""
    """The input that means missing in a categorical column."""
    dummy_code: int | None = None
    """If set, the column is a dummy that has no node yet: 1 where `value`, a category code, equals this."""


class InputMatrix(NamedTuple):
    """The estimator's input. Only a linear model has dummies outside the matrix."""

    value: str
    feature_indices: list[int]
    """The estimator's feature for each column of `value`. If empty, `value` only gives the row count."""
    dummy_features: dict[str, dict[int, int]]
    """By the name of a node of category codes, the estimator's feature for each code that has a dummy."""


def _add_dummy_values(graph: Graph, column: ColumnNode) -> ColumnNode:
    if column.dummy_code is None:
        return column
    is_category = graph.add_node("Equal", column.value, [column.dummy_code])
    return ColumnNode(graph.add_node("Cast", is_category, to=TensorProto.DOUBLE), "number")


def _add_scaling(graph: Graph, scaler: Any, value: str, features: slice) -> str:
    if scaler.with_mean:
        value = graph.add_node("Sub", value, scaler.mean_[features].astype(np.float64))
    return graph.add_node("Div", value, scaler.scale_[features].astype(np.float64)) if scaler.with_std else value


def _add_category_codes(graph: Graph, column: ColumnNode, categories: Sequence[str]) -> str:
    """Adds a node that maps each value to its index in `categories`, or to their count if it is absent."""
    if column.feature_type == "text":
        return _add_category_lookup(graph, column.value, categories)
    return graph.add_label_encoder([parse_category(name, column.feature_type) for name in categories], column.value)


def _add_category_lookup(graph: Graph, strings: str, categories: Sequence[str]) -> str:
    """Adds nodes that map each string to its index in `categories`, or to their count if it is absent.

    ONNX cannot normalize strings, so the common alternative spellings are listed.
    """
    rewrites = (str.upper, str.lower, str.title, normalize_category)
    spellings = list(
        dict.fromkeys([*categories, *(rewrite(category) for category in categories for rewrite in rewrites)])
    )
    codes = [len(categories) if code == UNSEEN else code for code in CategoryIndex(categories).find_codes(spellings)]
    return graph.add_node("Gather", [*codes, len(categories)], graph.add_label_encoder(spellings, strings))


def _add_missing_mask(graph: Graph, column: ColumnNode) -> str:
    return (
        graph.add_node("Equal", column.value, [column.missing_string])
        if column.feature_type == "text"
        else graph.add_node("IsNaN", column.value)
    )


def _add_imputation(graph: Graph, column: ColumnNode, fill_value: str) -> ColumnNode:
    return column._replace(value=graph.add_node("Where", _add_missing_mask(graph, column), fill_value, column.value))


def _select_missing_strings(model: Any) -> dict[str, str]:
    """For each column that needs one, a string that means missing and is not one of its categories."""
    categories = {name: set(values) for name, values in get_input_categories(model).items()}
    for transformer in split_pipeline(model).transformers:
        for index, name in enumerate(transformer.by_ if isinstance(transformer, GroupMedianImputer) else []):
            categories.get(name, set()).update(format_category(key[index]) for key in transformer.medians_)
    for name, values in categories.items():
        if {"", _MISSING_STRING} <= values:
            raise ValueError(
                f"column {name!r} has the categories '' and {_MISSING_STRING!r}, so no string can mean missing"
            )
    return {name: _MISSING_STRING for name, values in categories.items() if "" in values}


def _add_group_medians(graph: Graph, transformer: GroupMedianImputer, columns: dict[str, ColumnNode]) -> str:
    # Groups are renumbered after each key column, so that the indices stay small.
    groups, group_indices = graph.add_constant([0], np.int64), dict.fromkeys(transformer.medians_, 0)
    for key_index, name in enumerate(transformer.by_):
        categories = {
            category: index
            for index, category in enumerate(dict.fromkeys(format_category(key[key_index]) for key in group_indices))
        }
        combined_codes = {
            key: group_index * (len(categories) + 1) + categories[format_category(key[key_index])]
            for key, group_index in group_indices.items()
        }
        renumbered = {
            combined_code: index for index, combined_code in enumerate(dict.fromkeys(combined_codes.values()))
        }
        combined = graph.add_node(
            "Add",
            graph.add_node("Mul", groups, [len(categories) + 1]),
            _add_category_codes(graph, columns[name], list(categories)),
        )
        groups, group_indices = (
            graph.add_label_encoder(list(renumbered), combined),
            {key: renumbered[combined_code] for key, combined_code in combined_codes.items()},
        )
    medians = {group_index: transformer.medians_[key] for key, group_index in group_indices.items()}
    return graph.add_node("Gather", [*medians.values(), transformer.median_], groups)


def _add_transformer(graph: Graph, transformer: Any, columns: dict[str, ColumnNode]) -> None:
    columns |= {name: _add_dummy_values(graph, column) for name, column in columns.items()}
    if isinstance(transformer, StandardScaler):
        for index, name in enumerate(getattr(transformer, "feature_names_in_", list(columns))):
            scaled = _add_scaling(graph, transformer, columns[name].value, slice(index, index + 1))
            columns[name] = ColumnNode(scaled, "number")
    elif isinstance(transformer, MeanImputer | MostFrequentImputer):
        for name, value in (
            transformer.means_ if isinstance(transformer, MeanImputer) else transformer.values_
        ).items():
            fill_value = format_category(value) if columns[name].feature_type == "text" else to_float(value)
            columns[name] = _add_imputation(graph, columns[name], graph.add_constant([fill_value]))
    elif isinstance(transformer, GroupMedianImputer):
        columns[transformer.column_] = _add_imputation(
            graph, columns[transformer.column_], _add_group_medians(graph, transformer, columns)
        )
    elif isinstance(transformer, DummyEncoder):
        for name, dummies in transformer._get_dummy_names().items():
            graph.add_assertion(_add_missing_mask(graph, columns[name]), "DummyEncoder got a missing value")
            codes = _add_category_codes(graph, columns.pop(name), transformer.levels_[name])
            columns |= {dummy: ColumnNode(codes, "number", dummy_code=code) for code, dummy in enumerate(dummies, 1)}


def add_input_nodes(graph: Graph, model: Any) -> InputMatrix:
    """Adds the inputs and the transformers."""
    transformers, estimator = split_pipeline(model)
    schema = estimator._schema
    if all(isinstance(transformer, StandardScaler) for transformer in transformers) and not schema.categories:
        matrix = graph.add_input("X", schema.n_features)
        for scaler in transformers:
            matrix = _add_scaling(graph, scaler, matrix, slice(None))
        return InputMatrix(matrix, list(range(schema.n_features)), {})
    input_types = get_input_types(model).items()
    missing_strings = _select_missing_strings(model)
    columns = {
        name: ColumnNode(
            graph.add_input(name, 1, is_string=feature_type == "text"), feature_type, missing_strings.get(name, "")
        )
        for name, feature_type in input_types
    }
    for transformer in transformers:
        _add_transformer(graph, transformer, columns)
    values: dict[int, str] = {}
    dummy_features: dict[str, dict[int, int]] = {}
    for index in range(schema.n_features):
        column = columns[schema.get_feature_name(index)]
        if column.dummy_code is not None and hasattr(estimator, "coef_"):
            dummy_features.setdefault(column.value, {})[column.dummy_code] = index
        else:
            values[index] = _add_dummy_values(graph, column).value
    for index, categories in schema.categories.items():
        codes = np.append(np.arange(len(categories)), np.nan)
        values[index] = graph.add_node("Gather", codes, _add_category_lookup(graph, values[index], categories))
    parts = list(values.values()) or [graph.add_node("Cast", next(iter(dummy_features)), to=TensorProto.DOUBLE)]
    return InputMatrix(graph.add_node("Concat", *parts, axis=1), list(values), dummy_features)
