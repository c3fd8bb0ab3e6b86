//! All non-zero values of a matrix in one compressed layout.

use std::borrow::Cow;
use std::ops::Range;

use super::matrix_view::{ColumnBlock, MatrixView};
use super::sparse_block::{SparseLayout, SparseValues};
use crate::Result;
use crate::memory::{reserve_or_unwind, try_collect, try_new_zeroed, try_resize};

/// A CSR or CSC matrix with strictly ascending indices in each line. It may store zeros.
pub struct CompressedMatrix<'a> {
    /// Line `i` has the range `offsets[i]..offsets[i + 1]` of `indices` and `values`.
    pub offsets: Cow<'a, [usize]>,
    pub indices: Cow<'a, [u32]>,
    pub values: Cow<'a, [f64]>,
}

impl<'a> MatrixView<'a> {
    /// The matrix in CSC format; borrowed if it already is.
    pub fn to_compressed_columns(&self) -> Result<CompressedMatrix<'a>> {
        self.compress_lines(SparseLayout::Columns)
    }

    /// The matrix in CSR format; borrowed if it already is.
    pub fn to_compressed_rows(&self) -> Result<CompressedMatrix<'a>> {
        self.compress_lines(SparseLayout::Rows)
    }

    fn compress_lines(&self, layout: SparseLayout) -> Result<CompressedMatrix<'a>> {
        if let Some(ColumnBlock::Sparse(block)) = self.get_single_block()
            && block.layout == layout
            && block.fill_value == 0.0
        {
            let values = match block.values {
                SparseValues::F64(values) => values.into(),
                SparseValues::F32(values) => try_collect(values.iter().map(|&value| f64::from(value)))?.into(),
            };
            return Ok(CompressedMatrix { offsets: block.offsets.into(), indices: block.indices.into(), values });
        }
        let is_row_major = layout == SparseLayout::Rows;
        let mut offsets = LineOffsets::new(if is_row_major { self.row_count() } else { self.feature_count() })?;
        self.for_each_non_zero(|row, feature, _| offsets.count_entry(if is_row_major { row } else { feature }));
        let len = offsets.finish_counting();
        let (mut indices, mut values) = (try_new_zeroed(len)?, try_new_zeroed(len)?);
        self.for_each_non_zero(|row, feature, value| {
            let (line, index) = if is_row_major { (row, feature) } else { (feature, row) };
            let position = offsets.allocate_entry(line);
            (indices[position], values[position]) = (index as u32, value);
        });
        Ok(CompressedMatrix { offsets: offsets.into_offsets().into(), indices: indices.into(), values: values.into() })
    }
}

/// The offsets of a counting sort: all entries are first counted, and then allocated.
#[derive(Default)]
pub(crate) struct LineOffsets(Vec<usize>);

impl LineOffsets {
    pub fn new(line_count: usize) -> Result<Self> {
        try_new_zeroed(line_count + 1).map(Self)
    }

    pub fn try_reset(&mut self, line_count: usize) -> Result<()> {
        self.0.clear();
        try_resize(&mut self.0, line_count + 1, 0)
    }

    /// An allocation failure unwinds; see `memory`.
    pub fn reset(&mut self, line_count: usize) {
        self.0.clear();
        reserve_or_unwind(&mut self.0, line_count + 1);
        self.0.resize(line_count + 1, 0);
    }

    #[inline(always)]
    pub fn count_entry(&mut self, line: usize) {
        self.0[line + 1] += 1;
    }

    /// Returns the number of entries.
    pub fn finish_counting(&mut self) -> usize {
        self.0.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total))
    }

    /// Returns the position of the line's next entry.
    #[inline(always)]
    pub fn allocate_entry(&mut self, line: usize) -> usize {
        self.0[line + 1] += 1;
        self.0[line + 1] - 1
    }

    /// Valid once all entries are allocated.
    #[inline(always)]
    pub fn get_range(&self, line: usize) -> Range<usize> {
        self.0[line]..self.0[line + 1]
    }

    /// The start of each line, and the end of the last.
    pub fn into_offsets(self) -> Vec<usize> {
        self.0
    }
}

#[test]
fn dense_and_sparse_blocks_are_compressed_together() {
    use super::sparse_block::SparseBlock;

    let dense = ndarray::array![[0.0], [7.0]];
    let make_block = |fill_value| {
        let values = SparseValues::F32(&[1.0, 2.0]);
        ColumnBlock::Sparse(
            SparseBlock::new(SparseLayout::Rows, [2, 2], &[0, 1, 2], &[1, 0], values, fill_value).unwrap(),
        )
    };
    // The rows are [0, 1, 0, 5, 1] and [2, 0, 7, 2, 5].
    let matrix = MatrixView::new([make_block(0.0), ColumnBlock::F64(dense.view()), make_block(5.0)]).unwrap();
    let (rows, columns) = (matrix.to_compressed_rows().unwrap(), matrix.to_compressed_columns().unwrap());
    assert_eq!((&*rows.offsets, &*rows.indices), (&[0, 3, 7][..], &[1, 3, 4, 0, 2, 3, 4][..]));
    assert_eq!(*rows.values, [1.0, 5.0, 1.0, 2.0, 7.0, 2.0, 5.0]);
    assert_eq!((&*columns.offsets, &*columns.indices), (&[0, 1, 2, 3, 5, 7][..], &[1, 0, 1, 0, 1, 0, 1][..]));
    assert_eq!(*columns.values, [2.0, 1.0, 7.0, 5.0, 2.0, 1.0, 5.0]);
}
