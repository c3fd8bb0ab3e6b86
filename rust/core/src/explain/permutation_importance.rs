//! Out-of-bag permutation importance: the increase in a tree's mean loss when one feature is shuffled.
//!
//! A permuted feature changes a row's path only from the first split at which it selects the other child.
//! Only these divergent paths are traversed, instead of one full path for each feature.

use std::hint::select_unpredictable;

use crate::Result;
use crate::data::{ClassificationTargets, MatrixView, Targets};
use crate::ensemble::{Forest, OobMask, Sampler, check_training_shape};
use crate::error::check_length;
use crate::inference::{FlatTree, KeyMatrix, is_mostly_empty};
use crate::memory::{try_collect, try_new_zeroed, try_resize, try_with_capacity};
use crate::parallel::ExecutionContext;
use crate::random::JavaRandom;

/// The number of rows whose divergent paths are interleaved.
const BATCH_SIZE: usize = 256;
/// Regression values are scaled down to at most this binary exponent before their errors are squared.
const MAX_ERROR_EXPONENT: i32 = 480;

#[derive(Debug, Clone, Copy)]
pub struct PermutationOptions {
    pub seed: i64,
    /// A tree with more out-of-bag rows uses an evenly spaced subset.
    pub max_rows_per_tree: usize,
}

/// `row` takes the value of the permuted feature from `source_row`.
#[derive(Clone, Copy)]
struct RowPair {
    row: u32,
    source_row: u32,
}

/// The traversal state of one row with one permuted feature.
#[derive(Clone, Copy, Default)]
struct DivergentPath {
    /// The index of the row pair in its batch.
    pair_index: u32,
    feature: u32,
    node_index: u32,
}

/// For each tree that has out-of-bag rows, the increase in its mean loss on those rows for each feature.
///
/// `matrix` and `targets` are the training data. The loss is the error rate, or the squared error per output.
pub fn compute_permutation_importances(
    forest: &Forest,
    matrix: &MatrixView,
    targets: Targets,
    sampler: &Sampler,
    options: PermutationOptions,
    context: &ExecutionContext,
) -> Result<Vec<Vec<f64>>> {
    check_training_shape(forest, matrix, sampler)?;
    match targets {
        Targets::Classification(ClassificationTargets { labels, .. }) => {
            forest.check_classifier("permutation importance with class labels")?;
            check_length("labels", matrix.row_count(), labels.len())?;
            compute_mean_loss_increases(forest, matrix, sampler, options, context, |tree, leaf_index, row| {
                f64::from(tree.get_leaf_label(leaf_index) != labels[row])
            })
        }
        Targets::Regression(targets) => {
            forest.check_regressor("permutation importance with regression targets")?;
            check_length("outputs", forest.output_count(), targets.output_count)?;
            check_length("rows of targets", matrix.row_count(), targets.row_count())?;
            // Sums of squared errors must not overflow, because their differences would be NaN.
            let max_abs_value =
                targets.values.iter().fold(forest.get_max_abs_value(), |max, value| value.abs().max(max));
            let scale = libm::scalbn(1.0, MAX_ERROR_EXPONENT - libm::ilogb(max_abs_value).max(MAX_ERROR_EXPONENT));
            let compute_loss = |tree: &FlatTree, leaf_index, row| {
                let (row_targets, mut loss) = (targets.get_row(row), 0.0);
                tree.visit_leaf_values(leaf_index, |index, value| {
                    loss += (value * scale - row_targets[index] * scale).powi(2)
                });
                loss
            };
            let mut importances = compute_mean_loss_increases(forest, matrix, sampler, options, context, compute_loss)?;
            for importance in importances.iter_mut().flatten() {
                *importance = (*importance / targets.output_count as f64 / scale / scale).clamp(f64::MIN, f64::MAX);
            }
            Ok(importances)
        }
    }
}

/// `compute_loss` receives a tree, a leaf index and a row index.
fn compute_mean_loss_increases(
    forest: &Forest,
    matrix: &MatrixView,
    sampler: &Sampler,
    options: PermutationOptions,
    context: &ExecutionContext,
    compute_loss: impl Fn(&FlatTree, u32, usize) -> f64 + Sync,
) -> Result<Vec<Vec<f64>>> {
    let mut keys = KeyMatrix::default();
    let (key_count, categorical_features) = (forest.key_count(), forest.get_categorical_features());
    if is_mostly_empty(matrix) {
        keys.load_sparse_rows(matrix, key_count, categorical_features, 0..matrix.row_count())?;
    } else {
        keys.load_rows(matrix, key_count, categorical_features, 0..matrix.row_count(), context.isa)?;
    }
    let mut random = JavaRandom::new(options.seed);
    let seeds = try_collect((0..forest.tree_count()).map(|_| random.next_long()))?;
    let importances = context.try_map(context.thread_count(), 0..forest.tree_count(), |(): &mut (), tree_index| {
        let tree_options = PermutationOptions { seed: seeds[tree_index], ..options };
        let pairs = sample_row_pairs(&OobMask::new(sampler, tree_index)?, matrix.row_count(), tree_options)?;
        if pairs.is_empty() {
            return Ok(None);
        }
        let tree = &forest.get_trees()[tree_index];
        let loss_increases = match keys.get_sparse_keys() {
            Some(keys) => sum_loss_increases(tree, |row, feature| keys.get_key(row, feature), &pairs, &compute_loss),
            None => sum_loss_increases(tree, |row, feature| keys.get_row(row)[feature], &pairs, &compute_loss),
        }?;
        try_collect(loss_increases.iter().map(|&increase| increase / pairs.len() as f64)).map(Some)
    })?;
    Ok(importances.into_iter().flatten().collect())
}

/// Pairs the out-of-bag rows with a random permutation of themselves.
fn sample_row_pairs(mask: &OobMask, training_row_count: usize, options: PermutationOptions) -> Result<Vec<RowPair>> {
    let oob_row_count = mask.row_count();
    let mut oob_rows = try_with_capacity(oob_row_count)?;
    oob_rows.extend((0..training_row_count as u32).filter(|&row| mask.contains_row(row as usize)));
    let stride = oob_row_count.div_ceil(options.max_rows_per_tree.max(1)).max(1);
    let rows = oob_rows.iter().copied().step_by(stride);
    let mut source_rows = try_collect(rows.clone())?;
    JavaRandom::new(options.seed).shuffle(&mut source_rows);
    try_collect(rows.zip(source_rows).map(|(row, source_row)| RowPair { row, source_row }))
}

/// For each feature, the increase in the total loss of the rows when that feature is permuted.
///
/// `get_key` receives a row and a feature.
fn sum_loss_increases(
    tree: &FlatTree,
    get_key: impl Fn(u32, usize) -> u64,
    pairs: &[RowPair],
    compute_loss: impl Fn(&FlatTree, u32, usize) -> f64,
) -> Result<Vec<f64>> {
    let (nodes, categories, feature_count) = (tree.get_nodes(), tree.get_categories(), tree.get_tree().feature_count());
    let mut loss_increases: Vec<f64> = try_new_zeroed(feature_count)?;
    // For each feature, the last pair whose path diverged at it. Only a pair's first divergence starts a path.
    let mut last_diverged_pair = try_collect(std::iter::repeat_n(usize::MAX, feature_count))?;
    // Both loops write unconditionally and advance a count conditionally, so each buffer has one extra entry.
    let (mut active_paths, mut finished_paths) = (Vec::new(), Vec::new());
    for (batch_index, pairs) in pairs.chunks(BATCH_SIZE).enumerate() {
        let (mut active_count, mut baseline_losses) = (0, [0.0; BATCH_SIZE]);
        for (pair_index, &RowPair { row, source_row }) in pairs.iter().enumerate() {
            let required_len = active_paths.len().max(active_count + feature_count + 1);
            try_resize(&mut active_paths, required_len, DivergentPath::default())?;
            let (pair_id, mut node_index) = (batch_index * BATCH_SIZE + pair_index, 0);
            while !nodes[node_index as usize].is_leaf(node_index) {
                let node = nodes[node_index as usize];
                let feature = node.get_feature();
                node_index = node.select_child(get_key(row, feature), categories);
                let permuted_child = node.select_child(get_key(source_row, feature), categories);
                let diverges = (permuted_child != node_index) & (last_diverged_pair[feature] != pair_id);
                last_diverged_pair[feature] = select_unpredictable(diverges, pair_id, last_diverged_pair[feature]);
                active_paths[active_count] = DivergentPath {
                    pair_index: pair_index as u32,
                    feature: feature as u32,
                    node_index: permuted_child,
                };
                active_count += usize::from(diverges);
            }
            baseline_losses[pair_index] = compute_loss(tree, node_index, row as usize);
        }
        try_resize(&mut finished_paths, active_count + 1, DivergentPath::default())?;
        let mut finished_count = 0;
        while active_count > 0 {
            let mut retained_count = 0;
            for index in 0..active_count {
                let path = active_paths[index];
                let (node, pair) = (nodes[path.node_index as usize], pairs[path.pair_index as usize]);
                let row = select_unpredictable(node.get_feature() == path.feature as usize, pair.source_row, pair.row);
                let node_index = node.select_child(get_key(row, node.get_feature()), categories);
                active_paths[retained_count] = DivergentPath { node_index, ..path };
                finished_paths[finished_count] = path;
                retained_count += usize::from(node_index != path.node_index);
                finished_count += usize::from(node_index == path.node_index);
            }
            active_count = retained_count;
        }
        for path in &finished_paths[..finished_count] {
            let pair_index = path.pair_index as usize;
            let loss = compute_loss(tree, path.node_index, pairs[pair_index].row as usize);
            loss_increases[path.feature as usize] += loss - baseline_losses[pair_index];
        }
    }
    Ok(loss_increases)
}
