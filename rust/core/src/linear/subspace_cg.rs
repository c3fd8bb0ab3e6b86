//! Preconditioned conjugate gradients on the nonzero coefficients, where the L1 penalty is linear.

use super::linalg::compute_dot;
use super::quadratic_model::QuadraticModel;
use crate::Result;
use crate::memory::{try_collect, try_new_zeroed};
use crate::parallel::ExecutionContext;

const MAX_ITERATIONS: usize = 200;
/// The solver stops when the estimated remaining decrease is below this fraction of the decrease so far.
const MIN_REMAINING_FRACTION: f64 = 0.01;

pub(super) struct SubspaceSolver {
    /// Scratch space with one column per output.
    pub logit_direction: Vec<f64>,
    row_means: Vec<f64>,
    row_products: Vec<f64>,
    /// The largest inverse Rayleigh quotient of the preconditioned Hessian so far.
    max_inverse_curvature: f64,
}

/// Multiplies by the inverse of the diagonal Hessian of the centered features.
fn apply_preconditioner(model: &QuadraticModel, values: &[f64], vector: &[f64], result: &mut [f64]) {
    let mut start = 0;
    for block in model.blocks {
        let end = start + block.coordinates.len();
        result[end] = vector[end] / block.intercept_curvature;
        for (index, coordinate) in (start..).zip(&block.coordinates) {
            let quotient =
                (vector[index] - coordinate.center * vector[end]) / (coordinate.curvature + coordinate.penalty.l2);
            result[index] = if values[index] == 0.0 { 0.0 } else { quotient };
            result[end] -= coordinate.center * result[index];
        }
        start = end + 1;
    }
}

/// The amount by which the L1 penalty after `step` exceeds its linear model.
fn compute_crossing_penalty(model: &QuadraticModel, values: &[f64], step: &[f64]) -> f64 {
    let terms = model.iter_coordinates().zip(values.iter().zip(step)).map(|(coordinate, (value, change))| {
        coordinate.map_or(0.0, |coordinate| coordinate.penalty.l1 * (-value.signum() * (value + change)).max(0.0))
    });
    2.0 * terms.sum::<f64>()
}

impl SubspaceSolver {
    pub fn new(height: usize, output_count: usize) -> Result<Self> {
        Ok(Self {
            logit_direction: try_new_zeroed(height * output_count)?,
            row_means: try_new_zeroed(height)?,
            row_products: try_new_zeroed(height)?,
            max_inverse_curvature: 1.0,
        })
    }

    /// Writes the loss's Hessian times a vector, given that vector's `logit_changes`, or else `logit_direction`.
    fn multiply_hessian(
        &mut self,
        model: &QuadraticModel,
        values: &[f64],
        logit_changes: Option<&[f64]>,
        product: &mut [f64],
    ) {
        let (logit_changes, mut start) = (logit_changes.unwrap_or(&self.logit_direction), 0);
        model.compute_row_means(logit_changes, &mut self.row_means);
        product.fill(0.0);
        for (output, block) in model.blocks.iter().enumerate() {
            model.multiply_hessian(output, logit_changes, &self.row_means, &mut self.row_products);
            for (index, coordinate) in (start..).zip(&block.coordinates).filter(|&(index, _)| values[index] != 0.0) {
                product[index] = model.design.vectors.get_vector(coordinate.feature).compute_dot(&self.row_products);
            }
            start += block.coordinates.len() + 1;
            if model.design.has_intercept {
                product[start - 1] = self.row_products.iter().sum();
            }
        }
    }

    /// Returns the negative gradient of the penalized model on the support.
    fn compute_residual(&mut self, model: &QuadraticModel, values: &[f64], logit_changes: &[f64]) -> Result<Vec<f64>> {
        let mut residual: Vec<f64> = try_new_zeroed(values.len())?;
        self.multiply_hessian(model, values, Some(logit_changes), &mut residual);
        let terms = model.iter_coordinates().zip(model.iter_derivatives()).zip(values);
        for (element, ((coordinate, derivative), &value)) in residual.iter_mut().zip(terms) {
            *element = match coordinate.map(|coordinate| coordinate.penalty) {
                Some(penalty) if value != 0.0 => {
                    -(*element + derivative + penalty.l1 * value.signum() + penalty.l2 * value)
                }
                None if model.design.has_intercept => -(*element + derivative),
                _ => 0.0,
            };
        }
        Ok(residual)
    }

    /// Returns a step from `values` toward the minimum on their support, to within a decrease of about `accuracy`.
    /// It stops early when sign changes cancel the gain.
    pub fn compute_step(
        &mut self,
        model: &QuadraticModel,
        values: &[f64],
        logit_changes: &[f64],
        accuracy: f64,
        context: &ExecutionContext,
    ) -> Result<Vec<f64>> {
        let mut residual = self.compute_residual(model, values, logit_changes)?;
        let mut step: Vec<f64> = try_new_zeroed(values.len())?;
        let mut product: Vec<f64> = try_new_zeroed(values.len())?;
        apply_preconditioner(model, values, &residual, &mut product);
        let mut direction = try_collect(product.iter().copied())?;
        // Both norms are squared, and in the metric of the preconditioner.
        let mut residual_norm = compute_dot(&residual, &direction);
        let (mut direction_norm, mut decrease, mut net_decrease) = (residual_norm, 0.0, 0.0);
        for _ in 0..MAX_ITERATIONS {
            context.check_interrupt()?;
            model.multiply_design(&direction, &mut self.logit_direction);
            self.multiply_hessian(model, values, None, &mut product);
            for ((element, coordinate), change) in product.iter_mut().zip(model.iter_coordinates()).zip(&direction) {
                *element += coordinate.map_or(0.0, |coordinate| coordinate.penalty.l2 * change);
            }
            let curvature = compute_dot(&direction, &product);
            if curvature.is_nan() || curvature <= 1e-12 * direction_norm {
                break;
            }
            let length = residual_norm / curvature;
            step.iter_mut().zip(&direction).for_each(|(step, direction)| *step += length * direction);
            decrease += length * residual_norm / 2.0;
            let next_net_decrease = decrease - compute_crossing_penalty(model, values, &step);
            self.max_inverse_curvature = self.max_inverse_curvature.max(direction_norm / curvature);
            if next_net_decrease < net_decrease {
                break;
            }
            net_decrease = next_net_decrease;
            residual.iter_mut().zip(&product).for_each(|(residual, product)| *residual -= length * product);
            apply_preconditioner(model, values, &residual, &mut product);
            let next_norm = compute_dot(&residual, &product);
            if next_norm * self.max_inverse_curvature <= accuracy.max(MIN_REMAINING_FRACTION * decrease) {
                break;
            }
            let momentum = next_norm / residual_norm;
            direction
                .iter_mut()
                .zip(&product)
                .for_each(|(direction, residual)| *direction = residual + momentum * *direction);
            (residual_norm, direction_norm) = (next_norm, next_norm + momentum * momentum * direction_norm);
        }
        Ok(step)
    }
}
