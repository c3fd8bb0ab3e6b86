//! The kernels behind `gsml_rs.functions`.

use gsml_core::criterion::{self, CriterionKind};
use gsml_core::{data, ensemble};
use numpy::{PyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use crate::convert::PyTargets;

#[pyfunction]
pub fn compute_gini(targets: PyTargets) -> PyResult<f64> {
    Ok(CriterionKind::Gini.compute_impurity(&criterion::compute_class_weights(&targets.to_core_targets()?)))
}

#[pyfunction]
pub fn find_majority_label(targets: PyTargets) -> PyResult<u32> {
    Ok(criterion::find_majority_label(&targets.to_core_targets()?))
}

#[pyfunction]
pub fn compute_balanced_weights<'py>(py: Python<'py>, targets: PyTargets) -> PyResult<Bound<'py, PyArray1<f64>>> {
    Ok(PyArray1::from_vec(py, data::compute_balanced_weights(&targets.to_core_targets()?)))
}

/// `votes` has shape (voters, rows).
#[pyfunction]
pub fn find_majority_votes(votes: PyReadonlyArray2<u32>) -> Vec<u32> {
    votes
        .as_array()
        .columns()
        .into_iter()
        .filter_map(|row_votes| ensemble::find_majority_vote(&row_votes.to_vec()))
        .collect()
}
