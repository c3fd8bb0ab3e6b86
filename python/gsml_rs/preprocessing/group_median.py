"""Imputing missing values with group medians."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..validation.categories import CategoryIndex
from ..validation.columns import Frame, factorize, format_category
from .base import BaseFrameTransformer, Columns, check_finite, make_empty_column_error, resolve_columns
from .frame_columns import FrameColumns, to_float_array

# Up to this many groups, partitioning each group is faster than sorting all values.
_MAX_PARTITIONED_GROUPS = 2000


class GroupMedianImputer(BaseFrameTransformer):
    """Imputes missing values with the training median of the row's group.

    Parameters
    ----------
    column : str
        The numeric column to impute.
    by : str or sequence of str
        The columns whose values define the groups. They are matched in the same way as categories.

    Attributes
    ----------
    medians_ : dict of tuple to float
        The median of each group, by its values in `by`.
    median_ : float
        The overall median. It is used for an unseen group, a group without values, and a missing value in `by`.
    column_ : str
        The imputed column.
    by_ : list of str
        The grouping columns.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns.
    """

    column_: str
    by_: list[str]
    median_: float
    medians_: dict[tuple[Any, ...], float]

    def __init__(self, column: str, by: Columns) -> None:
        self.column = column
        self.by = by

    def _fit_frame(self, frame: Frame) -> dict[str, Any]:
        if not isinstance(self.column, str):
            raise TypeError(f"column must be a single column name, got {self.column!r}")
        (column,), by = resolve_columns(frame, self.column), resolve_columns(frame, self.by)
        if not by or column in by:
            raise ValueError(f"by must name one or more columns other than {column!r}, got {self.by!r}")
        values = to_float_array(frame[column])
        valid_rows = np.flatnonzero(~np.isnan(values))
        if not len(valid_rows):
            raise make_empty_column_error(column)
        groups, keys = _assign_groups([factorize(frame[name]) for name in by])
        values, groups = values[valid_rows], groups[valid_rows]
        medians = _compute_group_medians(values, groups, len(keys))
        complete_groups = sorted(
            (group for group in medians if None not in keys[group]), key=lambda group: _format_key(keys[group])
        )
        return {
            "column_": column,
            "by_": by,
            "median_": check_finite(_compute_median(values), column),
            "medians_": {keys[group]: check_finite(medians[group], column) for group in complete_groups},
        }

    def _transform_columns(self, columns: FrameColumns) -> Any:
        values = columns.read_floats(self.column_).copy()
        missing_rows = np.flatnonzero(np.isnan(values))
        if len(missing_rows):
            parts = map(columns.read_categories, self.by_)
            groups, keys = _assign_groups([(codes[missing_rows], distinct) for codes, distinct in parts])
            values[missing_rows] = np.array(self._find_medians(keys))[groups]
        return columns.replace_arrays({self.column_: values})

    def _index_medians(self) -> tuple[list[CategoryIndex], dict[tuple[int, ...], float]]:
        """Returns an index of each key part's values, and the medians by the codes of their keys."""
        parts = [[format_category(key[part_index]) for key in self.medians_] for part_index in range(len(self.by_))]
        indices = [CategoryIndex(list(dict.fromkeys(values))) for values in parts]
        codes = [index.find_codes(values) for index, values in zip(indices, parts, strict=True)]
        return indices, dict(zip(zip(*codes, strict=True), self.medians_.values(), strict=True))

    def _find_medians(self, keys: list[tuple[Any, ...]]) -> list[float]:
        """Matches each key part like a category, so that its type and frame library do not matter."""
        indices, medians = self._get_cached("medians", self._index_medians)
        query_codes = [
            index.find_codes([format_category(key[part_index]) for key in keys])
            for part_index, index in enumerate(indices)
        ]
        return [
            self.median_ if None in key else medians.get(codes, self.median_)
            for key, codes in zip(keys, zip(*query_codes, strict=True), strict=True)
        ]


def _format_key(key: tuple[Any, ...]) -> tuple[str | None, ...]:
    return tuple(None if part is None else format_category(part) for part in key)


def _assign_groups(factorized_columns: list[tuple[Any, list[Any]]]) -> tuple[NDArray[np.intp], list[tuple[Any, ...]]]:
    """Returns each row's group index and each group's key, in which None is a missing value."""
    groups: Any = 0
    keys: list[tuple[Any, ...]] = [()]
    for codes, distinct in factorized_columns:
        parts = [None, *distinct]
        groups = groups * len(parts) + codes.astype(np.intp, copy=False) + 1
        used_groups: Any = range(len(keys) * len(parts))
        if len(used_groups) > _MAX_PARTITIONED_GROUPS:
            used_groups, groups = np.unique(groups, return_inverse=True)
        keys = [(*keys[group // len(parts)], parts[group % len(parts)]) for group in used_groups]
    return groups, keys


def _compute_median(values: NDArray[np.float64]) -> float:
    """Reorders `values` in place."""
    middle = len(values) // 2
    values.partition(middle)
    return float(values[middle] if len(values) % 2 else values[:middle].max() / 2 + values[middle] / 2)


def _compute_group_medians(values: NDArray[np.float64], groups: NDArray[np.intp], group_count: int) -> dict[int, float]:
    sizes = np.bincount(groups)
    used_groups, ends = np.flatnonzero(sizes), sizes.cumsum()
    compact_groups = groups.astype(np.min_scalar_type(group_count))
    if len(used_groups) <= _MAX_PARTITIONED_GROUPS:
        grouped = values[np.argsort(compact_groups, kind="stable")]
        return {
            group: _compute_median(grouped[ends[group] - sizes[group] : ends[group]]) for group in used_groups.tolist()
        }
    value_order = np.argsort(values)
    grouped = values[value_order[np.argsort(compact_groups[value_order], kind="stable")]]
    starts, sizes = (ends - sizes)[used_groups], sizes[used_groups]
    medians = grouped[starts + (sizes - 1) // 2] / 2 + grouped[starts + sizes // 2] / 2
    return dict(zip(used_groups.tolist(), medians.tolist(), strict=True))
