//! Each row's leaf id, bit-sliced, so that a split updates 64 rows per operation.

use crate::data::WORD_ROWS;
use crate::memory::reserve_or_unwind;

/// The ids of a range of rows, including those that the tree does not train on.
#[derive(Default)]
pub(super) struct LeafIds {
    word_count: usize,
    /// A bitmap for each bit of an id, from the least significant.
    planes: Vec<u64>,
}

impl LeafIds {
    /// Sets every id to 0.
    pub fn reset(&mut self, word_count: usize) {
        self.word_count = word_count;
        self.planes.clear();
    }

    /// Reduces the bitmap `selected` to the rows with `old_id`, and gives them `new_id`, which is the largest id.
    #[inline(always)]
    pub fn reassign_rows(&mut self, selected: &mut [u64], old_id: u32, new_id: u32) {
        if new_id.is_power_of_two() {
            reserve_or_unwind(&mut self.planes, self.word_count);
            self.planes.resize(self.planes.len() + self.word_count, 0);
        }
        for (bit, plane) in self.planes.chunks_exact(self.word_count).enumerate() {
            let inversion = u64::from(old_id >> bit & 1).wrapping_sub(1);
            selected.iter_mut().zip(plane).for_each(|(selected, word)| *selected &= word ^ inversion);
        }
        for (bit, plane) in self.planes.chunks_exact_mut(self.word_count).enumerate() {
            if (old_id ^ new_id) >> bit & 1 == 1 {
                plane.iter_mut().zip(&*selected).for_each(|(word, selected)| *word ^= selected);
            }
        }
    }

    /// Writes the ids from the row `first_word * WORD_ROWS`.
    #[inline(always)]
    pub fn read_ids(&self, first_word: usize, output: &mut [u32]) {
        let plane_count = self.planes.len() / self.word_count;
        for (index, output) in output.as_chunks_mut::<{ WORD_ROWS / 2 }>().0.iter_mut().enumerate() {
            let mut ids = [0u32; WORD_ROWS / 2];
            for bit in (0..plane_count).rev() {
                let half_word =
                    (self.planes[bit * self.word_count + first_word + index / 2] >> (index % 2 * 32)) as u32;
                for (lane, id) in ids.iter_mut().enumerate() {
                    *id = 2 * *id + u32::from(half_word & 1 << lane != 0);
                }
            }
            *output = ids;
        }
    }
}
