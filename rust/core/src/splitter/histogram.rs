//! Filtering by summing each class's weight in bins of keys. The splits are the bin edges.
//!
//! With one key per bin this covers every split; with more, `branch_and_bound` refines the bins.

use super::candidates::CandidateList;
use super::constraints::SplitConstraints;
use super::key_range_view::KeyRangeView;
use crate::criterion::{CumulativeBins, Impurity, SimdImpurityAccumulator, iter_segments};
use crate::simd::{
    Simd, SimdBase, compute_prefix_sum, ensure_padded_len, lane_count, load_i32, make_lane_indices, splat, store,
};

/// The number of edges scanned at a time. The candidate list needs capacity for all of them.
const EDGES_PER_SCAN: usize = 128;

/// An inclusive range of bins.
#[derive(Debug, Clone, Copy)]
pub(super) struct BinRange {
    pub first: usize,
    pub last: usize,
}

/// Cumulative sums with one channel for each class, and a last one for sample counts if the constraints need them.
#[derive(Default)]
pub(super) struct Histogram {
    /// Each channel has one vector that ends in the sum below the view, and then the bins.
    sums: Vec<i32>,
    channel_stride: usize,
    pub bin_count: usize,
    /// A bin spans `1 << shift` keys.
    pub shift: u32,
}

impl Histogram {
    #[inline(always)]
    pub fn build_sums<S: Simd>(&mut self, simd: S, view: &KeyRangeView, constraints: &SplitConstraints, shift: u32) {
        self.shift = shift;
        self.bin_count = (view.get_key_span() >> shift) + 1;
        self.channel_stride = self.bin_count.next_multiple_of(lane_count::<S>()) + lane_count::<S>();
        let len = (view.class_count() + usize::from(constraints.needs_sample_counts())) * self.channel_stride;
        let sums = &mut ensure_padded_len(&mut self.sums, len)[..len];
        sums.fill(0);
        let mut channels = sums.chunks_exact_mut(self.channel_stride);
        for (range, channel) in iter_segments(view.class_ends).zip(&mut channels) {
            let samples = view.keys[range.clone()].iter().copied().zip(view.weights[range].iter().copied());
            add_to_bins(&mut channel[lane_count::<S>()..], samples, view.min_key, shift);
        }
        if let Some(channel) = channels.next() {
            let samples = view.keys[..view.len].iter().map(|&key| (key, 1));
            add_to_bins(&mut channel[lane_count::<S>()..], samples, view.min_key, shift);
        }
        for (channel, &sum_below) in sums.chunks_exact_mut(self.channel_stride).zip(view.sums_below) {
            let mut carry = splat(simd, sum_below);
            store(carry, channel, 0);
            for offset in (lane_count::<S>()..channel.len()).step_by(lane_count::<S>()) {
                let cumulative = compute_prefix_sum::<S>(load_i32(simd, channel, offset));
                store(cumulative + carry, channel, offset);
                carry += cumulative[lane_count::<S>() - 1];
            }
        }
    }

    /// The vector of bins that starts at `first_bin`.
    #[inline(always)]
    pub fn get_bins<S: Simd>(&self, first_bin: usize) -> CumulativeBins<'_> {
        CumulativeBins { sums: &self.sums, channel_stride: self.channel_stride, offset: lane_count::<S>() + first_bin }
    }

    #[inline(always)]
    pub fn sum_weights<S: Simd>(&self, class_count: usize, bins: BinRange) -> usize {
        let (start, end) = (lane_count::<S>() + bins.first - 1, lane_count::<S>() + bins.last);
        let channels = self.sums.chunks_exact(self.channel_stride).take(class_count);
        channels.map(|channel| (channel[end] - channel[start]) as usize).sum()
    }

    #[inline(always)]
    pub fn scan_edges<S: Simd, I: Impurity>(
        &self,
        simd: S,
        view: &KeyRangeView,
        constraints: &SplitConstraints,
        candidates: &mut CandidateList,
    ) {
        for start in (0..self.bin_count).step_by(EDGES_PER_SCAN) {
            let edge_count = EDGES_PER_SCAN.min(self.bin_count - start);
            let mut writer = candidates.begin_scan(simd, edge_count);
            for first_bin in (start..start + edge_count).step_by(lane_count::<S>()) {
                let bins = self.get_bins::<S>(first_bin);
                let mut accumulator = SimdImpurityAccumulator::<S, I>::new(simd, constraints.node);
                for (class, &class_weight) in constraints.node.class_weights.iter().enumerate() {
                    let left_weight = bins.load_inclusive_sums(simd, class);
                    accumulator.add_class(left_weight, splat(simd, class_weight) - left_weight);
                }
                let mut is_valid = constraints.check_left_weight::<S>(accumulator.left_weight, accumulator.left_weight);
                if constraints.needs_sample_counts() {
                    let left_count = bins.load_inclusive_sums(simd, view.class_count());
                    is_valid &= constraints.check_left_count::<S>(left_count, left_count);
                }
                let next_bins = (make_lane_indices(simd) + (first_bin as i32 + 1)).min(self.bin_count as i32);
                let split_keys = ((next_bins << self.shift) + (view.min_key - 1)).min(view.max_key);
                let costs = accumulator.compute_cost_bits(simd, is_valid);
                writer.write_splits(first_bin - start, costs, split_keys, accumulator.left_weight);
            }
            let min_costs = writer.min_costs;
            candidates.insert_scanned(simd, edge_count, min_costs, constraints.ordering_id);
        }
    }
}

/// `samples` yields each key and weight.
#[inline(always)]
fn add_to_bins(bins: &mut [i32], samples: impl Iterator<Item = (i32, i32)>, min_key: i32, shift: u32) {
    for (key, weight) in samples {
        bins[((key - min_key) as u32 >> shift) as usize] += weight;
    }
}
