//! Copying the samples of a narrower key range out of a view.

use super::branch_and_bound::SMALL_VIEW_LEN;
use super::constraints::SplitConstraints;
use super::histogram::{BinRange, Histogram};
use super::key_range_view::KeyRangeView;
use crate::criterion::iter_segments;
use crate::data::KeyRange;
use crate::simd::{
    CompressMask, Simd, SimdBase, ensure_padded_len, find_min_max, lane_count, load_i32, make_prefix_mask,
    reserve_padded_len, splat, store,
};

#[derive(Default)]
pub(super) struct KeyRangeBuffer {
    keys: Vec<i32>,
    weights: Vec<i32>,
    /// The view's `class_ends`, followed by its `sums_below`.
    class_data: Vec<i32>,
}

impl KeyRangeBuffer {
    /// Views the samples in `bins`, unless there is no split between them.
    #[inline(always)]
    pub fn select_bins<S: Simd>(
        &mut self,
        simd: S,
        parent: &KeyRangeView,
        constraints: &SplitConstraints,
        histogram: &Histogram,
        bins: BinRange,
    ) -> Option<KeyRangeView<'_>> {
        let (class_count, min) = (parent.class_count(), parent.min_key + ((bins.first as i32) << histogram.shift));
        let max = parent.max_key.min(parent.min_key + ((bins.last as i32 + 1) << histogram.shift) - 1);
        let max_len = if constraints.node.real_weights.is_some() {
            parent.keys[..parent.len].iter().filter(|key| (min..=max).contains(key)).count()
        } else {
            // Every sample's weight is at least 1.
            parent.len.min(histogram.sum_weights::<S>(class_count, bins))
        };
        let range = KeyRange { min, max };
        if max_len > SMALL_VIEW_LEN.max(parent.len / 4) && has_single_key(parent, range) {
            return None;
        }
        let len = self.copy_samples(simd, parent, range, max_len);
        let sums_below = &mut self.class_data[class_count..=2 * class_count];
        sums_below[class_count] = 0;
        let channel_count = class_count + usize::from(constraints.needs_sample_counts());
        for (channel, sum) in sums_below[..channel_count].iter_mut().enumerate() {
            *sum = histogram.get_bins::<S>(bins.first).load_exclusive_sums(simd, channel)[0];
        }
        // Sparse ranks can leave most of a wide range empty.
        let (min, max) = if histogram.shift > 8 { find_min_max(simd, &self.keys, len) } else { (min, max) };
        self.get_view(len, class_count, KeyRange { min, max })
    }

    /// Views the `count` samples of an entire node that are above its minimum key, unless there is no split between them.
    #[inline(always)]
    pub fn select_above_min_key<S: Simd>(
        &mut self,
        simd: S,
        parent: &KeyRangeView,
        constraints: &SplitConstraints,
        count: usize,
    ) -> Option<KeyRangeView<'_>> {
        let len = self.copy_samples(simd, parent, KeyRange { min: parent.min_key + 1, max: parent.max_key }, count);
        let class_count = parent.class_count();
        let (class_ends, sums_below) = self.class_data.split_at_mut(class_count);
        for ((range, sum), class_weight) in
            iter_segments(class_ends).zip(&mut *sums_below).zip(constraints.node.class_weights)
        {
            *sum = class_weight - self.weights[range].iter().sum::<i32>();
        }
        sums_below[class_count] = (parent.len - len) as i32;
        let (min, max) = find_min_max(simd, &self.keys, len);
        self.get_view(len, class_count, KeyRange { min, max })
    }

    /// Copies the samples with keys in `range`, which are at most `max_len`, and returns their number.
    #[inline(always)]
    fn copy_samples<S: Simd>(&mut self, simd: S, parent: &KeyRangeView, range: KeyRange, max_len: usize) -> usize {
        let keys = reserve_padded_len(&mut self.keys, max_len, parent.len / 3);
        let weights = reserve_padded_len(&mut self.weights, max_len, parent.len / 3);
        let class_ends = ensure_padded_len(&mut self.class_data, 2 * parent.class_count());
        let mut len = 0;
        for (segment, class_end) in iter_segments(parent.class_ends).zip(class_ends) {
            for offset in segment.clone().step_by(lane_count::<S>()) {
                let (key, in_bounds) =
                    (load_i32(simd, parent.keys, offset), make_prefix_mask(simd, segment.end - offset));
                let mask = CompressMask::<S>::new(key.simd_ge(range.min) & key.simd_le(range.max) & in_bounds);
                mask.compress_store(key, keys, len);
                mask.compress_store(load_i32(simd, parent.weights, offset), weights, len);
                len += mask.count_lanes();
            }
            *class_end = len as i32;
        }
        store(splat(simd, keys[0]), keys, len);
        len
    }

    #[inline(always)]
    fn get_view(&self, len: usize, class_count: usize, range: KeyRange) -> Option<KeyRangeView<'_>> {
        let (class_ends, sums_below) = self.class_data[..=2 * class_count].split_at(class_count);
        let (keys, weights) = (&self.keys, &self.weights);
        let view = KeyRangeView { len, keys, weights, class_ends, sums_below, min_key: range.min, max_key: range.max };
        (len > 1 && range.min < range.max).then_some(view)
    }
}

/// A bin with many samples often contains only a feature's zeros.
#[inline(always)]
fn has_single_key(view: &KeyRangeView, range: KeyRange) -> bool {
    let (mut min, mut max) = (i32::MAX, i32::MIN);
    for &key in &view.keys[..view.len] {
        min = min.min(if key >= range.min { key } else { i32::MAX });
        max = max.max(if key <= range.max { key } else { i32::MIN });
    }
    min >= max
}
