//! The classification splitter: a float32 filter over each feature's ranks, then an exact evaluation.

use super::candidate_filter::CandidateFilter;
use super::candidate_pruner::CandidatePruner;
use super::candidates::{CandidateList, FirstCandidate, SplitCandidate, make_ordering_id};
use super::config::{CLASSES_PER_INTERRUPT_CHECK, SearchStrategy, SplitConfig};
use super::constraints::SplitConstraints;
use super::exact::{ExactEvaluator, ExactInput, is_left_weight_max};
use super::key_range_view::KeyRangeView;
use super::node_ranks::{MISSING_FIRST, NodeRanks};
use super::penalty::CardinalityPenalties;
use super::rank_loader::{RankLoader, get_max_batch_size};
use super::traits::{NodeInfo, SplitKind, SplitRecord, Splitter};
use crate::Result;
use crate::criterion::{
    ClassStatistics, Classification, HistogramEntries, Impurity, QuantizationErrorBound, compute_error_bound,
    has_cost_lower_bound,
};
use crate::simd::{Simd, simd};

/// In a small node with many features, thousands of splits can tie. Only the first can win.
const MAX_TIED_CANDIDATES: usize = 128;

#[derive(Default)]
pub(crate) struct RankSplitter<I> {
    /// One buffer keeps the best feature's ranks, so that they are seldom gathered twice.
    rank_buffers: [NodeRanks; 2],
    /// The lowest bit is the index of the buffer with the best feature's ranks.
    best_buffer_index: usize,
    /// A worker selects no split, so it uses one buffer.
    is_worker: bool,
    loader: RankLoader,
    /// The keys of an ordering that differs from the ranks.
    keys: Vec<i32>,
    filter: CandidateFilter,
    pruner: CandidatePruner,
    evaluator: ExactEvaluator<I>,
    penalties: CardinalityPenalties,
    final_candidates: Vec<SplitCandidate>,
    left_category_ranks: Vec<u32>,
}

/// The arguments that are common to all steps of one node's search.
#[derive(Clone, Copy)]
struct NodeSearch<'a> {
    node: &'a ClassStatistics<'a>,
    config: &'a SplitConfig<'a>,
    features: &'a [u32],
}

impl<I: Impurity> Splitter<Classification<'_, I>> for RankSplitter<I> {
    #[inline(always)]
    fn begin_node(&mut self, node: &ClassStatistics, _: NodeInfo, _: &SplitConfig) {
        self.filter.candidates.reset(compute_error_bound::<I>(node));
        self.filter.quantization_bound = QuantizationErrorBound::new::<I>(node);
        self.rank_buffers.iter_mut().for_each(|buffer| buffer.draw_index = None);
        self.loader.reset();
        self.pruner.reset(node.sample_count);
        self.penalties.reset();
    }

    #[inline(always)]
    fn evaluate_feature<S: Simd>(
        &mut self,
        simd: S,
        node: &ClassStatistics,
        config: &SplitConfig,
        features: &[u32],
        draw_index: usize,
    ) -> bool {
        self.filter_feature(simd, NodeSearch { node, config, features }, draw_index, false)
    }

    fn merge_results(&mut self, other: &Self) {
        self.filter.candidates.merge_candidates(&other.filter.candidates);
        self.pruner.deferred_draw_indices.extend(&other.pruner.deferred_draw_indices);
        self.penalties.merge_features(&other.penalties);
        self.filter.quantization_bound.take_if(|_| !self.penalties.is_empty());
    }

    #[inline(always)]
    fn select_best_split<S: Simd>(
        &mut self,
        simd: S,
        node: &ClassStatistics,
        config: &SplitConfig,
        features: &[u32],
    ) -> Result<Option<SplitRecord<'_>>> {
        let search = NodeSearch { node, config, features };
        while let Some(draw_index) = self.pruner.deferred_draw_indices.pop() {
            config.context.check_interrupt()?;
            self.filter_deferred_feature(simd, NodeSearch { features: &features[..=draw_index], ..search }, draw_index);
        }
        let (candidates, perfect_limit) = (&self.filter.candidates, self.get_perfect_split_limit());
        let first = candidates.find_first_candidate(perfect_limit.unwrap_or(candidates.get_limit()));
        let Some(FirstCandidate { candidate: mut best, is_unique }) = first else { return Ok(None) };
        let is_decided = is_unique || perfect_limit.is_some() || self.are_candidates_tied(node);
        let mut cost = 0.0;
        if !is_decided || config.needs_cost {
            self.final_candidates.clear();
            if is_decided {
                self.final_candidates.push(best);
            } else {
                candidates.collect_sorted(|_| true, &mut self.final_candidates);
            }
            let best_index = self.evaluate_final_candidates(simd, search);
            (best, cost) = (self.final_candidates[best_index], self.evaluator.unpenalized_costs[best_index]);
        }
        Ok(Some(self.make_split_record(simd, search, best, cost)))
    }

    #[inline(always)]
    fn estimate_feature_work(node: &ClassStatistics) -> usize {
        (node.sample_count + 32) * (1 + node.class_count() / 16)
    }

    fn new_worker() -> Self {
        Self { is_worker: true, ..Self::default() }
    }

    #[inline(always)]
    fn has_perfect_split(&self) -> bool {
        self.get_perfect_split_limit().is_some()
    }

    /// A lower bound on its cost can then prune a high-cardinality feature before its categories are sorted.
    #[inline(always)]
    fn should_evaluate_last(node: &ClassStatistics, config: &SplitConfig, feature: u32) -> bool {
        let categories = config.get_column(feature).rank_to_category.as_ref();
        categories.is_some_and(|categories| has_cost_lower_bound(node, categories.len()))
    }

    fn get_batch_size(config: &SplitConfig, sample_count: usize) -> usize {
        get_max_batch_size(&config.ranks, sample_count)
    }
}

impl<I: Impurity> RankSplitter<I> {
    /// Returns false if the feature is constant in the node.
    #[inline(always)]
    fn filter_feature<S: Simd>(&mut self, simd: S, search: NodeSearch, draw_index: usize, is_final_pass: bool) -> bool {
        let NodeSearch { node, config, features } = search;
        let (column, buffer_index) = (config.get_column(features[draw_index]), (self.best_buffer_index ^ 1) & 1);
        let buffer = &mut self.rank_buffers[buffer_index];
        buffer.range =
            self.loader.load_ranks(simd, &config.ranks, node.indices, features, draw_index, &mut buffer.ranks);
        buffer.draw_index = Some(draw_index);
        if buffer.range.min == buffer.range.max {
            return false;
        }
        let ranks_are_keys = buffer.is_complete_numerical(column);
        self.filter.candidates.penalty = 0.0;
        let ordering_count = match &column.rank_to_category {
            None => 2 - usize::from(ranks_are_keys),
            Some(categories) => self.prepare_categories(simd, node, draw_index, categories.len()),
        };
        let (buffer, previous_best_cost) = (&mut self.rank_buffers[buffer_index], self.filter.candidates.best_cost);
        // Sample counts and exact costs need a key for each sample.
        let uses_histogram = column.rank_to_category.is_some() && config.min_samples_leaf == 1 && !is_final_pass;
        for ordering in 0..ordering_count {
            let histogram_strategy =
                if buffer.categories.is_dense() { SearchStrategy::BruteForce } else { config.strategy };
            let max_key = buffer.categories.category_count as i32 - 1;
            let entries = if uses_histogram { buffer.categories.get_histogram_entries(node, ordering) } else { None };
            let (view, strategy) = match entries {
                Some(HistogramEntries { len, keys, weights, class_ends }) => (
                    KeyRangeView { len, keys, weights, class_ends, sums_below: node.zeros, min_key: 0, max_key },
                    histogram_strategy,
                ),
                None if ranks_are_keys => (KeyRangeView::from_node(node, &buffer.ranks, buffer.range), config.strategy),
                None => {
                    let range = buffer.write_keys(simd, node.sample_count, column, ordering, &mut self.keys);
                    (KeyRangeView::from_node(node, &self.keys, range), config.strategy)
                }
            };
            let left_weights = self.evaluator.find_valid_left_weights(node, view.keys, config.min_weight_leaf);
            let ordering_id = make_ordering_id(draw_index, ordering);
            let constraints =
                SplitConstraints { node, left_weights, min_samples_leaf: config.min_samples_leaf as i32, ordering_id };
            let penalty_factor = if is_final_pass { self.penalties.get_penalty_factor(node, draw_index) } else { 0.0 };
            let (pruner, input) = (&mut self.pruner, ExactInput { node, keys: view.keys, config, penalty_factor });
            let should_continue = &mut |candidates: &mut CandidateList| {
                let is_over_capacity = pruner.is_over_capacity(candidates);
                if is_over_capacity && is_final_pass {
                    pruner.prune_candidates(simd, input, ordering_id, &mut self.evaluator, candidates);
                }
                let is_interrupted = node.class_count() > CLASSES_PER_INTERRUPT_CHECK && config.is_interrupted();
                (!is_over_capacity || is_final_pass) && !is_interrupted
            };
            if !self.filter.scan_view::<S, I>(simd, &view, &constraints, strategy, should_continue) {
                self.pruner.deferred_draw_indices.push(draw_index);
                break;
            } else if is_final_pass {
                self.pruner.prune_candidates(
                    simd,
                    input,
                    ordering_id,
                    &mut self.evaluator,
                    &mut self.filter.candidates,
                );
            }
        }
        self.best_buffer_index ^=
            usize::from((self.filter.candidates.best_cost < previous_best_cost) & !self.is_worker);
        if self.filter.candidates.len() > MAX_TIED_CANDIDATES && self.are_candidates_tied(node) {
            self.filter.candidates.retain_first_candidate();
        }
        true
    }

    #[simd]
    #[inline(never)]
    fn filter_deferred_feature<S: Simd>(&mut self, simd: S, search: NodeSearch, draw_index: usize) {
        self.filter_feature(simd, search, draw_index, true);
    }

    /// Sets the penalty of the categorical feature just loaded, and returns the number of orderings to scan.
    /// That is 0 if no split of the feature can reach the best cost so far.
    #[simd]
    fn prepare_categories<S: Simd>(
        &mut self,
        _: S,
        node: &ClassStatistics,
        draw_index: usize,
        max_rank: usize,
    ) -> usize {
        let buffer = &mut self.rank_buffers[(self.best_buffer_index ^ 1) & 1];
        let (candidates, categories) = (&mut self.filter.candidates, &mut buffer.categories);
        let ranks = &buffer.ranks[..node.sample_count];
        categories.build_histogram(node, ranks, max_rank);
        if categories.category_count > 2 {
            if self.penalties.is_empty() {
                candidates.widen_for_penalties();
                self.filter.quantization_bound = None;
            }
            candidates.penalty = self.penalties.insert_feature::<I>(node, draw_index, categories.category_count);
            if categories.compute_cost_lower_bound::<I>(node, max_rank) + candidates.penalty > candidates.get_limit() {
                buffer.draw_index = None;
                return 0;
            }
        }
        categories.sort_categories(node, ranks, max_rank);
        categories.ordering_count
    }

    #[inline(always)]
    fn get_perfect_split_limit(&self) -> Option<f32> {
        let candidates = &self.filter.candidates;
        I::get_perfect_split_limit(candidates.best_cost, candidates.get_limit(), self.penalties.min_penalty)
    }

    /// Candidates with equal penalties tie exactly if unequal costs are further apart than the error bound.
    #[inline(always)]
    fn are_candidates_tied(&self, node: &ClassStatistics) -> bool {
        let candidates = &self.filter.candidates;
        let spacing = I::get_min_cost_spacing(node);
        let is_below_spacing = spacing > 0.0 && 3.0 * (candidates.get_limit() - candidates.best_cost) < spacing;
        is_below_spacing && (self.penalties.is_empty() || self.has_uniform_penalty())
    }

    #[inline(always)]
    fn has_uniform_penalty(&self) -> bool {
        let candidates = self.filter.candidates.iter_candidates();
        let mut excess_counts = candidates.map(|candidate| self.penalties.get_excess_count(candidate.get_draw_index()));
        excess_counts.next().is_none_or(|first| excess_counts.all(|count| count == first))
    }

    /// Returns the index of the best of `final_candidates`.
    #[simd]
    #[inline(never)]
    fn evaluate_final_candidates<S: Simd>(&mut self, simd: S, search: NodeSearch) -> usize {
        let NodeSearch { node, config, features } = search;
        let final_candidates = std::mem::take(&mut self.final_candidates);
        self.evaluator.clear_costs();
        for candidates in final_candidates.chunk_by(|first, second| first.ordering_id == second.ordering_id) {
            self.load_keys(simd, search, candidates[0]);
            let (draw_index, buffer) = (candidates[0].get_draw_index(), &self.rank_buffers[self.best_buffer_index & 1]);
            let keys = if buffer.is_complete_numerical(config.get_column(features[draw_index])) {
                &buffer.ranks
            } else {
                &self.keys
            };
            let penalty_factor = self.penalties.get_penalty_factor(node, draw_index);
            self.evaluator.evaluate_candidates(simd, ExactInput { node, keys, config, penalty_factor }, candidates);
        }
        self.final_candidates = final_candidates;
        self.evaluator.find_best_index()
    }

    /// Puts the candidate's ranks in the best buffer, and its keys in `keys` if they differ from the ranks.
    #[inline(always)]
    fn load_keys<S: Simd>(&mut self, simd: S, search: NodeSearch, candidate: SplitCandidate) {
        let NodeSearch { node, config, features } = search;
        let draw_index = candidate.get_draw_index();
        let column = config.get_column(features[draw_index]);
        if self.rank_buffers[self.best_buffer_index & 1].draw_index != Some(draw_index) {
            self.best_buffer_index ^= 1;
            let (buffer, features) = (&mut self.rank_buffers[self.best_buffer_index & 1], &features[..=draw_index]);
            if buffer.draw_index != Some(draw_index) {
                buffer.range =
                    self.loader.load_ranks(simd, &config.ranks, node.indices, features, draw_index, &mut buffer.ranks);
                buffer.draw_index = Some(draw_index);
                if let Some(categories) = &column.rank_to_category {
                    buffer.order_categories(simd, node, categories.len());
                }
            }
        }
        let buffer = &self.rank_buffers[self.best_buffer_index & 1];
        if !buffer.is_complete_numerical(column) {
            buffer.write_keys(simd, node.sample_count, column, candidate.get_ordering(), &mut self.keys);
        }
    }

    #[inline(always)]
    fn make_split_record<S: Simd>(
        &mut self,
        simd: S,
        search: NodeSearch,
        best: SplitCandidate,
        cost: f64,
    ) -> SplitRecord<'_> {
        self.load_keys(simd, search, best);
        let (node, feature, split_key) = (search.node, search.features[best.get_draw_index()], best.split_key);
        let column = search.config.get_column(feature);
        let [first, second] = &mut self.rank_buffers;
        let (buffer, scratch) =
            if self.best_buffer_index & 1 == 0 { (&*first, &mut second.ranks) } else { (&*second, &mut first.ranks) };
        if buffer.is_complete_numerical(column) {
            let (keys, missing_left) = (&buffer.ranks, is_left_weight_max(node, &buffer.ranks, best));
            SplitRecord {
                feature,
                keys,
                split_key,
                kind: SplitKind::Numerical,
                missing_left,
                cost,
                middle_value: None,
                scratch,
            }
        } else if column.rank_to_category.is_none() {
            let kind = if split_key >= buffer.range.max { SplitKind::IsMissing } else { SplitKind::Numerical };
            let missing_left = best.get_ordering() == MISSING_FIRST;
            SplitRecord { feature, keys: &self.keys, split_key, kind, missing_left, cost, middle_value: None, scratch }
        } else {
            let (is_prefix_weight_max, left_ranks) =
                (is_left_weight_max(node, &self.keys, best), &mut self.left_category_ranks);
            let is_prefix_left =
                buffer.categories.list_left_ranks(best.get_ordering(), split_key, is_prefix_weight_max, left_ranks);
            self.keys[..node.sample_count]
                .iter_mut()
                .for_each(|key| *key = i32::from((*key <= split_key) != is_prefix_left));
            let kind = SplitKind::Categorical(left_ranks);
            SplitRecord {
                feature,
                keys: &self.keys,
                split_key: 0,
                kind,
                missing_left: false,
                cost,
                middle_value: None,
                scratch,
            }
        }
    }
}
