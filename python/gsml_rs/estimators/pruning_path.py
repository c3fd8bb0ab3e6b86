"""The sequence of subtrees of minimal cost-complexity pruning."""

import heapq
from typing import NamedTuple

import numpy as np
from sklearn.utils import Bunch

from .fitted_tree import NO_CHILD, FittedTree


class PruningStep(NamedTuple):
    """Splits that are removed together, at the `ccp_alpha` that equals their mean gain."""

    mean_gain: float
    gain: float
    split_count: int


def compute_pruning_path(tree: FittedTree) -> Bunch:
    gains, left_children = tree._compute_gains().tolist(), tree.children_left.tolist()
    # The steps of each subtree whose parent is not yet visited, as a max-heap. Children follow their parent.
    heaps: dict[int, list[PruningStep]] = {}
    for node_index in reversed(range(tree.node_count)):
        if (left := left_children[node_index]) == NO_CHILD:
            continue
        smaller, heap = sorted((heaps.pop(left, []), heaps.pop(left + 1, [])), key=len)
        for step in smaller:
            heapq.heappush_max(heap, step)
        gain, split_count = gains[node_index], 1
        # Pruning this node also removes the descendants that would otherwise be pruned later.
        while heap and heap[0].mean_gain >= gain / split_count:
            step = heapq.heappop_max(heap)
            gain, split_count = gain + step.gain, split_count + step.split_count
        heapq.heappush_max(heap, PruningStep(gain / split_count, gain, split_count))
        heaps[node_index] = heap
    steps, leaf_cost = sorted(heaps.get(0, [])), tree._compute_costs()[tree.children_left == NO_CHILD].sum()
    return Bunch(
        ccp_alphas=np.array([0.0, *(step.mean_gain for step in steps)]),
        impurities=np.cumsum([leaf_cost, *(step.gain for step in steps)]),
    )
