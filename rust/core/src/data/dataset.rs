//! The rank-encoded training features. The dataset has no labels.
//!
//! A *sample* is a row of positive weight, and a *sample index* is its index in the order that the caller chose.

use std::sync::Arc;

use super::feature_encoding::FeatureEncoder;
use super::matrix_view::MatrixView;
use super::non_mode_bitmap::NonModeBitmap;
use super::rank_store::RankStore;
use super::sample_values::SampleValues;
use super::sparse_ranks::SparseRanks;
use crate::Result;
use crate::error::{check_length, check_parameter};
use crate::parallel::ExecutionContext;

/// Which representations suit the fit's access pattern. None of them changes a tree.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct DatasetOptions {
    /// Read continuous float32 features from the caller's matrix instead of sorting them.
    pub reads_float32_in_place: bool,
    /// Build the bitmap if enough features are sparse.
    pub uses_non_mode_bitmap: bool,
    /// Build a row-major copy of the ranks, unless there is a bitmap.
    pub uses_row_major_copy: bool,
    /// Copy the values, and rank only the categorical features. The other options must be false.
    pub stores_values: bool,
    /// Rank only the stored values of the matrix. Of the other options, only `stores_values` may be true.
    pub is_sparse: bool,
}

pub(crate) struct RankedDataset<'a> {
    pub ranks: RankStore<'a>,
    /// Empty unless [`DatasetOptions::stores_values`].
    pub values: SampleValues,
    pub non_mode_bitmap: Option<NonModeBitmap>,
    /// Present if [`DatasetOptions::is_sparse`].
    pub sparse_ranks: Option<Arc<SparseRanks>>,
    /// Ascending.
    pub features_with_missing: Vec<usize>,
    /// The sum of the features' terms of the fingerprint.
    pub feature_hash: u64,
}

impl<'a> RankedDataset<'a> {
    /// `row_indices` has the matrix row of each sample.
    pub fn new(
        matrix: &'a MatrixView<'a>,
        is_categorical: &[bool],
        row_indices: Vec<u32>,
        options: DatasetOptions,
        context: &ExecutionContext,
    ) -> Result<Self> {
        check_length("feature types", matrix.feature_count(), is_categorical.len())?;
        check_parameter(matrix.feature_count() > 0, "the number of features", "at least 1", 0.0)?;
        let encoder = FeatureEncoder { matrix, is_categorical, row_indices: &row_indices, context };
        let (features, sparse_ranks) = if options.is_sparse {
            encoder.encode_sparse_features(options.stores_values).map(|(features, ranks)| (features, Some(ranks)))?
        } else {
            (encoder.encode_features(options.reads_float32_in_place, !options.stores_values)?, None)
        };
        let features_with_missing: Vec<_> = (0..features.len()).filter(|&index| features[index].has_missing).collect();
        let feature_hash = features.iter().map(|feature| feature.hash).fold(0, u64::wrapping_add);
        let mut values = SampleValues::default();
        if options.stores_values {
            let has_missing = features.iter().map(|feature| feature.has_missing).collect();
            values = match &sparse_ranks {
                Some(ranks) => SampleValues::new_sparse(Arc::clone(ranks), has_missing),
                None => SampleValues::new(matrix, &row_indices, has_missing, context)?,
            };
        }
        let float32_encoders = features.iter().map(|feature| feature.float32_encoder).collect();
        let columns = features.into_iter().map(|feature| feature.column).collect();
        let mut ranks = RankStore::new(matrix, row_indices, columns, float32_encoders);
        let non_mode_bitmap = if options.uses_non_mode_bitmap {
            NonModeBitmap::new(&ranks, &features_with_missing, context)?
        } else {
            None
        };
        if options.uses_row_major_copy && non_mode_bitmap.is_none() {
            ranks.build_row_major_copy(context)?;
        }
        Ok(Self { ranks, values, non_mode_bitmap, sparse_ranks, features_with_missing, feature_hash })
    }

    /// The memory budget: each thread's optional buffers, in bytes. All threads together get two bytes per value.
    pub fn get_scratch_budget(&self, thread_count: usize) -> usize {
        2 * self.ranks.sample_count() * self.ranks.feature_count() / thread_count
    }

    /// A node of up to this many samples prefetches its next feature. With many features, a column has left the
    /// cache by the time it is sampled again.
    pub fn get_max_prefetch_samples(&self) -> usize {
        let (sample_count, feature_count) = (self.ranks.sample_count(), self.ranks.feature_count());
        let is_useful =
            feature_count >= 256 && feature_count * sample_count > 2 << 20 && self.non_mode_bitmap.is_none();
        if is_useful && self.sparse_ranks.is_none() { 4096 } else { 0 }
    }
}
