//! The regression criterion, for any loss. A leaf's outputs are its weighted means or medians.

use super::residual_statistics::{ResidualScratch, ResidualStatistics};
use super::traits::{Criterion, NodeSamples, TIE_TOLERANCE};
use crate::Result;
use crate::data::RegressionTargets;
use crate::memory::try_with_capacity;
use crate::model::{IndexRange, LeafOutput, Node};
use crate::simd::Simd;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loss {
    SquaredError,
    /// Half the Poisson deviance.
    Poisson,
    AbsoluteError,
}

impl Loss {
    /// Scaling the targets by a factor scales a cost by this power of it.
    pub(super) fn get_degree(self) -> i32 {
        if self == Self::SquaredError { 2 } else { 1 }
    }
}

/// The targets by sample index. The samples are sorted by the first output, so every node is too.
pub(crate) struct SortedTargets {
    /// One output after another.
    values: Vec<f64>,
    group_ends: [u32; 1],
    pub(super) output_count: usize,
    /// The builder's costs are those of the targets divided by this power of two, so that none overflows.
    pub(super) unit_exponent: i32,
}

impl SortedTargets {
    /// `row_indices` is the result of `sort_rows_by_target`.
    pub fn new(targets: &RegressionTargets, row_indices: &[u32]) -> Result<Self> {
        let output_count = targets.output_count;
        let mut values = try_with_capacity(row_indices.len() * output_count)?;
        for output in 0..output_count {
            values.extend(row_indices.iter().map(|&row| targets.get_row(row as usize)[output]));
        }
        let deviations =
            values.chunks(row_indices.len()).flat_map(|column| column.iter().map(|value| (value - column[0]).abs()));
        let unit_exponent = libm::ilogb(deviations.fold(f64::MIN_POSITIVE, f64::max).min(f64::MAX));
        Ok(Self { values, group_ends: [row_indices.len() as u32], output_count, unit_exponent })
    }

    #[inline(always)]
    pub fn get_output(&self, output: usize) -> &[f64] {
        let sample_count = self.group_ends[0] as usize;
        &self.values[output * sample_count..][..sample_count]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Regression<'a> {
    pub targets: &'a SortedTargets,
    pub loss: Loss,
    /// The number of columns of `y`, over which an impurity is averaged.
    pub target_count: usize,
    /// Whether the outputs are class indicators, which is how a classifier gets monotonic constraints (for two classes)
    /// or several targets. Their squared error is the Gini cost, and their Poisson deviance is the entropy cost in nats.
    pub has_class_indicators: bool,
}

impl Regression<'_> {
    /// The sum of the outputs' losses for an impurity of 1.
    fn get_impurity_unit(&self) -> f64 {
        let is_entropy = self.has_class_indicators && self.loss == Loss::Poisson;
        self.target_count as f64 * if is_entropy { std::f64::consts::LN_2 } else { 1.0 }
    }

    /// Converts a parameter in units of impurity to the units of [`Criterion::compute_cost`].
    pub fn convert_impurity(&self, impurity: f64) -> f64 {
        let converted =
            self.get_impurity_unit() * libm::scalbn(impurity, -self.loss.get_degree() * self.targets.unit_exponent);
        if impurity > 0.0 { converted.clamp(f64::MIN_POSITIVE, 1e200) } else { impurity }
    }
}

impl Criterion for Regression<'_> {
    type Scratch = ResidualScratch;
    type Statistics<'a> = ResidualStatistics<'a>;

    const RECORDS_GAINS: bool = true;

    fn output_count(&self) -> usize {
        self.targets.output_count
    }

    fn is_regressor(&self) -> bool {
        !self.has_class_indicators || self.target_count > 1
    }

    fn get_group_ends(&self) -> &[u32] {
        &self.targets.group_ends
    }

    #[inline(always)]
    fn compute_statistics<'a, S: Simd>(
        &self,
        simd: S,
        samples: &NodeSamples<'a>,
        scratch: &'a mut ResidualScratch,
    ) -> ResidualStatistics<'a> {
        ResidualStatistics::new(simd, self, samples, scratch)
    }

    #[inline(always)]
    fn is_pure(&self, node: &ResidualStatistics) -> bool {
        node.is_pure
    }

    #[inline(always)]
    fn compute_cost(&self, node: &ResidualStatistics) -> f64 {
        node.cost * node.cost_unit
    }

    fn convert_to_impurity(&self, mean_cost: f64) -> f64 {
        libm::scalbn(mean_cost / self.get_impurity_unit(), self.loss.get_degree() * self.targets.unit_exponent)
    }

    fn has_median_values(&self) -> bool {
        self.loss == Loss::AbsoluteError
    }

    fn write_values(&self, node: &ResidualStatistics, values: &mut [f64]) {
        for (value, output) in values.iter_mut().zip(node.outputs) {
            *value = node.bounds.clip_value(output.get_value());
        }
        if !self.is_regressor() {
            values[1] = 1.0 - values[0];
        }
    }

    #[inline(always)]
    fn make_leaf(&self, node: &ResidualStatistics, _: &NodeSamples, leaf_outputs: &mut Vec<LeafOutput>) -> Node {
        let (weight, mut values) =
            (node.total_weight, node.outputs.iter().map(|output| node.bounds.clip_value(output.get_value())));
        if self.is_regressor() {
            let outputs = values.enumerate().map(|(index, value)| LeafOutput { index: index as u32, value });
            return Node::Leaf { label: 0, weight, outputs: IndexRange::append(leaf_outputs, outputs) };
        }
        let probability = values.next().unwrap_or(1.0);
        let outputs = [LeafOutput { index: 0, value: probability }, LeafOutput { index: 1, value: 1.0 - probability }];
        let is_mixed = 0.0 < probability && probability < 1.0;
        let outputs = if is_mixed { IndexRange::append(leaf_outputs, outputs) } else { IndexRange::EMPTY };
        Node::Leaf { label: u32::from(probability < (1.0 - probability) * (1.0 - TIE_TOLERANCE)), weight, outputs }
    }
}
