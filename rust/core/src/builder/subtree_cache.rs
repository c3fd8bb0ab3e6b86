//! A compact copy of one subtree's ranks.
//!
//! Deep in a large dataset a node's samples are far apart, and each costs a cache miss at every level. Copied
//! together once, they stay in cache for the entire subtree.

use super::config::BuildContext;
use super::partitioner::Partitioner;
use crate::data::RankedColumn;
use crate::simd::Simd;

#[derive(Default)]
pub(super) struct SubtreeCache {
    /// The dataset's sample index for each index of the cache.
    dataset_indices: Vec<i32>,
    /// By feature.
    columns: Vec<RankedColumn>,
    real_weights: Vec<f64>,
}

impl SubtreeCache {
    /// Copies and renumbers the top node's samples, and returns the context that reads from the copy.
    #[inline(always)]
    pub fn load_subtree<'a, S: Simd, C: Copy>(
        &'a mut self,
        simd: S,
        build: &BuildContext<'a, C>,
        partitioner: &mut Partitioner,
        start: usize,
    ) -> BuildContext<'a, C> {
        let (features, store) = (build.config.features, &build.config.dataset.ranks);
        partitioner.renumber_samples(start, &mut self.dataset_indices);
        let indices = &self.dataset_indices[..];
        self.columns.resize_with(store.feature_count(), Default::default);
        let (mut copies, mut outputs) = (self.columns.iter_mut().zip(0..), Vec::with_capacity(features.len()));
        for &feature in features {
            let (copy, _) = copies.find(|&(_, index)| index == feature).expect("the tree's features are ascending");
            outputs.push(copy.resize_as_copy_of(&store.get_columns()[feature as usize], indices.len()));
        }
        store.gather_batch(simd, features, indices, &mut outputs);
        let mut cached = *build;
        if let Some(weights) = build.real_weights {
            self.real_weights.clear();
            self.real_weights.extend(indices.iter().map(|&index| weights[index as usize]));
            cached.real_weights = Some(&self.real_weights);
        }
        cached.split_config.ranks.columns = &self.columns;
        cached.split_config.ranks.max_batch_gather_samples = 0;
        cached.allows_two_class_search = build.config.allows_two_class_search(&cached.split_config);
        cached.dataset_indices = Some(indices);
        cached
    }
}
