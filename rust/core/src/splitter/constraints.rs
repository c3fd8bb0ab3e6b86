//! The limits on a split's children.

use crate::criterion::ClassStatistics;
use crate::simd::{Ints, Mask, Simd, SimdBase};

/// The inclusive range of valid integer weights of a left child.
#[derive(Clone, Copy)]
pub(super) struct WeightRange {
    pub min: i32,
    pub max: i32,
}

/// The constraints shared by all splits of one ordering of one feature.
#[derive(Clone, Copy)]
pub(super) struct SplitConstraints<'a> {
    pub node: &'a ClassStatistics<'a>,
    pub left_weights: WeightRange,
    pub min_samples_leaf: i32,
    /// See [`super::candidates::SplitCandidate::ordering_id`].
    pub ordering_id: i32,
}

impl SplitConstraints<'_> {
    #[inline(always)]
    pub fn needs_sample_counts(&self) -> bool {
        self.min_samples_leaf > 1
    }

    /// Whether the weights are exact, and any two non-empty children are valid.
    #[inline(always)]
    pub fn allows_every_split(&self) -> bool {
        self.node.real_weights.is_none() && self.min_samples_leaf == 1 && self.left_weights.min == 1
    }

    #[inline(always)]
    pub fn allows_split(&self, left_weight: i32, left_count: i32) -> bool {
        (self.left_weights.min..=self.left_weights.max).contains(&left_weight)
            && left_count.min(self.node.sample_count as i32 - left_count) >= self.min_samples_leaf
    }

    /// Whether any left weight in `min..=max` is valid.
    #[inline(always)]
    pub fn check_left_weight<S: Simd>(&self, min: Ints<S>, max: Ints<S>) -> Mask<S> {
        max.simd_ge(self.left_weights.min) & min.simd_le(self.left_weights.max)
    }

    /// Whether any left sample count in `min..=max` is valid.
    #[inline(always)]
    pub fn check_left_count<S: Simd>(&self, min: Ints<S>, max: Ints<S>) -> Mask<S> {
        max.simd_ge(self.min_samples_leaf) & min.simd_le(self.node.sample_count as i32 - self.min_samples_leaf)
    }
}
