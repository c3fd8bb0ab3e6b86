//! The result of a fit, converted back to the scale of the input features.

use super::design_matrix::FeatureScaling;
use super::model::LinearModel;
use crate::Result;
use crate::memory::try_with_capacity;
use crate::sum::CompensatedSum;

pub struct FitResult {
    pub model: LinearModel,
    /// The objective before each iteration. Except for gradient descent, it also has the objective after the last one.
    pub losses: Vec<f64>,
    /// The weighted mean of each feature.
    pub feature_means: Vec<f64>,
}

impl FitResult {
    /// `scaled_coefficients` has `column_count` values per output, for features transformed by `scalings`.
    pub(super) fn new(
        column_count: usize,
        scalings: &[FeatureScaling],
        scaled_coefficients: &[f64],
        losses: Vec<f64>,
        feature_means: Vec<f64>,
    ) -> Result<Self> {
        let feature_count = scalings.len();
        let output_count = scaled_coefficients.len() / column_count;
        let mut coefficients = try_with_capacity(output_count * (feature_count + 1))?;
        for scaled_row in scaled_coefficients.chunks(column_count) {
            let row = scaled_row.iter().zip(scalings).map(|(coefficient, scaling)| coefficient * scaling.scale);
            let offset = CompensatedSum::sum_terms(
                row.clone().zip(scalings).map(|(coefficient, scaling)| coefficient * scaling.center),
            );
            coefficients.extend(row);
            coefficients.push(scaled_row.get(feature_count).map_or(0.0, |intercept| intercept - offset));
        }
        let model = LinearModel { coefficients, feature_count };
        Ok(Self { model, losses, feature_means })
    }
}
