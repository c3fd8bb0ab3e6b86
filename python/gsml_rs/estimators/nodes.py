"""The nodes that a tree's `get_nodes` returns."""

from dataclasses import dataclass
from typing import Any

from ..validation import Schema


@dataclass(frozen=True, slots=True)
class Leaf:
    """A leaf node of a classifier.

    Attributes
    ----------
    label : object
        The predicted class label.
    weight : float
        The total weight of the node's training samples, up to a factor common to the tree.
    shares : dict
        The probability of each class that occurs in the leaf, by label.
    """

    label: Any
    weight: float
    shares: dict[Any, float]


@dataclass(frozen=True, slots=True)
class RegressionLeaf:
    """A leaf node of a regressor.

    Attributes
    ----------
    values : tuple of float
        The predicted value of each output.
    weight : float
        The total weight of the node's training samples, up to a factor common to the tree.
    """

    values: tuple[float, ...]
    weight: float


@dataclass(frozen=True, slots=True)
class Split:
    """An internal node.

    Attributes
    ----------
    column : int
        The index of the feature.
    left : int
        The node index of the left child.
    right : int
        The node index of the right child.
    weight : float
        The total weight of the node's training samples, up to a factor common to the tree.
    missing_left : bool
        Whether missing values go left.
    threshold : float or None
        Values up to the threshold go left; infinity separates missing values from all others. None for a
        categorical feature.
    decimals : int
        The number of decimal digits at which the printed threshold splits the training values in the same way;
        255 for full precision.
    levels : tuple of str or None
        For a categorical feature, the categories that go left.
    """

    column: int
    left: int
    weight: float
    missing_left: bool
    threshold: float | None = None
    decimals: int = 4
    levels: tuple[str, ...] | None = None

    @property
    def right(self) -> int:
        """The node index of the right child."""
        return self.left + 1


type Node = Leaf | RegressionLeaf | Split


def make_node(fields: dict[str, Any], schema: Schema, labels: list[Any]) -> Node:
    if "values" in fields:
        return RegressionLeaf(tuple(fields["values"]), fields["weight"])
    if "label" in fields:
        return Leaf(
            labels[fields["label"]],
            fields["weight"],
            {labels[code]: probability for code, probability in fields["shares"]},
        )
    if "levels" in fields:
        fields["levels"] = tuple(schema.categories[fields["column"]][code] for code in fields["levels"])
    return Split(**fields)
