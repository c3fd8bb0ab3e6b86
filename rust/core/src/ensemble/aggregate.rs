//! Aggregation of the trees' leaves: the traversal loop of every forest, and the votes of a classifier.
//!
//! Leaves are summed in tree order, so a row's result depends on neither the thread count nor the other rows.

use std::cmp::Reverse;

use crate::Result;
use crate::inference::{
    BatchTraverser, FlatTree, KeyMatrix, LeafAssignments, RowBlock, TraversalPath, traverse_single_row,
};
use crate::memory::try_resize;
use crate::model::IndexRange;
use crate::parallel::ExecutionContext;

/// The number of trees between two tests for early exit.
const EARLY_EXIT_INTERVAL: usize = 6;
/// Far greater than the rounding error of the vote sums.
const EARLY_EXIT_TOLERANCE: f64 = 0.01;
/// The number of trees or rows between two interrupt checks.
pub(super) const INTERRUPT_CHECK_INTERVAL: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Voting {
    /// Each tree adds its leaf's class probabilities. Of tied classes, the lowest index wins.
    Soft,
    /// Each tree adds one vote for its leaf's label. Of tied classes, the one that an earlier tree voted for wins.
    Hard,
}

impl Voting {
    /// The output range of a leaf's vote. A hard vote is the unit vector at the label, which an empty range denotes.
    #[inline(always)]
    pub(crate) fn select_outputs(self, leaf_outputs: IndexRange) -> IndexRange {
        match self {
            Self::Soft => leaf_outputs,
            Self::Hard => IndexRange::EMPTY,
        }
    }
}

/// How a leaf contributes to a row's sums, of which there is one for each output.
pub(super) trait LeafAccumulator: Copy {
    type Sum;

    /// Adds one leaf to one row's `sums`.
    fn add_leaf(self, tree: &FlatTree, leaf_index: u32, sums: &mut [Self::Sum]);

    /// Adds the `leaves` of `tree` to `sums`, of shape (block rows, outputs).
    fn add_leaves(self, tree: &FlatTree, leaves: LeafAssignments, sums: &mut [Self::Sum]);
}

impl LeafAccumulator for Voting {
    type Sum = f64;

    #[inline(always)]
    fn add_leaf(self, tree: &FlatTree, leaf_index: u32, sums: &mut [f64]) {
        match self {
            Self::Soft => tree.add_leaf_outputs(leaf_index, sums),
            Self::Hard => sums[tree.get_leaf_label(leaf_index) as usize] += 1.0,
        }
    }

    #[inline]
    fn add_leaves(self, tree: &FlatTree, leaves: LeafAssignments, sums: &mut [f64]) {
        let class_count = tree.get_tree().output_count();
        match self {
            Self::Soft => leaves.add_outputs(sums),
            Self::Hard => leaves.iter().for_each(|(row, leaf_index)| {
                Self::Hard.add_leaf(tree, leaf_index, &mut sums[row * class_count..]);
            }),
        }
    }
}

/// Adds the leaves of all `trees` to `sums`, of shape (block rows, outputs).
///
/// Before each tree of a batch, `filter_rows` receives its index and the sums, and may deselect rows.
#[inline(always)]
pub(super) fn accumulate_leaves<A: LeafAccumulator>(
    trees: &[FlatTree],
    accumulator: A,
    block: &RowBlock,
    scratch: &mut TraversalScratch,
    sums: &mut [A::Sum],
    context: &ExecutionContext,
    filter_rows: impl Fn(usize, &[A::Sum], &mut Vec<u32>),
) -> Result<()> {
    if block.select_path(&trees[0], block.row_count()) == TraversalPath::SingleRow {
        for (row, sums) in sums.chunks_mut(trees[0].get_tree().output_count()).enumerate() {
            traverse_single_row(trees, &block.keys, row, |tree, leaf_index| {
                accumulator.add_leaf(tree, leaf_index, sums)
            });
        }
        return Ok(());
    }
    scratch.select_all_rows(block);
    for (tree_index, tree) in trees.iter().enumerate() {
        filter_rows(tree_index, sums, &mut scratch.selected_rows);
        accumulator.add_leaves(tree, scratch.traverser.find_leaves(tree, block, &scratch.selected_rows), sums);
        if (tree_index + 1).is_multiple_of(INTERRUPT_CHECK_INTERVAL) {
            context.check_interrupt()?;
        }
    }
    Ok(())
}

/// The most frequent of `votes`. Of tied values, the one that occurs first.
pub fn find_majority_vote(votes: &[u32]) -> Option<u32> {
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    struct Vote {
        label: u32,
        index: usize,
    }

    let mut sorted: Vec<Vote> = votes.iter().enumerate().map(|(index, &label)| Vote { label, index }).collect();
    sorted.sort_unstable();
    let runs = sorted.chunk_by(|a, b| a.label == b.label);
    runs.max_by_key(|run| (run.len(), Reverse(run[0].index))).map(|run| run[0].label)
}

/// The per-thread state of a traversal of several trees.
#[derive(Default)]
pub(super) struct TraversalScratch {
    pub traverser: BatchTraverser,
    pub selected_rows: Vec<u32>,
}

impl TraversalScratch {
    pub fn select_all_rows(&mut self, block: &RowBlock) {
        self.selected_rows.clear();
        self.selected_rows.extend(0..block.row_count() as u32);
    }
}

/// The per-thread state of a prediction whose sums are not its output.
#[derive(Default)]
pub(super) struct SumScratch<T> {
    pub traversal: TraversalScratch,
    /// Of shape (block rows, outputs).
    pub sums: Vec<T>,
}

impl<T: Clone + Default> SumScratch<T> {
    pub fn reset_sums(&mut self, block: &RowBlock, output_count: usize) -> Result<()> {
        self.sums.clear();
        try_resize(&mut self.sums, block.row_count() * output_count, T::default())
    }
}

/// In its methods, `sums` has shape (block rows, classes) unless stated otherwise.
pub(super) struct VoteAggregator<'a> {
    pub trees: &'a [FlatTree],
    pub voting: Voting,
    /// Whether to stop traversing for a row once the remaining trees cannot change its label.
    pub allows_early_exit: bool,
}

impl VoteAggregator<'_> {
    /// Adds the votes of all trees to `sums`.
    pub fn accumulate_votes(
        &self,
        block: &RowBlock,
        scratch: &mut TraversalScratch,
        sums: &mut [f64],
        context: &ExecutionContext,
    ) -> Result<()> {
        let class_count = self.trees[0].get_tree().output_count();
        accumulate_leaves(self.trees, self.voting, block, scratch, sums, context, |tree_index, sums, rows| {
            // No label is decided until more than half of the trees have voted.
            let remaining_count = self.trees.len() - tree_index;
            if self.allows_early_exit
                && tree_index > remaining_count
                && ((tree_index - remaining_count - 1) / 2).is_multiple_of(EARLY_EXIT_INTERVAL)
            {
                retain_undecided_rows(rows, sums, class_count, remaining_count);
            }
        })
    }

    /// The label of one row. `has_voted` tells by tree index which trees contributed to its `probabilities`.
    pub fn select_label(
        &self,
        keys: &KeyMatrix,
        row: usize,
        probabilities: &[f64],
        has_voted: impl Fn(usize) -> bool,
    ) -> u32 {
        let TopTwo { first, second } = find_top_two(probabilities);
        if self.voting == Voting::Hard && first == second {
            // The tie rule needs the order of the votes, which the sums do not retain.
            let mut labels = Vec::new();
            traverse_single_row(self.trees, keys, row, |tree, leaf_index| labels.push(tree.get_leaf_label(leaf_index)));
            let votes: Vec<u32> =
                (0..labels.len()).filter(|&index| has_voted(index)).map(|index| labels[index]).collect();
            return find_majority_vote(&votes).unwrap_or(0);
        }
        probabilities.iter().position(|&probability| probability == first).unwrap_or(0) as u32
    }
}

/// Converts vote sums to probabilities.
pub(super) fn average_votes(sums: &mut [f64], vote_count: usize) {
    sums.iter_mut().for_each(|sum| *sum /= vote_count as f64);
}

/// The two largest of some non-negative values.
struct TopTwo {
    first: f64,
    second: f64,
}

#[inline(always)]
fn find_top_two(values: &[f64]) -> TopTwo {
    // Faster than `f64::max`, which handles NaN.
    let select_max = |a: f64, b: f64| if a > b { a } else { b };
    values.iter().fold(TopTwo { first: 0.0, second: 0.0 }, |TopTwo { first, second }, &value| TopTwo {
        first: select_max(first, value),
        second: select_max(second, if value < first { value } else { first }),
    })
}

/// Retains the rows whose label `remaining_vote_count` more votes could change.
fn retain_undecided_rows(rows: &mut Vec<u32>, sums: &[f64], class_count: usize, remaining_vote_count: usize) {
    let mut retained_count = 0;
    for index in 0..rows.len() {
        let TopTwo { first, second } = find_top_two(&sums[rows[index] as usize * class_count..][..class_count]);
        rows[retained_count] = rows[index];
        retained_count += usize::from(first - second <= remaining_vote_count as f64 + EARLY_EXIT_TOLERANCE);
    }
    rows.truncate(retained_count);
}
