//! Minimizes the penalized quadratic model of one proximal Newton iteration over a working set.
//!
//! The method is cyclic coordinate descent with Anderson extrapolation. Each update also moves the intercept to its
//! optimum, which is equivalent to centering the feature and takes constant time.

use faer::linalg::solvers::Solve;
use faer::{Mat, Side};

use super::linalg::compute_dot;
use super::penalty::LineObjective;
use super::quadratic_model::QuadraticModel;
use super::stopping::{StepEstimate, StoppingCriterion};
use super::subspace_cg::SubspaceSolver;
use crate::Result;
use crate::memory::{try_collect, try_new_zeroed};
use crate::parallel::ExecutionContext;

/// The number of sweeps per extrapolation.
const HISTORY_SIZE: usize = 4;
const MAX_SWEEPS: usize = 1000;
/// Up to this many nonzero values, conjugate gradients on the support replace the extrapolation. A larger support is
/// often singular and changes constantly, and extrapolation then needs fewer passes.
const MAX_SUBSPACE_SIZE: usize = 100;
/// The solver stops when a sweep contributes less than this fraction of the total decrease.
const MIN_SWEEP_FRACTION: f64 = 0.005;

pub(super) struct CoordinateDescent<'a> {
    model: QuadraticModel<'a>,
    /// For each block: the value of each coordinate, then the change of the intercept.
    values: Vec<f64>,
    /// The change of the logits that `values` causes.
    logit_changes: &'a mut [f64],
    /// Each row's mean of `logit_changes` under its probabilities. Zero with one output.
    mean_changes: Vec<f64>,
    /// One output's column of the Hessian times `logit_changes`, during and before its sweep.
    residuals: Vec<f64>,
    initial_residuals: Vec<f64>,
}

impl<'a> CoordinateDescent<'a> {
    pub fn new(model: QuadraticModel<'a>, logit_changes: &'a mut [f64]) -> Result<Self> {
        let mut values: Vec<f64> = try_new_zeroed(model.iter_coordinates().count())?;
        for (value, coordinate) in values.iter_mut().zip(model.iter_coordinates()) {
            *value = coordinate.map_or(0.0, |coordinate| coordinate.initial_value);
        }
        logit_changes.fill(0.0);
        Ok(Self {
            values,
            logit_changes,
            mean_changes: try_new_zeroed(model.height())?,
            residuals: try_new_zeroed(model.height())?,
            initial_residuals: try_new_zeroed(model.height())?,
            model,
        })
    }

    /// Updates each coordinate once, and returns the decrease of the model.
    fn run_sweep(&mut self, context: &ExecutionContext) -> Result<f64> {
        let Self { model, logit_changes, mean_changes, residuals, initial_residuals, .. } = self;
        let (height, mut remaining_values, mut decrease) = (model.height(), self.values.as_mut_slice(), 0.0);
        for (output, block) in model.blocks.iter().enumerate() {
            context.check_interrupt()?;
            let values = remaining_values.split_off_mut(..=block.coordinates.len()).expect("a value per coordinate");
            let curvatures = &model.curvatures[output * height..][..height];
            model.multiply_hessian(output, logit_changes, mean_changes, initial_residuals);
            residuals.copy_from_slice(initial_residuals);
            // `residuals` omits this change until the end of the block.
            let mut intercept_change = 0.0;
            if model.design.has_intercept {
                intercept_change =
                    -(block.intercept_derivative + residuals.iter().sum::<f64>()) / block.intercept_curvature;
                decrease += block.intercept_curvature * intercept_change * intercept_change / 2.0;
            }
            for (coordinate, value) in block.coordinates.iter().zip(&mut *values) {
                let column = model.design.vectors.get_vector(coordinate.feature);
                let intercept_term = intercept_change * coordinate.center * block.intercept_curvature;
                let derivative = coordinate.derivative + column.compute_dot(residuals) + intercept_term;
                let next_value = coordinate.penalty.minimize_coordinate(*value, derivative, coordinate.curvature);
                let change = next_value - *value;
                if change != 0.0 {
                    column.add_weighted(change, curvatures, residuals);
                    intercept_change -= change * coordinate.center;
                    decrease -= change * (derivative + coordinate.curvature * change / 2.0)
                        + coordinate.penalty.compute_change(*value, next_value);
                    *value = next_value;
                }
            }
            values[block.coordinates.len()] += intercept_change;

            // Recovering the logits here saves a second scatter for each update. A row without curvature is inert.
            let terms = initial_residuals.iter().zip(curvatures);
            for (residual, (initial, curvature)) in residuals.iter_mut().zip(terms) {
                *residual = (*residual - initial) / curvature.max(f64::MIN_POSITIVE) + intercept_change;
            }
            logit_changes[output * height..].iter_mut().zip(&*residuals).for_each(|(total, change)| *total += change);
            if model.blocks.len() > 1 {
                let terms = residuals.iter().zip(&model.probabilities[output * height..]);
                mean_changes
                    .iter_mut()
                    .zip(terms)
                    .for_each(|(mean, (change, probability))| *mean += change * probability);
            }
        }
        Ok(decrease)
    }

    /// Returns the direction from the current values to the Anderson extrapolation of the last sweeps' `changes`.
    fn compute_extrapolation(&self, changes: &[Vec<f64>]) -> Result<Option<Vec<f64>>> {
        let mut gram = Mat::<f64>::zeros(HISTORY_SIZE, HISTORY_SIZE);
        let mut weighted: Vec<f64> = try_new_zeroed(self.values.len())?;
        for (row, row_changes) in changes.iter().enumerate() {
            for ((weighted, change), coordinate) in
                weighted.iter_mut().zip(row_changes).zip(self.model.iter_coordinates())
            {
                *weighted =
                    coordinate.map_or(0.0, |coordinate| (coordinate.curvature + coordinate.penalty.l2) * change);
            }
            (0..=row).for_each(|column| gram[(row, column)] = compute_dot(&weighted, &changes[column]));
            gram[(row, row)] *= 1.0 + 1e-12;
        }
        let Ok(factor) = gram.llt(Side::Lower) else { return Ok(None) };
        let weights = factor.solve(Mat::<f64>::ones(HISTORY_SIZE, 1));
        let (mut direction, mut cumulative_weight, total_weight) = (weighted, 0.0, weights.sum());
        direction.fill(0.0);
        for (index, sweep_changes) in changes.iter().enumerate().skip(1) {
            cumulative_weight += weights[(index - 1, 0)] / total_weight;
            direction.iter_mut().zip(sweep_changes).for_each(|(sum, change)| *sum -= cumulative_weight * change);
        }
        // A coordinate at zero stays there, and the intercept takes over its mean effect.
        let mut intercept_offset = 0.0;
        for ((change, &value), coordinate) in direction.iter_mut().zip(&self.values).zip(self.model.iter_coordinates())
        {
            match coordinate {
                Some(coordinate) if value == 0.0 => intercept_offset += std::mem::take(change) * coordinate.center,
                Some(_) => {}
                None => *change += std::mem::take(&mut intercept_offset),
            }
        }
        Ok(Some(direction))
    }

    /// Moves to the exact minimum along `direction`, and returns the decrease of the model.
    fn minimize_along(&mut self, direction: &[f64], logit_direction: &mut [f64]) -> Result<f64> {
        let (model, height) = (&self.model, self.model.height());
        model.multiply_design(direction, logit_direction);
        model.compute_row_means(logit_direction, &mut self.initial_residuals);
        let mut slope: f64 =
            model.iter_derivatives().zip(direction).map(|(derivative, change)| derivative * change).sum();
        let mut curvature = 0.0;
        for output in 0..model.blocks.len() {
            model.multiply_hessian(output, logit_direction, &self.initial_residuals, &mut self.residuals);
            slope += compute_dot(&self.residuals, &self.logit_changes[output * height..][..height]);
            curvature += compute_dot(&self.residuals, &logit_direction[output * height..][..height]);
        }
        let mut line = LineObjective::default();
        line.reset(slope, curvature);
        for ((coordinate, &value), &change) in model.iter_coordinates().zip(&self.values).zip(direction) {
            coordinate.map_or(Ok(()), |coordinate| line.add_penalty(coordinate.penalty, value, change))?;
        }
        let length = line.find_minimizer();
        let mut decrease = -length * (slope + length * curvature / 2.0);
        for ((coordinate, value), change) in model.iter_coordinates().zip(&mut self.values).zip(direction) {
            let start = std::mem::replace(value, *value + length * change);
            decrease -= coordinate.map_or(0.0, |coordinate| coordinate.penalty.compute_change(start, *value));
        }
        self.logit_changes.iter_mut().zip(&*logit_direction).for_each(|(total, change)| *total += length * change);
        model.compute_row_means(self.logit_changes, &mut self.mean_changes);
        Ok(decrease)
    }

    fn compute_step_norm(&self) -> f64 {
        let pairs = self.model.iter_coordinates().zip(&self.values);
        pairs.filter_map(|(coordinate, value)| Some((coordinate?, value))).fold(0.0, |norm, (coordinate, value)| {
            norm.max((value - coordinate.initial_value).abs() * self.model.design.max_deviations[coordinate.feature])
        })
    }

    /// Returns the final values, and leaves their exact effect in `logit_changes`.
    pub fn minimize_model(
        mut self,
        criterion: &StoppingCriterion,
        objective: f64,
        subspace_solver: &mut SubspaceSolver,
        context: &ExecutionContext,
    ) -> Result<(Vec<f64>, StepEstimate)> {
        let (mut changes, mut decrease) = (Vec::new(), 0.0);
        let mut has_subspace_step = false;
        for _ in 0..MAX_SWEEPS {
            let mut sweep_changes = try_collect(self.values.iter().copied())?;
            let sweep_decrease = self.run_sweep(context)?;
            decrease += sweep_decrease;
            let tolerance = objective * criterion.get_tolerance(self.compute_step_norm());
            let is_solved = sweep_decrease <= MIN_SWEEP_FRACTION * decrease.max(tolerance);
            let prefers_subspace_step = self.values.iter().filter(|&&value| value != 0.0).count() <= MAX_SUBSPACE_SIZE;
            // On an ill-conditioned problem, a small decrease per sweep does not show convergence.
            let needs_verification = decrease <= tolerance && prefers_subspace_step && !has_subspace_step;
            if is_solved && !needs_verification {
                break;
            }
            sweep_changes.iter_mut().zip(&self.values).for_each(|(change, value)| *change = value - *change);
            changes.push(sweep_changes);
            if changes.len() < HISTORY_SIZE && !is_solved {
                continue;
            }
            let direction = if prefers_subspace_step {
                has_subspace_step = true;
                let accuracy = tolerance.max(MIN_SWEEP_FRACTION * decrease);
                Some(subspace_solver.compute_step(&self.model, &self.values, self.logit_changes, accuracy, context)?)
            } else {
                self.compute_extrapolation(&changes)?
            };
            if let Some(direction) = direction.filter(|direction| direction.iter().all(|change| change.is_finite())) {
                decrease += self.minimize_along(&direction, &mut subspace_solver.logit_direction)?;
            }
            changes.clear();
        }
        let mut step = try_collect(self.values.iter().copied())?;
        for (change, coordinate) in step.iter_mut().zip(self.model.iter_coordinates()) {
            *change -= coordinate.map_or(0.0, |coordinate| coordinate.initial_value);
        }
        self.model.multiply_design(&step, self.logit_changes);
        let estimate = StepEstimate { decrease, norm: self.compute_step_norm() };
        Ok((self.values, estimate))
    }
}
