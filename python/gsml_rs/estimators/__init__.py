"""The scikit-learn-compatible classifiers and regressors."""

from .boosting_classifier import GradientBoostingClassifier
from .boosting_regressor import GradientBoostingRegressor
from .forest_classifiers import ExtraTreesClassifier, RandomForestClassifier
from .forest_regressors import ExtraTreesRegressor, RandomForestRegressor
from .logistic import LogisticRegression
from .tree_classifiers import DecisionTreeClassifier, ExtraTreeClassifier
from .tree_regressors import DecisionTreeRegressor, ExtraTreeRegressor
from .virtual_subclasses import register_virtual_subclasses

register_virtual_subclasses()

__all__ = [
    "DecisionTreeClassifier",
    "DecisionTreeRegressor",
    "ExtraTreeClassifier",
    "ExtraTreeRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "LogisticRegression",
    "RandomForestClassifier",
    "RandomForestRegressor",
]
