"""The value of a forest's `estimators_` attribute."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

from .. import _native
from .averaged_trees import TransientCache
from .training_weights import WeightSummary
from .tree import BaseDecisionTree

if TYPE_CHECKING:
    from .forest import BaseForest


class TreeSequence(Sequence[BaseDecisionTree]):
    """A forest's trees. Each is copied on access."""

    def __init__(self, forest: BaseForest) -> None:
        self._forest = forest._get_snapshot()
        self._forest.__dict__ = dict(vars(self._forest))  # `set_params` mutates the original.

    def __len__(self) -> int:
        return len(self._forest._trees)

    @overload
    def __getitem__(self, index: int) -> BaseDecisionTree: ...
    @overload
    def __getitem__(self, index: slice) -> list[BaseDecisionTree]: ...
    def __getitem__(self, index: int | slice) -> BaseDecisionTree | list[BaseDecisionTree]:
        if isinstance(index, slice):
            return [self[tree_index] for tree_index in range(len(self))[index]]
        forest, tree_index = self._forest, range(len(self))[index]
        # The last tree is cached, because a loop over its nodes often evaluates `estimators_[i].tree_` each time.
        cached_index, seed, attributes = forest._cache.get("last_tree", (None, None, {}))
        if cached_index != tree_index or attributes["_has_hard_vote"] != (forest._voting_mode == "hard"):
            seed = self._sampler and self._sampler.compute_tree_seed(tree_index)
            attributes = self._make_tree_attributes(tree_index)
            forest._cache["last_tree"] = tree_index, seed, attributes
        tree = forest.estimator_
        if seed is not None:
            tree.random_state = seed
        tree._set_fitted_attributes(forest._schema, **attributes)
        return tree

    def __reduce__(self) -> tuple[type, tuple[BaseForest]]:
        return type(self), (self._forest,)

    @cached_property
    def _sampler(self) -> _native.Sampler | None:
        """None if the bootstrap samples cannot be recomputed."""
        state = self._forest._bootstrap_state
        if state is None or isinstance(state.weights, WeightSummary):
            return None
        return state.make_sampler(state.weights.decode() if state.weights else None)

    def _make_tree_attributes(self, tree_index: int) -> dict[str, Any]:
        forest = self._forest
        names = (forest._TARGET_ATTRIBUTE, "_fitted_criterion", "_fitted_max_features")
        return {name: getattr(forest, name) for name in names if hasattr(forest, name)} | {
            "_trees": forest._trees.slice_trees(tree_index, tree_index + 1),
            "_has_hard_vote": forest._voting_mode == "hard",
            "_cache": TransientCache(),
        }
