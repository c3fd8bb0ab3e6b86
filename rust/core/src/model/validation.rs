//! The invariants of a tree. Unchecked traversal relies on the bounds of `feature` and `left`.

use std::ops::Range;

use super::node::{LeafOutput, Node, SplitCondition, UnalignedF64};
use super::structure::{FeatureGain, TreeStructure};
use crate::data::{MAX_CATEGORIES, MAX_FEATURES, MAX_OUTPUTS};
use crate::memory::try_new_zeroed;
use crate::{Error, Result};

const MAX_NODES: usize = i32::MAX as usize;
pub(super) const WEIGHT_RANGE: Range<f64> = f64::MIN_POSITIVE..1e19;

/// `format_message` should capture by value, so that the caller's variables can stay in registers.
#[inline(always)]
pub(super) fn check_invariant(is_valid: bool, format_message: impl FnOnce() -> String) -> Result<()> {
    if is_valid { Ok(()) } else { Err(make_corrupt_model_error(format_message)) }
}

#[cold]
#[inline(never)]
pub(super) fn make_corrupt_model_error(format_message: impl FnOnce() -> String) -> Error {
    Error::CorruptModel(format_message())
}

pub(super) fn check_count(field: &str, count: usize, limit: usize) -> Result<()> {
    check_invariant((1..=limit).contains(&count), move || format!("{field} must be in [1, {limit}], got {count}"))
}

/// Computed during validation, which saves a pass over the nodes.
#[derive(Debug, Clone, Copy)]
pub(super) struct TreeSummary {
    pub depth: u32,
    /// Weighted by the leaves' training weights, and rounded.
    pub mean_leaf_depth: u32,
    /// The number of leaves with non-empty `outputs`.
    pub vector_leaf_count: u32,
    /// The largest magnitude among the stored leaf outputs.
    pub max_abs_value: f64,
}

pub(super) fn validate_structure(
    structure: &TreeStructure,
    feature_count: usize,
    output_count: usize,
    is_regressor: bool,
) -> Result<TreeSummary> {
    let node_count = structure.nodes.len();
    check_count("node_count", node_count, MAX_NODES)?;
    check_count("feature_count", feature_count, MAX_FEATURES)?;
    check_count("output_count", output_count, MAX_OUTPUTS)?;
    validate_gains(structure.feature_gains.as_deref().unwrap_or_default(), feature_count)?;
    let mut max_abs_value = 0.0;
    for &LeafOutput { index, value } in &structure.leaf_outputs {
        check_invariant((index as usize) < output_count, move || {
            format!("a leaf's output index must be less than output_count={output_count}, got {index}")
        })?;
        check_invariant(value.is_finite(), move || format!("a leaf's output value must be finite, got {value}"))?;
        max_abs_value = if value.abs() > max_abs_value { value.abs() } else { max_abs_value };
    }
    let mut depths: Vec<u32> = try_new_zeroed(node_count)?;
    let (mut total_weight, mut weighted_depth_sum, mut vector_leaf_count) = (0.0, 0.0, 0);
    for (index, &node) in structure.nodes.iter().enumerate() {
        match node {
            Node::Leaf { label, weight, outputs } => {
                check_invariant((label as usize) < output_count, move || {
                    format!("label of node {index} must be less than output_count={output_count}, got {label}")
                })?;
                check_invariant(WEIGHT_RANGE.contains(&weight), move || {
                    let range = WEIGHT_RANGE;
                    format!("weight of node {index} must be in [{:e}, {:e}), got {weight:?}", range.start, range.end)
                })?;
                check_invariant(!is_regressor || outputs.len as usize == output_count, move || {
                    format!("node {index} must have output_count={output_count} values, got {}", outputs.len)
                })?;
                total_weight += weight;
                weighted_depth_sum += weight * f64::from(depths[index]);
                vector_leaf_count += u32::from(outputs.len > 0);
            }
            Node::Split { feature, left, condition } => {
                check_invariant((feature as usize) < feature_count, move || {
                    format!("feature of node {index} must be less than feature_count={feature_count}, got {feature}")
                })?;
                check_invariant(index < left as usize && left as usize + 1 < node_count, move || {
                    format!("left child of node {index} must be in ({index}, {}), got {left}", node_count - 1)
                })?;
                validate_condition(condition, &structure.categories, index)?;
                let child_depth = depths[index] + 1;
                depths[left as usize..][..2].fill(child_depth);
            }
        }
    }
    Ok(TreeSummary {
        depth: depths.into_iter().max().unwrap_or(0),
        mean_leaf_depth: (weighted_depth_sum / total_weight).round() as u32,
        vector_leaf_count,
        max_abs_value,
    })
}

fn validate_gains(feature_gains: &[FeatureGain], feature_count: usize) -> Result<()> {
    feature_gains.iter().try_for_each(|&FeatureGain { feature, gain }| {
        check_invariant((feature as usize) < feature_count, move || {
            format!("feature of a gain must be less than feature_count={feature_count}, got {feature}")
        })?;
        check_invariant((0.0..f64::INFINITY).contains(&gain), move || {
            format!("gain of feature {feature} must be finite and non-negative, got {gain:?}")
        })
    })
}

#[inline(always)]
fn validate_condition(condition: SplitCondition, all_categories: &[u32], node_index: usize) -> Result<()> {
    match condition {
        SplitCondition::Numerical { threshold: UnalignedF64(threshold), .. } => {
            check_invariant(threshold > f64::NEG_INFINITY, move || {
                format!("threshold of node {node_index} must be greater than -inf, got {threshold}")
            })
        }
        SplitCondition::Categorical { categories, .. } => {
            let categories = categories.slice(all_categories);
            for &[previous, next] in categories.array_windows() {
                check_invariant(previous < next, move || {
                    format!("categories of node {node_index} must be strictly increasing, got {next} after {previous}")
                })?;
            }
            let max_category = categories.last().copied().unwrap_or(0);
            check_invariant((max_category as usize) < MAX_CATEGORIES, move || {
                format!("categories of node {node_index} must be less than {MAX_CATEGORIES}, got {max_category}")
            })
        }
    }
}
