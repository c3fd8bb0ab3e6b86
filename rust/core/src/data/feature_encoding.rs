//! Encoding all features of a matrix in parallel: as dense ranks, or as float32 keys that are read in place.

use super::column_stats::ColumnStats;
use super::fingerprint::ColumnHasher;
use super::float32_keys::{Float32KeyEncoder, MagnitudeRange};
use super::matrix_view::{FeatureChunks, MatrixView, TILE_ROWS};
use super::rank_encoder::RankEncoder;
use super::ranked_column::RankedColumn;
use crate::Result;
use crate::memory::{try_collect, try_resize};
use crate::parallel::ExecutionContext;
use crate::simd::dispatch;

/// The number of values that one task converts to float64 at a time, unless a single column is longer.
const VALUES_PER_TASK: usize = 1 << 17;

#[derive(Default)]
pub(super) struct EncodedFeature {
    /// Empty if the feature has a `float32_encoder`.
    pub column: RankedColumn,
    pub float32_encoder: Option<Float32KeyEncoder>,
    pub has_missing: bool,
    /// The feature's term of the fingerprint.
    pub hash: u64,
}

pub(super) struct FeatureEncoder<'a> {
    pub matrix: &'a MatrixView<'a>,
    pub is_categorical: &'a [bool],
    pub row_indices: &'a [u32],
    pub context: &'a ExecutionContext<'a>,
}

#[derive(Default)]
struct RankingScratch {
    values: Vec<f64>,
    encoder: RankEncoder,
}

impl FeatureEncoder<'_> {
    /// Without `ranks_numerical`, numerical features are only validated and hashed.
    pub fn encode_features(&self, reads_float32_in_place: bool, ranks_numerical: bool) -> Result<Vec<EncodedFeature>> {
        let mut features = try_collect((0..self.matrix.feature_count()).map(|_| EncodedFeature::default()))?;
        if reads_float32_in_place && (0..features.len()).any(|feature| self.is_continuous_float32(feature)) {
            self.make_float32_encoders(&mut features)?;
        }
        self.rank_remaining_features(&mut features, ranks_numerical)?;
        Ok(features)
    }

    /// Integers are ranked by counting, which is cheap and makes their search faster.
    fn is_continuous_float32(&self, feature: usize) -> bool {
        let mut sampled_rows = self.row_indices.iter().step_by(self.row_indices.len() / 64 + 1);
        let values = self.matrix.get_float32_column(feature).filter(|_| !self.is_categorical[feature]);
        values.is_some_and(|values| sampled_rows.any(|&row| values[row as usize].fract().abs() > 0.0))
    }

    fn make_float32_encoders(&self, encoded: &mut [EncodedFeature]) -> Result<()> {
        let Self { matrix, row_indices, context, .. } = *self;
        let FeatureChunks { thread_count, chunk_size } = matrix.plan_feature_chunks(row_indices.len(), context);
        let chunks = encoded.chunks_mut(chunk_size).zip((0..).step_by(chunk_size));
        context.try_for_each(&mut vec![(); thread_count], chunks, |(), (encoded, start)| {
            let features: Vec<usize> =
                (start..start + encoded.len()).filter(|&feature| self.is_continuous_float32(feature)).collect();
            let mut ranges = vec![MagnitudeRange::EMPTY; features.len()];
            let mut hashers = vec![ColumnHasher::default(); features.len()];
            matrix.for_each_tile(&features, row_indices, context, |index, values| {
                dispatch!(context.isa.0, simd => ranges[index].add_values(simd, values));
                hashers[index].append_values(values, context.isa);
            })?;
            for ((feature, range), hasher) in features.into_iter().zip(ranges).zip(hashers) {
                let output = &mut encoded[feature - start];
                output.float32_encoder = range.make_encoder();
                (output.has_missing, output.hash) = (range.has_missing, hasher.finish_hash(feature));
            }
            Ok(())
        })
    }

    fn rank_remaining_features(&self, encoded: &mut [EncodedFeature], ranks_numerical: bool) -> Result<()> {
        let Self { matrix, is_categorical, row_indices, context } = *self;
        let mut remaining: Vec<_> =
            encoded.iter_mut().enumerate().filter(|(_, output)| output.float32_encoder.is_none()).collect();
        let sample_count = row_indices.len();
        let thread_count = context.choose_thread_count(sample_count * remaining.len() * 4);
        // Eight columns of a row-major matrix share a cache line.
        let chunk_size = (VALUES_PER_TASK / sample_count).min(remaining.len().div_ceil(2 * thread_count)).clamp(1, 8);
        let mut scratches: Vec<RankingScratch> = (0..thread_count).map(|_| Default::default()).collect();
        context.try_for_each(&mut scratches, remaining.chunks_mut(chunk_size), |scratch, chunk| {
            try_resize(&mut scratch.values, chunk_size * sample_count, 0.0)?;
            for (tile, rows) in row_indices.chunks(TILE_ROWS).enumerate() {
                for ((feature, _), values) in chunk.iter().zip(scratch.values.chunks_mut(sample_count)) {
                    matrix.read_column(*feature, rows, &mut values[tile * TILE_ROWS..]);
                }
            }
            for (&mut (feature, ref mut output), values) in chunk.iter_mut().zip(scratch.values.chunks(sample_count)) {
                let (stats, mut hasher) = (ColumnStats::new(values, feature, context.isa)?, ColumnHasher::default());
                if ranks_numerical || is_categorical[feature] {
                    output.column = scratch.encoder.encode_column(values, &stats, is_categorical[feature], context)?;
                }
                hasher.append_values(values, context.isa);
                (output.has_missing, output.hash) = (stats.has_missing, hasher.finish_hash(feature));
            }
            Ok(())
        })
    }
}
