//! Exercises all `unsafe` code (gathers, traversals, rounding) on each instruction set.
//! `make memcheck` runs it under Valgrind.

use gsml_core::builder::TreeParams;
use gsml_core::criterion::CriterionKind::Gini;
use gsml_core::criterion::Loss;
use gsml_core::data::{
    ClassificationTargets, ColumnBlock, MatrixView, RegressionTargets, SparseBlock, SparseLayout, SparseValues, Targets,
};
use gsml_core::ensemble::{
    BoostingData, BoostingLoss, BoostingParams, FeatureSampling, Forest, Objective, Sampler, SamplingParams,
    TrainingData, Validation, Voting, fit_boosting, fit_forest, fit_tree, predict_oob,
};
use gsml_core::inference::FlatTree;
use gsml_core::model::Tree;
use gsml_core::parallel::ExecutionContext;
use gsml_core::random::JavaRandom;
use gsml_core::simd::Isa;
use gsml_core::splitter::SearchStrategy::{Auto, BranchAndBound, BruteForce, Histogram};
use gsml_core::splitter::SplitterKind;
use ndarray::{Array2, s};

const IS_CATEGORICAL: [bool; 6] = [false, false, false, false, true, true];

/// The ranks take one, two and (with enough rows) three bytes. The last three features have missing values.
fn generate_values(row_count: usize, random: &mut JavaRandom) -> Array2<f64> {
    Array2::from_shape_fn((row_count, 6), |(_, feature)| match [2, 300, 1 << 30, 9, 5, 90][feature] {
        _ if feature >= 3 && random.next_below(9) == 0 => f64::NAN,
        cardinality => f64::from(random.next_below(cardinality)),
    })
}

fn serialize_trees(forest: &Forest) -> Vec<Vec<u8>> {
    forest.get_trees().iter().map(|tree| tree.get_tree().to_bytes().unwrap()).collect()
}

fn deserialize_trees(trees: &[Vec<u8>]) -> gsml_core::Result<Forest> {
    Forest::new(trees.iter().map(|bytes| FlatTree::new(Tree::from_bytes(bytes)?)).collect::<Result<_, _>>()?)
}

#[test]
fn every_instruction_set_and_strategy_gives_the_same_forest() {
    let mut random = JavaRandom::new(0);
    let row_counts = [1, 2, 15, 16, 17, 65, 900, 160_000];
    for (row_count, is_weighted) in row_counts.into_iter().flat_map(|count| [(count, false), (count, true)]) {
        let values = generate_values(row_count, &mut random);
        let labels: Vec<u32> = (0..row_count).map(|_| random.next_below(3)).collect();
        let weights: Vec<f64> = (0..row_count).map(|_| random.next_double()).collect();
        let (weights, feature_count) = if is_weighted { (Some(&weights[..]), 6) } else { (None, 3) };
        let matrix = &MatrixView::new([ColumnBlock::F64(values.slice(s![.., ..feature_count]))]).unwrap();
        let targets = ClassificationTargets::new(&labels, 3, weights).unwrap();
        let data = TrainingData {
            matrix,
            is_categorical: &IS_CATEGORICAL[..feature_count],
            objective: Objective::Classification(targets, Gini),
        };
        let sampling = SamplingParams {
            row_count,
            feature_count,
            tree_count: 2,
            seed: 1,
            draw_count: Some(row_count),
            feature_sampling: FeatureSampling::PerTree,
            max_features: feature_count,
            allows_holdout: true,
        };
        let is_large = row_count > 1000;
        let strategies = if is_large { &[Auto][..] } else { &[Auto, BruteForce, Histogram, BranchAndBound] };
        let mut results = Vec::new();
        for (_, isa) in Isa::list_available() {
            for &strategy in strategies {
                let context = ExecutionContext::with_callback(2, isa, &|_| true);
                let sampler = Sampler::new(sampling, weights, &context).unwrap();
                let params = TreeParams { strategy, max_depth: is_large.then_some(13), ..TreeParams::UNLIMITED };
                let trees = serialize_trees(&fit_forest(data, &params, &sampler, 0..2, &context).unwrap().forest);
                let forest = deserialize_trees(&trees).unwrap();
                let (mut probabilities, mut oob_output) = (vec![0.0; row_count * 3], vec![0.0; row_count * 4]);
                forest.predict_proba(matrix, Voting::Soft, &mut probabilities, &context).unwrap();
                predict_oob(&forest, matrix, &sampler, Voting::Hard, &mut oob_output, &context).unwrap();
                results.push((trees, probabilities));
            }
        }
        assert!(results.iter().all(|result| *result == results[0]), "{row_count} rows");
    }
}

#[test]
fn float32_read_in_place_gives_the_same_tree_as_float64() {
    let mut random = JavaRandom::new(2);
    // The larger matrix is read with prefetching.
    for (row_count, feature_count, max_depth) in [(900, 150, 20), (110_000, 40, 2)] {
        let float32 = Array2::from_shape_simple_fn((row_count, feature_count), || random.next_double() as f32 - 0.5);
        let (float64, labels) =
            (float32.mapv(f64::from), float32.column(3).mapv(|value| u32::from(value.abs() > 0.2)).to_vec());
        let params = TreeParams { max_features: Some(13), max_depth: Some(max_depth), ..TreeParams::UNLIMITED };
        for ((_, isa), step) in Isa::list_available().into_iter().zip([1, -1, 1]) {
            let context = ExecutionContext::with_callback(1, isa, &|_| true);
            let fit_block = |block| {
                let (matrix, is_categorical) = (&MatrixView::new([block]).unwrap(), &vec![false; feature_count]);
                let targets = ClassificationTargets::new(&labels, 2, None).unwrap();
                let data = TrainingData { matrix, is_categorical, objective: Objective::Classification(targets, Gini) };
                serialize_trees(&fit_tree(data, &params, 0, &context).unwrap().forest)
            };
            assert_eq!(
                fit_block(ColumnBlock::F32(float32.slice(s![..;step, ..;step]))),
                fit_block(ColumnBlock::F64(float64.slice(s![..;step, ..;step])))
            );
        }
    }
}

#[test]
fn a_corrupt_tree_is_rejected_or_safe_to_traverse() {
    let (mut random, context) = (JavaRandom::new(1), ExecutionContext::new(1));
    let values = generate_values(200, &mut random);
    let labels: Vec<u32> = (0..200).map(|_| random.next_below(3)).collect();
    let matrix = &MatrixView::new([ColumnBlock::F64(values.view())]).unwrap();
    let targets = ClassificationTargets::new(&labels, 3, None).unwrap();
    let data =
        TrainingData { matrix, is_categorical: &IS_CATEGORICAL, objective: Objective::Classification(targets, Gini) };
    let params = TreeParams { min_samples_leaf: 9, ..TreeParams::UNLIMITED };
    let valid_bytes = serialize_trees(&fit_tree(data, &params, 0, &context).unwrap().forest).remove(0);
    let mut rejected_count = 0;
    for _ in 0..5000 {
        let mut bytes = valid_bytes.clone();
        // The first four bytes hold the flags and the dimensions, which the prediction below must match.
        bytes[4 + random.next_below(valid_bytes.len() as u32 - 4) as usize] = random.next_int() as u8;
        let Ok(forest) = deserialize_trees(&[bytes]) else {
            rejected_count += 1;
            continue;
        };
        let mut probabilities = vec![0.0; 600];
        forest.predict_proba(matrix, Voting::Soft, &mut probabilities, &context).unwrap();
        assert!((probabilities.iter().sum::<f64>() - 200.0).abs() < 1e-6);
    }
    assert!(rejected_count > 1000);
}

#[test]
fn every_instruction_set_and_strategy_gives_the_same_regression_tree() {
    let mut random = JavaRandom::new(3);
    for (row_count, scale) in [(2, 1.0), (25, 1e300), (700, 1e-300), (9000, 1.0)] {
        let values = generate_values(row_count, &mut random);
        let targets: Vec<f64> = (0..row_count).map(|_| f64::from(random.next_below(50)) * scale).collect();
        let matrix = &MatrixView::new([ColumnBlock::F64(values.view())]).unwrap();
        for loss in [Loss::SquaredError, Loss::Poisson, Loss::AbsoluteError] {
            let objective = Objective::Regression(RegressionTargets::new(&targets, 1, None).unwrap(), loss);
            let data = TrainingData { matrix, is_categorical: &IS_CATEGORICAL, objective };
            for splitter in [SplitterKind::Best, SplitterKind::Random] {
                let mut results = Vec::new();
                for ((_, isa), thread_count) in Isa::list_available().into_iter().zip(1..) {
                    for strategy in [Auto, BruteForce, Histogram, BranchAndBound] {
                        let context = ExecutionContext::with_callback(thread_count, isa, &|_| true);
                        let params = TreeParams { splitter, strategy, ..TreeParams::UNLIMITED };
                        results.push(serialize_trees(&fit_tree(data, &params, 0, &context).unwrap().forest));
                    }
                }
                assert!(results.iter().all(|result| *result == results[0]), "{row_count} rows, {loss:?}");
            }
        }
    }
}

#[test]
fn a_sparse_matrix_gives_the_trees_and_leaves_of_the_dense_one() {
    const SHAPE: [usize; 2] = [500, 300];
    let mut random = JavaRandom::new(4);
    let mut draw_value = |_| if random.next_below(40) == 0 { f64::from(random.next_below(9)) - 3.5 } else { 0.0 };
    let values = Array2::from_shape_fn(SHAPE, &mut draw_value);
    let labels: Vec<u32> = (0..SHAPE[0]).map(|_| random.next_below(3)).collect();
    let dense = MatrixView::new([ColumnBlock::F64(values.view())]).unwrap();
    let rows = dense.to_compressed_rows().unwrap();
    let block =
        SparseBlock::new(SparseLayout::Rows, SHAPE, &rows.offsets, &rows.indices, SparseValues::F64(&rows.values), 0.0);
    let sparse = MatrixView::new([ColumnBlock::Sparse(block.unwrap())]).unwrap();
    let objective = Objective::Classification(ClassificationTargets::new(&labels, 3, None).unwrap(), Gini);
    for (_, isa) in Isa::list_available() {
        let context = ExecutionContext::with_callback(1, isa, &|_| true);
        let [expected, actual] = [&dense, &sparse].map(|matrix| {
            let data = TrainingData { matrix, is_categorical: &[false; SHAPE[1]], objective };
            let params = TreeParams { max_features: Some(17), ..TreeParams::UNLIMITED };
            let (forest, mut leaves) = (fit_tree(data, &params, 0, &context).unwrap().forest, vec![0; SHAPE[0]]);
            forest.predict_leaf_indices(matrix, &mut leaves, &context).unwrap();
            (serialize_trees(&forest), leaves)
        });
        assert_eq!(actual, expected);
    }
}

#[test]
fn every_instruction_set_and_thread_count_gives_the_same_boosted_trees() {
    let mut random = JavaRandom::new(4);
    for row_count in [1, 63, 257, 30_000] {
        let values = generate_values(row_count, &mut random);
        let targets: Vec<f64> = (0..row_count).map(|row| values[(row, 1)] + 300.0 * random.next_double()).collect();
        let data = BoostingData {
            matrix: &MatrixView::new([ColumnBlock::F64(values.view())]).unwrap(),
            is_categorical: &IS_CATEGORICAL,
            targets: Targets::Regression(RegressionTargets::new(&targets, 1, None).unwrap()),
            validation: Validation::None,
            initial_scores: None,
        };
        let params = BoostingParams { subsample: 0.8, ..BoostingParams::new(BoostingLoss::SquaredError, 2) };
        let fit_trees = |isa: Isa, thread_count: usize| {
            let context = ExecutionContext::with_callback(thread_count, isa, &|_| true);
            serialize_trees(&fit_boosting(data, &params, &context).unwrap().trees)
        };
        let expected = fit_trees(Isa::detect_best(), 1);
        assert!(Isa::list_available().into_iter().all(|(_, isa)| fit_trees(isa, 3) == expected));
    }
}
