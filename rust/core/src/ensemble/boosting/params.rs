//! The hyperparameters of gradient boosting.

use super::loss::BoostingLoss;
use crate::Result;
use crate::builder::TreeParams;
use crate::error::check_parameter;

#[derive(Debug, Clone)]
pub struct BoostingParams {
    pub loss: BoostingLoss,
    /// The number of rounds that produced the initial scores.
    pub first_round: usize,
    pub round_count: usize,
    pub learning_rate: f64,
    pub max_leaf_nodes: Option<usize>,
    /// Whether every second tree has a smaller limit, and a tree stops once its gains are close to those of noise.
    pub adapts_tree_size: bool,
    pub max_depth: Option<usize>,
    pub min_samples_leaf: usize,
    pub max_features: usize,
    pub subsample: f64,
    pub l2_regularization: f64,
    /// For each feature -1, 0 or 1; or empty.
    pub monotonic_cst: Vec<i8>,
    /// Stop after this many rounds without a new minimum of the validation loss.
    pub n_iter_no_change: Option<usize>,
    pub seed: i64,
}

impl BoostingParams {
    /// Trees of 31 leaves on all rows and features.
    pub fn new(loss: BoostingLoss, round_count: usize) -> Self {
        Self {
            loss,
            first_round: 0,
            round_count,
            learning_rate: 0.1,
            max_leaf_nodes: Some(31),
            adapts_tree_size: false,
            max_depth: None,
            min_samples_leaf: 20,
            max_features: usize::MAX,
            subsample: 1.0,
            l2_regularization: 0.0,
            monotonic_cst: Vec::new(),
            n_iter_no_change: None,
            seed: 0,
        }
    }

    pub(super) fn check_values(&self, is_categorical: &[bool], score_count: usize) -> Result<()> {
        let tree_params = TreeParams {
            min_samples_leaf: self.min_samples_leaf,
            max_features: Some(self.max_features),
            max_leaf_nodes: self.max_leaf_nodes,
            monotonic_cst: self.monotonic_cst.clone(),
            ..TreeParams::UNLIMITED
        };
        tree_params.check_values(is_categorical)?;
        let allows_constraints = score_count == 1 || !tree_params.has_constraints();
        check_parameter(allows_constraints, "the number of classes", "2 with monotonic_cst", score_count as f64)?;
        check_parameter(self.round_count > 0, "n_estimators", "at least 1", 0.0)?;
        for (name, value) in [("learning_rate", self.learning_rate), ("l2_regularization", self.l2_regularization)] {
            check_parameter(value >= 0.0 && value.is_finite(), name, "finite and non-negative", value)?;
        }
        if let BoostingLoss::Quantile(level) | BoostingLoss::Huber(level) = self.loss {
            check_parameter(0.0 < level && level < 1.0, "the quantile", "in (0, 1)", level)?;
        }
        check_parameter(0.0 < self.subsample && self.subsample <= 1.0, "subsample", "in (0, 1]", self.subsample)
    }
}
