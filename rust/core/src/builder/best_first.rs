//! Building a tree with a limited number of leaves.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::config::BuildContext;
use super::workspace::{FrontierRecord, PendingSplit, Workspace};
use crate::Result;
use crate::criterion::{Criterion, TIE_TOLERANCE};
use crate::splitter::Splitter;

/// Of equal gains, the oldest node has the highest priority.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Priority {
    /// Gains are non-negative, so their bits are ordered like their values.
    gain_bits: u64,
    node_index: Reverse<u32>,
}

/// Repeatedly splits the leaf with the maximum gain; of tied leaves, the one created first.
pub(super) fn build_best_first<C: Criterion, P: Splitter<C>>(
    workspace: &mut Workspace<C, P>,
    build: &BuildContext<C>,
    root: FrontierRecord,
    max_leaf_count: usize,
) -> Result<()> {
    let mut frontier: BTreeMap<Priority, (PendingSplit, FrontierRecord)> = BTreeMap::new();
    let (mut new_leaves, mut tolerance) = (vec![root], 0.0);
    for leaf_count in 1.. {
        for mut record in new_leaves.drain(..) {
            if let Some(split) = workspace.split_frontier_node(build, &mut record)? {
                if leaf_count == 1 {
                    tolerance = split.node_cost * TIE_TOLERANCE;
                }
                let priority =
                    Priority { gain_bits: split.gain.to_bits(), node_index: Reverse(record.node.node_index) };
                frontier.insert(priority, (split, record));
            }
        }
        let Some(&best) = frontier.keys().next_back().filter(|_| leaf_count < max_leaf_count) else { break };
        let find_next_lower_gain = |priority: &Priority| {
            frontier.range(..Priority { node_index: Reverse(u32::MAX), ..*priority }).next_back().map(|(key, _)| *key)
        };
        let min_tied_gain = f64::from_bits(best.gain_bits) - tolerance;
        let tied = std::iter::successors(Some(best), find_next_lower_gain)
            .take_while(|priority| f64::from_bits(priority.gain_bits) >= min_tied_gain);
        let selected = tied.max_by_key(|priority| priority.node_index).unwrap_or(best);
        let (split, record) = frontier.remove(&selected).expect("a key of the map");
        new_leaves.extend(workspace.add_frontier_split(split, record));
    }
    if build.config.records_leaf_samples {
        // These leaves were already partitioned, so each is two ascending runs.
        for (split, record) in frontier.into_values() {
            for range in [record.node.start..split.left_start, split.left_start..record.end] {
                workspace.tree.record_leaf_samples(workspace.partitioner.get_samples(range));
            }
        }
    }
    Ok(())
}
