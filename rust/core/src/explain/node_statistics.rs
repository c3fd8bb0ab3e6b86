//! The training statistics of every node of a tree, from its leaves and its training records.

use crate::Result;
use crate::criterion::{CriterionKind, Loss, compute_unit_deviance};
use crate::error::{check_length, check_supported};
use crate::memory::try_new_zeroed;
use crate::model::{Node, Tree, compute_node_weights};

/// How a tree's values are interpreted.
#[derive(Clone, Copy)]
pub enum NodeCriterion<'a> {
    /// With the class count of each output.
    Classification(CriterionKind, &'a [usize]),
    Regression(Loss),
}

/// Each array is indexed by node.
pub struct NodeStatistics {
    /// A row of `output_count` values for each node.
    pub values: Vec<f64>,
    /// `None` for a regressor without training records.
    pub impurities: Option<Vec<f64>>,
    /// `None` without training records.
    pub sample_counts: Option<Vec<u64>>,
    /// The sums of the sample weights; up to a common factor without training records.
    pub weights: Vec<f64>,
}

pub fn compute_node_statistics(tree: &Tree, criterion: NodeCriterion) -> Result<NodeStatistics> {
    let (nodes, output_count, records) = (&tree.get_structure().nodes, tree.output_count(), tree.get_records());
    let mut weights = compute_node_weights(tree)?;
    let mut values = compute_mean_values(tree, &weights)?;
    let (mut impurities, mut sample_counts) =
        (try_new_zeroed::<f64>(nodes.len())?, try_new_zeroed::<u64>(nodes.len())?);
    if let Some(records) = records {
        records.visit_records(nodes, output_count, |index, record| {
            (sample_counts[index], impurities[index]) = (record.sample_count.into(), record.impurity);
            values[index * output_count..][..record.values.len()].copy_from_slice(record.values);
        })?;
    }
    let get_row = |index: usize| &values[index * output_count..][..output_count];
    if let NodeCriterion::Classification(_, class_counts) = criterion {
        check_length("classes", output_count, class_counts.iter().sum())?;
    } else {
        check_supported(tree.is_regressor(), "a regression criterion", "a regressor, got a classifier")?;
    }
    for (index, &node) in nodes.iter().enumerate().rev().filter(|_| records.is_none_or(|all| !all.includes_splits)) {
        let children = if let Node::Split { left, .. } = node { left as usize..left as usize + 2 } else { 0..0 };
        sample_counts[index] += children.clone().map(|child| sample_counts[child]).sum::<u64>();
        impurities[index] = match criterion {
            NodeCriterion::Classification(kind, class_counts) => {
                compute_class_impurity(kind, class_counts, get_row(index))
            }
            NodeCriterion::Regression(_) if children.is_empty() => impurities[index],
            // Both losses are Bregman divergences, so a node's loss is the sum of those within and between its children.
            NodeCriterion::Regression(loss) => children
                .map(|child| {
                    let divergence = compute_mean_divergence(loss, get_row(child), get_row(index));
                    weights[child] / weights[index] * (impurities[child] + divergence)
                })
                .sum(),
        };
    }
    weights.iter_mut().for_each(|weight| *weight *= records.map_or(1.0, |records| records.weight_scale));
    let has_impurities = records.is_some() || matches!(criterion, NodeCriterion::Classification(..));
    Ok(NodeStatistics {
        values,
        impurities: has_impurities.then_some(impurities),
        sample_counts: records.map(|_| sample_counts),
        weights,
    })
}

/// A leaf's outputs, and for a split the weighted mean of its leaves' outputs.
fn compute_mean_values(tree: &Tree, weights: &[f64]) -> Result<Vec<f64>> {
    let output_count = tree.output_count();
    let mut values: Vec<f64> = try_new_zeroed(tree.node_count().saturating_mul(output_count))?;
    for (index, &node) in tree.get_structure().nodes.iter().enumerate().rev() {
        match node {
            Node::Leaf { label, outputs, .. } => tree
                .get_leaf_outputs(label, outputs)
                .for_each(|output| values[index * output_count + output.index as usize] = output.value),
            Node::Split { left, .. } => {
                for output in 0..output_count {
                    let children = [left as usize, left as usize + 1];
                    let child_values = children.map(|child| values[child * output_count + output]);
                    values[index * output_count + output] =
                        compute_weighted_mean(child_values, children.map(|child| weights[child]));
                }
            }
        }
    }
    Ok(values)
}

/// Correctly rounded if both values are ratios of integers, as class probabilities usually are.
fn compute_weighted_mean(values: [f64; 2], weights: [f64; 2]) -> f64 {
    let (sums, total) = ([0, 1].map(|child| (values[child] * weights[child]).round()), weights[0] + weights[1]);
    let is_exact = (0..2).all(|child| sums[child].abs() < 1e15 && sums[child] / weights[child] == values[child]);
    let mean = if is_exact {
        (sums[0] + sums[1]) / total
    } else {
        weights[0] / total * values[0] + weights[1] / total * values[1]
    };
    mean.clamp(values[0].min(values[1]), values[0].max(values[1]))
}

fn compute_class_impurity(kind: CriterionKind, class_counts: &[usize], mut probabilities: &[f64]) -> f64 {
    let impurities = class_counts.iter().map(|&class_count| {
        kind.compute_impurity(probabilities.split_off(..class_count).expect("the class counts sum to the length"))
    });
    impurities.sum::<f64>() / class_counts.len() as f64
}

fn compute_mean_divergence(loss: Loss, values: &[f64], means: &[f64]) -> f64 {
    let divergences = values.iter().zip(means).map(|(&value, &mean)| match loss {
        _ if value == mean => 0.0,
        Loss::Poisson => mean * compute_unit_deviance((value - mean) / mean),
        _ => (value - mean) * (value - mean),
    });
    divergences.sum::<f64>() / values.len() as f64
}
