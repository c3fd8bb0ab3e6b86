//! The solver for an L1 or elastic net penalty: proximal Newton iterations on compressed columns.
//!
//! The working set of an iteration is the nonzero coefficients and those that violate the optimality condition.

use std::ops::Range;

use super::coordinate_descent::CoordinateDescent;
use super::initialization::is_useful_warm_start;
use super::linalg::subtract_mean;
use super::loss::{LossKind, TileTargets, compute_tile_residuals};
use super::penalty::{LineObjective, Penalty};
use super::quadratic_model::{Coordinate, OutputBlock, QuadraticModel};
use super::solver::{Algorithm, SolverOptions, SolverResult, TerminationReason};
use super::sparse_design::SparseDesign;
use super::stopping::{LineSearchRule, StepEstimate, StoppingCriterion};
use super::subspace_cg::SubspaceSolver;
use crate::Result;
use crate::data::{ClassificationTargets, MatrixView, SparseLayout};
use crate::memory::{try_collect, try_new_zeroed, try_reserve, try_with_capacity};
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, dispatch, simd};

/// A zero coefficient joins the working set if its derivative exceeds this fraction of its L1 penalty.
const WORKING_SET_THRESHOLD: f64 = 0.9;
/// The approximate number of stored values per parallel task.
const VALUES_PER_TASK: usize = 1 << 15;

/// Arrays over rows have one column per output, of `height` padded rows.
struct ProximalNewtonSolver<'a> {
    design: &'a SparseDesign<'a>,
    height: usize,
    penalties: Vec<Penalty>,
    feature_ranges: Vec<Range<usize>>,
    /// Feature-major.
    coefficients: Vec<f64>,
    objective: f64,
    line_search: LineSearchRule,
    logits: Vec<f64>,
    logit_changes: Vec<f64>,
    /// One column per class: the weighted residuals after an evaluation, then the probabilities.
    class_values: Vec<f64>,
    hessian_traces: Vec<f64>,
    curvatures: Vec<f64>,
    context: &'a ExecutionContext<'a>,
}

#[simd]
fn compute_residuals<S: Simd>(simd: S, design: &SparseDesign, logits: &mut [f64], traces: &mut [f64]) -> f64 {
    let targets =
        TileTargets { labels: &design.labels, sample_weights: &design.sample_weights, loss_kind: LossKind::Exact };
    compute_tile_residuals(simd, targets, logits, traces)
}

impl ProximalNewtonSolver<'_> {
    fn set_coefficients(&mut self, coefficients: Vec<f64>) {
        let output_count = self.design.output_count;
        for (output, logits) in self.logits.chunks_exact_mut(self.height).enumerate() {
            logits.fill(coefficients[self.design.feature_count * output_count + output]);
            let values = coefficients[output..].iter().step_by(output_count).take(self.design.feature_count);
            for (feature, &value) in values.enumerate().filter(|(_, value)| **value != 0.0) {
                self.design.vectors.get_vector(feature).add_scaled(value, logits);
            }
        }
        self.coefficients = coefficients;
        self.objective = self.evaluate_loss(0.0) + self.compute_penalty();
    }

    /// Returns the loss after a step of this `length` along `logit_changes`.
    fn evaluate_loss(&mut self, length: f64) -> f64 {
        let first_output_offset = self.class_values.len() - self.logits.len();
        let (reference_logits, logits) = self.class_values.split_at_mut(first_output_offset);
        reference_logits.fill(0.0);
        let terms = self.logits.iter().zip(&self.logit_changes);
        logits.iter_mut().zip(terms).for_each(|(logit, (start, change))| *logit = start + length * change);
        dispatch!(self.context.isa.0, simd => {
            compute_residuals(simd, self.design, &mut self.class_values, &mut self.hessian_traces)
        })
    }

    fn compute_penalty(&self) -> f64 {
        let rows = self.coefficients.chunks_exact(self.design.output_count).zip(&self.penalties);
        rows.flat_map(|(row, penalty)| row.iter().map(|&value| penalty.compute_change(0.0, value))).sum()
    }

    fn select_coordinates(
        &self,
        output: usize,
        features: Range<usize>,
        intercept_curvature: f64,
    ) -> Result<Vec<Coordinate>> {
        let residuals = &self.class_values[self.class_values.len() - self.logits.len() + output * self.height..];
        let (curvatures, mut coordinates) = (&self.curvatures[output * self.height..], Vec::new());
        for feature in features {
            let (column, penalty) = (self.design.vectors.get_vector(feature), self.penalties[feature]);
            let initial_value = self.coefficients[feature * self.design.output_count + output];
            let derivative = column.compute_dot(residuals);
            if initial_value != 0.0 || derivative.abs() > WORKING_SET_THRESHOLD * penalty.l1 {
                let (first_moment, second_moment) = column.iter().fold((0.0, 0.0), |(first, second), (row, value)| {
                    (first + curvatures[row] * value, second + curvatures[row] * value * value)
                });
                let center = if self.design.has_intercept { first_moment / intercept_curvature } else { 0.0 };
                let curvature = f64::max(second_moment - center * first_moment, 1e-12 * second_moment) + 1e-100;
                try_reserve(&mut coordinates, 1)?;
                coordinates.push(Coordinate { feature, penalty, initial_value, derivative, curvature, center });
            }
        }
        Ok(coordinates)
    }

    /// Requires the residuals of the current coefficients, and replaces them by probabilities.
    fn select_working_set(&mut self) -> Result<Vec<OutputBlock>> {
        let (design, height) = (self.design, self.height);
        let first_output_offset = self.class_values.len() - self.logits.len();
        if design.output_count == 1 {
            let terms = self.hessian_traces.iter().zip(&design.sample_weights);
            self.curvatures
                .iter_mut()
                .zip(terms)
                .for_each(|(curvature, (trace, weight))| *curvature = trace * weight / 2.0);
        } else {
            let terms = self.class_values.iter().zip(design.sample_weights.iter().cycle());
            for (curvature, (residual, weight)) in self.curvatures.iter_mut().zip(terms) {
                *curvature = residual.abs() * (1.0 - residual.abs() / weight).max(0.0);
            }
        }
        let thread_count = self.context.choose_thread_count(design.vectors.value_count());
        let mut blocks = Vec::new();
        for output in 0..design.output_count {
            let intercept_curvature = self.curvatures[output * height..][..height].iter().sum::<f64>() + 1e-100;
            let parts = self.context.try_map(thread_count, self.feature_ranges.iter(), |(): &mut (), features| {
                self.select_coordinates(output, features.clone(), intercept_curvature)
            })?;
            let mut coordinates = try_with_capacity(parts.iter().map(Vec::len).sum())?;
            coordinates.extend(parts.into_iter().flatten());
            let residuals = &mut self.class_values[first_output_offset + output * height..][..height];
            blocks.push(OutputBlock { coordinates, intercept_derivative: residuals.iter().sum(), intercept_curvature });
            if design.output_count > 1 {
                for (value, (&weight, &label)) in
                    residuals.iter_mut().zip(design.sample_weights.iter().zip(&design.labels))
                {
                    *value = *value / weight.max(f64::MIN_POSITIVE) + f64::from(u8::from(label == output as f64));
                }
            }
        }
        Ok(blocks)
    }

    /// Sets the working set's coefficients to a fraction `length` of the way to `values`. Intercepts are not set.
    fn interpolate_coefficients(&mut self, blocks: &[OutputBlock], values: &[f64], length: f64) {
        let mut values = values.iter();
        for (output, block) in blocks.iter().enumerate() {
            for (coordinate, value) in block.coordinates.iter().zip(&mut values) {
                // This form is exact at both ends, so a full step keeps its zeros.
                self.coefficients[coordinate.feature * blocks.len() + output] =
                    (1.0 - length) * coordinate.initial_value + length * value;
            }
            values.next();
        }
    }

    /// Backtracks toward `values`. Returns false, with the coefficients unchanged, if no length is acceptable.
    fn run_line_search(&mut self, blocks: &[OutputBlock], values: &[f64], estimate: StepEstimate) -> Result<bool> {
        for length in self.line_search.list_lengths(estimate) {
            self.interpolate_coefficients(blocks, values, length);
            let loss = self.evaluate_loss(length);
            let next_objective = loss + self.compute_penalty();
            if self.line_search.accept_step(estimate, length, self.objective, next_objective) {
                self.logits.iter_mut().zip(&self.logit_changes).for_each(|(logit, change)| *logit += length * change);
                let mut end = 0;
                for (intercept, block) in
                    self.coefficients[self.penalties.len() * blocks.len()..].iter_mut().zip(blocks)
                {
                    end += block.coordinates.len() + 1;
                    *intercept += length * values[end - 1];
                }
                self.shift_outputs()?;
                self.objective = loss + self.compute_penalty();
                return Ok(true);
            }
        }
        self.interpolate_coefficients(blocks, values, 0.0);
        Ok(false)
    }

    /// Adds to each feature's coefficients the constant that minimizes their penalty. Softmax is invariant to it, so
    /// coordinate descent moves slowly in that direction.
    fn shift_outputs(&mut self) -> Result<()> {
        if self.design.output_count == 1 {
            return Ok(());
        }
        let mut line = LineObjective::default();
        let rows = self.coefficients.chunks_exact_mut(self.design.output_count).zip(&self.penalties);
        for (row, &penalty) in rows.filter(|(row, _)| row.iter().any(|&value| value != 0.0)) {
            for direction in [1.0, -1.0] {
                line.reset(0.0, 0.0);
                row.iter().try_for_each(|&value| line.add_penalty(penalty, value, direction))?;
                let shift = direction * line.find_minimizer();
                // A shift at the level of rounding error would only destroy exact zeros.
                if row.iter().all(|value| shift.abs() > 1e-12 * value.abs()) {
                    row.iter_mut().for_each(|value| *value += shift);
                }
            }
        }
        subtract_mean(&mut self.coefficients[self.penalties.len() * self.design.output_count..]);
        Ok(())
    }

    fn minimize_objective(&mut self, options: &SolverOptions, losses: &mut Vec<f64>) -> Result<TerminationReason> {
        let mut criterion = StoppingCriterion::new(options);
        let mut subspace_solver = SubspaceSolver::new(self.height, self.design.output_count)?;
        losses.push(self.objective);
        loop {
            let blocks = self.select_working_set()?;
            let model = QuadraticModel {
                design: self.design,
                blocks: &blocks,
                curvatures: &self.curvatures,
                probabilities: &self.class_values,
            };
            let descent = CoordinateDescent::new(model, &mut self.logit_changes)?;
            let (values, estimate) =
                descent.minimize_model(&criterion, self.objective, &mut subspace_solver, self.context)?;
            let is_converged = criterion.record_step(estimate, self.objective);
            let is_at_limit = losses.len() > options.max_iterations;
            if is_at_limit || !self.run_line_search(&blocks, &values, estimate)? {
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

/// Splits the features into ranges of similar numbers of stored values.
fn partition_features(design: &SparseDesign) -> Vec<Range<usize>> {
    let (mut ranges, mut start, mut value_count) = (Vec::new(), 0, 0);
    for feature in 0..design.feature_count {
        value_count += design.vectors.get_vector(feature).values.len() + 4;
        if value_count >= VALUES_PER_TASK || feature + 1 == design.feature_count {
            ranges.push(start..feature + 1);
            (start, value_count) = (feature + 1, 0);
        }
    }
    ranges
}

pub(super) fn fit_proximal_newton(
    matrix: &MatrixView,
    targets: &ClassificationTargets,
    options: &SolverOptions,
    context: &ExecutionContext,
) -> Result<SolverResult> {
    let compute_max_scale = |total_weight| Some(options.compute_max_scale(total_weight));
    let design = SparseDesign::new(matrix, targets, SparseLayout::Columns, options.fit_intercept, compute_max_scale)?;
    let (max_scale, height) = (options.compute_max_scale(design.total_weight), design.labels.len());
    let penalties = design.scalings.iter().map(|scaling| Penalty {
        l1: options.l1_ratio * scaling.scale / max_scale / max_scale,
        l2: (1.0 - options.l1_ratio) * (scaling.scale / max_scale).powi(2),
    });
    let mut solver = ProximalNewtonSolver {
        design: &design,
        height,
        penalties: try_collect(penalties)?,
        feature_ranges: partition_features(&design),
        coefficients: Vec::new(),
        objective: 0.0,
        line_search: LineSearchRule::default(),
        logits: try_new_zeroed(design.output_count * height)?,
        logit_changes: try_new_zeroed(design.output_count * height)?,
        class_values: try_new_zeroed(design.class_count * height)?,
        hessian_traces: try_new_zeroed(height)?,
        curvatures: try_new_zeroed(design.output_count * height)?,
        context,
    };
    solver.set_coefficients(design.make_initial_coefficients(options.initial_coefficients)?);
    if options.initial_coefficients.is_some() && !is_useful_warm_start(solver.objective, design.class_count) {
        solver.set_coefficients(design.make_initial_coefficients(None)?);
    }
    let mut losses = Vec::new();
    let termination_reason = solver.minimize_objective(options, &mut losses)?;
    let coefficients = std::mem::take(&mut solver.coefficients);
    drop(solver);
    let fit = design.into_fit_result(coefficients, losses)?;
    Ok(SolverResult { fit, algorithm: Algorithm::ProximalNewton, termination_reason })
}
