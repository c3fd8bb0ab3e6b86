"""Recognizing columns that identify rows instead of describing them."""

import re
from typing import Any

import polars as pl

from ..validation.arrays import MAX_EXACT_INTEGER

# Below this many values, distinctness is no evidence.
_MIN_VALUE_COUNT = 10
_MIN_DISTINCT_FRACTION = 0.9
_MAX_DISPLAYED_CATEGORIES = 100
_ID_NAME = re.compile(r"(?i:^(no\.?|#|index|row)$|(^|[ _.-])id$|^id[ _.-])|[a-z]I[dD]$|番号$")


def get_identifier_reason(column: pl.Series) -> str | None:
    """Returns why the column looks like a row identifier, if it does."""
    values = column.alias("").drop_nulls()
    count = len(values)
    if count < _MIN_VALUE_COUNT:
        return None
    if column.dtype == pl.String:
        return "near-unique text, like an identifier" if values.n_unique() > _MIN_DISTINCT_FRACTION * count else None
    if not column.dtype.is_integer():
        return None
    bounds: list[Any] = [values.min(), values.max()]
    # Row numbers may skip a few values, but then they still ascend. Measurements do neither.
    span = bounds[1] - bounds[0] + 1
    is_sequence = span == count or (count < span < 2 * count and values.is_sorted())
    is_candidate = is_sequence or bounds[0] >= MAX_EXACT_INTEGER or _ID_NAME.search(column.name)
    return "a row number or identifier" if is_candidate and values.n_unique() == count else None


def may_identify_entities(column: pl.Series) -> bool:
    """Whether the values may identify people or accounts, even if each has several rows."""
    if _ID_NAME.search(column.name):
        return True
    if column.dtype != pl.String:
        return False
    values = column.alias("").drop_nulls()
    distinct = values.unique()
    has_rare_values = len(distinct) >= _MIN_VALUE_COUNT and 10 * len(distinct) > len(values)
    return has_rare_values or len(distinct) > _MAX_DISPLAYED_CATEGORIES or bool(distinct.str.contains(r"\S@\S").any())
