//! The interface between the tree builder and a criterion.

use super::task_statistics::TaskStatistics;
use crate::data::SampleIndices;
use crate::model::{LeafOutput, Node};
use crate::simd::Simd;

/// Costs or weights within this relative distance of the best are tied.
pub(crate) const TIE_TOLERANCE: f64 = 1e-12;

/// The range of a node's first output that keeps the tree monotonic.
#[derive(Debug, Clone, Copy)]
pub(crate) struct OutputBounds {
    pub lower: f64,
    pub upper: f64,
}

impl OutputBounds {
    pub const UNBOUNDED: Self = Self { lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    #[inline(always)]
    pub fn clip_value(self, value: f64) -> f64 {
        value.max(self.lower).min(self.upper)
    }

    /// The bounds of the left and the right child of a split whose constraint has this direction.
    #[inline(always)]
    pub fn split_at(self, middle_value: f64, direction: i8) -> [Self; 2] {
        let (below, above) = (Self { upper: middle_value, ..self }, Self { lower: middle_value, ..self });
        if direction > 0 { [below, above] } else { [above, below] }
    }
}

/// The samples of one node, in ascending index order. `counts` and `groups` are padded.
#[derive(Clone, Copy)]
pub(crate) struct NodeSamples<'a> {
    pub indices: SampleIndices<'a>,
    /// Each sample's bootstrap count, times its weight if weights are integers.
    pub counts: &'a [i32],
    /// Each sample's index into [`Criterion::get_group_ends`].
    pub groups: &'a [i32],
    /// By index, the factor on `counts` if weights are not integers.
    pub real_weights: Option<&'a [f64]>,
    /// Inside a subtree cache, the dataset's sample index for each index.
    pub dataset_indices: Option<&'a [i32]>,
    /// By the dataset's sample index, a number that ascends in training order.
    pub training_order: &'a [u32],
    pub bounds: OutputBounds,
}

impl NodeSamples<'_> {
    /// Converts an element of `indices` to the dataset's sample index.
    #[inline(always)]
    pub fn get_dataset_index(&self, index: i32) -> usize {
        map_to_dataset_index(self.dataset_indices, index)
    }
}

#[inline(always)]
pub(crate) fn map_to_dataset_index(dataset_indices: Option<&[i32]>, index: i32) -> usize {
    dataset_indices.map_or(index, |indices| indices[index as usize]) as usize
}

/// Defines a node's statistics, and the cost and leaf that follow from them. It borrows the targets.
pub(crate) trait Criterion: Copy + Sync {
    /// One thread's buffers behind [`Self::Statistics`].
    type Scratch: Default + Send;
    type Statistics<'a>: Sync;

    /// Whether a tree stores its features' gains, because they do not follow from its leaves.
    const RECORDS_GAINS: bool = false;

    /// Whether a leaf's outputs are predictions, instead of class probabilities.
    fn is_regressor(&self) -> bool {
        false
    }

    /// By sample index, if the cost is the squared error of one ascending target.
    fn get_squared_error_targets(&self) -> Option<&[f64]> {
        None
    }

    /// The length of a leaf's output vector.
    fn output_count(&self) -> usize;

    /// Divides the sample indices into consecutive groups, which stay contiguous in every node.
    /// Classification has one group for each class; a criterion that needs no order has a single group.
    fn get_group_ends(&self) -> &[u32];

    fn compute_statistics<'a, S: Simd>(
        &self,
        simd: S,
        samples: &NodeSamples<'a>,
        scratch: &'a mut Self::Scratch,
    ) -> Self::Statistics<'a>;

    /// Lets sparse features be screened. Without it, the splitter evaluates every sampled feature.
    fn get_task_statistics<'a>(_node: &'a Self::Statistics<'_>) -> Option<TaskStatistics<'a>> {
        None
    }

    /// A pure node is never split.
    fn is_pure(&self, node: &Self::Statistics<'_>) -> bool;

    /// The node's cost in float64.
    fn compute_cost(&self, node: &Self::Statistics<'_>) -> f64;

    /// Converts a cost per unit of weight to the units of the targets. Used only if [`Self::RECORDS_GAINS`].
    fn convert_to_impurity(&self, mean_cost: f64) -> f64 {
        mean_cost
    }

    /// Whether a split's value is not the weighted mean of its children's.
    fn has_median_values(&self) -> bool {
        false
    }

    /// Writes the node's value for each output. Used only if [`Self::RECORDS_GAINS`].
    fn write_values(&self, _node: &Self::Statistics<'_>, _values: &mut [f64]) {}

    /// Returns the node as a leaf, whose outputs are appended to `leaf_outputs`.
    fn make_leaf(&self, node: &Self::Statistics<'_>, samples: &NodeSamples, leaf_outputs: &mut Vec<LeafOutput>)
    -> Node;
}
