//! The weighted training targets of a regression tree's leaves, compressed, for quantile prediction.
//!
//! A leaf's record is a [`RecordHeader`] followed by blocks of up to [`BLOCK_SIZE`] entries. A block starts with the
//! byte `count_bits << 3 | (entry_bytes - 1)`. Each entry is `index_delta << count_bits | (weight - 1)`, where the
//! index refers to the target table. If `count_bits` is [`REAL_WEIGHTS`], each entry is an index delta and an `f64`.
//! Unlike varints, entries of equal width are decoded without branches.

use std::sync::Arc;

use crate::Result;
use crate::error::check_limit;
use crate::memory::{try_reserve, try_resize};
use crate::simd::prefetch;
use crate::sum::CompensatedSum;

const BLOCK_SIZE: usize = 32;
const REAL_WEIGHTS: u32 = 31;
const MAX_INTEGER_WEIGHT: f64 = (1u32 << (REAL_WEIGHTS - 1)) as f64;
/// Entries are read and written as words of this size, so the records end in as much padding.
const WORD_BYTES: usize = 8;
const HEADER_BYTES: usize = 20;
const NO_RECORD: u32 = u32::MAX;

/// The in-bag samples of a tree's leaves, as the builder collects them.
///
/// A group is a run of ascending sample indices that reach one leaf. Several groups may reach the same leaf.
#[derive(Default)]
pub(crate) struct LeafSamples {
    pub indices: Vec<i32>,
    /// The positive integer weight of each of `indices`.
    pub counts: Vec<i32>,
    /// For each group, the end of its range in `indices`.
    pub group_ends: Vec<u32>,
}

/// One distinct target of a leaf.
#[derive(Debug, Clone, Copy)]
pub(crate) struct DistributionEntry {
    pub target_index: u32,
    pub weight: f64,
}

/// The targets to which entries refer. Those of one leaf ascend with their indices.
#[derive(Debug)]
pub(crate) enum TargetTable {
    /// The sorted training targets, which all trees of one fit share.
    Shared(Arc<[f64]>),
    /// The concatenated targets of a deserialized tree's leaves.
    Owned(Vec<f64>),
}

impl TargetTable {
    #[inline(always)]
    fn as_slice(&self) -> &[f64] {
        match self {
            Self::Shared(targets) => targets,
            Self::Owned(targets) => targets,
        }
    }
}

#[derive(Default)]
pub(crate) struct DistributionEncoder {
    record_offsets: Vec<u32>,
    records: Vec<u8>,
}

impl DistributionEncoder {
    /// `entries` is not empty, and has ascending indices and positive weights.
    pub fn add_leaf(&mut self, leaf_index: u32, entries: &[DistributionEntry]) -> Result<()> {
        check_limit("bytes of leaf distributions per tree", NO_RECORD as usize - 1, self.records.len())?;
        let offset_count = self.record_offsets.len().max(leaf_index as usize + 1);
        try_resize(&mut self.record_offsets, offset_count, NO_RECORD)?;
        self.record_offsets[leaf_index as usize] = self.records.len() as u32;
        let header = RecordHeader {
            entry_count: entries.len() as u32,
            first_index: entries[0].target_index,
            last_index: entries[entries.len() - 1].target_index,
            total_weight: CompensatedSum::sum_terms(entries.iter().map(|entry| entry.weight)),
        };
        try_reserve(&mut self.records, HEADER_BYTES)?;
        header.append_to(&mut self.records);
        let mut previous_index = header.first_index;
        for block in entries.chunks(BLOCK_SIZE) {
            self.add_block(block, previous_index)?;
            previous_index = block[block.len() - 1].target_index;
        }
        Ok(())
    }

    fn add_block(&mut self, entries: &[DistributionEntry], mut previous_index: u32) -> Result<()> {
        let (mut deltas, mut delta_union, mut count_union, mut is_integer) = ([0; BLOCK_SIZE], 0, 0, true);
        for (delta, entry) in deltas.iter_mut().zip(entries) {
            *delta = entry.target_index - std::mem::replace(&mut previous_index, entry.target_index);
            delta_union |= *delta;
            count_union |= (entry.weight as u32).wrapping_sub(1);
            is_integer &= (f64::from(entry.weight as u32) == entry.weight) & (entry.weight <= MAX_INTEGER_WEIGHT);
        }
        let count_bits = if is_integer { u32::BITS - count_union.leading_zeros() } else { 0 };
        let entry_bytes = (u32::BITS - delta_union.leading_zeros() + count_bits).div_ceil(8).max(1) as usize;
        let records = &mut self.records;
        try_reserve(records, 1 + 2 * WORD_BYTES * entries.len())?;
        records.push((if is_integer { count_bits } else { REAL_WEIGHTS } as u8) << 3 | (entry_bytes - 1) as u8);
        for (&delta, entry) in deltas.iter().zip(entries) {
            let count = if is_integer { entry.weight as u32 - 1 } else { 0 };
            records.extend((u64::from(delta) << count_bits | u64::from(count)).to_le_bytes());
            records.truncate(records.len() - (WORD_BYTES - entry_bytes));
            if !is_integer {
                records.extend(entry.weight.to_le_bytes());
            }
        }
        Ok(())
    }

    pub fn into_distributions(self, targets: TargetTable) -> Result<LeafDistributions> {
        let Self { mut record_offsets, mut records } = self;
        let targets = if records.is_empty() { TargetTable::Owned(Vec::new()) } else { targets };
        try_reserve(&mut records, WORD_BYTES)?;
        records.extend([0; WORD_BYTES]);
        records.shrink_to_fit();
        record_offsets.shrink_to_fit();
        Ok(LeafDistributions { record_offsets, records, targets })
    }
}

/// A leaf without a record holds a single target, which equals its value.
#[derive(Debug)]
pub(crate) struct LeafDistributions {
    /// Indexed by node, up to the last leaf that has a record.
    record_offsets: Vec<u32>,
    records: Vec<u8>,
    targets: TargetTable,
}

impl LeafDistributions {
    pub fn has_records(&self) -> bool {
        !self.record_offsets.is_empty()
    }

    pub fn byte_count(&self) -> usize {
        self.records.len()
    }

    #[inline(always)]
    pub fn get_record_offset(&self, leaf_index: u32) -> Option<u32> {
        self.record_offsets.get(leaf_index as usize).copied().filter(|&offset| offset != NO_RECORD)
    }

    #[inline(always)]
    pub fn prefetch_record(&self, offset: u32) {
        let address = self.records.as_ptr().wrapping_add(offset as usize);
        prefetch(address);
        prefetch(address.wrapping_add(63));
    }

    #[inline(always)]
    pub fn get_record(&self, offset: u32) -> LeafDistribution<'_> {
        let (header, blocks) = self.records[offset as usize..].split_at(HEADER_BYTES);
        LeafDistribution { header: RecordHeader::read_from(header), blocks, targets: self.targets.as_slice() }
    }
}

#[derive(Clone, Copy)]
struct RecordHeader {
    entry_count: u32,
    first_index: u32,
    last_index: u32,
    total_weight: f64,
}

impl RecordHeader {
    fn append_to(self, bytes: &mut Vec<u8>) {
        bytes.extend([self.entry_count, self.first_index, self.last_index].map(u32::to_le_bytes).as_flattened());
        bytes.extend(self.total_weight.to_le_bytes());
    }

    #[inline(always)]
    fn read_from(bytes: &[u8]) -> Self {
        let [entry_count, first_index, last_index] = [0, 4, 8].map(|offset| read_word(bytes, offset) as u32);
        Self { entry_count, first_index, last_index, total_weight: f64::from_bits(read_word(bytes, 12)) }
    }
}

/// The distinct targets of one leaf, with their weights.
#[derive(Clone, Copy)]
pub(crate) struct LeafDistribution<'a> {
    header: RecordHeader,
    blocks: &'a [u8],
    targets: &'a [f64],
}

impl LeafDistribution<'_> {
    #[inline(always)]
    pub fn entry_count(&self) -> usize {
        self.header.entry_count as usize
    }

    #[inline(always)]
    pub fn get_total_weight(&self) -> f64 {
        self.header.total_weight
    }

    #[inline(always)]
    pub fn get_min_target(&self) -> f64 {
        self.targets[self.header.first_index as usize]
    }

    #[inline(always)]
    pub fn get_max_target(&self) -> f64 {
        self.targets[self.header.last_index as usize]
    }

    /// Calls `visit` with each target, in ascending order, and its weight.
    #[inline(always)]
    pub fn for_each_entry(&self, mut visit: impl FnMut(f64, f64)) {
        let (blocks, targets) = (self.blocks, self.targets);
        let (mut offset, mut index, mut remaining_count) = (0, self.header.first_index as usize, self.entry_count());
        while remaining_count > 0 {
            let (count_bits, entry_bytes) = (u32::from(blocks[offset] >> 3), usize::from(blocks[offset] & 7) + 1);
            let (entry_mask, entry_count) = (u64::MAX >> (64 - 8 * entry_bytes), remaining_count.min(BLOCK_SIZE));
            offset += 1;
            remaining_count -= entry_count;
            if count_bits == REAL_WEIGHTS {
                for _ in 0..entry_count {
                    index += (read_word(blocks, offset) & entry_mask) as usize;
                    visit(targets[index], f64::from_bits(read_word(blocks, offset + entry_bytes)));
                    offset += entry_bytes + WORD_BYTES;
                }
            } else {
                for _ in 0..entry_count {
                    let entry = read_word(blocks, offset) & entry_mask;
                    index += (entry >> count_bits) as usize;
                    visit(targets[index], f64::from((entry as i32 & ((1 << count_bits) - 1)) + 1));
                    offset += entry_bytes;
                }
            }
        }
    }
}

#[inline(always)]
fn read_word(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(bytes[offset..offset + WORD_BYTES].try_into().expect("the slice has the length of a word"))
}
