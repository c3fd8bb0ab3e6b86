//! The gains of a batch of given splits, for each criterion.

use super::config::SplitConfig;
use super::regression_scan::{RegressionScanner, ScanRequest, ScoredSplit, is_left_heavier};
use super::sorted_lists::Entry;
use crate::criterion::{
    ClassStatistics, Classification, Criterion, FixedPointSum, Impurity, ImpurityAccumulator, Regression,
    ResidualStatistics,
};
use crate::simd::{Select, Simd, SimdBase, SimdFrom, ensure_padded_len, f64x4, i64x4};
use crate::sum::CompensatedSum;

pub(super) const BATCH_SIZE: usize = 4;

pub(crate) type Lanes<T> = [T; BATCH_SIZE];

/// In each active lane, the samples whose value is at most the threshold go left. Neither child is empty.
pub(crate) struct PartitionBatch<'a> {
    /// By position.
    pub(super) tile: &'a [Lanes<f64>],
    pub(super) thresholds: Lanes<f64>,
    pub(super) is_active: Lanes<bool>,
    /// The monotonic constraints.
    pub(super) directions: Lanes<i8>,
}

impl PartitionBatch<'_> {
    #[inline(always)]
    fn iter_active_lanes(&self) -> impl Iterator<Item = usize> {
        (0..BATCH_SIZE).filter(|&lane| self.is_active[lane])
    }

    /// For each lane, the sums of the pairs of the samples that go left.
    #[inline(always)]
    fn sum_left_pairs<S: Simd>(
        &self,
        simd: S,
        rows: &[Lanes<f64>],
        pairs: impl Iterator<Item = [i64; 2]>,
    ) -> [Lanes<i64>; 2] {
        let (thresholds, zero) = (f64x4::simd_from(simd, self.thresholds), i64x4::splat(simd, 0));
        let (mut first_sums, mut second_sums) = (zero, zero);
        for (&row, [first, second]) in rows.iter().zip(pairs) {
            let is_left = f64x4::simd_from(simd, row).simd_le(thresholds);
            first_sums += is_left.select(i64x4::splat(simd, first), zero);
            second_sums += is_left.select(i64x4::splat(simd, second), zero);
        }
        [first_sums.into(), second_sums.into()]
    }
}

pub(crate) trait PartitionScorer: Criterion {
    fn get_indices<'a>(node: &'a Self::Statistics<'_>) -> &'a [i32];

    /// On the scale of the gains.
    fn compute_node_cost(node: &Self::Statistics<'_>) -> f64;

    /// Converts a gain to the builder's units.
    fn get_cost_unit(node: &Self::Statistics<'_>) -> f64;

    /// Calls `visit` with each lane whose split is valid, in order.
    fn score_partitions<S: Simd>(
        simd: S,
        node: &Self::Statistics<'_>,
        config: &SplitConfig,
        batch: &PartitionBatch,
        scratch: &mut ScorerScratch,
        visit: impl FnMut(usize, ScoredSplit),
    );
}

#[derive(Default)]
pub(crate) struct ScorerScratch {
    /// The result of `compute_node_cost`.
    pub(super) node_cost: f64,
    entries: Vec<Entry>,
    scanner: RegressionScanner,
}

impl<I: Impurity> PartitionScorer for Classification<'_, I> {
    #[inline(always)]
    fn get_indices<'a>(node: &'a ClassStatistics) -> &'a [i32] {
        node.indices.as_slice()
    }

    #[inline(always)]
    fn compute_node_cost(node: &ClassStatistics) -> f64 {
        ImpurityAccumulator::<I>::compute_cost(node.iter_exact_class_weights())
    }

    #[inline(always)]
    fn get_cost_unit(_: &ClassStatistics) -> f64 {
        1.0
    }

    #[inline(always)]
    fn score_partitions<S: Simd>(
        simd: S,
        node: &ClassStatistics,
        config: &SplitConfig,
        batch: &PartitionBatch,
        scratch: &mut ScorerScratch,
        mut visit: impl FnMut(usize, ScoredSplit),
    ) {
        let (mut children, mut left_counts) = ([[ImpurityAccumulator::<I>::default(); 2]; BATCH_SIZE], [0; BATCH_SIZE]);
        for (segment, &class_weight) in node.iter_segments().zip(node.class_weights) {
            let (rows, pairs) =
                (&batch.tile[segment.clone()], node.weights[segment.clone()].iter().map(|&weight| [weight.into(), 1]));
            let [left_weights, counts] = batch.sum_left_pairs(simd, rows, pairs);
            (0..BATCH_SIZE).for_each(|lane| left_counts[lane] += counts[lane]);
            for lane in batch.iter_active_lanes() {
                let mut weights = [left_weights[lane] as f64, (i64::from(class_weight) - left_weights[lane]) as f64];
                if let Some(real_weights) = node.real_weights {
                    let mut sums = [CompensatedSum::default(); 2];
                    for (row, weight) in rows.iter().zip(real_weights.iter_range(segment.clone())) {
                        sums[usize::from(row[lane] > batch.thresholds[lane])].add(weight);
                    }
                    weights = sums.map(CompensatedSum::get_total);
                }
                children[lane].iter_mut().zip(weights).for_each(|(child, weight)| child.add_class(weight));
            }
        }
        for lane in batch.iter_active_lanes() {
            let ([left, right], left_count) = (children[lane], left_counts[lane] as usize);
            if config.allows_children(left_count.min(node.sample_count - left_count), [left.weight, right.weight]) {
                let (gain, is_left_heavier) =
                    (scratch.node_cost - (left.cost + right.cost), is_left_heavier(left.weight, right.weight));
                visit(lane, ScoredSplit { split_key: 0, gain, is_left_heavier, middle_value: None });
            }
        }
    }
}

impl PartitionScorer for Regression<'_> {
    #[inline(always)]
    fn get_indices<'a>(node: &'a ResidualStatistics) -> &'a [i32] {
        node.indices.as_slice()
    }

    #[inline(always)]
    fn compute_node_cost(node: &ResidualStatistics) -> f64 {
        node.cost
    }

    #[inline(always)]
    fn get_cost_unit(node: &ResidualStatistics) -> f64 {
        node.cost_unit
    }

    #[inline(always)]
    fn score_partitions<S: Simd>(
        simd: S,
        node: &ResidualStatistics,
        config: &SplitConfig,
        batch: &PartitionBatch,
        scratch: &mut ScorerScratch,
        mut visit: impl FnMut(usize, ScoredSplit),
    ) {
        let request = ScanRequest::new(node, config);
        let Some(terms) = node
            .get_single_output_terms()
            .filter(|_| batch.directions == [0; BATCH_SIZE] && !node.has_zero_poisson_targets())
        else {
            return scratch.scan_partitions(request, batch, &mut visit);
        };
        let pairs = terms.iter().map(|term| [term.residual, term.count_and_weight]);
        let [residuals, counts_and_weights] = batch.sum_left_pairs(simd, batch.tile, pairs);
        for lane in batch.iter_active_lanes() {
            let left = FixedPointSum { residual: residuals[lane], count_and_weight: counts_and_weights[lane] };
            if let Some(split) = request.make_fixed_point_split(0, left) {
                visit(lane, split);
            }
        }
    }
}

impl ScorerScratch {
    /// Scans each partition as a sequence with one split.
    #[inline(never)]
    fn scan_partitions(
        &mut self,
        request: ScanRequest,
        batch: &PartitionBatch,
        visit: &mut dyn FnMut(usize, ScoredSplit),
    ) {
        let entries = &mut ensure_padded_len(&mut self.entries, batch.tile.len())[..batch.tile.len()];
        for lane in batch.iter_active_lanes() {
            let (mut left_end, mut right_start) = (0, entries.len());
            for (position, row) in batch.tile.iter().enumerate() {
                let is_left = row[lane] <= batch.thresholds[lane];
                (entries[left_end], entries[right_start - 1]) =
                    (Entry::new((!is_left).into(), position), Entry::new((!is_left).into(), position));
                (left_end, right_start) = (left_end + usize::from(is_left), right_start - usize::from(!is_left));
            }
            let request = ScanRequest { entries, direction: batch.directions[lane], ..request };
            self.scanner.scan_splits(&request, f64::NEG_INFINITY, |split| visit(lane, split));
        }
    }
}
