//! The gains of the splits of one sequence of a node's samples, for any regression loss.
//!
//! The keys of the sequence ascend, and there is a split wherever the key changes.

use super::config::SplitConfig;
use super::fixed_point_scan::scan_sequence;
use super::running_median::{MedianScratch, RunningMedian};
use super::sorted_lists::Entry;
use crate::criterion::{FixedPointSum, Loss, ResidualStatistics, TIE_TOLERANCE, compute_unit_deviance};
use crate::simd::{Simd, dispatch, ensure_padded_len, simd};
use crate::sum::CompensatedSum;

/// A valid split of a sequence.
#[derive(Clone, Copy)]
pub(crate) struct ScoredSplit {
    /// The largest key that goes left.
    pub split_key: u32,
    /// The decrease in the cost of the residuals.
    pub gain: f64,
    /// False if the right child has more weight, beyond the tie tolerance.
    pub is_left_heavier: bool,
    /// See [`super::SplitRecord::middle_value`].
    pub middle_value: Option<f64>,
}

#[derive(Clone, Copy)]
pub(super) struct ScanRequest<'a> {
    pub node: &'a ResidualStatistics<'a>,
    pub config: &'a SplitConfig<'a>,
    pub entries: &'a [Entry],
    /// See [`super::rank_sequence::Sequence::bins`].
    pub bins: Option<&'a [FixedPointSum]>,
    /// The minimum number of entries that go left.
    pub min_prefix_len: usize,
    /// The monotonic constraint: -1, 0 or 1.
    pub direction: i8,
    /// The number of entries left of the split between present and missing values, which is unconstrained; or 0.
    pub present_count: usize,
}

impl<'a> ScanRequest<'a> {
    /// An unconstrained request without entries.
    #[inline(always)]
    pub fn new(node: &'a ResidualStatistics<'a>, config: &'a SplitConfig<'a>) -> Self {
        Self { node, config, entries: &[], bins: None, min_prefix_len: 1, direction: 0, present_count: 0 }
    }

    /// Returns the split, if both children have the minimum sample count and weight.
    #[inline(always)]
    fn make_split(
        &self,
        split_key: u32,
        left_count: usize,
        gain: f64,
        [left_weight, right_weight]: [f64; 2],
    ) -> Option<ScoredSplit> {
        let min_count = left_count.min(self.node.sample_count() - left_count);
        let is_valid = self.config.allows_children(min_count, [left_weight, right_weight]);
        is_valid.then_some(ScoredSplit {
            split_key,
            gain,
            is_left_heavier: is_left_heavier(left_weight, right_weight),
            middle_value: None,
        })
    }

    /// [`Self::make_split`] from the sum of the left child's terms.
    #[inline(always)]
    pub fn make_fixed_point_split(&self, split_key: u32, left: FixedPointSum) -> Option<ScoredSplit> {
        let weights = [left.get_weight(), self.node.total_weight - left.get_weight()];
        self.make_split(split_key, left.sample_count(), self.node.compute_gain(left), weights)
    }
}

#[inline(always)]
pub(super) fn is_left_heavier(left_weight: f64, right_weight: f64) -> bool {
    left_weight >= right_weight * (1.0 - TIE_TOLERANCE)
}

/// One child of each split.
#[derive(Default)]
struct ChildArrays {
    counts: Vec<u32>,
    weights: Vec<f64>,
    /// The sum of the weighted residuals, or the absolute error.
    sums: Vec<f64>,
    /// For absolute error under a monotonic constraint.
    medians: Vec<f64>,
}

#[derive(Default)]
pub(super) struct RegressionScanner {
    children: [ChildArrays; 2],
    gains: Vec<f64>,
    median_scratch: MedianScratch,
}

impl RegressionScanner {
    /// Calls `visit`, in order, with the valid splits. It may skip those whose gain does not exceed `min_gain` or the
    /// gain of an earlier split.
    #[inline(always)]
    pub fn scan_splits(&mut self, request: &ScanRequest, min_gain: f64, mut visit: impl FnMut(ScoredSplit)) {
        match request.node.get_single_output_terms().filter(|_| request.direction == 0) {
            Some(terms) => scan_sequence(request, request.bins.unwrap_or(terms), min_gain, visit),
            None => self.scan_any_loss(request, min_gain, &mut visit),
        }
    }

    #[inline(never)]
    fn scan_any_loss(&mut self, request: &ScanRequest, mut min_gain: f64, visit: &mut dyn FnMut(ScoredSplit)) {
        let ScanRequest { node, entries, config, .. } = *request;
        let [left, right] = &mut self.children;
        let mut split_count = 0;
        // The first output comes last, so that its values remain for the monotonic constraint.
        for output in (0..node.outputs.len()).rev() {
            split_count = left.accumulate_samples(request, output, entries.iter().copied(), &mut self.median_scratch);
            right.accumulate_samples(request, output, entries.iter().rev().copied(), &mut self.median_scratch);
            right.weights[..split_count].reverse();
            right.sums[..split_count].reverse();
            let gains = &mut ensure_padded_len(&mut self.gains, split_count)[..split_count.next_multiple_of(4)];
            if output + 1 == node.outputs.len() {
                gains.fill(if node.loss == Loss::AbsoluteError { node.cost } else { 0.0 });
            }
            let mean = node.outputs[output].get_scaled_mean();
            dispatch!(config.context.isa.0, simd => add_gains(simd, node.loss, mean, [left, right], gains));
        }
        let [min_left_count, max_left_count] = find_positive_sum_limits(node, entries);
        for (index, &gain) in self.gains[..split_count].iter().enumerate() {
            let left_count = left.counts[index] as usize;
            if gain <= min_gain || !(min_left_count.max(request.min_prefix_len)..=max_left_count).contains(&left_count)
            {
                continue;
            }
            let weights = [left.weights[index], right.weights[index]];
            let Some(mut split) = request.make_split(entries[left_count - 1].get_key(), left_count, gain, weights)
            else {
                continue;
            };
            if request.direction != 0 && left_count != request.present_count {
                let values = match node.loss {
                    Loss::AbsoluteError => [left.medians[index], right.medians[split_count - 1 - index]],
                    _ => [left.sums[index] / weights[0], right.sums[index] / weights[1]],
                };
                split.middle_value = find_middle_value(node, request.direction, values);
                if split.middle_value.is_none() {
                    continue;
                }
            }
            min_gain = gain;
            visit(split);
        }
    }
}

impl ChildArrays {
    /// Writes the statistics of each prefix of `entries` that ends at a split, and returns the number of splits.
    #[inline(always)]
    fn accumulate_samples(
        &mut self,
        request: &ScanRequest,
        output: usize,
        entries: impl DoubleEndedIterator<Item = Entry> + Clone,
        scratch: &mut MedianScratch,
    ) -> usize {
        let (node, len) = (request.node, request.entries.len());
        if node.loss == Loss::AbsoluteError {
            let mut median = RunningMedian::new(node, output, entries.clone().rev(), scratch);
            let mut medians = std::mem::take(&mut self.medians);
            let values = if request.direction != 0 { ensure_padded_len(&mut medians, len) } else { &mut [] };
            let split_count = self.write_prefixes(entries, len, |position, split_index| {
                median.insert_sample(position);
                if let Some(value) = values.get_mut(split_index) {
                    *value = median.get_median();
                }
                [median.weight, median.get_absolute_error()]
            });
            self.medians = medians;
            split_count
        } else if let Some(terms) = node.get_terms(output) {
            let mut sum = FixedPointSum::default();
            self.write_prefixes(entries, len, |position, _| {
                sum = sum.add_term(terms[position]);
                [sum.get_weight(), sum.residual as f64]
            })
        } else {
            let ([mut weight, mut sum], targets) = ([CompensatedSum::default(); 2], node.get_targets(output));
            self.write_prefixes(entries, len, |position, _| {
                weight.add(node.weights[position]);
                sum.add(node.weights[position] * node.outputs[output].convert_to_residual(targets[position]));
                [weight.get_total(), sum.get_total()]
            })
        }
    }

    /// `add_sample` receives a position and the index of the next split, and returns the prefix's weight and sum.
    #[inline(always)]
    fn write_prefixes(
        &mut self,
        mut entries: impl Iterator<Item = Entry>,
        len: usize,
        mut add_sample: impl FnMut(usize, usize) -> [f64; 2],
    ) -> usize {
        let counts = &mut ensure_padded_len(&mut self.counts, len)[..len];
        let weights = &mut ensure_padded_len(&mut self.weights, len)[..len];
        let sums = &mut ensure_padded_len(&mut self.sums, len)[..len];
        let (mut entry, mut split_index) = (entries.next().unwrap_or_default(), 0);
        for (next, count) in entries.zip(1..) {
            [weights[split_index], sums[split_index]] = add_sample(entry.get_position(), split_index);
            counts[split_index] = count;
            split_index += usize::from(entry.get_key() != next.get_key());
            entry = next;
        }
        split_index
    }
}

/// The length of `gains` is a multiple of 4.
#[simd]
fn add_gains<S: Simd>(_: S, loss: Loss, mean: f64, children: [&ChildArrays; 2], gains: &mut [f64]) {
    for child in children {
        let chunks = child.weights.as_chunks::<4>().0.iter().zip(child.sums.as_chunks::<4>().0);
        for (gains, (&weights, &sums)) in gains.as_chunks_mut::<4>().0.iter_mut().zip(chunks) {
            let mut terms = [0.0; 4];
            match loss {
                Loss::SquaredError => (0..4).for_each(|lane| terms[lane] = sums[lane] * (sums[lane] / weights[lane])),
                Loss::AbsoluteError => (0..4).for_each(|lane| terms[lane] = -sums[lane]),
                Loss::Poisson => {
                    for lane in 0..4 {
                        terms[lane] = weights[lane] * (mean * compute_unit_deviance(sums[lane] / weights[lane] / mean));
                    }
                }
            }
            (0..4).for_each(|lane| gains[lane] += terms[lane]);
        }
    }
}

/// The minimum and maximum `left_count` at which each output's sum is positive in both children, if the loss needs it.
#[inline(always)]
pub(super) fn find_positive_sum_limits(node: &ResidualStatistics, entries: &[Entry]) -> [usize; 2] {
    let (mut min_left_count, mut max_left_count) = (0, entries.len());
    if node.loss == Loss::Poisson && !node.has_class_indicators {
        for output in (0..node.outputs.len()).filter(|&output| node.outputs[output].min == 0.0) {
            let is_positive = |entry: &Entry| node.get_targets(output)[entry.get_position()] > 0.0;
            min_left_count = min_left_count.max(entries.iter().position(is_positive).unwrap_or(entries.len()) + 1);
            max_left_count = max_left_count.min(entries.iter().rposition(is_positive).unwrap_or(0));
        }
    }
    [min_left_count, max_left_count]
}

/// The target halfway between the children's values, which are residuals; `None` if they violate the constraint.
pub(super) fn find_middle_value(node: &ResidualStatistics, direction: i8, [left, right]: [f64; 2]) -> Option<f64> {
    let (output, bounds) = (&node.outputs[0], node.bounds);
    let tolerance = (output.convert_to_residual(output.max) - output.convert_to_residual(output.min)) * TIE_TOLERANCE;
    let valid_range =
        output.convert_to_residual(bounds.lower) - tolerance..=output.convert_to_residual(bounds.upper) + tolerance;
    let is_valid = valid_range.contains(&left)
        && valid_range.contains(&right)
        && (right - left) * f64::from(direction) >= -tolerance;
    is_valid.then(|| bounds.clip_value(output.convert_to_target(left.midpoint(right))))
}
