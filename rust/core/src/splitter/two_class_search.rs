//! The Gini search of a node with two classes and at most four vectors of samples, almost without branches.
//!
//! Its weights are so small that float32 orders and ties the costs exactly, so it needs no list of candidates.

#![allow(clippy::needless_range_loop, reason = "loops with constant bounds unroll into registers")]

use super::config::{SearchStrategy, SplitConfig};
use super::traits::{SplitKind, SplitRecord};
use crate::criterion::{ClassStatistics, INVALID_COST};
use crate::data::MISSING_RANK;
use crate::simd::{
    Bytes, Ints, MAX_LANES, PADDING, Select, Simd, SimdBase, SimdFloat, SimdMask, convert_to_f32, lane_count, load_i32,
    make_prefix_mask, splat, store,
};

const MAX_VECTORS: usize = 4;
const BUFFER_LEN: usize = MAX_VECTORS * MAX_LANES + PADDING;

/// A *packed* weight has the first class in its lower 16 bits, and the second in its upper.
pub(crate) struct TwoClassSearch {
    packed_weights: [i32; BUFFER_LEN],
    /// `ranks`, `costs` and the packed `left_weights` are those of `best_feature`.
    /// The split of a sample is the one just above its rank.
    ranks: [i32; BUFFER_LEN],
    costs: [i32; BUFFER_LEN],
    left_weights: [i32; BUFFER_LEN],
    best_cost: i32,
    best_feature: u32,
    scratch: Vec<i32>,
}

impl Default for TwoClassSearch {
    fn default() -> Self {
        let [packed_weights, ranks, costs, left_weights] = [[0; _]; 4];
        Self { packed_weights, ranks, costs, left_weights, best_cost: 0, best_feature: 0, scratch: Vec::new() }
    }
}

impl TwoClassSearch {
    pub fn supports_config(config: &SplitConfig) -> bool {
        config.strategy == SearchStrategy::Auto
            && (config.min_samples_leaf, config.min_weight_leaf, config.needs_cost) == (1, 0.0, false)
            && config.ranks.max_batch_gather_samples == 0
            && config.features.iter().all(|&feature| config.get_column(feature).rank_to_category.is_none())
    }

    #[inline(always)]
    pub fn supports_node<S: Simd>(node: &ClassStatistics) -> bool {
        // Unequal costs differ by at least `16 / total^4`, and no cost exceeds `first_weight * second_weight / total`.
        node.sample_count <= MAX_VECTORS * lane_count::<S>()
            && node.real_weights.is_none()
            && matches!(*node.class_weights, [first_weight, second_weight]
                if (node.total_weight as f32).powi(3) * first_weight as f32 * second_weight as f32 * f32::EPSILON < 15.0)
    }

    /// The node has `N` vectors of samples.
    #[inline(always)]
    pub fn begin_node<S: Simd, const N: usize>(&mut self, simd: S, node: &ClassStatistics) {
        for offset in (0..N * lane_count::<S>()).step_by(lane_count::<S>()) {
            let weights = make_prefix_mask(simd, node.sample_count - offset)
                .select(load_i32(simd, node.weights, offset), splat(simd, 0));
            let is_first = make_prefix_mask(simd, (node.class_ends[0] as usize).saturating_sub(offset));
            store(is_first.select(weights, weights << 16), &mut self.packed_weights, offset);
        }
        self.best_cost = INVALID_COST;
    }

    /// Returns whether the feature is not constant, or `None` if it has a missing value.
    #[inline(always)]
    pub fn evaluate_feature<S: Simd, const N: usize>(
        &mut self,
        simd: S,
        node: &ClassStatistics,
        config: &SplitConfig,
        feature: u32,
    ) -> Option<bool> {
        let ranks: [Ints<S>; N] = config.get_column(feature).gather_vectors(simd, node.indices);
        let (mut packed_sums, mut min_ranks, mut rank_buffer) =
            ([splat(simd, 0); N], ranks[0], [0; MAX_VECTORS * MAX_LANES]);
        for vector in 0..N {
            store(ranks[vector], &mut rank_buffer, vector * lane_count::<S>());
            min_ranks = min_ranks.min(ranks[vector]);
        }
        // Without this, the compiler replaces the broadcast loads by slower shuffles.
        let rank_buffer = std::hint::black_box(&rank_buffer);
        for sample in 0..N * lane_count::<S>() {
            let (rank, weight) = (splat(simd, rank_buffer[sample]), splat(simd, self.packed_weights[sample]));
            for vector in 0..N {
                packed_sums[vector] += rank.simd_gt(ranks[vector]).select(splat(simd, 0), weight);
            }
        }
        let (mut costs, mut min_costs) = ([splat(simd, 0); N], splat(simd, INVALID_COST));
        for vector in 0..N {
            let (first_left, second_left) =
                (convert_to_f32::<S>(packed_sums[vector] & 0xFFFF), convert_to_f32::<S>(packed_sums[vector] >> 16));
            let first_right = convert_to_f32::<S>(splat(simd, node.class_weights[0])) - first_left;
            let second_right = convert_to_f32::<S>(splat(simd, node.class_weights[1])) - second_left;
            let (left_weight, right_weight) = (first_left + second_left, first_right + second_right);
            let cost = (first_left * second_left).mul_add(right_weight, first_right * second_right * left_weight)
                / (left_weight * right_weight);
            costs[vector] = right_weight.simd_gt(0.0).select(cost.bitcast(), splat(simd, INVALID_COST));
            min_costs = min_costs.min(costs[vector]);
        }
        let min_cost = min_costs.reduce_min();
        let is_best = splat(simd, min_cost).simd_lt(self.best_cost);
        for vector in 0..N {
            let offset = vector * lane_count::<S>();
            for (values, output) in [
                (ranks[vector], &mut self.ranks),
                (costs[vector], &mut self.costs),
                (packed_sums[vector], &mut self.left_weights),
            ] {
                store(is_best.select(values, load_i32(simd, output, offset)), output, offset);
            }
        }
        self.best_feature = std::hint::select_unpredictable(min_cost < self.best_cost, feature, self.best_feature);
        self.best_cost = self.best_cost.min(min_cost);
        min_ranks.simd_eq(MISSING_RANK).all_false().then_some(min_cost != INVALID_COST)
    }

    #[inline(always)]
    pub fn has_perfect_split(&self) -> bool {
        self.best_cost == 0
    }

    #[inline(always)]
    pub fn select_best_split<S: Simd>(&mut self, simd: S, node: &ClassStatistics) -> Option<SplitRecord<'_>> {
        let (mut min_ranks, mut min_weights) = (splat(simd, i32::MAX), splat(simd, i32::MAX));
        for offset in (0..node.sample_count).step_by(lane_count::<S>()) {
            let (is_best, packed_sums) = (
                load_i32(simd, &self.costs, offset).simd_eq(self.best_cost),
                load_i32(simd, &self.left_weights, offset),
            );
            min_ranks = is_best.select(min_ranks.min(load_i32(simd, &self.ranks, offset)), min_ranks);
            min_weights = is_best.select(min_weights.min((packed_sums & 0xFFFF) + (packed_sums >> 16)), min_weights);
        }
        let left_weight = min_weights.reduce_min();
        (self.best_cost != INVALID_COST).then_some(SplitRecord {
            feature: self.best_feature,
            keys: &self.ranks,
            split_key: min_ranks.reduce_min(),
            kind: SplitKind::Numerical,
            missing_left: left_weight >= node.total_weight - left_weight,
            cost: 0.0,
            middle_value: None,
            scratch: &mut self.scratch,
        })
    }
}
