//! The integral of [`tree_shap`](super::tree_shap) for one output of a small tree, with every constant precomputed.
//!
//! Each leaf value is multiplied by the leaf's fraction of the training weight, and each factor is divided by `z`.
//! A feature's factor is then `1 - t + t y`, where `y` is `1 / z` if the row satisfies the feature's splits and 0
//! otherwise. At a split with `y` above it and `y1`, `y2` below it, and with child sums `u1`, `u2`:
//!
//! ```text
//! sum          = ((1 - t) (u1 + u2) + t (y1 u1 + y2 u2)) / (1 - t + t y)
//! contribution = path product * (y1 u1 + y2 u2 - y (u1 + u2)) / (1 - t + t y)^2
//! ```
//!
//! Sums propagate from the leaves in one pass, and path products from the root in a second.

use super::quadrature::{QuadraturePoint, compute_quadrature_points};
use super::tree_shap::{RowLanes, SHAP_BLOCK_ROWS};
use crate::Result;
use crate::inference::{FlatNode, FlatTree, KeyMatrix};
use crate::memory::try_resize;
use crate::model::{Node, compute_node_weights};
use crate::simd::{Select, Simd, SimdBase, f64x8, load, simd, store};

const MAX_LEAVES: usize = 256;
/// `1 / z` and its square must not overflow, even when multiplied by a leaf value.
const MIN_WEIGHT_FRACTION: f64 = 1e-15;
/// The number of rows in a vector.
const GROUP_ROWS: usize = 8;

#[derive(Clone, Copy)]
#[repr(align(64))]
struct GroupLanes([f64; GROUP_ROWS]);

impl GroupLanes {
    const ZERO: Self = Self([0.0; GROUP_ROWS]);

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        load(simd, &self.0, 0)
    }

    #[inline(always)]
    fn store<S: Simd>(&mut self, vector: f64x8<S>) {
        store(vector, &mut self.0, 0);
    }
}

/// The factors of the formulas above, for one split and one quadrature point.
#[derive(Clone, Copy)]
struct PointFactors {
    /// Multiplies `u1 + u2`.
    plain: f64,
    /// Multiplies `y1 u1 + y2 u2`.
    weighted: f64,
    /// Includes the quadrature weight.
    contribution: f64,
}

impl PointFactors {
    fn new(QuadraturePoint { abscissa: t, weight }: QuadraturePoint, y: f64) -> Self {
        let inverse = 1.0 / (1.0 - t + t * y);
        Self { plain: (1.0 - t) * inverse, weighted: t * inverse, contribution: weight * inverse * inverse }
    }
}

/// The edge below a split, as `2 * step index + child index`, and its `1 / z`.
#[derive(Clone, Copy)]
struct Edge {
    index: usize,
    y: f64,
}

/// A split. Its children are ordered so that the first is a leaf only if both are.
#[derive(Clone, Copy)]
struct Step {
    node: FlatNode,
    is_right_child_first: bool,
    /// The number of children that are splits.
    inner_child_count: u8,
    /// The lowest edge above this split that belongs to a split of the same feature.
    ancestor: Option<Edge>,
    child_ys: [f64; 2],
    leaf_values: [f64; 2],
    /// The stack slot of this split and of its first child. The second child has the next one.
    slot: usize,
    first_factor_index: usize,
}

pub(super) struct SmallShapTree<'a> {
    categories: &'a [u32],
    /// Each split precedes the subtree of its second child, which precedes that of its first.
    steps: Vec<Step>,
    factors: Vec<PointFactors>,
    point_count: usize,
    slot_count: usize,
}

struct StepCollector<'a, F> {
    tree: &'a FlatTree,
    node_weights: Vec<f64>,
    get_leaf_value: F,
    /// The feature and the edge of each split above the current node.
    path: Vec<(u32, Edge)>,
    steps: Vec<Step>,
}

impl<F: Fn(u32) -> f64> StepCollector<'_, F> {
    /// Returns the largest number of features that a path through this subtree adds.
    fn collect_steps(&mut self, node_index: u32, slot: usize) -> usize {
        let nodes = &self.tree.get_tree().get_structure().nodes;
        let Node::Split { feature, left, .. } = nodes[node_index as usize] else { return 0 };
        let is_leaf = |index: u32| matches!(nodes[index as usize], Node::Leaf { .. });
        let children = if is_leaf(left) { [left + 1, left] } else { [left, left + 1] };
        let ancestor = self.path.iter().rfind(|(other, _)| *other == feature).map(|&(_, edge)| edge);
        let get_weight = |index: u32| self.node_weights[index as usize];
        let child_ys =
            children.map(|child| ancestor.map_or(1.0, |edge| edge.y) * (get_weight(node_index) / get_weight(child)));
        let compute_leaf_value = |child| (self.get_leaf_value)(child) * (get_weight(child) / get_weight(0));
        let step_index = self.steps.len();
        self.steps.push(Step {
            node: self.tree.get_nodes()[node_index as usize],
            is_right_child_first: is_leaf(left),
            inner_child_count: u8::from(!is_leaf(left)) + u8::from(!is_leaf(left + 1)),
            ancestor,
            child_ys,
            leaf_values: children.map(|child| if is_leaf(child) { compute_leaf_value(child) } else { 0.0 }),
            slot,
            first_factor_index: 0,
        });
        let mut max_feature_count = 0;
        for child_index in [1, 0] {
            self.path.push((feature, Edge { index: 2 * step_index + child_index, y: child_ys[child_index] }));
            max_feature_count = max_feature_count.max(self.collect_steps(children[child_index], slot + child_index));
            self.path.pop();
        }
        max_feature_count + usize::from(ancestor.is_none())
    }
}

impl<'a> SmallShapTree<'a> {
    /// `None` if the tree is too large, or its weights are too unequal. `get_leaf_value` takes a node index.
    pub fn new(tree: &'a FlatTree, get_leaf_value: impl Fn(u32) -> f64) -> Result<Option<Self>> {
        if tree.get_tree().leaf_count() > MAX_LEAVES {
            return Ok(None);
        }
        let node_weights = compute_node_weights(tree.get_tree())?;
        if node_weights.iter().any(|weight| weight / node_weights[0] < MIN_WEIGHT_FRACTION) {
            return Ok(None);
        }
        let steps = Vec::with_capacity(node_weights.len() / 2);
        let mut collector = StepCollector { tree, node_weights, get_leaf_value, path: Vec::new(), steps };
        // The degree of the integrand is less than the number of distinct features on a path.
        let points = compute_quadrature_points(collector.collect_steps(0, 0).div_ceil(2));
        let mut steps = collector.steps;
        // The splits without an ancestor share the first factors.
        let mut factors: Vec<PointFactors> = points.iter().map(|&point| PointFactors::new(point, 1.0)).collect();
        for step in &mut steps {
            if let Some(Edge { y, .. }) = step.ancestor {
                step.first_factor_index = factors.len();
                factors.extend(points.iter().map(|&point| PointFactors::new(point, y)));
            }
        }
        let slot_count = steps.iter().map(|step| step.slot).max().unwrap_or(0) + 2;
        Ok(Some(Self { categories: tree.get_categories(), steps, factors, point_count: points.len(), slot_count }))
    }
}

#[derive(Default)]
pub(super) struct SmallTreeExplainer {
    /// The keys of a block, by feature.
    key_columns: Vec<[u64; SHAP_BLOCK_ROWS]>,
    row_count: usize,
    /// `y` for each edge.
    edge_ys: Vec<[GroupLanes; 2]>,
    /// Of shape (slots, points): subtree sums in the first pass, and path products in the second.
    stack: Vec<GroupLanes>,
    /// Of shape (steps, points): each contribution without its path product.
    differences: Vec<GroupLanes>,
}

/// The buffers of one step, with one element for each quadrature point.
struct StepBuffers<'a> {
    factors: &'a [PointFactors],
    first_slot: &'a mut [GroupLanes],
    second_slot: &'a mut [GroupLanes],
    differences: &'a mut [GroupLanes],
    child_ys: &'a [GroupLanes; 2],
}

/// Calls the instance of `$function` that matches the step's shape.
macro_rules! call_for_step {
    ($function:ident($simd:expr, $step:expr, $buffers:expr)) => {
        match ($step.inner_child_count, $step.ancestor.is_some()) {
            (0, false) => $function::<_, 0, false>($simd, $step, $buffers),
            (0, true) => $function::<_, 0, true>($simd, $step, $buffers),
            (1, false) => $function::<_, 1, false>($simd, $step, $buffers),
            (1, true) => $function::<_, 1, true>($simd, $step, $buffers),
            (_, false) => $function::<_, 2, false>($simd, $step, $buffers),
            (_, true) => $function::<_, 2, true>($simd, $step, $buffers),
        }
    };
}

impl SmallTreeExplainer {
    pub fn load_block(&mut self, keys: &KeyMatrix, feature_count: usize) -> Result<()> {
        self.row_count = keys.row_count();
        try_resize(&mut self.key_columns, feature_count, [0; SHAP_BLOCK_ROWS])?;
        for row in 0..self.row_count {
            self.key_columns.iter_mut().zip(keys.get_row(row as u32)).for_each(|(column, &key)| column[row] = key);
        }
        Ok(())
    }

    /// Adds the SHAP values of the loaded block to `shap_values`, in which features are `feature_stride` apart.
    #[simd]
    pub fn accumulate_tree<S: Simd>(
        &mut self,
        simd: S,
        tree: &SmallShapTree,
        shap_values: &mut [RowLanes],
        feature_stride: usize,
    ) {
        let (steps, point_count) = (&tree.steps[..], tree.point_count);
        // The tree's size limit bounds these buffers.
        self.edge_ys.resize(self.edge_ys.len().max(steps.len()), [GroupLanes::ZERO; 2]);
        self.stack.resize(self.stack.len().max(tree.slot_count * point_count), GroupLanes::ZERO);
        self.differences.resize(self.differences.len().max(steps.len() * point_count), GroupLanes::ZERO);
        for group in 0..self.row_count.div_ceil(GROUP_ROWS) {
            self.evaluate_splits(simd, tree, group);
            for (step_index, step) in steps.iter().enumerate().rev() {
                call_for_step!(sum_children(simd, step, self.get_buffers(tree, step_index)));
            }
            self.stack[..point_count].fill(GroupLanes([1.0; GROUP_ROWS]));
            for (step_index, step) in steps.iter().enumerate() {
                let contribution = call_for_step!(extend_paths(simd, step, self.get_buffers(tree, step_index)));
                let values = &mut shap_values[step.node.get_feature() * feature_stride];
                store(load::<S, f64x8<S>>(simd, values, group * GROUP_ROWS) + contribution, values, group * GROUP_ROWS);
            }
        }
    }

    #[inline(always)]
    fn evaluate_splits<S: Simd>(&mut self, simd: S, tree: &SmallShapTree, group: usize) {
        let zero = f64x8::splat(simd, 0.0);
        for (step_index, step) in tree.steps.iter().enumerate() {
            let keys = &self.key_columns[step.node.get_feature()].as_chunks::<GROUP_ROWS>().0[group];
            let goes_right = step.node.evaluate_keys(simd, keys, tree.categories);
            let goes_first = if step.is_right_child_first { goes_right } else { !goes_right };
            let mut first_y = goes_first.select(f64x8::splat(simd, step.child_ys[0]), zero);
            let mut second_y = goes_first.select(zero, f64x8::splat(simd, step.child_ys[1]));
            if let Some(Edge { index, .. }) = step.ancestor {
                let is_satisfied = self.edge_ys.as_flattened()[index].load(simd).simd_gt(zero);
                (first_y, second_y) = (is_satisfied.select(first_y, zero), is_satisfied.select(second_y, zero));
            }
            self.edge_ys[step_index][0].store(first_y);
            self.edge_ys[step_index][1].store(second_y);
        }
    }

    #[inline(always)]
    fn get_buffers<'a>(&'a mut self, tree: &'a SmallShapTree, step_index: usize) -> StepBuffers<'a> {
        let (step, point_count) = (&tree.steps[step_index], tree.point_count);
        let (first_slot, remaining_slots) = self.stack[step.slot * point_count..].split_at_mut(point_count);
        StepBuffers {
            factors: &tree.factors[step.first_factor_index..][..point_count],
            first_slot,
            second_slot: &mut remaining_slots[..point_count],
            differences: &mut self.differences[step_index * point_count..][..point_count],
            child_ys: &self.edge_ys[step_index],
        }
    }
}

/// Replaces the sums of the children by that of the split, and stores the split's differences.
#[inline(always)]
fn sum_children<S: Simd, const INNER_CHILD_COUNT: usize, const HAS_ANCESTOR: bool>(
    simd: S,
    step: &Step,
    StepBuffers { factors, first_slot, second_slot, differences, child_ys }: StepBuffers,
) {
    let (first_y, second_y) = (child_ys[0].load(simd), child_ys[1].load(simd));
    let (is_satisfied, y) = ((first_y + second_y).simd_gt(0.0), step.ancestor.map_or(1.0, |edge| edge.y));
    let (first_value, second_value) =
        (f64x8::splat(simd, step.leaf_values[0]), f64x8::splat(simd, step.leaf_values[1]));
    for (point, factors) in factors.iter().enumerate() {
        let first_sum = if INNER_CHILD_COUNT > 0 { first_slot[point].load(simd) } else { first_value };
        let second_sum = if INNER_CHILD_COUNT > 1 { second_slot[point].load(simd) } else { second_value };
        let (plain_sum, weighted_sum) = (first_sum + second_sum, first_sum * first_y + second_sum * second_y);
        let sum = plain_sum * factors.plain + weighted_sum * factors.weighted;
        // A split changes no factor of a row that violates an earlier split of its feature.
        first_slot[point].store(if HAS_ANCESTOR { is_satisfied.select(sum, plain_sum) } else { sum });
        let difference = weighted_sum - if HAS_ANCESTOR { plain_sum * y } else { plain_sum };
        differences[point].store(difference * factors.contribution);
    }
}

/// Replaces the split's path products by those of its inner children, and returns its contribution.
#[inline(always)]
fn extend_paths<S: Simd, const INNER_CHILD_COUNT: usize, const HAS_ANCESTOR: bool>(
    simd: S,
    _: &Step,
    StepBuffers { factors, first_slot, second_slot, differences, child_ys }: StepBuffers,
) -> f64x8<S> {
    let (first_y, second_y) = (child_ys[0].load(simd), child_ys[1].load(simd));
    let (is_satisfied, zero) = ((first_y + second_y).simd_gt(0.0), f64x8::splat(simd, 0.0));
    let mut contribution = zero;
    for (point, factors) in factors.iter().enumerate() {
        let product = first_slot[point].load(simd);
        contribution += product * differences[point].load(simd);
        if INNER_CHILD_COUNT > 0 {
            let extended = product * (first_y * factors.weighted + factors.plain);
            first_slot[point].store(if HAS_ANCESTOR { is_satisfied.select(extended, product) } else { extended });
        }
        if INNER_CHILD_COUNT > 1 {
            let extended = product * (second_y * factors.weighted + factors.plain);
            second_slot[point].store(if HAS_ANCESTOR { is_satisfied.select(extended, product) } else { extended });
        }
    }
    if HAS_ANCESTOR { is_satisfied.select(contribution, zero) } else { contribution }
}
