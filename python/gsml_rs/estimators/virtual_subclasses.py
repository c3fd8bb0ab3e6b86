"""Registering tree models as virtual subclasses of scikit-learn's, because other libraries test `isinstance`.

A virtual subclass inherits no code. Importing `sklearn.tree` and `sklearn.ensemble` is slow, so the registration
waits until something else imports them.
"""

from functools import partial
from types import ModuleType

from ..post_import import call_after_import
from .boosting_classifier import GradientBoostingClassifier
from .boosting_regressor import GradientBoostingRegressor
from .forest_classifiers import ExtraTreesClassifier, RandomForestClassifier
from .forest_regressors import ExtraTreesRegressor, RandomForestRegressor
from .tree_classifiers import DecisionTreeClassifier, ExtraTreeClassifier
from .tree_regressors import DecisionTreeRegressor, ExtraTreeRegressor

_CLASSES_BY_MODULE: dict[str, list[type]] = {
    "sklearn.tree": [DecisionTreeClassifier, DecisionTreeRegressor, ExtraTreeClassifier, ExtraTreeRegressor],
    "sklearn.ensemble": [
        *(RandomForestClassifier, RandomForestRegressor, ExtraTreesClassifier, ExtraTreesRegressor),
        *(GradientBoostingClassifier, GradientBoostingRegressor),
    ],
}
# Like ours, the histogram models compare in float64, and their leaf values include the learning rate.
_BASE_CLASS_NAMES: dict[type, str] = {
    GradientBoostingClassifier: "HistGradientBoostingClassifier",
    GradientBoostingRegressor: "HistGradientBoostingRegressor",
}


def register_virtual_subclasses() -> None:
    for module_name, classes in _CLASSES_BY_MODULE.items():
        call_after_import(module_name, partial(_register_classes, classes))


def _register_classes(classes: list[type], module: ModuleType) -> None:
    for estimator_class in classes:
        getattr(module, _BASE_CLASS_NAMES.get(estimator_class, estimator_class.__name__)).register(estimator_class)
