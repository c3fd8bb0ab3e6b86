//! The cardinality penalty: a categorical feature's expected gain under random labels, added to its split costs.
//!
//! Without it, an identifier column would be selected at every split. Stopping criteria and importances use
//! the unpenalized cost.

use crate::criterion::{ClassStatistics, Impurity, ImpurityAccumulator};

/// The penalties of one node's sampled features.
#[derive(Default)]
pub(super) struct CardinalityPenalties {
    /// By draw index, the feature's category count minus 2. Empty while no feature has a penalty.
    excess_counts: Vec<u32>,
    /// The node's cost in filter cost units; valid unless `excess_counts` is empty.
    node_cost: f64,
    /// The minimum penalty in filter cost units, capped at 1.
    pub min_penalty: f32,
}

impl CardinalityPenalties {
    #[inline(always)]
    pub fn reset(&mut self) {
        self.excess_counts.clear();
        self.min_penalty = 1.0;
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.excess_counts.is_empty()
    }

    /// Records a feature with more than two categories, and returns its penalty in filter cost units.
    #[inline(always)]
    pub fn insert_feature<I: Impurity>(
        &mut self,
        node: &ClassStatistics,
        draw_index: usize,
        category_count: usize,
    ) -> f32 {
        if self.is_empty() {
            self.node_cost =
                ImpurityAccumulator::<I>::compute_cost(node.iter_integer_class_weights()) * I::FILTER_SCALE;
        }
        if self.excess_counts.len() <= draw_index {
            self.excess_counts.resize(draw_index + 1, 0);
        }
        self.excess_counts[draw_index] = category_count as u32 - 2;
        let penalty = (self.node_cost * self.get_penalty_factor(node, draw_index)) as f32;
        self.min_penalty = self.min_penalty.min(penalty);
        penalty
    }

    #[inline(always)]
    pub fn get_excess_count(&self, draw_index: usize) -> u32 {
        self.excess_counts.get(draw_index).copied().unwrap_or(0)
    }

    /// A feature's penalty as a fraction of the node's cost. It is below 1.
    #[inline(always)]
    pub fn get_penalty_factor(&self, node: &ClassStatistics, draw_index: usize) -> f64 {
        f64::from(self.get_excess_count(draw_index)) / ((node.sample_count - 1) * (node.class_count() - 1)) as f64
    }

    /// Adds the features that another thread evaluated.
    pub fn merge_features(&mut self, other: &Self) {
        if other.is_empty() {
            return;
        }
        self.excess_counts.resize(self.excess_counts.len().max(other.excess_counts.len()), 0);
        for (count, &other_count) in self.excess_counts.iter_mut().zip(&other.excess_counts) {
            *count = other_count.max(*count);
        }
        (self.node_cost, self.min_penalty) = (other.node_cost, self.min_penalty.min(other.min_penalty));
    }
}
