"""A fitted forest's bootstrap samples."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..validation import AnyTargets
from .training_weights import EncodedWeights, WeightSummary, encode_weights, summarize_weights


@dataclass(frozen=True)
class BootstrapState:
    """Everything needed to recompute each tree's rows and features."""

    sampler_params: dict[str, Any]
    """The `params` of `_native.Sampler`."""
    weights: EncodedWeights | WeightSummary | None

    @classmethod
    def from_weights(cls, sampler_params: dict[str, Any], weights: NDArray[np.float64] | None) -> BootstrapState:
        is_weighted = sampler_params["feature_sampling"] == "split" and sampler_params["draws"] is not None
        return cls(sampler_params, encode_weights(weights, is_weighted_bootstrap=is_weighted))

    @property
    def row_count(self) -> int:
        return int(self.sampler_params["shape"][0])

    def make_sampler(self, weights: NDArray[np.float64] | None, **overrides: Any) -> _native.Sampler:
        return _native.Sampler(self.sampler_params | overrides, weights)

    def resolve_weights(self, targets: AnyTargets, weightings: Iterable[AnyTargets]) -> AnyTargets:
        """Returns `targets` with the weights of the fit, from memory or recomputed from `targets.weights`.

        `weightings` has `targets` under each definition of the class weights that the fit may have used.
        """
        if targets.row_count != self.row_count:
            raise make_training_data_error()
        if self.weights is None:
            states = (self.from_weights(self.sampler_params, weighted.weights) for weighted in weightings)
            if targets.weights is not None and all(state.weights for state in states):
                raise _make_weights_error()
            return replace(targets, weights=None)
        if targets.weights is None and isinstance(self.weights, EncodedWeights):
            return replace(targets, weights=self.weights.decode())
        for weighted in weightings:
            if weighted.weights is not None and summarize_weights(weighted.weights) == self.weights.get_summary():
                return weighted
        raise _make_weights_error()

    def compute_sample_indices(self, weights: NDArray[np.float64] | None) -> list[NDArray[np.int32]]:
        sampler = self.make_sampler(weights)
        return [sampler.sample_tree(tree_index)[0].view(np.int32) for tree_index in range(self.sampler_params["trees"])]

    def compute_feature_indices(self) -> list[NDArray[np.intp]]:
        # Features depend on the weights only through the number of rows of positive weight.
        row_count = self.weights.get_summary().positive_count if self.weights else self.row_count
        sampler = self.make_sampler(None, shape=(row_count, self.sampler_params["shape"][1]))
        return [
            sampler.sample_tree(tree_index)[1].astype(np.intp) for tree_index in range(self.sampler_params["trees"])
        ]


def make_training_data_error() -> ValueError:
    return ValueError("X and y must be the data that the forest was trained on, in the same order")


def _make_weights_error() -> ValueError:
    return ValueError(
        "y, sample_weight and class_weight must be those that the forest was trained on; "
        "a model file does not store the weights, so pass sample_weight after load"
    )
