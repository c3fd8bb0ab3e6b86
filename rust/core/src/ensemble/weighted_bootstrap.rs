//! Drawing rows with probabilities proportional to their weights, so that every row is sometimes out of bag.
//!
//! A row of large weight would be in every tree's sample. If there is one, the rows are divided into folds
//! for each round of `FOLD_COUNT` trees, and each tree of the round holds out one fold.

use crate::Result;
use crate::memory::{try_collect, try_new_zeroed};
use crate::random::JavaRandom;

const FOLD_COUNT: usize = 5;
/// A row of weight w is out of bag with probability at least `exp(-draws * w / (total - w))`.
/// Up to this exponent that exceeds `1 / FOLD_COUNT`, and no fold is held out.
const MAX_EXPONENT: f64 = 1.5;

pub(super) enum WeightedBootstrap {
    AllRows { distribution: InverseCdf, draw_count: usize },
    Holdout { weights: Vec<f64>, draw_count: usize },
}

impl WeightedBootstrap {
    /// `weights` are positive, and there are at least two.
    pub fn new(weights: Vec<f64>, draw_count: usize, allows_holdout: bool) -> Result<Self> {
        let (total, max_weight) = (weights.iter().sum::<f64>(), weights.iter().copied().fold(0.0, f64::max));
        if allows_holdout && draw_count as f64 * max_weight > MAX_EXPONENT * (total - max_weight) {
            Ok(Self::Holdout { weights, draw_count })
        } else {
            Ok(Self::AllRows { distribution: InverseCdf::new(weights)?, draw_count })
        }
    }

    /// Passes each draw of one tree to `visit_row`. `generators` has each tree's generator before its first draw.
    #[inline]
    pub fn draw_rows(
        &self,
        tree_index: usize,
        generators: &[JavaRandom],
        random: &mut JavaRandom,
        mut visit_row: impl FnMut(usize),
    ) -> Result<()> {
        match self {
            Self::AllRows { distribution, draw_count } => {
                (0..*draw_count).for_each(|_| visit_row(distribution.sample(random)));
            }
            Self::Holdout { weights, draw_count } => {
                let fold = tree_index % FOLD_COUNT;
                let fold_seed = generators[tree_index - fold].clone().next_long();
                let distribution =
                    InverseCdf::new(zero_fold_weights(try_collect(weights.iter().copied())?, fold, fold_seed))?;
                // More independent draws would add distinct rows of small weight only, and undo the class balance.
                // The remaining draws therefore repeat the first ones.
                let (mut replay, repeat_count) = (random.clone(), draw_count / FOLD_COUNT);
                (repeat_count..*draw_count).for_each(|_| visit_row(distribution.sample(random)));
                (0..repeat_count).for_each(|_| visit_row(distribution.sample(&mut replay)));
            }
        }
        Ok(())
    }
}

/// Each run of `FOLD_COUNT` consecutive rows has one row in each fold, so no fold holds all rows.
fn zero_fold_weights(mut weights: Vec<f64>, fold: usize, seed: i64) -> Vec<f64> {
    let mut random = JavaRandom::new(seed);
    for run in weights.chunks_mut(FOLD_COUNT) {
        if let Some(weight) = run.get_mut((random.next_below(FOLD_COUNT as u32) as usize + fold) % FOLD_COUNT) {
            *weight = 0.0;
        }
    }
    weights
}

/// Cumulative weights, with a guide table of the first row for each fraction of the total.
pub(super) struct InverseCdf {
    cumulative_weights: Vec<f64>,
    guide_table: Vec<u32>,
}

impl InverseCdf {
    fn new(mut weights: Vec<f64>) -> Result<Self> {
        let mut total = 0.0;
        for weight in &mut weights {
            total += *weight;
            *weight = total;
        }
        // A power of two, so that a fraction's bucket is found without rounding.
        let bucket_count = weights.len().next_power_of_two();
        // Buckets above the cumulative fraction of a row start after that row. The factor covers rounding errors.
        let (mut guide_table, scale) = (try_new_zeroed::<u32>(bucket_count + 2)?, bucket_count as f64);
        for (next_row, weight) in (1..).zip(&weights) {
            guide_table[(weight / total * scale * (1.0 + 4.0 * f64::EPSILON)) as usize + 1] = next_row;
        }
        guide_table.truncate(bucket_count);
        let mut first_row = 0;
        for row in &mut guide_table {
            first_row = first_row.max(*row);
            *row = first_row;
        }
        Ok(Self { cumulative_weights: weights, guide_table })
    }

    /// The first row whose cumulative weight exceeds a uniform fraction of the total.
    #[inline]
    fn sample(&self, random: &mut JavaRandom) -> usize {
        let (fraction, last_row) = (random.next_double(), self.cumulative_weights.len() - 1);
        let target = fraction * self.cumulative_weights[last_row];
        let mut row = self.guide_table[(fraction * self.guide_table.len() as f64) as usize] as usize;
        for _ in 0..2 {
            row += usize::from((row < last_row) & (self.cumulative_weights[row] <= target));
        }
        while row < last_row && self.cumulative_weights[row] <= target {
            row += 1;
        }
        row
    }
}
