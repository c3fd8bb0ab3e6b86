//! Sums of many small regression trees, by SIMD evaluation of every split on [byte columns](super::byte_columns).
//!
//! A tree's leaves are numbered from left to right, and a row's state is the first leaf of its current subtree.
//! Splits are visited in pre-order, so a row is at a split exactly when its state is that split's first leaf.

#![allow(clippy::needless_range_loop, reason = "loops with constant bounds unroll into registers")]

use std::ops::Range;

use smallvec::SmallVec;

use super::byte_columns::{ByteColumn, ByteCondition, ByteEncoder, ByteEncoderBuilder, ByteTile, TILE_ROWS};
use super::flat_tree::FlatTree;
use super::tree_lane_scan::{MAX_LANE_COLUMNS, TreeLaneScanner};
use crate::Result;
use crate::data::MatrixView;
use crate::memory::try_resize;
use crate::model::Node;
use crate::parallel::ExecutionContext;
use crate::simd::{Select, Simd, SimdBase, dispatch, i8x64, load, simd, store};

/// A leaf number is one byte.
const MAX_LEAVES: usize = 256;
/// A tile of wider input would be far larger than the cache.
const MAX_FEATURES: usize = 2048;
/// The cost of a tile does not depend on its row count, so fewer rows are faster one at a time.
const MIN_ROWS: usize = 16;
/// The number of trees whose values are added to a row's sum while it is in a register.
const TREE_BATCH_SIZE: usize = 8;
const VECTOR_ROWS: usize = 64;
const NODES_PER_NANOSECOND: usize = 80;
const NANOSECONDS_PER_FEATURE: usize = 2;

#[derive(Debug, Clone, Copy)]
pub(super) struct ByteSplit {
    pub condition: ByteCondition,
    pub first_leaf: u8,
    pub first_right_leaf: u8,
}

#[derive(Debug, Clone)]
pub(super) struct ByteTree {
    /// In pre-order.
    pub splits: Vec<ByteSplit>,
    first_value_index: usize,
}

#[derive(Default)]
struct TileScratch {
    tile: ByteTile,
    /// Of shape (tile rows, sums).
    sums: Vec<f64>,
}

/// Regression trees with one output, of which tree `t` contributes to sum `t % sum_count`.
#[derive(Debug, Clone)]
pub(crate) struct ByteScanner {
    encoder: ByteEncoder,
    trees_by_sum: Vec<Vec<ByteTree>>,
    /// Followed by `MAX_LEAVES` zeros, so that any byte is a valid offset from a tree's first value.
    leaf_values: Vec<f64>,
    /// Its trees are in the order of `trees_by_sum`.
    lane_scanner: Option<TreeLaneScanner>,
}

impl ByteScanner {
    pub fn is_suitable_for(matrix: &MatrixView) -> bool {
        (1..=u32::MAX as usize).contains(&matrix.row_count())
            && !matrix.is_sparse()
            && matrix.feature_count() <= MAX_FEATURES
    }

    pub fn supports_row_count(&self, row_count: usize) -> bool {
        row_count >= MIN_ROWS || self.lane_scanner.is_some()
    }

    /// `None` if a tree or the category tables are too large.
    pub fn new(trees: &[FlatTree], sum_count: usize) -> Option<Self> {
        if trees.iter().any(|tree| tree.get_tree().leaf_count() > MAX_LEAVES) {
            return None;
        }
        let mut builder = ByteEncoderBuilder::new(trees.iter().map(|tree| tree.get_tree().get_structure()))?;
        let (mut trees_by_sum, mut leaf_values) = (vec![Vec::new(); sum_count], Vec::new());
        for (tree_index, tree) in trees.iter().enumerate() {
            let (structure, first_value_index) = (tree.get_tree().get_structure(), leaf_values.len());
            let mut splits: Vec<ByteSplit> = Vec::with_capacity(structure.nodes.len() / 2);
            // A right child has the index of its parent in `splits`.
            let mut stack: Vec<(u32, Option<usize>)> = vec![(0, None)];
            while let Some((node_index, parent_index)) = stack.pop() {
                let first_leaf = (leaf_values.len() - first_value_index) as u8;
                if let Some(parent_index) = parent_index {
                    splits[parent_index].first_right_leaf = first_leaf;
                }
                match structure.nodes[node_index as usize] {
                    Node::Leaf { .. } => leaf_values.push(tree.get_scalar_value(node_index)),
                    Node::Split { feature, left, condition } => {
                        stack.extend([(left + 1, Some(splits.len())), (left, None)]);
                        let condition = builder.add_split(feature, condition, &structure.categories);
                        splits.push(ByteSplit { condition, first_leaf, first_right_leaf: 0 });
                    }
                }
            }
            trees_by_sum[tree_index % sum_count].push(ByteTree { splits, first_value_index });
        }
        leaf_values.extend([0.0; MAX_LEAVES]);
        let ordered_trees: Vec<&ByteTree> = trees_by_sum.iter().flatten().collect();
        let lane_scanner = TreeLaneScanner::new(&ordered_trees, builder.encoder.column_count());
        Some(Self { encoder: builder.encoder, trees_by_sum, leaf_values, lane_scanner })
    }

    /// Adds the leaf values to `initial_sums` in tree order, and calls `write_rows` with each tile's sums, of shape
    /// (tile rows, sums), and its rows of the row-major `output`.
    pub fn for_each_tile<T: Send>(
        &self,
        matrix: &MatrixView,
        initial_sums: &[f64],
        output: &mut [T],
        context: &ExecutionContext,
        write_rows: impl Fn(&mut [f64], &mut [T]) + Sync,
    ) -> Result<()> {
        let (row_count, output_stride) = (matrix.row_count(), output.len() / matrix.row_count());
        if row_count < MIN_ROWS
            && let Some(scanner) = &self.lane_scanner
        {
            return output.chunks_mut(output_stride).enumerate().try_for_each(|(row, output)| {
                let mut sums = SmallVec::<f64, 16>::from(initial_sums);
                self.add_row_values(scanner, matrix, row, &mut sums, context)?;
                write_rows(&mut sums, output);
                Ok(())
            });
        }
        let nanoseconds_per_row =
            2 * self.leaf_values.len() / NODES_PER_NANOSECOND + matrix.feature_count() * NANOSECONDS_PER_FEATURE;
        let thread_count = context.choose_thread_count(row_count.saturating_mul(nanoseconds_per_row));
        let mut states: Vec<TileScratch> =
            (0..thread_count.min(row_count.div_ceil(TILE_ROWS))).map(|_| TileScratch::default()).collect();
        let output_tiles = output.chunks_mut(TILE_ROWS * output_stride).enumerate();
        context.try_for_each(&mut states, output_tiles, |scratch, (tile_index, output)| {
            let row_range = tile_index * TILE_ROWS..row_count.min((tile_index + 1) * TILE_ROWS);
            self.compute_sums(matrix, row_range, initial_sums, scratch, context)?;
            write_rows(&mut scratch.sums, output);
            Ok(())
        })
    }

    fn add_row_values(
        &self,
        scanner: &TreeLaneScanner,
        matrix: &MatrixView,
        row: usize,
        sums: &mut [f64],
        context: &ExecutionContext,
    ) -> Result<()> {
        let (mut values, mut bytes) = (vec![0.0; matrix.feature_count()], [0; MAX_LANE_COLUMNS]);
        matrix.read_rows(row..row + 1, values.len(), &mut values, |value| value);
        self.encoder.encode_row(&values, &mut bytes)?;
        let mut leaves = vec![0; scanner.lane_count()];
        dispatch!(context.isa.0, simd => scanner.find_leaves(simd, &bytes, &mut leaves));
        for ((sum, trees), leaves) in
            sums.iter_mut().zip(&self.trees_by_sum).zip(leaves.chunks(self.trees_by_sum[0].len()))
        {
            let values =
                trees.iter().zip(leaves).map(|(tree, &leaf)| self.leaf_values[tree.first_value_index + leaf as usize]);
            *sum = values.fold(*sum, |sum, value| sum + value);
        }
        Ok(())
    }

    fn compute_sums(
        &self,
        matrix: &MatrixView,
        row_range: Range<usize>,
        initial_sums: &[f64],
        TileScratch { tile, sums }: &mut TileScratch,
        context: &ExecutionContext,
    ) -> Result<()> {
        let (row_count, sum_count) = (row_range.len(), initial_sums.len());
        try_resize(sums, row_count * sum_count, 0.0)?;
        dispatch!(context.isa.0, simd => self.encoder.encode_tile(simd, matrix, row_range, tile))?;
        let mut leaves = [ByteColumn::ZERO; TREE_BATCH_SIZE];
        for (sum_index, trees) in self.trees_by_sum.iter().enumerate() {
            let row_sums = &mut [initial_sums[sum_index]; TILE_ROWS][..row_count];
            for trees in trees.chunks(TREE_BATCH_SIZE) {
                if self.encoder.has_categorical_splits() {
                    dispatch!(context.isa.0, simd => find_leaves::<_, true>(simd, trees, &tile.columns, &mut leaves));
                } else {
                    dispatch!(context.isa.0, simd => find_leaves::<_, false>(simd, trees, &tile.columns, &mut leaves));
                }
                if trees.len() == TREE_BATCH_SIZE {
                    self.add_leaf_values::<TREE_BATCH_SIZE>(trees, &leaves, row_sums);
                } else {
                    (0..trees.len())
                        .for_each(|index| self.add_leaf_values::<1>(&trees[index..], &leaves[index..], row_sums));
                }
            }
            sums[sum_index..].iter_mut().step_by(sum_count).zip(row_sums).for_each(|(sum, value)| *sum = *value);
        }
        Ok(())
    }

    /// Adds the leaf values of the first `TREE_COUNT` trees.
    fn add_leaf_values<const TREE_COUNT: usize>(&self, trees: &[ByteTree], leaves: &[ByteColumn], sums: &mut [f64]) {
        let tables: [&[f64; MAX_LEAVES]; TREE_COUNT] = std::array::from_fn(|index| {
            self.leaf_values[trees[index].first_value_index..].first_chunk().expect("the values are padded")
        });
        let leaves = &leaves[..TREE_COUNT];
        for (row, sum) in (0..TILE_ROWS).zip(sums) {
            let mut total = *sum;
            for index in 0..TREE_COUNT {
                total += tables[index][leaves[index].0[row] as u8 as usize];
            }
            *sum = total;
        }
    }
}

/// Writes each row's leaf number in each of `trees` to `leaves`.
#[simd]
fn find_leaves<S: Simd, const USES_MASKS: bool>(
    simd: S,
    trees: &[ByteTree],
    columns: &[ByteColumn],
    leaves: &mut [ByteColumn],
) {
    for (tree, leaves) in trees.iter().zip(leaves) {
        let mut states = [i8x64::splat(simd, 0); TILE_ROWS / VECTOR_ROWS];
        for &ByteSplit { condition, first_leaf, first_right_leaf } in &tree.splits {
            let column = &columns[condition.column_index as usize].0;
            for vector in 0..TILE_ROWS / VECTOR_ROWS {
                let bytes: i8x64<S> = load(simd, column, vector * VECTOR_ROWS);
                let bytes = if USES_MASKS { bytes & condition.mask } else { bytes };
                let moves_right = bytes.simd_gt(condition.threshold) & states[vector].simd_eq(first_leaf as i8);
                states[vector] = moves_right.select(i8x64::splat(simd, first_right_leaf as i8), states[vector]);
            }
        }
        for vector in 0..TILE_ROWS / VECTOR_ROWS {
            store(states[vector], &mut leaves.0, vector * VECTOR_ROWS);
        }
    }
}
