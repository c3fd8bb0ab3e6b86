//! The binned features of the training matrix and, below it, the validation matrix.

use super::bundle::{Bundle, make_bundles};
use super::feature::{BinGrid, BinStorage, BinnedFeature, ColumnValues, FeatureBinner, MAX_BYTE_BINS, MAX_WIDE_BINS};
use crate::Result;
use crate::data::matrix_view::TILE_ROWS;
use crate::data::{CompressedMatrix, MatrixView};
use crate::error::{check_length, check_limit, check_parameter};
use crate::memory::{try_collect, try_reserve, try_resize};
use crate::parallel::ExecutionContext;

/// The number of values that one task converts to float64 at a time, unless a single column is longer.
const VALUES_PER_TASK: usize = 1 << 19;
/// A sparse column with more non-zero values than one in this many is coded like a dense one.
const MIN_ROWS_PER_LISTED_VALUE: usize = 8;
const MIN_BINS: usize = 32;
/// With fewer rows, refining is faster than adding to histograms of more than 256 bins.
const MIN_WIDE_ROWS: usize = 400_000;

pub(crate) struct BinnedDataset<'a> {
    matrices: &'a [&'a MatrixView<'a>],
    pub row_count: usize,
    pub features: Vec<BinnedFeature>,
}

impl<'a> BinnedDataset<'a> {
    /// The rows of `matrices` are numbered consecutively.
    pub fn new(
        matrices: &'a [&'a MatrixView<'a>],
        is_categorical: &[bool],
        context: &ExecutionContext,
    ) -> Result<Self> {
        check_parameter(!is_categorical.is_empty(), "the number of features", "at least 1", 0.0)?;
        for matrix in matrices {
            check_length("features", is_categorical.len(), matrix.feature_count())?;
        }
        let row_count = matrices.iter().map(|matrix| matrix.row_count()).sum();
        check_limit("rows", crate::data::MAX_ROWS, row_count)?;
        let grid = BinGrid::new(row_count, choose_bin_count(row_count));
        let mut features = try_collect(is_categorical.iter().map(|_| BinnedFeature::default()))?;
        let thread_count = context.choose_thread_count(row_count * features.len() * 8);
        // Eight columns of a row-major matrix share a cache line.
        let chunk_size = (VALUES_PER_TASK / row_count).min(features.len().div_ceil(2 * thread_count)).clamp(1, 8);
        let mut scratches: Vec<(FeatureBinner, Vec<f64>, Vec<u32>)> =
            (0..thread_count).map(|_| Default::default()).collect();
        let chunks = features.chunks_mut(chunk_size).zip((0..).step_by(chunk_size));
        let is_sparse = matrices.iter().any(|matrix| matrix.is_sparse());
        let sparse_matrices = matrices
            .iter()
            .filter(|_| is_sparse)
            .map(|matrix| Ok((matrix.to_compressed_columns()?, matrix.row_count())));
        let sparse_matrices = &sparse_matrices.collect::<Result<Vec<_>>>()?;
        context.try_for_each(&mut scratches, chunks, |(binner, values, rows), (outputs, first_feature)| {
            if is_sparse {
                return outputs.iter_mut().zip(first_feature..).try_for_each(|(output, feature)| {
                    let rows = read_sparse_column(sparse_matrices, feature, row_count, values, rows)?;
                    let column = ColumnValues { feature, is_categorical: is_categorical[feature], values, rows };
                    binner.bin_column(column, &grid, context).map(|binned| *output = binned)
                });
            }
            try_resize(values, outputs.len() * row_count, 0.0)?;
            read_columns(matrices, first_feature, row_count, values);
            for ((output, values), feature) in outputs.iter_mut().zip(values.chunks(row_count)).zip(first_feature..) {
                let column = ColumnValues { feature, is_categorical: is_categorical[feature], values, rows: None };
                *output = binner.bin_column(column, &grid, context)?;
            }
            Ok(())
        })?;
        Ok(Self { matrices, row_count, features })
    }

    pub fn get_value(&self, mut row: usize, feature: usize) -> f64 {
        for matrix in self.matrices {
            if row < matrix.row_count() {
                return matrix.get_value(row, feature);
            }
            row -= matrix.row_count();
        }
        unreachable!("row is less than row_count")
    }

    /// Bundles those of the `selected` features that have a byte per row.
    pub fn make_bundles(&self, selected: &[u32]) -> Result<Vec<Bundle>> {
        let has_bytes = |&feature: &u32| self.features[feature as usize].storage == BinStorage::Byte;
        make_bundles(&self.features, &selected.iter().copied().filter(has_bytes).collect::<Vec<_>>(), self.row_count)
    }
}

/// Without the missing bin. More bins make histograms slower and refinement faster.
fn choose_bin_count(row_count: usize) -> usize {
    if row_count < MIN_WIDE_ROWS {
        (2 * row_count.isqrt()).clamp(MIN_BINS, MAX_BYTE_BINS - 1)
    } else {
        MAX_WIDE_BINS - 1
    }
}

/// Fills `output` with consecutive columns of `row_count` values.
fn read_columns(matrices: &[&MatrixView], first_feature: usize, row_count: usize, output: &mut [f64]) {
    let mut offset = 0;
    for matrix in matrices {
        for start in (0..matrix.row_count()).step_by(TILE_ROWS) {
            let rows: [u32; TILE_ROWS] = std::array::from_fn(|index| (start + index) as u32);
            let rows = &rows[..TILE_ROWS.min(matrix.row_count() - start)];
            for (values, feature) in output.chunks_mut(row_count).zip(first_feature..) {
                matrix.read_column(feature, rows, &mut values[offset + start..]);
            }
        }
        offset += matrix.row_count();
    }
}

/// Writes the fields of [`ColumnValues`]. Each matrix is in CSC format, and comes with its row count.
fn read_sparse_column<'a>(
    matrices: &[(CompressedMatrix, usize)],
    feature: usize,
    row_count: usize,
    values: &mut Vec<f64>,
    rows: &'a mut Vec<u32>,
) -> Result<Option<&'a [u32]>> {
    let get_range = |matrix: &CompressedMatrix| matrix.offsets[feature]..matrix.offsets[feature + 1];
    let stored_count: usize = matrices.iter().map(|(matrix, _)| get_range(matrix).len()).sum();
    let is_listed = stored_count * MIN_ROWS_PER_LISTED_VALUE < row_count;
    values.clear();
    rows.clear();
    try_resize(values, if is_listed { stored_count + 1 } else { row_count }, 0.0)?;
    try_reserve(rows, stored_count)?;
    let mut first_row = 0;
    for (matrix, matrix_rows) in matrices {
        for position in get_range(matrix) {
            let row = first_row + matrix.indices[position] as usize;
            values[if is_listed { rows.len() } else { row }] = matrix.values[position];
            rows.push(row as u32);
        }
        first_row += matrix_rows;
    }
    Ok(is_listed.then_some(rows))
}
