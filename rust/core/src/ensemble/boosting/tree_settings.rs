//! The criterion and the size limits of one boosted tree.

use super::loss::BoostingLoss;
use super::params::BoostingParams;
use super::scores::Grid;
use crate::criterion::{GradientPair, Newton};
use crate::simd::Isa;
use crate::splitter::TreeInput;

/// The smallest Hessian sum of a child under the log loss. Without regularization, a smaller one gives huge steps.
const MIN_LOG_LOSS_HESSIAN: f64 = 1e-3;
/// A split that is unrelated to the gradients gains one dispersion on average.
const MIN_GAIN_PER_DISPERSION: f64 = 3.0;
/// By round, cyclically. The small trees make main effects converge faster than interactions, which overfit more.
const ADAPTIVE_LEAF_LIMITS: [usize; 4] = [usize::MAX, 2, usize::MAX, 4];

#[derive(Clone, Copy)]
pub(super) struct TreeSettings<'a> {
    pub params: &'a BoostingParams,
    pub round: usize,
    pub l2_factor: f64,
    pub isa: Isa,
}

impl<'a> TreeSettings<'a> {
    pub fn make_input<T>(
        self,
        grid: Grid,
        gradients: &'a [GradientPair<T>],
        training_rows: &'a [u64],
    ) -> TreeInput<'a, T> {
        let Self { params, round, l2_factor, isa } = self;
        let min_hessian = if params.loss == BoostingLoss::LogLoss { MIN_LOG_LOSS_HESSIAN } else { 0.0 };
        let criterion = Newton {
            l2_regularization: (params.l2_regularization * l2_factor * grid.hessian_scale).min(1e100),
            min_hessian: min_hessian * grid.hessian_scale,
            min_samples_leaf: params.min_samples_leaf.min(crate::data::MAX_ROWS) as u32,
        };
        let (leaf_limit, min_adaptive_gain) = if params.adapts_tree_size {
            (ADAPTIVE_LEAF_LIMITS[round % ADAPTIVE_LEAF_LIMITS.len()], MIN_GAIN_PER_DISPERSION * grid.dispersion)
        } else {
            (usize::MAX, 0.0)
        };
        let (max_leaf_nodes, monotonic_cst) =
            (params.max_leaf_nodes.map(|count| count.min(leaf_limit)), &params.monotonic_cst);
        TreeInput { gradients, training_rows, criterion, max_leaf_nodes, min_adaptive_gain, monotonic_cst, isa }
    }
}
