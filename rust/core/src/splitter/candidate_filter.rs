//! The float32 pass over one ordering of a feature: selecting a strategy for each key range, recursively.

use super::branch_and_bound::find_unpruned_bins;
use super::brute_force::{self, SplitKeys};
use super::candidates::CandidateList;
use super::config::SearchStrategy;
use super::constraints::SplitConstraints;
use super::histogram::{BinRange, Histogram};
use super::key_range_buffer::KeyRangeBuffer;
use super::key_range_view::KeyRangeView;
use super::sorted_scan::SortedScanner;
use crate::criterion::{Impurity, QuantizationErrorBound};
use crate::simd::{Simd, SimdBase, SimdMask, lane_count, load_i32, simd};

/// The approximate maximum size of a histogram, which should stay in the L1 cache.
const MAX_HISTOGRAM_ENTRIES: usize = 8192;

/// With more classes, the bounds on a bin's cost are weak, and each vector of splits is slow.
const MIN_SORTED_CLASSES: usize = 64;

/// Called after the candidate list has grown. Returns false to abandon the scan.
pub(super) type ContinueCallback<'a> = &'a mut dyn FnMut(&mut CandidateList) -> bool;

#[derive(Default)]
pub(super) struct CandidateFilter {
    pub candidates: CandidateList,
    pub quantization_bound: Option<QuantizationErrorBound>,
    scratch: RefinementScratch,
    sorted_scanner: SortedScanner,
}

/// The buffers for one level of the recursion.
#[derive(Default)]
struct RefinementScratch {
    histogram: Histogram,
    unpruned_bins: Vec<BinRange>,
    buffer: KeyRangeBuffer,
    next_level: Option<Box<Self>>,
}

/// The state shared by all key ranges of one scan.
struct ScanContext<'a> {
    constraints: &'a SplitConstraints<'a>,
    strategy: SearchStrategy,
    quantization_bound: &'a Option<QuantizationErrorBound>,
    candidates: &'a mut CandidateList,
    should_continue: ContinueCallback<'a>,
}

/// Returns the base-2 logarithm of the histogram's bin width, or `None` for brute force.
#[inline(always)]
fn select_bin_shift<S: Simd>(view: &KeyRangeView, keys: SplitKeys, strategy: SearchStrategy) -> Option<u32> {
    let (sample_count, class_count, span) = (view.len, view.class_count(), view.get_key_span());
    let get_shift = |max_bin_count: usize| (span / max_bin_count).checked_ilog2().map_or(0, |bits| bits + 1);
    match strategy {
        SearchStrategy::Auto => {}
        SearchStrategy::BruteForce => return None,
        SearchStrategy::Histogram => return Some(get_shift(1 << 16)),
        SearchStrategy::BranchAndBound => return Some(get_shift(4)),
    }
    let vector_count = keys.count.div_ceil(lane_count::<S>());
    if vector_count <= 2 {
        return None;
    }
    let bin_count = (sample_count / 3).min(MAX_HISTOGRAM_ENTRIES / class_count).clamp(16, 1024);
    let shift = if span < 2 * bin_count { 0 } else { get_shift(bin_count) };
    // Approximate cycle counts, fitted to measurements.
    let brute_force_cycles = vector_count * (sample_count * 5 / 8 + 3 * class_count);
    let edge_cycles = ((span >> shift) / lane_count::<S>() + 1) * (8 * class_count + 12);
    let histogram_cycles =
        2 * sample_count + 60 + if shift == 0 { edge_cycles } else { 2 * edge_cycles + 300 + 60 * class_count };
    (histogram_cycles < brute_force_cycles).then_some(shift)
}

/// Compares approximate cycle counts with those of a histogram that has a bin for each key.
#[inline(always)]
fn is_sorting_faster(view: &KeyRangeView, keys: SplitKeys) -> bool {
    keys.count * view.class_count() > 40 * view.len
}

/// Returns the number of samples above the minimum key, if they are few enough to scan separately.
#[inline(always)]
fn count_sparse_samples<S: Simd>(simd: S, view: &KeyRangeView, strategy: SearchStrategy) -> Option<usize> {
    let is_cheap = view.len < 32 + 4 * view.class_count() || view.max_key - view.min_key <= lane_count::<S>() as i32;
    if is_cheap || strategy != SearchStrategy::Auto {
        return None;
    }
    // The first vector rules out most features.
    if load_i32(simd, view.keys, 0).simd_eq(view.min_key).to_bitmask().count_ones() as usize <= lane_count::<S>() / 4 {
        return None;
    }
    let count = view.keys[..view.len].iter().map(|&key| u32::from(key > view.min_key)).sum::<u32>() as usize;
    (count <= view.len / 2).then_some(count)
}

impl CandidateFilter {
    /// Adds every split of the view that could win or tie to the candidates. Returns false if it was abandoned.
    #[inline(always)]
    pub fn scan_view<S: Simd, I: Impurity>(
        &mut self,
        simd: S,
        view: &KeyRangeView,
        constraints: &SplitConstraints,
        strategy: SearchStrategy,
        should_continue: ContinueCallback,
    ) -> bool {
        let Self { candidates, quantization_bound, scratch, sorted_scanner } = self;
        let context = ScanContext { constraints, strategy, quantization_bound, candidates, should_continue };
        let keys = SplitKeys::new(view, constraints);
        if view.class_count() >= MIN_SORTED_CLASSES && strategy == SearchStrategy::Auto && is_sorting_faster(view, keys)
        {
            sorted_scanner.scan_splits::<S, I>(simd, view, constraints, context.candidates);
            true
        } else if let Some(count) = count_sparse_samples(simd, view, strategy) {
            scratch.scan_sparse_view::<S, I>(simd, view, count, &mut { context })
        } else if let Some(shift) = select_bin_shift::<S>(view, keys, strategy) {
            scratch.scan_with_histogram::<S, I>(simd, view, shift, &mut { context })
        } else {
            brute_force::scan_splits::<S, I>(simd, view, keys, constraints, context.candidates);
            true
        }
    }
}

impl RefinementScratch {
    /// For a feature that is mostly zeros: scans the split next to them, and then the other `count` samples.
    #[simd]
    #[inline(never)]
    fn scan_sparse_view<S: Simd, I: Impurity>(
        &mut self,
        simd: S,
        view: &KeyRangeView,
        count: usize,
        context: &mut ScanContext,
    ) -> bool {
        let first_split = KeyRangeView { max_key: view.min_key + 1, ..*view };
        brute_force::scan_splits::<S, I>(
            simd,
            &first_split,
            SplitKeys::new(&first_split, context.constraints),
            context.constraints,
            context.candidates,
        );
        let Some(subview) = &self.buffer.select_above_min_key(simd, view, context.constraints, count) else {
            return true;
        };
        context.scan_subview::<S, I>(simd, subview, &mut self.next_level)
    }

    /// Each subview spans at most half of the keys, so the recursion is shallow.
    #[simd]
    #[inline(never)]
    fn scan_with_histogram<S: Simd, I: Impurity>(
        &mut self,
        simd: S,
        view: &KeyRangeView,
        shift: u32,
        context: &mut ScanContext,
    ) -> bool {
        let constraints = context.constraints;
        self.histogram.build_sums(simd, view, constraints, shift);
        self.histogram.scan_edges::<S, I>(simd, view, constraints, context.candidates);
        if let Some(bound) = context.quantization_bound {
            context.candidates.tighten_limit(bound.compute_limit(context.candidates.best_cost));
        }
        if shift == 0 {
            return true;
        }
        let limit = context.candidates.get_limit() - context.candidates.penalty;
        find_unpruned_bins::<S, I>(simd, view, constraints, &self.histogram, limit, &mut self.unpruned_bins);
        for &bins in &self.unpruned_bins {
            let Some(subview) = &self.buffer.select_bins(simd, view, constraints, &self.histogram, bins) else {
                continue;
            };
            if !context.scan_subview::<S, I>(simd, subview, &mut self.next_level) {
                return false;
            }
        }
        true
    }
}

impl ScanContext<'_> {
    /// Returns false if the scan was abandoned.
    #[inline(always)]
    fn scan_subview<S: Simd, I: Impurity>(
        &mut self,
        simd: S,
        view: &KeyRangeView,
        scratch: &mut Option<Box<RefinementScratch>>,
    ) -> bool {
        let keys = SplitKeys::new(view, self.constraints);
        if let Some(shift) = select_bin_shift::<S>(view, keys, self.strategy) {
            if !scratch.get_or_insert_default().scan_with_histogram::<S, I>(simd, view, shift, self) {
                return false;
            }
        } else {
            brute_force::scan_splits::<S, I>(simd, view, keys, self.constraints, self.candidates);
        }
        (self.should_continue)(self.candidates)
    }
}
