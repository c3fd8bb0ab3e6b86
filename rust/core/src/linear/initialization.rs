//! The starting point of a solver. Coefficients have one row per output, with the intercept last if there is one.

use std::iter::repeat_n;

use super::design_matrix::FeatureScaling;
use crate::Result;
use crate::error::check_length;
use crate::memory::{try_collect, try_with_capacity};
use crate::sum::CompensatedSum;

pub(super) fn count_outputs(class_count: usize) -> usize {
    if class_count == 2 { 1 } else { class_count }
}

/// `sample_weights` sum to 1.
pub(super) fn compute_class_priors(labels: &[f64], sample_weights: &[f64], class_count: usize) -> Result<Vec<f64>> {
    let mut priors = try_collect(repeat_n(1e-300_f64, class_count))?;
    labels.iter().zip(sample_weights).for_each(|(&label, weight)| priors[label as usize] += weight);
    Ok(priors)
}

/// The log odds of each output against class 0: the optimal intercepts while the other coefficients are 0.
pub(super) fn compute_prior_logits(priors: &[f64]) -> impl ExactSizeIterator<Item = f64> {
    priors[priors.len() - count_outputs(priors.len())..].iter().map(|prior| prior.ln() - priors[0].ln())
}

/// Whether `objective` is at most that of all-zero coefficients. False for NaN.
pub(super) fn is_useful_warm_start(objective: f64, class_count: usize) -> bool {
    objective <= (class_count as f64).ln()
}

/// Converts the coefficients of a `LinearModel` to those of the scaled features: the inverse of `FitResult::new`.
pub(super) fn scale_coefficients(
    coefficients: &[f64],
    scalings: &[FeatureScaling],
    class_count: usize,
    has_intercept: bool,
) -> Result<Vec<f64>> {
    check_length("initial coefficients", count_outputs(class_count) * (scalings.len() + 1), coefficients.len())?;
    let mut scaled = try_with_capacity(coefficients.len())?;
    for row in coefficients.chunks(scalings.len() + 1) {
        let pairs = row.iter().zip(scalings);
        scaled.extend(pairs.clone().map(|(coefficient, scaling)| coefficient / scaling.scale));
        let offset = CompensatedSum::sum_terms(pairs.map(|(coefficient, scaling)| coefficient * scaling.center));
        scaled.extend(has_intercept.then_some(row[scalings.len()] + offset));
    }
    Ok(scaled)
}
