//! Sampling each tree's rows and features. `docs/rules.md` specifies the same for other languages.

use super::weighted_bootstrap::WeightedBootstrap;
use crate::Result;
use crate::data::{MAX_FEATURES, MAX_ROWS, check_weights, make_weight_scaler};
use crate::error::{check_limit, check_parameter};
use crate::memory::{try_collect, try_new_zeroed, try_with_capacity};
use crate::parallel::ExecutionContext;
use crate::random::JavaRandom;

const MAX_TREES: usize = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FeatureSampling {
    /// Each node samples its own features, and each tree has its own generator.
    PerSplit,
    /// Each tree samples its features once, and all trees share one generator.
    PerTree,
}

#[derive(Debug, Clone, Copy)]
pub struct SamplingParams {
    /// The shape of the training matrix.
    pub row_count: usize,
    pub feature_count: usize,
    pub tree_count: usize,
    pub seed: i64,
    /// The size of each tree's bootstrap sample; `None` gives every tree all rows.
    pub draw_count: Option<usize>,
    pub feature_sampling: FeatureSampling,
    pub max_features: usize,
    /// Whether a weighted bootstrap may hold out folds. False reproduces the forests of model format 1.
    pub allows_holdout: bool,
}

impl SamplingParams {
    /// Whether sample weights are the probabilities of the bootstrap, instead of entering the criterion.
    pub(super) fn has_weighted_bootstrap(&self) -> bool {
        self.feature_sampling == FeatureSampling::PerSplit && self.draw_count.is_some()
    }
}

/// One tree's training data.
pub struct TreeSample {
    /// In the order of drawing, with repetitions.
    pub rows: Vec<u32>,
    pub features: Vec<u32>,
}

/// The features and the root seed that a tree samples after its rows.
pub(super) struct FeatureDraw {
    /// Ascending.
    pub features: Vec<u32>,
    pub root_seed: i64,
}

/// Replays any tree's draws on demand, so that none are stored.
///
/// A draw is an index into the *population*: the rows of positive weight, in ascending order.
pub struct Sampler {
    pub(super) params: SamplingParams,
    /// The population, unless it is all rows.
    population: Option<Vec<u32>>,
    weighted_bootstrap: Option<WeightedBootstrap>,
    /// Each tree's generator, before its first draw.
    generators: Vec<JavaRandom>,
}

impl Sampler {
    pub fn new(params: SamplingParams, weights: Option<&[f64]>, context: &ExecutionContext) -> Result<Self> {
        let SamplingParams { row_count, feature_count, tree_count, draw_count, max_features, .. } = params;
        check_weights(row_count, weights)?;
        check_limit("trees", MAX_TREES, tree_count)?;
        check_limit("features", MAX_FEATURES, feature_count)?;
        check_limit("samples per tree", MAX_ROWS, draw_count.unwrap_or(0))?;
        check_parameter(draw_count != Some(0), "max_samples", "at least 1", 0.0)?;
        let is_valid = (1..=feature_count).contains(&max_features);
        check_parameter(is_valid, "max_features", "between 1 and the number of features", max_features as f64)?;

        let generators = try_with_capacity(tree_count)?;
        let mut sampler = Self { params, population: None, weighted_bootstrap: None, generators };
        if let Some(weights) = weights {
            sampler.set_weights(weights)?;
        }
        let mut random = JavaRandom::new(params.seed);
        for tree_index in 0..tree_count {
            let generator = match params.feature_sampling {
                FeatureSampling::PerSplit => JavaRandom::new(random.next_long()),
                FeatureSampling::PerTree => {
                    context.check_interrupt()?;
                    let generator = random.clone();
                    sampler.draw_rows(tree_index, &mut random, |_| {})?;
                    sampler.draw_features(&mut random)?;
                    generator
                }
            };
            sampler.generators.push(generator);
        }
        Ok(sampler)
    }

    fn set_weights(&mut self, weights: &[f64]) -> Result<()> {
        if weights.contains(&0.0) {
            let mut population = try_with_capacity(weights.len())?;
            population.extend((0..weights.len() as u32).filter(|&row| weights[row as usize] > 0.0));
            self.population = Some(population);
        }
        let (first_weight, population_weights) =
            (weights[self.get_row(0)], self.iter_population().map(|row| weights[row]));
        if self.params.has_weighted_bootstrap() && population_weights.clone().any(|weight| weight != first_weight) {
            let scaled_weights = try_collect(population_weights.map(make_weight_scaler(weights)))?;
            let draw_count = self.params.draw_count.unwrap_or(0);
            self.weighted_bootstrap =
                Some(WeightedBootstrap::new(scaled_weights, draw_count, self.params.allows_holdout)?);
        }
        Ok(())
    }

    pub fn tree_count(&self) -> usize {
        self.generators.len()
    }

    #[inline]
    fn get_row(&self, population_index: usize) -> usize {
        self.population.as_ref().map_or(population_index, |rows| rows[population_index] as usize)
    }

    pub(super) fn iter_population(&self) -> impl ExactSizeIterator<Item = usize> + Clone + '_ {
        (0..self.population.as_ref().map_or(self.params.row_count, Vec::len)).map(|index| self.get_row(index))
    }

    #[inline]
    fn draw_rows(&self, tree_index: usize, random: &mut JavaRandom, mut visit_draw: impl FnMut(usize)) -> Result<()> {
        let population_size = self.iter_population().len();
        match (self.params.draw_count, &self.weighted_bootstrap) {
            (None, _) => (0..population_size).for_each(visit_draw),
            (Some(draw_count), None) => {
                random
                    .sample_with_replacement(population_size as u32, draw_count)
                    .for_each(|draw| visit_draw(draw as usize));
            }
            (Some(_), Some(bootstrap)) => bootstrap.draw_rows(tree_index, &self.generators, random, visit_draw)?,
        }
        Ok(())
    }

    fn draw_features(&self, random: &mut JavaRandom) -> Result<Vec<u32>> {
        let feature_count = self.params.feature_count as u32;
        if self.params.feature_sampling == FeatureSampling::PerSplit {
            return try_collect(0..feature_count);
        }
        let mut features = random.try_permutation(feature_count)?;
        features.truncate(self.params.max_features);
        features.sort_unstable();
        Ok(features)
    }

    /// Passes the population index of each of a tree's draws to `visit_draw`.
    #[inline]
    pub(super) fn replay_draws(&self, tree_index: usize, visit_draw: impl FnMut(usize)) -> Result<FeatureDraw> {
        let mut random = self.generators[tree_index].clone();
        self.draw_rows(tree_index, &mut random, visit_draw)?;
        Ok(FeatureDraw { features: self.draw_features(&mut random)?, root_seed: random.next_long() })
    }

    pub fn sample_tree(&self, tree_index: usize) -> Result<TreeSample> {
        let mut rows = try_with_capacity(self.params.draw_count.unwrap_or(self.iter_population().len()))?;
        let features = self.replay_draws(tree_index, |draw| rows.push(self.get_row(draw) as u32))?.features;
        Ok(TreeSample { rows, features })
    }

    /// The seed with which `fit_tree` samples the same features and thresholds as this tree.
    pub fn compute_tree_seed(&self, tree_index: usize) -> Result<i64> {
        let mut random = self.generators[tree_index].clone();
        if self.params.draw_count.is_some() {
            self.draw_rows(tree_index, &mut random, |_| {})?;
        }
        Ok(random.get_resume_seed())
    }

    /// A bit for each row: set if it has positive weight and the tree did not draw it.
    pub(super) fn compute_oob_mask(&self, tree_index: usize) -> Result<Vec<u64>> {
        let mut words = try_new_zeroed::<u64>(self.params.row_count.div_ceil(64))?;
        self.iter_population().for_each(|row| words[row / 64] |= 1 << (row % 64));
        self.replay_draws(tree_index, |draw| words[self.get_row(draw) / 64] &= !(1 << (self.get_row(draw) % 64)))?;
        Ok(words)
    }
}
