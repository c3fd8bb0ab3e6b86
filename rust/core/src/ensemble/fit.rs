//! Fitting trees and forests: this is where a criterion is paired with a splitter.

use std::ops::Range;
use std::sync::Arc;

use super::bootstrap::{FeatureSampling, Sampler, SamplingParams};
use super::class_balance::SampleClasses;
use super::forest::Forest;
use super::forest_builder::ForestBuilder;
use crate::Result;
use crate::builder::{AccessPattern, SampleWeights, TreeBuilder, TreeConfig, TreeParams};
use crate::criterion::{Classification, Criterion, CriterionKind, Entropy, Gini, Loss, Regression, SortedTargets};
use crate::data::{
    ClassSortedRows, ClassificationTargets, MatrixView, RankedDataset, RegressionTargets, Targets, compute_fingerprint,
    hash_targets,
};
use crate::error::{check_length, check_parameter};
use crate::inference::FlatTree;
use crate::memory::{try_collect, try_with_capacity};
use crate::parallel::ExecutionContext;
use crate::random::JavaRandom;
use crate::splitter::{PartitionScorer, PresortedSplitter, RandomSplitter, RankSplitter, Splitter, SplitterKind};

/// The targets, and what a split minimizes.
#[derive(Clone, Copy)]
pub enum Objective<'a> {
    Classification(ClassificationTargets<'a>, CriterionKind),
    Regression(RegressionTargets<'a>, Loss),
    /// The targets are the class indicators of every output. The result is a regressor of their probabilities.
    MultiOutputClassification(RegressionTargets<'a>, CriterionKind),
}

impl<'a> Objective<'a> {
    fn get_targets(self) -> Targets<'a> {
        match self {
            Self::Classification(targets, _) => Targets::Classification(targets),
            Self::Regression(targets, _) | Self::MultiOutputClassification(targets, _) => Targets::Regression(targets),
        }
    }
}

#[derive(Clone, Copy)]
pub struct TrainingData<'a> {
    pub matrix: &'a MatrixView<'a>,
    pub is_categorical: &'a [bool],
    pub objective: Objective<'a>,
}

pub struct FitResult {
    pub forest: Forest,
    /// Ascending.
    pub features_with_missing: Vec<usize>,
    /// Equals `compute_fingerprint` of the training data.
    pub fingerprint: u64,
}

/// Fits one tree on all rows.
pub fn fit_tree(data: TrainingData, params: &TreeParams, seed: i64, context: &ExecutionContext) -> Result<FitResult> {
    let feature_count = data.matrix.feature_count();
    let features_per_split = params.max_features.map_or(feature_count, |count| count.min(feature_count));
    let pattern = AccessPattern { tree_count: 1, features_per_tree: feature_count, features_per_split };
    FitTask { data, params, trees: &TreeSet::Single { seed }, pattern, context }.fit_trees()
}

/// Fits the sampler's trees with the indices `tree_indices`. The sampler's `max_features` replaces that of `params`.
pub fn fit_forest(
    data: TrainingData,
    params: &TreeParams,
    sampler: &Sampler,
    tree_indices: Range<usize>,
    context: &ExecutionContext,
) -> Result<FitResult> {
    let SamplingParams { row_count, feature_count, tree_count, feature_sampling, max_features, .. } = sampler.params;
    check_length("rows", row_count, data.matrix.row_count())?;
    check_length("features", feature_count, data.matrix.feature_count())?;
    let end = tree_indices.end;
    check_parameter(end <= tree_count, "the end of the tree range", "at most the number of trees", end as f64)?;
    let pattern = AccessPattern {
        tree_count: tree_indices.len(),
        features_per_tree: if feature_sampling == FeatureSampling::PerTree { max_features } else { feature_count },
        features_per_split: max_features,
    };
    FitTask { data, params, trees: &TreeSet::Forest { sampler, tree_indices }, pattern, context }.fit_trees()
}

/// The loss of class indicators that equals an impurity.
fn get_indicator_loss(kind: CriterionKind) -> Loss {
    if kind == CriterionKind::Gini { Loss::SquaredError } else { Loss::Poisson }
}

enum TreeSet<'a> {
    Single { seed: i64 },
    Forest { sampler: &'a Sampler, tree_indices: Range<usize> },
}

#[derive(Clone, Copy)]
struct FitTask<'a> {
    data: TrainingData<'a>,
    params: &'a TreeParams,
    trees: &'a TreeSet<'a>,
    pattern: AccessPattern,
    context: &'a ExecutionContext<'a>,
}

impl<'a> FitTask<'a> {
    fn fit_trees(self) -> Result<FitResult> {
        let TrainingData { matrix, is_categorical, objective } = self.data;
        self.params.check_values(is_categorical)?;
        check_length("targets", matrix.row_count(), objective.get_targets().row_count())?;
        match objective {
            Objective::Classification(targets, kind) if self.params.has_constraints() => {
                self.fit_constrained_classifier(targets, kind)
            }
            Objective::Classification(targets, kind) => {
                let ClassSortedRows { row_indices, class_ends } = targets.sort_rows_by_class()?;
                let dataset = self.make_dataset(row_indices, true)?;
                let trees = match kind {
                    CriterionKind::Gini => {
                        self.build_with::<_, RankSplitter<_>>(&dataset, Classification::<Gini>::new(&class_ends), None)
                    }
                    CriterionKind::Entropy => self.build_with::<_, RankSplitter<_>>(
                        &dataset,
                        Classification::<Entropy>::new(&class_ends),
                        None,
                    ),
                }?;
                self.make_result(dataset, trees)
            }
            Objective::Regression(targets, loss) => self.fit_regressor(targets, loss, targets.output_count, false),
            Objective::MultiOutputClassification(indicators, kind) => {
                self.fit_regressor(indicators, get_indicator_loss(kind), indicators.count_indicator_outputs()?, true)
            }
        }
    }

    /// Regression on the indicators of the two classes, whose constraints apply to the first.
    fn fit_constrained_classifier(self, targets: ClassificationTargets, kind: CriterionKind) -> Result<FitResult> {
        check_parameter(
            targets.class_count == 2,
            "the number of classes",
            "2 with monotonic_cst",
            targets.class_count as f64,
        )?;
        let indicators = try_collect(targets.labels.iter().map(|&label| [1.0 - f64::from(label), f64::from(label)]))?;
        let monotonic_cst = self.params.monotonic_cst.iter().map(|direction| -direction).collect();
        let result = FitTask { params: &TreeParams { monotonic_cst, ..*self.params }, ..self }.fit_regressor(
            RegressionTargets::new(indicators.as_flattened(), 2, targets.weights)?,
            get_indicator_loss(kind),
            1,
            true,
        )?;
        Ok(FitResult {
            fingerprint: compute_fingerprint(self.data.matrix, Targets::Classification(targets), self.context)?,
            ..result
        })
    }

    fn fit_regressor(
        self,
        targets: RegressionTargets,
        loss: Loss,
        target_count: usize,
        has_class_indicators: bool,
    ) -> Result<FitResult> {
        let is_valid = target_count == 1 || !self.params.has_constraints();
        check_parameter(is_valid, "the number of outputs", "1 with monotonic_cst", target_count as f64)?;
        if loss == Loss::Poisson {
            let min_target = targets.values.iter().copied().fold(0.0, f64::min);
            check_parameter(min_target >= 0.0, "y", "non-negative for the Poisson criterion", min_target)?;
        }
        let dataset = self.make_dataset(targets.sort_rows_by_target()?, false)?;
        let sorted_targets = SortedTargets::new(&targets, dataset.ranks.get_row_indices())?;
        let criterion = Regression { targets: &sorted_targets, loss, target_count, has_class_indicators };
        let params = &TreeParams {
            min_impurity_decrease: criterion.convert_impurity(self.params.min_impurity_decrease),
            ccp_alpha: criterion.convert_impurity(self.params.ccp_alpha),
            ..self.params.clone()
        };
        let mut quantile_targets = None;
        if targets.output_count == 1 && matches!(self.trees, TreeSet::Forest { .. }) {
            // `Arc` has no fallible constructor, so the same size is first allocated fallibly.
            drop(try_with_capacity::<f64>(dataset.ranks.sample_count())?);
            quantile_targets = Some(Arc::from(sorted_targets.get_output(0)));
        }
        let trees =
            FitTask { params, ..self }.build_with::<_, PresortedSplitter>(&dataset, criterion, quantile_targets)?;
        self.make_result(dataset, trees)
    }

    fn make_dataset(self, row_indices: Vec<u32>, is_classification: bool) -> Result<RankedDataset<'a>> {
        let TrainingData { matrix, is_categorical, .. } = self.data;
        let mut options = self.pattern.choose_dataset_options(self.params, row_indices.len(), matrix.feature_count());
        // Only `RankSplitter` gathers several features at a time.
        options.reads_float32_in_place &= is_classification;
        options.uses_row_major_copy &= is_classification;
        RankedDataset::new(matrix, is_categorical, row_indices, options, self.context)
    }

    /// `P` is the criterion's splitter for [`SplitterKind::Best`].
    fn build_with<C: PartitionScorer, P: Splitter<C>>(
        self,
        dataset: &RankedDataset,
        criterion: C,
        quantile_targets: Option<Arc<[f64]>>,
    ) -> Result<Vec<FlatTree>> {
        match self.params.splitter {
            SplitterKind::Best => self.build_trees::<C, P>(dataset, criterion, quantile_targets),
            SplitterKind::Random => self.build_trees::<C, RandomSplitter>(dataset, criterion, quantile_targets),
        }
    }

    fn build_trees<C: Criterion, P: Splitter<C>>(
        self,
        dataset: &RankedDataset,
        criterion: C,
        quantile_targets: Option<Arc<[f64]>>,
    ) -> Result<Vec<FlatTree>> {
        let Self { data: TrainingData { matrix, objective, .. }, params, context, .. } = self;
        let (row_indices, row_weights) = (dataset.ranks.get_row_indices(), objective.get_targets().get_weights());
        match *self.trees {
            TreeSet::Single { seed } => {
                let weights = &SampleWeights::new(row_weights, row_indices, row_indices.len())?;
                let tree = TreeBuilder::<C, P>::build_single_tree(TreeConfig {
                    dataset,
                    criterion,
                    params,
                    weights,
                    features: &try_collect(0..matrix.feature_count() as u32)?,
                    max_features: params.max_features.filter(|&count| count < matrix.feature_count()),
                    training_order: row_indices,
                    seed: JavaRandom::new(seed).next_long(),
                    records_leaf_samples: false,
                    context,
                    thread_count: context.thread_count(),
                })?;
                Ok(vec![FlatTree::new(tree.with_weight_scale(weights.compute_scale(row_weights)))?])
            }
            TreeSet::Forest { sampler, ref tree_indices } => {
                check_length("rows of positive weight", sampler.iter_population().len(), row_indices.len())?;
                let balanced_classes = params
                    .balances_bootstrap
                    .then(|| SampleClasses::new(objective.get_targets(), row_indices))
                    .transpose()?;
                let builder = ForestBuilder {
                    matrix,
                    dataset,
                    criterion,
                    params,
                    row_weights,
                    sampler,
                    quantile_targets,
                    balanced_classes,
                };
                builder.build_trees::<P>(tree_indices.clone(), context)
            }
        }
    }

    fn make_result(self, dataset: RankedDataset, trees: Vec<FlatTree>) -> Result<FitResult> {
        let RankedDataset { ranks, features_with_missing, feature_hash, .. } = dataset;
        let target_hash =
            hash_targets(ranks.feature_count(), ranks.get_row_indices(), self.data.objective.get_targets());
        Ok(FitResult {
            forest: Forest::new(trees)?,
            features_with_missing,
            fingerprint: feature_hash.wrapping_add(target_hash),
        })
    }
}
