//! The rows of each leaf, as a bitmap. A split tests 32 rows per instruction, and lists only the smaller child's rows.

use fearless_simd::{u8x16, u8x32};

use super::leaf_ids::LeafIds;
use super::split_rule::RowSelector;
use crate::Result;
use crate::data::WORD_ROWS;
use crate::memory::{try_new_zeroed, try_reserve, try_resize};
use crate::simd::{
    CompressMask, Isa, Select, Simd, SimdBase, SimdMask, dispatch, ensure_padded_len, lane_count, make_lane_indices,
    simd,
};
use crate::team::Team;

/// The rows are divided into *parts*, one for each thread.
pub(crate) struct RowPartition {
    row_count: usize,
    /// A multiple of `WORD_ROWS`.
    part_rows: usize,
    isa: Isa,
    /// By buffer index, the rows that a leaf trains on.
    bitmaps: Vec<Vec<u64>>,
    parts: Vec<Part>,
}

#[derive(Default)]
#[repr(align(128))]
struct Part {
    leaf_ids: LeafIds,
    list: RowList,
}

/// The training rows of the node that was created last.
#[derive(Default)]
struct RowList {
    rows: Vec<i32>,
    len: usize,
}

/// Which rows move from a parent's bitmap to that of its new child.
pub(super) struct RowMove<'a> {
    pub selector: &'a RowSelector<'a>,
    pub parent_buffer: usize,
    pub child_buffer: usize,
    pub parent_id: u32,
    pub child_id: u32,
    pub expected_count: usize,
}

impl RowPartition {
    /// `part_rows` is a multiple of any block size that `read_leaf_ids` is called with.
    pub fn new(row_count: usize, part_rows: usize, isa: Isa) -> Self {
        let parts = (0..row_count.div_ceil(part_rows)).map(|_| Part::default()).collect();
        Self { row_count, part_rows, isa, bitmaps: Vec::new(), parts }
    }

    /// Writes the leaf ids from `first_row`. The range is in one part, and consists of whole words.
    #[inline(always)]
    pub fn read_leaf_ids(&self, first_row: usize, output: &mut [u32]) {
        self.parts[first_row / self.part_rows].leaf_ids.read_ids(first_row % self.part_rows / WORD_ROWS, output);
    }

    /// Writes the leaf id of every row, and of the padding.
    pub fn expand_leaf_ids(&self, team: &mut Team, output: &mut Vec<u32>) -> Result<()> {
        try_resize(output, self.row_count.next_multiple_of(WORD_ROWS), 0)?;
        team.for_each(self.parts.iter().zip(output.chunks_mut(self.part_rows)), |(part, output)| {
            dispatch!(self.isa.0, simd => read_all_ids(simd, &part.leaf_ids, output));
        });
        Ok(())
    }

    pub(super) fn get_bitmap(&self, buffer_index: usize) -> &[u64] {
        &self.bitmaps[buffer_index]
    }

    pub(super) fn iter_row_lists(&self) -> impl Iterator<Item = &[u32]> {
        self.parts.iter().map(|Part { list, .. }| bytemuck::cast_slice(&list.rows[..list.len]))
    }

    fn allocate_bitmap(&mut self, buffer_index: usize) -> Result<()> {
        if buffer_index == self.bitmaps.len() {
            try_reserve(&mut self.bitmaps, 1)?;
            self.bitmaps.push(try_new_zeroed(self.row_count.div_ceil(WORD_ROWS))?);
        }
        Ok(())
    }

    /// Puts all rows in the leaf with id 0 and buffer index 0. It trains on the rows of the bitmap `training_rows`.
    pub(super) fn load_root(&mut self, team: &mut Team, training_rows: &[u64]) -> Result<()> {
        self.allocate_bitmap(0)?;
        let Self { part_rows, isa, .. } = *self;
        let words = self.bitmaps[0].chunks_mut(part_rows / WORD_ROWS).zip(training_rows.chunks(part_rows / WORD_ROWS));
        team.for_each(words.zip(&mut self.parts).enumerate(), |(index, ((words, training_rows), part))| {
            words.copy_from_slice(&training_rows[..words.len()]);
            part.leaf_ids.reset(part_rows / WORD_ROWS);
            ensure_padded_len(&mut part.list.rows, words.len() * WORD_ROWS);
            dispatch!(isa.0, simd => part.list.list_rows(simd, words, index * part_rows, WORD_ROWS));
        });
        Ok(())
    }

    pub(super) fn move_rows(&mut self, team: &mut Team, row_move: &RowMove) -> Result<()> {
        self.allocate_bitmap(row_move.child_buffer)?;
        let Self { row_count, part_rows, isa, .. } = *self;
        let [parent, child] =
            self.bitmaps.get_disjoint_mut([row_move.parent_buffer, row_move.child_buffer]).expect("two buffers");
        let words = parent.chunks_mut(part_rows / WORD_ROWS).zip(child.chunks_mut(part_rows / WORD_ROWS));
        let rows_per_word = row_move.expected_count * WORD_ROWS / row_count;
        team.for_each(words.zip(&mut self.parts).enumerate(), |(index, ((parent, child), part))| {
            let first_row = index * part_rows;
            dispatch!(isa.0, simd => select_rows(simd, row_move.selector, first_row, child));
            dispatch!(isa.0, simd => transfer_rows(simd, row_move, &mut part.leaf_ids, parent, child));
            dispatch!(isa.0, simd => part.list.list_rows(simd, child, first_row, rows_per_word));
        });
        Ok(())
    }
}

#[simd]
fn read_all_ids<S: Simd>(_: S, leaf_ids: &LeafIds, output: &mut [u32]) {
    leaf_ids.read_ids(0, output);
}

/// `child` starts as the selection among all rows.
#[simd]
fn transfer_rows<S: Simd>(_: S, row_move: &RowMove, leaf_ids: &mut LeafIds, parent: &mut [u64], child: &mut [u64]) {
    leaf_ids.reassign_rows(child, row_move.parent_id, row_move.child_id);
    for (parent, child) in parent.iter_mut().zip(child) {
        *child &= *parent;
        *parent ^= *child;
    }
}

#[simd]
fn select_rows<S: Simd>(simd: S, selector: &RowSelector, first_row: usize, child: &mut [u64]) {
    if !selector.codes.is_empty() {
        let get_table =
            |offset: usize| u8x32::block_splat(u8x16::from_slice(simd, &selector.code_table[offset..offset + 16]));
        let (lower_table, upper_table) = (get_table(0), get_table(16));
        let bits = u8x32::from_fn(simd, |lane| 1 << (lane % 8));
        for (word, codes) in child.iter_mut().zip(selector.codes[first_row..].as_chunks::<WORD_ROWS>().0) {
            let mut halves = [0; 2];
            for (half, codes) in halves.iter_mut().zip(codes.as_chunks::<32>().0) {
                let codes = u8x32::from_slice(simd, codes);
                let [lower, upper] = [
                    lower_table.swizzle_dyn_within_blocks(codes & 15),
                    upper_table.swizzle_dyn_within_blocks(codes & 15),
                ];
                let bit = bits.swizzle_dyn_within_blocks((codes >> 4) & 7);
                *half = (codes.simd_ge(128).select(upper, lower) & bit).simd_eq(bit).to_bitmask();
            }
            *word = halves[0] | halves[1] << 32;
        }
    } else {
        child.fill(if selector.code_table[0] & 1 == 1 { u64::MAX } else { 0 });
    }
    for entry in selector.exceptions.iter().copied().flatten() {
        // Another part's row flips no bit.
        let word_index = entry.get_row().wrapping_sub(first_row) / WORD_ROWS;
        child[word_index.min(child.len() - 1)] ^= u64::from(word_index < child.len()) << (entry.get_row() % WORD_ROWS);
    }
}

impl RowList {
    #[simd]
    fn list_rows<S: Simd>(&mut self, simd: S, words: &[u64], first_row: usize, rows_per_word: usize) {
        let words = words.iter().copied().zip((first_row as i32..).step_by(WORD_ROWS));
        self.len = match rows_per_word {
            0 => list_sparse_rows::<2>(words, &mut self.rows),
            1..3 => list_sparse_rows::<4>(words, &mut self.rows),
            3..6 => list_sparse_rows::<8>(words, &mut self.rows),
            _ => {
                let (rows, mut len) = (&mut self.rows[..], 0);
                for (word, first_row) in words {
                    let rows = &mut rows[len..len + WORD_ROWS];
                    let mut count = 0;
                    for offset in (0..WORD_ROWS).step_by(lane_count::<S>()) {
                        let mask = CompressMask::from_bits(simd, word >> offset);
                        mask.compress_store(make_lane_indices(simd) + (first_row + offset as i32), rows, count);
                        count += mask.count_lanes();
                    }
                    len += count;
                }
                len
            }
        };
    }
}

/// Writes `STEP` rows at a time, even if fewer remain, so that most words take one predictable iteration.
#[inline(always)]
fn list_sparse_rows<const STEP: usize>(words: impl Iterator<Item = (u64, i32)>, rows: &mut [i32]) -> usize {
    let mut len = 0;
    for (mut word, first_row) in words {
        let mut offset = len;
        len += word.count_ones() as usize;
        loop {
            for row in &mut rows[offset..offset + STEP] {
                (*row, word) = (first_row + word.trailing_zeros() as i32, word & word.wrapping_sub(1));
            }
            offset += STEP;
            if word == 0 {
                break;
            }
        }
    }
    len
}
