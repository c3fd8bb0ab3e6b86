//! The interface between the tree builder and a split search.

use super::config::SplitConfig;
use crate::Result;
use crate::criterion::Criterion;
use crate::simd::Simd;

/// What the builder knows about a node, besides its statistics.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct NodeInfo {
    /// The start of the node's range in the builder's stack. Its right child will start there too.
    pub start: usize,
    pub seed: i64,
    /// Whether the children are at the maximum depth.
    pub has_leaf_children: bool,
    /// The number of threads that evaluate the node's features.
    pub thread_count: usize,
}

/// A node's best split. Samples whose key is at most `split_key` go left.
pub(crate) struct SplitRecord<'a> {
    pub feature: u32,
    /// A non-negative key for each of the node's samples; padded.
    pub keys: &'a [i32],
    pub split_key: i32,
    pub kind: SplitKind<'a>,
    pub missing_left: bool,
    /// The sum of the children's costs, if [`SplitConfig::needs_cost`] or [`Criterion::RECORDS_GAINS`].
    pub cost: f64,
    /// For a split with a monotonic constraint, the value that separates the children's bounds.
    pub middle_value: Option<f64>,
    /// A buffer that the splitter no longer needs, for the partition to reuse.
    pub scratch: &'a mut Vec<i32>,
}

pub(crate) enum SplitKind<'a> {
    /// A threshold between two adjacent values.
    Numerical,
    /// A given threshold, and the adjacent values.
    Threshold { threshold: f64, lower: f64, upper: f64 },
    /// Missing values against all others.
    IsMissing,
    /// The ranks of the categories that go left.
    Categorical(&'a [u32]),
}

/// Finds a node's best split, one feature at a time. It is one thread's state, reused from node to node.
///
/// `features` lists the node's sampled features in the order of sampling, and a *draw index* is an index into it.
/// Of tied splits, that with the smallest draw index wins, in whatever order the features are evaluated.
pub(crate) trait Splitter<C: Criterion>: Default + Send {
    /// Called whenever the builder's stack is refilled.
    fn begin_tree(&mut self) {}

    fn begin_node(&mut self, node: &C::Statistics<'_>, info: NodeInfo, config: &SplitConfig);

    /// Evaluates `features[draw_index]`, and may read ahead in `features`. Returns false if it is constant.
    fn evaluate_feature<S: Simd>(
        &mut self,
        simd: S,
        node: &C::Statistics<'_>,
        config: &SplitConfig,
        features: &[u32],
        draw_index: usize,
    ) -> bool;

    /// Merges the results of a splitter that evaluated other features of the same node on another thread.
    fn merge_results(&mut self, other: &Self);

    /// Returns the best split of the evaluated features, if any satisfies the constraints.
    fn select_best_split<S: Simd>(
        &mut self,
        simd: S,
        node: &C::Statistics<'_>,
        config: &SplitConfig,
        features: &[u32],
    ) -> Result<Option<SplitRecord<'_>>>;

    /// The approximate time to evaluate one feature, in units of one sample.
    fn estimate_feature_work(node: &C::Statistics<'_>) -> usize;

    /// A splitter whose results are only merged into another's.
    fn new_worker() -> Self {
        Self::default()
    }

    /// Whether a split was found that no feature with a larger draw index can displace.
    fn has_perfect_split(&self) -> bool {
        false
    }

    /// Whether the feature is faster to evaluate once the others have lowered the best cost.
    fn should_evaluate_last(_node: &C::Statistics<'_>, _config: &SplitConfig, _feature: u32) -> bool {
        false
    }

    /// How many consecutive features one thread should evaluate to benefit from reading ahead.
    fn get_batch_size(_config: &SplitConfig, _sample_count: usize) -> usize {
        1
    }
}
