//! The tie rule for splitters that compute each candidate's gain exactly.

use crate::criterion::TIE_TOLERANCE;

/// A node of up to this many samples stops its search at a split that no other can improve on.
pub(super) const MAX_EARLY_EXIT_SAMPLES: usize = 8;

/// The candidates that can still win. They must be inserted in the order of the tie rule.
pub(super) struct BestCandidates<T> {
    /// Each has a higher score than all that were inserted before it.
    records: Vec<(f64, T)>,
    pub best_score: f64,
    tolerance: f64,
    /// A score that no later candidate can exceed by a significant fraction of the tolerance.
    optimal_score: f64,
}

impl<T> Default for BestCandidates<T> {
    fn default() -> Self {
        Self { records: Vec::new(), best_score: 0.0, tolerance: 0.0, optimal_score: 0.0 }
    }
}

impl<T: Copy> BestCandidates<T> {
    /// `max_score` is an upper bound on all scores, which may be infinite.
    #[inline(always)]
    pub fn reset(&mut self, node_cost: f64, max_score: f64) {
        self.records.clear();
        (self.best_score, self.tolerance) = (f64::NEG_INFINITY, node_cost * TIE_TOLERANCE);
        self.optimal_score = max_score - 0.01 * self.tolerance;
    }

    #[inline(always)]
    pub fn insert_candidate(&mut self, score: f64, candidate: T) {
        if score > self.best_score {
            if score - self.tolerance > self.best_score {
                self.records.clear();
            }
            self.best_score = score;
            self.records.push((score, candidate));
        }
    }

    #[inline(always)]
    pub fn has_optimum(&self) -> bool {
        self.best_score >= self.optimal_score
    }

    /// Adds the candidates of other features. Both sets must come from features that are evaluated entirely.
    pub fn merge_candidates(&mut self, other: &Self) {
        self.records.extend(&other.records);
        self.best_score = self.best_score.max(other.best_score);
    }

    /// The first of the candidates that tie with the best.
    #[inline(always)]
    pub fn select_winner(&self, get_draw_index: impl Fn(&T) -> usize) -> Option<&T> {
        let tied = self.records.iter().filter(|&&(score, _)| score >= self.best_score - self.tolerance);
        tied.map(|(_, candidate)| candidate).min_by_key(|candidate| get_draw_index(candidate))
    }
}
