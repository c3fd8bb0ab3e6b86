//! A node's targets as residuals: centered and scaled, so that neither an offset nor a scale affects the search.
//!
//! A *position* is a sample's index within its node.

use super::fixed_point::FixedPointSum;
use super::poisson::compute_unit_deviance;
use super::regression::{Loss, Regression};
use super::traits::{NodeSamples, OutputBounds, TIE_TOLERANCE};
use crate::data::{SampleIndices, to_ordered_bits};
use crate::simd::{Simd, ensure_padded_len, simd};
use crate::sum::CompensatedSum;

/// Targets outside this range of magnitudes are prescaled, so that their sums neither overflow nor underflow.
const SAFE_MAGNITUDES: [f64; 2] = [1e-150, 1e250];
/// With integer weights, the weighted absolute residuals total less than 2 to this power plus 2.
const FIXED_POINT_EXPONENT: i32 = 60;
/// Keeps the ratio of a residual to its mean finite.
const MIN_POISSON_MEAN: f64 = 1e-290;

/// One output in one node. A target's residual is `((target * prescale - origin) - mean_offset) * scale`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct OutputStatistics {
    pub min: f64,
    pub max: f64,
    prescale: f64,
    origin: f64,
    mean_offset: f64,
    scale: f64,
}

impl OutputStatistics {
    #[inline(always)]
    pub fn convert_to_residual(&self, target: f64) -> f64 {
        ((target * self.prescale - self.origin) - self.mean_offset) * self.scale
    }

    pub fn convert_to_target(&self, residual: f64) -> f64 {
        ((self.origin + (self.mean_offset + residual / self.scale)) / self.prescale).clamp(self.min, self.max)
    }

    /// The weighted mean or median.
    #[inline(always)]
    pub fn get_value(&self) -> f64 {
        if self.min == self.max { self.min } else { self.convert_to_target(0.0) }
    }

    /// The mean, on the scale of the residuals.
    #[inline(always)]
    pub fn get_scaled_mean(&self) -> f64 {
        ((self.origin + self.mean_offset) * self.scale).max(MIN_POISSON_MEAN)
    }
}

/// The buffers behind [`ResidualStatistics`], reused from node to node.
#[derive(Default)]
pub(crate) struct ResidualScratch {
    outputs: Vec<OutputStatistics>,
    weights: Vec<f64>,
    targets: Vec<f64>,
    terms: Vec<FixedPointSum>,
    target_orders: Vec<u32>,
}

pub(crate) struct ResidualStatistics<'a> {
    pub loss: Loss,
    pub has_class_indicators: bool,
    pub indices: SampleIndices<'a>,
    pub bounds: OutputBounds,
    pub outputs: &'a [OutputStatistics],
    /// By position.
    pub weights: &'a [f64],
    pub total_weight: f64,
    pub is_pure: bool,
    /// The cost of the residuals.
    pub cost: f64,
    /// Converts a cost of the residuals to the builder's units.
    pub cost_unit: f64,
    /// The sum of the first output's terms: 0, but for rounding errors.
    pub total: FixedPointSum,
    /// Each of these has one output after another. `terms` is empty unless the weights are integers.
    targets: &'a [f64],
    terms: &'a [FixedPointSum],
    target_orders: &'a [u32],
}

impl<'a> ResidualStatistics<'a> {
    #[inline(always)]
    pub fn new<S: Simd>(
        simd: S,
        criterion: &Regression,
        samples: &NodeSamples<'a>,
        scratch: &'a mut ResidualScratch,
    ) -> Self {
        let (loss, output_count, indices) =
            (criterion.loss, criterion.targets.output_count, samples.indices.as_slice());
        debug_assert!(samples.dataset_indices.is_none(), "regression uses no subtree cache");
        let (len, has_integer_weights) = (indices.len(), samples.real_weights.is_none());
        let weights = &mut ensure_padded_len(&mut scratch.weights, len)[..len];
        let (total_weight, central_position) = load_weights(samples, weights);
        let outputs = &mut ensure_padded_len(&mut scratch.outputs, output_count)[..output_count];
        let targets = &mut ensure_padded_len(&mut scratch.targets, len * output_count)[..len * output_count];
        let mut max_magnitude = 0.0;
        for (index, output) in outputs.iter_mut().enumerate() {
            let (source, targets) = (criterion.targets.get_output(index), &mut targets[index * len..][..len]);
            let (mut min, mut max) = (source[indices[0] as usize], source[indices[len - 1] as usize]);
            if min < max || output_count > 1 {
                targets.iter_mut().zip(indices).for_each(|(target, &index)| *target = source[index as usize]);
            }
            if index > 0 {
                (min, max) = targets.iter().fold((min, max), |(min, max), &target| (min.min(target), max.max(target)));
            }
            *output = OutputStatistics { min, max, ..OutputStatistics::default() };
            if min < max {
                max_magnitude = (-min).max(max).max(max_magnitude);
            }
        }
        let mut node = Self {
            loss,
            has_class_indicators: criterion.has_class_indicators,
            indices: samples.indices,
            bounds: samples.bounds,
            outputs: &[],
            weights,
            total_weight,
            is_pure: max_magnitude == 0.0,
            cost: 0.0,
            cost_unit: 0.0,
            total: FixedPointSum::default(),
            targets,
            terms: &[],
            target_orders: &[],
        };
        if node.is_pure {
            return Self { outputs, ..node };
        }
        if loss == Loss::AbsoluteError {
            node.target_orders = node.sort_positions(&mut scratch.target_orders);
        }
        let prescale_exponent =
            400 * (i32::from(max_magnitude < SAFE_MAGNITUDES[0]) - i32::from(max_magnitude > SAFE_MAGNITUDES[1]));
        let mut spread = 0.0;
        for (index, output) in outputs.iter_mut().enumerate().filter(|(_, output)| output.min < output.max) {
            output.prescale = make_power_of_two(prescale_exponent);
            let total_deviation = node.center_output(output, index, central_position);
            let range = output.max * output.prescale - output.min * output.prescale;
            spread = if has_integer_weights { total_deviation.max(range) } else { range }.max(spread);
        }
        let scale_exponent =
            if has_integer_weights { FIXED_POINT_EXPONENT } else { 0 } - ((spread.to_bits() >> 52) as i32 - 1023);
        outputs.iter_mut().for_each(|output| output.scale = make_power_of_two(scale_exponent));
        node.outputs = outputs;
        let unit_exponent = -(scale_exponent + prescale_exponent + criterion.targets.unit_exponent);
        node.cost_unit = make_power_of_two(unit_exponent * loss.get_degree());
        node.compute_cost_and_terms(simd, samples.counts, has_integer_weights.then_some(&mut scratch.terms));
        node
    }

    /// Sets the origin and mean offset, and returns the weighted sum of the absolute deviations from the origin.
    #[inline(always)]
    fn center_output(&self, output: &mut OutputStatistics, index: usize, central_position: usize) -> f64 {
        let targets = self.get_targets(index);
        if self.loss == Loss::AbsoluteError {
            output.origin = self.compute_median(index) * output.prescale;
            return 0.0;
        }
        output.origin = targets[central_position] * output.prescale;
        let (mut sum, mut absolute_sum) = (0.0, 0.0);
        for (target, weight) in targets.iter().zip(self.weights) {
            let deviation = weight * (target * output.prescale - output.origin);
            (sum, absolute_sum) = (sum + deviation, absolute_sum + deviation.abs());
        }
        output.mean_offset = sum / self.total_weight;
        absolute_sum
    }

    #[inline(always)]
    fn compute_cost_and_terms<S: Simd>(&mut self, simd: S, counts: &[i32], terms: Option<&'a mut Vec<FixedPointSum>>) {
        let mut squared_error = None;
        if let Some(terms) = terms.filter(|_| self.loss != Loss::AbsoluteError) {
            let terms = &mut ensure_padded_len(terms, self.targets.len())[..self.targets.len()];
            let mut cost = 0.0;
            for (index, output) in self.outputs.iter().enumerate().rev() {
                let (samples, mut total) = (self.get_targets(index).iter().zip(self.weights), FixedPointSum::default());
                let output = *output;
                for ((term, &count), (&target, &weight)) in
                    terms[index * self.weights.len()..].iter_mut().zip(counts).zip(samples)
                {
                    let residual = output.convert_to_residual(target);
                    // SAFETY: the scale keeps the sum of all magnitudes below 2^62.
                    *term = unsafe { FixedPointSum::new_term(weight * residual, count) };
                    (total, cost) = (total.add_term(*term), cost + weight * residual * residual);
                }
                self.total = total;
            }
            (self.terms, squared_error) = (terms, (self.loss == Loss::SquaredError).then_some(cost));
        }
        self.cost = squared_error.unwrap_or_else(|| self.sum_losses(simd));
    }

    #[simd]
    #[inline(never)]
    fn sum_losses<S: Simd>(&self, _: S) -> f64 {
        const BLOCK_LEN: usize = 32;
        let (mut cost, mut losses) = (CompensatedSum::default(), [0.0; BLOCK_LEN]);
        for (index, output) in self.outputs.iter().enumerate() {
            let mean = output.get_scaled_mean();
            for (targets, weights) in self.get_targets(index).chunks(BLOCK_LEN).zip(self.weights.chunks(BLOCK_LEN)) {
                losses.iter_mut().zip(targets).for_each(|(loss, &target)| *loss = output.convert_to_residual(target));
                for chunk in &mut losses.as_chunks_mut::<4>().0[..targets.len().div_ceil(4)] {
                    match self.loss {
                        Loss::SquaredError => {}
                        Loss::Poisson => {
                            (0..4).for_each(|lane| chunk[lane] = mean * compute_unit_deviance(chunk[lane] / mean))
                        }
                        Loss::AbsoluteError => *chunk = chunk.map(f64::abs),
                    }
                }
                let is_squared = self.loss == Loss::SquaredError;
                cost.add(
                    weights
                        .iter()
                        .zip(losses)
                        .map(|(weight, loss)| weight * loss * if is_squared { loss } else { 1.0 })
                        .sum(),
                );
            }
        }
        cost.get_total()
    }

    #[inline(never)]
    fn sort_positions(&self, buffer: &'a mut Vec<u32>) -> &'a [u32] {
        let orders = &mut ensure_padded_len(buffer, self.targets.len())[..self.targets.len()];
        for (index, order) in orders.chunks_mut(self.sample_count()).enumerate() {
            order.iter_mut().zip(0..).for_each(|(element, position)| *element = position);
            if index > 0 {
                order.sort_unstable_by_key(|&position| {
                    (to_ordered_bits(self.get_targets(index)[position as usize]), position)
                });
            }
        }
        orders
    }

    /// The weighted median; the midpoint of two targets where the weights balance.
    #[inline(never)]
    fn compute_median(&self, output: usize) -> f64 {
        let (order, targets, half) = (self.get_target_order(output), self.get_targets(output), self.total_weight / 2.0);
        let mut cumulative_weight = CompensatedSum::default();
        for &[position, next] in order.array_windows() {
            cumulative_weight.add(self.weights[position as usize]);
            let (excess, target) = (cumulative_weight.get_total() - half, targets[position as usize]);
            if excess > half * TIE_TOLERANCE {
                return target;
            } else if excess >= -half * TIE_TOLERANCE && target != targets[next as usize] {
                return target.midpoint(targets[next as usize]);
            }
        }
        targets[order[order.len() - 1] as usize]
    }

    #[inline(always)]
    pub fn sample_count(&self) -> usize {
        self.weights.len()
    }

    /// By position.
    #[inline(always)]
    pub fn get_targets(&self, output: usize) -> &'a [f64] {
        &self.targets[output * self.sample_count()..][..self.sample_count()]
    }

    /// By position. `None` for real weights and for absolute error.
    #[inline(always)]
    pub fn get_terms(&self, output: usize) -> Option<&'a [FixedPointSum]> {
        self.terms.get(output * self.sample_count()..(output + 1) * self.sample_count())
    }

    /// For absolute error, the positions in ascending order of one output.
    #[inline(always)]
    pub fn get_target_order(&self, output: usize) -> &'a [u32] {
        &self.target_orders[output * self.sample_count()..][..self.sample_count()]
    }

    /// Whether a child's targets can sum to 0, which the Poisson loss forbids. Its terms cannot tell.
    #[inline(always)]
    pub fn has_zero_poisson_targets(&self) -> bool {
        self.loss == Loss::Poisson && self.outputs[0].min == 0.0
    }

    /// The terms, if a split's gain is [`Self::compute_gain`] of their sum.
    #[inline(always)]
    pub fn get_single_output_terms(&self) -> Option<&'a [FixedPointSum]> {
        (self.terms.len() == self.sample_count()).then_some(self.terms)
    }

    #[inline(always)]
    pub fn compute_gain(&self, left: FixedPointSum) -> f64 {
        let sums = [left.residual as f64, (self.total.residual - left.residual) as f64];
        let weights = [left.get_weight(), self.total_weight - left.get_weight()];
        if self.loss == Loss::SquaredError {
            (sums[0] * sums[0] * weights[1] + sums[1] * sums[1] * weights[0]) / (weights[0] * weights[1])
        } else {
            compute_poisson_gain(self.outputs[0].get_scaled_mean(), sums, weights)
        }
    }
}

#[inline(never)]
fn compute_poisson_gain(mean: f64, sums: [f64; 2], weights: [f64; 2]) -> f64 {
    let mut gains = [0.0; 2];
    for child in 0..2 {
        gains[child] = weights[child] * mean * compute_unit_deviance(sums[child] / (weights[child] * mean));
    }
    gains[0] + gains[1]
}

/// Returns the total weight, and the position of a sample whose target is close to the mean.
#[inline(always)]
fn load_weights(samples: &NodeSamples, weights: &mut [f64]) -> (f64, usize) {
    let mut total_count = 0;
    for (weight, &count) in weights.iter_mut().zip(samples.counts) {
        (*weight, total_count) = (f64::from(count), total_count + count);
    }
    let Some(real_weights) = samples.real_weights else { return (f64::from(total_count), weights.len() / 2) };
    weights
        .iter_mut()
        .zip(samples.indices.as_slice())
        .for_each(|(weight, &index)| *weight *= real_weights[index as usize]);
    let heaviest_position = (0..weights.len()).max_by_key(|&position| weights[position].to_bits());
    (CompensatedSum::sum_terms(weights.iter().copied()), heaviest_position.unwrap_or(0))
}

/// Underflows to 0, and saturates instead of overflowing.
#[inline(always)]
fn make_power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023).clamp(0, 2046) as u64) << 52)
}
