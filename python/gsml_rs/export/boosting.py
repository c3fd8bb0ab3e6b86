"""Boosted trees as ONNX nodes. The sums repeat the native order, so the raw scores round identically."""

import sys
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from .. import _native
from .graph import Graph


def add_raw_scores(graph: Graph, trees: _native.Forest, table: NDArray[np.float64], leaf_value_indices: str) -> str:
    """Returns shape (n_samples, n_scores). `leaf_value_indices` has an index into `table` for each sample and tree."""
    round_count = len(trees) // trees.output_count
    values = graph.add_node("Gather", table, leaf_value_indices)
    rounds = graph.add_multi_output_node(round_count, "Split", values, axis=1, num_outputs=round_count)
    return _saturate(graph, reduce(partial(graph.add_node, "Add"), rounds, graph.add_constant(trees.base_scores)))


def add_class_scores(graph: Graph, raw_scores: str, link: str) -> str:
    """Returns one score for each class, whose softmax is the probabilities."""
    return graph.add_node("Pad", raw_scores, [0, 1, 0, 0]) if link == "logit" else raw_scores


def add_predicted_values(graph: Graph, raw_scores: str, link: str) -> str:
    return _saturate(graph, graph.add_node("Exp", raw_scores)) if link == "log" else raw_scores


def _saturate(graph: Graph, values: str) -> str:
    return graph.add_node("Max", graph.add_node("Min", values, [sys.float_info.max]), [-sys.float_info.max])
