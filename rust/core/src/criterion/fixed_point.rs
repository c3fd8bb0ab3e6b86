//! Sums of weighted residuals that are exact, and so independent of their order.

/// The weighted residuals of a set of samples in fixed point, with its integer weight and sample count.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C, align(16))]
pub(crate) struct FixedPointSum {
    pub residual: i64,
    /// The sample count in the upper half and the weight in the lower, so that one addition updates both.
    pub count_and_weight: i64,
}

impl FixedPointSum {
    /// One sample's term.
    ///
    /// # Safety
    /// The magnitude of `weighted_residual` is below 2^63.
    #[inline(always)]
    pub(super) unsafe fn new_term(weighted_residual: f64, weight: i32) -> Self {
        debug_assert!(weighted_residual.abs() < 9e18);
        // SAFETY: guaranteed by the caller. A saturating cast takes several times as long.
        let residual = unsafe { weighted_residual.to_int_unchecked() };
        Self { residual, count_and_weight: 1 << 32 | i64::from(weight) }
    }

    #[inline(always)]
    pub fn add_term(self, term: Self) -> Self {
        Self {
            residual: self.residual + term.residual,
            count_and_weight: self.count_and_weight + term.count_and_weight,
        }
    }

    /// `mask` is 0 or -1.
    #[inline(always)]
    pub fn apply_mask(self, mask: i64) -> Self {
        Self { residual: self.residual & mask, count_and_weight: self.count_and_weight & mask }
    }

    #[inline(always)]
    pub fn get_integer_weight(self) -> i32 {
        self.count_and_weight as i32
    }

    #[inline(always)]
    pub fn get_weight(self) -> f64 {
        self.get_integer_weight().into()
    }

    #[inline(always)]
    pub fn sample_count(self) -> usize {
        (self.count_and_weight >> 32) as usize
    }
}
