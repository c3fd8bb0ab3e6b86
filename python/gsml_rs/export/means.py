"""The mean over trees as ONNX nodes. Each function repeats the native operations in order, to round identically."""

import math
import sys
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from .graph import Graph


def _gather_tree_outputs(graph: Graph, table: str, leaf_value_indices: str, tree_count: int) -> list[str]:
    """Returns the rows of `table` that each tree selects, in shape (n_samples, 1, n_outputs)."""
    columns = graph.add_multi_output_node(tree_count, "Split", leaf_value_indices, axis=1, num_outputs=tree_count)
    return [graph.add_node("Gather", table, column) for column in columns]


def add_probability_mean(graph: Graph, table: str, leaf_value_indices: str, tree_count: int) -> str:
    total = reduce(partial(graph.add_node, "Add"), _gather_tree_outputs(graph, table, leaf_value_indices, tree_count))
    return graph.add_node("Div", graph.add_node("Squeeze", total, [1]), [float(tree_count)])


def add_value_mean(graph: Graph, table: NDArray[np.float64], leaf_value_indices: str, tree_count: int) -> str:
    """Uses a compensated sum, like `ValueAverager` in the Rust core."""
    growth_bound = 2.0 * _round_up_to_power_of_two(tree_count)
    may_overflow = tree_count > 1 and math.isinf(float(np.abs(table).max()) * growth_bound)
    constant = graph.add_constant(table / growth_bound if may_overflow else table)
    mean, *terms = _gather_tree_outputs(graph, constant, leaf_value_indices, tree_count)
    if terms:
        total, errors = mean, []
        for term in terms:
            total, error = _add_two_sum(graph, total, term)
            errors.append(error)
        mean = _add_compensated_quotient(graph, total, reduce(partial(graph.add_node, "Add"), errors), tree_count)
    if may_overflow:
        mean = graph.add_node("Mul", mean, [growth_bound])
        mean = graph.add_node("Max", graph.add_node("Min", mean, [sys.float_info.max]), [-sys.float_info.max])
    return graph.add_node("Squeeze", mean, [1])


def _round_up_to_power_of_two(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _add_two_sum(graph: Graph, first: str, second: str) -> tuple[str, str]:
    """Returns the rounded sum and its rounding error (Knuth's two-sum)."""
    subtract = partial(graph.add_node, "Sub")
    total = graph.add_node("Add", first, second)
    rounded_second = subtract(total, first)
    first_error = subtract(first, subtract(total, rounded_second))
    return total, graph.add_node("Add", first_error, subtract(second, rounded_second))


def _add_compensated_quotient(graph: Graph, total: str, error: str, count: int) -> str:
    """Divides `total + error` by `count`, and corrects the quotient by its remainder."""
    add, subtract, multiply, divide = (partial(graph.add_node, operator) for operator in ("Add", "Sub", "Mul", "Div"))
    divisor = [float(count)]
    quotient = divide(add(total, error), divisor)
    # ONNX has no fused multiply-add. Veltkamp's splitting gives two parts whose products with `count` are exact.
    scaled = multiply(quotient, [_round_up_to_power_of_two(count) + 1.0])
    high = subtract(scaled, subtract(scaled, quotient))
    difference, difference_error = _add_two_sum(graph, total, multiply(high, [-float(count)]))
    remainder = add(difference, subtract(difference_error, multiply(subtract(quotient, high), divisor)))
    return add(quotient, divide(add(remainder, error), divisor))
