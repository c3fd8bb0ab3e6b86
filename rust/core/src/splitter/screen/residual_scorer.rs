//! Screening scores for squared error and Poisson deviance: the gain, from sums of weighted residuals.

use super::INVALID_SCORE;
use super::subset_scan::{FeatureScan, SubsetScorer};
use crate::criterion::{Loss, ResidualStatistics, compute_unit_deviance};
use crate::data::ColumnEntry;
use crate::simd::ensure_padded_len;
use crate::splitter::regression_scan::find_middle_value;
use crate::sum::CompensatedSum;

/// A sample's *terms* are its weight and its weighted residual for each output. If children must have positive
/// target sums, a 1 or 0 follows for each output, which tells whether the target is positive.
#[derive(Default)]
pub(super) struct ResidualTable {
    /// Of shape (samples, terms).
    terms: Vec<f64>,
    node_sums: Vec<f64>,
    subset_sums: Vec<f64>,
}

impl ResidualTable {
    pub fn load_node(&mut self, node: &ResidualStatistics, sample_count: usize) {
        let (indices, output_count) = (node.indices.as_slice(), node.outputs.len());
        let counts_positives = node.loss == Loss::Poisson && !node.has_class_indicators;
        let term_count = 1 + output_count * (1 + usize::from(counts_positives));
        let terms = ensure_padded_len(&mut self.terms, sample_count * term_count);
        self.subset_sums.resize(term_count, 0.0);
        self.node_sums.resize(term_count, 0.0);
        self.node_sums[0] = node.total_weight;
        for (output, statistics) in node.outputs.iter().enumerate() {
            let (mut sum, mut positive_count) = (CompensatedSum::default(), 0);
            for ((&index, &weight), &target) in indices.iter().zip(node.weights).zip(node.get_targets(output)) {
                let (terms, term) =
                    (&mut terms[index as usize * term_count..], weight * statistics.convert_to_residual(target));
                (terms[0], terms[1 + output]) = (weight, term);
                sum.add(term);
                if counts_positives {
                    terms[1 + output_count + output] = f64::from(target > 0.0);
                    positive_count += u32::from(target > 0.0);
                }
            }
            self.node_sums[1 + output] = sum.get_total();
            if counts_positives {
                self.node_sums[1 + output_count + output] = positive_count.into();
            }
        }
    }

    #[inline]
    pub fn score_feature(&mut self, scan: &FeatureScan, node: &ResidualStatistics) -> f64 {
        match self.node_sums[..] {
            [node_weight, node_sum] if scan.direction == 0 => {
                let (terms, node) = (self.terms.as_chunks().0, [node_weight, node_sum]);
                scan.find_best_score(&mut SquaredErrorScorer { terms, node, subset: [0.0; 2] })
            }
            _ => self.score_any_loss(scan, node),
        }
    }

    #[inline(never)]
    fn score_any_loss(&mut self, scan: &FeatureScan, node: &ResidualStatistics) -> f64 {
        scan.find_best_score(&mut ResidualScorer { table: self, node })
    }
}

/// For one output without a monotonic constraint. Its sums stay in registers.
struct SquaredErrorScorer<'a> {
    terms: &'a [[f64; 2]],
    node: [f64; 2],
    subset: [f64; 2],
}

impl SubsetScorer for SquaredErrorScorer<'_> {
    #[inline(always)]
    fn add_sample(&mut self, sample_index: usize) {
        let [weight, residual] = self.terms[sample_index];
        self.subset = [self.subset[0] + weight, self.subset[1] + residual];
    }

    #[inline(always)]
    fn clear_subset(&mut self, _: &[ColumnEntry]) {
        self.subset = [0.0; 2];
    }

    #[inline(always)]
    fn get_weights(&self) -> [f64; 2] {
        [self.subset[0], self.node[0]]
    }

    #[inline(always)]
    fn compute_score(&self, _: i8) -> f64 {
        let ([weight, sum], [node_weight, node_sum]) = (self.subset, self.node);
        sum * (sum / weight) + (node_sum - sum) * ((node_sum - sum) / (node_weight - weight))
    }
}

struct ResidualScorer<'a> {
    table: &'a mut ResidualTable,
    node: &'a ResidualStatistics<'a>,
}

impl SubsetScorer for ResidualScorer<'_> {
    #[inline(always)]
    fn add_sample(&mut self, sample_index: usize) {
        let terms = &self.table.terms[sample_index * self.table.subset_sums.len()..];
        self.table.subset_sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }

    fn clear_subset(&mut self, _: &[ColumnEntry]) {
        self.table.subset_sums.fill(0.0);
    }

    #[inline(always)]
    fn get_weights(&self) -> [f64; 2] {
        [self.table.subset_sums[0], self.table.node_sums[0]]
    }

    fn compute_score(&self, direction: i8) -> f64 {
        let (ResidualTable { node_sums, subset_sums, .. }, node) = (&*self.table, self.node);
        let get_child_sums = |term: usize| [subset_sums[term], node_sums[term] - subset_sums[term]];
        let weights = get_child_sums(0);
        let compute_means = |output: usize| [0, 1].map(|child| get_child_sums(1 + output)[child] / weights[child]);
        if (1 + node.outputs.len()..node_sums.len()).any(|term| get_child_sums(term).contains(&0.0))
            || (direction != 0 && find_middle_value(node, direction, compute_means(0)).is_none())
        {
            return INVALID_SCORE;
        }
        let mut gain = 0.0;
        for (output, statistics) in node.outputs.iter().enumerate() {
            let node_mean = statistics.get_scaled_mean();
            for (weight, mean) in weights.into_iter().zip(compute_means(output)) {
                let is_poisson = node.loss == Loss::Poisson;
                gain +=
                    weight * if is_poisson { node_mean * compute_unit_deviance(mean / node_mean) } else { mean * mean };
            }
        }
        gain
    }
}
