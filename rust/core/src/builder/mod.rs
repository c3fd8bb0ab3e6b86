//! Building a tree, for any criterion and splitter, on one thread or several.
//!
//! A node's sampled features depend only on its own seed, so every order of building gives the same tree.

mod best_first;
mod config;
mod dataset_options;
mod depth_first;
mod feature_sampler;
mod feature_search;
mod float32_collisions;
mod newton;
mod node_recorder;
mod parallel;
mod params;
mod partial_tree;
mod partitioner;
mod pruning;
mod sample_weights;
mod split_gains;
mod subtree_cache;
#[cfg(test)]
mod tests;
mod threshold;
mod tree_builder;
mod workspace;

pub(crate) use config::TreeConfig;
pub(crate) use dataset_options::AccessPattern;
pub(crate) use newton::{BoostedTree, NewtonBuilder, NewtonConfig, RowPartition};
pub use params::TreeParams;
pub(crate) use sample_weights::SampleWeights;
pub(crate) use tree_builder::TreeBuilder;
