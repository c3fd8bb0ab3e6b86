//! The hyperparameters of one tree, with scikit-learn's meanings.

use crate::Result;
use crate::error::{check_length, check_parameter};
use crate::splitter::{SearchStrategy, SplitterKind};

#[derive(Debug, Clone)]
pub struct TreeParams {
    pub max_depth: Option<usize>,
    pub min_samples_split: usize,
    pub min_samples_leaf: usize,
    pub min_weight_fraction_leaf: f64,
    pub min_impurity_decrease: f64,
    pub max_features: Option<usize>,
    pub max_leaf_nodes: Option<usize>,
    pub ccp_alpha: f64,
    /// For each feature -1, 0 or 1; or empty.
    pub monotonic_cst: Vec<i8>,
    /// Whether each tree of a classification forest weights the classes inversely to their bootstrap counts.
    pub balances_bootstrap: bool,
    pub splitter: SplitterKind,
    pub strategy: SearchStrategy,
}

impl TreeParams {
    /// A fully grown tree on all features.
    pub const UNLIMITED: Self = Self {
        max_depth: None,
        min_samples_split: 2,
        min_samples_leaf: 1,
        min_weight_fraction_leaf: 0.0,
        min_impurity_decrease: 0.0,
        max_features: None,
        max_leaf_nodes: None,
        ccp_alpha: 0.0,
        monotonic_cst: Vec::new(),
        balances_bootstrap: false,
        splitter: SplitterKind::Best,
        strategy: SearchStrategy::Auto,
    };

    pub(crate) fn has_constraints(&self) -> bool {
        self.monotonic_cst.iter().any(|&direction| direction != 0)
    }

    pub(crate) fn check_values(&self, is_categorical: &[bool]) -> Result<()> {
        if !self.monotonic_cst.is_empty() {
            check_length("elements of monotonic_cst", is_categorical.len(), self.monotonic_cst.len())?;
        }
        for (&direction, &is_categorical) in self.monotonic_cst.iter().zip(is_categorical) {
            let is_valid = direction == 0 || (direction.unsigned_abs() == 1 && !is_categorical);
            check_parameter(is_valid, "monotonic_cst", "0, or -1 or 1 for a numerical feature", direction.into())?;
        }
        let counts = [
            ("min_samples_leaf", Some(self.min_samples_leaf)),
            ("max_features", self.max_features),
            ("max_leaf_nodes", self.max_leaf_nodes),
        ];
        for (name, count) in counts {
            check_parameter(count != Some(0), name, "at least 1", 0.0)?;
        }
        for (name, value) in [("min_impurity_decrease", self.min_impurity_decrease), ("ccp_alpha", self.ccp_alpha)] {
            check_parameter(value >= 0.0, name, "at least 0", value)?;
        }
        let fraction = self.min_weight_fraction_leaf;
        check_parameter((0.0..=0.5).contains(&fraction), "min_weight_fraction_leaf", "in [0, 0.5]", fraction)
    }
}
