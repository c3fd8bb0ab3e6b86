//! The split of a node of a few samples under squared error, with one vector lane for each feature.
//!
//! Gains are approximate, with a bounded error. The filter decides only if every split that could win partitions the
//! samples alike, so that the first such feature wins by the tie rule. A node is a bitmask of a subtree's samples.

use fearless_simd::{SimdInt, f32x8, i32x8};

use super::config::{SplitConfig, SplitterKind};
use super::random::interpolate_threshold;
use crate::data::{MISSING_RANK, SampleIndices};
use crate::random::{JavaRandom, mix_seed};
use crate::simd::{PADDING, Select, Simd, SimdBase, SimdFrom, SimdMask, ensure_padded_len, f64x4, i64x4, simd};

/// The size of a subtree for the random splitter, whose cost is linear in the samples.
pub(crate) const MAX_SMALL_SAMPLES: usize = 32;
/// The size of a subtree for the best splitter, which compares all pairs of samples.
pub(crate) const MAX_RANKED_SAMPLES: usize = 16;
/// A sample's mask, count and weight share one 32-bit sum.
pub(crate) const MAX_SMALL_WEIGHT: i32 = 1023;

const LANES: usize = 8;
const INVALID_GAIN: f32 = -1.0;
const NOT_SAMPLED: i32 = i32::MAX;
/// Exceeds twice the error of a gain, relative to the square of the node's weight.
const GAIN_ERROR: f32 = 5e-6;

/// The samples of a subtree, in ascending order of target.
#[derive(Default)]
pub(crate) struct SmallSamples {
    pub indices: [i32; MAX_SMALL_SAMPLES],
    pub weights: [i32; MAX_SMALL_SAMPLES],
    pub targets: [f64; MAX_SMALL_SAMPLES],
}

pub(crate) fn iter_positions(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let position = (mask != 0).then_some(mask.trailing_zeros() as usize % MAX_SMALL_SAMPLES);
        mask &= mask.wrapping_sub(1);
        position
    })
}

#[derive(Clone, Copy)]
pub(crate) struct SmallNode<'a> {
    pub samples: &'a SmallSamples,
    pub mask: u32,
    pub seed: i64,
    pub min_target: f64,
    /// The reciprocal of the range of its targets.
    pub target_scale: f64,
    pub min_samples_leaf: i32,
}

pub(crate) enum FilterResult {
    Split { feature: u32, left_mask: u32 },
    NoSplit,
    Undecided,
}

/// The results for eight features.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct FeatureBlock {
    gains: [f32; LANES],
    /// The largest gain of another partition.
    second_gains: [f32; LANES],
    left_masks: [i32; LANES],
    draw_indices: [i32; LANES],
    /// Only of the random splitter.
    thresholds: [f64; LANES],
}

#[derive(Default)]
pub(crate) struct SmallNodeFilter {
    /// By block, then by position.
    ranks: Vec<[[i32; LANES]; MAX_RANKED_SAMPLES]>,
    values: Vec<[[f64; LANES]; MAX_SMALL_SAMPLES]>,
    blocks: Vec<FeatureBlock>,
    feature_count: usize,
    gain_error: f32,
}

impl SmallNodeFilter {
    /// Returns false if a value is missing or huge.
    #[simd]
    #[inline(never)]
    pub fn load_features<S: Simd>(
        &mut self,
        simd: S,
        config: &SplitConfig,
        kind: SplitterKind,
        indices: SampleIndices,
    ) -> bool {
        self.feature_count = config.features.len();
        let block_count = self.feature_count.div_ceil(LANES);
        ensure_padded_len(&mut self.blocks, block_count);
        if kind == SplitterKind::Random {
            self.values.resize(block_count, Default::default());
            let mut is_moderate = true;
            for (position, row) in config.values.iter_rows(indices.as_slice()).enumerate() {
                let (chunks, remainder) = row.as_chunks::<LANES>();
                self.values.iter_mut().zip(chunks).for_each(|(block, chunk)| block[position] = *chunk);
                self.values[block_count - 1][position]
                    .iter_mut()
                    .zip(remainder)
                    .for_each(|(output, &value)| *output = value);
                is_moderate &= row.iter().fold(true, |is_moderate, value| is_moderate & (value.abs() < 1e300));
            }
            return is_moderate;
        }
        self.ranks.resize(block_count, Default::default());
        let mut ranks = [0; MAX_RANKED_SAMPLES + PADDING];
        for (feature, column) in config.ranks.columns.iter().enumerate() {
            if column.gather_ranks(simd, indices, &mut ranks).min == MISSING_RANK {
                return false;
            }
            self.ranks[feature / LANES].iter_mut().zip(ranks).for_each(|(lanes, rank)| lanes[feature % LANES] = rank);
        }
        true
    }

    /// Sets the bit of each feature that is constant in the node, and clears the others.
    #[inline(always)]
    pub fn mark_constant_features<S: Simd>(&self, simd: S, kind: SplitterKind, mask: u32, words: &mut [u64]) {
        let (first, others) = (mask.trailing_zeros() as usize % MAX_SMALL_SAMPLES, mask & (mask - 1));
        let mut word = 0;
        for index in 0..self.feature_count.div_ceil(LANES) {
            let bits = if kind == SplitterKind::Random {
                let load_row = |position: usize| fearless_simd::f64x8::simd_from(simd, self.values[index][position]);
                iter_positions(others)
                    .fold(0xFF, |bits, position| bits & load_row(position).simd_eq(load_row(first)).to_bitmask())
            } else {
                let load_row =
                    |position: usize| i32x8::simd_from(simd, self.ranks[index][position % MAX_RANKED_SAMPLES]);
                let differences = iter_positions(others)
                    .fold(i32x8::splat(simd, 0), |bits, position| bits | (load_row(position) ^ load_row(first)));
                differences.simd_eq(0).to_bitmask()
            };
            word = if index % 8 == 0 { bits } else { word | bits << (index % 8 * LANES) };
            words[index / 8] = word;
        }
    }

    /// The value that orders a sample by a feature: its rank, or for the random splitter the feature's value.
    #[inline(always)]
    pub fn get_rank(&self, feature: u32, position: usize) -> i32 {
        self.ranks[feature as usize / LANES][position % MAX_RANKED_SAMPLES][feature as usize % LANES]
    }

    #[inline(always)]
    pub fn get_value(&self, feature: u32, position: usize) -> f64 {
        self.values[feature as usize / LANES][position][feature as usize % LANES]
    }

    #[inline(always)]
    pub fn get_threshold(&self, feature: u32) -> f64 {
        self.blocks[feature as usize / LANES].thresholds[feature as usize % LANES]
    }

    /// A node of two samples has one partition, so `feature` is the first that is not constant.
    #[inline(always)]
    pub fn split_pair(&mut self, kind: SplitterKind, node: SmallNode, feature: u32) -> FilterResult {
        let (first, second) = (node.mask.trailing_zeros() as usize, node.mask.ilog2() as usize);
        let is_first_left = if kind == SplitterKind::Random {
            let values = [first, second].map(|position| self.get_value(feature, position));
            let range = [values[0].min(values[1]), values[0].max(values[1])];
            self.blocks[feature as usize / LANES].thresholds[feature as usize % LANES] =
                interpolate_threshold(range, draw_fraction(node.seed, feature as usize));
            values[0] < values[1]
        } else {
            self.get_rank(feature, first) < self.get_rank(feature, second)
        };
        FilterResult::Split { feature, left_mask: 1 << std::hint::select_unpredictable(is_first_left, first, second) }
    }

    /// `sampled_features` is `None` if the node evaluates all features, in order.
    #[simd]
    #[inline(never)]
    pub fn filter_splits<S: Simd>(
        &mut self,
        simd: S,
        kind: SplitterKind,
        node: &SmallNode,
        sampled_features: Option<&[u32]>,
    ) -> FilterResult {
        // This comes first, so that the scalar stores are complete before vectors load them.
        let blocks = &mut self.blocks[..self.feature_count.div_ceil(LANES)];
        for (block, first_feature) in blocks.iter_mut().zip((0..).step_by(LANES)) {
            let features = i32x8::from_fn(simd, |lane| lane as i32) + first_feature;
            block.draw_indices = if sampled_features.is_some() { [NOT_SAMPLED; _] } else { features.into() };
        }
        for (&feature, draw_index) in sampled_features.unwrap_or_default().iter().zip(0..) {
            blocks[feature as usize / LANES].draw_indices[feature as usize % LANES] = draw_index;
        }
        // With a constant count, the loops of the most frequent nodes are unrolled.
        match (kind, node.mask.count_ones() as usize) {
            (SplitterKind::Best, 3) => self.score_ranks(simd, node, 3),
            (SplitterKind::Best, 4) => self.score_ranks(simd, node, 4),
            (SplitterKind::Best, 5) => self.score_ranks(simd, node, 5),
            (SplitterKind::Best, len) => self.score_ranks(simd, node, len.min(MAX_RANKED_SAMPLES)),
            (SplitterKind::Random, 3) => self.score_thresholds(simd, node, 3),
            (SplitterKind::Random, 4) => self.score_thresholds(simd, node, 4),
            (SplitterKind::Random, len) => self.score_thresholds(simd, node, len.min(MAX_SMALL_SAMPLES)),
        }
        let blocks = &mut self.blocks[..self.feature_count.div_ceil(LANES)];
        let invalid = f32x8::splat(simd, INVALID_GAIN);
        let mut max_gains = invalid;
        for block in &mut *blocks {
            let is_skipped = i32x8::simd_from(simd, block.draw_indices).simd_eq(NOT_SAMPLED);
            let gains = is_skipped.select(invalid, f32x8::simd_from(simd, block.gains));
            (block.gains, max_gains) = (gains.into(), max_gains.max(gains));
        }
        let max_gain = max_gains.reduce_max();
        if max_gain < 0.0 {
            return FilterResult::NoSplit;
        }
        let (limit, mut first_indices) = ((max_gain - self.gain_error).max(0.0), i32x8::splat(simd, NOT_SAMPLED));
        for block in &*blocks {
            let can_win = f32x8::simd_from(simd, block.gains).simd_ge(limit);
            first_indices =
                can_win.select(first_indices.min(i32x8::simd_from(simd, block.draw_indices)), first_indices);
        }
        let draw_index = first_indices.reduce_min() as usize;
        let feature = sampled_features.map_or(draw_index, |features| features[draw_index] as usize);
        let (left_mask, mut is_undecided) = (blocks[feature / LANES].left_masks[feature % LANES], false);
        for block in &*blocks {
            let masks = i32x8::simd_from(simd, block.left_masks);
            let is_same = masks.simd_eq(left_mask) | masks.simd_eq(left_mask ^ node.mask as i32);
            let has_rival = !is_same | f32x8::simd_from(simd, block.second_gains).simd_ge(limit);
            is_undecided |= (f32x8::simd_from(simd, block.gains).simd_ge(limit) & has_rival).any_true();
        }
        if is_undecided {
            FilterResult::Undecided
        } else {
            FilterResult::Split { feature: feature as u32, left_mask: left_mask as u32 }
        }
    }

    /// Each sample's rank is a threshold.
    #[inline(always)]
    fn score_ranks<S: Simd>(&mut self, simd: S, node: &SmallNode, len: usize) {
        let terms = NodeTerms::new(node, len);
        self.gain_error = terms.get_gain_error();
        let tags: [i32; MAX_RANKED_SAMPLES] =
            std::array::from_fn(|index| 1 << (terms.positions[index] % 16) | 1 << 16 | terms.weights[index] << 21);
        let (zero, invalid) = (i32x8::splat(simd, 0), f32x8::splat(simd, INVALID_GAIN));
        for (block, ranks) in self.blocks.iter_mut().zip(&self.ranks) {
            let load_row =
                |index: usize| i32x8::simd_from(simd, ranks[terms.positions[index] as usize % MAX_RANKED_SAMPLES]);
            let (mut best_gains, mut second_gains, mut best_tags) = (invalid, invalid, zero);
            // The samples above a threshold are summed; the gain is symmetric.
            for threshold_index in 0..len {
                let (thresholds, mut sums, mut tag_sums) = (load_row(threshold_index), zero, zero);
                for index in 0..len {
                    let is_right = load_row(index).simd_gt(thresholds);
                    sums += is_right.select(i32x8::splat(simd, terms.residuals[index]), zero);
                    tag_sums += is_right.select(i32x8::splat(simd, tags[index]), zero);
                }
                let gains = terms.compute_gains(simd, sums, tag_sums >> 21, (tag_sums >> 16) & 31);
                second_gains = second_gains.max(tag_sums.simd_eq(best_tags).select(invalid, gains.min(best_gains)));
                best_tags = gains.simd_gt(best_gains).select(tag_sums, best_tags);
                best_gains = best_gains.max(gains);
            }
            (block.gains, block.second_gains) = (best_gains.into(), second_gains.into());
            block.left_masks = ((best_tags & 0xFFFF) ^ node.mask as i32).into();
        }
    }

    #[inline(always)]
    fn score_thresholds<S: Simd>(&mut self, simd: S, node: &SmallNode, len: usize) {
        let terms = NodeTerms::new(node, len);
        self.gain_error = terms.get_gain_error();
        let zero = i64x4::splat(simd, 0);
        for ((block, values), first_feature) in self.blocks.iter_mut().zip(&self.values).zip((0..).step_by(LANES)) {
            // In each lane of 64 bits: the residual and the mask; the weight and the count.
            let mut sums = [[[0i64; 4]; 2]; 2];
            for half in (0..2).take_while(|half| first_feature + 4 * half < self.feature_count) {
                let load_row = |index: usize| {
                    f64x4::from_slice(
                        simd,
                        &values[terms.positions[index] as usize % MAX_SMALL_SAMPLES][4 * half..][..4],
                    )
                };
                let fractions = f64x4::from_fn(simd, |lane| draw_fraction(node.seed, first_feature + 4 * half + lane));
                let (min, max) = (1..len).fold((load_row(0), load_row(0)), |(min, max), index| {
                    (min.min(load_row(index)), max.max(load_row(index)))
                });
                let thresholds = min + fractions * (max - min);
                let thresholds = thresholds.simd_lt(max).select(thresholds, min + 0.0);
                let (mut residuals, mut weights) = (zero, zero);
                for index in 0..len {
                    let is_left = load_row(index).simd_le(thresholds);
                    residuals += is_left.select(
                        i64x4::splat(simd, i64::from(terms.residuals[index]) << 32 | 1 << terms.positions[index]),
                        zero,
                    );
                    weights += is_left.select(i64x4::splat(simd, i64::from(terms.weights[index]) << 32 | 1), zero);
                }
                thresholds.store_slice(&mut block.thresholds[4 * half..][..4]);
                (sums[0][half], sums[1][half]) = (residuals.into(), weights.into());
            }
            let [(left_masks, residuals), (counts, weights)] = sums.map(|halves| {
                let [first, second] = halves.map(|half| i32x8::simd_from(simd, bytemuck::cast::<_, [i32; 8]>(half)));
                first.deinterleave(second)
            });
            block.gains = terms.compute_gains(simd, residuals, weights, counts).into();
            (block.second_gains, block.left_masks) = ([INVALID_GAIN; _], left_masks.into());
        }
    }
}

#[inline(always)]
fn draw_fraction(node_seed: i64, feature: usize) -> f64 {
    JavaRandom::new(mix_seed(node_seed as u64, feature as u64 + 1) as i64).next_double()
}

/// A node's samples, with their targets mapped to integers in `0..=TARGET_RANGE`.
struct NodeTerms {
    positions: [u32; MAX_SMALL_SAMPLES],
    weights: [i32; MAX_SMALL_SAMPLES],
    /// Times the weight.
    residuals: [i32; MAX_SMALL_SAMPLES],
    total_residual: f32,
    total_weight: f32,
    /// The range of a valid child's sample count, exclusive.
    count_limits: [i32; 2],
}

const TARGET_RANGE: f32 = (1 << 21) as f32;

impl NodeTerms {
    #[inline(always)]
    fn new(node: &SmallNode, len: usize) -> Self {
        let count_limits = [node.min_samples_leaf - 1, len as i32 - node.min_samples_leaf + 1];
        let mut terms = Self {
            positions: [0; _],
            weights: [0; _],
            residuals: [0; _],
            total_residual: 0.0,
            total_weight: 0.0,
            count_limits,
        };
        let (mut mask, mut total_residual, mut total_weight) = (node.mask, 0, 0);
        for index in 0..len {
            let position = mask.trailing_zeros() % MAX_SMALL_SAMPLES as u32;
            let (weight, target) = (node.samples.weights[position as usize], node.samples.targets[position as usize]);
            let scaled_target = (target - node.min_target) * (node.target_scale * f64::from(TARGET_RANGE));
            let residual = weight * (scaled_target + crate::simd::ROUNDING_MAGIC).to_bits() as i32;
            (terms.positions[index], terms.weights[index], terms.residuals[index]) = (position, weight, residual);
            (mask, total_residual, total_weight) =
                (mask & (mask - 1), total_residual + residual, total_weight + weight);
        }
        (terms.total_residual, terms.total_weight) = (total_residual as f32, total_weight as f32);
        terms
    }

    #[inline(always)]
    fn get_gain_error(&self) -> f32 {
        GAIN_ERROR * (self.total_weight * TARGET_RANGE).powi(2)
    }

    /// From one child's sums. The gains are multiplied by the node's weight.
    #[inline(always)]
    fn compute_gains<S: Simd>(&self, simd: S, residuals: i32x8<S>, weights: i32x8<S>, counts: i32x8<S>) -> f32x8<S> {
        let (residuals, weights): (f32x8<S>, f32x8<S>) = (residuals.to_float(), weights.to_float());
        let deviations = residuals * self.total_weight - weights * self.total_residual;
        let gains = deviations * deviations / (weights * (f32x8::splat(simd, self.total_weight) - weights));
        let is_valid = counts.simd_gt(self.count_limits[0]) & counts.simd_lt(self.count_limits[1]);
        is_valid.select(gains, f32x8::splat(simd, INVALID_GAIN))
    }
}
