//! Choosing the dataset's representation from how a fit will read it.

use super::params::TreeParams;
use crate::data::{DatasetOptions, MatrixView};
use crate::splitter::SplitterKind;

/// With fewer samples, the ranks stay in cache without a row-major copy.
const MIN_ROW_MAJOR_SAMPLES: usize = 150_000;

/// A sparse matrix is ranked like a dense one if it has at most this many values per stored one. The random
/// splitter's dense copy takes eight bytes per value, and ranks take about two.
const MAX_DENSE_RANK_RATIO: usize = 8;
const MAX_DENSE_VALUE_RATIO: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct AccessPattern {
    pub tree_count: usize,
    /// The number of features that one tree may use.
    pub features_per_tree: usize,
    pub features_per_split: usize,
}

impl AccessPattern {
    /// Whether a tree reads most features of each sample.
    pub(super) fn reads_entire_rows(self, params: &TreeParams) -> bool {
        let is_deep = params.max_leaf_nodes.is_none() && params.max_depth.is_none_or(|depth| depth > 12);
        is_deep && self.features_per_tree <= 12 * self.features_per_split
    }

    pub fn choose_dataset_options(
        self,
        params: &TreeParams,
        sample_count: usize,
        matrix: &MatrixView,
    ) -> DatasetOptions {
        let (feature_count, stores_values) = (matrix.feature_count(), params.splitter == SplitterKind::Random);
        let max_dense_ratio = if stores_values { MAX_DENSE_VALUE_RATIO } else { MAX_DENSE_RANK_RATIO };
        let is_sparse = matrix.count_stored_values() * max_dense_ratio < matrix.row_count() * feature_count;
        if stores_values || is_sparse {
            return DatasetOptions { stores_values, is_sparse, ..DatasetOptions::default() };
        }
        DatasetOptions {
            stores_values,
            is_sparse,
            // Sorting is amortized once the trees together read each value more than 1.5 times per level.
            reads_float32_in_place: 2 * self.tree_count * self.features_per_split <= 3 * feature_count,
            // A node that evaluates all features already passes the constant ones to its children.
            uses_non_mode_bitmap: self.features_per_split < self.features_per_tree,
            uses_row_major_copy: self.tree_count > 1
                && sample_count > MIN_ROW_MAJOR_SAMPLES
                && self.reads_entire_rows(params),
        }
    }
}
