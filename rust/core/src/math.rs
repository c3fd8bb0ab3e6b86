//! SIMD `exp` and `ln` for `f64`, accurate to a few ULP.
//!
//! Without `IS_FUSED`, the results are bit-identical on every instruction set.

use crate::simd::{Bytes, ROUNDING_MAGIC, Select, Simd, SimdBase, SimdFloat};

pub(crate) type F64s<S> = <S as Simd>::f64s;

/// Cody-Waite split of ln 2: the low 32 bits of the high part are zero, so its product with any exponent is exact.
const LN_2_HIGH: f64 = f64::from_bits(std::f64::consts::LN_2.to_bits() & !0xFFFF_FFFF);
const LN_2_LOW: f64 = (std::f64::consts::LN_2 - LN_2_HIGH) + 2.319_046_813_846_299_6e-17;

const INVERSE_FACTORIALS: [f64; 14] = {
    let (mut table, mut n) = ([1.0; 14], 1);
    while n < 14 {
        table[n] = table[n - 1] / n as f64;
        n += 1;
    }
    table
};

/// Of `2 atanh(s) / s`, as a polynomial in `s^2`.
const ATANH_COEFFICIENTS: [f64; 10] = {
    let (mut table, mut n) = ([0.0; 10], 0);
    while n < 10 {
        table[n] = 2.0 / (2 * n + 1) as f64;
        n += 1;
    }
    table
};

#[inline(always)]
fn multiply_add<S: Simd, const IS_FUSED: bool>(factor: F64s<S>, other_factor: F64s<S>, term: F64s<S>) -> F64s<S> {
    if IS_FUSED { factor.mul_add(other_factor, term) } else { factor * other_factor + term }
}

/// The even and the odd terms are two independent chains, which halves the latency. `N` is even.
#[inline(always)]
fn evaluate_polynomial<S: Simd, const IS_FUSED: bool, const N: usize>(
    simd: S,
    coefficients: &[f64; N],
    x: F64s<S>,
) -> F64s<S> {
    let (square, get_coefficient) = (x * x, |index: usize| F64s::<S>::splat(simd, coefficients[index]));
    let (mut even, mut odd) = (get_coefficient(N - 2), get_coefficient(N - 1));
    for pair in (0..N / 2 - 1).rev() {
        even = multiply_add::<S, IS_FUSED>(even, square, get_coefficient(2 * pair));
        odd = multiply_add::<S, IS_FUSED>(odd, square, get_coefficient(2 * pair + 1));
    }
    multiply_add::<S, IS_FUSED>(odd, x, even)
}

/// Requires `x <= 709`. Returns 0 for `x < -708`, to avoid subnormal results.
#[inline(always)]
pub(crate) fn exp<S: Simd, const IS_FUSED: bool>(simd: S, x: F64s<S>) -> F64s<S> {
    let (clamped, splat) = (x.max(-708.0), |value: f64| F64s::<S>::splat(simd, value));
    let shifted = multiply_add::<S, IS_FUSED>(clamped, splat(std::f64::consts::LOG2_E), splat(ROUNDING_MAGIC));
    let exponent = shifted - ROUNDING_MAGIC;
    let remainder = multiply_add::<S, IS_FUSED>(exponent, splat(-LN_2_HIGH), clamped);
    let remainder = multiply_add::<S, IS_FUSED>(exponent, splat(-LN_2_LOW), remainder);
    let polynomial = evaluate_polynomial::<S, IS_FUSED, _>(simd, &INVERSE_FACTORIALS, remainder);
    let power_of_two: F64s<S> = ((shifted.bitcast::<S::u64s>() + 1023) << 52).bitcast();
    x.simd_lt(-708.0).select(splat(0.0), polynomial * power_of_two)
}

/// Requires a positive, normal `x`.
#[inline(always)]
pub(crate) fn ln<S: Simd, const IS_FUSED: bool>(simd: S, x: F64s<S>) -> F64s<S> {
    let bits: S::u64s = x.bitcast();
    let biased_exponent = (bits + (1f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits())) >> 52;
    let mantissa: F64s<S> = (bits + 1f64.to_bits() - (biased_exponent << 52)).bitcast();
    let exponent = (biased_exponent + ROUNDING_MAGIC.to_bits()).bitcast::<F64s<S>>() - (ROUNDING_MAGIC + 1023.0);
    // ln(mantissa) = 2 atanh(s), where |s| < 0.172.
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let polynomial = evaluate_polynomial::<S, IS_FUSED, _>(simd, &ATANH_COEFFICIENTS, s * s);
    multiply_add::<S, IS_FUSED>(exponent, F64s::<S>::splat(simd, std::f64::consts::LN_2), s * polynomial)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Isa, dispatch, simd};

    #[simd]
    fn assert_matches_std<S: Simd>(simd: S) {
        for step in 0..5000 {
            let x = f64::from(step).powi(3) * -5.6e-9;
            assert!((exp::<S, false>(simd, F64s::<S>::splat(simd, x))[0] / x.exp() - 1.0).abs() < 1e-15, "exp {x}");
            for y in [x.exp(), 1.0 - x] {
                assert!(
                    (ln::<S, false>(simd, F64s::<S>::splat(simd, y))[0] - y.ln()).abs() <= 1e-15 * y.ln().abs(),
                    "ln {y}"
                );
            }
        }
        assert_eq!(exp::<S, false>(simd, F64s::<S>::splat(simd, f64::NEG_INFINITY))[0], 0.0);
    }

    #[test]
    fn exp_and_ln_match_std_on_every_instruction_set() {
        for (_, isa) in Isa::list_available() {
            dispatch!(isa.0, simd => assert_matches_std(simd));
        }
    }
}
