//! Kernels on one row or column of a compressed matrix. The order of each sum is fixed.

#![allow(clippy::needless_range_loop, reason = "index loops with constant bounds unroll into registers")]

/// The number of independent partial sums, which hide the latency of an addition.
const LANE_COUNT: usize = 4;

/// `indices` is strictly ascending.
#[derive(Clone, Copy)]
pub(super) struct SparseVector<'a> {
    pub indices: &'a [u32],
    pub values: &'a [f64],
}

/// Register blocking: calls `$kernel` on up to eight outputs at a time. `$output` is the first output of a block.
macro_rules! for_each_output_block {
    ($vector:ident.$kernel:ident, $output_count:expr, $output:ident => $arguments:tt) => {
        let mut $output = 0;
        while $output < $output_count {
            $output += match $output_count - $output {
                1 => $vector.$kernel::<1> $arguments,
                2 => $vector.$kernel::<2> $arguments,
                3 => $vector.$kernel::<3> $arguments,
                4..8 => $vector.$kernel::<4> $arguments,
                _ => $vector.$kernel::<8> $arguments,
            };
        }
    };
}

impl SparseVector<'_> {
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (usize, f64)> {
        self.indices.iter().zip(self.values).map(|(&index, &value)| (index as usize, value))
    }

    /// Whether the indices are 0, 1, 2, ..., so that a kernel need not read them.
    #[inline(always)]
    fn is_contiguous(&self) -> bool {
        self.indices.last().is_some_and(|&last| last as usize + 1 == self.indices.len())
    }

    #[inline(always)]
    pub fn compute_dot(&self, dense: &[f64]) -> f64 {
        let mut sums = [0.0; LANE_COUNT];
        let (value_chunks, last_values) = self.values.as_chunks::<LANE_COUNT>();
        let (index_chunks, last_indices) = self.indices.as_chunks::<LANE_COUNT>();
        if self.is_contiguous() {
            for (values, dense) in value_chunks.iter().zip(dense.as_chunks::<LANE_COUNT>().0) {
                (0..LANE_COUNT).for_each(|lane| sums[lane] += values[lane] * dense[lane]);
            }
        } else {
            for (values, indices) in value_chunks.iter().zip(index_chunks) {
                (0..LANE_COUNT).for_each(|lane| sums[lane] += values[lane] * dense[indices[lane] as usize]);
            }
        }
        let mut sum = (sums[0] + sums[2]) + (sums[1] + sums[3]);
        last_values.iter().zip(last_indices).for_each(|(value, &index)| sum += value * dense[index as usize]);
        sum
    }

    /// Computes `target += factor * self`.
    #[inline(always)]
    pub fn add_scaled(&self, factor: f64, target: &mut [f64]) {
        if self.is_contiguous() {
            target.iter_mut().zip(self.values).for_each(|(target, value)| *target += factor * value);
        } else {
            self.iter().for_each(|(index, value)| target[index] += factor * value);
        }
    }

    /// Computes `target += factor * weights * self`, elementwise.
    #[inline(always)]
    pub fn add_weighted(&self, factor: f64, weights: &[f64], target: &mut [f64]) {
        let weights = &weights[..target.len()];
        if self.is_contiguous() {
            let terms = self.values.iter().zip(weights);
            target.iter_mut().zip(terms).for_each(|(target, (value, weight))| *target += factor * value * weight);
        } else {
            self.iter().for_each(|(index, value)| target[index] += factor * value * weights[index]);
        }
    }

    /// Computes `products += self * matrix`, where `matrix` is row-major with `products.len()` columns.
    #[inline(always)]
    pub fn add_matrix_product(&self, matrix: &[f64], products: &mut [f64]) {
        if let [product] = products {
            return *product += self.compute_dot(matrix);
        }
        for_each_output_block!(self.add_product_block, products.len(), output => (matrix, output, products));
    }

    #[inline(always)]
    fn add_product_block<const WIDTH: usize>(&self, matrix: &[f64], output: usize, products: &mut [f64]) -> usize {
        let mut sums = [0.0; WIDTH];
        for (index, value) in self.iter() {
            let row = &matrix[index * products.len() + output..][..WIDTH];
            (0..WIDTH).for_each(|lane| sums[lane] += value * row[lane]);
        }
        products[output..].iter_mut().zip(sums).for_each(|(product, sum)| *product += sum);
        WIDTH
    }

    /// Computes `matrix += transpose(self) * factors`, where `matrix` is row-major with `factors.len()` columns.
    #[inline(always)]
    pub fn add_outer_product(&self, factors: &[f64], matrix: &mut [f64]) {
        if let &[factor] = factors {
            return self.add_scaled(factor, matrix);
        }
        for_each_output_block!(self.add_outer_block, factors.len(), output => (factors, output, matrix));
    }

    #[inline(always)]
    fn add_outer_block<const WIDTH: usize>(&self, factors: &[f64], output: usize, matrix: &mut [f64]) -> usize {
        let block: [f64; WIDTH] = std::array::from_fn(|lane| factors[output + lane]);
        for (index, value) in self.iter() {
            let row = &mut matrix[index * factors.len() + output..][..WIDTH];
            (0..WIDTH).for_each(|lane| row[lane] += value * block[lane]);
        }
        WIDTH
    }
}
