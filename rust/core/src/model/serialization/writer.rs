//! Serialization of a tree.

use super::{
    HAS_DISTRIBUTION, HAS_GAINS, HAS_INTEGER_TARGETS, HAS_INTEGER_VALUES, HAS_RECORDS, IS_REGRESSOR, LEAF_COUNTS,
    LEAF_PROBABILITIES, LEAF_PURE, LEAF_VALUES, MISSING_LEFT, SPLIT_CATEGORICAL, SPLIT_NUMERICAL, SUPPORTS_QUANTILES,
    TAG_BITS, TREE_FLAGS_MARKER,
};
use crate::Result;
use crate::memory::{try_reserve, try_with_capacity};
use crate::model::{
    FeatureGain, LeafDistribution, LeafDistributions, LeafOutput, Node, SplitCondition, Tree, UnalignedF64,
};

/// Integers of a smaller magnitude are stored as varints.
const VARINT_LIMIT: f64 = 1e15;
/// An upper bound on the size of the tree header, of a node without its entries, and of one entry.
const MAX_RECORD_BYTES: usize = 20;

pub(in crate::model) fn serialize_tree(tree: &Tree, distributions: Option<&LeafDistributions>) -> Result<Vec<u8>> {
    let (structure, leaf_values) = (tree.get_structure(), tree.get_leaf_values());
    let mut writer = Writer { bytes: try_with_capacity(structure.nodes.len() * 8 + 2 * MAX_RECORD_BYTES)? };
    let flags = (u64::from(tree.is_regressor()) * IS_REGRESSOR)
        | (u64::from(structure.feature_gains.is_some()) * HAS_GAINS)
        | (u64::from(distributions.is_some()) * SUPPORTS_QUANTILES)
        | (u64::from(tree.get_records().is_some()) * HAS_RECORDS);
    if flags != 0 {
        writer.bytes.push(TREE_FLAGS_MARKER);
        writer.write_varint(flags);
    }
    for count in [tree.feature_count(), tree.output_count(), tree.node_count()] {
        writer.write_varint(count as u64);
    }
    let mut stack = vec![0];
    while let Some(node_index) = stack.pop() {
        match structure.nodes[node_index as usize] {
            Node::Split { feature, left, condition } => {
                writer.write_split(feature, condition, &structure.categories)?;
                stack.extend([left + 1, left]);
            }
            Node::Leaf { weight, outputs, .. } if tree.is_regressor() => {
                let distribution =
                    distributions.and_then(|all| Some(all.get_record(all.get_record_offset(node_index)?)));
                writer.write_regression_leaf(weight, leaf_values.get_dense_row(outputs), distribution)?;
            }
            Node::Leaf { label, weight, outputs } => {
                writer.write_leaf(label, weight, leaf_values.get_entries(outputs))?;
            }
        }
    }
    if let Some(feature_gains) = &structure.feature_gains {
        writer.write_gains(feature_gains)?;
    }
    if let Some(records) = tree.get_records() {
        records.write_to(&mut writer)?;
    }
    Ok(writer.bytes)
}

#[inline]
fn fits_varint(value: f64) -> bool {
    value.abs() < VARINT_LIMIT && value as i64 as f64 == value
}

pub(super) struct Writer {
    pub bytes: Vec<u8>,
}

impl Writer {
    /// Reserves capacity for a node, so that the writes that follow do not allocate.
    #[inline]
    pub fn reserve_node(&mut self, entry_count: usize) -> Result<()> {
        try_reserve(&mut self.bytes, (1 + entry_count) * MAX_RECORD_BYTES)
    }

    /// Writes unsigned LEB128.
    pub fn write_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.bytes.push(value as u8);
    }

    pub fn write_f64(&mut self, value: f64) {
        self.bytes.extend(value.to_le_bytes());
    }

    /// Most weights are small integers. Any other is written as a zero followed by an `f64`.
    pub fn write_weight(&mut self, weight: f64) {
        if fits_varint(weight) {
            self.write_varint(weight as u64);
        } else {
            self.write_varint(0);
            self.write_f64(weight);
        }
    }

    /// If `is_integer`, writes a zigzag varint.
    fn write_number(&mut self, value: f64, is_integer: bool) {
        let integer = value as i64;
        if is_integer { self.write_varint((integer << 1 ^ integer >> 63) as u64) } else { self.write_f64(value + 0.0) }
    }

    fn write_gains(&mut self, feature_gains: &[FeatureGain]) -> Result<()> {
        self.reserve_node(feature_gains.len())?;
        self.write_varint(feature_gains.len() as u64);
        for &FeatureGain { feature, gain } in feature_gains {
            self.write_varint(feature.into());
            self.write_f64(gain);
        }
        Ok(())
    }

    fn write_regression_leaf(
        &mut self,
        weight: f64,
        values: &[f64],
        distribution: Option<LeafDistribution>,
    ) -> Result<()> {
        let has_integer_values = values.iter().all(|&value| fits_varint(value));
        let mut has_integer_targets = distribution.is_some();
        if let Some(distribution) = distribution {
            distribution.for_each_entry(|target, _| has_integer_targets &= fits_varint(target));
        }
        let flags = (u32::from(has_integer_values) * HAS_INTEGER_VALUES)
            | (u32::from(distribution.is_some()) * HAS_DISTRIBUTION)
            | (u32::from(has_integer_targets) * HAS_INTEGER_TARGETS);
        self.reserve_node(values.len() + distribution.map_or(0, |distribution| distribution.entry_count()))?;
        self.write_varint(u64::from(flags) << TAG_BITS | LEAF_VALUES);
        self.write_weight(weight);
        values.iter().for_each(|&value| self.write_number(value, has_integer_values));
        if let Some(distribution) = distribution {
            self.write_varint(distribution.entry_count() as u64);
            distribution.for_each_entry(|target, weight| {
                self.write_number(target, has_integer_targets);
                self.write_weight(weight);
            });
        }
        Ok(())
    }

    fn write_split(&mut self, feature: u32, condition: SplitCondition, all_categories: &[u32]) -> Result<()> {
        let header = u64::from(feature) << TAG_BITS | if condition.is_missing_left() { MISSING_LEFT } else { 0 };
        match condition {
            SplitCondition::Numerical { threshold: UnalignedF64(threshold), decimals, .. } => {
                self.reserve_node(0)?;
                self.write_varint(header | SPLIT_NUMERICAL);
                self.write_f64(threshold);
                self.bytes.push(decimals);
            }
            SplitCondition::Categorical { categories, .. } => {
                self.reserve_node(categories.len as usize)?;
                self.write_varint(header | SPLIT_CATEGORICAL);
                self.write_varint(u64::from(categories.len));
                categories.slice(all_categories).iter().for_each(|&category| self.write_varint(u64::from(category)));
            }
        }
        Ok(())
    }

    fn write_leaf(&mut self, label: u32, weight: f64, entries: impl Iterator<Item = LeafOutput> + Clone) -> Result<()> {
        let to_count = |entry: LeafOutput| (entry.value * weight).round();
        let entry_count = entries.clone().count();
        let tag = if entry_count == 0 {
            LEAF_PURE
        } else if weight < VARINT_LIMIT && entries.clone().all(|entry| to_count(entry) / weight == entry.value) {
            LEAF_COUNTS
        } else {
            LEAF_PROBABILITIES
        };
        self.reserve_node(entry_count)?;
        self.write_varint(u64::from(label) << TAG_BITS | tag);
        self.write_weight(weight);
        if tag != LEAF_PURE {
            self.write_varint(entry_count as u64);
        }
        for entry in entries {
            self.write_varint(u64::from(entry.index));
            if tag == LEAF_COUNTS { self.write_varint(to_count(entry) as u64) } else { self.write_f64(entry.value) }
        }
        Ok(())
    }
}
