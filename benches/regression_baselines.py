"""The baseline regression libraries, with full depth and the same number of features per split as gsml_rs.

Each `fit_*` function returns the model's predict function, or None if the library does not support the task.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from sklearn import ensemble, tree

from baselines import Baseline, Predictor, detect_intelex_fallback
from environment import import_optional

QUANTILES = [0.05, 0.5, 0.95]


@dataclass(frozen=True)
class RegressionTask:
    X: np.ndarray
    """float32 with ordinal codes, the fastest input for every baseline. The conversion is not timed."""
    y: np.ndarray
    n_estimators: int
    max_features: int
    thread_count: int
    model_type: Literal["forest", "extra_trees", "tree", "quantile_forest"] = "forest"
    criterion: str = "squared_error"
    min_samples_leaf: int = 1

    def make_tree_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("criterion", "max_features", "min_samples_leaf")}

    def make_ensemble(self, module: Any, class_name: str | None = None, **params: Any) -> Any:
        """Return an unfitted ensemble of `module`, which has scikit-learn's class and parameter names."""
        default_name = "ExtraTreesRegressor" if self.model_type == "extra_trees" else "RandomForestRegressor"
        params |= self.make_tree_params() | {"n_jobs": self.thread_count, "random_state": 0}
        return getattr(module, class_name or default_name)(self.n_estimators, **params)


def fit_sklearn(task: RegressionTask) -> Predictor:
    if task.model_type == "tree":
        return tree.DecisionTreeRegressor(**task.make_tree_params(), random_state=0).fit(task.X, task.y).predict
    return task.make_ensemble(ensemble).fit(task.X, task.y).predict


def fit_intelex(task: RegressionTask) -> Predictor | None:
    """A single tree is a forest of one tree without bootstrap sampling."""
    if task.criterion != "squared_error":
        return None
    forest = task.make_ensemble(import_optional("sklearnex.ensemble"), bootstrap=task.model_type == "forest")
    return None if detect_intelex_fallback(forest.fit(task.X, task.y)) else forest.predict


def fit_ydf(task: RegressionTask) -> Predictor | None:
    if task.criterion != "squared_error" or task.model_type == "extra_trees":
        return None
    ydf = import_optional("ydf")
    learner = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.REGRESSION,
        num_trees=task.n_estimators,
        max_depth=-1,
        min_examples=task.min_samples_leaf,
        num_candidate_attributes=task.max_features,
        bootstrap_training_dataset=task.model_type == "forest",
        compute_oob_performances=False,
        num_threads=task.thread_count,
    )
    model = learner.train({"X": task.X, "y": task.y}, verbose=0)
    return lambda X: model.predict({"X": X}, num_threads=task.thread_count)


def fit_quantile_forest(task: RegressionTask) -> Predictor | None:
    """`max_samples_leaf=None` keeps every target of a leaf, as gsml_rs does; the default keeps one."""
    if np.isnan(task.X).any():
        return None
    module = import_optional("quantile_forest")
    forest = task.make_ensemble(module, "RandomForestQuantileRegressor", max_samples_leaf=None)
    return partial(forest.fit(task.X, task.y).predict, quantiles=QUANTILES)


REGRESSION_BASELINES = {
    "sklearn": Baseline(fit_sklearn, "sklearn"),
    "intelex": Baseline(fit_intelex, "sklearnex.ensemble"),
    "ydf": Baseline(fit_ydf, "ydf"),
}
# quantile-forest fits a scikit-learn forest and then indexes its leaves, so its fit is never the fastest.
QUANTILE_BASELINES = {"quantile-forest": Baseline(fit_quantile_forest, "quantile_forest")}
