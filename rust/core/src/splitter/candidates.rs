//! The splits whose filter cost is within the error bound of the best.

use crate::criterion::{INVALID_COST, MAX_ORDERINGS};
use crate::simd::{
    Bytes, CompressMask, Floats, Ints, Simd, SimdBase, ensure_padded_len, lane_count, load_i32, splat, store,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct SplitCandidate {
    /// `draw_index * MAX_ORDERINGS + ordering`. The smaller one wins a tie.
    pub ordering_id: i32,
    pub split_key: i32,
    /// Two candidates with equal `ordering_id` and `left_weight` partition the samples identically.
    pub left_weight: i32,
}

#[inline(always)]
pub(super) fn make_ordering_id(draw_index: usize, ordering: usize) -> i32 {
    (draw_index * MAX_ORDERINGS + ordering) as i32
}

impl SplitCandidate {
    #[inline(always)]
    pub fn get_draw_index(self) -> usize {
        self.ordering_id as usize / MAX_ORDERINGS
    }

    #[inline(always)]
    pub fn get_ordering(self) -> usize {
        self.ordering_id as usize % MAX_ORDERINGS
    }
}

/// Splits as a structure of arrays. Costs are stored as their bits.
#[derive(Default)]
struct SplitArrays {
    costs: Vec<i32>,
    split_keys: Vec<i32>,
    left_weights: Vec<i32>,
}

impl SplitArrays {
    /// Returns the costs, split keys and left weights.
    #[inline(always)]
    fn ensure_padded_len(&mut self, len: usize) -> [&mut [i32]; 3] {
        [
            ensure_padded_len(&mut self.costs, len),
            ensure_padded_len(&mut self.split_keys, len),
            ensure_padded_len(&mut self.left_weights, len),
        ]
    }
}

#[derive(Default)]
pub(super) struct CandidateList {
    pub best_cost: f32,
    error_bound: f32,
    /// A limit that holds whatever `best_cost` becomes.
    upper_bound: f32,
    /// The cardinality penalty of the feature being scanned. It is added to each cost on insertion.
    pub penalty: f32,
    /// The splits of one scan, before their minimum is known.
    scanned: SplitArrays,
    retained: SplitArrays,
    ordering_ids: Vec<i32>,
    len: usize,
}

/// Receives the splits of one scan.
pub(super) struct CandidateWriter<'a, S: Simd> {
    arrays: [&'a mut [i32]; 3],
    pub min_costs: Ints<S>,
}

impl<S: Simd> CandidateWriter<'_, S> {
    #[inline(always)]
    pub fn write_splits(&mut self, offset: usize, costs: Ints<S>, split_keys: Ints<S>, left_weights: Ints<S>) {
        self.min_costs = self.min_costs.min(costs);
        store(costs, self.arrays[0], offset);
        store(split_keys, self.arrays[1], offset);
        store(left_weights, self.arrays[2], offset);
    }
}

pub(super) struct FirstCandidate {
    pub candidate: SplitCandidate,
    /// Whether all other candidates partition the samples identically.
    pub is_unique: bool,
}

impl CandidateList {
    #[inline(always)]
    pub fn reset(&mut self, error_bound: f32) {
        (self.best_cost, self.error_bound, self.upper_bound, self.len) = (f32::MAX, error_bound, f32::MAX, 0);
    }

    /// No split with a higher filter cost can win or tie.
    #[inline(always)]
    pub fn get_limit(&self) -> f32 {
        let limit = self.best_cost + self.error_bound;
        if limit < self.upper_bound { limit } else { self.upper_bound }
    }

    /// Widens the error bound for penalized costs, once per node. A penalty is less than the node's cost, so its
    /// error is within that of a cost. `upper_bound` holds between unpenalized costs only.
    #[inline(always)]
    pub fn widen_for_penalties(&mut self) {
        (self.error_bound, self.upper_bound) = (2.0 * self.error_bound, f32::MAX);
    }

    #[inline(always)]
    pub fn tighten_limit(&mut self, limit: f32) {
        self.upper_bound = self.upper_bound.min(limit);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Removes the candidates above the limit, and those that `should_keep` rejects.
    pub fn retain(&mut self, should_keep: impl Fn(SplitCandidate) -> bool) {
        let (limit, mut len) = (self.get_limit().to_bits() as i32, 0);
        for index in 0..self.len {
            if self.retained.costs[index] <= limit && should_keep(self.get_candidate(index)) {
                let SplitArrays { costs, split_keys, left_weights } = &mut self.retained;
                [costs, split_keys, left_weights, &mut self.ordering_ids]
                    .into_iter()
                    .for_each(|array| array[len] = array[index]);
                len += 1;
            }
        }
        self.len = len;
    }

    #[cold]
    pub fn retain_first_candidate(&mut self) {
        let get_key = |candidate: SplitCandidate| (candidate.ordering_id, candidate.split_key);
        let first_key = self.find_first_candidate(self.get_limit()).map(|first| get_key(first.candidate));
        self.retain(|candidate| Some(get_key(candidate)) == first_key);
    }

    #[inline(always)]
    pub fn begin_scan<S: Simd>(&mut self, simd: S, split_count: usize) -> CandidateWriter<'_, S> {
        CandidateWriter { arrays: self.scanned.ensure_padded_len(split_count), min_costs: splat(simd, INVALID_COST) }
    }

    /// Inserts those of the `split_count` splits just scanned that are within the limit.
    #[inline(always)]
    pub fn insert_scanned<S: Simd>(&mut self, simd: S, split_count: usize, min_costs: Ints<S>, ordering_id: i32) {
        let min_cost = f32::from_bits(min_costs.reduce_min() as u32) + self.penalty;
        // For few splits, the work costs less than a mispredicted branch.
        if split_count > 2 * lane_count::<S>() && min_cost > self.get_limit() {
            return;
        }
        let mut len = std::hint::select_unpredictable(min_cost + self.error_bound < self.best_cost, 0, self.len);
        self.best_cost = if min_cost < self.best_cost { min_cost } else { self.best_cost };
        let (limit, penalty) = (self.get_limit().to_bits() as i32, self.penalty);
        let [costs, split_keys, left_weights] = self.retained.ensure_padded_len(len + split_count);
        let ordering_ids = ensure_padded_len(&mut self.ordering_ids, len + split_count);
        for offset in (0..split_count).step_by(lane_count::<S>()) {
            let cost: Ints<S> =
                (load_i32(simd, &self.scanned.costs, offset).bitcast::<Floats<S>>() + penalty).bitcast();
            let mask = CompressMask::<S>::new(cost.simd_le(limit));
            mask.compress_store(cost, costs, len);
            mask.compress_store(load_i32(simd, &self.scanned.split_keys, offset), split_keys, len);
            mask.compress_store(load_i32(simd, &self.scanned.left_weights, offset), left_weights, len);
            store(splat(simd, ordering_id), ordering_ids, len);
            len += mask.count_lanes();
        }
        self.len = len;
    }

    /// Adds the candidates that another thread found in other features.
    pub fn merge_candidates(&mut self, other: &Self) {
        // Equal bounds mean that both or neither were widened, and a widened list has no upper bound.
        self.upper_bound =
            if self.error_bound == other.error_bound { self.upper_bound.min(other.upper_bound) } else { f32::MAX };
        (self.best_cost, self.error_bound) =
            (self.best_cost.min(other.best_cost), self.error_bound.max(other.error_bound));
        let [costs, split_keys, left_weights] = self.retained.ensure_padded_len(self.len + other.len);
        let ordering_ids = ensure_padded_len(&mut self.ordering_ids, self.len + other.len);
        let sources =
            [&other.retained.costs, &other.retained.split_keys, &other.retained.left_weights, &other.ordering_ids];
        for (output, source) in [costs, split_keys, left_weights, ordering_ids].into_iter().zip(sources) {
            output[self.len..][..other.len].copy_from_slice(&source[..other.len]);
        }
        self.len += other.len;
    }

    #[inline(always)]
    fn get_candidate(&self, index: usize) -> SplitCandidate {
        let SplitArrays { split_keys, left_weights, .. } = &self.retained;
        SplitCandidate {
            ordering_id: self.ordering_ids[index],
            split_key: split_keys[index],
            left_weight: left_weights[index],
        }
    }

    /// The candidates within the limit.
    #[inline(always)]
    pub fn iter_candidates(&self) -> impl Iterator<Item = SplitCandidate> {
        let limit = self.get_limit().to_bits() as i32;
        (0..self.len).filter(move |&index| self.retained.costs[index] <= limit).map(|index| self.get_candidate(index))
    }

    /// Lists the selected candidates within the limit in tie order, one for each distinct partition.
    pub fn collect_sorted(&self, is_selected: impl Fn(&SplitCandidate) -> bool, output: &mut Vec<SplitCandidate>) {
        output.clear();
        output.extend(self.iter_candidates().filter(is_selected));
        output.sort_unstable();
        output.dedup_by_key(|candidate| (candidate.ordering_id, candidate.left_weight));
    }

    /// Finds the first in tie order of the candidates that cost at most `limit`.
    #[inline(always)]
    pub fn find_first_candidate(&self, limit: f32) -> Option<FirstCandidate> {
        use std::hint::select_unpredictable as select;
        let pack_pair = |high: i32, low: i32| (high as u64) << 32 | low as u64;
        let (mut first, mut min_partition, mut max_partition) = (u64::MAX, u64::MAX, 0);
        for index in 0..self.len {
            let is_within_limit = self.retained.costs[index] <= limit.to_bits() as i32;
            let SplitCandidate { ordering_id, split_key, left_weight } = self.get_candidate(index);
            first = first.min(select(is_within_limit, pack_pair(ordering_id, split_key), u64::MAX));
            min_partition = min_partition.min(select(is_within_limit, pack_pair(ordering_id, left_weight), u64::MAX));
            max_partition = max_partition.max(select(is_within_limit, pack_pair(ordering_id, left_weight), 0));
        }
        let candidate = SplitCandidate {
            ordering_id: (first >> 32) as i32,
            split_key: first as i32,
            left_weight: min_partition as i32,
        };
        (first != u64::MAX).then_some(FirstCandidate { candidate, is_unique: min_partition == max_partition })
    }
}
