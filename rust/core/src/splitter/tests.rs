//! The error bounds and lower bounds of the split search, against costs computed directly from their definitions.

use super::branch_and_bound::compute_bin_bounds;
use super::constraints::{SplitConstraints, WeightRange};
use super::histogram::Histogram;
use super::key_range_view::KeyRangeView;
use crate::criterion::{
    CategoryOrdering, ClassStatistics, ClassStatisticsScratch, Entropy, Gini, Impurity, NodeSamples,
    QuantizationErrorBound, SimdImpurityAccumulator, compute_error_bound,
};
use crate::data::{KeyRange, SampleIndices};
use crate::random::JavaRandom;
use crate::simd::{Isa, MAX_LANES, PADDING, Simd, dispatch, lane_count, splat};

const MAX_KEY: i32 = 127;

trait ReferenceCost: Impurity {
    /// The filter cost of one set of class weights.
    fn compute_reference_cost(weights: &[f64]) -> f64;
}

impl ReferenceCost for Gini {
    fn compute_reference_cost(weights: &[f64]) -> f64 {
        let total: f64 = weights.iter().sum();
        weights.iter().filter(|&&weight| weight > 0.0).map(|weight| weight * (total - weight) / total / 2.0).sum()
    }
}

impl ReferenceCost for Entropy {
    fn compute_reference_cost(weights: &[f64]) -> f64 {
        let total: f64 = weights.iter().sum();
        weights.iter().filter(|&&weight| weight > 0.0).map(|weight| weight * (total / weight).log2()).sum()
    }
}

/// A random node with one feature. The arrays are padded.
struct TestNode {
    len: usize,
    indices: Vec<i32>,
    counts: Vec<i32>,
    labels: Vec<i32>,
    keys: Vec<i32>,
    real_weights: Option<Vec<f64>>,
}

impl TestNode {
    fn new(seed: i64, class_count: u32, has_real_weights: bool) -> Self {
        let mut random = JavaRandom::new(seed);
        let len = [20, 200, 1500][random.next_below(3) as usize];
        let (max_count, signal) = ([1, 4, 100_000][random.next_below(3) as usize], random.next_below(3) * 4);
        // The minimum of two draws makes the classes unbalanced.
        let mut draw_label = |index| {
            if index < class_count { index } else { random.next_below(class_count).min(random.next_below(class_count)) }
        };
        let mut labels: Vec<i32> = (0..len as u32).map(|index| draw_label(index) as i32).collect();
        labels.sort_unstable();
        let mut keys: Vec<i32> =
            labels.iter().map(|&label| (random.next_below(100) as i32 + label * signal as i32).min(MAX_KEY)).collect();
        let mut counts: Vec<i32> = (0..len).map(|_| 1 + random.next_below(max_count) as i32).collect();
        let real_weights = has_real_weights.then(|| (0..len).map(|_| random.next_double().powi(8) + 1e-12).collect());
        let mut indices: Vec<i32> = (0..len as i32).collect();
        for array in [&mut indices, &mut counts, &mut labels, &mut keys] {
            array.resize(len + PADDING, array[0]);
        }
        Self { len, indices, counts, labels, keys, real_weights }
    }

    fn compute_statistics<'a, S: Simd>(
        &'a self,
        simd: S,
        scratch: &'a mut ClassStatisticsScratch,
    ) -> ClassStatistics<'a> {
        let samples = NodeSamples {
            bounds: crate::criterion::OutputBounds::UNBOUNDED,
            // SAFETY: the indices are `0..len` and copies of 0.
            indices: unsafe { SampleIndices::new_unchecked(&self.indices[..self.len + MAX_LANES], self.len) },
            counts: &self.counts,
            groups: &self.labels,
            real_weights: self.real_weights.as_deref(),
            dataset_indices: None,
            training_order: &[],
        };
        ClassStatistics::new(simd, &samples, scratch)
    }

    /// The class weights of the left and the right child, from each sample's weight.
    fn sum_children(&self, weights: &[f64], goes_left: impl Fn(i32) -> bool) -> [Vec<f64>; 2] {
        let mut children = [vec![0.0; 16], vec![0.0; 16]];
        for (index, weight) in weights.iter().enumerate().take(self.len) {
            children[usize::from(!goes_left(self.keys[index]))][self.labels[index] as usize] += weight;
        }
        children
    }

    fn compute_split_cost<I: ReferenceCost>(&self, weights: &[f64], goes_left: impl Fn(i32) -> bool) -> f64 {
        self.sum_children(weights, goes_left).iter().map(|child| I::compute_reference_cost(child)).sum()
    }
}

fn get_integer_weights(node: &ClassStatistics) -> Vec<f64> {
    node.weights.iter().map(|&weight| f64::from(weight)).collect()
}

/// Runs `$check` on many nodes, for each instruction set and impurity, and sums what it returns.
macro_rules! check_nodes {
    ($check:ident, $class_counts:expr, $weight_kinds:expr) => {{
        let mut total = 0;
        for (seed, class_count) in (0..40).zip($class_counts.into_iter().cycle()) {
            for data in $weight_kinds.map(|has_real_weights| TestNode::new(seed, class_count, has_real_weights)) {
                for (_, isa) in Isa::list_available() {
                    total += dispatch!(isa.0, simd => $check::<_, Gini>(simd, &data) + $check::<_, Entropy>(simd, &data));
                }
            }
        }
        total
    }};
}

/// Returns 1 if the node has a `QuantizationErrorBound`.
fn check_error_bounds<S: Simd, I: ReferenceCost>(simd: S, data: &TestNode) -> usize {
    let mut scratch = ClassStatisticsScratch::default();
    let node = data.compute_statistics(simd, &mut scratch);
    let integer_weights = get_integer_weights(&node);
    let exact_weights = node.real_weights.map_or(integer_weights.clone(), |weights| weights.iter_scaled().collect());
    let (mut filter_costs, mut exact_costs) = (Vec::new(), Vec::new());
    for split_key in 0..MAX_KEY {
        let [left, right] = data.sum_children(&integer_weights, |key| key <= split_key);
        let mut accumulator = SimdImpurityAccumulator::<S, I>::new(simd, &node);
        for class in 0..node.class_count() {
            accumulator.add_class(splat(simd, left[class] as i32), splat(simd, right[class] as i32));
        }
        let (actual, expected) =
            (accumulator.compute_costs()[0], data.compute_split_cost::<I>(&exact_weights, |key| key <= split_key));
        assert!(
            (f64::from(actual) - expected).abs() <= f64::from(compute_error_bound::<I>(&node)) / 2.0,
            "{actual} {expected}"
        );
        filter_costs.push(actual);
        exact_costs.push(expected);
    }
    let Some(bound) = QuantizationErrorBound::new::<I>(&node) else { return 0 };
    // A split is within the limit that any split with a higher exact cost gives.
    for (&cost, exact_cost) in filter_costs.iter().zip(&exact_costs) {
        let mut better_splits = filter_costs.iter().zip(&exact_costs).filter(|(_, other)| *other <= exact_cost);
        assert!(better_splits.all(|(&better_cost, _)| better_cost <= bound.compute_limit(cost)));
    }
    1
}

#[test]
fn filter_costs_are_within_their_error_bounds() {
    assert!(check_nodes!(check_error_bounds, [2, 3, 12], [false, true]) > 0);
}

/// Returns the number of bins that the bound prunes.
fn check_bin_bounds<S: Simd, I: ReferenceCost>(simd: S, data: &TestNode) -> usize {
    let (mut scratch, mut histogram, shift) = (ClassStatisticsScratch::default(), Histogram::default(), 3);
    let node = data.compute_statistics(simd, &mut scratch);
    let (weights, error) = (get_integer_weights(&node), f64::from(compute_error_bound::<I>(&node)) / 2.0);
    let costs: Vec<f64> =
        (-1..=MAX_KEY).map(|split_key| data.compute_split_cost::<I>(&weights, |key| key <= split_key)).collect();
    let left_weights = WeightRange { min: 1, max: node.total_weight - 1 };
    let constraints = SplitConstraints { node: &node, left_weights, min_samples_leaf: 1, ordering_id: 0 };
    let view = KeyRangeView::from_node(&node, &data.keys, KeyRange { min: 0, max: MAX_KEY });
    histogram.build_sums(simd, &view, &constraints, shift);
    let (best_cost, mut pruned_count) = (costs.iter().copied().fold(f64::MAX, f64::min), 0);
    for bin in 0..histogram.bin_count {
        let (lane, bin_costs) = (bin % lane_count::<S>(), &costs[bin << shift..=(bin + 1) << shift]);
        let bound =
            compute_bin_bounds::<S, I>(simd, &node, histogram.get_bins::<S>(bin - lane), f32::MAX).min_cost[lane];
        let bound = f64::from(bound).min(bin_costs[0]).min(bin_costs[1 << shift]);
        assert!(bin_costs.iter().all(|&cost| bound <= cost + error), "{bound} {bin_costs:?}");
        pruned_count += usize::from(bound > best_cost + error);
    }
    pruned_count
}

#[test]
fn no_split_inside_a_bin_costs_less_than_its_bound() {
    for class_count in [2, 3, 12] {
        assert!(check_nodes!(check_bin_bounds, [class_count], [false, true]) > 100);
    }
}

/// Returns 1 if the bound is positive.
fn check_category_bound<S: Simd, I: ReferenceCost>(simd: S, data: &TestNode) -> usize {
    let (mut scratch, mut categories) = (ClassStatisticsScratch::default(), CategoryOrdering::default());
    let node = data.compute_statistics(simd, &mut scratch);
    let weights = get_integer_weights(&node);
    categories.build_histogram(&node, &data.keys[..data.len], MAX_KEY as usize);
    let bound = f64::from(categories.compute_cost_lower_bound::<I>(&node, MAX_KEY as usize));
    // One child for each category costs no more than any binary split.
    let get_category_cost =
        |category| I::compute_reference_cost(&data.sum_children(&weights, |key| key == category)[0]);
    assert!(bound <= (0..=MAX_KEY).map(get_category_cost).sum::<f64>() * (1.0 + 1e-6));
    usize::from(bound > 0.0)
}

#[test]
fn no_categorical_split_costs_less_than_its_bound() {
    assert!(check_nodes!(check_category_bound, [2], [false]) > 40);
}
