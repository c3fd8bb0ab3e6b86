//! Split criteria: a node's statistics, its cost and its leaf value.
//!
//! The *cost* of a set of samples is its total weight times its impurity.

mod category_order;
mod class_statistics;
mod classification;
mod entropy;
mod error_bounds;
mod fixed_point;
mod gini;
mod impurity;
mod kind;
mod newton;
mod poisson;
mod regression;
mod residual_statistics;
mod task_statistics;
mod traits;

pub(crate) use category_order::{CategoryOrdering, HistogramEntries, MAX_ORDERINGS, has_cost_lower_bound};
#[cfg(test)]
pub(crate) use class_statistics::ClassStatisticsScratch;
pub(crate) use class_statistics::{ClassStatistics, iter_segments};
pub(crate) use classification::Classification;
pub use classification::{compute_class_weights, find_majority_label};
pub(crate) use entropy::Entropy;
pub(crate) use error_bounds::{QuantizationErrorBound, compute_error_bound, compute_quantization_error};
pub(crate) use fixed_point::FixedPointSum;
pub(crate) use gini::Gini;
pub(crate) use impurity::{CumulativeBins, INVALID_COST, Impurity, ImpurityAccumulator, SimdImpurityAccumulator};
pub use kind::CriterionKind;
pub(crate) use newton::{GradientPair, GradientSums, GridInteger, Newton, NewtonNode};
pub(crate) use poisson::compute_unit_deviance;
pub use regression::Loss;
pub(crate) use regression::{Regression, SortedTargets};
pub(crate) use residual_statistics::ResidualStatistics;
pub(crate) use task_statistics::TaskStatistics;
pub(crate) use traits::{Criterion, NodeSamples, OutputBounds, TIE_TOLERANCE, map_to_dataset_index};
