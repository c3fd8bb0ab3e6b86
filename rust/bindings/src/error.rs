//! Core errors as Python exceptions.

use gsml_core::Error;
use pyo3::exceptions::{PyKeyboardInterrupt, PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

pyo3::create_exception!(
    gsml_rs._native,
    InvalidValueError,
    PyValueError,
    "An unsupported feature value. The arguments are \"infinite\" or \"missing\", and the column index."
);

pub fn to_py_err(error: Error) -> PyErr {
    match error {
        Error::Infinite { column } => InvalidValueError::new_err(("infinite", column)),
        Error::Missing { column } => InvalidValueError::new_err(("missing", column)),
        Error::Interrupted => PyKeyboardInterrupt::new_err(()),
        Error::Memory { .. } => PyMemoryError::new_err(error.to_string()),
        Error::Threads(_) => PyRuntimeError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}
