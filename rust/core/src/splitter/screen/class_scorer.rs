//! Screening scores for classification: the negated cost, updated in constant time for any number of classes.

use std::sync::LazyLock;

use super::subset_scan::{FeatureScan, SubsetScorer};
use super::{RELATIVE_MARGIN, ScoreLimits};
use crate::criterion::{ClassStatistics, CriterionKind};
use crate::data::ColumnEntry;
use crate::simd::ensure_padded_len;

/// As a fraction of the node's weight, a bound on the rounding error of a score in a nearly pure node.
const WEIGHT_MARGIN: f64 = 1e-11;
/// The products of smaller weights underflow.
const MIN_NODE_WEIGHT: f64 = 1e-90;
/// If real weights or costs differ by a larger factor, distinct costs can have equal scores.
const MAX_PRECISE_RATIO: f64 = 1e3;

/// `x log2 x` for small integers.
static ENTROPY_TERMS: LazyLock<Vec<f64>> =
    LazyLock::new(|| (0..1 << 15).map(|weight| compute_entropy_term(weight.into())).collect());

fn compute_entropy_term(weight: f64) -> f64 {
    if weight > 0.0 { weight * weight.log2() } else { 0.0 }
}

#[derive(Clone, Copy, Default)]
#[repr(C, packed(4))]
struct WeightedLabel {
    weight: f64,
    label: u32,
}

#[derive(Clone, Copy, Default)]
struct ClassWeights {
    subset: f64,
    node: f64,
}

/// One side of a split.
#[derive(Clone, Copy, Default)]
struct Child {
    weight: f64,
    /// For Gini impurity, the sum of the products of each pair of class weights; for entropy, that of `w log2 w`.
    terms: f64,
}

#[derive(Default)]
pub(super) struct ClassTable {
    /// By sample index.
    samples: Vec<WeightedLabel>,
    /// By label.
    classes: Vec<ClassWeights>,
    node: Child,
    /// A lower cost is the rounding error of a split with pure children.
    min_positive_cost: f64,
    entropy_terms: &'static [f64],
}

impl ClassTable {
    pub fn load_root(&mut self, root: &ClassStatistics, sample_count: usize) {
        let (samples, indices) = (ensure_padded_len(&mut self.samples, sample_count), root.indices.as_slice());
        for (segment, &label) in root.iter_segments().zip(root.classes) {
            for offset in segment {
                samples[indices[offset] as usize] =
                    WeightedLabel { weight: root.get_exact_weight(offset), label: label as u32 };
            }
        }
        self.classes.resize(root.classes[root.class_count() - 1] as usize + 1, ClassWeights::default());
    }

    pub fn load_node(&mut self, node: &ClassStatistics, kind: CriterionKind) -> ScoreLimits {
        self.node = Child::default();
        for (&label, weight) in node.classes.iter().zip(node.iter_exact_class_weights()) {
            self.classes[label as usize] = ClassWeights { subset: 0.0, node: weight };
            self.node.terms +=
                if kind == CriterionKind::Gini { self.node.weight * weight } else { compute_entropy_term(weight) };
            self.node.weight += weight;
        }
        let Child { weight, terms } = self.node;
        let cost = if kind == CriterionKind::Gini { terms / weight } else { compute_entropy_term(weight) - terms };
        let (mut min_weight, mut is_precise) = (1.0, true);
        if let Some(weights) = node.real_weights {
            let weights = weights.iter_range(0..node.sample_count);
            let (min, max) = weights.fold((f64::MAX, 0.0f64), |(min, max), weight| (min.min(weight), max.max(weight)));
            (min_weight, is_precise) = (min, max <= min * MAX_PRECISE_RATIO && weight <= cost * MAX_PRECISE_RATIO);
        }
        let has_integer_entropy = kind == CriterionKind::Entropy && node.real_weights.is_none();
        self.entropy_terms = if has_integer_entropy { &ENTROPY_TERMS } else { &[] };
        self.min_positive_cost = if is_precise { min_weight / 4.0 } else { 0.0 };
        if weight < MIN_NODE_WEIGHT {
            return ScoreLimits { margin: f64::INFINITY, is_precise: false, max_score: 0.0 };
        }
        ScoreLimits { margin: cost * RELATIVE_MARGIN + weight * WEIGHT_MARGIN, is_precise, max_score: 0.0 }
    }

    #[inline]
    pub fn score_feature(&mut self, scan: &FeatureScan, kind: CriterionKind) -> f64 {
        let score = match kind {
            CriterionKind::Gini => scan.find_best_score(&mut self.make_scorer(GiniTerms)),
            CriterionKind::Entropy => scan.find_best_score(&mut self.make_scorer(EntropyTerms(self.entropy_terms))),
        };
        if score.abs() < self.min_positive_cost { 0.0 } else { score }
    }

    #[inline(always)]
    fn make_scorer<T>(&mut self, impurity: T) -> ClassScorer<'_, T> {
        let (samples, classes, node) = (&self.samples[..], &mut self.classes[..], self.node);
        ClassScorer { samples, classes, node, subset: Child::default(), remainder: node, impurity }
    }
}

trait ImpurityTerms {
    /// The increase in a set's terms when `weight` is added to one of its classes.
    fn compute_increase(&self, set_weight: f64, class_weight: f64, weight: f64) -> f64;

    /// Proportional to the cost.
    fn compute_cost(&self, child: Child) -> f64;
}

struct GiniTerms;

impl ImpurityTerms for GiniTerms {
    #[inline(always)]
    fn compute_increase(&self, set_weight: f64, class_weight: f64, weight: f64) -> f64 {
        weight * (set_weight - class_weight)
    }

    #[inline(always)]
    fn compute_cost(&self, child: Child) -> f64 {
        child.terms / child.weight
    }
}

/// The table of terms is empty unless all weights are integers.
struct EntropyTerms(&'static [f64]);

impl EntropyTerms {
    #[inline(always)]
    fn get_term(&self, weight: f64) -> f64 {
        self.0.get(weight as u32 as usize).copied().unwrap_or_else(|| compute_entropy_term(weight))
    }
}

impl ImpurityTerms for EntropyTerms {
    #[inline(always)]
    fn compute_increase(&self, _: f64, class_weight: f64, weight: f64) -> f64 {
        self.get_term(class_weight + weight) - self.get_term(class_weight)
    }

    #[inline(always)]
    fn compute_cost(&self, child: Child) -> f64 {
        self.get_term(child.weight) - child.terms
    }
}

struct ClassScorer<'a, T> {
    samples: &'a [WeightedLabel],
    classes: &'a mut [ClassWeights],
    node: Child,
    subset: Child,
    remainder: Child,
    impurity: T,
}

impl<T: ImpurityTerms> SubsetScorer for ClassScorer<'_, T> {
    #[inline(always)]
    fn add_sample(&mut self, sample_index: usize) {
        let WeightedLabel { weight, label } = self.samples[sample_index];
        let class = &mut self.classes[label as usize];
        self.subset.terms += self.impurity.compute_increase(self.subset.weight, class.subset, weight);
        class.subset += weight;
        self.subset.weight += weight;
        self.remainder.weight = self.node.weight - self.subset.weight;
        self.remainder.terms -=
            self.impurity.compute_increase(self.remainder.weight, class.node - class.subset, weight);
    }

    #[inline(always)]
    fn clear_subset(&mut self, entries: &[ColumnEntry]) {
        if self.classes.len() <= entries.len().max(2) {
            self.classes.iter_mut().for_each(|class| class.subset = 0.0);
        } else {
            entries
                .iter()
                .for_each(|entry| self.classes[self.samples[entry.get_sample_index()].label as usize].subset = 0.0);
        }
        (self.subset, self.remainder) = (Child::default(), self.node);
    }

    #[inline(always)]
    fn get_weights(&self) -> [f64; 2] {
        [self.subset.weight, self.node.weight]
    }

    #[inline(always)]
    fn compute_score(&self, _: i8) -> f64 {
        -(self.impurity.compute_cost(self.subset) + self.impurity.compute_cost(self.remainder))
    }
}
