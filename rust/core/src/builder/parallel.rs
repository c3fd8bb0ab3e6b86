//! Building one tree on several threads.

use std::cmp::Reverse;

use super::config::BuildContext;
use super::depth_first::build_depth_first;
use super::workspace::{FrontierRecord, StackRecord, Workspace};
use crate::Result;
use crate::criterion::Criterion;
use crate::memory::try_reserve;
use crate::simd::dispatch;
use crate::splitter::Splitter;

/// Splits the large nodes one by one with their features divided among the threads, and then divides the subtrees.
pub(super) fn build_in_parallel<C: Criterion, P: Splitter<C>>(
    workspace: &mut Workspace<C, P>,
    build: &BuildContext<C>,
    root: FrontierRecord,
) -> Result<()> {
    let config = &build.config;
    let max_subtree_samples = root.sample_count() / (4 * config.thread_count);
    let (mut stack, mut subtree_roots) = (vec![root], Vec::new());
    while let Some(mut record) = stack.pop() {
        if record.sample_count() <= max_subtree_samples {
            subtree_roots.push(record);
        } else if let Some(split) = workspace.split_frontier_node(build, &mut record)? {
            stack.extend(workspace.add_frontier_split(split, record));
        }
    }
    let (partitioner, mut tree) = (std::mem::take(&mut workspace.partitioner), std::mem::take(&mut workspace.tree));
    // This frees the search buffers, which have the size of the root.
    *workspace = Workspace::default();
    subtree_roots.sort_by_key(|record| Reverse(record.sample_count()));
    let root_indices: Vec<u32> = subtree_roots.iter().map(|record| record.node.node_index).collect();
    let build_subtree = |workspace: &mut Workspace<C, P>, record: FrontierRecord| {
        workspace.partitioner.copy_samples(&partitioner, record.node.start..record.end);
        workspace.tree.reset();
        workspace.search.begin_tree(config);
        let root = StackRecord { node_index: 0, start: 0, ..record.node };
        dispatch!(config.context.isa.0, simd => build_depth_first(simd, workspace, build, root))?;
        Ok(std::mem::take(&mut workspace.tree))
    };
    let subtrees = config.context.try_map(config.thread_count, subtree_roots.into_iter(), build_subtree)?;
    drop(partitioner);
    try_reserve(&mut tree.structure.nodes, subtrees.iter().map(|subtree| subtree.structure.nodes.len()).sum())?;
    for (root_index, subtree) in root_indices.into_iter().zip(subtrees) {
        tree.attach_subtree(root_index, &subtree)?;
    }
    workspace.tree = tree;
    Ok(())
}
