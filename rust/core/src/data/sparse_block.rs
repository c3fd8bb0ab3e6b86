//! A borrowed matrix in compressed sparse row (CSR) or column (CSC) format.

use std::ops::Range;

use super::limits::MAX_ROWS;
use crate::Result;
use crate::error::{check_length, check_limit, check_supported};

/// A *line* is a row in CSR format and a column in CSC format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SparseLayout {
    Rows,
    Columns,
}

#[derive(Debug, Clone, Copy)]
pub enum SparseValues<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
}

impl SparseValues<'_> {
    #[inline(always)]
    fn get_value(self, position: usize) -> f64 {
        match self {
            Self::F64(values) => values[position],
            Self::F32(values) => values[position].into(),
        }
    }

    fn len(self) -> usize {
        match self {
            Self::F64(values) => values.len(),
            Self::F32(values) => values.len(),
        }
    }
}

/// The indices of each line are strictly ascending and within the shape.
#[derive(Debug, Clone, Copy)]
pub struct SparseBlock<'a> {
    pub(super) layout: SparseLayout,
    pub(super) row_count: usize,
    pub(super) column_count: usize,
    pub(super) offsets: &'a [usize],
    pub(super) indices: &'a [u32],
    pub(super) values: SparseValues<'a>,
    /// The value of every element that is not stored.
    pub(super) fill_value: f64,
}

impl<'a> SparseBlock<'a> {
    /// Line `i` has the range `offsets[i]..offsets[i + 1]` of `indices` and `values`.
    pub fn new(
        layout: SparseLayout,
        [row_count, column_count]: [usize; 2],
        offsets: &'a [usize],
        indices: &'a [u32],
        values: SparseValues<'a>,
        fill_value: f64,
    ) -> Result<Self> {
        let (line_count, line_len) =
            if layout == SparseLayout::Rows { (row_count, column_count) } else { (column_count, row_count) };
        check_limit("rows", MAX_ROWS, row_count)?;
        check_length("offsets of a sparse matrix", line_count.saturating_add(1), offsets.len())?;
        check_length("values of a sparse matrix", indices.len(), values.len())?;
        let has_valid_offsets = offsets[0] == 0 && offsets.is_sorted() && offsets[line_count] == indices.len();
        check_supported(has_valid_offsets, "a sparse matrix", "offsets that ascend from 0 to the number of values")?;
        let has_valid_indices = offsets.array_windows().all(|&[start, end]| {
            let line = &indices[start..end];
            line.array_windows().fold(true, |is_sorted, [first, second]| is_sorted & (first < second))
                && line.last().is_none_or(|&index| (index as usize) < line_len)
        });
        check_supported(has_valid_indices, "a sparse matrix", "strictly ascending indices within its shape")?;
        check_supported(!fill_value.is_infinite(), "a sparse matrix", "a fill value that is not infinite")?;
        Ok(Self { layout, row_count, column_count, offsets, indices, values, fill_value })
    }

    pub(super) fn get_value(&self, row: usize, column: usize) -> f64 {
        let (line, index) = if self.layout == SparseLayout::Rows { (row, column) } else { (column, row) };
        let start = self.offsets[line];
        let position = self.indices[start..self.offsets[line + 1]].binary_search(&(index as u32));
        position.map_or(self.fill_value, |position| self.values.get_value(start + position))
    }

    /// Calls `visit` with the row, column and value of each stored element of these rows, in storage order.
    #[inline]
    pub(super) fn for_each_stored(&self, rows: Range<usize>, mut visit: impl FnMut(usize, usize, f64)) {
        if self.layout == SparseLayout::Rows {
            for row in rows {
                for position in self.offsets[row]..self.offsets[row + 1] {
                    visit(row, self.indices[position] as usize, self.values.get_value(position));
                }
            }
            return;
        }
        for (column, &[start, end]) in self.offsets.array_windows().enumerate() {
            let start = start + self.indices[start..end].partition_point(|&row| (row as usize) < rows.start);
            for (&row, position) in self.indices[start..end].iter().zip(start..) {
                if row as usize >= rows.end {
                    break;
                }
                visit(row as usize, column, self.values.get_value(position));
            }
        }
    }
}

#[test]
fn malformed_arrays_are_rejected() {
    let is_valid = |offsets: &[usize], indices: &[u32]| {
        SparseBlock::new(SparseLayout::Rows, [2, 3], offsets, indices, SparseValues::F64(&[1.0; 3]), 0.0).is_ok()
    };
    assert!(is_valid(&[0, 2, 3], &[0, 2, 1]));
    assert!(
        !is_valid(&[0, 2, 3], &[2, 0, 1]) && !is_valid(&[0, 2, 3], &[2, 2, 1]) && !is_valid(&[0, 2, 3], &[0, 3, 1])
    );
    assert!(!is_valid(&[0, 4, 3], &[0, 2, 1]) && !is_valid(&[1, 2, 3], &[0, 2, 1]) && !is_valid(&[0, 3], &[0, 1, 2]));
}
