//! The cross-entropy loss and its gradient, computed in one fused pass over the tiles.

use super::design_matrix::DesignMatrix;
use super::kernels::{add_gradient, compute_logits, find_max_logit, load_f64s};
use crate::Result;
use crate::math::{F64s, exp, ln};
use crate::memory::try_new_zeroed;
use crate::parallel::ExecutionContext;
use crate::simd::{Select, Simd, SimdBase, SimdFloat, dispatch, simd, store};

pub(super) const LOG_EPSILON: f64 = 1e-12;
const TILES_PER_INTERRUPT_CHECK: usize = 64;
/// A design matrix with more values is assumed not to fit in cache.
const MAX_CACHED_VALUE_COUNT: usize = 1 << 20;

/// The loss of a row whose true class has probability `p`. Both kinds use the gradient of `-ln(p)`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LossKind {
    /// `-ln(p + LOG_EPSILON)`.
    EpsilonSmoothed,
    /// `-ln(p)`, with full relative precision even when it is close to 0.
    Exact,
}

/// The partial sums of one chunk of tiles.
struct ChunkSums {
    loss: f64,
    gradient: Vec<f64>,
}

pub(super) struct LossEvaluator<'a> {
    pub design: &'a DesignMatrix,
    loss_kind: LossKind,
    /// Reduced in chunk order, so that the result does not depend on thread scheduling.
    chunk_sums: Vec<ChunkSums>,
    /// One tile of logits per thread.
    logit_buffers: Vec<Vec<f64>>,
    is_reversed: bool,
    /// For each row, `1 - sum(p^2)` at the last evaluation: the trace of its Hessian with respect to the logits.
    pub hessian_traces: Vec<f64>,
}

/// The read-only input of [`evaluate_tile`].
#[derive(Clone, Copy)]
struct TileInput<'a> {
    design: &'a DesignMatrix,
    tile_index: usize,
    loss_kind: LossKind,
    coefficients: &'a [f64],
}

impl<'a> LossEvaluator<'a> {
    /// `coefficient_count` is the number of outputs times `design.column_count`.
    pub fn new(
        design: &'a DesignMatrix,
        loss_kind: LossKind,
        coefficient_count: usize,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let chunk_count = design.sample_weights.len().div_ceil(design.get_chunk_height());
        let nanoseconds = design.row_count * (coefficient_count / 8 + 2 * design.class_count);
        let thread_count = context.choose_thread_count(nanoseconds).min(chunk_count);
        let logit_buffers = (0..thread_count).map(|_| try_new_zeroed(design.class_count * design.tile_height));
        let chunk_sums =
            (0..chunk_count).map(|_| Ok(ChunkSums { loss: 0.0, gradient: try_new_zeroed(coefficient_count)? }));
        Ok(Self {
            design,
            loss_kind,
            logit_buffers: logit_buffers.collect::<Result<_>>()?,
            chunk_sums: chunk_sums.collect::<Result<_>>()?,
            is_reversed: false,
            hessian_traces: try_new_zeroed(design.sample_weights.len())?,
        })
    }

    /// Returns the weighted mean loss at `coefficients`, and writes its gradient to `gradient`.
    pub fn compute_loss_and_gradient(
        &mut self,
        coefficients: &[f64],
        gradient: &mut [f64],
        context: &ExecutionContext,
    ) -> Result<f64> {
        let (design, loss_kind) = (self.design, self.loss_kind);
        let trace_chunks = self.hessian_traces.chunks_mut(design.get_chunk_height());
        let mut chunks = self.chunk_sums.iter_mut().zip(trace_chunks).enumerate();
        // The direction alternates, so that each evaluation starts with the chunks that are still in cache.
        self.is_reversed = !self.is_reversed;
        let is_reversed = self.is_reversed;
        let chunks = std::iter::from_fn(move || if is_reversed { chunks.next_back() } else { chunks.next() });
        context.try_for_each(&mut self.logit_buffers, chunks, |logits, (chunk_index, (sums, traces))| {
            let ChunkSums { loss, gradient } = sums;
            *loss = 0.0;
            gradient.fill(0.0);
            for (tile_offset, traces) in traces.chunks_mut(design.tile_height).enumerate() {
                let tile_index = chunk_index * design.tiles_per_chunk + tile_offset;
                let input = TileInput { design, tile_index, loss_kind, coefficients };
                *loss += dispatch!(context.isa.0, simd => evaluate_tile(simd, input, logits, gradient, traces));
                if (tile_offset + 1).is_multiple_of(TILES_PER_INTERRUPT_CHECK) {
                    context.check_interrupt()?;
                }
            }
            Ok(())
        })?;
        gradient.fill(0.0);
        for sums in &self.chunk_sums {
            gradient.iter_mut().zip(&sums.gradient).for_each(|(total, partial_sum)| *total += partial_sum);
        }
        Ok(self.chunk_sums.iter().map(|sums| sums.loss).sum())
    }
}

/// Returns the tile's weighted loss, adds to `gradient` and writes `hessian_traces`.
/// `logits` is scratch space, which holds the logits, then their exponentials, then the weighted residuals.
#[simd]
fn evaluate_tile<S: Simd>(
    simd: S,
    input: TileInput,
    logits: &mut [f64],
    gradient: &mut [f64],
    hessian_traces: &mut [f64],
) -> f64 {
    let TileInput { design, tile_index, loss_kind, coefficients } = input;
    let (height, tile) = (design.tile_height, design.get_tile(tile_index));
    let labels = &design.labels[tile_index * height..][..height];
    let sample_weights = &design.sample_weights[tile_index * height..][..height];
    if design.row_count * design.column_count > MAX_CACHED_VALUE_COUNT {
        // A sequential read triggers the hardware prefetcher, which the strided reads of `compute_logits` do not.
        std::hint::black_box(tile.iter().step_by(8).fold(0, |bits, value| bits | value.to_bits()));
    }
    compute_logits(simd, tile, height, coefficients, logits);
    let loss = compute_tile_residuals(simd, TileTargets { labels, sample_weights, loss_kind }, logits, hessian_traces);
    let first_output_offset = logits.len() - coefficients.len() / design.column_count * height;
    add_gradient(simd, tile, height, &logits[first_output_offset..], gradient);
    loss
}

/// The length of the slices is the height of the tile.
#[derive(Clone, Copy)]
pub(super) struct TileTargets<'a> {
    pub labels: &'a [f64],
    pub sample_weights: &'a [f64],
    pub loss_kind: LossKind,
}

/// Replaces each class's column of `logits` by weighted residuals, writes `hessian_traces`, and returns the loss.
#[inline(always)]
pub(super) fn compute_tile_residuals<S: Simd>(
    simd: S,
    targets: TileTargets,
    logits: &mut [f64],
    hessian_traces: &mut [f64],
) -> f64 {
    let TileTargets { labels, sample_weights, loss_kind } = targets;
    let (height, class_count) = (labels.len(), logits.len() / labels.len());
    let zero = F64s::<S>::splat(simd, 0.0);
    let mut loss = zero;
    for row in (0..height).step_by(F64s::<S>::LEN) {
        let max_logit = find_max_logit(simd, logits, height, row);
        let (label, weight) = (load_f64s(simd, labels, row), load_f64s(simd, sample_weights, row));
        // The true class is summed separately from the others, to avoid the cancellation in `1 - p`.
        let (mut true_logit, mut true_exp, mut other_exp_sum, mut pair_product_sum) = (zero, zero, zero, zero);
        for class in 0..class_count {
            let logit = load_f64s(simd, logits, class * height + row) - max_logit;
            let (exp_logit, is_true_class) = (exp::<S, true>(simd, logit), label.simd_eq(class as f64));
            store(exp_logit, logits, class * height + row);
            pair_product_sum = exp_logit.mul_add(true_exp + other_exp_sum, pair_product_sum);
            true_logit = is_true_class.select(logit, true_logit);
            true_exp = is_true_class.select(exp_logit, true_exp);
            other_exp_sum += is_true_class.select(zero, exp_logit);
        }
        let exp_sum = true_exp + other_exp_sum;
        let inverse_sum = F64s::<S>::splat(simd, 1.0) / exp_sum;
        let row_loss = match loss_kind {
            LossKind::EpsilonSmoothed => -ln::<S, true>(simd, true_exp * inverse_sum + LOG_EPSILON),
            // The middle term compensates for the rounding error of `exp_sum`.
            LossKind::Exact => {
                ln::<S, true>(simd, exp_sum) + (other_exp_sum - (exp_sum - true_exp)) * inverse_sum - true_logit
            }
        };
        loss = row_loss.mul_add(weight, loss);
        store(pair_product_sum * inverse_sum * inverse_sum * 2.0, hessian_traces, row);
        for class in 0..class_count {
            let offset = class * height + row;
            let residual = label.simd_eq(class as f64).select(-other_exp_sum, load_f64s(simd, logits, offset));
            store(residual * (inverse_sum * weight), logits, offset);
        }
    }
    loss.reduce_sum()
}
