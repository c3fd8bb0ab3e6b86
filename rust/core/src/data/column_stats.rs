//! A one-pass summary of a column, which selects how it is ranked.

use super::sort_key::{MISSING_KEY, decode_sort_key, encode_sort_key};
use crate::simd::{Isa, ROUNDING_MAGIC, Simd, dispatch, simd};
use crate::{Error, Result};

#[derive(Clone, Copy)]
pub(super) struct ColumnStats {
    /// Of the values that are not missing; NaN if there are none.
    pub min: f64,
    pub max: f64,
    /// Whether all those values are integers up to 1e9 in magnitude.
    pub is_integer: bool,
    pub has_missing: bool,
}

impl ColumnStats {
    /// Fails if a value is infinite.
    pub fn new(values: &[f64], feature: usize, isa: Isa) -> Result<Self> {
        let stats = dispatch!(isa.0, simd => compute_stats(simd, values));
        if stats.min.is_infinite() || stats.max.is_infinite() {
            Err(Error::Infinite { column: feature })
        } else {
            Ok(stats)
        }
    }
}

#[simd]
fn compute_stats<S: Simd>(_: S, values: &[f64]) -> ColumnStats {
    let (mut min_key_minus_one, mut max_key, mut non_integer_bits, mut missing_bits) = (u64::MAX, 0, 0u64, 0u64);
    for &value in values {
        let (key, rounded) = (encode_sort_key(value), (value + ROUNDING_MAGIC) - ROUNDING_MAGIC);
        // The subtraction wraps the missing key to the maximum.
        min_key_minus_one = min_key_minus_one.min(key.wrapping_sub(1));
        max_key = max_key.max(key);
        non_integer_bits |= (encode_sort_key(rounded) ^ key) | u64::from(value.abs() > 1e9);
        missing_bits |= u64::from(value.is_nan());
    }
    ColumnStats {
        min: decode_sort_key(min_key_minus_one.wrapping_add(1)),
        max: decode_sort_key(max_key),
        is_integer: non_integer_bits == 0 && max_key != MISSING_KEY,
        has_missing: missing_bits != 0,
    }
}
