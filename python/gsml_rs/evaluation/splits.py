"""Hold-out splits and folds. No split divides a group or a time stamp, or trains on rows later than its test rows."""

import math
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold, TimeSeriesSplit

from ..model_selection import train_test_split
from ..validation import encode_labels
from .data import LabeledData
from .errors import SettingError
from .tasks import Task

Mask = NDArray[np.bool_]


class HoldoutSplit(NamedTuple):
    train: LabeledData
    test: LabeledData


def encode_strata(y: pl.Series, task: Task) -> NDArray[np.uint32] | None:
    """Returns each row's class index; None for regression, which is not stratified."""
    return encode_labels(y)[1] if task == "classification" else None


def split_holdout(data: LabeledData, test_size: float, seed: int, *, task: Task = "classification") -> HoldoutSplit:
    """Holds out the latest rows if there are times; otherwise random rows or groups, stratified by class if any."""
    if not 0 < test_size < 1:
        raise SettingError("test_size", f"must be a fraction in (0, 1), got {test_size:g}")
    if data.groups is not None and not np.ptp(data.groups):
        raise SettingError("group", "has only one value, so no group can be held out")
    if data.times is not None:
        (cutoff,) = _find_cutoffs(data.times, [len(data.y) - math.ceil(len(data.y) * test_size)])
        return _make_split(data, data.times < cutoff, data.times >= cutoff)
    strata = encode_strata(data.y, task)
    if data.groups is None:
        is_test = _make_test_mask(len(data.y), test_size, seed, strata)
    else:
        group_strata = None if strata is None else _find_group_strata(data.groups, strata)
        unique_groups, group_indices = np.unique(data.groups, return_inverse=True)
        is_test = _make_test_mask(len(unique_groups), test_size, seed, group_strata)[group_indices]
    return _make_split(data, ~is_test, is_test)


def get_max_fold_count(data: LabeledData, task: Task) -> int:
    if data.times is not None:
        return min(len(np.unique(data.times)) - 1, len(data.y) // 2)
    unit_count = len(data.y) if data.groups is None else len(np.unique(data.groups))
    strata = encode_strata(data.y, task)
    return unit_count if strata is None else min(unit_count, int(np.bincount(strata).max()))


class Folds:
    """Cross-validation folds, whose rows are copied only during iteration.

    With times, the later half of the rows is tested in consecutive periods, each after training on all earlier rows.
    Equal time stamps can merge periods, which leaves fewer than `fold_count`.
    """

    def __init__(self, data: LabeledData, fold_count: int, seed: int, task: Task) -> None:
        self.data = data
        if data.times is None:
            self._masks = _make_shuffled_masks(data, fold_count, seed, task)
        else:
            self._masks = _make_period_masks(data.times, fold_count)

    def __len__(self) -> int:
        return len(self._masks)

    def __iter__(self) -> Iterator[HoldoutSplit]:
        return (_make_split(self.data, is_train, is_test) for is_train, is_test in self._masks)


def _make_shuffled_masks(data: LabeledData, fold_count: int, seed: int, task: Task) -> list[tuple[Mask, Mask]]:
    if (strata := encode_strata(data.y, task)) is None:
        splitter_class = KFold if data.groups is None else GroupKFold
    else:
        splitter_class = StratifiedKFold if data.groups is None else StratifiedGroupKFold
    splitter, rows = splitter_class(fold_count, shuffle=True, random_state=seed % 2**32), np.arange(len(data.y))
    with warnings.catch_warnings():
        # A class may be absent from a fold: the predictions of all folds are aligned to one list of classes.
        warnings.filterwarnings("ignore", "The least populated class")
        masks = [np.isin(rows, test_indices) for _, test_indices in splitter.split(rows, strata, data.groups)]
    return [(~is_test, is_test) for is_test in masks if is_test.any()]


def _make_period_masks(times: NDArray[np.uint32], fold_count: int) -> list[tuple[Mask, Mask]]:
    period_size = len(times) // (2 * fold_count)
    if fold_count == 1:
        starts = [len(times) - period_size]
    else:
        starts = [indices[0] for _, indices in TimeSeriesSplit(fold_count, test_size=period_size).split(times)]
    cutoffs = _find_cutoffs(times, starts)
    ends = [*cutoffs[1:], math.inf]
    return [(times < start, (start <= times) & (times < end)) for start, end in zip(cutoffs, ends, strict=True)]


def _find_cutoffs(times: NDArray[np.uint32], row_counts: list[int]) -> list[int]:
    """Returns the distinct times for which the number of earlier rows is positive and nearest to each row count."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        raise SettingError("time", "has too few distinct values to hold out the latest rows of every split")
    earlier_counts = counts.cumsum()[:-1]
    return sorted({int(distinct[1 + np.abs(earlier_counts - count).argmin()]) for count in row_counts})


def _make_split(data: LabeledData, is_train: Mask, is_test: Mask) -> HoldoutSplit:
    if data.groups is not None and data.times is not None:
        is_train = is_train & ~np.isin(data.groups, data.groups[is_test])
        if not is_train.any():
            raise SettingError(
                "group",
                "leaves no training rows, because every group also has rows in a later test period; "
                "to predict the future of known groups, split by time alone",
            )
    return HoldoutSplit(data.take_rows(np.flatnonzero(is_train)), data.take_rows(np.flatnonzero(is_test)))


def _make_test_mask(count: int, test_size: float, seed: int, strata: Any) -> Mask:
    is_test = np.zeros(count, dtype=bool)
    is_test[train_test_split(np.arange(count), test_size=test_size, random_state=seed, stratify=strata)[1]] = True
    return is_test


def _find_group_strata(groups: NDArray[np.uint32], strata: NDArray[np.uint32]) -> pl.Series | None:
    """Returns each group's most frequent class; None if no two groups share one."""
    frame = pl.DataFrame({"group": groups, "label": strata})
    group_labels = frame.group_by("group").agg(pl.col("label").mode().min()).sort("group")["label"]
    return None if group_labels.is_unique().all() else group_labels
