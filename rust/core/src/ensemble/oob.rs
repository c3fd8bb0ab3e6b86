//! Out-of-bag prediction: each training row is predicted by the trees whose bootstrap sample excludes it.

use super::aggregate::{LeafAccumulator, SumScratch, TraversalScratch, VoteAggregator, Voting, average_votes};
use super::average::ValueAverager;
use super::bootstrap::Sampler;
use super::forest::Forest;
use crate::Result;
use crate::data::MatrixView;
use crate::error::check_length;
use crate::inference::RowBlock;
use crate::memory::try_new_zeroed;
use crate::parallel::ExecutionContext;

/// The out-of-bag rows of one tree, as a bitmap over the training rows.
pub(crate) struct OobMask(Vec<u64>);

impl OobMask {
    pub fn new(sampler: &Sampler, tree_index: usize) -> Result<Self> {
        sampler.compute_oob_mask(tree_index).map(Self)
    }

    #[inline(always)]
    pub fn contains_row(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    pub fn row_count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }
}

/// Checks that `matrix` and `sampler` have the dimensions with which `forest` was fitted.
pub(crate) fn check_training_shape(forest: &Forest, matrix: &MatrixView, sampler: &Sampler) -> Result<()> {
    check_length("features", forest.feature_count(), matrix.feature_count())?;
    check_length("training rows", sampler.params.row_count, matrix.row_count())?;
    check_length("trees", forest.tree_count(), sampler.tree_count())
}

/// A forest and the out-of-bag rows of each of its trees.
struct OobForest<'a> {
    forest: &'a Forest,
    masks: Vec<OobMask>,
}

impl<'a> OobForest<'a> {
    fn new(forest: &'a Forest, matrix: &MatrixView, sampler: &Sampler, context: &ExecutionContext) -> Result<Self> {
        check_training_shape(forest, matrix, sampler)?;
        let compute_mask = |(): &mut (), tree_index| OobMask::new(sampler, tree_index);
        Ok(Self { forest, masks: context.try_map(context.thread_count(), 0..forest.tree_count(), compute_mask)? })
    }

    /// Sets `scratch.sums` to each row's sums over its out-of-bag trees, and returns the number of those trees.
    fn accumulate_leaves<A: LeafAccumulator<Sum: Clone + Default>>(
        &self,
        accumulator: A,
        block: &RowBlock,
        scratch: &mut SumScratch<A::Sum>,
    ) -> Result<Vec<usize>> {
        scratch.reset_sums(block, self.forest.output_count())?;
        let SumScratch { traversal: TraversalScratch { traverser, selected_rows }, sums } = scratch;
        let mut tree_counts: Vec<usize> = try_new_zeroed(block.row_count())?;
        for (tree, mask) in self.forest.get_trees().iter().zip(&self.masks) {
            selected_rows.resize(block.row_count(), 0);
            let mut selected_count = 0;
            for (row, tree_count) in tree_counts.iter_mut().enumerate() {
                let increment = usize::from(mask.contains_row(block.first_row + row));
                selected_rows[selected_count] = row as u32;
                selected_count += increment;
                *tree_count += increment;
            }
            selected_rows.truncate(selected_count);
            accumulator.add_leaves(tree, traverser.find_leaves(tree, block, selected_rows), sums);
        }
        Ok(tree_counts)
    }
}

/// Writes each training row's mean leaf values to `output`, of shape (rows, outputs).
///
/// All values are NaN for a row that is out of bag for no tree.
pub fn predict_oob_values(
    forest: &Forest,
    matrix: &MatrixView,
    sampler: &Sampler,
    output: &mut [f64],
    context: &ExecutionContext,
) -> Result<()> {
    forest.check_regressor("predict_oob_values")?;
    let output_count = forest.output_count();
    check_length("output values", matrix.row_count() * output_count, output.len())?;
    let oob_forest = OobForest::new(forest, matrix, sampler, context)?;
    let averager = ValueAverager::new(forest.tree_count(), forest.get_max_abs_value());
    let job = forest.make_job(matrix, output_count * ValueAverager::WORDS_PER_SUM);
    job.for_each_block(output, context, |scratch, block, output| {
        let tree_counts = oob_forest.accumulate_leaves(averager, block, scratch)?;
        let rows = output.chunks_mut(output_count).zip(scratch.sums.chunks(output_count));
        rows.zip(tree_counts).for_each(|((output, sums), tree_count)| averager.write_means(sums, tree_count, output));
        Ok(())
    })
}

/// Writes each training row's class probabilities, followed by its label, to `output`, of shape (rows, classes + 1).
///
/// All values are NaN for a row that is out of bag for no tree.
pub fn predict_oob(
    forest: &Forest,
    matrix: &MatrixView,
    sampler: &Sampler,
    voting: Voting,
    output: &mut [f64],
    context: &ExecutionContext,
) -> Result<()> {
    forest.check_classifier("predict_oob")?;
    let (trees, class_count) = (forest.get_trees(), forest.output_count());
    check_length("output values", matrix.row_count() * (class_count + 1), output.len())?;
    let oob_forest = OobForest::new(forest, matrix, sampler, context)?;
    let aggregator = VoteAggregator { trees, voting, allows_early_exit: false };
    forest.make_job(matrix, class_count).for_each_block(output, context, |scratch, block, output| {
        let vote_counts = oob_forest.accumulate_leaves(voting, block, scratch)?;
        let (sums, masks, first_row) = (&mut scratch.sums, &oob_forest.masks, block.first_row);
        for (row, (output, sums)) in output.chunks_mut(class_count + 1).zip(sums.chunks_mut(class_count)).enumerate() {
            average_votes(sums, vote_counts[row]);
            output[..class_count].copy_from_slice(sums);
            let has_voted = |tree_index: usize| masks[tree_index].contains_row(first_row + row);
            let label = (vote_counts[row] > 0).then(|| aggregator.select_label(&block.keys, row, sums, has_voted));
            output[class_count] = label.map_or(f64::NAN, f64::from);
        }
        Ok(())
    })
}
