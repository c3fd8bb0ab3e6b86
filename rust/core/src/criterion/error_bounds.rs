//! Upper bounds on the difference between the optimal split's filter cost and the minimum filter cost.
//!
//! There are two sources of error: float32 arithmetic, and the quantization of real weights to integers.

use super::class_statistics::ClassStatistics;
use super::impurity::{Impurity, ImpurityAccumulator};

/// In a smaller node, quantization is so fine that [`QuantizationErrorBound`] is not tighter.
const MIN_QUANTIZATION_BOUND_SAMPLES: usize = 1024;

/// Twice the maximum difference between a filter cost and the exact one.
#[inline(always)]
pub(crate) fn compute_error_bound<I: Impurity>(node: &ClassStatistics) -> f32 {
    I::compute_arithmetic_error(node) + compute_quantization_error::<I>(node)
}

/// The part of [`compute_error_bound`] that is due to quantization.
#[inline(always)]
pub(crate) fn compute_quantization_error<I: Impurity>(node: &ClassStatistics) -> f32 {
    node.real_weights.map_or(0, |_| I::QUANTIZATION_ERROR_PER_SAMPLE * node.sample_count) as f32
}

/// A tighter bound on the quantization error, for a large node.
///
/// Quantization shifts all of a node's costs almost equally, so this bounds a split's *gain* over the unsplit node.
/// By the Cauchy-Schwarz inequality, the square root of a gini gain changes by at most
/// `2 |sqrt(quantized) - sqrt(exact)|`, as a vector over the samples. Other impurities add a factor.
#[derive(Clone, Copy)]
pub(crate) struct QuantizationErrorBound {
    node_cost: f64,
    arithmetic_error: f64,
    /// The maximum change in the square root of a gain.
    root_gain_error: f64,
}

impl QuantizationErrorBound {
    #[inline(always)]
    pub fn new<I: Impurity>(node: &ClassStatistics) -> Option<Self> {
        let real_weights = node.real_weights.filter(|_| node.sample_count >= MIN_QUANTIZATION_BOUND_SAMPLES)?;
        let pairs = node.weights.iter().map(|&weight| f64::from(weight)).zip(real_weights.iter_scaled());
        let squared_error: f64 = pairs
            .map(|(quantized, exact)| 4.0 * (quantized - exact).powi(2) / (quantized + 3.0 * quantized.min(exact)))
            .sum();
        Some(Self {
            // The addend covers the tie tolerance.
            root_gain_error: (I::compute_quantization_factor(node, squared_error)? * squared_error).sqrt() + 0.2,
            node_cost: ImpurityAccumulator::<I>::compute_cost(node.iter_integer_class_weights()) * I::FILTER_SCALE,
            arithmetic_error: I::compute_arithmetic_error(node).into(),
        })
    }

    /// If some split has the filter cost `cost`, none above the returned limit can win or tie.
    #[inline(always)]
    pub fn compute_limit(&self, cost: f32) -> f32 {
        let gain = (self.node_cost - f64::from(cost)).max(0.0) + self.arithmetic_error;
        (f64::from(cost) + self.arithmetic_error + 4.0 * self.root_gain_error * gain.sqrt()) as f32
    }
}
