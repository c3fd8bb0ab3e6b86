"""Splits, metrics, selection, calibration and thresholds. The `gsml` command prints their results."""

from typing import TYPE_CHECKING

from ..estimators.decision import Calibration, DecisionModel, unwrap_model
from ..lazy_imports import make_lazy_getattr

if TYPE_CHECKING:
    from .api import train_model
    from .cross_validation import CrossValidationResult, cross_validate_models
    from .data import LabeledData
    from .duplicates import compute_data_digest, find_duplicate_rows
    from .importances import Importances, compute_importances, compute_impurity_importances
    from .intervals import predict_interval
    from .labels import get_positive_index, predict_class_indices
    from .metrics import ClassificationPredictions, Predictions, RegressionPredictions
    from .models import MODEL_CLASSES, ModelConfig, fit_model
    from .prediction import evaluate_model
    from .results import EvaluationResult, TrainingResult
    from .splits import split_holdout
    from .tasks import Task, get_model_task, infer_task

__all__ = [
    "MODEL_CLASSES",
    "Calibration",
    "ClassificationPredictions",
    "CrossValidationResult",
    "DecisionModel",
    "EvaluationResult",
    "Importances",
    "LabeledData",
    "ModelConfig",
    "Predictions",
    "RegressionPredictions",
    "Task",
    "TrainingResult",
    "compute_data_digest",
    "compute_importances",
    "compute_impurity_importances",
    "cross_validate_models",
    "evaluate_model",
    "find_duplicate_rows",
    "fit_model",
    "get_model_task",
    "get_positive_index",
    "infer_task",
    "predict_class_indices",
    "predict_interval",
    "split_holdout",
    "train_model",
    "unwrap_model",
]

# Imported on first use: `gsml predict` does not need scikit-learn's metrics and splitters, which load slowly.
_LAZY_IMPORTS = {
    "api": "train_model",
    "cross_validation": "CrossValidationResult cross_validate_models",
    "data": "LabeledData",
    "duplicates": "compute_data_digest find_duplicate_rows",
    "importances": "Importances compute_importances compute_impurity_importances",
    "intervals": "predict_interval",
    "labels": "get_positive_index predict_class_indices",
    "metrics": "ClassificationPredictions Predictions RegressionPredictions",
    "models": "MODEL_CLASSES ModelConfig fit_model",
    "prediction": "evaluate_model",
    "results": "EvaluationResult TrainingResult",
    "splits": "split_holdout",
    "tasks": "Task get_model_task infer_task",
}
__getattr__ = make_lazy_getattr(__name__, _LAZY_IMPORTS)
