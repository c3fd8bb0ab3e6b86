//! Each traversal path is selected for its input, and finds the same leaves as a naive traversal.

use ndarray::{Array2, ArrayView1};

use super::{BatchTraverser, FlatTree, RowBlock, RowBlockJob, TraversalPath, traverse_single_row};
use crate::data::{ColumnBlock, MatrixView};
use crate::model::{IndexRange, LeafOutput, Node, SplitCondition, Tree, TreeStructure, UnalignedF64};
use crate::parallel::ExecutionContext;
use crate::random::JavaRandom;
use crate::simd::Isa;

const FEATURE_COUNT: usize = 6;
/// Feature 0 has only the categories of a bitset; feature 1 needs a category list. The others are numerical.
const CATEGORY_COUNTS: [u32; 2] = [62, 90];
const CATEGORICAL_FEATURES: [u32; 2] = [0, 1];

/// The features that the trees split.
const NUMERICAL: &[u32] = &[2, 3, 4, 5];
const WITH_BITSETS: &[u32] = &[0, 2, 3, 4, 5];
const WITH_CATEGORY_LISTS: &[u32] = &[0, 1, 2, 3, 4, 5];

#[derive(Debug, Clone, Copy)]
struct TestCase {
    row_count: usize,
    tree_count: usize,
    depth: u32,
    split_features: &'static [u32],
}

/// Thresholds come from a small set, so that values can tie with them.
fn sample_threshold(random: &mut JavaRandom) -> f64 {
    (f64::from(random.next_below(9)) - 4.0) / 3.0
}

fn sample_condition(feature: u32, all_categories: &mut Vec<u32>, random: &mut JavaRandom) -> SplitCondition {
    let missing_left = random.next_boolean();
    if let Some(&category_count) = CATEGORY_COUNTS.get(feature as usize) {
        let categories = IndexRange::append(all_categories, (0..category_count).filter(|_| random.next_boolean()));
        return SplitCondition::Categorical { categories, missing_left };
    }
    let threshold = if random.next_below(12) == 0 { f64::INFINITY } else { sample_threshold(random) };
    SplitCondition::Numerical { threshold: UnalignedF64(threshold), decimals: 4, missing_left }
}

/// Half of the leaves are unit vectors. The others have one output of either sign.
fn make_random_tree(case: TestCase, output_count: u32, random: &mut JavaRandom) -> FlatTree {
    let mut structure = TreeStructure::default();
    structure.reset();
    let mut stack = vec![(0, 0)];
    while let Some((node_index, depth)) = stack.pop() {
        let is_leaf = depth == case.depth || (depth > 1 && random.next_below(10) == 0);
        structure.nodes[node_index as usize] = if is_leaf {
            let label = random.next_below(output_count);
            let output = random.next_boolean().then(|| LeafOutput { index: label, value: random.next_double() - 0.5 });
            Node::Leaf { label, weight: 1.0, outputs: IndexRange::append(&mut structure.leaf_outputs, output) }
        } else {
            let feature = case.split_features[random.next_below(case.split_features.len() as u32) as usize];
            let condition = sample_condition(feature, &mut structure.categories, random);
            let left = structure.add_children();
            stack.extend([(left + 1, depth + 1), (left, depth + 1)]);
            Node::Split { feature, left, condition }
        };
    }
    FlatTree::new(Tree::new(structure, FEATURE_COUNT, output_count as usize).unwrap()).unwrap()
}

/// Includes unseen categories, and values that equal a threshold or differ from it only in the truncated bits.
fn make_random_rows(row_count: usize, has_missing: bool, random: &mut JavaRandom) -> Array2<f64> {
    Array2::from_shape_fn((row_count, FEATURE_COUNT), |(_, feature)| {
        if has_missing && random.next_below(5) == 0 {
            return f64::NAN;
        }
        if let Some(&category_count) = CATEGORY_COUNTS.get(feature) {
            return f64::from(random.next_below(category_count + 5));
        }
        match random.next_below(6) {
            0 => sample_threshold(random),
            1 => sample_threshold(random).next_up(),
            2 => sample_threshold(random).next_down(),
            _ => 4.0 * random.next_double() - 2.0,
        }
    })
}

fn traverse_naively(tree: &Tree, row: ArrayView1<f64>) -> u32 {
    let structure = tree.get_structure();
    let mut node_index = 0;
    while let Node::Split { feature, left, condition } = structure.nodes[node_index as usize] {
        let value = row[feature as usize];
        let goes_left = match condition {
            _ if value.is_nan() => condition.is_missing_left(),
            SplitCondition::Numerical { threshold: UnalignedF64(threshold), .. } => value <= threshold,
            SplitCondition::Categorical { categories, .. } => {
                categories.slice(&structure.categories).contains(&(value as u32))
            }
        };
        node_index = left + u32::from(!goes_left);
    }
    node_index
}

/// Calls `check_block` on each instruction set, with all `rows` in one block.
fn run_on_each_isa(trees: &[FlatTree], rows: &Array2<f64>, check_block: impl Fn(&RowBlock) + Sync) {
    let matrix = MatrixView::new([ColumnBlock::F64(rows.view())]).unwrap();
    let job = RowBlockJob {
        trees,
        categorical_features: &CATEGORICAL_FEATURES,
        matrix: &matrix,
        accumulators_per_row: 0,
        extra_nanoseconds_per_row: 0,
    };
    for (_, isa) in Isa::list_available() {
        let mut is_visited = vec![false; rows.nrows()];
        let context = ExecutionContext::with_callback(1, isa, &|_| true);
        job.for_each_block(&mut is_visited, &context, |(): &mut (), block, is_visited| {
            assert_eq!(block.row_count(), rows.nrows());
            check_block(block);
            is_visited.fill(true);
            Ok(())
        })
        .unwrap();
        assert!(!is_visited.contains(&false));
    }
}

fn assert_path_matches_naive_traversal(expected_path: TraversalPath, case: TestCase) {
    let mut random = JavaRandom::new(0);
    let trees: Vec<FlatTree> = (0..case.tree_count).map(|_| make_random_tree(case, 3, &mut random)).collect();
    let all_rows: Vec<u32> = (0..case.row_count as u32).collect();
    let row_subset: Vec<u32> = all_rows.iter().copied().filter(|row| row % 5 != 1).collect();
    for has_missing in [false, true] {
        let rows = make_random_rows(case.row_count, has_missing, &mut random);
        let assert_leaf = |tree: &FlatTree, row: usize, leaf_index: u32| {
            assert_eq!(leaf_index, traverse_naively(tree.get_tree(), rows.row(row)), "row {row} of {case:?}");
        };
        run_on_each_isa(&trees, &rows, |block| {
            let mut traverser = BatchTraverser::default();
            for tree in &trees {
                for selected_rows in [&all_rows, &row_subset] {
                    assert_eq!(block.select_path(tree, selected_rows.len()), expected_path, "{case:?}");
                    let leaves = traverser.find_leaves(tree, block, selected_rows);
                    leaves.iter().for_each(|(row, leaf_index)| assert_leaf(tree, row, leaf_index));
                }
            }
            if expected_path == TraversalPath::SingleRow {
                for row in 0..case.row_count {
                    let mut visited_count = 0;
                    traverse_single_row(&trees, &block.keys, row, |tree, leaf_index| {
                        assert!(std::ptr::eq(tree, &trees[visited_count]));
                        assert_leaf(tree, row, leaf_index);
                        visited_count += 1;
                    });
                    assert_eq!(visited_count, trees.len());
                }
            }
        });
    }
}

#[test]
fn single_row_path_matches_naive_traversal() {
    for split_features in [NUMERICAL, WITH_BITSETS, WITH_CATEGORY_LISTS] {
        for row_count in [1, 7] {
            let case = TestCase { row_count, tree_count: 130, depth: 6, split_features };
            assert_path_matches_naive_traversal(TraversalPath::SingleRow, case);
        }
    }
}

#[test]
fn interleaved_path_matches_naive_traversal() {
    for split_features in [NUMERICAL, WITH_BITSETS, WITH_CATEGORY_LISTS] {
        // Two trees do not amortize truncated keys.
        for (row_count, depth) in [(8, 0), (17, 3), (300, 12)] {
            let case = TestCase { row_count, tree_count: 2, depth, split_features };
            assert_path_matches_naive_traversal(TraversalPath::Interleaved, case);
        }
    }
}

#[test]
fn top_levels_path_matches_naive_traversal() {
    for split_features in [NUMERICAL, WITH_BITSETS, WITH_CATEGORY_LISTS] {
        // The deepest trees continue with the interleaved traversal.
        for depth in [0, 5, 10] {
            let case = TestCase { row_count: 500, tree_count: 8, depth, split_features };
            assert_path_matches_naive_traversal(TraversalPath::TopLevels, case);
        }
    }
}

#[test]
fn small_batch_scan_matches_naive_traversal() {
    for (row_count, depth) in [(40, 0), (40, 4), (64, 7), (200, 6)] {
        let case = TestCase { row_count, tree_count: 8, depth, split_features: NUMERICAL };
        assert_path_matches_naive_traversal(TraversalPath::SmallBatchScan, case);
    }
}

#[test]
fn small_batch_scan_is_not_selected_for_categorical_splits() {
    for (row_count, expected_path) in [(40, TraversalPath::Interleaved), (200, TraversalPath::TopLevels)] {
        let case = TestCase { row_count, tree_count: 8, depth: 4, split_features: &CATEGORICAL_FEATURES };
        assert_path_matches_naive_traversal(expected_path, case);
    }
}

#[test]
fn dense_and_sparse_outputs_of_either_sign_are_accumulated() {
    let mut random = JavaRandom::new(1);
    let case = TestCase { row_count: 50, tree_count: 1, depth: 5, split_features: NUMERICAL };
    let rows = make_random_rows(case.row_count, true, &mut random);
    let all_rows: Vec<u32> = (0..case.row_count as u32).collect();
    for output_count in 1..=10 {
        let trees = [make_random_tree(case, output_count as u32, &mut random)];
        let tree = trees[0].get_tree();
        let mut expected = vec![0.0; case.row_count * output_count];
        for (row, sums) in rows.rows().into_iter().zip(expected.chunks_mut(output_count)) {
            if let Node::Leaf { label, outputs, .. } = tree.get_structure().nodes[traverse_naively(tree, row) as usize]
            {
                tree.get_leaf_outputs(label, outputs).for_each(|output| sums[output.index as usize] = output.value);
            }
        }
        assert!(expected.iter().any(|&value| value < 0.0));
        run_on_each_isa(&trees, &rows, |block| {
            let mut actual = vec![0.0; expected.len()];
            BatchTraverser::default().find_leaves(&trees[0], block, &all_rows).add_outputs(&mut actual);
            assert_eq!(actual, expected);
        });
    }
}
