//! The scan for one output with integer weights and no monotonic constraint, whose sums are exact in any order.
//!
//! Cheap bounds reject most splits, and the others are all evaluated by the same formula.

use super::regression_scan::{ScanRequest, ScoredSplit, find_positive_sum_limits};
use crate::criterion::{FixedPointSum, Loss, ResidualStatistics};
use crate::simd::{
    MAX_LANES, Select, Simd, SimdBase, SimdMask, convert_to_f32, lane_count, load, load_i32, splat, splat_f32, store,
};

/// Up to this many samples, comparing every sample with every key is faster than sorting or partitioning.
pub(super) const MAX_BRUTE_FORCE_SAMPLES: usize = 24;

/// Calls `visit` with each valid split of the sequence whose gain exceeds `min_gain` and all earlier gains.
#[inline(always)]
pub(super) fn scan_sequence(
    request: &ScanRequest,
    terms: &[FixedPointSum],
    min_gain: f64,
    visit: impl FnMut(ScoredSplit),
) {
    let (node, total_weight) = (request.node, request.node.total_weight);
    // The bounds assume that the residuals sum to 0, which they do but for this rounding error.
    let total_residual = (node.total.residual as f64).abs();
    if node.loss == Loss::SquaredError {
        let error_bound = total_residual * 3.0 * (node.cost.sqrt() + total_residual) + node.cost * 1e-14;
        let may_exceed =
            |sum: f64, weight: f64, gain: f64| sum * sum * total_weight > gain * weight * (total_weight - weight);
        scan_with_bound(request, terms, [min_gain, error_bound], may_exceed, visit);
    } else {
        // The unit deviance is at most `delta^2 / (2 + min(delta, 0))`.
        let (mean, half) = (node.outputs[0].get_scaled_mean(), total_weight / 2.0);
        let inverse_mean = 1.0 / mean;
        let may_exceed = |sum: f64, weight: f64, gain: f64| {
            let (deficit, lower_weight) = (sum.abs() * inverse_mean, half + (half - weight) * 1f64.copysign(sum));
            sum * sum * inverse_mean * (2.0 * total_weight - deficit)
                > gain * 2.0 * (total_weight - lower_weight) * (2.0 * lower_weight - deficit)
        };
        let max_delta = node.outputs[0]
            .convert_to_residual(node.outputs[0].max)
            .max(-node.outputs[0].convert_to_residual(node.outputs[0].min))
            * inverse_mean;
        let error_bound = total_residual * if max_delta < 0.5 { 4.0 * max_delta } else { 1e3 } + node.cost * 1e-9;
        scan_with_bound(request, terms, [min_gain, error_bound], may_exceed, visit);
    }
}

/// `may_exceed` receives the left child's residual sum and weight, and a gain.
#[inline(always)]
fn scan_with_bound(
    request: &ScanRequest,
    terms: &[FixedPointSum],
    [mut min_gain, error_bound]: [f64; 2],
    may_exceed: impl Fn(f64, f64, f64) -> bool,
    mut visit: impl FnMut(ScoredSplit),
) {
    let (node, entries, mut left) = (request.node, request.entries, FixedPointSum::default());
    let [min_len, max_len] = find_positive_sum_limits(node, entries);
    let (min_len, mut limit) = (min_len.max(request.min_prefix_len), min_gain - error_bound);
    for (index, &[entry, next]) in entries[..entries.len().min(max_len + 1)].array_windows().enumerate() {
        left = left.add_term(terms[entry.get_position()]);
        let is_split = entry.get_key() != next.get_key();
        // One branch, which is seldom taken.
        if may_exceed(std::hint::select_unpredictable(is_split, left.residual, 0) as f64, left.get_weight(), limit) {
            std::hint::cold_path();
            if is_split
                && index + 1 >= min_len
                && let Some(split) = request.make_fixed_point_split(entry.get_key(), left)
                && split.gain > min_gain
            {
                (min_gain, limit) = (split.gain, split.gain - error_bound);
                visit(split);
            }
        }
    }
}

/// A small node's terms in float32, for squared error.
#[derive(Default)]
pub(super) struct BruteForceScanner {
    residuals: [f32; MAX_BRUTE_FORCE_SAMPLES],
    weights: [i32; MAX_BRUTE_FORCE_SAMPLES],
    /// Twice the maximum error of a float32 gain. Those gains are divided by the node's weight.
    error_bound: f32,
    inverse_weight: f64,
}

impl BruteForceScanner {
    #[inline(always)]
    pub fn load_node(&mut self, node: &ResidualStatistics, terms: &[FixedPointSum]) {
        for ((residual, weight), term) in self.residuals.iter_mut().zip(&mut self.weights).zip(terms) {
            (*residual, *weight) = (term.residual as f32, term.get_integer_weight());
        }
        self.inverse_weight = 1.0 / node.total_weight;
        // A sum errs by less than 32 * 2^-24 * sqrt(weight * cost), and so a gain by 6e-6 * sqrt(weight) * cost.
        self.error_bound = (2e-5 * node.cost) as f32 * (self.inverse_weight as f32).sqrt();
    }

    /// Calls `visit`, in order, with the splits of `ranks` that can have the maximum gain and exceed `min_gain`.
    #[inline(always)]
    pub fn scan_ranks<S: Simd>(
        &self,
        simd: S,
        request: &ScanRequest,
        terms: &[FixedPointSum],
        ranks: &[i32],
        min_gain: f64,
        mut visit: impl FnMut(ScoredSplit),
    ) {
        let (len, min_count) = (terms.len(), request.config.min_samples_leaf as i32);
        let (zero, invalid) = (splat(simd, 0), splat_f32(simd, f32::NEG_INFINITY));
        let (mut gains, mut max_gains) = ([0.0; MAX_BRUTE_FORCE_SAMPLES + MAX_LANES], invalid);
        for offset in (0..len).step_by(lane_count::<S>()) {
            let (keys, mut sums, mut weights, mut counts) =
                (load_i32(simd, ranks, offset), splat_f32(simd, 0.0), zero, zero);
            for ((&rank, &residual), &weight) in ranks[..len].iter().zip(&self.residuals).zip(&self.weights) {
                let is_left = keys.simd_ge(rank);
                sums += is_left.select(splat_f32(simd, residual), splat_f32(simd, 0.0));
                weights += is_left.select(splat(simd, weight), zero);
                counts += is_left.select(splat(simd, 1), zero);
            }
            let right_weights = splat(simd, request.node.total.get_integer_weight()) - weights;
            let is_valid = counts.simd_ge(min_count) & counts.simd_le(len as i32 - min_count);
            let lane_gains = is_valid
                .select(sums * sums / (convert_to_f32::<S>(weights) * convert_to_f32::<S>(right_weights)), invalid);
            max_gains = max_gains.max(lane_gains);
            store(lane_gains, &mut gains, offset);
        }
        let limit = ((min_gain * self.inverse_weight) as f32).max(0.0) - self.error_bound;
        if !max_gains.simd_ge(limit).any_true() {
            return;
        }
        let (limit, mut positions) = (limit.max(max_gains.reduce_max() - self.error_bound), 0);
        for offset in (0..len).step_by(lane_count::<S>()) {
            positions |= load::<S, S::f32s>(simd, &gains, offset).simd_ge(limit).to_bitmask() << offset;
        }
        positions &= (1 << len) - 1;
        while positions != 0 {
            let (mut key, mut remaining) = (i32::MAX, positions);
            while remaining != 0 {
                (key, remaining) = (key.min(ranks[remaining.trailing_zeros() as usize]), remaining & (remaining - 1));
            }
            let mut left = FixedPointSum::default();
            for (position, (term, &rank)) in terms.iter().zip(ranks).enumerate() {
                left = left.add_term(term.apply_mask(-i64::from(rank <= key)));
                positions &= !(u64::from(rank <= key) << position);
            }
            request.make_fixed_point_split(key as u32, left).into_iter().for_each(&mut visit);
        }
    }
}
