//! The cost of computing and factoring a Hessian, in units of one loss evaluation.
//!
//! Costs come from operation counts, never from timers, so that a fit is reproducible.

use super::hessian::HessianStructure;

/// Bounds the duration of one Cholesky factorization, which cannot be interrupted.
const MAX_BLOCK_SIZE: f64 = 4000.0;
/// Bounds the memory of all blocks together.
const MAX_ELEMENT_COUNT: f64 = 3e7;

pub(super) struct HessianCostModel {
    pub row_count: f64,
    pub column_count: f64,
    pub output_count: f64,
    /// Multiplies the default sample size. The solver increases it when a sampled Hessian gives poor steps.
    pub sample_size_factor: f64,
}

impl HessianCostModel {
    /// The number of rows to sample for the Hessian.
    pub fn compute_sample_size(&self) -> f64 {
        let default_size = (12.0 * self.column_count * self.output_count.sqrt()).max(2000.0);
        (default_size * self.sample_size_factor).min(self.row_count)
    }

    /// Returns infinity if `structure` exceeds [`MAX_BLOCK_SIZE`] or [`MAX_ELEMENT_COUNT`].
    pub fn estimate_cost(&self, structure: HessianStructure) -> f64 {
        let Self { row_count, column_count, output_count, .. } = *self;
        let (block_count, block_size, output_pair_count) = match structure {
            HessianStructure::Diagonal => return 0.0,
            HessianStructure::BlockDiagonal => (output_count, column_count, output_count),
            HessianStructure::Full => (1.0, output_count * column_count, output_count * (output_count + 1.0) / 2.0),
        };
        let element_count = block_count * block_size * block_size;
        if block_size > MAX_BLOCK_SIZE || element_count > MAX_ELEMENT_COUNT {
            return f64::INFINITY;
        }
        let cost_per_sampled_row = output_pair_count * column_count * (column_count / 2.0 + 24.0) + 20.0 * column_count;
        let accumulation_cost = self.compute_sample_size() * cost_per_sampled_row;
        let factorization_cost = element_count * (block_size / 2.0 + 100.0);
        let sampling_cost = 40.0 * row_count;
        let evaluation_cost =
            row_count * (column_count * (3.0 * output_count + 6.0) + 60.0 * output_count + 100.0) + 5e4;
        (accumulation_cost + factorization_cost + sampling_cost) / evaluation_cost
    }

    /// The densest structure whose cost is at most `max_cost`.
    pub fn select_structure(&self, max_cost: f64) -> HessianStructure {
        [HessianStructure::Full, HessianStructure::BlockDiagonal]
            .into_iter()
            .find(|&structure| self.estimate_cost(structure) <= max_cost)
            .unwrap_or(HessianStructure::Diagonal)
    }
}
