"""The base class of gradient boosting: fitting, staged scores and the individual trees."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .. import _native
from ..validation import AnyTargets, Blocks, Schema, infer_categorical_schema, params
from ..validation.constraints import resolve_monotonic_cst
from . import boosting_defaults as defaults
from .boosted_trees import BoostedTreeSequence, ShapPredictor
from .boosting_training import BoostingState, BoostingTask, ValidationSet
from .duplicate_rows import group_duplicate_rows
from .raw_scores import BaseRawScoreModel, squeeze_outputs
from .validation_split import encode_groups, make_validation_folds
from .warm_start import check_continuable

# Staged prediction traverses as many rounds at once as give about this many leaf values.
_STAGE_VALUE_COUNT = 1 << 22

PARAMETER_DOCUMENTATION = f"""\
n_estimators : int, optional
        The number of rounds, or with early stopping their maximum. By default {defaults.MAX_ROUND_COUNT} with early
        stopping, and {defaults.FIXED_ROUND_COUNT} without.
    learning_rate : float, default {defaults.LEARNING_RATE}
        The positive factor of each leaf value.
    max_leaf_nodes : int, "auto" or None, default "{defaults.MAX_LEAF_NODES}"
        The maximum number of leaves of a tree, which grows best-first. "auto" allows {defaults.AUTO_MAX_LEAF_NODES},
        but beyond 4 leaves a tree stops once its gains are close to those of noise, and every second round has
        2 or 4 leaves.
    max_depth : int or None, default {defaults.MAX_DEPTH}
        The maximum depth of a tree.
    min_samples_leaf : int, float or "auto", default "{defaults.MIN_SAMPLES_LEAF}"
        The minimum number of samples in a leaf. A float is a fraction of all samples. "auto" is
        {defaults.AUTO_MIN_SAMPLES_LEAF}, or {defaults.AUTO_MIN_SAMPLES_QUANTILE_LEAF} for a loss whose leaf values are
        quantiles.
    max_features : int, float, {{"auto", "sqrt", "log2"}} or None, default "{defaults.MAX_FEATURES}"
        The number of features sampled at each split. A float is a fraction of the features; None means all.
        "auto" is {defaults.AUTO_FEATURE_FACTOR} times the square root of the feature count, limited to the fractions
        {defaults.AUTO_FEATURE_FRACTIONS}.
    subsample : float, default {defaults.SUBSAMPLE}
        The fraction of the samples that each round trains on, in (0, 1].
    l2_regularization : float, default {defaults.L2_REGULARIZATION}
        Added to the sum of Hessians in each leaf value and split gain.
    early_stopping : bool or "auto", default True
        Whether the validation loss chooses the number of rounds. Without `X_val`, an internal split chooses it,
        and the model is then refitted on all samples. "auto" equals True.
    validation_fraction : float or int, default {defaults.VALIDATION_FRACTION}
        The fraction of the samples in an internal validation set, or their number.
    n_iter_no_change : int or None, default {defaults.N_ITER_NO_CHANGE}
        Early stopping ends after this many rounds without a new minimum of the validation loss. None disables it.
    monotonic_cst : sequence or dict, optional
        1 (increasing), -1 (decreasing) or 0 (unconstrained) for each feature, or a dict of these by feature name or
        index. A classifier requires two classes, and constrains the probability of `classes_[1]`.
    categorical_features : sequence of bool, int or str, or "from_dtype", default "from_dtype"
        A mask, or the indices or names, of numeric columns to treat as categorical. String and categorical columns
        always are.
    warm_start : bool, default False
        Whether `fit` keeps the rounds of the previous fit and adds to them.
    random_state : int, NumPy generator or None, default 0
        The seed of the sampling and of the validation split. None uses a random seed.
    n_jobs : int, optional
        The number of threads. None or -1 uses all available cores, -2 all but one. It does not affect the results.
    verbose : int, default 0
        If positive, `fit` shows a progress bar on standard error."""

ATTRIBUTE_DOCUMENTATION = """\
n_estimators_ : int
        The number of rounds in the model.
    estimators_ : sequence of DecisionTreeRegressor
        The trees, round by round.
    train_losses_ : ndarray of shape (n_estimators_ + 1,)
        The mean training loss before the first round and after each round.
    validation_losses_ : ndarray
        The same on `X_val` or on the internal split, including the rounds after the minimum. Empty without either.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's fraction of the total split gain.
    expected_value_ : float or ndarray
        The base value of `shap_values`.
    is_categorical_ : ndarray of shape (n_features,) or None
        Whether each feature is categorical; None if no feature is.
    n_outputs_ : int
        Always 1.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names, if X had string column names."""


def check_open_interval(name: str, value: Any, upper_bound: float) -> float:
    if not params.is_real(value) or not 0 < value < upper_bound:
        raise params.make_parameter_error(name, f"a number in (0, {upper_bound})", value)
    return float(value)


class BaseGradientBoosting(BaseRawScoreModel):
    loss: str
    n_estimators: int | None
    learning_rate: float
    subsample: float
    l2_regularization: float
    early_stopping: bool | str
    validation_fraction: float
    n_iter_no_change: int | None
    categorical_features: Any
    warm_start: bool
    random_state: Any
    verbose: int

    train_losses_: NDArray[np.float64]
    validation_losses_: NDArray[np.float64]

    def _get_link(self, loss: str, target_description: Any) -> str:
        """`target_description` is the value of the attribute `_TARGET_ATTRIBUTE`."""
        raise NotImplementedError

    def _resolve_quantile(self) -> float:
        """Returns the `quantile` of `_native.fit_boosting`, which most losses ignore."""
        return 0.5

    def _get_strata(self, targets: Any) -> tuple[NDArray[Any], NDArray[Any]]:
        """Returns each row's stratum for the validation split, and its target as a number."""
        raise NotImplementedError

    def _prepare_validation_targets(self, validation_targets: Any, training_targets: Any) -> AnyTargets:
        """Takes the results of `_validate_targets`."""
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fits the trees, round by round.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_samples, n_features)
            A numeric array, or a pandas, polars or pyarrow frame with numeric, boolean, categorical and temporal
            columns. Missing values are supported; infinity is not.
        y : array-like of shape (n_samples,)
            The class labels, or finite regression targets.
        sample_weight : array-like of shape (n_samples,), optional
            Finite, non-negative sample weights.
        groups : array-like of shape (n_samples,), optional
            Labels of related samples, such as a customer's. The internal validation split never divides a group.
        X_val : array-like, sparse matrix or data frame of shape (n_validation_samples, n_features), optional
            The validation samples. They replace the internal split and the refit, and are not trained on.
        y_val : array-like of shape (n_validation_samples,), optional
            The targets of `X_val`.
        sample_weight_val : array-like of shape (n_validation_samples,), optional
            The weights of `X_val`.

        Returns
        -------
        self
            The fitted estimator.
        """
        schema, blocks = infer_categorical_schema(X, self.categorical_features)
        raw_targets = self._validate_targets(y, sample_weight, len(blocks[0]))
        targets = self._prepare_targets(raw_targets)
        boosting_params = self._resolve_boosting_params(schema, targets)
        if not isinstance(self.verbose, bool):
            params.check_integer("verbose", self.verbose, 0)
        task = BoostingTask(
            blocks,
            schema.categorical_mask,
            targets,
            self._encode_validation_set(schema, raw_targets, X_val, y_val, sample_weight_val),
            boosting_params,
            self._get_link(self.loss, self._describe_targets(targets)),
            params.resolve_n_jobs(self.n_jobs),
            shows_progress=bool(self.verbose),
        )
        group_codes = None if groups is None else encode_groups(groups, targets.row_count)
        with schema.translate_native_errors():
            state = self._train(task, self._get_initial_state(schema, targets), group_codes)
        assert state.trees is not None
        self._set_trees(
            replace(schema, features_with_missing=state.features_with_missing),
            targets,
            state.trees,
            _fitted_criterion=boosting_params["loss"],
            train_losses_=state.train_losses,
            validation_losses_=state.validation_losses,
        )
        return self

    def _resolve_boosting_params(self, schema: Schema, targets: AnyTargets) -> dict[str, Any]:
        if not params.is_real(self.subsample) or not 0 < self.subsample <= 1:
            raise params.make_parameter_error("subsample", "a number in (0, 1]", self.subsample)
        is_constrained = self.monotonic_cst is not None and self._check_constrainable(targets)
        directions = resolve_monotonic_cst(self.monotonic_cst, schema)
        adapts_tree_size = isinstance(self.max_leaf_nodes, str) and self.max_leaf_nodes == "auto"
        if isinstance(self.max_leaf_nodes, str) and not adapts_tree_size:
            raise params.make_parameter_error("max_leaf_nodes", "an integer >= 2, 'auto' or None", self.max_leaf_nodes)
        max_leaf_nodes = defaults.AUTO_MAX_LEAF_NODES if adapts_tree_size else self.max_leaf_nodes
        return {
            "loss": params.check_choice("loss", self.loss, self._CRITERIA),
            "quantile": self._resolve_quantile(),
            "learning_rate": check_open_interval("learning_rate", self.learning_rate, np.inf),
            "max_leaf_nodes": params.check_optional_integer("max_leaf_nodes", max_leaf_nodes, 2),
            "adapts_tree_size": adapts_tree_size,
            "max_depth": params.check_optional_integer("max_depth", self.max_depth, 0),
            "min_samples_leaf": self._resolve_min_samples_leaf(targets.n_positive_weights),
            "max_features": self._resolve_max_features(schema.n_features),
            "subsample": float(self.subsample),
            "l2_regularization": params.check_real("l2_regularization", self.l2_regularization),
            "monotonic_cst": directions if is_constrained else None,
            "seed": params.resolve_seed(self.random_state),
        }

    def _resolve_min_samples_leaf(self, row_count: int) -> int:
        if isinstance(self.min_samples_leaf, str):
            if self.min_samples_leaf != "auto":
                requirement = "an integer >= 1, a float in (0, 1] or 'auto'"
                raise params.make_parameter_error("min_samples_leaf", requirement, self.min_samples_leaf)
            has_quantile_leaves = self.loss in ("absolute_error", "huber", "quantile")
            return defaults.AUTO_MIN_SAMPLES_QUANTILE_LEAF if has_quantile_leaves else defaults.AUTO_MIN_SAMPLES_LEAF
        return params.resolve_count("min_samples_leaf", self.min_samples_leaf, 1, row_count, round_up=True)

    def _resolve_max_features(self, feature_count: int) -> int:
        method = self.max_features
        if isinstance(method, str) and params.check_choice("max_features", method, ["auto", "sqrt", "log2"]) == "auto":
            limits = np.multiply(defaults.AUTO_FEATURE_FRACTIONS, feature_count)
            return round(float(np.clip(defaults.AUTO_FEATURE_FACTOR * feature_count**0.5, *limits)))
        return super()._resolve_max_features(feature_count)

    def _encode_validation_set(
        self, schema: Schema, training_targets: AnyTargets, X_val: Any, y_val: Any, sample_weight_val: Any
    ) -> ValidationSet | None:
        if X_val is None and y_val is None and sample_weight_val is None:
            return None
        if X_val is None or y_val is None:
            raise ValueError(f"a validation set requires X_val and y_val, got {'X' if X_val is None else 'y'}_val=None")
        try:
            blocks = schema.encode(X_val, type(self).__name__)
            if not len(blocks[0]):
                raise ValueError("it has 0 rows")
            targets = self._validate_targets(y_val, sample_weight_val, len(blocks[0]))
            return ValidationSet(blocks, self._prepare_validation_targets(targets, training_targets))
        except ValueError as error:
            raise ValueError(f"invalid validation set (X_val, y_val, sample_weight_val): {error}") from None

    def _get_initial_state(self, schema: Schema, targets: AnyTargets) -> BoostingState:
        """Returns the rounds that `warm_start` continues from."""
        model = self._get_snapshot()
        if not params.check_bool("warm_start", self.warm_start) or not hasattr(model, "_trees"):
            return BoostingState()
        check_continuable(model, schema, targets, self.loss, criterion_parameter="loss")
        return BoostingState(
            model._trees, model._schema.features_with_missing, model.train_losses_, model.validation_losses_
        )

    def _train(self, task: BoostingTask, state: BoostingState, groups: NDArray[Any] | None) -> BoostingState:
        round_limit = params.check_optional_integer("n_estimators", self.n_estimators, 1)
        n_iter_no_change = params.check_optional_integer("n_iter_no_change", self.n_iter_no_change, 1)
        is_auto = isinstance(self.early_stopping, str) and self.early_stopping == "auto"
        stops_early = is_auto or params.check_bool("early_stopping", self.early_stopping)
        fraction = self._resolve_validation_fraction(task.targets.n_positive_weights)
        if round_limit is not None and round_limit < state.round_count:
            requirement = f"at least n_estimators_={state.round_count} if warm_start=True"
            raise params.make_parameter_error("n_estimators", requirement, self.n_estimators)
        if stops_early and n_iter_no_change is not None:
            max_round_count = round_limit or defaults.MAX_ROUND_COUNT
            if task.validation_set:
                return task.add_rounds(state, max_round_count, n_iter_no_change)
            # The rounds of a warm start have seen the validation rows, so the search does not use them.
            if masks := self._make_validation_masks(task, groups, fraction):
                round_count, losses = task.choose_round_count(masks, max_round_count, n_iter_no_change)
                return replace(task.add_rounds(state, round_count, None), validation_losses=losses)
        return task.add_rounds(state, round_limit or defaults.FIXED_ROUND_COUNT, None)

    def _resolve_validation_fraction(self, row_count: int) -> float:
        if params.is_integer(self.validation_fraction):
            if not 0 < self.validation_fraction < row_count:
                requirement = f"a number in (0, 1), or a positive integer below the sample count {row_count}"
                raise params.make_parameter_error("validation_fraction", requirement, self.validation_fraction)
            return self.validation_fraction / row_count
        return max(check_open_interval("validation_fraction", self.validation_fraction, 1), 1 / row_count)

    def _make_validation_masks(
        self, task: BoostingTask, groups: NDArray[Any] | None, fraction: float
    ) -> list[NDArray[np.bool_]]:
        """Rows of zero weight have no effect on the split."""
        weights, row_count = task.targets.weights, task.targets.row_count
        rows = np.arange(row_count) if weights is None else np.flatnonzero(weights)
        strata, target_values = self._get_strata(task.targets)
        groups = group_duplicate_rows(task.blocks, target_values, rows) if groups is None else groups[rows]
        folds = make_validation_folds(groups, strata[rows], fraction, task.params["seed"])
        masks = np.zeros((len(folds), row_count), np.bool_)
        masks[:, rows] = np.reshape(folds, (len(folds), len(rows)))
        return list(masks)

    @property
    def n_estimators_(self) -> int:
        """The number of rounds in the model."""
        (model := self._get_snapshot())._get_fitted_schema()
        return len(model._trees) // model._trees.output_count

    @property
    def estimators_(self) -> BoostedTreeSequence:
        """The trees, round by round. With n > 2 classes, tree t adds to the raw score of class `t % n`."""
        model = self._get_snapshot()
        return BoostedTreeSequence(model._get_fitted_schema(), model._trees)

    @property
    def _baseline_prediction(self) -> NDArray[np.float64]:
        """`shap.TreeExplainer` reads this and `_predictors` from a histogram boosting model."""
        self._get_fitted_schema()
        return np.array([self._trees.base_scores])

    @property
    def _predictors(self) -> list[list[ShapPredictor]]:
        return self.estimators_.make_shap_predictors()

    def _aggregate_tree_means(
        self, compute_means: Callable[[_native.Forest], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        trees, score_count = self._trees, self._trees.output_count
        terms = np.hstack([compute_means(trees.slice_trees(index, index + 1)) for index in range(len(trees))])
        scores: NDArray[np.float64] = terms.reshape(len(terms), -1, score_count).sum(axis=1)
        return scores + self._baseline_prediction

    def apply(self, X: Any) -> NDArray[np.int64]:
        """Finds the leaf of each sample in each tree.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_estimators_) or (n_samples, n_estimators_, n_trees_per_round)
            Indices into each tree's `get_nodes()`. A classifier has the third axis.
        """
        model = self._get_snapshot()
        leaves = model._predict_leaf_indices(X)
        trees = model._trees
        return leaves if trees.is_regressor else leaves.reshape(len(leaves), model.n_estimators_, trees.output_count)

    def _predict_raw_scores(self, X: Any) -> NDArray[np.float64]:
        return squeeze_outputs(
            self._call_native(X, lambda model, blocks, threads: model._trees.predict_raw_scores(blocks, threads))
        )

    def _iterate_staged_scores(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Yields the raw scores after each round, of shape (n_samples, n_scores). Each tree is traversed once."""
        schema, trees = self._get_fitted_schema(), self._trees
        blocks: Blocks = schema.encode(X, type(self).__name__)
        scores, score_count = np.tile(np.array(trees.base_scores), (len(blocks[0]), 1)), trees.output_count
        chunk_size = score_count * (1 + _STAGE_VALUE_COUNT // max(scores.size, 1))
        max_score, thread_count = np.finfo(np.float64).max, params.resolve_n_jobs(self.n_jobs)
        for start in range(0, len(trees), chunk_size):
            with schema.translate_native_errors():
                values = trees.predict_tree_values(blocks, start, min(start + chunk_size, len(trees)), thread_count)
            for column in range(0, values.shape[1], score_count):
                with np.errstate(over="ignore"):
                    scores += values[:, column : column + score_count]
                yield scores.clip(-max_score, max_score)
