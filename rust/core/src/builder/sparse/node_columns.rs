//! A feature's entries in one node.
//!
//! They are filtered from the dataset's column, or from the index of an ancestor. Nothing is partitioned, so the
//! long, unbalanced paths of trees on sparse data do not move their entries at every level.

use super::subtree_index::SubtreeIndex;
use crate::data::{ColumnEntry, FeatureSet, SparseRanks};
use crate::memory::reserve_or_unwind;
use crate::simd::{Isa, dispatch, ensure_padded_len, prefetch};

/// An index has at most this fraction of the samples of the previous one, which bounds their total memory.
const INDEX_SIZE_RATIO: usize = 4;
/// Estimated times, in units of filtering one entry: to index an entry, and to visit a constant feature.
const INDEXING_WORK: usize = 10;
const CONSTANT_FEATURE_WORK: usize = 15;

#[derive(Default)]
pub(super) struct NodeColumns {
    /// By sample index, the identifier of its node. The larger child inherits its parent's identifier.
    node_ids: Vec<u32>,
    root_id: u32,
    current_id: u32,
    /// By identifier from `root_id`, the work that an index of the node would have saved.
    avoidable_work: Vec<usize>,
    sample_count: usize,
    /// The first `index_count` belong to nested subtrees that contain the node.
    indexes: Vec<SubtreeIndex>,
    index_count: usize,
    entries: Vec<ColumnEntry>,
}

impl NodeColumns {
    pub fn load_root(&mut self, ranks: &SparseRanks, indices: &[i32]) {
        // Identifiers are not reused, so those of an earlier tree need not be cleared.
        self.root_id += self.avoidable_work.len() as u32;
        if self.node_ids.len() != ranks.sample_count() || self.root_id > u32::MAX / 2 {
            self.node_ids.clear();
            reserve_or_unwind(&mut self.node_ids, ranks.sample_count());
            self.node_ids.resize(ranks.sample_count(), 0);
            self.root_id = 1;
        }
        self.avoidable_work.clear();
        self.index_count = 0;
        self.add_node(indices);
    }

    /// Moves these samples to a new node.
    pub fn add_node(&mut self, indices: &[i32]) {
        let (node_id, node_ids) = (self.root_id + self.avoidable_work.len() as u32, &mut self.node_ids[..]);
        indices.iter().for_each(|&index| node_ids[index as usize] = node_id);
        reserve_or_unwind(&mut self.avoidable_work, 1);
        self.avoidable_work.push(0);
    }

    /// Selects the node that starts at `start`. It is indexed once filtering has cost as much as indexing would.
    pub fn select_node(&mut self, ranks: &SparseRanks, start: usize, indices: &[i32], max_features: usize, isa: Isa) {
        (self.current_id, self.sample_count) = (self.node_ids[indices[0] as usize], indices.len());
        let contains_node = |index: &SubtreeIndex| index.range.contains(&start);
        self.index_count = self.indexes[..self.index_count].iter().take_while(|index| contains_node(index)).count();
        let (source_samples, source_entries) = self.indexes[..self.index_count]
            .last()
            .map_or((ranks.sample_count(), ranks.entry_count()), |index| (index.range.len(), index.entry_count));
        if indices.len() * INDEX_SIZE_RATIO > source_samples {
            return;
        }
        let entry_count = (source_entries as f64 * indices.len() as f64 / source_samples as f64) as usize + 1;
        let source_features = self.get_stored_features(ranks).features.len();
        let sampled_fraction = (max_features as f64 / entry_count.min(source_features) as f64).min(1.0);
        let expected_work = (source_entries + CONSTANT_FEATURE_WORK * source_features) as f64 * sampled_fraction;
        let avoidable_work = &mut self.avoidable_work[(self.current_id - self.root_id) as usize];
        if *avoidable_work + expected_work as usize >= INDEXING_WORK * entry_count + ranks.feature_count() / 64 {
            *avoidable_work = 0;
            self.indexes.resize_with(self.indexes.len().max(self.index_count + 1), SubtreeIndex::default);
            let index = &mut self.indexes[self.index_count];
            dispatch!(isa.0, simd => index.load_subtree(simd, ranks, start, indices));
            self.index_count += 1;
        }
    }

    /// A superset of the features that are not constant in the node.
    #[inline(always)]
    pub fn get_stored_features<'a>(&'a self, ranks: &'a SparseRanks) -> &'a FeatureSet {
        self.indexes[..self.index_count].last().map_or(&ranks.stored_features, |index| &index.stored_features)
    }

    pub fn prefetch_columns(&self, ranks: &SparseRanks, features: &[u32]) {
        if self.index_count == 0 {
            for &feature in features {
                ranks.get_column(feature).iter().step_by(8).take(3).for_each(|entry| prefetch(entry));
            }
        }
    }

    /// The entries of one of the stored features, ascending by rank; `None` if the feature is constant in the node.
    #[inline(always)]
    pub fn load_entries(&mut self, ranks: &SparseRanks, feature: u32) -> Option<&[ColumnEntry]> {
        let column = match self.indexes[..self.index_count].last_mut() {
            Some(index) => index.sort_column(feature),
            None => ranks.get_column(feature),
        };
        let (node_ids, node_id, mut len) = (&self.node_ids[..], self.current_id, 0);
        let entries = ensure_padded_len(&mut self.entries, column.len());
        for &entry in column {
            entries[len] = entry;
            len += usize::from(node_ids[entry.get_sample_index()] == node_id);
        }
        self.avoidable_work[(node_id - self.root_id) as usize] +=
            column.len() - len + CONSTANT_FEATURE_WORK * usize::from(len == 0);
        let is_constant =
            len == 0 || (len == self.sample_count && entries[0].get_rank() == entries[len - 1].get_rank());
        (!is_constant).then(|| &entries[..len])
    }
}
