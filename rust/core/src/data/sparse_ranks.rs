//! The ranks of a sparse matrix's stored values, by feature and by sample.
//!
//! An *entry* is a value that differs from its feature's fill value. All other values have the *fill rank*.

use super::ranked_column::KeyRange;
use crate::simd::MAX_LANES;

/// Ordered by rank.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ColumnEntry(u64);

impl ColumnEntry {
    #[inline(always)]
    pub fn new(rank: u32, sample_index: u32) -> Self {
        Self(u64::from(rank) << 32 | u64::from(sample_index))
    }

    #[inline(always)]
    pub fn get_rank(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn get_sample_index(self) -> usize {
        self.0 as u32 as usize
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct RowEntry {
    pub feature: u32,
    pub rank: u32,
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct SparseFeature {
    /// `MISSING_RANK` if the fill value is NaN.
    pub fill_rank: u32,
    pub is_categorical: bool,
}

/// A set of features, as a bitmap and as an ascending list.
#[derive(Default)]
pub(crate) struct FeatureSet {
    pub bitmap: Vec<u64>,
    pub features: Vec<u32>,
}

impl FeatureSet {
    #[inline(always)]
    pub fn contains_feature(&self, feature: u32) -> bool {
        self.bitmap[feature as usize / 64] >> (feature % 64) & 1 == 1
    }
}

#[derive(Default)]
pub(crate) struct SparseRanks {
    pub(super) features: Vec<SparseFeature>,
    /// The features that have an entry.
    pub stored_features: FeatureSet,
    pub(super) column_offsets: Vec<usize>,
    pub(super) column_entries: Vec<ColumnEntry>,
    pub(super) row_offsets: Vec<usize>,
    pub(super) row_entries: Vec<RowEntry>,
    /// From each of `column_offsets`, the distinct values of the feature's entries in ascending order.
    /// This and `fill_values` are empty unless [`super::DatasetOptions::stores_values`].
    pub(super) distinct_values: Vec<f64>,
    pub(super) fill_values: Vec<f64>,
}

impl SparseRanks {
    pub fn sample_count(&self) -> usize {
        self.row_offsets.len() - 1
    }

    pub fn feature_count(&self) -> usize {
        self.features.len()
    }

    pub fn entry_count(&self) -> usize {
        self.row_entries.len()
    }

    #[inline(always)]
    pub fn get_feature(&self, feature: u32) -> SparseFeature {
        self.features[feature as usize]
    }

    /// Ascending by rank.
    #[inline(always)]
    pub fn get_column(&self, feature: u32) -> &[ColumnEntry] {
        &self.column_entries[self.column_offsets[feature as usize]..self.column_offsets[feature as usize + 1]]
    }

    /// Ascending by feature.
    #[inline(always)]
    pub fn get_row(&self, sample_index: i32) -> &[RowEntry] {
        &self.row_entries[self.row_offsets[sample_index as usize]..self.row_offsets[sample_index as usize + 1]]
    }

    /// The value that has this rank. It requires [`super::DatasetOptions::stores_values`].
    #[inline(always)]
    pub fn get_value(&self, feature: u32, rank: u32) -> f64 {
        let fill_rank = self.get_feature(feature).fill_rank;
        match rank {
            0 => f64::NAN,
            _ if rank == fill_rank => self.fill_values[feature as usize],
            _ => {
                let index = rank - 1 - u32::from((1..rank).contains(&fill_rank));
                self.distinct_values[self.column_offsets[feature as usize] + index as usize]
            }
        }
    }

    /// Calls `visit` with the position in `indices`, which ascend, and the rank of each of their entries.
    #[inline(always)]
    fn for_each_entry(&self, feature: u32, indices: &[i32], mut visit: impl FnMut(usize, u32)) {
        let column = self.get_column(feature);
        // A search in a row takes about twice as long as one in `indices`, because it misses the cache.
        if column.len() <= 2 * indices.len() {
            for entry in column {
                if let Ok(position) = indices.binary_search(&(entry.get_sample_index() as i32)) {
                    visit(position, entry.get_rank());
                }
            }
            return;
        }
        for (position, &index) in indices.iter().enumerate() {
            let row = self.get_row(index);
            if let Ok(offset) = row.binary_search_by_key(&feature, |entry| entry.feature) {
                visit(position, row[offset].rank);
            }
        }
    }

    /// `indices` ascend.
    #[inline(never)]
    pub(super) fn gather_values(&self, feature: u32, indices: &[i32], output: &mut [f64]) {
        output[..indices.len()].fill(self.fill_values[feature as usize]);
        self.for_each_entry(feature, indices, |position, rank| output[position] = self.get_value(feature, rank));
    }

    /// See [`super::RankedColumn::gather_ranks`]. `indices` ascend.
    #[inline(never)]
    pub(super) fn gather_ranks(&self, feature: u32, indices: &[i32], output: &mut [i32]) -> KeyRange {
        debug_assert!(indices.is_sorted());
        let (fill_rank, len) = (self.get_feature(feature).fill_rank as i32, indices.len());
        let (mut min, mut max, mut entry_count) = (i32::MAX, 0, 0);
        output[..len].fill(fill_rank);
        self.for_each_entry(feature, indices, |position, rank| {
            output[position] = rank as i32;
            (min, max, entry_count) = (min.min(rank as i32), max.max(rank as i32), entry_count + 1);
        });
        let (first_rank, padded_len) = (output[0], len.next_multiple_of(MAX_LANES).min(output.len()));
        output[len..padded_len].fill(first_rank);
        if entry_count < len {
            KeyRange { min: min.min(fill_rank), max: max.max(fill_rank) }
        } else {
            KeyRange { min, max }
        }
    }
}
