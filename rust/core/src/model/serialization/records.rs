//! The training statistics that do not follow from a tree's leaves. No prediction reads them, so they stay encoded.
//!
//! There is a record for each leaf, or for each node if `includes_splits`, in the order of the node indices. It is
//! the varint `sample_count << 1 | has_impurity`, the impurity if it is positive, and a split's value for each output.

use super::reader::Reader;
use super::writer::Writer;
use crate::Result;
use crate::data::MAX_ROWS;
use crate::memory::{try_collect, try_resize, try_with_capacity};
use crate::model::Node;
use crate::model::validation::{check_count, check_invariant};

const INCLUDES_SPLITS: u64 = 1;
const REQUIRES_FLOAT64: u64 = 2;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct NodeRecord<'a> {
    /// The number of distinct training samples.
    pub sample_count: u32,
    /// 0 if it follows from the class probabilities.
    pub impurity: f64,
    /// Empty for a leaf.
    pub values: &'a [f64],
}

#[derive(Debug, Clone, PartialEq)]
pub struct TrainingRecords {
    /// Converts a node's stored weight to the sum of its sample weights.
    pub weight_scale: f64,
    /// Whether a split's value and impurity are recorded, because they are no function of its children's.
    pub includes_splits: bool,
    /// Whether the splits separate several training values that are equal in float32.
    pub requires_float64: bool,
    bytes: Vec<u8>,
}

impl TrainingRecords {
    /// `get_record` takes a node index. Its `values` are read only for a split, and only if `includes_splits`.
    pub(crate) fn encode<'a>(
        nodes: &[Node],
        includes_splits: bool,
        get_record: impl Fn(usize) -> NodeRecord<'a>,
    ) -> Result<Self> {
        let mut writer = Writer { bytes: try_with_capacity(nodes.len() / 2 + 64)? };
        for (node_index, node) in nodes.iter().enumerate() {
            let is_leaf = matches!(node, Node::Leaf { .. });
            if is_leaf || includes_splits {
                let NodeRecord { sample_count, impurity, values } = get_record(node_index);
                writer.reserve_node(values.len())?;
                writer.write_varint(u64::from(sample_count) << 1 | u64::from(impurity > 0.0));
                if impurity > 0.0 {
                    writer.write_f64(impurity);
                }
                values.iter().filter(|_| !is_leaf).for_each(|&value| writer.write_f64(value));
            }
        }
        writer.bytes.shrink_to_fit();
        Ok(Self { weight_scale: 1.0, includes_splits, requires_float64: false, bytes: writer.bytes })
    }

    /// Calls `visit` with the index and the validated record of each node that has one.
    pub fn visit_records(
        &self,
        nodes: &[Node],
        output_count: usize,
        mut visit: impl FnMut(usize, NodeRecord),
    ) -> Result<()> {
        let (mut reader, mut split_values) = (Reader { remaining: &self.bytes }, Vec::new());
        try_resize(&mut split_values, if self.includes_splits { output_count } else { 0 }, 0.0)?;
        for (node_index, node) in nodes.iter().enumerate() {
            let is_leaf = matches!(node, Node::Leaf { .. });
            if !is_leaf && !self.includes_splits {
                continue;
            }
            let header = reader.read_varint("sample_count")?;
            check_count("sample_count", (header >> 1) as usize, MAX_ROWS)?;
            let impurity = if header & 1 == 0 { 0.0 } else { reader.read_f64("impurity")? };
            check_invariant(impurity >= 0.0, move || {
                format!("impurity of node {node_index} must be non-negative, got {impurity:?}")
            })?;
            let values = if is_leaf { &mut [][..] } else { &mut split_values[..] };
            for element in values.iter_mut() {
                let value = reader.read_f64("value of a split")?;
                check_invariant(value.is_finite(), move || {
                    format!("value of node {node_index} must be finite, got {value:?}")
                })?;
                *element = value;
            }
            visit(node_index, NodeRecord { sample_count: (header >> 1) as u32, impurity, values });
        }
        let byte_count = reader.remaining.len();
        check_invariant(byte_count == 0, move || format!("{byte_count} bytes follow the last node record"))
    }

    pub(super) fn write_to(&self, writer: &mut Writer) -> Result<()> {
        writer.reserve_node(self.bytes.len() / 16 + 1)?;
        writer.write_varint(
            (u64::from(self.includes_splits) * INCLUDES_SPLITS) | (u64::from(self.requires_float64) * REQUIRES_FLOAT64),
        );
        writer.write_weight(self.weight_scale);
        writer.write_varint(self.bytes.len() as u64);
        writer.bytes.extend(&self.bytes);
        Ok(())
    }

    pub(super) fn read_from(reader: &mut Reader, nodes: &[Node], output_count: usize) -> Result<Self> {
        let (flags, weight_scale) = (reader.read_varint("record flags")?, reader.read_weight()?);
        let max_flags = INCLUDES_SPLITS | REQUIRES_FLOAT64;
        check_invariant(flags <= max_flags, move || format!("record flags must be at most {max_flags}, got {flags}"))?;
        check_invariant(weight_scale > 0.0 && weight_scale.is_finite(), move || {
            format!("weight_scale must be finite and positive, got {weight_scale:?}")
        })?;
        let byte_count = reader.read_length("byte_count of the node records", 1)?;
        let (bytes, remaining) = reader.remaining.split_at(byte_count);
        reader.remaining = remaining;
        let records = Self {
            weight_scale,
            includes_splits: flags & INCLUDES_SPLITS != 0,
            requires_float64: flags & REQUIRES_FLOAT64 != 0,
            bytes: try_collect(bytes.iter().copied())?,
        };
        records.visit_records(nodes, output_count, |_, _| {})?;
        Ok(records)
    }

    pub(in crate::model) fn try_clone(&self) -> Result<Self> {
        Ok(Self { bytes: try_collect(self.bytes.iter().copied())?, ..*self })
    }
}
