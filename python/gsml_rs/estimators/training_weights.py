"""The row weights that a forest needs to recompute its bootstrap samples."""

import hashlib
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


class UnavailableAttributeError(ValueError, AttributeError):
    """A fitted attribute cannot be computed. As an `AttributeError`, it makes `hasattr` return False."""


@dataclass(frozen=True)
class WeightSummary:
    """A digest that a model file stores instead of the weights, to verify a caller's `sample_weight`."""

    digest: str
    positive_count: int

    def get_summary(self) -> WeightSummary:
        return self

    def decode(self) -> NDArray[np.float64]:
        raise UnavailableAttributeError(
            "a model file does not store the training weights; call get_estimators_samples(y, sample_weight)"
        )


def summarize_weights(weights: NDArray[np.float64]) -> WeightSummary:
    # Adding zero turns -0.0 into 0.0.
    digest = hashlib.sha256((weights + 0.0).astype("<f8").tobytes()).hexdigest()
    return WeightSummary(digest, int(np.count_nonzero(weights)))


@dataclass(frozen=True)
class EncodedWeights:
    """A private copy of the weights. Up to 256 distinct values take one byte per row."""

    values: NDArray[np.float64]
    value_indices: NDArray[np.uint8] | None = None

    def get_summary(self) -> WeightSummary:
        return summarize_weights(self.decode())

    def decode(self) -> NDArray[np.float64]:
        return self.values if self.value_indices is None else self.values[self.value_indices]


def encode_weights(weights: NDArray[np.float64] | None, *, is_weighted_bootstrap: bool) -> EncodedWeights | None:
    """Returns None if the samples equal those of an unweighted fit."""
    if weights is None:
        return None
    distinct = np.unique(weights)
    if distinct[0] > 0 and (len(distinct) == 1 or not is_weighted_bootstrap):
        return None
    if len(distinct) > 256:
        return EncodedWeights(weights.copy())
    return EncodedWeights(distinct, np.searchsorted(distinct, weights).astype(np.uint8))
