//! One thread's state while it builds a tree, and the step that every growth policy repeats: splitting one node.

use super::config::BuildContext;
use super::feature_sampler::ConstantFeatureSet;
use super::feature_search::{FeatureSearch, SearchedNode};
use super::partial_tree::{PartialTree, PendingThreshold};
use super::partitioner::{NodeArrays, Partitioner};
use super::pruning::PruningCandidate;
use super::subtree_cache::SubtreeCache;
use super::threshold::{MIN_DECIMALS, count_display_decimals};
use crate::Result;
use crate::criterion::{Criterion, NodeSamples, OutputBounds, TIE_TOLERANCE, map_to_dataset_index};
use crate::memory::reserve_or_unwind;
use crate::model::{IndexRange, Node, SplitCondition, UnalignedF64};
use crate::random::JavaRandom;
use crate::simd::{Simd, dispatch, simd};
use crate::splitter::{NodeInfo, SplitKind, Splitter};

/// A pending node. Its samples start at `start` in the partitioner.
pub(super) struct StackRecord {
    pub node_index: u32,
    pub start: usize,
    pub depth: usize,
    pub seed: i64,
    pub bounds: OutputBounds,
    pub constant_features: ConstantFeatureSet,
}

/// A pending node that need not be on top of the partitioner's stack.
pub(super) struct FrontierRecord {
    pub node: StackRecord,
    pub end: usize,
}

impl FrontierRecord {
    pub fn sample_count(&self) -> usize {
        self.end - self.node.start
    }
}

/// A split whose samples are partitioned, but which is not yet part of the tree.
pub(super) struct PendingSplit {
    feature: u32,
    condition: SplitCondition,
    /// See [`PendingThreshold`].
    boundary_indices: Option<[u32; 2]>,
    pub left_start: usize,
    /// Of the left and the right child.
    child_bounds: [OutputBounds; 2],
    left_seed: i64,
    right_seed: i64,
    /// The node's cost, and its decrease by the split. Valid if `needs_cost` or `RECORDS_GAINS`.
    pub node_cost: f64,
    pub gain: f64,
}

/// Its buffers are reused, so splitting a node allocates nothing.
pub(super) struct Workspace<C: Criterion, P> {
    pub partitioner: Partitioner,
    pub tree: PartialTree,
    pub search: FeatureSearch<P>,
    pub subtree_cache: SubtreeCache,
    criterion_scratch: C::Scratch,
}

impl<C: Criterion, P: Default> Default for Workspace<C, P> {
    fn default() -> Self {
        let (partitioner, tree, search, subtree_cache, criterion_scratch) = Default::default();
        Self { partitioner, tree, search, subtree_cache, criterion_scratch }
    }
}

impl<C: Criterion, P: Splitter<C>> Workspace<C, P> {
    /// Finds the top node's split and partitions its samples. A node that may remain a leaf is written as one.
    #[simd]
    pub fn split_node<S: Simd>(
        &mut self,
        simd: S,
        build: &BuildContext<C>,
        record: &mut StackRecord,
        thread_count: usize,
    ) -> Result<Option<PendingSplit>> {
        let (criterion, structure, node_index) = (&build.config.criterion, &mut self.tree.structure, record.node_index);
        let sample_count = self.partitioner.len() - record.start;
        let NodeArrays { indices, counts, groups } = self.partitioner.get_node_arrays(record.start);
        let (real_weights, dataset_indices, training_order) =
            (build.real_weights, build.dataset_indices, build.config.training_order);
        let samples = NodeSamples {
            indices,
            counts,
            groups,
            real_weights,
            dataset_indices,
            training_order,
            bounds: record.bounds,
        };
        let node_statistics = criterion.compute_statistics(simd, &samples, &mut self.criterion_scratch);
        let statistics = &node_statistics;
        let is_pruned = build.config.params.ccp_alpha > 0.0;
        let is_leaf_written = is_pruned || build.split_config.needs_cost;
        let node_cost = if is_leaf_written || C::RECORDS_GAINS { criterion.compute_cost(statistics) } else { 0.0 };
        let recorder = &mut self.tree.recorder;
        recorder.record_sample_count(node_index, sample_count);
        if C::RECORDS_GAINS {
            recorder.record_cost(node_index, node_cost);
            if criterion.has_median_values() || !build.split_config.monotonic_cst.is_empty() {
                criterion.write_values(statistics, recorder.get_values_mut(node_index, criterion.output_count()));
            }
        }
        if is_leaf_written {
            let leaf = criterion.make_leaf(statistics, &samples, &mut structure.leaf_outputs);
            structure.nodes[node_index as usize] = leaf;
            if is_pruned {
                reserve_or_unwind(&mut self.tree.pruning_candidates, 1);
                self.tree.pruning_candidates.push(PruningCandidate { node_index, leaf, cost: node_cost });
            }
        }
        let mut random = JavaRandom::new(record.seed);
        let (left_seed, right_seed) = (random.next_long(), random.next_long());
        let mut best_split = None;
        if !criterion.is_pure(statistics) && sample_count >= build.min_samples_split && record.depth < build.max_depth {
            let constant_features = &mut record.constant_features;
            let info = NodeInfo {
                start: record.start,
                seed: record.seed,
                has_leaf_children: record.depth + 1 == build.max_depth,
                thread_count,
            };
            let node = SearchedNode { statistics, indices, constant_features, random, info };
            best_split = self.search.find_best_split(simd, build, node)?;
        }
        let has_min_gain =
            |cost: f64| build.min_gain == 0.0 || node_cost * (1.0 + TIE_TOLERANCE) - cost >= build.min_gain;
        let Some(split) = best_split.filter(|split| has_min_gain(split.cost)) else {
            if !is_leaf_written {
                structure.nodes[node_index as usize] =
                    criterion.make_leaf(statistics, &samples, &mut structure.leaf_outputs);
            }
            // Pruning or clipping can give a pure node another value than its target.
            let may_change_value = is_pruned || !build.split_config.monotonic_cst.is_empty();
            if C::RECORDS_GAINS
                && build.config.records_leaf_samples
                && (may_change_value || !criterion.is_pure(statistics))
            {
                self.tree.record_leaf_samples([indices.as_slice(), &counts[..sample_count]]);
            }
            return Ok(None);
        };
        drop(node_statistics);
        let partition = self.partitioner.partition_node(simd, record.start, split.keys, split.split_key, split.scratch);
        let (feature, missing_left) = (split.feature, split.missing_left);
        let numerical =
            SplitCondition::Numerical { threshold: UnalignedF64(f64::INFINITY), decimals: MIN_DECIMALS, missing_left };
        let get_dataset_index = |index: i32| map_to_dataset_index(dataset_indices, index) as u32;
        let (condition, boundary_indices) = match split.kind {
            SplitKind::Numerical => (numerical, Some(partition.boundary_indices.map(get_dataset_index))),
            SplitKind::Threshold { threshold, lower, upper } => {
                self.tree.float32_collisions.check_split(feature, lower, upper);
                let decimals = count_display_decimals(lower, threshold, upper);
                (SplitCondition::Numerical { threshold: UnalignedF64(threshold), decimals, missing_left }, None)
            }
            SplitKind::IsMissing => (numerical, None),
            SplitKind::Categorical(ranks) => {
                let rank_to_category =
                    build.split_config.get_column(feature).rank_to_category.as_deref().unwrap_or_default();
                let categories = IndexRange::append(
                    &mut structure.categories,
                    ranks.iter().map(|&rank| rank_to_category[rank as usize - 1]),
                );
                (SplitCondition::Categorical { categories, missing_left }, None)
            }
        };
        let (left_start, gain) = (partition.left_start, (node_cost - split.cost).max(0.0));
        let split_bounds = |value| record.bounds.split_at(value, build.split_config.get_direction(feature));
        let child_bounds = split.middle_value.map_or([record.bounds; 2], split_bounds);
        if build.config.dataset.sparse_ranks.is_some() {
            let [indices, _] = self.partitioner.get_samples(record.start..record.start + sample_count);
            let (right, left) = indices.split_at(left_start - record.start);
            self.search.sparse_selector.record_partition(left, right);
        }
        Ok(Some(PendingSplit {
            child_bounds,
            feature,
            condition,
            boundary_indices,
            left_start,
            left_seed,
            right_seed,
            node_cost,
            gain,
        }))
    }

    /// Adds the split to the tree, and returns its right and its left child, in the order of the stack.
    #[inline(always)]
    pub fn add_split(&mut self, split: PendingSplit, parent: StackRecord) -> [StackRecord; 2] {
        let StackRecord { node_index, start, depth, constant_features, .. } = parent;
        let structure = &mut self.tree.structure;
        let left = structure.add_children();
        structure.nodes[node_index as usize] = Node::Split { feature: split.feature, left, condition: split.condition };
        if let Some(boundary_indices) = split.boundary_indices {
            reserve_or_unwind(&mut self.tree.pending_thresholds, 1);
            self.tree.pending_thresholds.push(PendingThreshold { node_index, boundary_indices });
        }
        if C::RECORDS_GAINS {
            // A gain within the tolerance is a rounding error.
            self.tree
                .record_gain(node_index, if split.gain > split.node_cost * TIE_TOLERANCE { split.gain } else { 0.0 });
        }
        let (depth, [left_bounds, right_bounds]) = (depth + 1, split.child_bounds);
        [
            StackRecord {
                node_index: left + 1,
                start,
                depth,
                seed: split.right_seed,
                bounds: right_bounds,
                constant_features: constant_features.clone(),
            },
            StackRecord {
                node_index: left,
                start: split.left_start,
                depth,
                seed: split.left_seed,
                bounds: left_bounds,
                constant_features,
            },
        ]
    }

    /// [`Self::split_node`] for any node of the stack, with its features divided among the tree's threads.
    pub fn split_frontier_node(
        &mut self,
        build: &BuildContext<C>,
        record: &mut FrontierRecord,
    ) -> Result<Option<PendingSplit>> {
        let config = &build.config;
        let useful_thread_count =
            config.context.choose_thread_count(record.sample_count() * config.get_features_per_split());
        let (saved_top, thread_count) =
            (self.partitioner.set_temporary_top(record.end), config.thread_count.min(useful_thread_count));
        let split =
            dispatch!(config.context.isa.0, simd => self.split_node(simd, build, &mut record.node, thread_count));
        self.partitioner.restore_top(saved_top);
        split
    }

    /// Adds the split to the tree, and returns its left and its right child.
    pub fn add_frontier_split(&mut self, split: PendingSplit, parent: FrontierRecord) -> [FrontierRecord; 2] {
        let [right, left] = self.add_split(split, parent.node);
        let right_end = left.start;
        [FrontierRecord { node: left, end: parent.end }, FrontierRecord { node: right, end: right_end }]
    }
}
