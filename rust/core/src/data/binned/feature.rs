//! One feature's bins.

use std::ops::Range;

use crate::Result;
use crate::data::column_stats::ColumnStats;
use crate::data::rank_encoder::RankEncoder;
use crate::memory::{try_collect, try_new_zeroed, try_reserve, try_resize};
use crate::parallel::ExecutionContext;

/// Every feature has this bin, even if it is empty.
pub(crate) const MISSING_BIN: usize = 0;
/// The rows in one word of a bitmap. A feature's codes are padded to a multiple of this.
pub(crate) const WORD_ROWS: usize = 64;
/// The number of distinct codes of one byte.
pub(super) const MAX_BYTE_BINS: usize = 256;
/// Three codes of this many bits fit four bytes. The cells of more bins would overflow the L2 cache.
pub(crate) const WIDE_CODE_BITS: usize = 10;
pub(super) const MAX_WIDE_BINS: usize = 1 << WIDE_CODE_BITS;

/// A row index, and in the top bit whether its value is greater than that of the previous row.
#[derive(Debug, Clone, Copy, bytemuck::Zeroable)]
#[repr(transparent)]
pub(crate) struct SortedRow(u32);

impl SortedRow {
    #[inline(always)]
    pub fn get_row(self) -> usize {
        (self.0 & (u32::MAX >> 1)) as usize
    }

    #[inline(always)]
    pub fn has_new_value(self) -> bool {
        self.0 >> 31 == 1
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Bin {
    /// NaN for the missing bin. A category's value is its code.
    pub min_value: f64,
    pub row_count: u32,
    pub has_several_values: bool,
    /// The bin's range in `sorted_rows`.
    range: Range<u32>,
}

/// How a histogram finds each row's bin.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum BinStorage {
    /// A row's code is its bin. Only the bins with several values list their rows.
    Byte,
    /// Adjacent bins share a code, and the histograms' copy has `WIDE_CODE_BITS` per row. All but the default bin are listed.
    Wide,
    /// There are no codes. All but the default bin are listed.
    #[default]
    Listed,
}

#[derive(Default)]
pub(crate) struct BinnedFeature {
    pub is_categorical: bool,
    pub storage: BinStorage,
    /// The missing bin, and then the others in ascending order.
    pub bins: Vec<Bin>,
    /// By row.
    pub codes: Vec<u8>,
    /// The largest bin with a single value, or else the missing bin.
    pub default_bin: usize,
    sorted_rows: Vec<SortedRow>,
}

impl BinStorage {
    #[inline]
    fn get_code(self, bin: usize, bin_count: usize) -> u8 {
        match self {
            Self::Byte => bin as u8,
            Self::Wide => (bin * MAX_BYTE_BINS / bin_count) as u8,
            Self::Listed => 0,
        }
    }
}

impl BinnedFeature {
    /// Without codes, this is 0 for every bin.
    #[inline]
    pub fn get_code(&self, bin: usize) -> u8 {
        self.storage.get_code(bin, self.bins.len())
    }

    /// Writes each row's bin, unless the storage is [`BinStorage::Byte`].
    pub fn write_bins(&self, output: &mut [u16]) {
        output.fill(self.default_bin as u16);
        for bin in 0..self.bins.len() {
            self.get_sorted_rows(bin).iter().for_each(|entry| output[entry.get_row()] = bin as u16);
        }
    }

    pub fn has_missing(&self) -> bool {
        self.bins[MISSING_BIN].row_count > 0
    }

    pub fn listed_row_count(&self) -> usize {
        self.sorted_rows.len()
    }

    /// In ascending order of value. Empty if the bin's rows are not listed.
    #[inline]
    pub fn get_sorted_rows(&self, bin: usize) -> &[SortedRow] {
        let Range { start, end } = self.bins[bin].range;
        &self.sorted_rows[start as usize..end as usize]
    }

    /// The last bin with a value of at most `threshold`.
    pub fn find_bin(&self, threshold: f64) -> usize {
        self.bins[1..].partition_point(|bin| bin.min_value <= threshold)
    }
}

/// One feature's values.
#[derive(Clone, Copy)]
pub(super) struct ColumnValues<'a> {
    pub feature: usize,
    pub is_categorical: bool,
    pub values: &'a [f64],
    /// For a sparse column, the row of each value but the last. That is a zero, and stands for all other rows.
    pub rows: Option<&'a [u32]>,
}

/// Where the bins end, as cumulative row counts.
pub(super) struct BinGrid {
    row_count: usize,
    boundaries: Vec<u32>,
}

impl BinGrid {
    /// The bins are narrower in the tails, where a bound on the gain inside a bin is loosest. Their width is
    /// proportional to the standard deviation of a split's gradient sum, which equalizes the bounds' errors.
    pub fn new(row_count: usize, bin_count: usize) -> Self {
        let get_fraction =
            |index: usize| (1.0 - libm::cos(std::f64::consts::PI * index as f64 / bin_count as f64)) / 2.0;
        let boundaries = (1..bin_count).map(|index| (get_fraction(index) * row_count as f64) as u32);
        Self { row_count, boundaries: boundaries.chain([u32::MAX]).collect() }
    }
}

/// One thread's buffers.
#[derive(Default)]
pub(super) struct FeatureBinner {
    encoder: RankEncoder,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct RankEntry {
    /// First the number of rows. Then the next index in `sorted_rows`, with the top bit set until it is first used.
    cursor: u32,
    bin: u32,
}

const FIRST_USE: u32 = 1 << 31;

impl FeatureBinner {
    pub fn bin_column(
        &mut self,
        column: ColumnValues,
        grid: &BinGrid,
        context: &ExecutionContext,
    ) -> Result<BinnedFeature> {
        let ColumnValues { feature, is_categorical, values, rows } = column;
        let stats = ColumnStats::new(values, feature, context.isa)?;
        let (ranks, max_rank, buffer) = self.encoder.compute_ranks(values, &stats, is_categorical, context)?;
        buffer.clear();
        try_resize(buffer, max_rank as usize + 1, 0)?;
        let entries: &mut [RankEntry] = bytemuck::cast_slice_mut(buffer);
        let mut last_value_rank = 0;
        ranks.for_each(|index, rank| {
            entries[rank].cursor += 1;
            last_value_rank = if index + 1 == values.len() { rank } else { last_value_rank };
        });
        let zero_rank = rows.map(|_| last_value_rank);
        if let Some(zero_rank) = zero_rank {
            entries[zero_rank].cursor += (grid.row_count - values.len()) as u32;
        }
        let merges_values = !is_categorical && (rows.is_some() || max_rank as usize > grid.boundaries.len());
        let mut bins = assign_bins(entries, merges_values.then_some(grid), zero_rank)?;
        let storage = match bins.len() {
            ..=MAX_BYTE_BINS if rows.is_none() => BinStorage::Byte,
            ..=MAX_WIDE_BINS if rows.is_none() => BinStorage::Wide,
            _ => BinStorage::Listed,
        };
        let single_value_bins = (0..bins.len()).filter(|&bin| !bins[bin].has_several_values);
        let default_bin = match zero_rank {
            Some(rank) => entries[rank].bin as usize,
            None => single_value_bins.max_by_key(|&bin| bins[bin].row_count).unwrap_or(MISSING_BIN),
        };
        let is_listed = |bins: &[Bin], bin: usize| {
            if storage == BinStorage::Byte { bins[bin].has_several_values } else { bin != default_bin }
        };
        let listed_count = assign_ranges(entries, &mut bins, is_listed);

        let mut codes =
            try_new_zeroed(if storage == BinStorage::Listed { 0 } else { values.len().next_multiple_of(WORD_ROWS) })?;
        let bin_codes = try_collect((0..bins.len()).map(|bin| storage.get_code(bin, bins.len())))?;
        // Rows that are not listed go to the extra element.
        let mut sorted_rows: Vec<SortedRow> = try_new_zeroed(listed_count + 1)?;
        let mut value_indices: Vec<u32> = try_new_zeroed(bins.len())?;
        ranks.for_each(|index, rank| {
            let entry = &mut entries[rank];
            value_indices[entry.bin as usize] = index as u32;
            if let Some(code) = codes.get_mut(index) {
                *code = bin_codes[entry.bin as usize];
            }
            if listed_count > 0 {
                let position = entry.cursor & !FIRST_USE;
                sorted_rows[position as usize] = SortedRow(index as u32 | (entry.cursor & FIRST_USE));
                entry.cursor = (position + 1).min(listed_count as u32);
            }
        });
        sorted_rows.pop();
        for (bin, &index) in bins.iter_mut().zip(&value_indices).skip(1) {
            let first_listed = bin.has_several_values.then(|| sorted_rows[bin.range.start as usize].get_row());
            bin.min_value = values[first_listed.unwrap_or(index as usize)];
        }
        if let Some(rows) = rows {
            sorted_rows.iter_mut().for_each(|entry| entry.0 = rows[entry.get_row()] | (entry.0 & FIRST_USE));
        }
        Ok(BinnedFeature { is_categorical, storage, bins, codes, default_bin, sorted_rows })
    }
}

/// Without a `grid`, each rank gets its own bin. So does `zero_rank`.
fn assign_bins(entries: &mut [RankEntry], grid: Option<&BinGrid>, zero_rank: Option<usize>) -> Result<Vec<Bin>> {
    let mut bins = vec![Bin { min_value: f64::NAN, row_count: entries[0].cursor, ..Bin::default() }];
    // Missing values can go to either side, so the others are centered.
    let (mut cumulative_count, mut cell, mut previous_cell) = (entries[0].cursor / 2, 0, usize::MAX);
    for (rank, entry) in entries.iter_mut().enumerate().skip(1) {
        match grid {
            Some(grid) => {
                while cumulative_count + entry.cursor / 2 >= grid.boundaries[cell] {
                    cell += 1;
                }
            }
            None => cell = rank,
        }
        if cell != previous_cell || zero_rank.is_some_and(|zero_rank| (zero_rank..=zero_rank + 1).contains(&rank)) {
            try_reserve(&mut bins, 1)?;
            bins.push(Bin::default());
        }
        entry.bin = bins.len() as u32 - 1;
        let bin = &mut bins[entry.bin as usize];
        bin.has_several_values = bin.row_count > 0;
        bin.row_count += entry.cursor;
        (cumulative_count, previous_cell) = (cumulative_count + entry.cursor, cell);
    }
    bins.shrink_to_fit();
    Ok(bins)
}

/// Sets the bins' ranges and the ranks' cursors, and returns the number of listed rows.
fn assign_ranges(entries: &mut [RankEntry], bins: &mut [Bin], is_listed: impl Fn(&[Bin], usize) -> bool) -> usize {
    let mut listed_count = 0;
    for bin in 0..bins.len() {
        let start = listed_count;
        listed_count += if is_listed(bins, bin) { bins[bin].row_count } else { 0 };
        bins[bin].range = start..listed_count;
    }
    let mut position = 0;
    for entry in entries {
        let row_count = std::mem::replace(&mut entry.cursor, listed_count);
        if !bins[entry.bin as usize].range.is_empty() {
            (entry.cursor, position) = (position | FIRST_USE, position + row_count);
        }
    }
    listed_count as usize
}
