//! Mean decrease in impurity, from a tree's feature gains or recomputed from its leaves.

use crate::criterion::{CriterionKind, TIE_TOLERANCE};
use crate::ensemble::Forest;
use crate::error::check_supported;
use crate::memory::try_new_zeroed;
use crate::model::{Node, Tree, compute_node_weights, visit_node_outputs};
use crate::parallel::ExecutionContext;
use crate::{Error, Result};

/// Bounds the number of per-tree importance vectors in memory.
const TREES_PER_THREAD: usize = 64;
const NANOSECONDS_PER_NODE: usize = 20;

/// The mean impurity of the leaves, weighted by their training weights.
pub fn compute_mean_leaf_impurity(tree: &Tree, criterion: CriterionKind) -> Result<f64> {
    check_supported(!tree.is_regressor(), "compute_mean_leaf_impurity", "a classifier, got a regressor")?;
    let (mut total_cost, mut total_weight) = (0.0, 0.0);
    for node in &tree.get_structure().nodes {
        if let Node::Leaf { label, weight, outputs } = *node {
            let probabilities = tree.get_leaf_outputs(label, outputs).map(|output| output.value);
            total_cost += weight * criterion.compute_cost(probabilities);
            total_weight += weight;
        }
    }
    Ok(total_cost / total_weight)
}

/// The mean of the trees' normalized importances, normalized again. All zero if no split decreases the impurity.
///
/// In the additive form, a late tree matters less than an early one, so the gains are summed before normalization.
/// `criterion` is `None` for a regression criterion. Only a tree without feature gains depends on it.
pub fn compute_impurity_importances(
    forest: &Forest,
    criterion: Option<CriterionKind>,
    context: &ExecutionContext,
) -> Result<Vec<f64>> {
    if forest.get_additive_form().is_some() {
        let mut sums = sum_stored_gains(forest.get_trees().iter().map(|tree| tree.get_tree()), forest.feature_count())?;
        normalize_sum(&mut sums);
        return Ok(sums);
    }
    let thread_count = context.choose_thread_count(forest.node_count() * NANOSECONDS_PER_NODE);
    let mut sums: Vec<f64> = try_new_zeroed(forest.feature_count())?;
    for trees in forest.get_trees().chunks(TREES_PER_THREAD * thread_count) {
        let importances_by_tree = context.try_map(thread_count, trees.iter(), |(): &mut (), tree| {
            compute_tree_importances(tree.get_tree(), criterion)
        })?;
        for importances in importances_by_tree {
            sums.iter_mut().zip(importances).for_each(|(sum, importance)| *sum += importance);
        }
    }
    normalize_sum(&mut sums);
    Ok(sums)
}

/// The sums of the trees' stored gains, up to a common factor.
fn sum_stored_gains<'a>(trees: impl Iterator<Item = &'a Tree> + Clone, feature_count: usize) -> Result<Vec<f64>> {
    let entries = trees.filter_map(|tree| tree.get_structure().feature_gains.as_ref()).flatten();
    // The sum of the unscaled gains can overflow.
    let max_gain = entries.clone().map(|entry| entry.gain).fold(f64::MIN_POSITIVE, f64::max);
    let mut sums: Vec<f64> = try_new_zeroed(feature_count)?;
    entries.for_each(|entry| sums[entry.feature as usize] += entry.gain / max_gain);
    Ok(sums)
}

/// Each feature's fraction of the total decrease in weighted impurity.
fn compute_tree_importances(tree: &Tree, criterion: Option<CriterionKind>) -> Result<Vec<f64>> {
    let mut importances = match criterion {
        _ if tree.get_structure().feature_gains.is_some() => {
            sum_stored_gains([tree].into_iter(), tree.feature_count())?
        }
        Some(criterion) if !tree.is_regressor() => compute_gains_from_leaves(tree, criterion)?,
        _ if tree.has_scalar_leaves() => compute_gains_from_means(tree)?,
        _ if tree.node_count() == 1 => try_new_zeroed(tree.feature_count())?,
        _ => {
            let requirement = "feature gains, or a classifier and a classification criterion";
            return Err(Error::Unsupported { operation: "compute_impurity_importances", requirement });
        }
    };
    normalize_sum(&mut importances);
    Ok(importances)
}

fn compute_gains_from_leaves(tree: &Tree, criterion: CriterionKind) -> Result<Vec<f64>> {
    let mut gains: Vec<f64> = try_new_zeroed(tree.feature_count())?;
    // In post-order, the costs of a split's children are the top two entries.
    let mut cost_stack: Vec<f64> = Vec::new();
    visit_node_outputs(tree, |node_index, class_weights| {
        let cost = criterion.compute_cost(class_weights.iter().map(|entry| entry.weight));
        if let Node::Split { feature, .. } = tree.get_structure().nodes[node_index] {
            let [left_cost, right_cost] = *cost_stack.last_chunk().expect("both children are visited");
            cost_stack.truncate(cost_stack.len() - 2);
            let decrease = cost - left_cost - right_cost;
            // Normalization must not scale a rounding error to an importance of 1.
            if decrease > cost * TIE_TOLERANCE {
                gains[feature as usize] += decrease;
            }
        }
        cost_stack.push(cost);
        Ok(())
    })?;
    Ok(gains)
}

/// The decrease in squared error, up to a common factor.
fn compute_gains_from_means(tree: &Tree) -> Result<Vec<f64>> {
    let (nodes, weights) = (&tree.get_structure().nodes, compute_node_weights(tree)?);
    let (mut gains, mut means) = (try_new_zeroed::<f64>(tree.feature_count())?, try_new_zeroed::<f64>(nodes.len())?);
    let exponent = libm::ilogb(tree.get_max_abs_value().max(f64::MIN_POSITIVE));
    for (index, &node) in nodes.iter().enumerate().rev() {
        means[index] = match node {
            Node::Leaf { .. } => libm::scalbn(tree.get_regression_values(index as u32)[0], -exponent),
            Node::Split { feature, left, .. } => {
                let (left, right_fraction) = (left as usize, weights[left as usize + 1] / weights[index]);
                let difference = means[left + 1] - means[left];
                // Normalization must not scale a rounding error to an importance of 1.
                if difference.abs() > 4.0 * f64::EPSILON * means[left].abs() {
                    gains[feature as usize] += weights[left] * right_fraction * difference * difference;
                }
                means[left] + difference * right_fraction
            }
        };
    }
    Ok(gains)
}

fn normalize_sum(values: &mut [f64]) {
    let sum: f64 = values.iter().sum();
    if sum > 0.0 {
        values.iter_mut().for_each(|value| *value /= sum);
    }
}
