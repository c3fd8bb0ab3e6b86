//! The only copy of the training data that a fit makes: column-major tiles, with a column of ones for the intercept.

use std::iter::repeat_n;

use super::kernels::{MAX_TILE_HEIGHT, choose_tile_height, load_f64s};
use crate::Result;
use crate::data::{ClassificationTargets, MatrixView, make_weight_scaler};
use crate::error::{check_length, check_parameter};
use crate::math::F64s;
use crate::memory::{HugePageBuffer, try_collect, try_new_zeroed, try_with_capacity};
use crate::parallel::ExecutionContext;
use crate::simd::{Simd, SimdBase, SimdFloat, dispatch, simd, store};
use crate::sum::CompensatedSum;

/// The number of `f64` values in a 2 MiB huge page.
const HUGE_PAGE_LEN: usize = 1 << 18;

/// The transformation `(value - center) * scale` of one feature.
#[derive(Clone, Copy)]
pub(super) struct FeatureScaling {
    pub center: f64,
    pub scale: f64,
}

impl FeatureScaling {
    pub const IDENTITY: Self = Self { center: 0.0, scale: 1.0 };
}

/// Statistics of one feature over a range of rows.
#[derive(Clone, Copy)]
pub(super) struct FeatureStats {
    pub min: f64,
    pub max: f64,
    /// The sum of value times normalized sample weight. It is not finite if any value is not.
    pub weighted_sum: f64,
}

impl FeatureStats {
    pub const EMPTY: Self = Self { min: f64::MAX, max: f64::MIN, weighted_sum: 0.0 };

    #[inline(always)]
    pub fn add_value(&mut self, value: f64, weight: f64) {
        // These comparisons compile to one instruction each, unlike `f64::min` and `f64::max`.
        self.min = if value < self.min { value } else { self.min };
        self.max = if value > self.max { value } else { self.max };
        self.weighted_sum += value * weight;
    }

    fn merge(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            weighted_sum: self.weighted_sum + other.weighted_sum,
        }
    }

    /// Valid for statistics over all rows, whose weights sum to 1.
    pub fn get_mean(&self) -> f64 {
        self.weighted_sum.clamp(self.min, self.max)
    }

    /// Half, so that it cannot overflow.
    pub fn compute_half_max_deviation(&self, center: f64) -> f64 {
        (self.max / 2.0 - center / 2.0).max(center / 2.0 - self.min / 2.0)
    }

    /// Returns the transformation into [-1, 1], with a scale of at most `max_scale`.
    pub fn make_scaling(&self, center: f64, max_scale: f64) -> FeatureScaling {
        let half_max_deviation = self.compute_half_max_deviation(center);
        let scale = f64::min(if half_max_deviation > 0.0 { 0.25 / half_max_deviation } else { 1.0 }, max_scale);
        // Multiplication by a power of two is exact.
        FeatureScaling { center, scale: libm::scalbn(1.0, libm::ilogb(scale).clamp(-1070, 1000)) }
    }
}

/// The input and output of copying one chunk of tiles.
struct CopyTask<'a> {
    chunk_index: usize,
    row_indices: &'a [u32],
    sample_weights: &'a [f64],
    values: &'a mut [f64],
    feature_stats: &'a mut [FeatureStats],
}

pub(super) struct DesignMatrix {
    values: HugePageBuffer,
    /// The number of rows per tile.
    pub tile_height: usize,
    /// The number of tiles per parallel task. It does not depend on the thread count, so neither do the sums.
    pub tiles_per_chunk: usize,
    /// The number of rows with a positive weight; the others are dropped.
    pub row_count: usize,
    /// Includes the intercept column, which is last.
    pub column_count: usize,
    pub class_count: usize,
    /// Class indices, padded to a multiple of `tile_height`.
    pub labels: Vec<f64>,
    /// Normalized to sum to 1, and padded with zeros to a multiple of `tile_height`.
    pub sample_weights: Vec<f64>,
    /// The sum of the sample weights before normalization.
    pub total_weight: f64,
    /// The weighted mean square of each column. Set by [`Self::scale_features`].
    pub column_mean_squares: Vec<f64>,
    /// The squared norm of each row, with features weighted by inverse variance. Set by [`Self::scale_features`].
    pub row_squared_norms: Vec<f64>,
    feature_stats: Vec<FeatureStats>,
}

impl DesignMatrix {
    pub fn new(
        matrix: &MatrixView,
        targets: &ClassificationTargets,
        fit_intercept: bool,
        context: &ExecutionContext,
    ) -> Result<Self> {
        let (feature_count, class_count) = (matrix.feature_count(), targets.class_count);
        check_training_data(matrix, targets)?;

        let mut row_indices: Vec<u32> = try_with_capacity(matrix.row_count() + MAX_TILE_HEIGHT)?;
        row_indices.extend((0..matrix.row_count() as u32).filter(|&row| targets.get_weight(row as usize) > 0.0));
        let (row_count, column_count) = (row_indices.len(), feature_count + usize::from(fit_intercept));
        let tile_height = choose_tile_height(row_count, column_count);
        let padded_row_count = row_count.next_multiple_of(tile_height);

        let mut sample_weights: Vec<f64> = try_with_capacity(padded_row_count)?;
        sample_weights.extend(row_indices.iter().map(|&row| targets.get_weight(row as usize)));
        let total_weight = normalize_weights(&mut sample_weights, targets.weights.is_some());
        sample_weights.resize(padded_row_count, 0.0);
        row_indices.resize(padded_row_count, row_indices[row_count - 1]);

        let min_tiles_per_chunk = (40_000 / (tile_height * (column_count + 12) * class_count)).max(1);
        let value_count = padded_row_count * column_count;
        // Only a mapping whose length is a multiple of the huge page size is aligned to it.
        let buffer_len =
            if value_count > HUGE_PAGE_LEN { value_count.next_multiple_of(HUGE_PAGE_LEN) } else { value_count };
        let mut design = Self {
            values: HugePageBuffer::new_zeroed(buffer_len)?,
            tile_height,
            tiles_per_chunk: (padded_row_count / tile_height).div_ceil(16).max(min_tiles_per_chunk),
            row_count,
            column_count,
            class_count,
            labels: try_collect(row_indices.iter().map(|&row| f64::from(targets.labels[row as usize])))?,
            sample_weights,
            total_weight,
            column_mean_squares: Vec::new(),
            row_squared_norms: Vec::new(),
            feature_stats: Vec::new(),
        };
        design.feature_stats = design.copy_rows(matrix, &row_indices, context)?;
        if design.feature_stats.iter().any(|stats| !stats.weighted_sum.is_finite()) {
            matrix.check_finite(row_indices.iter().map(|&row| row as usize))?;
        }
        Ok(design)
    }

    /// Copies the given rows of `matrix` into the tiles, and returns the statistics of each feature.
    fn copy_rows(
        &mut self,
        matrix: &MatrixView,
        row_indices: &[u32],
        context: &ExecutionContext,
    ) -> Result<Vec<FeatureStats>> {
        let (tile_height, chunk_height) = (self.tile_height, self.get_chunk_height());
        let (feature_count, tile_len) = (matrix.feature_count(), tile_height * self.column_count);
        let chunk_count = row_indices.len().div_ceil(chunk_height);
        let mut chunk_stats = try_collect(repeat_n(FeatureStats::EMPTY, chunk_count * feature_count))?;
        let mut tasks = Vec::with_capacity(chunk_count);
        let value_chunks = self.values.as_mut_slice().chunks_mut(self.tiles_per_chunk * tile_len);
        for (chunk_index, (values, feature_stats)) in
            value_chunks.zip(chunk_stats.chunks_mut(feature_count)).enumerate()
        {
            let rows = chunk_index * chunk_height..row_indices.len().min((chunk_index + 1) * chunk_height);
            let (row_indices, sample_weights) = (&row_indices[rows.clone()], &self.sample_weights[rows]);
            tasks.push(CopyTask { chunk_index, row_indices, sample_weights, values, feature_stats });
        }
        // Threads that fault on the same huge page would each zero a copy of it, so they start on distant chunks.
        let thread_count = context.choose_thread_count(self.row_count * self.column_count);
        let chunks_per_thread = chunk_count.div_ceil(thread_count);
        tasks.sort_by_key(|task| task.chunk_index % chunks_per_thread);
        context.try_map(thread_count, tasks.into_iter(), |(): &mut (), task| {
            let tile_rows = task.row_indices.chunks(tile_height).zip(task.sample_weights.chunks(tile_height));
            for (tile, (row_indices, sample_weights)) in task.values.chunks_mut(tile_len).zip(tile_rows) {
                context.check_interrupt()?;
                matrix.read_tile(row_indices, tile_height, tile);
                tile[tile_height * feature_count..].fill(1.0);
                dispatch!(context.isa.0, simd => update_feature_stats(simd, tile, sample_weights, task.feature_stats));
            }
            Ok(())
        })?;
        try_collect((0..feature_count).map(|feature| {
            let stats = chunk_stats[feature..].iter().step_by(feature_count).copied();
            stats.reduce(FeatureStats::merge).expect("there is at least one chunk")
        }))
    }

    /// The number of rows per parallel task.
    pub fn get_chunk_height(&self) -> usize {
        self.tiles_per_chunk * self.tile_height
    }

    pub fn get_tile(&self, tile_index: usize) -> &[f64] {
        let tile_len = self.tile_height * self.column_count;
        &self.values.as_slice()[tile_index * tile_len..][..tile_len]
    }

    pub fn compute_feature_means(&self) -> Result<Vec<f64>> {
        try_collect(self.feature_stats.iter().map(FeatureStats::get_mean))
    }

    fn has_intercept(&self) -> bool {
        self.column_count > self.feature_stats.len()
    }

    /// Returns the mean, or a sample median if outliers move the mean far from most values.
    /// Subtracting such a mean would round away the differences between those values.
    fn compute_robust_center(&self, feature: usize) -> f64 {
        let mut sample: [f64; 9] = std::array::from_fn(|index| {
            let row = index * (self.row_count - 1) / 8;
            self.get_tile(row / self.tile_height)[feature * self.tile_height + row % self.tile_height]
        });
        sample.sort_unstable_by(f64::total_cmp);
        let (mean, median, spread) = (self.feature_stats[feature].get_mean(), sample[4], sample[7] - sample[1]);
        if spread > 0.0 && (mean - median).abs() > 1e3 * spread { median } else { mean }
    }

    fn choose_scaling(&self, feature: usize, max_scale: f64) -> FeatureScaling {
        let center = if self.has_intercept() { self.compute_robust_center(feature) } else { 0.0 };
        self.feature_stats[feature].make_scaling(center, max_scale)
    }

    /// Maps each feature into [-1, 1] in place, with a scale of at most `max_scale`, and returns the transformations.
    pub fn scale_features(&mut self, max_scale: f64, context: &ExecutionContext) -> Result<Vec<FeatureScaling>> {
        let feature_count = self.feature_stats.len();
        let scalings = try_collect((0..feature_count).map(|feature| self.choose_scaling(feature, max_scale)))?;
        let (tile_height, chunk_height) = (self.tile_height, self.get_chunk_height());
        let tile_len = tile_height * self.column_count;
        let thread_count = context.choose_thread_count(self.row_count * self.column_count / 2);

        let value_chunks = self.values.as_mut_slice().chunks_mut(self.tiles_per_chunk * tile_len);
        let chunks = value_chunks.zip(self.sample_weights.chunks(chunk_height));
        let chunk_sums = context.try_map(thread_count, chunks, |(): &mut (), (values, sample_weights)| {
            let mut square_sums: Vec<f64> = try_new_zeroed(feature_count)?;
            for (tile, sample_weights) in values.chunks_mut(tile_len).zip(sample_weights.chunks(tile_height)) {
                dispatch!(context.isa.0, simd => scale_tile(simd, tile, sample_weights, &scalings, &mut square_sums));
            }
            Ok(square_sums)
        })?;
        let mut mean_squares = try_with_capacity(self.column_count)?;
        mean_squares.extend((0..feature_count).map(|feature| chunk_sums.iter().map(|sums| sums[feature]).sum::<f64>()));
        mean_squares.extend(self.has_intercept().then_some(1.0));

        // The second term is the L2 penalty: a feature that it dominates should not affect row sampling.
        let inverse_variances =
            try_collect(mean_squares.iter().zip(&scalings).map(|(mean_square, scaling)| {
                1.0 / (mean_square + 4.0 * (scaling.scale / max_scale).powi(2) + 1e-100)
            }))?;
        let mut squared_norms = try_collect(repeat_n(1.0, self.sample_weights.len()))?;
        let chunks = squared_norms.chunks_mut(chunk_height).enumerate();
        context.try_map(thread_count, chunks, |(): &mut (), (chunk_index, squared_norms)| {
            for (tile_offset, squared_norms) in squared_norms.chunks_mut(tile_height).enumerate() {
                let tile = self.get_tile(chunk_index * self.tiles_per_chunk + tile_offset);
                dispatch!(context.isa.0, simd => add_squared_norms(simd, tile, &inverse_variances, squared_norms));
            }
            Ok(())
        })?;
        self.row_squared_norms = squared_norms;
        self.column_mean_squares = mean_squares;
        Ok(scalings)
    }
}

pub(super) fn check_training_data(matrix: &MatrixView, targets: &ClassificationTargets) -> Result<()> {
    check_length("labels", matrix.row_count(), targets.labels.len())?;
    check_parameter(matrix.feature_count() > 0, "the number of features", "at least 1", 0.0)?;
    check_parameter(targets.class_count > 1, "the number of classes", "at least 2", targets.class_count as f64)
}

/// Scales `weights` to sum to 1, and returns their original sum. Unless `is_weighted`, all weights are 1.
pub(super) fn normalize_weights(weights: &mut [f64], is_weighted: bool) -> f64 {
    let (mut total, mut scaled_total) = (weights.len() as f64, weights.len() as f64);
    if is_weighted {
        let scale_weight = make_weight_scaler(weights);
        total = CompensatedSum::sum_terms(weights.iter().copied());
        weights.iter_mut().for_each(|weight| *weight = scale_weight(*weight));
        scaled_total = CompensatedSum::sum_terms(weights.iter().copied());
    }
    weights.iter_mut().for_each(|weight| *weight /= scaled_total);
    total
}

#[simd]
fn update_feature_stats<S: Simd>(simd: S, tile: &[f64], sample_weights: &[f64], feature_stats: &mut [FeatureStats]) {
    for (column, stats) in tile.chunks_exact(sample_weights.len()).zip(feature_stats) {
        let (mut min, mut max) = (F64s::<S>::splat(simd, stats.min), F64s::<S>::splat(simd, stats.max));
        let mut sum = F64s::<S>::splat(simd, 0.0);
        for row in (0..column.len()).step_by(F64s::<S>::LEN) {
            let value = load_f64s(simd, column, row);
            (min, max) = (min.min(value), max.max(value));
            sum = value.mul_add(load_f64s(simd, sample_weights, row), sum);
        }
        let weighted_sum = stats.weighted_sum + sum.reduce_sum();
        *stats = FeatureStats { min: min.reduce_min(), max: max.reduce_max(), weighted_sum };
    }
}

/// Applies `scalings` in place, and adds the weighted squares of each scaled feature to `square_sums`.
#[simd]
fn scale_tile<S: Simd>(
    simd: S,
    tile: &mut [f64],
    sample_weights: &[f64],
    scalings: &[FeatureScaling],
    square_sums: &mut [f64],
) {
    let columns = tile.chunks_exact_mut(sample_weights.len());
    for ((column, &FeatureScaling { center, scale }), square_sum) in columns.zip(scalings).zip(square_sums) {
        let mut sum = F64s::<S>::splat(simd, 0.0);
        for row in (0..column.len()).step_by(F64s::<S>::LEN) {
            // Both operands are halved so that the difference cannot overflow.
            let value = (load_f64s(simd, column, row) * 0.5 - center * 0.5) * (2.0 * scale);
            sum = (value * value).mul_add(load_f64s(simd, sample_weights, row), sum);
            store(value, column, row);
        }
        *square_sum += sum.reduce_sum();
    }
}

#[simd]
fn add_squared_norms<S: Simd>(_: S, tile: &[f64], feature_weights: &[f64], squared_norms: &mut [f64]) {
    for (column, feature_weight) in tile.chunks_exact(squared_norms.len()).zip(feature_weights) {
        for (squared_norm, value) in squared_norms.iter_mut().zip(column) {
            *squared_norm += value * value * feature_weight;
        }
    }
}
