//! The threshold between two adjacent values, and the number of decimals needed to print it.

/// The number of decimals that displays any threshold between well-separated values.
pub(super) const MIN_DECIMALS: u8 = 4;

/// The result satisfies `lower <= threshold < upper`.
#[inline]
pub(super) fn compute_midpoint(lower: f64, upper: f64) -> f64 {
    let (lower, upper) = (lower + 0.0, upper + 0.0);
    let sum = lower + upper;
    let midpoint = if sum.is_finite() { sum / 2.0 } else { lower / 2.0 + upper / 2.0 };
    if midpoint < upper { midpoint } else { lower }
}

/// The minimum number of decimals at which the rounded threshold still separates `lower` from `upper`, or
/// `u8::MAX` if it needs about full precision.
#[inline]
pub(super) fn count_display_decimals(lower: f64, threshold: f64, upper: f64) -> u8 {
    // Rounding moves the threshold by at most 5e-5. A midpoint can equal `lower` only if it has no fractional digits.
    if upper - lower > 2e-4
        && (threshold == compute_midpoint(lower, upper) || (threshold - lower).min(upper - threshold) > 1e-4)
    {
        return MIN_DECIMALS;
    }
    let mut scale = 1e4;
    // Powers of ten are exact up to 1e22, and integers up to 2^53.
    for decimals in MIN_DECIMALS..=22 {
        let scaled = threshold * scale;
        if scaled.abs() > 4e15 {
            break;
        }
        // If the product was rounded to a half, the sign of its rounding error decides the printed digit.
        let error = if scaled - scaled.floor() == 0.5 { threshold.mul_add(scale, -scaled) } else { 0.0 };
        let rounded = if error == 0.0 { scaled.round_ties_even() } else { scaled + 0.5f64.copysign(error) };
        if (lower..upper).contains(&(rounded / scale)) {
            return decimals;
        }
        scale *= 10.0;
    }
    u8::MAX
}

#[test]
fn decimals_agree_with_formatting() {
    let mut random = crate::random::JavaRandom::new(3);
    for _ in 0..20_000 {
        let scale = 10f64.powi(4 + random.next_below(5) as i32);
        let integer = f64::from(random.next_below(200_000)) - 100_000.0;
        let (lower, upper) = (integer / scale, (integer + f64::from(1 + random.next_below(9))) / scale);
        let threshold = compute_midpoint(lower, upper);
        let separates_values =
            |digits: &usize| (lower..upper).contains(&format!("{threshold:.digits$}").parse().unwrap());
        assert_eq!(Some(usize::from(count_display_decimals(lower, threshold, upper))), (4..20).find(separates_values));
    }
}
