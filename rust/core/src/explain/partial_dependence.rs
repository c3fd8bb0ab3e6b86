//! Partial dependence of a regression forest, by weighted traversal instead of by prediction.

use crate::Result;
use crate::ensemble::Forest;
use crate::error::{check_length, check_parameter, check_supported};
use crate::memory::{try_new_zeroed, try_reserve};
use crate::model::{Node, SplitCondition, UnalignedF64, compute_node_weights};
use crate::parallel::ExecutionContext;

const NANOSECONDS_PER_NODE: usize = 3;

/// For each point of `grid`, of shape (points, features), the mean prediction: of shape (points, outputs).
///
/// A split on one of `features` is followed. Any other averages its children by their training weights.
pub fn compute_partial_dependence(
    forest: &Forest,
    grid: &[f64],
    features: &[u32],
    context: &ExecutionContext,
) -> Result<Vec<f64>> {
    forest.check_regressor("partial dependence")?;
    check_parameter(!features.is_empty(), "the number of features", "at least 1", 0.0)?;
    check_length("grid values", grid.len().next_multiple_of(features.len()), grid.len())?;
    let is_numerical = features.iter().all(|feature| !forest.get_categorical_features().contains(feature));
    check_supported(is_numerical, "partial dependence", "numerical features")?;
    let (point_count, output_count) = (grid.len() / features.len(), forest.output_count());
    let mut means: Vec<f64> = try_new_zeroed(point_count * output_count)?;
    for tree in forest.get_trees().iter().map(|tree| tree.get_tree()) {
        let (nodes, weights) = (&tree.get_structure().nodes, compute_node_weights(tree)?);
        let thread_count = context.choose_thread_count(point_count * nodes.len() * NANOSECONDS_PER_NODE);
        let points = grid.chunks(features.len()).zip(means.chunks_mut(output_count));
        context.try_map(thread_count, points, |stack: &mut Vec<(usize, f64)>, (point, means)| {
            try_reserve(stack, tree.get_depth() as usize + 2)?;
            stack.push((0, 1.0 / forest.tree_count() as f64));
            while let Some((index, fraction)) = stack.pop() {
                let Node::Split { feature, left, condition } = nodes[index] else {
                    let values = tree.get_regression_values(index as u32);
                    means.iter_mut().zip(values).for_each(|(mean, value)| *mean += fraction * value);
                    continue;
                };
                let left = left as usize;
                match (features.iter().position(|&target| target == feature), condition) {
                    (
                        Some(column),
                        SplitCondition::Numerical { threshold: UnalignedF64(threshold), missing_left, .. },
                    ) => {
                        let goes_left = point[column] <= threshold || (point[column].is_nan() && missing_left);
                        stack.push((left + usize::from(!goes_left), fraction));
                    }
                    _ => stack
                        .extend([left, left + 1].map(|child| (child, fraction * (weights[child] / weights[index])))),
                }
            }
            Ok(())
        })?;
    }
    Ok(means)
}
