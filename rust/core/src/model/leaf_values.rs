//! The storage of a finished tree's leaf output vectors.

use super::node::{IndexRange, LeafOutput, Node};
use super::structure::TreeStructure;
use crate::Result;
use crate::memory::{try_collect, try_new_zeroed};

/// Up to this many outputs, adding a dense vector is faster than a loop of unpredictable length.
pub(crate) const MAX_DENSE_OUTPUTS: usize = 8;

#[derive(Debug, Clone)]
pub(crate) enum LeafValues {
    /// A leaf's `outputs` is the range of its entries.
    Sparse(Box<[LeafOutput]>),
    /// A row-major matrix: the identity matrix (in a classifier), then one row for each leaf with non-empty `outputs`.
    /// In such a leaf, `outputs.start` is the row index and `outputs.len` is the output count.
    Dense(Box<[f64]>),
}

impl LeafValues {
    /// Moves the leaf outputs out of a validated `structure`, and updates the ranges in its leaves.
    pub(super) fn extract_from(
        structure: &mut TreeStructure,
        output_count: usize,
        vector_leaf_count: usize,
        is_regressor: bool,
    ) -> Result<Self> {
        let entries = std::mem::take(&mut structure.leaf_outputs);
        if !is_regressor && (entries.is_empty() || output_count > MAX_DENSE_OUTPUTS) {
            return Ok(Self::Sparse(entries.into()));
        }
        let unit_row_count = if is_regressor { 0 } else { output_count };
        let mut matrix: Vec<f64> = try_new_zeroed((unit_row_count + vector_leaf_count) * output_count)?;
        (0..unit_row_count).for_each(|index| matrix[index * output_count + index] = 1.0);
        let mut row_index = unit_row_count;
        for node in &mut structure.nodes {
            if let Node::Leaf { outputs: outputs @ IndexRange { len: 1.., .. }, .. } = node {
                let row = &mut matrix[row_index * output_count..];
                outputs.slice(&entries).iter().for_each(|output| row[output.index as usize] = output.value);
                *outputs = IndexRange { start: row_index as u32, len: output_count as u32 };
                row_index += 1;
            }
        }
        Ok(Self::Dense(matrix.into()))
    }

    /// The stored entries of a leaf, without the zeros of a dense row. Empty for a unit vector.
    #[inline]
    pub(super) fn get_entries(&self, outputs: IndexRange) -> impl Iterator<Item = LeafOutput> + Clone + '_ {
        let len = outputs.len as usize;
        let (sparse_entries, dense_row): (&[LeafOutput], &[f64]) = match self {
            Self::Sparse(entries) => (outputs.slice(entries), &[]),
            Self::Dense(matrix) => (&[], &matrix[outputs.start as usize * len..][..len]),
        };
        let dense_entries = (0..).zip(dense_row).map(|(index, &value)| LeafOutput { index, value });
        sparse_entries.iter().copied().chain(dense_entries.filter(|output| output.value != 0.0))
    }

    /// The values of a regression leaf, one for each output.
    #[inline(always)]
    pub fn get_dense_row(&self, outputs: IndexRange) -> &[f64] {
        let Self::Dense(matrix) = self else { unreachable!("a regressor's leaf values are dense") };
        &matrix[outputs.start as usize * outputs.len as usize..][..outputs.len as usize]
    }

    pub fn value_count(&self) -> usize {
        match self {
            Self::Sparse(entries) => entries.len(),
            Self::Dense(matrix) => matrix.len(),
        }
    }

    pub(super) fn try_clone(&self) -> Result<Self> {
        Ok(match self {
            Self::Sparse(entries) => Self::Sparse(try_collect(entries.iter().copied())?.into()),
            Self::Dense(matrix) => Self::Dense(try_collect(matrix.iter().copied())?.into()),
        })
    }
}
