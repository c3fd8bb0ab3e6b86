"""The internal validation split of early stopping."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._native import JavaRandom
from ..validation import encode_labels
from . import boosting_defaults as defaults


def encode_groups(groups: Any, row_count: int) -> NDArray[Any]:
    """Returns a non-negative integer for each row."""
    labels = np.asarray(groups)
    if labels.shape not in ((row_count,), (row_count, 1)):
        raise ValueError(f"groups must have shape ({row_count},), like the rows of X, got shape {labels.shape}")
    if labels.dtype.kind == "f" and not np.isnan(labels).any():
        return np.unique(labels.ravel(), return_inverse=True)[1]
    try:
        return encode_labels(groups if labels.ndim == 1 else labels[:, 0])[1]
    except ValueError as error:
        raise ValueError(
            f"groups must be labels of one type, none missing: {str(error).replace('y ', 'groups ', 1)}"
        ) from None


def _assign_folds(groups: NDArray[np.intp], strata: NDArray[Any], fraction: float, seed: int) -> NDArray[np.intp]:
    """Returns each row's fold. A fold takes about `fraction` of each stratum, and entire groups."""
    group_sizes, stratum_ranks = np.bincount(groups), np.argsort(np.argsort(np.bincount(strata), kind="stable"))
    # A group counts towards the rarest stratum among its rows.
    group_strata = np.full(len(group_sizes), len(stratum_ranks))
    np.minimum.at(group_strata, groups, stratum_ranks[strata])
    order = JavaRandom(seed)._sample_permutation(len(group_sizes))
    order = order[np.argsort(group_strata[order], kind="stable")]
    sizes, sorted_strata = group_sizes[order], group_strata[order]
    stratum_sizes = np.bincount(sorted_strata, sizes)
    midpoints = sizes.cumsum() - sizes / 2 - (stratum_sizes.cumsum() - stratum_sizes)[sorted_strata]
    folds = np.empty(len(order), np.intp)
    folds[order] = midpoints / (stratum_sizes[sorted_strata] * fraction)
    return folds[groups]


def make_validation_folds(
    groups: NDArray[Any], strata: NDArray[Any], fraction: float, seed: int
) -> list[NDArray[np.bool_]]:
    """Returns disjoint row masks, or none if no split is possible. The rows outside a mask have every stratum.

    `groups` and `strata` have a non-negative integer for each row.
    """
    if len(groups) < defaults.MIN_SPLIT_ROW_COUNT:
        return []
    groups = (np.cumsum(np.bincount(groups) > 0) - 1)[groups]
    folds, stratum_sizes = _assign_folds(groups, strata, fraction, seed), np.bincount(strata)
    masks: list[NDArray[np.bool_]] = []
    for fold in np.flatnonzero(np.bincount(folds)):
        mask = folds == fold
        is_exhausted = np.bincount(strata[mask], minlength=len(stratum_sizes)) == stratum_sizes
        mask &= ~np.isin(groups, groups[is_exhausted[strata]])
        # A dominant group would leave too few rows to train on.
        if 0 < mask.mean() <= max(0.6, (1 + fraction) / 2):
            masks.append(mask)
        if len(masks) == defaults.MAX_FOLD_COUNT or np.sum(masks) >= defaults.MIN_VALIDATION_ROW_COUNT:
            break
    return masks
