//! One node's cumulative sums, for the slots of one shard.

use super::accumulator::{Accumulator, Cell};
use super::layout::{FeatureLayout, ShardLayout};
use crate::criterion::{GradientSums, GridInteger};
use crate::memory::reserve_or_unwind;
use crate::simd::{Simd, simd};

#[derive(Default)]
pub(super) struct Histogram<T> {
    /// The four arrays of [`Self::get_arrays`], one after another.
    values: Vec<T>,
    pub total: Cell<T>,
    pub squared_sum: u128,
}

impl<T: GridInteger> Histogram<T> {
    /// By slot, the sums of the gradients, their magnitudes, the Hessians and the rows.
    #[inline(always)]
    pub fn get_arrays(&self) -> [&[T]; 4] {
        let len = self.values.len() / 4;
        std::array::from_fn(|index| &self.values[index * len..][..len])
    }

    #[inline(always)]
    pub fn get_sums(&self, slot: usize) -> GradientSums {
        Cell(self.get_arrays().map(|array| array[slot])).into()
    }

    /// For a numerical feature.
    #[inline(always)]
    pub fn count_missing(&self, feature: &FeatureLayout) -> u32 {
        if feature.has_second_sequence { self.get_sums(feature.first_slot + feature.bin_count).row_count } else { 0 }
    }

    /// Moves the accumulator's sums here, and leaves its cells zero.
    #[simd]
    pub fn take_sums<S: Simd>(&mut self, _: S, accumulator: &mut Accumulator<T>, layout: &ShardLayout) {
        let len = layout.slot_kinds.len();
        if self.values.is_empty() {
            reserve_or_unwind(&mut self.values, 4 * len);
            self.values.resize(4 * len, T::zero());
        }
        (self.total, self.squared_sum) = (accumulator.total, accumulator.squared_sum);
        let (first_half, second_half) = self.values.split_at_mut(2 * len);
        let ((gradients, magnitudes), (hessians, counts)) =
            (first_half.split_at_mut(len), second_half.split_at_mut(len));
        for feature in &layout.features {
            let cells = &mut accumulator.cells[feature.get_cells()];
            if let Some(bin) = feature.derived_bin {
                let mut remainder = self.total;
                cells.iter().for_each(|&cell| remainder.subtract_cell(cell));
                cells[bin] = remainder;
            }
            let missing = if feature.is_categorical { Cell::default() } else { std::mem::take(&mut cells[0]) };
            let slots = feature.get_slots();
            let mut arrays = [&mut *gradients, magnitudes, hessians, counts].map(|array| &mut array[slots.clone()]);
            let [gradients, magnitudes, hessians, counts] = arrays.each_mut().map(|array| &mut array[..cells.len()]);
            let mut sum = Cell::default();
            for (bin, cell) in cells.iter_mut().enumerate() {
                sum.add_cell(std::mem::take(cell));
                [gradients[bin], magnitudes[bin], hessians[bin], counts[bin]] = sum.0;
            }
            if feature.has_second_sequence {
                for (array, missing) in arrays.into_iter().zip(missing.0) {
                    let (first, second) = array.split_at_mut(feature.bin_count);
                    second.iter_mut().zip(first).for_each(|(second, first)| *second = first.wrapping_add(&missing));
                }
            }
        }
    }

    /// Turns a parent's histogram into that of one child, given the other's.
    #[simd]
    pub fn subtract_sibling<S: Simd>(&mut self, _: S, sibling: &Self) {
        self.values.iter_mut().zip(&sibling.values).for_each(|(value, other)| *value = value.wrapping_sub(other));
        self.total.subtract_cell(sibling.total);
        self.squared_sum -= sibling.squared_sum;
    }
}

impl<T: GridInteger> From<Cell<T>> for GradientSums {
    #[inline(always)]
    fn from(Cell([gradient, _, hessian, row_count]): Cell<T>) -> Self {
        Self { gradient: gradient.into(), hessian: hessian.into(), row_count: row_count.into() as u32 }
    }
}
