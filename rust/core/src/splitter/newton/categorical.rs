//! The splits of a categorical feature: the prefixes of its groups, in the order of their smoothed gradients.

use super::candidate::{BestSplit, NewtonCandidate, SplitPosition};
use super::histogram::Histogram;
use super::layout::FeatureLayout;
use crate::criterion::{GradientSums, GridInteger, NewtonNode};
use crate::data::to_ordered_bits;
use crate::memory::reserve_or_unwind;

/// A group's key is shrunk as if it had this many more average rows, so that rare categories sort to the middle.
const SMOOTHING_ROWS: f64 = 10.0;
/// About this multiple of the gradients' dispersion is gained by chance from each group beyond two.
const CHANCE_GAIN_PER_GROUP: f64 = 0.6;

/// The rows of one category, or those with missing values.
#[derive(Clone, Copy)]
pub(super) struct CategoryGroup {
    key: u64,
    pub bin: u32,
    sums: GradientSums,
}

#[derive(Default)]
pub(super) struct CategoryOrder {
    pub groups: Vec<CategoryGroup>,
}

impl CategoryOrder {
    pub fn order_groups<T: GridInteger>(&mut self, histogram: &Histogram<T>, feature: &FeatureLayout) {
        let total = GradientSums::from(histogram.total);
        let mean_ratio = total.gradient as f64 / total.hessian as f64;
        let smoothing = SMOOTHING_ROWS * total.hessian as f64 / f64::from(total.row_count);
        self.groups.clear();
        reserve_or_unwind(&mut self.groups, feature.bin_count);
        let mut previous = GradientSums::default();
        for (bin, slot) in (0..).zip(feature.get_slots()) {
            let cumulative = histogram.get_sums(slot);
            let sums = cumulative - std::mem::replace(&mut previous, cumulative);
            if sums.row_count > 0 {
                let key = (sums.gradient as f64 - mean_ratio * sums.hessian as f64) / (sums.hessian as f64 + smoothing);
                self.groups.push(CategoryGroup { key: to_ordered_bits(key), bin, sums });
            }
        }
        self.groups.sort_unstable_by_key(|group| (group.key, group.bin));
    }

    pub fn evaluate_feature<T: GridInteger>(
        &mut self,
        histogram: &Histogram<T>,
        feature: &FeatureLayout,
        node: &NewtonNode,
        best: &mut BestSplit,
    ) {
        self.order_groups(histogram, feature);
        let [groups @ .., _] = &self.groups[..] else { return };
        let gradient = node.sums.gradient as f64;
        let variation = histogram.squared_sum as f64 - gradient * gradient / f64::from(node.sums.row_count);
        let penalty = CHANCE_GAIN_PER_GROUP * variation.max(0.0) / node.sums.hessian as f64
            * groups.len().saturating_sub(1) as f64;
        let mut left = GradientSums::default();
        for (group, prefix_len) in groups.iter().zip(1..) {
            left = left + group.sums;
            if let Some(gain) = node.compute_gain(left, 0) {
                let (gain, position) = (gain - penalty, SplitPosition::Categories { prefix_len });
                best.insert_candidate(NewtonCandidate {
                    gain,
                    feature: feature.feature,
                    has_missing_left: false,
                    left,
                    position,
                });
            }
        }
    }
}
