//! The input of a scan: the samples of a node whose keys lie in one range.

use crate::criterion::ClassStatistics;
use crate::data::KeyRange;

/// The samples are grouped by class.
#[derive(Clone, Copy)]
pub(super) struct KeyRangeView<'a> {
    pub len: usize,
    /// Padded with copies of the first.
    pub keys: &'a [i32],
    pub weights: &'a [i32],
    pub class_ends: &'a [i32],
    /// For each class, the node's weight below `min_key`; and last, the number of those samples.
    pub sums_below: &'a [i32],
    pub min_key: i32,
    pub max_key: i32,
}

impl<'a> KeyRangeView<'a> {
    /// Views all samples of a node.
    #[inline(always)]
    pub fn from_node(node: &ClassStatistics<'a>, keys: &'a [i32], range: KeyRange) -> Self {
        let ClassStatistics { sample_count: len, weights, class_ends, zeros: sums_below, .. } = *node;
        Self { len, keys, weights, class_ends, sums_below, min_key: range.min, max_key: range.max }
    }

    #[inline(always)]
    pub fn class_count(&self) -> usize {
        self.class_ends.len()
    }

    /// `max_key - min_key`.
    #[inline(always)]
    pub fn get_key_span(&self) -> usize {
        (self.max_key - self.min_key) as usize
    }
}
