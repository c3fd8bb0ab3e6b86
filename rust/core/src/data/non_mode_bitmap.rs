//! One bit per value that differs from its feature's mode, to detect constant features in a node quickly.
//!
//! With 0/1 features or sparse counts, a small node samples many constant features for each that varies.
//! Gathering them one by one costs more than the split search itself.

use super::rank_store::RankStore;
use crate::Result;
use crate::memory::try_new_zeroed;
use crate::parallel::ExecutionContext;
use crate::simd::{PADDING, Simd, dispatch, simd};

/// With fewer features that have a majority value, gathering is cheaper than the bitmap.
const MIN_SPARSE_FEATURES: usize = 8;
const TILE_SAMPLES: usize = 256;

pub(crate) struct NonModeBitmap {
    /// For each sample, one bit for each feature.
    non_mode_bits: Vec<u64>,
    /// The features that have a majority value.
    sparse_features: Vec<u64>,
    /// Those of them that have at most one other value.
    binary_features: Vec<u64>,
}

#[derive(Clone, Copy)]
struct FeatureMode {
    feature: u32,
    rank: i32,
}

impl NonModeBitmap {
    /// Returns `None` if too few features are sparse. `features_with_missing` is ascending.
    pub fn new(ranks: &RankStore, features_with_missing: &[usize], context: &ExecutionContext) -> Result<Option<Self>> {
        let (sample_count, word_count) = (ranks.sample_count(), ranks.feature_count().div_ceil(64));
        let Some(modes) = dispatch!(context.isa.0, simd => estimate_modes(simd, ranks)) else { return Ok(None) };
        let (mut sparse_features, mut binary_features) = (vec![0; word_count], vec![0; word_count]);
        for feature in modes.iter().map(|mode| mode.feature as usize) {
            let value_count =
                ranks.get_max_rank(feature) + u32::from(features_with_missing.binary_search(&feature).is_ok());
            sparse_features[feature / 64] |= 1 << (feature % 64);
            binary_features[feature / 64] |= u64::from(value_count <= 2) << (feature % 64);
        }
        let mut non_mode_bits = try_new_zeroed(sample_count * word_count)?;
        let thread_count = context.choose_thread_count(sample_count * modes.len() / 2);
        let tiles = non_mode_bits.chunks_mut(TILE_SAMPLES * word_count).enumerate();
        context.try_map(thread_count, tiles, |(): &mut (), (tile, output)| {
            let indices: Vec<i32> = ((tile * TILE_SAMPLES) as i32..sample_count as i32).take(TILE_SAMPLES).collect();
            dispatch!(context.isa.0, simd => set_non_mode_bits(simd, ranks, &modes, &indices, output));
            Ok(())
        })?;
        Ok(Some(Self { non_mode_bits, sparse_features, binary_features }))
    }

    /// Sets the bit of each sparse feature that is provably constant in these samples.
    #[inline(always)]
    pub fn mark_constant_features(&self, indices: &[i32], constant_features: &mut [u64]) {
        let word_count = self.sparse_features.len();
        for (word, constant) in constant_features.iter_mut().enumerate() {
            let (mut any, mut all) = (0, u64::MAX);
            for &index in indices {
                let bits = self.non_mode_bits[index as usize * word_count + word];
                (any, all) = (any | bits, all & bits);
            }
            *constant |= (self.sparse_features[word] & !any) | (self.binary_features[word] & all);
        }
    }
}

/// Finds the features in which one rank has the majority of a subsample. Returns `None` if they are few.
#[simd]
fn estimate_modes<S: Simd>(simd: S, store: &RankStore) -> Option<Vec<FeatureMode>> {
    let (sample_count, feature_count) = (store.sample_count(), store.feature_count());
    let indices: Vec<i32> = (0..sample_count as i32).step_by(sample_count / 63 + 1).collect();
    let (mut modes, mut ranks) = (Vec::new(), [0; 64 + PADDING]);
    for feature in 0..feature_count {
        if modes.len() + feature_count - feature < MIN_SPARSE_FEATURES.max(feature_count / 4) {
            return None;
        }
        store.gather_batch(simd, &[feature as u32], &indices, &mut [&mut ranks]);
        let ranks = &ranks[..indices.len()];
        // The Boyer-Moore majority vote.
        let (candidate, _) = ranks.iter().fold((0, 0), |(candidate, count), &rank| {
            let candidate = std::hint::select_unpredictable(count == 0, rank, candidate);
            (candidate, count - 1 + 2 * i32::from(rank == candidate))
        });
        if 2 * ranks.iter().filter(|&&rank| rank == candidate).count() >= ranks.len() {
            modes.push(FeatureMode { feature: feature as u32, rank: candidate });
        }
    }
    Some(modes)
}

#[simd]
fn set_non_mode_bits<S: Simd>(simd: S, store: &RankStore, modes: &[FeatureMode], indices: &[i32], output: &mut [u64]) {
    let (word_count, mut ranks) = (output.len() / indices.len(), [0; TILE_SAMPLES + PADDING]);
    for word_modes in modes.chunk_by(|first, second| first.feature / 64 == second.feature / 64) {
        let mut words = [0; TILE_SAMPLES];
        for &FeatureMode { feature, rank: mode } in word_modes {
            store.gather_batch(simd, &[feature], indices, &mut [&mut ranks]);
            words.iter_mut().zip(&ranks).for_each(|(word, &rank)| *word |= u64::from(rank != mode) << (feature % 64));
        }
        let word_index = word_modes[0].feature as usize / 64;
        output.chunks_exact_mut(word_count).zip(words).for_each(|(row, word)| row[word_index] = word);
    }
}
