//! A row-major copy of the samples' feature values, for a splitter that needs values instead of ranks.

use std::sync::Arc;

use super::matrix_view::{MatrixView, TILE_ROWS};
use super::sparse_ranks::SparseRanks;
use crate::Result;
use crate::memory::try_new_zeroed;
use crate::parallel::ExecutionContext;

#[derive(Default)]
pub(crate) struct SampleValues {
    values: Vec<f64>,
    /// By feature.
    has_missing: Vec<bool>,
    /// Replaces `values` in a sparse dataset.
    sparse: Option<Arc<SparseRanks>>,
}

impl SampleValues {
    pub(super) fn new(
        matrix: &MatrixView,
        row_indices: &[u32],
        has_missing: Vec<bool>,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let feature_count = matrix.feature_count();
        let mut values = try_new_zeroed(row_indices.len().saturating_mul(feature_count))?;
        let mut buffers = vec![[0.0; TILE_ROWS]; context.choose_thread_count(values.len() * 2)];
        let tiles = values.chunks_mut(TILE_ROWS * feature_count).zip(row_indices.chunks(TILE_ROWS));
        context.try_for_each(&mut buffers, tiles, |column, (tile, rows)| {
            for feature in 0..feature_count {
                matrix.read_column(feature, rows, column);
                tile.chunks_exact_mut(feature_count).zip(&*column).for_each(|(row, &value)| row[feature] = value);
            }
            Ok(())
        })?;
        Ok(Self { values, has_missing, sparse: None })
    }

    pub(super) fn new_sparse(ranks: Arc<SparseRanks>, has_missing: Vec<bool>) -> Self {
        Self { values: Vec::new(), has_missing, sparse: Some(ranks) }
    }

    #[inline(always)]
    pub fn is_sparse(&self) -> bool {
        self.sparse.is_some()
    }

    /// Writes the feature's value for each of `sample_indices`, which ascend.
    #[inline(always)]
    pub fn read_column(&self, feature: u32, sample_indices: &[i32], output: &mut [f64]) {
        match &self.sparse {
            Some(ranks) => ranks.gather_values(feature, sample_indices, output),
            None => output
                .iter_mut()
                .zip(self.iter_rows(sample_indices))
                .for_each(|(output, row)| *output = row[feature as usize]),
        }
    }

    /// Not for a sparse dataset.
    #[inline(always)]
    pub fn iter_rows(&self, sample_indices: &[i32]) -> impl Iterator<Item = &[f64]> + Clone {
        let (values, len) = (&self.values[..], self.has_missing.len());
        sample_indices.iter().map(move |&index| &values[index as usize * len..][..len])
    }

    #[inline(always)]
    pub fn has_missing(&self, feature: u32) -> bool {
        self.has_missing[feature as usize]
    }
}
