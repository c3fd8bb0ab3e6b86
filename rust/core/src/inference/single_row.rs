//! Traversal of many trees by one row. The trees are interleaved, so that their cache misses overlap.

use super::flat_node::{ALL_FLAGS, FlatNode};
use super::flat_tree::FlatTree;
use super::key_matrix::KeyMatrix;
use crate::simd::prefetch;

/// The number of trees that advance together.
const INTERLEAVE_COUNT: usize = 128;
/// The first test for finished trees occurs at the mean leaf depth, or after this many steps.
const MAX_INITIAL_STEPS: u32 = 24;

#[derive(Clone, Copy)]
struct TreeCursor {
    root: *const FlatNode,
    node: *const FlatNode,
}

impl TreeCursor {
    #[inline(always)]
    fn new(root: *const FlatNode) -> Self {
        Self { root, node: root }
    }

    #[inline(always)]
    fn get_node_index(self) -> u32 {
        ((self.node.addr() - self.root.addr()) / size_of::<FlatNode>()) as u32
    }
}

/// Calls `visit_leaf` with each tree, in order, and the index of the leaf that `row` reaches in it.
#[inline(always)]
pub(crate) fn traverse_single_row(
    trees: &[FlatTree],
    keys: &KeyMatrix,
    row: usize,
    mut visit_leaf: impl FnMut(&FlatTree, u32),
) {
    if let Some(keys) = keys.get_sparse_keys() {
        return trees.iter().for_each(|tree| visit_leaf(tree, keys.find_leaf(tree, row as u32, 0)));
    }
    let row_keys = keys.get_row(row as u32);
    for trees in trees.chunks(INTERLEAVE_COUNT) {
        let mut cursors = [TreeCursor::new(std::ptr::null()); INTERLEAVE_COUNT];
        let mut needs_flags = keys.has_missing();
        for (cursor, tree) in cursors.iter_mut().zip(trees) {
            assert!(tree.key_count() == row_keys.len());
            *cursor = TreeCursor::new(tree.get_nodes().as_ptr());
            needs_flags |= tree.get_categorical_flags() != 0;
        }
        let kernel = if needs_flags { advance_to_leaves::<ALL_FLAGS> } else { advance_to_leaves::<0> };
        // SAFETY: each cursor is at the root of its tree, and the key counts are checked above.
        unsafe { kernel(trees, row_keys, &mut cursors) };
        for (tree, cursor) in trees.iter().zip(&cursors) {
            visit_leaf(tree, cursor.get_node_index());
        }
    }
}

/// # Safety
/// `cursors[i]` points into the nodes of `trees[i]`, and `row_keys` has the `key_count` keys of every tree.
unsafe fn advance_to_leaves<const FLAG_MASK: u32>(
    trees: &[FlatTree],
    row_keys: &[u64],
    cursors: &mut [TreeCursor; INTERLEAVE_COUNT],
) {
    // Returns false if the cursor was already at a leaf.
    let advance_cursor = |cursor: &mut TreeCursor, tree_index: usize| {
        let categories = if FLAG_MASK != 0 { trees[tree_index].get_categories() } else { &[] };
        let parent = cursor.node;
        // SAFETY: the caller guarantees the cursor and the keys, and `Tree::new` checked every node's children.
        cursor.node = unsafe {
            cursor.root.add((*parent).select_child_unchecked::<FLAG_MASK>(row_keys.as_ptr(), categories) as usize)
        };
        // The load completes while the other cursors advance.
        prefetch(cursor.node);
        cursor.node != parent
    };
    // Few cursors finish above the mean leaf depth, so testing for them would cost more than it saves.
    for _ in 0..trees[0].get_tree().get_mean_leaf_depth().min(MAX_INITIAL_STEPS) {
        cursors[..trees.len()].iter_mut().enumerate().for_each(|(index, cursor)| _ = advance_cursor(cursor, index));
    }
    let mut active_trees: [u8; INTERLEAVE_COUNT] = std::array::from_fn(|tree_index| tree_index as u8);
    let mut active_count = trees.len();
    while active_count > 0 {
        let mut retained_count = 0;
        for index in 0..active_count {
            // The remainders eliminate the bounds checks.
            let tree_index = usize::from(active_trees[index % INTERLEAVE_COUNT]) % INTERLEAVE_COUNT;
            active_trees[retained_count % INTERLEAVE_COUNT] = tree_index as u8;
            retained_count += usize::from(advance_cursor(&mut cursors[tree_index], tree_index));
        }
        active_count = retained_count;
    }
}
