"""Boosted models with equal settings: 31 leaves of at least 20 rows, no sampling and no early stopping."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn import ensemble

import gsml_rs
from baselines import Predictor, make_onnx_predictor
from environment import import_optional
from workloads import Workload

LEARNING_RATE, LEAF_COUNT, MIN_LEAF_ROWS, L2_REGULARIZATION = 0.1, 31, 20, 1.0
BOOSTING_BASELINES = ["lightgbm", "xgboost", "sklearn"]


def make_boosting_model(library: str, workload: Workload, thread_count: int) -> Any:
    """Return an unfitted model, or None if the library is not installed."""
    task, round_count = "Regressor" if workload.is_regression else "Classifier", workload.n_estimators
    if library in ("gsml_rs", "sklearn"):
        params = {
            "learning_rate": LEARNING_RATE,
            "max_leaf_nodes": LEAF_COUNT,
            "max_depth": None,
            "min_samples_leaf": MIN_LEAF_ROWS,
            "l2_regularization": L2_REGULARIZATION,
            "max_features": 1.0,
            "early_stopping": False,
        }
        if library == "sklearn":
            return getattr(ensemble, f"HistGradientBoosting{task}")(max_iter=round_count, random_state=0, **params)
        return getattr(gsml_rs, f"GradientBoosting{task}")(round_count, subsample=1.0, n_jobs=thread_count, **params)
    if not (module := import_optional(library)):
        return None
    params = {
        "n_estimators": round_count,
        "learning_rate": LEARNING_RATE,
        "reg_lambda": L2_REGULARIZATION,
        "n_jobs": thread_count,
    }
    if library == "lightgbm":
        return getattr(module, f"LGBM{task}")(
            num_leaves=LEAF_COUNT, min_child_samples=MIN_LEAF_ROWS, verbose=-1, **params
        )
    # XGBoost limits a leaf's Hessian sum instead of its rows. A row's Hessian is 1, or at most 0.25 for the log loss.
    min_hessian = MIN_LEAF_ROWS if workload.is_regression else 1
    return getattr(module, f"XGB{task}")(
        max_leaves=LEAF_COUNT, max_depth=0, grow_policy="lossguide", min_child_weight=min_hessian, **params
    )


def make_boosting_onnx_predictor(model: Any, thread_count: int) -> Predictor:
    """Run the trees of a gsml_rs model as a single float32 operator, without the link function."""
    trees, estimators = model._trees, []
    for tree_index in range(len(trees)):
        nodes = trees.export_nodes(tree_index)
        left = np.array([node.get("left", -1) for node in nodes])
        values = np.zeros((len(nodes), 1, trees.output_count))
        values[:, 0, tree_index % trees.output_count] = [node.get("values", [0.0])[0] for node in nodes]
        tree = SimpleNamespace(
            node_count=len(nodes),
            children_left=left,
            children_right=np.where(left < 0, -1, left + 1),
            feature=np.array([node.get("column", 0) for node in nodes]),
            threshold=np.array([node.get("threshold", 0.0) for node in nodes]),
            missing_go_to_left=np.array([node.get("missing_left", 0) for node in nodes], np.uint8),
            value=values * len(trees),
        )
        estimators.append(SimpleNamespace(tree_=tree))
    forest = SimpleNamespace(estimators_=estimators, n_classes_=trees.output_count, n_features_in_=model.n_features_in_)
    return make_onnx_predictor(forest, thread_count, returns_labels=False)
