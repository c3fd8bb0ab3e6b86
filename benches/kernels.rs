//! `cargo bench`: the core's kernels, without Python.

use std::time::Duration;

use criterion::{Criterion, criterion_group, criterion_main};
use gsml_core::builder::TreeParams;
use gsml_core::criterion::CriterionKind::Gini;
use gsml_core::criterion::Loss;
use gsml_core::data::{ClassificationTargets, ColumnBlock, MatrixView, RegressionTargets};
use gsml_core::ensemble::{
    BoostingData, BoostingLoss, BoostingParams, FeatureSampling, Objective, Sampler, SamplingParams, TrainingData,
    Validation, Voting, fit_boosting, fit_forest, fit_tree,
};
use gsml_core::linear::{GradientDescentOptions, SolverOptions, fit_gradient_descent, fit_logistic};
use gsml_core::parallel::ExecutionContext;
use gsml_core::random::JavaRandom;
use gsml_core::simd::Isa;
use gsml_core::splitter::SearchStrategy::{Auto, BranchAndBound, BruteForce, Histogram};
use gsml_core::splitter::SplitterKind;
use ndarray::{Array2, s};

const FEATURE_COUNT: usize = 16;
const CLASS_COUNT: usize = 3;

/// Half of the features are continuous, and half have eight distinct values.
fn generate_dataset(row_count: usize) -> (Array2<f64>, Vec<u32>) {
    let mut random = JavaRandom::new(0);
    let values = Array2::from_shape_fn((row_count, FEATURE_COUNT), |(_, feature)| {
        if feature % 2 == 0 { random.next_double() } else { f64::from(random.next_below(8)) / 8.0 }
    });
    let labels =
        values.rows().into_iter().map(|row| (row[0] + row[1] + row[2] * random.next_double()) as u32).collect();
    (values, labels)
}

fn make_training_data<'a>(matrix: &'a MatrixView<'a>, labels: &'a [u32]) -> TrainingData<'a> {
    let targets = ClassificationTargets::new(labels, CLASS_COUNT, None).unwrap();
    TrainingData {
        matrix,
        is_categorical: &[false; FEATURE_COUNT],
        objective: Objective::Classification(targets, Gini),
    }
}

fn bench_search_strategies(bencher: &mut Criterion) {
    let (values, labels) = generate_dataset(4000);
    let matrix = MatrixView::new([ColumnBlock::F64(values.view())]).unwrap();
    let data = make_training_data(&matrix, &labels);
    for (isa_name, isa) in Isa::list_available() {
        let context = ExecutionContext::with_callback(1, isa, &|_| true);
        for strategy in [Auto, BruteForce, Histogram, BranchAndBound] {
            let params = TreeParams { strategy, ..TreeParams::UNLIMITED };
            bencher.bench_function(&format!("search/{isa_name}/{strategy:?}"), |b| {
                b.iter(|| fit_tree(data, &params, 0, &context))
            });
        }
    }
}

fn bench_models(bencher: &mut Criterion) {
    let (values, labels) = generate_dataset(20_000);
    let matrix = MatrixView::new([ColumnBlock::F64(values.view())]).unwrap();
    let (data, context, params) =
        (make_training_data(&matrix, &labels), ExecutionContext::new(1), TreeParams::UNLIMITED);
    let stump_params = TreeParams { max_depth: Some(1), ..TreeParams::UNLIMITED };
    bencher.bench_function("tree/fit stump", |b| b.iter(|| fit_tree(data, &stump_params, 0, &context)));
    bencher.bench_function("tree/fit", |b| b.iter(|| fit_tree(data, &params, 0, &context)));

    let sampling = SamplingParams {
        row_count: labels.len(),
        feature_count: FEATURE_COUNT,
        tree_count: 20,
        seed: 0,
        draw_count: Some(labels.len()),
        feature_sampling: FeatureSampling::PerSplit,
        max_features: 4,
        allows_holdout: true,
    };
    let sampler = Sampler::new(sampling, None, &context).unwrap();
    let build_forest = || fit_forest(data, &params, &sampler, 0..sampling.tree_count, &context).unwrap().forest;
    bencher.bench_function("forest/fit", |b| b.iter(build_forest));
    let forest = build_forest();
    for row_count in [1, 4000] {
        let batch = MatrixView::new([ColumnBlock::F64(values.slice(s![..row_count, ..]))]).unwrap();
        let mut output = vec![0.0; row_count * CLASS_COUNT];
        bencher.bench_function(&format!("forest/predict {row_count}"), |b| {
            b.iter(|| forest.predict_proba(&batch, Voting::Soft, &mut output, &context))
        });
    }

    let values: Vec<f64> = values.rows().into_iter().map(|row| row[0] * row[1] + row[2]).collect();
    for loss in [Loss::SquaredError, Loss::Poisson, Loss::AbsoluteError] {
        let objective = Objective::Regression(RegressionTargets::new(&values, 1, None).unwrap(), loss);
        for splitter in [SplitterKind::Best, SplitterKind::Random] {
            let params = TreeParams { splitter, ..TreeParams::UNLIMITED };
            bencher.bench_function(&format!("regression/{loss:?}/{splitter:?}"), |b| {
                b.iter(|| fit_tree(TrainingData { objective, ..data }, &params, 0, &context))
            });
        }
    }

    let targets = ClassificationTargets::new(&labels, CLASS_COUNT, None).unwrap();
    let boosting_data = BoostingData {
        matrix: &matrix,
        is_categorical: data.is_categorical,
        targets: gsml_core::data::Targets::Classification(targets),
        validation: Validation::None,
        initial_scores: None,
    };
    let params = BoostingParams::new(BoostingLoss::LogLoss, 10);
    bencher.bench_function("boosting/10 rounds", |b| b.iter(|| fit_boosting(boosting_data, &params, &context)));

    let options =
        GradientDescentOptions { fit_intercept: true, learning_rate: 1.0, epoch_count: 10, initial_coefficients: None };
    bencher
        .bench_function("linear/10 epochs", |b| b.iter(|| fit_gradient_descent(&matrix, &targets, &options, &context)));
    let options = SolverOptions {
        c: 1.0,
        l1_ratio: 0.0,
        fit_intercept: true,
        tolerance: 1e-8,
        max_iterations: 1000,
        initial_coefficients: None,
    };
    bencher.bench_function("linear/lbfgs", |b| b.iter(|| fit_logistic(&matrix, &targets, &options, &context)));
}

fn make_config() -> Criterion {
    Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
}

criterion_group! { name = kernels; config = make_config(); targets = bench_search_strategies, bench_models }
criterion_main!(kernels);
