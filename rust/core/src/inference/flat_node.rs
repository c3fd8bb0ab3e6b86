//! The 16-byte node that inference traverses.
//!
//! Feature values are encoded as keys: unsigned integers with the same order. One traversal step is then
//! `next = left + (key > threshold)`, without a branch. A leaf is its own left child.
//!
//! A scalar leaf, that of a regressor with one output, stores its value in all 64 bits of its threshold. Its feature is
//! a sentinel that follows the real features and whose key exceeds no such threshold.

use super::category_keys::{BITSET_CAPACITY, decode_category_key, encode_bitset};
use crate::data::{MAX_FEATURES, MISSING_KEY, to_ordered_bits};
use crate::model::{IndexRange, SplitCondition, UnalignedF64};
use crate::simd::{Simd, SimdBase, load, mask64x8, u64x8};

/// Greater than every key. The low bits of a leaf's threshold are therefore free to hold its output range.
const LEAF_TAG: u64 = 0xFFF8 << 48;
/// The exclusive limit of that range's start.
pub(super) const OUTPUT_START_LIMIT: usize = 1 << 29;

/// The key of `f64::MIN`, which is the least complement of a finite value's bits.
pub(super) const SENTINEL_KEY: u64 = !f64::MIN.to_bits();

/// Marks a categorical split, and is the mask that extracts the shift count from a category's key.
pub(super) const CATEGORICAL: u32 = 63;
/// The threshold is a range of the tree's categories instead of a bitset.
const CATEGORY_LIST: u32 = 1 << 6;
pub(super) const MISSING_RIGHT: u32 = 1 << 7;
pub(super) const ALL_FLAGS: u32 = CATEGORICAL | CATEGORY_LIST | MISSING_RIGHT;
const FLAG_BITS: u32 = 8;

#[derive(Debug, Clone, Copy)]
pub(crate) struct FlatNode {
    threshold: u64,
    /// `feature << FLAG_BITS | flags`
    feature_and_flags: u32,
    pub left: u32,
}

const _: () = assert!(size_of::<FlatNode>() == 16 && MAX_FEATURES < 1 << (32 - FLAG_BITS));

impl FlatNode {
    #[inline(always)]
    pub(super) fn new_leaf(node_index: u32, label: u32, outputs: IndexRange) -> Self {
        let start = if outputs.len == 0 { label } else { outputs.start };
        let threshold = LEAF_TAG | (u64::from(outputs.len) * OUTPUT_START_LIMIT as u64) | u64::from(start);
        Self { threshold, feature_and_flags: 0, left: node_index }
    }

    #[inline(always)]
    pub(super) fn new_scalar_leaf(node_index: u32, sentinel_feature: u32, value: f64) -> Self {
        Self { threshold: !value.to_bits(), feature_and_flags: sentinel_feature << FLAG_BITS, left: node_index }
    }

    #[inline(always)]
    pub(super) fn new_split(feature: u32, left: u32, condition: SplitCondition, all_categories: &[u32]) -> Self {
        let (threshold, categorical_flags) = match condition {
            SplitCondition::Numerical { threshold: UnalignedF64(threshold), .. } => (to_ordered_bits(threshold), 0),
            SplitCondition::Categorical { categories: range, .. } => match range.slice(all_categories) {
                &[.., max_category] if max_category >= BITSET_CAPACITY => {
                    (u64::from(range.len) << 32 | u64::from(range.start), CATEGORICAL | CATEGORY_LIST)
                }
                categories => (encode_bitset(categories), CATEGORICAL),
            },
        };
        let missing_flag = if condition.is_missing_left() { 0 } else { MISSING_RIGHT };
        Self { threshold, feature_and_flags: feature << FLAG_BITS | categorical_flags | missing_flag, left }
    }

    /// `node_index` is the index of this node.
    #[inline(always)]
    pub fn is_leaf(self, node_index: u32) -> bool {
        self.left == node_index
    }

    #[inline(always)]
    pub(super) fn is_categorical(self) -> bool {
        self.feature_and_flags & CATEGORICAL != 0
    }

    #[inline(always)]
    pub(super) fn is_missing_right(self) -> bool {
        self.feature_and_flags & MISSING_RIGHT != 0
    }

    #[inline(always)]
    pub(super) fn get_categorical_flags(self) -> u32 {
        self.feature_and_flags & (CATEGORICAL | CATEGORY_LIST)
    }

    /// The sentinel feature for a scalar leaf, and 0 for any other leaf.
    #[inline(always)]
    pub fn get_feature(self) -> usize {
        (self.feature_and_flags >> FLAG_BITS) as usize
    }

    /// The threshold of a numerical split, as a key.
    #[inline(always)]
    pub(super) fn get_threshold_key(self) -> u64 {
        self.threshold
    }

    /// The value of a scalar leaf.
    #[inline(always)]
    pub(super) fn get_scalar_value(self) -> f64 {
        f64::from_bits(!self.threshold)
    }

    /// The output range of a leaf that is not scalar. If it is empty, its start is the leaf's label.
    #[inline(always)]
    pub(super) fn get_outputs(self) -> IndexRange {
        IndexRange {
            start: self.threshold as u32 % OUTPUT_START_LIMIT as u32,
            len: ((self.threshold & !LEAF_TAG) / OUTPUT_START_LIMIT as u64) as u32,
        }
    }

    /// The index of the next node for a row that has `key` in this node's feature.
    #[inline(always)]
    pub fn select_child(self, key: u64, all_categories: &[u32]) -> u32 {
        self.select_child_masked::<ALL_FLAGS>(key, all_categories)
    }

    /// Whether each of eight rows goes right, given their keys in this split's feature.
    #[inline(always)]
    pub fn evaluate_keys<S: Simd>(self, simd: S, keys: &[u64; 8], all_categories: &[u32]) -> mask64x8<S> {
        if self.feature_and_flags & CATEGORY_LIST != 0 {
            let children = keys.map(|key| u64::from(self.select_child(key, all_categories)));
            return load::<S, u64x8<S>>(simd, &children, 0).simd_gt(u64::from(self.left));
        }
        let keys: u64x8<S> = load(simd, keys, 0);
        let shifts = keys & u64::from(self.feature_and_flags & CATEGORICAL);
        // No key equals `u64::MAX`.
        let right_missing_key = if self.is_missing_right() { MISSING_KEY } else { u64::MAX };
        keys.simd_gt(u64x8::splat(simd, self.threshold) << shifts) | keys.simd_eq(right_missing_key)
    }

    /// Evaluates only the flags in `FLAG_MASK`. Rows without missing values do not need `MISSING_RIGHT`.
    #[inline(always)]
    fn select_child_masked<const FLAG_MASK: u32>(self, key: u64, all_categories: &[u32]) -> u32 {
        let (is_enabled, is_missing) = (|flag: u32| FLAG_MASK & flag != 0, key == MISSING_KEY);
        let shift = if is_enabled(CATEGORICAL) { key as u32 & self.feature_and_flags } else { 0 };
        let mut goes_right = key > self.threshold.wrapping_shl(shift);
        if is_enabled(self.feature_and_flags & CATEGORY_LIST) {
            let range = IndexRange { start: self.threshold as u32, len: (self.threshold >> 32) as u32 };
            goes_right = !is_missing & range.slice(all_categories).binary_search(&decode_category_key(key)).is_err();
        }
        self.left + u32::from(goes_right | (is_missing & is_enabled(self.feature_and_flags & MISSING_RIGHT)))
    }

    /// [`Self::select_child_masked`] for the row whose keys start at `row_keys`.
    ///
    /// # Safety
    /// The node belongs to a `FlatTree`, and `row_keys` points to that tree's `key_count` keys.
    #[inline(always)]
    pub(super) unsafe fn select_child_unchecked<const FLAG_MASK: u32>(
        self,
        row_keys: *const u64,
        all_categories: &[u32],
    ) -> u32 {
        // SAFETY: `Tree` checked the splits' features, and `key_count` includes the sentinel of scalar leaves.
        self.select_child_masked::<FLAG_MASK>(unsafe { *row_keys.add(self.get_feature()) }, all_categories)
    }
}
