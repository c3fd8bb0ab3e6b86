"""The input columns and the preprocessing that produce the estimator's features."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import StandardScaler

from ...pipelines import get_input_categories, get_input_types, split_pipeline
from ...preprocessing import DummyEncoder, GroupMedianImputer, MeanImputer, MostFrequentImputer
from ...table.column import exclude_categories, get_numeric_markers
from ...validation.categories import UNSEEN, CategoryIndex, normalize_category, normalize_name
from ...validation.columns import FeatureType, format_category
from ..values import parse_category, to_float
from .dialects import lower_ascii
from .query import Query, format_case


class Column(NamedTuple):
    value: str
    """An expression of type text or float64, which is NULL where the value is missing."""
    feature_type: FeatureType


type Columns = dict[str, Column]


def _add_inputs(query: Query, model: Any) -> Columns:
    dialect, categories, columns = query.dialect, get_input_categories(model), {}
    formats = model.source_.columns if hasattr(model, "source_") else {}
    for name, feature_type in get_input_types(model).items():
        reference = query.get_source_reference(name)
        markers = ["", *formats[name].missing] if name in formats else []
        if feature_type == "text":
            value = dialect.read_text(reference)
            known_markers = exclude_categories(markers, categories[name])
            literals = [dialect.quote_string(lower_ascii(marker.strip())) for marker in known_markers]
            comparand = f"LOWER(TRIM({value}))"
        else:
            comparand = value = dialect.read_number(reference, feature_type)
            numbers = get_numeric_markers(markers) if feature_type == "number" else []
            literals = [dialect.format_float(number) for number in numbers if abs(number) <= sys.float_info.max]
        if literals:
            value = format_case([(f"{comparand} IN ({', '.join(literals)})", "NULL")], value)
        columns[name] = Column(query.add_input(name, value), feature_type)
    largest = dialect.format_float(sys.float_info.max)
    if magnitudes := [f"COALESCE(ABS({value}), 0)" for value, kind in columns.values() if kind == "number"]:
        query.add_invalid_condition(f"{query.format_maximum(magnitudes)} > {largest}")
    return columns


def _list_spellings(category: str) -> list[str]:
    """SQL cannot normalize as `normalize_category` does, so this lists the common results of LOWER(TRIM(value))."""
    key = normalize_category(category)
    alternatives = {"1": ["true"], "0": ["false"]}.get(key, []) + [f"{key}.0"] * key.lstrip("-").isdigit()
    cases = (lower_ascii(spelling.strip(" ")) for spelling in (category, category.upper(), category.title()))
    return [key, normalize_name(category), *cases, *alternatives]


def _add_category_codes(query: Query, name: str, column: Column, categories: Sequence[str]) -> str:
    """Adds each value's index in `categories`, or NULL if it is missing or unseen."""
    dialect = query.dialect
    if column.feature_type != "text":
        literals = (dialect.format_float(parse_category(category, column.feature_type)) for category in categories)
        branches = [(literal, str(code)) for code, literal in enumerate(literals)]
        return query.add_column(f"{name}_code", format_case(branches, operand=column.value))
    index = CategoryIndex(categories)
    spellings = dict.fromkeys(spelling for category in categories for spelling in _list_spellings(category))
    normalized_branches = [
        (dialect.quote_string(spelling), str(code))
        for spelling in spellings
        if (code := index.find_normalized_code(spelling)) != UNSEEN
    ]
    fallback = format_case(normalized_branches, operand=query.add_column(name, f"LOWER(TRIM({column.value}))"))
    branches = [(dialect.quote_string(category), str(code)) for code, category in enumerate(categories)]
    return query.add_column(f"{name}_code", format_case(branches, fallback, operand=column.value))


@singledispatch
def apply_transformer(transformer: Any, query: Query, columns: Columns) -> None:
    """Replaces `columns` by the output of `transformer`."""
    raise TypeError(f"{type(transformer).__name__} cannot be exported to SQL")


def _impute_constants(fill_values: dict[str, Any], query: Query, columns: Columns) -> None:
    for name, fill_value in fill_values.items():
        value, feature_type = columns[name]
        if feature_type == "text":
            literal = query.dialect.quote_string(format_category(fill_value))
        else:
            literal = query.dialect.format_float(to_float(fill_value))
        columns[name] = Column(f"COALESCE({value}, {literal})", feature_type)


@apply_transformer.register
def _apply_mean_imputer(transformer: MeanImputer, query: Query, columns: Columns) -> None:
    _impute_constants(transformer.means_, query, columns)


@apply_transformer.register
def _apply_most_frequent_imputer(transformer: MostFrequentImputer, query: Query, columns: Columns) -> None:
    _impute_constants(transformer.values_, query, columns)


@apply_transformer.register
def _apply_group_median_imputer(transformer: GroupMedianImputer, query: Query, columns: Columns) -> None:
    conditions = defaultdict(list)
    for part_index, name in enumerate(transformer.by_):
        categories = list(dict.fromkeys(format_category(key[part_index]) for key in transformer.medians_))
        codes = _add_category_codes(query, name, columns[name], categories)
        indices = {category: index for index, category in enumerate(categories)}
        for key in transformer.medians_:
            conditions[key].append(f"{codes} = {indices[format_category(key[part_index])]}")
    format_float = query.dialect.format_float
    branches = [(" AND ".join(conditions[key]), format_float(median)) for key, median in transformer.medians_.items()]
    imputed = (
        f"COALESCE({columns[transformer.column_].value}, {format_case(branches, format_float(transformer.median_))})"
    )
    columns[transformer.column_] = Column(query.add_column(transformer.column_, imputed), "number")


@apply_transformer.register
def _apply_dummy_encoder(transformer: DummyEncoder, query: Query, columns: Columns) -> None:
    for name, dummies in transformer._get_dummy_names().items():
        query.add_invalid_condition(f"{columns[name].value} IS NULL")
        codes = _add_category_codes(query, name, columns.pop(name), transformer.levels_[name])
        for code, dummy in enumerate(dummies, 1):
            columns[dummy] = Column(f"(CASE {codes} WHEN {code} THEN 1 ELSE 0 END)", "number")


@apply_transformer.register
def _apply_standard_scaler(transformer: StandardScaler, query: Query, columns: Columns) -> None:
    format_float = query.dialect.format_float
    for index, (name, (value, feature_type)) in enumerate(columns.items()):
        if feature_type == "text":
            raise ValueError(f"StandardScaler cannot be exported for the string column {name!r}; convert it to numbers")
        if transformer.mean_ is not None and np.isnan(transformer.mean_[index]):
            value = query.dialect.cast_to_float("NULL")  # The feature had no value in training.
        else:
            if transformer.with_mean:
                value = f"({value} - {format_float(float(transformer.mean_[index]))})"
            if transformer.with_std:
                value = f"({value} / {format_float(float(transformer.scale_[index]))})"
        columns[name] = Column(value, "number")


def add_features(query: Query, model: Any) -> list[str]:
    """Returns an expression for each feature of the final estimator. A categorical feature is its code."""
    transformers, estimator = split_pipeline(model)
    columns, schema = _add_inputs(query, model), estimator._schema
    for transformer in transformers:
        apply_transformer(transformer, query, columns)
    names = map(schema.get_feature_name, range(schema.n_features))
    return [
        _add_category_codes(query, name, columns[name], schema.categories[index])
        if index in schema.categories
        else columns[name].value
        for index, name in enumerate(names)
    ]
