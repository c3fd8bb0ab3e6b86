//! Bindings for logistic regression.

use gsml_core::linear::{
    self, Algorithm, FitResult, GradientDescentOptions, LinearModel, PredictionKind, SolverOptions, TerminationReason,
};
use gsml_core::memory::try_with_capacity;
use numpy::{PyArray1, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{PyColumnBlock, PyTargets, as_optional_slice, create_array, make_matrix_view};
use crate::error::to_py_err;
use crate::options::parse_option;
use crate::runtime::{run_with_progress, run_without_gil};

const PREDICTION_KINDS: [(&str, PredictionKind); 4] = [
    ("logits", PredictionKind::Logits),
    ("proba", PredictionKind::Probabilities),
    ("log_proba", PredictionKind::LogProbabilities),
    ("class_index", PredictionKind::ClassIndex),
];

/// Converts to a Python dictionary with the field names as keys.
#[derive(IntoPyObject)]
pub struct PyFitResult<'py> {
    /// One row per output: the coefficients, then the intercept.
    coefficients: Bound<'py, PyArray2<f64>>,
    /// The objective before each iteration. Except for gradient descent, it also has the objective after the last one.
    losses: Bound<'py, PyArray1<f64>>,
    /// The weighted mean of each feature.
    feature_means: Bound<'py, PyArray1<f64>>,
}

impl<'py> PyFitResult<'py> {
    fn new(py: Python<'py>, FitResult { model, losses, feature_means }: FitResult) -> PyResult<Self> {
        let shape = [model.output_count(), model.feature_count + 1];
        Ok(Self {
            coefficients: PyArray1::from_vec(py, model.coefficients).reshape(shape)?,
            losses: PyArray1::from_vec(py, losses),
            feature_means: PyArray1::from_vec(py, feature_means),
        })
    }
}

/// Extracted from the attributes of `gsml_rs.estimators.logistic_solvers.SolverParams`.
#[derive(FromPyObject)]
pub struct PySolverParams<'py> {
    fit_intercept: bool,
    max_iterations: usize,
    /// One row per output, flattened: the coefficients, then the intercept.
    initial_coefficients: Option<PyReadonlyArray1<'py, f64>>,
    thread_count: usize,
    progress_callback: Option<Py<PyAny>>,
}

/// Fits by gradient descent with a fixed learning rate.
#[pyfunction]
pub fn fit_gradient_descent<'py>(
    py: Python<'py>,
    blocks: Vec<PyColumnBlock>,
    targets: PyTargets,
    params: PySolverParams,
    learning_rate: f64,
) -> PyResult<PyFitResult<'py>> {
    let (matrix, targets) = (make_matrix_view(&blocks)?, targets.to_core_targets()?);
    let options = GradientDescentOptions {
        fit_intercept: params.fit_intercept,
        learning_rate,
        epoch_count: params.max_iterations,
        initial_coefficients: as_optional_slice(&params.initial_coefficients)?,
    };
    let fit = run_with_progress(py, params.thread_count, params.progress_callback.as_ref(), |context| {
        linear::fit_gradient_descent(&matrix, &targets, &options, context)
    })?;
    PyFitResult::new(py, fit)
}

/// Minimizes the regularized objective, and returns the result, the algorithm and the termination reason.
#[pyfunction]
pub fn fit_logistic<'py>(
    py: Python<'py>,
    blocks: Vec<PyColumnBlock>,
    targets: PyTargets,
    params: PySolverParams,
    c: f64,
    l1_ratio: f64,
    tolerance: f64,
) -> PyResult<(PyFitResult<'py>, &'static str, &'static str)> {
    let (matrix, targets) = (make_matrix_view(&blocks)?, targets.to_core_targets()?);
    let PySolverParams { fit_intercept, max_iterations, thread_count, .. } = params;
    let initial_coefficients = as_optional_slice(&params.initial_coefficients)?;
    let options = SolverOptions { c, l1_ratio, fit_intercept, tolerance, max_iterations, initial_coefficients };
    let result = run_with_progress(py, thread_count, params.progress_callback.as_ref(), |context| {
        linear::fit_logistic(&matrix, &targets, &options, context)
    })?;
    let algorithm = match result.algorithm {
        Algorithm::Lbfgs => "lbfgs",
        Algorithm::NewtonCg => "newton-cg",
        Algorithm::ProximalNewton => "newton-cd",
    };
    let status = match result.termination_reason {
        TerminationReason::Converged => "converged",
        TerminationReason::Separable => "separable",
        TerminationReason::MaxIterations => "max_iterations",
        TerminationReason::LineSearchFailed => "line_search_failed",
    };
    Ok((PyFitResult::new(py, result.fit)?, algorithm, status))
}

/// Converts to the first argument of `scipy.sparse.csr_array`: the values, the indices and the offsets.
#[derive(IntoPyObject)]
pub struct PyCompressedRows<'py>(Bound<'py, PyArray1<f64>>, Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<usize>>);

#[pyfunction]
pub fn compress_rows<'py>(py: Python<'py>, blocks: Vec<PyColumnBlock>) -> PyResult<PyCompressedRows<'py>> {
    let rows = make_matrix_view(&blocks)?.to_compressed_rows().map_err(to_py_err)?;
    Ok(PyCompressedRows(
        copy_to_array(py, &rows.values)?,
        copy_to_array(py, &rows.indices)?,
        copy_to_array(py, &rows.offsets)?,
    ))
}

fn copy_to_array<'py, T: numpy::Element + Copy>(py: Python<'py>, values: &[T]) -> PyResult<Bound<'py, PyArray1<T>>> {
    create_array(py, values.len(), |output| {
        output.copy_from_slice(values);
        Ok(())
    })
}

#[pyfunction]
pub fn predict_linear<'py>(
    py: Python<'py>,
    blocks: Vec<PyColumnBlock>,
    coefficients: PyReadonlyArray2<f64>,
    intercepts: PyReadonlyArray1<f64>,
    output: &str,
    thread_count: usize,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let (matrix, kind) = (make_matrix_view(&blocks)?, parse_option("output", output, &PREDICTION_KINDS)?);
    let coefficients = coefficients.as_array();
    let mut model = LinearModel {
        coefficients: try_with_capacity(coefficients.len() + coefficients.nrows()).map_err(to_py_err)?,
        feature_count: coefficients.ncols(),
    };
    for (row, intercept) in coefficients.rows().into_iter().zip(intercepts.as_array()) {
        model.coefficients.extend(row.iter().chain([intercept]));
    }
    create_array(py, (matrix.row_count(), model.count_values_per_row(kind)), |predictions| {
        run_without_gil(py, thread_count, |context| model.predict(&matrix, kind, predictions, context))
    })
}

#[pyfunction]
pub fn apply_softmax<'py>(py: Python<'py>, logits: PyReadonlyArray2<f64>) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let logits = logits.as_array();
    create_array(py, logits.dim(), |output| {
        output.iter_mut().zip(logits).for_each(|(value, logit)| *value = *logit);
        run_without_gil(py, 1, |context| linear::apply_softmax(output, logits.ncols(), context))
    })
}

#[pyfunction]
pub fn compute_cross_entropy(probabilities: PyReadonlyArray2<f64>, targets: PyReadonlyArray1<u32>) -> PyResult<f64> {
    let class_count = probabilities.shape()[1];
    linear::compute_cross_entropy(probabilities.as_slice()?, class_count, targets.as_slice()?).map_err(to_py_err)
}
