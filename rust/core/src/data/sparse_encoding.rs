//! Ranking the stored values of a sparse matrix.

use std::sync::Arc;

use super::column_stats::ColumnStats;
use super::compressed_matrix::LineOffsets;
use super::feature_encoding::{EncodedFeature, FeatureEncoder};
use super::fingerprint::hash_sparse_features;
use super::matrix_view::MatrixView;
use super::rank_encoder::RankEncoder;
use super::ranked_column::RankedColumn;
use super::sort_key::{MISSING_KEY, decode_sort_key, encode_sort_key};
use super::sparse_ranks::{ColumnEntry, FeatureSet, RowEntry, SparseFeature, SparseRanks};
use crate::memory::{try_collect, try_new_zeroed, try_reserve, try_resize};
use crate::{Error, Result};

const FEATURES_PER_TASK: usize = 64;
/// A feature with at least one entry per this many samples also gets dense ranks, which are faster to gather.
const DENSE_COLUMN_RATIO: usize = 4;

#[derive(Default)]
struct ColumnScratch {
    /// Each entry's sort key and sample index.
    sorted_entries: Vec<(u64, u32)>,
    dense_values: Vec<f64>,
    encoder: RankEncoder,
}

/// Calls `visit` with the sample index, feature and value of each entry. `row_indices` has each sample's row.
pub(super) fn for_each_sample_entry(
    matrix: &MatrixView,
    row_indices: &[u32],
    mut visit: impl FnMut(usize, usize, f64),
) -> Result<()> {
    let mut sample_indices = try_collect(std::iter::repeat_n(u32::MAX, matrix.row_count()))?;
    row_indices.iter().zip(0..).for_each(|(&row, sample_index)| sample_indices[row as usize] = sample_index);
    matrix.for_each_stored(0..matrix.row_count(), |row, feature, value| {
        if sample_indices[row] != u32::MAX {
            visit(sample_indices[row] as usize, feature, value);
        }
    });
    Ok(())
}

impl FeatureEncoder<'_> {
    /// Like [`Self::encode_features`], in time and memory proportional to the number of entries.
    pub fn encode_sparse_features(&self, stores_values: bool) -> Result<(Vec<EncodedFeature>, Arc<SparseRanks>)> {
        let (matrix, feature_count) = (self.matrix, self.matrix.feature_count());
        let mut encoded = try_collect(
            hash_sparse_features(matrix, self.row_indices)?
                .into_iter()
                .map(|hash| EncodedFeature { hash, ..EncodedFeature::default() }),
        )?;
        let mut sparse = self.collect_columns()?;
        self.rank_columns(&mut sparse, &mut encoded)?;
        if stores_values {
            sparse.fill_values = try_collect((0..feature_count).map(|feature| matrix.get_fill_value(feature)))?;
        } else {
            sparse.distinct_values = Vec::new();
        }
        self.context.check_interrupt()?;
        build_rows(&mut sparse, self.row_indices.len())?;
        let sparse = Arc::new(sparse);
        for (output, feature) in encoded.iter_mut().zip(0..).filter(|(output, _)| output.column.bytes_per_rank() == 0) {
            output.column = RankedColumn::new_sparse(Arc::clone(&sparse), feature);
        }
        Ok((encoded, sparse))
    }

    /// Groups the entries by feature. They are not ranked, and `distinct_values` has the value of each.
    fn collect_columns(&self) -> Result<SparseRanks> {
        let (mut sparse, mut offsets) = (SparseRanks::default(), LineOffsets::new(self.matrix.feature_count())?);
        for_each_sample_entry(self.matrix, self.row_indices, |_, feature, _| offsets.count_entry(feature))?;
        let entry_count = offsets.finish_counting();
        try_resize(&mut sparse.column_entries, entry_count, ColumnEntry::default())?;
        sparse.distinct_values = try_new_zeroed(entry_count)?;
        self.context.check_interrupt()?;
        for_each_sample_entry(self.matrix, self.row_indices, |sample_index, feature, value| {
            let position = offsets.allocate_entry(feature);
            sparse.column_entries[position] = ColumnEntry::new(0, sample_index as u32);
            sparse.distinct_values[position] = value;
        })?;
        sparse.column_offsets = offsets.into_offsets();
        Ok(sparse)
    }

    fn rank_columns(&self, sparse: &mut SparseRanks, encoded: &mut [EncodedFeature]) -> Result<()> {
        try_resize(&mut sparse.features, encoded.len(), SparseFeature::default())?;
        let thread_count = self.context.choose_thread_count(20 * sparse.column_entries.len());
        let offsets = &sparse.column_offsets[..];
        let (mut entries, mut values) = (&mut sparse.column_entries[..], &mut sparse.distinct_values[..]);
        let chunks = sparse.features.chunks_mut(FEATURES_PER_TASK).zip(encoded.chunks_mut(FEATURES_PER_TASK));
        let tasks = chunks.zip((0..).step_by(FEATURES_PER_TASK)).map(|((features, encoded), start)| {
            let len = offsets[start + features.len()] - offsets[start];
            let (entries, values) =
                entries.split_off_mut(..len).zip(values.split_off_mut(..len)).expect("valid offsets");
            (start, features.iter_mut().zip(encoded), entries, values)
        });
        let mut scratches: Vec<ColumnScratch> = (0..thread_count).map(|_| Default::default()).collect();
        self.context.try_for_each(&mut scratches, tasks, |scratch, (start, outputs, entries, values)| {
            for ((description, output), feature) in outputs.zip(start..) {
                let range = offsets[feature] - offsets[start]..offsets[feature + 1] - offsets[start];
                *description =
                    self.rank_column(feature, &mut entries[range.clone()], &mut values[range], output, scratch)?;
            }
            Ok(())
        })
    }

    /// Sorts and ranks `entries`, and replaces `values` by the distinct ones.
    fn rank_column(
        &self,
        feature: usize,
        entries: &mut [ColumnEntry],
        values: &mut [f64],
        output: &mut EncodedFeature,
        scratch: &mut ColumnScratch,
    ) -> Result<SparseFeature> {
        if values.iter().any(|value| value.is_infinite()) {
            return Err(Error::Infinite { column: feature });
        }
        let (sample_count, is_categorical) = (self.row_indices.len(), self.is_categorical[feature]);
        let (fill_value, ColumnScratch { sorted_entries, dense_values, encoder }) =
            (self.matrix.get_fill_value(feature), scratch);
        output.has_missing =
            values.iter().any(|value| value.is_nan()) || (fill_value.is_nan() && entries.len() < sample_count);
        if is_categorical || entries.len() * DENSE_COLUMN_RATIO >= sample_count {
            dense_values.clear();
            try_resize(dense_values, sample_count, fill_value)?;
            entries.iter().zip(&*values).for_each(|(entry, &value)| dense_values[entry.get_sample_index()] = value);
            let stats = ColumnStats::new(dense_values, feature, self.context.isa)?;
            output.column = encoder.encode_column(dense_values, &stats, is_categorical, self.context)?;
        }
        sorted_entries.clear();
        try_reserve(sorted_entries, entries.len())?;
        let keys = values.iter().map(|&value| encode_sort_key(value));
        sorted_entries.extend(keys.zip(entries.iter().map(|entry| entry.get_sample_index() as u32)));
        sorted_entries.sort_unstable_by_key(|&(key, _)| key);
        let fill_key = encode_sort_key(fill_value);
        let (mut previous_key, mut distinct_count, mut fill_rank) =
            (MISSING_KEY, 0, u32::from(fill_key != MISSING_KEY));
        for (entry, &(key, sample_index)) in entries.iter_mut().zip(&*sorted_entries) {
            if std::mem::replace(&mut previous_key, key) != key {
                values[distinct_count as usize] = decode_sort_key(key);
                distinct_count += 1;
                fill_rank += u32::from(key < fill_key);
            }
            *entry =
                ColumnEntry::new(distinct_count + u32::from(fill_key != MISSING_KEY && key > fill_key), sample_index);
        }
        Ok(SparseFeature { fill_rank, is_categorical })
    }
}

/// Transposes the columns, and lists the features that have an entry.
fn build_rows(sparse: &mut SparseRanks, sample_count: usize) -> Result<()> {
    let (mut offsets, mut row_entries) = (LineOffsets::new(sample_count)?, Vec::new());
    sparse.column_entries.iter().for_each(|entry| offsets.count_entry(entry.get_sample_index()));
    try_resize(&mut row_entries, offsets.finish_counting(), RowEntry::default())?;
    let mut stored = FeatureSet { bitmap: try_new_zeroed(sparse.feature_count().div_ceil(64))?, features: Vec::new() };
    try_reserve(&mut stored.features, sparse.feature_count().min(row_entries.len()))?;
    for feature in (0..sparse.feature_count() as u32).filter(|&feature| !sparse.get_column(feature).is_empty()) {
        stored.bitmap[feature as usize / 64] |= 1 << (feature % 64);
        stored.features.push(feature);
        for entry in sparse.get_column(feature) {
            row_entries[offsets.allocate_entry(entry.get_sample_index())] =
                RowEntry { feature, rank: entry.get_rank() };
        }
    }
    (sparse.row_offsets, sparse.row_entries, sparse.stored_features) = (offsets.into_offsets(), row_entries, stored);
    Ok(())
}
