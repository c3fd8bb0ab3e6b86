//! Validated real-valued targets and sample weights.

use super::limits::MAX_OUTPUTS;
use super::sort_key::to_ordered_bits;
use super::weights::check_weights;
use crate::Result;
use crate::error::{check_length, check_limit, check_parameter};
use crate::memory::{try_collect, try_with_capacity};

#[derive(Debug, Clone, Copy)]
pub struct RegressionTargets<'a> {
    /// Row-major, of shape (rows, outputs).
    pub(crate) values: &'a [f64],
    pub(crate) output_count: usize,
    pub(crate) weights: Option<&'a [f64]>,
}

impl<'a> RegressionTargets<'a> {
    /// A row of weight 0 is ignored everywhere.
    pub fn new(values: &'a [f64], output_count: usize, weights: Option<&'a [f64]>) -> Result<Self> {
        check_parameter(output_count > 0, "the number of outputs", "at least 1", 0.0)?;
        check_limit("outputs", MAX_OUTPUTS, output_count)?;
        check_length("target values", values.len().next_multiple_of(output_count), values.len())?;
        check_weights(values.len() / output_count, weights)?;
        values.iter().try_for_each(|&value| check_parameter(value.is_finite(), "y", "finite", value))?;
        Ok(Self { values, output_count, weights })
    }

    pub(crate) fn row_count(&self) -> usize {
        self.values.len() / self.output_count
    }

    #[inline]
    pub(crate) fn get_row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.output_count..][..self.output_count]
    }

    /// If the values are the class indicators of several outputs, returns the number of those outputs.
    pub(crate) fn count_indicator_outputs(&self) -> Result<usize> {
        let count_ones = |row: &[f64]| row.iter().filter(|&&value| value == 1.0).count();
        let count = count_ones(self.get_row(0));
        let is_valid = count > 1
            && self.values.iter().all(|&value| value == 0.0 || value == 1.0)
            && self.values.chunks(self.output_count).all(|row| count_ones(row) == count);
        check_parameter(is_valid, "the sum of a row's class indicators", "constant and at least 2", count as f64)?;
        Ok(count)
    }

    /// The rows of positive weight, stably sorted by their first output.
    pub(crate) fn sort_rows_by_target(&self) -> Result<Vec<u32>> {
        let mut words = try_with_capacity(self.row_count())?;
        let rows = (0..self.row_count()).filter(|&row| self.weights.is_none_or(|weights| weights[row] > 0.0));
        let get_key = |row: usize| to_ordered_bits(self.get_row(row)[0]);
        // Words of a truncated key and a row sort faster than pairs. Few truncated keys collide.
        let row_mask = self.row_count().next_power_of_two() as u64 - 1;
        words.extend(rows.map(|row| get_key(row) & !row_mask | row as u64));
        words.sort_unstable();
        for run in words.chunk_by_mut(|first, second| first | row_mask == second | row_mask) {
            run.sort_unstable_by_key(|&word| (get_key((word & row_mask) as usize), word));
        }
        try_collect(words.iter().map(|&word| (word & row_mask) as u32))
    }
}
