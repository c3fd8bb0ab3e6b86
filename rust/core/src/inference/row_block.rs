//! Division of the input into cache-sized blocks of rows, which are processed in parallel.

use super::flat_tree::FlatTree;
use super::key_matrix::KeyMatrix;
use super::path::{TraversalPath, select_path, should_truncate_keys};
use super::sparse_keys::prefers_sparse_keys;
use super::truncated_keys::TruncatedKeys;
use crate::Result;
use crate::data::MatrixView;
use crate::error::check_length;
use crate::parallel::ExecutionContext;

/// A block's keys and results should stay in the L2 cache while the trees are read.
const BLOCK_BYTES: usize = 700_000;
const MIN_BLOCK_ROWS: usize = 16;
/// A block of sparse rows visits each node once for all its rows, so it has about this many values and sums.
const SPARSE_BLOCK_VALUES: usize = 500_000;

/// Consecutive rows of the input, encoded for traversal.
#[derive(Default)]
pub(crate) struct RowBlock {
    /// The index of the block's first row in the input.
    pub first_row: usize,
    pub keys: KeyMatrix,
    pub(super) truncated_keys: Option<TruncatedKeys>,
}

impl RowBlock {
    #[inline(always)]
    pub fn row_count(&self) -> usize {
        self.keys.row_count()
    }

    #[inline(always)]
    pub fn select_path(&self, tree: &FlatTree, selected_row_count: usize) -> TraversalPath {
        select_path(tree, &self.keys, self.truncated_keys.is_some(), selected_row_count)
    }
}

/// A pass of all rows of `matrix` through `trees`.
pub(crate) struct RowBlockJob<'a> {
    pub trees: &'a [FlatTree],
    /// The union of the trees' categorical features.
    pub categorical_features: &'a [u32],
    pub matrix: &'a MatrixView<'a>,
    /// The number of 8-byte values that the task accumulates for each row.
    pub accumulators_per_row: usize,
    /// The task's estimated time for one row, in addition to the traversal.
    pub extra_nanoseconds_per_row: usize,
}

#[derive(Default)]
struct ThreadState<S> {
    block: RowBlock,
    scratch: S,
}

impl RowBlockJob<'_> {
    /// Calls `task` with per-thread scratch, each block, and the block's rows of the row-major `output`.
    pub fn for_each_block<S: Default + Send, T: Send>(
        &self,
        output: &mut [T],
        context: &ExecutionContext,
        task: impl Fn(&mut S, &RowBlock, &mut [T]) -> Result<()> + Sync,
    ) -> Result<()> {
        let row_count = self.matrix.row_count();
        check_length("features", self.trees[0].get_tree().feature_count(), self.matrix.feature_count())?;
        let Some(output_stride) = output.len().checked_div(row_count) else { return Ok(()) };
        let thread_count = context.choose_thread_count(self.estimate_nanoseconds()).min(row_count);
        let block_count = row_count.div_ceil(self.compute_max_block_rows()).next_multiple_of(thread_count);
        let rows_per_block = row_count.div_ceil(block_count);
        let process_block = |ThreadState { block, scratch }: &mut ThreadState<S>, block_index, output: &mut [T]| {
            block.first_row = block_index * rows_per_block;
            let row_range = block.first_row..block.first_row + output.len() / output_stride;
            if prefers_sparse_keys(self.matrix) {
                let (matrix, key_count) = (self.matrix, self.trees[0].key_count());
                let keys = block.keys.load_sparse_rows(matrix, key_count, self.categorical_features, row_range)?;
                keys.group_by_feature()?;
                return task(scratch, block, output);
            }
            block.keys.load_rows(
                self.matrix,
                self.trees[0].key_count(),
                self.categorical_features,
                row_range,
                context.isa,
            )?;
            let previous = block.truncated_keys.take();
            if should_truncate_keys(self.trees, &block.keys) {
                block.truncated_keys = Some(TruncatedKeys::new(&block.keys, previous, context.isa)?);
            }
            task(scratch, block, output)
        };
        if rows_per_block == row_count {
            return process_block(&mut ThreadState::default(), 0, output);
        }
        let mut states: Vec<ThreadState<S>> = (0..thread_count).map(|_| ThreadState::default()).collect();
        let output_blocks = output.chunks_mut(rows_per_block * output_stride).enumerate();
        context.try_for_each(&mut states, output_blocks, |state, (index, output)| process_block(state, index, output))
    }

    /// The traversal steps for one row, counting the overhead of each tree as four steps.
    fn estimate_steps_per_row(&self) -> usize {
        self.trees.len() * (self.trees[0].get_tree().get_mean_leaf_depth() as usize + 4)
    }

    fn estimate_nanoseconds(&self) -> usize {
        let step_cost = if self.categorical_features.is_empty() { 1 } else { 2 };
        let half_nanoseconds_per_row = self.estimate_steps_per_row() * step_cost
            + 2 * (self.matrix.feature_count() + self.extra_nanoseconds_per_row);
        self.matrix.row_count().saturating_mul(half_nanoseconds_per_row) / 2
    }

    fn compute_max_block_rows(&self) -> usize {
        if prefers_sparse_keys(self.matrix) {
            let values_per_row =
                self.matrix.count_stored_values() / self.matrix.row_count() + self.accumulators_per_row;
            return (SPARSE_BLOCK_VALUES / (values_per_row + 8)).max(MIN_BLOCK_ROWS);
        }
        // Every block reads all trees, so very large trees need blocks that exceed the cache.
        // With few steps per row there is little to amortize, and small blocks are faster.
        let block_bytes =
            BLOCK_BYTES.max(48 * self.trees[0].get_nodes().len()).min(self.estimate_steps_per_row() * 3000);
        let bytes_per_row = 8 * (self.matrix.feature_count() + self.accumulators_per_row + 2);
        (block_bytes / bytes_per_row).max(MIN_BLOCK_ROWS)
    }
}
