//! Ranks without sorting: the bits of a float32 are already ordered like its value.
//!
//! Such ranks are not dense, which the split search does not require. Omitting the unused exponents around
//! zero and the unused low mantissa bits keeps their range small.

use super::ranked_column::MISSING_RANK;
use crate::simd::{Ints, Select, Simd, SimdBase, simd, splat};

/// Above this, the split search's sums of ranks and bin widths could overflow.
const MAX_RANK: u32 = 1 << 30;
const MANTISSA_BITS: u8 = 23;
/// The exponent of infinity and NaN. As a minimum exponent, it means that no value has that sign.
const NON_FINITE_EXPONENT: u8 = u8::MAX;
const POSITIVE: usize = 0;
const NEGATIVE: usize = 1;

/// The bits of the minimum and maximum nonzero magnitude, for each sign.
#[derive(Clone, Copy)]
pub(super) struct MagnitudeRange {
    min_minus_one: [u32; 2],
    max: [i32; 2],
    used_bits: u32,
    pub has_missing: bool,
}

impl MagnitudeRange {
    pub const EMPTY: Self = Self { min_minus_one: [u32::MAX; 2], max: [0; 2], used_bits: 0, has_missing: false };

    /// `values` were converted from float32.
    #[simd]
    pub fn add_values<S: Simd>(&mut self, _: S, values: &[f64]) {
        let (Self { mut min_minus_one, mut max, mut used_bits, has_missing }, mut missing_bits) = (*self, 0);
        // Positive floats are the largest signed integers and the smallest unsigned ones.
        for &value in values {
            let bits = if value.is_nan() { 0 } else { (value as f32).to_bits() };
            for (sign, bits) in [bits, bits ^ 1 << 31].into_iter().enumerate() {
                min_minus_one[sign] = min_minus_one[sign].min(bits.wrapping_sub(1));
                max[sign] = max[sign].max(bits as i32);
            }
            used_bits |= bits;
            missing_bits |= u32::from(value.is_nan());
        }
        *self = Self { min_minus_one, max, used_bits, has_missing: has_missing || missing_bits != 0 };
    }

    /// Returns `None` if a value was infinite, or the values span too many exponents.
    pub fn make_encoder(self) -> Option<Float32KeyEncoder> {
        let get_exponent = |bits: u32| (bits >> MANTISSA_BITS) as u8;
        let shift = (self.used_bits.trailing_zeros() as u8).min(MANTISSA_BITS);
        let mut encoder = Float32KeyEncoder { min_exponents: [NON_FINITE_EXPONENT; 2], exponent_counts: [0; 2], shift };
        for sign in [POSITIVE, NEGATIVE].into_iter().filter(|&sign| self.max[sign] > 0) {
            let (min, max) = (self.min_minus_one[sign] + 1, self.max[sign] as u32);
            if get_exponent(max) == NON_FINITE_EXPONENT {
                return None;
            }
            encoder.min_exponents[sign] = get_exponent(min);
            encoder.exponent_counts[sign] = if min == max { 0 } else { get_exponent(max) - get_exponent(min) + 1 };
        }
        (encoder.get_max_rank() <= MAX_RANK).then_some(encoder)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Float32KeyEncoder {
    /// By sign.
    min_exponents: [u8; 2],
    /// By sign; 0 if only one value has that sign.
    exponent_counts: [u8; 2],
    /// The number of low mantissa bits that are zero in every value.
    shift: u8,
}

impl Float32KeyEncoder {
    #[inline(always)]
    fn count_ranks(self, sign: usize) -> u32 {
        let has_values = self.min_exponents[sign] != NON_FINITE_EXPONENT;
        (u32::from(self.exponent_counts[sign]) << (MANTISSA_BITS - self.shift)).max(u32::from(has_values))
    }

    #[inline(always)]
    pub fn get_max_rank(self) -> u32 {
        self.count_ranks(NEGATIVE) + 1 + self.count_ranks(POSITIVE)
    }

    #[inline(always)]
    pub fn encode_ranks<S: Simd>(self, simd: S, bits: Ints<S>) -> Ints<S> {
        let (magnitude, is_negative) = (bits & i32::MAX, bits.simd_lt(0));
        let min_exponent = is_negative
            .select(splat(simd, self.min_exponents[NEGATIVE].into()), splat(simd, self.min_exponents[POSITIVE].into()));
        let offset = (magnitude - (min_exponent << u32::from(MANTISSA_BITS))) >> u32::from(self.shift);
        let zero_rank = splat(simd, self.count_ranks(NEGATIVE) as i32 + 1);
        // The clamping maps the only value of a sign to one rank.
        let nonzero_rank = is_negative
            .select((zero_rank - 1 - offset).max(1), (zero_rank + 1 + offset).min(self.get_max_rank() as i32));
        let rank = magnitude.simd_eq(0).select(zero_rank, nonzero_rank);
        magnitude.simd_gt(f32::INFINITY.to_bits() as i32).select(splat(simd, MISSING_RANK), rank)
    }
}

#[test]
fn ranks_preserve_the_order_of_values() {
    use crate::simd::dispatch;

    let level = fearless_simd::Level::baseline();
    let make_encoder = |values: &[f32]| {
        let values: Vec<f64> = values.iter().map(|&value| value.into()).collect();
        let mut range = MagnitudeRange::EMPTY;
        values.chunks(2).for_each(|values| dispatch!(level, simd => range.add_values(simd, values)));
        range.make_encoder()
    };
    let encode_ranks = |values: &[f32]| -> Vec<i32> {
        let encoder = make_encoder(values).unwrap();
        let bits = values.iter().map(|value| value.to_bits() as i32);
        bits.map(|bits| dispatch!(level, simd => encoder.encode_ranks(simd, splat(simd, bits))[0])).collect()
    };
    assert_eq!(encode_ranks(&[f32::NAN, -f32::NAN, -0.0, 0.0, 1.0]), [0, 0, 1, 1, 2]);
    assert_eq!(encode_ranks(&[-0.3, 0.0, 3.1]), [1, 2, 3]);
    let ascending: [&[f32]; 4] = [
        &[f32::NAN, -7e8, -1.0f32.next_up(), -1.0, -1e-9, 0.0, 1e-9, 2.0, 3e8],
        &[f32::NAN, f32::MIN, -1e30],
        &[f32::NAN, -1e-45, 0.0, 1e-45, 3e-45, 1e-20],
        &[f32::NAN, 0.0, 1.0, 2.0, 3.0, 255.0],
    ];
    assert!(ascending.iter().all(|values| encode_ranks(values).is_sorted_by(|first, second| first < second)));
    assert!(make_encoder(&[1.0, f32::NEG_INFINITY]).is_none() && make_encoder(&[f32::INFINITY]).is_none());
    assert!(make_encoder(&[-1e30, -1e-30, 1e-30, 1e30]).is_none());
}
