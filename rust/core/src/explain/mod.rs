//! Feature attributions of a fitted forest.

mod impurity_importance;
mod node_statistics;
mod partial_dependence;
mod permutation_importance;
mod quadrature;
mod shap;
mod small_tree_shap;
mod tree_shap;

pub use impurity_importance::{compute_impurity_importances, compute_mean_leaf_impurity};
pub use node_statistics::{NodeCriterion, NodeStatistics, compute_node_statistics};
pub use partial_dependence::compute_partial_dependence;
pub use permutation_importance::{PermutationOptions, compute_permutation_importances};
pub use shap::{compute_expected_value, compute_shap_values};
