//! Quantiles of an equally weighted mixture of leaf distributions, in linear time.
//!
//! A histogram locates the buckets that contain a quantile, and quickselect runs on the targets of those buckets.
//! Weights are fixed-point integers. Their sums are exact, so quantiles never cross or depend on the buckets.

use crate::Result;
use crate::data::{decode_sort_key, to_ordered_bits};
use crate::memory::reserve_or_unwind;
use crate::model::LeafDistribution;
use crate::parallel::ExecutionContext;
use crate::simd::ROUNDING_MAGIC;

/// A cumulative weight reaches `q` if it is at least `q * (1 - QUANTILE_TOLERANCE)`.
const QUANTILE_TOLERANCE: f64 = 1e-12;
/// The fixed-point weight of the entire mixture, before rounding.
const MIXTURE_WEIGHT: u64 = 1 << 62;
const ENTRIES_PER_BUCKET: usize = 8;
const MAX_BUCKETS: usize = 4096;
/// Up to this many candidates are sorted instead of partitioned.
const MAX_SORTED_CANDIDATES: usize = 32;
/// A leaf with at least this many entries is followed by an interrupt check.
const MIN_INTERRUPT_CHECK_ENTRIES: usize = 1024;

/// The least integer cumulative weight that reaches `quantile` of `total_weight`.
#[inline]
pub(super) fn compute_required_weight(quantile: f64, total_weight: u64) -> u64 {
    ((quantile * (1.0 - QUANTILE_TOLERANCE) * total_weight as f64).ceil() as u64).clamp(1, total_weight)
}

/// The leaves that one row reaches, one for each tree.
#[derive(Default)]
pub(super) struct LeafMixture<'a> {
    /// The targets of the leaves that hold only one.
    pub single_targets: Vec<f64>,
    pub distributions: Vec<LeafDistribution<'a>>,
}

impl LeafMixture<'_> {
    /// Calls `visit` with each target and its fixed-point weight.
    #[inline(always)]
    fn for_each_entry(&self, context: &ExecutionContext, mut visit: impl FnMut(f64, u64)) -> Result<()> {
        let leaf_weight = MIXTURE_WEIGHT / (self.single_targets.len() + self.distributions.len()) as u64;
        self.single_targets.iter().for_each(|&target| visit(target, leaf_weight));
        for distribution in &self.distributions {
            // The product of these two factors can overflow.
            let (inverse_total, leaf_weight) = (1.0 / distribution.get_total_weight(), leaf_weight as f64);
            distribution.for_each_entry(
                #[inline(always)]
                |target, weight| visit(target, (weight * inverse_total * leaf_weight + 0.5) as i64 as u64),
            );
            if distribution.entry_count() >= MIN_INTERRUPT_CHECK_ENTRIES {
                context.check_interrupt()?;
            }
        }
        Ok(())
    }
}

/// A non-decreasing map from a mixture's targets to bucket indices.
#[derive(Clone, Copy)]
struct BucketMap {
    origin: f64,
    scale: f64,
}

impl BucketMap {
    fn new(min_target: f64, max_target: f64, bucket_count: usize) -> Self {
        let scale = (bucket_count - 1) as f64 / (max_target - min_target);
        if scale.is_normal() { Self { origin: min_target, scale } } else { Self { origin: 0.0, scale: 0.0 } }
    }

    #[inline(always)]
    fn find_bucket(self, target: f64) -> usize {
        ((target - self.origin) * self.scale + ROUNDING_MAGIC).to_bits() as u32 as usize
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    /// The target, as ordered bits.
    key: u64,
    weight: u64,
}

/// Per-thread buffers. `candidates` grows through [`reserve_or_unwind`].
#[derive(Default)]
pub(super) struct QuantileSelector {
    bucket_weights: Vec<u64>,
    is_bucket_selected: Vec<bool>,
    /// For each quantile, the cumulative weight that it requires among the candidates.
    required_weights: Vec<u64>,
    candidates: Vec<Candidate>,
}

impl QuantileSelector {
    /// Writes the `quantiles` of `mixture` to `output`. `quantiles` is ascending.
    pub fn select_quantiles(
        &mut self,
        mixture: &LeafMixture,
        quantiles: &[f64],
        output: &mut [f64],
        context: &ExecutionContext,
    ) -> Result<()> {
        let (mut min_target, mut max_target, mut entry_count) = (f64::MAX, f64::MIN, mixture.single_targets.len());
        for &target in &mixture.single_targets {
            (min_target, max_target) = (min_target.min(target), max_target.max(target));
        }
        for distribution in &mixture.distributions {
            min_target = min_target.min(distribution.get_min_target());
            max_target = max_target.max(distribution.get_max_target());
            entry_count += distribution.entry_count();
        }
        let bucket_count = entry_count.div_ceil(ENTRIES_PER_BUCKET).min(MAX_BUCKETS);
        let bucket_map = BucketMap::new(min_target, max_target, bucket_count);
        self.bucket_weights.clear();
        self.bucket_weights.resize(bucket_count, 0);
        let bucket_weights = &mut self.bucket_weights[..];
        mixture.for_each_entry(context, |target, weight| bucket_weights[bucket_map.find_bucket(target)] += weight)?;
        self.select_buckets(quantiles);

        // Decoding the leaves again needs no memory, however large they are.
        let (candidates, is_bucket_selected) = (&mut self.candidates, &self.is_bucket_selected[..]);
        candidates.clear();
        mixture.for_each_entry(context, |target, weight| {
            if is_bucket_selected[bucket_map.find_bucket(target)] {
                reserve_or_unwind(candidates, 1);
                candidates.push(Candidate { key: to_ordered_bits(target), weight });
            }
        })?;
        select_candidates(candidates, 0, &self.required_weights, output);
        // The weight of the minimum may have been rounded to 0.
        output[..quantiles.partition_point(|&quantile| quantile == 0.0)].fill(min_target + 0.0);
        Ok(())
    }

    /// Selects the bucket of each quantile, and computes `required_weights`.
    fn select_buckets(&mut self, quantiles: &[f64]) {
        let Self { bucket_weights, is_bucket_selected, required_weights, .. } = self;
        is_bucket_selected.clear();
        is_bucket_selected.resize(bucket_weights.len(), false);
        required_weights.clear();
        let total_weight = bucket_weights.iter().sum();
        let (mut bucket, mut preceding_weight, mut skipped_weight) = (0, 0, 0);
        for &quantile in quantiles {
            let required_weight = compute_required_weight(quantile, total_weight);
            while preceding_weight + bucket_weights[bucket] < required_weight {
                preceding_weight += bucket_weights[bucket];
                skipped_weight += if is_bucket_selected[bucket] { 0 } else { bucket_weights[bucket] };
                bucket += 1;
            }
            is_bucket_selected[bucket] = true;
            required_weights.push(required_weight - skipped_weight);
        }
    }
}

/// For each of the ascending `required_weights`, writes the smallest target whose cumulative weight reaches it.
fn select_candidates(
    candidates: &mut [Candidate],
    preceding_weight: u64,
    required_weights: &[u64],
    output: &mut [f64],
) {
    if required_weights.is_empty() {
        return;
    }
    if candidates.len() <= MAX_SORTED_CANDIDATES {
        candidates.sort_unstable_by_key(|candidate| candidate.key);
        let (mut consumed_count, mut cumulative_weight) = (0, preceding_weight);
        for (target, &required_weight) in output.iter_mut().zip(required_weights) {
            while cumulative_weight < required_weight {
                cumulative_weight += candidates[consumed_count].weight;
                consumed_count += 1;
            }
            *target = decode_sort_key(candidates[consumed_count - 1].key);
        }
        return;
    }
    let middle = candidates.len() / 2;
    candidates.select_nth_unstable_by_key(middle, |candidate| candidate.key);
    let (lower, upper) = candidates.split_at_mut(middle);
    let middle_weight = preceding_weight + lower.iter().map(|candidate| candidate.weight).sum::<u64>();
    let lower_count = required_weights.partition_point(|&weight| weight <= middle_weight);
    select_candidates(lower, preceding_weight, &required_weights[..lower_count], &mut output[..lower_count]);
    select_candidates(upper, middle_weight, &required_weights[lower_count..], &mut output[lower_count..]);
}
