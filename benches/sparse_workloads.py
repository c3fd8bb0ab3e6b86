"""Generated sparse datasets: TF-IDF matrices with Zipf word frequencies, and one-hot encoded categories."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer


class SparseDataset(NamedTuple):
    X: sparse.csr_array
    labels: np.ndarray
    targets: np.ndarray
    """Real-valued, for regression."""


def _sample_zipf(rng: np.random.Generator, value_count: int, shape: int | tuple[int, int], offset: float) -> np.ndarray:
    probabilities = 1 / (np.arange(value_count) + offset)
    return rng.choice(value_count, shape, p=probabilities / probabilities.sum())


def _count_pairs(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """scikit-learn's trees require 32-bit indices."""
    return sparse.csr_array((np.ones(len(rows)), (rows.astype(np.int32), columns.astype(np.int32))), shape)


def generate_text(row_count: int, feature_count: int, class_count: int, mean_length: int = 60) -> SparseDataset:
    """A tenth of a document's words come from the vocabulary of its topic, and 5% of the labels are random."""
    rng = np.random.default_rng(0)
    topics = rng.integers(class_count, size=row_count)
    rows = np.repeat(np.arange(row_count), 5 + rng.geometric(1 / (mean_length - 5), row_count))
    words = _sample_zipf(rng, feature_count, len(rows), offset=3)
    vocabularies = rng.integers(feature_count // 5, size=(class_count, max(feature_count // 100, 10)))
    topic_words = vocabularies[topics[rows], _sample_zipf(rng, vocabularies.shape[1], len(rows), offset=10)]
    words = rng.permutation(feature_count)[np.where(rng.random(len(rows)) < 0.1, topic_words, words)]
    X = sparse.csr_array(TfidfTransformer().fit_transform(_count_pairs(rows, words, (row_count, feature_count))))
    X.sort_indices()
    labels = np.where(rng.random(row_count) < 0.05, rng.integers(class_count, size=row_count), topics)
    return SparseDataset(X, labels, topics + rng.normal(scale=0.5, size=row_count))


def generate_one_hot(row_count: int, feature_count: int, column_count: int) -> SparseDataset:
    """`column_count` categorical columns with geometrically spaced cardinalities, whose effects are additive."""
    rng = np.random.default_rng(0)
    fractions = np.geomspace(1, 1000, column_count)
    cardinalities = np.maximum(fractions / fractions.sum() * feature_count, 2).astype(int)
    starts = np.cumsum(cardinalities) - cardinalities
    columns = starts + np.column_stack([_sample_zipf(rng, count, row_count, offset=5) for count in cardinalities])
    X = _count_pairs(np.repeat(np.arange(row_count), column_count), columns.ravel(), (row_count, cardinalities.sum()))
    signal = X @ rng.normal(size=X.shape[1])
    targets = signal + rng.normal(scale=signal.std() / 2, size=row_count)
    return SparseDataset(X, (targets > np.median(targets)).astype(int), targets)


SPARSE_WORKLOADS: dict[str, Callable[[], SparseDataset]] = {
    "text_2k_x_5k": partial(generate_text, 2_000, 5_000, class_count=2),
    "text_20k_x_50k_20_classes": partial(generate_text, 20_000, 50_000, class_count=20, mean_length=150),
    "text_100k_x_100k": partial(generate_text, 100_000, 100_000, class_count=2),
    "one_hot_20k_x_1k": partial(generate_one_hot, 20_000, 1_000, column_count=12),
    "one_hot_100k_x_100k": partial(generate_one_hot, 100_000, 100_000, column_count=20),
}


def select_sparse_workloads(name_filters: list[str]) -> dict[str, Callable[[], SparseDataset]]:
    """Returns the workloads whose names contain any of `name_filters`; all if it is empty."""
    return {
        name: generate
        for name, generate in SPARSE_WORKLOADS.items()
        if not name_filters or any(substring in name for substring in name_filters)
    }
