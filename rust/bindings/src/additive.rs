//! The link functions of boosted models, by name and on arrays of raw scores.

use gsml_core::ensemble::Link;
use numpy::{PyArray1, PyArray2, PyReadonlyArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::convert::create_array;
use crate::options::parse_option;

const LINKS: [(&str, Link); 4] =
    [("identity", Link::Identity), ("log", Link::Log), ("logit", Link::Logit), ("softmax", Link::Softmax)];

pub fn parse_link(name: &str) -> PyResult<Link> {
    parse_option("link", name, &LINKS)
}

pub fn get_link_name(link: Link) -> &'static str {
    LINKS.iter().find_map(|&(name, other)| (other == link).then_some(name)).expect("every link has a name")
}

/// Returns the values of a C-contiguous matrix of scores, and its column count.
fn borrow_scores<'a>(scores: &'a PyReadonlyArray2<f64>) -> PyResult<(&'a [f64], usize)> {
    let values = scores.as_array().to_slice().filter(|_| scores.shape()[1] > 0);
    let values = values.ok_or_else(|| PyValueError::new_err("scores must be C-contiguous and have a column"))?;
    Ok((values, scores.shape()[1]))
}

#[pyfunction]
pub fn convert_scores_to_predictions<'py>(
    scores: PyReadonlyArray2<'py, f64>,
    link: &str,
) -> PyResult<Bound<'py, PyArray2<f64>>> {
    let ((values, score_count), link) = (borrow_scores(&scores)?, parse_link(link)?);
    create_array(scores.py(), (scores.shape()[0], link.get_prediction_count(score_count)), |output| {
        link.write_predictions(values, score_count, output);
        Ok(())
    })
}

#[pyfunction]
pub fn convert_scores_to_labels<'py>(
    scores: PyReadonlyArray2<'py, f64>,
    link: &str,
) -> PyResult<Bound<'py, PyArray1<i64>>> {
    let ((values, score_count), link) = (borrow_scores(&scores)?, parse_link(link)?);
    create_array(scores.py(), scores.shape()[0], |output| {
        link.write_labels(values, score_count, output);
        Ok(())
    })
}
