//! A borrowed view of the caller's feature matrix, in any memory layout. NaN is a missing value.

use std::ops::Range;

use ndarray::{ArrayBase, ArrayView1, Ix2, ViewRepr, s};
use num_traits::AsPrimitive;

use super::limits::MAX_FEATURES;
use super::sparse_block::SparseBlock;
use crate::error::{check_length, check_limit};
use crate::parallel::ExecutionContext;
use crate::simd::prefetch;
use crate::{Error, Result};

/// The number of rows whose cache lines stay resident while adjacent columns are read.
pub(super) const TILE_ROWS: usize = 256;

/// `ArrayView2` with an explicit element type, which makes it covariant in its lifetime.
type View<'a, T> = ArrayBase<ViewRepr<&'a T>, Ix2, T>;

/// Adjacent columns of one dtype: an entire array, or one column of a data frame.
#[derive(Debug, Clone, Copy)]
pub enum ColumnBlock<'a> {
    F64(View<'a, f64>),
    F32(View<'a, f32>),
    /// Read as the nearest float64.
    I64(View<'a, i64>),
    Sparse(SparseBlock<'a>),
}

macro_rules! with_view {
    ($block:expr, $view:ident => $body:expr, $sparse:ident => $sparse_body:expr) => {
        match $block {
            ColumnBlock::F64($view) => $body,
            ColumnBlock::F32($view) => $body,
            ColumnBlock::I64($view) => $body,
            ColumnBlock::Sparse($sparse) => $sparse_body,
        }
    };
}

impl ColumnBlock<'_> {
    fn get_shape(&self) -> (usize, usize) {
        with_view!(self, view => view.dim(), sparse => (sparse.row_count, sparse.column_count))
    }

    /// The value of the elements that are not stored. A dense block counts its zeros as not stored.
    fn get_fill_value(&self) -> f64 {
        if let Self::Sparse(sparse) = self { sparse.fill_value } else { 0.0 }
    }

    /// Calls `visit` with the row, column and value of each element that differs from the fill value.
    #[inline]
    fn for_each_stored(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        let fill_value = self.get_fill_value();
        let mut visit_element = |row, column, value: f64| {
            if value != fill_value && !(value.is_nan() && fill_value.is_nan()) {
                visit(row, column, value);
            }
        };
        with_view!(self, view => for row in rows {
            (0..view.ncols()).for_each(|column| visit_element(row, column, convert_to_f64(view[(row, column)])));
        }, sparse => sparse.for_each_stored(rows, visit_element))
    }
}

#[derive(Debug, Clone)]
struct PositionedBlock<'a> {
    first_feature: usize,
    block: ColumnBlock<'a>,
}

#[derive(Debug, Clone)]
pub struct MatrixView<'a> {
    blocks: Vec<PositionedBlock<'a>>,
    row_count: usize,
    feature_count: usize,
}

/// How to divide a pass over all features among threads.
pub(super) struct FeatureChunks {
    pub thread_count: usize,
    pub chunk_size: usize,
}

impl<'a> MatrixView<'a> {
    pub fn new(blocks: impl IntoIterator<Item = ColumnBlock<'a>>) -> Result<Self> {
        let mut matrix = Self { blocks: Vec::new(), row_count: 0, feature_count: 0 };
        for block in blocks {
            let (row_count, column_count) = block.get_shape();
            if !matrix.blocks.is_empty() {
                check_length("rows", matrix.row_count, row_count)?;
            }
            matrix.blocks.push(PositionedBlock { first_feature: matrix.feature_count, block });
            matrix.row_count = row_count;
            matrix.feature_count += column_count;
        }
        check_limit("features", MAX_FEATURES, matrix.feature_count)?;
        Ok(matrix)
    }

    pub fn row_count(&self) -> usize {
        self.row_count
    }

    pub fn feature_count(&self) -> usize {
        self.feature_count
    }

    /// Whether any block is sparse.
    #[inline]
    pub fn is_sparse(&self) -> bool {
        self.blocks.iter().any(|entry| matches!(entry.block, ColumnBlock::Sparse(_)))
    }

    /// Includes every element of a dense block.
    pub fn count_stored_values(&self) -> usize {
        self.blocks
            .iter()
            .map(|entry| with_view!(&entry.block, view => view.len(), sparse => sparse.indices.len()))
            .sum()
    }

    pub(super) fn get_single_block(&self) -> Option<ColumnBlock<'a>> {
        (self.blocks.len() == 1).then(|| self.blocks[0].block)
    }

    pub(crate) fn has_zero_fill_values(&self) -> bool {
        self.blocks.iter().all(|entry| entry.block.get_fill_value() == 0.0)
    }

    /// The value of the feature's elements that [`Self::for_each_stored`] omits.
    #[inline]
    pub fn get_fill_value(&self, feature: usize) -> f64 {
        self.locate_feature(feature).0.get_fill_value()
    }

    /// Calls `visit` with the row, feature and value of each element of these rows that differs from its fill value.
    ///
    /// The features of one row ascend, and so do the rows of one feature.
    #[inline]
    pub fn for_each_stored(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        for PositionedBlock { first_feature, block } in &self.blocks {
            block.for_each_stored(rows.clone(), |row, column, value| visit(row, first_feature + column, value));
        }
    }

    /// Like [`Self::for_each_stored`] for all rows, with a fill value of 0.
    pub(super) fn for_each_non_zero(&self, mut visit: impl FnMut(usize, usize, f64)) {
        for PositionedBlock { first_feature, block } in &self.blocks {
            match block {
                ColumnBlock::Sparse(sparse) if sparse.fill_value != 0.0 => {
                    for column in 0..sparse.column_count {
                        (0..self.row_count)
                            .for_each(|row| visit(row, first_feature + column, sparse.get_value(row, column)));
                    }
                }
                _ => block
                    .for_each_stored(0..self.row_count, |row, column, value| visit(row, first_feature + column, value)),
            }
        }
    }

    /// Returns the feature's block, and its column index within that block.
    #[inline]
    fn locate_feature(&self, feature: usize) -> (&ColumnBlock<'a>, usize) {
        let entry = &self.blocks[self.blocks.partition_point(|entry| entry.first_feature <= feature) - 1];
        (&entry.block, feature - entry.first_feature)
    }

    #[inline]
    pub fn get_value(&self, row: usize, feature: usize) -> f64 {
        let (block, column) = self.locate_feature(feature);
        with_view!(block, view => convert_to_f64(view[(row, column)]), sparse => sparse.get_value(row, column))
    }

    #[inline]
    pub(super) fn get_float32_column(&self, feature: usize) -> Option<ArrayView1<'_, f32>> {
        match self.locate_feature(feature) {
            (ColumnBlock::F32(view), column) => Some(view.column(column)),
            _ => None,
        }
    }

    /// Copies the given rows of one feature.
    pub(crate) fn read_column(&self, feature: usize, rows: &[u32], output: &mut [f64]) {
        let (block, column) = self.locate_feature(feature);
        with_view!(block, view => {
            let values = view.column(column);
            output.iter_mut().zip(rows).for_each(|(output, &row)| *output = convert_to_f64(values[row as usize]));
        }, sparse => {
            output.iter_mut().zip(rows).for_each(|(output, &row)| *output = sparse.get_value(row as usize, column));
        })
    }

    pub(super) fn plan_feature_chunks(&self, row_count: usize, context: &ExecutionContext) -> FeatureChunks {
        let thread_count = context.choose_thread_count(row_count * self.feature_count);
        FeatureChunks { thread_count, chunk_size: self.feature_count.div_ceil(thread_count).clamp(1, 16) }
    }

    /// Passes the given rows of `features` to `visit_tile`, a tile at a time, with the index into `features`.
    pub(super) fn for_each_tile(
        &self,
        features: &[usize],
        rows: &[u32],
        context: &ExecutionContext,
        mut visit_tile: impl FnMut(usize, &[f64]),
    ) -> Result<()> {
        let mut values = [0.0; TILE_ROWS];
        for rows in rows.chunks(TILE_ROWS) {
            context.check_interrupt()?;
            for (index, &feature) in features.iter().enumerate() {
                self.read_column(feature, rows, &mut values);
                visit_tile(index, &values[..rows.len()]);
            }
        }
        Ok(())
    }

    /// Copies the given rows in column-major order, with `stride` elements for each column.
    pub(crate) fn read_tile(&self, rows: &[u32], stride: usize, output: &mut [f64]) {
        for PositionedBlock { first_feature, block } in &self.blocks {
            with_view!(block, view => {
                let output = &mut output[first_feature * stride..][..view.ncols() * stride];
                if view.ncols() == 1 || view.strides()[1] != 1 {
                    for (feature, output) in (*first_feature..).zip(output.chunks_mut(stride)) {
                        self.read_column(feature, rows, output);
                    }
                    continue;
                }
                // Eight rows at a time are read sequentially, and fill entire cache lines of the output.
                let get_row = |index: usize| {
                    view.row(rows[index.min(rows.len() - 1)] as usize).to_slice().expect("unit stride")
                };
                for start in (0..rows.len()).step_by(8) {
                    let current: [_; 8] = std::array::from_fn(|offset| &get_row(start + offset)[..view.ncols()]);
                    let next: [_; 8] = std::array::from_fn(|offset| get_row(start + 8 + offset).as_ptr());
                    for column in 0..view.ncols() {
                        // The hardware prefetcher does not follow eight streams in one page.
                        prefetch(next[column % 8].wrapping_add(column));
                        let values = current.map(|row| convert_to_f64(row[column]));
                        output[column * stride + start..][..8].copy_from_slice(&values);
                    }
                }
            }, sparse => for feature in *first_feature..first_feature + sparse.column_count {
                self.read_column(feature, rows, &mut output[feature * stride..][..stride]);
            })
        }
    }

    /// Fails at the first missing or infinite value in these rows.
    pub(crate) fn check_finite(&self, rows: impl Iterator<Item = usize>) -> Result<()> {
        for (row, column) in rows.flat_map(|row| (0..self.feature_count).map(move |column| (row, column))) {
            match self.get_value(row, column) {
                value if value.is_nan() => return Err(Error::Missing { column }),
                value if value.is_infinite() => return Err(Error::Infinite { column }),
                _ => {}
            }
        }
        Ok(())
    }

    /// Copies a range of rows in row-major order, with `stride` elements for each row.
    #[inline(always)]
    pub(crate) fn read_rows<T>(&self, rows: Range<usize>, stride: usize, output: &mut [T], convert: impl Fn(f64) -> T) {
        for PositionedBlock { first_feature, block } in &self.blocks {
            with_view!(block, view => {
                let view = view.slice(s![rows.clone(), ..]);
                if let Some(values) = view.as_slice().filter(|_| view.ncols() == stride) {
                    for (output, &value) in output.iter_mut().zip(values) {
                        *output = convert(convert_to_f64(value));
                    }
                } else if view.ncols() > 1 && view.strides()[1] == 1 {
                    for (row, output) in view.rows().into_iter().zip(output.chunks_mut(stride)) {
                        let values = row.as_slice().expect("unit stride");
                        for (output, &value) in output[*first_feature..].iter_mut().zip(values) {
                            *output = convert(convert_to_f64(value));
                        }
                    }
                } else {
                    for (column, values) in view.columns().into_iter().enumerate() {
                        for row in 0..values.len() {
                            output[row * stride + first_feature + column] = convert(convert_to_f64(values[row]));
                        }
                    }
                }
            }, sparse => {
                for row in 0..rows.len() {
                    output[row * stride + first_feature..][..sparse.column_count].fill_with(|| convert(sparse.fill_value));
                }
                sparse.for_each_stored(rows.clone(), |row, column, value| {
                    output[(row - rows.start) * stride + first_feature + column] = convert(value);
                });
            })
        }
    }
}

#[inline(always)]
fn convert_to_f64(value: impl AsPrimitive<f64>) -> f64 {
    value.as_()
}
