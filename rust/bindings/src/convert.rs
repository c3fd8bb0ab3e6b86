//! Conversion between NumPy arrays and the core's views.

use gsml_core::data::{
    ClassificationTargets, ColumnBlock, MatrixView, RegressionTargets, SparseBlock, SparseLayout, SparseValues, Targets,
};
use numpy::ndarray::{Dimension, IntoDimension};
use numpy::{
    Element, PyArray, PyArray2, PyArrayMethods, PyReadonlyArray1, PyReadonlyArray2, PyUntypedArray,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::error::to_py_err;

/// An aligned 2-D array in native byte order, with any strides, or a sparse matrix.
pub enum PyColumnBlock<'py> {
    F64(PyReadonlyArray2<'py, f64>),
    F32(PyReadonlyArray2<'py, f32>),
    I64(PyReadonlyArray2<'py, i64>),
    Sparse(PySparseBlock<'py>),
}

/// Extracted from the attributes of `gsml_rs.validation.SparseBlock`.
#[derive(FromPyObject)]
pub struct PySparseBlock<'py> {
    offsets: PyReadonlyArray1<'py, usize>,
    indices: PyReadonlyArray1<'py, u32>,
    values: PySparseValues<'py>,
    shape: [usize; 2],
    is_row_major: bool,
    fill_value: f64,
}

#[derive(FromPyObject)]
enum PySparseValues<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
}

impl PySparseBlock<'_> {
    fn to_core_block(&self) -> PyResult<SparseBlock<'_>> {
        let layout = if self.is_row_major { SparseLayout::Rows } else { SparseLayout::Columns };
        let values = match &self.values {
            PySparseValues::F64(values) => SparseValues::F64(values.as_slice()?),
            PySparseValues::F32(values) => SparseValues::F32(values.as_slice()?),
        };
        SparseBlock::new(
            layout,
            self.shape,
            self.offsets.as_slice()?,
            self.indices.as_slice()?,
            values,
            self.fill_value,
        )
        .map_err(to_py_err)
    }
}

impl<'py> FromPyObject<'_, 'py> for PyColumnBlock<'py> {
    type Error = PyErr;

    /// The derived implementation builds an error for each variant that does not match, which takes microseconds.
    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if object.is_instance_of::<PyArray2<f64>>() {
            Ok(Self::F64(object.extract()?))
        } else if object.is_instance_of::<PyArray2<i64>>() {
            Ok(Self::I64(object.extract()?))
        } else if object.is_instance_of::<PyUntypedArray>() {
            Ok(Self::F32(object.extract()?))
        } else {
            Ok(Self::Sparse(object.extract()?))
        }
    }
}

pub fn make_matrix_view<'a>(blocks: &'a [PyColumnBlock]) -> PyResult<MatrixView<'a>> {
    let views = blocks.iter().map(|block| match block {
        PyColumnBlock::F64(array) => Ok(ColumnBlock::F64(array.as_array())),
        PyColumnBlock::F32(array) => Ok(ColumnBlock::F32(array.as_array())),
        PyColumnBlock::I64(array) => Ok(ColumnBlock::I64(array.as_array())),
        PyColumnBlock::Sparse(block) => block.to_core_block().map(ColumnBlock::Sparse),
    });
    MatrixView::new(views.collect::<PyResult<Vec<_>>>()?).map_err(to_py_err)
}

pub fn as_optional_slice<'a>(array: &'a Option<PyReadonlyArray1<f64>>) -> PyResult<Option<&'a [f64]>> {
    Ok(array.as_ref().map(|array| array.as_slice()).transpose()?)
}

/// Extracted from the attributes of `gsml_rs.validation.targets.Targets`.
#[derive(FromPyObject)]
pub struct PyTargets<'py> {
    codes: PyReadonlyArray1<'py, u32>,
    n_classes: usize,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

impl PyTargets<'_> {
    pub fn to_core_targets(&self) -> PyResult<ClassificationTargets<'_>> {
        ClassificationTargets::new(self.codes.as_slice()?, self.n_classes, as_optional_slice(&self.weights)?)
            .map_err(to_py_err)
    }
}

/// Extracted from the attributes of `gsml_rs.validation.RegressionTargets`.
#[derive(FromPyObject)]
pub struct PyRegressionTargets<'py> {
    /// C-contiguous, of shape (rows, outputs).
    values: PyReadonlyArray2<'py, f64>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

impl PyRegressionTargets<'_> {
    pub fn to_core_targets(&self) -> PyResult<RegressionTargets<'_>> {
        let values =
            self.values.as_array().to_slice().ok_or_else(|| PyValueError::new_err("y must be C-contiguous"))?;
        RegressionTargets::new(values, self.values.shape()[1], as_optional_slice(&self.weights)?).map_err(to_py_err)
    }
}

pub enum PyAnyTargets<'py> {
    Classification(PyTargets<'py>),
    Regression(PyRegressionTargets<'py>),
}

impl<'py> FromPyObject<'_, 'py> for PyAnyTargets<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(if object.hasattr("codes")? {
            Self::Classification(object.extract()?)
        } else {
            Self::Regression(object.extract()?)
        })
    }
}

impl PyAnyTargets<'_> {
    pub fn to_core_targets(&self) -> PyResult<Targets<'_>> {
        match self {
            Self::Classification(targets) => targets.to_core_targets().map(Targets::Classification),
            Self::Regression(targets) => targets.to_core_targets().map(Targets::Regression),
        }
    }
}

/// Allocates a zeroed array and passes it to `fill`. A large one goes through `numpy.zeros`, which raises
/// `MemoryError` where `PyArray::zeros` would panic.
pub fn create_array<'py, T: Element, D: Dimension>(
    py: Python<'py>,
    shape: impl IntoDimension<Dim = D>,
    fill: impl FnOnce(&mut [T]) -> PyResult<()>,
) -> PyResult<Bound<'py, PyArray<T, D>>> {
    let shape = shape.into_dimension();
    let array = if shape.size_checked().is_some_and(|size| size < 4096) {
        PyArray::zeros(py, shape, false)
    } else {
        py.import("numpy")?.call_method1("zeros", (shape.slice(), T::get_dtype(py)))?.cast_into()?
    };
    // SAFETY: nothing else refers to the new array.
    fill(unsafe { array.as_slice_mut() }?)?;
    Ok(array)
}
