//! Each feature's total gain, for criteria whose importances do not follow from the leaves.

use crate::Result;
use crate::memory::{try_new_zeroed, try_with_capacity};
use crate::model::{FeatureGain, Node};

/// `gains` is indexed by node. They are summed depth first, so the order of building does not affect rounding.
pub(super) fn sum_gains_by_feature(nodes: &[Node], gains: &[f64], feature_count: usize) -> Result<Vec<FeatureGain>> {
    let (mut feature_gains, mut stack) = (try_new_zeroed::<f64>(feature_count)?, vec![0]);
    while let Some(mut node_index) = stack.pop() {
        while let Node::Split { feature, left, .. } = nodes[node_index] {
            feature_gains[feature as usize] += gains[node_index];
            stack.push(left as usize + 1);
            node_index = left as usize;
        }
    }
    let mut entries = try_with_capacity(feature_gains.iter().filter(|&&gain| gain > 0.0).count())?;
    entries.extend(
        (0..).zip(feature_gains).filter(|&(_, gain)| gain > 0.0).map(|(feature, gain)| FeatureGain { feature, gain }),
    );
    Ok(entries)
}
