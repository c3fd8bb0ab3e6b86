//! Fitting gradient boosting.

use gsml_core::ensemble::{self, BoostingData, BoostingLoss, BoostingParams, Validation};
use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::convert::{PyAnyTargets, PyColumnBlock, make_matrix_view};
use crate::forest::Forest;
use crate::options::parse_option;
use crate::runtime::run_with_progress;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct PyBoostingParams {
    loss: String,
    quantile: Option<f64>,
    first_round: usize,
    round_count: usize,
    learning_rate: f64,
    max_leaf_nodes: Option<usize>,
    adapts_tree_size: bool,
    max_depth: Option<usize>,
    min_samples_leaf: usize,
    max_features: usize,
    subsample: f64,
    l2_regularization: f64,
    monotonic_cst: Option<Vec<i8>>,
    n_iter_no_change: Option<usize>,
    seed: i64,
}

impl PyBoostingParams {
    fn into_core_params(self) -> PyResult<BoostingParams> {
        let level = self.quantile.unwrap_or(f64::NAN);
        let losses = [
            ("log_loss", BoostingLoss::LogLoss),
            ("squared_error", BoostingLoss::SquaredError),
            ("absolute_error", BoostingLoss::AbsoluteError),
            ("huber", BoostingLoss::Huber(level)),
            ("quantile", BoostingLoss::Quantile(level)),
            ("poisson", BoostingLoss::Poisson),
            ("gamma", BoostingLoss::Gamma),
        ];
        Ok(BoostingParams {
            loss: parse_option("loss", &self.loss, &losses)?,
            first_round: self.first_round,
            round_count: self.round_count,
            learning_rate: self.learning_rate,
            max_leaf_nodes: self.max_leaf_nodes,
            adapts_tree_size: self.adapts_tree_size,
            max_depth: self.max_depth,
            min_samples_leaf: self.min_samples_leaf,
            max_features: self.max_features,
            subsample: self.subsample,
            l2_regularization: self.l2_regularization,
            monotonic_cst: self.monotonic_cst.unwrap_or_default(),
            n_iter_no_change: self.n_iter_no_change,
            seed: self.seed,
        })
    }
}

/// Converts to a dict.
#[derive(IntoPyObject)]
pub struct PyBoostingResult<'py> {
    trees: Forest,
    base_scores: Vec<f64>,
    features_with_missing: Vec<usize>,
    train_losses: Bound<'py, PyArray1<f64>>,
    validation_losses: Bound<'py, PyArray1<f64>>,
}

/// A `validation_set` takes precedence over a `validation_mask`.
#[pyfunction]
#[pyo3(signature = (
    blocks, is_categorical, targets, *, params, validation_mask, validation_set, initial_scores, thread_count,
    progress_callback
))]
#[allow(clippy::too_many_arguments, reason = "keyword arguments")]
pub fn fit_boosting<'py>(
    py: Python<'py>,
    blocks: Vec<PyColumnBlock>,
    is_categorical: PyReadonlyArray1<bool>,
    targets: PyAnyTargets,
    params: PyBoostingParams,
    validation_mask: Option<PyReadonlyArray1<bool>>,
    validation_set: Option<(Vec<PyColumnBlock>, PyAnyTargets)>,
    initial_scores: Option<PyReadonlyArray2<f64>>,
    thread_count: usize,
    progress_callback: Option<Py<PyAny>>,
) -> PyResult<PyBoostingResult<'py>> {
    let validation_matrix;
    let validation = match (&validation_set, &validation_mask) {
        (Some((blocks, targets)), _) => {
            validation_matrix = make_matrix_view(blocks)?;
            Validation::Set(&validation_matrix, targets.to_core_targets()?)
        }
        (None, Some(mask)) => Validation::Mask(mask.as_slice()?),
        (None, None) => Validation::None,
    };
    let initial_scores = initial_scores.as_ref().map(|scores| scores.as_array().iter().copied().collect::<Vec<_>>());
    let data = BoostingData {
        matrix: &make_matrix_view(&blocks)?,
        is_categorical: is_categorical.as_slice()?,
        targets: targets.to_core_targets()?,
        validation,
        initial_scores: initial_scores.as_deref(),
    };
    let params = params.into_core_params()?;
    let result = run_with_progress(py, thread_count, progress_callback.as_ref(), |context| {
        ensemble::fit_boosting(data, &params, context)
    })?;
    Ok(PyBoostingResult {
        trees: Forest(result.trees),
        base_scores: result.base_scores,
        features_with_missing: result.features_with_missing,
        train_losses: PyArray1::from_vec(py, result.train_losses),
        validation_losses: PyArray1::from_vec(py, result.validation_losses),
    })
}
