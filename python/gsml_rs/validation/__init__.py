"""Validation and conversion of all input: features, targets, weights and parameters."""

from .categorical_features import infer_categorical_schema
from .regression_targets import RegressionTargets, validate_regression_targets
from .schema import Blocks, Schema, infer_schema
from .sparse import SparseBlock
from .targets import Targets, encode_labels, validate_targets

type AnyTargets = Targets | RegressionTargets

__all__ = [
    "AnyTargets",
    "Blocks",
    "RegressionTargets",
    "Schema",
    "SparseBlock",
    "Targets",
    "encode_labels",
    "infer_categorical_schema",
    "infer_schema",
    "validate_regression_targets",
    "validate_targets",
]
