//! The additive form of a forest, which boosting produces: base scores, a sum of trees and a link function.
//!
//! Tree `t` adds its leaf value to score `t % score_count`. Every path adds in tree order, so all give equal results.

use std::ops::Range;
use std::sync::OnceLock;

use super::aggregate::{INTERRUPT_CHECK_INTERVAL, SumScratch, TraversalScratch};
use super::forest::Forest;
use super::link::Link;
use crate::data::MatrixView;
use crate::error::{check_length, check_parameter, check_supported};
use crate::inference::{ByteScanner, FlatTree, RowBlock, RowBlockJob, TraversalPath, traverse_single_row};
use crate::parallel::ExecutionContext;
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct AdditiveForm {
    base_scores: Vec<f64>,
    link: Link,
    /// Built by the first prediction of dense rows. `None` if the trees are too large for it.
    scanner: OnceLock<Option<ByteScanner>>,
}

impl AdditiveForm {
    pub(super) fn new(trees: &[FlatTree], base_scores: Vec<f64>, link: Link) -> Result<Self> {
        let score_count = base_scores.len();
        check_supported(trees[0].get_tree().has_scalar_leaves(), "base_scores", "regression trees with one output")?;
        let is_valid = score_count == 1 || (score_count > 1 && link == Link::Softmax);
        check_parameter(is_valid, "the number of base_scores", "1, or more for link=\"softmax\"", score_count as f64)?;
        let is_valid = trees.len().is_multiple_of(score_count);
        check_parameter(is_valid, "the number of trees", "a multiple of that of base_scores", trees.len() as f64)?;
        base_scores.iter().try_for_each(|&score| check_parameter(score.is_finite(), "base_scores", "finite", score))?;
        Ok(Self { base_scores, link, scanner: OnceLock::new() })
    }

    pub fn get_base_scores(&self) -> &[f64] {
        &self.base_scores
    }

    pub fn get_link(&self) -> Link {
        self.link
    }

    /// `forest` is the one that has this form.
    fn get_scanner(&self, forest: &Forest) -> Option<&ByteScanner> {
        // Not built inside `get_or_init`: a process that forks meanwhile would inherit a locked cell.
        if self.scanner.get().is_none() {
            _ = self.scanner.set(ByteScanner::new(forest.get_trees(), self.base_scores.len()));
        }
        self.scanner.get()?.as_ref()
    }
}

/// Calls `write_rows` with the raw scores of each block, of shape (block rows, scores), and its rows of `output`.
pub(super) fn map_raw_scores<T: Send>(
    forest: &Forest,
    matrix: &MatrixView,
    output: &mut [T],
    context: &ExecutionContext,
    write_rows: impl Fn(&[f64], &mut [T]) + Sync,
) -> Result<()> {
    let form = forest
        .get_additive_form()
        .ok_or(Error::Unsupported { operation: "predict_raw_scores", requirement: "a boosted model, got a forest" })?;
    check_length("features", forest.feature_count(), matrix.feature_count())?;
    let write_saturated_rows = |scores: &mut [f64], output: &mut [T]| {
        scores.iter_mut().for_each(|score| *score = score.clamp(f64::MIN, f64::MAX));
        write_rows(scores, output);
    };
    if ByteScanner::is_suitable_for(matrix)
        && let Some(scanner) = form.get_scanner(forest)
        && scanner.supports_row_count(matrix.row_count())
    {
        return scanner.for_each_tile(matrix, &form.base_scores, output, context, write_saturated_rows);
    }
    let score_count = form.base_scores.len();
    forest.make_job(matrix, score_count).for_each_block(
        output,
        context,
        |scratch: &mut SumScratch<f64>, block, output| {
            scratch.reset_sums(block, score_count)?;
            let SumScratch { traversal, sums } = scratch;
            sums.chunks_mut(score_count).for_each(|scores| scores.copy_from_slice(&form.base_scores));
            add_leaf_values(forest.get_trees(), block, traversal, sums, context)?;
            write_saturated_rows(sums, output);
            Ok(())
        },
    )
}

/// Writes the raw scores to `output`, of shape (rows, scores).
pub fn predict_raw_scores(
    forest: &Forest,
    matrix: &MatrixView,
    output: &mut [f64],
    context: &ExecutionContext,
) -> Result<()> {
    check_length("output values", matrix.row_count() * forest.output_count(), output.len())?;
    map_raw_scores(forest, matrix, output, context, |scores, output| output.copy_from_slice(scores))
}

/// Writes the leaf value of each tree in `tree_range` to `output`, of shape (rows, trees in the range).
pub fn predict_tree_values(
    forest: &Forest,
    matrix: &MatrixView,
    tree_range: Range<usize>,
    output: &mut [f64],
    context: &ExecutionContext,
) -> Result<()> {
    check_supported(forest.get_additive_form().is_some(), "predict_tree_values", "a boosted model, got a forest")?;
    let trees = forest.get_trees().get(tree_range).unwrap_or_default();
    check_supported(!trees.is_empty(), "predict_tree_values", "a non-empty range of the model's trees")?;
    check_length("output values", matrix.row_count() * trees.len(), output.len())?;
    let job = RowBlockJob { trees, ..forest.make_job(matrix, trees.len()) };
    job.for_each_block(output, context, |traversal, block, output| {
        output.fill(0.0);
        add_leaf_values(trees, block, traversal, output, context)
    })
}

/// Adds the leaf value of tree `t` to column `t % column_count` of `sums`, of shape (block rows, `column_count`).
fn add_leaf_values(
    trees: &[FlatTree],
    block: &RowBlock,
    scratch: &mut TraversalScratch,
    sums: &mut [f64],
    context: &ExecutionContext,
) -> Result<()> {
    let column_count = sums.len() / block.row_count();
    if block.select_path(&trees[0], block.row_count()) == TraversalPath::SingleRow {
        for (row, sums) in sums.chunks_mut(column_count).enumerate() {
            if let [sum] = sums {
                // A local sum stays in a register.
                let mut total = *sum;
                traverse_single_row(trees, &block.keys, row, |tree, leaf_index| {
                    total += tree.get_scalar_value(leaf_index)
                });
                *sum = total;
                continue;
            }
            let mut column = 0;
            traverse_single_row(trees, &block.keys, row, |tree, leaf_index| {
                sums[column] += tree.get_scalar_value(leaf_index);
                column = if column + 1 == column_count { 0 } else { column + 1 };
            });
        }
        return Ok(());
    }
    scratch.select_all_rows(block);
    for (tree_index, tree) in trees.iter().enumerate() {
        let sums = &mut sums[tree_index % column_count..];
        let leaves = scratch.traverser.find_leaves(tree, block, &scratch.selected_rows);
        leaves.iter_scalar_values().for_each(|(row, value)| sums[row * column_count] += value);
        if (tree_index + 1).is_multiple_of(INTERRUPT_CHECK_INTERVAL) {
            context.check_interrupt()?;
        }
    }
    Ok(())
}
