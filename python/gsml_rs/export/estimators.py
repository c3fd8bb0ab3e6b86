"""Trees, forests and logistic regression as ONNX nodes."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, TensorProto, numpy_helper
from sklearn.base import is_regressor

from .. import limits
from ..estimators import LogisticRegression
from ..estimators.decision import DecisionModel
from ..pipelines import split_pipeline
from .boosting import add_class_scores, add_predicted_values, add_raw_scores
from .decision import add_decision_nodes
from .graph import ML_DOMAIN, Graph, Output, make_tensor
from .means import add_probability_mean, add_value_mean
from .transformers import InputMatrix, add_input_nodes

# The node modes of the TreeEnsemble operator.
_BRANCH_LEQ, _BRANCH_MEMBER = 0, 6


class LeafValue(NamedTuple):
    class_index: int
    """0 for a regressor."""
    outputs: tuple[tuple[int, float], ...]
    """Pairs of a class index and its nonzero probability, or of an output index and its value."""


class OutputNames(NamedTuple):
    class_indices: str
    """Of shape (n_samples, 1)."""
    probabilities: str


def convert_model(model: Any) -> ModelProto:
    estimator = split_pipeline(model).estimator
    output_names, add_outputs = (
        (["prediction"], _add_regressor_outputs)
        if is_regressor(estimator)
        else (["label", "probabilities"], _add_classifier_outputs)
    )
    graph = Graph(output_names)
    X = add_input_nodes(graph, model)
    graph.add_assertion(graph.add_node("IsInf", X.value), "an input contains infinity")
    return graph.build_model(add_outputs(graph, model, X))


def _add_regressor_outputs(graph: Graph, model: Any, X: InputMatrix) -> list[Output]:
    model = split_pipeline(model).estimator
    leaf_value_indices, leaf_values = _add_tree_ensemble(graph, model, X)
    table = np.array([[value for _, value in leaf.outputs] for leaf in leaf_values], np.float64)
    trees, leaf_value_indices = model._trees, graph.apply_assertions(leaf_value_indices)
    if trees.base_scores is None:
        values = add_value_mean(graph, table, leaf_value_indices, len(trees))
    else:
        values = add_predicted_values(graph, add_raw_scores(graph, trees, table[:, 0], leaf_value_indices), trees.link)
    if model.n_outputs_ == 1:
        return [Output(graph.add_node("Squeeze", values, [1]), TensorProto.DOUBLE, ())]
    return [Output(values, TensorProto.DOUBLE, (model.n_outputs_,))]


def _add_classifier_outputs(graph: Graph, model: Any, X: InputMatrix) -> list[Output]:
    estimator = split_pipeline(model).estimator
    if getattr(estimator, "n_outputs_", 1) > 1:
        raise ValueError(
            f"to_onnx requires a classifier with a single output, got {estimator.n_outputs_} outputs; fit one for each"
        )
    add_nodes = _add_linear_nodes if isinstance(estimator, LogisticRegression) else _add_forest_nodes
    (class_indices, probabilities), classes = add_nodes(graph, estimator, X), estimator.classes_
    if isinstance(model, DecisionModel):
        class_indices, probabilities = add_decision_nodes(graph, model, class_indices, probabilities)
    label_dtype = {"b": np.bool_, "i": np.int64, "u": np.int64, "f": np.float64}.get(classes.dtype.kind)
    is_lossless = label_dtype is not None and np.array_equal(classes.astype(label_dtype), classes)
    labels = make_tensor(classes, label_dtype) if is_lossless else make_tensor([str(label) for label in classes])
    class_indices = graph.add_node("Squeeze", graph.apply_assertions(class_indices), [1])
    return [
        Output(graph.add_node("Gather", numpy_helper.to_array(labels), class_indices), labels.data_type, ()),
        Output(probabilities, TensorProto.DOUBLE, (len(classes),)),
    ]


def _add_argmax(graph: Graph, values: str) -> str:
    return graph.add_node("ArgMax", values, axis=1, keepdims=1)


def _add_linear_nodes(graph: Graph, model: LogisticRegression, X: InputMatrix) -> OutputNames:
    graph.add_assertion(graph.add_node("IsNaN", X.value), "logistic regression got a missing value")
    weights = np.column_stack([model.coef_, model.intercept_])
    if len(weights) == 1:
        weights = np.vstack([np.zeros_like(weights), weights])
    scores = graph.add_constant(weights[:, -1])
    if X.feature_indices:
        scores = graph.add_node("Add", graph.add_node("MatMul", X.value, weights[:, X.feature_indices].T), scores)
    for codes, features in X.dummy_features.items():
        # A lookup replaces the product with the dummies. The first and the last code are the reference and unseen.
        table = np.zeros((max(features) + 2, len(weights)))
        table[list(features)] = weights[:, list(features.values())].T
        scores = graph.add_node("Add", scores, graph.add_node("Gather", table, graph.add_node("Squeeze", codes, [1])))
    return OutputNames(_add_argmax(graph, scores), graph.add_node("Softmax", scores, axis=1))


def _add_tree_ensemble(graph: Graph, model: Any, X: InputMatrix) -> tuple[str, list[LeafValue]]:
    """Adds a node of shape (n_samples, n_trees) that indexes the returned leaf values: an ONNX leaf is a scalar."""
    leaf_values: dict[LeafValue, int] = {}
    attribute_lists: dict[str, list[Any]] = defaultdict(list)
    for tree_index in range(len(model._trees)):
        if (depth := model._trees.get_depth(tree_index)) > limits.MAX_ONNX_TREE_DEPTH:
            raise ValueError(
                f"tree {tree_index} has depth {depth:,}, and ONNX Runtime can overflow its stack beyond "
                f"{limits.MAX_ONNX_TREE_DEPTH:,}; refit with max_depth={limits.MAX_ONNX_TREE_DEPTH} or less"
            )
        nodes = model._trees.export_nodes(tree_index)
        if len(nodes) == 1:  # The operator requires a split at the root.
            nodes = [{"column": 0, "left": 1, "threshold": 0.0, "missing_left": True}, nodes[0], nodes[0]]
        attribute_lists["tree_roots"].append(split_count := len(attribute_lists["nodes_featureids"]))
        node_ids = []
        for node in nodes:
            if "left" not in node:
                node_ids.append(len(attribute_lists["leaf_targetids"]))
                attribute_lists["leaf_targetids"].append(tree_index)
                leaf_value = LeafValue(
                    node.get("label", 0), tuple(enumerate(node["values"]) if "values" in node else node["shares"])
                )
                attribute_lists["leaf_weights"].append(leaf_values.setdefault(leaf_value, len(leaf_values)))
            else:
                node_ids.append(split_count)
                split_count += 1
        for node in (node for node in nodes if "left" in node):
            attribute_lists["nodes_featureids"].append(node["column"])
            attribute_lists["nodes_missing_value_tracks_true"].append(int(node["missing_left"]))
            attribute_lists["nodes_modes"].append(_BRANCH_MEMBER if node.get("levels") else _BRANCH_LEQ)
            # No category code is <= -1, so an empty category set sends only missing values left.
            attribute_lists["nodes_splits"].append(node.get("threshold", -1.0))
            if node.get("levels"):
                attribute_lists["membership_values"] += [*node["levels"], np.nan]
            for branch, child in (("true", node["left"]), ("false", node["left"] + 1)):
                attribute_lists[f"nodes_{branch}nodeids"].append(node_ids[child])
                attribute_lists[f"nodes_{branch}leafs"].append(int("left" not in nodes[child]))
    types = {"nodes_modes": np.uint8} | dict.fromkeys(["nodes_splits", "leaf_weights", "membership_values"], np.float64)
    attributes = {
        name: make_tensor(values, types[name]) if name in types else values for name, values in attribute_lists.items()
    }
    leaf_value_indices = graph.add_node(
        "TreeEnsemble", X.value, domain=ML_DOMAIN, n_targets=len(model._trees), **attributes
    )
    return graph.add_node("Cast", leaf_value_indices, to=TensorProto.INT64), list(leaf_values)


def _add_forest_nodes(graph: Graph, model: Any, X: InputMatrix) -> OutputNames:
    leaf_value_indices, leaf_values = _add_tree_ensemble(graph, model, X)
    if model._trees.base_scores is not None:
        values = np.array([leaf.outputs[0][1] for leaf in leaf_values])
        scores = add_class_scores(
            graph, add_raw_scores(graph, model._trees, values, leaf_value_indices), model._trees.link
        )
        return OutputNames(_add_argmax(graph, scores), graph.add_node("Softmax", scores, axis=1))
    tree_count, class_count = len(model._trees), len(model.classes_)
    entries = {
        row * class_count + class_index: probability
        for row, (label, probabilities) in enumerate(leaf_values)
        for class_index, probability in ([(label, 1.0)] if model._voting_mode == "hard" else probabilities)
    }
    table = graph.add_sparse_constant((len(leaf_values), class_count), list(entries), list(entries.values()))
    probabilities = add_probability_mean(graph, table, leaf_value_indices, tree_count)
    if getattr(model, "voting", "hard") == "soft":
        return OutputNames(_add_argmax(graph, probabilities), probabilities)
    # Among the labels with the most votes, the one that the earliest tree predicts.
    labels = graph.add_node("Gather", [label for label, _ in leaf_values], leaf_value_indices)
    first_tree = graph.add_node(
        "ArgMax", graph.add_node("GatherElements", probabilities, labels, axis=1), axis=1, keepdims=1
    )
    return OutputNames(graph.add_node("GatherElements", labels, first_tree, axis=1), probabilities)
