"""A tree as indented text."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..estimators.nodes import Leaf, RegressionLeaf, Split
from ..estimators.tree import BaseDecisionTree
from ..pipelines import split_pipeline
from ..validation import Schema
from .text import escape_control_characters

_MICROSECONDS_PER_DAY = 86_400_000_000
# The value of `Split.decimals` that requests all digits.
_FULL_PRECISION = 255


def get_decision_tree(model: Any) -> BaseDecisionTree:
    """Returns the final estimator of `model`, which must be a single tree."""
    tree = split_pipeline(model).estimator
    if not isinstance(tree, BaseDecisionTree):
        raise TypeError(
            f"model must be a decision tree, got {type(tree).__name__}; for an ensemble, pass one of its estimators_"
        )
    return tree


def format_tree(model: Any, feature_names: Sequence[str] | None = None) -> str:
    """Formats a decision tree as indented text.

    Parameters
    ----------
    model : tree or Pipeline
        A fitted tree, or a pipeline that ends in one.
    feature_names : sequence of str, optional
        One name for each of the tree's features. By default the column names, or x0, x1, ... for an array.

    Returns
    -------
    str
        Each condition, followed by its subtree indented by two spaces. A threshold has four decimals, or more if
        rounding would move a training value to the other branch. A predicted value has six significant digits,
        or more to keep its integer part.
    """
    tree = get_decision_tree(model)

    nodes, schema = tree.get_nodes(), tree._schema
    if feature_names is not None and len(feature_names) != schema.n_features:
        raise ValueError(f"feature_names has {len(feature_names)} names, but the tree has {schema.n_features} features")
    lines = []
    stack: list[tuple[int, int | str]] = [(0, 0)]
    while stack:
        depth, item = stack.pop()
        node = item if isinstance(item, str) else nodes[item]
        if isinstance(node, Split):
            name = schema.get_feature_name(node.column) if feature_names is None else feature_names[node.column]
            left, right = format_conditions(node, name, schema)
            stack += [(depth + 1, node.right), (depth, right), (depth + 1, node.left), (depth, left)]
        else:
            lines.append(
                "  " * depth + escape_control_characters(node if isinstance(node, str) else _format_leaf(node)) + "\n"
            )
    return "".join(lines)


def _format_leaf(leaf: Leaf | RegressionLeaf) -> Any:
    return leaf.label if isinstance(leaf, Leaf) else format_values(leaf.values)


def format_values(values: Sequence[float], digit_count: int = 6) -> str:
    """Formats a regression prediction with `digit_count` significant digits, or with its whole integer part."""
    texts = [
        f"{value:.0f}" if 10**digit_count - 1 <= abs(value) < 1e15 else f"{value:.{digit_count}g}" for value in values
    ]
    return texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"


def format_conditions(split: Split, name: str, schema: Schema) -> tuple[str, str]:
    """Returns the conditions of the left and the right branch."""
    feature_type = schema.get_feature_type(split.column)
    if split.threshold == math.inf:
        return f"{name} is present", f"{name} is missing"
    if split.levels == ():
        return f"{name} is missing", f"{name} is present"
    if split.threshold is None:
        categories = "{" + ", ".join(split.levels or ()) + "}"
        left, right = f"{name} in {categories}", f"{name} not in {categories}"
    elif feature_type == "boolean":
        left, right = f"{name} in {{False}}", f"{name} in {{True}}"
    else:
        is_temporal = feature_type != "number" and abs(split.threshold) < 2**63
        value = (
            _format_temporal_threshold(split.threshold, feature_type)
            if is_temporal
            else _format_numeric_threshold(split.threshold, split.decimals)
        )
        left, right = f"{name} <= {value}", f"{name} > {value}"
    if split.column not in schema.features_with_missing:
        return left, right
    return (f"{left} or missing", right) if split.missing_left else (left, f"{right} or missing")


def _format_numeric_threshold(threshold: float, decimals: int) -> str:
    if decimals == _FULL_PRECISION:
        return np.format_float_positional(threshold, min_digits=4)
    return f"{threshold:.{decimals}f}"


def _format_temporal_threshold(threshold: float, feature_type: str) -> str:
    """Rounds down to the resolution of the type, which keeps every training value in its branch."""
    microseconds = math.floor(threshold)
    if feature_type == "date":
        return str(np.datetime64(microseconds // _MICROSECONDS_PER_DAY, "D"))
    days, time_of_day = divmod(abs(microseconds) if feature_type == "duration" else microseconds, _MICROSECONDS_PER_DAY)
    time = str(np.datetime64(time_of_day, "us"))[11:].rstrip("0").rstrip(".")
    if feature_type == "duration":
        return f"{'-' * (microseconds < 0)}{days} days {time}"
    return time if feature_type == "time" else f"{np.datetime64(days, 'D')} {time}"
