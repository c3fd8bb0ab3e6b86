//! The choice of traversal algorithm. It affects only speed.

use super::flat_tree::FlatTree;
use super::key_matrix::KeyMatrix;
use super::small_batch_scan::MAX_SCAN_NODES;
use super::truncated_keys::GROUP_SIZE;

const MIN_BATCH_ROWS: usize = 8;
const MAX_SCAN_ROWS: usize = 6 * GROUP_SIZE;
/// In deeper trees, the top levels are a small fraction of the traversal time.
const MAX_SIMD_MEAN_DEPTH: u32 = 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TraversalPath {
    /// One row at a time through all trees. It depends only on the row count, so it is selected for all trees or none.
    SingleRow,
    /// Several rows at a time through one tree, with scalar instructions.
    Interleaved,
    /// SIMD evaluation of the top levels, then `Interleaved` for the remaining levels.
    TopLevels,
    /// SIMD evaluation of all splits of a small tree, without the setup of `TopLevels`.
    SmallBatchScan,
}

/// The fastest path through `tree` for `selected_row_count` of the rows in `keys`.
#[inline(always)]
pub(super) fn select_path(
    tree: &FlatTree,
    keys: &KeyMatrix,
    has_truncated_keys: bool,
    selected_row_count: usize,
) -> TraversalPath {
    // The SIMD paths evaluate the unselected rows too, so they need a minimum fraction of selected rows.
    if keys.row_count() < MIN_BATCH_ROWS {
        TraversalPath::SingleRow
    } else if has_truncated_keys && is_scan_faster(tree, keys, selected_row_count) {
        TraversalPath::SmallBatchScan
    } else if has_truncated_keys && selected_row_count >= GROUP_SIZE.max(keys.row_count() / 4) {
        TraversalPath::TopLevels
    } else {
        TraversalPath::Interleaved
    }
}

/// Whether a SIMD path applies to enough trees to amortize the truncated keys. The first tree represents all.
pub(super) fn should_truncate_keys(trees: &[FlatTree], keys: &KeyMatrix) -> bool {
    matches!(
        select_path(&trees[0], keys, true, keys.row_count()),
        TraversalPath::TopLevels | TraversalPath::SmallBatchScan
    ) && keys.key_count() <= 2 * trees.len()
        && trees[0].get_tree().get_mean_leaf_depth() <= MAX_SIMD_MEAN_DEPTH
}

#[inline(always)]
fn is_scan_faster(tree: &FlatTree, keys: &KeyMatrix, selected_row_count: usize) -> bool {
    let node_count = tree.get_nodes().len();
    node_count <= MAX_SCAN_NODES
        && keys.row_count() <= MAX_SCAN_ROWS
        && tree.get_categorical_flags() == 0
        && selected_row_count >= (6 + node_count / 6) * keys.row_count().div_ceil(GROUP_SIZE)
}
