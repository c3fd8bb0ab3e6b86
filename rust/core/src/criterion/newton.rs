//! The criterion of gradient boosting: the second-order approximation of a loss, on fixed-point gradients.

use std::ops::{Add, Sub};

use fearless_simd::{Bytes, i32x4, u64x2};
use num_traits::{AsPrimitive, PrimInt, Signed, WrappingAdd, WrappingSub};

use super::traits::{OutputBounds, TIE_TOLERANCE};
use crate::simd::{ROUNDING_MAGIC, Simd, SimdBase};

/// The integers of a fixed-point grid. The magnitudes of a tree's gradients sum to less than the maximum, and so do its
/// Hessians.
pub(crate) trait GridInteger:
    PrimInt
    + Signed
    + WrappingAdd
    + WrappingSub
    + Default
    + Send
    + Sync
    + bytemuck::Pod
    + Into<i64>
    + AsPrimitive<f32>
    + AsPrimitive<i32>
{
    /// The number of bits, without the sign.
    const MAGNITUDE_BITS: i32;

    /// Rounds half to even.
    fn round_from(value: f64) -> Self;

    /// A row's gradient, its magnitude, its Hessian and 1.
    #[inline(always)]
    fn expand_pair<S: Simd>(_: S, [gradient, hessian]: GradientPair<Self>) -> [Self; 4] {
        [gradient, gradient.abs(), hessian, Self::one()]
    }
}

impl GridInteger for i32 {
    const MAGNITUDE_BITS: i32 = 31;

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        (value + ROUNDING_MAGIC).to_bits() as Self
    }

    /// The compiler does not vectorize the default well. The Hessian is at least 1.
    #[inline(always)]
    fn expand_pair<S: Simd>(simd: S, pair: GradientPair<Self>) -> [Self; 4] {
        let pairs: i32x4<S> = u64x2::splat(simd, bytemuck::cast(pair)).bitcast();
        let doubled = pairs.zip_low(pairs);
        let values = doubled
            .max(-doubled & i32x4::from_slice(simd, &[0, -1, 0, 0]) | i32x4::from_slice(simd, &[i32::MIN, 0, 0, 0]));
        values.min(i32x4::from_slice(simd, &[i32::MAX, i32::MAX, i32::MAX, 1])).into()
    }
}

impl GridInteger for i64 {
    const MAGNITUDE_BITS: i32 = 63;

    #[inline(always)]
    fn round_from(value: f64) -> Self {
        value.round_ties_even() as Self
    }
}

/// One row's gradient and Hessian. The Hessian is positive if the tree trains on the row; otherwise both are 0.
pub(crate) type GradientPair<T> = [T; 2];

/// The exact sums over a set of rows, in grid units.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct GradientSums {
    pub gradient: i64,
    pub hessian: i64,
    pub row_count: u32,
}

impl Add for GradientSums {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        let (gradient, hessian) = (self.gradient + other.gradient, self.hessian + other.hessian);
        Self { gradient, hessian, row_count: self.row_count + other.row_count }
    }
}

impl Sub for GradientSums {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        let (gradient, hessian) = (self.gradient - other.gradient, self.hessian - other.hessian);
        Self { gradient, hessian, row_count: self.row_count - other.row_count }
    }
}

/// The regularization and the minimum child, in grid units.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Newton {
    pub l2_regularization: f64,
    pub min_hessian: f64,
    pub min_samples_leaf: u32,
}

impl Newton {
    /// The Newton step, `-G / (H + l2)`. The set must not be empty.
    #[inline(always)]
    pub fn compute_step(&self, sums: GradientSums) -> f64 {
        -(sums.gradient as f64) / (sums.hessian as f64 + self.l2_regularization)
    }

    /// `G^2 / (H + l2)`, which is twice the decrease in loss by the step.
    #[inline(always)]
    pub fn compute_score(&self, sums: GradientSums) -> f64 {
        let gradient = sums.gradient as f64;
        gradient * gradient / (sums.hessian as f64 + self.l2_regularization)
    }

    #[inline(always)]
    fn allows_child(&self, sums: GradientSums) -> bool {
        sums.row_count >= self.min_samples_leaf && sums.hessian as f64 >= self.min_hessian
    }

    /// Whether a node is large enough for two children.
    pub fn allows_split(&self, sums: GradientSums) -> bool {
        sums.row_count / 2 >= self.min_samples_leaf && sums.hessian as f64 >= 2.0 * self.min_hessian
    }
}

/// Evaluates the splits of one node.
#[derive(Debug, Clone, Copy)]
pub(crate) struct NewtonNode {
    pub criterion: Newton,
    pub sums: GradientSums,
    /// On the node's step.
    pub bounds: OutputBounds,
    pub score: f64,
}

impl NewtonNode {
    pub fn new(criterion: Newton, sums: GradientSums, bounds: OutputBounds) -> Self {
        Self { criterion, sums, bounds, score: criterion.compute_score(sums) }
    }

    /// A smaller gain is a rounding error.
    #[inline(always)]
    pub fn get_min_gain(&self) -> f64 {
        (self.score * TIE_TOLERANCE).max(f64::MIN_POSITIVE)
    }

    /// Returns `None` if a child is too small, or if the steps violate the monotonic constraint `direction`.
    #[inline(always)]
    pub fn compute_gain(&self, left: GradientSums, direction: i8) -> Option<f64> {
        let (criterion, right) = (&self.criterion, self.sums - left);
        let is_monotonic = || {
            let steps = [left, right].map(|child| criterion.compute_step(child));
            (steps[1] - steps[0]) * f64::from(direction) >= 0.0
                && steps.iter().all(|&step| self.bounds.clip_value(step) == step)
        };
        let is_valid =
            criterion.allows_child(left) && criterion.allows_child(right) && (direction == 0 || is_monotonic());
        is_valid.then(|| (criterion.compute_score(left) + criterion.compute_score(right)) - self.score)
    }
}
