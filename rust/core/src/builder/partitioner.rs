//! The samples of the pending nodes, as one stack, and their stable partition.
//!
//! The current node is always on top, so full SIMD vectors may be written past its end.

use std::ops::Range;

use crate::data::SampleIndices;
use crate::simd::{
    CompressMask, MAX_LANES, PADDING, Select, Simd, SimdBase, SimdMask, ensure_padded_len, lane_count, load_i32,
    make_lane_indices, make_prefix_mask, splat, store,
};

/// A larger node is partitioned one array at a time, so that its buffers stay in the L1 cache.
const MAX_SINGLE_PASS_SAMPLES: usize = 2048;

/// With this many samples per group, writing the children's groups is faster than partitioning them.
const MIN_REFILLED_GROUP_SAMPLES: usize = 200;

/// Invariant: the indices in `0..len` are below `sample_count`, and those from `renumbered.start` are also below
/// `renumbered.len()`. Every method only permutes, copies or renumbers the indices of one node.
#[derive(Default)]
pub(super) struct Partitioner {
    /// Each sample's index, count and group.
    arrays: [Vec<i32>; 3],
    len: usize,
    sample_count: usize,
    /// The range of the subtree that [`Self::renumber_samples`] was last called on, while it is on the stack.
    renumbered: Option<Range<usize>>,
    /// Together with the splitter's scratch buffer, these hold the left child during a single-pass partition.
    left_buffers: [Vec<i32>; 2],
    group_limits: Vec<GroupLimit>,
}

/// The group of the sample indices that are below `end_index`, and not in an earlier group.
#[derive(Clone, Copy)]
struct GroupLimit {
    group: i32,
    end_index: i32,
}

/// `indices` ascend.
#[inline(always)]
fn list_group_limits(indices: &[i32], groups: &[i32], limits: &mut Vec<GroupLimit>) {
    let mut start = 0;
    limits.clear();
    while start < indices.len() {
        let group = groups[start];
        start += groups[start..indices.len()].partition_point(|&other| other == group);
        limits.push(GroupLimit { group, end_index: indices[start - 1] + 1 });
    }
}

#[inline(always)]
fn fill_groups(indices: &[i32], limits: impl Iterator<Item = GroupLimit>, groups: &mut [i32]) {
    let mut start = 0;
    for GroupLimit { group, end_index } in limits {
        let end = start + indices[start..].partition_point(|&index| index < end_index);
        groups[start..end].fill(group);
        start = end;
    }
}

pub(super) struct NodeArrays<'a> {
    pub indices: SampleIndices<'a>,
    pub counts: &'a [i32],
    pub groups: &'a [i32],
}

pub(super) struct Partition {
    /// The right child ends here, and the left child is on top of it.
    pub left_start: usize,
    /// The index of the left sample with the maximum key, and of the right sample with the minimum key.
    pub boundary_indices: [i32; 2],
}

impl Partitioner {
    /// Loads the samples whose count is positive.
    #[inline(always)]
    pub fn load_samples<S: Simd>(&mut self, simd: S, all_counts: &[i32], group_ends: &[u32]) {
        let expected_len = all_counts.iter().filter(|&&count| count > 0).count();
        let [indices, counts, groups] = self.arrays.each_mut().map(|array| ensure_padded_len(array, expected_len));
        let (mut len, vectorized_len) = (0, all_counts.len() / lane_count::<S>() * lane_count::<S>());
        for offset in (0..vectorized_len).step_by(lane_count::<S>()) {
            let count = load_i32(simd, all_counts, offset);
            let mask = CompressMask::<S>::new(count.simd_gt(0));
            mask.compress_store(make_lane_indices(simd) + offset as i32, indices, len);
            mask.compress_store(count, counts, len);
            len += mask.count_lanes();
        }
        for (index, &count) in all_counts.iter().enumerate().skip(vectorized_len) {
            (indices[len], counts[len]) = (index as i32, count);
            len += usize::from(count > 0);
        }
        let limits = (0..).zip(group_ends).map(|(group, &end)| GroupLimit { group, end_index: end as i32 });
        fill_groups(&indices[..len], limits, groups);
        (self.len, self.sample_count, self.renumbered) = (len, all_counts.len(), None);
    }

    /// Replaces the samples by a range of another stack's.
    pub fn copy_samples(&mut self, source: &Self, range: Range<usize>) {
        assert!(range.end <= source.len && source.renumbered.is_none());
        for (array, source) in self.arrays.iter_mut().zip(&source.arrays) {
            ensure_padded_len(array, range.len())[..range.len()].copy_from_slice(&source[range.clone()]);
        }
        (self.len, self.sample_count, self.renumbered) = (range.len(), source.sample_count, None);
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Removes the top node, which starts at `start`.
    #[inline(always)]
    pub fn pop_node(&mut self, start: usize) {
        self.len = self.len.min(start);
        self.renumbered.take_if(|range| start <= range.start);
    }

    /// The top node, which starts at `start`.
    #[inline(always)]
    pub fn get_node_arrays(&mut self, start: usize) -> NodeArrays<'_> {
        let [indices, counts, groups] = &mut self.arrays;
        let first_index = indices[..self.len][start];
        indices[self.len..][..MAX_LANES].fill(first_index);
        let bound = self.renumbered.as_ref().filter(|range| start >= range.start).map_or(self.sample_count, Range::len);
        // SAFETY: by the invariant of this type, and the padding repeats one of the node's indices.
        let indices = unsafe { SampleIndices::new_unchecked(&indices[start..self.len + MAX_LANES], bound) };
        NodeArrays { indices, counts: &counts[start..], groups: &groups[start..] }
    }

    /// Replaces the node that starts at `start` by some of its samples, as pairs of index and count, of the first group.
    #[inline(always)]
    pub fn replace_top_node(&mut self, start: usize, samples: impl Iterator<Item = [i32; 2]>) {
        assert!(start <= self.len && self.renumbered.is_none());
        self.len = start;
        for [index, count] in samples {
            assert!((index as usize) < self.sample_count);
            (self.arrays[0][self.len], self.arrays[1][self.len]) = (index, count);
            self.len += 1;
        }
    }

    /// The indices and counts of a range of the stack.
    pub fn get_samples(&self, range: Range<usize>) -> [&[i32]; 2] {
        [&self.arrays[0][range.clone()], &self.arrays[1][range]]
    }

    /// Numbers the top node's samples from 0, and moves their previous indices to `previous_indices`.
    pub fn renumber_samples(&mut self, start: usize, previous_indices: &mut Vec<i32>) {
        let indices = self.arrays[0][start..self.len].iter_mut().zip(0..);
        previous_indices.clear();
        previous_indices.extend(indices.map(|(index, new_index)| std::mem::replace(index, new_index)));
        self.renumbered = Some(start..self.len);
    }

    /// Temporarily makes the node that ends at `end` the top node. [`Self::restore_top`] undoes this.
    pub fn set_temporary_top(&mut self, end: usize) -> SavedTop {
        assert!(end <= self.len);
        let overwritten = self.arrays.each_ref().map(|array| *array[end..].first_chunk().expect("padding"));
        SavedTop { end, len: std::mem::replace(&mut self.len, end), overwritten }
    }

    pub fn restore_top(&mut self, saved: SavedTop) {
        for (array, values) in self.arrays.iter_mut().zip(saved.overwritten) {
            array[saved.end..][..PADDING].copy_from_slice(&values);
        }
        self.len = saved.len;
    }

    /// Stably moves the top node's samples whose key is at most `split_key` on top of the others.
    #[inline(always)]
    pub fn partition_node<S: Simd>(
        &mut self,
        simd: S,
        start: usize,
        keys: &[i32],
        split_key: i32,
        scratch: &mut Vec<i32>,
    ) -> Partition {
        let (len, [indices, counts, groups]) = (self.len - start, &mut self.arrays);
        let ([indices, counts, groups], scratch) =
            ([&mut indices[start..], &mut counts[start..], &mut groups[start..]], ensure_padded_len(scratch, len));
        let [second, third] = &mut self.left_buffers;
        let max_group_count = (groups[len - 1] - groups[0]) as usize + 1;
        let partition = if len <= MAX_SINGLE_PASS_SAMPLES && len < MIN_REFILLED_GROUP_SAMPLES * max_group_count {
            let left_buffers = [scratch, ensure_padded_len(second, len), ensure_padded_len(third, len)];
            partition_arrays(simd, len, keys, split_key, [indices, counts, groups], left_buffers)
        } else {
            list_group_limits(&indices[..len], groups, &mut self.group_limits);
            let partition = if len <= MAX_SINGLE_PASS_SAMPLES {
                partition_arrays(
                    simd,
                    len,
                    keys,
                    split_key,
                    [indices, counts],
                    [scratch, ensure_padded_len(second, len)],
                )
            } else {
                partition_arrays(simd, len, keys, split_key, [counts], [scratch]);
                partition_arrays(simd, len, keys, split_key, [indices], [scratch])
            };
            for child in [0..partition.left_start, partition.left_start..len] {
                fill_groups(&indices[child.clone()], self.group_limits.iter().copied(), &mut groups[child]);
            }
            partition
        };
        Partition { left_start: start + partition.left_start, ..partition }
    }
}

/// The elements that work on a lower node may overwrite.
#[must_use]
pub(super) struct SavedTop {
    end: usize,
    len: usize,
    overwritten: [[i32; PADDING]; 3],
}

/// The right child is compacted in place while the left one goes to `left_buffers`. The boundary indices are
/// elements of the first array.
#[inline(always)]
fn partition_arrays<S: Simd, const N: usize>(
    simd: S,
    len: usize,
    keys: &[i32],
    split_key: i32,
    mut arrays: [&mut [i32]; N],
    mut left_buffers: [&mut [i32]; N],
) -> Partition {
    let (mut left_len, mut right_len) = (0, 0);
    let (mut max_left_key, mut min_right_key) = (splat(simd, -1), splat(simd, i32::MAX));
    let (mut max_left_index, mut min_right_index) = (splat(simd, 0), splat(simd, 0));
    for offset in (0..len).step_by(lane_count::<S>()) {
        let (key, index) = (load_i32(simd, keys, offset), load_i32(simd, arrays[0], offset));
        let in_bounds = make_prefix_mask(simd, len - offset);
        let (is_left, is_right) = (in_bounds & key.simd_le(split_key), in_bounds & key.simd_gt(split_key));
        let (is_new_max, is_new_min) = (is_left & key.simd_gt(max_left_key), is_right & key.simd_lt(min_right_key));
        (max_left_key, max_left_index) =
            (is_new_max.select(key, max_left_key), is_new_max.select(index, max_left_index));
        (min_right_key, min_right_index) =
            (is_new_min.select(key, min_right_key), is_new_min.select(index, min_right_index));
        let (left_mask, right_mask) = (CompressMask::<S>::new(is_left), CompressMask::<S>::new(is_right));
        for (array, left_buffer) in arrays.iter_mut().zip(&mut left_buffers) {
            let values = load_i32(simd, array, offset);
            left_mask.compress_store(values, left_buffer, left_len);
            right_mask.compress_store(values, array, right_len);
        }
        left_len += left_mask.count_lanes();
        right_len += right_mask.count_lanes();
    }
    for offset in (0..left_len).step_by(lane_count::<S>()) {
        for (array, left_buffer) in arrays.iter_mut().zip(&left_buffers) {
            store(load_i32(simd, left_buffer, offset), array, right_len + offset);
        }
    }
    let left_lane = max_left_key.simd_eq(max_left_key.reduce_max()).to_bitmask().trailing_zeros() as usize;
    let right_lane = min_right_key.simd_eq(min_right_key.reduce_min()).to_bitmask().trailing_zeros() as usize;
    Partition { left_start: right_len, boundary_indices: [max_left_index[left_lane], min_right_index[right_lane]] }
}
