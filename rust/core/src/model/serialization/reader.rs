//! Deserialization of a tree from untrusted bytes.

use super::{
    HAS_DISTRIBUTION, HAS_GAINS, HAS_INTEGER_TARGETS, HAS_INTEGER_VALUES, HAS_RECORDS, IS_REGRESSOR, LEAF_COUNTS,
    LEAF_PROBABILITIES, LEAF_PURE, LEAF_VALUES, MISSING_LEFT, SPLIT_CATEGORICAL, SUPPORTS_QUANTILES, TAG_BITS,
    TREE_FLAGS_MARKER, TrainingRecords, TreeDimensions,
};
use crate::Result;
use crate::data::MAX_OUTPUTS;
use crate::memory::{catch_allocation_failure, try_reserve, try_with_capacity};
use crate::model::validation::{WEIGHT_RANGE, check_count, check_invariant, make_corrupt_model_error};
use crate::model::{
    DistributionEncoder, DistributionEntry, FeatureGain, IndexRange, LeafDistributions, LeafOutput, Node,
    SplitCondition, TargetTable, TreeStructure, UnalignedF64,
};

/// The longest varint that the reader accepts.
const MAX_VARINT_BYTES: u32 = 8;
const PROBABILITY_SUM_TOLERANCE: f64 = 1e-9;

/// The indices in `structure` are not yet validated against `dimensions`.
pub(in crate::model) struct DeserializedTree {
    pub structure: TreeStructure,
    pub dimensions: TreeDimensions,
    pub is_regressor: bool,
    pub distributions: Option<LeafDistributions>,
    pub records: Option<TrainingRecords>,
}

/// The leaf distributions read so far.
#[derive(Default)]
struct DistributionBuffers {
    encoder: DistributionEncoder,
    targets: Vec<f64>,
    /// Those of the current leaf.
    entries: Vec<DistributionEntry>,
}

pub(in crate::model) fn deserialize_tree(bytes: &[u8]) -> Result<DeserializedTree> {
    catch_allocation_failure(|| {
        let mut reader = Reader { remaining: bytes };
        let flags = reader.read_tree_flags()?;
        let (is_regressor, supports_quantiles) = (flags & IS_REGRESSOR != 0, flags & SUPPORTS_QUANTILES != 0);
        let dimensions = TreeDimensions {
            feature_count: reader.read_u32("feature_count")? as usize,
            output_count: reader.read_u32("output_count")? as usize,
        };
        let TreeDimensions { output_count, .. } = dimensions;
        check_count("output_count", output_count, MAX_OUTPUTS)?;
        check_invariant(!supports_quantiles || (is_regressor && output_count == 1), move || {
            format!("quantiles require a regressor with one output, got flags={flags} and output_count={output_count}")
        })?;
        let mut buffers = DistributionBuffers::default();
        let node_count = reader.read_length("node_count", 2)?;
        let mut structure = TreeStructure { nodes: try_with_capacity(node_count)?, ..TreeStructure::default() };
        structure.reset();
        let mut stack = vec![0];
        while let Some(node_index) = stack.pop() {
            let header = reader.read_varint("node header")?;
            let (tag, payload) = (header % (1 << TAG_BITS), convert_to_u32("feature or label", header >> TAG_BITS)?);
            structure.nodes[node_index as usize] = match tag {
                ..LEAF_PURE => {
                    let condition = reader.read_condition(tag, &mut structure.categories)?;
                    let left = structure.add_children();
                    stack.extend([left + 1, left]);
                    Node::Split { feature: payload, left, condition }
                }
                LEAF_PURE..=LEAF_PROBABILITIES if !is_regressor => {
                    reader.read_leaf(tag, payload, &mut structure.leaf_outputs)?
                }
                LEAF_VALUES if is_regressor => {
                    let distribution_flags =
                        if supports_quantiles { HAS_DISTRIBUTION | HAS_INTEGER_TARGETS } else { 0 };
                    let max_flags = HAS_INTEGER_VALUES | distribution_flags;
                    check_invariant(payload <= max_flags, move || {
                        format!("flags of node {node_index} must be at most {max_flags}, got {payload}")
                    })?;
                    let leaf = reader.read_regression_leaf(payload, output_count, &mut structure.leaf_outputs)?;
                    if payload & HAS_DISTRIBUTION != 0 {
                        reader.read_distribution(payload, node_index, &mut buffers)?;
                    }
                    leaf
                }
                _ if is_regressor => {
                    return Err(make_corrupt_model_error(move || {
                        format!("tag of node {node_index} must be {LEAF_VALUES} in a regressor's leaf, got {tag}")
                    }));
                }
                _ => {
                    return Err(make_corrupt_model_error(move || {
                        format!("tag of node {node_index} must be at most {LEAF_PROBABILITIES}, got {tag}")
                    }));
                }
            };
        }
        if flags & HAS_GAINS != 0 {
            structure.feature_gains = Some(reader.read_gains()?);
        }
        let records = (flags & HAS_RECORDS != 0)
            .then(|| TrainingRecords::read_from(&mut reader, &structure.nodes, output_count))
            .transpose()?;
        let (actual_node_count, trailing_byte_count) = (structure.nodes.len(), reader.remaining.len());
        check_invariant(actual_node_count == node_count, move || {
            format!("node_count is {node_count}, but the tree has {actual_node_count} nodes")
        })?;
        check_invariant(trailing_byte_count == 0, move || format!("{trailing_byte_count} bytes follow the last node"))?;
        let DistributionBuffers { encoder, mut targets, .. } = buffers;
        targets.shrink_to_fit();
        let distributions =
            supports_quantiles.then(|| encoder.into_distributions(TargetTable::Owned(targets))).transpose()?;
        Ok(DeserializedTree { structure, dimensions, is_regressor, distributions, records })
    })
}

/// Each method takes the name of the `field` for its error messages.
pub(super) struct Reader<'a> {
    pub remaining: &'a [u8],
}

impl Reader<'_> {
    #[inline(always)]
    fn read_bytes<const N: usize>(&mut self, field: &str) -> Result<[u8; N]> {
        let Some((bytes, remaining)) = self.remaining.split_first_chunk() else {
            return Err(make_corrupt_model_error(move || format!("unexpected end of data in {field}")));
        };
        self.remaining = remaining;
        Ok(*bytes)
    }

    #[inline(always)]
    pub fn read_varint(&mut self, field: &str) -> Result<u64> {
        let mut value = 0;
        for shift in (0..7 * MAX_VARINT_BYTES).step_by(7) {
            let [byte] = self.read_bytes(field)?;
            value |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(make_corrupt_model_error(move || format!("{field} is a varint of more than {MAX_VARINT_BYTES} bytes")))
    }

    #[inline(always)]
    fn read_u32(&mut self, field: &str) -> Result<u32> {
        convert_to_u32(field, self.read_varint(field)?)
    }

    /// Reads an item count. Bounding it by the remaining data bounds the allocation that it can request.
    #[inline(always)]
    pub fn read_length(&mut self, field: &str, min_bytes_per_item: usize) -> Result<usize> {
        let length = self.read_u32(field)? as usize;
        let byte_count = self.remaining.len();
        check_invariant(length <= byte_count / min_bytes_per_item, move || {
            format!("{field} is {length}, but only {byte_count} bytes remain")
        })?;
        Ok(length)
    }

    #[inline(always)]
    pub fn read_f64(&mut self, field: &str) -> Result<f64> {
        self.read_bytes(field).map(f64::from_le_bytes)
    }

    #[inline(always)]
    pub fn read_weight(&mut self) -> Result<f64> {
        match self.read_varint("weight")? {
            0 => self.read_f64("weight"),
            // x86-64 converts a signed integer in one instruction.
            integer => Ok(integer as i64 as f64),
        }
    }

    /// If `is_integer`, reads a zigzag varint.
    #[inline(always)]
    fn read_number(&mut self, field: &str, is_integer: bool) -> Result<f64> {
        if !is_integer {
            return self.read_f64(field);
        }
        let zigzag = self.read_varint(field)? as i64;
        Ok((zigzag >> 1 ^ -(zigzag & 1)) as f64)
    }

    fn read_tree_flags(&mut self) -> Result<u64> {
        let Some(remaining) = self.remaining.strip_prefix(&[TREE_FLAGS_MARKER]) else { return Ok(0) };
        self.remaining = remaining;
        let flags = self.read_varint("flags")?;
        check_count("flags", flags as usize, (IS_REGRESSOR | HAS_GAINS | SUPPORTS_QUANTILES | HAS_RECORDS) as usize)?;
        Ok(flags)
    }

    fn read_gains(&mut self) -> Result<Vec<FeatureGain>> {
        let gain_count = self.read_length("gain_count", 9)?;
        let mut feature_gains = try_with_capacity(gain_count)?;
        for _ in 0..gain_count {
            feature_gains
                .push(FeatureGain { feature: self.read_u32("feature of a gain")?, gain: self.read_f64("gain")? });
        }
        Ok(feature_gains)
    }

    #[inline(always)]
    fn read_regression_leaf(
        &mut self,
        flags: u32,
        output_count: usize,
        leaf_outputs: &mut Vec<LeafOutput>,
    ) -> Result<Node> {
        let weight = self.read_weight()?;
        let outputs =
            IndexRange { start: convert_to_u32("value_count", leaf_outputs.len() as u64)?, len: output_count as u32 };
        try_reserve(leaf_outputs, output_count)?;
        for index in 0..outputs.len {
            leaf_outputs
                .push(LeafOutput { index, value: self.read_number("leaf value", flags & HAS_INTEGER_VALUES != 0)? });
        }
        Ok(Node::Leaf { label: 0, weight, outputs })
    }

    fn read_distribution(&mut self, flags: u32, leaf_index: u32, buffers: &mut DistributionBuffers) -> Result<()> {
        let DistributionBuffers { encoder, targets, entries } = buffers;
        let entry_count = self.read_length("target_count of a leaf", 2)?;
        check_count("target_count of a leaf", entry_count, u32::MAX as usize - targets.len())?;
        entries.clear();
        try_reserve(entries, entry_count)?;
        try_reserve(targets, entry_count)?;
        let mut previous = f64::NEG_INFINITY;
        for _ in 0..entry_count {
            let (target, weight) = (self.read_number("target", flags & HAS_INTEGER_TARGETS != 0)?, self.read_weight()?);
            check_invariant(previous < target && target.is_finite(), move || {
                format!(
                    "targets of node {leaf_index} must be finite and strictly increasing, got {target:?} after {previous:?}"
                )
            })?;
            check_invariant(WEIGHT_RANGE.contains(&weight), move || {
                format!("target weights of node {leaf_index} must be in {WEIGHT_RANGE:?}, got {weight:?}")
            })?;
            entries.push(DistributionEntry { target_index: targets.len() as u32, weight });
            targets.push(target);
            previous = target;
        }
        encoder.add_leaf(leaf_index, entries)
    }

    #[inline(always)]
    fn read_leaf(&mut self, tag: u64, label: u32, leaf_outputs: &mut Vec<LeafOutput>) -> Result<Node> {
        let weight = self.read_weight()?;
        if tag == LEAF_PURE {
            return Ok(Node::Leaf { label, weight, outputs: IndexRange::EMPTY });
        }
        let (start, len) = (leaf_outputs.len(), self.read_length("class_count of a leaf", 2)?);
        try_reserve(leaf_outputs, len)?;
        for _ in 0..len {
            let index = self.read_u32("class index")?;
            let value = match tag {
                LEAF_COUNTS => self.read_varint("class weight")? as f64 / weight,
                _ => self.read_f64("probability")?,
            };
            check_invariant((0.0..=1.0).contains(&value), move || {
                format!("probability of class {index} must be in [0, 1], got {value:?}")
            })?;
            leaf_outputs.push(LeafOutput { index, value });
        }
        validate_probabilities(label, &leaf_outputs[start..])?;
        Ok(Node::Leaf { label, weight, outputs: IndexRange { start: start as u32, len: len as u32 } })
    }

    #[inline(always)]
    fn read_condition(&mut self, tag: u64, categories: &mut Vec<u32>) -> Result<SplitCondition> {
        let missing_left = tag & MISSING_LEFT != 0;
        if tag & SPLIT_CATEGORICAL == 0 {
            let threshold = UnalignedF64(self.read_f64("threshold")?);
            let [decimals] = self.read_bytes("decimals")?;
            return Ok(SplitCondition::Numerical { threshold, decimals, missing_left });
        }
        let (start, len) = (categories.len(), self.read_length("category_count of a split", 1)?);
        try_reserve(categories, len)?;
        for _ in 0..len {
            categories.push(self.read_u32("category")?);
        }
        Ok(SplitCondition::Categorical {
            categories: IndexRange { start: start as u32, len: len as u32 },
            missing_left,
        })
    }
}

#[inline(always)]
fn convert_to_u32(field: &str, value: u64) -> Result<u32> {
    u32::try_from(value)
        .map_err(|_| make_corrupt_model_error(move || format!("{field} must be below 2^32, got {value}")))
}

#[inline(always)]
fn validate_probabilities(label: u32, probabilities: &[LeafOutput]) -> Result<()> {
    for &[LeafOutput { index: previous, .. }, LeafOutput { index: next, .. }] in probabilities.array_windows() {
        check_invariant(previous < next, move || {
            format!("a leaf's class indices must be strictly increasing, got {next} after {previous}")
        })?;
    }
    check_invariant(probabilities.iter().any(|entry| entry.index == label && entry.value > 0.0), move || {
        format!("a leaf's label must have a positive probability, got 0 for label {label}")
    })?;
    let sum: f64 = probabilities.iter().map(|entry| entry.value).sum();
    check_invariant((sum - 1.0).abs() < PROBABILITY_SUM_TOLERANCE, move || {
        format!("a leaf's probabilities must sum to 1, got {sum}")
    })
}
