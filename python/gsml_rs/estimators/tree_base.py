"""The base class of trees and forests: what does not depend on the task or the number of trees."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from .. import _native
from ..validation import AnyTargets, Schema, params
from ..validation.constraints import resolve_monotonic_cst
from .base import BaseModel

SPLITTERS = ("best", "random")


class BaseTreeModel(BaseModel):
    """An estimator combines a task (classification or regression) with a structure (one tree or a forest)."""

    _CRITERIA: ClassVar[tuple[str, ...]]
    _CRITERION_ALIASES: ClassVar[dict[str, str]]
    """scikit-learn's other names for elements of `_CRITERIA`."""
    _TARGET_ATTRIBUTE: ClassVar[str]
    """The name of the fitted attribute that describes the targets."""
    _validate_targets: Callable[..., AnyTargets]
    """Takes y, `sample_weight` and optionally the row count of X."""

    criterion: str
    splitter: str
    max_depth: int | None
    min_samples_split: float
    min_samples_leaf: float | str
    min_weight_fraction_leaf: float
    min_impurity_decrease: float
    max_features: float | str | None
    max_leaf_nodes: int | str | None
    ccp_alpha: float
    monotonic_cst: Any

    _trees: _native.Forest
    _fitted_criterion: str
    """The criterion of the last fit, which `set_params` does not change."""

    def __dir__(self) -> list[str]:
        """Evaluates no property. A notebook evaluates every listed name, so the per-row properties are omitted."""
        return [name for name in object.__dir__(self) if name not in ("estimators_samples_", "estimators_features_")]

    def _prepare_targets(self, targets: Any) -> AnyTargets:
        """Applies the parameters that weight or restrict the validated targets."""
        raise NotImplementedError

    def _describe_targets(self, targets: Any) -> Any:
        """Returns the value of the attribute `_TARGET_ATTRIBUTE`."""
        raise NotImplementedError

    def _has_same_outputs(self, targets: Any) -> bool:
        """Whether the targets have the classes or the output count of the last fit."""
        return bool(self._describe_targets(targets) == getattr(self, self._TARGET_ATTRIBUTE))

    def _get_class_counts(self) -> list[int] | None:
        """Returns the number of classes of each output, or None for a regressor."""
        return None

    def _check_constrainable(self, targets: Any) -> bool:
        """Raises if `monotonic_cst` is undefined for the targets. Returns False if it holds trivially."""
        raise NotImplementedError

    def _set_trees(self, schema: Schema, targets: AnyTargets, trees: _native.Forest, **attributes: Any) -> None:
        attributes[self._TARGET_ATTRIBUTE] = self._describe_targets(targets)
        self._set_fitted_attributes(
            schema.retain_categories(trees.get_categorical_features()), _trees=trees, **attributes
        )

    def _resolve_tree_params(self, row_count: int, schema: Schema, targets: AnyTargets) -> dict[str, Any]:
        """Returns the validated parameters under the keys that the native builder reads."""

        def resolve_sample_count(name: str, minimum: int) -> int:
            return params.resolve_count(name, getattr(self, name), minimum, row_count, round_up=True)

        is_constrained = self.monotonic_cst is not None and self._check_constrainable(targets)
        directions = resolve_monotonic_cst(self.monotonic_cst, schema)
        criterion = params.check_choice("criterion", self.criterion, [*self._CRITERIA, *self._CRITERION_ALIASES])
        return {
            "criterion": self._CRITERION_ALIASES.get(criterion, criterion),
            "splitter": params.check_choice("splitter", self.splitter, SPLITTERS),
            "max_depth": params.check_optional_integer("max_depth", self.max_depth, 0),
            "min_samples_split": resolve_sample_count("min_samples_split", 2),
            "min_samples_leaf": resolve_sample_count("min_samples_leaf", 1),
            "min_weight_fraction_leaf": params.check_real(
                "min_weight_fraction_leaf", self.min_weight_fraction_leaf, 0.5
            ),
            "min_impurity_decrease": params.check_real("min_impurity_decrease", self.min_impurity_decrease),
            "max_features": self._resolve_max_features(schema.n_features),
            "max_leaf_nodes": params.check_optional_integer("max_leaf_nodes", self.max_leaf_nodes, 2),
            "ccp_alpha": params.check_real("ccp_alpha", self.ccp_alpha),
            "monotonic_cst": directions if is_constrained else None,
        }

    def _resolve_max_features(self, feature_count: int) -> int:
        if self.max_features is None:
            return feature_count
        if isinstance(self.max_features, str):
            method = params.check_choice("max_features", self.max_features, ["sqrt", "log2"])
            return max(1, math.isqrt(feature_count) if method == "sqrt" else feature_count.bit_length() - 1)
        return min(
            feature_count, params.resolve_count("max_features", self.max_features, 1, feature_count, round_up=False)
        )

    @property
    def feature_importances_(self) -> NDArray[np.float64]:
        """The normalized total impurity decrease of each feature, of shape (n_features,)."""
        (model := self._get_snapshot())._get_fitted_schema()
        return model._trees.compute_impurity_importances(model._fitted_criterion, params.resolve_n_jobs(self.n_jobs))

    @property
    def is_categorical_(self) -> NDArray[np.bool_] | None:
        """Whether each feature is categorical; None if no feature is."""
        schema = self._get_fitted_schema()
        return schema.categorical_mask if schema.categories else None

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> NDArray[np.float64]:
        """Called by `sklearn.inspection.partial_dependence`. Returns shape (n_outputs, n_points)."""
        model, features = self._get_snapshot(), [int(feature) for feature in target_features]
        schema, thread_count = model._get_fitted_schema(), params.resolve_n_jobs(self.n_jobs)
        for feature in features:
            if (feature_type := schema.get_feature_type(feature)) not in ("number", "boolean"):
                raise ValueError(
                    f"method='recursion' requires numeric features, but column {schema.format_column_name(feature)} "
                    f"has type {feature_type}; pass method='brute'"
                )
        points = np.asarray(grid, np.float64).ravel()

        def compute_means(trees: _native.Forest) -> NDArray[np.float64]:
            return _native.compute_partial_dependence(trees, points, features, thread_count).reshape(len(grid), -1)

        return model._aggregate_tree_means(compute_means).T

    def _aggregate_tree_means(
        self, compute_means: Callable[[_native.Forest], NDArray[np.float64]]
    ) -> NDArray[np.float64]:
        """Returns the model's outputs. `compute_means` averages the given trees, to shape (n_points, n_outputs)."""
        return compute_means(self._trees)

    def _predict_leaf_indices(self, X: Any) -> NDArray[np.int64]:
        return self._call_native(
            X, lambda model, blocks, thread_count: model._trees.predict_leaf_indices(blocks, thread_count)
        )

    @property
    def _voting_mode(self) -> str:
        """Whether a prediction averages the leaf outputs ("soft") or counts leaf labels ("hard")."""
        return "soft"

    def _compute_shap_values(self, X: Any) -> NDArray[np.float64]:
        """Returns shape (n_samples, n_features, n_classes or n_outputs)."""
        return self._call_native(
            X,
            lambda model, blocks, thread_count: model._trees.compute_shap_values(
                blocks, self._voting_mode, thread_count
            ),
        )

    def _compute_contributions(self, X: Any, output_indices: NDArray[np.intp]) -> NDArray[np.float64]:
        return self._compute_shap_values(X)[np.arange(len(output_indices)), :, output_indices]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags
