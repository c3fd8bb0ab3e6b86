//! The splitter of extremely randomized trees: one random threshold for each sampled feature.
//!
//! Features are evaluated in batches, with one vector lane for each.

use super::best_candidates::{BestCandidates, MAX_EARLY_EXIT_SAMPLES};
use super::config::SplitConfig;
use super::partition_scorer::{BATCH_SIZE, Lanes, PartitionBatch, PartitionScorer, ScorerScratch};
use super::regression_scan::ScoredSplit;
use super::traits::{NodeInfo, SplitKind, SplitRecord, Splitter};
use crate::Result;
use crate::data::SampleValues;
use crate::random::{JavaRandom, mix_seed};
use crate::simd::{Select, Simd, SimdBase, SimdFrom, ensure_padded_len, f64x4, i64x4, simd};

#[derive(Clone, Copy, PartialEq, Eq)]
enum MappingKind {
    Identity,
    /// Missing values become negative infinity.
    MissingLeft,
    /// Missing values become positive infinity.
    MissingRight,
    /// Each category becomes a random number.
    Categorical,
}

/// How one feature's values are mapped to the numbers that are compared with its threshold.
///
/// An enum with payloads would compile to branches on uninitialized bytes, which Valgrind reports.
#[derive(Clone, Copy)]
struct ValueMapping {
    kind: MappingKind,
    category_seed: u64,
}

impl ValueMapping {
    #[inline(always)]
    fn map_value(self, value: f64) -> f64 {
        match self.kind {
            MappingKind::MissingLeft if value.is_nan() => f64::NEG_INFINITY,
            MappingKind::MissingRight if value.is_nan() => f64::INFINITY,
            MappingKind::Categorical => {
                let code = if value.is_nan() { -1 } else { value as i64 };
                (mix_seed(self.category_seed, (code + 2) as u64) >> 11) as i64 as f64
            }
            _ => value,
        }
    }
}

#[derive(Clone, Copy)]
struct Candidate {
    draw_index: usize,
    mapping: ValueMapping,
    threshold: f64,
    is_missing_split: bool,
    split: ScoredSplit,
}

#[derive(Default)]
pub(crate) struct RandomSplitter {
    node_seed: u64,
    /// By position, the mapped values of the batch's features.
    tile: Vec<Lanes<f64>>,
    batch_start: usize,
    batch_len: usize,
    is_constant: Lanes<bool>,
    scorer: ScorerScratch,
    candidates: BestCandidates<Candidate>,
    keys: Vec<i32>,
    left_ranks: Vec<u32>,
    /// By category code; all false between calls.
    is_listed: Vec<bool>,
    scratch: Vec<i32>,
}

impl<C: PartitionScorer> Splitter<C> for RandomSplitter {
    #[inline(always)]
    fn begin_node(&mut self, node: &C::Statistics<'_>, info: NodeInfo, _: &SplitConfig) {
        (self.node_seed, self.scorer.node_cost, self.batch_len) = (info.seed as u64, C::compute_node_cost(node), 0);
        let is_small = C::get_indices(node).len() <= MAX_EARLY_EXIT_SAMPLES;
        self.candidates.reset(self.scorer.node_cost, if is_small { self.scorer.node_cost } else { f64::INFINITY });
    }

    #[inline(always)]
    fn evaluate_feature<S: Simd>(
        &mut self,
        simd: S,
        node: &C::Statistics<'_>,
        config: &SplitConfig,
        features: &[u32],
        draw_index: usize,
    ) -> bool {
        if !(self.batch_start..self.batch_start + self.batch_len).contains(&draw_index) {
            (self.batch_start, self.batch_len) = (draw_index, BATCH_SIZE.min(features.len() - draw_index));
            self.evaluate_batch::<S, C>(simd, node, config, &features[draw_index..][..self.batch_len]);
        }
        !self.is_constant[draw_index - self.batch_start]
    }

    fn merge_results(&mut self, other: &Self) {
        self.candidates.merge_candidates(&other.candidates);
    }

    #[inline(always)]
    fn select_best_split<S: Simd>(
        &mut self,
        simd: S,
        node: &C::Statistics<'_>,
        config: &SplitConfig,
        features: &[u32],
    ) -> Result<Option<SplitRecord<'_>>> {
        Ok(self.candidates.select_winner(|candidate| candidate.draw_index).copied().map(|winner| {
            let cost = (self.scorer.node_cost - winner.split.gain) * C::get_cost_unit(node);
            self.make_split_record(simd, config, C::get_indices(node), features[winner.draw_index], winner, cost)
        }))
    }

    #[inline(always)]
    fn estimate_feature_work(node: &C::Statistics<'_>) -> usize {
        C::get_indices(node).len() + 16
    }

    #[inline(always)]
    fn has_perfect_split(&self) -> bool {
        self.candidates.has_optimum()
    }

    fn get_batch_size(_: &SplitConfig, _: usize) -> usize {
        BATCH_SIZE
    }
}

impl RandomSplitter {
    #[simd]
    #[inline(never)]
    fn evaluate_batch<S: Simd, C: PartitionScorer>(
        &mut self,
        simd: S,
        node: &C::Statistics<'_>,
        config: &SplitConfig,
        features: &[u32],
    ) {
        let (values, indices) = (config.values, C::get_indices(node));
        let tile = &mut ensure_padded_len(&mut self.tile, indices.len())[..indices.len()];
        let lane_features: Lanes<u32> = std::array::from_fn(|lane| features[lane.min(features.len() - 1)]);
        // These do not depend on the values, so they are computed while the first rows load.
        let mut generators =
            lane_features.map(|feature| JavaRandom::new(mix_seed(self.node_seed, u64::from(feature) + 1) as i64));
        let fractions = generators.each_mut().map(JavaRandom::next_double);
        let [min, max] = load_tile(simd, values, indices, lane_features, tile);
        let mut mappings = [ValueMapping { kind: MappingKind::Identity, category_seed: 0 }; BATCH_SIZE];
        let mut batch = PartitionBatch { tile: &[], thresholds: [0.0; _], is_active: [false; _], directions: [0; _] };
        for (lane, &feature) in features.iter().enumerate() {
            let (random, mut range) = (&mut generators[lane], [min[lane], max[lane]]);
            let has_missing = values.has_missing(feature) && tile.iter().any(|row| row[lane].is_nan());
            batch.is_active[lane] = min[lane] < max[lane] || (has_missing && min[lane] == max[lane]);
            if batch.is_active[lane] && config.get_column(feature).rank_to_category.is_some() {
                mappings[lane] =
                    ValueMapping { kind: MappingKind::Categorical, category_seed: random.next_long() as u64 };
                range = map_lane(tile, lane, mappings[lane]);
            } else if batch.is_active[lane] && has_missing {
                let goes_left = min[lane] < max[lane] && random.next_boolean();
                mappings[lane].kind = if goes_left { MappingKind::MissingLeft } else { MappingKind::MissingRight };
                map_lane(tile, lane, mappings[lane]);
            }
            batch.thresholds[lane] = interpolate_threshold(range, fractions[lane]);
            if config.get_direction(feature) != 0 && min[lane] < max[lane] {
                batch.directions[lane] = config.get_direction(feature);
            }
            self.is_constant[lane] = !batch.is_active[lane];
        }
        batch.tile = tile;
        C::score_partitions(simd, node, config, &batch, &mut self.scorer, |lane, split| {
            let (draw_index, mapping, threshold) = (self.batch_start + lane, mappings[lane], batch.thresholds[lane]);
            let candidate =
                Candidate { draw_index, mapping, threshold, is_missing_split: min[lane] == max[lane], split };
            self.candidates.insert_candidate(split.gain, candidate);
        });
    }

    /// A sample's key is 0 if it goes left, and otherwise 1.
    #[simd]
    #[inline(never)]
    fn make_split_record<'a, S: Simd>(
        &'a mut self,
        simd: S,
        config: &SplitConfig,
        indices: &[i32],
        feature: u32,
        winner: Candidate,
        cost: f64,
    ) -> SplitRecord<'a> {
        let Candidate { mapping, threshold, split, .. } = winner;
        let values = config.values.iter_rows(indices).map(|row| row[feature as usize]);
        let keys = ensure_padded_len(&mut self.keys, indices.len());
        // The tile is no longer needed, so it holds the mapped values, padded with copies of the first.
        let chunks = &mut ensure_padded_len(&mut self.tile, indices.len())[..indices.len().div_ceil(BATCH_SIZE)];
        let mapped_values = chunks.as_flattened_mut();
        mapped_values.iter_mut().zip(values.clone()).for_each(|(mapped, value)| *mapped = value);
        let first_value = mapped_values[0];
        (1..BATCH_SIZE).for_each(|offset| {
            mapped_values.get_mut(indices.len() - 1 + offset).into_iter().for_each(|value| *value = first_value)
        });
        if mapping.kind != MappingKind::Identity {
            mapped_values.iter_mut().for_each(|value| *value = mapping.map_value(*value));
        }
        let [lower, upper] = write_keys(simd, chunks, threshold, keys);
        let numerical = SplitKind::Threshold { threshold, lower, upper };
        let (kind, missing_left) = match mapping.kind {
            MappingKind::Identity => (numerical, split.is_left_heavier),
            MappingKind::MissingRight if winner.is_missing_split => (SplitKind::IsMissing, false),
            MappingKind::MissingRight => (numerical, false),
            MappingKind::MissingLeft => (numerical, true),
            MappingKind::Categorical => {
                // The child that receives missing values and unseen categories is the right one.
                let has_missing = config.values.has_missing(feature) && values.clone().any(f64::is_nan);
                if if has_missing { mapping.map_value(f64::NAN) <= threshold } else { split.is_left_heavier } {
                    keys[..indices.len()].iter_mut().for_each(|key| *key ^= 1);
                }
                let categories = config.get_column(feature).rank_to_category.as_deref().unwrap_or_default();
                let is_listed =
                    ensure_padded_len(&mut self.is_listed, categories.last().map_or(0, |&code| code as usize));
                self.left_ranks.clear();
                for (code, _) in values.zip(&*keys).filter(|&(_, &key)| key == 0) {
                    if !std::mem::replace(&mut is_listed[code as usize], true) {
                        self.left_ranks.push(categories.partition_point(|&category| category <= code as u32) as u32);
                    }
                }
                self.left_ranks.iter().for_each(|&rank| is_listed[categories[rank as usize - 1] as usize] = false);
                self.left_ranks.sort_unstable();
                (SplitKind::Categorical(&self.left_ranks), false)
            }
        };
        SplitRecord {
            feature,
            keys,
            split_key: 0,
            kind,
            missing_left,
            cost,
            middle_value: split.middle_value,
            scratch: &mut self.scratch,
        }
    }
}

/// Returns the minimum and maximum of each feature's values that are not missing.
#[inline(always)]
fn load_tile<S: Simd>(
    simd: S,
    values: &SampleValues,
    indices: &[i32],
    features: Lanes<u32>,
    tile: &mut [Lanes<f64>],
) -> [Lanes<f64>; 2] {
    let (mut min, mut max) = (f64x4::splat(simd, f64::INFINITY), f64x4::splat(simd, f64::NEG_INFINITY));
    let mut store_lanes = |lanes: f64x4<S>, output: &mut Lanes<f64>| {
        (min, max) = (lanes.simd_lt(min).select(lanes, min), lanes.simd_gt(max).select(lanes, max));
        lanes.store_slice(output);
    };
    let (rows, features) = (tile.iter_mut().zip(values.iter_rows(indices)), features.map(|feature| feature as usize));
    if features == std::array::from_fn(|lane| features[0] + lane) {
        for (output, row) in rows {
            store_lanes(f64x4::from_slice(simd, &row[features[0]..features[0] + BATCH_SIZE]), output);
        }
    } else {
        for (output, row) in rows {
            store_lanes(f64x4::simd_from(simd, features.map(|feature| row[feature])), output);
        }
    }
    [min.into(), max.into()]
}

/// Returns the largest value that goes left and the smallest that goes right.
#[inline(always)]
fn write_keys<S: Simd>(simd: S, values: &[Lanes<f64>], threshold: f64, keys: &mut [i32]) -> [f64; 2] {
    let [lowest, highest] = [f64::NEG_INFINITY, f64::INFINITY].map(|value| f64x4::splat(simd, value));
    let (mut lower, mut upper) = (lowest, highest);
    for (&values, keys) in values.iter().zip(keys.as_chunks_mut::<BATCH_SIZE>().0) {
        let values = f64x4::simd_from(simd, values);
        let is_left = values.simd_le(threshold);
        (lower, upper) = (lower.max(is_left.select(values, lowest)), upper.min(is_left.select(highest, values)));
        *keys = <Lanes<i64>>::from(is_left.select(i64x4::splat(simd, 0), i64x4::splat(simd, 1))).map(|key| key as i32);
    }
    [lower.reduce_max(), upper.reduce_min()]
}

/// Returns the minimum and maximum of the mapped values.
#[inline(never)]
fn map_lane(tile: &mut [Lanes<f64>], lane: usize, mapping: ValueMapping) -> [f64; 2] {
    tile.iter_mut().fold([f64::INFINITY, f64::NEG_INFINITY], |[min, max], row| {
        row[lane] = mapping.map_value(row[lane]);
        [row[lane].min(min), row[lane].max(max)]
    })
}

/// The result is in `min..max`, or `min` if they are equal.
#[inline(always)]
fn interpolate_threshold([min, max]: [f64; 2], fraction: f64) -> f64 {
    let threshold =
        if (max - min).is_finite() { min + fraction * (max - min) } else { min * (1.0 - fraction) + max * fraction };
    if threshold < max { threshold } else { min + 0.0 }
}
