//! Building one tree after another with the same buffers.

use super::best_first::build_best_first;
use super::config::{BuildContext, TreeConfig};
use super::depth_first::build_depth_first;
use super::feature_sampler::ConstantFeatureSet;
use super::parallel::build_in_parallel;
use super::sample_weights::SampleWeights;
use super::workspace::{FrontierRecord, StackRecord, Workspace};
use crate::Result;
use crate::criterion::{Criterion, OutputBounds};
use crate::memory::{catch_allocation_failure, try_resize};
use crate::model::{LeafSamples, Tree};
use crate::simd::{PADDING, dispatch};
use crate::splitter::Splitter;
use crate::sum::CompensatedSum;

pub(crate) struct TreeBuilder<C: Criterion, P> {
    workspace: Workspace<C, P>,
}

impl<C: Criterion, P: Default> Default for TreeBuilder<C, P> {
    fn default() -> Self {
        Self { workspace: Workspace::default() }
    }
}

impl<C: Criterion, P: Splitter<C>> TreeBuilder<C, P> {
    /// `counts` has each sample's bootstrap count, and is overwritten.
    pub fn build_tree(&mut self, config: TreeConfig<C>, counts: &mut [i32]) -> Result<Tree> {
        catch_allocation_failure(|| {
            let total_weight = self.load_samples(&config, counts);
            self.build_nodes(config, total_weight)?;
            self.workspace.tree.finish_tree(&config, total_weight)
        })
    }

    /// Of the last tree; see [`TreeConfig::records_leaf_samples`].
    pub fn get_leaf_samples(&self) -> &LeafSamples {
        &self.workspace.tree.leaf_samples
    }

    /// Builds one tree on all samples, and frees each buffer as early as possible.
    pub fn build_single_tree(config: TreeConfig<C>) -> Result<Tree> {
        catch_allocation_failure(|| {
            let (mut builder, mut counts, sample_count) =
                (Self::default(), Vec::new(), config.dataset.ranks.sample_count());
            // With the capacity of a search buffer, its memory can be reused for one.
            try_resize(&mut counts, (sample_count + PADDING) * 9 / 8, 1)?;
            let total_weight = builder.load_samples(&config, &mut counts[..sample_count]);
            drop(counts);
            builder.build_nodes(config, total_weight)?;
            let mut tree = std::mem::take(&mut builder.workspace.tree);
            drop(builder);
            tree.finish_tree(&config, total_weight)
        })
    }

    /// Returns the total weight.
    fn load_samples(&mut self, config: &TreeConfig<C>, counts: &mut [i32]) -> f64 {
        if let SampleWeights::Integer(weights) = config.weights {
            counts.iter_mut().zip(weights).for_each(|(count, weight)| *count *= weight);
        }
        let (partitioner, group_ends) = (&mut self.workspace.partitioner, config.criterion.get_group_ends());
        dispatch!(config.context.isa.0, simd => partitioner.load_samples(simd, counts, group_ends));
        match config.weights.get_real_weights() {
            None => f64::from(counts.iter().sum::<i32>()),
            Some(weights) => {
                CompensatedSum::sum_terms(counts.iter().zip(weights).map(|(&count, weight)| f64::from(count) * weight))
            }
        }
    }

    fn build_nodes(&mut self, mut config: TreeConfig<C>, total_weight: f64) -> Result<()> {
        let (workspace, context) = (&mut self.workspace, config.context);
        let sample_count = workspace.partitioner.len();
        config.thread_count =
            config.thread_count.min(context.choose_thread_count(sample_count * config.get_features_per_split() * 8));
        workspace.tree.reset();
        workspace.tree.is_depth_first = config.thread_count == 1 && config.params.max_leaf_nodes.is_none();
        workspace.search.begin_tree(&config);
        let build = &BuildContext::new(config, total_weight);
        // A sparse dataset finds constant features from their entries.
        let dense_feature_count =
            if config.dataset.sparse_ranks.is_some() { 0 } else { config.dataset.ranks.feature_count() };
        let constant_features = ConstantFeatureSet::new_empty(dense_feature_count);
        let node = StackRecord {
            node_index: 0,
            start: 0,
            depth: 0,
            seed: config.seed,
            bounds: OutputBounds::UNBOUNDED,
            constant_features,
        };
        match config.params.max_leaf_nodes {
            Some(max_leaf_count) => {
                build_best_first(workspace, build, FrontierRecord { node, end: sample_count }, max_leaf_count)
            }
            None if config.thread_count > 1 => {
                build_in_parallel(workspace, build, FrontierRecord { node, end: sample_count })
            }
            None => dispatch!(context.isa.0, simd => build_depth_first(simd, workspace, build, node)),
        }?;
        // An interrupted search may have returned an arbitrary split.
        context.check_interrupt()
    }
}
