//! A node's statistics for code that is not generic over the criterion.

use super::class_statistics::ClassStatistics;
use super::kind::CriterionKind;
use super::residual_statistics::ResidualStatistics;

#[derive(Clone, Copy)]
pub(crate) enum TaskStatistics<'a> {
    Classification(&'a ClassStatistics<'a>, CriterionKind),
    Regression(&'a ResidualStatistics<'a>),
}
