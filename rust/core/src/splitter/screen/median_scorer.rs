//! Screening scores for absolute error: the gain, from a Fenwick tree of the subset in target order.

use super::subset_scan::{FeatureScan, SubsetScorer};
use crate::criterion::ResidualStatistics;
use crate::data::ColumnEntry;
use crate::simd::ensure_padded_len;
use crate::sum::CompensatedSum;

#[derive(Clone, Copy, Default)]
struct Sums {
    weight: f64,
    weighted_residual: f64,
}

impl Sums {
    #[inline(always)]
    fn add_sums(self, other: Self) -> Self {
        Self { weight: self.weight + other.weight, weighted_residual: self.weighted_residual + other.weighted_residual }
    }

    #[inline(always)]
    fn subtract_sums(self, other: Self) -> Self {
        Self { weight: self.weight - other.weight, weighted_residual: self.weighted_residual - other.weighted_residual }
    }
}

/// The sample with one index in target order. Indices start at 1.
#[derive(Clone, Copy, Default)]
struct OrderedSample {
    residual: f64,
    weight: f64,
    /// Of the node's samples up to this one.
    prefix_sums: Sums,
    /// The element of the subset's Fenwick tree.
    subset_sums: Sums,
}

#[derive(Default)]
struct OutputTable {
    /// By sample index.
    order_indices: Vec<u32>,
    /// Element 0 is unused, and has zero sums.
    samples: Vec<OrderedSample>,
    len: usize,
    subset_total: Sums,
}

impl OutputTable {
    /// Calls `update` with each element of the Fenwick tree that includes the sample.
    #[inline(always)]
    fn update_elements(&mut self, sample_index: usize, update: impl Fn(Sums) -> Sums) {
        let mut index = self.order_indices[sample_index] as usize;
        while index <= self.len {
            self.samples[index].subset_sums = update(self.samples[index].subset_sums);
            index += index & index.wrapping_neg();
        }
        self.subset_total = update(self.subset_total);
    }

    /// The absolute error of a set whose sums over the order indices `start + 1..=end` are `get_sums(start, end)`.
    #[inline(always)]
    fn compute_absolute_error(&self, total: Sums, get_sums: impl Fn(usize, usize) -> Sums) -> f64 {
        let (mut start, mut below) = (0, Sums::default());
        for step in (0..=self.len.ilog2()).rev().map(|exponent| 1 << exponent) {
            if start + step < self.len
                && let extended = below.add_sums(get_sums(start, start + step))
                && 2.0 * extended.weight < total.weight
            {
                (start, below) = (start + step, extended);
            }
        }
        let balance = total.subtract_sums(below).subtract_sums(below);
        balance.weighted_residual - balance.weight * self.samples[start + 1].residual
    }

    fn compute_split_error(&self) -> f64 {
        let samples = &self.samples[..];
        let get_remainder_sums = |start: usize, end: usize| {
            samples[end].prefix_sums.subtract_sums(samples[start].prefix_sums).subtract_sums(samples[end].subset_sums)
        };
        self.compute_absolute_error(self.subset_total, |_, end| samples[end].subset_sums)
            + self.compute_absolute_error(
                samples[self.len].prefix_sums.subtract_sums(self.subset_total),
                get_remainder_sums,
            )
    }
}

#[derive(Default)]
pub(super) struct MedianTable {
    outputs: Vec<OutputTable>,
}

impl MedianTable {
    pub fn load_node(&mut self, node: &ResidualStatistics, sample_count: usize) {
        self.outputs.resize_with(node.outputs.len(), OutputTable::default);
        for (output, table) in self.outputs.iter_mut().enumerate() {
            table.len = node.sample_count();
            let order_indices = ensure_padded_len(&mut table.order_indices, sample_count);
            let (samples, [mut weights, mut residuals]) =
                (ensure_padded_len(&mut table.samples, table.len), [CompensatedSum::default(); 2]);
            for (&position, index) in node.get_target_order(output).iter().zip(1..) {
                let (target, weight) = (node.get_targets(output)[position as usize], node.weights[position as usize]);
                let residual = node.outputs[output].convert_to_residual(target);
                weights.add(weight);
                residuals.add(weight * residual);
                let prefix_sums = Sums { weight: weights.get_total(), weighted_residual: residuals.get_total() };
                samples[index as usize] = OrderedSample { residual, weight, prefix_sums, subset_sums: Sums::default() };
                order_indices[node.indices.as_slice()[position as usize] as usize] = index;
            }
        }
    }

    #[inline(never)]
    pub fn score_feature(&mut self, scan: &FeatureScan, node: &ResidualStatistics) -> f64 {
        scan.find_best_score(&mut MedianScorer { outputs: &mut self.outputs, node })
    }
}

struct MedianScorer<'a> {
    outputs: &'a mut [OutputTable],
    node: &'a ResidualStatistics<'a>,
}

impl SubsetScorer for MedianScorer<'_> {
    fn add_sample(&mut self, sample_index: usize) {
        for table in &mut *self.outputs {
            let OrderedSample { residual, weight, .. } = table.samples[table.order_indices[sample_index] as usize];
            table.update_elements(sample_index, |sums| {
                sums.add_sums(Sums { weight, weighted_residual: weight * residual })
            });
        }
    }

    fn clear_subset(&mut self, entries: &[ColumnEntry]) {
        for table in &mut *self.outputs {
            entries.iter().for_each(|entry| table.update_elements(entry.get_sample_index(), |_| Sums::default()));
        }
    }

    fn get_weights(&self) -> [f64; 2] {
        [self.outputs[0].subset_total.weight, self.node.total_weight]
    }

    fn compute_score(&self, _: i8) -> f64 {
        self.node.cost - self.outputs.iter().map(OutputTable::compute_split_error).sum::<f64>()
    }
}
