"""The gradient boosting classifier."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags

from .. import _native
from ..validation import RegressionTargets, Targets, validate_targets
from . import boosting_defaults as defaults
from .boosting import ATTRIBUTE_DOCUMENTATION, PARAMETER_DOCUMENTATION, BaseGradientBoosting
from .boosting_training import BoostingState, BoostingTask
from .classification import BaseTreeClassifier
from .raw_scores import squeeze_outputs


class GradientBoostingClassifier(BaseGradientBoosting, BaseTreeClassifier):
    __doc__ = f"""Gradient-boosted trees with exact splits, for binary and multiclass classification.

    The fitted model is identical on any machine and for any number of threads. Categorical features, dates and
    missing values need no preprocessing.

    Parameters
    ----------
    {PARAMETER_DOCUMENTATION}
    loss : {{"log_loss"}}, default "log_loss"
        The loss. A round has one tree for two classes, and otherwise one for each class.
    class_weight : dict or "balanced", optional
        The weight of each class by label, which multiplies `sample_weight` and `sample_weight_val`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted class labels.
    n_classes_ : int
        The number of classes.
    {ATTRIBUTE_DOCUMENTATION}
    """

    _CRITERIA = ("log_loss",)
    _validate_targets = staticmethod(validate_targets)

    def __init__(
        self,
        n_estimators: int | None = None,
        *,
        learning_rate: float = defaults.LEARNING_RATE,
        max_leaf_nodes: int | str | None = defaults.MAX_LEAF_NODES,
        max_depth: int | None = defaults.MAX_DEPTH,
        min_samples_leaf: float | str = defaults.MIN_SAMPLES_LEAF,
        max_features: float | str | None = defaults.MAX_FEATURES,
        subsample: float = defaults.SUBSAMPLE,
        l2_regularization: float = defaults.L2_REGULARIZATION,
        early_stopping: bool | str = True,
        validation_fraction: float = defaults.VALIDATION_FRACTION,
        n_iter_no_change: int | None = defaults.N_ITER_NO_CHANGE,
        monotonic_cst: Any = None,
        categorical_features: Any = "from_dtype",
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
        loss: str = "log_loss",
        class_weight: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.max_features = max_features
        self.subsample = subsample
        self.l2_regularization = l2_regularization
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.monotonic_cst = monotonic_cst
        self.categorical_features = categorical_features
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.loss = loss
        self.class_weight = class_weight

    def _get_link(self, loss: str, target_description: NDArray[Any]) -> str:
        return "logit" if len(target_description) == 2 else "softmax"

    def _get_strata(self, targets: Targets) -> tuple[NDArray[Any], NDArray[Any]]:
        return targets.codes, targets.codes

    def _prepare_validation_targets(self, validation_targets: Targets, training_targets: Targets) -> Targets:
        class_indices = {label: index for index, label in enumerate(training_targets.classes.tolist())}
        labels = validation_targets.classes.tolist()
        for label in (label for label in labels if label not in class_indices):
            raise ValueError(f"y_val has the label {label!r}, which is not in y")
        codes = np.array([class_indices[label] for label in labels], np.uint32)[validation_targets.codes]
        targets = Targets(training_targets.classes, codes, validation_targets.weights)
        if self.class_weight is None:
            return targets
        # "balanced" means the weights of the training set, so that both sets have the same loss function.
        weights = training_targets.compute_class_weights(self.class_weight)
        return targets.apply_class_weight(dict(zip(class_indices, weights.tolist(), strict=True)))

    def _train(self, task: BoostingTask, state: BoostingState, groups: NDArray[Any] | None) -> BoostingState:
        if isinstance(task.targets, Targets) and task.targets.n_classes > 1:
            return super()._train(task, state, groups)
        # The softmax of a single score is 1, so one tree that predicts 0 is a perfect model.
        targets = RegressionTargets(np.zeros((task.targets.row_count, 1)), task.targets.weights)
        task = replace(task, targets=targets, validation_set=None, params=task.params | {"loss": "squared_error"})
        return task.add_rounds(state, 1, None)

    def _compute_contributions(self, X: Any, output_indices: NDArray[np.intp]) -> NDArray[np.float64]:
        if len(self.classes_) != 2:
            return super()._compute_contributions(X, output_indices)
        return self.shap_values(X) * np.where(output_indices == 1, 1.0, -1.0)[:, None]

    def predict(self, X: Any) -> NDArray[Any]:
        """Predicts the class with the highest raw score.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,)
            The labels. On a tie, the first in `classes_`.
        """
        return self._predict_labels(X, "soft")

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Predicts class probabilities: the softmax of the raw scores, or for two classes their logistic function.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The columns are in the order of `classes_`.
        """
        return self._call_native(X, lambda model, blocks, threads: model._trees.predict_proba(blocks, "soft", threads))

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        """Predicts the raw scores.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            For two classes, the log-odds of `classes_[1]`.
        """
        return self._predict_raw_scores(X)

    def staged_decision_function(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Predicts the raw scores after each round.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        iterator of ndarray
            `n_estimators_` arrays, of which the last equals `decision_function(X)`.
        """
        yield from map(squeeze_outputs, self._get_snapshot()._iterate_staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[NDArray[np.float64]]:
        """Predicts class probabilities after each round.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        iterator of ndarray
            `n_estimators_` arrays, of which the last equals `predict_proba(X)`.
        """
        model = self._get_snapshot()
        for scores in model._iterate_staged_scores(X):
            yield _native.convert_scores_to_predictions(scores, model._trees.link)

    def staged_predict(self, X: Any) -> Iterator[NDArray[Any]]:
        """Predicts labels after each round.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The input samples. The columns of a data frame are matched by name.

        Returns
        -------
        iterator of ndarray
            `n_estimators_` arrays, of which the last equals `predict(X)`.
        """
        model = self._get_snapshot()
        for scores in model._iterate_staged_scores(X):
            yield model.classes_.take(_native.convert_scores_to_labels(scores, model._trees.link))

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = tags.classifier_tags.multi_label = False
        return tags
