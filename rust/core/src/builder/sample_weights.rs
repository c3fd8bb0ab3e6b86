//! The weights that enter the criterion, by sample index.

use crate::Result;
use crate::data::make_weight_scaler;
use crate::memory::try_collect;

/// Integer weights are used unchanged if the total of any bootstrap sample stays below this.
const MAX_INTEGER_TOTAL: f64 = (1u32 << 30) as f64;

pub(crate) enum SampleWeights {
    Uniform,
    Integer(Vec<i32>),
    Real(Vec<f64>),
}

impl SampleWeights {
    /// `row_indices` has each sample's row, and a tree draws at most `draw_count` samples.
    pub fn new(row_weights: Option<&[f64]>, row_indices: &[u32], draw_count: usize) -> Result<Self> {
        let Some(row_weights) = row_weights else { return Ok(Self::Uniform) };
        let weights = row_indices.iter().map(|&row| row_weights[row as usize]);
        let max_weight = weights.clone().fold(0.0, f64::max);
        if weights.clone().all(|weight| weight == max_weight) {
            Ok(Self::Uniform)
        } else if max_weight * draw_count as f64 <= MAX_INTEGER_TOTAL
            && weights.clone().all(|weight| weight.fract() == 0.0)
        {
            try_collect(weights.map(|weight| weight as i32)).map(Self::Integer)
        } else {
            try_collect(weights.map(make_weight_scaler(row_weights))).map(Self::Real)
        }
    }

    /// The factor that converts these weights back to the `row_weights` from which they were made.
    pub fn compute_scale(&self, row_weights: Option<&[f64]>) -> f64 {
        let find_max = |weights: &[f64]| weights.iter().copied().fold(0.0, f64::max);
        match (self, row_weights) {
            (Self::Integer(_), _) | (_, None) => 1.0,
            (Self::Uniform, Some(row_weights)) => find_max(row_weights),
            (Self::Real(weights), Some(row_weights)) => find_max(row_weights) / find_max(weights),
        }
    }

    pub fn get_real_weights(&self) -> Option<&[f64]> {
        if let Self::Real(weights) = self { Some(weights) } else { None }
    }
}
