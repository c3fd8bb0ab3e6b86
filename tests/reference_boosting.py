"""Gradient boosting as docs/rules.md specifies it, with an exhaustive search over every threshold."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reference import compute_midpoint
from reference_random import ReferenceRandom, derive_seed


class Candidate(NamedTuple):
    gain: float
    feature: int
    is_left: np.ndarray
    """By row of the table, including the rows that the tree does not train on."""
    condition: tuple
    """The threshold and whether missing values go left, or the categories that go left."""


@dataclass
class Node:
    rows: np.ndarray
    seed: int
    depth: int = 0
    bounds: tuple = (-math.inf, math.inf)
    candidate: Candidate | None = None
    children: tuple = ()
    value: float = 0.0


def choose_scale(total, bit_count):
    return 2.0 ** (bit_count - math.frexp(1.5 * max(total, 1e-280))[1])


class ReferenceTree:
    """One tree for the given gradients and Hessians, on the rows of positive weight."""

    def __init__(self, X, is_categorical, params, gradients, hessians, weights):
        is_trained, squared_sum = weights > 0, np.sum(weights * gradients**2)
        gradients, hessians = gradients * weights, hessians * weights
        self.X, self.is_categorical, self.params, self.is_trained = X, is_categorical, params, is_trained
        magnitudes = np.abs(gradients)
        resolved_count = np.sum(magnitudes * choose_scale(magnitudes.sum(), 31) >= 256)
        self.bit_count = 31 if 8 * resolved_count >= np.count_nonzero(gradients) else 63
        gradient_scale = choose_scale(magnitudes.sum(), self.bit_count)
        hessian_scale = choose_scale(hessians.sum(), self.bit_count)
        self.gradients = np.rint(gradients * gradient_scale).astype(np.int64)
        self.hessians = np.maximum(np.rint(hessians * hessian_scale).astype(np.int64), is_trained)
        self.step_unit = hessian_scale / gradient_scale
        dispersion = squared_sum * gradient_scale * gradient_scale / max(hessians.sum() * hessian_scale, 1)
        self.min_adaptive_gain = 3 * dispersion if params["adapts_tree_size"] else 0
        self.l2 = params["l2_regularization"] * hessian_scale
        self.min_hessian = 1e-3 * hessian_scale if params["loss"] == "log_loss" else 0

    def build_tree(self, seed, round_index):
        root = Node(np.arange(len(self.X)), seed)
        leaves = [self.search_node(root)]
        leaf_limit = {1: 2, 3: 4}.get(round_index % 4) if self.params["adapts_tree_size"] else None
        while len(leaves) < (leaf_limit or self.params["max_leaf_nodes"] or math.inf) and any(
            leaf.candidate for leaf in leaves
        ):
            gains = [leaf.candidate.gain if leaf.candidate else 0 for leaf in leaves]
            if len(leaves) >= 4 and max(gains) < self.min_adaptive_gain:
                break
            leaves += self.split_node(leaves.pop(gains.index(max(gains))))
        return root, leaves

    def compute_step(self, rows):
        return -float(self.gradients[rows].sum()) / (float(self.hessians[rows].sum()) + self.l2)

    def split_node(self, node):
        is_left, random = node.candidate.is_left[node.rows], ReferenceRandom(node.seed)
        child_rows, bounds = [node.rows[is_left], node.rows[~is_left]], [node.bounds] * 2
        direction = self.get_direction(node.candidate.feature)
        if direction and node.candidate.condition[0] < math.inf:
            middle = sum(map(self.compute_step, child_rows)) / 2
            bounds = [(node.bounds[0], middle), (middle, node.bounds[1])][::direction]
        node.children = [
            self.search_node(Node(rows, random.next_long(), node.depth + 1, child_bounds))
            for rows, child_bounds in zip(child_rows, bounds, strict=True)
        ]
        return node.children

    def get_direction(self, feature):
        return self.params["monotonic_cst"][feature] if self.params["monotonic_cst"] else 0

    def sample_features(self, seed):
        random, features = ReferenceRandom(seed), list(range(self.X.shape[1]))
        random.next_long(), random.next_long()
        for index in range(self.params["max_features"]):
            swap_index = index + (random.next_bits(32) * (len(features) - index) >> 32)
            features[index], features[swap_index] = features[swap_index], features[index]
        return sorted(features[: self.params["max_features"]])

    def search_node(self, node):
        rows = node.rows[self.is_trained[node.rows]]
        node.value = np.clip(self.compute_step(rows), *node.bounds) * self.step_unit if len(rows) else 0.0
        if node.depth != self.params["max_depth"] and len(rows) > 1:
            for feature in self.sample_features(node.seed):
                search = self.search_categories if self.is_categorical[feature] else self.search_thresholds
                for candidate in search(node, rows, feature):
                    if node.candidate is None or candidate.gain > node.candidate.gain:
                        node.candidate = candidate
        return node

    def find_best_prefix(self, node, rows, is_split, direction=0, penalty=0.0):
        """Returns the gain and length of the best valid prefix of `rows`, as a list of at most one pair."""
        totals = [values[rows].sum() for values in (self.gradients, self.hessians)]
        left = [np.cumsum(values[rows])[:-1] for values in (self.gradients, self.hessians)]
        right = [total - sums for total, sums in zip(totals, left, strict=True)]
        steps, scores = [], []
        for gradient, hessian in (left, right, totals):
            gradient, denominator = np.float64(gradient), np.float64(hessian) + self.l2
            steps.append(-gradient / denominator)
            scores.append(gradient * gradient / denominator)
        gains, counts = scores[0] + scores[1] - scores[2] - penalty, np.arange(1, len(rows))
        is_valid = is_split & (np.minimum(counts, len(rows) - counts) >= self.params["min_samples_leaf"])
        is_valid &= (np.minimum(left[1], right[1]) >= self.min_hessian) & (gains >= scores[2] * 1e-12) & (gains > 0)
        is_monotonic = (steps[1] - steps[0]) * direction >= 0
        is_monotonic &= (np.minimum(*steps[:2]) >= node.bounds[0]) & (np.maximum(*steps[:2]) <= node.bounds[1])
        gains = np.where(is_valid & (is_monotonic | (direction == 0)), gains, 0)
        return [(gains.max(), gains.argmax() + 1)] if gains.max() > 0 else []

    def search_thresholds(self, node, rows, feature):
        column = self.X[:, feature]
        missing_count = np.isnan(column[rows]).sum()
        for missing_value in [math.inf, -math.inf][: 1 + bool(missing_count)]:
            keys = np.where(np.isnan(column), missing_value, column)
            ordered = rows[np.argsort(keys[rows])]
            lower, upper = keys[ordered[:-1]], keys[ordered[1:]]
            directions = np.where(upper < math.inf, self.get_direction(feature), 0)
            for gain, count in self.find_best_prefix(node, ordered, (lower < upper) & (lower > -math.inf), directions):
                is_finite = upper[count - 1] < math.inf
                threshold = compute_midpoint(lower[count - 1], upper[count - 1]) if is_finite else math.inf
                missing_left = missing_value < 0 if missing_count else 2 * count >= len(rows)
                is_left = np.where(np.isnan(column), missing_left, column <= threshold)
                yield Candidate(gain, feature, is_left, (threshold, missing_left))

    def search_categories(self, node, rows, feature):
        codes = np.nan_to_num(self.X[:, feature], nan=-1).astype(int)
        gradient, hessian = float(self.gradients[rows].sum()), float(self.hessians[rows].sum())

        def compute_key(code):
            group = rows[codes[rows] == code]
            group_gradient, group_hessian = float(self.gradients[group].sum()), float(self.hessians[group].sum())
            return (group_gradient - gradient / hessian * group_hessian) / (group_hessian + 10.0 * hessian / len(rows))

        groups = sorted(np.unique(codes[rows]), key=compute_key)
        ordered = np.concatenate([rows[codes[rows] == code] for code in groups])
        variation = float(sum(int(value) ** 2 for value in self.gradients[rows])) - gradient * gradient / len(rows)
        penalty = 0.6 * max(variation, 0) / hessian * max(len(groups) - 2, 0)
        for gain, count in self.find_best_prefix(node, ordered, np.diff(codes[ordered]) != 0, penalty=penalty):
            prefix, suffix = set(codes[ordered[:count]]), set(codes[ordered[count:]])
            is_prefix_right = -1 in prefix or (-1 not in suffix and 2 * count >= len(rows))
            categories = sorted(suffix if is_prefix_right else prefix)
            yield Candidate(gain, feature, np.isin(codes, categories), tuple(categories))


def compute_derivatives(loss, scores, targets):
    """Returns gradients and Hessians with the shape of `scores`, which has a column for each score."""
    if loss == "squared_error":
        return scores - targets[:, None], np.ones_like(scores)
    if loss == "poisson":
        return np.exp(scores) - targets[:, None], np.exp(scores)
    if loss == "gamma":
        return 1 - targets[:, None] * np.exp(-scores), targets[:, None] * np.exp(-scores)
    logits = scores if scores.shape[1] > 1 else np.hstack([np.zeros_like(scores), scores])
    probabilities = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    gradients = probabilities - (targets[:, None] == np.arange(logits.shape[1]))
    return gradients[:, -scores.shape[1] :], (probabilities * (1 - probabilities))[:, -scores.shape[1] :]


def fit_reference(X, is_categorical, targets, weights, params, base_scores):
    """Yields each tree's builder and root. A validation row has weight 0."""
    scores = np.tile(base_scores, (len(X), 1))
    for round_index in range(params["round_count"]):
        seed = derive_seed(params["seed"], round_index + 1)
        is_sampled = [derive_seed(seed, row + 1) >> 11 < params["subsample"] * 2**53 for row in range(len(X))]
        round_weights = weights * is_sampled
        gradients, hessians = compute_derivatives(params["loss"], scores, targets)
        for index in range(scores.shape[1]):
            builder = ReferenceTree(X, is_categorical, params, gradients[:, index], hessians[:, index], round_weights)
            root, leaves = builder.build_tree(derive_seed(seed, -index), round_index)
            for leaf in leaves:
                limits = {"squared_error": math.inf, "log_loss": 20}
                limit = limits.get(params["loss"], max(1, math.log1p(abs(leaf.value))))
                leaf.value = np.clip(leaf.value * params["learning_rate"], -limit, limit)
                scores[leaf.rows, index] += leaf.value
            yield builder, root
