//! The rounds of gradient boosting.

use super::line_search::{LineSearch, restore_monotonicity};
use super::loss::{BLOCK_ROWS, BoostingLoss};
use super::params::BoostingParams;
use super::quantile::select_quantile;
use super::scores::{RowPass, ScoreUpdate, Scores};
use super::training_rows::{TrainingRows, Validation};
use super::tree_settings::TreeSettings;
use crate::Result;
use crate::builder::{BoostedTree, NewtonBuilder, NewtonConfig, RowPartition};
use crate::criterion::GradientPair;
use crate::data::{BinnedDataset, MatrixView, Targets};
use crate::ensemble::Forest;
use crate::error::{check_length, check_parameter};
use crate::inference::FlatTree;
use crate::memory::try_reserve;
use crate::parallel::ExecutionContext;
use crate::random::mix_seed;
use crate::splitter::SearchLayout;
use crate::team::Team;

/// The least work that justifies one more thread: values in a histogram, and rows in a pass or a partition.
const MIN_VALUES_PER_THREAD: usize = 8_000;
const MIN_ROWS_PER_THREAD: usize = 4_000;
/// Keeps the squares of the scores finite.
const MAX_LEAF_VALUE: f64 = 1e100;

#[derive(Clone, Copy)]
pub struct BoostingData<'a> {
    pub matrix: &'a MatrixView<'a>,
    pub is_categorical: &'a [bool],
    pub targets: Targets<'a>,
    pub validation: Validation<'a>,
    /// To continue a fit: of shape (rows, scores), with the rows of a validation set last.
    pub initial_scores: Option<&'a [f64]>,
}

pub struct BoostingResult {
    /// Round by round, one tree for each score.
    pub trees: Forest,
    pub base_scores: Vec<f64>,
    /// Ascending.
    pub features_with_missing: Vec<usize>,
    /// Before the first round, and after each. Empty for the validation rows if there are none.
    pub train_losses: Vec<f64>,
    pub validation_losses: Vec<f64>,
}

pub fn fit_boosting(data: BoostingData, params: &BoostingParams, context: &ExecutionContext) -> Result<BoostingResult> {
    check_length("targets", data.matrix.row_count(), data.targets.row_count())?;
    let rows = &TrainingRows::new(data.targets, data.validation, params.loss)?;
    params.check_values(data.is_categorical, rows.score_count)?;
    let base_scores = rows.compute_base_scores(params.loss)?;
    let mut matrices = vec![data.matrix];
    if let Validation::Set(matrix, _) = data.validation {
        matrices.push(matrix);
    }
    let dataset = &BinnedDataset::new(&matrices, data.is_categorical, context)?;
    if let Some(scores) = data.initial_scores {
        check_length("initial scores", dataset.row_count * rows.score_count, scores.len())?;
    }
    let (row_count, feature_count) = (dataset.row_count, dataset.features.len());
    let thread_count = (row_count * feature_count / MIN_VALUES_PER_THREAD).clamp(1, context.thread_count());
    let layout = &SearchLayout::new(dataset, params.min_samples_leaf, thread_count, context)?;
    let part_count = (row_count / MIN_ROWS_PER_THREAD).clamp(1, thread_count);
    let part_rows = row_count.div_ceil(part_count).next_multiple_of(BLOCK_ROWS);
    let get_score = |row: usize, score_index: usize| {
        let initial_score = data.initial_scores.and_then(|scores| scores.get(row * rows.score_count + score_index));
        initial_score.map_or(base_scores[score_index], |&score| libm::scalbn(score, -rows.target_exponent))
    };
    let BoostingParams { max_depth, max_features, loss, .. } = *params;
    let config = NewtonConfig { dataset, layout, max_depth, max_features, context };
    let mut booster = Booster {
        params,
        rows,
        context,
        feature_count,
        // Poisson Hessians have the scale of the targets, so the regularization would dominate tiny ones.
        l2_factor: if loss == BoostingLoss::Poisson { (10.0 * libm::exp(base_scores[0])).min(1.0) } else { 1.0 },
        scores: Scores::new(rows, loss, params.subsample, part_rows, context.isa, get_score)?,
        partition: RowPartition::new(row_count, part_rows, context.isa),
        leaf_ids: Vec::new(),
        narrow_builder: (NewtonBuilder::new(config), Vec::new()),
        wide_builder: (NewtonBuilder::new(config), Vec::new()),
        line_search: LineSearch { loss, targets: &rows.targets, entries: Vec::new() },
        trees: Vec::new(),
        losses: Default::default(),
    };
    booster.scores.huber.loss = booster.compute_huber_threshold(|_| base_scores[0])?;
    Team::run(context, thread_count, |team| booster.run_rounds(team))?;
    let [train_losses, validation_losses] = booster.losses.map(|losses| {
        losses.into_iter().map(|value| libm::scalbn(value, loss.get_degree() * rows.target_exponent)).collect()
    });
    Ok(BoostingResult {
        trees: Forest::new(booster.trees)?,
        base_scores: base_scores.iter().map(|&score| libm::scalbn(score, rows.target_exponent)).collect(),
        features_with_missing: (0..feature_count).filter(|&feature| dataset.features[feature].has_missing()).collect(),
        train_losses,
        validation_losses,
    })
}

struct Booster<'a> {
    params: &'a BoostingParams,
    rows: &'a TrainingRows,
    context: &'a ExecutionContext<'a>,
    feature_count: usize,
    l2_factor: f64,
    scores: Scores<'a>,
    partition: RowPartition,
    /// By row. Empty unless the rows have weights or the loss has a line search.
    leaf_ids: Vec<u32>,
    /// For each grid, the builder and the gradients. Their buffers are allocated on first use.
    narrow_builder: (NewtonBuilder<'a, i32>, Vec<GradientPair<i32>>),
    wide_builder: (NewtonBuilder<'a, i64>, Vec<GradientPair<i64>>),
    line_search: LineSearch<'a>,
    trees: Vec<FlatTree>,
    /// Of the training rows, and of the validation rows.
    losses: [Vec<f64>; 2],
}

impl Booster<'_> {
    fn run_rounds(&mut self, team: &mut Team) -> Result<()> {
        let (params, score_count) = (self.params, self.rows.score_count);
        let get_round_seed =
            |round: usize| mix_seed(params.seed as u64, (params.first_round + round) as u64 + 1) as i64;
        self.run_pass(team, None, Some(get_round_seed(0)), 0)?;
        let mut best_round = 0;
        for round in 0..params.round_count {
            for score_index in 0..score_count {
                // The positive indices of the round's seed sample the rows.
                let seed = mix_seed(get_round_seed(round) as u64, (score_index as u64).wrapping_neg()) as i64;
                let tree = self.fit_tree(team, params.first_round + round, score_index, seed)?;
                let leaf_values: Vec<f64> = tree.leaves.iter().map(|leaf| leaf.value).collect();
                let next_score = (score_index + 1) % score_count;
                let round_seed = (next_score == 0).then(|| get_round_seed(round + 1));
                self.run_pass(team, Some((score_index, &leaf_values)), round_seed, next_score)?;
                try_reserve(&mut self.trees, 1)?;
                let value_unit = libm::scalbn(1.0, self.rows.target_exponent);
                self.trees.push(FlatTree::new(tree.finish_tree(self.feature_count, value_unit)?)?);
            }
            self.context.increment_progress();
            self.context.check_interrupt()?;
            let validation_losses = &self.losses[1];
            if validation_losses.last().is_none_or(|&loss| loss < validation_losses[best_round]) {
                best_round = round + 1;
            } else if params.n_iter_no_change.is_some_and(|limit| round + 1 - best_round >= limit) {
                break;
            }
        }
        Ok(())
    }

    /// `update` has a score index and the last tree's leaf values. A `round_seed` starts a round.
    fn run_pass(
        &mut self,
        team: &mut Team,
        update: Option<(usize, &[f64])>,
        round_seed: Option<i64>,
        next_score: usize,
    ) -> Result<()> {
        let (partition, leaf_ids) = (&self.partition, &self.leaf_ids);
        let update = update.map(|(score_index, leaf_values)| ScoreUpdate { score_index, partition, leaf_values });
        let scores = self.scores.get_single_scores();
        let get_score =
            |row: usize| scores[row] + update.map_or(0.0, |update| update.leaf_values[leaf_ids[row] as usize]);
        self.scores.huber.gradient = self.compute_huber_threshold(get_score)?;
        self.scores.run_pass(team, RowPass { update, round_seed, next_score });
        if round_seed.is_some() {
            let curves = self.losses.iter_mut().zip(self.scores.compute_losses()).zip(self.rows.total_weights);
            curves.filter(|&(_, total_weight)| total_weight > 0.0).for_each(|((curve, loss), _)| curve.push(loss));
        }
        Ok(())
    }

    /// 0 for any other loss.
    fn compute_huber_threshold(&self, get_score: impl Fn(usize) -> f64) -> Result<f64> {
        let BoostingLoss::Huber(level) = self.params.loss else { return Ok(0.0) };
        let mut errors = self.rows.collect_values(|row, target| (target - get_score(row)).abs())?;
        // If most targets are equal, their errors of 0 would make every gradient 0.
        errors.retain(|error| error.value > 0.0);
        Ok(select_quantile(&mut errors, level))
    }

    fn fit_tree(&mut self, team: &mut Team, round: usize, score_index: usize, seed: i64) -> Result<BoostedTree> {
        let params = self.params;
        let settings = TreeSettings { params, round, l2_factor: self.l2_factor, isa: self.context.isa };
        let (mut grid, is_fine_enough) = self.scores.round_gradients(team, score_index, &mut self.narrow_builder.1)?;
        let mut tree = if is_fine_enough {
            let (builder, gradients) = &mut self.narrow_builder;
            builder.build_tree(
                team,
                settings.make_input(grid, gradients, self.scores.get_training_rows()),
                &mut self.partition,
                seed,
            )?
        } else {
            let (builder, gradients) = &mut self.wide_builder;
            grid = self.scores.round_gradients(team, score_index, gradients)?.0;
            builder.build_tree(
                team,
                settings.make_input(grid, gradients, self.scores.get_training_rows()),
                &mut self.partition,
                seed,
            )?
        };
        let step_unit = grid.hessian_scale / grid.gradient_scale;
        tree.gains.iter_mut().for_each(|gain| *gain = (*gain * step_unit / grid.gradient_scale).clamp(0.0, 1e280));
        if !self.rows.has_unit_weights || params.loss.get_leaf_quantile().is_some() {
            self.partition.expand_leaf_ids(team, &mut self.leaf_ids)?;
        }
        if !self.rows.has_unit_weights {
            let mut weights = vec![0.0; tree.leaves.len()];
            for (block, leaf_ids) in self.leaf_ids.chunks(BLOCK_ROWS).enumerate() {
                let rows = leaf_ids.iter().zip(self.scores.get_round_weights(block));
                rows.for_each(|(&id, weight)| weights[id as usize] += weight.max(0.0));
            }
            tree.leaves.iter_mut().zip(weights).for_each(|(leaf, weight)| leaf.weight = weight.max(1e-200));
        }
        if let Some(level) = params.loss.get_leaf_quantile() {
            self.line_search.fit_leaves(team, &self.scores, &self.leaf_ids, level, &mut tree)?;
            if !params.monotonic_cst.is_empty() {
                restore_monotonicity(&mut tree, &params.monotonic_cst);
            }
        } else {
            tree.leaves.iter_mut().for_each(|leaf| leaf.value *= step_unit);
        }
        for leaf in &mut tree.leaves {
            leaf.value = params.loss.shrink_step(leaf.value, params.learning_rate);
            let requirement = "small enough that the scores do not diverge";
            check_parameter(leaf.value.abs() < MAX_LEAF_VALUE, "learning_rate", requirement, params.learning_rate)?;
        }
        Ok(tree)
    }
}
