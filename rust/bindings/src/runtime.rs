//! Running core functions with the GIL released, while still handling Ctrl-C and reporting progress.

use std::sync::OnceLock;

use gsml_core::parallel::ExecutionContext;
use gsml_core::simd::Isa;
use pyo3::prelude::*;

use crate::error::to_py_err;
use crate::options::parse_environment_option;

pub fn run_without_gil<T: Send>(
    py: Python,
    thread_count: usize,
    task: impl FnOnce(&ExecutionContext) -> gsml_core::Result<T> + Send,
) -> PyResult<T> {
    run_with_progress(py, thread_count, None, task)
}

/// `progress_callback` receives the number of completed steps.
pub fn run_with_progress<T: Send>(
    py: Python,
    thread_count: usize,
    progress_callback: Option<&Py<PyAny>>,
    task: impl FnOnce(&ExecutionContext) -> gsml_core::Result<T> + Send,
) -> PyResult<T> {
    let isa = parse_environment_option("GSML_SIMD", Isa::list_available)?.unwrap_or_else(Isa::detect_best);
    let python_error = OnceLock::new();
    let poll_python = |step_count: usize| {
        let result = Python::attach(|py| {
            py.check_signals()?;
            progress_callback.map(|callback| callback.call1(py, (step_count,))).transpose().map(drop)
        });
        result.map_err(|error| python_error.set(error)).is_ok()
    };
    let result = py.detach(|| task(&ExecutionContext::with_callback(thread_count, isa, &poll_python)));
    python_error.into_inner().map_or_else(|| result.map_err(to_py_err), Err)
}

/// The number of CPUs that this process may use, given its affinity mask and cgroup quota.
#[pyfunction]
pub fn get_cpu_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pyfunction]
pub fn list_instruction_sets() -> Vec<&'static str> {
    Isa::list_available().into_iter().map(|(name, _)| name).collect()
}
