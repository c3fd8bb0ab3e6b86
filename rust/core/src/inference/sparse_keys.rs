//! The keys of the stored values of some rows of a sparse matrix, by row and by feature.

use std::ops::Range;

use super::category_keys::encode_category_key;
use super::flat_node::SENTINEL_KEY;
use super::flat_tree::FlatTree;
use crate::data::{LineOffsets, MatrixView, encode_sort_key};
use crate::memory::try_resize;
use crate::{Error, Result};

/// Dense keys are faster with at most this many features, or with at most this many values per stored one.
const MAX_DENSE_FEATURES: usize = 256;
const MAX_DENSE_RATIO: usize = 8;
/// A block is grouped by feature if it has at least one stored value per this many features.
const FEATURES_PER_GROUPED_VALUE: usize = 32;

/// Whether the dense keys of `matrix` would take much more memory than its stored values.
pub(crate) fn is_mostly_empty(matrix: &MatrixView) -> bool {
    matrix.is_sparse() && matrix.count_stored_values() * MAX_DENSE_RATIO < matrix.row_count() * matrix.feature_count()
}

/// Whether blocks of `matrix` are traversed faster with sparse keys.
#[inline]
pub(super) fn prefers_sparse_keys(matrix: &MatrixView) -> bool {
    matrix.feature_count() > MAX_DENSE_FEATURES && is_mostly_empty(matrix)
}

/// A Bloom filter of a row's stored features, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct FeatureFilter([u64; 8]);

impl FeatureFilter {
    /// Returns the index of the feature's word, and its bit.
    #[inline(always)]
    fn locate_feature(feature: usize) -> (usize, u64) {
        let hash = (feature as u32).wrapping_mul(0x9E37_79B1) >> 23;
        (hash as usize / 64, 1 << (hash % 64))
    }
}

/// Keys grouped by row or by feature, each with its ascending index in the other dimension.
#[derive(Default)]
struct KeyLines {
    offsets: LineOffsets,
    indices: Vec<u32>,
    keys: Vec<u64>,
}

impl KeyLines {
    fn finish_counting(&mut self) -> Result<()> {
        let len = self.offsets.finish_counting();
        try_resize(&mut self.indices, len, 0)?;
        try_resize(&mut self.keys, len, 0)
    }

    #[inline(always)]
    fn append_key(&mut self, line: usize, index: usize, key: u64) {
        let position = self.offsets.allocate_entry(line);
        (self.indices[position], self.keys[position]) = (index as u32, key);
    }

    #[inline(always)]
    fn get_line(&self, line: usize) -> (&[u32], &[u64]) {
        (&self.indices[self.offsets.get_range(line)], &self.keys[self.offsets.get_range(line)])
    }
}

#[derive(Default)]
pub(crate) struct SparseKeys {
    rows: KeyLines,
    filters: Vec<FeatureFilter>,
    columns: KeyLines,
    has_columns: bool,
    feature_count: usize,
    /// By feature, the key of the values that are not stored. Empty if it is that of 0 for all.
    fill_keys: Vec<u64>,
}

impl SparseKeys {
    /// Replaces the contents by the rows of `matrix` in `row_range`. Fails if a value is infinite.
    pub(super) fn load_rows(
        &mut self,
        matrix: &MatrixView,
        categorical_features: &[u32],
        row_range: Range<usize>,
    ) -> Result<()> {
        let (first_row, feature_count) = (row_range.start, matrix.feature_count());
        let encode_key = |feature: usize, value: f64| {
            let is_category = categorical_features.binary_search(&(feature as u32)).is_ok() && !value.is_nan();
            if is_category { encode_category_key(value) } else { encode_sort_key(value) }
        };
        self.fill_keys.clear();
        if !(categorical_features.is_empty() && matrix.has_zero_fill_values()) {
            try_resize(&mut self.fill_keys, feature_count, 0)?;
            for (feature, key) in self.fill_keys.iter_mut().enumerate() {
                *key = encode_key(feature, matrix.get_fill_value(feature));
            }
        }
        self.rows.offsets.try_reset(row_range.len())?;
        let mut infinite_feature = None;
        matrix.for_each_stored(row_range.clone(), |row, feature, value| {
            self.rows.offsets.count_entry(row - first_row);
            if value.is_infinite() {
                infinite_feature.get_or_insert(feature);
            }
        });
        if let Some(column) = infinite_feature {
            return Err(Error::Infinite { column });
        }
        self.rows.finish_counting()?;
        self.filters.clear();
        try_resize(&mut self.filters, row_range.len(), FeatureFilter::default())?;
        matrix.for_each_stored(row_range, |row, feature, value| {
            self.rows.append_key(row - first_row, feature, encode_key(feature, value));
            let (word_index, bit) = FeatureFilter::locate_feature(feature);
            self.filters[row - first_row].0[word_index] |= bit;
        });
        (self.has_columns, self.feature_count) = (false, feature_count);
        Ok(())
    }

    /// Also groups the keys by feature, unless they are too few to amortize it.
    pub(super) fn group_by_feature(&mut self) -> Result<()> {
        self.has_columns = self.rows.keys.len() * FEATURES_PER_GROUPED_VALUE >= self.feature_count;
        if self.has_columns {
            self.columns.offsets.try_reset(self.feature_count)?;
            self.rows.indices.iter().for_each(|&feature| self.columns.offsets.count_entry(feature as usize));
            self.columns.finish_counting()?;
            for row in 0..self.filters.len() {
                let (features, keys) = self.rows.get_line(row);
                features
                    .iter()
                    .zip(keys)
                    .for_each(|(&feature, &key)| self.columns.append_key(feature as usize, row, key));
            }
        }
        Ok(())
    }

    /// The rows that store the feature and their keys, if the keys are grouped by feature.
    #[inline(always)]
    pub(super) fn get_column(&self, feature: usize) -> Option<(&[u32], &[u64])> {
        self.has_columns.then(|| self.columns.get_line(feature))
    }

    #[inline(always)]
    pub(super) fn get_fill_key(&self, feature: usize) -> u64 {
        self.fill_keys.get(feature).copied().unwrap_or(encode_sort_key(0.0))
    }

    #[inline(always)]
    pub(super) fn find_stored_key(&self, row: u32, feature: usize) -> Option<u64> {
        let (word_index, bit) = FeatureFilter::locate_feature(feature);
        if self.filters[row as usize].0[word_index] & bit == 0 {
            return None;
        }
        let (features, keys) = self.rows.get_line(row as usize);
        features.binary_search(&(feature as u32)).ok().map(|position| keys[position])
    }

    /// `feature` may be the sentinel of a scalar leaf.
    #[inline(always)]
    pub fn get_key(&self, row: u32, feature: usize) -> u64 {
        if feature == self.feature_count {
            return SENTINEL_KEY;
        }
        self.find_stored_key(row, feature).unwrap_or_else(|| self.get_fill_key(feature))
    }

    /// The leaf that `row` reaches from the node `node_index`.
    pub(super) fn find_leaf(&self, tree: &FlatTree, row: u32, mut node_index: u32) -> u32 {
        loop {
            let node = tree.get_nodes()[node_index as usize];
            if node.is_leaf(node_index) {
                return node_index;
            }
            node_index = node.select_child(self.get_key(row, node.get_feature()), tree.get_categories());
        }
    }
}
