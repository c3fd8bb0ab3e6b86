"""Trees as CASE expressions, and their aggregation over an ensemble."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from .query import MAX_OPERAND_COUNT, Query, format_case, format_lookup

type NodeFields = dict[str, Any]


class ClassScores(NamedTuple):
    """Expressions with an element for each class."""

    scores: list[str]
    """The first class with the maximum score is predicted."""
    probabilities: list[str]


def _format_condition(query: Query, split: NodeFields, feature: str, *, is_left: bool) -> str:
    """Returns a condition that is true exactly for the rows of one branch, and otherwise false or NULL."""
    if split.get("threshold") == math.inf or ("threshold" not in split and not split["levels"]):
        return f"{feature} IS {'' if is_left == split['missing_left'] else 'NOT '}NULL"
    if "threshold" in split:
        condition = f"{feature} {'<=' if is_left else '>'} {query.dialect.format_float(split['threshold'])}"
    else:
        condition = f"{feature} {'' if is_left else 'NOT '}IN ({', '.join(map(str, split['levels']))})"
    return f"{condition} OR {feature} IS NULL" if is_left == split["missing_left"] else condition


def format_tree(
    query: Query, nodes: list[NodeFields], features: Sequence[str], format_leaf: Callable[[NodeFields], str]
) -> str:
    """Nests the shallower child, and continues the same CASE with the other, so the nesting is logarithmic."""
    constants: dict[int, str] = {}
    nesting_depths = [0] * len(nodes)
    # Children follow their parent.
    for index, node in reversed(list(enumerate(nodes))):
        if (left := node.get("left")) is None:
            constants[index] = format_leaf(node)
        elif left in constants and constants[left] == constants.get(left + 1):
            constants[index] = constants[left]
        else:
            shallow, deep = sorted(nesting_depths[left : left + 2])
            nesting_depths[index] = max(shallow + 1, deep)

    def format_subtree(index: int) -> str:
        branches = []
        while index not in constants:
            split, left = nodes[index], nodes[index]["left"]
            is_left = nesting_depths[left] <= nesting_depths[left + 1]
            condition = _format_condition(query, split, features[split["column"]], is_left=is_left)
            branches.append((condition, format_subtree(left if is_left else left + 1)))
            index = left + 1 if is_left else left
        return format_case(branches, constants[index])

    return format_subtree(0)


def _iter_tree_batches(trees: Any) -> Iterator[tuple[int, ...]]:
    return batched(range(len(trees)), MAX_OPERAND_COUNT, strict=False)


def add_value_sum(
    query: Query, trees: Any, tree_indices: range, features: Sequence[str], *, base: float = 0.0, scale: float = 1.0
) -> str:
    """Adds to `base` the leaf values times `scale`, in tree order."""

    def format_leaf(leaf: NodeFields) -> str:
        return query.dialect.format_float(leaf["values"][0] * scale)

    def iter_terms() -> Iterator[str]:
        if base:
            yield query.dialect.format_float(base)
        for tree_index in tree_indices:
            yield "\n    " + format_tree(query, trees.export_nodes(tree_index), features, format_leaf)

    return query.add_sum("total", iter_terms())


def add_value_mean(query: Query, trees: Any, features: Sequence[str]) -> str:
    tree_indices = range(len(trees))
    # A power of two keeps the sum finite without rounding.
    scale = 1.0
    if len(trees) > 1 and any(
        abs(node["values"][0]) > 1e300
        for index in tree_indices
        for node in trees.export_nodes(index)
        if "values" in node
    ):
        scale = 0.5 ** len(trees).bit_length()
    total = add_value_sum(query, trees, tree_indices, features, scale=scale)
    return total if len(trees) == 1 else f"{total} / {query.dialect.format_float(len(trees) * scale)}"


def add_tree_label(query: Query, trees: Any, tree_index: int, features: Sequence[str], after: str | None = None) -> str:
    """Adds the class index that one tree predicts."""
    label = format_tree(query, trees.export_nodes(tree_index), features, lambda leaf: str(leaf["label"]))
    return query.add_column("label", label, after=after)


def add_hard_votes(query: Query, trees: Any, features: Sequence[str], class_count: int) -> ClassScores:
    votes, first_votes = ["0"] * class_count, ["NULL"] * class_count
    previous_column = None
    for tree_indices in _iter_tree_batches(trees):
        labels = {index: add_tree_label(query, trees, index, features, previous_column) for index in tree_indices}
        for code in range(class_count):
            first_vote = format_case([(label, str(index)) for index, label in labels.items()], operand=str(code))
            first_votes[code] = query.add_column("first_vote", f"COALESCE({first_votes[code]}, {first_vote})")
            terms = (f"CASE {label} WHEN {code} THEN 1 ELSE 0 END" for label in labels.values())
            previous_column = votes[code] = query.add_column("votes", " + ".join([votes[code], *terms]))
    # Among the labels with the most votes, the one that the earliest tree predicts has the maximum score.
    return ClassScores(
        [f"{count} * {len(trees)} - COALESCE({first}, 0)" for count, first in zip(votes, first_votes, strict=True)],
        [f"{query.dialect.cast_to_float(count)} / {len(trees)}" for count in votes],
    )


def add_soft_votes(query: Query, trees: Any, features: Sequence[str], class_count: int) -> ClassScores:
    """Sums in tree order and then divides, as the native code does, so that equal means are equal here too."""
    totals = [query.dialect.format_float(0.0)] * class_count
    previous_column = None
    for tree_indices in _iter_tree_batches(trees):
        terms = [_add_leaf_probabilities(query, trees, index, features, previous_column) for index in tree_indices]
        for code in range(class_count):
            class_terms = (probabilities[code] for probabilities in terms if code in probabilities)
            totals[code] = query.add_column("total", "\n    + ".join([totals[code], *class_terms]))
        previous_column = totals[min(terms[0])]
    means = [query.add_column("probability", f"{total} / {len(trees)}") for total in totals]
    return ClassScores(means, means)


def _add_leaf_probabilities(
    query: Query, trees: Any, tree_index: int, features: Sequence[str], after: str | None
) -> dict[int, str]:
    """Returns the probability of each class that occurs in the tree. One traversal selects a distribution for all."""
    nodes = trees.export_nodes(tree_index)
    distributions = sorted({tuple(node["shares"]) for node in nodes if "shares" in node})
    indices = {distribution: str(index) for index, distribution in enumerate(distributions)}
    selected_index = format_tree(query, nodes, features, lambda leaf: indices[tuple(leaf["shares"])])
    column, zero = query.add_column("tree", selected_index, after=after), query.dialect.format_float(0.0)
    literals: dict[int, list[str]] = {}
    for index, distribution in enumerate(distributions):
        for code, probability in distribution:
            if code not in literals:
                literals[code] = [zero] * len(distributions)
            literals[code][index] = query.dialect.format_float(probability)
    return {code: format_lookup(column, results) for code, results in literals.items()}
