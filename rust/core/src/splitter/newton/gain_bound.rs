//! An upper bound on the gain that is cheap to compute in float32.
//!
//! Let `a` and `b` be the children's fractions of `H + 2 * l2`, and `g` the left gradient sum. The gain is then
//! `(g - a * G)^2 / (a * b)`, times one constant of the node, plus another. Call `g - a * G` the *deviation*.
//! Within a bin, the deviation stays in an interval around the mean of its edges' deviations, whose width is the sum of
//! the bin's gradient magnitudes plus `|G|` times its increase in `a`. The product `a * b` is concave.

use crate::criterion::{GradientSums, NewtonNode};

/// Exceeds the rounding error of a deviation, whose unit is the node's sum of gradient magnitudes.
pub(super) const DEVIATION_ERROR: f32 = 2e-6;
/// Exceeds the relative rounding error of the other operations.
const RELATIVE_ERROR: f64 = 1e-5;

/// Converts between gains and *ratios*, `deviation^2 / (a * b)`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct GainBound {
    /// The factors that normalize a gradient sum, and a Hessian sum.
    pub(super) gradient_factor: f32,
    pub(super) hessian_factor: f32,
    /// The normalized `l2` and `G`.
    pub(super) regularization: f32,
    pub(super) total_gradient: f32,
    gain_per_ratio: f64,
    gain_offset: f64,
}

impl GainBound {
    /// `magnitude` is at least the node's sum of gradient magnitudes.
    pub fn new(node: &NewtonNode, magnitude: i64) -> Self {
        let (gradient, magnitude) = (node.sums.gradient as f64, magnitude.max(1) as f64);
        let total_hessian = node.sums.hessian as f64 + 2.0 * node.criterion.l2_regularization;
        Self {
            gradient_factor: (1.0 / magnitude) as f32,
            hessian_factor: (1.0 / total_hessian) as f32,
            regularization: (node.criterion.l2_regularization / total_hessian) as f32,
            total_gradient: (gradient / magnitude) as f32,
            gain_per_ratio: magnitude * magnitude / total_hessian * (1.0 + RELATIVE_ERROR),
            gain_offset: gradient * gradient / total_hessian - node.score * (1.0 - 1e-14),
        }
    }

    /// The deviation and the product `a * b` of a split.
    #[inline(always)]
    pub(super) fn describe_split(&self, left_gradient: f32, left_hessian: f32, right_hessian: f32) -> [f32; 2] {
        let left_fraction = left_hessian * self.hessian_factor + self.regularization;
        let right_fraction = right_hessian * self.hessian_factor + self.regularization;
        [left_gradient * self.gradient_factor - left_fraction * self.total_gradient, left_fraction * right_fraction]
    }

    #[inline(always)]
    pub(super) fn describe_sums(&self, left: GradientSums, node: &NewtonNode) -> [f32; 2] {
        self.describe_split(left.gradient as f32, left.hessian as f32, (node.sums.hessian - left.hessian) as f32)
    }

    /// The width of the deviation's interval over rows with these sums.
    #[inline(always)]
    pub(super) fn compute_width(&self, magnitude: f32, hessian: f32) -> f32 {
        magnitude * self.gradient_factor + hessian * self.hessian_factor * self.total_gradient.abs()
    }

    #[inline(always)]
    pub(super) fn convert_to_gain(&self, ratio: f32) -> f64 {
        f64::from(ratio) * self.gain_per_ratio + self.gain_offset
    }

    /// A split with a smaller ratio has a smaller gain.
    #[inline(always)]
    pub(super) fn convert_to_ratio(&self, gain: f64) -> f32 {
        ((gain - self.gain_offset) / self.gain_per_ratio).max(0.0) as f32
    }
}
