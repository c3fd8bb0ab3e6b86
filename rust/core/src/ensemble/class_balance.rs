//! Class weights that balance each tree's own bootstrap sample.

use crate::Result;
use crate::builder::SampleWeights;
use crate::data::{Targets, make_weight_scaler};
use crate::memory::{try_collect, try_new_zeroed, try_with_capacity};

/// The class of each sample in each output. The classes of all outputs are numbered consecutively.
pub(super) struct SampleClasses {
    /// Of shape (samples, outputs).
    class_indices: Vec<u32>,
    output_count: usize,
    class_count: usize,
}

impl SampleClasses {
    /// Regression targets must be the class indicators of several outputs.
    pub fn new(targets: Targets, row_indices: &[u32]) -> Result<Self> {
        Ok(match targets {
            Targets::Classification(targets) => Self {
                class_indices: try_collect(row_indices.iter().map(|&row| targets.labels[row as usize]))?,
                output_count: 1,
                class_count: targets.class_count,
            },
            Targets::Regression(indicators) => {
                let output_count = indicators.count_indicator_outputs()?;
                let mut class_indices = try_with_capacity(row_indices.len() * output_count)?;
                for &row in row_indices {
                    let entries = (0..).zip(indicators.get_row(row as usize));
                    class_indices.extend(entries.filter(|&(_, &value)| value == 1.0).map(|(index, _)| index));
                }
                Self { class_indices, output_count, class_count: indicators.output_count }
            }
        })
    }

    /// Multiplies `row_weights` by the "balanced" class weights of the sample with the bootstrap `counts`.
    ///
    /// Returns the weights by sample index, and their scale.
    pub fn balance_weights(
        &self,
        counts: &[i32],
        row_weights: Option<&[f64]>,
        row_indices: &[u32],
    ) -> Result<(SampleWeights, f64)> {
        let all_weights = row_weights.unwrap_or(&[1.0]);
        let scale_weight = make_weight_scaler(all_weights);
        let get_weight = |&row: &u32| row_weights.map_or(1.0, |weights| scale_weight(weights[row as usize]));
        let sample_weights = try_collect(row_indices.iter().map(get_weight))?;
        let mut weights = try_collect(sample_weights.iter().copied())?;
        let mut class_totals: Vec<f64> = try_new_zeroed(self.class_count)?;
        for output in 0..self.output_count {
            let classes = self.class_indices[output..].iter().step_by(self.output_count).map(|&class| class as usize);
            class_totals.fill(0.0);
            for ((class, &count), weight) in classes.clone().zip(counts).zip(&sample_weights) {
                class_totals[class] += f64::from(count) * weight;
            }
            let present_count = class_totals.iter().filter(|&&total| total > 0.0).count();
            let mean_total = class_totals.iter().sum::<f64>() / present_count as f64;
            for (weight, class) in weights.iter_mut().zip(classes).filter(|&(_, class)| class_totals[class] > 0.0) {
                *weight = (*weight / class_totals[class] * mean_total).clamp(f64::MIN_POSITIVE, f64::MAX);
            }
        }
        let draw_count = counts.iter().map(|&count| count as usize).sum();
        let balanced = SampleWeights::new(Some(&weights), &try_collect(0..weights.len() as u32)?, draw_count)?;
        let scale = balanced.compute_scale(Some(&weights))
            * (all_weights.iter().copied().fold(0.0, f64::max) / sample_weights.iter().copied().fold(0.0, f64::max));
        Ok((balanced, scale.clamp(f64::MIN_POSITIVE, f64::MAX)))
    }
}
