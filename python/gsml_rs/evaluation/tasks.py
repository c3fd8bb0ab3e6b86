"""Whether a target or a model is for classification or for regression."""

from typing import Any, Literal

import polars as pl
from sklearn.base import is_regressor

from ..table.numbers import parse_numbers

Task = Literal["classification", "regression"]

# Below this many rows, the fraction of distinct values is no evidence.
_MIN_ROW_COUNT = 10
_MAX_INTEGER_CLASSES = 30
_MAX_FLOAT_CLASSES = 10
_MIN_NUMERIC_FRACTION = 0.9


def is_mostly_distinct(y: pl.Series) -> bool:
    """Whether the classes would have fewer than two rows on average. `y` has no missing values."""
    return len(y) >= _MIN_ROW_COUNT and 2 * y.n_unique() > len(y)


def parse_distinct_numbers(y: pl.Series) -> pl.Series | None:
    """Returns the distinct values that are numbers in any column format, or None if the target is not numeric."""
    distinct = y.unique().cast(pl.String)
    numbers = min(parse_numbers(distinct).values(), key=pl.Series.null_count).drop_nulls()
    return numbers if len(numbers) >= _MIN_NUMERIC_FRACTION * len(distinct) else None


def infer_task(y: pl.Series) -> Task:
    """Selects regression if the target, as numbers or as written in a file, has too many numbers to be classes."""
    y = y.drop_nulls()
    if (numbers := parse_distinct_numbers(y)) is None:
        return "classification"
    max_classes = _MAX_INTEGER_CLASSES if (numbers == numbers.floor()).all() else _MAX_FLOAT_CLASSES
    return "regression" if y.n_unique() > max_classes or is_mostly_distinct(y) else "classification"


def get_model_task(model: Any) -> Task:
    return "regression" if is_regressor(model) else "classification"
