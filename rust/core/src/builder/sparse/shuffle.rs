//! The Fisher-Yates shuffle of `FeatureSampler`, restricted to a set of tracked features.
//!
//! In a small node nearly all steps exchange two constant features. Steps are therefore generated in blocks, and only
//! those that involve a tracked position are executed.

use crate::memory::reserve_or_unwind;
use crate::random::JavaRandom;
use crate::simd::{Simd, SimdBase, SimdMask, lane_count, load_i32, simd};

/// The number of steps in a block: one word of the bitmap.
const BLOCK_LEN: usize = 64;

pub(super) struct SparseShuffle {
    /// The positions that hold a tracked feature.
    bitmap: Vec<u64>,
    /// By position; valid for tracked positions.
    permutation: Vec<u32>,
    /// The positions at which `permutation` is not the identity.
    modified_positions: Vec<u32>,
    random: JavaRandom,
    block_end: usize,
    /// The position that each step of the current block samples.
    swap_positions: [i32; BLOCK_LEN],
    /// One bit for each remaining step of the block that may involve a tracked position.
    pending_steps: u64,
}

impl Default for SparseShuffle {
    fn default() -> Self {
        let (bitmap, permutation, modified_positions, block_end, pending_steps) = Default::default();
        let (random, swap_positions) = (JavaRandom::new(0), [0; BLOCK_LEN]);
        Self { bitmap, permutation, modified_positions, random, block_end, swap_positions, pending_steps }
    }
}

impl SparseShuffle {
    /// Returns the empty bitmap of tracked features, for the caller to fill.
    pub fn begin_node(&mut self, feature_count: usize, random: JavaRandom) -> &mut [u64] {
        for position in self.modified_positions.drain(..) {
            self.permutation[position as usize] = position;
        }
        if self.permutation.len() != feature_count {
            self.permutation.clear();
            reserve_or_unwind(&mut self.permutation, feature_count);
            self.permutation.extend(0..feature_count as u32);
        }
        (self.random, self.block_end, self.pending_steps) = (random, 0, 0);
        self.bitmap.clear();
        self.bitmap.resize(feature_count.div_ceil(BLOCK_LEN), 0);
        &mut self.bitmap
    }

    /// Replaces `output` by the next `count` tracked features, or by all that remain.
    #[simd]
    pub fn sample_features<S: Simd>(&mut self, simd: S, count: usize, output: &mut Vec<u32>) {
        output.clear();
        while output.len() < count {
            if self.pending_steps != 0 {
                output.extend(self.execute_step(simd));
            } else if self.block_end < self.permutation.len() {
                self.generate_block();
            } else {
                return;
            }
        }
    }

    #[inline(always)]
    fn generate_block(&mut self) {
        let (start, feature_count) = (self.block_end as u32, self.permutation.len() as u32);
        let numbers = self.random.next_unsigned_ints::<BLOCK_LEN>();
        for (offset, (position, &number)) in self.swap_positions.iter_mut().zip(&numbers).enumerate() {
            // A step beyond the last feature swaps an untracked position with itself.
            let step = start + offset as u32;
            let distance = (u64::from(number) * u64::from(feature_count.saturating_sub(step))) >> 32;
            *position = (step + distance as u32) as i32;
        }
        let bitmap = &self.bitmap[..];
        let get_bit = |position: u32| bitmap[position as usize / 64] >> (position % 64) & 1;
        let sampling_steps =
            self.swap_positions.iter().rev().fold(0, |bits, &position| 2 * bits + get_bit(position as u32));
        self.pending_steps = sampling_steps | bitmap[self.block_end / BLOCK_LEN];
        self.block_end += BLOCK_LEN;
    }

    /// Executes the first pending step, and returns the feature that it samples if that is tracked.
    #[inline(always)]
    fn execute_step<S: Simd>(&mut self, simd: S) -> Option<u32> {
        let (offset, block_start) = (self.pending_steps.trailing_zeros() as usize, self.block_end - BLOCK_LEN);
        let (step, position) = (block_start + offset, self.swap_positions[offset] as usize);
        let is_tracked = |position: usize| self.bitmap[position / 64] >> (position % 64) & 1 == 1;
        let sampled_feature = is_tracked(position).then(|| self.permutation[position]);
        if is_tracked(step) {
            self.bitmap[position / 64] |= 1 << (position % 64);
            self.permutation[position] = self.permutation[step];
            self.modified_positions.push(position as u32);
            // Later steps of this block may involve the feature's new position.
            for first in (0..BLOCK_LEN).step_by(lane_count::<S>()) {
                let is_sampled = load_i32(simd, &self.swap_positions, first).simd_eq(position as i32);
                self.pending_steps |= is_sampled.to_bitmask() << first;
            }
            self.pending_steps |= 1u64.unbounded_shl((position - block_start) as u32);
        } else {
            self.bitmap[position / 64] &= !(1 << (position % 64));
        }
        self.pending_steps &= !1 << offset;
        sampled_feature
    }
}

#[test]
fn tracked_features_are_sampled_in_the_order_of_a_full_shuffle() {
    let (mut random, mut shuffle) = (JavaRandom::new(5), SparseShuffle::default());
    for feature_count in [1, 2, 63, 64, 65, 200, 200, 5000] {
        for (modulus, (_, isa)) in [1, 3, 50].into_iter().zip(crate::simd::Isa::list_available().into_iter().cycle()) {
            let mut expected: Vec<u32> = (0..feature_count as u32).collect();
            let bitmap = shuffle.begin_node(feature_count, random.clone());
            (0..feature_count).step_by(modulus).for_each(|feature| bitmap[feature / 64] |= 1 << (feature % 64));
            (0..feature_count).for_each(|step| expected.swap(step, step + random.next_scaled(feature_count - step)));
            expected.retain(|&feature| (feature as usize).is_multiple_of(modulus));
            let mut actual = Vec::new();
            crate::simd::dispatch!(isa.0, simd => shuffle.sample_features(simd, usize::MAX, &mut actual));
            assert_eq!(actual, expected);
        }
    }
}
