//! Finding the few bins that could hold a split as good as the best edge.
//!
//! A split inside a bin moves part of each class's weight in that bin to the left, so the left child's class
//! weights lie in a box. The cost is concave in the class weights, which gives a lower bound over the box.

use super::constraints::SplitConstraints;
use super::histogram::{BinRange, Histogram};
use super::key_range_view::KeyRangeView;
use crate::criterion::{ClassStatistics, CumulativeBins, Impurity, SimdImpurityAccumulator};
use crate::simd::{Floats, Ints, Simd, SimdBase, SimdMask, lane_count, splat, splat_f32};

/// Copying fewer samples is cheap, whatever fraction of a view they are.
pub(super) const SMALL_VIEW_LEN: usize = 1024;

pub(super) struct BinBounds<S: Simd> {
    /// A lower bound on the filter cost of any split inside each bin.
    pub min_cost: Floats<S>,
    /// The left weight at each bin's lower edge and upper edge.
    edge_weights: [Ints<S>; 2],
}

/// Lists the ranges of bins in which a split could cost at most `limit`.
#[inline(always)]
pub(super) fn find_unpruned_bins<S: Simd, I: Impurity>(
    simd: S,
    view: &KeyRangeView,
    constraints: &SplitConstraints,
    histogram: &Histogram,
    limit: f32,
    ranges: &mut Vec<BinRange>,
) {
    // Each range costs a pass over the samples, so nearby ones are merged, up to a quarter of the bins and weight.
    let (max_distance, max_len) = (histogram.bin_count / 16 + 1, histogram.bin_count.div_ceil(4));
    let sum_weights = |first, last| histogram.sum_weights::<S>(view.class_count(), BinRange { first, last });
    let is_small = |first, last| {
        view.len < SMALL_VIEW_LEN || sum_weights(first, last) <= sum_weights(0, histogram.bin_count - 1) / 4
    };
    ranges.clear();
    for first_bin in (0..histogram.bin_count).step_by(lane_count::<S>()) {
        let mut unpruned = find_unpruned_lanes::<S, I>(simd, constraints, histogram.get_bins::<S>(first_bin), limit);
        while unpruned != 0 {
            let bin = first_bin + unpruned.trailing_zeros() as usize;
            unpruned &= unpruned - 1;
            match ranges.last_mut() {
                Some(range)
                    if bin - range.last <= max_distance
                        && bin - range.first < max_len
                        && is_small(range.first, bin) =>
                {
                    range.last = bin
                }
                _ => ranges.push(BinRange { first: bin, last: bin }),
            }
        }
    }
}

/// Returns a bit for each of `bins` that needs refinement.
#[inline(always)]
fn find_unpruned_lanes<S: Simd, I: Impurity>(
    simd: S,
    constraints: &SplitConstraints,
    bins: CumulativeBins,
    limit: f32,
) -> u64 {
    let BinBounds { min_cost, edge_weights: [start, end] } =
        compute_bin_bounds::<S, I>(simd, constraints.node, bins, limit);
    let mut is_unpruned =
        min_cost.simd_le(limit) & (end - start).simd_gt(1) & constraints.check_left_weight::<S>(start, end);
    if constraints.needs_sample_counts() {
        let channel = constraints.node.class_count();
        is_unpruned &= constraints
            .check_left_count::<S>(bins.load_exclusive_sums(simd, channel), bins.load_inclusive_sums(simd, channel));
    }
    is_unpruned.to_bitmask()
}

/// With two classes, the bound excludes the bin's own edges, which the histogram scan has evaluated.
#[inline(always)]
pub(super) fn compute_bin_bounds<S: Simd, I: Impurity>(
    simd: S,
    node: &ClassStatistics,
    bins: CumulativeBins,
    limit: f32,
) -> BinBounds<S> {
    if let [first_weight, second_weight] = *node.class_weights {
        // The minimum of a concave function is at a corner of the box, and two corners are the edges.
        let exclusive = [bins.load_exclusive_sums(simd, 0), bins.load_exclusive_sums(simd, 1)];
        let inclusive = [bins.load_inclusive_sums(simd, 0), bins.load_inclusive_sums(simd, 1)];
        let mut min_cost = splat_f32(simd, f32::MAX);
        for (first, second) in [(exclusive[0], inclusive[1]), (inclusive[0], exclusive[1])] {
            let mut corner = SimdImpurityAccumulator::<S, I>::new(simd, node);
            corner.add_class(first, splat(simd, first_weight) - first);
            corner.add_class(second, splat(simd, second_weight) - second);
            min_cost = min_cost.min(corner.compute_costs());
        }
        return BinBounds { min_cost, edge_weights: [exclusive[0] + exclusive[1], inclusive[0] + inclusive[1]] };
    }
    // Removing the bin's samples never increases a cost.
    let (mut outside, mut end_weight) = (SimdImpurityAccumulator::<S, I>::new(simd, node), splat(simd, 0));
    for (class, &class_weight) in node.class_weights.iter().enumerate() {
        let inclusive = bins.load_inclusive_sums(simd, class);
        outside.add_class(bins.load_exclusive_sums(simd, class), splat(simd, class_weight) - inclusive);
        end_weight += inclusive;
    }
    let edge_weights = [outside.left_weight, end_weight];
    BinBounds {
        min_cost: I::tighten_bin_bound(simd, node, bins, edge_weights, outside.compute_costs(), limit),
        edge_weights,
    }
}
