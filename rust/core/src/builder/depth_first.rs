//! Building an entire subtree on one thread.

use super::config::{BuildContext, MIN_CACHED_SAMPLES};
use super::small_subtree::{SmallSubtreeBuilder, get_max_small_samples};
use super::workspace::{StackRecord, Workspace};
use crate::Result;
use crate::criterion::Criterion;
use crate::simd::{Simd, simd};
use crate::splitter::Splitter;

/// Builds the subtree of `root`, the left child before the right.
#[simd]
pub(super) fn build_depth_first<S: Simd, C: Criterion, P: Splitter<C>>(
    simd: S,
    workspace: &mut Workspace<C, P>,
    build: &BuildContext<C>,
    root: StackRecord,
) -> Result<()> {
    let (mut stack, max_small_samples) = (vec![root], get_max_small_samples(&build.config));
    let mut small_builder = (max_small_samples > 0).then(|| SmallSubtreeBuilder::new(&build.config));
    while let Some(record) = stack.pop() {
        let sample_count = workspace.partitioner.len() - record.start;
        // The constant keeps the code out of the other criteria.
        if C::RECORDS_GAINS
            && let Some(builder) = small_builder.as_mut().filter(|_| sample_count <= max_small_samples)
            && builder.try_build_subtree(simd, workspace, build, &record)?
        {
            continue;
        }
        if !(MIN_CACHED_SAMPLES..=build.max_cached_samples).contains(&sample_count) {
            expand_node(simd, workspace, build, record, &mut stack)?;
            continue;
        }
        let (mut cache, outer_len) = (std::mem::take(&mut workspace.subtree_cache), stack.len());
        let cached_build = &cache.load_subtree(simd, build, &mut workspace.partitioner, record.start);
        stack.push(record);
        while stack.len() > outer_len {
            let record = stack.pop().expect("a node of the subtree");
            expand_node(simd, workspace, cached_build, record, &mut stack)?;
        }
        workspace.subtree_cache = cache;
    }
    workspace.tree.resolve_thresholds(&build.config.dataset.ranks);
    Ok(())
}

#[inline(always)]
fn expand_node<S: Simd, C: Criterion, P: Splitter<C>>(
    simd: S,
    workspace: &mut Workspace<C, P>,
    build: &BuildContext<C>,
    mut record: StackRecord,
    stack: &mut Vec<StackRecord>,
) -> Result<()> {
    match workspace.split_node(simd, build, &mut record, 1)? {
        Some(split) => stack.extend(workspace.add_split(split, record)),
        None => workspace.partitioner.pop_node(record.start),
    }
    Ok(())
}
