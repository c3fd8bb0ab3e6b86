//! The leaf values of the losses whose Hessian says nothing about the step: quantiles of the leaves' residuals.

use super::loss::{BLOCK_ROWS, BoostingLoss};
use super::quantile::{WeightedValue, select_quantile, sum_weights};
use super::scores::Scores;
use crate::Result;
use crate::builder::BoostedTree;
use crate::criterion::OutputBounds;
use crate::memory::try_resize;
use crate::model::{Node, SplitCondition, UnalignedF64};
use crate::sum::compute_exclusive_prefix_sum;
use crate::team::Team;

pub(super) struct LineSearch<'a> {
    pub loss: BoostingLoss,
    pub targets: &'a [f64],
    /// The residuals, by leaf.
    pub entries: Vec<WeightedValue>,
}

impl LineSearch<'_> {
    /// Sets each leaf's value to the `level` quantile of its residuals. Huber's loss adds one step from there.
    pub fn fit_leaves(
        &mut self,
        team: &mut Team,
        scores: &Scores,
        leaf_ids: &[u32],
        level: f64,
        tree: &mut BoostedTree,
    ) -> Result<()> {
        let mut cursors: Vec<u32> = tree.leaves.iter().map(|leaf| leaf.row_count).collect();
        let row_count = compute_exclusive_prefix_sum(&mut cursors) as usize;
        // A row that the tree did not train on is written to the extra element.
        try_resize(&mut self.entries, row_count + 1, WeightedValue { value: 0.0, weight: 0.0 })?;
        for (block, leaf_ids) in leaf_ids.chunks(BLOCK_ROWS).enumerate() {
            let (targets, block_scores) =
                (&self.targets[block * BLOCK_ROWS..], &scores.get_single_scores()[block * BLOCK_ROWS..]);
            let rows = targets.iter().zip(block_scores).zip(scores.get_round_weights(block)).zip(leaf_ids);
            for (((target, score), &weight), &id) in rows {
                let cursor = &mut cursors[id as usize];
                let index = std::hint::select_unpredictable(weight > 0.0, *cursor as usize, row_count);
                self.entries[index] = WeightedValue { value: target - score, weight };
                *cursor += u32::from(weight > 0.0);
            }
        }
        let mut tasks: Vec<Vec<_>> = (0..team.thread_count()).map(|_| Vec::new()).collect();
        let (mut remaining, mut start) = (&mut self.entries[..], 0);
        for leaf in &mut tree.leaves {
            let len = leaf.row_count as usize;
            tasks[(start + len / 2) * team.thread_count() / (row_count + 1)]
                .push((leaf, remaining.split_off_mut(..len).expect("the leaf's rows")));
            start += len;
        }
        let (is_huber, threshold) = (matches!(self.loss, BoostingLoss::Huber(_)), scores.huber.gradient);
        team.for_each(tasks, |leaves| {
            for (leaf, entries) in leaves {
                leaf.value = select_quantile(entries, level);
                if is_huber && !entries.is_empty() {
                    let terms = entries
                        .iter()
                        .map(|entry| entry.weight * (entry.value - leaf.value).clamp(-threshold, threshold));
                    leaf.value += terms.sum::<f64>() / sum_weights(entries);
                }
            }
        });
        Ok(())
    }
}

/// Clips the leaf values, which the builder's bounds on the Newton steps no longer constrain.
pub(super) fn restore_monotonicity(tree: &mut BoostedTree, monotonic_cst: &[i8]) {
    let nodes = &tree.structure.nodes;
    let mut means = vec![WeightedValue { value: 0.0, weight: 0.0 }; nodes.len()];
    tree.leaves
        .iter()
        .for_each(|leaf| means[leaf.node_index as usize] = WeightedValue { value: leaf.value, weight: leaf.weight });
    for (index, node) in nodes.iter().enumerate().rev() {
        if let &Node::Split { left, .. } = node {
            let (left, right) = (means[left as usize], means[left as usize + 1]);
            let weight = left.weight + right.weight;
            means[index] =
                WeightedValue { value: (left.value * left.weight + right.value * right.weight) / weight, weight };
        }
    }
    let mut bounds = vec![OutputBounds::UNBOUNDED; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        if let &Node::Split { feature, left, condition } = node {
            let (parent, children) = (bounds[index], left as usize..left as usize + 2);
            let is_ordered =
                matches!(condition, SplitCondition::Numerical { threshold: UnalignedF64(..f64::INFINITY), .. });
            let middle_value = parent.clip_value(means[children.start].value.midpoint(means[children.start + 1].value));
            bounds[children].copy_from_slice(&match monotonic_cst[feature as usize] {
                direction if direction != 0 && is_ordered => parent.split_at(middle_value, direction),
                _ => [parent; 2],
            });
        }
    }
    tree.leaves.iter_mut().for_each(|leaf| leaf.value = bounds[leaf.node_index as usize].clip_value(leaf.value));
}
