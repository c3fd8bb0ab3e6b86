//! Fallible constructors and small helpers for faer's matrices and vectors.

use faer::{Col, Mat};

use crate::{Error, Result};

fn make_allocation_error(element_count: usize) -> Error {
    Error::Memory { bytes: element_count.saturating_mul(size_of::<f64>()) }
}

pub(super) fn try_new_zero_matrix(row_count: usize, column_count: usize) -> Result<Mat<f64>> {
    let mut matrix = Mat::new();
    matrix
        .try_reserve(row_count, column_count)
        .map_err(|_| make_allocation_error(row_count.saturating_mul(column_count)))?;
    matrix.resize_with(row_count, column_count, |_, _| 0.0);
    Ok(matrix)
}

pub(super) fn try_new_vector(len: usize, compute_element: impl FnMut(usize) -> f64) -> Result<Col<f64>> {
    let mut vector = Col::zeros(0);
    vector.try_reserve(len).map_err(|_| make_allocation_error(len))?;
    vector.resize_with(len, compute_element);
    Ok(vector)
}

pub(super) fn try_clone_vector(vector: &Col<f64>) -> Result<Col<f64>> {
    let elements = as_slice(vector);
    try_new_vector(elements.len(), |index| elements[index])
}

/// Returns `left - right * factor`.
pub(super) fn try_subtract_scaled(left: &Col<f64>, right: &Col<f64>, factor: f64) -> Result<Col<f64>> {
    let (left, right) = (as_slice(left), as_slice(right));
    try_new_vector(left.len(), |index| left[index] - right[index] * factor)
}

/// Computes `target += factor * source`.
pub(super) fn add_scaled(target: &mut Col<f64>, source: &Col<f64>, factor: f64) {
    as_mut_slice(target).iter_mut().zip(as_slice(source)).for_each(|(target, source)| *target += factor * source);
}

pub(super) fn dot(left: &Col<f64>, right: &Col<f64>) -> f64 {
    left.transpose() * right
}

/// Unlike [`dot`], the summation order does not depend on the alignment or the instruction set.
pub(super) fn compute_dot(left: &[f64], right: &[f64]) -> f64 {
    let ((left_chunks, left_tail), (right_chunks, right_tail)) = (left.as_chunks::<8>(), right.as_chunks::<8>());
    let sums = left_chunks
        .iter()
        .zip(right_chunks)
        .fold([0.0; 8], |sums, (left, right)| std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane]));
    sums.into_iter().chain(left_tail.iter().zip(right_tail).map(|(left, right)| left * right)).sum()
}

#[inline]
pub(super) fn subtract_mean(values: &mut [f64]) {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
}

pub(super) fn as_slice(vector: &Col<f64>) -> &[f64] {
    vector.try_as_col_major().expect("an owned vector is contiguous").as_slice()
}

pub(super) fn as_mut_slice(vector: &mut Col<f64>) -> &mut [f64] {
    vector.try_as_col_major_mut().expect("an owned vector is contiguous").as_slice_mut()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn oversized_allocations_return_memory_errors() {
        assert!(matches!(try_new_zero_matrix(1 << 28, 1 << 28), Err(Error::Memory { .. })));
        assert!(matches!(try_new_vector(1 << 56, |_| 0.0), Err(Error::Memory { .. })));
    }

    /// The stride and alignment determine the summation order of faer's kernels.
    #[test]
    fn fallible_matrices_have_the_default_layout() {
        for size in [1, 3, 8, 37] {
            let actual = try_new_zero_matrix(size, size).unwrap();
            assert_eq!(actual.col_stride(), Mat::<f64>::zeros(size, size).col_stride());
            assert_eq!(actual.as_ptr().addr() % 64, 0);
        }
    }
}
