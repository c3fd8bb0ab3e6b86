//! A packed row-major copy of columns of bin codes, and the kernel that adds rows to their cells.

use super::accumulator::Cell;
use crate::Result;
use crate::criterion::{GradientPair, GridInteger};
use crate::memory::try_new_zeroed;
use crate::simd::{Simd, prefetch, simd};

/// One pass adds the columns of this many bytes. For byte codes, their cells fit the L1 cache.
const GROUP_BYTES: usize = 8;

/// Codes of `BITS` bits. A *unit* is a byte with one code, or else four bytes with as many codes as fit.
#[derive(Default)]
pub(super) struct CodeMatrix<const BITS: usize> {
    column_count: usize,
    row_bytes: usize,
    /// Followed by a group's worth of padding.
    bytes: Vec<u8>,
}

/// The rows to add, and those whose codes and gradients are prefetched meanwhile.
pub(super) struct RowChunk<'a, T> {
    pub rows: &'a [u32],
    pub terms: &'a [Cell<T>],
    pub next_rows: &'a [u32],
    /// Empty once they have been prefetched.
    pub gradients: &'a [GradientPair<T>],
}

impl<const BITS: usize> CodeMatrix<BITS> {
    /// The extra cells keep the columns' first cells in different cache sets.
    pub const COLUMN_CELLS: usize = (1 << BITS) + 36;
    const UNIT_BYTES: usize = if BITS == 8 { 1 } else { 4 };
    const UNIT_COLUMNS: usize = 8 * Self::UNIT_BYTES / BITS;
    const GROUP_UNITS: usize = GROUP_BYTES / Self::UNIT_BYTES;

    /// `write_column` writes the code of each row.
    pub fn new<I, C: bytemuck::Pod + Into<u32>>(
        row_count: usize,
        columns: &[I],
        write_column: impl Fn(&I, &mut [C]),
    ) -> Result<Self> {
        const TILE_ROWS: usize = 512;
        let (column_count, group_columns) = (columns.len(), Self::GROUP_UNITS * Self::UNIT_COLUMNS);
        let row_bytes = column_count.div_ceil(Self::UNIT_COLUMNS) * Self::UNIT_BYTES;
        let mut bytes: Vec<u8> = try_new_zeroed(row_count * row_bytes + GROUP_BYTES)?;
        let mut buffer: Vec<C> = try_new_zeroed(row_count * column_count.min(group_columns))?;
        for (group, offset) in columns.chunks(group_columns).zip((0..).step_by(GROUP_BYTES)) {
            group.iter().zip(buffer.chunks_mut(row_count)).for_each(|(column, output)| write_column(column, output));
            for first_row in (0..row_count).step_by(TILE_ROWS) {
                let words = &mut [0u64; TILE_ROWS][..TILE_ROWS.min(row_count - first_row)];
                for (column, codes) in buffer.chunks(row_count).take(group.len()).enumerate() {
                    let pairs = words.iter_mut().zip(&codes[first_row..]);
                    pairs.for_each(|(word, &code)| *word |= u64::from(code.into()) << Self::get_shift(column));
                }
                for (row, word) in (first_row..).zip(words) {
                    // The last group may overlap the next row.
                    let output = bytes[row * row_bytes + offset..].first_chunk_mut().expect("padding");
                    *output = (u64::from_le_bytes(*output) | *word).to_le_bytes();
                }
            }
        }
        Ok(Self { column_count, row_bytes, bytes })
    }

    /// The bit offset of a column in its group.
    #[inline(always)]
    const fn get_shift(column: usize) -> usize {
        column / Self::UNIT_COLUMNS * Self::UNIT_BYTES * 8 + column % Self::UNIT_COLUMNS * BITS
    }

    pub fn cell_count(&self) -> usize {
        self.column_count * Self::COLUMN_CELLS
    }

    /// `buffer` has an element for each row of the chunk.
    #[inline(always)]
    pub fn add_chunk<S: Simd, T: GridInteger>(
        &self,
        simd: S,
        chunk: &mut RowChunk<T>,
        buffer: &mut [u64],
        cells: &mut [Cell<T>],
    ) {
        let kernels = [
            Self::add_columns::<S, T, 1>,
            Self::add_columns::<S, T, 2>,
            Self::add_columns::<S, T, 3>,
            Self::add_columns::<S, T, 4>,
            Self::add_columns::<S, T, 5>,
            Self::add_columns::<S, T, 6>,
            Self::add_columns::<S, T, 7>,
            Self::add_columns::<S, T, 8>,
        ];
        let (groups, row_bytes) = (&mut buffer[..chunk.rows.len()], self.row_bytes);
        let (unit_count, mut first_unit) = (row_bytes / Self::UNIT_BYTES, 0);
        for remaining_groups in (1..=unit_count.div_ceil(Self::GROUP_UNITS)).rev() {
            let group_units = (unit_count - first_unit).div_ceil(remaining_groups);
            let (source, first_column) =
                (&self.bytes[first_unit * Self::UNIT_BYTES..], first_unit * Self::UNIT_COLUMNS);
            // A separate loop, so that many cache misses are in flight.
            for (group, &row) in groups.iter_mut().zip(chunk.rows) {
                *group = u64::from_le_bytes(*source[row as usize * row_bytes..].first_chunk().expect("padding"));
            }
            // A row may start in one cache line and end in the next.
            let prefetched = &source[if first_unit == 0 { 0 } else { group_units * Self::UNIT_BYTES - 1 }..];
            let kernel = kernels[(group_units * Self::UNIT_COLUMNS).min(self.column_count - first_column) - 1];
            kernel(self, simd, &mut cells[first_column * Self::COLUMN_CELLS..], groups, chunk, prefetched);
            (first_unit, chunk.gradients) = (first_unit + group_units, &[]);
        }
    }

    /// Also prefetches the next rows' bytes in `prefetched`.
    #[simd]
    #[inline(never)]
    fn add_columns<S: Simd, T: GridInteger, const COLUMNS: usize>(
        &self,
        _: S,
        cells: &mut [Cell<T>],
        groups: &[u64],
        chunk: &RowChunk<T>,
        prefetched: &[u8],
    ) {
        let (cells, row_bytes) = (&mut cells[..COLUMNS * Self::COLUMN_CELLS], self.row_bytes);
        let &RowChunk { terms, next_rows, gradients, .. } = chunk;
        for (index, (&group, &term)) in groups.iter().zip(terms).enumerate() {
            if let Some(&row) = next_rows.get(index) {
                prefetch(prefetched.as_ptr().wrapping_add(row as usize * row_bytes));
                if !gradients.is_empty() {
                    prefetch(gradients.as_ptr().wrapping_add(row as usize));
                }
            }
            for column in 0..COLUMNS {
                let code = group.wrapping_shr(Self::get_shift(column) as u32) as usize % (1 << BITS);
                cells[column * Self::COLUMN_CELLS + code].add_cell(term);
            }
        }
    }
}
