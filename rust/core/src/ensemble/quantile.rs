//! Quantile regression forests: attaching the leaves' target distributions, and predicting from them.

use std::sync::Arc;

use super::aggregate::{INTERRUPT_CHECK_INTERVAL, TraversalScratch};
use super::forest::Forest;
use super::weighted_selection::{LeafMixture, QuantileSelector, compute_required_weight};
use crate::Result;
use crate::data::{MatrixView, decode_sort_key, to_ordered_bits};
use crate::error::{check_length, check_parameter, check_supported};
use crate::inference::{FlatTree, RowBlock, TraversalPath, traverse_single_row};
use crate::memory::{catch_allocation_failure, try_collect, try_reserve, try_resize, try_with_capacity};
use crate::model::{DistributionEncoder, DistributionEntry, LeafDistributions, LeafSamples, TargetTable, Tree};
use crate::parallel::ExecutionContext;

/// The training data, by sample index. The samples are sorted by target.
pub(super) struct DistributionSource<'a> {
    pub matrix: &'a MatrixView<'a>,
    pub row_indices: &'a [u32],
    pub sorted_targets: Arc<[f64]>,
    /// A sample's weight is its count times this.
    pub real_weights: Option<&'a [f64]>,
}

/// A range of [`LeafSamples`], and the leaf that it reaches.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SampleGroup {
    leaf_index: u32,
    start: u32,
    end: u32,
}

/// Enables quantiles for a single-output regression `tree`. A leaf without `samples` holds only its value.
pub(super) fn attach_leaf_distributions(
    tree: Tree,
    samples: &LeafSamples,
    source: &DistributionSource,
) -> Result<Tree> {
    check_supported(tree.has_scalar_leaves(), "a leaf distribution", "a regressor with one output")?;
    let (mut groups, mut start) = (try_with_capacity(samples.group_ends.len())?, 0);
    for &end in &samples.group_ends {
        if start < end {
            let row = source.row_indices[samples.indices[start as usize] as usize] as usize;
            let leaf_index = tree.find_leaf(|feature| source.matrix.get_value(row, feature));
            groups.push(SampleGroup { leaf_index, start, end });
        }
        start = end;
    }
    groups.sort_unstable();
    let (mut encoder, mut entries, targets) = (DistributionEncoder::default(), Vec::new(), &*source.sorted_targets);
    for leaf_groups in groups.chunk_by(|a, b| a.leaf_index == b.leaf_index) {
        entries.clear();
        for group in leaf_groups {
            let range = group.start as usize..group.end as usize;
            try_reserve(&mut entries, range.len())?;
            entries.extend(samples.indices[range.clone()].iter().zip(&samples.counts[range]).map(
                |(&index, &count)| {
                    let real_weight = source.real_weights.map_or(1.0, |weights| weights[index as usize]);
                    DistributionEntry { target_index: index as u32, weight: f64::from(count) * real_weight }
                },
            ));
        }
        if leaf_groups.len() > 1 {
            entries.sort_unstable_by_key(|entry| entry.target_index);
        }
        entries.dedup_by(|next, previous| {
            let is_duplicate = targets[next.target_index as usize] == targets[previous.target_index as usize];
            if is_duplicate {
                previous.weight += next.weight;
            }
            is_duplicate
        });
        let leaf_index = leaf_groups[0].leaf_index;
        if entries.len() > 1 || targets[entries[0].target_index as usize] != tree.get_regression_values(leaf_index)[0] {
            encoder.add_leaf(leaf_index, &entries)?;
        }
    }
    Ok(tree.with_distributions(encoder.into_distributions(TargetTable::Shared(Arc::clone(&source.sorted_targets)))?))
}

/// A leaf's only target as ordered bits, which exceed `u32::MAX`, or else the offset of its distribution's record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct LeafHandle(u64);

impl LeafHandle {
    #[inline(always)]
    fn new(tree: &FlatTree, distributions: &LeafDistributions, leaf_index: u32) -> Self {
        let offset = distributions.get_record_offset(leaf_index);
        Self(offset.map_or_else(|| to_ordered_bits(tree.get_scalar_value(leaf_index)), u64::from))
    }

    #[inline(always)]
    fn get_record_offset(self) -> Option<u32> {
        u32::try_from(self.0).ok()
    }

    #[inline(always)]
    fn get_single_target(self) -> f64 {
        decode_sort_key(self.0)
    }
}

#[derive(Default)]
struct QuantileScratch<'a> {
    traversal: TraversalScratch,
    /// Of shape (trees, block rows).
    block_leaves: Vec<LeafHandle>,
    row_leaves: Vec<LeafHandle>,
    mixture: LeafMixture<'a>,
    selector: QuantileSelector,
    /// One row's results, in ascending order.
    sorted_output: Vec<f64>,
}

struct QuantilePredictor<'a> {
    trees: &'a [FlatTree],
    /// One for each tree.
    distributions: Vec<&'a LeafDistributions>,
    sorted_quantiles: Vec<f64>,
    /// For each of `sorted_quantiles`, its index among the sorted targets if each leaf holds a single target.
    single_target_ranks: Vec<usize>,
    context: &'a ExecutionContext<'a>,
}

impl<'a> QuantilePredictor<'a> {
    /// Fills `scratch.block_leaves`.
    fn find_leaves(&self, block: &RowBlock, scratch: &mut QuantileScratch) -> Result<()> {
        let (QuantileScratch { traversal, block_leaves, .. }, row_count) = (scratch, block.row_count());
        try_resize(block_leaves, self.trees.len() * row_count, LeafHandle(0))?;
        if block.select_path(&self.trees[0], row_count) == TraversalPath::SingleRow {
            for row in 0..row_count {
                let mut tree_index = 0;
                traverse_single_row(self.trees, &block.keys, row, |tree, leaf_index| {
                    let leaf = LeafHandle::new(tree, self.distributions[tree_index], leaf_index);
                    block_leaves[tree_index * row_count + row] = leaf;
                    tree_index += 1;
                });
            }
            return Ok(());
        }
        traversal.select_all_rows(block);
        for (tree_index, tree_leaves) in block_leaves.chunks_mut(row_count).enumerate() {
            let (tree, distributions) = (&self.trees[tree_index], self.distributions[tree_index]);
            for (row, leaf_index) in traversal.traverser.find_leaves(tree, block, &traversal.selected_rows).iter() {
                tree_leaves[row] = LeafHandle::new(tree, distributions, leaf_index);
            }
            if (tree_index + 1).is_multiple_of(INTERRUPT_CHECK_INTERVAL) {
                self.context.check_interrupt()?;
            }
        }
        Ok(())
    }

    /// Computes `scratch.sorted_output` from `scratch.row_leaves`.
    fn predict_row(&self, scratch: &mut QuantileScratch<'a>) -> Result<()> {
        let QuantileScratch { row_leaves, mixture, selector, sorted_output, .. } = scratch;
        if row_leaves.iter().all(|leaf| leaf.get_record_offset().is_none()) {
            row_leaves.sort_unstable();
            for (target, &rank) in sorted_output.iter_mut().zip(&self.single_target_ranks) {
                *target = row_leaves[rank].get_single_target();
            }
            return Ok(());
        }
        for (leaf, distributions) in row_leaves.iter().zip(&self.distributions) {
            distributions.prefetch_record(leaf.get_record_offset().unwrap_or(0));
        }
        mixture.single_targets.clear();
        mixture.distributions.clear();
        for (leaf, distributions) in row_leaves.iter().zip(&self.distributions) {
            match leaf.get_record_offset() {
                Some(offset) => mixture.distributions.push(distributions.get_record(offset)),
                None => mixture.single_targets.push(leaf.get_single_target()),
            }
        }
        selector.select_quantiles(mixture, &self.sorted_quantiles, sorted_output, self.context)
    }
}

/// Writes the `quantiles`, which may be in any order, to `output`, of shape (rows, quantiles).
pub fn predict_quantiles(
    forest: &Forest,
    matrix: &MatrixView,
    quantiles: &[f64],
    output: &mut [f64],
    context: &ExecutionContext,
) -> Result<()> {
    let requirement = "a single-output regression forest with leaf distributions";
    check_supported(forest.supports_quantiles(), "predict_quantiles", requirement)?;
    for &quantile in quantiles {
        check_parameter((0.0..=1.0).contains(&quantile), "a quantile", "in [0, 1]", quantile)?;
    }
    check_length("output values", matrix.row_count() * quantiles.len(), output.len())?;
    if quantiles.is_empty() {
        return Ok(());
    }
    let (trees, mut columns) = (forest.get_trees(), try_collect(0..quantiles.len())?);
    columns.sort_unstable_by(|&a, &b| quantiles[a].total_cmp(&quantiles[b]));
    let sorted_quantiles = try_collect(columns.iter().map(|&column| quantiles[column]))?;
    let compute_rank = |&quantile: &f64| compute_required_weight(quantile, trees.len() as u64) as usize - 1;
    let predictor = QuantilePredictor {
        trees,
        distributions: trees.iter().filter_map(|tree| tree.get_tree().get_distributions()).collect(),
        single_target_ranks: try_collect(sorted_quantiles.iter().map(compute_rank))?,
        sorted_quantiles,
        context,
    };
    // The handles are accessed sequentially, so only a fraction of them needs to fit in the cache.
    let mut job = forest.make_job(matrix, trees.len().div_ceil(8));
    job.extra_nanoseconds_per_row = estimate_selection_nanoseconds(&trees[0]) * trees.len();
    job.for_each_block(output, context, |scratch: &mut QuantileScratch, block, output| {
        predictor.find_leaves(block, scratch)?;
        try_resize(&mut scratch.sorted_output, quantiles.len(), 0.0)?;
        catch_allocation_failure(|| {
            for (row, output) in output.chunks_mut(quantiles.len()).enumerate() {
                scratch.row_leaves.clear();
                scratch.row_leaves.extend(scratch.block_leaves[row..].iter().step_by(block.row_count()));
                predictor.predict_row(scratch)?;
                columns.iter().zip(&scratch.sorted_output).for_each(|(&column, &target)| output[column] = target);
                if (row + 1).is_multiple_of(INTERRUPT_CHECK_INTERVAL) {
                    context.check_interrupt()?;
                }
            }
            Ok(())
        })
    })
}

/// The time that one leaf of `tree` adds to a row's selection.
fn estimate_selection_nanoseconds(tree: &FlatTree) -> usize {
    let byte_count = tree.get_tree().get_distributions().map_or(0, LeafDistributions::byte_count);
    5 + 2 * byte_count / tree.get_tree().leaf_count()
}
