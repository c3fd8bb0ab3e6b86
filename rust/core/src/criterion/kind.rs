//! Selecting an impurity at run time.

use super::entropy::Entropy;
use super::gini::Gini;
use super::impurity::ImpurityAccumulator;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CriterionKind {
    Gini,
    Entropy,
}

impl CriterionKind {
    /// The total weight times the impurity.
    pub fn compute_cost(self, class_weights: impl IntoIterator<Item = f64>) -> f64 {
        match self {
            Self::Gini => ImpurityAccumulator::<Gini>::compute_cost(class_weights),
            Self::Entropy => ImpurityAccumulator::<Entropy>::compute_cost(class_weights),
        }
    }

    pub fn compute_impurity(self, class_weights: &[f64]) -> f64 {
        let total: f64 = class_weights.iter().sum();
        if total > 0.0 { self.compute_cost(class_weights.iter().copied()) / total } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn impurities_match_their_definitions() {
        assert!((CriterionKind::Gini.compute_impurity(&[1.0, 2.0, 3.0]) - 22.0 / 36.0).abs() < 1e-15);
        assert!((CriterionKind::Entropy.compute_impurity(&[2.0, 0.0, 1.0, 1.0]) - 1.5).abs() < 1e-15);
        assert_eq!(CriterionKind::Gini.compute_impurity(&[]), 0.0);
    }

    #[test]
    fn a_nearly_pure_set_keeps_its_precision() {
        assert!((CriterionKind::Gini.compute_impurity(&[1e-300, 1.0]) / 2e-300 - 1.0).abs() < 1e-15);
    }
}
