"""The bootstrap samples and quantiles of a forest, written from docs/rules.md."""

import itertools
from bisect import bisect_left, bisect_right
from collections import Counter
from fractions import Fraction

from reference import ReferenceTreeBuilder, find_leaf
from reference_criteria import TIE_TOLERANCE
from reference_random import ReferenceRandom


def sample_weighted_bootstrap(weights, tree_index, tree_seeds, generator):
    bootstrap_size, repeat_count, fold = len(weights), 0, tree_index % 5
    if bootstrap_size * max(weights) > 1.5 * (list(itertools.accumulate(weights))[-1] - max(weights)):
        fold_generator, repeat_count = (
            ReferenceRandom(ReferenceRandom(tree_seeds[tree_index - fold]).next_long()),
            bootstrap_size // 5,
        )
        held_out = {start + (fold_generator.next_int(5) + fold) % 5 for start in range(0, len(weights), 5)}
        weights = [0 if row in held_out else weight for row, weight in enumerate(weights)]
    cumulative_weights = list(itertools.accumulate(weights))
    rows = [
        bisect_right(cumulative_weights, generator.next_double() * cumulative_weights[-1])
        for _ in range(bootstrap_size - repeat_count)
    ]
    return rows + rows[:repeat_count]


def build_forest(columns, targets, weights, tree_count, seed, *, bootstrap, **params):
    """Returns the trees of a forest with per-split feature sampling."""
    forest_generator = ReferenceRandom(seed)
    tree_seeds = [forest_generator.next_long() for _ in range(tree_count)]
    weighted_rows = [row for row, weight in enumerate(weights) if weight]
    positive_weights = [weights[row] for row in weighted_rows]
    builder = ReferenceTreeBuilder(columns, targets, [1] * len(weights) if bootstrap else weights, **params)
    trees = []
    for tree_index, generator in enumerate(map(ReferenceRandom, tree_seeds)):
        if not bootstrap:
            indices = range(len(weighted_rows))
        elif len(set(positive_weights)) > 1:
            indices = sample_weighted_bootstrap(positive_weights, tree_index, tree_seeds, generator)
        else:
            indices = [generator.next_int(len(weighted_rows)) for _ in weighted_rows]
        trees.append(builder.build_tree(generator.next_long(), sorted(weighted_rows[index] for index in indices)))
    return trees


def compute_quantiles(trees, feature_values, quantiles):
    """Returns the quantiles of a single-output regression forest for one row."""
    weights = Counter()
    for tree in trees:
        leaf_weights = find_leaf(tree, feature_values).target_weights
        for (target,), weight in leaf_weights.items():
            weights[target] += Fraction(weight, leaf_weights.total() * len(trees))
    targets = sorted(weights)
    cumulative_weights = list(itertools.accumulate(weights[target] for target in targets))
    return [
        targets[bisect_left(cumulative_weights, Fraction(quantile) * (1 - TIE_TOLERANCE))] for quantile in quantiles
    ]
