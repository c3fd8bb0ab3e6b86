//! SIMD traversal of a tree's top levels, which evaluates every split of those levels for every row.
//!
//! A row's position in a level is given by its path bits: one bit for each level above, 1 for a right child.

#![allow(clippy::needless_range_loop, reason = "loops with constant bounds unroll into registers")]

use super::flat_tree::FlatTree;
use super::key_matrix::KeyMatrix;
use super::truncated_keys::{GROUP_SIZE, GroupColumn, TruncatedKeys, TruncatedSplit};
use crate::simd::{Select, Simd, SimdBase, SimdMask, dispatch, lane_count, load_i32, simd, splat, store};

/// The number of levels evaluated in a large tree. Each level costs as much as all levels above it.
const DEFAULT_DEPTH: u32 = 6;
/// A tree within these limits is evaluated entirely, which avoids the interleaved traversal.
const MAX_DEPTH: u32 = 14;
const MAX_NODES: usize = 255;

#[derive(Clone, Copy)]
struct LevelSplit {
    path_bits: i32,
    threshold: i32,
    column_index: usize,
}

#[derive(Clone, Copy)]
struct NodePosition {
    depth: u32,
    path_bits: i32,
}

#[derive(Default)]
pub(super) struct TopLevelTraverser {
    splits_by_level: [Vec<LevelSplit>; MAX_DEPTH as usize],
    level_count: u32,
    /// The node index for each value of the path bits after `level_count` levels.
    path_to_node: Vec<u32>,
}

impl TopLevelTraverser {
    /// Writes the node that each row reaches to `row_nodes`, and returns the number of levels that all rows completed.
    pub fn traverse(
        &mut self,
        tree: &FlatTree,
        keys: &KeyMatrix,
        truncated_keys: &TruncatedKeys,
        row_nodes: &mut [u32],
    ) -> u32 {
        let tree_depth = tree.get_tree().get_depth();
        let is_small_tree = tree_depth <= MAX_DEPTH && tree.get_nodes().len() <= MAX_NODES;
        self.level_count = if is_small_tree { tree_depth } else { DEFAULT_DEPTH };
        self.splits_by_level.iter_mut().for_each(Vec::clear);
        self.path_to_node.resize(self.path_to_node.len().max(1 << self.level_count), 0);
        let completed_depth = self.collect_splits(tree, keys, 0, NodePosition { depth: 0, path_bits: 0 });
        let (path_to_node, levels) = (&self.path_to_node[..], &self.splits_by_level[..self.level_count as usize]);
        truncated_keys.traverse_groups(tree, keys, completed_depth, row_nodes, |columns, group_nodes| {
            let mut paths = GroupColumn::ZERO;
            let tie_mask = dispatch!(truncated_keys.isa.0, simd => compute_paths(simd, levels, columns, &mut paths));
            group_nodes.iter_mut().zip(&paths.0).for_each(|(node, &bits)| *node = path_to_node[bits as usize]);
            tie_mask
        });
        completed_depth
    }

    /// Collects the numerical splits of a subtree. Returns the minimum depth of an omitted split, or `level_count`.
    fn collect_splits(&mut self, tree: &FlatTree, keys: &KeyMatrix, node_index: u32, position: NodePosition) -> u32 {
        let NodePosition { depth, path_bits } = position;
        let node = tree.get_nodes()[node_index as usize];
        if node.is_leaf(node_index) || node.is_categorical() || depth == self.level_count {
            // In a level without a split at its position, a row's path bit is 0.
            self.path_to_node[(path_bits as usize) << (self.level_count - depth)] = node_index;
            return if node.is_leaf(node_index) { self.level_count } else { depth };
        }
        let TruncatedSplit { threshold, column_index } = TruncatedSplit::new(node, keys);
        self.splits_by_level[depth as usize].push(LevelSplit { path_bits, threshold, column_index });
        let locate_child = |bit: i32| NodePosition { depth: depth + 1, path_bits: 2 * path_bits + bit };
        let left_depth = self.collect_splits(tree, keys, node.left, locate_child(0));
        left_depth.min(self.collect_splits(tree, keys, node.left + 1, locate_child(1)))
    }
}

/// Writes the path bits of a group's rows to `output`, and returns a bitmask of the rows that tied with a threshold.
#[simd]
fn compute_paths<S: Simd>(
    simd: S,
    levels: &[Vec<LevelSplit>],
    columns: &[GroupColumn],
    output: &mut GroupColumn,
) -> u64 {
    let mut tie_mask = 0;
    for first_row in (0..GROUP_SIZE).step_by(4 * lane_count::<S>()) {
        let mut paths = [splat(simd, 0); 4];
        for splits in levels {
            // `threshold - key`: negative for the right child, and zero for a tie.
            let mut margins = [splat(simd, 1); 4];
            for split in splits {
                let keys = &columns[split.column_index].0[first_row..first_row + 4 * lane_count::<S>()];
                for vector in 0..4 {
                    let margin = splat(simd, split.threshold) - load_i32(simd, keys, vector * lane_count::<S>());
                    margins[vector] = paths[vector].simd_eq(split.path_bits).select(margin, margins[vector]);
                }
            }
            for vector in 0..4 {
                tie_mask |= margins[vector].simd_eq(0).to_bitmask() << (first_row + vector * lane_count::<S>());
                paths[vector] = paths[vector] + paths[vector] - (margins[vector] >> 31);
            }
        }
        for vector in 0..4 {
            store(paths[vector], &mut output.0, first_row + vector * lane_count::<S>());
        }
    }
    tie_mask
}
