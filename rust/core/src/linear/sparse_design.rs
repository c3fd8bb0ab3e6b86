//! The training data in compressed rows or columns. The caller's values are copied only if they need rescaling.
//!
//! The solvers on this type store coefficients *feature-major*: one row per feature, then a row of intercepts.

use std::borrow::Cow;
use std::iter::repeat_n;

use super::design_matrix::{FeatureScaling, FeatureStats, check_training_data, normalize_weights};
use super::fit_result::FitResult;
use super::initialization::{compute_class_priors, compute_prior_logits, count_outputs, scale_coefficients};
use super::kernels::ROW_ALIGNMENT;
use super::sparse_vector::SparseVector;
use crate::data::{ClassificationTargets, MatrixView, SparseLayout};
use crate::memory::{try_collect, try_new_zeroed, try_resize, try_with_capacity};
use crate::{Error, Result};

/// The squares of larger values, or of their reciprocals, could leave the range of `f64` in a solver.
const MAX_UNSCALED_MAGNITUDE: f64 = 1e30;
/// A feature whose mean exceeds this multiple of its range is centered, to avoid cancellation in its variance.
const MAX_UNCENTERED_OFFSET: f64 = 1e3;

pub(super) struct CompressedVectors<'a> {
    offsets: Cow<'a, [usize]>,
    indices: Cow<'a, [u32]>,
    values: Cow<'a, [f64]>,
    layout: SparseLayout,
}

impl<'a> CompressedVectors<'a> {
    pub fn new(matrix: &'a MatrixView, layout: SparseLayout) -> Result<Self> {
        let compressed = match layout {
            SparseLayout::Rows => matrix.to_compressed_rows()?,
            SparseLayout::Columns => matrix.to_compressed_columns()?,
        };
        Ok(Self { offsets: compressed.offsets, indices: compressed.indices, values: compressed.values, layout })
    }

    #[inline(always)]
    pub fn get_vector(&self, index: usize) -> SparseVector<'_> {
        let range = self.offsets[index]..self.offsets[index + 1];
        SparseVector { indices: &self.indices[range.clone()], values: &self.values[range] }
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    /// Passes the row, the feature and the value of each stored entry.
    #[inline(always)]
    fn for_each_entry(&self, mut visit_entry: impl FnMut(usize, usize, f64)) {
        for outer in 0..self.offsets.len() - 1 {
            let vector = self.get_vector(outer);
            match self.layout {
                SparseLayout::Rows => vector.iter().for_each(|(feature, value)| visit_entry(outer, feature, value)),
                SparseLayout::Columns => vector.iter().for_each(|(row, value)| visit_entry(row, outer, value)),
            }
        }
    }

    fn map_entries(&mut self, map_entry: impl Fn(usize, usize, f64) -> f64) -> Result<()> {
        let mut values = try_with_capacity(self.values.len())?;
        self.for_each_entry(|row, feature, value| values.push(map_entry(row, feature, value)));
        self.values = Cow::Owned(values);
        Ok(())
    }
}

pub(super) struct SparseDesign<'a> {
    pub vectors: CompressedVectors<'a>,
    /// Includes the rows of weight 0.
    pub row_count: usize,
    pub feature_count: usize,
    pub class_count: usize,
    pub output_count: usize,
    pub has_intercept: bool,
    /// Class indices, padded to a multiple of [`ROW_ALIGNMENT`].
    pub labels: Vec<f64>,
    /// Normalized to sum to 1, and padded with zeros.
    pub sample_weights: Vec<f64>,
    /// The sum of the sample weights before normalization.
    pub total_weight: f64,
    pub scalings: Vec<FeatureScaling>,
    /// For each scaled feature, a bound on its distance from its mean, or from 0 without an intercept.
    pub max_deviations: Vec<f64>,
    pub feature_means: Vec<f64>,
}

impl<'a> SparseDesign<'a> {
    /// `compute_max_scale` receives the total weight. If it returns `None`, no feature is centered or scaled.
    pub fn new(
        matrix: &'a MatrixView,
        targets: &ClassificationTargets,
        layout: SparseLayout,
        has_intercept: bool,
        compute_max_scale: impl FnOnce(f64) -> Option<f64>,
    ) -> Result<Self> {
        check_training_data(matrix, targets)?;
        let (row_count, feature_count) = (matrix.row_count(), matrix.feature_count());
        let mut vectors = CompressedVectors::new(matrix, layout)?;
        let mut sample_weights = try_collect((0..row_count).map(|row| targets.get_weight(row)))?;
        let total_weight = normalize_weights(&mut sample_weights, targets.weights.is_some());
        let mut labels = try_collect(targets.labels.iter().map(|&label| f64::from(label)))?;
        for column in [&mut sample_weights, &mut labels] {
            try_resize(column, row_count.next_multiple_of(ROW_ALIGNMENT), 0.0)?;
        }

        let mut stats = try_collect(repeat_n((FeatureStats::EMPTY, 0usize), feature_count))?;
        let mut has_unsafe_ignored_value = false;
        vectors.for_each_entry(|row, feature, value| {
            if sample_weights[row] > 0.0 {
                let (feature_stats, value_count) = &mut stats[feature];
                feature_stats.add_value(value, sample_weights[row]);
                *value_count += 1;
            } else {
                has_unsafe_ignored_value |= value.is_nan() || value.abs() > MAX_UNSCALED_MAGNITUDE;
            }
        });
        if let Some(column) = stats.iter().position(|(stats, _)| !stats.weighted_sum.is_finite()) {
            let has_infinity = stats[column].0.min.is_infinite() || stats[column].0.max.is_infinite();
            return Err(if has_infinity { Error::Infinite { column } } else { Error::Missing { column } });
        }
        let weighted_row_count = sample_weights.iter().filter(|&&weight| weight > 0.0).count();
        for (feature_stats, _) in stats.iter_mut().filter(|(_, value_count)| *value_count < weighted_row_count) {
            feature_stats.add_value(0.0, 0.0);
        }

        let max_scale = compute_max_scale(total_weight);
        let scalings = try_collect(stats.iter().map(|(stats, _)| {
            max_scale.map_or(FeatureScaling::IDENTITY, |max_scale| choose_scaling(stats, has_intercept, max_scale))
        }))?;
        if has_unsafe_ignored_value || scalings.iter().any(|scaling| scaling.center != 0.0 || scaling.scale != 1.0) {
            vectors.map_entries(|row, feature, value| {
                let FeatureScaling { center, scale } = scalings[feature];
                if sample_weights[row] > 0.0 { (value - center) * scale } else { 0.0 }
            })?;
        }
        let max_deviations = try_collect(stats.iter().zip(&scalings).map(|((stats, _), scaling)| {
            let center = if has_intercept { stats.get_mean() } else { 0.0 };
            stats.compute_half_max_deviation(center) * (2.0 * scaling.scale)
        }))?;
        Ok(Self {
            vectors,
            row_count,
            feature_count,
            class_count: targets.class_count,
            output_count: count_outputs(targets.class_count),
            has_intercept,
            labels,
            sample_weights,
            total_weight,
            scalings,
            max_deviations,
            feature_means: try_collect(stats.iter().map(|(stats, _)| stats.get_mean()))?,
        })
    }

    pub fn compute_class_priors(&self) -> Result<Vec<f64>> {
        compute_class_priors(&self.labels, &self.sample_weights, self.class_count)
    }

    /// Returns the feature-major form of `warm_start`, or else the optimum of the intercepts alone.
    pub fn make_initial_coefficients(&self, warm_start: Option<&[f64]>) -> Result<Vec<f64>> {
        let intercept_offset = self.feature_count * self.output_count;
        let mut coefficients: Vec<f64> = try_new_zeroed(intercept_offset + self.output_count)?;
        if let Some(warm_start) = warm_start {
            let scaled = scale_coefficients(warm_start, &self.scalings, self.class_count, true)?;
            coefficients = transpose_matrix(&scaled, self.feature_count + 1)?;
        } else {
            let priors = self.compute_class_priors()?;
            coefficients.splice(intercept_offset.., compute_prior_logits(&priors));
        }
        if !self.has_intercept {
            coefficients[intercept_offset..].fill(0.0);
        }
        Ok(coefficients)
    }

    /// `coefficients` is feature-major.
    pub fn into_fit_result(self, coefficients: Vec<f64>, losses: Vec<f64>) -> Result<FitResult> {
        drop(self.vectors);
        let output_major = transpose_matrix(&coefficients, coefficients.len() / (self.feature_count + 1))?;
        drop(coefficients);
        FitResult::new(self.feature_count + 1, &self.scalings, &output_major, losses, self.feature_means)
    }
}

/// `matrix` is row-major.
pub(super) fn transpose_matrix(matrix: &[f64], column_count: usize) -> Result<Vec<f64>> {
    let mut transposed = try_with_capacity(matrix.len())?;
    (0..column_count).for_each(|column| transposed.extend(matrix[column..].iter().step_by(column_count)));
    Ok(transposed)
}

fn choose_scaling(stats: &FeatureStats, has_intercept: bool, max_scale: f64) -> FeatureScaling {
    // Such a feature has no implicit zero, so centering keeps the sparsity pattern.
    let has_large_offset = stats.get_mean().abs() > MAX_UNCENTERED_OFFSET * (stats.max - stats.min);
    let center = if has_intercept && has_large_offset { stats.get_mean() } else { 0.0 };
    let magnitude = stats.compute_half_max_deviation(center);
    if magnitude == 0.0 || (1.0 / MAX_UNSCALED_MAGNITUDE..MAX_UNSCALED_MAGNITUDE).contains(&magnitude) {
        return FeatureScaling { center, scale: 1.0 };
    }
    stats.make_scaling(center, max_scale)
}
