//! SIMD kernels on one tile: `height` rows stored column-major, so that each SIMD lane holds one row.
//!
//! Logits and residuals have the same layout, with one column per class or output. A row's logits and
//! probabilities do not depend on the other rows of its tile.

#![allow(clippy::needless_range_loop, reason = "index loops with constant bounds unroll into registers")]

use crate::math::{F64s, exp, ln};
use crate::simd::{Simd, SimdBase, SimdFloat, load, store};

/// Every tile height is a multiple of this: four of the widest SIMD vectors.
pub(super) const ROW_ALIGNMENT: usize = 32;
pub(super) const MAX_TILE_HEIGHT: usize = 256;

/// Chooses a height at which a tile stays in cache between the logit and gradient kernels.
pub(super) fn choose_tile_height(row_count: usize, column_count: usize) -> usize {
    (16_384 / column_count).clamp(2 * ROW_ALIGNMENT, MAX_TILE_HEIGHT).min(row_count).next_multiple_of(ROW_ALIGNMENT)
}

#[inline(always)]
pub(super) fn load_f64s<S: Simd>(simd: S, source: &[f64], offset: usize) -> F64s<S> {
    load(simd, source, offset)
}

/// Register blocking: calls `$kernel` on as many outputs at a time as fit in registers.
/// `$output` is the first output of a block, and the kernel returns the block's size.
macro_rules! for_each_output_block {
    ($kernel:ident, $output_count:expr, $output:ident => $arguments:tt) => {
        let mut $output = 0;
        while $output < $output_count {
            $output += match ($output_count - $output).min(if F64s::<S>::LEN == 8 { 4 } else { 3 }) {
                1 => $kernel::<S, 1> $arguments,
                2 => $kernel::<S, 2> $arguments,
                3 => $kernel::<S, 3> $arguments,
                _ => $kernel::<S, 4> $arguments,
            };
        }
    };
}

/// Computes one column of `logits` per class. With two classes and one output, the logit of class 0 is 0.
#[inline(always)]
pub(super) fn compute_logits<S: Simd>(simd: S, tile: &[f64], height: usize, coefficients: &[f64], logits: &mut [f64]) {
    let column_count = tile.len() / height;
    let output_count = coefficients.len() / column_count;
    let (reference_logits, logits) = logits.split_at_mut(logits.len() - output_count * height);
    reference_logits.fill(0.0);
    for_each_output_block!(compute_logit_block, output_count, output => (
        simd, tile, height, column_count, &coefficients[output * column_count..], &mut logits[output * height..]
    ));
}

#[inline(always)]
fn compute_logit_block<S: Simd, const OUTPUT_COUNT: usize>(
    simd: S,
    tile: &[f64],
    height: usize,
    column_count: usize,
    coefficients: &[f64],
    logits: &mut [f64],
) -> usize {
    let lane_count = F64s::<S>::LEN;
    let coefficients: [&[f64]; OUTPUT_COUNT] =
        std::array::from_fn(|output| &coefficients[output * column_count..][..column_count]);
    for row in (0..height).step_by(4 * lane_count) {
        let mut sums = [[F64s::<S>::splat(simd, 0.0); 4]; OUTPUT_COUNT];
        for column in 0..column_count {
            let values = &tile[column * height + row..][..4 * lane_count];
            for vector in 0..4 {
                let value = load_f64s(simd, values, vector * lane_count);
                for output in 0..OUTPUT_COUNT {
                    sums[output][vector] = value.mul_add(coefficients[output][column], sums[output][vector]);
                }
            }
        }
        for output in 0..OUTPUT_COUNT {
            for vector in 0..4 {
                store(sums[output][vector], logits, output * height + row + vector * lane_count);
            }
        }
    }
    OUTPUT_COUNT
}

/// Computes `gradient += transpose(residuals) * tile`.
#[inline(always)]
pub(super) fn add_gradient<S: Simd>(simd: S, tile: &[f64], height: usize, residuals: &[f64], gradient: &mut [f64]) {
    let column_count = tile.len() / height;
    for_each_output_block!(add_gradient_block, gradient.len() / column_count, output => (
        simd, tile, height, column_count, &residuals[output * height..], &mut gradient[output * column_count..]
    ));
}

#[inline(always)]
fn add_gradient_block<S: Simd, const OUTPUT_COUNT: usize>(
    simd: S,
    tile: &[f64],
    height: usize,
    column_count: usize,
    residuals: &[f64],
    gradient: &mut [f64],
) -> usize {
    let residuals: [&[f64]; OUTPUT_COUNT] = std::array::from_fn(|output| &residuals[output * height..][..height]);
    for first_column in (0..column_count).step_by(4) {
        // An incomplete group of four repeats the last column, and the extra sums are discarded.
        let columns: [&[f64]; 4] =
            std::array::from_fn(|offset| &tile[(first_column + offset).min(column_count - 1) * height..][..height]);
        let mut sums = [[F64s::<S>::splat(simd, 0.0); OUTPUT_COUNT]; 4];
        let mut row = 0;
        while row + F64s::<S>::LEN <= height {
            for offset in 0..4 {
                let value = load_f64s(simd, columns[offset], row);
                for output in 0..OUTPUT_COUNT {
                    sums[offset][output] = value.mul_add(load_f64s(simd, residuals[output], row), sums[offset][output]);
                }
            }
            row += F64s::<S>::LEN;
        }
        for offset in 0..4 {
            if first_column + offset < column_count {
                for output in 0..OUTPUT_COUNT {
                    gradient[output * column_count + first_column + offset] += sums[offset][output].reduce_sum();
                }
            }
        }
    }
    OUTPUT_COUNT
}

/// The maximum logit over the classes, for one vector of rows starting at `row`.
#[inline(always)]
pub(super) fn find_max_logit<S: Simd>(simd: S, logits: &[f64], height: usize, row: usize) -> F64s<S> {
    let mut max_logit = load_f64s(simd, logits, row);
    let mut offset = row + height;
    while offset < logits.len() {
        max_logit = max_logit.max(load_f64s(simd, logits, offset));
        offset += height;
    }
    max_logit
}

/// Replaces `logits` by probabilities, or by log probabilities if `LOG` is true.
#[inline(always)]
pub(super) fn apply_tile_softmax<S: Simd, const LOG: bool>(simd: S, logits: &mut [f64], height: usize) {
    for row in (0..height).step_by(F64s::<S>::LEN) {
        let (max_logit, mut exp_sum) = (find_max_logit(simd, logits, height, row), F64s::<S>::splat(simd, 0.0));
        for offset in (row..logits.len()).step_by(height) {
            let shifted_logit = load_f64s(simd, logits, offset) - max_logit;
            let exp_logit = exp::<S, true>(simd, shifted_logit);
            exp_sum += exp_logit;
            store(if LOG { shifted_logit } else { exp_logit }, logits, offset);
        }
        let normalizer = if LOG { ln::<S, true>(simd, exp_sum) } else { exp_sum };
        for offset in (row..logits.len()).step_by(height) {
            let value = load_f64s(simd, logits, offset);
            store(if LOG { value - normalizer } else { value / normalizer }, logits, offset);
        }
    }
}

/// Transposes `tile` into `rows`, which may have fewer than `height` rows.
#[inline(always)]
pub(super) fn copy_to_row_major(tile: &[f64], height: usize, rows: &mut [f64]) {
    for (row, values) in rows.chunks_exact_mut(tile.len() / height).enumerate() {
        values.iter_mut().zip(tile.chunks_exact(height)).for_each(|(value, column)| *value = column[row]);
    }
}
