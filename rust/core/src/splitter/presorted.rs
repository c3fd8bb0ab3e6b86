//! The best split for regression.
//!
//! A feature's splits are scanned in a presorted list, a histogram, by brute force, or after sorting the node. All
//! of these give the same gains, bit for bit.

use super::best_candidates::{BestCandidates, MAX_EARLY_EXIT_SAMPLES};
use super::config::{SearchStrategy, SplitConfig};
use super::fixed_point_scan::{BruteForceScanner, MAX_BRUTE_FORCE_SAMPLES};
use super::rank_sequence::{RankSorter, Sequence};
use super::regression_orderings::{Orderings, count_category_orderings, count_missing};
use super::regression_scan::{RegressionScanner, ScanRequest, ScoredSplit};
use super::sorted_lists::SortedLists;
use super::traits::{NodeInfo, SplitKind, SplitRecord, Splitter};
use crate::Result;
use crate::criterion::{FixedPointSum, Loss, Regression, ResidualStatistics};
use crate::data::MISSING_RANK;
use crate::simd::{Simd, ensure_padded_len};

/// Without brute force, a smaller node sorts each feature that it evaluates instead of partitioning all lists.
const MIN_LIST_SAMPLES: usize = 10;
/// A feature with at most this many values has no list if it can use a histogram.
const MAX_UNLISTED_RANK: u32 = 64;

#[derive(Clone, Copy)]
enum Ordering {
    /// By rank, which puts missing values first.
    Rank,
    MissingLast,
    /// By the categories' means of this output.
    CategoryMean(u8),
}

#[derive(Clone, Copy)]
struct Candidate {
    draw_index: u32,
    ordering: Ordering,
    split: ScoredSplit,
}

#[derive(Default)]
pub(crate) struct PresortedSplitter {
    lists: SortedLists,
    sorter: RankSorter,
    brute_force: BruteForceScanner,
    evaluator: FeatureEvaluator,
    node_info: NodeInfo,
    /// Whether the node's lists are to be built before its first feature is evaluated.
    needs_lists: bool,
    uses_brute_force: bool,
    /// By rank, a category's index in the winning ordering.
    category_keys: Vec<i32>,
    left_ranks: Vec<u32>,
    scratch: Vec<i32>,
}

#[derive(Default)]
struct FeatureEvaluator {
    orderings: Orderings,
    scanner: RegressionScanner,
    candidates: BestCandidates<Candidate>,
}

/// The node's terms, if the feature may be summarized by a histogram of them.
#[inline(always)]
fn get_histogram_terms<'a>(
    node: &ResidualStatistics<'a>,
    config: &SplitConfig,
    feature: u32,
) -> Option<&'a [FixedPointSum]> {
    let is_allowed = matches!(config.strategy, SearchStrategy::Auto | SearchStrategy::Histogram);
    node.get_single_output_terms()
        .filter(|_| is_allowed && !node.has_zero_poisson_targets() && config.get_direction(feature) == 0)
}

impl Splitter<Regression<'_>> for PresortedSplitter {
    fn begin_tree(&mut self) {
        self.lists.clear();
    }

    #[inline(always)]
    fn begin_node(&mut self, node: &ResidualStatistics, info: NodeInfo, config: &SplitConfig) {
        let len = node.sample_count();
        self.evaluator.candidates.reset(node.cost, compute_max_gain(node));
        let is_allowed = matches!(config.strategy, SearchStrategy::Auto | SearchStrategy::BruteForce)
            && config.min_weight_leaf == 0.0;
        let terms = node.get_single_output_terms().filter(|_| is_allowed && node.loss == Loss::SquaredError);
        self.uses_brute_force = terms.is_some() && len <= MAX_BRUTE_FORCE_SAMPLES;
        if self.uses_brute_force {
            self.brute_force.load_node(node, terms.unwrap_or_default());
        }
        self.lists.min_samples = if terms.is_some() { MAX_BRUTE_FORCE_SAMPLES + 1 } else { MIN_LIST_SAMPLES };
        let has_lists = self.lists.select_node(info.start..info.start + len);
        let is_reused = info.thread_count == 1 && !info.has_leaf_children;
        (self.node_info, self.needs_lists) = (info, !has_lists && is_reused && len <= config.max_presorted_samples);
    }

    #[inline(always)]
    fn evaluate_feature<S: Simd>(
        &mut self,
        simd: S,
        node: &ResidualStatistics,
        config: &SplitConfig,
        features: &[u32],
        draw_index: usize,
    ) -> bool {
        if std::mem::take(&mut self.needs_lists) {
            let needs_list = |&feature: &u32| {
                config.get_column(feature).max_rank > MAX_UNLISTED_RANK
                    || get_histogram_terms(node, config, feature).is_none()
            };
            let listed_features = config.features.iter().copied().filter(needs_list);
            self.lists.load_subtree(
                simd,
                &mut self.sorter,
                config,
                listed_features,
                self.node_info.start,
                node.indices,
            );
        }
        let (feature, draw_index) = (features[draw_index], draw_index as u32);
        if let Some(entries) = self.lists.get_entries(feature) {
            let is_constant = entries[0].get_key() == entries[entries.len() - 1].get_key();
            if !is_constant {
                self.evaluator.evaluate_sequence(node, config, feature, draw_index, Sequence { entries, bins: None });
            }
            return !is_constant;
        }
        let column = config.get_column(feature);
        self.sorter.load_ranks(simd, column, node.indices);
        let range = self.sorter.range;
        if range.min == range.max {
            return false;
        }
        let has_one_ordering = column.rank_to_category.is_none() && range.min != MISSING_RANK;
        if self.uses_brute_force && has_one_ordering && config.get_direction(feature) == 0 {
            let (candidates, terms) =
                (&mut self.evaluator.candidates, node.get_single_output_terms().unwrap_or_default());
            self.brute_force.scan_ranks(
                simd,
                &ScanRequest::new(node, config),
                terms,
                &self.sorter.ranks,
                candidates.best_score,
                |split| {
                    candidates.insert_candidate(split.gain, Candidate { draw_index, ordering: Ordering::Rank, split });
                },
            );
        } else {
            let sequence =
                self.sorter.make_sequence(simd, node.sample_count(), get_histogram_terms(node, config, feature));
            self.evaluator.evaluate_sequence(node, config, feature, draw_index, sequence);
        }
        true
    }

    fn merge_results(&mut self, other: &Self) {
        self.evaluator.candidates.merge_candidates(&other.evaluator.candidates);
    }

    /// Also partitions the lists.
    #[inline(always)]
    fn select_best_split<S: Simd>(
        &mut self,
        simd: S,
        node: &ResidualStatistics,
        config: &SplitConfig,
        features: &[u32],
    ) -> Result<Option<SplitRecord<'_>>> {
        let Some(&Candidate { draw_index, ordering, split }) =
            self.evaluator.candidates.select_winner(|candidate| candidate.draw_index as usize)
        else {
            return Ok(None);
        };
        let (feature, len) = (features[draw_index as usize], node.sample_count());
        self.sorter.load_ranks(simd, config.get_column(feature), node.indices);
        let (range, mut split_key) = (self.sorter.range, split.split_key as i32);
        let (kind, missing_left) = match ordering {
            Ordering::Rank => (SplitKind::Numerical, range.min == MISSING_RANK || split.is_left_heavier),
            Ordering::MissingLast => {
                self.sorter.ranks[..len]
                    .iter_mut()
                    .for_each(|key| *key = if *key == MISSING_RANK { range.max + 1 } else { *key });
                (if split_key == range.max { SplitKind::IsMissing } else { SplitKind::Numerical }, false)
            }
            Ordering::CategoryMean(output) => {
                let sequence = match self.lists.get_entries(feature) {
                    Some(entries) => Sequence { entries, bins: None },
                    None => self.sorter.make_sequence(simd, len, get_histogram_terms(node, config, feature)),
                };
                self.evaluator.orderings.order_categories(node, output.into(), sequence);
                self.write_category_keys(len, split);
                split_key = 0;
                (SplitKind::Categorical(&self.left_ranks), false)
            }
        };
        let keys = &self.sorter.ranks[..];
        if !self.node_info.has_leaf_children {
            self.lists.partition_node(keys, split_key);
        }
        let (cost, middle_value) = ((node.cost - split.gain) * node.cost_unit, split.middle_value);
        Ok(Some(SplitRecord {
            feature,
            keys,
            split_key,
            kind,
            missing_left,
            cost,
            middle_value,
            scratch: &mut self.scratch,
        }))
    }

    #[inline(always)]
    fn estimate_feature_work(node: &ResidualStatistics) -> usize {
        (node.sample_count() + 16) * node.outputs.len()
    }

    #[inline(always)]
    fn has_perfect_split(&self) -> bool {
        self.evaluator.candidates.has_optimum()
    }
}

impl PresortedSplitter {
    /// Fills `left_ranks` from the last ordering, and replaces each loaded rank by 0 if it goes left and otherwise 1.
    #[inline(never)]
    fn write_category_keys(&mut self, len: usize, split: ScoredSplit) {
        let (prefix, suffix) = self.evaluator.orderings.groups.split_at(split.split_key as usize + 1);
        // The child that receives missing values and unseen categories is the right one.
        let has_missing = self.sorter.range.min == MISSING_RANK;
        let is_prefix_right = if has_missing {
            prefix.iter().any(|group| group.rank == MISSING_RANK as u32)
        } else {
            split.is_left_heavier
        };
        let (left, right) = if is_prefix_right { (suffix, prefix) } else { (prefix, suffix) };
        let keys = ensure_padded_len(&mut self.category_keys, self.sorter.range.max as usize);
        left.iter().for_each(|group| keys[group.rank as usize] = 0);
        right.iter().for_each(|group| keys[group.rank as usize] = 1);
        self.sorter.ranks[..len].iter_mut().for_each(|rank| *rank = keys[*rank as usize]);
        self.left_ranks.clear();
        self.left_ranks.extend(left.iter().map(|group| group.rank));
        self.left_ranks.sort_unstable();
    }
}

impl FeatureEvaluator {
    /// The keys of `sequence` are the ranks of a feature that is not constant.
    #[inline(never)]
    fn evaluate_sequence(
        &mut self,
        node: &ResidualStatistics,
        config: &SplitConfig,
        feature: u32,
        draw_index: u32,
        sequence: Sequence,
    ) {
        let Self { orderings, scanner, candidates } = self;
        let (Sequence { entries, bins }, direction) = (sequence, config.get_direction(feature));
        let is_categorical = config.get_column(feature).rank_to_category.is_some();
        let missing_len = if is_categorical { 0 } else { count_missing(entries) };
        let ordering_count =
            if is_categorical { count_category_orderings(node) } else { 1 + usize::from(missing_len > 0) };
        for index in 0..ordering_count {
            let mut request =
                ScanRequest { node, config, entries, bins, min_prefix_len: 1, direction, present_count: 0 };
            let (mut ordering, mut penalty) = (Ordering::Rank, 0.0);
            if is_categorical {
                orderings.order_categories(node, index, sequence);
                penalty = node.cost * (orderings.groups.len() - 2) as f64 / (node.sample_count() - 1) as f64;
                (request.entries, ordering) =
                    (orderings.get_entries(entries.len()), Ordering::CategoryMean(index as u8));
            } else if index + 1 < ordering_count {
                orderings.move_missing_last(entries, missing_len);
                (request.entries, ordering) = (orderings.get_entries(entries.len()), Ordering::MissingLast);
                request.present_count = entries.len() - missing_len;
            } else {
                request.min_prefix_len = missing_len + 1;
            }
            scanner.scan_splits(&request, candidates.best_score + penalty, |split| {
                candidates.insert_candidate(split.gain - penalty, Candidate { draw_index, ordering, split });
            });
        }
    }
}

/// An upper bound on the gain. The best of all partitions is a split of the samples in target order.
#[inline(always)]
fn compute_max_gain(node: &ResidualStatistics) -> f64 {
    match node.get_single_output_terms() {
        _ if node.sample_count() > MAX_EARLY_EXIT_SAMPLES => f64::INFINITY,
        Some([terms @ .., _]) if terms.len() > 1 => {
            let (mut left, mut max_gain) = (FixedPointSum::default(), 0.0f64);
            for &term in terms {
                left = left.add_term(term);
                max_gain = max_gain.max(node.compute_gain(left));
            }
            max_gain
        }
        _ => node.cost,
    }
}
