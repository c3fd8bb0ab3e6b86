//! Minimal cost-complexity pruning.

use crate::Result;
use crate::criterion::TIE_TOLERANCE;
use crate::memory::try_new_zeroed;
use crate::model::Node;

/// The leaf that replaces a node if it is pruned, and that leaf's cost.
#[derive(Clone, Copy)]
pub(super) struct PruningCandidate {
    pub node_index: u32,
    pub leaf: Node,
    pub cost: f64,
}

/// Prunes each subtree whose penalized cost is not below a leaf's. `candidates` has an entry for every node.
pub(super) fn prune_nodes(nodes: &mut [Node], candidates: &mut [PruningCandidate], cost_per_leaf: f64) -> Result<()> {
    let mut subtree_costs: Vec<f64> = try_new_zeroed(nodes.len())?;
    // Children have larger indices than their parent.
    candidates.sort_unstable_by_key(|candidate| std::cmp::Reverse(candidate.node_index));
    for candidate in candidates {
        let (index, leaf_cost) = (candidate.node_index as usize, candidate.cost + cost_per_leaf);
        subtree_costs[index] = leaf_cost;
        if let Node::Split { left, .. } = nodes[index] {
            let split_cost = subtree_costs[left as usize] + subtree_costs[left as usize + 1];
            if leaf_cost <= split_cost * (1.0 + TIE_TOLERANCE) {
                nodes[index] = candidate.leaf;
            } else {
                subtree_costs[index] = split_cost;
            }
        }
    }
    Ok(())
}
