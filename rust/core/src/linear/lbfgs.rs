//! The solver for dense data without an L1 penalty: L-BFGS, preconditioned by a subsampled Hessian that is recomputed periodically.
//!
//! The first step after computing a full Hessian is a Newton step. [`HessianCostModel`] selects the structure.

use std::collections::VecDeque;

use faer::Col;

use super::convergence::ConvergenceRateEstimator;
use super::cost_model::HessianCostModel;
use super::design_matrix::DesignMatrix;
use super::fit_result::FitResult;
use super::hessian::{HessianOptions, HessianStructure};
use super::initialization::{
    compute_class_priors, compute_prior_logits, count_outputs, is_useful_warm_start, scale_coefficients,
};
use super::linalg::{add_scaled, as_mut_slice, as_slice, dot, try_clone_vector, try_new_vector, try_subtract_scaled};
use super::loss::{LossEvaluator, LossKind};
use super::preconditioner::HessianPreconditioner;
use super::solver::{Algorithm, SolverOptions, SolverResult, TerminationReason};
use super::stopping::{ARMIJO_CONSTANT, MAX_LINE_SEARCH_STEPS, ROUNDING_TOLERANCE, SEPARABLE_LOSS};
use crate::Result;
use crate::data::{ClassificationTargets, MatrixView};
use crate::memory::try_with_capacity;
use crate::parallel::ExecutionContext;

/// The maximum number of correction pairs.
const HISTORY_SIZE: usize = 30;
/// The constant of the strong Wolfe curvature condition.
const WOLFE_CONSTANT: f64 = 0.9;
/// The maximum number of consecutive line search failures that are retried with a larger Hessian sample.
const MAX_LINE_SEARCH_FAILURES: usize = 3;
/// A step with a smaller infinity norm stays where the quadratic model of the objective is accurate.
const SMALL_STEP_NORM: f64 = 0.05;

struct Iterate {
    coefficients: Col<f64>,
    gradient: Col<f64>,
    objective: f64,
}

/// One entry of the L-BFGS history, usually written `(s, y)`.
struct CorrectionPair {
    step: Col<f64>,
    gradient_change: Col<f64>,
    /// `dot(step, gradient_change)`, which is positive.
    curvature: f64,
}

struct LineSearchResult {
    iterate: Iterate,
    step_length: f64,
}

/// A preconditioner, with the state of the solver when it was computed.
struct PreconditionerState {
    preconditioner: HessianPreconditioner,
    /// True if no entry of the Hessian is omitted.
    is_full_hessian: bool,
    /// The cost of computing it, in loss evaluations.
    cost: f64,
    initial_evaluation_count: usize,
    initial_objective: f64,
}

struct LbfgsSolver<'a> {
    options: SolverOptions<'a>,
    evaluator: LossEvaluator<'a>,
    /// The L2 penalty of each column.
    penalties: Vec<f64>,
    history: VecDeque<CorrectionPair>,
    cost_model: HessianCostModel,
    rate_estimator: ConvergenceRateEstimator,
    evaluation_count: usize,
    /// The number of line search failures since the last accepted step.
    failure_count: usize,
    /// The initial objective, then the objective after each accepted step.
    losses: Vec<f64>,
    context: &'a ExecutionContext<'a>,
}

impl LbfgsSolver<'_> {
    fn evaluate_objective(&mut self, coefficients: Col<f64>) -> Result<Iterate> {
        let mut gradient = try_new_vector(coefficients.nrows(), |_| 0.0)?;
        let loss = self.evaluator.compute_loss_and_gradient(
            as_slice(&coefficients),
            as_mut_slice(&mut gradient),
            self.context,
        )?;
        let mut penalty_sum = 0.0;
        let penalties = self.penalties.iter().cycle();
        for ((derivative, coefficient), penalty) in gradient.iter_mut().zip(coefficients.iter()).zip(penalties) {
            *derivative += penalty * coefficient;
            penalty_sum += penalty * coefficient * coefficient;
        }
        self.evaluation_count += 1;
        Ok(Iterate { coefficients, gradient, objective: loss + penalty_sum / 2.0 })
    }

    /// The L-BFGS two-loop recursion, with the preconditioner as the initial Hessian.
    /// Returns the direction to subtract from the coefficients.
    fn compute_direction(&self, gradient: &Col<f64>, state: &PreconditionerState) -> Result<Col<f64>> {
        let apply_preconditioner = |mut vector: Col<f64>| {
            state.preconditioner.solve_in_place(as_mut_slice(&mut vector));
            center_outputs(&mut vector, self.penalties.len());
            vector
        };
        let (mut direction, mut alphas) = (try_clone_vector(gradient)?, Vec::new());
        for pair in self.history.iter().rev() {
            let alpha = dot(&pair.step, &direction) / pair.curvature;
            add_scaled(&mut direction, &pair.gradient_change, -alpha);
            alphas.push(alpha);
        }
        direction = apply_preconditioner(direction);
        if !state.is_full_hessian
            && let Some(pair) = self.history.back()
        {
            let preconditioned_change = apply_preconditioner(try_clone_vector(&pair.gradient_change)?);
            direction *= faer::Scale(pair.curvature / dot(&pair.gradient_change, &preconditioned_change));
        }
        for (pair, alpha) in self.history.iter().zip(alphas.iter().rev()) {
            let beta = dot(&pair.gradient_change, &direction) / pair.curvature;
            add_scaled(&mut direction, &pair.step, alpha - beta);
        }
        Ok(direction)
    }

    /// Backtracks along `-direction`. `predicted_decrease` is `dot(gradient, direction)`.
    fn run_line_search(
        &mut self,
        start: &Iterate,
        direction: &Col<f64>,
        predicted_decrease: f64,
    ) -> Result<Option<LineSearchResult>> {
        // Features are scaled to [-1, 1], so this bound only shortens steps along directions of near-zero curvature.
        let mut step_length = (1e3 * (1.0 + start.coefficients.norm_max()) / direction.norm_max()).min(1.0);
        let rounding_error = ROUNDING_TOLERANCE * start.objective;
        for _ in 0..MAX_LINE_SEARCH_STEPS {
            let iterate = self.evaluate_objective(try_subtract_scaled(&start.coefficients, direction, step_length)?)?;
            let actual_decrease = start.objective - iterate.objective;
            let satisfies_armijo =
                actual_decrease >= ARMIJO_CONSTANT * step_length * predicted_decrease && actual_decrease > 0.0;
            // When rounding error hides the decrease, the directional derivative still shows progress.
            let satisfies_approximate_wolfe = actual_decrease.abs() <= rounding_error
                && dot(&iterate.gradient, direction).abs() <= WOLFE_CONSTANT * predicted_decrease;
            if satisfies_armijo || satisfies_approximate_wolfe {
                return Ok(Some(LineSearchResult { iterate, step_length }));
            }
            let linear_decrease = step_length * predicted_decrease;
            if linear_decrease <= rounding_error {
                break;
            }
            // The minimizer of the quadratic interpolant, relative to `step_length`.
            let shrink_factor = linear_decrease / (2.0 * (linear_decrease - actual_decrease));
            step_length *= if shrink_factor.is_finite() { shrink_factor.clamp(0.05, 0.5) } else { 0.05 };
        }
        Ok(None)
    }

    fn update_history(&mut self, previous: &Iterate, next: &Iterate) -> Result<()> {
        let step = try_subtract_scaled(&next.coefficients, &previous.coefficients, 1.0)?;
        let gradient_change = try_subtract_scaled(&next.gradient, &previous.gradient, 1.0)?;
        let curvature = dot(&step, &gradient_change);
        if curvature > 0.0 {
            if self.history.len() == HISTORY_SIZE {
                self.history.pop_front();
            }
            self.history.push_back(CorrectionPair { step, gradient_change, curvature });
        }
        Ok(())
    }

    fn compute_preconditioner(&self, iterate: &Iterate, previous_cost: f64) -> Result<PreconditionerState> {
        // A denser Hessian is computed once the evaluations so far amortize its cost, unless the solver is expected
        // to converge sooner. The previous structure stays within the budget, because a sparser one never helps.
        let remaining_evaluations = match self.failure_count {
            0 => self.rate_estimator.estimate_remaining_evaluations(self.options.tolerance / 10.0),
            _ => f64::MAX,
        };
        let max_cost = (5.0 + 2.0 * self.evaluation_count as f64).min(remaining_evaluations).max(1.2 * previous_cost);
        let structure = self.cost_model.select_structure(max_cost);
        let options = HessianOptions { structure, sample_size: self.cost_model.compute_sample_size() as usize };
        let coefficients = as_slice(&iterate.coefficients);
        let preconditioner =
            HessianPreconditioner::new(&self.evaluator, coefficients, &self.penalties, options, self.context)?;
        Ok(PreconditionerState {
            preconditioner,
            is_full_hessian: structure == HessianStructure::Full
                || (structure == HessianStructure::BlockDiagonal && self.cost_model.output_count == 1.0),
            cost: self.cost_model.estimate_cost(structure),
            initial_evaluation_count: self.evaluation_count,
            initial_objective: iterate.objective,
        })
    }

    /// Iterates with one preconditioner. Returns `None` when the preconditioner must be recomputed.
    fn run_iterations(
        &mut self,
        iterate: &mut Iterate,
        state: &PreconditionerState,
    ) -> Result<Option<TerminationReason>> {
        let SolverOptions { c, tolerance, max_iterations, .. } = self.options;
        let is_full_hessian = state.is_full_hessian;
        let mut previous_decrease = f64::INFINITY;
        loop {
            if c.is_infinite() && iterate.objective < SEPARABLE_LOSS {
                return Ok(Some(TerminationReason::Separable));
            }
            let direction = self.compute_direction(&iterate.gradient, state)?;
            let predicted_decrease = dot(&iterate.gradient, &direction);
            self.rate_estimator.record_iteration(self.evaluation_count, predicted_decrease.abs() / iterate.objective);
            let is_decrease_within = |tolerance: f64| predicted_decrease.abs() <= tolerance * iterate.objective;

            // A partial Hessian can underestimate the distance to the minimum, more so when convergence is slow.
            let effective_tolerance = tolerance
                * if is_full_hessian { 1.0 } else { (self.rate_estimator.estimate_rate() * 0.3).clamp(1e-2, 0.3) };
            // An outlier whose loss is decaying to 0 inflates the Hessian, so the predicted decrease is small far
            // from the minimum. Such steps still change a logit by about 1, so the step must be small too.
            let negligible_decrease = ROUNDING_TOLERANCE * if c.is_finite() { ROUNDING_TOLERANCE } else { 1.0 };
            let step_norm = direction.norm_max();
            let is_stationary =
                step_norm < SMALL_STEP_NORM + 100.0 * tolerance || is_decrease_within(negligible_decrease);
            if is_decrease_within(effective_tolerance) && is_stationary {
                // A stale Hessian can underestimate the distance too.
                let is_hessian_recent = iterate.objective > (1.0 - 1e-4) * state.initial_objective;
                let is_reliable =
                    is_hessian_recent || !is_full_hessian || predicted_decrease < 1e-2 * previous_decrease;
                if is_reliable && is_full_hessian && step_norm < SMALL_STEP_NORM && self.losses.len() <= max_iterations
                {
                    // A Newton step this small needs no line search.
                    iterate.coefficients -= direction;
                }
                return Ok(is_reliable.then_some(TerminationReason::Converged));
            }
            if self.losses.len() > max_iterations {
                return Ok(Some(TerminationReason::MaxIterations));
            }

            let preconditioner_age = (self.evaluation_count - state.initial_evaluation_count) as f64;
            let max_age = if is_full_hessian { 3.0 * state.cost } else { state.cost.max(10.0) };
            if preconditioner_age >= max_age
                && predicted_decrease > 0.05 * previous_decrease
                && self.rate_estimator.estimate_remaining_evaluations(effective_tolerance) > state.cost
            {
                return Ok(None);
            }

            let is_descent_direction = predicted_decrease > 0.0;
            let result = if is_descent_direction {
                self.run_line_search(iterate, &direction, predicted_decrease)?
            } else {
                None
            };
            let Some(LineSearchResult { iterate: next, step_length }) = result else {
                if is_decrease_within(effective_tolerance.max(1e3 * ROUNDING_TOLERANCE)) {
                    return Ok(Some(TerminationReason::Converged));
                }
                self.failure_count += 1;
                self.cost_model.sample_size_factor *= 8.0;
                if self.failure_count > MAX_LINE_SEARCH_FAILURES {
                    return Ok(Some(TerminationReason::LineSearchFailed));
                }
                // The line search overwrote the Hessian traces, which the next preconditioner needs.
                *iterate = self.evaluate_objective(try_clone_vector(&iterate.coefficients)?)?;
                return Ok(None);
            };
            if preconditioner_age == 0.0 && step_length < 0.3 && is_full_hessian {
                self.cost_model.sample_size_factor *= 1.5;
            }
            self.update_history(iterate, &next)?;
            *iterate = next;
            previous_decrease = predicted_decrease;
            self.failure_count = 0;
            self.context.increment_progress();
            self.losses.push(iterate.objective);
        }
    }

    fn minimize_objective(&mut self, iterate: &mut Iterate) -> Result<TerminationReason> {
        self.losses.push(iterate.objective);
        let mut previous_cost = 0.0;
        loop {
            let state = self.compute_preconditioner(iterate, previous_cost)?;
            if state.is_full_hessian || self.failure_count > 0 {
                self.history.clear();
            }
            if let Some(reason) = self.run_iterations(iterate, &state)? {
                return Ok(reason);
            }
            previous_cost = state.cost;
            self.cost_model.sample_size_factor *= 1.1;
        }
    }
}

/// Subtracts each column's mean over the outputs. Softmax is invariant to that shift, and the mean is 0 at the optimum.
fn center_outputs(coefficients: &mut Col<f64>, column_count: usize) {
    let coefficients = as_mut_slice(coefficients);
    let output_count = coefficients.len() / column_count;
    if output_count > 1 {
        for column in 0..column_count {
            let mean = coefficients[column..].iter().step_by(column_count).sum::<f64>() / output_count as f64;
            coefficients[column..].iter_mut().step_by(column_count).for_each(|value| *value -= mean);
        }
    }
}

/// Returns the optimum of the intercepts alone.
fn make_prior_coefficients(design: &DesignMatrix, fit_intercept: bool) -> Result<Col<f64>> {
    let mut coefficients = try_new_vector(count_outputs(design.class_count) * design.column_count, |_| 0.0)?;
    if fit_intercept {
        let priors = compute_class_priors(&design.labels, &design.sample_weights, design.class_count)?;
        for (output, logit) in compute_prior_logits(&priors).enumerate() {
            coefficients[(output + 1) * design.column_count - 1] = logit;
        }
        center_outputs(&mut coefficients, design.column_count);
    }
    Ok(coefficients)
}

pub(super) fn fit_lbfgs(
    matrix: &MatrixView,
    targets: &ClassificationTargets,
    options: &SolverOptions,
    context: &ExecutionContext,
) -> Result<SolverResult> {
    let mut design = DesignMatrix::new(matrix, targets, options.fit_intercept, context)?;
    // The penalties are rescaled with the features, so the objective is unchanged. `max_scale` keeps them at most 1.
    let max_scale = options.compute_max_scale(design.total_weight);
    let scalings = design.scale_features(max_scale, context)?;
    let mut penalties = try_with_capacity(design.column_count)?;
    penalties.extend(scalings.iter().map(|scaling| (scaling.scale / max_scale).powi(2)));
    penalties.resize(design.column_count, 0.0);

    let output_count = count_outputs(design.class_count);
    let coefficient_count = output_count * design.column_count;
    let mut solver = LbfgsSolver {
        options: *options,
        evaluator: LossEvaluator::new(&design, LossKind::Exact, coefficient_count, context)?,
        penalties,
        history: VecDeque::new(),
        cost_model: HessianCostModel {
            row_count: design.row_count as f64,
            column_count: design.column_count as f64,
            output_count: output_count as f64,
            sample_size_factor: 1.0,
        },
        rate_estimator: ConvergenceRateEstimator::default(),
        evaluation_count: 0,
        failure_count: 0,
        losses: Vec::new(),
        context,
    };
    let mut warm_iterate = None;
    if let Some(warm_start) = options.initial_coefficients {
        let scaled = scale_coefficients(warm_start, &scalings, design.class_count, options.fit_intercept)?;
        let mut coefficients = try_new_vector(coefficient_count, |index| scaled[index])?;
        center_outputs(&mut coefficients, design.column_count);
        warm_iterate = Some(solver.evaluate_objective(coefficients)?);
    }
    let mut iterate = match warm_iterate {
        Some(iterate) if is_useful_warm_start(iterate.objective, design.class_count) => iterate,
        _ => solver.evaluate_objective(make_prior_coefficients(&design, options.fit_intercept)?)?,
    };
    let termination_reason = solver.minimize_objective(&mut iterate)?;
    let (coefficients, feature_means) = (as_slice(&iterate.coefficients), design.compute_feature_means()?);
    let fit = FitResult::new(design.column_count, &scalings, coefficients, solver.losses, feature_means)?;
    Ok(SolverResult { fit, algorithm: Algorithm::Lbfgs, termination_reason })
}
