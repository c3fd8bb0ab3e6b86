//! The float64 evaluation of candidates from the exact weights, and the tie rule.

use std::ops::Range;

use super::candidates::SplitCandidate;
use super::config::{CLASSES_PER_INTERRUPT_CHECK, SplitConfig};
use super::constraints::WeightRange;
use crate::criterion::{ClassStatistics, Impurity, ImpurityAccumulator, TIE_TOLERANCE};
use crate::memory::reserve_or_unwind;
use crate::simd::{Select, Simd, SimdBase, SimdMask, lane_count, load_i32, make_prefix_mask, splat};
use crate::sum::CompensatedSum;

#[derive(Default)]
pub(super) struct ExactEvaluator<I> {
    /// One class's weight before the first candidate, between each two, and after the last.
    interval_weights: Vec<CompensatedSum>,
    /// Each candidate's left and right child.
    children: Vec<[ImpurityAccumulator<I>; 2]>,
    /// With the cardinality penalty; these rank the candidates.
    pub costs: Vec<f64>,
    pub unpenalized_costs: Vec<f64>,
    /// Each sample's key and offset.
    sorted_samples: Vec<(i32, usize)>,
}

/// The inputs of the exact evaluation of one ordering's candidates.
#[derive(Clone, Copy)]
pub(super) struct ExactInput<'a> {
    pub node: &'a ClassStatistics<'a>,
    pub keys: &'a [i32],
    pub config: &'a SplitConfig<'a>,
    /// The cardinality penalty as a fraction of the node's cost.
    pub penalty_factor: f64,
}

impl<I: Impurity> ExactEvaluator<I> {
    #[inline(always)]
    pub fn clear_costs(&mut self) {
        self.costs.clear();
        self.unpenalized_costs.clear();
    }

    /// Appends the cost of each of `candidates`, which are ascending by split key.
    #[inline(always)]
    pub fn evaluate_candidates<S: Simd>(&mut self, simd: S, input: ExactInput, candidates: &[SplitCandidate]) {
        let (count, mut parent) = (candidates.len(), ImpurityAccumulator::<I>::default());
        self.children.clear();
        self.children.resize(count, Default::default());
        for (class, range) in input.node.iter_segments().enumerate() {
            // An interrupt is sticky, so the partial costs never reach a returned tree.
            if class % CLASSES_PER_INTERRUPT_CHECK == CLASSES_PER_INTERRUPT_CHECK - 1 && input.config.is_interrupted() {
                break;
            }
            self.sum_interval_weights(simd, input, candidates, range);
            // Each child is summed from its own end, because a difference would lose a small weight.
            let (mut left, mut right) = (CompensatedSum::default(), CompensatedSum::default());
            for (ascending, descending) in (0..count).zip((0..count).rev()) {
                left.add(self.interval_weights[ascending].get_total());
                right.add(self.interval_weights[descending + 1].get_total());
                self.children[ascending][0].add_class(left.get_total());
                self.children[descending][1].add_class(right.get_total());
            }
            if input.penalty_factor > 0.0 {
                parent.add_class(left.get_total() + self.interval_weights[count].get_total());
            }
        }
        let costs = self.children.iter().map(|[left, right]| left.cost + right.cost);
        self.costs.extend(costs.clone().map(|cost| cost + input.penalty_factor * parent.cost));
        self.unpenalized_costs.extend(costs);
    }

    #[inline(always)]
    fn sum_interval_weights<S: Simd>(
        &mut self,
        simd: S,
        input: ExactInput,
        candidates: &[SplitCandidate],
        range: Range<usize>,
    ) {
        let ExactInput { node, keys, .. } = input;
        let (first_key, last_key) = (candidates[0].split_key, candidates[candidates.len() - 1].split_key);
        let find_interval = |key: i32| candidates.partition_point(|candidate| candidate.split_key < key);
        self.interval_weights.clear();
        self.interval_weights.resize(candidates.len() + 1, CompensatedSum::default());
        if let Some(real_weights) = node.real_weights {
            for (&key, weight) in keys[range.clone()].iter().zip(real_weights.iter_range(range)) {
                let is_between = (key > first_key) & (key <= last_key);
                let interval =
                    if is_between { find_interval(key) } else { usize::from(key > last_key) * candidates.len() };
                self.interval_weights[interval].add(weight);
            }
            return;
        }
        // Integer weights sum exactly in any order, and few samples lie between the candidates.
        let (mut below, mut above) = (splat(simd, 0), splat(simd, 0));
        for start in range.clone().step_by(lane_count::<S>()) {
            let (key, weight) = (load_i32(simd, keys, start), load_i32(simd, node.weights, start));
            let in_bounds = make_prefix_mask(simd, range.end - start);
            let (is_below, is_above) = (in_bounds & key.simd_le(first_key), in_bounds & key.simd_gt(last_key));
            (below, above) = (is_below.select(below + weight, below), is_above.select(above + weight, above));
            let mut between_bits = (in_bounds & !(is_below | is_above)).to_bitmask();
            while between_bits != 0 {
                let offset = start + between_bits.trailing_zeros() as usize;
                self.interval_weights[find_interval(keys[offset])].add(f64::from(node.weights[offset]));
                between_bits &= between_bits - 1;
            }
        }
        self.interval_weights[0].add(f64::from(below.reduce_sum()));
        self.interval_weights[candidates.len()].add(f64::from(above.reduce_sum()));
    }

    pub fn get_min_cost(&self) -> f64 {
        self.costs.iter().copied().fold(f64::INFINITY, f64::min)
    }

    /// The tie rule: the first cost within the tolerance of the minimum wins.
    pub fn find_best_index(&self) -> usize {
        let limit = self.get_min_cost() * (1.0 + TIE_TOLERANCE);
        self.costs.iter().position(|&cost| cost <= limit).unwrap_or(0)
    }

    /// The integer left weights that leave both children an exact weight of at least `min_weight`.
    #[inline(always)]
    pub fn find_valid_left_weights(&mut self, node: &ClassStatistics, keys: &[i32], min_weight: f64) -> WeightRange {
        match node.real_weights {
            _ if min_weight == 0.0 => WeightRange { min: 1, max: node.total_weight - 1 },
            None => WeightRange { min: min_weight.ceil() as i32, max: node.total_weight - min_weight.ceil() as i32 },
            Some(_) => self.find_valid_quantized_weights(node, keys, min_weight),
        }
    }

    fn find_valid_quantized_weights(&mut self, node: &ClassStatistics, keys: &[i32], min_weight: f64) -> WeightRange {
        self.sorted_samples.clear();
        reserve_or_unwind(&mut self.sorted_samples, node.sample_count);
        self.sorted_samples.extend(keys[..node.sample_count].iter().copied().zip(0..));
        self.sorted_samples.sort_unstable();
        let sum_until_min_weight = |samples: &mut dyn Iterator<Item = &(i32, usize)>| {
            let (mut exact, mut quantized) = (CompensatedSum::default(), 0);
            for &(_, offset) in samples {
                exact.add(node.get_exact_weight(offset));
                quantized += node.weights[offset];
                if exact.get_total() >= min_weight {
                    break;
                }
            }
            quantized
        };
        WeightRange {
            min: sum_until_min_weight(&mut self.sorted_samples.iter()),
            max: node.total_weight - sum_until_min_weight(&mut self.sorted_samples.iter().rev()),
        }
    }
}

/// Whether the samples with keys up to the split key have at least half of the node's weight.
#[inline(always)]
pub(super) fn is_left_weight_max(node: &ClassStatistics, keys: &[i32], split: SplitCandidate) -> bool {
    let (left, right) = (i64::from(split.left_weight), i64::from(node.total_weight - split.left_weight));
    match node.real_weights {
        Some(real_weights) if left.abs_diff(right) <= node.sample_count as u64 + 2 => {
            let mut sums = [CompensatedSum::default(); 2];
            for (&key, weight) in keys.iter().zip(real_weights.iter_range(0..node.sample_count)) {
                sums[usize::from(key > split.split_key)].add(weight);
            }
            sums[0].get_total() >= sums[1].get_total() * (1.0 - TIE_TOLERANCE)
        }
        _ => left >= right,
    }
}
