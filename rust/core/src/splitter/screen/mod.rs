//! Screening: the score of a sparse feature's best split, from its entries alone.
//!
//! Every split separates a *subset* of the entries from the *remainder* of the node, which includes all samples that
//! have the fill value. The remainder's statistics are the node's minus the subset's. A higher score is better.

mod class_scorer;
mod median_scorer;
mod residual_scorer;
mod subset_scan;

use self::class_scorer::ClassTable;
use self::median_scorer::MedianTable;
use self::residual_scorer::ResidualTable;
use self::subset_scan::FeatureScan;
use super::config::{SplitConfig, SplitterKind};
use crate::criterion::{Loss, TIE_TOLERANCE, TaskStatistics};
use crate::data::{ColumnEntry, SparseRanks};

/// The score of a feature without a valid split.
pub(crate) const INVALID_SCORE: f64 = f64::NEG_INFINITY;
/// The score of a feature that only the splitter can evaluate.
pub(crate) const UNKNOWN_SCORE: f64 = f64::INFINITY;
/// As a fraction of the node's cost, far more than the tie tolerance and the rounding error of a score.
const RELATIVE_MARGIN: f64 = 1e-9;

#[derive(Clone, Copy)]
pub(crate) struct ScreenedNode<'a> {
    pub ranks: &'a SparseRanks,
    pub config: &'a SplitConfig<'a>,
    /// Without these, every score is unknown.
    pub statistics: Option<TaskStatistics<'a>>,
    pub indices: &'a [i32],
    pub splitter: SplitterKind,
    pub seed: i64,
}

/// How the scores of one node may be compared.
#[derive(Clone, Copy, Default)]
pub(crate) struct ScoreLimits {
    /// A feature whose score is this far below another's can neither win nor tie.
    margin: f64,
    /// Whether rounding errors are so small that a feature cannot displace an earlier one with at least its score.
    pub is_precise: bool,
    /// No split improves on this score.
    pub max_score: f64,
}

impl ScoreLimits {
    #[inline(always)]
    pub fn may_tie(self, score: f64, best_score: f64) -> bool {
        score != INVALID_SCORE && score >= best_score - self.margin
    }
}

/// One thread's tables of the node's samples, by sample index.
#[derive(Default)]
pub(crate) struct FeatureScreen {
    classes: ClassTable,
    residuals: ResidualTable,
    medians: MedianTable,
}

impl FeatureScreen {
    /// Must precede [`Self::load_node`] for the nodes of this subtree.
    pub fn load_root(&mut self, node: &ScreenedNode) {
        if let Some(TaskStatistics::Classification(statistics, _)) = node.statistics {
            self.classes.load_root(statistics, node.ranks.sample_count());
        }
    }

    pub fn load_node(&mut self, node: &ScreenedNode) -> ScoreLimits {
        match node.statistics {
            None => ScoreLimits::default(),
            Some(TaskStatistics::Classification(statistics, kind)) => self.classes.load_node(statistics, kind),
            Some(TaskStatistics::Regression(statistics)) => {
                match statistics.loss {
                    Loss::AbsoluteError => self.medians.load_node(statistics, node.ranks.sample_count()),
                    _ => self.residuals.load_node(statistics, node.ranks.sample_count()),
                }
                let max_score = statistics.cost * (1.0 - 0.01 * TIE_TOLERANCE);
                ScoreLimits { margin: statistics.cost * RELATIVE_MARGIN, is_precise: true, max_score }
            }
        }
    }

    /// `entries` are those of a feature that is not constant in the node, ascending by rank.
    #[inline]
    pub fn score_feature(&mut self, node: &ScreenedNode, feature: u32, entries: &[ColumnEntry]) -> f64 {
        let (description, direction) = (node.ranks.get_feature(feature), node.config.get_direction(feature));
        let scan = &FeatureScan { node, feature, fill_rank: description.fill_rank, direction, entries };
        match node.statistics.filter(|_| !description.is_categorical) {
            None => UNKNOWN_SCORE,
            Some(TaskStatistics::Classification(_, kind)) => self.classes.score_feature(scan, kind),
            Some(TaskStatistics::Regression(statistics)) => match statistics.loss {
                Loss::AbsoluteError if direction != 0 => UNKNOWN_SCORE,
                Loss::AbsoluteError => self.medians.score_feature(scan, statistics),
                _ => self.residuals.score_feature(scan, statistics),
            },
        }
    }
}
