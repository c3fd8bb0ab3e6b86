//! The fitted tree as data: nodes, leaf values and distributions, node statistics and serialization.

mod distributions;
mod leaf_values;
mod node;
mod serialization;
mod statistics;
mod structure;
mod tree;
mod validation;

pub(crate) use distributions::{
    DistributionEncoder, DistributionEntry, LeafDistribution, LeafDistributions, LeafSamples, TargetTable,
};
pub(crate) use leaf_values::{LeafValues, MAX_DENSE_OUTPUTS};
pub use node::{IndexRange, LeafOutput, Node, SplitCondition, UnalignedF64};
pub use serialization::{NodeRecord, TrainingRecords};
pub use statistics::{OutputWeight, compute_node_weights, visit_node_outputs};
pub use structure::{FeatureGain, TreeStructure};
pub use tree::Tree;
