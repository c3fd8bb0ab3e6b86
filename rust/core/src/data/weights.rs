//! Validation and scaling of sample weights.

use super::limits::MAX_ROWS;
use crate::error::{check_length, check_limit, check_parameter};
use crate::{Error, Result};

pub(crate) fn check_weights(row_count: usize, weights: Option<&[f64]>) -> Result<()> {
    check_limit("rows", MAX_ROWS, row_count)?;
    check_parameter(row_count > 0, "the number of rows", "at least 1", 0.0)?;
    let Some(weights) = weights else { return Ok(()) };
    check_length("weights", row_count, weights.len())?;
    for &weight in weights {
        check_parameter(weight >= 0.0 && weight.is_finite(), "sample_weight", "finite and non-negative", weight)?;
    }
    if weights.iter().all(|&weight| weight == 0.0) { Err(Error::ZeroTotalWeight) } else { Ok(()) }
}

/// Scales weights by the power of two that brings the maximum near 1, so that no sum overflows.
pub(crate) fn make_weight_scaler(weights: &[f64]) -> impl Fn(f64) -> f64 + use<> {
    let exponent = libm::ilogb(weights.iter().copied().fold(f64::MIN_POSITIVE, f64::max));
    move |weight| if weight > 0.0 { libm::scalbn(weight, -exponent).max(f64::MIN_POSITIVE) } else { 0.0 }
}
