//! Filtering by sorting the samples and moving them to the left one at a time.
//!
//! Unlike the other strategies, its time per split does not depend on the number of classes. Its costs are also precise
//! enough to reject the many splits that the float32 error bound admits with that many classes.

use super::candidates::CandidateList;
use super::constraints::SplitConstraints;
use super::key_range_view::KeyRangeView;
use crate::criterion::{INVALID_COST, Impurity, TIE_TOLERANCE, compute_quantization_error, iter_segments};
use crate::memory::reserve_or_unwind;
use crate::simd::{Select, Simd, make_prefix_mask, simd, splat};

/// Exceeds the rounding error of a class's term, in filter cost units.
const TERM_ERROR: f64 = 1e-7;

#[derive(Clone, Copy)]
struct SortedSample {
    key: i32,
    class: u32,
    weight: i32,
}

#[derive(Clone, Copy)]
struct ScannedSplit {
    cost: f64,
    split_key: i32,
    left_weight: i32,
}

#[derive(Default)]
pub(super) struct SortedScanner {
    samples: Vec<SortedSample>,
    /// By class.
    left_weights: Vec<i32>,
    splits: Vec<ScannedSplit>,
}

impl SortedScanner {
    /// `view` covers the entire node.
    #[simd]
    #[inline(never)]
    pub fn scan_splits<S: Simd, I: Impurity>(
        &mut self,
        simd: S,
        view: &KeyRangeView,
        constraints: &SplitConstraints,
        candidates: &mut CandidateList,
    ) {
        self.samples.clear();
        reserve_or_unwind(&mut self.samples, view.len);
        for (range, class) in iter_segments(view.class_ends).zip(0..) {
            let pairs = view.keys[range.clone()].iter().zip(&view.weights[range]);
            self.samples.extend(pairs.map(|(&key, &weight)| SortedSample { key, class, weight }));
        }
        self.samples.sort_unstable_by_key(|sample| sample.key);
        self.find_best_splits::<I>(constraints);
        let mut writer = candidates.begin_scan(simd, self.splits.len());
        for (index, split) in self.splits.iter().enumerate() {
            // The next split overwrites the other lanes.
            let cost = splat(simd, (split.cost as f32).to_bits() as i32);
            let costs = make_prefix_mask(simd, 1).select(cost, splat(simd, INVALID_COST));
            writer.write_splits(index, costs, splat(simd, split.split_key), splat(simd, split.left_weight));
        }
        let min_costs = writer.min_costs;
        candidates.insert_scanned(simd, self.splits.len(), min_costs, constraints.ordering_id);
    }

    /// Lists the valid splits that could be this ordering's best, or tie with it.
    fn find_best_splits<I: Impurity>(&mut self, constraints: &SplitConstraints) {
        let node = constraints.node;
        let margin = f64::from(compute_quantization_error::<I>(node))
            + TERM_ERROR * node.class_count() as f64
            + 100.0 * TIE_TOLERANCE * f64::from(node.total_weight);
        self.left_weights.clear();
        self.left_weights.resize(node.class_count(), 0);
        self.splits.clear();
        let mut right_terms: i64 = node.class_weights.iter().map(|&weight| I::compute_class_term(weight)).sum();
        let (mut left_terms, mut left_weight, mut limit) = (0, 0, f64::INFINITY);
        for (pair, left_count) in self.samples.array_windows::<2>().zip(1..) {
            let [SortedSample { key, class, weight }, next] = *pair;
            let (left, total) = (&mut self.left_weights[class as usize], node.class_weights[class as usize]);
            left_terms += I::compute_class_term(*left + weight) - I::compute_class_term(*left);
            right_terms += I::compute_class_term(total - *left - weight) - I::compute_class_term(total - *left);
            (*left, left_weight) = (*left + weight, left_weight + weight);
            if key == next.key || !constraints.allows_split(left_weight, left_count) {
                continue;
            }
            let cost = I::convert_terms_to_cost(left_weight, left_terms)
                + I::convert_terms_to_cost(node.total_weight - left_weight, right_terms);
            if cost <= limit {
                limit = limit.min(cost + margin);
                reserve_or_unwind(&mut self.splits, 1);
                self.splits.push(ScannedSplit { cost, split_key: key, left_weight });
            }
        }
        self.splits.retain(|split| split.cost <= limit);
    }
}
