"""The base class of forests: fitting, bootstrap samples and out-of-bag results."""

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from .. import _native
from ..progress import open_progress_bar
from ..validation import AnyTargets, Blocks, Schema, infer_categorical_schema, params
from .averaged_trees import BaseAveragedTrees
from .bootstrap import BootstrapState, make_training_data_error
from .training_weights import UnavailableAttributeError
from .tree import BaseDecisionTree
from .tree_sequence import TreeSequence
from .warm_start import check_continuable, get_inherited_sampler_params, has_same_samples

VOTING_MODES = ("soft", "hard")
FEATURE_SAMPLING_MODES = ("split", "tree")

type OobMetric = Callable[[Any, Any], float]


class ForestParams(NamedTuple):
    tree_params: dict[str, Any]
    sampler_params: dict[str, Any]
    """The `params` of `_native.Sampler`, except `shape`."""


class ForestFitResult(NamedTuple):
    trees: _native.Forest
    features_with_missing: list[int]
    training_data_hash: int


@dataclass(frozen=True)
class ForestFitTask:
    """Everything required to build any subset of a forest's trees, in any process."""

    blocks: Blocks
    categorical_mask: NDArray[np.bool_]
    targets: AnyTargets
    tree_params: dict[str, Any]
    sampler_params: dict[str, Any]
    first_tree_index: int = 0
    """The preceding trees are already fitted."""

    def fit_trees(
        self, tree_indices: range, thread_count: int, progress: Callable[[int], None] | None = None
    ) -> ForestFitResult:
        trees, features_with_missing, training_data_hash = _native.fit_forest(
            self.blocks,
            self.categorical_mask,
            self.targets,
            params=self.tree_params,
            sampler=_native.Sampler(self.sampler_params, self.targets.weights),
            tree_range=(tree_indices.start, tree_indices.stop),
            thread_count=thread_count,
            progress_callback=progress,
        )
        return ForestFitResult(trees, features_with_missing, training_data_hash)


class OobResult(NamedTuple):
    predictions: NDArray[np.float64]
    """NaN for a row that is never out of bag."""
    score: float
    """NaN if no row is out of bag."""


class BaseForest(BaseAveragedTrees):
    _TREE_CLASS: ClassVar[type[BaseDecisionTree]]
    _OOB_ATTRIBUTE: ClassVar[str]
    """The name of the fitted attribute with the out-of-bag predictions."""

    n_estimators: int
    bootstrap: bool
    max_samples: float | None
    oob_score: bool | OobMetric
    warm_start: bool
    random_state: Any
    verbose: int
    # Constants, unless a subclass overrides them or has them as parameters.
    splitter = "best"
    feature_sampling = "split"

    _bootstrap_state: BootstrapState | None
    """None for a forest fitted on samples of a Dask frame, or continued by `warm_start` with other samples."""
    _training_data_hash: int

    @property
    def _balances_bootstrap(self) -> bool:
        """Whether each tree applies class weights that depend on its own sample."""
        return False

    def _list_weightings(self, targets: Any) -> Iterator[AnyTargets]:
        """Yields the targets with each weighting that a fit of this or an earlier release may have used."""
        yield self._prepare_targets(targets)

    def _resolve_bootstrap_size(self, row_count: int) -> int | None:
        if params.check_bool("bootstrap", self.bootstrap):
            if self.max_samples is None:
                return row_count
            if params.is_integer(self.max_samples):
                return params.check_integer("max_samples", self.max_samples, 1)
            if not params.is_real(self.max_samples) or not 0 < self.max_samples < math.inf:
                raise params.make_parameter_error("max_samples", "an integer >= 1 or a float > 0", self.max_samples)
            return max(1, int(min(self.max_samples * row_count, 2**62)))
        if self.max_samples is not None or self.oob_score:
            raise ValueError(
                f"{'oob_score' if self.oob_score else 'max_samples'} requires bootstrap=True, got bootstrap=False"
            )
        return None

    def _resolve_forest_params(self, row_count: int, schema: Schema, targets: AnyTargets) -> ForestParams:
        tree_params = self._resolve_tree_params(row_count, schema, targets)
        params.check_choice("voting", self._voting_mode, VOTING_MODES)
        params.check_bool("warm_start", self.warm_start)
        if not callable(self.oob_score):
            params.check_bool("oob_score", self.oob_score)
        if not isinstance(self.verbose, bool):
            params.check_integer("verbose", self.verbose, 0)
        sampler_params = {
            "trees": params.check_integer("n_estimators", self.n_estimators, 1),
            "seed": params.resolve_seed(self.random_state),
            "draws": self._resolve_bootstrap_size(row_count),
            "feature_sampling": params.check_choice("feature_sampling", self.feature_sampling, FEATURE_SAMPLING_MODES),
            "max_features": tree_params["max_features"],
            "allows_holdout": True,
        }
        return ForestParams(tree_params | {"balances_bootstrap": self._balances_bootstrap}, sampler_params)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Builds the forest from the training data.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            A numeric array, or a pandas, polars or pyarrow frame with numeric, boolean, categorical and temporal
            columns. Missing values are supported; infinity is not.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The class labels, or finite regression targets.
        sample_weight : array-like of shape (n_samples,), optional
            Finite, non-negative sample weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        return self._fit(X, y, sample_weight, self._fit_locally)

    def _fit_locally(self, task: ForestFitTask) -> ForestFitResult:
        tree_indices = range(task.first_tree_index, task.sampler_params["trees"])
        with open_progress_bar("Building trees", len(tree_indices), enabled=bool(self.verbose)) as report_progress:
            return task.fit_trees(tree_indices, params.resolve_n_jobs(self.n_jobs), report_progress)

    def _fit(self, X: Any, y: Any, sample_weight: Any, run_task: Callable[[ForestFitTask], ForestFitResult]) -> Self:
        schema, blocks = infer_categorical_schema(X, self.categorical_features)
        targets = self._prepare_targets(self._validate_targets(y, sample_weight, len(blocks[0])))
        tree_params, sampler_params = self._resolve_forest_params(targets.n_positive_weights, schema, targets)
        sampler_params = {"shape": (targets.row_count, schema.n_features)} | sampler_params
        previous, kept_count = self._get_snapshot(), self._count_kept_trees()
        if kept_count == sampler_params["trees"]:
            return self._keep_trees(X, y, sample_weight)
        if kept_count:
            check_continuable(previous, schema, targets, tree_params["criterion"])
            sampler_params |= get_inherited_sampler_params(previous)
        task = ForestFitTask(blocks, schema.categorical_mask, targets, tree_params, sampler_params, kept_count)
        with schema.translate_native_errors():
            trees, features_with_missing, training_data_hash = run_task(task)
        # The weights are copied after the fit, so that they do not add to its peak memory.
        state = BootstrapState.from_weights(sampler_params, targets.weights)
        is_replayable = not kept_count or has_same_samples(previous, state, training_data_hash)
        if kept_count:
            trees = _native.concatenate_forests(previous._trees, trees)
            features_with_missing += previous._schema.features_with_missing
        attributes = {
            "_fitted_criterion": tree_params["criterion"],
            "_fitted_max_features": tree_params["max_features"],
            "_training_data_hash": training_data_hash,
            "_bootstrap_state": state if is_replayable else None,
        }
        if self.oob_score:
            if not is_replayable:
                raise ValueError(
                    "oob_score with warm_start=True requires the training data, weights and sampling parameters "
                    "of the previous fit"
                )
            attributes |= self._compute_oob_attributes(trees, blocks, targets, state)
        self._set_trees(
            replace(schema, features_with_missing=frozenset(features_with_missing)), targets, trees, **attributes
        )
        return self

    def _count_kept_trees(self) -> int:
        """Returns the number of fitted trees that `warm_start` keeps."""
        kept_count = len(self._trees) if self.warm_start and hasattr(self, "_trees") else 0
        if self.n_estimators < kept_count:
            requirement = f"at least the number of fitted trees, {kept_count}, with warm_start=True"
            raise params.make_parameter_error("n_estimators", requirement, self.n_estimators)
        return kept_count

    def _keep_trees(self, X: Any, y: Any, sample_weight: Any) -> Self:
        """Completes a warm start that adds no tree."""
        warnings.warn(
            f"warm_start=True adds no trees, because the forest already has n_estimators={self.n_estimators}",
            stacklevel=4,
        )
        if self.oob_score:
            blocks, targets = self._encode_training_data(X, y, sample_weight)
            oob_attributes = self._compute_oob_attributes(self._trees, blocks, targets, self._get_bootstrap_state())
            self._set_fitted_state(vars(self) | oob_attributes)
        return self

    def _evaluate_oob(
        self,
        trees: _native.Forest,
        blocks: Blocks,
        targets: Any,
        sampler: _native.Sampler,
        thread_count: int,
        metric: OobMetric | None = None,
    ) -> OobResult:
        raise NotImplementedError

    def _compute_oob_attributes(
        self, trees: _native.Forest, blocks: Blocks, targets: AnyTargets, state: BootstrapState
    ) -> dict[str, Any]:
        metric, sampler = self.oob_score if callable(self.oob_score) else None, state.make_sampler(targets.weights)
        result = self._evaluate_oob(trees, blocks, targets, sampler, params.resolve_n_jobs(self.n_jobs), metric)
        if np.isnan(result.score):
            warnings.warn(
                "no tree has out-of-bag samples, so oob_score_ is NaN; increase n_estimators or use more samples",
                stacklevel=4,
            )
        return {self._OOB_ATTRIBUTE: result.predictions, "oob_score_": result.score}

    def _get_bootstrap_state(self) -> BootstrapState:
        self._get_fitted_schema()
        if self._bootstrap_state is None:
            raise UnavailableAttributeError(
                "this forest was fitted on samples of a Dask frame, or continued by warm_start with other data or "
                "sampling parameters, so its bootstrap samples cannot be recomputed"
            )
        return self._bootstrap_state

    def _resolve_training_targets(self, y: Any, sample_weight: Any) -> AnyTargets:
        state, targets = self._get_bootstrap_state(), self._validate_targets(y, sample_weight)
        if not self._has_same_outputs(targets):
            raise make_training_data_error()
        return state.resolve_weights(targets, self._list_weightings(targets))

    def _encode_training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Blocks, AnyTargets]:
        """Rejects any data but the training rows, since other rows would be misreported as out of bag."""
        if self._get_bootstrap_state().sampler_params["draws"] is None:
            raise ValueError("a forest fitted with bootstrap=False has no out-of-bag samples")
        targets, thread_count = self._resolve_training_targets(y, sample_weight), params.resolve_n_jobs(self.n_jobs)
        blocks = self._schema.restore_categories(X).encode(X, type(self).__name__)
        if (
            len(blocks[0]) != targets.row_count
            or _native.compute_fingerprint(blocks, targets, thread_count) != self._training_data_hash
        ):
            raise make_training_data_error()
        return blocks, targets

    def _compute_oob_result(self, blocks: Blocks, targets: AnyTargets, tree_count: int) -> OobResult:
        """Uses the first `tree_count` trees, whose samples do not depend on how many trees follow."""
        sampler = self._get_bootstrap_state().make_sampler(targets.weights, trees=tree_count)
        trees = self._trees if tree_count == len(self._trees) else self._trees.slice_trees(0, tree_count)
        return self._evaluate_oob(trees, blocks, targets, sampler, params.resolve_n_jobs(self.n_jobs))

    def _recompute_oob_predictions(self, X: Any, y: Any, sample_weight: Any) -> NDArray[np.float64]:
        model = self._get_snapshot()
        blocks, targets = model._encode_training_data(X, y, sample_weight)
        return model._compute_oob_result(blocks, targets, len(model._trees)).predictions

    def oob_permutation_importances(
        self, X: Any, y: Any, sample_weight: Any = None, *, random_state: Any = 0, max_rows: int | None = None
    ) -> Bunch:
        """Computes the increase in each tree's out-of-bag error when a feature is permuted.

        The error is the misclassification rate, or a regressor's mean squared error, averaged over the outputs.
        For a classifier with several outputs, it is the mean squared error of the class probabilities.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The training samples, in their original order. Any other data raises a `ValueError`.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The training targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weights passed to `fit`. Required only after `load`, because a model file does not store them.
        random_state : int, NumPy generator or None, default 0
            The seed of the permutations. None uses a random seed.
        max_rows : int, optional
            The maximum number of out-of-bag samples that each tree evaluates.

        Returns
        -------
        sklearn.utils.Bunch
            `importances` has a row for each feature and a column for each tree with out-of-bag samples.
            `importances_mean` and `importances_std` have shape (n_features,). `metric` names the quantity.
        """
        model = self._get_snapshot()
        blocks, targets = model._encode_training_data(X, y, sample_weight)
        seed = params.resolve_seed(random_state)
        row_limit = params.check_optional_integer("max_rows", max_rows, 2) or targets.row_count
        sampler = model._get_bootstrap_state().make_sampler(targets.weights)
        tree_importances = model._trees.compute_permutation_importances(
            blocks,
            targets,
            sampler,
            seed=seed,
            max_rows_per_tree=row_limit,
            thread_count=params.resolve_n_jobs(self.n_jobs),
        )
        if not tree_importances:
            raise ValueError("no tree has out-of-bag samples; increase n_estimators or use more samples")
        importances = np.array(tree_importances).T
        return Bunch(
            importances=importances,
            importances_mean=importances.mean(axis=1),
            importances_std=importances.std(axis=1),
            metric="increase in mean squared error" if model._trees.is_regressor else "decrease in accuracy",
        )

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Finds the leaf of each sample in each tree.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators)
            Indices into each tree's `get_nodes()`.
        """
        return self._predict_leaf_indices(X)

    def decision_path(self, X: Any) -> tuple[Any, NDArray[np.int64]]:
        """Finds the nodes that each sample visits in each tree.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        indicator : sparse matrix of shape (n_samples, n_nodes)
            In CSR format, with 1 for each visited node.
        n_nodes_ptr : ndarray of shape (n_estimators + 1,)
            Tree i has the columns from `n_nodes_ptr[i]` up to `n_nodes_ptr[i + 1]`.
        """
        from scipy import sparse

        model = self._get_snapshot()
        paths = [tree.tree_._build_path_matrix(leaves) for tree, leaves in zip(model, model.apply(X).T, strict=True)]
        return sparse.hstack(paths, format="csr"), np.cumsum([0, *(path.shape[1] for path in paths)])

    @property
    def estimators_(self) -> Sequence[Any]:
        """The fitted trees. Each takes the same features and predicts the same classes or outputs as the forest."""
        self._get_fitted_schema()
        return TreeSequence(self)

    @property
    def estimator_(self) -> BaseDecisionTree:
        """An unfitted tree with the parameters of the forest's trees."""
        tree = self._TREE_CLASS()
        vars(tree).update({name: getattr(self, name) for name in vars(tree)})
        if isinstance(vars(tree).get("class_weight"), str):
            vars(tree)["class_weight"] = "balanced"  # A single tree has no "balanced_subsample".
        return tree

    def __len__(self) -> int:
        return len(self.estimators_)

    def __getitem__(self, index: Any) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        """Without it, testing an unfitted forest would call `__len__`, which raises."""
        return True

    @property
    def estimators_samples_(self) -> list[NDArray[np.int32]]:
        """The sample indices of each tree, with repetitions. Recomputed on each access."""
        state = self._get_bootstrap_state()
        return state.compute_sample_indices(state.weights.decode() if state.weights else None)

    def get_estimators_samples(self, y: Any, sample_weight: Any = None) -> list[NDArray[np.int32]]:
        """Recomputes `estimators_samples_`, which a loaded forest lacks after a weighted fit.

        Parameters
        ----------
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The training targets.
        sample_weight : array-like of shape (n_samples,), optional
            The weights passed to `fit`. Required only after `load`, because a model file does not store them.

        Returns
        -------
        list of ndarray
            The sample indices of each tree, with repetitions.
        """
        model = self._get_snapshot()
        return model._get_bootstrap_state().compute_sample_indices(
            model._resolve_training_targets(y, sample_weight).weights
        )

    @property
    def estimators_features_(self) -> list[NDArray[np.intp]]:
        """The indices of the features available to each tree. Recomputed on each access."""
        return self._get_bootstrap_state().compute_feature_indices()
