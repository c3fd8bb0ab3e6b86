//! Input rows encoded as the keys that flat nodes compare.

use std::ops::Range;

use super::category_keys::encode_category_key;
use super::flat_node::SENTINEL_KEY;
use super::sparse_keys::SparseKeys;
use crate::data::{MISSING_KEY, MatrixView, decode_sort_key, encode_sort_key, to_ordered_bits};
use crate::memory::try_resize;
use crate::simd::{Isa, Simd, dispatch, simd};
use crate::{Error, Result};

/// A row-major matrix of `row_count * key_count` keys, or the keys of a sparse matrix's stored values.
#[derive(Default)]
pub(crate) struct KeyMatrix {
    keys: Vec<u64>,
    row_count: usize,
    key_count: usize,
    has_missing: bool,
    /// If present, `keys` is empty.
    sparse: Option<Box<SparseKeys>>,
}

impl KeyMatrix {
    /// Replaces the contents by the rows of `matrix` in `row_range`. Fails if a value is infinite.
    ///
    /// `key_count` is that of the trees. If it exceeds the feature count, each row ends in the sentinel key.
    pub fn load_rows(
        &mut self,
        matrix: &MatrixView,
        key_count: usize,
        categorical_features: &[u32],
        row_range: Range<usize>,
        isa: Isa,
    ) -> Result<()> {
        try_resize(&mut self.keys, row_range.len() * key_count, 0)?;
        (self.row_count, self.key_count, self.sparse) = (row_range.len(), key_count, None);
        if key_count > matrix.feature_count() {
            self.keys.chunks_exact_mut(key_count).for_each(|row_keys| row_keys[key_count - 1] = SENTINEL_KEY);
        }
        dispatch!(isa.0, simd => self.encode_rows(simd, matrix, row_range))?;
        for &feature in categorical_features {
            for key in self.keys.iter_mut().skip(feature as usize).step_by(self.key_count) {
                *key = if *key == MISSING_KEY { MISSING_KEY } else { encode_category_key(decode_sort_key(*key)) };
            }
        }
        Ok(())
    }

    /// Like [`Self::load_rows`], for [`Self::get_sparse_keys`].
    pub fn load_sparse_rows(
        &mut self,
        matrix: &MatrixView,
        key_count: usize,
        categorical_features: &[u32],
        row_range: Range<usize>,
    ) -> Result<&mut SparseKeys> {
        self.keys.clear();
        (self.row_count, self.key_count) = (row_range.len(), key_count);
        let sparse = self.sparse.get_or_insert_default();
        sparse.load_rows(matrix, categorical_features, row_range)?;
        Ok(sparse)
    }

    #[inline(always)]
    pub fn get_sparse_keys(&self) -> Option<&SparseKeys> {
        self.sparse.as_deref()
    }

    #[simd]
    fn encode_rows<S: Simd>(&mut self, _: S, matrix: &MatrixView, row_range: Range<usize>) -> Result<()> {
        matrix.read_rows(row_range, self.key_count, &mut self.keys, encode_sort_key);
        let is_infinite =
            |key: u64| (key == to_ordered_bits(f64::INFINITY)) | (key == to_ordered_bits(f64::NEG_INFINITY));
        // `MISSING_KEY` is 0, so a wrapping decrement excludes it from the second minimum.
        let (mut min_key, mut min_decremented_key, mut max_key) = (u64::MAX, u64::MAX, 0);
        for &key in &self.keys {
            min_key = min_key.min(key);
            min_decremented_key = min_decremented_key.min(key.wrapping_sub(1));
            max_key = max_key.max(key);
        }
        self.has_missing = min_key == MISSING_KEY;
        if is_infinite(min_decremented_key.wrapping_add(1)) || is_infinite(max_key) {
            let index = self.keys.iter().position(|&key| is_infinite(key)).unwrap_or(0);
            return Err(Error::Infinite { column: index % self.key_count });
        }
        Ok(())
    }

    #[inline(always)]
    pub fn row_count(&self) -> usize {
        self.row_count
    }

    #[inline(always)]
    pub(super) fn key_count(&self) -> usize {
        self.key_count
    }

    #[inline(always)]
    pub(super) fn has_missing(&self) -> bool {
        self.has_missing
    }

    #[inline(always)]
    pub(super) fn as_slice(&self) -> &[u64] {
        &self.keys
    }

    #[inline(always)]
    pub fn get_row(&self, row: u32) -> &[u64] {
        &self.keys[row as usize * self.key_count..][..self.key_count]
    }
}
