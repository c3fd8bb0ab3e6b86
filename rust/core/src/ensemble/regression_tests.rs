//! The predictions, explanations and serialization of hand-built regression forests.

use ndarray::{Array2, s};

use super::quantile::{DistributionSource, attach_leaf_distributions};
use super::{FeatureSampling, Forest, OobMask, Sampler, SamplingParams, Voting, predict_oob_values, predict_quantiles};
use crate::data::{ColumnBlock, MatrixView, RegressionTargets, Targets};
use crate::explain::{
    PermutationOptions, compute_expected_value, compute_impurity_importances, compute_permutation_importances,
    compute_shap_values,
};
use crate::inference::FlatTree;
use crate::model::{IndexRange, LeafOutput, LeafSamples, Node, SplitCondition, Tree, TreeStructure, UnalignedF64};
use crate::parallel::ExecutionContext;
use crate::random::JavaRandom;
use crate::simd::Isa;
use crate::{Error, Result};

const FEATURE_COUNT: usize = 2;

/// A split of feature 0 at `threshold`, with a left leaf of weight 1 and a right leaf of weight 3.
fn make_stump_structure(threshold: f64, left_values: &[f64], right_values: &[f64]) -> TreeStructure {
    let condition = SplitCondition::Numerical { threshold: UnalignedF64(threshold), decimals: 4, missing_left: false };
    let mut structure =
        TreeStructure { nodes: vec![Node::Split { feature: 0, left: 1, condition }], ..TreeStructure::default() };
    for (weight, values) in [(1.0, left_values), (3.0, right_values)] {
        let entries = (0..).zip(values).map(|(index, &value)| LeafOutput { index, value });
        let outputs = IndexRange::append(&mut structure.leaf_outputs, entries);
        structure.nodes.push(Node::Leaf { label: 0, weight, outputs });
    }
    structure
}

fn make_gains(gains: [f64; 2]) -> Option<Vec<crate::model::FeatureGain>> {
    Some((0..).zip(gains).map(|(feature, gain)| crate::model::FeatureGain { feature, gain }).collect())
}

fn make_stump(threshold: f64, left_values: &[f64], right_values: &[f64]) -> Tree {
    let structure = make_stump_structure(threshold, left_values, right_values);
    Tree::new_regressor(
        TreeStructure { feature_gains: make_gains([2.5, 0.0]), ..structure },
        FEATURE_COUNT,
        left_values.len(),
    )
    .unwrap()
}

fn make_forest(trees: impl IntoIterator<Item = Tree>) -> Result<Forest> {
    Forest::new(trees.into_iter().map(FlatTree::new).collect::<Result<_>>()?)
}

fn reload_forest(forest: &Forest, serialize: fn(&Tree) -> Result<Vec<u8>>) -> Forest {
    let reload_tree = |tree: &FlatTree| Tree::from_bytes(&serialize(tree.get_tree()).unwrap()).unwrap();
    make_forest(forest.get_trees().iter().map(reload_tree)).unwrap()
}

fn make_rows(first_feature: impl IntoIterator<Item = f64>) -> Array2<f64> {
    Array2::from(first_feature.into_iter().map(|value| [value, f64::MAX]).collect::<Vec<_>>())
}

fn make_view(rows: &Array2<f64>) -> MatrixView<'_> {
    MatrixView::new([ColumnBlock::F64(rows.view())]).unwrap()
}

fn compute_values(forest: &Forest, rows: &Array2<f64>, context: &ExecutionContext) -> Result<Vec<f64>> {
    let mut values = vec![0.0; rows.nrows() * forest.output_count()];
    forest.predict_values(&make_view(rows), &mut values, context).map(|()| values)
}

fn compute_quantiles(forest: &Forest, rows: &Array2<f64>, quantiles: &[f64]) -> Result<Vec<f64>> {
    let mut values = vec![0.0; rows.nrows() * quantiles.len()];
    predict_quantiles(forest, &make_view(rows), quantiles, &mut values, &ExecutionContext::new(2)).map(|()| values)
}

/// Training samples in ascending order of target.
struct Samples {
    rows: Array2<f64>,
    targets: Vec<f64>,
    real_weights: Option<Vec<f64>>,
}

impl Samples {
    /// A stump whose leaves hold the samples with positive `counts`, each leaf in two interleaved groups.
    fn make_stump(&self, threshold: f64, counts: &[i32]) -> Tree {
        let mut samples = LeafSamples::default();
        for (is_left, parity) in [(false, 1), (true, 0), (false, 0), (true, 1)] {
            for index in (parity..counts.len()).step_by(2) {
                if counts[index] > 0 && (self.rows[(index, 0)] <= threshold) == is_left {
                    samples.indices.push(index as i32);
                    samples.counts.push(counts[index]);
                }
            }
            samples.group_ends.push(samples.indices.len() as u32);
        }
        let source = DistributionSource {
            matrix: &make_view(&self.rows),
            row_indices: &(0..counts.len() as u32).collect::<Vec<_>>(),
            sorted_targets: self.targets.as_slice().into(),
            real_weights: self.real_weights.as_deref(),
        };
        attach_leaf_distributions(make_stump(threshold, &[5.5], &[-7.0]), &samples, &source).unwrap()
    }
}

/// The left leaf holds the targets 1 to 10, and the right leaf only -7.
fn make_ten_target_stump() -> Tree {
    let samples =
        Samples { rows: make_rows([0.0; 10]), targets: (1..=10).map(f64::from).collect(), real_weights: None };
    samples.make_stump(0.5, &[1; 10])
}

#[test]
fn the_mean_of_equal_values_is_exact_on_every_path() {
    let value_pairs = [[0.1, 0.0], [f64::MAX, f64::MIN], [1e-310, -5e-324], [-3.0, 1e15]];
    for ([left, right], tree_count) in value_pairs.into_iter().flat_map(|pair| [1, 3, 130].map(|count| (pair, count))) {
        let forest = make_forest(vec![make_stump(0.5, &[left], &[right]); tree_count]).unwrap();
        let forest = reload_forest(&forest, Tree::to_bytes);
        for ((_, isa), row_count) in
            Isa::list_available().into_iter().flat_map(|isa| [3, 40, 500].map(|count| (isa, count)))
        {
            let rows = make_rows([0.5, 1.0, f64::NAN, f64::MIN].into_iter().cycle().take(row_count));
            let expected: Vec<f64> = [left, right, right, left].into_iter().cycle().take(row_count).collect();
            assert_eq!(
                compute_values(&forest, &rows, &ExecutionContext::with_callback(2, isa, &|_| true)),
                Ok(expected)
            );
        }
    }
}

#[test]
fn a_row_stays_in_a_scalar_leaf_above_the_maximum_depth() {
    let mut structure = TreeStructure::default();
    structure.reset();
    // The left child at depth `d` is a leaf for the values in (d - 1, d].
    let (mut node_index, depth) = (0, 40);
    let compute_leaf_value =
        |level: u32| if level.is_multiple_of(2) { f64::MIN / f64::from(level + 1) } else { f64::from(level) };
    for level in 0..=depth {
        let outputs = IndexRange::append(
            &mut structure.leaf_outputs,
            [LeafOutput { index: 0, value: compute_leaf_value(level) }],
        );
        let leaf = Node::Leaf { label: 0, weight: 0.5f64.powi(level as i32), outputs };
        if level == depth {
            structure.nodes[node_index] = leaf;
            break;
        }
        let left = structure.add_children();
        let condition =
            SplitCondition::Numerical { threshold: UnalignedF64(level.into()), decimals: 4, missing_left: true };
        structure.nodes[node_index] = Node::Split { feature: 0, left, condition };
        (structure.nodes[left as usize], node_index) = (leaf, left as usize + 1);
    }
    let tree = Tree::new_regressor(structure, FEATURE_COUNT, 1).unwrap();
    for (tree_count, row_count) in [(1, 5), (1, 500), (4, 41), (4, 500)] {
        let levels = (0..=depth).cycle().take(row_count);
        let forest = make_forest(vec![tree.clone(); tree_count]).unwrap();
        let actual = compute_values(&forest, &make_rows(levels.clone().map(f64::from)), &ExecutionContext::new(1));
        assert_eq!(actual, Ok(levels.map(compute_leaf_value).collect()));
    }
}

#[test]
fn each_output_is_averaged() {
    for output_count in [2, 11] {
        let scale_indices = |factor: f64| (0..output_count).map(|index| factor * f64::from(index)).collect::<Vec<_>>();
        let trees =
            [(1.0, -2.0), (0.5, 0.0)].map(|(left, right)| make_stump(0.5, &scale_indices(left), &scale_indices(right)));
        let forest = reload_forest(&make_forest(trees).unwrap(), Tree::to_bytes);
        for repeat_count in [1, 20] {
            let actual =
                compute_values(&forest, &make_rows([0.0, 1.0].repeat(repeat_count)), &ExecutionContext::new(1));
            assert_eq!(actual, Ok([scale_indices(0.75), scale_indices(-1.0)].concat().repeat(repeat_count)));
        }
    }
}

#[test]
fn shap_values_are_the_difference_from_the_expected_value() {
    for scale in [1.0, 4e307, 1e-310] {
        let forest = make_forest(vec![make_stump(0.5, &[0.0], &[4.0 * scale]); 50]).unwrap();
        let mut actual = vec![0.0; 4];
        let (rows, context) = (make_rows([0.0, 1.0]), ExecutionContext::new(1));
        compute_shap_values(&forest, &make_view(&rows), Voting::Soft, &mut actual, &context).unwrap();
        actual.extend(compute_expected_value(&forest, Voting::Soft).unwrap());
        for (value, expected) in actual.iter().zip([-3.0, 0.0, 1.0, 0.0, 3.0]) {
            assert!((value / scale - expected).abs() < 1e-12, "{actual:?}");
        }
    }
}

#[test]
fn oob_values_and_permutation_importances_use_the_out_of_bag_rows() {
    let (row_count, context) = (400, ExecutionContext::new(1));
    let params = SamplingParams {
        row_count,
        feature_count: FEATURE_COUNT,
        tree_count: 2,
        seed: 1,
        draw_count: Some(row_count),
        feature_sampling: FeatureSampling::PerTree,
        max_features: FEATURE_COUNT,
        allows_holdout: true,
    };
    let sampler = Sampler::new(params, None, &context).unwrap();
    let rows = make_rows((0..row_count).map(|row| (row % 2) as f64));
    let forest = make_forest([1.0, 3.0].map(|value| make_stump(0.5, &[value], &[value]))).unwrap();
    let mut values = vec![0.0; row_count];
    predict_oob_values(&forest, &make_view(&rows), &sampler, &mut values, &context).unwrap();
    let masks = [0, 1].map(|tree_index| OobMask::new(&sampler, tree_index).unwrap());
    for (row, value) in values.into_iter().enumerate() {
        let [first, second] = masks.each_ref().map(|mask| usize::from(mask.contains_row(row)));
        assert_eq!((!value.is_nan()).then_some(value), [[None, Some(3.0)], [Some(1.0), Some(2.0)]][first][second]);
    }

    // A permutation moves about half of the rows to the other leaf, where their squared error is 100.
    let forest = make_forest(vec![make_stump(0.5, &[0.0], &[10.0]); 2]).unwrap();
    let targets = (&rows.slice(s![.., 0]) * 10.0).to_vec();
    let targets = Targets::Regression(RegressionTargets::new(&targets, 1, None).unwrap());
    let options = PermutationOptions { seed: 0, max_rows_per_tree: row_count };
    let importances =
        compute_permutation_importances(&forest, &make_view(&rows), targets, &sampler, options, &context).unwrap();
    assert_eq!(importances.len(), 2);
    assert!(importances.iter().all(|tree| (35.0..65.0).contains(&tree[0]) && tree[1] == 0.0), "{importances:?}");
}

#[test]
fn feature_gains_are_normalized_per_tree() {
    for new_tree in [Tree::new, Tree::new_regressor] {
        let trees = [[f64::MAX, f64::MAX], [3e-300, 0.0]].map(|gains| {
            let structure = make_stump_structure(0.5, &[0.75, 0.25], &[0.5, 0.5]);
            new_tree(TreeStructure { feature_gains: make_gains(gains), ..structure }, FEATURE_COUNT, 2).unwrap()
        });
        let forest = reload_forest(&make_forest(trees).unwrap(), Tree::to_bytes);
        assert_eq!(compute_impurity_importances(&forest, None, &ExecutionContext::new(1)), Ok(vec![0.75, 0.25]));
    }
}

#[test]
fn classifiers_and_regressors_reject_each_others_operations() {
    let classifier = Tree::new(make_stump_structure(0.5, &[], &[]), FEATURE_COUNT, 1).unwrap();
    let regressor = make_stump(0.5, &[1.0], &[2.0]);
    let mixed_forest = make_forest([classifier.clone(), regressor.clone()]);
    let [classifier, regressor] = [classifier, regressor].map(|tree| make_forest([tree]).unwrap());
    let (rows, context) = (make_rows([0.0]), ExecutionContext::new(1));
    for result in [
        mixed_forest.map(drop),
        compute_values(&classifier, &rows, &context).map(drop),
        regressor.predict_proba(&make_view(&rows), Voting::Soft, &mut [0.0], &context),
        regressor.predict_labels(&make_view(&rows), Voting::Hard, &mut [0], &context),
        compute_expected_value(&regressor, Voting::Hard).map(drop),
        compute_quantiles(&regressor, &rows, &[0.5]).map(drop),
    ] {
        assert!(matches!(result, Err(Error::Unsupported { .. })), "{result:?}");
    }
}

#[test]
fn a_quantile_is_the_smallest_target_whose_cumulative_weight_reaches_it() {
    let quantiles = [0.75, 0.25, 0.3, 0.0, 1.0, 0.7, 0.300001];
    let expected = [[8.0, 3.0, 3.0, 1.0, 10.0, 7.0, 4.0], [-7.0; 7]].concat();
    for tree_count in [1, 7] {
        let forest = make_forest(vec![make_ten_target_stump(); tree_count]).unwrap();
        assert_eq!(compute_quantiles(&forest, &make_rows([0.0, 1.0]), &quantiles), Ok(expected.clone()));
        assert!(!reload_forest(&forest, Tree::to_bytes_without_distributions).supports_quantiles());
        assert!(matches!(compute_quantiles(&forest, &make_rows([0.0]), &[f64::NAN]), Err(Error::Parameter { .. })));
    }
    // The same distribution, from ten leaves that hold one target each.
    let trees = (1..=10).rev().map(|target| {
        let (rows, target) = (make_rows([0.0; 2]), f64::from(target));
        let samples = LeafSamples { indices: vec![0, 1], counts: vec![1, 2], group_ends: vec![2] };
        let (matrix, sorted_targets) = (&make_view(&rows), [target; 2].into());
        let source = DistributionSource { matrix, row_indices: &[0, 1], sorted_targets, real_weights: None };
        attach_leaf_distributions(make_stump(0.5, &[target], &[-7.0]), &samples, &source).unwrap()
    });
    let forest = reload_forest(&make_forest(trees).unwrap(), Tree::to_bytes_without_distributions);
    assert_eq!(compute_quantiles(&forest, &make_rows([0.0, 1.0]), &quantiles), Ok(expected));
}

#[test]
fn quantiles_match_a_cumulative_sum_over_all_samples() {
    let mut random = JavaRandom::new(0);
    let quantiles = [0.0, 0.013, 0.31, 0.5, 0.5, 0.501, 0.977];
    let transforms: [fn(f64) -> f64; 5] =
        [|u| u, |u| (9.0 * u).round(), |u| (200.0 * u).exp(), |u| u * f64::MAX, |u| u * 1e-320];
    for (case_index, transform) in transforms.into_iter().cycle().take(30).enumerate() {
        let (sample_count, max_count) = [(60, 3), (900, 2_000_000_000), (4000, 4)][case_index % 3];
        let mut targets: Vec<f64> = (0..sample_count).map(|_| transform(2.0 * random.next_double() - 1.0)).collect();
        targets.sort_by(f64::total_cmp);
        let rows = make_rows((0..sample_count).map(|_| random.next_double()));
        let real_weights = (case_index % 2 == 1).then(|| (0..sample_count).map(|_| random.next_double()).collect());
        let samples = Samples { rows, targets, real_weights };
        let thresholds = [0.3, 0.5, 0.7];
        let counts =
            thresholds.map(|_| (0..sample_count).map(|_| random.next_below(max_count) as i32).collect::<Vec<_>>());
        let forest = make_forest((0..3).map(|index| samples.make_stump(thresholds[index], &counts[index]))).unwrap();

        let (queries, mut expected) = (make_rows((0..10).map(|index| f64::from(index) / 10.0)), Vec::new());
        for query in queries.column(0) {
            let mut weights = vec![0.0; sample_count];
            for (threshold, counts) in thresholds.iter().zip(&counts) {
                let get_weight = |index: usize| {
                    let shares_leaf = (samples.rows[(index, 0)] <= *threshold) == (query <= threshold);
                    f64::from(shares_leaf)
                        * f64::from(counts[index])
                        * samples.real_weights.as_ref().map_or(1.0, |all| all[index])
                };
                let leaf_weight: f64 = (0..sample_count).map(get_weight).sum();
                (0..sample_count).for_each(|index| weights[index] += get_weight(index) / leaf_weight / 3.0);
            }
            (1..sample_count).for_each(|index| weights[index] += weights[index - 1]);
            let find_index = |quantile: f64| weights.partition_point(|&sum| sum == 0.0 || sum < quantile - 1e-12);
            expected.extend(quantiles.map(|quantile| samples.targets[find_index(quantile)]));
        }
        let reloaded = reload_forest(&forest, Tree::to_bytes);
        assert_eq!(reloaded.get_trees()[0].get_tree().to_bytes(), forest.get_trees()[0].get_tree().to_bytes());
        for forest in [forest, reloaded] {
            assert_eq!(compute_quantiles(&forest, &queries, &quantiles).unwrap(), expected, "case {case_index}");
        }
    }
}

#[test]
fn corrupt_bytes_are_rejected_or_give_finite_results() {
    let samples = Samples {
        rows: make_rows([0.0; 3]),
        targets: vec![-1e308, 0.1, 1e308],
        real_weights: Some(vec![1e-307, 0.3, 1.0]),
    };
    let (rows, context) = (make_rows([0.0, 1.0]), ExecutionContext::new(1));
    for tree in [make_ten_target_stump(), samples.make_stump(0.5, &[1; 3]), make_stump(0.5, &[0.1, 1e308], &[0.0, 2.0])]
    {
        let valid_bytes = tree.to_bytes().unwrap();
        assert!((0..valid_bytes.len()).all(|len| Tree::from_bytes(&valid_bytes[..len]).is_err()));
        for (index, byte) in (0..valid_bytes.len()).flat_map(|index| (0..=u8::MAX).map(move |byte| (index, byte))) {
            let mut bytes = valid_bytes.clone();
            bytes[index] = byte;
            let Ok(tree) = Tree::from_bytes(&bytes) else { continue };
            let forest = make_forest([tree.clone(), tree]).unwrap();
            let mut results = compute_expected_value(&forest, Voting::Soft).unwrap();
            results.extend(compute_impurity_importances(&forest, None, &context).unwrap_or_default());
            results.extend(compute_values(&forest, &rows, &context).unwrap_or_default());
            results.extend(compute_quantiles(&forest, &rows, &[0.0, 0.5, 1.0]).unwrap_or_default());
            assert!(results.iter().all(|value| value.is_finite()), "byte {index} = {byte}: {results:?}");
        }
    }
}
