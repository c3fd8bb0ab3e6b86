//! A validated, immutable tree.

use std::sync::Arc;

use super::distributions::LeafDistributions;
use super::leaf_values::LeafValues;
use super::node::{IndexRange, LeafOutput, Node, SplitCondition, UnalignedF64};
use super::serialization::{DeserializedTree, TrainingRecords, TreeDimensions, deserialize_tree, serialize_tree};
use super::structure::TreeStructure;
use super::validation::{TreeSummary, validate_structure};
use crate::Result;

/// A decision tree whose leaves are vectors of `output_count` values: class probabilities, or regression outputs.
///
/// It has a root. Every split's feature is less than `feature_count`, and its children are nodes after it.
#[derive(Debug, Clone)]
// The first two fields share a cache line with those of `FlatTree`.
#[repr(C)]
pub struct Tree {
    leaf_values: LeafValues,
    dimensions: TreeDimensions,
    structure: TreeStructure,
    summary: TreeSummary,
    is_regressor: bool,
    /// Present if the tree supports quantiles.
    distributions: Option<Arc<LeafDistributions>>,
    /// Present if the tree builder made the tree, unless it was stored in format 1.
    records: Option<TrainingRecords>,
}

impl Tree {
    /// The size of the leading fields, which single-row prediction reads.
    pub(crate) const HOT_FIELD_BYTES: usize = std::mem::offset_of!(Self, structure);

    /// A classifier with `output_count` classes.
    pub fn new(structure: TreeStructure, feature_count: usize, output_count: usize) -> Result<Self> {
        Self::from_structure(structure, TreeDimensions { feature_count, output_count }, false)
    }

    /// Each leaf of `structure` must have `output_count` outputs.
    pub fn new_regressor(structure: TreeStructure, feature_count: usize, output_count: usize) -> Result<Self> {
        Self::from_structure(structure, TreeDimensions { feature_count, output_count }, true)
    }

    fn from_structure(mut structure: TreeStructure, dimensions: TreeDimensions, is_regressor: bool) -> Result<Self> {
        let TreeDimensions { feature_count, output_count } = dimensions;
        structure.nodes.shrink_to_fit();
        let summary = validate_structure(&structure, feature_count, output_count, is_regressor)?;
        let vector_leaf_count = summary.vector_leaf_count as usize;
        let leaf_values = LeafValues::extract_from(&mut structure, output_count, vector_leaf_count, is_regressor)?;
        Ok(Self { leaf_values, dimensions, structure, summary, is_regressor, distributions: None, records: None })
    }

    /// The tree must have scalar leaves.
    pub(crate) fn with_distributions(self, distributions: LeafDistributions) -> Self {
        Self { distributions: Some(Arc::new(distributions)), ..self }
    }

    pub(crate) fn with_records(self, records: TrainingRecords) -> Self {
        Self { records: Some(records), ..self }
    }

    /// See [`TrainingRecords::weight_scale`].
    pub(crate) fn with_weight_scale(self, weight_scale: f64) -> Self {
        let records = self.records.map(|mut records| {
            records.weight_scale = weight_scale;
            records
        });
        Self { records, ..self }
    }

    pub fn get_records(&self) -> Option<&TrainingRecords> {
        self.records.as_ref()
    }

    /// Deserializes and validates untrusted `bytes`.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let DeserializedTree { structure, dimensions, is_regressor, distributions, records } = deserialize_tree(bytes)?;
        let tree = Self::from_structure(structure, dimensions, is_regressor)?;
        Ok(Self { distributions: distributions.map(Arc::new), records, ..tree })
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serialize_tree(self, self.get_distributions())
    }

    /// The deserialized tree supports quantiles only if each leaf holds a single target, equal to its value.
    pub fn to_bytes_without_distributions(&self) -> Result<Vec<u8>> {
        serialize_tree(self, self.get_distributions().filter(|distributions| !distributions.has_records()))
    }

    pub fn try_clone(&self) -> Result<Self> {
        Ok(Self {
            structure: self.structure.try_clone()?,
            leaf_values: self.leaf_values.try_clone()?,
            distributions: self.distributions.clone(),
            records: self.records.as_ref().map(TrainingRecords::try_clone).transpose()?,
            ..*self
        })
    }

    #[inline]
    pub fn is_regressor(&self) -> bool {
        self.is_regressor
    }

    /// Whether the tree is a regressor with one output.
    #[inline]
    pub(crate) fn has_scalar_leaves(&self) -> bool {
        self.is_regressor && self.output_count() == 1
    }

    #[inline]
    pub(crate) fn get_distributions(&self) -> Option<&LeafDistributions> {
        self.distributions.as_deref()
    }

    /// The largest magnitude among a regressor's leaf values.
    pub(crate) fn get_max_abs_value(&self) -> f64 {
        self.summary.max_abs_value
    }

    /// The values of a regressor's leaf, one for each output.
    #[inline]
    pub fn get_regression_values(&self, leaf_index: u32) -> &[f64] {
        match self.structure.nodes[leaf_index as usize] {
            Node::Leaf { outputs, .. } => self.leaf_values.get_dense_row(outputs),
            Node::Split { .. } => unreachable!("leaf_index is the index of a split"),
        }
    }

    /// The index of the leaf that one row reaches. `get_value` is called only for the features on its path.
    #[inline]
    pub(crate) fn find_leaf(&self, get_value: impl Fn(usize) -> f64) -> u32 {
        let mut node_index = 0;
        while let Node::Split { feature, left, condition } = self.structure.nodes[node_index as usize] {
            let value = get_value(feature as usize);
            let goes_left = match condition {
                _ if value.is_nan() => condition.is_missing_left(),
                SplitCondition::Numerical { threshold: UnalignedF64(threshold), .. } => value <= threshold,
                SplitCondition::Categorical { categories, .. } => {
                    categories.slice(&self.structure.categories).binary_search(&(value as u32)).is_ok()
                }
            };
            node_index = left + u32::from(!goes_left);
        }
        node_index
    }

    #[inline]
    pub fn get_structure(&self) -> &TreeStructure {
        &self.structure
    }

    #[inline]
    pub(crate) fn get_leaf_values(&self) -> &LeafValues {
        &self.leaf_values
    }

    /// The sparse output vector of the leaf with these fields, in ascending order of index.
    #[inline]
    pub fn get_leaf_outputs(&self, label: u32, outputs: IndexRange) -> impl Iterator<Item = LeafOutput> + '_ {
        let unit_entry = (outputs.len == 0).then_some(LeafOutput { index: label, value: 1.0 });
        self.leaf_values.get_entries(outputs).chain(unit_entry)
    }

    #[inline]
    pub fn feature_count(&self) -> usize {
        self.dimensions.feature_count
    }

    #[inline]
    pub fn output_count(&self) -> usize {
        self.dimensions.output_count
    }

    #[inline]
    pub fn node_count(&self) -> usize {
        self.structure.nodes.len()
    }

    pub fn leaf_count(&self) -> usize {
        self.node_count().div_ceil(2)
    }

    #[inline]
    pub fn get_depth(&self) -> u32 {
        self.summary.depth
    }

    /// The mean depth of the leaves, weighted by their training weights and rounded.
    #[inline]
    pub fn get_mean_leaf_depth(&self) -> u32 {
        self.summary.mean_leaf_depth
    }
}
