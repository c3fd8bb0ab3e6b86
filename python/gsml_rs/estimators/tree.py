"""The base class of single trees."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import Bunch, metadata_routing

from .. import _native
from ..validation import infer_categorical_schema, params
from .averaged_trees import BaseAveragedTrees
from .fitted_tree import FittedTree
from .nodes import Node, make_node
from .pruning_path import compute_pruning_path

UNROUTED_PARAMETERS = {"check_input": metadata_routing.UNUSED}


class BaseDecisionTree(BaseAveragedTrees):
    __metadata_request__fit: ClassVar = UNROUTED_PARAMETERS

    random_state: Any
    _has_hard_vote = False
    """Whether the tree belongs to a forest with `voting="hard"`."""
    _is_boosted = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Builds the tree from the training data.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            A numeric array, or a pandas, polars or pyarrow frame with numeric, boolean, categorical and temporal
            columns. Missing values are supported; infinity is not.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The class labels, or finite regression targets.
        sample_weight : array-like of shape (n_samples,), optional
            Finite, non-negative sample weights.
        check_input : bool, default True
            Accepted for compatibility with scikit-learn. The input is always validated.

        Returns
        -------
        self
            The fitted estimator.
        """
        schema, blocks = infer_categorical_schema(X, self.categorical_features)
        targets = self._prepare_targets(self._validate_targets(y, sample_weight, len(blocks[0])))
        tree_params = self._resolve_tree_params(targets.n_positive_weights, schema, targets)
        seed, thread_count = params.resolve_seed(self.random_state), params.resolve_n_jobs(self.n_jobs)
        with schema.translate_native_errors():
            trees, features_with_missing, _ = _native.fit_tree(
                blocks, schema.categorical_mask, targets, params=tree_params, seed=seed, thread_count=thread_count
            )
        schema = replace(schema, features_with_missing=frozenset(features_with_missing))
        attributes = {
            "_fitted_criterion": tree_params["criterion"],
            "_fitted_max_features": tree_params["max_features"],
        }
        self._set_trees(schema, targets, trees, _has_hard_vote=False, _is_boosted=False, **attributes)
        return self

    @property
    def tree_(self) -> FittedTree:
        """The nodes as scikit-learn's arrays, which are read-only and computed on first access."""
        model = self._get_snapshot()
        schema = model._get_fitted_schema()
        if (tree := model._cache.get("tree")) is None:
            tree = model._cache["tree"] = FittedTree(
                model._trees,
                schema,
                model._fitted_criterion,
                model._get_class_counts(),
                model._has_hard_vote,
                model._is_boosted,
            )
        return tree

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """Computes the values of `ccp_alpha` at which pruning removes splits. It fits a clone, without pruning.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training samples.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The training targets.
        sample_weight : array-like of shape (n_samples,), optional
            Finite, non-negative sample weights.

        Returns
        -------
        sklearn.utils.Bunch
            `ccp_alphas` ascends from 0. `impurities` has the weighted mean impurity of the leaves at each value.
        """
        return compute_pruning_path(clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight).tree_)

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """Finds the nodes that each sample visits.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.
        check_input : bool, default True
            Accepted for compatibility with scikit-learn. The input is always validated.

        Returns
        -------
        sparse matrix of shape (n_samples, n_nodes)
            In CSR format, with 1 for each visited node.
        """
        model = self._get_snapshot()
        return model.tree_._build_path_matrix(model.apply(X))

    def apply(self, X: Any, check_input: bool = True) -> NDArray[np.int64]:
        """Finds the leaf of each sample.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.
        check_input : bool, default True
            Accepted for compatibility with scikit-learn. The input is always validated.

        Returns
        -------
        ndarray of shape (n_samples,)
            Indices into `get_nodes()` and the arrays of `tree_`.
        """
        return self._predict_leaf_indices(X)[:, 0]

    def get_depth(self) -> int:
        """Returns the depth of the tree.

        Returns
        -------
        int
            The maximum number of splits between the root and a leaf.
        """
        self._get_fitted_schema()
        return self._trees.get_depth(0)

    def get_n_leaves(self) -> int:
        """Returns the number of leaves.

        Returns
        -------
        int
            The number of leaves.
        """
        self._get_fitted_schema()
        return self._trees.get_leaf_count(0)

    def get_nodes(self) -> list[Node]:
        """Returns the structure of the tree.

        Returns
        -------
        list of Split and Leaf or RegressionLeaf
            The nodes, starting with the root. The classes are in `gsml_rs.estimators.nodes`. A classifier with several
            outputs has a `RegressionLeaf` with the probabilities of the classes of every output.
        """
        model = self._get_snapshot()
        schema, labels = model._get_fitted_schema(), []
        if not model._trees.is_regressor:
            labels = model.classes_.tolist()
        return [make_node(fields, schema, labels) for fields in model._trees.export_nodes(0)]
