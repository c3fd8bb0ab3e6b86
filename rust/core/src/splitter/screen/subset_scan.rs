//! Enumerating the splits of a sparse feature as subsets of its entries.

use super::{INVALID_SCORE, ScreenedNode, UNKNOWN_SCORE};
use crate::data::{ColumnEntry, MISSING_RANK};
use crate::splitter::config::SplitterKind;
use crate::splitter::random::sample_threshold;

/// The statistics of a remainder with a smaller fraction of the node's weight suffer from cancellation.
const MIN_REMAINDER_FRACTION: f64 = 0.01;

/// The statistics of a growing subset of a node's samples. It is initially empty.
pub(super) trait SubsetScorer {
    fn add_sample(&mut self, sample_index: usize);

    /// Empties the subset, whose samples are among `entries`.
    fn clear_subset(&mut self, entries: &[ColumnEntry]);

    /// The weights of the subset and of the node.
    fn get_weights(&self) -> [f64; 2];

    /// `direction` is the monotonic constraint if the subset is the left child, and otherwise its negation.
    fn compute_score(&self, direction: i8) -> f64;
}

pub(super) struct FeatureScan<'a> {
    pub node: &'a ScreenedNode<'a>,
    pub feature: u32,
    pub fill_rank: u32,
    pub direction: i8,
    /// Ascending by rank.
    pub entries: &'a [ColumnEntry],
}

impl FeatureScan<'_> {
    /// The maximum score of the splits that the node's splitter considers. The subset is left empty.
    #[inline(always)]
    pub fn find_best_score(&self, scorer: &mut impl SubsetScorer) -> f64 {
        let (entries, direction) = (self.entries, self.direction);
        if self.node.splitter == SplitterKind::Random {
            let (parts, direction) = self.select_random_subset();
            return self.score_subset(scorer, parts, direction);
        }
        if self.fill_rank != MISSING_RANK as u32 && entries[0].get_rank() > self.fill_rank {
            return self.scan_thresholds(scorer, &[], entries.iter().rev(), -direction);
        }
        self.scan_all_orderings(scorer)
    }

    /// For a feature with missing values, or values below the fill value.
    #[inline(never)]
    fn scan_all_orderings(&self, scorer: &mut impl SubsetScorer) -> f64 {
        let (missing, present) = self.split_missing();
        let (below, above, missing_split) = match present.partition_point(|entry| entry.get_rank() < self.fill_rank) {
            _ if self.fill_rank == MISSING_RANK as u32 => (present, present, present),
            below_count => (&present[..below_count], &present[below_count..], missing),
        };
        let mut best_score = self.score_subset(scorer, [missing_split, &[]], 0);
        // Missing values belong either to the remainder or to the subset.
        for initial in [&[][..], missing].into_iter().take(1 + usize::from(!missing.is_empty())) {
            best_score = best_score.max(self.scan_thresholds(scorer, initial, below.iter(), self.direction));
            best_score = best_score.max(self.scan_thresholds(scorer, initial, above.iter().rev(), -self.direction));
        }
        best_score
    }

    /// Returns the entries whose value is missing, and the others.
    #[inline(always)]
    fn split_missing(&self) -> (&[ColumnEntry], &[ColumnEntry]) {
        self.entries.split_at(self.entries.iter().take_while(|entry| entry.get_rank() == MISSING_RANK as u32).count())
    }

    /// Returns the two parts of the subset of the feature's random split, and its direction.
    #[inline(never)]
    fn select_random_subset(&self) -> ([&[ColumnEntry]; 2], i8) {
        let (missing, present) = self.split_missing();
        let get_value = |rank: u32| self.node.ranks.get_value(self.feature, rank);
        let has_fill_values = self.entries.len() < self.node.indices.len();
        let is_fill_missing = self.fill_rank == MISSING_RANK as u32;
        let fill_rank = (has_fill_values && !is_fill_missing).then_some(self.fill_rank);
        let ranks = present.first().into_iter().chain(present.last()).map(|entry| entry.get_rank()).chain(fill_rank);
        let [min_rank, max_rank] = ranks.fold([u32::MAX, 0], |[min, max], rank| [min.min(rank), max.max(rank)]);
        if min_rank == max_rank {
            return ([if is_fill_missing { present } else { missing }, &[]], 0);
        }
        let range = [get_value(min_rank), get_value(max_rank)];
        let (threshold, is_missing_left) = sample_threshold(self.node.seed as u64, self.feature, range);
        let (left, right) = present.split_at(present.partition_point(|entry| get_value(entry.get_rank()) <= threshold));
        let is_fill_left = if is_fill_missing { is_missing_left } else { get_value(self.fill_rank) <= threshold };
        let missing = if is_missing_left == is_fill_left { &[] } else { missing };
        if is_fill_left { ([right, missing], -self.direction) } else { ([left, missing], self.direction) }
    }

    #[inline(always)]
    fn score_subset(&self, scorer: &mut impl SubsetScorer, parts: [&[ColumnEntry]; 2], direction: i8) -> f64 {
        parts.into_iter().flatten().for_each(|entry| scorer.add_sample(entry.get_sample_index()));
        let score = self.score_split(scorer, parts[0].len() + parts[1].len(), direction);
        scorer.clear_subset(self.entries);
        score
    }

    /// Adds `initial` and then `entries` to the subset, with a split after each run of equal ranks in `entries`.
    #[inline(always)]
    fn scan_thresholds<'a>(
        &self,
        scorer: &mut impl SubsetScorer,
        initial: &[ColumnEntry],
        mut entries: impl Iterator<Item = &'a ColumnEntry>,
        direction: i8,
    ) -> f64 {
        initial.iter().for_each(|entry| scorer.add_sample(entry.get_sample_index()));
        let (mut best_score, mut count, mut next) = (INVALID_SCORE, initial.len(), entries.next());
        while let Some(entry) = next {
            scorer.add_sample(entry.get_sample_index());
            (count, next) = (count + 1, entries.next());
            if next.is_none_or(|next| next.get_rank() != entry.get_rank()) {
                let score = self.score_split(scorer, count, direction);
                best_score = if score > best_score { score } else { best_score };
            }
        }
        scorer.clear_subset(self.entries);
        best_score
    }

    /// `count` is the number of samples in the subset.
    #[inline(always)]
    fn score_split(&self, scorer: &impl SubsetScorer, count: usize, direction: i8) -> f64 {
        let ([weight, total_weight], min_count) = (scorer.get_weights(), count.min(self.node.indices.len() - count));
        let remaining_weight = total_weight - weight;
        if remaining_weight < total_weight * MIN_REMAINDER_FRACTION && min_count > 0 {
            UNKNOWN_SCORE
        } else if self.node.config.allows_children(min_count, [weight, remaining_weight]) {
            scorer.compute_score(direction)
        } else {
            INVALID_SCORE
        }
    }
}
