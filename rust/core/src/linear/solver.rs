//! The options and results of the solvers that minimize the regularized objective, and the selection of one.

use super::fit_result::FitResult;
use super::lbfgs::fit_lbfgs;
use super::newton_cg::fit_newton_cg;
use super::proximal_newton::fit_proximal_newton;
use crate::Result;
use crate::data::{ClassificationTargets, MatrixView};
use crate::error::check_parameter;
use crate::parallel::ExecutionContext;

/// The objective is the weighted sum of the row losses, plus `(l1_ratio * |w|_1 + (1 - l1_ratio) * |w|^2 / 2) / c`.
#[derive(Debug, Clone, Copy)]
pub struct SolverOptions<'a> {
    /// The inverse regularization strength, scikit-learn's `C`. Infinity disables regularization.
    pub c: f64,
    pub l1_ratio: f64,
    pub fit_intercept: bool,
    /// The solver stops when the objective's estimated relative distance from its minimum is below this.
    pub tolerance: f64,
    pub max_iterations: usize,
    /// A warm start, in the layout of `LinearModel::coefficients`. It is discarded if it is worse than all zeros.
    pub initial_coefficients: Option<&'a [f64]>,
}

impl SolverOptions<'_> {
    /// The feature scale at which the L2 penalty of the mean loss is 1.
    pub(super) fn compute_max_scale(&self, total_weight: f64) -> f64 {
        (self.c.sqrt() * total_weight.sqrt()).max(1e-150)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Algorithm {
    Lbfgs,
    NewtonCg,
    ProximalNewton,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TerminationReason {
    Converged,
    /// The classes are linearly separable and there is no regularization, so the objective has no minimum.
    Separable,
    MaxIterations,
    /// The line search repeatedly found no decrease, although the gradient predicts one.
    LineSearchFailed,
}

impl TerminationReason {
    /// For a step that was not taken: at the iteration limit, or else because the line search failed.
    pub(super) fn from_early_stop(is_converged: bool, is_at_limit: bool) -> Self {
        match (is_converged, is_at_limit) {
            (true, _) => Self::Converged,
            (false, true) => Self::MaxIterations,
            (false, false) => Self::LineSearchFailed,
        }
    }
}

pub struct SolverResult {
    pub fit: FitResult,
    pub algorithm: Algorithm,
    pub termination_reason: TerminationReason,
}

pub fn fit_logistic(
    matrix: &MatrixView,
    targets: &ClassificationTargets,
    options: &SolverOptions,
    context: &ExecutionContext,
) -> Result<SolverResult> {
    check_parameter(options.c > 0.0, "C", "positive", options.c)?;
    check_parameter((0.0..=1.0).contains(&options.l1_ratio), "l1_ratio", "in [0, 1]", options.l1_ratio)?;
    if options.l1_ratio > 0.0 && options.c.is_finite() {
        fit_proximal_newton(matrix, targets, options, context)
    } else if matrix.is_sparse() {
        fit_newton_cg(matrix, targets, options, context)
    } else {
        fit_lbfgs(matrix, targets, options, context)
    }
}
