//! The sequences in which a feature's splits are scanned, if it is categorical or has missing values.

use std::ops::Range;

use super::rank_sequence::Sequence;
use super::sorted_lists::Entry;
use crate::criterion::{FixedPointSum, MAX_ORDERINGS, ResidualStatistics};
use crate::data::MISSING_RANK;
use crate::memory::reserve_or_unwind;
use crate::simd::ensure_padded_len;

/// Means are compared at this resolution of the node's target range, so that rounding errors break no tie.
const MEAN_RESOLUTION: f64 = (1u64 << 32) as f64;

/// The samples of one category, or those with missing values.
pub(super) struct CategoryGroup {
    /// The quantized mean, and then the rank.
    sort_key: u64,
    pub rank: u32,
    /// In the entries that are sorted by rank.
    pub range: Range<usize>,
}

#[derive(Default)]
pub(super) struct Orderings {
    entries: Vec<Entry>,
    /// The groups of the last categorical ordering, in its order.
    pub groups: Vec<CategoryGroup>,
}

pub(super) fn count_category_orderings(node: &ResidualStatistics) -> usize {
    if node.has_class_indicators && node.outputs.len() == 2 { 1 } else { node.outputs.len().min(MAX_ORDERINGS) }
}

/// `entries` are sorted by rank.
#[inline(always)]
pub(super) fn count_missing(entries: &[Entry]) -> usize {
    if entries[0].get_key() == MISSING_RANK as u32 {
        entries.partition_point(|entry| entry.get_key() == MISSING_RANK as u32)
    } else {
        0
    }
}

impl Orderings {
    /// The sequence that was built last.
    #[inline(always)]
    pub fn get_entries(&self, len: usize) -> &[Entry] {
        &self.entries[..len]
    }

    /// `entries` are sorted by rank, so the missing values are first.
    pub fn move_missing_last(&mut self, entries: &[Entry], missing_count: usize) {
        let (missing, present) = entries.split_at(missing_count);
        let (output, missing_key) =
            (ensure_padded_len(&mut self.entries, entries.len()), entries[entries.len() - 1].get_key() + 1);
        output[..present.len()].copy_from_slice(present);
        copy_with_key(missing, missing_key, &mut output[present.len()..]);
    }

    /// Orders the groups of a sequence of ranks by the mean of one output.
    pub fn order_categories(&mut self, node: &ResidualStatistics, output: usize, Sequence { entries, bins }: Sequence) {
        let (statistics, targets) = (&node.outputs[output], node.get_targets(output));
        let (min, max) =
            (statistics.convert_to_residual(statistics.min), statistics.convert_to_residual(statistics.max));
        let scale = if min < max { MEAN_RESOLUTION / (max - min) } else { 0.0 };
        self.groups.clear();
        let mut start = 0;
        for run in entries.chunk_by(|first, second| first.get_key() == second.get_key()) {
            let (sum, weight) = match bins.or(node.get_terms(output)).map(|terms| sum_terms(terms, run)) {
                Some(total) => (total.residual as f64, total.get_weight()),
                None => run.iter().map(|entry| entry.get_position()).fold((0.0, 0.0), |(sum, weight), position| {
                    (
                        sum + node.weights[position] * statistics.convert_to_residual(targets[position]),
                        weight + node.weights[position],
                    )
                }),
            };
            let (quantized_mean, rank) = (((sum / weight - min) * scale + 0.5) as i64 as u64, run[0].get_key());
            reserve_or_unwind(&mut self.groups, 1);
            self.groups.push(CategoryGroup {
                sort_key: quantized_mean << 30 | u64::from(rank),
                rank,
                range: start..start + run.len(),
            });
            start += run.len();
        }
        self.groups.sort_unstable_by_key(|group| group.sort_key);
        let (sequence, mut start) = (ensure_padded_len(&mut self.entries, entries.len()), 0);
        for (group, key) in self.groups.iter().zip(0..) {
            copy_with_key(&entries[group.range.clone()], key, &mut sequence[start..]);
            start += group.range.len();
        }
    }
}

#[inline(always)]
fn sum_terms(terms: &[FixedPointSum], entries: &[Entry]) -> FixedPointSum {
    entries.iter().fold(FixedPointSum::default(), |sum, entry| sum.add_term(terms[entry.get_position()]))
}

#[inline(always)]
fn copy_with_key(entries: &[Entry], key: u32, output: &mut [Entry]) {
    output.iter_mut().zip(entries).for_each(|(target, entry)| *target = Entry::new(key, entry.get_position()));
}
