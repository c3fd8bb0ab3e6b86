//! The Python class `Sampler`.

use gsml_core::ensemble::{self, FeatureSampling, SamplingParams, TreeSample};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;

use crate::convert::as_optional_slice;
use crate::error::to_py_err;
use crate::options::parse_option;
use crate::runtime::run_without_gil;

const FEATURE_SAMPLINGS: [(&str, FeatureSampling); 2] =
    [("split", FeatureSampling::PerSplit), ("tree", FeatureSampling::PerTree)];

#[pyclass(frozen, module = "gsml_rs._native")]
pub struct Sampler(pub ensemble::Sampler);

/// A dictionary whose keys are those of the model file.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct PySamplingParams {
    shape: (usize, usize),
    trees: usize,
    seed: i64,
    draws: Option<usize>,
    feature_sampling: String,
    max_features: usize,
    allows_holdout: bool,
}

type IndexArray<'py> = Bound<'py, PyArray1<u32>>;

#[pymethods]
impl Sampler {
    #[new]
    fn new(py: Python, params: PySamplingParams, weights: Option<PyReadonlyArray1<f64>>) -> PyResult<Self> {
        let ((row_count, feature_count), weights) = (params.shape, as_optional_slice(&weights)?);
        let params = SamplingParams {
            row_count,
            feature_count,
            tree_count: params.trees,
            seed: params.seed,
            draw_count: params.draws,
            feature_sampling: parse_option("feature_sampling", &params.feature_sampling, &FEATURE_SAMPLINGS)?,
            max_features: params.max_features,
            allows_holdout: params.allows_holdout,
        };
        run_without_gil(py, 1, |context| ensemble::Sampler::new(params, weights, context)).map(Self)
    }

    /// Returns a tree's row indices and feature indices.
    fn sample_tree<'py>(&self, py: Python<'py>, tree_index: usize) -> PyResult<(IndexArray<'py>, IndexArray<'py>)> {
        self.check_tree_index(tree_index)?;
        let TreeSample { rows, features } = self.0.sample_tree(tree_index).map_err(to_py_err)?;
        Ok((PyArray1::from_vec(py, rows), PyArray1::from_vec(py, features)))
    }

    fn compute_tree_seed(&self, tree_index: usize) -> PyResult<i64> {
        self.check_tree_index(tree_index)?;
        self.0.compute_tree_seed(tree_index).map_err(to_py_err)
    }
}

impl Sampler {
    fn check_tree_index(&self, tree_index: usize) -> PyResult<()> {
        let tree_count = self.0.tree_count();
        if tree_index >= tree_count {
            return Err(PyIndexError::new_err(format!(
                "tree_index {tree_index} is out of range for {tree_count} trees"
            )));
        }
        Ok(())
    }
}
