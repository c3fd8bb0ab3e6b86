//! The scan of a histogram's numerical features: the best edge, and the bins that may contain a better split.

use num_traits::AsPrimitive;

use super::candidate::{BestSplit, NewtonCandidate, PendingBin, SplitPosition};
use super::gain_bound::{DEVIATION_ERROR, GainBound};
use super::histogram::Histogram;
use super::layout::{EDGE_SLOT, REFINABLE_SLOT, ShardLayout};
use crate::criterion::{GridInteger, NewtonNode};
use crate::memory::reserve_or_unwind;
use crate::simd::{
    Floats, Select, Simd, SimdBase, SimdMask, ensure_padded_len, lane_count, load, load_i32, make_lane_indices, simd,
    splat, splat_f32, store,
};

/// The slots whose intermediate values stay in the L1 cache. A multiple of every vector length.
const BLOCK_SLOTS: usize = 256;

#[derive(Clone, Copy)]
pub(super) struct ScanInput<'a, T> {
    pub layout: &'a ShardLayout,
    pub histogram: &'a Histogram<T>,
    pub node: &'a NewtonNode,
    pub bound: &'a GainBound,
    /// The layout's, but with the sequences that the node does not evaluate skipped.
    pub slot_kinds: &'a [i32],
    /// By feature; or empty.
    pub monotonic_cst: &'a [i8],
}

#[derive(Default)]
pub(super) struct HistogramScanner {
    /// By slot, the upper bounds on the ratio at its edge, and inside its bin. Negative if there is no such split.
    edge_ratios: Vec<f32>,
    bin_ratios: Vec<f32>,
    block: Option<Box<SlotBlock>>,
}

/// Element `i + 1` describes the block's slot `i`, and element 0 the slot before the block.
struct SlotBlock {
    deviations: [f32; BLOCK_SLOTS + 1],
    products: [f32; BLOCK_SLOTS + 1],
    widths: [f32; BLOCK_SLOTS + 1],
    counts: [i32; BLOCK_SLOTS + 1],
}

impl HistogramScanner {
    #[simd]
    pub fn scan_histogram<S: Simd, T: GridInteger>(
        &mut self,
        simd: S,
        input: ScanInput<T>,
        best: &mut BestSplit,
        pending_bins: &mut Vec<PendingBin>,
    ) {
        let slot_count = input.layout.slot_features.len();
        // Starting with the most promising edge lets the threshold reject nearly all others.
        if let Some(slot) = self.compute_ratios(simd, input, slot_count) {
            input.evaluate_edge(slot, best);
        }
        let mut min_ratio = input.bound.convert_to_ratio(best.min_gain);
        for offset in (1..slot_count).step_by(lane_count::<S>()) {
            let ratios = load::<S, Floats<S>>(simd, &self.edge_ratios, offset).max(load::<S, Floats<S>>(
                simd,
                &self.bin_ratios,
                offset,
            ));
            let mut lanes = ratios.simd_ge(min_ratio).to_bitmask();
            while lanes != 0 {
                let slot = offset + lanes.trailing_zeros() as usize;
                lanes &= lanes - 1;
                if self.edge_ratios[slot] >= min_ratio {
                    input.evaluate_edge(slot, best);
                    min_ratio = input.bound.convert_to_ratio(best.min_gain);
                }
                if self.bin_ratios[slot] >= min_ratio {
                    reserve_or_unwind(pending_bins, 1);
                    pending_bins.push(input.make_pending_bin(slot, self.bin_ratios[slot]));
                }
            }
        }
    }

    /// Returns the slot with the largest edge ratio. Slot 0 has no split.
    #[inline(always)]
    fn compute_ratios<S: Simd, T: GridInteger>(
        &mut self,
        simd: S,
        input: ScanInput<T>,
        slot_count: usize,
    ) -> Option<usize> {
        let edge_ratios = ensure_padded_len(&mut self.edge_ratios, slot_count);
        let bin_ratios = ensure_padded_len(&mut self.bin_ratios, slot_count);
        let block = &mut **self.block.get_or_insert_with(|| {
            Box::new(SlotBlock { deviations: [0.0; _], products: [0.0; _], widths: [0.0; _], counts: [0; _] })
        });
        let min_count = input.node.criterion.min_samples_leaf as i32;
        let (max_count, none) = (input.node.sums.row_count as i32 - min_count, splat_f32(simd, -1.0));
        let (mut max_ratios, mut max_slots) = (none, splat(simd, 0));
        for start in (1..slot_count).step_by(BLOCK_SLOTS) {
            let len = (slot_count - start).next_multiple_of(lane_count::<S>()).min(BLOCK_SLOTS);
            block.load_slots(input, start - 1, len + 1);
            let kinds = &input.slot_kinds[start..start + len];
            let (edge_ratios, bin_ratios) = (&mut edge_ratios[start..start + len], &mut bin_ratios[start..start + len]);
            for offset in (0..len).step_by(lane_count::<S>()) {
                let load_pair =
                    |array: &[f32]| -> [Floats<S>; 2] { [load(simd, array, offset), load(simd, array, offset + 1)] };
                let ([previous_deviation, deviation], [previous_product, product]) =
                    (load_pair(&block.deviations), load_pair(&block.products));
                let [previous_width, width] = load_pair(&block.widths);
                let (previous_count, count) =
                    (load_i32(simd, &block.counts, offset), load_i32(simd, &block.counts, offset + 1));
                let (kind, bin_count) = (load_i32(simd, kinds, offset), count - previous_count);

                let edge_deviation = deviation.abs() + DEVIATION_ERROR;
                let is_edge = kind.simd_gt(EDGE_SLOT - 1)
                    & bin_count.simd_gt(0)
                    & count.simd_gt(min_count - 1)
                    & count.simd_lt(max_count + 1);
                let edge_ratio = is_edge.select(edge_deviation * edge_deviation / product, none);
                let is_larger = edge_ratio.simd_gt(max_ratios);
                max_ratios = is_larger.select(edge_ratio, max_ratios);
                max_slots = is_larger.select(make_lane_indices(simd) + (start + offset) as i32, max_slots);
                store(edge_ratio, edge_ratios, offset);

                let bin_deviation =
                    ((deviation + previous_deviation).abs() + (width - previous_width)) * 0.5 + DEVIATION_ERROR;
                let has_splits = kind.simd_eq(REFINABLE_SLOT)
                    & bin_count.simd_gt(1)
                    & count.simd_gt(min_count)
                    & previous_count.simd_lt(max_count);
                store(
                    has_splits.select(bin_deviation * bin_deviation / product.min(previous_product), none),
                    bin_ratios,
                    offset,
                );
            }
        }
        let max_ratio = max_ratios.reduce_max();
        (max_ratio >= 0.0)
            .then(|| max_slots[max_ratios.simd_eq(max_ratio).to_bitmask().trailing_zeros() as usize] as usize)
    }
}

impl SlotBlock {
    #[inline(always)]
    fn load_slots<T: GridInteger>(&mut self, input: ScanInput<T>, start: usize, len: usize) {
        let (len, bound, total_hessian) = (len.min(BLOCK_SLOTS + 1), *input.bound, input.histogram.total.0[2]);
        let [gradients, magnitudes, hessians, counts] = input.histogram.get_arrays();
        let (gradients, magnitudes) = (&gradients[start..start + len], &magnitudes[start..start + len]);
        let (hessians, counts) = (&hessians[start..start + len], &counts[start..start + len]);
        for index in 0..len {
            let (left_hessian, right_hessian) =
                (hessians[index].as_(), total_hessian.wrapping_sub(&hessians[index]).as_());
            [self.deviations[index], self.products[index]] =
                bound.describe_split(gradients[index].as_(), left_hessian, right_hessian);
            self.widths[index] = bound.compute_width(magnitudes[index].as_(), left_hessian);
            self.counts[index] = AsPrimitive::<i32>::as_(counts[index]);
        }
    }
}

struct SlotLocation {
    feature: u32,
    bin: usize,
    bin_count: usize,
    has_missing_left: bool,
}

impl<T: GridInteger> ScanInput<'_, T> {
    #[inline(always)]
    fn locate_slot(&self, slot: usize) -> SlotLocation {
        let layout = &self.layout.features[self.layout.slot_features[slot] as usize];
        let (index, bin_count) = (slot - layout.first_slot, layout.bin_count);
        let has_missing_left = index >= bin_count;
        SlotLocation {
            feature: layout.feature,
            bin: index - usize::from(has_missing_left) * bin_count,
            bin_count,
            has_missing_left,
        }
    }

    fn evaluate_edge(&self, slot: usize, best: &mut BestSplit) {
        let SlotLocation { feature, bin, bin_count, has_missing_left } = self.locate_slot(slot);
        let (left, counts) = (self.histogram.get_sums(slot), self.histogram.get_arrays()[3]);
        let next_offset = (1..bin_count - bin).find(|offset| counts[slot + offset] != counts[slot]);
        let (position, direction) = match next_offset {
            Some(offset) => (
                SplitPosition::Edge { lower_bin: bin as u32, upper_bin: (bin + offset) as u32 },
                self.monotonic_cst.get(feature as usize).copied().unwrap_or(0),
            ),
            None => (SplitPosition::IsMissing, 0),
        };
        if let Some(gain) = self.node.compute_gain(left, direction) {
            best.insert_candidate(NewtonCandidate { gain, feature, has_missing_left, left, position });
        }
    }

    #[inline(always)]
    fn make_pending_bin(&self, slot: usize, ratio: f32) -> PendingBin {
        let SlotLocation { feature, bin, has_missing_left, .. } = self.locate_slot(slot);
        let (max_gain, left) = (self.bound.convert_to_gain(ratio), self.histogram.get_sums(slot - 1));
        let (sums, magnitudes) = (self.histogram.get_sums(slot) - left, self.histogram.get_arrays()[1]);
        let magnitude = (magnitudes[slot] - magnitudes[slot - 1]).into();
        PendingBin { max_gain, feature, bin: bin as u32, has_missing_left, left, sums, magnitude }
    }
}
