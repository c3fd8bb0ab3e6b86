//! Gradient boosting: each round adds, to each score, a tree that is fitted to the gradients of the loss.

mod fit;
mod line_search;
mod loss;
mod params;
mod quantile;
mod scores;
mod training_rows;
mod tree_settings;

pub use fit::{BoostingData, BoostingResult, fit_boosting};
pub use loss::BoostingLoss;
pub use params::BoostingParams;
pub use training_rows::Validation;
