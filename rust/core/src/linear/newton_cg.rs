//! The solver for sparse data without an L1 penalty: Newton's method with preconditioned conjugate gradients.
//!
//! It needs five vectors of the model's size, where L-BFGS needs two for each entry of its history.

use std::iter::repeat_n;

use super::initialization::is_useful_warm_start;
use super::linalg::{compute_dot, subtract_mean};
use super::loss::LossKind;
use super::solver::{Algorithm, SolverOptions, SolverResult, TerminationReason};
use super::sparse_design::SparseDesign;
use super::sparse_loss::{FeatureMoments, SparseLossEvaluator};
use super::stopping::{LineSearchRule, SEPARABLE_LOSS, StepEstimate, StoppingCriterion};
use crate::Result;
use crate::data::{ClassificationTargets, MatrixView, SparseLayout};
use crate::memory::{try_collect, try_new_zeroed};
use crate::parallel::ExecutionContext;

const MAX_CG_ITERATIONS: usize = 1000;
/// After a step with a smaller relative decrease, the curvatures have changed too little for a new preconditioner.
const MIN_DECREASE_FOR_MOMENTS: f64 = 1e-3;

/// The diagonal of the Hessian for implicitly centered features, which decouples them from the intercept.
struct DiagonalPreconditioner {
    /// After [`Self::center_moments`], `first` is the feature's mean and `second` its centered curvature.
    moments: Vec<FeatureMoments>,
    /// The curvature of each output, relative to the mean over the outputs.
    output_factors: Vec<f64>,
    /// The L2 penalty of each feature.
    penalties: Vec<f64>,
    has_intercept: bool,
}

impl DiagonalPreconditioner {
    fn center_moments(&mut self) {
        let (intercept_moments, moments) = self.moments.split_last_mut().expect("the intercept has moments");
        intercept_moments.second += 1e-100;
        for FeatureMoments { first, second } in moments {
            let mean = if self.has_intercept { *first / intercept_moments.second } else { 0.0 };
            (*first, *second) = (mean, (*second - mean * *first).max(1e-12 * *second) + 1e-100);
        }
    }

    /// Multiplies `vector` by the inverse. With several outputs, each row of `result` sums to 0, as at the optimum.
    fn solve(&self, vector: &[f64], result: &mut [f64]) {
        let (output_count, feature_count) = (self.output_factors.len(), self.penalties.len());
        let (feature_values, intercept_values) = vector.split_at(feature_count * output_count);
        let (feature_results, intercept_results) = result.split_at_mut(feature_count * output_count);
        let (intercept_curvature, features) =
            (self.moments[feature_count].second, self.moments.iter().zip(&self.penalties));
        if let (&[intercept_value], [intercept_result]) = (intercept_values, &mut *intercept_results) {
            let mut offset = 0.0;
            for ((result, value), (moments, penalty)) in feature_results.iter_mut().zip(feature_values).zip(features) {
                *result = (value - moments.first * intercept_value) / (moments.second + penalty);
                offset += moments.first * *result;
            }
            return *intercept_result = intercept_value / intercept_curvature - offset;
        }
        for ((result, value), factor) in intercept_results.iter_mut().zip(intercept_values).zip(&self.output_factors) {
            *result = value / (intercept_curvature * factor);
        }
        subtract_mean(intercept_results);
        let rows = feature_results.chunks_exact_mut(output_count).zip(feature_values.chunks_exact(output_count));
        for ((results, values), (moments, penalty)) in rows.zip(features) {
            let terms = values.iter().zip(intercept_values).zip(&self.output_factors);
            for (result, ((value, intercept_value), factor)) in results.iter_mut().zip(terms) {
                *result = (value - moments.first * intercept_value) / (moments.second * factor + penalty);
            }
            subtract_mean(results);
            intercept_results.iter_mut().zip(&*results).for_each(|(sum, result)| *sum -= moments.first * result);
        }
    }

    /// Computes `target += penalty * vector`, and returns `dot(vector, penalty * vector)`.
    fn add_penalty_product(&self, vector: &[f64], target: &mut [f64]) -> f64 {
        let (output_count, mut sum) = (self.output_factors.len(), 0.0);
        let mut add_term = |target: &mut f64, value: f64, penalty: f64| {
            *target += penalty * value;
            sum += penalty * value * value;
        };
        if output_count == 1 {
            let terms = vector.iter().zip(&self.penalties);
            target.iter_mut().zip(terms).for_each(|(target, (&value, &penalty))| add_term(target, value, penalty));
        } else {
            let rows = target.chunks_exact_mut(output_count).zip(vector.chunks_exact(output_count));
            for ((targets, values), &penalty) in rows.zip(&self.penalties) {
                targets.iter_mut().zip(values).for_each(|(target, &value)| add_term(target, value, penalty));
            }
        }
        sum
    }
}

struct NewtonCgSolver<'a> {
    design: &'a SparseDesign<'a>,
    evaluator: SparseLossEvaluator<'a>,
    preconditioner: DiagonalPreconditioner,
    criterion: StoppingCriterion,
    coefficients: Vec<f64>,
    objective: f64,
    line_search: LineSearchRule,
    /// Conjugate gradients overwrite it with their residual.
    gradient: Vec<f64>,
    /// The vector to subtract from the coefficients.
    step: Vec<f64>,
    direction: Vec<f64>,
    /// A Hessian-vector product, or a preconditioned residual.
    product: Vec<f64>,
    /// The largest inverse Rayleigh quotient of the preconditioned Hessian so far. It converts a residual to an
    /// estimate of the remaining decrease.
    max_inverse_curvature: f64,
    context: &'a ExecutionContext<'a>,
}

impl NewtonCgSolver<'_> {
    fn evaluate_objective(&mut self, updates_moments: bool) -> Result<()> {
        let moments = updates_moments.then_some(self.preconditioner.moments.as_mut_slice());
        let loss =
            self.evaluator.compute_loss_and_gradient(&self.coefficients, &mut self.gradient, moments, self.context)?;
        if updates_moments {
            self.preconditioner.center_moments();
        }
        self.objective = loss + self.preconditioner.add_penalty_product(&self.coefficients, &mut self.gradient) / 2.0;
        Ok(())
    }

    fn compute_step_norm(&self, step: &[f64]) -> f64 {
        let rows = step.chunks_exact(self.design.output_count).zip(&self.design.max_deviations);
        rows.fold(0.0, |norm, (row, deviation)| row.iter().fold(norm, |norm, value| norm.max(value.abs() * deviation)))
    }

    /// Solves the Newton equations approximately. Returns `None` if the gradient alone shows convergence.
    fn compute_step(&mut self, is_first_step: bool) -> Result<Option<StepEstimate>> {
        self.preconditioner.solve(&self.gradient, &mut self.direction);
        let initial_norm = compute_dot(&self.gradient, &self.direction);
        let tolerance = self.objective * self.criterion.get_tolerance(self.compute_step_norm(&self.direction));
        if initial_norm <= 0.0 || (!is_first_step && initial_norm * self.max_inverse_curvature <= tolerance) {
            return Ok(None);
        }
        // The squared forcing term. It decreases with the gradient, for superlinear convergence.
        let norm_reduction = (initial_norm / self.objective).sqrt().clamp(1e-4, 1e-2);
        // Both norms are squared, and in the metric of the preconditioner.
        let (mut residual_norm, mut direction_norm, mut decrease) = (initial_norm, initial_norm, 0.0);
        self.step.fill(0.0);
        for iteration in 0..MAX_CG_ITERATIONS {
            self.evaluator.multiply_hessian(&self.direction, &mut self.product, self.context)?;
            self.preconditioner.add_penalty_product(&self.direction, &mut self.product);
            // Collinear features make the Hessian singular.
            let curvature = compute_dot(&self.direction, &self.product);
            let is_flat = curvature.is_nan() || curvature <= 1e-14 * direction_norm;
            if is_flat && iteration > 0 {
                break;
            }
            let length = if is_flat { 1.0 } else { residual_norm / curvature };
            self.max_inverse_curvature = self.max_inverse_curvature.max(length * direction_norm / residual_norm);
            self.step.iter_mut().zip(&self.direction).for_each(|(step, direction)| *step += length * direction);
            self.gradient.iter_mut().zip(&self.product).for_each(|(residual, product)| *residual -= length * product);
            decrease += length * residual_norm / 2.0;
            self.preconditioner.solve(&self.gradient, &mut self.product);
            let next_norm = compute_dot(&self.gradient, &self.product);
            let is_resolved = !is_first_step && next_norm * self.max_inverse_curvature <= 0.3 * tolerance;
            if is_flat || is_resolved || next_norm <= norm_reduction * initial_norm {
                break;
            }
            let momentum = next_norm / residual_norm;
            let pairs = self.direction.iter_mut().zip(&self.product);
            pairs.for_each(|(direction, residual)| *direction = residual + momentum * *direction);
            (residual_norm, direction_norm) = (next_norm, next_norm + momentum * momentum * direction_norm);
        }
        Ok(Some(StepEstimate { decrease, norm: self.compute_step_norm(&self.step) }))
    }

    /// Backtracks along the step. Returns false, with the coefficients unchanged, if no length is acceptable.
    fn run_line_search(&mut self, estimate: StepEstimate) -> Result<bool> {
        let objective = self.objective;
        let updates_moments = estimate.decrease > MIN_DECREASE_FOR_MOMENTS * objective || estimate.norm > 0.5;
        // `direction` holds the starting point.
        std::mem::swap(&mut self.coefficients, &mut self.direction);
        for length in self.line_search.list_lengths(estimate) {
            let terms = self.direction.iter().zip(&self.step);
            self.coefficients.iter_mut().zip(terms).for_each(|(value, (start, step))| *value = start - length * step);
            self.evaluate_objective(updates_moments)?;
            if self.line_search.accept_step(estimate, length, objective, self.objective) {
                return Ok(true);
            }
        }
        std::mem::swap(&mut self.coefficients, &mut self.direction);
        Ok(false)
    }

    fn minimize_objective(&mut self, options: &SolverOptions, losses: &mut Vec<f64>) -> Result<TerminationReason> {
        losses.push(self.objective);
        loop {
            if options.c.is_infinite() && self.objective < SEPARABLE_LOSS {
                return Ok(TerminationReason::Separable);
            }
            let Some(estimate) = self.compute_step(losses.len() == 1)? else { return Ok(TerminationReason::Converged) };
            let is_converged = self.criterion.record_step(estimate, self.objective);
            let is_at_limit = losses.len() > options.max_iterations;
            if is_at_limit || !self.run_line_search(estimate)? {
                return Ok(TerminationReason::from_early_stop(is_converged, is_at_limit));
            }
            losses.push(self.objective);
            self.context.increment_progress();
            if is_converged {
                return Ok(TerminationReason::Converged);
            }
        }
    }
}

pub(super) fn fit_newton_cg(
    matrix: &MatrixView,
    targets: &ClassificationTargets,
    options: &SolverOptions,
    context: &ExecutionContext,
) -> Result<SolverResult> {
    let compute_max_scale = |total_weight| Some(options.compute_max_scale(total_weight));
    let design = SparseDesign::new(matrix, targets, SparseLayout::Rows, options.fit_intercept, compute_max_scale)?;
    let (max_scale, output_count) = (options.compute_max_scale(design.total_weight), design.output_count);
    let make_coefficients = |warm_start| -> Result<Vec<f64>> {
        let mut coefficients = design.make_initial_coefficients(warm_start)?;
        coefficients.chunks_exact_mut(output_count).filter(|row| row.len() > 1).for_each(subtract_mean);
        Ok(coefficients)
    };
    let mut output_factors = vec![1.0];
    if output_count > 1 {
        output_factors = design.compute_class_priors()?;
        output_factors.iter_mut().for_each(|prior| *prior = (*prior * output_count as f64).max(1e-6));
    }
    let coefficient_count = (design.feature_count + 1) * output_count;
    let mut solver = NewtonCgSolver {
        design: &design,
        evaluator: SparseLossEvaluator::new(&design, LossKind::Exact, output_count, context)?,
        preconditioner: DiagonalPreconditioner {
            moments: try_collect(repeat_n(FeatureMoments::default(), design.feature_count + 1))?,
            output_factors,
            penalties: try_collect(design.scalings.iter().map(|scaling| (scaling.scale / max_scale).powi(2)))?,
            has_intercept: options.fit_intercept,
        },
        criterion: StoppingCriterion::new(options),
        coefficients: make_coefficients(options.initial_coefficients)?,
        objective: 0.0,
        line_search: LineSearchRule::default(),
        gradient: try_new_zeroed(coefficient_count)?,
        step: try_new_zeroed(coefficient_count)?,
        direction: try_new_zeroed(coefficient_count)?,
        product: try_new_zeroed(coefficient_count)?,
        max_inverse_curvature: 1.0,
        context,
    };
    solver.evaluate_objective(true)?;
    if options.initial_coefficients.is_some() && !is_useful_warm_start(solver.objective, design.class_count) {
        solver.coefficients = make_coefficients(None)?;
        solver.evaluate_objective(true)?;
    }
    let mut losses = Vec::new();
    let termination_reason = solver.minimize_objective(options, &mut losses)?;
    let coefficients = std::mem::take(&mut solver.coefficients);
    drop(solver);
    let fit = design.into_fit_result(coefficients, losses)?;
    Ok(SolverResult { fit, algorithm: Algorithm::NewtonCg, termination_reason })
}
