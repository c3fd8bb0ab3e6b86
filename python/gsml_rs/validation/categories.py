"""Matching values to the categories seen in training."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

UNSEEN = -1
PACKAGE_DIRECTORY = str(Path(__file__).parent.parent)
_MAX_LISTED_CATEGORIES = 5
_DECIMAL = re.compile(r"(?:\+|(-))?(\d+)(?:\.(\d*))?")
_FLOAT_REPR = re.compile(r"-?[0-9](\.[0-9]+)?e[-+][0-9]{1,3}")
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d([ t]\d.*)?")
# Both `datetime.timedelta` and `pandas.Timedelta`, as strings.
_DURATION = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d\d?)(:\d\d:\d\d(?:\.\d{6})?)")


def normalize_name(name: str) -> str:
    """Removes differences in letter case, whitespace and character width."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def normalize_category(category: str) -> str:
    """Returns a key that is equal for the spellings that spreadsheets and frame libraries give one value."""
    key = normalize_name(category)
    if _FLOAT_REPR.fullmatch(key):
        key = format(Decimal(key), "f")
    if match := _DECIMAL.fullmatch(key):
        sign, integer, fraction = match.groups("")
        return f"{sign}{integer.lstrip('0') or 0}.{fraction}".rstrip("0").removesuffix(".")
    if match := _DURATION.fullmatch(key):
        return f"{match[1] or 0} days {int(match[2])}{match[3]}"
    if _TIMESTAMP.fullmatch(key):
        with suppress(ValueError, OverflowError):
            timestamp = datetime.fromisoformat(key.upper())
            return str(timestamp.astimezone(UTC).replace(tzinfo=None) if timestamp.tzinfo else timestamp)
    return {"true": "1", "false": "0"}.get(key, key)


class CategoryIndex:
    """Maps a category to its index: by its exact spelling, or else by a normalized one that is unambiguous."""

    def __init__(self, categories: Sequence[str]) -> None:
        self.exact_codes = {category: code for code, category in enumerate(categories)}

    @cached_property
    def _normalized_codes(self) -> dict[str, int]:
        keys = [normalize_category(category) for category in self.exact_codes]
        key_counts = Counter(keys)
        return {key: code for key, code in zip(keys, self.exact_codes.values(), strict=True) if key_counts[key] == 1}

    def find_codes(self, values: Sequence[str]) -> list[int]:
        """Returns each value's index, or `UNSEEN`."""
        exact_codes = self.exact_codes
        if not exact_codes:
            return [UNSEEN] * len(values)
        return [exact_codes[value] if value in exact_codes else self.find_normalized_code(value) for value in values]

    def find_normalized_code(self, value: str) -> int:
        return self._normalized_codes.get(normalize_category(value), UNSEEN)


class UnseenCategoryWarning(UserWarning):
    """A column has categories that were not seen in training.

    Attributes
    ----------
    column : str
        The name of the column.
    row_count : int
        The number of rows with an unseen category.
    categories : list of str
        The unseen categories.
    """

    column: str
    row_count: int
    categories: list[str]


def ignore_unseen_categories() -> AbstractContextManager[Any]:
    return warnings.catch_warnings(action="ignore", category=UnseenCategoryWarning)


def format_categories(categories: Sequence[str]) -> str:
    """Lists the first categories in string order."""
    listed = ", ".join(repr(category[:60]) for category in sorted(categories)[:_MAX_LISTED_CATEGORIES])
    return listed + ", ..." * (len(categories) > _MAX_LISTED_CATEGORIES)


def warn_unseen_categories(
    column: str, value_indices: NDArray[np.integer], values: Sequence[str], codes: Sequence[int], effect: str
) -> None:
    """`codes` is the result of `find_codes(values)`, and `value_indices` has each row's index into `values`."""
    unseen_indices = [index for index, code in enumerate(codes) if code == UNSEEN]
    if not unseen_indices:
        return
    categories = [values[index] for index in unseen_indices]
    row_count = int(np.isin(value_indices, unseen_indices).sum())
    warning = UnseenCategoryWarning(
        f"column {column!r} has {row_count:,} row(s) with {len(categories):,} category value(s) not seen in training: "
        f"{format_categories(categories)}; {effect}"
    )
    warning.column, warning.row_count, warning.categories = column, row_count, categories
    warnings.warn(warning, skip_file_prefixes=(PACKAGE_DIRECTORY,))
