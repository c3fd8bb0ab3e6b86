//! A hash of the training data, to verify data passed after `fit`. Model files store it, so it must not change.
//!
//! It is a wrapping sum of one term for each feature and one for the targets, over the rows sorted by target.

use std::collections::HashMap;

use super::any_targets::Targets;
use super::matrix_view::{FeatureChunks, MatrixView};
use super::sort_key::encode_sort_key;
use super::sparse_encoding::for_each_sample_entry;
use crate::Result;
use crate::error::check_length;
use crate::memory::try_collect;
use crate::parallel::ExecutionContext;
use crate::simd::{Isa, Simd, dispatch, simd};

#[derive(Clone, Copy, Default)]
pub(super) struct ColumnHasher {
    value_count: usize,
    hash: u64,
}

impl ColumnHasher {
    pub fn append_values(&mut self, values: &[f64], isa: Isa) {
        dispatch!(isa.0, simd => self.append_values_with(simd, values))
    }

    #[simd]
    fn append_values_with<S: Simd>(&mut self, _: S, values: &[f64]) {
        let keys = values.iter().map(|&value| encode_sort_key(value));
        self.hash = self.hash.wrapping_add(hash_words(self.value_count, keys));
        self.value_count += values.len();
    }

    /// The feature's term of the fingerprint.
    pub fn finish_hash(self, feature: usize) -> u64 {
        hash_words(feature, [self.hash].into_iter())
    }
}

/// Each feature's term of the fingerprint: that of a column of fill values, corrected for each stored value.
pub(super) fn hash_sparse_features(matrix: &MatrixView, row_indices: &[u32]) -> Result<Vec<u64>> {
    let (get_fill_key, mut fill_hashes) = (|feature| encode_sort_key(matrix.get_fill_value(feature)), HashMap::new());
    let hash_fill_column = |&key: &u64| hash_words(0, std::iter::repeat_n(key, row_indices.len()));
    let mut hashes = try_collect(
        (0..matrix.feature_count())
            .map(|feature| *fill_hashes.entry(get_fill_key(feature)).or_insert_with_key(hash_fill_column)),
    )?;
    for_each_sample_entry(matrix, row_indices, |sample_index, feature, value| {
        let hash_key = |key: u64| hash_words(sample_index, [key].into_iter());
        hashes[feature] = hashes[feature]
            .wrapping_add(hash_key(encode_sort_key(value)))
            .wrapping_sub(hash_key(get_fill_key(feature)));
    })?;
    for (feature, hash) in hashes.iter_mut().enumerate() {
        *hash = ColumnHasher { value_count: row_indices.len(), hash: *hash }.finish_hash(feature);
    }
    Ok(hashes)
}

/// The targets' term of the fingerprint.
pub(crate) fn hash_targets(feature_count: usize, row_indices: &[u32], targets: Targets) -> u64 {
    match targets {
        Targets::Classification(targets) => {
            let words = row_indices.iter().map(|&row| u64::from(row) << 32 | u64::from(targets.labels[row as usize]));
            hash_words(feature_count, words)
        }
        Targets::Regression(targets) => {
            let get_keys = |row: u32| targets.get_row(row as usize).iter().map(|&value| encode_sort_key(value));
            hash_words(feature_count, row_indices.iter().flat_map(|&row| get_keys(row).chain([u64::from(row)])))
        }
    }
}

pub fn compute_fingerprint(matrix: &MatrixView, targets: Targets, context: &ExecutionContext) -> Result<u64> {
    check_length("targets", matrix.row_count(), targets.row_count())?;
    let (rows, feature_count) = (targets.sort_rows()?, matrix.feature_count());
    let target_hash = hash_targets(feature_count, &rows, targets);
    if matrix.is_sparse() {
        return Ok(hash_sparse_features(matrix, &rows)?.into_iter().fold(target_hash, u64::wrapping_add));
    }
    let FeatureChunks { thread_count, chunk_size } = matrix.plan_feature_chunks(rows.len(), context);
    let hashes = context.try_map(thread_count, (0..feature_count).step_by(chunk_size), |(): &mut (), start| {
        let features: Vec<usize> = (start..feature_count).take(chunk_size).collect();
        let mut hashers = vec![ColumnHasher::default(); features.len()];
        matrix.for_each_tile(&features, &rows, context, |index, values| {
            hashers[index].append_values(values, context.isa)
        })?;
        Ok(hashers
            .into_iter()
            .zip(features)
            .map(|(hasher, feature)| hasher.finish_hash(feature))
            .fold(0, u64::wrapping_add))
    })?;
    Ok(hashes.into_iter().fold(target_hash, u64::wrapping_add))
}

/// Hashes the part of a sequence that starts at `offset`. The hashes of the parts sum to that of the sequence.
#[inline(always)]
fn hash_words(offset: usize, words: impl Iterator<Item = u64>) -> u64 {
    const INCREMENT: u64 = 0x9E37_79B9_7F4A_7C15;
    let (mut sum, mut salt) = (0u64, INCREMENT.wrapping_mul(offset as u64));
    for word in words {
        salt = salt.wrapping_add(INCREMENT);
        let mixed = (word ^ word >> 32 ^ salt).wrapping_mul(0xD6E8_FEB8_6659_FD93);
        sum = sum.wrapping_add(mixed ^ mixed >> 29);
    }
    sum
}
