//! Keys for categories, which turn a categorical split into a shift and a comparison.
//!
//! A category's key is slightly less than 2^63, and its six low bits are a bit index. A split is a bitset, indexed
//! from the most significant bit, of the categories that go left. Shifting the bitset left by the bit index makes the
//! category's bit the most significant, so `key > shifted bitset` exactly when the category goes right.

use crate::data::MAX_CATEGORIES;

const MIN_KEY: u64 = (1 << 63) - 64 * MAX_CATEGORIES as u64;
/// A bitset represents the categories less than this.
pub(super) const BITSET_CAPACITY: u32 = 62;

/// Bits 0 and 32 are always clear. Bit 0 serves all larger categories, and distinguishes a split from a leaf.
/// Bit 32 keeps a shifted bitset whose most significant bit is clear below `MIN_KEY`.
#[inline(always)]
fn get_bit_index(category: u32) -> u32 {
    if category < BITSET_CAPACITY { category + 1 + u32::from(category >= 31) } else { 0 }
}

#[inline(always)]
pub(super) fn encode_category_key(category: f64) -> u64 {
    let category = (category as u32).min(MAX_CATEGORIES as u32 - 1);
    MIN_KEY | u64::from(category << 6 | get_bit_index(category))
}

#[inline(always)]
pub(super) fn decode_category_key(key: u64) -> u32 {
    (key >> 6) as u32 % MAX_CATEGORIES as u32
}

/// All `left_categories` must be less than [`BITSET_CAPACITY`].
pub(super) fn encode_bitset(left_categories: &[u32]) -> u64 {
    left_categories.iter().fold(0, |bitset, &category| bitset | 1 << (63 - get_bit_index(category)))
}

#[test]
fn a_key_exceeds_the_shifted_bitset_unless_its_category_goes_left() {
    // Nearly full bitsets are the closest to a key.
    for excluded in 0..=BITSET_CAPACITY {
        let nearly_full = (0..BITSET_CAPACITY).filter(|&category| category != excluded).collect();
        for left_categories in [nearly_full, vec![excluded % BITSET_CAPACITY], Vec::new()] {
            for category in (0..70).chain([1 << 20, MAX_CATEGORIES as u32 - 1]) {
                let key = encode_category_key(category.into());
                let goes_right = key > encode_bitset(&left_categories).wrapping_shl(key as u32);
                assert_eq!(goes_right, !left_categories.contains(&category));
                assert_eq!(decode_category_key(key), category);
            }
        }
    }
}
