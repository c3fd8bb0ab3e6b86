//! A node's samples grouped by class, with each class's weight.

use std::ops::Range;

use super::traits::NodeSamples;
use crate::data::SampleIndices;
use crate::simd::{
    CompressMask, ROUNDING_MAGIC, Select, Simd, SimdBase, compute_prefix_sum, ensure_padded_len, lane_count, load_i32,
    make_lane_indices, make_prefix_mask, splat, store,
};
use crate::sum::CompensatedSum;

/// Real weights are quantized to integers with about this total.
const QUANTIZED_TOTAL: f64 = (1u32 << 30) as f64;

/// With this many samples per class, a binary search for each class is faster than a scan of the labels.
const MIN_SEARCHED_CLASS_SAMPLES: usize = 64;

/// The buffers behind [`ClassStatistics`], reused from node to node.
#[derive(Default)]
pub(crate) struct ClassStatisticsScratch {
    classes: Vec<i32>,
    class_ends: Vec<i32>,
    class_weights: Vec<i32>,
    zeros: Vec<i32>,
    quantized_weights: Vec<i32>,
}

/// Only the classes that occur in the node are listed.
pub(crate) struct ClassStatistics<'a> {
    pub sample_count: usize,
    pub indices: SampleIndices<'a>,
    /// Each sample's integer weight, at least 1; padded.
    pub weights: &'a [i32],
    /// The exact weights, if `weights` are quantized.
    pub real_weights: Option<RealWeights<'a>>,
    pub classes: &'a [i32],
    /// The end of each class's samples.
    pub class_ends: &'a [i32],
    /// Each class's integer weight.
    pub class_weights: &'a [i32],
    pub total_weight: i32,
    /// A zero for each class, and one more.
    pub zeros: &'a [i32],
}

/// A node's weights before quantization. They are looked up, since a copy would take eight bytes per sample.
#[derive(Clone, Copy)]
pub(crate) struct RealWeights<'a> {
    indices: &'a [i32],
    counts: &'a [i32],
    weights_by_index: &'a [f64],
    inverse_total: f64,
}

impl<'a> RealWeights<'a> {
    #[inline(always)]
    fn new(indices: &'a [i32], counts: &'a [i32], weights_by_index: &'a [f64]) -> Self {
        let weights = Self { indices, counts, weights_by_index, inverse_total: 0.0 };
        Self { inverse_total: 1.0 / weights.iter_range(0..indices.len()).sum::<f64>(), ..weights }
    }

    /// The weights of a range of the node's samples.
    #[inline(always)]
    pub fn iter_range(self, range: Range<usize>) -> impl Iterator<Item = f64> + 'a {
        let samples = self.indices[range.clone()].iter().zip(&self.counts[range]);
        samples.map(move |(&index, &count)| self.weights_by_index[index as usize] * f64::from(count))
    }

    /// The weights on the scale of the quantized ones.
    #[inline(always)]
    pub fn iter_scaled(self) -> impl Iterator<Item = f64> + 'a {
        self.iter_range(0..self.indices.len()).map(move |weight| weight * self.inverse_total * QUANTIZED_TOTAL)
    }
}

impl<'a> ClassStatistics<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(simd: S, samples: &NodeSamples<'a>, scratch: &'a mut ClassStatisticsScratch) -> Self {
        let NodeSamples { indices, counts: mut weights, groups: labels, .. } = *samples;
        let sample_count = indices.as_slice().len();
        let real_weights = samples.real_weights.map(|by_index| RealWeights::new(indices.as_slice(), weights, by_index));
        if let Some(real_weights) = real_weights {
            let quantized_weights = ensure_padded_len(&mut scratch.quantized_weights, sample_count);
            for (quantized, weight) in quantized_weights.iter_mut().zip(real_weights.iter_scaled()) {
                *quantized = ((weight + ROUNDING_MAGIC).to_bits() as i32).max(1);
            }
            weights = &scratch.quantized_weights;
        }
        let max_class_count = (labels[sample_count - 1] - labels[0]) as usize + 1;
        let classes = ensure_padded_len(&mut scratch.classes, max_class_count);
        let class_ends = ensure_padded_len(&mut scratch.class_ends, max_class_count);
        let class_weights = ensure_padded_len(&mut scratch.class_weights, max_class_count);
        let outputs = [&mut *classes, class_ends, class_weights];
        let (class_count, total_weight) = if sample_count >= MIN_SEARCHED_CLASS_SAMPLES * max_class_count {
            search_classes(&labels[..sample_count], weights, outputs)
        } else {
            scan_classes(simd, sample_count, labels, weights, outputs)
        };
        Self {
            sample_count,
            indices,
            weights,
            real_weights,
            classes: &classes[..class_count],
            class_ends: &class_ends[..class_count],
            class_weights: &class_weights[..class_count],
            total_weight,
            zeros: &ensure_padded_len(&mut scratch.zeros, class_count)[..=class_count],
        }
    }

    #[inline(always)]
    pub fn class_count(&self) -> usize {
        self.classes.len()
    }

    /// The range of samples of each class.
    #[inline(always)]
    pub fn iter_segments(&self) -> impl Iterator<Item = Range<usize>> + '_ {
        iter_segments(self.class_ends)
    }

    /// The exact weight of the node's sample at `offset`.
    #[inline(always)]
    pub fn get_exact_weight(&self, offset: usize) -> f64 {
        self.real_weights.map_or(f64::from(self.weights[offset]), |real| real.iter_range(offset..offset + 1).sum())
    }

    /// The exact weight of `classes[class_index]`.
    #[inline(always)]
    pub fn compute_exact_class_weight(&self, class_index: usize) -> f64 {
        match self.real_weights {
            None => f64::from(self.class_weights[class_index]),
            Some(real) => CompensatedSum::sum_terms(real.iter_range(get_segment(self.class_ends, class_index))),
        }
    }

    #[inline(always)]
    pub fn iter_exact_class_weights(&self) -> impl Iterator<Item = f64> + '_ {
        (0..self.class_count()).map(|class_index| self.compute_exact_class_weight(class_index))
    }

    #[inline(always)]
    pub fn iter_integer_class_weights(&self) -> impl Iterator<Item = f64> + Clone + '_ {
        self.class_weights.iter().map(|&weight| f64::from(weight))
    }
}

/// Writes each class, its end and its weight. Returns the class count and the total weight.
#[inline(always)]
fn search_classes(
    labels: &[i32],
    weights: &[i32],
    [classes, class_ends, class_weights]: [&mut [i32]; 3],
) -> (usize, i32) {
    let (mut class_count, mut total_weight, mut start) = (0, 0, 0);
    while let Some(&class) = labels.get(start) {
        let end = labels.partition_point(|&label| label <= class);
        let weight: i32 = weights[start..end].iter().sum();
        (classes[class_count], class_ends[class_count], class_weights[class_count]) = (class, end as i32, weight);
        (class_count, total_weight, start) = (class_count + 1, total_weight + weight, end);
    }
    (class_count, total_weight)
}

/// Like [`search_classes`], without a branch for each class.
#[inline(always)]
fn scan_classes<S: Simd>(
    simd: S,
    sample_count: usize,
    labels: &[i32],
    weights: &[i32],
    [classes, class_ends, class_weights]: [&mut [i32]; 3],
) -> (usize, i32) {
    let (mut class_count, mut total_weight) = (0, 0);
    for offset in (0..sample_count).step_by(lane_count::<S>()) {
        let (in_bounds, label) = (make_prefix_mask(simd, sample_count - offset), load_i32(simd, labels, offset));
        let cumulative = compute_prefix_sum::<S>(in_bounds.select(load_i32(simd, weights, offset), splat(simd, 0)));
        let end = make_lane_indices(simd) + (offset as i32 + 1);
        let is_last_of_class = label.simd_ne(load_i32(simd, labels, offset + 1)) | end.simd_eq(sample_count as i32);
        let mask = CompressMask::<S>::new(in_bounds & is_last_of_class);
        mask.compress_store(label, classes, class_count);
        mask.compress_store(end, class_ends, class_count);
        mask.compress_store(cumulative + total_weight, class_weights, class_count);
        class_count += mask.count_lanes();
        total_weight += cumulative[lane_count::<S>() - 1];
    }
    let mut previous = 0;
    for offset in (0..class_count).step_by(lane_count::<S>()) {
        let cumulative = load_i32(simd, class_weights, offset);
        store(cumulative - cumulative.shift_elements_right::<1>(previous), class_weights, offset);
        previous = cumulative[lane_count::<S>() - 1];
    }
    (class_count, total_weight)
}

/// The consecutive ranges that have these ends.
#[inline(always)]
pub(crate) fn iter_segments(ends: &[i32]) -> impl Iterator<Item = Range<usize>> + '_ {
    let mut start = 0;
    ends.iter().map(move |&end| std::mem::replace(&mut start, end as usize)..end as usize)
}

#[inline(always)]
pub(super) fn get_segment(ends: &[i32], index: usize) -> Range<usize> {
    index.checked_sub(1).map_or(0, |previous| ends[previous] as usize)..ends[index] as usize
}
