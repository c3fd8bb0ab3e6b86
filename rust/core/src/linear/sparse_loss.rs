//! The loss, its gradient and Hessian-vector products on compressed rows, each in one fused pass.
//!
//! The rows form chunks that do not depend on the thread count, and their sums are added in order.

use std::ops::Range;

use super::kernels::ROW_ALIGNMENT;
use super::loss::{LossKind, TileTargets, compute_tile_residuals};
use super::sparse_design::SparseDesign;
use crate::Result;
use crate::memory::{try_new_zeroed, try_resize};
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, dispatch, simd};

const MAX_CHUNK_COUNT: usize = 16;
/// Each chunk clears and reduces a gradient, which this many stored values per feature amortize.
const MIN_CHUNK_VALUES_PER_FEATURE: usize = 8;
const MIN_CHUNK_VALUE_COUNT: usize = 20_000;

/// Sums over the rows of one feature, weighted by each row's mean curvature.
#[derive(Clone, Copy, Default)]
pub(super) struct FeatureMoments {
    pub first: f64,
    pub second: f64,
}

struct RowChunk {
    rows: Range<usize>,
    loss: f64,
    /// The feature-major partial result. It is empty for the first chunk, which writes to the caller's buffer.
    sums: Vec<f64>,
    /// The last element is for the intercept.
    moments: Vec<FeatureMoments>,
    /// Row-major. With one output, the second derivative of each row's weighted loss; else its probabilities.
    curvatures: Vec<f64>,
}

pub(super) struct SparseLossEvaluator<'a> {
    design: &'a SparseDesign<'a>,
    loss_kind: LossKind,
    output_count: usize,
    chunks: Vec<RowChunk>,
    /// For each thread: one tile of logits, then one value per output.
    scratch_buffers: Vec<Vec<f64>>,
}

#[derive(Clone, Copy)]
enum Pass {
    Gradient { loss_kind: LossKind, updates_moments: bool },
    HessianProduct,
}

#[derive(Clone, Copy)]
struct PassInput<'a> {
    design: &'a SparseDesign<'a>,
    /// Feature-major: the coefficients, or the vector to multiply by the Hessian.
    vector: &'a [f64],
    output_count: usize,
}

impl<'a> SparseLossEvaluator<'a> {
    pub fn new(
        design: &'a SparseDesign<'a>,
        loss_kind: LossKind,
        output_count: usize,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let (column_count, value_count) = (design.feature_count + 1, design.vectors.value_count() + design.row_count);
        // The partial sums take at most about two thirds of the matrix's memory, or one more gradient.
        let chunk_limit = (value_count / (column_count * MIN_CHUNK_VALUES_PER_FEATURE.max(output_count))).max(2);
        let chunk_limit = chunk_limit.min(value_count * output_count / MIN_CHUNK_VALUE_COUNT).clamp(1, MAX_CHUNK_COUNT);
        let chunk_height = design.row_count.div_ceil(1 << chunk_limit.ilog2()).next_multiple_of(ROW_ALIGNMENT);
        let make_chunk = |start: usize| {
            let rows = start..design.row_count.min(start + chunk_height);
            let sums = try_new_zeroed(if start == 0 { 0 } else { column_count * output_count })?;
            let curvatures = try_new_zeroed(rows.len() * output_count)?;
            Ok(RowChunk { rows, loss: 0.0, sums, moments: Vec::new(), curvatures })
        };
        let chunks = (0..design.row_count).step_by(chunk_height).map(make_chunk).collect::<Result<Vec<_>>>()?;
        let thread_count = context.choose_thread_count(2 * value_count * output_count).min(chunks.len());
        let scratch_len = design.class_count * ROW_ALIGNMENT + output_count;
        let scratch_buffers = (0..thread_count).map(|_| try_new_zeroed(scratch_len)).collect::<Result<_>>()?;
        Ok(Self { design, loss_kind, output_count, chunks, scratch_buffers })
    }

    fn run_pass(&mut self, pass: Pass, vector: &[f64], result: &mut [f64], context: &ExecutionContext) -> Result<()> {
        let input = PassInput { design: self.design, vector, output_count: self.output_count };
        let mut first_sums = Some(&mut *result);
        let tasks = self.chunks.iter_mut().map(|chunk| (chunk, first_sums.take()));
        context.try_for_each(&mut self.scratch_buffers, tasks, |scratch, (chunk, first_sums)| {
            let mut own_sums = std::mem::take(&mut chunk.sums);
            let sums = first_sums.unwrap_or(&mut own_sums);
            sums.fill(0.0);
            if let Pass::Gradient { loss_kind, updates_moments } = pass {
                chunk.moments.clear();
                let moment_count = if updates_moments { input.design.feature_count + 1 } else { 0 };
                try_resize(&mut chunk.moments, moment_count, FeatureMoments::default())?;
                dispatch!(context.isa.0, simd => add_gradient(simd, input, loss_kind, chunk, sums, scratch));
            } else {
                dispatch!(context.isa.0, simd => add_hessian_product(simd, input, chunk, sums, scratch));
            }
            chunk.sums = own_sums;
            Ok(())
        })?;
        for chunk in &self.chunks {
            result.iter_mut().zip(&chunk.sums).for_each(|(total, partial_sum)| *total += partial_sum);
        }
        if !self.design.has_intercept {
            result[self.design.feature_count * self.output_count..].fill(0.0);
        }
        Ok(())
    }

    /// Returns the weighted mean loss, and writes its gradient and, if given, the `moments` of each column.
    pub fn compute_loss_and_gradient(
        &mut self,
        coefficients: &[f64],
        gradient: &mut [f64],
        moments: Option<&mut [FeatureMoments]>,
        context: &ExecutionContext,
    ) -> Result<f64> {
        let pass = Pass::Gradient { loss_kind: self.loss_kind, updates_moments: moments.is_some() };
        self.run_pass(pass, coefficients, gradient, context)?;
        if let Some(moments) = moments {
            moments.fill(FeatureMoments::default());
            for chunk in &self.chunks {
                for (total, partial) in moments.iter_mut().zip(&chunk.moments) {
                    total.first += partial.first;
                    total.second += partial.second;
                }
            }
        }
        Ok(self.chunks.iter().map(|chunk| chunk.loss).sum())
    }

    /// Multiplies `vector` by the Hessian of the loss at the coefficients of the last evaluation.
    pub fn multiply_hessian(&mut self, vector: &[f64], product: &mut [f64], context: &ExecutionContext) -> Result<()> {
        self.run_pass(Pass::HessianProduct, vector, product, context)
    }
}

impl PassInput<'_> {
    #[inline(always)]
    fn compute_row_logits(&self, row: usize, logits: &mut [f64]) {
        let intercepts = &self.vector[self.vector.len() - logits.len()..];
        if let [logit] = logits {
            *logit = intercepts[0];
        } else {
            logits.copy_from_slice(intercepts);
        }
        self.design.vectors.get_vector(row).add_matrix_product(self.vector, logits);
    }

    #[inline(always)]
    fn add_row_terms(&self, row: usize, factors: &[f64], sums: &mut [f64]) {
        self.design.vectors.get_vector(row).add_outer_product(factors, sums);
        let intercept_offset = sums.len() - factors.len();
        sums[intercept_offset..].iter_mut().zip(factors).for_each(|(sum, factor)| *sum += factor);
    }
}

#[simd]
fn add_gradient<S: Simd>(
    simd: S,
    input: PassInput,
    loss_kind: LossKind,
    chunk: &mut RowChunk,
    sums: &mut [f64],
    scratch: &mut [f64],
) {
    let PassInput { design, output_count, .. } = input;
    let (tile, row_values) = scratch.split_at_mut(design.class_count * ROW_ALIGNMENT);
    let first_output_offset = (design.class_count - output_count) * ROW_ALIGNMENT;
    let trace_divisor = if output_count == 1 { 2.0 } else { (output_count - 1) as f64 };
    let mut traces = [0.0; ROW_ALIGNMENT];
    chunk.loss = 0.0;
    for first_row in chunk.rows.clone().step_by(ROW_ALIGNMENT) {
        let rows = first_row..chunk.rows.end.min(first_row + ROW_ALIGNMENT);
        tile.fill(0.0);
        for (offset, row) in rows.clone().enumerate() {
            input.compute_row_logits(row, row_values);
            for (output, &logit) in row_values.iter().enumerate() {
                tile[first_output_offset + output * ROW_ALIGNMENT + offset] = logit;
            }
        }
        let labels = &design.labels[first_row..][..ROW_ALIGNMENT];
        let sample_weights = &design.sample_weights[first_row..][..ROW_ALIGNMENT];
        let targets = TileTargets { labels, sample_weights, loss_kind };
        chunk.loss += compute_tile_residuals(simd, targets, tile, &mut traces);
        for (offset, row) in rows.enumerate().filter(|&(offset, _)| sample_weights[offset] > 0.0) {
            for (output, residual) in row_values.iter_mut().enumerate() {
                *residual = tile[first_output_offset + output * ROW_ALIGNMENT + offset];
            }
            input.add_row_terms(row, row_values, sums);
            let mean_curvature = sample_weights[offset] * traces[offset] / trace_divisor;
            match &mut chunk.curvatures[(row - chunk.rows.start) * output_count..][..output_count] {
                [curvature] => *curvature = mean_curvature,
                probabilities => {
                    let pairs = probabilities.iter_mut().zip(&*row_values);
                    pairs.for_each(|(probability, residual)| *probability = residual / sample_weights[offset]);
                    probabilities[labels[offset] as usize] += 1.0;
                }
            }
            if let Some((intercept_moments, moments)) = chunk.moments.split_last_mut() {
                intercept_moments.second += mean_curvature;
                for (feature, value) in design.vectors.get_vector(row).iter() {
                    moments[feature].first += mean_curvature * value;
                    moments[feature].second += mean_curvature * value * value;
                }
            }
        }
    }
}

#[simd]
fn add_hessian_product<S: Simd>(_: S, input: PassInput, chunk: &RowChunk, sums: &mut [f64], scratch: &mut [f64]) {
    if input.output_count == 1 {
        let (mut intercept_sum, intercept) = (0.0, input.vector[input.design.feature_count]);
        for (row, curvature) in chunk.rows.clone().zip(&chunk.curvatures) {
            let vector = input.design.vectors.get_vector(row);
            let factor = curvature * (vector.compute_dot(input.vector) + intercept);
            vector.add_scaled(factor, sums);
            intercept_sum += factor;
        }
        sums[input.design.feature_count] = intercept_sum;
        return;
    }
    let changes = &mut scratch[..input.output_count];
    for (row, probabilities) in chunk.rows.clone().zip(chunk.curvatures.chunks_exact(input.output_count)) {
        input.compute_row_logits(row, changes);
        let mean_change: f64 =
            changes.iter().zip(probabilities).map(|(change, probability)| change * probability).sum();
        for (change, probability) in changes.iter_mut().zip(probabilities) {
            *change = input.design.sample_weights[row] * probability * (*change - mean_change);
        }
        input.add_row_terms(row, changes, sums);
    }
}
