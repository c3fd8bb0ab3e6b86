"""A tree as flat rules, one for each leaf."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..estimators.nodes import Leaf, Node, Split
from ..evaluation.labels import get_positive_index
from ..pipelines import split_pipeline
from ..validation import Schema
from .text import NumericText, Report, Section, format_percentage
from .tree_text import format_conditions, format_values


class _Branch(NamedTuple):
    split: Split
    is_left: bool


class _Constraint(NamedTuple):
    """The conjunction of a path's conditions on one feature."""

    lower: _Branch | None = None
    upper: _Branch | None = None
    included: frozenset[str] | None = None
    excluded: frozenset[str] = frozenset()
    allows_missing: bool = True
    allows_present: bool = True

    def add_branch(self, branch: _Branch) -> _Constraint:
        split, is_left = branch
        result = self._replace(allows_missing=self.allows_missing and is_left == split.missing_left)
        if split.threshold == math.inf or split.levels == ():
            return result._replace(allows_present=self.allows_present and is_left != split.missing_left)
        if split.levels is None:  # A deeper threshold is always the tighter bound.
            return result._replace(upper=branch) if is_left else result._replace(lower=branch)
        categories = frozenset(split.levels)
        if is_left:
            return result._replace(included=categories if self.included is None else self.included & categories)
        return result._replace(excluded=self.excluded | categories)

    def format_condition(self, column: int, schema: Schema) -> str:
        name, plain_schema = schema.get_feature_name(column), replace(schema, features_with_missing=frozenset())
        if not self.allows_present:
            return f"{name} is missing"
        branches = [branch for branch in (self.lower, self.upper) if branch]
        if self.included is not None or self.excluded:
            categories = self.excluded if self.included is None else self.included - self.excluded
            split = Split(column, 0, 0.0, False, levels=tuple(sorted(categories)))
            branches.append(_Branch(split, self.included is not None))
        conditions = [format_conditions(split, name, plain_schema)[not is_left] for split, is_left in branches]
        text = " and ".join(conditions) or f"{name} is present"
        return f"({text}, or missing)" if self.allows_missing and column in schema.features_with_missing else text


def _iter_leaf_conditions(nodes: list[Node], schema: Schema) -> Iterator[tuple[int, list[str]]]:
    stack: list[tuple[int, dict[int, _Constraint]]] = [(0, {})]
    while stack:
        index, constraints = stack.pop()
        if not isinstance(split := nodes[index], Split):
            yield index, [constraint.format_condition(column, schema) for column, constraint in constraints.items()]
            continue
        for child, is_left in ((split.right, False), (split.left, True)):
            constraint = constraints.get(split.column, _Constraint()).add_branch(_Branch(split, is_left))
            stack.append((child, constraints | {split.column: constraint}))


def _describe_class_leaf(leaf: Leaf, model: Any) -> dict[str, Any]:
    """`rate` is that of the training rows; a `DecisionModel` calibrates it and applies its threshold."""
    labels, positive_index = model.classes_.tolist(), get_positive_index(model)
    label = leaf.label
    if (threshold := getattr(model, "threshold", None)) is not None and positive_index is not None:
        probabilities = np.array([[leaf.shares.get(label, 0.0) for label in labels]])
        if model.calibration:
            probabilities = model.calibration.map_probabilities(probabilities, positive_index)
        label = labels[positive_index if probabilities[0, positive_index] >= threshold else 1 - positive_index]
    rate_label = label if positive_index is None else labels[positive_index]
    return {"prediction": label, "rate": leaf.shares.get(rate_label, 0.0), "rate_label": rate_label}


def _describe_regression_leaf(leaf: Any) -> dict[str, Any]:
    return {"prediction": leaf.values[0]}


def list_rules(model: Any) -> list[dict[str, Any]]:
    """Returns the leaves of a tree in descending order of the positive rate or the value, or else in tree order."""
    tree = split_pipeline(model).estimator
    if not hasattr(tree, "get_nodes"):
        raise ValueError(f"rules require a single tree (--model tree), but the model is a {type(tree).__name__}")
    if getattr(tree, "n_outputs_", 1) > 1:
        raise ValueError(f"rules require a tree with one output, got {tree.n_outputs_}")
    nodes, rules = tree.get_nodes(), []
    # A format 1 file stores no row counts.
    row_counts = tree.tree_.n_node_samples.tolist() if hasattr(tree.tree_, "n_node_samples") else [None] * len(nodes)
    for index, conditions in _iter_leaf_conditions(nodes, tree._schema):
        leaf = nodes[index]
        outcome = _describe_class_leaf(leaf, model) if isinstance(leaf, Leaf) else _describe_regression_leaf(leaf)
        rules.append({"conditions": conditions, "rows": row_counts[index], **outcome})
    if "rate" not in rules[0]:
        rules.sort(key=lambda rule: rule["prediction"], reverse=True)
    elif get_positive_index(model) is not None:
        rules.sort(key=lambda rule: (rule["rate"], rule["rows"] or 0), reverse=True)
    return rules


def describe_rules(model: Any) -> Report:
    rules = list_rules(model)
    is_classifier = "rate" in rules[0]
    header = ["rows", "prediction", "conditions"]
    if is_classifier:
        header.insert(2, "rate" if get_positive_index(model) is None else f"rate of {rules[0]['rate_label']}")

    def format_outcome(rule: dict[str, Any]) -> list[str]:
        if is_classifier:
            return [str(rule["prediction"]), NumericText(format_percentage(rule["rate"]))]
        return [NumericText(format_values([rule["prediction"]]))]

    rows = [
        [rule["rows"] or "unknown", *format_outcome(rule), " and ".join(rule["conditions"]) or "all rows"]
        for rule in rules
    ]
    return Report({"rules": rules}, [Section("Rules", header, rows)])
