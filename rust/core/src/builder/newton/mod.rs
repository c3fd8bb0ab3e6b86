//! Building a boosted tree.
//!
//! It grows best first like any other tree, but a leaf's search is completed only once it may hold the best split, and
//! only the selected split is partitioned. A team of threads shares each step.

mod boosted_tree;
mod frontier;
mod growth;
mod leaf_ids;
mod row_partition;
mod split_rule;

pub(crate) use boosted_tree::BoostedTree;
pub(crate) use growth::{NewtonBuilder, NewtonConfig};
pub(crate) use row_partition::RowPartition;
