//! Views of the caller's data, and the rank-encoded dataset that trees are built on.

mod any_targets;
mod binned;
mod column_stats;
mod compressed_matrix;
mod dataset;
mod feature_encoding;
mod fingerprint;
mod float32_keys;
mod limits;
mod matrix_view;
mod non_mode_bitmap;
mod rank_encoder;
mod rank_store;
mod ranked_column;
mod regression_targets;
mod row_major;
mod sample_values;
mod sort_key;
mod sparse_block;
mod sparse_encoding;
mod sparse_ranks;
mod targets;
mod weights;

pub use any_targets::Targets;
pub(crate) use binned::{
    BinStorage, BinnedDataset, BinnedFeature, Bundle, MISSING_BIN, SortedRow, WIDE_CODE_BITS, WORD_ROWS,
};
pub use compressed_matrix::CompressedMatrix;
pub(crate) use compressed_matrix::LineOffsets;
pub(crate) use dataset::{DatasetOptions, RankedDataset};
pub use fingerprint::compute_fingerprint;
pub(crate) use fingerprint::hash_targets;
pub use limits::{MAX_CATEGORIES, MAX_CLASSES, MAX_FEATURES, MAX_OUTPUTS, MAX_ROWS};
pub use matrix_view::{ColumnBlock, MatrixView};
pub(crate) use rank_store::RankStore;
pub(crate) use ranked_column::{KeyRange, MISSING_RANK, RankedColumn, SampleIndices};
pub use regression_targets::RegressionTargets;
pub(crate) use sample_values::SampleValues;
pub(crate) use sort_key::{MISSING_KEY, decode_sort_key, encode_sort_key, to_ordered_bits};
pub use sparse_block::{SparseBlock, SparseLayout, SparseValues};
pub(crate) use sparse_ranks::{ColumnEntry, FeatureSet, SparseRanks};
pub(crate) use targets::ClassSortedRows;
pub use targets::{ClassificationTargets, compute_balanced_weights};
pub(crate) use weights::{check_weights, make_weight_scaler};
