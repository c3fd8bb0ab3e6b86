//! Random forests: sampling, fitting and aggregation. A single tree predicts as a forest of one tree.

mod additive;
mod aggregate;
mod average;
mod boosting;
mod bootstrap;
mod class_balance;
mod fit;
mod forest;
mod forest_builder;
mod link;
mod oob;
mod quantile;
#[cfg(test)]
mod regression_tests;
mod weighted_bootstrap;
mod weighted_selection;

pub use additive::{AdditiveForm, predict_raw_scores, predict_tree_values};
pub use aggregate::{Voting, find_majority_vote};
pub use boosting::{BoostingData, BoostingLoss, BoostingParams, BoostingResult, Validation, fit_boosting};
pub use bootstrap::{FeatureSampling, Sampler, SamplingParams, TreeSample};
pub use fit::{FitResult, Objective, TrainingData, fit_forest, fit_tree};
pub use forest::Forest;
pub use link::Link;
pub(crate) use oob::{OobMask, check_training_shape};
pub use oob::{predict_oob, predict_oob_values};
pub use quantile::predict_quantiles;
