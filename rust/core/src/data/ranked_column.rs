//! One feature's dense ranks, and bounds-checked gathering from them.

use std::sync::Arc;

use super::sparse_ranks::SparseRanks;
use crate::Result;
use crate::memory::try_new_zeroed;
use crate::simd::{Ints, MAX_LANES, Simd, SimdBase, ensure_padded_len, gather, lane_count, prefetch, splat, store};

/// Values that are not missing rank from 1.
pub(crate) const MISSING_RANK: i32 = 0;

const MAX_VARIABLE_SIZE_SAMPLES: usize = 64;

const _: () = assert!(cfg!(target_endian = "little"), "a rank is read as the low bytes of a word");

/// An inclusive range of ranks or sort keys.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct KeyRange {
    pub min: i32,
    pub max: i32,
}

/// Sample indices that are proven to be below a bound, so that a gather needs one check instead of one for each.
#[derive(Clone, Copy)]
pub(crate) struct SampleIndices<'a> {
    /// The indices, followed by `MAX_LANES` copies of the first.
    padded: &'a [i32],
    bound: usize,
}

impl<'a> SampleIndices<'a> {
    /// # Safety
    /// Every element of `padded` is in `0..bound`.
    #[inline(always)]
    pub unsafe fn new_unchecked(padded: &'a [i32], bound: usize) -> Self {
        debug_assert!(padded.iter().all(|&index| (index as usize) < bound));
        Self { padded, bound }
    }

    #[inline(always)]
    pub fn as_slice(self) -> &'a [i32] {
        &self.padded[..self.padded.len() - MAX_LANES]
    }
}

/// A feature's ranks by sample index. It is empty for a float32 feature that is read in place, or a sparse feature.
#[derive(Default)]
pub(crate) struct RankedColumn {
    /// `len` ranks of `bytes_per_rank` bytes, then at least three more bytes so that each can be read as a word.
    packed_ranks: Vec<i32>,
    len: usize,
    bytes_per_rank: u32,
    pub max_rank: u32,
    /// For a categorical feature, the category of rank 1, 2, ...
    pub rank_to_category: Option<Box<[u32]>>,
    /// The ranks that a sparse feature is gathered from, and its index.
    sparse_source: Option<(Arc<SparseRanks>, u32)>,
}

impl RankedColumn {
    pub(super) fn new(ranks: &[u32], max_rank: u32, rank_to_category: Option<Box<[u32]>>) -> Result<Self> {
        let bytes_per_rank = max_rank.max(1).ilog2() / 8 + 1;
        let mut packed_ranks = try_new_zeroed((ranks.len() * bytes_per_rank as usize + 3).div_ceil(4))?;
        let pack = [pack_ranks::<1>, pack_ranks::<2>, pack_ranks::<3>, pack_ranks::<4>][bytes_per_rank as usize - 1];
        pack(ranks, bytemuck::cast_slice_mut(&mut packed_ranks));
        Ok(Self { packed_ranks, len: ranks.len(), bytes_per_rank, max_rank, rank_to_category, sparse_source: None })
    }

    pub(super) fn new_sparse(ranks: Arc<SparseRanks>, feature: u32) -> Self {
        let max_entry_rank = ranks.get_column(feature).last().map_or(0, |entry| entry.get_rank());
        let max_rank = max_entry_rank.max(ranks.get_feature(feature).fill_rank);
        Self { max_rank, sparse_source: Some((ranks, feature)), ..Self::default() }
    }

    /// Makes this column a copy of `len` ranks of `source`, and returns the padded buffer to write them to.
    #[inline(always)]
    pub fn resize_as_copy_of(&mut self, source: &Self, len: usize) -> &mut [i32] {
        if self.bytes_per_rank == 0 {
            self.rank_to_category = source.rank_to_category.clone();
        }
        let buffer = ensure_padded_len(&mut self.packed_ranks, len);
        (self.len, self.bytes_per_rank) = (len, 4);
        buffer
    }

    #[inline(always)]
    pub(super) fn get_bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.packed_ranks)
    }

    #[inline(always)]
    pub(super) fn bytes_per_rank(&self) -> u32 {
        self.bytes_per_rank
    }

    /// Writes the ranks of `indices`, in full SIMD vectors, and returns their range.
    #[inline(always)]
    pub fn gather_ranks<S: Simd>(&self, simd: S, indices: SampleIndices, output: &mut [i32]) -> KeyRange {
        if indices.bound > self.len
            && let Some((ranks, feature)) = &self.sparse_source
        {
            return ranks.gather_ranks(*feature, indices.as_slice(), output);
        }
        assert!(indices.bound <= self.len);
        // A constant size saves a multiplication per sample, but the branch is unpredictable.
        let constant_size = if indices.as_slice().len() > MAX_VARIABLE_SIZE_SAMPLES { self.bytes_per_rank } else { 0 };
        // SAFETY: every index is below `self.len`, and the size is that of this column.
        unsafe {
            match constant_size {
                1 => self.gather_unchecked(simd, 1, indices, output),
                2 => self.gather_unchecked(simd, 2, indices, output),
                4 => self.gather_unchecked(simd, 4, indices, output),
                _ => self.gather_unchecked(simd, self.bytes_per_rank, indices, output),
            }
        }
    }

    /// The ranks of the first `N` vectors of `indices`. The column must not be sparse.
    #[inline(always)]
    pub fn gather_vectors<S: Simd, const N: usize>(&self, simd: S, indices: SampleIndices) -> [Ints<S>; N] {
        assert!(indices.bound <= self.len);
        let mut ranks = [splat(simd, 0); N];
        for (ranks, indices) in
            ranks.iter_mut().zip(indices.padded[..N * lane_count::<S>()].chunks_exact(lane_count::<S>()))
        {
            // SAFETY: every index is below `self.len`, and each rank can be read as a word.
            *ranks = unsafe { gather(simd, self.get_bytes(), self.bytes_per_rank, indices) };
        }
        ranks
    }

    /// # Safety
    /// Every index is below `self.len`, and `rank_size` equals `bytes_per_rank`.
    #[inline(always)]
    unsafe fn gather_unchecked<S: Simd>(
        &self,
        simd: S,
        rank_size: u32,
        indices: SampleIndices,
        output: &mut [i32],
    ) -> KeyRange {
        let (bytes, len) = (self.get_bytes(), indices.as_slice().len().next_multiple_of(lane_count::<S>()));
        let (mut min, mut max) = (splat(simd, i32::MAX), splat(simd, 0));
        for (indices, output) in
            indices.padded[..len].chunks_exact(lane_count::<S>()).zip(output[..len].chunks_exact_mut(lane_count::<S>()))
        {
            // SAFETY: guaranteed by the caller, and each rank can be read as a word.
            let ranks = unsafe { gather(simd, bytes, rank_size, indices) };
            (min, max) = (min.min(ranks), max.max(ranks));
            store(ranks, output, 0);
        }
        KeyRange { min: min.reduce_min(), max: max.reduce_max() }
    }

    /// Prefetches the cache lines of these samples, or the entire column if that is fewer lines.
    #[inline(always)]
    pub fn prefetch_ranks(&self, indices: &[i32]) {
        let (bytes, stride) = (self.get_bytes(), self.bytes_per_rank as usize);
        if indices.len() * 64 < bytes.len() {
            indices.iter().for_each(|&index| prefetch(bytes.as_ptr().wrapping_add(index as usize * stride)));
        } else {
            bytes.chunks(64).for_each(|line| prefetch(line.as_ptr()));
        }
    }
}

fn pack_ranks<const BYTES: usize>(ranks: &[u32], output: &mut [u8]) {
    for (bytes, rank) in output.as_chunks_mut::<BYTES>().0.iter_mut().zip(ranks) {
        bytes.copy_from_slice(&rank.to_le_bytes()[..BYTES]);
    }
}

#[test]
#[should_panic = "indices.bound <= self.len"]
fn indices_for_a_longer_column_are_rejected() {
    let column = RankedColumn::new(&[1, 2], 2, None).unwrap();
    // SAFETY: 2 is below 3.
    let indices = unsafe { SampleIndices::new_unchecked(&[2; MAX_LANES + 1], 3) };
    crate::simd::dispatch!(fearless_simd::Level::baseline(), simd => column.gather_ranks(simd, indices, &mut [0; 32]));
}
