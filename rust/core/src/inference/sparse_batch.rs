//! Traversal of one tree by many sparse rows.
//!
//! A node's *fill path* is the path of a row that stores no value. Trees on sparse data have fill paths of thousands
//! of nodes, so a group of rows follows one together, and each split visits only the rows that store its feature.

use super::flat_tree::FlatTree;
use super::sparse_keys::SparseKeys;

/// Looking up a feature in a row takes about as long as visiting this many keys of a column.
const KEYS_PER_LOOKUP: usize = 8;

#[derive(Default)]
pub(super) struct SparseTraverser {
    /// The first node of each pending group, and its start in `pending_rows`.
    pending_groups: Vec<(u32, usize)>,
    pending_rows: Vec<u32>,
    /// A superset of the rows that are still on the current fill path.
    group_rows: Vec<u32>,
}

impl SparseTraverser {
    /// Writes the leaf of each of `selected_rows` to `row_nodes`. Until then, a row has the first node of its group.
    pub fn find_leaves(&mut self, tree: &FlatTree, keys: &SparseKeys, selected_rows: &[u32], row_nodes: &mut [u32]) {
        row_nodes.fill(u32::MAX);
        selected_rows.iter().for_each(|&row| row_nodes[row as usize] = 0);
        self.pending_rows.extend(selected_rows);
        self.pending_groups.push((0, 0));
        while let Some((first_node, start)) = self.pending_groups.pop() {
            if let [row] = self.pending_rows[start..] {
                row_nodes[row as usize] = keys.find_leaf(tree, row, first_node);
                self.pending_rows.pop();
                continue;
            }
            self.group_rows.clear();
            self.group_rows.extend(self.pending_rows.drain(start..));
            let leaf_index = self.follow_fill_path(tree, keys, first_node, row_nodes);
            for &row in &self.group_rows {
                if row_nodes[row as usize] == first_node {
                    row_nodes[row as usize] = leaf_index;
                }
            }
        }
    }

    /// Moves the rows that leave the path to new groups, and returns the leaf of the others.
    fn follow_fill_path(&mut self, tree: &FlatTree, keys: &SparseKeys, first_node: u32, row_nodes: &mut [u32]) -> u32 {
        let (nodes, categories) = (tree.get_nodes(), tree.get_categories());
        let (mut node_index, mut row_count) = (first_node, self.group_rows.len());
        while row_count > 0 && !nodes[node_index as usize].is_leaf(node_index) {
            let (node, start) = (nodes[node_index as usize], self.pending_rows.len());
            let feature = node.get_feature();
            node_index = node.select_child(keys.get_fill_key(feature), categories);
            let (leaves_path, other_child) =
                (|key: u64| node.select_child(key, categories) != node_index, 2 * node.left + 1 - node_index);
            match keys.get_column(feature).filter(|(rows, _)| rows.len() <= KEYS_PER_LOOKUP * row_count) {
                Some((rows, column_keys)) => {
                    for (&row, &key) in rows.iter().zip(column_keys) {
                        if (row_nodes[row as usize] == first_node) & leaves_path(key) {
                            self.pending_rows.push(row);
                        }
                    }
                }
                None => {
                    if self.group_rows.len() > row_count {
                        self.group_rows.retain(|&row| row_nodes[row as usize] == first_node);
                    }
                    let leaving_rows = self
                        .group_rows
                        .iter()
                        .filter(|&&row| keys.find_stored_key(row, feature).is_some_and(leaves_path));
                    self.pending_rows.extend(leaving_rows);
                }
            }
            if self.pending_rows.len() > start {
                self.pending_rows[start..].iter().for_each(|&row| row_nodes[row as usize] = other_child);
                self.pending_groups.push((other_child, start));
                row_count -= self.pending_rows.len() - start;
            }
        }
        node_index
    }
}
