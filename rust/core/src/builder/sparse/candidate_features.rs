//! The sampled features that can have a node's best split, given their screening scores.

use crate::memory::reserve_or_unwind;
use crate::splitter::{INVALID_SCORE, ScoreLimits, UNKNOWN_SCORE};

#[derive(Default)]
pub(super) struct CandidateFeatures {
    limits: ScoreLimits,
    best_score: f64,
    scored_features: Vec<(u32, f64)>,
}

impl CandidateFeatures {
    pub fn reset(&mut self, limits: ScoreLimits) {
        (self.limits, self.best_score) = (limits, INVALID_SCORE);
        self.scored_features.clear();
    }

    /// Declares that no feature's score exceeds `max_score`.
    pub fn lower_max_score(&mut self, max_score: f64) {
        self.limits.max_score = self.limits.max_score.min(max_score);
    }

    /// Features must be inserted in the order of sampling, because the first of tied ones wins.
    #[inline(always)]
    pub fn insert_feature(&mut self, feature: u32, score: f64) {
        if score > self.best_score || (!self.limits.is_precise && self.limits.may_tie(score, self.best_score)) {
            reserve_or_unwind(&mut self.scored_features, 1);
            self.scored_features.push((feature, score));
            if score != UNKNOWN_SCORE {
                self.best_score = self.best_score.max(score);
            }
        }
    }

    /// Whether no later feature can win.
    #[inline(always)]
    pub fn is_complete(&self) -> bool {
        self.limits.is_precise && self.best_score >= self.limits.max_score
    }

    /// In the order of sampling.
    pub fn iter_features(&self) -> impl Iterator<Item = u32> {
        let candidates = self.scored_features.iter().filter(|&&(_, score)| self.limits.may_tie(score, self.best_score));
        candidates.map(|&(feature, _)| feature)
    }
}
