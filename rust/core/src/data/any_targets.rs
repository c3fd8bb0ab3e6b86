//! The targets of either task.

use super::regression_targets::RegressionTargets;
use super::targets::ClassificationTargets;
use crate::Result;

#[derive(Debug, Clone, Copy)]
pub enum Targets<'a> {
    Classification(ClassificationTargets<'a>),
    Regression(RegressionTargets<'a>),
}

impl<'a> Targets<'a> {
    pub(crate) fn row_count(self) -> usize {
        match self {
            Self::Classification(targets) => targets.labels.len(),
            Self::Regression(targets) => targets.row_count(),
        }
    }

    pub(crate) fn get_weights(self) -> Option<&'a [f64]> {
        match self {
            Self::Classification(targets) => targets.weights,
            Self::Regression(targets) => targets.weights,
        }
    }

    /// The rows of positive weight, in the task's sample order.
    pub(super) fn sort_rows(self) -> Result<Vec<u32>> {
        match self {
            Self::Classification(targets) => Ok(targets.sort_rows_by_class()?.row_indices),
            Self::Regression(targets) => targets.sort_rows_by_target(),
        }
    }
}
