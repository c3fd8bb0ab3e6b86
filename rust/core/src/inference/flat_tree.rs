//! A tree prepared for inference.

use super::flat_node::{FlatNode, OUTPUT_START_LIMIT};
use crate::Result;
use crate::error::check_limit;
use crate::memory::{try_collect, try_with_capacity};
use crate::model::{LeafValues, Node, Tree};

/// A [`Tree`] and a flat node for each of its nodes, at the same index.
///
/// The invariants of `Tree` carry over: a traversal stays within the nodes and reads only valid features.
#[derive(Debug, Clone)]
// Single-row prediction reads only the first cache line: the fields before `tree`, and the first two of `tree`.
#[repr(C, align(64))]
pub struct FlatTree {
    nodes: Box<[FlatNode]>,
    key_count: u32,
    /// The union of the nodes' categorical flags.
    categorical_flags: u32,
    tree: Tree,
    categorical_features: Vec<u32>,
}

const _: () = assert!(std::mem::offset_of!(FlatTree, tree) + Tree::HOT_FIELD_BYTES <= 64);

impl FlatTree {
    pub fn new(tree: Tree) -> Result<Self> {
        check_limit("leaf values per tree", OUTPUT_START_LIMIT - 1, tree.get_leaf_values().value_count())?;
        let structure = tree.get_structure();
        let (has_scalar_leaves, feature_count) = (tree.has_scalar_leaves(), tree.feature_count() as u32);
        let mut nodes = try_with_capacity(structure.nodes.len())?;
        nodes.extend(structure.nodes.iter().enumerate().map(|(index, &node)| match node {
            Node::Leaf { outputs, .. } if has_scalar_leaves => {
                FlatNode::new_scalar_leaf(index as u32, feature_count, tree.get_leaf_values().get_dense_row(outputs)[0])
            }
            Node::Leaf { label, outputs, .. } => FlatNode::new_leaf(index as u32, label, outputs),
            Node::Split { feature, left, condition } => {
                FlatNode::new_split(feature, left, condition, &structure.categories)
            }
        }));
        let (mut categorical_flags, mut categorical_features) = (0, Vec::new());
        for node in nodes.iter().filter(|node| node.is_categorical()) {
            categorical_flags |= node.get_categorical_flags();
            let feature = node.get_feature() as u32;
            if let Err(index) = categorical_features.binary_search(&feature) {
                categorical_features.insert(index, feature);
            }
        }
        let key_count = feature_count + u32::from(has_scalar_leaves);
        Ok(Self { nodes: nodes.into(), key_count, categorical_flags, tree, categorical_features })
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            tree: self.tree.try_clone()?,
            nodes: try_collect(self.nodes.iter().copied())?.into(),
            key_count: self.key_count,
            categorical_flags: self.categorical_flags,
            categorical_features: self.categorical_features.clone(),
        })
    }

    #[inline(always)]
    pub fn get_tree(&self) -> &Tree {
        &self.tree
    }

    #[inline(always)]
    pub(crate) fn get_nodes(&self) -> &[FlatNode] {
        &self.nodes
    }

    /// The number of keys in a row: one for each feature, and the sentinel if the leaves are scalar.
    #[inline(always)]
    pub(crate) fn key_count(&self) -> usize {
        self.key_count as usize
    }

    /// The side array of the categorical splits.
    #[inline(always)]
    pub(crate) fn get_categories(&self) -> &[u32] {
        &self.tree.get_structure().categories
    }

    /// 0 if all splits are numerical.
    #[inline(always)]
    pub(super) fn get_categorical_flags(&self) -> u32 {
        self.categorical_flags
    }

    /// The features of the categorical splits, in ascending order.
    pub(crate) fn get_categorical_features(&self) -> &[u32] {
        &self.categorical_features
    }

    /// The value of a leaf of a regressor with one output.
    #[inline(always)]
    pub(crate) fn get_scalar_value(&self, leaf_index: u32) -> f64 {
        self.nodes[leaf_index as usize].get_scalar_value()
    }

    /// Calls `visit` with the index and the value of each output of a regressor's leaf.
    #[inline(always)]
    pub(crate) fn visit_leaf_values(&self, leaf_index: u32, mut visit: impl FnMut(usize, f64)) {
        if self.tree.output_count() == 1 {
            return visit(0, self.get_scalar_value(leaf_index));
        }
        let values = self.tree.get_leaf_values().get_dense_row(self.nodes[leaf_index as usize].get_outputs());
        values.iter().enumerate().for_each(|(output_index, &value)| visit(output_index, value));
    }

    /// The label of a classifier's leaf.
    #[inline(always)]
    pub(crate) fn get_leaf_label(&self, leaf_index: u32) -> u32 {
        let outputs = self.nodes[leaf_index as usize].get_outputs();
        if outputs.len == 0 {
            return outputs.start;
        }
        match self.tree.get_structure().nodes[leaf_index as usize] {
            Node::Leaf { label, .. } => label,
            Node::Split { .. } => unreachable!("leaf_index is the index of a split"),
        }
    }

    /// Adds a classifier's leaf outputs to the start of `sums`. If they are dense, `sums` must be one row exactly.
    #[inline(always)]
    pub(crate) fn add_leaf_outputs(&self, leaf_index: u32, sums: &mut [f64]) {
        let outputs = self.nodes[leaf_index as usize].get_outputs();
        match self.tree.get_leaf_values() {
            LeafValues::Dense(matrix) => {
                let values = &matrix[outputs.start as usize * self.tree.output_count()..];
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            }
            LeafValues::Sparse(_) if outputs.len == 0 => sums[outputs.start as usize] += 1.0,
            LeafValues::Sparse(entries) => {
                outputs.slice(entries).iter().for_each(|output| sums[output.index as usize] += output.value);
            }
        }
    }
}
