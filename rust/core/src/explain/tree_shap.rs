//! Exact path-dependent TreeSHAP, in time linear in the tree size for each quadrature point.
//!
//! On the path to a leaf, let `z` be the fraction of the training weight that satisfies all splits on one feature,
//! and let `o` be 1 if the row satisfies them and 0 otherwise. The feature's Shapley value sums over the leaves
//!
//! ```text
//! value * (o - z) * integral over t in [0, 1] of the product, over the other features, of z + (o - z) t
//! ```
//!
//! The integrand is a polynomial, so Gauss-Legendre quadrature is exact. As in Linear TreeSHAP, products propagate
//! from the root and sums from the leaves. Every factor is positive, so deep trees cause no cancellation.

use super::quadrature::{QuadraturePoint, compute_quadrature_points};
use crate::Result;
use crate::ensemble::Voting;
use crate::inference::{FlatTree, KeyMatrix};
use crate::memory::{try_reserve, try_resize};
use crate::model::{Node, compute_node_weights};
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, simd};

/// The number of rows explained together. A `u32` mask has one bit for each.
pub(super) const SHAP_BLOCK_ROWS: usize = 32;
/// The number of nodes between two interrupt checks.
const INTERRUPT_CHECK_INTERVAL: u32 = 4096;

/// One value for each row of a block.
pub(super) type RowLanes = [f64; SHAP_BLOCK_ROWS];

/// The state of one feature on the current path.
#[derive(Clone, Copy)]
struct PathElement {
    /// `z` in the formula above.
    zero_fraction: f64,
    /// `o` in the formula above, as one bit for each row.
    one_mask: u32,
}

impl PathElement {
    /// A feature without a split on the path.
    const UNUSED: Self = Self { zero_fraction: 1.0, one_mask: u32::MAX };
}

/// The state of a feature above and below one edge of the tree.
#[derive(Clone, Copy)]
struct PathUpdate {
    parent: PathElement,
    child: PathElement,
}

/// A value for each way in which a row can relate to a [`PathUpdate`].
struct ValueByRowState {
    /// The row satisfies all splits on the feature, including this one.
    satisfied: f64,
    /// This is the first split on the feature that the row does not satisfy.
    newly_violated: f64,
    already_violated: f64,
}

impl PathUpdate {
    #[inline(always)]
    fn select_by_row(self, values: ValueByRowState) -> RowLanes {
        let mut lanes = [0.0; SHAP_BLOCK_ROWS];
        for (row, lane) in lanes.iter_mut().enumerate() {
            let is_set = |mask: u32| u64::from(mask) & 1 << row != 0;
            let violated = if is_set(self.parent.one_mask) { values.newly_violated } else { values.already_violated };
            *lane = if is_set(self.child.one_mask) { values.satisfied } else { violated };
        }
        lanes
    }
}

enum Task {
    Enter {
        node_index: u32,
        depth: usize,
        /// The feature of the parent's split.
        feature: usize,
        /// The node's training weight divided by its parent's.
        weight_ratio: f64,
        /// The rows that the parent's split sends to this node.
        row_mask: u32,
    },
    Exit {
        feature: usize,
        parent_element: PathElement,
        /// The index of the subtree's first entry in `subtree_sums`.
        stack_start: usize,
    },
}

/// A tree with the data that is computed once for all rows.
pub(super) struct ShapTree<'a> {
    flat_tree: &'a FlatTree,
    voting: Voting,
    /// Multiplies each leaf value.
    value_scale: f64,
    node_weights: Vec<f64>,
    points: Vec<QuadraturePoint>,
}

impl<'a> ShapTree<'a> {
    pub fn new(flat_tree: &'a FlatTree, voting: Voting, value_scale: f64) -> Result<Self> {
        let tree = flat_tree.get_tree();
        // The degree of the integrand is less than the number of distinct features on a path.
        let max_path_features = (tree.get_depth() as usize).min(tree.feature_count());
        let points = compute_quadrature_points(max_path_features.div_ceil(2).max(1));
        Ok(Self { flat_tree, voting, value_scale, node_weights: compute_node_weights(tree)?, points })
    }

    /// One bit for each row of `keys`, set if the split at `node_index` sends it to the right child.
    #[inline(always)]
    fn compute_right_mask(&self, node_index: u32, keys: &KeyMatrix) -> u32 {
        let (node, categories) = (self.flat_tree.get_nodes()[node_index as usize], self.flat_tree.get_categories());
        let compute_bit = |row: u32| node.select_child(keys.get_row(row)[node.get_feature()], categories) - node.left;
        (0..keys.row_count() as u32).fold(0, |mask, row| mask | compute_bit(row) << row)
    }
}

/// The sum over a subtree's leaves of `output value * path product`, for one output.
struct OutputSums {
    output_index: u32,
    /// One entry for each quadrature point.
    values: Vec<RowLanes>,
}

#[derive(Default)]
pub(super) struct TreeExplainer {
    /// Indexed by feature.
    path_elements: Vec<PathElement>,
    /// The product over the path's features, of shape (depths, quadrature points).
    path_products: Vec<RowLanes>,
    /// A stack with the sums of the finished subtrees.
    subtree_sums: Vec<OutputSums>,
    /// Allocations for `OutputSums::values` to reuse.
    buffer_pool: Vec<Vec<RowLanes>>,
    /// For each quadrature point, the factor that converts a subtree's sum to a contribution.
    coefficients: Vec<RowLanes>,
}

impl TreeExplainer {
    /// Adds one tree's SHAP values to `shap_values`, in which features are `feature_stride` apart.
    #[simd]
    pub fn accumulate_tree<S: Simd>(
        &mut self,
        _: S,
        shap_tree: &ShapTree,
        keys: &KeyMatrix,
        shap_values: &mut [RowLanes],
        feature_stride: usize,
        context: &ExecutionContext,
    ) -> Result<()> {
        let ShapTree { flat_tree, voting, value_scale, node_weights, points } = shap_tree;
        let (tree, point_count) = (flat_tree.get_tree(), points.len());
        try_resize(&mut self.path_elements, tree.feature_count(), PathElement::UNUSED)?;
        // Depth 0 is the empty product. The root is entered at depth 1, through an edge that changes nothing.
        let product_count = self.path_products.len().max((tree.get_depth() as usize + 2) * point_count);
        try_resize(&mut self.path_products, product_count, [0.0; SHAP_BLOCK_ROWS])?;
        self.path_products[..point_count].fill([1.0; SHAP_BLOCK_ROWS]);
        let mut tasks =
            vec![Task::Enter { node_index: 0, depth: 1, feature: 0, weight_ratio: 1.0, row_mask: u32::MAX }];
        while let Some(task) = tasks.pop() {
            let (node_index, depth) = match task {
                Task::Exit { feature, parent_element: parent, stack_start } => {
                    let child = std::mem::replace(&mut self.path_elements[feature], parent);
                    self.merge_subtree_sums(stack_start);
                    let feature_values = &mut shap_values[feature * feature_stride..];
                    self.add_contributions(points, PathUpdate { parent, child }, stack_start, feature_values);
                    continue;
                }
                Task::Enter { node_index, depth, feature, weight_ratio, row_mask } => {
                    let parent = self.path_elements[feature];
                    let child = PathElement {
                        zero_fraction: parent.zero_fraction * weight_ratio,
                        one_mask: parent.one_mask & row_mask,
                    };
                    self.path_elements[feature] = child;
                    self.extend_path(points, depth, PathUpdate { parent, child }, weight_ratio);
                    tasks.push(Task::Exit { feature, parent_element: parent, stack_start: self.subtree_sums.len() });
                    (node_index, depth)
                }
            };
            if node_index.is_multiple_of(INTERRUPT_CHECK_INTERVAL) {
                context.check_interrupt()?;
            }
            match tree.get_structure().nodes[node_index as usize] {
                Node::Split { feature, left, .. } => {
                    let right_mask = shap_tree.compute_right_mask(node_index, keys);
                    for (child_index, row_mask) in [(left + 1, right_mask), (left, !right_mask)] {
                        tasks.push(Task::Enter {
                            node_index: child_index,
                            depth: depth + 1,
                            feature: feature as usize,
                            weight_ratio: node_weights[child_index as usize] / node_weights[node_index as usize],
                            row_mask,
                        });
                    }
                }
                Node::Leaf { label, outputs, .. } => {
                    for output in tree.get_leaf_outputs(label, voting.select_outputs(outputs)) {
                        let mut values = self.buffer_pool.pop().unwrap_or_default();
                        values.clear();
                        try_reserve(&mut values, point_count)?;
                        values.extend_from_slice(&self.path_products[depth * point_count..][..point_count]);
                        let value = output.value * value_scale;
                        values.as_flattened_mut().iter_mut().for_each(|lane| *lane *= value);
                        self.subtree_sums.push(OutputSums { output_index: output.index, values });
                    }
                }
            }
        }
        self.buffer_pool.extend(self.subtree_sums.drain(..).map(|sums| sums.values));
        Ok(())
    }

    /// Computes the products at `depth` from those of the parent, by replacing the factor of the updated feature.
    #[inline(always)]
    fn extend_path(&mut self, points: &[QuadraturePoint], depth: usize, update: PathUpdate, weight_ratio: f64) {
        let (parent_fraction, child_fraction) = (update.parent.zero_fraction, update.child.zero_fraction);
        let (parent_products, products) = self.path_products[(depth - 1) * points.len()..].split_at_mut(points.len());
        for ((product, parent_product), point) in products.iter_mut().zip(&*parent_products).zip(points) {
            let t = point.abscissa;
            let inverse_parent_factor = 1.0 / (parent_fraction + (1.0 - parent_fraction) * t);
            let factors = update.select_by_row(ValueByRowState {
                satisfied: (child_fraction + (1.0 - child_fraction) * t) * inverse_parent_factor,
                newly_violated: child_fraction * (1.0 - t) * inverse_parent_factor,
                already_violated: weight_ratio,
            });
            (0..SHAP_BLOCK_ROWS).for_each(|row| product[row] = parent_product[row] * factors[row]);
        }
    }

    /// Sums the entries of `subtree_sums[stack_start..]` that have equal output indices.
    #[inline(always)]
    fn merge_subtree_sums(&mut self, stack_start: usize) {
        self.subtree_sums[stack_start..].sort_by_key(|sums| sums.output_index);
        for index in (stack_start + 1..self.subtree_sums.len()).rev() {
            if self.subtree_sums[index].output_index == self.subtree_sums[index - 1].output_index {
                let source = self.subtree_sums.swap_remove(index).values;
                let target = self.subtree_sums[index - 1].values.as_flattened_mut();
                target.iter_mut().zip(source.as_flattened()).for_each(|(sum, value)| *sum += value);
                self.buffer_pool.push(source);
            }
        }
    }

    /// Adds a finished subtree's contribution to `feature_values`, the SHAP values of its parent's feature.
    #[inline(always)]
    fn add_contributions(
        &mut self,
        points: &[QuadraturePoint],
        update: PathUpdate,
        stack_start: usize,
        feature_values: &mut [RowLanes],
    ) {
        self.coefficients.resize(points.len(), [0.0; SHAP_BLOCK_ROWS]);
        for (coefficients, &QuadraturePoint { abscissa: t, weight }) in self.coefficients.iter_mut().zip(points) {
            let compute_coefficient = |fraction: f64| (1.0 - fraction) / (fraction + (1.0 - fraction) * t);
            // An ancestor that splits the same feature also counts these leaves, so its term is subtracted.
            let ancestor_term = compute_coefficient(update.parent.zero_fraction);
            *coefficients = update.select_by_row(ValueByRowState {
                satisfied: weight * (compute_coefficient(update.child.zero_fraction) - ancestor_term),
                newly_violated: weight * (-1.0 / (1.0 - t) - ancestor_term),
                already_violated: 0.0,
            });
        }
        for OutputSums { output_index, values } in &self.subtree_sums[stack_start..] {
            let mut total = feature_values[*output_index as usize];
            for (sums, coefficients) in values.iter().zip(&self.coefficients) {
                (0..SHAP_BLOCK_ROWS).for_each(|row| total[row] += sums[row] * coefficients[row]);
            }
            feature_values[*output_index as usize] = total;
        }
    }
}
