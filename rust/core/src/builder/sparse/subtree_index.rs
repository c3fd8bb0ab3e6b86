//! The entries of one subtree's samples, grouped by feature.

use std::ops::Range;

use crate::data::{ColumnEntry, FeatureSet, LineOffsets, SparseRanks};
use crate::memory::reserve_or_unwind;
use crate::simd::{Simd, ensure_padded_len, prefetch, simd};

/// A feature's *slot* is its index in `stored_features`.
#[derive(Default)]
pub(super) struct SubtreeIndex {
    /// The subtree's range in the builder's stack.
    pub range: Range<usize>,
    pub stored_features: FeatureSet,
    pub entry_count: usize,
    /// For each word of the bitmap, the slot of its first feature.
    first_slots: Vec<u32>,
    offsets: LineOffsets,
    entries: Vec<ColumnEntry>,
    /// By slot. Most features are never sampled, so each is sorted on first use.
    is_sorted: Vec<bool>,
}

impl SubtreeIndex {
    /// Indexes the node that starts at `start` and has the samples `indices`.
    #[simd]
    pub fn load_subtree<S: Simd>(&mut self, _: S, ranks: &SparseRanks, start: usize, indices: &[i32]) {
        let FeatureSet { bitmap, features } = &mut self.stored_features;
        bitmap.clear();
        bitmap.resize(ranks.stored_features.bitmap.len(), 0);
        for (position, &index) in indices.iter().enumerate() {
            if let Some(&later_index) = indices.get(position + 4) {
                ranks.get_row(later_index).iter().step_by(8).for_each(|entry| prefetch(entry));
            }
            ranks
                .get_row(index)
                .iter()
                .for_each(|entry| bitmap[entry.feature as usize / 64] |= 1 << (entry.feature % 64));
        }
        features.clear();
        reserve_or_unwind(features, bitmap.iter().map(|word| word.count_ones() as usize).sum());
        self.first_slots.resize(bitmap.len(), 0);
        for (word_index, mut word) in bitmap.iter().copied().enumerate().filter(|&(_, word)| word != 0) {
            self.first_slots[word_index] = features.len() as u32;
            while word != 0 {
                features.push(64 * word_index as u32 + word.trailing_zeros());
                word &= word - 1;
            }
        }
        self.is_sorted.clear();
        self.is_sorted.resize(features.len(), false);
        self.offsets.reset(features.len());
        let (bitmap, first_slots) = (&bitmap[..], &self.first_slots[..]);
        for &index in indices {
            for entry in ranks.get_row(index) {
                self.offsets.count_entry(find_slot(bitmap, first_slots, entry.feature));
            }
        }
        (self.range, self.entry_count) = (start..start + indices.len(), self.offsets.finish_counting());
        let entries = ensure_padded_len(&mut self.entries, self.entry_count);
        for &index in indices {
            for entry in ranks.get_row(index) {
                let position = self.offsets.allocate_entry(find_slot(bitmap, first_slots, entry.feature));
                entries[position] = ColumnEntry::new(entry.rank, index as u32);
            }
        }
    }

    /// The entries of one of `stored_features`, ascending by rank.
    #[inline(always)]
    pub fn sort_column(&mut self, feature: u32) -> &[ColumnEntry] {
        let slot = find_slot(&self.stored_features.bitmap, &self.first_slots, feature);
        let entries = &mut self.entries[self.offsets.get_range(slot)];
        if entries.len() > 1 && !std::mem::replace(&mut self.is_sorted[slot], true) {
            entries.sort_unstable();
        }
        entries
    }
}

#[inline(always)]
fn find_slot(bitmap: &[u64], first_slots: &[u32], feature: u32) -> usize {
    let word_index = feature as usize / 64;
    (first_slots[word_index] + (bitmap[word_index] & ((1 << (feature % 64)) - 1)).count_ones()) as usize
}
