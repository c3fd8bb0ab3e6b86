//! The Hessian of the loss, estimated from an importance sample of the rows.
//!
//! A row's sampling probability is proportional to its sample weight, its Hessian trace and its squared norm.
//! Confidently classified rows are therefore mostly skipped, and rows with a rare category are retained.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};

use super::design_matrix::DesignMatrix;
use super::kernels::{ROW_ALIGNMENT, apply_tile_softmax, compute_logits};
use super::linalg::try_new_zero_matrix;
use super::loss::LossEvaluator;
use crate::Result;
use crate::memory::{try_collect, try_new_zeroed, try_reserve, try_resize, try_with_capacity};
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, dispatch, simd};

/// The number of sampled rows per matrix product.
const BATCH_HEIGHT: usize = 8 * ROW_ALIGNMENT;
/// The maximum number of Hessian columns per parallel task.
const PANEL_WIDTH: usize = 32;

/// The entries of the Hessian that are computed, in order of increasing cost.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum HessianStructure {
    /// One entry per column, shared by all outputs.
    Diagonal,
    /// One block per output.
    BlockDiagonal,
    Full,
}

#[derive(Clone, Copy)]
pub(super) struct HessianOptions {
    pub structure: HessianStructure,
    /// The expected number of sampled rows.
    pub sample_size: usize,
}

struct SampledRow {
    index: usize,
    /// The sample weight divided by the inclusion probability.
    weight: f64,
}

fn sample_rows(evaluator: &LossEvaluator, sample_size: usize) -> Result<Vec<SampledRow>> {
    let design = evaluator.design;
    let sample_weights = &design.sample_weights[..design.row_count];
    let compute_importance =
        |row: usize| design.sample_weights[row] * evaluator.hessian_traces[row] * design.row_squared_norms[row];
    let normalizer = sample_size as f64 / (0..design.row_count).map(compute_importance).sum::<f64>();
    if sample_size >= design.row_count || !normalizer.is_finite() {
        return try_collect(sample_weights.iter().enumerate().map(|(index, &weight)| SampledRow { index, weight }));
    }
    let mut sampled_rows = try_with_capacity(sample_size)?;
    for (index, weight) in sample_weights.iter().enumerate() {
        let probability = compute_importance(index) * normalizer;
        // The golden ratio sequence has low discrepancy, so it does not alias with periodic patterns in the rows.
        let uniform_variate = f64::from((index as u32 + 1).wrapping_mul(0x9E37_79B9)) / 2f64.powi(32);
        if uniform_variate < probability {
            try_reserve(&mut sampled_rows, 1)?;
            sampled_rows.push(SampledRow { index, weight: weight / probability.min(1.0) });
        }
    }
    Ok(sampled_rows)
}

/// The Hessian entries between `width` columns of `output` and the outputs `output..output + paired_output_count`.
struct Panel {
    output: usize,
    paired_output_count: usize,
    first_column: usize,
    width: usize,
    /// `width` columns per paired output. Each block is symmetric, so the rows before `first_column` are omitted.
    sums: Mat<f64>,
}

/// Fills `batch`, a tile of `BATCH_HEIGHT` rows whose columns are the design matrix's columns, then the class
/// probabilities, then the row weights.
#[simd]
fn fill_batch<S: Simd>(simd: S, design: &DesignMatrix, coefficients: &[f64], rows: &[SampledRow], batch: &mut [f64]) {
    let height = design.tile_height;
    let (values, remainder) = batch.split_at_mut(design.column_count * BATCH_HEIGHT);
    let (probabilities, row_weights) = remainder.split_at_mut(design.class_count * BATCH_HEIGHT);
    row_weights.fill(0.0);
    let mut offset = 0;
    for tile_rows in rows.chunk_by(|left, right| left.index / height == right.index / height) {
        let tile_index = tile_rows[0].index / height;
        let source_columns = design.get_tile(tile_index).chunks_exact(height);
        for (source, target) in source_columns.zip(values.as_chunks_mut::<BATCH_HEIGHT>().0) {
            for (value, row) in target[offset..].iter_mut().zip(tile_rows) {
                *value = source[row.index - tile_index * height];
            }
        }
        offset += tile_rows.len();
    }
    row_weights.iter_mut().zip(rows).for_each(|(weight, row)| *weight = row.weight);
    compute_logits(simd, values, BATCH_HEIGHT, coefficients, probabilities);
    apply_tile_softmax::<S, false>(simd, probabilities, BATCH_HEIGHT);
}

/// Adds `transpose(X) * D * X` to `panel`. For classes `i` and `j`, the diagonal matrix `D` holds
/// `weight * p_i * ([i == j] - p_j)`. `scaled_values` is scratch space for `D * X`.
#[simd]
fn accumulate_batch<S: Simd>(_: S, design: &DesignMatrix, batch: &[f64], panel: &mut Panel, scaled_values: &mut [f64]) {
    let (values, remainder) = batch.split_at(design.column_count * BATCH_HEIGHT);
    let (values, columns) = (&values[panel.first_column * BATCH_HEIGHT..], remainder.as_chunks::<BATCH_HEIGHT>().0);
    let is_binary = design.class_count == 2;
    let class = if is_binary { 1 } else { panel.output };
    let (probabilities, row_weights) = (&columns[class], &columns[design.class_count]);
    for (pair_index, scaled_values) in scaled_values.chunks_exact_mut(panel.width * BATCH_HEIGHT).enumerate() {
        // With two classes, `p_0` replaces `1 - p_1` to avoid cancellation.
        let paired_probabilities = &columns[if is_binary { 0 } else { class + pair_index }];
        let (delta, sign) = if is_binary { (0.0, 1.0) } else { (f64::from(u8::from(pair_index == 0)), -1.0) };
        let mut diagonal = [0.0; BATCH_HEIGHT];
        for row in 0..BATCH_HEIGHT {
            diagonal[row] = row_weights[row] * probabilities[row] * (delta + sign * paired_probabilities[row]);
        }
        let targets = scaled_values.as_chunks_mut::<BATCH_HEIGHT>().0;
        for (target, source) in targets.iter_mut().zip(values.as_chunks::<BATCH_HEIGHT>().0) {
            for row in 0..BATCH_HEIGHT {
                target[row] = source[row] * diagonal[row];
            }
        }
    }
    let values = MatRef::from_column_major_slice(values, BATCH_HEIGHT, panel.sums.nrows());
    let scaled_values = MatRef::from_column_major_slice(scaled_values, BATCH_HEIGHT, panel.sums.ncols());
    matmul(&mut panel.sums, Accum::Add, values.transpose(), scaled_values, 1.0, Par::Seq);
}

fn allocate_panels(column_count: usize, output_count: usize, structure: HessianStructure) -> Result<Vec<Panel>> {
    let mut panels = try_with_capacity(output_count * column_count.div_ceil(PANEL_WIDTH))?;
    for output in 0..output_count {
        let paired_output_count = if structure == HessianStructure::Full { output_count - output } else { 1 };
        for first_column in (0..column_count).step_by(PANEL_WIDTH) {
            let width = PANEL_WIDTH.min(column_count - first_column);
            let sums = try_new_zero_matrix(column_count - first_column, paired_output_count * width)?;
            panels.push(Panel { output, paired_output_count, first_column, width, sums });
        }
    }
    Ok(panels)
}

fn compute_panels(
    evaluator: &LossEvaluator,
    coefficients: &[f64],
    options: HessianOptions,
    context: &ExecutionContext,
) -> Result<Vec<Panel>> {
    let (design, column_count) = (evaluator.design, evaluator.design.column_count);
    let sampled_rows = sample_rows(evaluator, options.sample_size)?;
    let mut panels = allocate_panels(column_count, coefficients.len() / column_count, options.structure)?;
    let operations_per_row: usize = panels.iter().map(|panel| (panel.sums.nrows() + 16) * panel.sums.ncols()).sum();
    let thread_count = context.choose_thread_count(sampled_rows.len() * (operations_per_row / 30 + column_count));
    let batch_len = (column_count + design.class_count + 1) * BATCH_HEIGHT;
    // About 1 MiB of batches at a time, so that they stay in cache for all panels.
    let batches_per_group = ((1 << 17) / batch_len).max(2).min(sampled_rows.len().div_ceil(BATCH_HEIGHT)).max(1);
    let mut batch_buffer: Vec<f64> = try_new_zeroed(batches_per_group * batch_len)?;
    let mut scratch_buffers = vec![Vec::new(); thread_count];
    for group_rows in sampled_rows.chunks(batches_per_group * BATCH_HEIGHT) {
        let batches = &mut batch_buffer[..group_rows.len().div_ceil(BATCH_HEIGHT) * batch_len];
        let tasks = batches.chunks_mut(batch_len).zip(group_rows.chunks(BATCH_HEIGHT));
        context.try_for_each(&mut scratch_buffers, tasks, |_, (batch, rows)| {
            dispatch!(context.isa.0, simd => fill_batch(simd, design, coefficients, rows, batch));
            Ok(())
        })?;
        context.try_for_each(&mut scratch_buffers, panels.iter_mut(), |scaled_values, panel| {
            try_resize(scaled_values, panel.sums.ncols() * BATCH_HEIGHT, 0.0)?;
            for batch in batches.chunks(batch_len) {
                dispatch!(context.isa.0, simd => accumulate_batch(simd, design, batch, panel, scaled_values));
            }
            Ok(())
        })?;
    }
    Ok(panels)
}

/// Returns the lower triangle of the loss's Hessian: one block if the structure is `Full`, else one per output.
/// The last evaluation of `evaluator` must have been at `coefficients`.
pub(super) fn compute_hessian_blocks(
    evaluator: &LossEvaluator,
    coefficients: &[f64],
    options: HessianOptions,
    context: &ExecutionContext,
) -> Result<Vec<Mat<f64>>> {
    let column_count = evaluator.design.column_count;
    let block_size = if options.structure == HessianStructure::Full { coefficients.len() } else { column_count };
    let blocks = (0..coefficients.len() / block_size).map(|_| try_new_zero_matrix(block_size, block_size));
    let mut blocks = blocks.collect::<Result<Vec<_>>>()?;
    for panel in compute_panels(evaluator, coefficients, options, context)? {
        let block = &mut blocks[panel.output * column_count / block_size];
        let column_offset = panel.output * column_count % block_size;
        for pair_index in 0..panel.paired_output_count {
            let row_offset = column_offset + pair_index * column_count;
            for panel_column in 0..panel.width {
                let column = panel.first_column + panel_column;
                let sums = panel.sums.col_as_slice(pair_index * panel.width + panel_column);
                for (row, &sum) in (column..).zip(&sums[panel_column..]) {
                    block[(row_offset + row, column_offset + column)] = sum;
                    if pair_index > 0 {
                        block[(row_offset + column, column_offset + row)] = sum;
                    }
                }
            }
        }
    }
    Ok(blocks)
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::data::{ClassificationTargets, ColumnBlock, MatrixView};
    use crate::linear::loss::LossKind;
    use crate::random::JavaRandom;

    const ROW_COUNT: usize = 300;
    const COLUMN_COUNT: usize = 36;
    const STEP: f64 = 1e-5;

    struct Evaluation {
        loss: f64,
        gradient: Vec<f64>,
    }

    #[test]
    fn gradient_and_hessian_match_finite_differences() {
        let (mut random, context) = (JavaRandom::new(5), ExecutionContext::new(2));
        for (class_count, output_count) in [(2, 1), (3, 3), (5, 5)] {
            let values = Array2::from_shape_fn((ROW_COUNT, COLUMN_COUNT - 1), |_| random.next_double() - 0.3);
            let labels: Vec<u32> = (0..ROW_COUNT).map(|_| random.next_below(class_count)).collect();
            let sample_weights: Vec<f64> = (0..ROW_COUNT).map(|_| random.next_double()).collect();
            let targets = ClassificationTargets::new(&labels, class_count as usize, Some(&sample_weights)).unwrap();
            let matrix = MatrixView::new([ColumnBlock::F64(values.view())]).unwrap();
            let mut design = DesignMatrix::new(&matrix, &targets, true, &context).unwrap();
            design.scale_features(1.0, &context).unwrap();
            let coefficient_count = output_count * COLUMN_COUNT;
            let coefficients: Vec<f64> = (0..coefficient_count).map(|_| random.next_double() - 0.5).collect();
            let mut evaluator = LossEvaluator::new(&design, LossKind::Exact, coefficient_count, &context).unwrap();
            let mut evaluate_perturbed = |index: usize, step: f64| {
                let (mut perturbed, mut gradient) = (coefficients.clone(), vec![0.0; coefficient_count]);
                perturbed[index] += step;
                let loss = evaluator.compute_loss_and_gradient(&perturbed, &mut gradient, &context).unwrap();
                Evaluation { loss, gradient }
            };
            let forward: Vec<_> = (0..coefficient_count).map(|index| evaluate_perturbed(index, STEP)).collect();
            let backward: Vec<_> = (0..coefficient_count).map(|index| evaluate_perturbed(index, -STEP)).collect();
            let gradient = evaluate_perturbed(0, 0.0).gradient;
            let [full, block_diagonal] = [HessianStructure::Full, HessianStructure::BlockDiagonal].map(|structure| {
                let options = HessianOptions { structure, sample_size: ROW_COUNT };
                compute_hessian_blocks(&evaluator, &coefficients, options, &context).unwrap()
            });
            for (column, (forward, backward)) in forward.iter().zip(&backward).enumerate() {
                assert!(((forward.loss - backward.loss) / (2.0 * STEP) - gradient[column]).abs() < 1e-9);
                for row in column..coefficient_count {
                    let expected = (forward.gradient[row] - backward.gradient[row]) / (2.0 * STEP);
                    assert!((expected - full[0][(row, column)]).abs() < 1e-9);
                    if row / COLUMN_COUNT == column / COLUMN_COUNT {
                        let actual = block_diagonal[row / COLUMN_COUNT][(row % COLUMN_COUNT, column % COLUMN_COUNT)];
                        assert!((expected - actual).abs() < 1e-9);
                    }
                }
            }
        }
    }
}
