"""Dividing a table's columns into the target, the features, and the group, time and weight columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ..table.identifiers import get_identifier_reason
from ..table.options import find_column
from ..table.parsing import format_values
from ..validation import encode_labels
from ..validation.categories import normalize_name
from .data import LabeledData
from .errors import SettingError


@dataclass(frozen=True)
class ColumnSelection:
    """Names are matched as by `find_column`."""

    target: str
    drop: Sequence[str] = ()
    use: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    weight: str | None = None


class SelectedColumns(NamedTuple):
    data: LabeledData
    """The rows with a target. The target series is unnamed, because polars reads some names as patterns."""
    excluded_columns: dict[str, str]
    """The reason for excluding each column."""


def select_columns(table: pl.DataFrame, selection: ColumnSelection) -> SelectedColumns:
    """The time column remains a feature. The group and weight columns do not, unless they are in `use`."""
    target = find_column(selection.target, table.columns)
    drop, use = ([find_column(name, table.columns) for name in names] for names in (selection.drop, selection.use))
    group, time, weight = (
        None if name is None else find_column(name, table.columns)
        for name in (selection.group, selection.time, selection.weight)
    )
    roles: dict[str, Sequence[str | None]] = {"group": [group], "time": [time], "weight": [weight]}
    for parameter, names in {"drop": drop, "use": use, **roles}.items():
        if target in names:
            raise SettingError(parameter, f"cannot name {target!r}, which is the target")
    if conflicts := set(drop) & set(use):
        raise SettingError("use", f"cannot name {min(conflicts)!r}, which is also dropped")
    reasons = {group: "it is the --group", weight: "it is the --weight"} | dict.fromkeys(drop, "--drop")
    excluded = {
        column.name: reason
        for column in table
        if column.name not in (target, *use) and (reason := reasons.get(column.name) or _get_exclusion_reason(column))
    }
    labels = table[target].alias("")
    frame = table.filter(labels.is_not_null())
    X = pl.DataFrame([column for column in frame if column.name != target and column.name not in excluded])
    if not X.width:
        raise ValueError(f"no feature column remains (excluded: {', '.join(excluded) or 'none'}); see --use")
    data = LabeledData(
        X,
        labels.drop_nulls(),
        groups=None if group is None else _encode_groups(frame[group]),
        times=None if time is None else _encode_times(frame[time]),
        weights=None if weight is None else _encode_weights(frame[weight]),
    )
    return SelectedColumns(data, excluded)


def select_test_columns(table: pl.DataFrame, features: Sequence[str], selection: ColumnSelection) -> LabeledData:
    """Returns the rows with a target, for a model of `features`, with the groups and weights of `selection`.

    The table may lack the group column; each row is then its own group.
    """
    target, group, weight = selection.target, selection.group, selection.weight
    labels = table[find_column(target, table.columns)].alias("")
    if labels.null_count() == len(labels):
        raise ValueError(f"the test table has no row with a value in {target!r}")
    frame = table.filter(labels.is_not_null())
    X = pl.DataFrame([frame[find_column(name, frame.columns)].alias(name) for name in features])
    has_groups = group is not None and normalize_name(group) in map(normalize_name, frame.columns)
    groups = _encode_groups(frame[find_column(str(group), frame.columns)]) if has_groups else None
    weights = None if weight is None else _encode_weights(frame[find_column(weight, frame.columns)])
    return LabeledData(X, labels.drop_nulls(), groups=groups, weights=weights)


def _get_exclusion_reason(column: pl.Series) -> str | None:
    if column.null_count() == len(column):
        return "no values"
    return (reason := get_identifier_reason(column)) and f"{reason} (--use keeps it)"


def _get_complete_values(parameter: str, column: pl.Series) -> pl.Series:
    values = column.alias("")
    if missing_count := (values.fill_nan(None) if values.dtype.is_float() else values).null_count():
        raise SettingError(
            parameter, f"{column.name!r} is missing in {missing_count:,} row(s); give every row a {parameter}"
        )
    return values


def _encode_groups(column: pl.Series) -> NDArray[np.uint32]:
    return encode_labels(format_values(_get_complete_values("group", column)))[1]


def _encode_times(column: pl.Series) -> NDArray[np.uint32]:
    values = _get_complete_values("time", column)
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        raise SettingError(
            "time",
            f"{column.name!r} must contain dates or numbers, got values such as {values[0]!r}; "
            "for dates in another format, pass --date-format",
        )
    return values.rank("dense").to_numpy().astype(np.uint32)


def _encode_weights(column: pl.Series) -> NDArray[np.float64]:
    values = _get_complete_values("weight", column)
    if not values.dtype.is_numeric():
        raise SettingError("weight", f"{column.name!r} must contain numbers, got values such as {values[0]!r}")
    weights = values.cast(pl.Float64).to_numpy()
    if len(invalid := weights[~np.isfinite(weights) | (weights < 0)]):
        raise SettingError("weight", f"{column.name!r} must be finite and non-negative, got {invalid[0]:g}")
    if not weights.any():
        raise SettingError("weight", f"{column.name!r} is zero in every row")
    return weights
