//! The stopping criterion and the step acceptance rule of the Newton solvers.

use super::solver::SolverOptions;

/// Smaller relative changes of the objective are indistinguishable from rounding error.
pub(super) const ROUNDING_TOLERANCE: f64 = 1e-14;
/// Without regularization, a smaller loss means that the classes are linearly separable.
pub(super) const SEPARABLE_LOSS: f64 = 1e-9;
/// The constant of the sufficient decrease (Armijo) condition.
pub(super) const ARMIJO_CONSTANT: f64 = 1e-4;
pub(super) const MAX_LINE_SEARCH_STEPS: usize = 40;
/// An outlier whose loss is decaying to 0 inflates the Hessian, so the predicted decrease is small far from the
/// minimum. Such a step still changes a logit by about 1.
const MAX_CONVERGED_STEP_NORM: f64 = 0.5;
/// The number of iterations at the level of rounding error, without progress, after which a solver stops.
const MAX_STALL_COUNT: usize = 6;

/// The quadratic model's description of one Newton step.
#[derive(Clone, Copy)]
pub(super) struct StepEstimate {
    pub decrease: f64,
    /// The largest change of a logit that a single coefficient causes.
    pub norm: f64,
}

/// The step lengths of a backtracking line search.
#[derive(Default)]
pub(super) struct LineSearchRule {
    /// The sum of the norms of the accepted steps.
    total_norm: f64,
}

impl LineSearchRule {
    /// The first length is 1, except along a direction of near-zero curvature.
    pub fn list_lengths(&self, step: StepEstimate) -> impl Iterator<Item = f64> + use<> {
        let initial_length = (1e3 * (1.0 + self.total_norm) / step.norm).min(1.0);
        std::iter::successors(Some(initial_length), |length| Some(length / 2.0)).take(MAX_LINE_SEARCH_STEPS)
    }

    /// Returns whether the decrease is sufficient, and if so records the step.
    pub fn accept_step(&mut self, step: StepEstimate, length: f64, objective: f64, next_objective: f64) -> bool {
        let min_decrease = ARMIJO_CONSTANT * length * step.decrease - 10.0 * ROUNDING_TOLERANCE * objective;
        let is_sufficient = objective - next_objective >= min_decrease;
        self.total_norm += if is_sufficient { length * step.norm } else { 0.0 };
        is_sufficient
    }
}

pub(super) struct StoppingCriterion {
    tolerance: f64,
    negligible_decrease: f64,
    previous_decrease: f64,
    stall_count: usize,
}

impl StoppingCriterion {
    pub fn new(options: &SolverOptions) -> Self {
        let negligible_decrease = if options.c.is_finite() { 1e-28 } else { 1e-17 };
        Self { tolerance: options.tolerance, negligible_decrease, previous_decrease: f64::INFINITY, stall_count: 0 }
    }

    /// The relative decrease that an inner solver need not resolve, given the norm of its step so far.
    pub fn get_tolerance(&self, step_norm: f64) -> f64 {
        let is_small_step = step_norm < MAX_CONVERGED_STEP_NORM + 100.0 * self.tolerance;
        self.negligible_decrease.max(if is_small_step { self.tolerance } else { 0.0 })
    }

    /// Records one iteration, and returns whether it is the last.
    pub fn record_step(&mut self, step: StepEstimate, objective: f64) -> bool {
        let relative_decrease = step.decrease / objective;
        let is_stalled = relative_decrease < ROUNDING_TOLERANCE && relative_decrease > 0.5 * self.previous_decrease;
        self.stall_count += usize::from(is_stalled);
        self.previous_decrease = relative_decrease;
        relative_decrease <= self.get_tolerance(step.norm) || self.stall_count >= MAX_STALL_COUNT
    }
}
