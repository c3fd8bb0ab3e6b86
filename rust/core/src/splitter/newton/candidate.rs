//! Candidate splits and their tie rule.

use crate::criterion::{GradientSums, NewtonNode};

#[derive(Debug, Clone, Copy)]
pub(crate) enum SplitPosition {
    /// Between two bins that have rows in the node.
    Edge { lower_bin: u32, upper_bin: u32 },
    /// Between the values of two rows in one bin.
    Inside { lower_row: u32, upper_row: u32 },
    /// Between the present and the missing values.
    IsMissing,
    /// After this many groups of the node's category order.
    Categories { prefix_len: u32 },
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct NewtonCandidate {
    /// For a categorical feature, after its penalty.
    pub gain: f64,
    pub feature: u32,
    /// Whether `left` includes missing values of a numerical feature.
    pub has_missing_left: bool,
    pub left: GradientSums,
    pub position: SplitPosition,
}

/// The best of the candidates, in whatever order they are inserted.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct BestSplit {
    pub candidate: Option<NewtonCandidate>,
    /// The gain that a candidate needs to win or tie.
    pub min_gain: f64,
}

impl BestSplit {
    pub fn new(node: &NewtonNode) -> Self {
        Self { candidate: None, min_gain: node.get_min_gain() }
    }

    #[inline]
    pub fn insert_candidate(&mut self, candidate: NewtonCandidate) {
        let get_order = |split: &NewtonCandidate| (split.feature, split.has_missing_left, split.left.row_count);
        let wins_tie = || self.candidate.is_none_or(|best| get_order(&candidate) < get_order(&best));
        if candidate.gain > self.min_gain || (candidate.gain == self.min_gain && wins_tie()) {
            *self = Self { candidate: Some(candidate), min_gain: candidate.gain };
        }
    }

    pub fn merge_candidates(&mut self, other: &Self) {
        other.candidate.into_iter().for_each(|candidate| self.insert_candidate(candidate));
    }
}

/// A bin of one node that may contain a better split than its edges.
#[derive(Debug, Clone, Copy)]
pub(crate) struct PendingBin {
    pub max_gain: f64,
    pub feature: u32,
    pub bin: u32,
    pub has_missing_left: bool,
    /// The rows that go left at the bin's lower edge.
    pub left: GradientSums,
    /// Of the node's rows in the bin.
    pub sums: GradientSums,
    pub magnitude: i64,
}
