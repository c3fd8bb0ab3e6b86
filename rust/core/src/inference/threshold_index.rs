//! The rank of a value among one feature's thresholds: the number of thresholds that are less than it.

use std::hint::select_unpredictable;

use crate::simd::ROUNDING_MAGIC;

pub(super) const MISSING_RANK: i32 = -1;
/// The number of values that are ranked together.
pub(super) const RANK_BATCH_SIZE: usize = 8;
/// Up to this many thresholds, a SIMD comparison with each one is faster than a search.
const MAX_LINEAR_THRESHOLDS: usize = 16;
const BUCKETS_PER_THRESHOLD: usize = 8;
const MAX_BUCKETS: usize = 1 << 12;

/// A non-decreasing map from values to buckets of equal width.
#[derive(Debug, Clone, Copy)]
struct BucketMap {
    origin: f64,
    scale: f64,
    last_bucket: f64,
}

impl BucketMap {
    /// NaN maps to bucket 0.
    #[inline(always)]
    fn find_bucket(self, value: f64) -> usize {
        let position = (value - self.origin) * self.scale;
        let position = if position > 0.0 { position } else { 0.0 };
        let position = if position < self.last_bucket { position } else { self.last_bucket };
        (position + ROUNDING_MAGIC).to_bits() as u32 as usize
    }
}

/// A bucket table, which leaves only a few steps of binary search.
#[derive(Debug, Clone)]
pub(super) struct ThresholdIndex {
    /// Distinct and ascending, followed by enough infinities for any search to stay in bounds.
    thresholds: Vec<f64>,
    threshold_count: usize,
    buckets: BucketMap,
    /// For each bucket, the number of thresholds in the buckets before it.
    bucket_starts: Vec<u32>,
    /// The largest power of two that does not exceed the size of the largest bucket.
    first_step: usize,
}

impl ThresholdIndex {
    /// `thresholds` is not empty.
    pub fn new(mut thresholds: Vec<f64>) -> Self {
        thresholds.sort_unstable_by(f64::total_cmp);
        thresholds.dedup();
        let threshold_count = thresholds.len();
        let max_finite = thresholds.iter().copied().rfind(|threshold| threshold.is_finite()).unwrap_or(0.0);
        let bucket_count = (threshold_count * BUCKETS_PER_THRESHOLD).min(MAX_BUCKETS);
        let scale = bucket_count as f64 / (max_finite - thresholds[0]);
        let scale = if scale.is_finite() { scale } else { 0.0 };
        let buckets = BucketMap { origin: thresholds[0], scale, last_bucket: (bucket_count - 1) as f64 };
        let mut bucket_starts = vec![0u32; bucket_count];
        thresholds.iter().for_each(|&threshold| bucket_starts[buckets.find_bucket(threshold)] += 1);
        let first_step = 1 << bucket_starts.iter().copied().fold(1, u32::max).ilog2();
        bucket_starts.iter_mut().fold(0, |start, size| start + std::mem::replace(size, start));
        thresholds.resize(threshold_count + 2 * first_step, f64::INFINITY);
        Self { thresholds, threshold_count, buckets, bucket_starts, first_step }
    }

    pub fn find_rank(&self, value: f64) -> usize {
        self.thresholds.partition_point(|&threshold| threshold < value)
    }

    /// The length of both slices is a multiple of [`RANK_BATCH_SIZE`].
    #[inline(always)]
    pub fn write_ranks(&self, values: &[f64], ranks: &mut [i32]) {
        let batches = values.as_chunks::<RANK_BATCH_SIZE>().0.iter().zip(ranks.as_chunks_mut::<RANK_BATCH_SIZE>().0);
        if self.threshold_count <= MAX_LINEAR_THRESHOLDS {
            for (values, ranks) in batches {
                let mut counts = [0i64; RANK_BATCH_SIZE];
                for &threshold in &self.thresholds[..self.threshold_count] {
                    counts.iter_mut().zip(values).for_each(|(count, &value)| *count += i64::from(threshold < value));
                }
                *ranks = counts.map(|count| count as i32);
            }
        } else {
            for (rank, &value) in ranks.iter_mut().zip(values) {
                *rank = self.buckets.find_bucket(value) as i32;
            }
            self.search_buckets(values, ranks);
        }
        for (rank, value) in ranks.iter_mut().zip(values) {
            *rank = if value.is_nan() { MISSING_RANK } else { *rank };
        }
    }

    /// Replaces each value's bucket by its rank. Not inlined, because SIMD gathers would be slower than scalar loads.
    #[inline(never)]
    fn search_buckets(&self, values: &[f64], ranks: &mut [i32]) {
        let (thresholds, bucket_starts) = (&self.thresholds[..], &self.bucket_starts[..]);
        for (values, ranks) in values.as_chunks::<4>().0.iter().zip(ranks.as_chunks_mut::<4>().0) {
            let mut starts = ranks.map(|bucket| bucket_starts[bucket as usize] as usize);
            let mut step = self.first_step;
            while step > 0 {
                for (start, &value) in starts.iter_mut().zip(values) {
                    *start = select_unpredictable(thresholds[*start + step - 1] < value, *start + step, *start);
                }
                step /= 2;
            }
            *ranks = starts.map(|start| start as i32);
        }
    }
}
