//! Loading a feature's ranks in a node: alone, or in a batch with the features sampled after it.

use std::ops::Range;

use super::config::RankSource;
use crate::data::{KeyRange, SampleIndices};
use crate::simd::{Simd, ensure_padded_len, find_min_max, lane_count, load_i32, reserve_padded_len, store};

/// The maximum number of features loaded together: the number of float32 values in a cache line.
const MAX_BATCH_SIZE: usize = 16;

#[derive(Default)]
pub(super) struct RankLoader {
    /// The ranks of the batch's features after the first, one feature after another.
    read_ahead_buffer: Vec<i32>,
    /// The draw indices of those features.
    buffered_draw_indices: Range<usize>,
}

/// The maximum number of features that a node of `sample_count` samples loads together.
#[inline(always)]
pub(super) fn get_max_batch_size(source: &RankSource, sample_count: usize) -> usize {
    if sample_count > source.max_batch_gather_samples {
        1
    } else if sample_count * MAX_BATCH_SIZE <= source.read_ahead_len {
        MAX_BATCH_SIZE // Avoids a division in small nodes.
    } else {
        MAX_BATCH_SIZE.min(1 + source.read_ahead_len / sample_count)
    }
}

impl RankLoader {
    #[inline(always)]
    pub fn reset(&mut self) {
        self.buffered_draw_indices = 0..0;
    }

    /// Writes the ranks of `features[draw_index]`, padded with copies of the first, and returns their range.
    #[inline(always)]
    pub fn load_ranks<S: Simd>(
        &mut self,
        simd: S,
        source: &RankSource,
        indices: SampleIndices,
        features: &[u32],
        draw_index: usize,
        output: &mut Vec<i32>,
    ) -> KeyRange {
        let len = indices.as_slice().len();
        let output = ensure_padded_len(output, len);
        if len > source.max_batch_gather_samples {
            if len <= source.max_prefetch_samples
                && let Some(&next_feature) = features.get(draw_index + 1)
            {
                source.columns[next_feature as usize].prefetch_ranks(indices.as_slice());
            }
            return source.columns[features[draw_index] as usize].gather_ranks(simd, indices, output);
        }
        let stride = len + lane_count::<S>();
        if self.buffered_draw_indices.contains(&draw_index) {
            let buffered = &self.read_ahead_buffer[(draw_index - self.buffered_draw_indices.start) * stride..];
            for offset in (0..stride).step_by(lane_count::<S>()) {
                store(load_i32(simd, buffered, offset), output, offset);
            }
        } else {
            let batch_size = get_max_batch_size(source, len).min(features.len() - draw_index);
            // A single feature leaves the buffer intact for later ones.
            if batch_size > 1 {
                self.buffered_draw_indices = draw_index + 1..draw_index + batch_size;
            }
            let buffer_len = (batch_size - 1) * stride;
            let expected_len = source.read_ahead_len.min(MAX_BATCH_SIZE * len) + MAX_BATCH_SIZE * lane_count::<S>();
            let buffer = &mut reserve_padded_len(&mut self.read_ahead_buffer, buffer_len, expected_len)[..buffer_len];
            let mut outputs = std::iter::once(&mut *output).chain(buffer.chunks_mut(stride));
            let mut outputs: [_; MAX_BATCH_SIZE] = std::array::from_fn(|_| outputs.next().unwrap_or_default());
            source.store.gather_batch(simd, &features[draw_index..][..batch_size], indices.as_slice(), &mut outputs);
        }
        let (min, max) = find_min_max(simd, output, len);
        KeyRange { min, max }
    }
}
