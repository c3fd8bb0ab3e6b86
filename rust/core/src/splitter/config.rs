//! The settings of the split search, which are fixed for one tree.

use crate::data::{RankStore, RankedColumn, SampleValues};
use crate::parallel::ExecutionContext;

/// With more classes in a node, one feature can take seconds, so the interrupt flag is checked within it.
pub(super) const CLASSES_PER_INTERRUPT_CHECK: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SplitterKind {
    /// Every threshold is a candidate.
    Best,
    /// Each feature has one random threshold, as in extremely randomized trees.
    Random,
}

/// How splits are filtered. Every strategy gives the same tree; tests force each in turn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SearchStrategy {
    /// The cheapest for each node and feature.
    #[default]
    Auto,
    /// Compare every sample with every split key.
    BruteForce,
    /// Sum the class weights for each key.
    Histogram,
    /// Sum the class weights in a few bins, and refine the bins that could hold the best split.
    BranchAndBound,
}

/// Where a node's ranks are read from.
#[derive(Clone, Copy)]
pub(crate) struct RankSource<'a> {
    /// The columns of `store`, or of a subtree cache.
    pub columns: &'a [RankedColumn],
    pub store: &'a RankStore<'a>,
    /// A node of up to this many samples gathers several features at a time from `store`.
    pub max_batch_gather_samples: usize,
    /// The maximum number of ranks gathered ahead of their use.
    pub read_ahead_len: usize,
    /// Any other node of up to this many samples prefetches its next feature.
    pub max_prefetch_samples: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct SplitConfig<'a> {
    pub ranks: RankSource<'a>,
    pub values: &'a SampleValues,
    /// The features that the tree may use.
    pub features: &'a [u32],
    pub strategy: SearchStrategy,
    /// A node of up to this many samples sorts all `features` once for its entire subtree.
    pub max_presorted_samples: usize,
    /// By feature; empty if there are no constraints.
    pub monotonic_cst: &'a [i8],
    pub min_samples_leaf: usize,
    /// The minimum exact weight of a child, already reduced by the tie tolerance.
    pub min_weight_leaf: f64,
    /// Whether [`super::SplitRecord::cost`] is needed.
    pub needs_cost: bool,
    pub context: &'a ExecutionContext<'a>,
}

impl SplitConfig<'_> {
    #[inline(always)]
    pub fn get_column(&self, feature: u32) -> &RankedColumn {
        &self.ranks.columns[feature as usize]
    }

    /// The feature's monotonic constraint: -1, 0 or 1.
    #[inline(always)]
    pub fn get_direction(&self, feature: u32) -> i8 {
        self.monotonic_cst.get(feature as usize).copied().unwrap_or(0)
    }

    /// Takes the smaller sample count of a split's children, and their weights.
    #[inline(always)]
    pub(super) fn allows_children(&self, min_count: usize, weights: [f64; 2]) -> bool {
        (min_count >= self.min_samples_leaf)
            & (weights[0] >= self.min_weight_leaf)
            & (weights[1] >= self.min_weight_leaf)
    }

    #[cold]
    pub(super) fn is_interrupted(&self) -> bool {
        self.context.check_interrupt().is_err()
    }
}
