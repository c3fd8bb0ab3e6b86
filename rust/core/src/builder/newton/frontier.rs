//! The leaves that may still be split, and the scheduling of their bins' refinement.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::row_partition::RowPartition;
use crate::criterion::{GridInteger, NewtonNode};
use crate::data::BinnedDataset;
use crate::memory::reserve_or_unwind;
use crate::simd::dispatch;
use crate::splitter::{
    BestSplit, BinRefiner, Excursion, ExcursionCache, GainBound, NodeResult, PendingBin, RefinementInput, TreeInput,
};
use crate::team::Team;

/// Fewer listed rows than this are refined faster than another thread can be told about them.
const MIN_REFINED_ROWS_PER_THREAD: usize = 1000;

/// A leaf that may still be split.
pub(super) struct OpenLeaf {
    pub id: u32,
    /// Like `id`, it passes to the larger child; but it is unique within the fit.
    pub chain_id: u64,
    pub node_index: u32,
    /// The index of its bitmap and histograms.
    pub buffer_index: usize,
    pub depth: usize,
    pub seed: i64,
    pub node: NewtonNode,
    pub best: BestSplit,
    pub bound: GainBound,
    /// In ascending order of `max_gain`.
    pub pending_bins: Vec<PendingBin>,
}

impl OpenLeaf {
    pub fn get_gain(&self) -> f64 {
        self.best.candidate.map_or(0.0, |candidate| candidate.gain)
    }
}

/// One thread's state while it refines bins.
#[derive(Default)]
#[repr(align(128))]
struct RefinementState<T> {
    refiner: BinRefiner<T>,
    /// By index into the frontier.
    best_splits: Vec<BestSplit>,
    /// For each of the thread's bins; `None` if it was not refined.
    excursions: Vec<Option<Excursion>>,
}

#[derive(Default)]
pub(super) struct FrontierRefiner<T> {
    states: Vec<RefinementState<T>>,
    excursions: ExcursionCache,
}

impl<T: GridInteger> FrontierRefiner<T> {
    /// Gives a leaf the best split of the shards' `results`, and the bins that may hold a better one.
    pub fn collect_results<'a>(&self, leaf: &mut OpenLeaf, results: impl Iterator<Item = &'a NodeResult> + Clone) {
        let first = results.clone().next().expect("at least one shard");
        (leaf.best, leaf.bound) = (first.best, first.bound);
        results.clone().for_each(|result| leaf.best.merge_candidates(&result.best));
        for result in results {
            reserve_or_unwind(&mut leaf.pending_bins, result.pending_bins.len());
            for bin in result.pending_bins.iter().filter(|bin| bin.max_gain >= leaf.best.min_gain) {
                let max_gain = self.excursions.tighten_gain(leaf.chain_id, bin, &leaf.node, &leaf.bound);
                leaf.pending_bins.extend((max_gain >= leaf.best.min_gain).then_some(PendingBin { max_gain, ..*bin }));
            }
        }
        leaf.pending_bins.sort_unstable_by_key(|bin| bin.max_gain.to_bits());
    }

    /// Refines the bins of `leaves` until none can hold a split as good as the best of all of them.
    pub fn refine_leaves(
        &mut self,
        team: &mut Team,
        input: TreeInput<T>,
        dataset: &BinnedDataset,
        rows: &RowPartition,
        leaves: &mut [OpenLeaf],
    ) {
        let best_gain = leaves.iter().map(OpenLeaf::get_gain).fold(0.0, f64::max);
        let mut bins: Vec<(usize, PendingBin)> = Vec::new();
        for (index, leaf) in leaves.iter_mut().enumerate() {
            while let Some(bin) = leaf.pending_bins.pop_if(|bin| bin.max_gain >= best_gain) {
                bins.push((index, bin));
            }
        }
        if bins.is_empty() {
            return;
        }
        bins.sort_unstable_by_key(|(_, bin)| !bin.max_gain.to_bits());
        let count_rows = |(_, bin): &(usize, PendingBin)| {
            dataset.features[bin.feature as usize].bins[bin.bin as usize].row_count as usize
        };
        let thread_count = (bins.iter().map(count_rows).sum::<usize>() / MIN_REFINED_ROWS_PER_THREAD)
            .clamp(1, team.thread_count().min(bins.len()));
        self.states.resize_with(self.states.len().max(thread_count), RefinementState::default);
        let states = &mut self.states[..thread_count];
        // Gains are positive, so their bits are ordered like their values.
        let (shared_gain, shared_leaves) = (AtomicU64::new(best_gain.to_bits()), &*leaves);
        team.for_each(states.iter_mut().enumerate(), |(thread_index, state)| {
            state.best_splits.clear();
            state.best_splits.extend(shared_leaves.iter().map(|leaf| leaf.best));
            state.excursions.clear();
            state.excursions.resize(bins.len().div_ceil(thread_count), None);
            for (bin_index, &(index, ref bin)) in bins.iter().enumerate().skip(thread_index).step_by(thread_count) {
                if bin.max_gain.to_bits() < shared_gain.load(Relaxed) {
                    break;
                }
                let (OpenLeaf { node, bound, buffer_index, .. }, best) =
                    (&shared_leaves[index], &mut state.best_splits[index]);
                let direction = input.monotonic_cst.get(bin.feature as usize).copied().unwrap_or(0);
                let (gradients, row_bitmap) = (input.gradients, rows.get_bitmap(*buffer_index));
                let refinement = RefinementInput { dataset, gradients, row_bitmap, node, bound, direction };
                let excursion = dispatch!(input.isa.0, simd => state.refiner.refine_bin(simd, refinement, bin, best));
                state.excursions[bin_index / thread_count] = Some(excursion);
                if best.candidate.is_some() && best.min_gain.to_bits() > shared_gain.load(Relaxed) {
                    shared_gain.fetch_max(best.min_gain.to_bits(), Relaxed);
                }
            }
        });
        for state in &*states {
            leaves.iter_mut().zip(&state.best_splits).for_each(|(leaf, best)| leaf.best.merge_candidates(best));
        }
        for (bin_index, (index, bin)) in bins.iter().enumerate().rev() {
            match states[bin_index % thread_count].excursions[bin_index / thread_count] {
                Some(excursion) => self.excursions.insert_excursion(leaves[*index].chain_id, bin, excursion),
                None => leaves[*index].pending_bins.push(*bin),
            }
        }
    }
}
