//! String options as enums.

use gsml_core::criterion::{CriterionKind, Loss};
use gsml_core::ensemble::Voting;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

pub fn parse_option<T: Copy>(parameter: &str, value: &str, options: &[(&str, T)]) -> PyResult<T> {
    options.iter().find_map(|&(name, option)| (name == value).then_some(option)).ok_or_else(|| {
        let names: Vec<_> = options.iter().map(|&(name, _)| name).collect();
        PyValueError::new_err(format!("{parameter} must be one of {}, got {value:?}", names.join(", ")))
    })
}

/// `None` if the variable is unset or empty.
pub fn parse_environment_option<T: Copy>(
    variable: &str,
    get_options: impl FnOnce() -> Vec<(&'static str, T)>,
) -> PyResult<Option<T>> {
    let value = std::env::var(variable).ok().filter(|value| !value.is_empty());
    value.map(|value| parse_option(variable, &value, &get_options())).transpose()
}

pub fn parse_criterion(name: &str) -> PyResult<CriterionKind> {
    parse_option("criterion", name, &[("gini", CriterionKind::Gini), ("entropy", CriterionKind::Entropy)])
}

pub fn parse_loss(name: &str) -> PyResult<Loss> {
    let losses =
        [("squared_error", Loss::SquaredError), ("poisson", Loss::Poisson), ("absolute_error", Loss::AbsoluteError)];
    parse_option("criterion", name, &losses)
}

pub fn parse_voting(name: &str) -> PyResult<Voting> {
    parse_option("voting", name, &[("soft", Voting::Soft), ("hard", Voting::Hard)])
}
