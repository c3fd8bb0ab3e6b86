//! Shannon entropy, in bits.

use std::f64::consts::LOG2_E;

use super::class_statistics::ClassStatistics;
use super::impurity::{FilterSide, Impurity};
use super::kind::CriterionKind;
use crate::simd::{Bytes, Floats, Ints, Simd, SimdBase, SimdFloat, convert_to_f32};

/// The largest scale at which the term of any 31-bit weight fits 63 bits.
const TERM_SCALE: f64 = (1u32 << 27) as f64;

/// The filter's terms are `w log2 w` of each class weight.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Entropy;

impl Impurity for Entropy {
    const KIND: CriterionKind = CriterionKind::Entropy;
    const FILTER_SCALE: f64 = 1.0;
    /// One unit of weight changes the cost by at most the number of bits of a weight.
    const QUANTIZATION_ERROR_PER_SAMPLE: usize = 2 * 33;
    /// The binary entropy of p is at least 4p(1 - p) bits.
    const BINARY_LOWER_BOUND_FACTOR: f64 = 4.0;

    #[inline(always)]
    fn extend_cost(cost: f64, set_weight: f64, class_weight: f64) -> f64 {
        let (smaller, larger) = (class_weight.min(set_weight), class_weight.max(set_weight));
        let ratio = (smaller / larger).max(f64::MIN_POSITIVE);
        cost + ((smaller + larger) * libm::log1p(ratio) - smaller * libm::log(ratio)) * LOG2_E
    }

    #[inline(always)]
    fn add_filter_term<S: Simd>(side: FilterSide<S>, class_weight: Floats<S>, log_scale: i32) -> Floats<S> {
        side.terms + compute_x_log2_x::<S>(class_weight, log_scale)
    }

    #[inline(always)]
    fn compute_filter_cost<S: Simd>(left: FilterSide<S>, right: FilterSide<S>, log_scale: i32) -> Floats<S> {
        let left_cost = compute_x_log2_x::<S>(left.weight, log_scale) - left.terms;
        (left_cost + (compute_x_log2_x::<S>(right.weight, log_scale) - right.terms)).max(0.0)
    }

    #[inline(always)]
    fn compute_class_term(class_weight: i32) -> i64 {
        let weight = f64::from(class_weight.max(1));
        (weight * libm::log2(weight) * TERM_SCALE) as i64
    }

    #[inline(always)]
    fn convert_terms_to_cost(set_weight: i32, terms: i64) -> f64 {
        (Self::compute_class_term(set_weight) - terms).max(0) as f64 / TERM_SCALE
    }

    /// The cost is a difference of terms whose magnitudes sum to at most `total * (log2(class_count) + 4)`.
    #[inline(always)]
    fn compute_arithmetic_error(node: &ClassStatistics) -> f32 {
        let class_count = node.class_count();
        node.total_weight as f32 * (class_count.ilog2() + 7) as f32 * (class_count as f32 + 5.0) * f32::EPSILON
    }

    /// From `r ln(r)^2 <= (2 + max(ln r, 0)) (r ln r - r + 1)`. Only a class whose weight exceeds `squared_error`
    /// is certain to keep a quarter of it under quantization.
    #[inline(always)]
    fn compute_quantization_factor(node: &ClassStatistics, squared_error: f64) -> Option<f64> {
        let min_weight = node.iter_integer_class_weights().fold(f64::MAX, f64::min);
        (min_weight >= squared_error)
            .then(|| (2.0 + libm::log(8.0 * f64::from(node.total_weight) / min_weight)) * LOG2_E / 4.0)
    }

    /// An impure child costs at least two bits, and a penalized split costs at least `min_penalty`.
    #[inline(always)]
    fn get_perfect_split_limit(_: f32, limit: f32, min_penalty: f32) -> Option<f32> {
        (limit < min_penalty).then_some(limit)
    }
}

/// `x log2(x / 2^log_scale)` for an integer `x`; 0 at 0. The logarithm's fractional part is within 2e-7.
#[inline(always)]
fn compute_x_log2_x<S: Simd>(x: Floats<S>, log_scale: i32) -> Floats<S> {
    const FACTOR: f32 = 2.0 * std::f32::consts::LOG2_E;
    const MIN_MANTISSA: i32 = std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32;
    let bits = x.max(1.0).bitcast::<Ints<S>>() - (MIN_MANTISSA + (log_scale << 23));
    let (exponent, mantissa): (_, Floats<S>) = (bits >> 23, ((bits & 0x7F_FFFF) + MIN_MANTISSA).bitcast());
    // log(mantissa) = 2 atanh(ratio), with |ratio| below 0.172.
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = square.mul_add(FACTOR / 7.0, FACTOR / 5.0).mul_add(square, FACTOR / 3.0).mul_add(square, FACTOR);
    x * ratio.mul_add(series, convert_to_f32::<S>(exponent))
}
