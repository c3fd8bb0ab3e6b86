"""What classification adds to trees and forests."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from ..validation import Blocks, Targets
from ..validation.multi_output_targets import MultiOutputTargets, validate_class_targets
from .base import BaseClassifier
from .tree_base import BaseTreeModel

type ClassTargets = Targets | MultiOutputTargets

_TIE_TOLERANCE = 1e-12


def split_outputs(values: NDArray[np.float64], class_counts: list[int]) -> list[NDArray[np.float64]]:
    """Splits the last axis, which has the classes of every output."""
    return np.split(values, np.cumsum(class_counts[:-1]), axis=-1)


def select_classes(probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """Returns the index of each row's most probable class, or of the first of the tied ones."""
    is_tied = probabilities >= probabilities.max(axis=1, keepdims=True) * (1 - _TIE_TOLERANCE)
    return np.asarray(is_tied.argmax(axis=1))


class BaseTreeClassifier(BaseClassifier, BaseTreeModel):
    """With several outputs, `classes_` is a list, and the native trees are regressors of the class indicators."""

    _CRITERIA = ("gini", "entropy")
    _CRITERION_ALIASES: ClassVar = {"log_loss": "entropy"}
    _TARGET_ATTRIBUTE = "classes_"
    _validate_targets = staticmethod(validate_class_targets)

    classes_: Any
    class_weight: Any

    def _prepare_targets(self, targets: ClassTargets) -> ClassTargets:
        return targets.apply_class_weight(self.class_weight)

    def _describe_targets(self, targets: ClassTargets) -> Any:
        return targets.classes if isinstance(targets, Targets) else [output.classes for output in targets.outputs]

    def _has_same_outputs(self, targets: ClassTargets) -> bool:
        actual, expected = _list_outputs(self._describe_targets(targets)), _list_outputs(self.classes_)
        return len(actual) == len(expected) and all(map(np.array_equal, actual, expected, strict=True))

    def _get_class_counts(self) -> list[int]:
        return [len(classes) for classes in _list_outputs(self.classes_)]

    def _check_constrainable(self, targets: ClassTargets) -> bool:
        if not isinstance(targets, Targets):
            raise ValueError(f"monotonic_cst requires a single output, but y has {len(targets.outputs)} outputs")
        if targets.n_classes > 2:
            raise ValueError(f"monotonic_cst requires binary classification, but y has {targets.n_classes} classes")
        return targets.n_classes == 2

    @property
    def n_classes_(self) -> int | list[int]:
        """The number of classes, or with several outputs a list of those numbers."""
        return self._get_class_counts() if type(self.classes_) is list else len(self.classes_)

    @property
    def n_outputs_(self) -> int:
        """The number of outputs."""
        return len(self._get_class_counts())

    def _split_by_output(self, values: NDArray[np.float64]) -> Any:
        return split_outputs(values, self._get_class_counts()) if type(self.classes_) is list else values

    def _compute_probabilities(self, blocks: Blocks, thread_count: int) -> Any:
        if type(self.classes_) is not list:
            return self._trees.predict_proba(blocks, self._voting_mode, thread_count)
        self._check_soft_voting()
        return self._split_by_output(self._trees.predict_values(blocks, thread_count))

    def _check_soft_voting(self) -> None:
        if self._voting_mode != "soft":
            raise ValueError(f"voting must be 'soft' if y has several outputs, got {self._voting_mode!r}")

    def _predict_labels(self, X: Any, voting: str) -> NDArray[Any]:
        def predict_labels(model: BaseTreeClassifier, blocks: Blocks, thread_count: int) -> NDArray[Any]:
            if type(model.classes_) is list:
                class_indices = map(select_classes, model._compute_probabilities(blocks, thread_count))
                return np.column_stack(list(map(np.take, model.classes_, class_indices, strict=True)))
            labels: NDArray[Any] = model.classes_.take(model._trees.predict_labels(blocks, voting, thread_count))
            return labels

        return self._call_native(X, predict_labels)

    def predict_proba(self, X: Any) -> Any:
        """Predicts class probabilities.

        They are the weighted class proportions in a sample's leaf, averaged over the trees of a forest. With
        `voting="hard"`, they are the fractions of the trees that predict each class.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`. With several outputs, a list with an array for each.
        """
        return self._call_native(X, BaseTreeClassifier._compute_probabilities)

    def shap_values(self, X: Any) -> Any:
        """Computes exact SHAP values by path-dependent TreeSHAP.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_features, n_classes)
            The sum over the features, plus `expected_value_`, equals `predict_proba(X)`. With several outputs, a list
            with an array for each.
        """
        model = self._get_snapshot()
        return model._split_by_output(model._compute_shap_values(X))

    @property
    def expected_value_(self) -> Any:
        """The base value of `shap_values`: the mean of `predict_proba` over each tree's training samples."""
        self._get_fitted_schema()
        return self._split_by_output(np.array(self._trees.compute_expected_value(self._voting_mode)))

    def predict_log_proba(self, X: Any) -> Any:
        """Predicts the natural logarithm of the class probabilities.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`. With several outputs, a list with an array for each.
        """
        probabilities = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, probabilities)) if type(probabilities) is list else np.log(probabilities)

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = True
        return tags


def _list_outputs(classes: Any) -> list[NDArray[Any]]:
    return classes if type(classes) is list else [classes]
