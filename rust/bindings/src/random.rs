//! The Python class `JavaRandom`.

use gsml_core::{memory, random};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyList, PyType};

use crate::error::to_py_err;

/// A random number generator that is bit-exact with `java.util.Random`.
///
/// Parameters
/// ----------
/// seed : int
///     The seed, a signed 64-bit integer.
#[pyclass(module = "gsml_rs._native")]
pub struct JavaRandom(random::JavaRandom);

/// Checks that the parameter `name` is at least `min` and fits in a Java `int`.
fn check_java_int(name: &str, value: i128, min: i128) -> PyResult<u32> {
    if (min..=i128::from(i32::MAX)).contains(&value) {
        Ok(value as u32)
    } else {
        Err(PyValueError::new_err(format!("{name} must be an integer in [{min}, {}], got {value}", i32::MAX)))
    }
}

/// Converts through NumPy, which raises `MemoryError` where PyO3's list conversion would panic.
fn convert_to_list(py: Python, values: Vec<u32>) -> PyResult<Bound<PyAny>> {
    PyArray1::from_vec(py, values).call_method0(intern!(py, "tolist"))
}

#[pymethods]
impl JavaRandom {
    #[new]
    fn new(seed: i128) -> PyResult<Self> {
        let seed = i64::try_from(seed)
            .map_err(|_| PyValueError::new_err(format!("seed must be a signed 64-bit integer, got {seed}")))?;
        Ok(Self(random::JavaRandom::new(seed)))
    }

    /// Return a random integer, like Java's `nextInt`.
    ///
    /// Parameters
    /// ----------
    /// bound : int, optional
    ///     If given, the result is in `range(bound)`; otherwise it is any signed 32-bit integer.
    #[pyo3(signature = (bound=None))]
    fn next_int(&mut self, bound: Option<i128>) -> PyResult<i32> {
        Ok(match bound {
            None => self.0.next_int(),
            Some(bound) => self.0.next_below(check_java_int("bound", bound, 1)?) as i32,
        })
    }

    /// Return a signed 64-bit integer, like Java's `nextLong`.
    fn next_long(&mut self) -> i64 {
        self.0.next_long()
    }

    /// Return a float in [0, 1), like Java's `nextDouble`.
    fn next_double(&mut self) -> f64 {
        self.0.next_double()
    }

    /// Return a boolean, like Java's `nextBoolean`.
    fn next_boolean(&mut self) -> bool {
        self.0.next_boolean()
    }

    /// Shuffle a list in place, like Java's `Collections.shuffle`.
    ///
    /// Parameters
    /// ----------
    /// items : list
    ///     The list to shuffle.
    fn shuffle(&mut self, items: &Bound<PyList>) -> PyResult<()> {
        let mut shuffled = memory::try_collect(items.iter()).map_err(to_py_err)?;
        self.0.shuffle(&mut shuffled);
        shuffled.into_iter().enumerate().try_for_each(|(index, item)| items.set_item(index, item))
    }

    /// Return the integers in `range(n)` as a shuffled list.
    ///
    /// Parameters
    /// ----------
    /// n : int
    ///     The length of the permutation, in [0, 2**31 - 1].
    fn permutation<'py>(&mut self, py: Python<'py>, n: i128) -> PyResult<Bound<'py, PyAny>> {
        convert_to_list(py, self.0.try_permutation(check_java_int("n", n, 0)?).map_err(to_py_err)?)
    }

    fn _sample_permutation<'py>(&mut self, py: Python<'py>, n: i128) -> PyResult<Bound<'py, PyArray1<u32>>> {
        Ok(PyArray1::from_vec(py, self.0.try_permutation(check_java_int("n", n, 0)?).map_err(to_py_err)?))
    }

    /// Return a list of `n` indices sampled from `range(n)` with replacement.
    fn _sample_bootstrap<'py>(&mut self, py: Python<'py>, n: i128) -> PyResult<Bound<'py, PyAny>> {
        let row_count = check_java_int("n", n, 0)?;
        let mut indices = memory::try_with_capacity(row_count as usize).map_err(to_py_err)?;
        indices.extend(self.0.sample_with_replacement(row_count, row_count as usize));
        convert_to_list(py, indices)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> (Bound<'py, PyType>, (i64,)) {
        (py.get_type::<Self>(), (self.0.get_resume_seed(),))
    }
}
