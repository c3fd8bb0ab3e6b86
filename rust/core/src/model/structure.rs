//! The mutable, unvalidated form of a tree, which the builder and the deserializer write.

use super::node::{IndexRange, LeafOutput, Node, SplitCondition};
use crate::Result;
use crate::memory::{catch_allocation_failure, reserve_or_unwind, try_collect, try_with_capacity};

/// The nodes and their side arrays. The root has index 0, and a child has a larger index than its parent.
///
/// The methods that append allocate through [`reserve_or_unwind`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct TreeStructure {
    pub nodes: Vec<Node>,
    /// Empty inside a `Tree`, which converts them to its leaf values.
    pub leaf_outputs: Vec<LeafOutput>,
    pub categories: Vec<u32>,
    /// `None` if they follow from the leaves. A feature without an entry has no gain.
    pub feature_gains: Option<Vec<FeatureGain>>,
}

/// A feature's total decrease in cost, up to a factor that is common to the tree.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct FeatureGain {
    pub feature: u32,
    pub gain: f64,
}

/// A node to copy, and the index of its copy.
struct PendingCopy {
    source_index: u32,
    target_index: u32,
}

impl TreeStructure {
    /// A node that is allocated but not yet written.
    pub const PLACEHOLDER: Node = Node::Leaf { label: 0, weight: 0.0, outputs: IndexRange::EMPTY };

    /// Clears the arrays and adds a placeholder root.
    pub(crate) fn reset(&mut self) {
        self.nodes.clear();
        self.leaf_outputs.clear();
        self.categories.clear();
        self.nodes.push(Self::PLACEHOLDER);
    }

    /// Appends two placeholder siblings and returns the index of the left one.
    #[inline]
    pub(crate) fn add_children(&mut self) -> u32 {
        reserve_or_unwind(&mut self.nodes, 2);
        self.nodes.extend([Self::PLACEHOLDER; 2]);
        self.nodes.len() as u32 - 2
    }

    /// Copies the outputs or categories of a `node` of `source`, and returns the node with its range updated.
    pub(crate) fn copy_node_from(&mut self, source: &Self, mut node: Node) -> Node {
        match &mut node {
            Node::Leaf { outputs, .. } => {
                let entries = outputs.slice(&source.leaf_outputs);
                *outputs = IndexRange::append(&mut self.leaf_outputs, entries.iter().copied());
            }
            Node::Split { condition: SplitCondition::Categorical { categories, .. }, .. } => {
                let entries = categories.slice(&source.categories);
                *categories = IndexRange::append(&mut self.categories, entries.iter().copied());
            }
            Node::Split { .. } => {}
        }
        node
    }

    pub(crate) fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            nodes: try_collect(self.nodes.iter().copied())?,
            leaf_outputs: try_collect(self.leaf_outputs.iter().copied())?,
            categories: try_collect(self.categories.iter().copied())?,
            feature_gains: self.feature_gains.as_ref().map(|gains| try_collect(gains.iter().copied())).transpose()?,
        })
    }

    /// Copies the reachable nodes in the order in which a sequential depth-first builder allocates them.
    pub(crate) fn to_depth_first_order(&self) -> Result<Self> {
        catch_allocation_failure(|| {
            let mut target = Self { nodes: try_with_capacity(self.nodes.len())?, ..Self::default() };
            target.reset();
            let mut stack = vec![PendingCopy { source_index: 0, target_index: 0 }];
            while let Some(PendingCopy { source_index, target_index }) = stack.pop() {
                let mut node = target.copy_node_from(self, self.nodes[source_index as usize]);
                if let Node::Split { left, .. } = &mut node {
                    let target_left = target.add_children();
                    stack.extend([
                        PendingCopy { source_index: *left + 1, target_index: target_left + 1 },
                        PendingCopy { source_index: *left, target_index: target_left },
                    ]);
                    *left = target_left;
                }
                target.nodes[target_index as usize] = node;
            }
            Ok(target)
        })
    }
}
