//! The losses of gradient boosting, a block of rows at a time. The results are identical on every instruction set.

use crate::math::{F64s, exp, ln};
use crate::simd::{Select, Simd, SimdBase, load, store};

pub(super) const BLOCK_ROWS: usize = 256;

pub(super) type Block = [f64; BLOCK_ROWS];

/// A larger exponent is treated as this one, which keeps all sums finite.
const MAX_EXPONENT: f64 = 200.0;
/// Without regularization, a leaf of confident errors has a Hessian near 0 and an unbounded step.
const MAX_LOG_LOSS_VALUE: f64 = 20.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum BoostingLoss {
    LogLoss,
    SquaredError,
    AbsoluteError,
    /// With the quantile of the absolute residuals at which it becomes linear.
    Huber(f64),
    Quantile(f64),
    Poisson,
    Gamma,
}

/// Huber's threshold on the absolute residual.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct HuberThresholds {
    pub gradient: f64,
    /// The reported loss keeps the first threshold, so that rounds are comparable.
    pub loss: f64,
}

#[inline(always)]
fn map_vectors<S: Simd>(
    simd: S,
    inputs: [&Block; 2],
    outputs: [&mut Block; 2],
    map: impl Fn(F64s<S>, F64s<S>) -> [F64s<S>; 2],
) {
    for offset in (0..BLOCK_ROWS).step_by(F64s::<S>::LEN) {
        let [first, second] = map(load(simd, inputs[0], offset), load(simd, inputs[1], offset));
        store(first, outputs[0], offset);
        store(second, outputs[1], offset);
    }
}

impl BoostingLoss {
    pub(super) fn has_log_link(self) -> bool {
        matches!(self, Self::Poisson | Self::Gamma)
    }

    /// Scaling the targets and the scores by a factor scales the loss by this power of it; 0 if that is not so.
    pub(super) fn get_degree(self) -> i32 {
        match self {
            Self::SquaredError | Self::Huber(_) => 2,
            Self::AbsoluteError | Self::Quantile(_) => 1,
            Self::LogLoss | Self::Poisson | Self::Gamma => 0,
        }
    }

    /// The quantile of a leaf's residuals that replaces its Newton step.
    pub(super) fn get_leaf_quantile(self) -> Option<f64> {
        match self {
            Self::AbsoluteError | Self::Huber(_) => Some(0.5),
            Self::Quantile(level) => Some(level),
            _ => None,
        }
    }

    /// Writes each row's gradient and reported loss, for a single score. For the log loss, a target is 0 or 1.
    #[inline(always)]
    pub(super) fn evaluate_block<S: Simd>(
        self,
        simd: S,
        huber: HuberThresholds,
        inputs: [&Block; 2],
        outputs: [&mut Block; 2],
    ) {
        let splat = |value: f64| F64s::<S>::splat(simd, value);
        match self {
            Self::SquaredError => map_vectors(
                simd,
                inputs,
                outputs,
                #[inline(always)]
                |score, target| [score - target, (score - target) * (score - target)],
            ),
            Self::AbsoluteError | Self::Quantile(_) => {
                let (above, below) = if let Self::Quantile(level) = self { (1.0 - level, -level) } else { (1.0, -1.0) };
                map_vectors(
                    simd,
                    inputs,
                    outputs,
                    #[inline(always)]
                    |score, target| {
                        let slope = score
                            .simd_gt(target)
                            .select(splat(above), score.simd_lt(target).select(splat(below), splat(0.0)));
                        [slope, slope * (score - target)]
                    },
                )
            }
            Self::Huber(_) => map_vectors(
                simd,
                inputs,
                outputs,
                #[inline(always)]
                |score, target| {
                    let (error, clipped) = (score - target, (score - target).abs().min(huber.loss));
                    [error.max(-huber.gradient).min(huber.gradient), clipped * (error.abs() - clipped * 0.5)]
                },
            ),
            Self::LogLoss => {
                let ([gradients, losses], mut margins, mut odds) = (outputs, [0.0; _], [0.0; _]);
                // Two loops, because one is too long for the processor to overlap its iterations.
                map_vectors(
                    simd,
                    inputs,
                    [&mut margins, &mut odds],
                    #[inline(always)]
                    |score, target| [score * (splat(1.0) - target * 2.0), exp::<S, false>(simd, -score.abs())],
                );
                map_vectors(
                    simd,
                    [&margins, &odds],
                    [gradients, losses],
                    #[inline(always)]
                    |margin, odds| {
                        [
                            margin.simd_gt(0.0).select(splat(1.0), odds) / (odds + 1.0),
                            margin.max(0.0) + ln::<S, false>(simd, odds + 1.0),
                        ]
                    },
                );
                gradients.iter_mut().zip(inputs[1]).for_each(|(gradient, target)| *gradient *= 1.0 - 2.0 * target);
            }
            Self::Poisson => map_vectors(
                simd,
                inputs,
                outputs,
                #[inline(always)]
                |score, target| {
                    let gradient = exp::<S, false>(simd, score.min(MAX_EXPONENT)) - target;
                    [
                        gradient,
                        (target * (ln::<S, false>(simd, target.max(f64::MIN_POSITIVE)) - score) + gradient) * 2.0,
                    ]
                },
            ),
            Self::Gamma => map_vectors(
                simd,
                inputs,
                outputs,
                #[inline(always)]
                |score, target| {
                    let log_ratio = ln::<S, false>(simd, target.max(f64::MIN_POSITIVE)) - score;
                    let gradient = splat(1.0) - exp::<S, false>(simd, log_ratio.min(MAX_EXPONENT));
                    [gradient, (gradient + log_ratio) * -2.0]
                },
            ),
        }
    }

    /// The Hessian follows from the gradient and the target, also for a class of the softmax.
    #[inline(always)]
    pub(super) fn compute_hessians(self, gradients: &Block, targets: &Block, hessians: &mut Block) {
        let rows = hessians.iter_mut().zip(gradients).zip(targets);
        match self {
            Self::LogLoss => {
                rows.for_each(|((hessian, gradient), _)| *hessian = gradient.abs() * (1.0 - gradient.abs()))
            }
            Self::Poisson => rows.for_each(|((hessian, gradient), target)| *hessian = gradient + target),
            Self::Gamma => rows.for_each(|((hessian, gradient), _)| *hessian = 1.0 - gradient),
            _ => rows.for_each(|((hessian, _), _)| *hessian = 1.0),
        }
    }

    /// A leaf's value for its Newton step. With a log link, a large step would overshoot exponentially, so the value
    /// is limited to the exact minimizer, but not below 1.
    pub(super) fn shrink_step(self, step: f64, learning_rate: f64) -> f64 {
        let limit = match self {
            Self::Poisson | Self::Gamma => libm::log1p(step.abs()).max(1.0),
            Self::LogLoss => MAX_LOG_LOSS_VALUE,
            _ => f64::INFINITY,
        };
        (step * learning_rate).clamp(-limit, limit)
    }
}

/// The log loss of a softmax. `scores` and `gradients` have a block for each class, and a target is a class index.
#[inline(always)]
pub(super) fn evaluate_softmax<S: Simd>(
    simd: S,
    scores: &[Block],
    targets: &Block,
    gradients: &mut [Block],
    losses: &mut Block,
) {
    let (mut maxima, mut totals) = (scores[0], [0.0; BLOCK_ROWS]);
    for scores in &scores[1..] {
        maxima
            .iter_mut()
            .zip(scores)
            .for_each(|(maximum, &score)| *maximum = if score > *maximum { score } else { *maximum });
    }
    for (scores, gradients) in scores.iter().zip(&mut *gradients) {
        for offset in (0..BLOCK_ROWS).step_by(F64s::<S>::LEN) {
            let weight = exp::<S, false>(
                simd,
                load::<S, F64s<S>>(simd, scores, offset) - load::<S, F64s<S>>(simd, &maxima, offset),
            );
            store(weight, gradients, offset);
            store(load::<S, F64s<S>>(simd, &totals, offset) + weight, &mut totals, offset);
        }
    }
    let mut inverse_totals = [0.0; _];
    map_vectors(
        simd,
        [&totals, &maxima],
        [&mut inverse_totals, losses],
        #[inline(always)]
        |total, maximum| [F64s::<S>::splat(simd, 1.0) / total, ln::<S, false>(simd, total) + maximum],
    );
    for gradients in &mut *gradients {
        gradients.iter_mut().zip(&inverse_totals).for_each(|(gradient, inverse)| *gradient *= inverse);
    }
    for (row, &target) in targets.iter().enumerate() {
        gradients[target as usize][row] -= 1.0;
        losses[row] -= scores[target as usize][row];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::{Isa, dispatch, simd};

    const STEP: f64 = 1e-5;

    /// The gradients and losses of the last score, with `offset` added to it.
    #[simd]
    fn evaluate_rows<S: Simd>(
        simd: S,
        loss: BoostingLoss,
        class_count: usize,
        targets: &Block,
        offset: f64,
    ) -> [Block; 2] {
        let make_scores = |class: usize| std::array::from_fn(|row| ((row * (class + 3)) % 37) as f64 / 9.0 - 2.01);
        let mut scores: Vec<Block> = (0..class_count).map(make_scores).collect();
        scores[class_count - 1].iter_mut().for_each(|score| *score += offset);
        let (mut gradients, mut losses) = (scores.clone(), [0.0; _]);
        match class_count {
            1 => loss.evaluate_block(
                simd,
                HuberThresholds { gradient: 1.3, loss: 1.3 },
                [&scores[0], targets],
                [&mut gradients[0], &mut losses],
            ),
            _ => evaluate_softmax(simd, &scores, targets, &mut gradients, &mut losses),
        }
        [gradients[class_count - 1], losses]
    }

    #[test]
    fn derivatives_match_finite_differences_on_every_instruction_set() {
        use BoostingLoss::*;
        // The loss, its score count, its smallest target, and the ratio of the reported loss to the minimized one.
        let cases = [
            (LogLoss, 1, 0, 1.0),
            (LogLoss, 3, 1, 1.0),
            (SquaredError, 1, 0, 2.0),
            (AbsoluteError, 1, 0, 1.0),
            (Huber(0.9), 1, 0, 1.0),
            (Quantile(0.2), 1, 0, 1.0),
            (Poisson, 1, 0, 2.0),
            (Gamma, 1, 1, 2.0),
        ];
        for (loss, class_count, min_target, factor) in cases {
            let targets: Block = std::array::from_fn(|row| (min_target + row % 2) as f64);
            let evaluate = |isa: Isa| {
                [-STEP, 0.0, STEP]
                    .map(|offset| dispatch!(isa.0, simd => evaluate_rows(simd, loss, class_count, &targets, offset)))
            };
            let results @ [below, center, above] = evaluate(Isa::detect_best());
            assert!(Isa::list_available().into_iter().all(|(_, isa)| evaluate(isa) == results));
            let mut hessians = [0.0; _];
            loss.compute_hessians(&center[0], &targets, &mut hessians);
            for row in 0..BLOCK_ROWS {
                let [curvature, slope] = [0, 1].map(|kind| (above[kind][row] - below[kind][row]) / (2.0 * STEP));
                assert!((slope / factor - center[0][row]).abs() < 1e-7, "{loss:?}");
                assert!(loss.get_leaf_quantile().is_some() || (curvature - hessians[row]).abs() < 1e-7, "{loss:?}");
            }
        }
    }
}
