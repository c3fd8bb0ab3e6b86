//! Standalone softmax and cross-entropy on row-major matrices.

use super::kernels::{ROW_ALIGNMENT, apply_tile_softmax, copy_to_row_major};
use super::loss::LOG_EPSILON;
use crate::Result;
use crate::error::{check_length, check_parameter};
use crate::memory::try_new_zeroed;
use crate::parallel::ExecutionContext;
use crate::simd::dispatch;
use crate::sum::CompensatedSum;

/// Replaces each row of `class_count` scores by its probabilities.
pub fn apply_softmax(scores: &mut [f64], class_count: usize, context: &ExecutionContext) -> Result<()> {
    check_parameter(class_count > 0, "the number of classes", "at least 1", 0.0)?;
    let mut tile: Vec<f64> = try_new_zeroed(class_count * ROW_ALIGNMENT)?;
    for rows in scores.chunks_mut(class_count * ROW_ALIGNMENT) {
        for (index, &score) in rows.iter().enumerate() {
            check_parameter(score.is_finite(), "scores", "finite", score)?;
            tile[index % class_count * ROW_ALIGNMENT + index / class_count] = score;
        }
        dispatch!(context.isa.0, simd => apply_tile_softmax::<_, false>(simd, &mut tile, ROW_ALIGNMENT));
        copy_to_row_major(&tile, ROW_ALIGNMENT, rows);
    }
    Ok(())
}

/// The mean of `-ln(p + 1e-12)`, where `p` is a row's probability of its target class.
pub fn compute_cross_entropy(probabilities: &[f64], class_count: usize, targets: &[u32]) -> Result<f64> {
    check_parameter(!targets.is_empty(), "the number of rows", "at least 1", 0.0)?;
    check_length("probabilities", targets.len() * class_count, probabilities.len())?;
    let mut sum = CompensatedSum::default();
    for (row, &target) in targets.iter().enumerate() {
        let is_valid = (target as usize) < class_count;
        check_parameter(is_valid, "targets", "less than the number of classes", f64::from(target))?;
        let probability = probabilities[row * class_count + target as usize];
        check_parameter((0.0..=1.0).contains(&probability), "probabilities", "in [0, 1]", probability)?;
        sum.add(-libm::log(probability + LOG_EPSILON));
    }
    Ok(sum.get_total() / targets.len() as f64)
}
