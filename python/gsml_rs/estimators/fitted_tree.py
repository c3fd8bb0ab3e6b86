"""The value of a tree's `tree_` attribute."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config

from .. import _native
from ..validation import Schema
from .shap_mapping import ShapMapping, adjust_thresholds_for_float32
from .training_weights import UnavailableAttributeError

NO_CHILD = -1
UNDEFINED = -2
"""The feature and the threshold of a leaf."""


def _make_read_only[T: np.generic](array: NDArray[T]) -> NDArray[T]:
    array.flags.writeable = False
    return array


@dataclass(frozen=True, eq=False, repr=False)
class FittedTree(ShapMapping):
    """A read-only view of a tree as scikit-learn's arrays, computed on first access.

    The arrays are indexed like `get_nodes()` and the results of `apply`. The root has index 0, and a right child
    directly follows its sibling.
    """

    _trees: _native.Forest
    _schema: Schema
    _criterion: str
    _class_counts: list[int] | None
    """For each output of a classifier."""
    _has_hard_vote: bool
    """Whether the tree belongs to a forest that counts its label instead of averaging its probabilities."""
    _is_boosted: bool
    """A boosted tree stores its leaves' weights, but no sample counts or impurities."""

    def __repr__(self) -> str:
        return f"<FittedTree with {self.node_count} nodes>"

    @cached_property
    def _structure(self) -> dict[str, Any]:
        return _native.export_tree_structure(self._trees)

    @cached_property
    def _statistics(self) -> dict[str, Any]:
        return _native.compute_node_statistics(self._trees, self._criterion, self._class_counts)

    @cached_property
    def _is_split(self) -> NDArray[np.bool_]:
        return self.children_left != NO_CHILD

    def _check_stored(self, attribute: str, key: str) -> None:
        if self._statistics[key] is None:
            reason = (
                "a boosted tree; use get_nodes, gsml_rs.format_tree or gsml_rs.plots.plot_tree"
                if self._is_boosted
                else "this tree. If it was loaded from a format 1 file, refit the model."
            )
            raise UnavailableAttributeError(f"tree_.{attribute} is not stored in {reason}")

    @property
    def n_features(self) -> int:
        """The number of features."""
        return self._schema.n_features

    @property
    def n_outputs(self) -> int:
        """The number of outputs."""
        return len(self.n_classes)

    @cached_property
    def n_classes(self) -> NDArray[np.intp]:
        """The number of classes of each output; 1 for a regressor."""
        return _make_read_only(np.array(self._class_counts or [1] * self._trees.output_count, np.intp))

    @property
    def max_n_classes(self) -> int:
        """The largest element of `n_classes`."""
        return int(self.n_classes.max())

    @property
    def n_leaves(self) -> int:
        """The number of leaves."""
        return self._trees.get_leaf_count(0)

    @property
    def node_count(self) -> int:
        """The number of nodes."""
        return 2 * self.n_leaves - 1

    capacity = node_count

    @property
    def max_depth(self) -> int:
        """The maximum number of splits between the root and a leaf."""
        return self._trees.get_depth(0)

    @cached_property
    def children_left(self) -> NDArray[np.int64]:
        """The index of the left child; -1 for a leaf."""
        return _make_read_only(self._structure["left_children"])

    @cached_property
    def children_right(self) -> NDArray[np.int64]:
        """The index of the right child; -1 for a leaf."""
        return _make_read_only(self.children_left + self._is_split)

    @cached_property
    def feature(self) -> NDArray[np.int64]:
        """The index of a split's feature; -2 for a leaf."""
        return _make_read_only(np.where(self._is_split, self._structure["features_or_labels"], UNDEFINED))

    @cached_property
    def threshold(self) -> NDArray[np.float64]:
        """Values up to the threshold go left; -2 for a leaf. Unavailable if a split is categorical."""
        if features := self._trees.get_categorical_features():
            raise UnavailableAttributeError(
                f"tree_.threshold cannot represent the categorical splits on column "
                f"{self._schema.format_column_name(features[0])}; use get_nodes, shap_values, gsml_rs.format_tree or "
                "gsml_rs.plots.plot_tree, or encode the column as numbers and refit"
            )
        return _make_read_only(np.where(self._is_split, self._structure["thresholds"], UNDEFINED))

    @cached_property
    def split_kind(self) -> NDArray[np.int8]:
        """-1 for a leaf, 0 for a threshold, and 1 for a set of categories."""
        return _make_read_only(np.where(self._is_split, np.isnan(self._structure["thresholds"]), -1).astype(np.int8))

    @cached_property
    def missing_go_to_left(self) -> NDArray[np.uint8]:
        """1 where missing values go left."""
        return _make_read_only(self._structure["is_missing_left"].view(np.uint8))

    @cached_property
    def impurity(self) -> NDArray[np.float64]:
        """The impurity of the node's training samples, averaged over the outputs."""
        self._check_stored("impurity", "impurities")
        return _make_read_only(self._statistics["impurities"])

    @cached_property
    def n_node_samples(self) -> NDArray[np.int64]:
        """The number of distinct training samples of positive weight."""
        self._check_stored("n_node_samples", "sample_counts")
        return _make_read_only(self._statistics["sample_counts"].view(np.int64))

    @cached_property
    def weighted_n_node_samples(self) -> NDArray[np.float64]:
        """The total weight of the node's training samples."""
        if not self._is_boosted:
            self._check_stored("weighted_n_node_samples", "sample_counts")
        return _make_read_only(self._statistics["weights"])

    @cached_property
    def value(self) -> NDArray[np.float64]:
        """The class probabilities or predicted values, of shape (node_count, n_outputs, max_n_classes)."""
        values = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        is_class = np.arange(self.max_n_classes) < self.n_classes[:, None]
        values[:, is_class] = self._statistics["values"].reshape(self.node_count, -1)
        if not self._trees.is_regressor:
            # Other libraries take the argmax as the label, so a label that won a tie gains one unit in the last place.
            probabilities, labels = values[:, 0], self._structure["features_or_labels"]
            tied = np.flatnonzero(~self._is_split & (probabilities.argmax(axis=1) != labels))
            probabilities[tied, labels[tied]] = np.nextafter(probabilities[tied].max(axis=1), np.inf)
        return _make_read_only(values)

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Returns the index of each sample's leaf."""
        with self._schema.translate_native_errors():
            return self._trees.predict_leaf_indices(self._schema.encode(X, "tree"), 1)[:, 0]

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Returns the `value` of each sample's leaf, without the output axis if there is one output."""
        return (self.value[:, 0] if self.n_outputs == 1 else self.value)[self.apply(X)]

    def decision_path(self, X: Any) -> Any:
        """Returns a CSR matrix of shape (n_samples, node_count) with 1 for each node that a sample visits."""
        return self._build_path_matrix(self.apply(X))

    def compute_node_depths(self) -> NDArray[np.int64]:
        """Returns the number of nodes on the path to each node, which is 1 for the root."""
        depths, nodes = np.empty(self.node_count, np.int64), np.zeros(1, np.int64)
        for depth in range(1, self.max_depth + 2):
            depths[nodes] = depth
            left_children = self.children_left[nodes[self._is_split[nodes]]]
            nodes = np.concatenate([left_children, left_children + 1])
        return depths

    def compute_feature_importances(self, normalize: bool = True) -> NDArray[np.float64]:
        """Returns each feature's total impurity decrease, per unit of weight or normalized to sum to 1."""
        if normalize:
            return self._trees.compute_impurity_importances(self._criterion, 1)
        gains = self._compute_gains()[self._is_split]
        return np.bincount(self.feature[self._is_split], gains, self.n_features).astype(np.float64)

    def _compute_costs(self) -> NDArray[np.float64]:
        """Returns each node's impurity times its fraction of the total weight."""
        weights: NDArray[np.float64] = self._statistics["weights"]
        return self.impurity * (weights / float(weights[0]))

    def _compute_gains(self) -> NDArray[np.float64]:
        """Returns each node's decrease in cost; 0 for a leaf."""
        costs = self._compute_costs()
        return np.where(self._is_split, costs - costs[self.children_left] - costs[self.children_right], 0).clip(0)

    def _build_path_matrix(self, leaves: NDArray[np.int64]) -> Any:
        from scipy import sparse

        parents, splits = np.zeros(self.node_count, np.int64), np.flatnonzero(self._is_split)
        parents[self.children_left[splits]] = parents[self.children_right[splits]] = splits
        offsets = np.concatenate([[0], self.compute_node_depths()[leaves].cumsum()])
        # Each path is written from its leaf to the root, whose index is the initial 0.
        indices, nodes, positions = np.zeros(offsets[-1], np.int64), leaves, offsets[1:] - 1
        while (is_below_root := nodes > 0).any():
            nodes, positions = nodes[is_below_root], positions[is_below_root]
            indices[positions] = nodes
            nodes, positions = parents[nodes], positions - 1
        matrix_class = sparse.csr_array if get_config()["sparse_interface"] == "sparray" else sparse.csr_matrix
        return matrix_class((np.ones_like(indices), indices, offsets), shape=(len(leaves), self.node_count))

    def _compute_shap_array(self, key: str) -> NDArray[Any]:
        match key:
            case "children_default":
                return np.where(self.missing_go_to_left, self.children_left, self.children_right)
            case "features":
                return self.feature
            case "thresholds":
                self._check_shap_feature_types()
                self._check_float32_input()
                return adjust_thresholds_for_float32(self.threshold)
            case "values":
                values = self.value.reshape(self.node_count, -1)
                is_vote = np.arange(values.shape[1]) == values.argmax(axis=1, keepdims=True)
                return is_vote.astype(np.float64) if self._has_hard_vote else values
            case "node_sample_weight":
                return self.weighted_n_node_samples.copy()
            case _:
                return np.asarray(getattr(self, key))

    def _check_shap_feature_types(self) -> None:
        for feature in np.unique(self.feature[self._is_split]).tolist():
            if (feature_type := self._schema.get_feature_type(feature)) not in ("number", "boolean", "text"):
                raise ValueError(
                    f"shap cannot read the {feature_type} column {self._schema.format_column_name(feature)}; "
                    "use the model's shap_values method"
                )

    def _check_float32_input(self) -> None:
        if self._structure["requires_float64"]:
            raise ValueError(
                "shap rounds its input to float32, but this model separates values that are equal in float32; "
                "use the model's shap_values method, or subtract the feature's offset or round it, and refit"
            )
