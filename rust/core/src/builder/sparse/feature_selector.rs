//! Sampling and screening a node's features.

use super::candidate_features::CandidateFeatures;
use super::node_columns::NodeColumns;
use super::shuffle::SparseShuffle;
use crate::Result;
use crate::memory::reserve_or_unwind;
use crate::random::JavaRandom;
use crate::simd::dispatch;
use crate::splitter::{FeatureScreen, INVALID_SCORE, ScoreLimits, ScreenedNode, UNKNOWN_SCORE};

/// The number of features that are sampled together, so that their cache misses overlap.
const BATCH_SIZE: usize = 16;
/// Screening a feature in a small node takes about as long as this many steps of the shuffle.
const STEPS_PER_FEATURE: usize = 32;
const ENTRIES_PER_INTERRUPT_CHECK: usize = 200_000;

pub(in crate::builder) struct SparseNode<'a> {
    pub screened: ScreenedNode<'a>,
    /// The start of the node's range in the builder's stack.
    pub start: usize,
    /// See [`crate::builder::TreeConfig::max_features`].
    pub max_features: Option<usize>,
    pub random: JavaRandom,
}

#[derive(Default)]
pub(in crate::builder) struct SparseFeatureSelector {
    has_root: bool,
    scorer: FeatureScorer,
    shuffle: SparseShuffle,
    candidates: CandidateFeatures,
    /// Ascending by feature.
    scored_features: Vec<(u32, f64)>,
    batch: Vec<u32>,
    selected_features: Vec<u32>,
}

#[derive(Default)]
struct FeatureScorer {
    columns: NodeColumns,
    screen: FeatureScreen,
    entries_since_interrupt_check: usize,
}

impl FeatureScorer {
    /// `feature` is one of the stored features. Returns `None` if it is constant in the node.
    fn score_feature(&mut self, node: &ScreenedNode, feature: u32) -> Result<Option<f64>> {
        let Some(entries) = self.columns.load_entries(node.ranks, feature) else { return Ok(None) };
        self.entries_since_interrupt_check += entries.len();
        if self.entries_since_interrupt_check > ENTRIES_PER_INTERRUPT_CHECK {
            self.entries_since_interrupt_check = 0;
            node.config.context.check_interrupt()?;
        }
        Ok(Some(self.screen.score_feature(node, feature, entries)))
    }

    #[inline(always)]
    fn get_stored_feature(&self, node: &ScreenedNode, index: usize) -> Option<u32> {
        self.columns.get_stored_features(node.ranks).features.get(index).copied()
    }
}

impl SparseFeatureSelector {
    /// The next node that is searched is the root.
    pub fn begin_tree(&mut self) {
        self.has_root = false;
    }

    /// Takes the samples of the children of the node that was searched last.
    pub fn record_partition(&mut self, first: &[i32], second: &[i32]) {
        self.scorer.columns.add_node(if first.len() < second.len() { first } else { second });
    }

    /// The sampled features that can have the best split, in the order of sampling. None is constant.
    pub fn get_selected_features(&self) -> &[u32] {
        &self.selected_features
    }

    #[inline(never)]
    pub fn select_features(&mut self, node: &SparseNode) -> Result<()> {
        let ScreenedNode { ranks, indices, config, .. } = node.screened;
        let FeatureScorer { columns, screen, .. } = &mut self.scorer;
        if !std::mem::replace(&mut self.has_root, true) {
            columns.load_root(ranks, indices);
            screen.load_root(&node.screened);
        }
        let feature_limit = node.max_features.unwrap_or(config.features.len());
        columns.select_node(ranks, node.start, indices, feature_limit, config.context.isa);
        let limits = screen.load_node(&node.screened);
        self.candidates.reset(limits);
        // The shuffle takes about `max_features * feature_count / stored_count` steps.
        let stored_count = columns.get_stored_features(ranks).features.len();
        let is_shuffle_slower = stored_count.pow(2) * STEPS_PER_FEATURE <= feature_limit * ranks.feature_count();
        match node.max_features {
            None => self.screen_in_column_order(&node.screened),
            Some(count) if stored_count <= count || is_shuffle_slower => {
                self.screen_before_sampling(node, count, limits)
            }
            Some(count) => self.screen_while_sampling(node, count),
        }?;
        self.selected_features.clear();
        self.selected_features.extend(self.candidates.iter_features());
        Ok(())
    }

    fn screen_in_column_order(&mut self, node: &ScreenedNode) -> Result<()> {
        let (tree_features, mut index) = (node.config.features, 0);
        let is_subset = tree_features.len() < node.ranks.feature_count();
        while !self.candidates.is_complete()
            && let Some(feature) =
                if is_subset { tree_features.get(index).copied() } else { self.scorer.get_stored_feature(node, index) }
        {
            if (!is_subset || self.scorer.columns.get_stored_features(node.ranks).contains_feature(feature))
                && let Some(score) = self.scorer.score_feature(node, feature)?
            {
                self.candidates.insert_feature(feature, score);
            }
            index += 1;
        }
        Ok(())
    }

    fn screen_while_sampling(&mut self, node: &SparseNode, mut remaining_count: usize) -> Result<()> {
        let ScreenedNode { ranks, config, .. } = node.screened;
        let tracked = self.shuffle.begin_node(ranks.feature_count(), node.random.clone());
        tracked.copy_from_slice(&self.scorer.columns.get_stored_features(ranks).bitmap);
        while remaining_count > 0 && !self.candidates.is_complete() {
            let count = remaining_count.min(BATCH_SIZE);
            dispatch!(config.context.isa.0, simd => self.shuffle.sample_features(simd, count, &mut self.batch));
            if self.batch.is_empty() {
                break;
            }
            self.scorer.columns.prefetch_columns(ranks, &self.batch);
            for &feature in &self.batch {
                if let Some(score) = self.scorer.score_feature(&node.screened, feature)? {
                    self.candidates.insert_feature(feature, score);
                    remaining_count -= 1;
                }
            }
        }
        Ok(())
    }

    /// With all scores known, the shuffle can stop at the first feature that has the best one.
    fn screen_before_sampling(&mut self, node: &SparseNode, max_features: usize, limits: ScoreLimits) -> Result<()> {
        let (ScreenedNode { ranks, config, .. }, scored_features) = (node.screened, &mut self.scored_features);
        scored_features.clear();
        reserve_or_unwind(scored_features, self.scorer.columns.get_stored_features(ranks).features.len());
        let (mut index, mut max_score, mut best_known_score) = (0, INVALID_SCORE, INVALID_SCORE);
        while let Some(feature) = self.scorer.get_stored_feature(&node.screened, index) {
            if let Some(score) = self.scorer.score_feature(&node.screened, feature)? {
                scored_features.push((feature, score));
                max_score = max_score.max(score);
                best_known_score = if score == UNKNOWN_SCORE { best_known_score } else { best_known_score.max(score) };
            }
            index += 1;
        }
        self.candidates.lower_max_score(max_score);
        if scored_features.len() <= max_features {
            // All are sampled, so only the order of the candidates matters.
            scored_features.retain(|&(_, score)| limits.may_tie(score, best_known_score));
        }
        if let [(feature, score)] = scored_features[..] {
            self.candidates.insert_feature(feature, score);
            return Ok(());
        }
        let tracked = self.shuffle.begin_node(ranks.feature_count(), node.random.clone());
        scored_features.iter().for_each(|&(feature, _)| tracked[feature as usize / 64] |= 1 << (feature % 64));
        for _ in 0..max_features.min(scored_features.len()) {
            if self.candidates.is_complete() {
                break;
            }
            dispatch!(config.context.isa.0, simd => self.shuffle.sample_features(simd, 1, &mut self.batch));
            let (feature, score) =
                scored_features[scored_features.partition_point(|&(other, _)| other < self.batch[0])];
            self.candidates.insert_feature(feature, score);
        }
        Ok(())
    }
}
