"""The baseline random forest libraries, with hyperparameters that match those of gsml_rs as closely as possible.

Each `fit_*` function returns the model's predict function, or None if the library does not support the task.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn import ensemble

from environment import import_optional

Predictor = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class FitTask:
    X: np.ndarray
    """float32, the fastest input for every baseline. The conversion is not timed."""
    y: np.ndarray
    sample_weight: np.ndarray | None
    n_estimators: int
    params: dict[str, Any]
    thread_count: int

    @property
    def max_features(self) -> int:
        return math.isqrt(self.X.shape[1])

    def compute_effective_weights(self) -> np.ndarray | None:
        """Return sample weights for libraries without `class_weight`, which is only used with two classes."""
        if "class_weight" in self.params:
            return 1 / np.bincount(self.y)[self.y] * len(self.y) / 2
        return self.sample_weight


def _fit_with_sklearn_api(module: Any, task: FitTask) -> Predictor:
    forest = module.RandomForestClassifier(task.n_estimators, n_jobs=task.thread_count, random_state=0, **task.params)
    return forest.fit(task.X, task.y, task.sample_weight).predict


def fit_sklearn(task: FitTask) -> Predictor:
    return _fit_with_sklearn_api(ensemble, task)


def detect_intelex_fallback(forest: Any) -> bool:
    """intelex silently falls back to scikit-learn for unsupported parameters and data."""
    return not hasattr(forest, "_onedal_estimator")


def fit_intelex(task: FitTask) -> Predictor | None:
    predict = _fit_with_sklearn_api(import_optional("sklearnex.ensemble"), task)
    return None if detect_intelex_fallback(predict.__self__) else predict


def fit_ydf(task: FitTask) -> Predictor | None:
    if "max_leaf_nodes" in task.params:
        return None
    weights = task.compute_effective_weights()
    learner = import_optional("ydf").RandomForestLearner(
        label="y",
        weights=None if weights is None else "w",
        num_trees=task.n_estimators,
        max_depth=task.params.get("max_depth", -2) + 1,
        min_examples=task.params.get("min_samples_leaf", 1),
        num_candidate_attributes=task.max_features,
        compute_oob_performances=False,
        num_threads=task.thread_count,
    )
    model = learner.train({"X": task.X, "y": task.y} | ({} if weights is None else {"w": weights}), verbose=0)
    classes = np.array(model.label_classes(), dtype=int)

    def predict(X: np.ndarray) -> np.ndarray:
        probabilities = model.predict({"X": X}, num_threads=task.thread_count)
        return classes[probabilities.argmax(axis=1) if probabilities.ndim > 1 else (probabilities > 0.5).astype(int)]

    return predict


def _has_too_many_classes(task: FitTask) -> bool:
    """LightGBM and XGBoost build one tree per class, so they are not competitive with more than three classes."""
    return task.y.max() >= 3


def fit_lightgbm(task: FitTask) -> Predictor | None:
    if _has_too_many_classes(task):
        return None
    model = import_optional("lightgbm").LGBMClassifier(
        boosting_type="rf",
        n_estimators=task.n_estimators,
        subsample=0.632,
        subsample_freq=1,
        feature_fraction_bynode=task.max_features / task.X.shape[1],
        num_leaves=task.params.get(
            "max_leaf_nodes", min(4096, 2 ** task.params.get("max_depth", 12), len(task.y) // 4)
        ),
        max_depth=task.params.get("max_depth", -1),
        min_child_samples=task.params.get("min_samples_leaf", 1),
        n_jobs=task.thread_count,
        verbose=-1,
    )
    return model.fit(task.X, task.y, sample_weight=task.compute_effective_weights()).predict


def fit_xgboost(task: FitTask) -> Predictor | None:
    if _has_too_many_classes(task):
        return None
    model = import_optional("xgboost").XGBRFClassifier(
        n_estimators=task.n_estimators,
        subsample=0.632,
        colsample_bynode=task.max_features / task.X.shape[1],
        max_depth=task.params.get("max_depth", 0),
        max_leaves=task.params.get("max_leaf_nodes", 0),
        min_child_weight=task.params.get("min_samples_leaf", 1) / 4,
        n_jobs=task.thread_count,
    )
    return model.fit(task.X, task.y, sample_weight=task.compute_effective_weights()).predict


class Baseline(NamedTuple):
    fit: Callable[[Any], Predictor | None]
    required_module: str


FOREST_BASELINES = {
    "sklearn": Baseline(fit_sklearn, "sklearn"),
    "intelex": Baseline(fit_intelex, "sklearnex.ensemble"),
    "ydf": Baseline(fit_ydf, "ydf"),
    "lightgbm": Baseline(fit_lightgbm, "lightgbm"),
    "xgboost": Baseline(fit_xgboost, "xgboost"),
}


def make_onnx_predictor(forest: Any, thread_count: int, *, returns_labels: bool = True) -> Predictor:
    """Convert a scikit-learn forest to a float32 ONNX tree ensemble, and return its predict function."""
    onnx, onnxruntime = import_optional("onnx"), import_optional("onnxruntime")
    helper = onnx.helper
    tree_attributes = []
    for tree_index, tree in enumerate(estimator.tree_ for estimator in forest.estimators_):
        is_leaf = tree.children_left < 0
        leaves, classes = np.nonzero(tree.value[:, 0] * is_leaf[:, None])
        tree_attributes.append(
            {
                "nodes_treeids": np.full(tree.node_count, tree_index),
                "nodes_nodeids": np.arange(tree.node_count),
                "nodes_featureids": tree.feature.clip(0),
                "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
                "nodes_values": tree.threshold,
                "nodes_truenodeids": tree.children_left.clip(0),
                "nodes_falsenodeids": tree.children_right.clip(0),
                "nodes_missing_value_tracks_true": tree.missing_go_to_left * np.isinf(tree.threshold).any(),
                "target_treeids": np.full(len(leaves), tree_index),
                "target_nodeids": leaves,
                "target_ids": classes,
                "target_weights": tree.value[leaves, 0, classes] / len(forest.estimators_),
            }
        )
    node = helper.make_node(
        "TreeEnsembleRegressor", ["X"], ["probabilities"], domain="ai.onnx.ml", n_targets=forest.n_classes_
    )
    for name in tree_attributes[0]:
        values = np.concatenate([attributes[name] for attributes in tree_attributes])
        if values.dtype.kind == "f":
            node.attribute.add(name=name, type=onnx.AttributeProto.FLOATS).floats.extend(values.tolist())
        elif values.dtype.kind == "U":
            node.attribute.add(name=name, type=onnx.AttributeProto.STRINGS).strings.extend(values.astype("S").tolist())
        else:
            node.attribute.add(name=name, type=onnx.AttributeProto.INTS).ints.extend(values.tolist())
    nodes = [node, helper.make_node("ArgMax", ["probabilities"], ["label"], axis=1, keepdims=0)]
    inputs = [helper.make_tensor_value_info("X", onnx.TensorProto.FLOAT, [None, forest.n_features_in_])]
    outputs = [helper.make_tensor_value_info("label", onnx.TensorProto.INT64, [None])]
    if not returns_labels:
        nodes, outputs = [node], [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, None)]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    model = helper.make_model(helper.make_graph(nodes, "forest", inputs, outputs), opset_imports=opsets, ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return lambda X: session.run(None, {"X": X})[0]
