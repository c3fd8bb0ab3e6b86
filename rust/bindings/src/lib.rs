//! `gsml_rs._native`: type conversion, the GIL and exceptions. It has no algorithms and no defaults.

mod additive;
mod arrow;
mod boosting;
mod convert;
mod error;
mod fit;
mod forest;
mod frames;
mod functions;
mod linear;
mod options;
mod random;
mod runtime;
mod sampler;
mod tree_arrays;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        additive::{convert_scores_to_labels, convert_scores_to_predictions},
        boosting::fit_boosting,
        error::InvalidValueError,
        fit::{compute_fingerprint, fit_forest, fit_tree},
        forest::Forest,
        frames::{encode_frame, factorize_text},
        functions::{compute_balanced_weights, compute_gini, find_majority_label, find_majority_votes},
        linear::{
            apply_softmax, compress_rows, compute_cross_entropy, fit_gradient_descent, fit_logistic, predict_linear,
        },
        random::JavaRandom,
        runtime::{get_cpu_count, list_instruction_sets},
        sampler::Sampler,
        tree_arrays::{
            compute_node_statistics, compute_partial_dependence, concatenate_forests, export_tree_structure,
        },
    };

    #[pymodule_export]
    const MAX_ROWS: usize = gsml_core::data::MAX_ROWS;
    #[pymodule_export]
    const MAX_FEATURES: usize = gsml_core::data::MAX_FEATURES;
    #[pymodule_export]
    const MAX_CATEGORIES: usize = gsml_core::data::MAX_CATEGORIES;
}
