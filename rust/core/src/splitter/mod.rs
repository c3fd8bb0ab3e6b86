//! The search for a node's best split.
//!
//! A *key* is a small integer that orders a node's samples by one feature. A split sends the keys up to its
//! *split key* left. Its cost is the sum of its children's costs.
//!
//! For regression, [`PresortedSplitter`] scans each feature's samples in sorted order. [`RandomSplitter`] serves both
//! tasks.
//!
//! For classification, [`RankSplitter`] first filters the splits in float32, by whichever of `brute_force`,
//! `histogram` and `branch_and_bound` is cheapest. The filter's error is bounded, so every split that could win or tie
//! becomes a candidate. `exact` then evaluates the candidates in float64. The strategy therefore never changes a tree.

mod best_candidates;
mod branch_and_bound;
mod brute_force;
mod candidate_filter;
mod candidate_pruner;
mod candidates;
mod config;
mod constraints;
mod exact;
mod fixed_point_scan;
mod histogram;
mod key_range_buffer;
mod key_range_view;
mod newton;
mod node_ranks;
mod partition_scorer;
mod penalty;
mod presorted;
mod random;
mod rank_loader;
mod rank_sequence;
mod rank_splitter;
mod regression_orderings;
mod regression_scan;
mod running_median;
mod screen;
mod small_node_filter;
mod sorted_lists;
mod sorted_scan;
#[cfg(test)]
mod tests;
mod traits;
mod two_class_search;

pub(crate) use config::{RankSource, SplitConfig};
pub use config::{SearchStrategy, SplitterKind};
pub(crate) use newton::*;
pub(crate) use partition_scorer::PartitionScorer;
pub(crate) use presorted::PresortedSplitter;
pub(crate) use random::RandomSplitter;
pub(crate) use rank_splitter::RankSplitter;
pub(crate) use screen::{FeatureScreen, INVALID_SCORE, ScoreLimits, ScreenedNode, UNKNOWN_SCORE};
pub(crate) use small_node_filter::*;
pub(crate) use traits::{NodeInfo, SplitKind, SplitRecord, Splitter};
pub(crate) use two_class_search::TwoClassSearch;
