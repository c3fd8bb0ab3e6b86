//! A fitted forest and its predictions.

use std::collections::BTreeSet;

use super::additive::{AdditiveForm, map_raw_scores};
use super::aggregate::{SumScratch, TraversalScratch, VoteAggregator, Voting, accumulate_leaves, average_votes};
use super::average::ValueAverager;
use super::link::Link;
use crate::Result;
use crate::data::MatrixView;
use crate::error::{check_length, check_parameter, check_supported};
use crate::inference::{FlatTree, RowBlockJob};
use crate::model::{Node, SplitCondition, TreeStructure};
use crate::parallel::ExecutionContext;

/// One or more trees with equal feature counts and equal output counts: all classifiers, or all regressors.
///
/// It predicts the mean of its trees, unless it has an additive form.
#[derive(Debug, Clone)]
pub struct Forest {
    trees: Vec<FlatTree>,
    categorical_features: Vec<u32>,
    max_abs_value: f64,
    additive_form: Option<AdditiveForm>,
}

impl Forest {
    pub fn new(trees: Vec<FlatTree>) -> Result<Self> {
        check_parameter(!trees.is_empty(), "the number of trees", "at least 1", 0.0)?;
        let first_tree = trees[0].get_tree();
        for tree in trees.iter().map(FlatTree::get_tree) {
            check_length("features in every tree", first_tree.feature_count(), tree.feature_count())?;
            check_length("outputs in every tree", first_tree.output_count(), tree.output_count())?;
            let is_same_kind = tree.is_regressor() == first_tree.is_regressor();
            check_supported(is_same_kind, "a forest", "trees that are all classifiers or all regressors")?;
        }
        let features: BTreeSet<u32> = trees.iter().flat_map(FlatTree::get_categorical_features).copied().collect();
        let max_abs_value = trees.iter().map(|tree| tree.get_tree().get_max_abs_value()).fold(0.0, f64::max);
        Ok(Self { trees, categorical_features: features.into_iter().collect(), max_abs_value, additive_form: None })
    }

    /// Makes the forest predict the `link` of `base_scores` plus the sum of its trees.
    pub fn into_additive(self, base_scores: Vec<f64>, link: Link) -> Result<Self> {
        Ok(Self { additive_form: Some(AdditiveForm::new(&self.trees, base_scores, link)?), ..self })
    }

    pub fn get_additive_form(&self) -> Option<&AdditiveForm> {
        self.additive_form.as_ref()
    }

    fn get_link(&self) -> Option<Link> {
        self.get_additive_form().map(AdditiveForm::get_link)
    }

    pub fn is_regressor(&self) -> bool {
        self.get_link().map_or(self.trees[0].get_tree().is_regressor(), |link| !link.is_classification())
    }

    pub fn supports_quantiles(&self) -> bool {
        self.trees.iter().all(|tree| tree.get_tree().get_distributions().is_some())
    }

    pub(crate) fn check_classifier(&self, operation: &'static str) -> Result<()> {
        self.check_averaging(operation)?;
        check_supported(!self.is_regressor(), operation, "a classifier, got a regressor")
    }

    pub(crate) fn check_regressor(&self, operation: &'static str) -> Result<()> {
        self.check_averaging(operation)?;
        check_supported(self.is_regressor(), operation, "a regressor, got a classifier")
    }

    fn check_averaging(&self, operation: &'static str) -> Result<()> {
        check_supported(self.additive_form.is_none(), operation, "a forest, got a boosted model")
    }

    /// The largest magnitude among a regressor's leaf values.
    pub(crate) fn get_max_abs_value(&self) -> f64 {
        self.max_abs_value
    }

    /// The number of keys in a row of a `KeyMatrix` for these trees.
    pub(crate) fn key_count(&self) -> usize {
        self.trees[0].key_count()
    }

    pub fn get_trees(&self) -> &[FlatTree] {
        &self.trees
    }

    /// The features of the categorical splits of all trees, in ascending order.
    pub fn get_categorical_features(&self) -> &[u32] {
        &self.categorical_features
    }

    pub fn tree_count(&self) -> usize {
        self.trees.len()
    }

    pub fn feature_count(&self) -> usize {
        self.trees[0].get_tree().feature_count()
    }

    /// For a classifier, the number of classes. In the additive form, the number of raw scores.
    pub fn output_count(&self) -> usize {
        self.get_additive_form().map_or(self.trees[0].get_tree().output_count(), |form| form.get_base_scores().len())
    }

    /// The number of values or probabilities that are predicted for a row.
    pub fn prediction_count(&self) -> usize {
        self.get_link().map_or(self.output_count(), |link| link.get_prediction_count(self.output_count()))
    }

    pub fn node_count(&self) -> usize {
        self.trees.iter().map(|tree| tree.get_tree().node_count()).sum()
    }

    /// Whether every split matches its feature's entry in `category_counts`, which is `None` for a numerical feature.
    pub fn is_compatible_with_schema(&self, category_counts: &[Option<usize>]) -> bool {
        let is_compatible = |structure: &TreeStructure| {
            structure.nodes.iter().all(|node| match *node {
                Node::Split { feature, condition: SplitCondition::Categorical { categories, .. }, .. } => {
                    let categories = categories.slice(&structure.categories);
                    category_counts[feature as usize]
                        .is_some_and(|count| categories.iter().all(|&category| (category as usize) < count))
                }
                Node::Split { feature, .. } => category_counts[feature as usize].is_none(),
                Node::Leaf { .. } => true,
            })
        };
        category_counts.len() == self.feature_count()
            && self.trees.iter().all(|tree| is_compatible(tree.get_tree().get_structure()))
    }

    fn predict_through_link(
        &self,
        link: Link,
        matrix: &MatrixView,
        output: &mut [f64],
        context: &ExecutionContext,
    ) -> Result<()> {
        check_length("output values", matrix.row_count() * self.prediction_count(), output.len())?;
        map_raw_scores(self, matrix, output, context, |scores, output| {
            link.write_predictions(scores, self.output_count(), output)
        })
    }

    /// Writes a regressor's predictions to `output`, of shape (rows, outputs).
    pub fn predict_values(&self, matrix: &MatrixView, output: &mut [f64], context: &ExecutionContext) -> Result<()> {
        if let Some(link @ (Link::Identity | Link::Log)) = self.get_link() {
            return self.predict_through_link(link, matrix, output, context);
        }
        self.check_regressor("predict_values")?;
        check_length("output values", matrix.row_count() * self.output_count(), output.len())?;
        let averager = ValueAverager::new(self.tree_count(), self.max_abs_value);
        let job = self.make_job(matrix, self.output_count() * ValueAverager::WORDS_PER_SUM);
        job.for_each_block(output, context, |scratch: &mut SumScratch<_>, block, output| {
            scratch.reset_sums(block, self.output_count())?;
            let SumScratch { traversal, sums } = scratch;
            accumulate_leaves(&self.trees, averager, block, traversal, sums, context, |_, _, _| ())?;
            averager.write_means(sums, self.tree_count(), output);
            Ok(())
        })
    }

    /// Writes the class probabilities to `output`, of shape (rows, classes).
    pub fn predict_proba(
        &self,
        matrix: &MatrixView,
        voting: Voting,
        output: &mut [f64],
        context: &ExecutionContext,
    ) -> Result<()> {
        if let Some(link @ (Link::Logit | Link::Softmax)) = self.get_link() {
            return self.predict_through_link(link, matrix, output, context);
        }
        self.check_classifier("predict_proba")?;
        check_length("output values", matrix.row_count() * self.output_count(), output.len())?;
        let aggregator = VoteAggregator { trees: &self.trees, voting, allows_early_exit: false };
        self.make_job(matrix, self.output_count()).for_each_block(output, context, |scratch, block, output| {
            output.fill(0.0);
            aggregator.accumulate_votes(block, scratch, output, context)?;
            average_votes(output, self.tree_count());
            Ok(())
        })
    }

    /// Writes each row's class index to `output`.
    pub fn predict_labels(
        &self,
        matrix: &MatrixView,
        voting: Voting,
        output: &mut [i64],
        context: &ExecutionContext,
    ) -> Result<()> {
        check_length("output values", matrix.row_count(), output.len())?;
        if let Some(link @ (Link::Logit | Link::Softmax)) = self.get_link() {
            return map_raw_scores(self, matrix, output, context, |scores, output| {
                link.write_labels(scores, self.output_count(), output)
            });
        }
        self.check_classifier("predict_labels")?;
        if let ([tree], Voting::Hard) = (&self.trees[..], voting) {
            self.predict_leaf_indices(matrix, output, context)?;
            output.iter_mut().for_each(|value| *value = i64::from(tree.get_leaf_label(*value as u32)));
            return Ok(());
        }
        let class_count = self.output_count();
        let aggregator = VoteAggregator { trees: &self.trees, voting, allows_early_exit: true };
        let job = self.make_job(matrix, class_count);
        job.for_each_block(output, context, |scratch: &mut SumScratch<f64>, block, output| {
            scratch.reset_sums(block, class_count)?;
            let SumScratch { traversal, sums } = scratch;
            aggregator.accumulate_votes(block, traversal, sums, context)?;
            // Division can round distinct sums to a tie, and the label must agree with `predict_proba`.
            average_votes(sums, self.tree_count());
            for (row, (label, probabilities)) in output.iter_mut().zip(sums.chunks(class_count)).enumerate() {
                *label = i64::from(aggregator.select_label(&block.keys, row, probabilities, |_| true));
            }
            Ok(())
        })
    }

    /// Writes the node index of each row's leaf in each tree to `output`, of shape (rows, trees).
    pub fn predict_leaf_indices(
        &self,
        matrix: &MatrixView,
        output: &mut [i64],
        context: &ExecutionContext,
    ) -> Result<()> {
        let tree_count = self.tree_count();
        check_length("output values", matrix.row_count() * tree_count, output.len())?;
        let job = self.make_job(matrix, tree_count);
        job.for_each_block(output, context, |scratch: &mut TraversalScratch, block, output| {
            scratch.select_all_rows(block);
            for (tree_index, tree) in self.trees.iter().enumerate() {
                let leaves = scratch.traverser.find_leaves(tree, block, &scratch.selected_rows).iter();
                leaves.for_each(|(row, leaf_index)| output[row * tree_count + tree_index] = i64::from(leaf_index));
            }
            Ok(())
        })
    }

    pub(super) fn make_job<'a>(&'a self, matrix: &'a MatrixView, accumulators_per_row: usize) -> RowBlockJob<'a> {
        RowBlockJob {
            trees: &self.trees,
            categorical_features: &self.categorical_features,
            matrix,
            accumulators_per_row,
            extra_nanoseconds_per_row: 0,
        }
    }
}
