"""Fitted values as the float64 numbers that an exported model computes with."""

from datetime import date, datetime, time, timedelta
from typing import Any

import narwhals as nw

from ..validation.columns import FeatureType, infer_feature_type, to_microseconds


def to_float(value: Any) -> float:
    if isinstance(value, date | time | timedelta):
        series = nw.new_series("", [value], backend="polars")
        return float(to_microseconds(series, infer_feature_type(series))[0, 0])
    return float(value)


def parse_category(category: str, feature_type: FeatureType) -> float:
    """Returns the value that `category` spells, in a column of any type but text."""
    if feature_type == "duration":
        raise ValueError("a duration column cannot be exported as a group key or as dummies")
    parsers: dict[str, Any] = {"number": float, "boolean": lambda name: name == "True", "time": time.fromisoformat}
    return to_float(parsers.get(feature_type, datetime.fromisoformat)(category))
