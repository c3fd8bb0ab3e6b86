//! The fitted forest class. A single tree is a forest of one tree.

use gsml_core::ensemble;
use gsml_core::explain::{self, PermutationOptions};
use gsml_core::inference::FlatTree;
use gsml_core::memory::try_collect;
use gsml_core::model::{Node, SplitCondition, Tree, compute_node_weights, visit_node_outputs};
use numpy::{PyArray1, PyArray2, PyArray3};
use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use crate::additive::{get_link_name, parse_link};
use crate::convert::{PyAnyTargets, PyColumnBlock, create_array, make_matrix_view};
use crate::error::to_py_err;
use crate::options::{parse_criterion, parse_voting};
use crate::runtime::run_without_gil;
use crate::sampler::Sampler;

const DESERIALIZATION_NANOSECONDS_PER_BYTE: usize = 2;

#[pyclass(frozen, module = "gsml_rs._native")]
pub struct Forest(pub ensemble::Forest);

/// A sparse vector, as a Python list of `(index, value)` tuples.
type SparseVector = Vec<(u32, f64)>;

/// A node, as a Python dictionary. The keys are public API.
#[derive(IntoPyObject)]
enum PyNode {
    Leaf { label: u32, weight: f64, shares: SparseVector },
    RegressionLeaf { weight: f64, values: Vec<f64> },
    NumericalSplit { column: u32, left: u32, weight: f64, missing_left: bool, threshold: f64, decimals: u8 },
    CategoricalSplit { column: u32, left: u32, weight: f64, missing_left: bool, levels: Vec<u32> },
}

impl PyNode {
    fn new(tree: &Tree, node_index: usize, weight: f64) -> Self {
        match tree.get_structure().nodes[node_index] {
            Node::Leaf { .. } if tree.is_regressor() => {
                Self::RegressionLeaf { weight, values: tree.get_regression_values(node_index as u32).to_vec() }
            }
            Node::Leaf { label, outputs, .. } => {
                let shares = tree.get_leaf_outputs(label, outputs).map(|output| (output.index, output.value)).collect();
                Self::Leaf { label, weight, shares }
            }
            Node::Split { feature: column, left, condition } => match condition {
                SplitCondition::Numerical { threshold, decimals, missing_left } => {
                    Self::NumericalSplit { column, left, weight, missing_left, threshold: threshold.0, decimals }
                }
                SplitCondition::Categorical { categories, missing_left } => {
                    let levels = categories.slice(&tree.get_structure().categories).to_vec();
                    Self::CategoricalSplit { column, left, weight, missing_left, levels }
                }
            },
        }
    }
}

/// Raises `MemoryError` where `PyBytes::new` would panic.
fn copy_to_py_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |buffer| {
        buffer.copy_from_slice(bytes);
        Ok(())
    })
}

impl Forest {
    fn get_flat_tree(&self, tree_index: usize) -> PyResult<&FlatTree> {
        self.0.get_trees().get(tree_index).ok_or_else(|| {
            PyIndexError::new_err(format!("tree_index {tree_index} is out of range for {} trees", self.0.tree_count()))
        })
    }

    fn get_tree(&self, tree_index: usize) -> PyResult<&Tree> {
        self.get_flat_tree(tree_index).map(FlatTree::get_tree)
    }
}

#[pymethods]
impl Forest {
    /// Deserializes the result of `to_bytes`. With `base_scores`, the forest has the additive form.
    #[new]
    #[pyo3(signature = (trees, thread_count=1, base_scores=None, link="identity"))]
    fn new(
        py: Python,
        trees: Vec<Bound<PyBytes>>,
        thread_count: usize,
        base_scores: Option<Vec<f64>>,
        link: &str,
    ) -> PyResult<Self> {
        let link = parse_link(link)?;
        let serialized_trees: Vec<&[u8]> = trees.iter().map(|tree| tree.as_bytes()).collect();
        let byte_count: usize = serialized_trees.iter().map(|bytes| bytes.len()).sum();
        run_without_gil(py, thread_count, |context| {
            let thread_count = context.choose_thread_count(byte_count * DESERIALIZATION_NANOSECONDS_PER_BYTE);
            let trees = context.try_map(thread_count, serialized_trees.iter(), |(): &mut (), bytes| {
                FlatTree::new(Tree::from_bytes(bytes)?)
            })?;
            let forest = ensemble::Forest::new(trees)?;
            Ok(Self(if let Some(scores) = base_scores { forest.into_additive(scores, link)? } else { forest }))
        })
    }

    /// An additive forest with copies of the first `tree_count` trees of the concatenated `forests`.
    #[staticmethod]
    fn make_additive(
        forests: Vec<PyRef<Self>>,
        tree_count: usize,
        base_scores: Vec<f64>,
        link: &str,
    ) -> PyResult<Self> {
        let link = parse_link(link)?;
        let trees = forests.iter().flat_map(|forest| forest.0.get_trees()).take(tree_count);
        let forest = trees.map(FlatTree::try_clone).collect::<Result<_, _>>().and_then(ensemble::Forest::new);
        forest.and_then(|forest| forest.into_additive(base_scores, link)).map(Self).map_err(to_py_err)
    }

    /// `None` unless the forest is additive.
    #[getter]
    fn base_scores(&self) -> Option<&[f64]> {
        self.0.get_additive_form().map(|form| form.get_base_scores())
    }

    #[getter]
    fn link(&self) -> &'static str {
        get_link_name(self.0.get_additive_form().map_or(ensemble::Link::Identity, |form| form.get_link()))
    }

    #[pyo3(signature = (includes_leaf_distributions=true))]
    fn to_bytes<'py>(&self, py: Python<'py>, includes_leaf_distributions: bool) -> PyResult<Vec<Bound<'py, PyBytes>>> {
        let serialize = if includes_leaf_distributions { Tree::to_bytes } else { Tree::to_bytes_without_distributions };
        let serialized_trees = run_without_gil(py, 1, |context| {
            context.try_map(1, self.0.get_trees().iter(), |(): &mut (), tree| serialize(tree.get_tree()))
        })?;
        serialized_trees.into_iter().map(|bytes| copy_to_py_bytes(py, &bytes)).collect()
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        (py.get_type::<Self>(), (self.to_bytes(py, true)?, 1, self.base_scores(), self.link())).into_pyobject(py)
    }

    fn __len__(&self) -> usize {
        self.0.tree_count()
    }

    #[getter]
    fn output_count(&self) -> usize {
        self.0.output_count()
    }

    #[getter]
    fn prediction_count(&self) -> usize {
        self.0.prediction_count()
    }

    #[getter]
    fn is_regressor(&self) -> bool {
        self.0.is_regressor()
    }

    #[getter]
    fn supports_quantiles(&self) -> bool {
        self.0.supports_quantiles()
    }

    /// An averaging forest with copies of the trees in `range(start, stop)`.
    fn slice_trees(&self, start: usize, stop: usize) -> PyResult<Self> {
        let trees = (start..stop).map(|index| self.get_flat_tree(index)?.try_clone().map_err(to_py_err));
        ensemble::Forest::new(trees.collect::<PyResult<_>>()?).map(Self).map_err(to_py_err)
    }

    fn get_categorical_features(&self) -> &[u32] {
        self.0.get_categorical_features()
    }

    /// `category_counts` has each feature's category count, or `None` for a numerical feature.
    fn is_compatible_with_schema(&self, category_counts: Vec<Option<usize>>) -> bool {
        self.0.is_compatible_with_schema(&category_counts)
    }

    fn get_depth(&self, tree_index: usize) -> PyResult<u32> {
        Ok(self.get_tree(tree_index)?.get_depth())
    }

    fn get_leaf_count(&self, tree_index: usize) -> PyResult<usize> {
        Ok(self.get_tree(tree_index)?.leaf_count())
    }

    fn compute_mean_leaf_impurity(&self, tree_index: usize, criterion: &str) -> PyResult<f64> {
        let impurity = parse_criterion(criterion)?;
        explain::compute_mean_leaf_impurity(self.get_tree(tree_index)?, impurity).map_err(to_py_err)
    }

    fn export_nodes(&self, tree_index: usize) -> PyResult<Vec<PyNode>> {
        let tree = self.get_tree(tree_index)?;
        let weighted_nodes = compute_node_weights(tree).map_err(to_py_err)?.into_iter().enumerate();
        try_collect(weighted_nodes.map(|(index, weight)| PyNode::new(tree, index, weight))).map_err(to_py_err)
    }

    /// For each node, its `(output index, sum of weight * value)` pairs. A missing index has a sum of 0.
    fn compute_node_outputs(&self, tree_index: usize) -> PyResult<Vec<SparseVector>> {
        let tree = self.get_tree(tree_index)?;
        let mut node_outputs = try_collect(std::iter::repeat_n(Vec::new(), tree.node_count())).map_err(to_py_err)?;
        visit_node_outputs(tree, |node_index, entries| {
            node_outputs[node_index] = try_collect(entries.iter().map(|entry| (entry.index, entry.weight)))?;
            Ok(())
        })
        .map_err(to_py_err)?;
        Ok(node_outputs)
    }

    fn compute_impurity_importances<'py>(
        &self,
        py: Python<'py>,
        criterion: &str,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray1<f64>>> {
        // A regression tree stores its gains, so it needs no criterion.
        let criterion = (!self.get_tree(0)?.is_regressor()).then(|| parse_criterion(criterion)).transpose()?;
        let importances = run_without_gil(py, thread_count, |context| {
            explain::compute_impurity_importances(&self.0, criterion, context)
        })?;
        Ok(PyArray1::from_vec(py, importances))
    }

    fn predict_labels<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        voting: &str,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray1<i64>>> {
        let (matrix, voting) = (make_matrix_view(&blocks)?, parse_voting(voting)?);
        create_array(py, matrix.row_count(), |output| {
            run_without_gil(py, thread_count, |context| self.0.predict_labels(&matrix, voting, output, context))
        })
    }

    fn predict_proba<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        voting: &str,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (matrix, voting) = (make_matrix_view(&blocks)?, parse_voting(voting)?);
        create_array(py, (matrix.row_count(), self.0.prediction_count()), |output| {
            run_without_gil(py, thread_count, |context| self.0.predict_proba(&matrix, voting, output, context))
        })
    }

    fn predict_values<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let matrix = make_matrix_view(&blocks)?;
        create_array(py, (matrix.row_count(), self.0.output_count()), |output| {
            run_without_gil(py, thread_count, |context| self.0.predict_values(&matrix, output, context))
        })
    }

    fn predict_raw_scores<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let matrix = make_matrix_view(&blocks)?;
        create_array(py, (matrix.row_count(), self.0.output_count()), |output| {
            run_without_gil(py, thread_count, |context| ensemble::predict_raw_scores(&self.0, &matrix, output, context))
        })
    }

    /// The leaf values of the trees in `range(start, stop)`.
    fn predict_tree_values<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        start: usize,
        stop: usize,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let matrix = make_matrix_view(&blocks)?;
        create_array(py, (matrix.row_count(), (start..stop).len()), |output| {
            run_without_gil(py, thread_count, |context| {
                ensemble::predict_tree_values(&self.0, &matrix, start..stop, output, context)
            })
        })
    }

    fn predict_quantiles<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        quantiles: Vec<f64>,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let matrix = make_matrix_view(&blocks)?;
        create_array(py, (matrix.row_count(), quantiles.len()), |output| {
            run_without_gil(py, thread_count, |context| {
                ensemble::predict_quantiles(&self.0, &matrix, &quantiles, output, context)
            })
        })
    }

    fn predict_oob_values<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        sampler: &Sampler,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let matrix = make_matrix_view(&blocks)?;
        create_array(py, (matrix.row_count(), self.0.output_count()), |output| {
            run_without_gil(py, thread_count, |context| {
                ensemble::predict_oob_values(&self.0, &matrix, &sampler.0, output, context)
            })
        })
    }

    fn predict_leaf_indices<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<i64>>> {
        let matrix = make_matrix_view(&blocks)?;
        create_array(py, (matrix.row_count(), self.0.tree_count()), |output| {
            run_without_gil(py, thread_count, |context| self.0.predict_leaf_indices(&matrix, output, context))
        })
    }

    /// Each row has its class probabilities, followed by its label.
    fn predict_oob<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        sampler: &Sampler,
        voting: &str,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let (matrix, voting) = (make_matrix_view(&blocks)?, parse_voting(voting)?);
        create_array(py, (matrix.row_count(), self.0.output_count() + 1), |output| {
            run_without_gil(py, thread_count, |context| {
                ensemble::predict_oob(&self.0, &matrix, &sampler.0, voting, output, context)
            })
        })
    }

    fn compute_expected_value(&self, voting: &str) -> PyResult<Vec<f64>> {
        explain::compute_expected_value(&self.0, parse_voting(voting)?).map_err(to_py_err)
    }

    fn compute_shap_values<'py>(
        &self,
        py: Python<'py>,
        blocks: Vec<PyColumnBlock>,
        voting: &str,
        thread_count: usize,
    ) -> PyResult<Bound<'py, PyArray3<f64>>> {
        let (matrix, voting) = (make_matrix_view(&blocks)?, parse_voting(voting)?);
        create_array(py, (matrix.row_count(), self.0.feature_count(), self.0.output_count()), |output| {
            run_without_gil(py, thread_count, |context| {
                explain::compute_shap_values(&self.0, &matrix, voting, output, context)
            })
        })
    }

    #[pyo3(signature = (blocks, targets, sampler, *, seed, max_rows_per_tree, thread_count))]
    #[allow(clippy::too_many_arguments, reason = "keyword arguments")]
    fn compute_permutation_importances(
        &self,
        py: Python,
        blocks: Vec<PyColumnBlock>,
        targets: PyAnyTargets,
        sampler: &Sampler,
        seed: i64,
        max_rows_per_tree: usize,
        thread_count: usize,
    ) -> PyResult<Vec<Vec<f64>>> {
        let matrix = make_matrix_view(&blocks)?;
        let targets = targets.to_core_targets()?;
        let options = PermutationOptions { seed, max_rows_per_tree };
        run_without_gil(py, thread_count, |context| {
            explain::compute_permutation_importances(&self.0, &matrix, targets, &sampler.0, options, context)
        })
    }
}
