//! The targets and weights of the training and validation rows, and the scores that boosting starts from.

use super::loss::{BLOCK_ROWS, Block, BoostingLoss};
use super::quantile::{WeightedValue, select_quantile};
use crate::data::{MatrixView, Targets};
use crate::error::{check_length, check_parameter, check_supported};
use crate::memory::{try_reserve, try_with_capacity};
use crate::sum::CompensatedSum;
use crate::{Error, Result};

/// Keeps the base score of a class without weight finite.
const MIN_CLASS_PROPORTION: f64 = 1e-15;
/// Larger weights are scaled down, because a model limits the weight of a leaf.
const MAX_MEAN_WEIGHT: f64 = 1e10;

#[derive(Clone, Copy)]
pub enum Validation<'a> {
    None,
    /// By row of the training matrix, whether it is held out.
    Mask(&'a [bool]),
    Set(&'a MatrixView<'a>, Targets<'a>),
}

/// Targets and weights are padded to whole blocks, with rows of weight 0.
pub(super) struct TrainingRows {
    /// A class index, or a target divided by `2^target_exponent`.
    pub targets: Vec<f64>,
    /// Positive for a training row, and negated for a validation row.
    weights: Vec<f64>,
    /// If every weight is 1, this many leading blocks are not stored.
    omitted_block_count: usize,
    pub target_exponent: i32,
    pub score_count: usize,
    /// Of the training rows, and of the validation rows.
    pub total_weights: [f64; 2],
    pub has_unit_weights: bool,
}

impl TrainingRows {
    pub fn new(targets: Targets, validation: Validation, loss: BoostingLoss) -> Result<Self> {
        let score_count = match targets {
            Targets::Classification(targets) if targets.class_count > 2 => targets.class_count,
            _ => 1,
        };
        let mut rows = Self {
            targets: Vec::new(),
            weights: Vec::new(),
            omitted_block_count: 0,
            target_exponent: 0,
            score_count,
            total_weights: [0.0; 2],
            has_unit_weights: true,
        };
        rows.append_targets(targets, loss, 1.0)?;
        match validation {
            Validation::None => {}
            Validation::Mask(mask) => {
                check_length("elements of the validation mask", targets.row_count(), mask.len())?;
                rows.weights
                    .iter_mut()
                    .zip(mask)
                    .filter(|(_, is_held_out)| **is_held_out)
                    .for_each(|(weight, _)| *weight = -*weight);
            }
            Validation::Set(matrix, targets) => {
                check_length("validation targets", matrix.row_count(), targets.row_count())?;
                rows.append_targets(targets, loss, -1.0)?;
            }
        }
        rows.total_weights = [1.0, -1.0]
            .map(|sign| CompensatedSum::sum_terms(rows.weights.iter().map(|weight| (sign * weight).max(0.0))));
        if rows.total_weights[0] == 0.0 {
            return Err(Error::ZeroTotalWeight);
        }
        rows.has_unit_weights = rows.weights.iter().all(|&weight| weight <= 0.0 || weight == 1.0);
        let max_magnitude = rows.targets.iter().fold(0.0, |maximum, target| target.abs().max(maximum));
        if loss.get_degree() > 0 && max_magnitude > 0.0 && !(1e-50..1e50).contains(&max_magnitude) {
            rows.target_exponent = libm::ilogb(max_magnitude);
            rows.targets.iter_mut().for_each(|target| *target = libm::scalbn(*target, -rows.target_exponent));
        }
        let is_in_range = loss != BoostingLoss::Poisson || max_magnitude < 1e80;
        check_parameter(is_in_range, "y", "below 1e80 for the Poisson loss", max_magnitude)?;
        let padded_len = rows.targets.len().next_multiple_of(BLOCK_ROWS);
        let is_uniform = rows.weights.iter().all(|&weight| weight == 1.0);
        rows.targets.resize(padded_len, 0.0);
        rows.weights.resize(padded_len, 0.0);
        if is_uniform {
            rows.omitted_block_count = (padded_len / BLOCK_ROWS).saturating_sub(2);
            rows.weights = rows.weights[rows.omitted_block_count * BLOCK_ROWS..].to_vec();
        }
        Ok(rows)
    }

    pub fn block_count(&self) -> usize {
        self.targets.len() / BLOCK_ROWS
    }

    #[inline(always)]
    pub fn get_weights(&self, block: usize) -> &Block {
        &self.weights.as_chunks().0[block.saturating_sub(self.omitted_block_count)]
    }

    fn append_targets(&mut self, targets: Targets, loss: BoostingLoss, sign: f64) -> Result<()> {
        let (start, row_count) = (self.targets.len(), targets.row_count());
        try_reserve(&mut self.targets, row_count + BLOCK_ROWS)?;
        try_reserve(&mut self.weights, row_count + BLOCK_ROWS)?;
        match targets {
            Targets::Classification(targets) => {
                check_supported(loss == BoostingLoss::LogLoss, "boosted classification", "the log loss")?;
                check_length("classes", self.score_count.max(2), targets.class_count.max(2))?;
                self.targets.extend(targets.labels.iter().map(|&label| f64::from(label)));
            }
            Targets::Regression(targets) => {
                check_supported(loss != BoostingLoss::LogLoss, "boosted regression", "a regression loss")?;
                check_length("outputs", 1, targets.output_count)?;
                let min_target = targets.values.iter().copied().fold(f64::INFINITY, f64::min);
                check_parameter(
                    loss != BoostingLoss::Poisson || min_target >= 0.0,
                    "y",
                    "non-negative for the Poisson loss",
                    min_target,
                )?;
                check_parameter(
                    loss != BoostingLoss::Gamma || min_target > 0.0,
                    "y",
                    "positive for the gamma loss",
                    min_target,
                )?;
                self.targets.extend(targets.values);
            }
        }
        let Some(weights) = targets.get_weights() else {
            self.weights.resize(start + row_count, sign);
            return Ok(());
        };
        // `l2_regularization` is on the scale of the weights, so it would dominate weights that were normalized.
        let positive_count = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
        let mean =
            CompensatedSum::sum_terms(weights.iter().map(|weight| weight / positive_count)).max(f64::MIN_POSITIVE);
        let divisor = if mean < 1.0 - 1e-9 { mean } else { (mean / MAX_MEAN_WEIGHT).max(1.0) };
        self.weights.extend(weights.iter().map(|weight| sign * weight / divisor));
        Ok(())
    }

    /// The training rows, with `get_value` applied to each row's index and target.
    pub fn collect_values(&self, get_value: impl Fn(usize, f64) -> f64) -> Result<Vec<WeightedValue>> {
        let mut entries = try_with_capacity(self.targets.len())?;
        for block in 0..self.block_count() {
            let rows = self.get_weights(block).iter().zip(block * BLOCK_ROWS..).filter(|(weight, _)| **weight > 0.0);
            entries
                .extend(rows.map(|(&weight, row)| WeightedValue { value: get_value(row, self.targets[row]), weight }));
        }
        Ok(entries)
    }

    /// The constant scores with the minimum loss; for Huber's, the median.
    pub fn compute_base_scores(&self, loss: BoostingLoss) -> Result<Vec<f64>> {
        let mut entries = self.collect_values(|_, target| target)?;
        let total_weight = self.total_weights[0];
        if loss == BoostingLoss::LogLoss {
            let mut class_weights = vec![CompensatedSum::default(); self.score_count.max(2)];
            entries.iter().for_each(|entry| class_weights[entry.value as usize].add(entry.weight));
            let compute_log =
                |weight: &CompensatedSum| libm::log((weight.get_total() / total_weight).max(MIN_CLASS_PROPORTION));
            let logs: Vec<f64> = class_weights.iter().map(compute_log).collect();
            return Ok(if self.score_count == 1 { vec![logs[1] - logs[0]] } else { logs });
        }
        if let Some(level) = loss.get_leaf_quantile() {
            return Ok(vec![select_quantile(&mut entries, level)]);
        }
        // The mean of equal targets is then exact.
        let origin = entries[0].value;
        let mean = origin
            + CompensatedSum::sum_terms(
                entries.iter().map(|entry| (entry.value - origin) * (entry.weight / total_weight)),
            );
        check_parameter(!loss.has_log_link() || mean > 0.0, "the mean of y", "positive for the Poisson loss", mean)?;
        Ok(vec![if loss.has_log_link() { libm::log(mean) } else { mean }])
    }
}
