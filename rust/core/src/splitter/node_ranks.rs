//! One feature's ranks in one node, and its keys in each ordering.
//!
//! A numerical feature without missing values has one ordering, its ranks. With missing values it has two:
//! missing last, then missing first. A categorical feature has those of its `CategoryOrdering`.

use crate::criterion::{CategoryOrdering, ClassStatistics};
use crate::data::{KeyRange, MISSING_RANK, RankedColumn};
use crate::simd::{Select, Simd, SimdBase, ensure_padded_len, lane_count, load_i32, simd, splat, store};

/// The ordering of a numerical feature that puts missing values first.
pub(super) const MISSING_FIRST: usize = 1;

#[derive(Default)]
pub(super) struct NodeRanks {
    /// Padded with copies of the first.
    pub ranks: Vec<i32>,
    pub range: KeyRange,
    /// The feature that the buffer holds.
    pub draw_index: Option<usize>,
    pub categories: CategoryOrdering,
}

impl NodeRanks {
    /// Whether the ranks are the keys of the feature's only ordering.
    #[inline(always)]
    pub fn is_complete_numerical(&self, column: &RankedColumn) -> bool {
        column.rank_to_category.is_none() && self.range.min != MISSING_RANK
    }

    #[simd]
    pub fn order_categories<S: Simd>(&mut self, _: S, node: &ClassStatistics, max_rank: usize) {
        self.categories.build_histogram(node, &self.ranks[..node.sample_count], max_rank);
        self.categories.sort_categories(node, &self.ranks[..node.sample_count], max_rank);
    }

    /// Writes the `len` keys of one ordering, and returns their range.
    #[simd]
    pub fn write_keys<S: Simd>(
        &self,
        simd: S,
        len: usize,
        column: &RankedColumn,
        ordering: usize,
        keys: &mut Vec<i32>,
    ) -> KeyRange {
        let keys = ensure_padded_len(keys, len);
        if column.rank_to_category.is_some() {
            self.categories.write_keys(ordering, &self.ranks[..len], keys);
            return KeyRange { min: 0, max: self.categories.category_count as i32 - 1 };
        }
        let mut min_rank = splat(simd, self.range.max);
        for offset in (0..len).step_by(lane_count::<S>()) {
            let rank = load_i32(simd, &self.ranks, offset);
            min_rank = rank.simd_eq(MISSING_RANK).select(min_rank, min_rank.min(rank));
        }
        let min_rank = min_rank.reduce_min();
        let missing_key = if ordering == MISSING_FIRST { min_rank - 1 } else { self.range.max + 1 };
        for offset in (0..len).step_by(lane_count::<S>()) {
            let rank = load_i32(simd, &self.ranks, offset);
            store(rank.simd_eq(MISSING_RANK).select(splat(simd, missing_key), rank), keys, offset);
        }
        KeyRange { min: min_rank.min(missing_key), max: self.range.max.max(missing_key) }
    }
}
