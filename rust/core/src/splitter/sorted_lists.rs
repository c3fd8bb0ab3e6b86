//! A node's samples in the order of each feature: sorted once for a subtree, and then partitioned stably.

use std::ops::Range;

use super::config::SplitConfig;
use super::rank_sequence::RankSorter;
use crate::data::SampleIndices;
use crate::simd::{Simd, ensure_padded_len};

const NO_LIST: u32 = u32::MAX;
const LEFT_FLAG: u32 = 1 << 31;

/// A sample's key in the upper half, and its position in its node in the lower half.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Entry(u64);

impl Entry {
    #[inline(always)]
    pub fn new(key: u32, position: usize) -> Self {
        Self(u64::from(key) << 32 | position as u64)
    }

    #[inline(always)]
    pub fn get_key(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub fn get_position(self) -> usize {
        self.0 as u32 as usize
    }
}

/// One list for each of some features. A node has the same range in each list as in the builder's stack.
#[derive(Default)]
pub(super) struct SortedLists {
    /// A smaller node has no lists.
    pub min_samples: usize,
    entries: Vec<Entry>,
    /// The stack range of the subtree that the lists hold.
    subtree: Range<usize>,
    /// By feature; `NO_LIST` if it has none.
    list_indices: Vec<u32>,
    list_count: usize,
    /// The current node's range in each list; empty if it has none.
    node: Range<usize>,
    /// By position, the position in the child, with `LEFT_FLAG` for the left child.
    child_positions: Vec<u32>,
    left_entries: Vec<Entry>,
}

impl SortedLists {
    pub fn clear(&mut self) {
        self.subtree = 0..0;
    }

    /// Selects the node with this stack range. Returns false if it is large enough to need lists but has none.
    #[inline(always)]
    pub fn select_node(&mut self, range: Range<usize>) -> bool {
        let is_covered = self.subtree.start <= range.start && range.end <= self.subtree.end;
        let needs_lists = range.len() >= self.min_samples;
        self.node = if is_covered && needs_lists {
            range.start - self.subtree.start..range.end - self.subtree.start
        } else {
            0..0
        };
        is_covered || !needs_lists
    }

    /// Replaces the lists by those of the node that starts at `start`, and selects it.
    #[inline(always)]
    pub fn load_subtree<S: Simd>(
        &mut self,
        simd: S,
        sorter: &mut RankSorter,
        config: &SplitConfig,
        features: impl Iterator<Item = u32> + Clone,
        start: usize,
        indices: SampleIndices,
    ) {
        let (len, list_count) = (indices.as_slice().len(), features.clone().count());
        let lists = ensure_padded_len(&mut self.entries, len * list_count).chunks_mut(len);
        let list_indices = ensure_padded_len(&mut self.list_indices, config.ranks.columns.len());
        list_indices.fill(NO_LIST);
        for ((feature, list), list_index) in features.zip(lists).zip(0..) {
            list_indices[feature as usize] = list_index;
            sorter.load_ranks(simd, config.get_column(feature), indices);
            sorter.sort_entries(simd, list);
        }
        (self.subtree, self.node, self.list_count) = (start..start + len, 0..len, list_count);
    }

    /// The positions of a feature that is constant in the node are unspecified.
    #[inline(always)]
    pub fn get_entries(&self, feature: u32) -> Option<&[Entry]> {
        if self.node.is_empty() || self.list_indices[feature as usize] == NO_LIST {
            return None;
        }
        Some(&self.entries[self.list_indices[feature as usize] as usize * self.subtree.len()..][self.node.clone()])
    }

    /// Moves the samples whose key is at most `split_key` behind the others, as the builder does.
    #[inline(always)]
    pub fn partition_node(&mut self, keys: &[i32], split_key: i32) {
        if self.node.len() > self.min_samples && self.list_count > 0 {
            self.partition_lists(&keys[..self.node.len()], split_key);
        }
    }

    #[inline(never)]
    fn partition_lists(&mut self, keys: &[i32], split_key: i32) {
        let len = keys.len();
        let child_positions = &mut ensure_padded_len(&mut self.child_positions, len)[..len];
        let mut left_position = 0;
        for ((child_position, &key), position) in child_positions.iter_mut().zip(keys).zip(0..) {
            let is_left = key <= split_key;
            *child_position =
                std::hint::select_unpredictable(is_left, left_position | LEFT_FLAG, position - left_position);
            left_position += u32::from(is_left);
        }
        let left_count = left_position as usize;
        if left_count.max(len - left_count) < self.min_samples {
            return;
        }
        let left_entries = &mut ensure_padded_len(&mut self.left_entries, len)[..len];
        for list in self.entries.chunks_mut(self.subtree.len()).take(self.list_count) {
            let list = &mut list[self.node.clone()];
            if list[0].get_key() != list[len - 1].get_key() {
                partition_list(list, child_positions, left_entries);
                list[len - left_count..].copy_from_slice(&left_entries[..left_count]);
            }
        }
    }
}

/// Compacts the right child in place, and writes the left child to `left_entries`.
#[inline(never)]
fn partition_list(list: &mut [Entry], child_positions: &[u32], left_entries: &mut [Entry]) {
    let (left_entries, mut left_len) = (&mut left_entries[..list.len()], 0);
    for index in 0..list.len() {
        let child_position = child_positions[list[index].get_position()];
        let entry = Entry::new(list[index].get_key(), (child_position & !LEFT_FLAG) as usize);
        // SAFETY: `left_len <= index`, and both slices are longer than `index`.
        unsafe {
            *left_entries.get_unchecked_mut(left_len) = entry;
            *list.get_unchecked_mut(index - left_len) = entry;
        }
        left_len += (child_position >> 31) as usize;
    }
}
