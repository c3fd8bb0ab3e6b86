//! The Poisson deviance as a function of the relative difference between two means.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

/// 2/21, 2/19, ..., 2/3: the series of `2 * atanh(s) - 2 * s`, divided by `s^3`, as a polynomial in `s^2`.
const ATANH_COEFFICIENTS: [f64; 10] = [
    2.0 / 21.0,
    2.0 / 19.0,
    2.0 / 17.0,
    2.0 / 15.0,
    2.0 / 13.0,
    2.0 / 11.0,
    2.0 / 9.0,
    2.0 / 7.0,
    2.0 / 5.0,
    2.0 / 3.0,
];

/// `(1 + delta) * ln(1 + delta) - delta` for `delta >= -1`, without cancellation near 0.
///
/// It has no branch and no fused multiply-add, so it vectorizes and gives the same bits on every CPU.
#[inline(always)]
pub(crate) fn compute_unit_deviance(delta: f64) -> f64 {
    let ratio = if 1.0 + delta > f64::MIN_POSITIVE { 1.0 + delta } else { f64::MIN_POSITIVE };
    // `ratio` is `2^exponent * mantissa`, with the mantissa between the square roots of 1/2 and 2.
    let biased_exponent = ratio.to_bits().wrapping_add(1f64.to_bits() - FRAC_1_SQRT_2.to_bits()) >> 52;
    let mantissa = f64::from_bits(ratio.to_bits().wrapping_sub(biased_exponent << 52).wrapping_add(1f64.to_bits()));
    let two_pow_52 = (1u64 << 52) as f64;
    let exponent = f64::from_bits(biased_exponent | two_pow_52.to_bits()) - (two_pow_52 + 1023.0);
    let offset = if exponent == 0.0 { delta } else { mantissa - 1.0 };
    let s = offset / (2.0 + offset);
    let remainder =
        s * (s * s) * ATANH_COEFFICIENTS[1..].iter().fold(ATANH_COEFFICIENTS[0], |sum, term| sum * (s * s) + term);
    let (near_one, general) =
        (delta * s + ratio * remainder, ratio * (exponent * LN_2 + (2.0 * s + remainder)) - delta);
    if exponent == 0.0 { near_one } else { general }
}

#[test]
fn the_unit_deviance_matches_its_definition_and_its_series() {
    for delta in [-0.999_999, -0.6, -0.3, -0.25, 0.25, 0.4, 0.42, 1.0, 7.5, 1e9, 1e250] {
        let expected = (1.0 + delta) * f64::ln_1p(delta) - delta;
        assert!((compute_unit_deviance(delta) / expected - 1.0).abs() < 1e-14, "{delta}");
    }
    for delta in [-1e-9, 1e-9, 1e-100] {
        assert!((compute_unit_deviance(delta) / (delta * delta * (0.5 - delta / 6.0)) - 1.0).abs() < 1e-15, "{delta}");
    }
    assert_eq!([-1.0, 0.0].map(compute_unit_deviance), [1.0, 0.0]);
}
