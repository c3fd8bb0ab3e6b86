//! Gini impurity: 1 minus the sum of the squared class proportions.

use super::class_statistics::ClassStatistics;
use super::impurity::{CumulativeBins, FilterSide, Impurity};
use super::kind::CriterionKind;
use crate::simd::{Floats, Ints, Simd, SimdBase, SimdFloat, SimdMask, convert_to_f32, splat, splat_f32};

/// The filter's terms are the products of each pair of class weights.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Gini;

impl Impurity for Gini {
    const KIND: CriterionKind = CriterionKind::Gini;
    const FILTER_SCALE: f64 = 0.5;
    const QUANTIZATION_ERROR_PER_SAMPLE: usize = 2;
    const BINARY_LOWER_BOUND_FACTOR: f64 = 1.0;

    #[inline(always)]
    fn extend_cost(cost: f64, set_weight: f64, class_weight: f64) -> f64 {
        let (smaller, larger) = (class_weight.min(set_weight), class_weight.max(set_weight));
        let total = smaller + larger;
        cost * (set_weight / total) + 2.0 * smaller * (larger / total)
    }

    #[inline(always)]
    fn add_filter_term<S: Simd>(side: FilterSide<S>, class_weight: Floats<S>, _: i32) -> Floats<S> {
        class_weight.mul_add(side.weight, side.terms)
    }

    #[inline(always)]
    fn compute_filter_cost<S: Simd>(left: FilterSide<S>, right: FilterSide<S>, _: i32) -> Floats<S> {
        let (left_weight, right_weight) = (left.weight.max(1.0), right.weight.max(1.0));
        left.terms.mul_add(right_weight, right.terms * left_weight) / (left_weight * right_weight)
    }

    #[inline(always)]
    fn compute_class_term(class_weight: i32) -> i64 {
        i64::from(class_weight).pow(2)
    }

    #[inline(always)]
    fn convert_terms_to_cost(set_weight: i32, terms: i64) -> f64 {
        (Self::compute_class_term(set_weight) - terms) as f64 / (2.0 * f64::from(set_weight))
    }

    /// All terms are positive, so the error is relative to a cost, and no cost exceeds the node's. A cost is rounded
    /// once for each class, or three times if weights do not sum exactly in float32.
    #[inline(always)]
    fn compute_arithmetic_error(node: &ClassStatistics) -> f32 {
        let (class_count, total, minority) =
            (node.class_count() as f32, node.total_weight as f32, get_minority_weight(node));
        let max_cost = minority * (total - if class_count > 2.0 { minority / 2.0 } else { minority }) / total;
        max_cost * (if node.total_weight < 1 << 24 { class_count } else { 3.0 * class_count } + 7.0) * f32::EPSILON
    }

    #[inline(always)]
    fn compute_quantization_factor(_: &ClassStatistics, _: f64) -> Option<f64> {
        Some(1.0)
    }

    #[inline(always)]
    fn get_perfect_split_limit(best_cost: f32, _: f32, _: f32) -> Option<f32> {
        (best_cost == 0.0).then_some(0.0)
    }

    /// With integer weights, costs are fractions whose denominators are at most `total^2 / 4`.
    #[inline(always)]
    fn get_min_cost_spacing(node: &ClassStatistics) -> f32 {
        if node.real_weights.is_none() { 16.0 / (node.total_weight as f32).powi(4) } else { 0.0 }
    }

    /// A split gains `sum(d^2) * total / (2 * left * right)`, where `d` is a class's left weight minus its
    /// proportion of the left side. This bounds each `d` over a bin.
    #[inline(always)]
    fn tighten_bin_bound<S: Simd>(
        simd: S,
        node: &ClassStatistics,
        bins: CumulativeBins,
        [start_weight, end_weight]: [Ints<S>; 2],
        bound: Floats<S>,
        limit: f32,
    ) -> Floats<S> {
        if bound.simd_le(limit).all_false() {
            return bound;
        }
        let (total, inverse_total) = (node.total_weight as f32, 1.0 / node.total_weight as f32);
        let (start, bin_weight) = (convert_to_f32::<S>(start_weight), convert_to_f32::<S>(end_weight - start_weight));
        let (mut squared_deviations, mut pair_products, mut preceding_weight) = (splat_f32(simd, 0.0), 0.0, 0.0);
        for (class, &weight) in node.class_weights.iter().enumerate() {
            let (weight, exclusive) = (weight as f32, bins.load_exclusive_sums(simd, class));
            let (proportion, inside) =
                (weight * inverse_total, convert_to_f32::<S>(bins.load_inclusive_sums(simd, class) - exclusive));
            let start_deviation = start.mul_add(-proportion, convert_to_f32::<S>(exclusive));
            let max_excess = inside.mul_add(1.0 - proportion, start_deviation);
            let max_deficit = (bin_weight - inside).mul_add(proportion, -start_deviation);
            // The addend covers the rounding errors of the lines above.
            let max_deviation = max_excess.max(max_deficit) + weight * (8.0 * f32::EPSILON);
            squared_deviations = max_deviation.mul_add(max_deviation, squared_deviations);
            pair_products += preceding_weight * weight;
            preceding_weight += weight;
        }
        let start_product = start * convert_to_f32::<S>(splat(simd, node.total_weight) - start_weight);
        let end_product =
            convert_to_f32::<S>(end_weight) * convert_to_f32::<S>(splat(simd, node.total_weight) - end_weight);
        // A difference has a larger rounding error than a cost.
        let error = get_minority_weight(node) * (4 * node.class_count() + 32) as f32 * f32::EPSILON;
        let max_gain = squared_deviations * (0.5 * total) / start_product.min(end_product);
        bound.max(splat_f32(simd, pair_products * inverse_total - error) - max_gain)
    }
}

/// The weight outside the majority class.
#[inline(always)]
fn get_minority_weight(node: &ClassStatistics) -> f32 {
    (node.total_weight - node.class_weights.iter().copied().max().unwrap_or(0)) as f32
}
