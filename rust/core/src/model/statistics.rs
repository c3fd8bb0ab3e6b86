//! Statistics of internal nodes. A tree does not store them; they are sums over its leaves.

use super::node::Node;
use super::tree::Tree;
use crate::Result;
use crate::memory::{try_new_zeroed, try_reserve};

/// The sum of `leaf weight * output value` over a subtree. For a classifier: the training weight of a class.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct OutputWeight {
    pub index: u32,
    pub weight: f64,
}

/// The total training weight of each node.
pub fn compute_node_weights(tree: &Tree) -> Result<Vec<f64>> {
    let mut weights: Vec<f64> = try_new_zeroed(tree.node_count())?;
    for (index, node) in tree.get_structure().nodes.iter().enumerate().rev() {
        weights[index] = match *node {
            Node::Leaf { weight, .. } => weight,
            Node::Split { left, .. } => weights[left as usize] + weights[left as usize + 1],
        };
    }
    Ok(weights)
}

enum Task {
    Enter {
        node_index: u32,
    },
    /// The output weights of both children are on the stack, from `stack_start`.
    Merge {
        node_index: u32,
        stack_start: usize,
    },
}

/// Calls `visit` with each node's index and output weights, which are sorted by output index.
///
/// The traversal is post-order, left child first, and retains only the subtrees whose parent is not yet visited.
pub fn visit_node_outputs(tree: &Tree, mut visit: impl FnMut(usize, &[OutputWeight]) -> Result<()>) -> Result<()> {
    let mut stack: Vec<OutputWeight> = Vec::new();
    let mut tasks = vec![Task::Enter { node_index: 0 }];
    while let Some(task) = tasks.pop() {
        match task {
            Task::Enter { node_index } => {
                let stack_start = stack.len();
                match tree.get_structure().nodes[node_index as usize] {
                    Node::Leaf { label, weight, outputs } => {
                        try_reserve(&mut stack, outputs.len.max(1) as usize)?;
                        stack.extend(
                            tree.get_leaf_outputs(label, outputs)
                                .map(|output| OutputWeight { index: output.index, weight: output.value * weight }),
                        );
                        visit(node_index as usize, &stack[stack_start..])?;
                    }
                    Node::Split { left, .. } => tasks.extend([
                        Task::Merge { node_index, stack_start },
                        Task::Enter { node_index: left + 1 },
                        Task::Enter { node_index: left },
                    ]),
                }
            }
            Task::Merge { node_index, stack_start } => {
                merge_output_weights(&mut stack, stack_start);
                visit(node_index as usize, &stack[stack_start..])?;
            }
        }
    }
    Ok(())
}

/// Sorts `stack[start..]` by output index and sums the entries with equal indices.
fn merge_output_weights(stack: &mut Vec<OutputWeight>, start: usize) {
    stack[start..].sort_by_key(|entry| entry.index);
    let mut write_index = start;
    for read_index in start + 1..stack.len() {
        if stack[read_index].index == stack[write_index].index {
            stack[write_index].weight += stack[read_index].weight;
        } else {
            write_index += 1;
            stack[write_index] = stack[read_index];
        }
    }
    stack.truncate(write_index + 1);
}

#[test]
fn a_split_sums_the_weighted_outputs_of_its_leaves() {
    use super::{IndexRange, LeafOutput, SplitCondition, TreeStructure, UnalignedF64};

    let condition = SplitCondition::Numerical { threshold: UnalignedF64(0.0), decimals: 4, missing_left: true };
    let structure = TreeStructure {
        nodes: vec![
            Node::Split { feature: 0, left: 1, condition },
            Node::Leaf { label: 1, weight: 3.0, outputs: IndexRange::EMPTY },
            Node::Leaf { label: 0, weight: 4.0, outputs: IndexRange { start: 0, len: 2 } },
        ],
        leaf_outputs: vec![LeafOutput { index: 0, value: -2.5 }, LeafOutput { index: 1, value: 0.25 }],
        ..TreeStructure::default()
    };
    // Dense and sparse leaf values.
    for output_count in [2, 20] {
        let tree = Tree::new(structure.clone(), 1, output_count).unwrap();
        let mut actual = Vec::new();
        visit_node_outputs(&tree, |node_index, entries| {
            actual.extend(entries.iter().map(|entry| (node_index, entry.index, entry.weight)));
            Ok(())
        })
        .unwrap();
        assert_eq!(actual, [(1, 1, 3.0), (2, 0, -10.0), (2, 1, 1.0), (0, 0, -10.0), (0, 1, 4.0)]);
        assert_eq!(compute_node_weights(&tree).unwrap(), [7.0, 3.0, 4.0]);
    }
}
