"""The individual trees of a boosted model: as estimators, and in the format that the `shap` library reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple, overload

import numpy as np

from .. import _native
from ..validation import Schema
from .tree_regressors import DecisionTreeRegressor


class ShapPredictor(NamedTuple):
    """`shap` reads the fields of each node by index."""

    nodes: list[tuple[Any, ...]]


class BoostedTreeSequence(Sequence[DecisionTreeRegressor]):
    """Each tree is copied on access, and predicts its term of a raw score. An index may be (round, score)."""

    def __init__(self, schema: Schema, trees: _native.Forest) -> None:
        self._schema, self._trees = schema, trees

    def __len__(self) -> int:
        return len(self._trees)

    @overload
    def __getitem__(self, index: int | tuple[int, int]) -> DecisionTreeRegressor: ...
    @overload
    def __getitem__(self, index: slice | tuple[slice, int]) -> list[DecisionTreeRegressor]: ...
    def __getitem__(self, index: Any) -> DecisionTreeRegressor | list[DecisionTreeRegressor]:
        tree_indices = range(len(self))
        if isinstance(index, tuple):
            (index, score_index), score_count = index, self._trees.output_count
            tree_indices = tree_indices[range(score_count)[score_index] :: score_count]
        if isinstance(index, slice):
            return [self[tree_index] for tree_index in tree_indices[index]]
        tree, trees = DecisionTreeRegressor(), self._trees.slice_trees(tree_indices[index], tree_indices[index] + 1)
        tree._set_fitted_attributes(
            self._schema, _trees=trees, n_outputs_=1, _fitted_criterion=tree.criterion, _is_boosted=True
        )
        return tree

    def make_shap_predictors(self) -> list[list[ShapPredictor]]:
        """Returns a list for each round, with an element for each score."""
        predictors, score_count = [_make_shap_predictor(tree) for tree in self], self._trees.output_count
        return [predictors[start : start + score_count] for start in range(0, len(predictors), score_count)]


def _make_shap_predictor(estimator: DecisionTreeRegressor) -> ShapPredictor:
    tree = estimator.tree_
    tree._check_shap_feature_types()
    unused_field = np.zeros(tree.node_count)
    fields = (
        *(tree.value[:, 0, 0], tree.weighted_n_node_samples, tree.feature, tree.threshold, tree.missing_go_to_left),
        *(tree.children_left, tree.children_right, unused_field, unused_field, ~tree._is_split),
    )
    return ShapPredictor(list(zip(*(field.tolist() for field in fields), strict=True)))
