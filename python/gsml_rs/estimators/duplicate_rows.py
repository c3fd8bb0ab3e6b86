"""Finding copies of a training row. A copy in a validation set would make overfitting look like progress.

Equal rows are not always copies: a table of a few discrete features repeats rows by chance, and so will its test
data. Holding out all occurrences of such a row would stop training too early.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..validation import Blocks

_MULTIPLIER = np.uint64(0xD6E8_FEB8_6659_FD93)
_CHUNK_VALUE_COUNT = 1 << 16
_SAMPLE_ROW_COUNT = 1000
# Equal rows count as copies if a row is expected to have fewer equals than this by chance.
_MAX_EXPECTED_MATCHES = 0.1
# Fewer distinct rows are a lookup table, whatever their features are.
_MIN_DISTINCT_ROW_COUNT = 30


class _Entries(NamedTuple):
    """The elements of a sparse block that differ from its fill value."""

    rows: NDArray[Any]
    columns: NDArray[Any]
    hashes: NDArray[np.uint64]


def _hash_values(values: NDArray[Any], columns: NDArray[Any]) -> NDArray[np.uint64]:
    # Adding zero turns -0.0 into 0.0, and infinity stands for every NaN.
    hashes: NDArray[np.uint64] = np.fmin(values.astype(np.float64) + 0.0, np.inf).view(np.uint64)
    for salt in (np.uint64(0), (columns.astype(np.uint64) + np.uint64(1)) * _MULTIPLIER):
        hashes ^= (hashes >> np.uint64(32)) ^ salt
        hashes *= _MULTIPLIER
    return hashes ^ (hashes >> np.uint64(32))


def _list_sparse_entries(block: Any) -> _Entries:
    lines = np.repeat(np.arange(len(block.offsets) - 1, dtype=np.uint32), np.diff(block.offsets).astype(np.intp))
    is_stored = np.fmin(block.values, np.inf) != np.fmin(block.fill_value, np.inf)
    rows, columns = (lines, block.indices) if block.is_row_major else (block.indices, lines)
    return _Entries(rows[is_stored], columns[is_stored], _hash_values(block.values[is_stored], columns[is_stored]))


def _hash_rows(blocks: Blocks) -> NDArray[np.uint64]:
    hashes = np.zeros(len(blocks[0]), np.uint64)
    for block in blocks:
        hashes *= _MULTIPLIER
        if not isinstance(block, np.ndarray):
            entries = _list_sparse_entries(block)
            np.add.at(hashes, entries.rows, entries.hashes)
            continue
        chunk_size, columns = 1 + _CHUNK_VALUE_COUNT // block.shape[1], np.arange(block.shape[1])
        for start in range(0, len(block), chunk_size):
            hashes[start : start + chunk_size] += _hash_values(block[start : start + chunk_size], columns).sum(axis=1)
    return hashes


def _estimate_match_probability(block: Any, rows: NDArray[np.intp]) -> float:
    """Returns the probability that two of `rows` are equal in the block, if its columns were independent."""
    column_count = block.shape[1]
    if isinstance(block, np.ndarray):
        columns = np.tile(np.arange(column_count), len(rows))
        hashes = _hash_values(block[rows].ravel(), columns)
    else:
        entries = _list_sparse_entries(block)
        is_sampled = np.isin(entries.rows, rows)
        columns, hashes = entries.columns[is_sampled], entries.hashes[is_sampled]
    _, first_indices, counts = np.unique(hashes, return_index=True, return_counts=True)
    fill_counts = len(rows) - np.bincount(columns, minlength=column_count)
    pair_counts = np.bincount(columns[first_indices], counts**2, column_count) + fill_counts**2
    return float(np.prod(pair_counts / len(rows) ** 2))


def group_duplicate_rows(blocks: Blocks, target_values: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Returns a group for each of `rows`: the index into `rows` of its first copy, or its own index."""
    own_indices = np.arange(len(rows))
    _, first_indices, codes = np.unique(_hash_rows(blocks)[rows], return_index=True, return_inverse=True)
    if not _MIN_DISTINCT_ROW_COUNT <= len(first_indices) < len(rows):
        return own_indices
    sample = rows[:: 1 + len(rows) // _SAMPLE_ROW_COUNT]
    probabilities = [_estimate_match_probability(block, sample) for block in [*blocks, target_values[:, None]]]
    if len(rows) * np.prod(probabilities) >= _MAX_EXPECTED_MATCHES:
        return own_indices
    # Equal features with different targets are independent observations.
    groups, targets = first_indices[codes], target_values[rows]
    has_mixed_targets = np.bincount(codes, targets != targets[groups]) > 0
    return np.where(has_mixed_targets[codes], own_indices, groups)
