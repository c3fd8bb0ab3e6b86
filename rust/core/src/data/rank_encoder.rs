//! Dense ranking of one column, so that the split search works on small integers.

use super::column_stats::ColumnStats;
use super::limits::MAX_CATEGORIES;
use super::ranked_column::{MISSING_RANK, RankedColumn};
use super::sort_key::{encode_sort_key, to_ordered_bits};
use crate::Result;
use crate::error::check_parameter;
use crate::memory::{try_new_zeroed, try_with_capacity};
use crate::parallel::ExecutionContext;
use crate::simd::{ROUNDING_MAGIC, Simd, dispatch, simd};
use crate::sum::compute_exclusive_prefix_sum;

/// Below this many values, a comparison sort is faster than a radix sort.
const MIN_RADIX_SORT_LEN: usize = 600;

/// Two scratch buffers of eight bytes per row, reused across columns.
#[derive(Default)]
pub(super) struct RankEncoder {
    /// The entries being sorted, or a lookup table by value.
    entries: Vec<u64>,
    /// The radix sort's second buffer, and then the ranks.
    scratch: Vec<u64>,
}

/// The ranks of a column's values.
#[derive(Clone, Copy)]
pub(super) enum Ranks<'a> {
    ByIndex(&'a [u32]),
    /// A rank in the upper half, and its index in the lower. Ascending, except that missing values are last.
    Sorted(&'a [u64]),
}

impl Ranks<'_> {
    /// Calls `visit` with each index and its rank.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize, usize)) {
        match self {
            Self::ByIndex(ranks) => ranks.iter().enumerate().for_each(|(index, &rank)| visit(index, rank as usize)),
            Self::Sorted(entries) => {
                entries.iter().for_each(|&entry| visit(entry as u32 as usize, (entry >> 32) as usize))
            }
        }
    }
}

fn view_as_u32(words: &mut Vec<u64>, len: usize) -> &mut [u32] {
    words.resize(words.len().max(len.div_ceil(2)), 0);
    &mut bytemuck::cast_slice_mut(words)[..len]
}

impl RankEncoder {
    /// Also returns the maximum rank, and the buffer that the ranks do not occupy. It has capacity for an element per rank.
    pub fn compute_ranks(
        &mut self,
        values: &[f64],
        stats: &ColumnStats,
        is_categorical: bool,
        context: &ExecutionContext,
    ) -> Result<(Ranks<'_>, u32, &mut Vec<u64>)> {
        let ColumnStats { min, max, is_integer, .. } = *stats;
        for buffer in [&mut self.entries, &mut self.scratch] {
            if buffer.capacity() <= values.len() {
                *buffer = try_with_capacity(values.len() + 1)?;
            }
        }
        let is_counted = is_integer && max - min <= 2.0 * values.len() as f64;
        let max_rank = if is_counted {
            dispatch!(context.isa.0, simd => self.rank_by_counting(simd, values, min, max))
        } else {
            self.rank_by_radix_sort(values, stats, context)?
        };
        let is_valid = !is_categorical || max_rank == 0 || (is_integer && min >= 0.0 && max < MAX_CATEGORIES as f64);
        check_parameter(is_valid, "a category code", "an integer in [0, 2^24)", max)?;
        Ok(if is_counted {
            (Ranks::ByIndex(view_as_u32(&mut self.scratch, values.len())), max_rank, &mut self.entries)
        } else {
            (Ranks::Sorted(&self.entries), max_rank, &mut self.scratch)
        })
    }

    pub fn encode_column(
        &mut self,
        values: &[f64],
        stats: &ColumnStats,
        is_categorical: bool,
        context: &ExecutionContext,
    ) -> Result<RankedColumn> {
        let (ranks, max_rank, _) = self.compute_ranks(values, stats, is_categorical, context)?;
        if let Ranks::Sorted(_) = ranks {
            let ranks = view_as_u32(&mut self.scratch, values.len());
            self.entries.iter().for_each(|&entry| ranks[entry as u32 as usize] = (entry >> 32) as u32);
        }
        let ranks = &*view_as_u32(&mut self.scratch, values.len());
        if !is_categorical {
            return RankedColumn::new(ranks, max_rank, None);
        }
        let mut rank_to_category = try_new_zeroed(max_rank as usize)?;
        for (&rank, &value) in ranks.iter().zip(values).filter(|(rank, _)| **rank > 0) {
            rank_to_category[rank as usize - 1] = value as u32;
        }
        RankedColumn::new(ranks, max_rank, Some(rank_to_category.into_boxed_slice()))
    }

    /// For integers in a short range. Returns the maximum rank.
    #[simd]
    fn rank_by_counting<S: Simd>(&mut self, _: S, values: &[f64], min: f64, max: f64) -> u32 {
        let ranks = view_as_u32(&mut self.scratch, values.len());
        for (offset, &value) in ranks.iter_mut().zip(values) {
            *offset = if value.is_nan() { 0 } else { (value - min + 1.0 + ROUNDING_MAGIC).to_bits() as u32 };
        }
        // Both `min` and `max` occur, so the offsets of two consecutive integers are their ranks.
        if max - min <= 1.0 {
            return (max - min) as u32 + 1;
        }
        self.entries.clear();
        let lookup_table = view_as_u32(&mut self.entries, (max - min) as usize + 2);
        ranks.iter().for_each(|&offset| lookup_table[offset as usize] = 1);
        lookup_table[0] = 1;
        let max_rank = compute_exclusive_prefix_sum(lookup_table) - 1;
        ranks.iter_mut().for_each(|rank| *rank = lookup_table[*rank as usize]);
        max_rank
    }

    /// Sorts by the 32 leading bits in which values differ, and then the rare runs that are equal in those.
    /// Returns the maximum rank.
    fn rank_by_radix_sort(&mut self, values: &[f64], stats: &ColumnStats, context: &ExecutionContext) -> Result<u32> {
        let (min_key, max_key) = (encode_sort_key(stats.min), encode_sort_key(stats.max));
        let shift = 32u32.saturating_sub((max_key - min_key).leading_zeros());
        let non_missing = values.iter().enumerate().filter(|(_, value)| !value.is_nan());
        self.entries.clear();
        self.entries.extend(
            non_missing.map(|(index, &value)| (to_ordered_bits(value) - min_key) >> shift << 32 | index as u64),
        );
        self.sort_by_upper_half(context)?;
        let get_full_key = |entry: u64| to_ordered_bits(values[entry as u32 as usize]);
        let mut rank = 0;
        for run in self.entries.chunk_by_mut(|first, second| first >> 32 == second >> 32) {
            if let [entry] = run {
                rank += 1;
                *entry = u64::from(rank) << 32 | u64::from(*entry as u32);
                continue;
            }
            run.sort_unstable_by_key(|&entry| get_full_key(entry));
            let mut previous_key = 0;
            for entry in run {
                rank += u32::from(get_full_key(*entry) != previous_key);
                previous_key = get_full_key(*entry);
                *entry = u64::from(rank) << 32 | u64::from(*entry as u32);
            }
        }
        if stats.has_missing {
            let missing_indices = (0..values.len()).filter(|&index| values[index].is_nan());
            self.entries.extend(missing_indices.map(|index| (MISSING_RANK as u64) << 32 | index as u64));
        }
        Ok(rank)
    }

    fn sort_by_upper_half(&mut self, context: &ExecutionContext) -> Result<()> {
        if self.entries.len() < MIN_RADIX_SORT_LEN {
            self.entries.sort_unstable();
            return Ok(());
        }
        let get_digit = |entry: u64, pass: usize| (entry >> (32 + 11 * pass)) as usize & 0x7FF;
        let mut offsets = [[0u32; 0x800]; 3];
        for &entry in &self.entries {
            (0..3).for_each(|pass| offsets[pass][get_digit(entry, pass)] += 1);
        }
        self.scratch.resize(self.entries.len(), 0);
        for (pass, offsets) in offsets.iter_mut().enumerate() {
            context.check_interrupt()?;
            compute_exclusive_prefix_sum(offsets);
            let output = &mut self.scratch[..];
            for &entry in &self.entries {
                let offset = &mut offsets[get_digit(entry, pass)];
                output[*offset as usize] = entry;
                *offset += 1;
            }
            std::mem::swap(&mut self.entries, &mut self.scratch);
        }
        Ok(())
    }
}

#[test]
fn a_rank_counts_the_distinct_values_up_to_it() {
    let mut random = crate::random::JavaRandom::new(1);
    let transforms: [fn(u32) -> f64; 4] = [
        |number| f64::from(number % 2),
        |number| f64::from(number) - 150.0,
        |number| f64::from(number) * -0.37,
        |number| if number == 1 { f64::MIN } else { 1.0 + f64::from(number) * f64::EPSILON },
    ];
    for (transform, row_count) in transforms.into_iter().flat_map(|transform| [(transform, 40), (transform, 2000)]) {
        let draw_value = |_| Some(random.next_below(400)).filter(|number| number % 50 != 0).map_or(f64::NAN, transform);
        let values: Vec<f64> = (0..row_count).map(draw_value).collect();
        let mut distinct: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        let (mut encoder, context) = (RankEncoder::default(), ExecutionContext::new(1));
        encoder.encode_column(&values, &ColumnStats::new(&values, 0, context.isa).unwrap(), false, &context).unwrap();
        let expected = values.iter().map(|value| distinct.partition_point(|other| other <= value) as u32);
        assert!(view_as_u32(&mut encoder.scratch, row_count).iter().copied().eq(expected));
    }
}
