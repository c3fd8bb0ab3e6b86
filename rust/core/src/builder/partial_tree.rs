//! A tree under construction.

use super::config::TreeConfig;
use super::float32_collisions::Float32Collisions;
use super::node_recorder::NodeRecorder;
use super::pruning::{PruningCandidate, prune_nodes};
use super::split_gains::sum_gains_by_feature;
use super::threshold::{compute_midpoint, count_display_decimals};
use crate::Result;
use crate::criterion::Criterion;
use crate::data::RankStore;
use crate::memory::try_reserve;
use crate::model::{IndexRange, LeafSamples, Node, SplitCondition, Tree, TreeStructure};
use crate::simd::reserve_padded_len;

/// A numerical split whose threshold has not been looked up.
#[derive(Clone, Copy)]
pub(super) struct PendingThreshold {
    pub node_index: u32,
    /// The dataset's sample indices of the values on either side of the threshold.
    pub boundary_indices: [u32; 2],
}

#[derive(Default)]
pub(super) struct PartialTree {
    pub structure: TreeStructure,
    pub pending_thresholds: Vec<PendingThreshold>,
    /// Empty unless `ccp_alpha` is positive.
    pub pruning_candidates: Vec<PruningCandidate>,
    /// By node index. Empty unless [`Criterion::RECORDS_GAINS`].
    pub gains: Vec<f64>,
    pub leaf_samples: LeafSamples,
    pub recorder: NodeRecorder,
    pub float32_collisions: Float32Collisions,
    /// Whether the nodes were added depth first, the left child before the right.
    pub is_depth_first: bool,
}

impl PartialTree {
    pub fn reset(&mut self) {
        self.structure.reset();
        self.pending_thresholds.clear();
        self.pruning_candidates.clear();
        self.gains.clear();
        self.float32_collisions.clear();
        self.leaf_samples.indices.clear();
        self.leaf_samples.counts.clear();
        self.leaf_samples.group_ends.clear();
    }

    /// Adds a group of samples that reach the same leaf.
    pub fn record_leaf_samples(&mut self, [indices, counts]: [&[i32]; 2]) {
        let samples = &mut self.leaf_samples;
        IndexRange::append(&mut samples.indices, indices.iter().copied());
        IndexRange::append(&mut samples.counts, counts.iter().copied());
        IndexRange::append(&mut samples.group_ends, [samples.indices.len() as u32]);
    }

    #[inline(always)]
    pub fn record_gain(&mut self, node_index: u32, gain: f64) {
        reserve_padded_len(&mut self.gains, node_index as usize, 2 * node_index as usize)[node_index as usize] = gain;
    }

    pub fn finish_tree<C: Criterion>(&mut self, config: &TreeConfig<C>, total_weight: f64) -> Result<Tree> {
        let (ranks, params) = (&config.dataset.ranks, config.params);
        self.resolve_thresholds(ranks);
        if params.ccp_alpha > 0.0 {
            prune_nodes(&mut self.structure.nodes, &mut self.pruning_candidates, params.ccp_alpha * total_weight)?;
        }
        // These parameters produce unreachable nodes or unused leaf outputs.
        let is_compact = self.is_depth_first && params.ccp_alpha == 0.0 && params.min_impurity_decrease == 0.0;
        let mut structure =
            if is_compact { self.structure.try_clone() } else { self.structure.to_depth_first_order() }?;
        let has_mean_leaves = config.criterion.get_squared_error_targets().is_some() && params.monotonic_cst.is_empty();
        if C::RECORDS_GAINS && !has_mean_leaves {
            structure.feature_gains =
                Some(sum_gains_by_feature(&self.structure.nodes, &self.gains, ranks.feature_count())?);
        }
        let make_tree = if config.criterion.is_regressor() { Tree::new_regressor } else { Tree::new };
        let tree = make_tree(structure, ranks.feature_count(), config.criterion.output_count())?;
        let unordered_nodes = (!is_compact).then_some(&self.structure.nodes[..]);
        let mut records = self.recorder.encode_records(&config.criterion, &tree, unordered_nodes)?;
        records.requires_float64 = self.float32_collisions.affects_several_samples(ranks);
        Ok(tree.with_records(records))
    }

    /// Reads the values on either side of each threshold. These reads miss the cache, so they are batched to overlap.
    pub fn resolve_thresholds(&mut self, ranks: &RankStore) {
        for batch in self.pending_thresholds.chunks(64) {
            let mut boundaries = [[0.0; 2]; 64];
            for (values, pending) in boundaries.iter_mut().zip(batch) {
                if let Node::Split { feature, .. } = self.structure.nodes[pending.node_index as usize] {
                    *values = pending.boundary_indices.map(|index| ranks.get_value(index as usize, feature as usize));
                }
            }
            for (&[lower, upper], pending) in boundaries.iter().zip(batch) {
                if let Node::Split {
                    feature, condition: SplitCondition::Numerical { threshold, decimals, .. }, ..
                } = &mut self.structure.nodes[pending.node_index as usize]
                {
                    self.float32_collisions.check_split(*feature, lower, upper);
                    threshold.0 = compute_midpoint(lower, upper);
                    *decimals = count_display_decimals(lower, threshold.0, upper);
                }
            }
        }
        self.pending_thresholds.clear();
    }

    /// Replaces the node `root_index` by a subtree that was built separately, with its thresholds resolved.
    pub fn attach_subtree(&mut self, root_index: u32, subtree: &Self) -> Result<()> {
        let (structure, source) = (&mut self.structure, &subtree.structure);
        try_reserve(&mut structure.leaf_outputs, source.leaf_outputs.len())?;
        try_reserve(&mut structure.categories, source.categories.len())?;
        try_reserve(&mut self.pruning_candidates, subtree.pruning_candidates.len())?;
        let offset = structure.nodes.len() as u32 - 1;
        let map_index = |index: u32| if index == 0 { root_index } else { index + offset };
        structure.nodes.resize(offset as usize + source.nodes.len(), TreeStructure::PLACEHOLDER);
        for (index, &node) in (0..).zip(&source.nodes) {
            let mut node = structure.copy_node_from(source, node);
            if let Node::Split { left, .. } = &mut node {
                *left += offset;
            }
            structure.nodes[map_index(index) as usize] = node;
            self.recorder.copy_node_from(&subtree.recorder, index as usize, map_index(index));
        }
        self.float32_collisions.extend_from(&subtree.float32_collisions);
        for (index, &gain) in (0..source.nodes.len() as u32).zip(&subtree.gains) {
            self.record_gain(map_index(index), gain);
        }
        let (LeafSamples { indices, counts, group_ends }, mut start) = (&subtree.leaf_samples, 0);
        for &end in group_ends {
            self.record_leaf_samples([indices, counts].map(|array| &array[start..end as usize]));
            start = end as usize;
        }
        for &PruningCandidate { node_index, leaf, cost } in &subtree.pruning_candidates {
            let leaf = self.structure.copy_node_from(source, leaf);
            self.pruning_candidates.push(PruningCandidate { node_index: map_index(node_index), leaf, cost });
        }
        Ok(())
    }
}
