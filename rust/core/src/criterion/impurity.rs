//! Impurity measures of class weights: exact in float64, and vectorized in float32 with error bounds.

use std::marker::PhantomData;

use super::class_statistics::ClassStatistics;
use super::kind::CriterionKind;
use crate::simd::{Bytes, Floats, Ints, Mask, Select, Simd, convert_to_f32, load_i32, splat, splat_f32};

/// The bits of the filter cost of a split that violates a constraint. Costs are non-negative, so their bits are
/// ordered like their values.
pub(crate) const INVALID_COST: i32 = f32::INFINITY.to_bits() as i32;

/// An impurity that is concave in the class weights.
///
/// A *filter cost* is a float32 approximation of `FILTER_SCALE` times a cost, computed from integer weights.
pub(crate) trait Impurity: Copy + Default + Send + Sync + 'static {
    const KIND: CriterionKind;
    const FILTER_SCALE: f64;
    /// Twice the maximum change in a filter cost from rounding one weight by at most 1.
    const QUANTIZATION_ERROR_PER_SAMPLE: usize;
    /// The filter cost of two classes of weights a and b is at least this factor times `a * b / (a + b)`.
    const BINARY_LOWER_BOUND_FACTOR: f64;

    /// The cost of a set after a class is added to it. Both weights are positive.
    fn extend_cost(cost: f64, set_weight: f64, class_weight: f64) -> f64;

    /// Adds a class to the terms of one side of a vector of splits.
    fn add_filter_term<S: Simd>(side: FilterSide<S>, class_weight: Floats<S>, log_scale: i32) -> Floats<S>;

    fn compute_filter_cost<S: Simd>(left: FilterSide<S>, right: FilterSide<S>, log_scale: i32) -> Floats<S>;

    /// A class's addend to the `terms` of a set. As integers, they can be updated without accumulating errors.
    fn compute_class_term(class_weight: i32) -> i64;

    /// The filter cost of a non-empty set, in float64.
    fn convert_terms_to_cost(set_weight: i32, terms: i64) -> f64;

    /// Twice the maximum error of a filter cost from float32 arithmetic.
    fn compute_arithmetic_error(node: &ClassStatistics) -> f32;

    /// The factor on `squared_error` in [`super::QuantizationErrorBound`], if that bound holds.
    fn compute_quantization_factor(node: &ClassStatistics, squared_error: f64) -> Option<f64>;

    /// If a split with two pure children has been found, returns the filter cost that only such splits reach.
    ///
    /// `limit` is `best_cost` plus its error bound, and `min_penalty` is the least cardinality penalty, at most 1.
    fn get_perfect_split_limit(best_cost: f32, limit: f32, min_penalty: f32) -> Option<f32>;

    /// A lower bound on the difference between two unequal filter costs in exact arithmetic, or 0 if there is none.
    #[inline(always)]
    fn get_min_cost_spacing(_node: &ClassStatistics) -> f32 {
        0.0
    }

    /// Raises `bound`, a lower bound on the filter cost of any split inside each of `bins`, where it is below `limit`.
    #[inline(always)]
    fn tighten_bin_bound<S: Simd>(
        _simd: S,
        _node: &ClassStatistics,
        _bins: CumulativeBins,
        _edge_weights: [Ints<S>; 2],
        bound: Floats<S>,
        _limit: f32,
    ) -> Floats<S> {
        bound
    }
}

/// One vector of bins of a cumulative histogram, which has one channel for each class.
#[derive(Clone, Copy)]
pub(crate) struct CumulativeBins<'a> {
    pub sums: &'a [i32],
    pub channel_stride: usize,
    /// The index of the first bin in channel 0; at least 1.
    pub offset: usize,
}

impl CumulativeBins<'_> {
    #[inline(always)]
    pub fn load_inclusive_sums<S: Simd>(self, simd: S, channel: usize) -> Ints<S> {
        load_i32(simd, self.sums, channel * self.channel_stride + self.offset)
    }

    #[inline(always)]
    pub fn load_exclusive_sums<S: Simd>(self, simd: S, channel: usize) -> Ints<S> {
        load_i32(simd, self.sums, channel * self.channel_stride + self.offset - 1)
    }
}

/// The exact cost of a set of samples, accumulated one class at a time.
///
/// Every term is positive and no two small weights are multiplied, so the relative error stays near 1e-16 even
/// for a nearly pure set or weights 1e-300 apart.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct ImpurityAccumulator<I> {
    pub weight: f64,
    pub cost: f64,
    impurity: PhantomData<I>,
}

impl<I: Impurity> ImpurityAccumulator<I> {
    #[inline]
    pub fn add_class(&mut self, class_weight: f64) {
        if class_weight.min(self.weight) > 0.0 {
            self.cost = I::extend_cost(self.cost, self.weight, class_weight);
        }
        self.weight += class_weight;
    }

    #[inline]
    pub fn compute_cost(class_weights: impl IntoIterator<Item = f64>) -> f64 {
        let mut accumulator = Self::default();
        class_weights.into_iter().for_each(|weight| accumulator.add_class(weight));
        accumulator.cost
    }
}

/// One side of a vector of splits.
#[derive(Clone, Copy)]
pub(crate) struct FilterSide<S: Simd> {
    pub weight: Floats<S>,
    /// The sum of the impurity's terms over the classes so far.
    pub terms: Floats<S>,
}

/// The filter costs of a vector of splits, accumulated one class at a time.
#[derive(Clone, Copy)]
pub(crate) struct SimdImpurityAccumulator<S: Simd, I> {
    pub left_weight: Ints<S>,
    left: FilterSide<S>,
    right: FilterSide<S>,
    /// Weights are divided by this power of two inside logarithms. It cancels, and keeps the terms small.
    log_scale: i32,
    impurity: PhantomData<I>,
}

impl<S: Simd, I: Impurity> SimdImpurityAccumulator<S, I> {
    #[inline(always)]
    pub fn new(simd: S, node: &ClassStatistics) -> Self {
        let empty = FilterSide { weight: splat_f32(simd, 0.0), terms: splat_f32(simd, 0.0) };
        let log_scale = 32 - node.total_weight.leading_zeros() as i32;
        Self { left_weight: splat(simd, 0), left: empty, right: empty, log_scale, impurity: PhantomData }
    }

    #[inline(always)]
    pub fn add_class(&mut self, left_weight: Ints<S>, right_weight: Ints<S>) {
        self.left_weight += left_weight;
        self.left = self.extend_side(self.left, convert_to_f32::<S>(left_weight));
        self.right = self.extend_side(self.right, convert_to_f32::<S>(right_weight));
    }

    #[inline(always)]
    fn extend_side(&self, side: FilterSide<S>, class_weight: Floats<S>) -> FilterSide<S> {
        FilterSide { terms: I::add_filter_term(side, class_weight, self.log_scale), weight: side.weight + class_weight }
    }

    #[inline(always)]
    pub fn compute_costs(&self) -> Floats<S> {
        I::compute_filter_cost(self.left, self.right, self.log_scale)
    }

    /// The bits of the costs, with [`INVALID_COST`] in the lanes that are not valid.
    #[inline(always)]
    pub fn compute_cost_bits(&self, simd: S, is_valid: Mask<S>) -> Ints<S> {
        is_valid.select(self.compute_costs().bitcast::<Ints<S>>(), splat(simd, INVALID_COST))
    }
}
