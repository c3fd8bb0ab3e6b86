//! SIMD traversal of a small tree by few rows, which evaluates every split for every row, in storage order.
//!
//! It does twice the work per row of the top-level traversal, but needs no per-tree setup.

#![allow(clippy::needless_range_loop, reason = "loops with constant bounds unroll into registers")]

use super::flat_node::FlatNode;
use super::flat_tree::FlatTree;
use super::key_matrix::KeyMatrix;
use super::truncated_keys::{GroupColumn, TruncatedKeys, TruncatedSplit};
use crate::simd::{Bytes, Select, Simd, SimdBase, SimdMask, dispatch, lane_count, load_i32, simd, splat, store};

pub(super) const MAX_SCAN_NODES: usize = 256;

#[derive(Clone, Copy)]
struct ScanInput<'a> {
    nodes: &'a [FlatNode],
    /// One bit for each node, set for a split.
    split_bitmap: &'a [u64],
    keys: &'a KeyMatrix,
}

/// Writes all leaves to `leaf_indices`. `tree` has at most [`MAX_SCAN_NODES`] nodes and no categorical split.
pub(super) fn scan_all_splits(
    tree: &FlatTree,
    keys: &KeyMatrix,
    truncated_keys: &TruncatedKeys,
    leaf_indices: &mut [u32],
) {
    let (nodes, mut split_bitmap) = (tree.get_nodes(), [0; MAX_SCAN_NODES / 64]);
    for (word_index, (word, nodes)) in split_bitmap.iter_mut().zip(nodes.chunks(64)).enumerate() {
        let indexed_nodes = nodes.iter().zip(64 * word_index as u32..64 * (word_index as u32 + 1));
        *word = indexed_nodes.rev().fold(0, |bits, (node, index)| 2 * bits + u64::from(!node.is_leaf(index)));
    }
    let input = ScanInput { nodes, split_bitmap: &split_bitmap, keys };
    truncated_keys.traverse_groups(
        tree,
        keys,
        tree.get_tree().get_depth(),
        leaf_indices,
        |columns, group_leaves| dispatch!(truncated_keys.isa.0, simd => scan_group(simd, input, columns, group_leaves)),
    );
}

/// Returns a bitmask of the rows that tied with a threshold. Children follow their parent, so one pass suffices.
#[simd]
fn scan_group<S: Simd>(simd: S, input: ScanInput, columns: &[GroupColumn], leaf_indices: &mut [u32]) -> u64 {
    let (mut tie_mask, mut group_leaves) = (0, GroupColumn::ZERO);
    for first_row in (0..leaf_indices.len()).step_by(4 * lane_count::<S>()) {
        // A margin is `threshold - key`: negative for the right child, and zero for a tie.
        let (mut row_nodes, mut min_margins) = ([splat(simd, 0); 4], [S::u32s::splat(simd, 1); 4]);
        for (word_index, mut bits) in input.split_bitmap.iter().copied().enumerate() {
            while bits != 0 {
                let node_index = 64 * word_index + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                let node = input.nodes[node_index];
                let (left, split) = (splat(simd, node.left as i32), TruncatedSplit::new(node, input.keys));
                let keys = &columns[split.column_index].0[first_row..first_row + 4 * lane_count::<S>()];
                for vector in 0..4 {
                    let margin = splat(simd, split.threshold) - load_i32(simd, keys, vector * lane_count::<S>());
                    let is_at_node = row_nodes[vector].simd_eq(node_index as i32);
                    row_nodes[vector] = is_at_node.select(left - (margin >> 31), row_nodes[vector]);
                    min_margins[vector] =
                        is_at_node.select(min_margins[vector].min(margin.bitcast::<S::u32s>()), min_margins[vector]);
                }
            }
        }
        for vector in 0..4 {
            tie_mask |= min_margins[vector].simd_eq(0).to_bitmask() << (first_row + vector * lane_count::<S>());
            store(row_nodes[vector], &mut group_leaves.0, first_row + vector * lane_count::<S>());
        }
    }
    leaf_indices.iter_mut().zip(&group_leaves.0).for_each(|(leaf_index, &node)| *leaf_index = node as u32);
    tie_mask
}
