//! An order-preserving mapping from f64 to u64.

pub(crate) const MISSING_KEY: u64 = 0;

/// NaN maps to [`MISSING_KEY`], below every number.
#[inline(always)]
pub(crate) fn encode_sort_key(value: f64) -> u64 {
    if value.is_nan() { MISSING_KEY } else { to_ordered_bits(value) }
}

/// For a value that is not NaN. -0.0 equals 0.0.
#[inline(always)]
pub(crate) fn to_ordered_bits(value: f64) -> u64 {
    let bits = (value + 0.0).to_bits();
    bits ^ ((bits as i64 >> 63) as u64 | 1 << 63)
}

#[inline(always)]
pub(crate) fn decode_sort_key(key: u64) -> f64 {
    f64::from_bits(if key >> 63 == 1 { key ^ 1 << 63 } else { !key })
}

#[test]
fn keys_preserve_the_order_of_values() {
    let values = [f64::MIN, -1.0, -5e-324, 0.0, 5e-324, 1.0, 1.0f64.next_up(), f64::MAX];
    assert!(values.map(to_ordered_bits).is_sorted_by(|first, second| first < second));
    assert_eq!(to_ordered_bits(-0.0), to_ordered_bits(0.0));
}
