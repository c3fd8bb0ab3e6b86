//! The ranks of all features, and gathering several features in one pass over the samples.

use std::ops::Range;

use super::float32_keys::Float32KeyEncoder;
use super::matrix_view::MatrixView;
use super::ranked_column::RankedColumn;
use super::row_major::RowMajorRanks;
use crate::Result;
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, lane_count, load_i32, make_byte_mask, prefetch, simd, splat, store};

/// The number of samples whose cache lines stay resident while one feature after another is read.
const TILE_SAMPLES: usize = 128;
/// A smaller dataset stays in cache, so prefetching does not help.
const MIN_PREFETCH_BYTES: usize = 16 << 20;

pub(crate) struct RankStore<'a> {
    matrix: &'a MatrixView<'a>,
    /// The matrix row of each sample.
    row_indices: Vec<u32>,
    columns: Vec<RankedColumn>,
    /// By feature, for those that are read in place from `matrix`. Empty if there are none.
    float32_encoders: Vec<Option<Float32KeyEncoder>>,
    row_major: Option<RowMajorRanks>,
}

/// The memory that holds the requested features of row 0, and the bytes between rows.
struct PrefetchRange {
    bytes: Range<*const u8>,
    stride: usize,
}

impl<'a> RankStore<'a> {
    /// Each feature has either a rank for every sample or a float32 encoder.
    pub(super) fn new(
        matrix: &'a MatrixView<'a>,
        row_indices: Vec<u32>,
        columns: Vec<RankedColumn>,
        mut float32_encoders: Vec<Option<Float32KeyEncoder>>,
    ) -> Self {
        assert!(row_indices.iter().all(|&row| (row as usize) < matrix.row_count()));
        if float32_encoders.iter().all(Option::is_none) {
            float32_encoders = Vec::new();
        }
        Self { matrix, row_indices, columns, float32_encoders, row_major: None }
    }

    pub(super) fn build_row_major_copy(&mut self, context: &ExecutionContext) -> Result<()> {
        if !self.has_unranked_features() {
            self.row_major = Some(RowMajorRanks::new(&self.columns, self.sample_count(), context)?);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn sample_count(&self) -> usize {
        self.row_indices.len()
    }

    #[inline(always)]
    pub fn feature_count(&self) -> usize {
        self.columns.len()
    }

    #[inline(always)]
    pub fn get_row_indices(&self) -> &[u32] {
        &self.row_indices
    }

    #[inline(always)]
    pub fn get_columns(&self) -> &[RankedColumn] {
        &self.columns
    }

    /// The original feature value.
    #[inline(always)]
    pub fn get_value(&self, sample_index: usize, feature: usize) -> f64 {
        self.matrix.get_value(self.row_indices[sample_index] as usize, feature)
    }

    #[inline(always)]
    fn has_unranked_features(&self) -> bool {
        !self.float32_encoders.is_empty()
    }

    #[inline(always)]
    fn get_float32_encoder(&self, feature: usize) -> Option<Float32KeyEncoder> {
        self.float32_encoders.get(feature).copied().flatten()
    }

    pub(super) fn get_max_rank(&self, feature: usize) -> u32 {
        self.get_float32_encoder(feature).map_or(self.columns[feature].max_rank, Float32KeyEncoder::get_max_rank)
    }

    /// A node of up to this many samples uses [`Self::gather_batch`] instead of gathering each column alone.
    pub fn get_max_batch_gather_samples(&self) -> usize {
        match self.row_major {
            _ if self.has_unranked_features() => usize::MAX,
            Some(_) => self.sample_count() / 4,
            None => 0,
        }
    }

    /// Fills each of `outputs` with one feature's ranks at `indices`, and one more vector with copies of the first.
    #[simd]
    #[inline(never)]
    pub fn gather_batch<S: Simd>(&self, simd: S, features: &[u32], indices: &[i32], outputs: &mut [&mut [i32]]) {
        assert!(indices.iter().fold(true, |is_valid, &index| is_valid & ((index as usize) < self.sample_count())));
        let get_tile =
            |tile: usize| indices.len().min(tile * TILE_SAMPLES)..indices.len().min((tile + 1) * TILE_SAMPLES);
        let prefetch_range = if indices.len() > TILE_SAMPLES { self.get_prefetch_range(features) } else { None };
        let mut rows = [[0; TILE_SAMPLES]; 2];
        self.map_to_rows(&indices[get_tile(0)], &mut rows[0]);
        for tile in 0..indices.len().div_ceil(TILE_SAMPLES) {
            let (current, next) = (get_tile(tile), get_tile(tile + 1));
            self.map_to_rows(&indices[next.clone()], &mut rows[(tile + 1) % 2]);
            // The next tile is prefetched a few rows at a time, between the features of this one.
            let mut next_rows = rows[(tile + 1) % 2][..next.len()].chunks(TILE_SAMPLES.div_ceil(features.len()));
            let (tile_indices, tile_rows) = (&indices[current.clone()], &rows[tile % 2][..current.len()]);
            for (&feature, output) in features.iter().zip(&mut *outputs) {
                if let Some((range, rows)) = prefetch_range.as_ref().zip(next_rows.next()) {
                    rows.iter().for_each(|&row| range.prefetch_row(row as usize));
                }
                // SAFETY: the indices were checked above, and `map_to_rows` gave their rows.
                unsafe { self.read_words(feature as usize, tile_indices, tile_rows, &mut output[current.start..]) };
            }
            // A separate loop, so that one feature's cache misses overlap with the next one's.
            for (&feature, output) in features.iter().zip(&mut *outputs) {
                self.convert_words_to_ranks(simd, feature as usize, &mut output[current.start..], current.len());
            }
        }
        for output in &mut outputs[..features.len()] {
            store(splat(simd, output[0]), output, indices.len());
        }
    }

    /// Returns `None` unless the features of one row lie within a few cache lines.
    fn get_prefetch_range(&self, features: &[u32]) -> Option<PrefetchRange> {
        let (start, len, stride) = if let Some(row_major) = &self.row_major {
            (row_major.get_feature_bytes(0).as_ptr(), row_major.stride, row_major.stride)
        } else {
            let (min, max) = (*features.iter().min()? as usize, *features.iter().max()? as usize);
            let values = self.matrix.get_float32_column(min).filter(|_| self.has_unranked_features())?;
            (values.as_ptr().cast(), 4 * (max - min + 1), usize::try_from(4 * values.strides()[0]).ok()?)
        };
        let is_useful = len <= stride.min(256) && stride * self.sample_count() > MIN_PREFETCH_BYTES;
        is_useful.then(|| PrefetchRange { bytes: start..start.wrapping_add(len), stride })
    }

    /// Maps sample indices to rows of the row-major storage: the caller's matrix, or the copy of the ranks.
    #[inline(always)]
    fn map_to_rows(&self, indices: &[i32], rows: &mut [i32; TILE_SAMPLES]) {
        if self.has_unranked_features() {
            rows.iter_mut().zip(indices).for_each(|(row, &index)| *row = self.row_indices[index as usize] as i32);
        } else {
            rows[..indices.len()].copy_from_slice(indices);
        }
    }

    /// Reads the four bytes at each sample's rank or float32 value.
    ///
    /// # Safety
    /// `indices` are below `sample_count`, and `rows` is their result from [`Self::map_to_rows`].
    #[inline(always)]
    unsafe fn read_words(&self, feature: usize, indices: &[i32], rows: &[i32], output: &mut [i32]) {
        let column = &self.columns[feature];
        if column.bytes_per_rank() == 0 {
            let values = self.matrix.get_float32_column(feature).expect("only float32 features are unranked");
            // SAFETY: with an unranked feature, `rows` are rows of the matrix, which `new` checked.
            unsafe { read_strided(values.as_ptr().cast(), 4 * values.strides()[0], rows, output) };
        } else {
            let (bytes, stride) = match &self.row_major {
                Some(row_major) => (row_major.get_feature_bytes(feature), row_major.stride),
                None => (column.get_bytes(), column.bytes_per_rank() as usize),
            };
            // SAFETY: both layouts have a rank for each sample, followed by at least three bytes.
            unsafe { read_strided(bytes.as_ptr(), stride as isize, indices, output) };
        }
    }

    #[inline(always)]
    fn convert_words_to_ranks<S: Simd>(&self, simd: S, feature: usize, words: &mut [i32], len: usize) {
        if let Some(encoder) = self.get_float32_encoder(feature) {
            for offset in (0..len).step_by(lane_count::<S>()) {
                store(encoder.encode_ranks(simd, load_i32(simd, words, offset)), words, offset);
            }
        } else {
            let mask = make_byte_mask(self.columns[feature].bytes_per_rank());
            for offset in (0..len).step_by(lane_count::<S>()) {
                store(load_i32(simd, words, offset) & mask, words, offset);
            }
        }
    }
}

impl PrefetchRange {
    #[inline(always)]
    fn prefetch_row(&self, row: usize) {
        let mut line = self.bytes.start.map_addr(|address| (address + row * self.stride) & !63);
        while line < self.bytes.end.wrapping_add(row * self.stride) {
            prefetch(line);
            line = line.wrapping_add(64);
        }
    }
}

/// A loop this short keeps many cache misses in flight.
///
/// # Safety
/// Four bytes must be readable at `start + index * stride`, for every index.
#[inline(never)]
unsafe fn read_strided(start: *const u8, stride: isize, indices: &[i32], output: &mut [i32]) {
    for (output, &index) in output.iter_mut().zip(indices) {
        // SAFETY: guaranteed by the caller.
        *output = unsafe { start.offset(index as isize * stride).cast::<i32>().read_unaligned() };
    }
}
