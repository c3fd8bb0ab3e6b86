//! The classification criterion, for any impurity. A leaf's outputs are its class probabilities.

use std::marker::PhantomData;

use super::class_statistics::{ClassStatistics, ClassStatisticsScratch, get_segment};
use super::impurity::{Impurity, ImpurityAccumulator};
use super::task_statistics::TaskStatistics;
use super::traits::{Criterion, NodeSamples, TIE_TOLERANCE};
use crate::data::{ClassificationTargets, make_weight_scaler};
use crate::memory::reserve_or_unwind;
use crate::model::{IndexRange, LeafOutput, Node};
use crate::simd::Simd;
use crate::sum::CompensatedSum;

/// The dataset's samples must be sorted by class, so that a sample's group is its label.
#[derive(Clone, Copy)]
pub(crate) struct Classification<'a, I> {
    class_ends: &'a [u32],
    impurity: PhantomData<I>,
}

impl<'a, I> Classification<'a, I> {
    pub fn new(class_ends: &'a [u32]) -> Self {
        Self { class_ends, impurity: PhantomData }
    }
}

impl<I: Impurity> Criterion for Classification<'_, I> {
    type Scratch = ClassStatisticsScratch;
    type Statistics<'a> = ClassStatistics<'a>;

    fn output_count(&self) -> usize {
        self.class_ends.len()
    }

    fn get_group_ends(&self) -> &[u32] {
        self.class_ends
    }

    #[inline(always)]
    fn compute_statistics<'a, S: Simd>(
        &self,
        simd: S,
        samples: &NodeSamples<'a>,
        scratch: &'a mut Self::Scratch,
    ) -> ClassStatistics<'a> {
        ClassStatistics::new(simd, samples, scratch)
    }

    fn get_task_statistics<'a>(node: &'a ClassStatistics) -> Option<TaskStatistics<'a>> {
        Some(TaskStatistics::Classification(node, I::KIND))
    }

    #[inline(always)]
    fn is_pure(&self, node: &ClassStatistics) -> bool {
        node.class_count() == 1
    }

    #[inline(always)]
    fn compute_cost(&self, node: &ClassStatistics) -> f64 {
        ImpurityAccumulator::<I>::compute_cost(node.iter_exact_class_weights())
    }

    #[inline(always)]
    fn make_leaf(&self, node: &ClassStatistics, samples: &NodeSamples, leaf_outputs: &mut Vec<LeafOutput>) -> Node {
        if let [class] = *node.classes {
            return Node::Leaf {
                label: class as u32,
                weight: node.compute_exact_class_weight(0),
                outputs: IndexRange::EMPTY,
            };
        }
        reserve_or_unwind(leaf_outputs, node.class_count());
        let class_weights = node.classes.iter().zip(node.iter_exact_class_weights());
        let range = IndexRange::append(
            leaf_outputs,
            class_weights.map(|(&class, value)| LeafOutput { index: class as u32, value }),
        );
        let outputs = &mut leaf_outputs[range.start as usize..];
        let get_first_row = |class_index| {
            let indices = &node.indices.as_slice()[get_segment(node.class_ends, class_index)];
            indices.iter().map(|&index| samples.training_order[samples.get_dataset_index(index)]).min()
        };
        let weights = outputs.iter().map(|output| output.value);
        let (label, weight) = (node.classes[find_majority_class(weights.clone(), get_first_row)] as u32, weights.sum());
        outputs.iter_mut().for_each(|output| output.value /= weight);
        Node::Leaf { label, weight, outputs: range }
    }
}

/// Returns the index of the maximum weight; of tied ones, that with the smallest `get_first_row`.
#[inline]
fn find_majority_class<T: Ord>(
    weights: impl Iterator<Item = f64> + Clone,
    get_first_row: impl Fn(usize) -> T,
) -> usize {
    let min_tied_weight = weights.clone().fold(0.0, f64::max) * (1.0 - TIE_TOLERANCE);
    let tied = weights.enumerate().filter(|&(_, weight)| weight >= min_tied_weight).map(|(index, _)| index);
    let majority =
        if tied.clone().count() == 1 { tied.clone().next() } else { tied.min_by_key(|&index| get_first_row(index)) };
    majority.unwrap_or(0)
}

/// Each class's weight, up to a common factor.
pub fn compute_class_weights(targets: &ClassificationTargets) -> Vec<f64> {
    let scale_weight = make_weight_scaler(targets.weights.unwrap_or(&[1.0]));
    let mut sums = vec![CompensatedSum::default(); targets.class_count];
    for (row, &label) in targets.labels.iter().enumerate() {
        sums[label as usize].add(scale_weight(targets.get_weight(row)));
    }
    sums.into_iter().map(CompensatedSum::get_total).collect()
}

/// The label that a leaf with these rows predicts.
pub fn find_majority_label(targets: &ClassificationTargets) -> u32 {
    let mut first_rows = vec![usize::MAX; targets.class_count];
    for (row, &label) in targets.labels.iter().enumerate().rev().filter(|&(row, _)| targets.get_weight(row) > 0.0) {
        first_rows[label as usize] = row;
    }
    find_majority_class(compute_class_weights(targets).into_iter(), |class| first_rows[class]) as u32
}
