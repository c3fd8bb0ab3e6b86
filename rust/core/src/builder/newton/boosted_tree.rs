//! A boosted tree whose splits are final, but whose leaf values may still change.

use crate::Result;
use crate::builder::split_gains::sum_gains_by_feature;
use crate::model::{IndexRange, LeafOutput, Node, Tree, TreeStructure};

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct BoostedLeaf {
    pub node_index: u32,
    pub row_count: u32,
    /// The builder sets the Newton step, in grid units.
    pub value: f64,
    pub weight: f64,
}

pub(crate) struct BoostedTree {
    /// Its leaves are placeholders.
    pub structure: TreeStructure,
    /// By leaf id.
    pub leaves: Vec<BoostedLeaf>,
    /// By node index.
    pub gains: Vec<f64>,
}

impl BoostedTree {
    /// The leaf values are multiplied by `value_unit`.
    pub fn finish_tree(mut self, feature_count: usize, value_unit: f64) -> Result<Tree> {
        for leaf in &self.leaves {
            let output = LeafOutput { index: 0, value: leaf.value * value_unit };
            let outputs = IndexRange::append(&mut self.structure.leaf_outputs, [output]);
            self.structure.nodes[leaf.node_index as usize] = Node::Leaf { label: 0, weight: leaf.weight, outputs };
        }
        let mut structure = self.structure.to_depth_first_order()?;
        structure.feature_gains = Some(sum_gains_by_feature(&self.structure.nodes, &self.gains, feature_count)?);
        Tree::new_regressor(structure, feature_count, 1)
    }
}
