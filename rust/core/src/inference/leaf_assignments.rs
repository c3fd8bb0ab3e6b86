//! The result of a batch traversal, and the accumulation of its leaf outputs.

use super::flat_node::FlatNode;
use super::flat_tree::FlatTree;
use crate::model::{LeafValues, MAX_DENSE_OUTPUTS};

/// The leaves that the selected rows of a block reach in one tree.
#[derive(Clone, Copy)]
pub(crate) struct LeafAssignments<'a> {
    tree: &'a FlatTree,
    selected_rows: &'a [u32],
    /// One entry for each row of the block. Those of unselected rows are unspecified.
    leaf_indices: &'a [u32],
}

impl<'a> LeafAssignments<'a> {
    /// # Safety
    /// Each of `selected_rows` is an index of `leaf_indices`, and its entry there is a node index of `tree`.
    #[inline(always)]
    pub(super) unsafe fn new(tree: &'a FlatTree, selected_rows: &'a [u32], leaf_indices: &'a [u32]) -> Self {
        Self { tree, selected_rows, leaf_indices }
    }

    /// Each selected row with the index of its leaf.
    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = (usize, u32)> {
        self.selected_rows.iter().map(move |&row| {
            // SAFETY: by the contract of `new`, `row` is an index of `leaf_indices`.
            (row as usize, unsafe { *self.leaf_indices.get_unchecked(row as usize) })
        })
    }

    /// Each selected row with the value of its leaf in a regressor with one output.
    #[inline(always)]
    pub fn iter_scalar_values(self) -> impl Iterator<Item = (usize, f64)> {
        self.iter_leaf_nodes().map(|(row, leaf)| (row, leaf.get_scalar_value()))
    }

    /// Adds each selected row's leaf outputs in a classifier to `sums`, of shape (block rows, outputs).
    pub fn add_outputs(self, sums: &mut [f64]) {
        let output_count = self.tree.get_tree().output_count();
        assert_eq!(sums.len(), self.leaf_indices.len() * output_count);
        match self.tree.get_tree().get_leaf_values() {
            LeafValues::Dense(matrix) => {
                let kernels: [_; MAX_DENSE_OUTPUTS] = [
                    Self::add_dense_outputs::<1>,
                    Self::add_dense_outputs::<2>,
                    Self::add_dense_outputs::<3>,
                    Self::add_dense_outputs::<4>,
                    Self::add_dense_outputs::<5>,
                    Self::add_dense_outputs::<6>,
                    Self::add_dense_outputs::<7>,
                    Self::add_dense_outputs::<8>,
                ];
                kernels[output_count - 1](self, matrix, sums);
            }
            // All leaves are unit vectors.
            LeafValues::Sparse(entries) if entries.is_empty() => {
                self.iter_output_starts().for_each(|(row, label)| sums[row * output_count + label] += 1.0);
            }
            LeafValues::Sparse(_) => self.iter().for_each(|(row, leaf_index)| {
                self.tree.add_leaf_outputs(leaf_index, &mut sums[row * output_count..]);
            }),
        }
    }

    fn add_dense_outputs<const OUTPUT_COUNT: usize>(self, matrix: &[f64], sums: &mut [f64]) {
        let (matrix, sums) = (matrix.as_chunks::<OUTPUT_COUNT>().0, sums.as_chunks_mut::<OUTPUT_COUNT>().0);
        for (row, matrix_row) in self.iter_output_starts() {
            let (row_sums, values) = (sums[row], matrix[matrix_row]);
            sums[row] = std::array::from_fn(|index| row_sums[index] + values[index]);
        }
    }

    /// Each selected row with the start of its leaf's output range.
    #[inline(always)]
    fn iter_output_starts(self) -> impl Iterator<Item = (usize, usize)> {
        self.iter_leaf_nodes().map(|(row, leaf)| (row, leaf.get_outputs().start as usize))
    }

    #[inline(always)]
    fn iter_leaf_nodes(self) -> impl Iterator<Item = (usize, FlatNode)> {
        let nodes = self.tree.get_nodes();
        self.iter().map(move |(row, leaf_index)| {
            // SAFETY: by the contract of `new`, `leaf_index` is a node index of the tree.
            (row, unsafe { *nodes.get_unchecked(leaf_index as usize) })
        })
    }
}
