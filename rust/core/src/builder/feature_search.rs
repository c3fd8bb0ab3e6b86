//! Sampling and evaluating a node's features until enough are non-constant, on one thread or several.

use super::config::{BuildContext, TreeConfig};
use super::feature_sampler::{ConstantFeatureSet, FeatureSampler};
use super::sparse::{SparseFeatureSelector, SparseNode};
use crate::Result;
use crate::criterion::{ClassStatistics, Criterion, CriterionKind, TaskStatistics};
use crate::data::{SampleIndices, SparseRanks};
use crate::random::JavaRandom;
use crate::simd::{Simd, lane_count, simd};
use crate::splitter::{NodeInfo, ScreenedNode, SplitRecord, Splitter, TwoClassSearch};

/// In the units of [`Splitter::estimate_feature_work`].
const WORK_PER_INTERRUPT_CHECK: usize = 200_000;
/// In a larger node, few features become constant, so the bitmap is not consulted.
const MAX_BITMAP_SAMPLES: usize = 512;
/// The minimum number of values that one parallel task evaluates.
const MIN_VALUES_PER_TASK: usize = 20_000;

#[derive(Default)]
pub(super) struct FeatureSearch<P> {
    sampler: FeatureSampler,
    /// Replaces `sampler` on a sparse dataset.
    pub sparse_selector: SparseFeatureSelector,
    two_class_search: TwoClassSearch,
    /// One for each thread that evaluates features of the same node. The first selects the split.
    threads: Vec<ThreadState<P>>,
    /// See [`Splitter::should_evaluate_last`].
    postponed_draw_indices: Vec<usize>,
    work_since_interrupt_check: usize,
}

#[derive(Default)]
struct ThreadState<P> {
    splitter: P,
    constant_features: Vec<u32>,
}

/// The node whose split is searched.
pub(super) struct SearchedNode<'a, 's, C: Criterion> {
    pub statistics: &'a C::Statistics<'s>,
    pub indices: SampleIndices<'a>,
    /// The search adds the features that it finds to be constant.
    pub constant_features: &'a mut ConstantFeatureSet,
    pub random: JavaRandom,
    pub info: NodeInfo,
}

impl<P: Default> FeatureSearch<P> {
    pub fn begin_tree<C: Criterion>(&mut self, config: &TreeConfig<C>)
    where
        P: Splitter<C>,
    {
        match config.dataset.sparse_ranks {
            Some(_) => self.sparse_selector.begin_tree(),
            None => self.sampler.begin_tree(config.features, config.max_features.is_some()),
        }
        if self.threads.is_empty() {
            self.threads.push(ThreadState::default());
        }
        self.threads[0].splitter.begin_tree();
    }

    #[inline(always)]
    pub fn find_best_split<S: Simd, C: Criterion>(
        &mut self,
        simd: S,
        build: &BuildContext<C>,
        mut node: SearchedNode<C>,
    ) -> Result<Option<SplitRecord<'_>>>
    where
        P: Splitter<C>,
    {
        let (config, indices) = (&build.config, node.indices.as_slice());
        if let Some(bitmap) = config.dataset.non_mode_bitmap.as_ref().filter(|_| indices.len() <= MAX_BITMAP_SAMPLES) {
            bitmap.mark_constant_features(indices, node.constant_features.get_words_mut());
        }
        if let Some(TaskStatistics::Classification(statistics, CriterionKind::Gini)) =
            C::get_task_statistics(node.statistics)
            && build.allows_two_class_search
            && TwoClassSearch::supports_node::<S>(statistics)
        {
            let (constant_features, random) = (&mut *node.constant_features, node.random.clone());
            let search = match indices.len().div_ceil(lane_count::<S>()) {
                1 => Self::try_two_class_search::<S, C, 1>,
                2 => Self::try_two_class_search::<S, C, 2>,
                3 => Self::try_two_class_search::<S, C, 3>,
                _ => Self::try_two_class_search::<S, C, 4>,
            };
            if search(self, simd, build, statistics, constant_features, random) {
                return Ok(self.two_class_search.select_best_split(simd, statistics));
            }
        }
        self.threads[0].splitter.begin_node(node.statistics, node.info, &build.split_config);
        let features = if let Some(ranks) = &config.dataset.sparse_ranks {
            self.evaluate_sparse_features(simd, build, &node, ranks)?;
            self.sparse_selector.get_selected_features()
        } else {
            self.evaluate_dense_features(simd, build, &mut node)?;
            self.sampler.get_sampled_features(config.features)
        };
        self.threads[0].splitter.select_best_split(simd, node.statistics, &build.split_config, features)
    }

    /// For `N` vectors of samples. Returns false if a sampled feature has a missing value.
    #[simd]
    #[inline(never)]
    fn try_two_class_search<S: Simd, C, const N: usize>(
        &mut self,
        simd: S,
        build: &BuildContext<C>,
        node: &ClassStatistics,
        constant_features: &mut ConstantFeatureSet,
        mut random: JavaRandom,
    ) -> bool {
        let (search, features) = (&mut self.two_class_search, build.config.features);
        search.begin_node::<S, N>(simd, node);
        self.sampler.begin_node(features);
        let (mut remaining_count, mut start) = (build.config.get_features_per_split(), 0);
        while remaining_count > 0 {
            self.sampler.sample_features(remaining_count, features, constant_features, &mut random);
            let sampled = &self.sampler.get_sampled_features(features)[start..];
            for &feature in sampled {
                let Some(has_split) = search.evaluate_feature::<S, N>(simd, node, &build.split_config, feature) else {
                    return false;
                };
                constant_features.insert_if(!has_split, feature);
                remaining_count -= usize::from(has_split);
                if search.has_perfect_split() {
                    return true;
                }
            }
            if sampled.is_empty() {
                break;
            }
            start += sampled.len();
        }
        true
    }

    #[inline(always)]
    fn evaluate_dense_features<S: Simd, C: Criterion>(
        &mut self,
        simd: S,
        build: &BuildContext<C>,
        node: &mut SearchedNode<C>,
    ) -> Result<()>
    where
        P: Splitter<C>,
    {
        let config = &build.config;
        self.sampler.begin_node(config.features);
        let mut remaining_count = config.get_features_per_split();
        while remaining_count > 0 && !self.threads[0].splitter.has_perfect_split() {
            let start = self.sampler.get_sampled_features(config.features).len();
            self.sampler.sample_features(remaining_count, config.features, node.constant_features, &mut node.random);
            remaining_count -= match self.sampler.get_sampled_features(config.features).len() - start {
                0 => break,
                2.. if node.info.thread_count > 1 => self.evaluate_features_in_parallel(simd, build, node, start)?,
                _ => self.evaluate_features(simd, build, node, start)?,
            };
        }
        Ok(())
    }

    /// Evaluates the sampled features that screening does not rule out.
    #[inline(never)]
    fn evaluate_sparse_features<S: Simd, C: Criterion>(
        &mut self,
        simd: S,
        build: &BuildContext<C>,
        node: &SearchedNode<C>,
        ranks: &SparseRanks,
    ) -> Result<()>
    where
        P: Splitter<C>,
    {
        let screened = ScreenedNode {
            ranks,
            config: &build.split_config,
            statistics: C::get_task_statistics(node.statistics),
            indices: node.indices.as_slice(),
            splitter: build.config.params.splitter,
            seed: node.info.seed,
        };
        let (start, max_features, random) = (node.info.start, build.config.max_features, node.random.clone());
        self.sparse_selector.select_features(&SparseNode { screened, start, max_features, random })?;
        let features = self.sparse_selector.get_selected_features();
        let chunk_size = WORK_PER_INTERRUPT_CHECK.div_ceil(P::estimate_feature_work(node.statistics));
        for start in (0..features.len()).step_by(chunk_size) {
            let end = features.len().min(start + chunk_size);
            evaluate_chunk(simd, &mut self.threads[0], node.statistics, build, &features[..end], start);
            build.config.context.check_interrupt()?;
        }
        debug_assert!(self.threads[0].constant_features.is_empty());
        Ok(())
    }

    /// Evaluates the sampled features from draw index `start`, and returns how many are non-constant.
    #[inline(always)]
    fn evaluate_features<S: Simd, C: Criterion>(
        &mut self,
        simd: S,
        build: &BuildContext<C>,
        node: &mut SearchedNode<C>,
        start: usize,
    ) -> Result<usize>
    where
        P: Splitter<C>,
    {
        let (features, config) = (self.sampler.get_sampled_features(build.config.features), &build.split_config);
        let (splitter, mut non_constant_count) = (&mut self.threads[0].splitter, 0);
        let mut draw_indices = start..features.len();
        self.postponed_draw_indices.clear();
        loop {
            let (draw_index, read_ahead_end) = match draw_indices.next() {
                Some(draw_index) if P::should_evaluate_last(node.statistics, config, features[draw_index]) => {
                    self.postponed_draw_indices.push(draw_index);
                    continue;
                }
                Some(draw_index) => (draw_index, features.len()),
                None => match self.postponed_draw_indices.pop() {
                    Some(draw_index) => (draw_index, draw_index + 1),
                    None => return Ok(non_constant_count),
                },
            };
            self.work_since_interrupt_check += P::estimate_feature_work(node.statistics);
            if self.work_since_interrupt_check > WORK_PER_INTERRUPT_CHECK {
                self.work_since_interrupt_check = 0;
                config.context.check_interrupt()?;
            }
            if !splitter.evaluate_feature(simd, node.statistics, config, &features[..read_ahead_end], draw_index) {
                node.constant_features.insert(features[draw_index]);
            } else if splitter.has_perfect_split() {
                // A postponed feature has a smaller draw index, so it can still win a tie.
                draw_indices = 0..0;
            } else {
                non_constant_count += 1;
            }
        }
    }

    /// Like [`Self::evaluate_features`]. All results are merged into the first splitter.
    #[inline(never)]
    fn evaluate_features_in_parallel<S: Simd, C: Criterion>(
        &mut self,
        simd: S,
        build: &BuildContext<C>,
        node: &mut SearchedNode<C>,
        start: usize,
    ) -> Result<usize>
    where
        P: Splitter<C>,
    {
        let make_worker = || ThreadState { splitter: P::new_worker(), constant_features: Vec::new() };
        self.threads.resize_with(node.info.thread_count.max(self.threads.len()), make_worker);
        let (features, config) = (self.sampler.get_sampled_features(build.config.features), &build.split_config);
        let (threads, statistics, sample_count) =
            (&mut self.threads[..node.info.thread_count], node.statistics, node.indices.as_slice().len());
        threads[1..].iter_mut().for_each(|thread| thread.splitter.begin_node(statistics, node.info, config));
        let chunk_size = (MIN_VALUES_PER_TASK / sample_count)
            .max(P::get_batch_size(config, sample_count))
            .min((features.len() - start).div_ceil(node.info.thread_count));
        config.context.try_for_each(threads, (start..features.len()).step_by(chunk_size), |thread, start| {
            evaluate_chunk(simd, thread, statistics, build, &features[..features.len().min(start + chunk_size)], start);
            Ok(())
        })?;
        let (first, workers) = threads.split_first_mut().expect("several threads");
        workers.iter().for_each(|worker| first.splitter.merge_results(&worker.splitter));
        let mut non_constant_count = features.len() - start;
        for feature in threads.iter_mut().flat_map(|thread| thread.constant_features.drain(..)) {
            node.constant_features.insert(feature);
            non_constant_count -= 1;
        }
        Ok(non_constant_count)
    }
}

#[simd]
fn evaluate_chunk<S: Simd, C: Criterion, P: Splitter<C>>(
    simd: S,
    thread: &mut ThreadState<P>,
    statistics: &C::Statistics<'_>,
    build: &BuildContext<C>,
    features: &[u32],
    start: usize,
) {
    for draw_index in start..features.len() {
        if !thread.splitter.evaluate_feature(simd, statistics, &build.split_config, features, draw_index) {
            thread.constant_features.push(features[draw_index]);
        }
    }
}
