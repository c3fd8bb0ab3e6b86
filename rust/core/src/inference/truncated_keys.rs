//! Keys truncated to 31 bits and transposed, so that a SIMD vector holds one feature of many rows.
//!
//! A row whose truncated key equals a truncated threshold on its path is traversed again with its full keys.

use super::flat_node::FlatNode;
use super::flat_tree::FlatTree;
use super::key_matrix::KeyMatrix;
use crate::Result;
use crate::data::MISSING_KEY;
use crate::memory::try_resize;
use crate::simd::Isa;

/// The number of rows evaluated together: four of the widest vectors.
pub(super) const GROUP_SIZE: usize = 64;

/// Truncated keys that differ have the order of their keys. Their difference cannot overflow.
#[inline(always)]
fn truncate_key(key: u64) -> i32 {
    (key >> 33) as i32
}

/// One value for each row of a group.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct GroupColumn(pub [i32; GROUP_SIZE]);

impl GroupColumn {
    pub const ZERO: Self = Self([0; GROUP_SIZE]);
}

/// A numerical split in terms of truncated keys.
#[derive(Clone, Copy)]
pub(super) struct TruncatedSplit {
    pub threshold: i32,
    /// The index among a group's columns.
    pub column_index: usize,
}

impl TruncatedSplit {
    #[inline(always)]
    pub fn new(node: FlatNode, keys: &KeyMatrix) -> Self {
        let offset = keys.key_count() * usize::from(node.is_missing_right() & keys.has_missing());
        Self { threshold: truncate_key(node.get_threshold_key()), column_index: node.get_feature() + offset }
    }
}

/// Each group of rows has one column for each feature, in which a missing value is the minimum.
/// If any value is missing, a second set of columns follows, in which it is the maximum.
pub(super) struct TruncatedKeys {
    columns: Vec<GroupColumn>,
    columns_per_group: usize,
    pub isa: Isa,
}

impl TruncatedKeys {
    /// Reuses the allocation of `previous`.
    pub fn new(keys: &KeyMatrix, previous: Option<Self>, isa: Isa) -> Result<Self> {
        let key_count = keys.key_count();
        let columns_per_group = key_count << usize::from(keys.has_missing());
        let mut columns = previous.map_or(Vec::new(), |previous| previous.columns);
        try_resize(&mut columns, keys.row_count().div_ceil(GROUP_SIZE) * columns_per_group, GroupColumn::ZERO)?;
        let key_groups = keys.as_slice().chunks(GROUP_SIZE * key_count);
        for (group_keys, group_columns) in key_groups.zip(columns.chunks_exact_mut(columns_per_group)) {
            let (missing_left_columns, missing_right_columns) = group_columns.split_at_mut(key_count);
            for (row, row_keys) in (0..GROUP_SIZE).zip(group_keys.chunks_exact(key_count)) {
                for (column, &key) in missing_left_columns.iter_mut().zip(row_keys) {
                    column.0[row] = truncate_key(key);
                }
            }
            for (target, source) in missing_right_columns.iter_mut().zip(missing_left_columns) {
                target.0 = source.0.map(|key| if key == truncate_key(MISSING_KEY) { i32::MAX } else { key });
            }
        }
        Ok(Self { columns, columns_per_group, isa })
    }

    /// Advances all rows by at least `depth` levels from the root, and writes their nodes to `row_nodes`.
    ///
    /// `traverse_group` does so for one group, and returns a bitmask of the rows that tied with a threshold.
    #[inline(always)]
    pub fn traverse_groups(
        &self,
        tree: &FlatTree,
        keys: &KeyMatrix,
        depth: u32,
        row_nodes: &mut [u32],
        traverse_group: impl Fn(&[GroupColumn], &mut [u32]) -> u64,
    ) {
        for (group_index, group_nodes) in row_nodes.chunks_mut(GROUP_SIZE).enumerate() {
            let columns = &self.columns[group_index * self.columns_per_group..][..self.columns_per_group];
            let mut tie_mask = traverse_group(columns, group_nodes) & u64::MAX >> (GROUP_SIZE - group_nodes.len());
            while tie_mask != 0 {
                let lane = tie_mask.trailing_zeros() as usize;
                group_nodes[lane] = traverse_exact(tree, keys.get_row((group_index * GROUP_SIZE + lane) as u32), depth);
                tie_mask &= tie_mask - 1;
            }
        }
    }
}

fn traverse_exact(tree: &FlatTree, row_keys: &[u64], depth: u32) -> u32 {
    (0..depth).fold(0, |node_index, _| {
        let node = tree.get_nodes()[node_index as usize];
        node.select_child(row_keys[node.get_feature()], tree.get_categories())
    })
}
