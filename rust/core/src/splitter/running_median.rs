//! The weighted median and absolute error of a growing set of a node's samples.
//!
//! The set is a doubly linked list in target order. All samples are first unlinked in reverse order of insertion,
//! which leaves each one pointing to the neighbors that it has when it is inserted.

use super::sorted_lists::Entry;
use crate::criterion::{ResidualStatistics, TIE_TOLERANCE};
use crate::simd::ensure_padded_len;
use crate::sum::CompensatedSum;

#[derive(Clone, Copy, Default)]
struct Link {
    residual: f64,
    weight: f64,
    previous: u32,
    next: u32,
}

#[derive(Default)]
pub(super) struct MedianScratch {
    /// In target order, between two sentinels.
    links: Vec<Link>,
    /// By position.
    link_indices: Vec<u32>,
}

pub(super) struct RunningMedian<'a> {
    links: &'a mut [Link],
    link_indices: &'a [u32],
    /// The link of a median, or 0 while the set is empty.
    median_index: usize,
    pub weight: f64,
    /// The weight above the median minus that below it, and the same for the weighted residuals.
    weight_balance: f64,
    residual_balance: CompensatedSum,
}

impl<'a> RunningMedian<'a> {
    /// `reversed_entries` are all the node's samples, in reverse order of insertion.
    #[inline(always)]
    pub fn new(
        node: &ResidualStatistics,
        output: usize,
        reversed_entries: impl Iterator<Item = Entry>,
        scratch: &'a mut MedianScratch,
    ) -> Self {
        let links = ensure_padded_len(&mut scratch.links, node.sample_count() + 2);
        let link_indices =
            &mut ensure_padded_len(&mut scratch.link_indices, node.sample_count())[..node.sample_count()];
        let (statistics, targets) = (&node.outputs[output], node.get_targets(output));
        for (&position, index) in node.get_target_order(output).iter().zip(1..) {
            let (residual, weight) =
                (statistics.convert_to_residual(targets[position as usize]), node.weights[position as usize]);
            links[index as usize] = Link { residual, weight, previous: index - 1, next: index + 1 };
            link_indices[position as usize] = index;
        }
        for entry in reversed_entries {
            let Link { previous, next, .. } = links[link_indices[entry.get_position()] as usize];
            (links[previous as usize].next, links[next as usize].previous) = (next, previous);
        }
        Self {
            links,
            link_indices,
            median_index: 0,
            weight: 0.0,
            weight_balance: 0.0,
            residual_balance: CompensatedSum::default(),
        }
    }

    #[inline(always)]
    pub fn insert_sample(&mut self, position: usize) {
        let index = self.link_indices[position];
        let link = self.links[index as usize];
        (self.links[link.previous as usize].next, self.links[link.next as usize].previous) = (index, index);
        self.weight += link.weight;
        if self.median_index == 0 {
            self.median_index = index as usize;
            return;
        }
        let signed_weight = link.weight.copysign((index as i64 - self.median_index as i64) as f64);
        self.weight_balance += signed_weight;
        self.residual_balance.add(signed_weight * link.residual);
        // The margin keeps rounding errors from moving the median past an end, or back and forth.
        while self.weight_balance.abs() > self.links[self.median_index].weight + self.weight * 1e-14 {
            let old = self.links[self.median_index];
            let new_index = std::hint::select_unpredictable(self.weight_balance > 0.0, old.next, old.previous) as usize;
            if !(1..=self.link_indices.len()).contains(&new_index) {
                break;
            }
            let (new, sign) = (self.links[new_index], 1f64.copysign(self.weight_balance));
            self.weight_balance -= sign * (old.weight + new.weight);
            self.residual_balance.add(-sign * (old.weight * old.residual + new.weight * new.residual));
            self.median_index = new_index;
            if self.weight_balance * sign < 0.0 {
                break;
            }
        }
    }

    #[inline(always)]
    pub fn get_absolute_error(&self) -> f64 {
        self.residual_balance.get_total() - self.weight_balance * self.links[self.median_index].residual
    }

    /// The median by the rule for a leaf: the midpoint of two distinct residuals where the weights balance.
    pub fn get_median(&self) -> f64 {
        let get_link =
            |index: u32| (1..=self.link_indices.len()).contains(&(index as usize)).then(|| self.links[index as usize]);
        let (mut link, tolerance) = (self.links[self.median_index], self.weight / 2.0 * TIE_TOLERANCE);
        // The weight up to and including `link`, minus half the total.
        let mut excess = (link.weight - self.weight_balance) / 2.0;
        while excess - link.weight >= -tolerance
            && let Some(previous) = get_link(link.previous)
        {
            (excess, link) = (excess - link.weight, previous);
        }
        while excess <= tolerance
            && let Some(next) = get_link(link.next)
        {
            if next.residual != link.residual {
                return link.residual.midpoint(next.residual);
            }
            (excess, link) = (excess + next.weight, next);
        }
        link.residual
    }
}
