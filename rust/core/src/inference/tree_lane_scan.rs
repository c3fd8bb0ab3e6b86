//! The [byte scan](super::byte_scan) of one row, with a vector lane for each tree instead of each row.

use fearless_simd::{i8x32, u8x16, u8x32};

use super::byte_scan::ByteTree;
use crate::simd::{Bytes, Select, Simd, SimdBase, simd};

/// A column index is one byte. Beyond that, the shuffles would cost more than a traversal.
pub(super) const MAX_LANE_COLUMNS: usize = 256;
const LANE_COUNT: usize = 32;
/// The columns that one shuffle selects from.
const SHUFFLE_COLUMNS: usize = 16;

/// The splits at one pre-order position of `LANE_COUNT` trees.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(32))]
struct SplitLanes {
    column_indices: [u8; LANE_COUNT],
    masks: [i8; LANE_COUNT],
    thresholds: [i8; LANE_COUNT],
    first_leaves: [u8; LANE_COUNT],
    first_right_leaves: [u8; LANE_COUNT],
}

#[derive(Debug, Clone)]
pub(super) struct TreeLaneScanner {
    /// For each `LANE_COUNT` trees. A lane without a split has mask 0 and threshold 0, so it never moves right.
    groups: Vec<Vec<SplitLanes>>,
    shuffle_count: usize,
}

impl TreeLaneScanner {
    /// `None` if there are too many columns.
    pub fn new(trees: &[&ByteTree], column_count: usize) -> Option<Self> {
        let make_group = |trees: &[&ByteTree]| {
            let mut group = vec![SplitLanes::default(); trees.iter().map(|tree| tree.splits.len()).fold(0, usize::max)];
            for (lane, tree) in trees.iter().enumerate() {
                for (lanes, split) in group.iter_mut().zip(&tree.splits) {
                    lanes.column_indices[lane] = split.condition.column_index as u8;
                    (lanes.masks[lane], lanes.thresholds[lane]) = (split.condition.mask, split.condition.threshold);
                    (lanes.first_leaves[lane], lanes.first_right_leaves[lane]) =
                        (split.first_leaf, split.first_right_leaf);
                }
            }
            group
        };
        (column_count <= MAX_LANE_COLUMNS).then(|| Self {
            groups: trees.chunks(LANE_COUNT).map(make_group).collect(),
            shuffle_count: column_count.div_ceil(SHUFFLE_COLUMNS),
        })
    }

    /// The number of trees, with padding.
    pub fn lane_count(&self) -> usize {
        self.groups.len() * LANE_COUNT
    }

    /// Writes the row's leaf number in each tree to `leaves`, which has `lane_count` elements.
    #[simd]
    pub fn find_leaves<S: Simd>(&self, simd: S, row: &[i8; MAX_LANE_COLUMNS], leaves: &mut [u8]) {
        let tables = &bytemuck::cast_slice::<i8, u8>(row).as_chunks::<SHUFFLE_COLUMNS>().0[..self.shuffle_count];
        for (group, leaves) in self.groups.iter().zip(leaves.as_chunks_mut::<LANE_COUNT>().0) {
            let mut first_leaves = u8x32::splat(simd, 0);
            for lanes in group {
                let column_indices = u8x32::from_slice(simd, &lanes.column_indices);
                let (offsets, mut table_indices) = (column_indices & 15, column_indices >> 4);
                let mut bytes = u8x32::splat(simd, 0);
                for table in tables {
                    let table = u8x32::block_splat(u8x16::from_slice(simd, table));
                    bytes = table_indices.simd_eq(0).select(table.swizzle_dyn_within_blocks(offsets), bytes);
                    table_indices -= 1;
                }
                let bytes = bytes.bitcast::<i8x32<S>>() & i8x32::from_slice(simd, &lanes.masks);
                let moves_right = bytes.simd_gt(i8x32::from_slice(simd, &lanes.thresholds))
                    & first_leaves.simd_eq(u8x32::from_slice(simd, &lanes.first_leaves));
                first_leaves = moves_right.select(u8x32::from_slice(simd, &lanes.first_right_leaves), first_leaves);
            }
            first_leaves.store_slice(leaves);
        }
    }
}
