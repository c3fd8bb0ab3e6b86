"""Exact, deterministic and fast gradient boosting, random forests, decision trees and logistic regression."""

from typing import TYPE_CHECKING

from ._native import JavaRandom
from .lazy_imports import make_lazy_getattr

if TYPE_CHECKING:
    from .coefficient_summary import summarize_coefficients
    from .estimators import (
        DecisionTreeClassifier,
        DecisionTreeRegressor,
        ExtraTreeClassifier,
        ExtraTreeRegressor,
        ExtraTreesClassifier,
        ExtraTreesRegressor,
        GradientBoostingClassifier,
        GradientBoostingRegressor,
        LogisticRegression,
        RandomForestClassifier,
        RandomForestRegressor,
    )
    from .export import to_onnx
    from .export.sql import to_sql
    from .functions import (
        balanced_weights,
        best_split,
        bootstrap_sample,
        cross_entropy,
        gini,
        majority,
        majority_vote,
        softmax,
    )
    from .model_file import load, save
    from .model_selection import train_test_split
    from .preprocessing import DummyEncoder, GroupMedianImputer, MeanImputer, MostFrequentImputer
    from .report.tree_text import format_tree
    from .table import ExcludedRowsWarning, read_table
    from .validation.categories import UnseenCategoryWarning

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "DummyEncoder",
    "ExcludedRowsWarning",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "GroupMedianImputer",
    "JavaRandom",
    "LogisticRegression",
    "MeanImputer",
    "MostFrequentImputer",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "UnseenCategoryWarning",
    "balanced_weights",
    "best_split",
    "bootstrap_sample",
    "cross_entropy",
    "format_tree",
    "gini",
    "load",
    "majority",
    "majority_vote",
    "read_table",
    "save",
    "softmax",
    "summarize_coefficients",
    "to_onnx",
    "to_sql",
    "train_test_split",
]

# Imported on first use: importing scikit-learn takes about a second, which would delay `gsml --help`.
_LAZY_IMPORTS = {
    "coefficient_summary": "summarize_coefficients",
    "functions": "balanced_weights best_split bootstrap_sample cross_entropy gini majority majority_vote softmax",
    "estimators": (
        "DecisionTreeClassifier DecisionTreeRegressor ExtraTreeClassifier ExtraTreeRegressor ExtraTreesClassifier "
        "GradientBoostingClassifier GradientBoostingRegressor "
        "ExtraTreesRegressor LogisticRegression RandomForestClassifier RandomForestRegressor"
    ),
    "export": "to_onnx",
    "export.sql": "to_sql",
    "model_selection": "train_test_split",
    "validation.categories": "UnseenCategoryWarning",
    "model_file": "load save",
    "preprocessing": "DummyEncoder GroupMedianImputer MeanImputer MostFrequentImputer",
    "report.tree_text": "format_tree",
    "table": "ExcludedRowsWarning read_table",
}
__getattr__ = make_lazy_getattr(__name__, _LAZY_IMPORTS)


def __dir__() -> list[str]:
    return __all__
