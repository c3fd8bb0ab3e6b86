//! Traversal of one tree by many rows. The rows are interleaved, so that their cache misses overlap.

use super::flat_node::{ALL_FLAGS, CATEGORICAL, MISSING_RIGHT};
use super::flat_tree::FlatTree;
use super::key_matrix::KeyMatrix;
use super::leaf_assignments::LeafAssignments;
use super::path::TraversalPath;
use super::row_block::RowBlock;
use super::small_batch_scan::scan_all_splits;
use super::sparse_batch::SparseTraverser;
use super::top_levels::TopLevelTraverser;

/// The number of rows that advance together.
const INTERLEAVE_COUNT: usize = 16;
/// The number of steps between compactions, which remove the rows that have reached a leaf.
const COMPACTION_INTERVAL: u32 = 4;
/// The first compaction occurs at the mean leaf depth, or after this many steps.
const MAX_INITIAL_STEPS: u32 = 24;

#[derive(Default)]
pub(crate) struct BatchTraverser {
    /// The rows that have not reached a leaf, followed by `INTERLEAVE_COUNT` padding entries.
    active_rows: Vec<u32>,
    /// The current node of each active row.
    active_nodes: Vec<u32>,
    /// The last node reached by each row of the block.
    row_nodes: Vec<u32>,
    top_levels: TopLevelTraverser,
    sparse: SparseTraverser,
}

impl BatchTraverser {
    /// Finds the leaves of `tree` for the `selected_rows` of `block`.
    pub fn find_leaves<'a>(
        &'a mut self,
        tree: &'a FlatTree,
        block: &RowBlock,
        selected_rows: &'a [u32],
    ) -> LeafAssignments<'a> {
        let keys = &block.keys;
        assert!(tree.key_count() == keys.key_count() && keys.row_count() > 0);
        // A bounds check through the sign bit vectorizes on every instruction set.
        let last_row = keys.row_count() as u32 - 1;
        assert!(selected_rows.iter().fold(0, |bits, &row| bits | row | last_row.wrapping_sub(row)) >> 31 == 0);
        self.row_nodes.resize(keys.row_count(), 0);
        if let Some(keys) = keys.get_sparse_keys() {
            self.sparse.find_leaves(tree, keys, selected_rows, &mut self.row_nodes);
            // SAFETY: the rows are checked above, and each has the index of a node that was read from `tree`.
            return unsafe { LeafAssignments::new(tree, selected_rows, &self.row_nodes) };
        }
        self.active_nodes.clear();
        let get_truncated_keys = || block.truncated_keys.as_ref().expect("a SIMD path requires truncated keys");
        match block.select_path(tree, selected_rows.len()) {
            TraversalPath::SmallBatchScan => scan_all_splits(tree, keys, get_truncated_keys(), &mut self.row_nodes),
            TraversalPath::TopLevels => {
                let depth = self.top_levels.traverse(tree, keys, get_truncated_keys(), &mut self.row_nodes);
                if depth != tree.get_tree().get_depth() {
                    let row_nodes = &self.row_nodes[..];
                    self.active_nodes.extend(selected_rows.iter().map(|&row| row_nodes[row as usize]));
                    self.traverse_interleaved(tree, keys, selected_rows, depth);
                }
            }
            // `SingleRow` interleaves trees, so it does not apply to a caller that passes one tree at a time.
            TraversalPath::Interleaved | TraversalPath::SingleRow => {
                self.traverse_interleaved(tree, keys, selected_rows, 0);
            }
        }
        // SAFETY: the rows are checked above, and every path writes a node of `tree` for each selected row.
        unsafe { LeafAssignments::new(tree, selected_rows, &self.row_nodes) }
    }

    /// Continues from `active_nodes` at `start_depth`, or from the root if `active_nodes` is empty.
    #[inline(always)]
    fn traverse_interleaved(&mut self, tree: &FlatTree, keys: &KeyMatrix, selected_rows: &[u32], start_depth: u32) {
        self.active_nodes.resize(selected_rows.len() + INTERLEAVE_COUNT, 0);
        self.active_rows.clear();
        self.active_rows.extend(selected_rows);
        self.active_rows.resize(selected_rows.len() + INTERLEAVE_COUNT, 0);
        let nodes = tree.get_nodes();
        if nodes.len() > 512 && 64 * selected_rows.len() > nodes.len() {
            // These rows will access most cache lines of the tree, and a sequential read loads them much faster.
            std::hint::black_box(nodes.iter().step_by(4).fold(0, |bits, node| bits | node.left));
        }
        match (tree.get_categorical_flags(), keys.has_missing()) {
            (0, false) => self.advance_to_leaves::<0>(tree, keys, start_depth),
            (0, true) => self.advance_to_leaves::<MISSING_RIGHT>(tree, keys, start_depth),
            (CATEGORICAL, false) => self.advance_to_leaves::<CATEGORICAL>(tree, keys, start_depth),
            (CATEGORICAL, true) => self.advance_to_leaves::<{ CATEGORICAL | MISSING_RIGHT }>(tree, keys, start_depth),
            _ => self.advance_to_leaves::<ALL_FLAGS>(tree, keys, start_depth),
        }
    }

    fn advance_to_leaves<const FLAG_MASK: u32>(&mut self, tree: &FlatTree, keys: &KeyMatrix, start_depth: u32) {
        let (active_rows, active_nodes) = (&mut self.active_rows[..], &mut self.active_nodes[..]);
        let (row_nodes, nodes, categories) = (&mut self.row_nodes[..], tree.get_nodes(), tree.get_categories());
        let mut active_count = active_rows.len() - INTERLEAVE_COUNT;
        let mut remaining_depth = tree.get_tree().get_depth() - start_depth;
        let mut step_count =
            tree.get_tree().get_mean_leaf_depth().saturating_sub(start_depth).clamp(1, MAX_INITIAL_STEPS);
        while active_count > 0 {
            // A compaction costs about two steps, so it is skipped if it cannot save more.
            step_count = if remaining_depth <= step_count + 2 { remaining_depth } else { step_count };
            remaining_depth -= step_count;
            let mut retained_count = 0;
            for start in (0..active_count).step_by(INTERLEAVE_COUNT) {
                // Lanes beyond `active_count` hold stale but valid indices, and their results are discarded.
                let rows: [u32; INTERLEAVE_COUNT] =
                    active_rows[start..start + INTERLEAVE_COUNT].try_into().expect("the buffer is padded");
                let mut node_indices: [u32; INTERLEAVE_COUNT] =
                    active_nodes[start..start + INTERLEAVE_COUNT].try_into().expect("the buffer is padded");
                let row_keys = rows.map(|row| keys.as_slice().as_ptr().wrapping_add(row as usize * keys.key_count()));
                for _ in 0..step_count {
                    for lane in 0..INTERLEAVE_COUNT {
                        // SAFETY: `find_leaves` checked the rows and the key count, and started at nodes of `tree`.
                        node_indices[lane] = unsafe {
                            let node = nodes.get_unchecked(node_indices[lane] as usize);
                            node.select_child_unchecked::<FLAG_MASK>(row_keys[lane], categories)
                        };
                    }
                }
                let store_lane = |lane: usize| {
                    let (row, node_index) = (rows[lane], node_indices[lane]);
                    // SAFETY: `row` and `node_index` are valid as above, and `retained_count < active_count`.
                    unsafe {
                        *row_nodes.get_unchecked_mut(row as usize) = node_index;
                        if remaining_depth > 0 {
                            *active_rows.get_unchecked_mut(retained_count) = row;
                            *active_nodes.get_unchecked_mut(retained_count) = node_index;
                            retained_count +=
                                usize::from(!nodes.get_unchecked(node_index as usize).is_leaf(node_index));
                        }
                    }
                };
                // The constant bound lets the compiler unroll the common case.
                if active_count - start >= INTERLEAVE_COUNT {
                    (0..INTERLEAVE_COUNT).for_each(store_lane)
                } else {
                    (0..active_count - start).for_each(store_lane)
                }
            }
            (active_count, step_count) = (retained_count, COMPACTION_INTERVAL);
        }
    }
}
