//! Building a forest's trees, for any criterion and splitter.

use std::ops::Range;
use std::sync::Arc;

use super::bootstrap::{FeatureSampling, Sampler, SamplingParams};
use super::class_balance::SampleClasses;
use super::quantile::{DistributionSource, attach_leaf_distributions};
use crate::Result;
use crate::builder::{SampleWeights, TreeBuilder, TreeConfig, TreeParams};
use crate::criterion::Criterion;
use crate::data::{MatrixView, RankedDataset};
use crate::inference::FlatTree;
use crate::memory::{try_new_zeroed, try_resize};
use crate::parallel::ExecutionContext;
use crate::splitter::Splitter;

pub(super) struct ForestBuilder<'a, C> {
    pub matrix: &'a MatrixView<'a>,
    pub dataset: &'a RankedDataset<'a>,
    pub criterion: C,
    /// The sampler's `max_features` overrides `params.max_features`.
    pub params: &'a TreeParams,
    pub row_weights: Option<&'a [f64]>,
    pub sampler: &'a Sampler,
    /// The target of each sample, if the trees are to predict quantiles.
    pub quantile_targets: Option<Arc<[f64]>>,
    /// Present if each tree balances the classes of its own sample.
    pub balanced_classes: Option<SampleClasses>,
}

/// One tree's draws, by sample index.
#[derive(Default)]
struct DrawBuffers {
    counts: Vec<i32>,
    /// With per-tree feature sampling, the training order is the order of drawing.
    first_draw_indices: Vec<u32>,
}

impl<C: Criterion> ForestBuilder<'_, C> {
    pub fn build_trees<P: Splitter<C>>(
        &self,
        tree_indices: Range<usize>,
        context: &ExecutionContext,
    ) -> Result<Vec<FlatTree>> {
        let &Self { dataset, criterion, params, sampler, .. } = self;
        let SamplingParams { feature_count, draw_count, feature_sampling, max_features, .. } = sampler.params;
        let (row_indices, sample_count) = (dataset.ranks.get_row_indices(), dataset.ranks.sample_count());
        let sample_indices = map_population_to_samples(sampler, row_indices)?;
        let row_weights = self.row_weights.filter(|_| !sampler.params.has_weighted_bootstrap());
        let weights = &SampleWeights::new(row_weights, row_indices, draw_count.unwrap_or(sample_count))?;
        let weight_scale = weights.compute_scale(row_weights);
        let is_per_tree = feature_sampling == FeatureSampling::PerTree;
        let thread_count = context.choose_thread_count(tree_indices.len() * (sample_count * max_features * 10 + 2000));
        let threads_per_tree = if tree_indices.len() >= thread_count { 1 } else { thread_count };
        let source = self.quantile_targets.clone().map(|sorted_targets| DistributionSource {
            matrix: self.matrix,
            row_indices,
            sorted_targets,
            real_weights: weights.get_real_weights(),
        });

        let build_tree = |(builder, buffers): &mut (TreeBuilder<C, P>, DrawBuffers), tree_index| {
            let DrawBuffers { counts, first_draw_indices } = buffers;
            counts.clear();
            try_resize(counts, sample_count, 0)?;
            let feature_draw = if is_per_tree {
                first_draw_indices.clear();
                try_resize(first_draw_indices, sample_count, u32::MAX)?;
                let mut draw_index = 0;
                sampler.replay_draws(tree_index, |draw| {
                    let sample_index = sample_indices[draw] as usize;
                    counts[sample_index] += 1;
                    first_draw_indices[sample_index] = first_draw_indices[sample_index].min(draw_index);
                    draw_index += 1;
                })
            } else {
                sampler.replay_draws(tree_index, |draw| counts[sample_indices[draw] as usize] += 1)
            }?;
            let classes = self.balanced_classes.as_ref();
            let balanced =
                classes.map(|classes| classes.balance_weights(counts, row_weights, row_indices)).transpose()?;
            let (weights, weight_scale) =
                balanced.as_ref().map_or((weights, weight_scale), |(weights, scale)| (weights, *scale));
            let config = TreeConfig {
                dataset,
                criterion,
                params,
                weights,
                features: &feature_draw.features,
                max_features: (!is_per_tree && max_features < feature_count).then_some(max_features),
                training_order: if is_per_tree { first_draw_indices } else { row_indices },
                seed: feature_draw.root_seed,
                records_leaf_samples: source.is_some(),
                context,
                thread_count: threads_per_tree,
            };
            let mut tree = builder.build_tree(config, counts)?.with_weight_scale(weight_scale);
            if let Some(source) = &source {
                tree = attach_leaf_distributions(tree, builder.get_leaf_samples(), source)?;
            }
            context.increment_progress();
            FlatTree::new(tree)
        };
        context.try_map(thread_count / threads_per_tree, tree_indices, build_tree)
    }
}

/// The sample index of each element of the sampler's population.
fn map_population_to_samples(sampler: &Sampler, row_indices: &[u32]) -> Result<Vec<u32>> {
    let mut sample_indices = try_new_zeroed(sampler.params.row_count)?;
    row_indices.iter().zip(0u32..).for_each(|(&row, sample_index)| sample_indices[row as usize] = sample_index);
    sampler.iter_population().enumerate().for_each(|(index, row)| sample_indices[index] = sample_indices[row]);
    Ok(sample_indices)
}
