//! Building a subtree of a few samples under squared error, from one load of their features.
//!
//! Such nodes are most of a regression tree, and the general search spends longer on its setup than on their splits.
//! It still gets the nodes that the filter cannot decide, and the leaves with several targets.

use super::config::{BuildContext, TreeConfig};
use super::feature_sampler::{ConstantFeatureSet, FeatureSampler};
use super::partial_tree::PendingThreshold;
use super::threshold::{MIN_DECIMALS, count_display_decimals};
use super::workspace::{StackRecord, Workspace};
use crate::Result;
use crate::criterion::{Criterion, OutputBounds};
use crate::memory::reserve_or_unwind;
use crate::model::{IndexRange, LeafOutput, Node, SplitCondition, UnalignedF64};
use crate::random::JavaRandom;
use crate::simd::{Simd, simd};
use crate::splitter::{
    FilterResult, MAX_RANKED_SAMPLES, MAX_SMALL_SAMPLES, MAX_SMALL_WEIGHT, SearchStrategy, SmallNode, SmallNodeFilter,
    SmallSamples, Splitter, SplitterKind, iter_positions,
};

/// The filter evaluates every feature, so it is slower than the general search if a node samples too few of them.
const MAX_FEATURES_PER_SAMPLED_FEATURE: usize = 6;

#[derive(Default)]
pub(super) struct SmallSubtreeBuilder {
    samples: SmallSamples,
    filter: SmallNodeFilter,
    sampler: FeatureSampler,
    constant_features: Option<ConstantFeatureSet>,
    stack: Vec<SmallRecord>,
}

#[derive(Clone, Copy)]
struct SmallRecord {
    node_index: u32,
    mask: u32,
    depth: usize,
    seed: i64,
}

/// The size of the largest subtree that [`SmallSubtreeBuilder`] builds; 0 if it does not apply.
pub(super) fn get_max_small_samples<C: Criterion>(config: &TreeConfig<C>) -> usize {
    let (params, columns) = (config.params, config.dataset.ranks.get_columns());
    let is_applicable = config.criterion.get_squared_error_targets().is_some()
        && config.dataset.sparse_ranks.is_none()
        && config.weights.get_real_weights().is_none()
        && params.strategy == SearchStrategy::Auto
        && params.monotonic_cst.is_empty()
        && [params.ccp_alpha, params.min_impurity_decrease, params.min_weight_fraction_leaf] == [0.0; 3]
        && config.features.len() == columns.len()
        && columns.len() <= MAX_FEATURES_PER_SAMPLED_FEATURE * config.get_features_per_split()
        && columns.iter().all(|column| column.rank_to_category.is_none());
    match params.splitter {
        _ if !is_applicable => 0,
        SplitterKind::Best => MAX_RANKED_SAMPLES,
        SplitterKind::Random => MAX_SMALL_SAMPLES,
    }
}

impl SmallSubtreeBuilder {
    pub fn new<C>(config: &TreeConfig<C>) -> Self {
        let mut builder = Self::default();
        builder.sampler.begin_tree(config.features, config.max_features.is_some());
        builder
    }

    /// Builds the subtree of the top node and removes that. Returns false, and does neither, if its values do not suit.
    #[simd]
    #[inline(never)]
    pub fn try_build_subtree<S: Simd, C: Criterion, P: Splitter<C>>(
        &mut self,
        simd: S,
        workspace: &mut Workspace<C, P>,
        build: &BuildContext<C>,
        root: &StackRecord,
    ) -> Result<bool> {
        let (arrays, samples) = (workspace.partitioner.get_node_arrays(root.start), &mut self.samples);
        let (targets, indices) =
            (build.config.criterion.get_squared_error_targets().unwrap_or_default(), arrays.indices.as_slice());
        let mut total_weight = 0;
        for (position, (&index, &weight)) in indices.iter().zip(arrays.counts).enumerate() {
            (samples.indices[position], samples.weights[position], samples.targets[position]) =
                (index, weight, targets[index as usize]);
            total_weight += weight;
        }
        let mask = u32::MAX >> (32 - indices.len());
        let has_split = samples.targets[0] != samples.targets[indices.len() - 1];
        if total_weight > MAX_SMALL_WEIGHT
            || (has_split
                && !self.filter.load_features(simd, &build.split_config, build.config.params.splitter, arrays.indices))
        {
            return Ok(false);
        }
        let mut record = SmallRecord { node_index: root.node_index, mask, depth: root.depth, seed: root.seed };
        loop {
            let mut random = JavaRandom::new(record.seed);
            let (left_seed, right_seed) = (random.next_long(), random.next_long());
            match self.split_node(simd, workspace, build, root.start, record, random)? {
                Some((left_index, left_mask)) => {
                    let depth = record.depth + 1;
                    self.stack.push(SmallRecord {
                        node_index: left_index + 1,
                        mask: record.mask ^ left_mask,
                        depth,
                        seed: right_seed,
                    });
                    record = SmallRecord { node_index: left_index, mask: left_mask, depth, seed: left_seed };
                }
                None => match self.stack.pop() {
                    Some(next) => record = next,
                    None => break,
                },
            }
        }
        workspace.partitioner.pop_node(root.start);
        Ok(true)
    }

    /// Writes the node. For a split, returns the left child's index and mask.
    #[inline(always)]
    fn split_node<S: Simd, C: Criterion, P: Splitter<C>>(
        &mut self,
        simd: S,
        workspace: &mut Workspace<C, P>,
        build: &BuildContext<C>,
        start: usize,
        record: SmallRecord,
        mut random: JavaRandom,
    ) -> Result<Option<(u32, u32)>> {
        let (SmallRecord { node_index, mask, depth, seed }, samples, tree) =
            (record, &self.samples, &mut workspace.tree);
        let sum_weights = |mask: u32| iter_positions(mask).map(|position| samples.weights[position]).sum::<i32>();
        let (sample_count, min_target) =
            (mask.count_ones() as usize, samples.targets[mask.trailing_zeros() as usize % MAX_SMALL_SAMPLES]);
        let range = samples.targets[mask.ilog2() as usize] - min_target;
        if range == 0.0 {
            let outputs =
                IndexRange::append(&mut tree.structure.leaf_outputs, [LeafOutput { index: 0, value: min_target }]);
            tree.structure.nodes[node_index as usize] =
                Node::Leaf { label: 0, weight: sum_weights(mask).into(), outputs };
            tree.recorder.record_sample_count(node_index, sample_count);
            tree.recorder.record_cost(node_index, 0.0);
            return Ok(None);
        }
        let (config, kind) = (&build.config, build.config.params.splitter);
        let min_samples_leaf = build.split_config.min_samples_leaf as i32;
        let node = SmallNode { samples, mask, seed, min_target, target_scale: 1.0 / range, min_samples_leaf };
        let result = if sample_count < build.min_samples_split || depth >= build.max_depth {
            FilterResult::NoSplit
        } else if !(1e-290..1e290).contains(&range) {
            FilterResult::Undecided
        } else if sample_count > 2 && config.max_features.is_none() {
            self.filter.filter_splits(simd, kind, &node, None)
        } else {
            let constant_features =
                self.constant_features.get_or_insert_with(|| ConstantFeatureSet::new_empty(config.features.len()));
            self.filter.mark_constant_features(simd, kind, mask, constant_features.get_words_mut());
            self.sampler.begin_node(config.features);
            let count = if sample_count == 2 { 1 } else { config.get_features_per_split() };
            self.sampler.sample_features(count, config.features, constant_features, &mut random);
            match self.sampler.get_sampled_features(config.features) {
                [] => FilterResult::NoSplit,
                &[feature] if sample_count == 2 => self.filter.split_pair(kind, node, feature),
                features => self.filter.filter_splits(simd, kind, &node, Some(features)),
            }
        };
        let (feature, left_mask) = match result {
            FilterResult::Split { feature, left_mask } => (feature, left_mask),
            FilterResult::NoSplit => {
                return delegate_node(
                    simd,
                    workspace,
                    build,
                    samples,
                    start,
                    SmallRecord { depth: usize::MAX, ..record },
                );
            }
            FilterResult::Undecided => return delegate_node(simd, workspace, build, samples, start, record),
        };
        // One branchless loop over the node finds the adjacent samples, and compares the children's weights.
        let (mut weight_difference, mut condition) = (0, (f64::INFINITY, MIN_DECIMALS));
        let mut get_side = |position: usize| {
            let is_left = left_mask >> position & 1 == 1;
            weight_difference +=
                std::hint::select_unpredictable(is_left, samples.weights[position], -samples.weights[position]);
            is_left
        };
        if kind == SplitterKind::Random {
            let (mut lower, mut upper, threshold) =
                (f64::NEG_INFINITY, f64::INFINITY, self.filter.get_threshold(feature));
            for position in iter_positions(mask) {
                let (value, is_left) = (self.filter.get_value(feature, position), get_side(position));
                let [left_offset, right_offset] =
                    [[f64::NEG_INFINITY, 0.0], [0.0, f64::INFINITY]][usize::from(is_left)];
                let (left_value, right_value) = (value + left_offset, value + right_offset);
                (lower, upper) = (
                    if left_value > lower { left_value } else { lower },
                    if right_value < upper { right_value } else { upper },
                );
            }
            tree.float32_collisions.check_split(feature, lower, upper);
            condition = (threshold, count_display_decimals(lower, threshold, upper));
        } else {
            let (mut lower, mut upper) = (0, u64::MAX);
            for position in iter_positions(mask) {
                let key = (self.filter.get_rank(feature, position) as u64) << 32 | samples.indices[position] as u64;
                let left_bits = u64::from(get_side(position)).wrapping_neg();
                (lower, upper) = (lower.max(key & left_bits), upper.min(key | left_bits));
            }
            reserve_or_unwind(&mut tree.pending_thresholds, 1);
            tree.pending_thresholds
                .push(PendingThreshold { node_index, boundary_indices: [lower as u32, upper as u32] });
        }
        let (left, (threshold, decimals)) = (tree.structure.add_children(), condition);
        let condition = SplitCondition::Numerical {
            threshold: UnalignedF64(threshold),
            decimals,
            missing_left: weight_difference >= 0,
        };
        tree.structure.nodes[node_index as usize] = Node::Split { feature, left, condition };
        Ok(Some((left, left_mask)))
    }
}

/// Lets the general search write one node.
#[simd]
#[inline(never)]
fn delegate_node<S: Simd, C: Criterion, P: Splitter<C>>(
    simd: S,
    workspace: &mut Workspace<C, P>,
    build: &BuildContext<C>,
    samples: &SmallSamples,
    start: usize,
    SmallRecord { node_index, mask, depth, seed }: SmallRecord,
) -> Result<Option<(u32, u32)>> {
    workspace.partitioner.replace_top_node(
        start,
        iter_positions(mask).map(|position| [samples.indices[position], samples.weights[position]]),
    );
    let constant_features = ConstantFeatureSet::new_empty(build.config.features.len());
    let mut record = StackRecord { node_index, start, depth, seed, bounds: OutputBounds::UNBOUNDED, constant_features };
    let Some(split) = workspace.split_node(simd, build, &mut record, 1)? else { return Ok(None) };
    let [left_indices, _] = workspace.partitioner.get_samples(split.left_start..workspace.partitioner.len());
    let is_left = |&position: &usize| left_indices.contains(&samples.indices[position]);
    let left_mask = iter_positions(mask).filter(is_left).map(|position| 1 << position).sum();
    let [_, left] = workspace.add_split(split, record);
    Ok(Some((left.node_index, left_mask)))
}
