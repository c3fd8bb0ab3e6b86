"""A slow reference tree builder in exact rational arithmetic, written from docs/rules.md, independent of the package.

X is a list of columns, and a value is a float, a string or None. A tree is a `Split` or a leaf of
reference_criteria.py. Every impurity is weighted: it includes the factor of the total weight.
"""

import itertools
import math
from collections import Counter
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from reference_criteria import TIE_TOLERANCE, clip_value, make_criterion
from reference_random import ReferenceRandom, derive_seed


def compute_midpoint(lower, upper):
    midpoint = (lower + upper) / 2 if math.isfinite(lower + upper) else lower / 2 + upper / 2
    return midpoint if midpoint < upper else lower


def interpolate_threshold(minimum, maximum, fraction):
    if math.isfinite(maximum - minimum):
        threshold = minimum + fraction * (maximum - minimum)
    else:
        threshold = minimum * (1 - fraction) + maximum * fraction
    return threshold if threshold < maximum else minimum


class Split(NamedTuple):
    feature: int
    condition: float | tuple
    """The threshold, or the categories that go left."""
    missing_left: bool
    left: object = None
    right: object = None

    def sends_left(self, value):
        if value is None:
            return self.missing_left
        return value in self.condition if isinstance(self.condition, tuple) else value <= self.condition


class Ordering(NamedTuple):
    """A feature's values in a node, and the threshold by prefix length of each candidate (None if categorical)."""

    values: list
    thresholds: dict


class Candidate(NamedTuple):
    penalized_impurity: Fraction
    child_impurity: Fraction
    feature: int
    ordering: Ordering
    prefix_length: int
    prefix_weights: Counter
    suffix_weights: Counter


@dataclass
class Node:
    rows: list
    depth: int
    seed: int
    bounds: tuple = (-math.inf, math.inf)
    split: Split | None = None
    child_bounds: tuple = ()
    impurity_decrease: Fraction = Fraction(0)
    children: list = field(default_factory=list)


@dataclass
class ReferenceTreeBuilder:
    columns: list
    targets: list
    weights: list
    criterion: str = "gini"
    splitter: str = "best"
    max_depth: float = math.inf
    min_samples_split: int = 2
    min_samples_leaf: int = 1
    min_weight_fraction_leaf: float = 0
    min_impurity_decrease: float = 0
    max_features: float = math.inf
    max_leaf_nodes: float = math.inf
    ccp_alpha: float = 0
    monotonic_cst: list | None = None

    def build_tree(self, seed, rows=None, features=None):
        """`seed` is the root node's seed. `rows` is in training order and may contain duplicates."""
        counts = Counter(range(len(self.targets)) if rows is None else rows)
        scale = math.lcm(*(Fraction(weight).denominator for weight in self.weights))
        self.integer_weights = {row: int(Fraction(self.weights[row]) * scale) * count for row, count in counts.items()}
        self.features = list(range(len(self.columns))) if features is None else list(features)
        self.total_weight = sum(self.integer_weights.values())
        self.evaluator = make_criterion(self.criterion, self.targets, self.total_weight, bool(self.monotonic_cst))
        # Converts min_impurity_decrease and ccp_alpha to the units of the weighted impurity.
        self.impurity_scale = Fraction(self.total_weight) / self.evaluator.impurity_unit
        root = self.find_best_split(Node([row for row in counts if self.integer_weights[row]], 0, seed))
        leaves = [root]
        while len(leaves) < self.max_leaf_nodes and (splittable := [leaf for leaf in leaves if leaf.split]):
            node = splittable[0]
            if self.max_leaf_nodes < math.inf:
                tolerance = TIE_TOLERANCE * self.compute_node_impurity(root.rows)
                min_decrease = max(leaf.impurity_decrease for leaf in splittable) - tolerance
                node = next(leaf for leaf in splittable if leaf.impurity_decrease >= min_decrease)
            random, values = ReferenceRandom(node.seed), self.columns[node.split.feature]
            for is_left, bounds in zip((True, False), node.child_bounds, strict=True):
                rows = [row for row in node.rows if node.split.sends_left(values[row]) == is_left]
                node.children.append(self.find_best_split(Node(rows, node.depth + 1, random.next_long(), bounds)))
            leaves = [leaf for leaf in leaves if leaf is not node] + node.children
        return self.prune_subtree(root)[0]

    def sum_target_weights(self, rows):
        weights = Counter()
        for row in rows:
            weights[self.targets[row]] += self.integer_weights[row]
        return weights

    def compute_node_impurity(self, rows):
        return self.evaluator.compute_impurity(self.sum_target_weights(rows))

    def prune_subtree(self, node):
        """Returns the pruned subtree and its cost-complexity: the weighted impurity plus alpha per leaf."""
        leaf_cost = (
            self.ccp_alpha and self.compute_node_impurity(node.rows) + Fraction(self.ccp_alpha) * self.impurity_scale
        )
        if node.children:
            (left, left_cost), (right, right_cost) = map(self.prune_subtree, node.children)
            if not self.ccp_alpha or leaf_cost > (left_cost + right_cost) * (1 + TIE_TOLERANCE):
                return node.split._replace(left=left, right=right), left_cost + right_cost
        return self.evaluator.make_leaf(self.sum_target_weights(node.rows), node.bounds), leaf_cost

    def sample_features(self, node):
        random, permutation, non_constant_count = ReferenceRandom(node.seed), list(self.features), 0
        random.next_long(), random.next_long()
        for index in range(len(permutation)):
            if self.max_features < len(permutation):
                swap_index = index + (random.next_bits(32) * (len(permutation) - index) >> 32)
                permutation[index], permutation[swap_index] = permutation[swap_index], permutation[index]
            groups = self.group_rows_by_value(permutation[index], node.rows)
            if len(groups) > 1 and non_constant_count < self.max_features:
                non_constant_count += 1
                yield permutation[index], groups

    def is_categorical(self, feature):
        return any(isinstance(value, str) for value in self.columns[feature])

    def group_rows_by_value(self, feature, rows):
        """Returns row indices by feature value: missing first, then ascending."""
        values, groups = self.columns[feature], {}
        for row in rows:
            groups.setdefault(values[row], []).append(row)
        return {value: groups[value] for value in sorted(groups, key=lambda value: (value is not None, value))}

    def list_orderings(self, feature, groups, weights):
        if self.is_categorical(feature):
            group_weights = {value: self.sum_target_weights(rows) for value, rows in groups.items()}
            return [
                Ordering(
                    sorted(groups, key=lambda value: key(group_weights[value])), dict.fromkeys(range(1, len(groups)))
                )
                for key in self.evaluator.list_category_keys(weights)
            ]
        present = [value for value in groups if value is not None]
        thresholds = [compute_midpoint(lower, upper) for lower, upper in itertools.pairwise(present)]
        if None not in groups:
            return [Ordering(present, dict(enumerate(thresholds, 1)))]
        return [
            Ordering([*present, None], dict(enumerate([*thresholds, math.inf], 1))),
            Ordering([None, *present], dict(enumerate(thresholds, 2))),
        ]

    def sample_ordering(self, feature, groups, seed):
        """Returns the single candidate of the random splitter."""
        random = ReferenceRandom(derive_seed(seed, feature + 1))
        fraction = random.next_double()
        if self.is_categorical(feature):
            categories, hash_seed = [None, *sorted(set(self.columns[feature]) - {None})], random.next_long()
            keys = {value: float(derive_seed(hash_seed, categories.index(value) + 1) >> 11) for value in groups}
            threshold = interpolate_threshold(min(keys.values()), max(keys.values()), fraction)
            return Ordering(sorted(groups, key=keys.get), {sum(key <= threshold for key in keys.values()): None})
        present = [value for value in groups if value is not None]
        if len(present) == 1:
            return Ordering([*present, None], {1: math.inf})
        threshold = interpolate_threshold(present[0], present[-1], fraction)
        prefix_length = sum(value <= threshold for value in present)
        if None not in groups:
            return Ordering(present, {prefix_length: threshold})
        if random.next_boolean():
            return Ordering([None, *present], {prefix_length + 1: threshold})
        return Ordering([*present, None], {prefix_length: threshold})

    def list_candidates(self, node, weights, node_impurity):
        min_leaf_weight = math.ceil(Fraction(self.min_weight_fraction_leaf) * self.total_weight * (1 - TIE_TOLERANCE))
        for feature, groups in self.sample_features(node):
            penalty = 0
            if self.splitter == "random":
                orderings = [self.sample_ordering(feature, groups, node.seed)]
            else:
                orderings = self.list_orderings(feature, groups, weights)
                if self.is_categorical(feature):
                    divisor = (len(node.rows) - 1) * self.evaluator.count_degrees_of_freedom(weights)
                    penalty = node_impurity * Fraction(len(groups) - 2, divisor)
            for ordering in orderings:
                prefix, prefix_count = Counter(), 0
                for length, value in enumerate(ordering.values, 1):
                    prefix = prefix + self.sum_target_weights(groups[value])
                    prefix_count += len(groups[value])
                    if (
                        length not in ordering.thresholds
                        or min(prefix_count, len(node.rows) - prefix_count) < self.min_samples_leaf
                    ):
                        continue
                    children = prefix, weights - prefix
                    if all(
                        child.total() >= min_leaf_weight and self.evaluator.is_valid_child(child) for child in children
                    ):
                        impurity = sum(map(self.evaluator.compute_impurity, children))
                        yield Candidate(impurity + penalty, impurity, feature, ordering, length, *children)

    def find_best_split(self, node):
        weights = self.sum_target_weights(node.rows)
        if len(weights) < 2 or node.depth >= self.max_depth or len(node.rows) < self.min_samples_split:
            return node
        node_impurity = self.evaluator.compute_impurity(weights)
        candidates = [
            candidate
            for candidate in self.list_candidates(node, weights, node_impurity)
            if self.satisfies_constraint(candidate, weights, node.bounds)
        ]
        if candidates:
            minimum = min(candidate.penalized_impurity for candidate in candidates)
            has_node_relative_ties = self.evaluator.has_node_relative_ties or self.splitter == "random"
            tie_limit = minimum + TIE_TOLERANCE * (node_impurity if has_node_relative_ties else minimum)
            best = next(candidate for candidate in candidates if candidate.penalized_impurity <= tie_limit)
            node.impurity_decrease = node_impurity - best.child_impurity
            min_decrease = Fraction(self.min_impurity_decrease) * self.impurity_scale
            if node.impurity_decrease + TIE_TOLERANCE * node_impurity >= min_decrease:
                node.split, node.child_bounds = make_split(best), self.compute_child_bounds(best, node.bounds)
        return node

    def get_constraint(self, candidate):
        if not self.monotonic_cst or candidate.ordering.thresholds[candidate.prefix_length] == math.inf:
            return 0
        return self.monotonic_cst[candidate.feature]

    def compute_child_values(self, candidate):
        return map(self.evaluator.compute_value, (candidate.prefix_weights, candidate.suffix_weights))

    def satisfies_constraint(self, candidate, weights, bounds):
        if not (direction := self.get_constraint(candidate)):
            return True
        left, right = self.compute_child_values(candidate)
        tolerance = TIE_TOLERANCE * self.evaluator.compute_target_range(weights)
        is_within_bounds = bounds[0] <= min(left, right) + tolerance and max(left, right) - tolerance <= bounds[1]
        return is_within_bounds and direction * (left - right) <= tolerance

    def compute_child_bounds(self, candidate, bounds):
        if not (direction := self.get_constraint(candidate)):
            return bounds, bounds
        middle = clip_value(self.evaluator.round_value(sum(self.compute_child_values(candidate)) / 2), bounds)
        return ((bounds[0], middle), (middle, bounds[1]))[::direction]


def make_split(candidate):
    values, length = candidate.ordering.values, candidate.prefix_length
    if None in values:
        is_missing_in_prefix = None in values[:length]
    else:
        is_missing_in_prefix = candidate.prefix_weights.total() >= candidate.suffix_weights.total() * (
            1 - TIE_TOLERANCE
        )
    if (threshold := candidate.ordering.thresholds[length]) is not None:
        return Split(candidate.feature, threshold, is_missing_in_prefix)
    return Split(candidate.feature, tuple(sorted(values[length:] if is_missing_in_prefix else values[:length])), False)


def find_leaf(tree, feature_values):
    while isinstance(tree, Split):
        tree = tree.left if tree.sends_left(feature_values[tree.feature]) else tree.right
    return tree


def assert_trees_equal(model, expected_tree):
    """Compares a fitted tree with a reference tree, node by node."""
    nodes = model.get_nodes()
    pending = [(nodes[0], expected_tree)]
    while pending:
        node, expected = pending.pop()
        assert hasattr(node, "column") == isinstance(expected, Split), (node, expected)
        if isinstance(expected, Split):
            actual = node.column, node.threshold if node.levels is None else node.levels, node.missing_left
            assert actual == expected[:3], (actual, expected[:3])
            pending += [(nodes[node.left], expected.left), (nodes[node.right], expected.right)]
        else:
            expected.assert_equal(node)
