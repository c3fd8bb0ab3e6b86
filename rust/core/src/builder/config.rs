//! The configuration that is constant while one tree is built.

use super::dataset_options::AccessPattern;
use super::params::TreeParams;
use super::sample_weights::SampleWeights;
use crate::criterion::TIE_TOLERANCE;
use crate::data::RankedDataset;
use crate::parallel::ExecutionContext;
use crate::splitter::{RankSource, SearchStrategy, SplitConfig, SplitterKind, TwoClassSearch};

/// A subtree cache should stay in the L2 cache.
const MAX_SUBTREE_CACHE_BYTES: usize = 700_000;
/// A smaller subtree has too few levels to amortize a copy.
pub(super) const MIN_CACHED_SAMPLES: usize = 32;

/// Sorting a feature takes about this many times as long as partitioning its sorted list.
const SORT_TO_PARTITION_RATIO: usize = 5;
/// The bytes that a thread's sorted lists may take even on a small dataset.
const MIN_PRESORT_BUDGET: usize = 16 << 20;

#[derive(Clone, Copy)]
pub(crate) struct TreeConfig<'a, C> {
    pub dataset: &'a RankedDataset<'a>,
    pub criterion: C,
    pub params: &'a TreeParams,
    pub weights: &'a SampleWeights,
    /// The features that the tree may use, ascending.
    pub features: &'a [u32],
    /// The number of `features` that each node samples; `None` for all, in order.
    pub max_features: Option<usize>,
    /// By sample index, a number that ascends in training order.
    pub training_order: &'a [u32],
    pub seed: i64,
    /// Whether to record the samples of each leaf that has other targets than its value.
    pub records_leaf_samples: bool,
    pub context: &'a ExecutionContext<'a>,
    /// The number of threads reserved for this tree.
    pub thread_count: usize,
}

impl<C> TreeConfig<'_, C> {
    pub(super) fn get_features_per_split(&self) -> usize {
        self.max_features.unwrap_or(self.features.len())
    }

    pub(super) fn allows_two_class_search(&self, split_config: &SplitConfig) -> bool {
        self.params.splitter == SplitterKind::Best
            && self.dataset.sparse_ranks.is_none()
            && TwoClassSearch::supports_config(split_config)
    }

    /// The largest subtree whose sorted lists fit the budget, or 0 if sorting in each node is faster.
    fn get_max_presorted_samples(&self, budget: usize) -> usize {
        let is_faster = self.features.len() <= SORT_TO_PARTITION_RATIO * self.get_features_per_split();
        let max_samples = budget.max(MIN_PRESORT_BUDGET) / (8 * self.features.len());
        let is_allowed = self.params.strategy == SearchStrategy::Auto && self.dataset.sparse_ranks.is_none();
        if is_faster && is_allowed { max_samples } else { 0 }
    }

    /// The largest subtree to copy into a cache of at most `max_bytes`, or 0 if a cache is not faster.
    fn get_max_cached_samples(&self, max_bytes: usize) -> usize {
        let (dataset, features_per_tree) = (self.dataset, self.features.len());
        let pattern =
            AccessPattern { tree_count: 1, features_per_tree, features_per_split: self.get_features_per_split() };
        let is_faster = dataset.ranks.get_max_batch_gather_samples() > 0
            && dataset.non_mode_bitmap.is_none()
            && pattern.reads_entire_rows(self.params);
        let max_samples =
            (MAX_SUBTREE_CACHE_BYTES.min(max_bytes) / (4 * features_per_tree)).min(dataset.ranks.sample_count() / 8);
        if is_faster && max_samples >= 8 * MIN_CACHED_SAMPLES { max_samples } else { 0 }
    }
}

/// A [`TreeConfig`] with the limits derived from it and from the tree's total weight.
#[derive(Clone, Copy)]
pub(super) struct BuildContext<'a, C> {
    pub config: TreeConfig<'a, C>,
    pub split_config: SplitConfig<'a>,
    pub real_weights: Option<&'a [f64]>,
    /// Inside a subtree cache, the dataset's sample index for each index.
    pub dataset_indices: Option<&'a [i32]>,
    /// A subtree is copied into a cache once it has at most this many samples.
    pub max_cached_samples: usize,
    pub allows_two_class_search: bool,
    pub min_samples_split: usize,
    pub max_depth: usize,
    /// The minimum decrease in cost.
    pub min_gain: f64,
}

impl<'a, C> BuildContext<'a, C> {
    pub fn new(config: TreeConfig<'a, C>, total_weight: f64) -> Self {
        let TreeConfig { dataset, params, context, .. } = config;
        let budget = dataset.get_scratch_budget(context.thread_count());
        let max_cached_samples = config.get_max_cached_samples(budget / 2);
        let min_samples_leaf = params.min_samples_leaf.min(dataset.ranks.sample_count());
        let split_config = SplitConfig {
            ranks: RankSource {
                columns: dataset.ranks.get_columns(),
                store: &dataset.ranks,
                max_batch_gather_samples: dataset.ranks.get_max_batch_gather_samples(),
                read_ahead_len: budget / 4 - max_cached_samples * config.features.len(),
                max_prefetch_samples: dataset.get_max_prefetch_samples(),
            },
            values: &dataset.values,
            features: config.features,
            strategy: params.strategy,
            max_presorted_samples: config.get_max_presorted_samples(budget),
            monotonic_cst: &params.monotonic_cst,
            min_samples_leaf,
            min_weight_leaf: params.min_weight_fraction_leaf * total_weight * (1.0 - TIE_TOLERANCE),
            needs_cost: params.min_impurity_decrease > 0.0 || params.max_leaf_nodes.is_some(),
            context,
        };
        Self {
            split_config,
            real_weights: config.weights.get_real_weights(),
            dataset_indices: None,
            max_cached_samples,
            allows_two_class_search: config.allows_two_class_search(&split_config),
            min_samples_split: params.min_samples_split.max(2 * min_samples_leaf),
            max_depth: params.max_depth.unwrap_or(usize::MAX),
            min_gain: params.min_impurity_decrease * total_weight,
            config,
        }
    }
}
