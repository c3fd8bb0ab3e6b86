//! The mean of the trees' leaf values, which is a regressor's prediction.

use super::aggregate::LeafAccumulator;
use crate::inference::{FlatTree, LeafAssignments};
use crate::sum::CompensatedSum;

/// Sums are compensated, so the mean of equal values is that value, and the mean is monotonic in each tree's value.
#[derive(Clone, Copy)]
pub(super) struct ValueAverager {
    /// A power of two that multiplies each value. It is 1 unless a sum could overflow.
    scale: f64,
}

impl ValueAverager {
    /// The size of a sum, in 8-byte values.
    pub const WORDS_PER_SUM: usize = size_of::<CompensatedSum>() / 8;

    pub fn new(tree_count: usize, max_abs_value: f64) -> Self {
        let growth_bound = (2 * tree_count - 1).next_power_of_two() as f64;
        Self { scale: if (max_abs_value * growth_bound).is_finite() { 1.0 } else { 1.0 / growth_bound } }
    }

    /// Writes the means of `sums`, which have `term_count` terms each, to `output`. NaN if `term_count` is 0.
    #[inline]
    pub fn write_means(self, sums: &[CompensatedSum], term_count: usize, output: &mut [f64]) {
        let inverse_scale = 1.0 / self.scale;
        for (mean, sum) in output.iter_mut().zip(sums) {
            *mean = (sum.compute_mean(term_count) * inverse_scale).clamp(f64::MIN, f64::MAX);
        }
    }
}

impl LeafAccumulator for ValueAverager {
    type Sum = CompensatedSum;

    #[inline(always)]
    fn add_leaf(self, tree: &FlatTree, leaf_index: u32, sums: &mut [CompensatedSum]) {
        tree.visit_leaf_values(leaf_index, |output_index, value| sums[output_index].add(value * self.scale));
    }

    fn add_leaves(self, tree: &FlatTree, leaves: LeafAssignments, sums: &mut [CompensatedSum]) {
        match tree.get_tree().output_count() {
            1 => leaves.iter_scalar_values().for_each(|(row, value)| sums[row].add(value * self.scale)),
            output_count => leaves.iter().for_each(|(row, leaf_index)| {
                self.add_leaf(tree, leaf_index, &mut sums[row * output_count..]);
            }),
        }
    }
}
