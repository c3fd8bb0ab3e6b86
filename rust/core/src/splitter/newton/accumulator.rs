//! Adding a node's rows to the cells of one shard.

use super::code_matrix::RowChunk;
use super::layout::{FeatureLayout, ShardLayout};
use crate::criterion::{GradientPair, GridInteger};
use crate::memory::reserve_or_unwind;
use crate::simd::{Simd, simd};

/// The rows whose terms and codes stay in cache during the passes over the column groups.
const CHUNK_ROWS: usize = 1024;

/// The sums of the gradients, their magnitudes, the Hessians and the rows. One vector addition updates them.
#[derive(Debug, Clone, Copy, Default)]
#[repr(C, align(16))]
pub(super) struct Cell<T>(pub [T; 4]);

impl<T: GridInteger> Cell<T> {
    #[inline(always)]
    pub fn add_cell(&mut self, other: Self) {
        self.0 = std::array::from_fn(|lane| self.0[lane].wrapping_add(&other.0[lane]));
    }

    #[inline(always)]
    pub fn subtract_cell(&mut self, other: Self) {
        self.0 = std::array::from_fn(|lane| self.0[lane].wrapping_sub(&other.0[lane]));
    }
}

#[derive(Default)]
#[repr(align(128))]
pub(crate) struct Accumulator<T> {
    pub(super) cells: Vec<Cell<T>>,
    pub(super) total: Cell<T>,
    /// The sum of the squared gradients, if the shard has a categorical feature.
    pub(super) squared_sum: u128,
    terms: Vec<Cell<T>>,
    codes: Vec<u64>,
}

impl<T: GridInteger> Accumulator<T> {
    /// Takes the sums of `others` for the features of `layout`. Their owners clear them, which keeps their cache lines.
    #[simd]
    pub(super) fn merge_sums<S: Simd>(&mut self, _: S, others: &[Self], layout: &ShardLayout) {
        self.begin_node(layout);
        for other in others {
            for range in layout.features.iter().map(FeatureLayout::get_cells) {
                let pairs = self.cells[range.clone()].iter_mut().zip(&other.cells[range]);
                pairs.for_each(|(cell, &other)| cell.add_cell(other));
            }
            self.total.add_cell(other.total);
            self.squared_sum += other.squared_sum;
        }
    }

    /// Clears the cells, which [`Self::merge_sums`] only reads.
    #[simd]
    pub fn clear_cells<S: Simd>(&mut self, _: S, layout: &ShardLayout) {
        self.begin_node(layout);
        layout.features.iter().for_each(|feature| self.cells[feature.get_cells()].fill(Cell::default()));
    }

    fn begin_node(&mut self, layout: &ShardLayout) {
        if self.terms.is_empty() {
            reserve_or_unwind(&mut self.cells, layout.cell_count);
            self.cells.resize(layout.cell_count, Cell::default());
            (self.codes, self.terms) = (vec![0; CHUNK_ROWS], vec![Cell::default(); CHUNK_ROWS]);
        }
        (self.total, self.squared_sum) = (Cell::default(), 0);
    }

    /// The cells must be zero.
    #[simd]
    pub fn add_rows<S: Simd>(
        &mut self,
        simd: S,
        layout: &ShardLayout,
        gradients: &[GradientPair<T>],
        row_lists: &[&[u32]],
    ) {
        self.begin_node(layout);
        let mut chunks = row_lists.iter().flat_map(|rows| rows.chunks(CHUNK_ROWS)).peekable();
        while let Some(rows) = chunks.next() {
            self.total.add_cell(load_terms(simd, gradients, rows, &mut self.terms));
            let terms = &self.terms[..rows.len()];
            if layout.has_categorical_features {
                self.squared_sum +=
                    terms.iter().map(|term| u128::from(term.0[0].into().unsigned_abs()).pow(2)).sum::<u128>();
            }
            let mut chunk = RowChunk { rows, terms, next_rows: chunks.peek().copied().unwrap_or_default(), gradients };
            let (byte_cells, wide_cells) = self.cells.split_at_mut(layout.byte_columns.cell_count());
            layout.byte_columns.add_chunk(simd, &mut chunk, &mut self.codes, byte_cells);
            layout.wide_columns.add_chunk(simd, &mut chunk, &mut self.codes, wide_cells);
            if !layout.listed_offsets.is_empty() {
                for (&row, &term) in rows.iter().zip(terms) {
                    let range = layout.listed_offsets[row as usize]..layout.listed_offsets[row as usize + 1];
                    layout.listed_cells[range].iter().for_each(|&cell| self.cells[cell as usize].add_cell(term));
                }
            }
        }
        let cells = &mut self.cells[..];
        for &[source, target] in &layout.bundle_transfers {
            let source = cells[source as usize];
            cells[target as usize].add_cell(source);
        }
        layout.bundle_cells.iter().for_each(|range| cells[range.clone()].fill(Cell::default()));
    }
}

/// Returns their sum.
#[inline(always)]
fn load_terms<S: Simd, T: GridInteger>(
    simd: S,
    gradients: &[GradientPair<T>],
    rows: &[u32],
    terms: &mut [Cell<T>],
) -> Cell<T> {
    let mut total = Cell::default();
    for (term, &row) in terms.iter_mut().zip(rows) {
        *term = Cell(T::expand_pair(simd, gradients[row as usize]));
        total.add_cell(*term);
    }
    total
}
