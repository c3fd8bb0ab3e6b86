//! The scores of all rows, their losses, and their gradients on a fixed-point grid.
//!
//! Sums are taken within blocks and then over the blocks, in an order that does not depend on the threads.

use super::loss::{BLOCK_ROWS, Block, BoostingLoss, HuberThresholds, evaluate_softmax};
use super::training_rows::TrainingRows;
use crate::Result;
use crate::builder::RowPartition;
use crate::criterion::{GradientPair, GridInteger};
use crate::data::WORD_ROWS;
use crate::memory::{try_collect, try_new_zeroed};
use crate::random::mix_seed;
use crate::simd::{Isa, Simd, dispatch, simd};
use crate::team::Team;

/// A grid is fine enough if at least one in this many non-zero gradients reaches `MIN_GRID_UNITS`.
const RESOLVED_FRACTION: usize = 8;
const MIN_GRID_UNITS: i64 = 256;

type BlockBitmap = [u64; BLOCK_ROWS / WORD_ROWS];

#[derive(Clone, Copy, Default, bytemuck::Zeroable)]
struct BlockSums {
    /// Of the training rows, and of the validation rows.
    losses: [f64; 2],
    /// Of the current score.
    magnitude: f64,
    squared_gradient: f64,
    hessian: f64,
}

/// The leaf values to add to one score.
#[derive(Clone, Copy)]
pub(super) struct ScoreUpdate<'a> {
    pub score_index: usize,
    pub partition: &'a RowPartition,
    pub leaf_values: &'a [f64],
}

/// The steps of one pass over the rows, in this order.
#[derive(Clone, Copy, Default)]
pub(super) struct RowPass<'a> {
    pub update: Option<ScoreUpdate<'a>>,
    /// Compute the losses and the gradients, and sample the rows of the round with this seed.
    pub round_seed: Option<i64>,
    /// Sum this score's gradients and Hessians.
    pub next_score: usize,
}

/// The powers of two that convert gradients and Hessians to grid units.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    pub gradient_scale: f64,
    pub hessian_scale: f64,
    /// The mean gain of a split that is unrelated to the gradients.
    pub dispersion: f64,
}

pub(super) struct Scores<'a> {
    rows: &'a TrainingRows,
    loss: BoostingLoss,
    subsample: f64,
    isa: Isa,
    part_blocks: usize,
    pub huber: HuberThresholds,
    /// Both have shape (blocks, scores).
    scores: Vec<Block>,
    gradients: Vec<Block>,
    /// The weights of the rows that the round trains on, and 0 for the others. Empty without subsampling.
    sampled_weights: Vec<Block>,
    /// A bit for each row, set if the round trains on it.
    training_rows: Vec<BlockBitmap>,
    sums: Vec<BlockSums>,
}

/// One thread's rows.
struct Part<'a> {
    first_block: usize,
    scores: &'a mut [Block],
    gradients: &'a mut [Block],
    sampled_weights: Option<&'a mut [Block]>,
    training_rows: &'a mut [BlockBitmap],
    sums: &'a mut [BlockSums],
}

fn as_blocks<T>(values: &[T]) -> &[[T; BLOCK_ROWS]] {
    values.as_chunks().0
}

/// Eight interleaved sums vectorize without reordering.
#[inline(always)]
fn sum_terms(values: &Block, weights: &Block, get_term: impl Fn(f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; 8];
    for (values, weights) in values.as_chunks::<8>().0.iter().zip(weights.as_chunks::<8>().0) {
        (0..8).for_each(|lane| sums[lane] += get_term(values[lane], weights[lane]));
    }
    sums.iter().sum()
}

#[inline(always)]
fn keep_positive(weight: f64) -> f64 {
    if weight > 0.0 { weight } else { 0.0 }
}

#[inline(always)]
fn find_positive_weights(weights: &Block) -> BlockBitmap {
    let mut words = [0; _];
    for (word, weights) in words.iter_mut().zip(weights.as_chunks::<WORD_ROWS>().0) {
        for (bit, &weight) in weights.iter().enumerate() {
            *word |= u64::from(weight > 0.0) << bit;
        }
    }
    words
}

impl<'a> Scores<'a> {
    /// `get_score` receives a row index, which may be that of padding, and a score index.
    pub fn new(
        rows: &'a TrainingRows,
        loss: BoostingLoss,
        subsample: f64,
        part_rows: usize,
        isa: Isa,
        get_score: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let (block_count, score_count) = (rows.block_count(), rows.score_count);
        let mut scores: Vec<Block> = try_new_zeroed(block_count.saturating_mul(score_count))?;
        for (index, block) in scores.iter_mut().enumerate() {
            *block =
                std::array::from_fn(|offset| get_score(index / score_count * BLOCK_ROWS + offset, index % score_count));
        }
        Ok(Self {
            rows,
            loss,
            subsample,
            isa,
            part_blocks: part_rows / BLOCK_ROWS,
            huber: HuberThresholds::default(),
            gradients: try_new_zeroed(scores.len())?,
            scores,
            sampled_weights: try_new_zeroed(if subsample < 1.0 { block_count } else { 0 })?,
            training_rows: try_collect((0..block_count).map(|block| find_positive_weights(rows.get_weights(block))))?,
            sums: try_new_zeroed(block_count)?,
        })
    }

    /// By row, for a loss with a single score.
    pub fn get_single_scores(&self) -> &[f64] {
        self.scores.as_flattened()
    }

    /// The round trains on the rows whose weight is positive.
    #[inline(always)]
    pub fn get_round_weights(&self, block: usize) -> &Block {
        self.sampled_weights.get(block).unwrap_or_else(|| self.rows.get_weights(block))
    }

    pub fn get_training_rows(&self) -> &[u64] {
        self.training_rows.as_flattened()
    }

    /// The mean loss of the training rows, and of the validation rows.
    pub fn compute_losses(&self) -> [f64; 2] {
        [0, 1]
            .map(|index| self.sums.iter().map(|sums| sums.losses[index]).sum::<f64>() / self.rows.total_weights[index])
    }

    pub fn run_pass(&mut self, team: &mut Team, pass: RowPass) {
        let Self { rows, loss, subsample, isa, part_blocks, huber, .. } = *self;
        let mut sampled_weights = self.sampled_weights.chunks_mut(part_blocks);
        let mut training_rows = self.training_rows.chunks_mut(part_blocks);
        let score_blocks = part_blocks * rows.score_count;
        let blocks = self.scores.chunks_mut(score_blocks).zip(self.gradients.chunks_mut(score_blocks));
        let parts =
            blocks.zip(self.sums.chunks_mut(part_blocks)).enumerate().map(|(index, ((scores, gradients), sums))| {
                Part {
                    first_block: index * part_blocks,
                    scores,
                    gradients,
                    sampled_weights: sampled_weights.next(),
                    training_rows: training_rows.next().expect("a chunk for each part"),
                    sums,
                }
            });
        team.for_each(parts, |part| dispatch!(isa.0, simd => part.run_pass(simd, rows, loss, subsample, huber, pass)));
    }

    /// Writes the gradients of the last pass's `next_score`. Also returns whether the grid is fine enough.
    pub fn round_gradients<T: GridInteger>(
        &self,
        team: &mut Team,
        score_index: usize,
        output: &mut Vec<GradientPair<T>>,
    ) -> Result<(Grid, bool)> {
        if output.is_empty() {
            *output = try_new_zeroed(self.rows.targets.len())?;
        }
        // The margin leaves room for each row's rounding.
        let choose_scale =
            |total: f64| libm::scalbn(1.0, (T::MAGNITUDE_BITS - 1 - libm::ilogb((1.5 * total).max(1e-280))).min(1000));
        let sum_blocks = |get_sum: fn(&BlockSums) -> f64| self.sums.iter().map(get_sum).sum::<f64>();
        let (magnitude, hessian) = (sum_blocks(|sums| sums.magnitude), sum_blocks(|sums| sums.hessian));
        let (gradient_scale, hessian_scale) = (choose_scale(magnitude), choose_scale(hessian));
        let squared_sum = sum_blocks(|sums| sums.squared_gradient) * gradient_scale * gradient_scale;
        let grid = Grid { gradient_scale, hessian_scale, dispersion: squared_sum / (hessian * hessian_scale).max(1.0) };
        let parts = output.chunks_mut(self.part_blocks * BLOCK_ROWS);
        let mut counts = vec![[0; 2]; parts.len()];
        team.for_each(parts.zip(&mut counts).enumerate(), |(index, (output, counts))| {
            *counts = dispatch!(self.isa.0, simd => self.round_part(simd, grid, score_index, index * self.part_blocks, output));
        });
        let [resolved_count, nonzero_count] =
            [0, 1].map(|index| counts.iter().map(|counts| counts[index]).sum::<usize>());
        Ok((grid, resolved_count * RESOLVED_FRACTION >= nonzero_count))
    }

    /// Returns how many gradients reach `MIN_GRID_UNITS`, and how many are not 0 before rounding.
    #[simd]
    fn round_part<S: Simd, T: GridInteger>(
        &self,
        _: S,
        grid: Grid,
        score_index: usize,
        first_block: usize,
        output: &mut [GradientPair<T>],
    ) -> [usize; 2] {
        let (mut resolved_count, mut nonzero_count, mut hessians) = (0, 0, [0.0; BLOCK_ROWS]);
        for (output, block) in output.as_chunks_mut::<BLOCK_ROWS>().0.iter_mut().zip(first_block..) {
            let (gradients, weights) =
                (&self.gradients[block * self.rows.score_count + score_index], self.get_round_weights(block));
            self.loss.compute_hessians(gradients, &as_blocks(&self.rows.targets)[block], &mut hessians);
            for row in 0..BLOCK_ROWS {
                let weight = keep_positive(weights[row]);
                let (gradient, hessian) =
                    (gradients[row] * weight * grid.gradient_scale, hessians[row] * weight * grid.hessian_scale);
                let min_hessian = if weight > 0.0 { 1.0 } else { 0.0 };
                output[row] =
                    [T::round_from(gradient), T::round_from(if hessian > min_hessian { hessian } else { min_hessian })];
                resolved_count += usize::from(gradient.abs() >= MIN_GRID_UNITS as f64);
                nonzero_count += usize::from(gradient != 0.0);
            }
        }
        [resolved_count, nonzero_count]
    }
}

impl Part<'_> {
    #[simd]
    fn run_pass<S: Simd>(
        mut self,
        simd: S,
        rows: &TrainingRows,
        loss: BoostingLoss,
        subsample: f64,
        huber: HuberThresholds,
        pass: RowPass,
    ) {
        let blocks = self.scores.chunks_mut(rows.score_count).zip(self.gradients.chunks_mut(rows.score_count));
        let (mut buffer, mut leaf_ids) = ([0.0; BLOCK_ROWS], [0; BLOCK_ROWS]);
        for (index, ((scores, gradients), sums)) in blocks.zip(self.sums).enumerate() {
            let block = self.first_block + index;
            let (targets, weights) = (&as_blocks(&rows.targets)[block], rows.get_weights(block));
            if let Some(ScoreUpdate { score_index, partition, leaf_values }) = pass.update {
                partition.read_leaf_ids(block * BLOCK_ROWS, &mut leaf_ids);
                scores[score_index]
                    .iter_mut()
                    .zip(&leaf_ids)
                    .for_each(|(score, &id)| *score += leaf_values[id as usize]);
            }
            if let Some(seed) = pass.round_seed {
                match (scores, &mut *gradients) {
                    ([scores], [gradients]) => {
                        loss.evaluate_block(simd, huber, [scores, targets], [gradients, &mut buffer])
                    }
                    (scores, gradients) => evaluate_softmax(simd, scores, targets, gradients, &mut buffer),
                }
                sums.losses[0] = sum_terms(&buffer, weights, |loss, weight| loss * keep_positive(weight));
                if rows.total_weights[1] > 0.0 {
                    sums.losses[1] = sum_terms(&buffer, weights, |loss, weight| loss * keep_positive(-weight));
                }
                if let Some(sampled_weights) = &mut self.sampled_weights {
                    let limit = (subsample * (1u64 << 53) as f64).ceil() as u64;
                    for ((output, weight), row) in
                        sampled_weights[index].iter_mut().zip(weights).zip(block * BLOCK_ROWS..)
                    {
                        let is_sampled = mix_seed(seed as u64, row as u64 + 1) >> 11 < limit;
                        *output = f64::from_bits(weight.to_bits() & u64::from(is_sampled).wrapping_neg());
                    }
                    self.training_rows[index] = find_positive_weights(&sampled_weights[index]);
                }
            }
            let (gradients, weights) =
                (&gradients[pass.next_score], self.sampled_weights.as_ref().map_or(weights, |weights| &weights[index]));
            loss.compute_hessians(gradients, targets, &mut buffer);
            sums.magnitude = sum_terms(gradients, weights, |gradient, weight| gradient.abs() * keep_positive(weight));
            sums.squared_gradient =
                sum_terms(gradients, weights, |gradient, weight| gradient * gradient * keep_positive(weight));
            sums.hessian = sum_terms(&buffer, weights, |hessian, weight| hessian * keep_positive(weight));
        }
    }
}
