//! Tree traversal: from feature values to leaves and their outputs. Independent of training.
//!
//! `path::select_path` chooses among the traversal algorithms, which all find the same leaves.

mod batch;
mod byte_columns;
mod byte_scan;
mod category_keys;
mod flat_node;
mod flat_tree;
mod key_matrix;
mod leaf_assignments;
mod path;
mod row_block;
mod single_row;
mod small_batch_scan;
mod sparse_batch;
mod sparse_keys;
#[cfg(test)]
mod tests;
mod threshold_index;
mod top_levels;
mod tree_lane_scan;
mod truncated_keys;

pub(crate) use batch::BatchTraverser;
pub(crate) use byte_scan::ByteScanner;
pub(crate) use flat_node::FlatNode;
pub use flat_tree::FlatTree;
pub(crate) use key_matrix::KeyMatrix;
pub(crate) use leaf_assignments::LeafAssignments;
pub(crate) use path::TraversalPath;
pub(crate) use row_block::{RowBlock, RowBlockJob};
pub(crate) use single_row::traverse_single_row;
pub(crate) use sparse_keys::is_mostly_empty;
