//! Fitting trees and forests.

use gsml_core::builder::TreeParams;
use gsml_core::data::{self, Targets};
use gsml_core::ensemble::{self, FitResult, Objective, TrainingData};
use gsml_core::splitter::{SearchStrategy, SplitterKind};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::convert::{PyAnyTargets, PyColumnBlock, make_matrix_view};
use crate::forest::Forest;
use crate::options::{parse_criterion, parse_environment_option, parse_loss, parse_option};
use crate::runtime::{run_with_progress, run_without_gil};
use crate::sampler::Sampler;

/// The documented values of `GSML_SEARCH`.
const SEARCH_STRATEGIES: [(&str, SearchStrategy); 3] = [
    ("pairs", SearchStrategy::BruteForce),
    ("count", SearchStrategy::Histogram),
    ("bracket", SearchStrategy::BranchAndBound),
];

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PyTreeParams {
    criterion: String,
    max_depth: Option<usize>,
    min_samples_split: usize,
    min_samples_leaf: usize,
    min_weight_fraction_leaf: f64,
    min_impurity_decrease: f64,
    max_features: usize,
    max_leaf_nodes: Option<usize>,
    ccp_alpha: f64,
    monotonic_cst: Option<Vec<i8>>,
    #[pyo3(default)]
    balances_bootstrap: bool,
    splitter: String,
}

impl PyTreeParams {
    fn to_core_params(&self) -> PyResult<TreeParams> {
        Ok(TreeParams {
            max_depth: self.max_depth,
            min_samples_split: self.min_samples_split,
            min_samples_leaf: self.min_samples_leaf,
            min_weight_fraction_leaf: self.min_weight_fraction_leaf,
            min_impurity_decrease: self.min_impurity_decrease,
            max_features: Some(self.max_features),
            max_leaf_nodes: self.max_leaf_nodes,
            ccp_alpha: self.ccp_alpha,
            monotonic_cst: self.monotonic_cst.clone().unwrap_or_default(),
            balances_bootstrap: self.balances_bootstrap,
            splitter: parse_option(
                "splitter",
                &self.splitter,
                &[("best", SplitterKind::Best), ("random", SplitterKind::Random)],
            )?,
            strategy: parse_environment_option("GSML_SEARCH", || SEARCH_STRATEGIES.into())?
                .unwrap_or(SearchStrategy::Auto),
        })
    }
}

fn make_objective<'a>(targets: &'a PyAnyTargets, criterion: &str) -> PyResult<Objective<'a>> {
    Ok(match targets.to_core_targets()? {
        Targets::Classification(targets) => Objective::Classification(targets, parse_criterion(criterion)?),
        Targets::Regression(targets) => match parse_criterion(criterion) {
            Ok(kind) => Objective::MultiOutputClassification(targets, kind),
            Err(_) => Objective::Regression(targets, parse_loss(criterion)?),
        },
    })
}

/// Converts to the tuple `(forest, features_with_missing, fingerprint)`.
#[derive(IntoPyObject)]
pub struct PyFitResult(Forest, Vec<usize>, u64);

impl From<FitResult> for PyFitResult {
    fn from(FitResult { forest, features_with_missing, fingerprint }: FitResult) -> Self {
        Self(Forest(forest), features_with_missing, fingerprint)
    }
}

#[pyfunction]
#[pyo3(signature = (blocks, is_categorical, targets, *, params, seed, thread_count))]
pub fn fit_tree(
    py: Python,
    blocks: Vec<PyColumnBlock>,
    is_categorical: PyReadonlyArray1<bool>,
    targets: PyAnyTargets,
    params: PyTreeParams,
    seed: i64,
    thread_count: usize,
) -> PyResult<PyFitResult> {
    let matrix = &make_matrix_view(&blocks)?;
    let data = TrainingData {
        matrix,
        is_categorical: is_categorical.as_slice()?,
        objective: make_objective(&targets, &params.criterion)?,
    };
    let params = params.to_core_params()?;
    run_without_gil(py, thread_count, |context| ensemble::fit_tree(data, &params, seed, context)).map(Into::into)
}

/// Fits the sampler's trees in `range(*tree_range)`.
#[pyfunction]
#[pyo3(signature = (blocks, is_categorical, targets, *, params, sampler, tree_range, thread_count, progress_callback))]
#[allow(clippy::too_many_arguments, reason = "keyword arguments")]
pub fn fit_forest(
    py: Python,
    blocks: Vec<PyColumnBlock>,
    is_categorical: PyReadonlyArray1<bool>,
    targets: PyAnyTargets,
    params: PyTreeParams,
    sampler: &Sampler,
    tree_range: (usize, usize),
    thread_count: usize,
    progress_callback: Option<Py<PyAny>>,
) -> PyResult<PyFitResult> {
    let (matrix, (start, stop)) = (&make_matrix_view(&blocks)?, tree_range);
    let data = TrainingData {
        matrix,
        is_categorical: is_categorical.as_slice()?,
        objective: make_objective(&targets, &params.criterion)?,
    };
    let params = params.to_core_params()?;
    run_with_progress(py, thread_count, progress_callback.as_ref(), |context| {
        ensemble::fit_forest(data, &params, &sampler.0, start..stop, context).map(Into::into)
    })
}

/// The fingerprint that `fit_forest` would return for this data.
#[pyfunction]
pub fn compute_fingerprint(
    py: Python,
    blocks: Vec<PyColumnBlock>,
    targets: PyAnyTargets,
    thread_count: usize,
) -> PyResult<u64> {
    let (matrix, targets) = (make_matrix_view(&blocks)?, targets.to_core_targets()?);
    run_without_gil(py, thread_count, |context| data::compute_fingerprint(&matrix, targets, context))
}
