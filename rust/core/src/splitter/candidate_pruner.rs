//! Bounding the candidate list in a large node, where the filter cannot separate a weak feature's splits.
//!
//! Such a feature is deferred, because a better one usually follows and prunes it. In its final pass, its
//! candidates are evaluated exactly whenever the list exceeds its capacity.

use super::candidates::{CandidateList, SplitCandidate};
use super::exact::{ExactEvaluator, ExactInput};
use crate::criterion::{Impurity, TIE_TOLERANCE};
use crate::simd::{Simd, simd};

#[derive(Default)]
pub(super) struct CandidatePruner {
    capacity: usize,
    pub deferred_draw_indices: Vec<usize>,
    selected: Vec<SplitCandidate>,
}

impl CandidatePruner {
    #[inline(always)]
    pub fn reset(&mut self, sample_count: usize) {
        // Evaluating a candidate takes about 100 bytes.
        self.capacity = (sample_count / 32).max(512);
        self.deferred_draw_indices.clear();
    }

    /// First removes the candidates that have fallen above the limit.
    #[inline(always)]
    pub fn is_over_capacity(&self, candidates: &mut CandidateList) -> bool {
        candidates.len() > self.capacity && {
            candidates.retain(|_| true);
            candidates.len() > self.capacity / 2
        }
    }

    /// Evaluates the candidates that have this `ordering_id`, and removes those that can no longer win.
    #[simd]
    #[inline(never)]
    pub fn prune_candidates<S: Simd, I: Impurity>(
        &mut self,
        simd: S,
        input: ExactInput,
        ordering_id: i32,
        evaluator: &mut ExactEvaluator<I>,
        candidates: &mut CandidateList,
    ) {
        candidates.collect_sorted(|candidate| candidate.ordering_id == ordering_id, &mut self.selected);
        if self.selected.len() > 1 {
            evaluator.clear_costs();
            evaluator.evaluate_candidates(simd, input, &self.selected);
            let limit = evaluator.get_min_cost() * (1.0 + 2.0 * TIE_TOLERANCE);
            // The first of tied candidates wins, so a later one must cost less than all before it.
            let (mut costs, mut running_min) = (evaluator.costs.iter(), limit.next_up());
            self.selected.retain(|_| {
                let cost = *costs.next().expect("a cost for each candidate");
                let is_new_min = cost < running_min;
                running_min = running_min.min(cost);
                is_new_min
            });
            let is_selected = |left_weight| self.selected.iter().any(|selected| selected.left_weight == left_weight);
            candidates.retain(|candidate| candidate.ordering_id != ordering_id || is_selected(candidate.left_weight));
        }
        self.capacity = self.capacity.max(candidates.len() * 3 / 2);
    }
}
