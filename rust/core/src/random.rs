//! A bit-exact implementation of `java.util.Random`, a 48-bit linear congruential generator.

use crate::Result;
use crate::memory::try_collect;

const MULTIPLIER: u64 = 0x5_DEEC_E66D;
const INCREMENT: u64 = 11;
const STATE_MASK: u64 = (1 << 48) - 1;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JavaRandom {
    state: u64,
}

impl JavaRandom {
    pub fn new(seed: i64) -> Self {
        Self { state: seed as u64 ^ MULTIPLIER }
    }

    /// Returns the seed with which a new generator continues this generator's sequence.
    pub fn get_resume_seed(&self) -> i64 {
        ((self.state ^ MULTIPLIER) & STATE_MASK) as i64
    }

    #[inline]
    fn next_bits(&mut self, bit_count: u32) -> i32 {
        // The upper 16 bits never affect the lower 48, so they are masked on output only.
        self.state = self.state.wrapping_mul(MULTIPLIER).wrapping_add(INCREMENT);
        ((self.state & STATE_MASK) >> (48 - bit_count)) as i32
    }

    #[inline]
    pub fn next_int(&mut self) -> i32 {
        self.next_bits(32)
    }

    /// `nextInt(bound)`, for a bound in `1..=i32::MAX`.
    #[inline]
    pub fn next_below(&mut self, bound: u32) -> u32 {
        debug_assert!(bound > 0 && bound <= i32::MAX as u32);
        if bound.is_power_of_two() {
            return ((u64::from(bound) * self.next_bits(31) as u64) >> 31) as u32;
        }
        loop {
            let bits = self.next_bits(31) as u32;
            let value = bits % bound;
            if bits - value + (bound - 1) <= i32::MAX as u32 {
                return value;
            }
        }
    }

    /// `(unsigned nextInt() * bound) >> 32`: one state update and no division, for sampling features.
    #[inline]
    pub fn next_scaled(&mut self, bound: usize) -> usize {
        ((u64::from(self.next_int() as u32) * bound as u64) >> 32) as usize
    }

    #[inline]
    pub fn next_long(&mut self) -> i64 {
        (i64::from(self.next_bits(32)) << 32).wrapping_add(i64::from(self.next_bits(32)))
    }

    #[inline]
    pub fn next_double(&mut self) -> f64 {
        ((i64::from(self.next_bits(26)) << 27) + i64::from(self.next_bits(27))) as f64 / (1u64 << 53) as f64
    }

    pub fn next_boolean(&mut self) -> bool {
        self.next_bits(1) != 0
    }

    /// `Collections.shuffle`.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in (1..items.len()).rev() {
            items.swap(index, self.next_below(index as u32 + 1) as usize);
        }
    }

    /// Samples `sample_size` indices from `0..count` with replacement.
    #[inline]
    pub fn sample_with_replacement(&mut self, count: u32, sample_size: usize) -> impl Iterator<Item = u32> {
        (0..sample_size).map(move |_| self.next_below(count))
    }

    /// Returns `0..count` in shuffled order. A failed allocation does not advance the generator.
    pub fn try_permutation(&mut self, count: u32) -> Result<Vec<u32>> {
        let mut items = try_collect(0..count)?;
        self.shuffle(&mut items);
        Ok(items)
    }
}

/// Element `index` of the SplitMix64 sequence of `seed`. Consecutive seeds would correlate `JavaRandom`'s first draws.
#[inline(always)]
pub(crate) fn mix_seed(seed: u64, index: u64) -> u64 {
    let mut bits = seed.wrapping_add(index.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn seed_zero_matches_the_jvm() {
        assert_eq!(JavaRandom::new(0).next_int(), -1155484576);
        assert_eq!(JavaRandom::new(0).next_long(), -4962768465676381896);
        assert_eq!(JavaRandom::new(0).next_double(), 0.730967787376657);
        assert_eq!(JavaRandom::new(0).try_permutation(10).unwrap(), [4, 8, 9, 6, 3, 5, 2, 1, 7, 0]);
    }

    #[test]
    fn resume_seed_continues_the_sequence() {
        let mut random = JavaRandom::new(-7);
        random.next_long();
        assert_eq!(JavaRandom::new(random.get_resume_seed()).next_long(), random.next_long());
    }
}
