"""Drawing a tree from left to right, which leaves space for long feature names."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..estimators.nodes import Leaf, Node, RegressionLeaf, Split
from ..report.tree_text import format_conditions, format_values, get_decision_tree
from ..validation import params
from .style import get_text_properties, prepare_axes, truncate_text


class NodeSummary(NamedTuple):
    text: str
    color: Any


def get_tree_size(shown_depth: int) -> tuple[float, float]:
    """Returns the figure size, in inches, for a complete tree of depth `shown_depth`."""
    return 1.4 + 2.7 * shown_depth, min(40.0, 1.0 + 0.55 * 2.0 ** min(shown_depth, 10))


def plot_tree(model: Any, *, max_depth: int = 3, ax: Axes | None = None) -> Axes:
    """Plots the top of a decision tree.

    Each box shows the condition that leads to the node, its majority class with that class's proportion, and the
    node's fraction of the total sample weight. For a regressor, it shows the weighted mean of the node's leaf values,
    and the color darkens with that of the first output.

    Parameters
    ----------
    model : tree or Pipeline
        A fitted tree, or a pipeline that ends in one.
    max_depth : int, default 3
        The maximum depth shown.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is created.

    Returns
    -------
    matplotlib.axes.Axes
        The axes with the plot.
    """
    return draw_tree(model, max_depth, ax)


def draw_tree(model: Any, max_depth: int, ax: Axes | None, redacted_features: Collection[str] = ()) -> Axes:
    """Conditions on `redacted_features` do not show their values."""
    tree = get_decision_tree(model)
    nodes, schema, tree_depth = tree.get_nodes(), tree._schema, tree.get_depth()
    shown_depth = min(params.check_integer("max_depth", max_depth, 0), tree_depth)
    ax = prepare_axes(ax, get_tree_size(shown_depth))
    # The depth and the condition of each node shown, in depth-first order.
    shown_nodes, stack = {}, [(0, 0, "all rows")]
    while stack:
        node_index, node_depth, condition = stack.pop()
        shown_nodes[node_index] = node_depth, condition
        if isinstance(node := nodes[node_index], Split) and node_depth < shown_depth:
            left, right = format_conditions(node, truncate_text(schema.get_feature_name(node.column), 18), schema)
            if schema.get_feature_name(node.column) in redacted_features:
                left = right = f"{truncate_text(schema.get_feature_name(node.column), 18)}: values not shown"
            stack += [(node.right, node_depth + 1, right), (node.left, node_depth + 1, left)]
    terminal_nodes = [
        node_index
        for node_index in shown_nodes
        if not isinstance(node := nodes[node_index], Split) or node.left not in shown_nodes
    ]
    y_positions = {node_index: float(row) for row, node_index in enumerate(terminal_nodes)}
    summaries = (_summarize_values if tree._trees.is_regressor else _summarize_classes)(tree, nodes, shown_nodes)
    for node_index, (node_depth, condition) in reversed(shown_nodes.items()):
        node = nodes[node_index]
        x = _get_x_position(node_depth)
        if isinstance(node, Split) and node_index not in y_positions:
            y_positions[node_index] = (y_positions[node.left] + y_positions[node.right]) / 2
            branch_x = _get_x_position(node_depth + 1) - 0.06
            for child in (node.left, node.right):
                path = [y_positions[node_index], y_positions[node_index], y_positions[child], y_positions[child]]
                ax.plot([x + 0.05, branch_x, branch_x, branch_x + 0.1], path, color="#999", linewidth=1, zorder=1)
        summary, color = summaries[node_index]
        ellipsis = " …" * (isinstance(node, Split) and node_index in terminal_nodes)
        weight_text = f" · {node.weight / nodes[0].weight:.1%} of all" * (node_index > 0)
        box = {
            "boxstyle": "round,pad=0.35",
            "facecolor": color,
            "edgecolor": "#999",
        }
        text = f"{_truncate_condition(condition)}\n{summary}{weight_text}{ellipsis}"
        ax.text(x, y_positions[node_index], text, va="center", fontsize=8, bbox=box, **get_text_properties())
    title = "Tree" if shown_depth == tree_depth else f"Tree: to depth {shown_depth} of {tree_depth}"
    ax.set(xlim=(-0.05, _get_x_position(shown_depth + 1)), ylim=(len(terminal_nodes) - 0.5, -0.5), title=title)
    ax.set_axis_off()
    return ax


def _summarize_classes(tree: Any, nodes: list[Node], node_indices: Collection[int]) -> dict[int, NodeSummary]:
    node_outputs, classes, summaries = tree._trees.compute_node_outputs(0), tree.classes_.tolist(), {}
    for node_index in node_indices:
        node, class_weights = nodes[node_index], dict(node_outputs[node_index])
        class_index = (
            classes.index(node.label) if isinstance(node, Leaf) else max(class_weights, key=class_weights.__getitem__)
        )
        text = f"{truncate_text(classes[class_index], 12)} ({class_weights[class_index] / node.weight:.0%})"
        summaries[node_index] = NodeSummary(text, colormaps["Set3"](class_index % 12))
    return summaries


def _summarize_values(tree: Any, nodes: list[Node], node_indices: Collection[int]) -> dict[int, NodeSummary]:
    # Averaged from the leaves to the root, because the weighted sums could overflow. Children follow their parent.
    node_means = np.empty((len(nodes), tree._trees.output_count))
    for node_index, node in reversed(list(enumerate(nodes))):
        if isinstance(node, RegressionLeaf):
            node_means[node_index] = node.values
        elif isinstance(node, Split):
            fractions = [nodes[child].weight / node.weight for child in (node.left, node.right)]
            node_means[node_index] = np.dot(fractions, node_means[node.left : node.right + 1])
    means = {node_index: node_means[node_index].tolist() for node_index in node_indices}
    # Halved, so that their range cannot overflow. The darkest shade keeps black text legible.
    first_outputs = np.array([values[0] for values in means.values()]) / 2
    shades = 0.05 + 0.5 * (first_outputs - first_outputs.min()) / (np.ptp(first_outputs) or 1.0)
    return {
        node_index: NodeSummary(truncate_text(format_values(values, 4), 22), colormaps["Blues"](shade))
        for (node_index, values), shade in zip(means.items(), shades, strict=True)
    }


def _get_x_position(node_depth: int) -> float:
    return max(0.0, node_depth - 0.5)


def _truncate_condition(condition: str) -> str:
    """Keeps the suffix that gives the direction of missing values."""
    return (
        truncate_text(condition, 36)
        if not condition.endswith(" or missing")
        else truncate_text(condition[:-11], 28) + " or missing"
    )
