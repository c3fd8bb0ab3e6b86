//! The L-BFGS preconditioner: a factored approximation of the regularized objective's Hessian.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::{Mat, MatMut, Par};

use super::hessian::{HessianOptions, HessianStructure, compute_hessian_blocks};
use super::linalg::try_new_zero_matrix;
use super::loss::LossEvaluator;
use crate::Result;
use crate::memory::try_collect;
use crate::parallel::ExecutionContext;

/// Added to the diagonal, so that a direction with zero curvature does not cause a division by zero.
const DIAGONAL_EPSILON: f64 = 1e-100;
const INITIAL_JITTER: f64 = 1e-13;
const MAX_JITTER: f64 = 1e3;

pub(super) enum HessianPreconditioner {
    /// One entry per column, shared by all outputs.
    Diagonal(Vec<f64>),
    /// The Cholesky factor of each diagonal block. Only the lower triangles are valid.
    Cholesky(Vec<Mat<f64>>),
}

impl HessianPreconditioner {
    /// `penalties` holds the L2 penalty of each column.
    /// The last evaluation of `evaluator` must have been at `coefficients`.
    pub fn new(
        evaluator: &LossEvaluator,
        coefficients: &[f64],
        penalties: &[f64],
        options: HessianOptions,
        context: &ExecutionContext,
    ) -> Result<Self> {
        if options.structure == HessianStructure::Diagonal {
            return approximate_diagonal(evaluator, penalties).map(Self::Diagonal);
        }
        let blocks = compute_hessian_blocks(evaluator, coefficients, options, context)?;
        let thread_count = context.choose_thread_count(blocks.len() * blocks[0].nrows().pow(3) / 100);
        let factors = context.try_map(thread_count, blocks.into_iter(), |(): &mut (), mut block| {
            for index in 0..block.nrows() {
                block[(index, index)] += penalties[index % penalties.len()] + DIAGONAL_EPSILON;
            }
            factorize_with_jitter(block, context)
        });
        factors.map(Self::Cholesky)
    }

    /// Multiplies `vector` by the inverse of the approximate Hessian.
    pub fn solve_in_place(&self, vector: &mut [f64]) {
        match self {
            Self::Diagonal(diagonal) => {
                vector.iter_mut().zip(diagonal.iter().cycle()).for_each(|(value, entry)| *value /= entry);
            }
            Self::Cholesky(factors) => {
                let block_size = vector.len() / factors.len();
                for (segment, factor) in vector.chunks_mut(block_size).zip(factors) {
                    let segment = MatMut::from_column_major_slice_mut(segment, block_size, 1);
                    let mut scratch =
                        MemBuffer::new(llt::solve::solve_in_place_scratch::<f64>(block_size, 1, Par::Seq));
                    llt::solve::solve_in_place(factor.as_ref(), segment, Par::Seq, MemStack::new(&mut scratch));
                }
            }
        }
    }
}

/// Uses the mean Hessian trace for all rows and classes, which converges faster than the exact diagonal.
fn approximate_diagonal(evaluator: &LossEvaluator, penalties: &[f64]) -> Result<Vec<f64>> {
    let design = evaluator.design;
    let weighted_traces = design.sample_weights.iter().zip(&evaluator.hessian_traces);
    let mean_trace = weighted_traces.map(|(weight, trace)| weight * trace).sum::<f64>();
    try_collect(design.column_mean_squares.iter().zip(penalties).map(|(mean_square, penalty)| {
        mean_square * mean_trace / design.class_count as f64 + penalty + DIAGONAL_EPSILON
    }))
}

/// Returns the Cholesky factor of `block`, inflating its diagonal until the factorization succeeds.
///
/// Duplicate features, and adding a constant to all logits, make the Hessian singular. The gradient is orthogonal
/// to that null space, so the smallest sufficient jitter does not distort the step.
fn factorize_with_jitter(mut block: Mat<f64>, context: &ExecutionContext) -> Result<Mat<f64>> {
    let size = block.nrows();
    // `Mat::llt` would allocate the factor infallibly.
    let mut factor = try_new_zero_matrix(size, size)?;
    let mut scratch = MemBuffer::new(llt::factor::cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
    let mut jitter = INITIAL_JITTER;
    loop {
        (0..size).for_each(|index| block[(index, index)] *= 1.0 + jitter);
        factor.copy_from_triangular_lower(&block);
        let stack = MemStack::new(&mut scratch);
        match llt::factor::cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, stack, Default::default()) {
            Ok(_) => return Ok(factor),
            Err(_) if jitter < MAX_JITTER => jitter *= 100.0,
            Err(_) => {
                // Fall back to the identity matrix.
                block.fill(0.0);
                (0..size).for_each(|index| block[(index, index)] = 1.0);
            }
        }
        factor.fill(0.0);
        context.check_interrupt()?;
    }
}
