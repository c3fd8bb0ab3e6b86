//! Evaluating every threshold inside one bin of one node.

use super::candidate::{BestSplit, NewtonCandidate, PendingBin, SplitPosition};
use super::excursion::Excursion;
use super::gain_bound::{DEVIATION_ERROR, GainBound};
use crate::criterion::{GradientPair, GradientSums, GridInteger, NewtonNode};
use crate::data::{BinnedDataset, SortedRow, WORD_ROWS};
use crate::simd::{Simd, ensure_padded_len, simd};

/// The rows that one bound accepts or rejects together.
const GROUP_ROWS: usize = 16;

#[derive(Clone, Copy)]
pub(crate) struct RefinementInput<'a, T> {
    pub dataset: &'a BinnedDataset<'a>,
    pub gradients: &'a [GradientPair<T>],
    /// A bit for each row, set if the node trains on it.
    pub row_bitmap: &'a [u64],
    pub node: &'a NewtonNode,
    pub bound: &'a GainBound,
    pub direction: i8,
}

/// One thread's buffers.
#[derive(Default)]
pub(crate) struct BinRefiner<T> {
    /// The indices, into the bin's sorted rows, of the node's training rows; and their gradients.
    indices: Vec<u32>,
    pairs: Vec<GradientPair<T>>,
}

impl<T: GridInteger> BinRefiner<T> {
    #[simd]
    pub fn refine_bin<S: Simd>(
        &mut self,
        _: S,
        input: RefinementInput<T>,
        pending: &PendingBin,
        best: &mut BestSplit,
    ) -> Excursion {
        let rows = input.dataset.features[pending.feature as usize].get_sorted_rows(pending.bin as usize);
        let (len, bound, node) = (pending.sums.row_count as usize, input.bound, input.node);
        self.load_rows(input, rows, len);
        let (mut left, mut min_ratio) = (pending.left, bound.convert_to_ratio(best.min_gain));
        let mut lower_edge = bound.describe_sums(left, node);
        let ratio = pending.sums.gradient as f64 / pending.sums.hessian as f64;
        let (mut prefix_sum, mut excursion) = (0.0, 0.0);
        let groups = self.pairs[..len.next_multiple_of(GROUP_ROWS)].as_chunks::<GROUP_ROWS>().0;
        for (pairs, start) in groups.iter().zip((0..).step_by(GROUP_ROWS)) {
            let (mut totals, mut magnitudes) = ([T::zero(); 8], [T::zero(); 8]);
            for values in pairs.as_flattened().as_chunks::<8>().0 {
                totals = std::array::from_fn(|lane| totals[lane] + values[lane]);
                magnitudes = std::array::from_fn(|lane| magnitudes[lane] + values[lane].abs());
            }
            let sum_lanes = |lanes: [T; 8], first: usize| -> i64 {
                (lanes[first] + lanes[first + 2] + lanes[first + 4] + lanes[first + 6]).into()
            };
            let (gradient, hessian, magnitude) = (sum_lanes(totals, 0), sum_lanes(totals, 1), sum_lanes(magnitudes, 0));
            let sums = GradientSums { gradient, hessian, row_count: GROUP_ROWS as u32 };
            let upper_edge = bound.describe_sums(left + sums, node);
            let width = bound.compute_width(magnitude as f32, hessian as f32);
            let deviation = ((lower_edge[0] + upper_edge[0]).abs() + width) * 0.5 + DEVIATION_ERROR;
            let min_product = if lower_edge[1] < upper_edge[1] { lower_edge[1] } else { upper_edge[1] };
            if deviation * deviation >= min_ratio * min_product {
                let mut left = left;
                for (index, &[gradient, hessian]) in (start..len - 1).zip(pairs) {
                    left = left + GradientSums { gradient: gradient.into(), hessian: hessian.into(), row_count: 1 };
                    let [deviation, product] = bound.describe_sums(left, node);
                    if (deviation.abs() + DEVIATION_ERROR).powi(2) >= min_ratio * product {
                        let adjacent_rows = &rows[self.indices[index] as usize..=self.indices[index + 1] as usize];
                        evaluate_threshold(input, pending, left, adjacent_rows, best);
                        min_ratio = bound.convert_to_ratio(best.min_gain);
                    }
                }
            }
            let centered_sum = gradient as f64 - ratio * hessian as f64;
            let extreme =
                (prefix_sum + centered_sum / 2.0).abs() + (magnitude as f64 + ratio.abs() * hessian as f64) / 2.0;
            excursion = if extreme > excursion { extreme } else { excursion };
            (left, lower_edge, prefix_sum) = (left + sums, upper_edge, prefix_sum + centered_sum);
        }
        Excursion { bound: excursion, ratio, magnitude: pending.magnitude, hessian: pending.sums.hessian }
    }

    /// Loads the node's `len` training rows in the bin, followed by a group of zeros.
    #[inline(always)]
    fn load_rows(&mut self, input: RefinementInput<T>, rows: &[SortedRow], len: usize) {
        assert!(input.dataset.row_count <= input.gradients.len().min(input.row_bitmap.len() * WORD_ROWS));
        let indices = &mut ensure_padded_len(&mut self.indices, rows.len())[..rows.len()];
        let mut reached_count = 0;
        for (entry, index) in rows.iter().zip(0..) {
            // SAFETY: `reached_count <= index`, and the dataset lists only rows below its `row_count`.
            let word = unsafe {
                *indices.get_unchecked_mut(reached_count) = index;
                *input.row_bitmap.get_unchecked(entry.get_row() / WORD_ROWS)
            };
            reached_count += (word >> (entry.get_row() % WORD_ROWS) & 1) as usize;
        }
        let pairs = ensure_padded_len(&mut self.pairs, reached_count);
        for (pair, &index) in pairs.iter_mut().zip(&indices[..reached_count]) {
            // SAFETY: the loop above wrote indices of `rows`.
            *pair = unsafe { *input.gradients.get_unchecked(rows.get_unchecked(index as usize).get_row()) };
        }
        pairs[len..len + GROUP_ROWS].fill([T::zero(); 2]);
    }
}

/// `rows` runs from the last row of the node that goes left to the first that goes right.
#[inline(always)]
fn evaluate_threshold<T>(
    input: RefinementInput<T>,
    pending: &PendingBin,
    left: GradientSums,
    rows: &[SortedRow],
    best: &mut BestSplit,
) {
    if rows[1..].iter().any(|entry| entry.has_new_value())
        && let Some(gain) = input.node.compute_gain(left, input.direction)
    {
        let (lower_row, upper_row) = (rows[0].get_row() as u32, rows[rows.len() - 1].get_row() as u32);
        let (PendingBin { feature, has_missing_left, .. }, position) =
            (*pending, SplitPosition::Inside { lower_row, upper_row });
        best.insert_candidate(NewtonCandidate { gain, feature, has_missing_left, left, position });
    }
}
