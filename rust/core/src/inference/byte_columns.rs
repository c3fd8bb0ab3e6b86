//! A tile of rows encoded in byte columns, so that any split is one SIMD comparison of bytes.
//!
//! A numerical column holds a value's rank among 255 consecutive thresholds of the model, and a categorical column
//! holds the results of seven splits. The encoding loses no information that a split needs.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use super::threshold_index::{MISSING_RANK, RANK_BATCH_SIZE, ThresholdIndex};
use crate::data::MatrixView;
use crate::memory::try_resize;
use crate::model::{Node, SplitCondition, TreeStructure, UnalignedF64};
use crate::simd::{Simd, SimdBase, load, simd, store, u8x64};
use crate::{Error, Result};

pub(super) const TILE_ROWS: usize = 256;
/// A power of two would map all features of a row to one cache set.
const VALUE_STRIDE: usize = TILE_ROWS + 8;
const THRESHOLDS_PER_COLUMN: usize = 255;
/// The sign bit is unused, because the comparison is signed.
const CATEGORICAL_SPLITS_PER_COLUMN: usize = 7;
/// A category table of this size is one SIMD shuffle.
const SHUFFLE_TABLE_LEN: usize = 64;
const MAX_CATEGORY_TABLE_BYTES: usize = 1 << 26;

#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct ByteColumn(pub [i8; TILE_ROWS]);

impl ByteColumn {
    pub const ZERO: Self = Self([0; TILE_ROWS]);
}

/// A row goes right if `byte & mask > threshold`.
#[derive(Debug, Clone, Copy)]
pub(super) struct ByteCondition {
    pub column_index: u32,
    pub mask: i8,
    pub threshold: i8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct RankWindow {
    first_rank: i32,
    missing_byte: i8,
}

impl RankWindow {
    #[inline(always)]
    fn encode_rank(self, rank: i32) -> i8 {
        let present_byte = (rank - self.first_rank - 128).clamp(-128, 127);
        (if rank == MISSING_RANK { i32::from(self.missing_byte) } else { present_byte }) as i8
    }
}

#[derive(Debug, Clone)]
struct NumericalFeature {
    index: ThresholdIndex,
    column_indices: Vec<(RankWindow, u32)>,
}

#[derive(Debug, Clone)]
struct CategoryTable {
    column_index: u32,
    split_count: usize,
    /// By code, one bit for each split that sends the code right.
    right_bits: Vec<u8>,
}

/// Code 0 is a missing value and code `c + 1` is category `c`. The last code is any category that no split lists.
#[derive(Debug, Clone, Default)]
struct CategoricalFeature {
    code_count: usize,
    tables: Vec<CategoryTable>,
}

#[derive(Default)]
pub(super) struct ByteTile {
    /// Of shape (features, `VALUE_STRIDE`).
    values: Vec<f64>,
    pub columns: Vec<ByteColumn>,
}

#[derive(Debug, Clone)]
pub(super) struct ByteEncoder {
    numerical_features: BTreeMap<u32, NumericalFeature>,
    categorical_features: BTreeMap<u32, CategoricalFeature>,
    column_count: u32,
}

#[derive(PartialEq, Eq, Hash)]
struct CategoricalSplit<'a> {
    feature: u32,
    left_categories: &'a [u32],
    missing_left: bool,
}

/// Allocates the columns of an encoder as the splits need them.
pub(super) struct ByteEncoderBuilder<'a> {
    pub encoder: ByteEncoder,
    categorical_conditions: HashMap<CategoricalSplit<'a>, ByteCondition>,
}

impl<'a> ByteEncoderBuilder<'a> {
    /// `None` if the category tables could be too large.
    pub fn new(structures: impl Iterator<Item = &'a TreeStructure>) -> Option<Self> {
        let mut thresholds: BTreeMap<u32, Vec<f64>> = BTreeMap::new();
        let mut categorical_features: BTreeMap<u32, CategoricalFeature> = BTreeMap::new();
        let mut categorical_split_count = 0;
        for structure in structures {
            for &node in &structure.nodes {
                let Node::Split { feature, condition, .. } = node else { continue };
                match condition {
                    SplitCondition::Numerical { threshold: UnalignedF64(threshold), .. } => {
                        thresholds.entry(feature).or_default().push(threshold);
                    }
                    SplitCondition::Categorical { categories, .. } => {
                        let max_category = categories.slice(&structure.categories).last().copied().unwrap_or(0);
                        let code_count = &mut categorical_features.entry(feature).or_default().code_count;
                        *code_count = (max_category as usize + 3).max(SHUFFLE_TABLE_LEN).max(*code_count);
                        categorical_split_count += 1;
                    }
                }
            }
        }
        let max_code_count = categorical_features.values().map(|feature| feature.code_count).max().unwrap_or(0);
        let max_table_count = categorical_split_count / CATEGORICAL_SPLITS_PER_COLUMN + categorical_features.len();
        if max_code_count.saturating_mul(max_table_count) > MAX_CATEGORY_TABLE_BYTES {
            return None;
        }
        let make_feature =
            |thresholds| NumericalFeature { index: ThresholdIndex::new(thresholds), column_indices: Vec::new() };
        let numerical_features = thresholds.into_iter().map(|(key, values)| (key, make_feature(values))).collect();
        let encoder = ByteEncoder { numerical_features, categorical_features, column_count: 0 };
        Some(Self { encoder, categorical_conditions: HashMap::new() })
    }

    /// The split belongs to one of the structures passed to `new`.
    pub fn add_split(&mut self, feature: u32, condition: SplitCondition, all_categories: &'a [u32]) -> ByteCondition {
        match condition {
            SplitCondition::Numerical { threshold: UnalignedF64(threshold), missing_left, .. } => {
                self.encoder.add_numerical_split(feature, threshold, missing_left)
            }
            SplitCondition::Categorical { categories, missing_left } => {
                let left_categories = categories.slice(all_categories);
                let split = CategoricalSplit { feature, left_categories, missing_left };
                let entry = self.categorical_conditions.entry(split);
                *entry.or_insert_with_key(|split| self.encoder.add_categorical_split(split))
            }
        }
    }
}

impl ByteEncoder {
    pub fn has_categorical_splits(&self) -> bool {
        !self.categorical_features.is_empty()
    }

    fn add_numerical_split(&mut self, feature: u32, threshold: f64, missing_left: bool) -> ByteCondition {
        let feature = self.numerical_features.get_mut(&feature).expect("the builder has seen the split");
        let rank = feature.index.find_rank(threshold);
        let offset = rank % THRESHOLDS_PER_COLUMN;
        let missing_byte = if missing_left { i8::MIN } else { i8::MAX };
        let window = RankWindow { first_rank: (rank - offset) as i32, missing_byte };
        let known_index = feature.column_indices.iter().find_map(|&(other, index)| (other == window).then_some(index));
        let column_index = known_index.unwrap_or_else(|| {
            feature.column_indices.push((window, self.column_count));
            self.column_count += 1;
            self.column_count - 1
        });
        ByteCondition { column_index, mask: -1, threshold: (offset as i32 - 128) as i8 }
    }

    fn add_categorical_split(&mut self, split: &CategoricalSplit) -> ByteCondition {
        let CategoricalFeature { code_count, tables } =
            self.categorical_features.get_mut(&split.feature).expect("the builder has seen the split");
        if tables.last().is_none_or(|table| table.split_count == CATEGORICAL_SPLITS_PER_COLUMN) {
            let right_bits = vec![u8::MAX; *code_count];
            tables.push(CategoryTable { column_index: self.column_count, split_count: 0, right_bits });
            self.column_count += 1;
        }
        let table = tables.last_mut().expect("a table with an unused bit exists");
        let mask = 1u8 << table.split_count;
        table.split_count += 1;
        let left_codes = split.left_categories.iter().map(|&category| category as usize + 1);
        left_codes.chain(split.missing_left.then_some(0)).for_each(|code| table.right_bits[code] &= !mask);
        ByteCondition { column_index: table.column_index, mask: mask as i8, threshold: 0 }
    }

    pub fn column_count(&self) -> usize {
        self.column_count as usize
    }

    /// Writes one row's byte in each column. Fails if a value is infinite.
    pub fn encode_row(&self, values: &[f64], bytes: &mut [i8]) -> Result<()> {
        if let Some(column) = values.iter().position(|value| value.is_infinite()) {
            return Err(Error::Infinite { column });
        }
        for (&feature, NumericalFeature { index, column_indices }) in &self.numerical_features {
            let value = values[feature as usize];
            let rank = if value.is_nan() { MISSING_RANK } else { index.find_rank(value) as i32 };
            column_indices.iter().for_each(|&(window, column)| bytes[column as usize] = window.encode_rank(rank));
        }
        for (&feature, categorical_feature) in &self.categorical_features {
            let code = categorical_feature.find_code(values[feature as usize]) as usize;
            for table in &categorical_feature.tables {
                bytes[table.column_index as usize] = table.right_bits[code] as i8;
            }
        }
        Ok(())
    }

    /// Encodes at most [`TILE_ROWS`] rows. Fails if a value is infinite.
    #[simd]
    pub fn encode_tile<S: Simd>(
        &self,
        simd: S,
        matrix: &MatrixView,
        row_range: Range<usize>,
        tile: &mut ByteTile,
    ) -> Result<()> {
        try_resize(&mut tile.values, matrix.feature_count() * VALUE_STRIDE, 0.0)?;
        try_resize(&mut tile.columns, self.column_count as usize, ByteColumn::ZERO)?;
        let padded_len = row_range.len().next_multiple_of(RANK_BATCH_SIZE);
        let rows: [u32; TILE_ROWS] =
            std::array::from_fn(|index| (row_range.start + index).min(row_range.end - 1) as u32);
        matrix.read_tile(&rows[..padded_len], VALUE_STRIDE, &mut tile.values);
        for (column, values) in tile.values.as_chunks::<VALUE_STRIDE>().0.iter().enumerate() {
            if values[..padded_len].iter().fold(false, |is_found, value| is_found | value.is_infinite()) {
                return Err(Error::Infinite { column });
            }
        }
        let get_values = |feature: u32| &tile.values[feature as usize * VALUE_STRIDE..][..padded_len];
        let mut ranks = [0; TILE_ROWS];
        for (&feature, NumericalFeature { index, column_indices }) in &self.numerical_features {
            index.write_ranks(get_values(feature), &mut ranks[..padded_len]);
            for &(window, column_index) in column_indices {
                for (byte, &rank) in tile.columns[column_index as usize].0.iter_mut().zip(&ranks) {
                    *byte = window.encode_rank(rank);
                }
            }
        }
        for (&feature, categorical_feature) in &self.categorical_features {
            categorical_feature.encode_values(simd, get_values(feature), &mut tile.columns);
        }
        Ok(())
    }
}

impl CategoricalFeature {
    #[inline(always)]
    fn find_code(&self, value: f64) -> u32 {
        if value.is_nan() { 0 } else { (value as u32).min(self.code_count as u32 - 2) + 1 }
    }

    #[inline(always)]
    fn encode_values<S: Simd>(&self, simd: S, values: &[f64], columns: &mut [ByteColumn]) {
        let mut codes = [0u32; TILE_ROWS];
        for (code, &value) in codes.iter_mut().zip(values) {
            *code = self.find_code(value);
        }
        let byte_codes = codes.map(|code| code as u8);
        for CategoryTable { column_index, right_bits, .. } in &self.tables {
            let column: &mut [u8] = bytemuck::cast_slice_mut(&mut columns[*column_index as usize].0);
            if self.code_count > SHUFFLE_TABLE_LEN {
                column.iter_mut().zip(&codes).for_each(|(byte, &code)| *byte = right_bits[code as usize]);
                continue;
            }
            let table: u8x64<S> = load(simd, right_bits, 0);
            for offset in (0..TILE_ROWS).step_by(SHUFFLE_TABLE_LEN) {
                store(table.swizzle_dyn(load::<S, u8x64<S>>(simd, &byte_codes, offset)), column, offset);
            }
        }
    }
}
