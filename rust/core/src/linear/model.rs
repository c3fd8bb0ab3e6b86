//! A fitted linear model and its predictions.

use super::kernels::{apply_tile_softmax, choose_tile_height, compute_logits, copy_to_row_major};
use super::sparse_design::CompressedVectors;
use crate::data::{MatrixView, SparseLayout};
use crate::error::check_length;
use crate::memory::try_resize;
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, dispatch, simd};
use crate::{Error, Result};

#[derive(Debug, Clone)]
pub struct LinearModel {
    /// Row-major, with one row per output: `feature_count` coefficients, then the intercept.
    pub coefficients: Vec<f64>,
    pub feature_count: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PredictionKind {
    /// The decision function: one logit per output.
    Logits,
    Probabilities,
    LogProbabilities,
    /// The index of the class with the maximum logit. Ties go to the lowest index.
    ClassIndex,
}

/// The scratch buffers of one thread.
#[derive(Clone, Default)]
struct PredictionBuffers {
    row_indices: Vec<u32>,
    tile: Vec<f64>,
    logits: Vec<f64>,
}

impl LinearModel {
    pub fn output_count(&self) -> usize {
        self.coefficients.len() / (self.feature_count + 1)
    }

    fn class_count(&self) -> usize {
        self.output_count().max(2)
    }

    /// The number of values that [`Self::predict`] writes per row.
    pub fn count_values_per_row(&self, kind: PredictionKind) -> usize {
        match kind {
            PredictionKind::Logits => self.output_count(),
            PredictionKind::Probabilities | PredictionKind::LogProbabilities => self.class_count(),
            PredictionKind::ClassIndex => 1,
        }
    }

    /// Writes row-major `predictions` for all rows of `matrix`.
    pub fn predict(
        &self,
        matrix: &MatrixView,
        kind: PredictionKind,
        predictions: &mut [f64],
        context: &ExecutionContext,
    ) -> Result<()> {
        let (row_count, column_count) = (matrix.row_count(), self.feature_count + 1);
        let values_per_row = self.count_values_per_row(kind);
        check_length("features", self.feature_count, matrix.feature_count())?;
        check_length("coefficients", self.output_count().max(1) * column_count, self.coefficients.len())?;
        check_length("predictions", row_count * values_per_row, predictions.len())?;
        let sparse_rows = matrix.is_sparse().then(|| CompressedVectors::new(matrix, SparseLayout::Rows)).transpose()?;
        let (height, nanoseconds_per_row) = match &sparse_rows {
            Some(rows) => {
                let row_len = rows.value_count() / row_count.max(1) + 3;
                (choose_tile_height(row_count.max(1), 1), row_len * self.class_count())
            }
            None => {
                let nanoseconds = self.feature_count + self.coefficients.len() / 16 + 3 * values_per_row;
                (choose_tile_height(row_count.max(1), column_count), nanoseconds)
            }
        };
        let thread_count = context.choose_thread_count(row_count * nanoseconds_per_row);
        let mut thread_buffers = vec![PredictionBuffers::default(); thread_count];
        let tiles = predictions.chunks_mut(height * values_per_row).enumerate();
        context.try_for_each(&mut thread_buffers, tiles, |buffers, (tile_index, predictions)| {
            let PredictionBuffers { row_indices, tile, logits } = buffers;
            let first_row = tile_index * height;
            row_indices.clear();
            row_indices.extend((first_row..).take(predictions.len() / values_per_row).map(|row| row as u32));
            try_resize(logits, self.class_count() * height, 0.0)?;
            if let Some(rows) = &sparse_rows {
                self.compute_sparse_logits(rows, row_indices, logits);
            } else {
                // `read_tile` does not overwrite the last column, which stays 1 for the intercept.
                try_resize(tile, column_count * height, 1.0)?;
                matrix.read_tile(row_indices, height, tile);
            }
            let invalid_row =
                dispatch!(context.isa.0, simd => self.predict_tile(simd, tile, logits, kind, predictions));
            if let Some(row_offset) = invalid_row {
                matrix.check_finite([first_row + row_offset].into_iter())?;
                return Err(Error::Overflow { row: first_row + row_offset });
            }
            Ok(())
        })
    }

    fn compute_sparse_logits(&self, rows: &CompressedVectors, row_indices: &[u32], logits: &mut [f64]) {
        let height = logits.len() / self.class_count();
        logits.fill(0.0);
        for (column, coefficients) in logits.rchunks_mut(height).zip(self.coefficients.rchunks(self.feature_count + 1))
        {
            for (logit, &row) in column.iter_mut().zip(row_indices) {
                *logit = rows.get_vector(row as usize).compute_dot(coefficients) + coefficients[self.feature_count];
            }
        }
    }

    /// Returns the first row of the tile that has a NaN or overflowing logit, if any.
    /// If `tile` is empty, `logits` is already computed.
    #[simd]
    fn predict_tile<S: Simd>(
        &self,
        simd: S,
        tile: &[f64],
        logits: &mut [f64],
        kind: PredictionKind,
        predictions: &mut [f64],
    ) -> Option<usize> {
        let (height, values_per_row) = (logits.len() / self.class_count(), self.count_values_per_row(kind));
        if !tile.is_empty() {
            compute_logits(simd, tile, height, &self.coefficients, logits);
        }
        // Half of the range, so that the difference of two logits is finite too.
        let is_in_range = |logit: &f64| logit.abs() < f64::MAX / 2.0;
        if !logits.iter().fold(true, |all_in_range, logit| all_in_range & is_in_range(logit)) {
            let row_count = predictions.len() / values_per_row;
            let invalid_row = (0..row_count).find(|&row| !logits[row..].iter().step_by(height).all(is_in_range));
            if invalid_row.is_some() {
                return invalid_row;
            }
        }
        match kind {
            PredictionKind::Logits => {}
            PredictionKind::Probabilities => apply_tile_softmax::<S, false>(simd, logits, height),
            PredictionKind::LogProbabilities => apply_tile_softmax::<S, true>(simd, logits, height),
            PredictionKind::ClassIndex => {
                compute_argmax(logits, height, predictions);
                return None;
            }
        }
        copy_to_row_major(&logits[logits.len() - values_per_row * height..], height, predictions);
        None
    }
}

/// Overwrites the logits of class 0 with the running maximum.
#[inline(always)]
fn compute_argmax(logits: &mut [f64], height: usize, class_indices: &mut [f64]) {
    let (max_logits, other_logits) = logits.split_at_mut(height);
    for (index, class_logits) in other_logits.chunks_exact(height).enumerate() {
        for ((best_class, max_logit), &logit) in class_indices.iter_mut().zip(&mut *max_logits).zip(class_logits) {
            let previous_class = if index == 0 { 0.0 } else { *best_class };
            (*best_class, *max_logit) =
                if logit > *max_logit { ((index + 1) as f64, logit) } else { (previous_class, *max_logit) };
        }
    }
}
