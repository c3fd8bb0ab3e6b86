//! Full-batch gradient descent with a fixed learning rate, without regularization or feature scaling.

use std::iter::repeat_n;

use super::design_matrix::{DesignMatrix, FeatureScaling};
use super::fit_result::FitResult;
use super::initialization::scale_coefficients;
use super::loss::{LossEvaluator, LossKind};
use super::sparse_design::{SparseDesign, transpose_matrix};
use super::sparse_loss::SparseLossEvaluator;
use crate::Result;
use crate::data::{ClassificationTargets, MatrixView, SparseLayout};
use crate::memory::{try_collect, try_new_zeroed};
use crate::parallel::ExecutionContext;

#[derive(Debug, Clone, Copy)]
pub struct GradientDescentOptions<'a> {
    pub fit_intercept: bool,
    pub learning_rate: f64,
    pub epoch_count: usize,
    /// A warm start, in the layout of `LinearModel::coefficients`.
    pub initial_coefficients: Option<&'a [f64]>,
}

/// Returns the loss before each epoch.
fn run_epochs(
    coefficients: &mut [f64],
    options: &GradientDescentOptions,
    context: &ExecutionContext,
    mut compute_loss_and_gradient: impl FnMut(&[f64], &mut [f64]) -> Result<f64>,
) -> Result<Vec<f64>> {
    let mut gradient: Vec<f64> = try_new_zeroed(coefficients.len())?;
    let mut losses = Vec::new();
    for _ in 0..options.epoch_count {
        losses.push(compute_loss_and_gradient(coefficients, &mut gradient)?);
        for (coefficient, derivative) in coefficients.iter_mut().zip(&gradient) {
            *coefficient -= options.learning_rate * derivative;
        }
        context.increment_progress();
    }
    Ok(losses)
}

pub fn fit_gradient_descent(
    matrix: &MatrixView,
    targets: &ClassificationTargets,
    options: &GradientDescentOptions,
    context: &ExecutionContext,
) -> Result<FitResult> {
    let (class_count, feature_count) = (targets.class_count, matrix.feature_count());
    // Sparse data always has the column of intercepts, whose gradient is 0 without `fit_intercept`.
    let has_intercept_column = options.fit_intercept || matrix.is_sparse();
    let column_count = feature_count + usize::from(has_intercept_column);
    let scalings = try_collect(repeat_n(FeatureScaling::IDENTITY, feature_count))?;
    // Binary problems are trained with two outputs too: one output would halve the effective learning rate.
    let mut coefficients: Vec<f64> = try_new_zeroed(class_count * column_count)?;
    if let Some(warm_start) = options.initial_coefficients {
        let rows = scale_coefficients(warm_start, &scalings, class_count, has_intercept_column)?;
        let first_output_offset = coefficients.len() - rows.len();
        coefficients[first_output_offset..].copy_from_slice(&rows);
    }
    let (losses, feature_means);
    if matrix.is_sparse() {
        let design = SparseDesign::new(matrix, targets, SparseLayout::Rows, options.fit_intercept, |_| None)?;
        let mut evaluator = SparseLossEvaluator::new(&design, LossKind::EpsilonSmoothed, class_count, context)?;
        let mut feature_major = transpose_matrix(&coefficients, column_count)?;
        losses = run_epochs(&mut feature_major, options, context, |coefficients, gradient| {
            evaluator.compute_loss_and_gradient(coefficients, gradient, None, context)
        })?;
        (coefficients, feature_means) = (transpose_matrix(&feature_major, class_count)?, design.feature_means);
    } else {
        let design = DesignMatrix::new(matrix, targets, options.fit_intercept, context)?;
        let mut evaluator = LossEvaluator::new(&design, LossKind::EpsilonSmoothed, coefficients.len(), context)?;
        losses = run_epochs(&mut coefficients, options, context, |coefficients, gradient| {
            evaluator.compute_loss_and_gradient(coefficients, gradient, context)
        })?;
        feature_means = design.compute_feature_means()?;
    }
    if class_count == 2 {
        let (negative_row, positive_row) = coefficients.split_at(column_count);
        coefficients =
            try_collect(positive_row.iter().zip(negative_row).map(|(positive, negative)| positive - negative))?;
    }
    FitResult::new(column_count, &scalings, &coefficients, losses, feature_means)
}
