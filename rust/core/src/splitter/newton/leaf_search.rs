//! The division of a leaf's histogram and its scan among a team's threads.

use super::accumulator::Accumulator;
use super::layout::ShardLayout;
use super::shard::{NodeRequest, ShardSearch, TreeInput};
use crate::Result;
use crate::criterion::GridInteger;
use crate::data::BinnedDataset;
use crate::parallel::ExecutionContext;
use crate::simd::dispatch;
use crate::team::Team;

/// With this many rows for each bin, threads divide the rows of a histogram instead of its features.
const MIN_ROWS_PER_MERGED_BIN: usize = 45;
/// Fewer rows than this are added to a histogram faster than two histograms are merged.
const MIN_DIVIDED_ROWS: usize = 400;
/// Fewer bins than this are scanned faster than another thread can read their sums.
const MIN_MERGED_BINS_PER_THREAD: usize = 1000;

pub(crate) struct SearchLayout {
    shards: Vec<ShardLayout>,
    /// If the threads divide the rows, the columns of all shards.
    shared: Option<ShardLayout>,
}

impl SearchLayout {
    pub fn new(
        dataset: &BinnedDataset,
        min_samples_leaf: usize,
        thread_count: usize,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let bin_count: usize = dataset.features.iter().map(|feature| feature.bins.len()).sum();
        if thread_count == 1 || dataset.row_count < MIN_ROWS_PER_MERGED_BIN * bin_count {
            return Ok(Self {
                shards: ShardLayout::make_shards(dataset, min_samples_leaf, thread_count, context)?,
                shared: None,
            });
        }
        let shared = ShardLayout::make_shards(dataset, min_samples_leaf, 1, context)?.remove(0);
        let shard_count = (bin_count / MIN_MERGED_BINS_PER_THREAD).clamp(1, thread_count);
        Ok(Self { shards: shared.divide_slots(dataset, shard_count)?, shared: Some(shared) })
    }
}

/// The histogram to build, and the leaves to scan afterwards.
pub(crate) struct SearchRequest<'a> {
    /// The rows of the histogram, with at most one list for each thread.
    pub row_lists: &'a [&'a [u32]],
    pub histogram_index: usize,
    /// This histogram becomes that of the sibling.
    pub parent_index: Option<usize>,
    pub nodes: &'a [NodeRequest<'a>],
}

pub(crate) struct LeafSearch<'a, T> {
    pub shards: Vec<ShardSearch<'a, T>>,
    shared_layout: Option<&'a ShardLayout>,
    /// With a `shared_layout`, one for each thread.
    accumulators: Vec<Accumulator<T>>,
}

impl<'a, T: GridInteger> LeafSearch<'a, T> {
    pub fn new(layout: &'a SearchLayout) -> Self {
        let shards = layout.shards.iter().map(ShardSearch::new).collect();
        Self { shards, shared_layout: layout.shared.as_ref(), accumulators: Vec::new() }
    }

    /// Leaves each node's result in every shard.
    pub fn search_nodes(&mut self, team: &mut Team, tree: TreeInput<T>, request: &SearchRequest) {
        let row_lists = request.row_lists;
        let accumulators = self.shared_layout.map(|layout| {
            let row_count: usize = row_lists.iter().map(|rows| rows.len()).sum();
            let tasks = row_lists.chunks(if row_count < MIN_DIVIDED_ROWS { row_lists.len() } else { 1 });
            self.accumulators.resize_with(row_lists.len(), Accumulator::default);
            let accumulators = &mut self.accumulators[..tasks.len()];
            team.for_each(accumulators.iter_mut().zip(tasks), |(accumulator, row_lists)| {
                dispatch!(tree.isa.0, simd => accumulator.clear_cells(simd, layout));
                dispatch!(tree.isa.0, simd => accumulator.add_rows(simd, layout, tree.gradients, row_lists));
            });
            &*accumulators
        });
        team.for_each(&mut self.shards, |shard| {
            match accumulators {
                Some(accumulators) => shard.merge_sums(tree, accumulators),
                None => shard.add_rows(tree, row_lists),
            }
            shard.finish_histogram(tree, request.histogram_index, request.parent_index);
            request.nodes.iter().enumerate().for_each(|(index, &node)| shard.search_node(tree, node, index));
        });
    }
}
