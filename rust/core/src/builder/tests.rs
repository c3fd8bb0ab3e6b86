//! The builder with a criterion and a splitter that are independent of classes: a minimal regression tree.

use ndarray::Array2;

use super::{SampleWeights, TreeBuilder, TreeConfig, TreeParams};
use crate::Result;
use crate::criterion::{Criterion, NodeSamples};
use crate::data::{ColumnBlock, DatasetOptions, MatrixView, RankedDataset, SampleIndices};
use crate::model::{IndexRange, LeafOutput, Node, SplitCondition, Tree};
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, ensure_padded_len};
use crate::splitter::{NodeInfo, SplitConfig, SplitKind, SplitRecord, Splitter};

#[derive(Clone, Copy)]
struct SquaredError<'a> {
    targets: &'a [f64],
    group_ends: [u32; 1],
}

struct NodeTargets<'a> {
    indices: SampleIndices<'a>,
    targets: &'a [f64],
}

fn compute_mean(targets: impl Iterator<Item = f64> + Clone) -> f64 {
    targets.clone().sum::<f64>() / targets.count() as f64
}

fn compute_squared_error(targets: impl Iterator<Item = f64> + Clone) -> f64 {
    let mean = compute_mean(targets.clone());
    targets.map(|target| (target - mean).powi(2)).sum()
}

impl Criterion for SquaredError<'_> {
    type Scratch = Vec<f64>;
    type Statistics<'a> = NodeTargets<'a>;

    fn output_count(&self) -> usize {
        1
    }

    fn get_group_ends(&self) -> &[u32] {
        &self.group_ends
    }

    fn compute_statistics<'a, S: Simd>(
        &self,
        _: S,
        samples: &NodeSamples<'a>,
        scratch: &'a mut Vec<f64>,
    ) -> NodeTargets<'a> {
        scratch.clear();
        scratch.extend(samples.indices.as_slice().iter().map(|&index| self.targets[samples.get_dataset_index(index)]));
        NodeTargets { indices: samples.indices, targets: scratch }
    }

    fn is_pure(&self, node: &NodeTargets) -> bool {
        node.targets.iter().all(|&target| target == node.targets[0])
    }

    fn compute_cost(&self, node: &NodeTargets) -> f64 {
        compute_squared_error(node.targets.iter().copied())
    }

    fn make_leaf(&self, node: &NodeTargets, _: &NodeSamples, leaf_outputs: &mut Vec<LeafOutput>) -> Node {
        let output = LeafOutput { index: 0, value: compute_mean(node.targets.iter().copied()) };
        Node::Leaf { label: 0, weight: node.targets.len() as f64, outputs: IndexRange::append(leaf_outputs, [output]) }
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Candidate {
    cost: f64,
    draw_index: usize,
    split_key: i32,
}

#[derive(Default)]
struct ExhaustiveSplitter {
    best: Option<Candidate>,
    keys: Vec<i32>,
    scratch: Vec<i32>,
}

impl ExhaustiveSplitter {
    fn insert_candidate(&mut self, candidate: Candidate) {
        self.best = self.best.filter(|&best| best <= candidate).or(Some(candidate));
    }
}

impl Splitter<SquaredError<'_>> for ExhaustiveSplitter {
    fn begin_node(&mut self, _: &NodeTargets, _: NodeInfo, _: &SplitConfig) {
        self.best = None;
    }

    fn evaluate_feature<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeTargets,
        config: &SplitConfig,
        features: &[u32],
        draw_index: usize,
    ) -> bool {
        let keys = ensure_padded_len(&mut self.keys, node.targets.len());
        let range = config.get_column(features[draw_index]).gather_ranks(simd, node.indices, keys);
        for split_key in range.min..range.max {
            let samples = node.targets.iter().zip(&self.keys);
            let get_child = |is_left| {
                samples.clone().filter(move |&(_, &key)| (key <= split_key) == is_left).map(|(&target, _)| target)
            };
            let cost = compute_squared_error(get_child(true)) + compute_squared_error(get_child(false));
            self.insert_candidate(Candidate { cost, draw_index, split_key });
        }
        range.min < range.max
    }

    fn merge_results(&mut self, other: &Self) {
        other.best.into_iter().for_each(|candidate| self.insert_candidate(candidate));
    }

    fn select_best_split<S: Simd>(
        &mut self,
        simd: S,
        node: &NodeTargets,
        config: &SplitConfig,
        features: &[u32],
    ) -> Result<Option<SplitRecord<'_>>> {
        let Some(Candidate { cost, draw_index, split_key }) = self.best else { return Ok(None) };
        let (feature, keys) = (features[draw_index], ensure_padded_len(&mut self.keys, node.targets.len()));
        config.get_column(feature).gather_ranks(simd, node.indices, keys);
        Ok(Some(SplitRecord {
            feature,
            keys,
            split_key,
            kind: SplitKind::Numerical,
            missing_left: false,
            cost,
            middle_value: None,
            scratch: &mut self.scratch,
        }))
    }

    fn estimate_feature_work(node: &NodeTargets) -> usize {
        node.targets.len()
    }
}

fn predict_value(tree: &Tree, row: [f64; 2]) -> f64 {
    let mut index = 0;
    loop {
        match tree.get_structure().nodes[index] {
            Node::Leaf { label, outputs, .. } => {
                return tree.get_leaf_outputs(label, outputs).map(|output| output.value).sum();
            }
            Node::Split { feature, left, condition: SplitCondition::Numerical { threshold, .. } } => {
                index = left as usize + usize::from(row[feature as usize] > threshold.0);
            }
            Node::Split { .. } => unreachable!("no feature is categorical"),
        }
    }
}

#[test]
fn every_growth_policy_recovers_a_step_function() {
    const ROW_COUNT: usize = 60_000;
    let get_target = |row: [f64; 2]| {
        if row[0] < 2.5 {
            -7.0
        } else if row[1] < 0.5 {
            0.0
        } else {
            3.5
        }
    };
    let values = Array2::from_shape_fn((ROW_COUNT, 2), |(row, feature)| (row % [5, 3][feature]) as f64);
    let targets: Vec<f64> = values.rows().into_iter().map(|row| get_target([row[0], row[1]])).collect();
    let matrix = MatrixView::new([ColumnBlock::F64(values.view())]).unwrap();
    for (thread_count, max_leaf_nodes) in [(1, None), (2, None), (2, Some(5))] {
        let (context, rows) = (ExecutionContext::new(thread_count), (0..ROW_COUNT as u32).collect());
        let dataset = RankedDataset::new(&matrix, &[false; 2], rows, DatasetOptions::default(), &context).unwrap();
        let config = TreeConfig {
            dataset: &dataset,
            criterion: SquaredError { targets: &targets, group_ends: [ROW_COUNT as u32] },
            params: &TreeParams { max_leaf_nodes, ..TreeParams::UNLIMITED },
            weights: &SampleWeights::Uniform,
            features: &[0, 1],
            max_features: None,
            training_order: dataset.ranks.get_row_indices(),
            seed: 0,
            records_leaf_samples: false,
            context: &context,
            thread_count,
        };
        let tree = TreeBuilder::<_, ExhaustiveSplitter>::build_single_tree(config).unwrap();
        assert_eq!(tree.get_structure().nodes.len(), 5);
        for row in [[2.4, 2.0], [2.6, 0.4], [2.6, 0.6]] {
            assert_eq!(predict_value(&tree, row), get_target(row));
        }
    }
}
