//! Filtering by comparing every sample with every split key, in vector registers.
//!
//! This is quadratic, but has no sort and no data-dependent branch. It is the fastest strategy for a small node,
//! and for a node of any size whose keys span one or two vectors.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::candidates::{CandidateList, CandidateWriter};
use super::constraints::SplitConstraints;
use super::key_range_view::KeyRangeView;
use crate::criterion::{Impurity, SimdImpurityAccumulator, iter_segments};
use crate::simd::{Ints, Select, Simd, SimdBase, lane_count, load_i32, make_lane_indices, make_prefix_mask, splat};

/// Up to this node weight, the curvature of the cost exceeds the tie tolerance.
const MAX_BOUNDARY_WEIGHT: i32 = 4000;

/// A pass over a class's samples for each split needs this many of them to amortize its final sum.
const MIN_SAMPLES_PER_SPLIT: usize = 16;

/// The keys that a scan tries as splits.
#[derive(Clone, Copy)]
pub(super) struct SplitKeys {
    pub count: usize,
    source: KeySource,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum KeySource {
    /// Every key from the minimum, without the maximum.
    Range,
    Samples,
    /// Both sides of each sample of the class that starts at this offset.
    ///
    /// With two classes, the cost is strictly concave along a run of the other class, so no split inside one can win.
    Boundaries(usize),
}

impl SplitKeys {
    /// Selects the source with the fewest keys.
    #[inline(always)]
    pub fn new(view: &KeyRangeView, constraints: &SplitConstraints) -> Self {
        let (node, span) = (constraints.node, view.get_key_span());
        let mut keys = select_unpredictable(
            span <= view.len,
            Self { count: span, source: KeySource::Range },
            Self { count: view.len, source: KeySource::Samples },
        );
        if let &[first_len, _] = view.class_ends
            && keys.count > 8
            && constraints.allows_every_split()
            && node.total_weight <= MAX_BOUNDARY_WEIGHT
        {
            let (first_len, second_len) = (first_len as usize, view.len - first_len as usize);
            let source = KeySource::Boundaries(select_unpredictable(first_len <= second_len, 0, first_len));
            let count = 2 * first_len.min(second_len);
            keys = select_unpredictable(count < keys.count, Self { count, source }, keys);
        }
        keys
    }

    /// Whether one vector has all keys, followed by copies of the last.
    #[inline(always)]
    fn is_short_range<S: Simd>(self) -> bool {
        self.source == KeySource::Range && self.count <= lane_count::<S>()
    }

    /// The vector of keys from index `offset`. Lanes beyond `count` have other valid keys.
    #[inline(always)]
    fn load_keys<S: Simd>(self, simd: S, view: &KeyRangeView, offset: usize) -> Ints<S> {
        if let KeySource::Boundaries(start) = self.source {
            let keys = load_i32(simd, view.keys, start + offset / 2);
            return (keys - 1).zip_low(keys).max(view.min_key).min(view.max_key - 1);
        }
        let range_keys = (make_lane_indices(simd) + (view.min_key + offset as i32)).min(view.max_key - 1);
        splat(simd, i32::from(self.source == KeySource::Range))
            .simd_gt(0)
            .select(range_keys, load_i32(simd, view.keys, offset))
    }
}

#[inline(always)]
pub(super) fn scan_splits<S: Simd, I: Impurity>(
    simd: S,
    view: &KeyRangeView,
    keys: SplitKeys,
    constraints: &SplitConstraints,
    candidates: &mut CandidateList,
) {
    let split_count = keys.count;
    let mut writer = candidates.begin_scan(simd, split_count);
    let mut start = 0;
    while start < split_count {
        start += match (split_count - start).div_ceil(lane_count::<S>()) {
            1 => scan_block::<S, I, 1>(simd, view, keys, constraints, start, &mut writer),
            2 => scan_block::<S, I, 2>(simd, view, keys, constraints, start, &mut writer),
            3 => scan_block::<S, I, 3>(simd, view, keys, constraints, start, &mut writer),
            _ => scan_block::<S, I, 4>(simd, view, keys, constraints, start, &mut writer),
        };
    }
    let min_costs = writer.min_costs;
    candidates.insert_scanned(simd, split_count, min_costs, constraints.ordering_id);
}

/// Scans `N` vectors of splits from `start`, and returns the number of splits.
#[inline(always)]
#[allow(clippy::needless_range_loop, reason = "counted loops over `N` unroll into registers")]
fn scan_block<S: Simd, I: Impurity, const N: usize>(
    simd: S,
    view: &KeyRangeView,
    keys: SplitKeys,
    constraints: &SplitConstraints,
    start: usize,
    writer: &mut CandidateWriter<S>,
) -> usize {
    let mut split_keys = [splat(simd, 0); N];
    for vector in 0..N {
        split_keys[vector] = keys.load_keys(simd, view, start + vector * lane_count::<S>());
    }
    let mut accumulators = [SimdImpurityAccumulator::<S, I>::new(simd, constraints.node); N];
    let has_few_splits =
        keys.is_short_range::<S>() && view.len >= MIN_SAMPLES_PER_SPLIT * (keys.count - 1) * view.class_count();
    let classes = iter_segments(view.class_ends).zip(view.sums_below).zip(constraints.node.class_weights);
    for ((range, &weight_below), &class_weight) in classes {
        let left_weights = if N == 1 && has_few_splits {
            // With few splits, the lanes are better used for samples.
            let mut sums = splat(simd, sum_weights_up_to(simd, view, range.clone(), view.min_key));
            for lane in 1..keys.count {
                let sum = sum_weights_up_to(simd, view, range.clone(), view.min_key + lane as i32);
                sums = make_lane_indices(simd).simd_ge(lane as i32).select(splat(simd, sum), sums);
            }
            [sums + weight_below; N]
        } else {
            sum_left_weights(simd, &split_keys, weight_below, &view.keys[range.clone()], &view.weights[range])
        };
        for vector in 0..N {
            accumulators[vector].add_class(left_weights[vector], splat(simd, class_weight) - left_weights[vector]);
        }
    }
    let mut left_counts = [splat(simd, view.sums_below[view.class_count()]); N];
    if constraints.needs_sample_counts() {
        for &key in &view.keys[..view.len] {
            for vector in 0..N {
                left_counts[vector] =
                    split_keys[vector].simd_ge(key).select(left_counts[vector] + 1, left_counts[vector]);
            }
        }
    }
    for vector in 0..N {
        let left_weight = accumulators[vector].left_weight;
        let mut is_valid = constraints.check_left_weight::<S>(left_weight, left_weight);
        if constraints.needs_sample_counts() {
            is_valid &= constraints.check_left_count::<S>(left_counts[vector], left_counts[vector]);
        }
        let costs = accumulators[vector].compute_cost_bits(simd, is_valid);
        writer.write_splits(start + vector * lane_count::<S>(), costs, split_keys[vector], left_weight);
    }
    N * lane_count::<S>()
}

/// For each split key, `weight_below` plus the weight of the samples up to that key.
#[inline(always)]
fn sum_left_weights<S: Simd, const N: usize>(
    simd: S,
    split_keys: &[Ints<S>; N],
    weight_below: i32,
    mut keys: &[i32],
    mut weights: &[i32],
) -> [Ints<S>; N] {
    let mut sums = [splat(simd, weight_below); N];
    if N == 1 && keys.len() >= 16 {
        // Four accumulators break the dependency chain of a single one.
        let mut partial_sums = [splat(simd, 0); 4];
        let ((key_chunks, remaining_keys), (weight_chunks, remaining_weights)) =
            (keys.as_chunks::<4>(), weights.as_chunks::<4>());
        for (keys, weights) in key_chunks.iter().zip(weight_chunks) {
            for index in 0..4 {
                partial_sums[index] +=
                    split_keys[0].simd_ge(keys[index]).select(splat(simd, weights[index]), splat(simd, 0));
            }
        }
        sums[0] += (partial_sums[0] + partial_sums[1]) + (partial_sums[2] + partial_sums[3]);
        (keys, weights) = (remaining_keys, remaining_weights);
    }
    for (&key, &weight) in keys.iter().zip(weights) {
        for vector in 0..N {
            sums[vector] += split_keys[vector].simd_ge(key).select(splat(simd, weight), splat(simd, 0));
        }
    }
    sums
}

#[inline(always)]
fn sum_weights_up_to<S: Simd>(simd: S, view: &KeyRangeView, range: Range<usize>, split_key: i32) -> i32 {
    let tail = range.end - range.len() % lane_count::<S>();
    let is_left = load_i32(simd, view.keys, tail).simd_le(split_key) & make_prefix_mask(simd, range.end - tail);
    let mut sum = is_left.select(load_i32(simd, view.weights, tail), splat(simd, 0));
    let (keys, weights) = (&view.keys[range.start..tail], &view.weights[range.start..tail]);
    for (keys, weights) in keys.chunks_exact(lane_count::<S>()).zip(weights.chunks_exact(lane_count::<S>())) {
        sum += load_i32(simd, keys, 0).simd_gt(split_key).select(splat(simd, 0), load_i32(simd, weights, 0));
    }
    sum.reduce_sum()
}
