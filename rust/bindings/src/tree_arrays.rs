//! A tree's nodes as arrays, and the other operations behind scikit-learn's interface of fitted trees.

use gsml_core::ensemble;
use gsml_core::explain::{self, NodeCriterion, NodeStatistics};
use gsml_core::memory::try_collect;
use gsml_core::model::{Node, SplitCondition};
use numpy::{Element, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::error::to_py_err;
use crate::forest::Forest;
use crate::options::{parse_criterion, parse_loss};
use crate::runtime::run_without_gil;

type Array<'py, T> = Bound<'py, PyArray1<T>>;

/// Converts to a dictionary of arrays by node index.
#[derive(IntoPyObject)]
pub struct PyStructure<'py> {
    /// -1 for a leaf.
    left_children: Array<'py, i64>,
    /// A split's feature, or a leaf's label.
    features_or_labels: Array<'py, i64>,
    /// NaN unless the node is a numerical split.
    thresholds: Array<'py, f64>,
    is_missing_left: Array<'py, bool>,
    requires_float64: bool,
}

/// Converts to a dictionary with the fields of `NodeStatistics`.
#[derive(IntoPyObject)]
pub struct PyStatistics<'py> {
    values: Array<'py, f64>,
    impurities: Option<Array<'py, f64>>,
    sample_counts: Option<Array<'py, u64>>,
    weights: Array<'py, f64>,
}

fn map_nodes<'py, T: Element>(py: Python<'py>, nodes: &[Node], map: impl Fn(Node) -> T) -> PyResult<Array<'py, T>> {
    Ok(PyArray1::from_vec(py, try_collect(nodes.iter().copied().map(map)).map_err(to_py_err)?))
}

/// Of the first tree.
#[pyfunction]
pub fn export_tree_structure<'py>(py: Python<'py>, forest: &Forest) -> PyResult<PyStructure<'py>> {
    let tree = forest.0.get_trees()[0].get_tree();
    let nodes = &tree.get_structure().nodes;
    Ok(PyStructure {
        left_children: map_nodes(py, nodes, |node| if let Node::Split { left, .. } = node { left.into() } else { -1 })?,
        features_or_labels: map_nodes(py, nodes, |node| {
            let (Node::Split { feature: index, .. } | Node::Leaf { label: index, .. }) = node;
            index.into()
        })?,
        thresholds: map_nodes(py, nodes, |node| match node {
            Node::Split { condition: SplitCondition::Numerical { threshold, .. }, .. } => threshold.0,
            _ => f64::NAN,
        })?,
        is_missing_left: map_nodes(
            py,
            nodes,
            |node| matches!(node, Node::Split { condition, .. } if condition.is_missing_left()),
        )?,
        requires_float64: tree.get_records().is_some_and(|records| records.requires_float64),
    })
}

/// Of the first tree. `class_counts` has an element for each output of a classifier.
#[pyfunction]
pub fn compute_node_statistics<'py>(
    py: Python<'py>,
    forest: &Forest,
    criterion: &str,
    class_counts: Option<Vec<usize>>,
) -> PyResult<PyStatistics<'py>> {
    let criterion = match &class_counts {
        Some(class_counts) => NodeCriterion::Classification(parse_criterion(criterion)?, class_counts),
        None => NodeCriterion::Regression(parse_loss(criterion)?),
    };
    let NodeStatistics { values, impurities, sample_counts, weights } =
        run_without_gil(py, 1, |_| explain::compute_node_statistics(forest.0.get_trees()[0].get_tree(), criterion))?;
    Ok(PyStatistics {
        values: PyArray1::from_vec(py, values),
        impurities: impurities.map(|impurities| PyArray1::from_vec(py, impurities)),
        sample_counts: sample_counts.map(|counts| PyArray1::from_vec(py, counts)),
        weights: PyArray1::from_vec(py, weights),
    })
}

/// `grid` and the result are flattened in row-major order.
#[pyfunction]
pub fn compute_partial_dependence<'py>(
    py: Python<'py>,
    forest: &Forest,
    grid: PyReadonlyArray1<f64>,
    features: Vec<u32>,
    thread_count: usize,
) -> PyResult<Array<'py, f64>> {
    let grid = grid.as_slice()?;
    run_without_gil(py, thread_count, |context| {
        explain::compute_partial_dependence(&forest.0, grid, &features, context)
    })
    .map(|means| PyArray1::from_vec(py, means))
}

/// A forest with copies of the trees of both.
#[pyfunction]
pub fn concatenate_forests(py: Python, first: &Forest, second: &Forest) -> PyResult<Forest> {
    run_without_gil(py, 1, |_| {
        let trees = first.0.get_trees().iter().chain(second.0.get_trees()).map(|tree| tree.try_clone());
        ensemble::Forest::new(trees.collect::<gsml_core::Result<_>>()?).map(Forest)
    })
}
