//! Ordering one feature's ranks in one node: as sorted samples, or as the bins of a histogram.

use super::sorted_lists::Entry;
use crate::criterion::FixedPointSum;
use crate::data::{KeyRange, RankedColumn, SampleIndices};
use crate::simd::{Select, Simd, SimdBase, ensure_padded_len, lane_count, load_i32, make_lane_indices, simd, splat};
use crate::sum::compute_exclusive_prefix_sum;

/// Up to this many samples are sorted by counting the smaller keys with vector comparisons.
const MAX_COMPARISON_SORT_SAMPLES: usize = 40;
const MAX_DIGIT_BITS: u32 = 11;
/// Consecutive samples add to different copies of a small histogram, so that they do not wait for each other.
const HISTOGRAM_COPIES: usize = 4;

/// Entries in ascending order of key.
#[derive(Clone, Copy)]
pub(super) struct Sequence<'a> {
    pub entries: &'a [Entry],
    /// If present, an entry stands for all samples of one rank, and its position is an index of these sums.
    pub bins: Option<&'a [FixedPointSum]>,
}

#[derive(Default)]
pub(super) struct RankSorter {
    /// By position; padded with copies of the first.
    pub ranks: Vec<i32>,
    pub range: KeyRange,
    entries: Vec<Entry>,
    buffer: Vec<Entry>,
    offsets: Vec<u32>,
    bins: Vec<FixedPointSum>,
}

impl RankSorter {
    #[inline(always)]
    pub fn load_ranks<S: Simd>(&mut self, simd: S, column: &RankedColumn, indices: SampleIndices) {
        self.range = column.gather_ranks(simd, indices, ensure_padded_len(&mut self.ranks, indices.as_slice().len()));
    }

    /// Orders the `len` loaded ranks. With `terms`, it builds a histogram if that is faster.
    #[simd]
    #[inline(never)]
    pub fn make_sequence<'a, S: Simd>(
        &'a mut self,
        simd: S,
        len: usize,
        terms: Option<&[FixedPointSum]>,
    ) -> Sequence<'a> {
        let bin_count = (self.range.max - self.range.min) as usize + 1;
        if let Some(terms) = terms.filter(|_| bin_count <= len.min(len / 2 + 16).min(1 << 14)) {
            return if bin_count * 32 <= len && bin_count <= 64 {
                self.build_histogram::<HISTOGRAM_COPIES>(terms, bin_count)
            } else {
                self.build_histogram::<1>(terms, bin_count)
            };
        }
        let mut entries = std::mem::take(&mut self.entries);
        self.sort_entries(simd, &mut ensure_padded_len(&mut entries, len)[..len]);
        self.entries = entries;
        Sequence { entries: &self.entries[..len], bins: None }
    }

    #[inline(always)]
    fn build_histogram<const COPIES: usize>(&mut self, terms: &[FixedPointSum], bin_count: usize) -> Sequence<'_> {
        let (bins, min_rank) =
            (&mut ensure_padded_len(&mut self.bins, bin_count * COPIES)[..bin_count * COPIES], self.range.min);
        bins.fill(FixedPointSum::default());
        let copies = bins.as_chunks_mut::<COPIES>().0;
        let ((rank_chunks, last_ranks), (term_chunks, last_terms)) =
            (self.ranks[..terms.len()].as_chunks::<COPIES>(), terms.as_chunks::<COPIES>());
        let mut add_samples = |ranks: &[i32], terms: &[FixedPointSum]| {
            for (copy, (&rank, &term)) in ranks.iter().zip(terms).enumerate().take(COPIES) {
                let bin = &mut copies[(rank - min_rank) as usize][copy];
                *bin = bin.add_term(term);
            }
        };
        rank_chunks.iter().zip(term_chunks).for_each(|(ranks, terms)| add_samples(ranks, terms));
        add_samples(last_ranks, last_terms);
        let (entries, mut len) = (ensure_padded_len(&mut self.entries, bin_count), 0);
        for (index, copies) in copies.iter_mut().enumerate() {
            copies[0] = copies[1..].iter().fold(copies[0], |sum, &copy| sum.add_term(copy));
            entries[len] = Entry::new(min_rank as u32 + index as u32, index * COPIES);
            len += usize::from(copies[0].sample_count() > 0);
        }
        Sequence { entries: &entries[..len], bins: Some(bins) }
    }

    /// Fills `output` with the entries of the loaded ranks, stably sorted.
    #[inline(always)]
    pub fn sort_entries<S: Simd>(&mut self, simd: S, output: &mut [Entry]) {
        let (ranks, range) = (&self.ranks[..], self.range);
        if output.len() > MAX_COMPARISON_SORT_SAMPLES || range.min == range.max {
            return self.sort_by_radix(range, output);
        }
        for offset in (0..output.len()).step_by(lane_count::<S>()) {
            let (keys, positions) = (load_i32(simd, ranks, offset), make_lane_indices(simd) + offset as i32);
            let (mut destinations, one, zero) = (splat(simd, 0), splat(simd, 1), splat(simd, 0));
            for (position, &rank) in (0..).zip(&ranks[..output.len()]) {
                let limits = keys + positions.simd_gt(position).select(one, zero);
                destinations += limits.simd_gt(rank).select(one, zero);
            }
            for (position, &destination) in (offset..output.len()).zip(destinations.as_slice()) {
                output[destination as usize] = Entry::new(ranks[position] as u32, position);
            }
        }
    }

    #[inline(never)]
    fn sort_by_radix(&mut self, range: KeyRange, output: &mut [Entry]) {
        let (len, key_bits) = (output.len(), 32 - (range.max - range.min).leading_zeros());
        let entries = self.ranks[..len].iter().enumerate().map(|(position, &rank)| Entry::new(rank as u32, position));
        if key_bits == 0 {
            return output.iter_mut().zip(entries).for_each(|(target, entry)| *target = entry);
        }
        let pass_count = key_bits.div_ceil((len.ilog2() + 1).min(MAX_DIGIT_BITS));
        let digit_bits = key_bits.div_ceil(pass_count);
        let offsets = &mut ensure_padded_len(&mut self.offsets, 1 << digit_bits)[..1 << digit_bits];
        let buffer = &mut ensure_padded_len(&mut self.buffer, len)[..len];
        let (mut target, mut source) = if pass_count % 2 == 1 { (output, buffer) } else { (buffer, output) };
        scatter_by_digit(entries, range.min as u32, 0, offsets, target);
        for pass in 1..pass_count {
            std::mem::swap(&mut source, &mut target);
            scatter_by_digit(source.iter().copied(), range.min as u32, pass * digit_bits, offsets, target);
        }
    }
}

/// One pass of a radix sort. The length of `offsets` is a power of two.
#[inline(always)]
fn scatter_by_digit(
    entries: impl Iterator<Item = Entry> + Clone,
    min_key: u32,
    shift: u32,
    offsets: &mut [u32],
    output: &mut [Entry],
) {
    let mask = offsets.len() - 1;
    let get_digit = |entry: Entry| ((entry.get_key() - min_key) >> shift) as usize & mask;
    offsets.fill(0);
    entries.clone().for_each(|entry| offsets[get_digit(entry)] += 1);
    compute_exclusive_prefix_sum(offsets);
    for entry in entries {
        let offset = &mut offsets[get_digit(entry)];
        output[*offset as usize] = entry;
        *offset += 1;
    }
}
