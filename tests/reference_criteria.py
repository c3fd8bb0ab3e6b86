"""The split criteria of docs/rules.md, in exact rational arithmetic. Logarithms use high-precision decimals.

A set of samples is a Counter of integer weights by target. A target is a class label or a tuple of floats.
"""

import itertools
import math
import sys
from collections import Counter
from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from fractions import Fraction
from functools import cache, lru_cache

TIE_TOLERANCE = Fraction(1, 10**12)
MAX_CATEGORY_ORDERINGS = 4
LEAF_TOLERANCE = 4 * sys.float_info.epsilon


@cache
def compute_x_log2_x(x):
    # The impurity can be as small as 1, so the precision grows with x.
    with localcontext(prec=40 + len(str(x))):
        return x * Fraction(Decimal(x).ln() / compute_log(2, 40 + len(str(x)))) if x else 0


@lru_cache(maxsize=2**16)
def compute_log(x, precision):
    return Decimal(x).ln(Context(prec=precision))


def quantize_proportion(numerator, denominator):
    return math.floor(Fraction(numerator, denominator) * 2**32 + Fraction(1, 2))


def clip_value(value, bounds):
    return min(max(value, bounds[0]), bounds[1])


@dataclass
class ClassLeaf:
    label: object
    probabilities: dict
    absolute_tolerance: float = 0

    def assert_equal(self, node):
        assert node.label == self.label
        assert self.absolute_tolerance or node.shares.keys() == self.probabilities.keys()
        for label, expected in self.probabilities.items():
            assert math.isclose(node.shares.get(label, 0), expected, rel_tol=1e-14, abs_tol=self.absolute_tolerance)


@dataclass
class RegressionLeaf:
    values: list
    tolerances: list
    target_weights: Counter

    def assert_equal(self, node):
        for actual, expected, tolerance in zip(node.values, self.values, self.tolerances, strict=True):
            assert abs(Fraction(actual) - expected) <= tolerance, (node, float(expected))


class ClassificationCriterion:
    impurity_unit = 1
    has_node_relative_ties = False

    def __init__(self, name):
        self.name = name

    def compute_impurity(self, weights):
        """Returns the total weight times the impurity."""
        total = weights.total()
        if self.name == "entropy":
            return compute_x_log2_x(total) - sum(map(compute_x_log2_x, weights.values()))
        return Fraction(total * total - sum(weight * weight for weight in weights.values()), total)

    def is_valid_child(self, weights):
        return True

    def count_degrees_of_freedom(self, weights):
        return len(weights) - 1

    def list_category_keys(self, weights):
        """Returns one sort key per ordering: a function of a group's weights."""
        classes = sorted(weights)
        ranked_classes = sorted(classes, key=lambda label: -quantize_proportion(weights[label], weights.total()))
        return [
            lambda group, label=label: quantize_proportion(group[label], group.total())
            for label in (classes[:1] if len(classes) == 2 else sorted(ranked_classes[:MAX_CATEGORY_ORDERINGS]))
        ]

    def make_leaf(self, weights, bounds):
        label = next(label for label in weights if weights[label] >= max(weights.values()) * (1 - TIE_TOLERANCE))
        return ClassLeaf(label, {label: float(Fraction(weight, weights.total())) for label, weight in weights.items()})


class ConstrainedBinaryCriterion(ClassificationCriterion):
    """A node's value is the proportion of the second class."""

    has_node_relative_ties = True

    def __init__(self, name, labels):
        super().__init__(name)
        self.classes = sorted(set(labels))

    def compute_value(self, weights):
        return Fraction(weights[self.classes[1]], weights.total())

    def round_value(self, value):
        return Fraction(float(value))

    def compute_target_range(self, weights):
        return 1

    def make_leaf(self, weights, bounds):
        value = clip_value(self.compute_value(weights), bounds)
        label = self.classes[value * (1 - TIE_TOLERANCE) > 1 - value]
        return ClassLeaf(label, dict(zip(self.classes, [float(1 - value), float(value)], strict=True)), LEAF_TOLERANCE)


class RegressionCriterion:
    """Targets and values are computed as multiples of `target_unit`, so that sums are integers."""

    has_node_relative_ties = True
    impurity_exponent = 1

    def __init__(self, targets):
        values = {value: Fraction(value) for target in targets for value in target}
        denominator = math.lcm(*(value.denominator for value in values.values()))
        self.target_unit = Fraction(
            math.gcd(*(int(value * denominator) for value in values.values())) or 1, denominator
        )
        self.integer_values = {value: int(fraction / self.target_unit) for value, fraction in values.items()}
        self.output_count = len(targets[0])
        self.impurity_unit = self.target_unit**self.impurity_exponent / self.output_count

    def select_output(self, weights, output):
        """Returns the (integer target, weight) pairs of one output."""
        return [(self.integer_values[target[output]], weight) for target, weight in weights.items()]

    def compute_impurity(self, weights):
        return sum(self.compute_loss(self.select_output(weights, output)) for output in range(self.output_count))

    def compute_value(self, weights, output=0):
        return self.compute_mean(weights, output)

    def round_value(self, value):
        """Rounds to the nearest float64 in the units of the original targets."""
        return Fraction(float(value * self.target_unit)) / self.target_unit

    def compute_mean(self, weights, output):
        return Fraction(sum(y * weight for y, weight in self.select_output(weights, output)), weights.total())

    def compute_target_range(self, weights, output=0):
        samples = self.select_output(weights, output)
        return max(samples)[0] - min(samples)[0]

    def is_valid_child(self, weights):
        return True

    def count_degrees_of_freedom(self, weights):
        return 1

    def list_category_keys(self, weights):
        def make_key(output):
            minimum, target_range = (
                min(self.select_output(weights, output))[0],
                self.compute_target_range(weights, output),
            )
            return lambda group: quantize_proportion(self.compute_mean(group, output) - minimum, target_range or 1)

        return [make_key(output) for output in range(min(self.output_count, MAX_CATEGORY_ORDERINGS))]

    def make_leaf(self, weights, bounds):
        leaf = RegressionLeaf([], [], weights)
        for output in range(self.output_count):
            unclipped_value = self.compute_value(weights, output)
            value = clip_value(unclipped_value, bounds) * self.target_unit
            # A bound has the rounding error of an ancestor's value, which depends on that node's targets.
            is_near_bound = not bounds[0] < unclipped_value < bounds[1] and (
                len(weights) > 1 or value != unclipped_value * self.target_unit
            )
            if is_near_bound:
                tolerance = max(map(abs, self.integer_values)) * LEAF_TOLERANCE
            elif target_range := self.compute_target_range(weights, output) * self.target_unit:
                tolerance = target_range * LEAF_TOLERANCE + math.ulp(value)
            else:
                tolerance = 0
            leaf.values.append(value)
            leaf.tolerances.append(tolerance)
        return leaf


class SquaredError(RegressionCriterion):
    impurity_exponent = 2

    def compute_loss(self, samples):
        total = sum(weight for _, weight in samples)
        weighted_sum = sum(y * weight for y, weight in samples)
        return Fraction(total * sum(y * y * weight for y, weight in samples) - weighted_sum**2, total)


class Poisson(RegressionCriterion):
    def __init__(self, targets, total_weight):
        super().__init__(targets)
        # A nonzero loss is of the order of 1 / max_target or more, and its terms of total_weight * max_target.
        self.precision = 24 + len(str(total_weight * max(self.integer_values.values()) ** 2))

    def compute_loss(self, samples):
        if len({y for y, _ in samples}) == 1:
            return 0
        weighted_sum = sum(y * weight for y, weight in samples)
        with localcontext(prec=self.precision):
            log_mean = compute_log(Decimal(weighted_sum) / sum(weight for _, weight in samples), self.precision)
            return Fraction(sum(y * weight * (compute_log(y, self.precision) - log_mean) for y, weight in samples if y))

    def is_valid_child(self, weights):
        return all(map(any, zip(*weights, strict=True)))


class AbsoluteError(RegressionCriterion):
    def compute_loss(self, samples):
        doubled_median = self.compute_doubled_median(samples)
        return Fraction(sum(abs(2 * y - doubled_median) * weight for y, weight in samples), 2)

    def compute_value(self, weights, output=0):
        return Fraction(self.compute_doubled_median(self.select_output(weights, output)), 2)

    def compute_doubled_median(self, samples):
        weights = dict.fromkeys(sorted(y for y, _ in samples), 0)
        for y, weight in samples:
            weights[y] += weight
        targets, total = list(weights), sum(weights.values())
        tolerance = total // TIE_TOLERANCE.denominator
        for index, cumulative_weight in enumerate(itertools.accumulate(weights.values())):
            if 2 * cumulative_weight >= total - tolerance:
                return targets[index] + targets[index + (2 * cumulative_weight <= total + tolerance)]


def make_criterion(name, targets, total_weight, is_constrained):
    match name:
        case "squared_error":
            return SquaredError(targets)
        case "poisson":
            return Poisson(targets, total_weight)
        case "absolute_error":
            return AbsoluteError(targets)
    return ConstrainedBinaryCriterion(name, targets) if is_constrained else ClassificationCriterion(name)
