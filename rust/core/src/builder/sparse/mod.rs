//! Feature sampling on a sparse dataset, in time that follows the node's stored values.
//!
//! The sampled features are screened from their entries alone. Only the few that can have the best split reach the
//! splitter, which evaluates them as it would dense ones, so the tree is that of the dense matrix.

mod candidate_features;
mod feature_selector;
mod node_columns;
mod shuffle;
mod subtree_index;

pub(super) use feature_selector::{SparseFeatureSelector, SparseNode};
