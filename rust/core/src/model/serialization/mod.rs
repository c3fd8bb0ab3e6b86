//! The binary format of a tree, as specified in `docs/model-file.md`.
//!
//! The nodes are stored in pre-order. Each starts with a varint header: a tag in the low bits, and above it the
//! feature of a split, the label of a classifier's leaf, or the flags of a regressor's leaf.

mod reader;
mod records;
mod writer;

pub(super) use reader::{DeserializedTree, deserialize_tree};
pub use records::{NodeRecord, TrainingRecords};
pub(super) use writer::serialize_tree;

/// Precedes the tree flags, which are omitted if none is set. No feature count starts with this byte.
const TREE_FLAGS_MARKER: u8 = 0;
const IS_REGRESSOR: u64 = 1;
/// The feature gains follow the last node.
const HAS_GAINS: u64 = 2;
const SUPPORTS_QUANTILES: u64 = 4;
/// The training records follow the gains.
const HAS_RECORDS: u64 = 8;

const TAG_BITS: u32 = 3;
const SPLIT_NUMERICAL: u64 = 0;
const SPLIT_CATEGORICAL: u64 = 2;
/// A flag in both split tags.
const MISSING_LEFT: u64 = 1;
const LEAF_PURE: u64 = 4;
/// Each probability is stored as the integer `probability * weight`.
const LEAF_COUNTS: u64 = 5;
const LEAF_PROBABILITIES: u64 = 6;
/// The only leaf tag of a regressor.
const LEAF_VALUES: u64 = 7;

/// The flags of a regressor's leaf. Integers are stored as zigzag varints.
const HAS_INTEGER_VALUES: u32 = 1;
const HAS_DISTRIBUTION: u32 = 2;
const HAS_INTEGER_TARGETS: u32 = 4;

#[derive(Debug, Clone, Copy)]
pub(super) struct TreeDimensions {
    pub feature_count: usize,
    pub output_count: usize,
}
