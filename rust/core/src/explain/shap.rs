//! SHAP values of a forest: the mean of those of its trees, or in the additive form their sum.

use super::small_tree_shap::{SmallShapTree, SmallTreeExplainer};
use super::tree_shap::{RowLanes, SHAP_BLOCK_ROWS, ShapTree, TreeExplainer};
use crate::Result;
use crate::data::MatrixView;
use crate::ensemble::{Forest, Voting};
use crate::error::check_length;
use crate::inference::{FlatTree, KeyMatrix};
use crate::memory::try_new_zeroed;
use crate::model::{Node, compute_node_weights};
use crate::parallel::ExecutionContext;
use crate::simd::dispatch;

const SETUP_NANOSECONDS_PER_NODE: usize = 20;
/// `SmallShapTree` takes one pass for each output, and `ShapTree` one for all.
const MAX_SMALL_TREE_OUTPUTS: usize = 2;

#[derive(Default)]
struct ShapScratch {
    keys: KeyMatrix,
    explainer: TreeExplainer,
    small_explainer: SmallTreeExplainer,
}

/// The algorithm depends only on the tree, so a row's values do not depend on the other rows.
enum PreparedTree<'a> {
    /// One element for each output.
    Small(Vec<SmallShapTree<'a>>),
    General(ShapTree<'a>),
}

impl<'a> PreparedTree<'a> {
    fn new(flat_tree: &'a FlatTree, voting: Voting, scale: f64) -> Result<Self> {
        let tree = flat_tree.get_tree();
        let get_leaf_value = |node_index: u32, output_index: u32| match tree.get_structure().nodes[node_index as usize]
        {
            Node::Leaf { label, outputs, .. } => {
                let mut entries = tree.get_leaf_outputs(label, voting.select_outputs(outputs));
                entries.find(|entry| entry.index == output_index).map_or(0.0, |entry| entry.value * scale)
            }
            Node::Split { .. } => unreachable!("node_index is the index of a split"),
        };
        if tree.output_count() <= MAX_SMALL_TREE_OUTPUTS {
            let small_trees = (0..tree.output_count() as u32)
                .map(|output_index| SmallShapTree::new(flat_tree, |leaf| get_leaf_value(leaf, output_index)));
            if let Some(small_trees) = small_trees.collect::<Result<_>>()? {
                return Ok(Self::Small(small_trees));
            }
        }
        ShapTree::new(flat_tree, voting, scale).map(Self::General)
    }
}

/// The divisor of the sum over the trees.
fn get_tree_divisor(forest: &Forest) -> f64 {
    if forest.get_additive_form().is_some() { 1.0 } else { forest.tree_count() as f64 }
}

/// The forest's output that corresponds to output 0 of a tree.
fn get_first_output(forest: &Forest, tree_index: usize) -> usize {
    if forest.get_additive_form().is_some() { tree_index % forest.output_count() } else { 0 }
}

/// A power of two that multiplies the leaf values, so that intermediate results neither overflow nor underflow.
fn choose_value_scale(forest: &Forest) -> f64 {
    match forest.get_max_abs_value() {
        1e270.. => libm::scalbn(1.0, -128),
        ..1e-270 if forest.get_trees()[0].get_tree().is_regressor() => libm::scalbn(1.0, 256),
        _ => 1.0,
    }
}

/// Reverts the multiplication by `scale`, and saturates at the finite range.
fn remove_scale(value: f64, scale: f64) -> f64 {
    (value / scale).clamp(f64::MIN, f64::MAX)
}

fn check_voting(forest: &Forest, voting: Voting) -> Result<()> {
    if voting == Voting::Hard { forest.check_classifier("voting=\"hard\"") } else { Ok(()) }
}

/// The base value of each output: the prediction or raw score with each tree's leaves averaged by training weight.
pub fn compute_expected_value(forest: &Forest, voting: Voting) -> Result<Vec<f64>> {
    check_voting(forest, voting)?;
    let scale = choose_value_scale(forest);
    let mut expected_value: Vec<f64> = try_new_zeroed(forest.output_count())?;
    for (tree_index, tree) in forest.get_trees().iter().map(FlatTree::get_tree).enumerate() {
        let expected_value = &mut expected_value[get_first_output(forest, tree_index)..];
        let root_weight = compute_node_weights(tree)?[0];
        for &node in &tree.get_structure().nodes {
            if let Node::Leaf { label, weight, outputs } = node {
                let fraction = weight / root_weight / get_tree_divisor(forest);
                for output in tree.get_leaf_outputs(label, voting.select_outputs(outputs)) {
                    expected_value[output.index as usize] += fraction * (output.value * scale);
                }
            }
        }
    }
    expected_value.iter_mut().for_each(|value| *value = remove_scale(*value, scale));
    if let Some(form) = forest.get_additive_form() {
        expected_value.iter_mut().zip(form.get_base_scores()).for_each(|(value, base_score)| *value += base_score);
    }
    Ok(expected_value)
}

/// Writes the SHAP values to `output`, of shape (rows, features, outputs).
pub fn compute_shap_values(
    forest: &Forest,
    matrix: &MatrixView,
    voting: Voting,
    output: &mut [f64],
    context: &ExecutionContext,
) -> Result<()> {
    check_voting(forest, voting)?;
    let scale = choose_value_scale(forest);
    let values_per_row = forest.feature_count() * forest.output_count();
    check_length("features", forest.feature_count(), matrix.feature_count())?;
    check_length("output values", matrix.row_count() * values_per_row, output.len())?;
    let thread_count = context.choose_thread_count(forest.node_count() * SETUP_NANOSECONDS_PER_NODE);
    let trees = context
        .try_map(thread_count, forest.get_trees().iter(), |(): &mut (), tree| PreparedTree::new(tree, voting, scale))?;
    let (output_count, divisor) = (forest.output_count(), get_tree_divisor(forest));
    let has_small_trees = trees.iter().any(|tree| matches!(tree, PreparedTree::Small(_)));
    let thread_count = context.choose_thread_count(forest.node_count().saturating_mul(matrix.row_count()));
    let output_blocks = output.chunks_mut(SHAP_BLOCK_ROWS * values_per_row).enumerate();
    context.try_map(thread_count, output_blocks, |scratch, (block_index, output)| {
        let ShapScratch { keys, explainer, small_explainer } = scratch;
        let first_row = block_index * SHAP_BLOCK_ROWS;
        let row_range = first_row..first_row + output.len() / values_per_row;
        keys.load_rows(matrix, forest.key_count(), forest.get_categorical_features(), row_range, context.isa)?;
        let mut sums: Vec<RowLanes> = try_new_zeroed(values_per_row)?;
        if has_small_trees {
            small_explainer.load_block(keys, forest.feature_count())?;
        }
        for (tree_index, tree) in trees.iter().enumerate() {
            let (sums, level) = (&mut sums[get_first_output(forest, tree_index)..], context.isa.0);
            match tree {
                PreparedTree::Small(trees) => trees.iter().enumerate().for_each(|(output_index, tree)| {
                    let sums = &mut sums[output_index..];
                    dispatch!(level, simd => small_explainer.accumulate_tree(simd, tree, sums, output_count));
                }),
                PreparedTree::General(tree) => {
                    dispatch!(level, simd => explainer.accumulate_tree(simd, tree, keys, sums, output_count, context))?;
                }
            }
        }
        for (row, values) in output.chunks_mut(values_per_row).enumerate() {
            values.iter_mut().zip(&sums).for_each(|(value, sum)| *value = remove_scale(sum[row] / divisor, scale));
        }
        Ok(())
    })?;
    Ok(())
}
