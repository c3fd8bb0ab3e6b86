//! Collecting the node statistics that a finished tree keeps as its `TrainingRecords`.

use crate::Result;
use crate::criterion::Criterion;
use crate::memory::try_new_zeroed;
use crate::model::{Node, NodeRecord, TrainingRecords, Tree, compute_node_weights};
use crate::simd::reserve_padded_len;

/// Each array is indexed by node. Every node of a tree is recorded, so the arrays are reused without clearing.
#[derive(Default)]
pub(super) struct NodeRecorder {
    sample_counts: Vec<u32>,
    /// Empty unless [`Criterion::RECORDS_GAINS`].
    costs: Vec<f64>,
    /// A row for each node. Empty unless the values of splits are recorded.
    values: Vec<f64>,
    output_count: usize,
}

#[inline(always)]
fn get_row_mut<T: Copy + Default>(buffer: &mut Vec<T>, node_index: u32, row_len: usize) -> &mut [T] {
    let start = node_index as usize * row_len;
    &mut reserve_padded_len(buffer, start + row_len, start + start / 2)[start..start + row_len]
}

impl NodeRecorder {
    #[inline(always)]
    pub fn record_sample_count(&mut self, node_index: u32, sample_count: usize) {
        get_row_mut(&mut self.sample_counts, node_index, 1)[0] = sample_count as u32;
    }

    #[inline(always)]
    pub fn record_cost(&mut self, node_index: u32, cost: f64) {
        get_row_mut(&mut self.costs, node_index, 1)[0] = cost;
    }

    pub fn get_values_mut(&mut self, node_index: u32, output_count: usize) -> &mut [f64] {
        self.output_count = output_count;
        get_row_mut(&mut self.values, node_index, output_count)
    }

    fn get_values(&self, node_index: usize) -> &[f64] {
        &self.values[node_index * self.output_count..][..self.output_count]
    }

    pub fn copy_node_from(&mut self, source: &Self, source_index: usize, target_index: u32) {
        self.record_sample_count(target_index, source.sample_counts[source_index] as usize);
        if let Some(&cost) = source.costs.get(source_index) {
            self.record_cost(target_index, cost);
        }
        if source.output_count > 0 {
            self.get_values_mut(target_index, source.output_count).copy_from_slice(source.get_values(source_index));
        }
    }

    /// `unordered_nodes` are the recorded nodes, if `tree` has them in another order.
    pub fn encode_records<C: Criterion>(
        &self,
        criterion: &C,
        tree: &Tree,
        unordered_nodes: Option<&[Node]>,
    ) -> Result<TrainingRecords> {
        let (nodes, includes_splits) = (&tree.get_structure().nodes, self.output_count > 0);
        let source_indices = unordered_nodes.map(|source| find_source_indices(source, nodes)).transpose()?;
        let split_weights = if includes_splits { compute_node_weights(tree)? } else { Vec::new() };
        TrainingRecords::encode(nodes, includes_splits, |node_index| {
            let index = source_indices.as_ref().map_or(node_index, |indices| indices[node_index] as usize);
            let impurity = match nodes[node_index] {
                _ if !C::RECORDS_GAINS || self.costs[index] == 0.0 => 0.0,
                Node::Leaf { weight, .. } => criterion.convert_to_impurity(self.costs[index] / weight),
                Node::Split { .. } => criterion.convert_to_impurity(self.costs[index] / split_weights[node_index]),
            };
            NodeRecord { sample_count: self.sample_counts[index], impurity, values: self.get_values(index) }
        })
    }
}

/// For each node of `target`, the index of the same node in `source`.
fn find_source_indices(source: &[Node], target: &[Node]) -> Result<Vec<u32>> {
    let mut source_indices: Vec<u32> = try_new_zeroed(target.len())?;
    for (index, &node) in target.iter().enumerate() {
        if let (Node::Split { left, .. }, Node::Split { left: source_left, .. }) =
            (node, source[source_indices[index] as usize])
        {
            source_indices[left as usize..][..2].copy_from_slice(&[source_left, source_left + 1]);
        }
    }
    Ok(source_indices)
}
