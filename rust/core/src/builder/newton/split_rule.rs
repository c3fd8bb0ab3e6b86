//! A selected candidate as a condition of the tree, and as a test on the binned rows. Both route every row alike.

use crate::builder::threshold::{MIN_DECIMALS, compute_midpoint, count_display_decimals};
use crate::criterion::GradientSums;
use crate::data::{BinnedDataset, BinnedFeature, MISSING_BIN, SortedRow};
use crate::model::{IndexRange, SplitCondition, UnalignedF64};
use crate::splitter::{NewtonCandidate, SplitPosition};

pub(super) struct SplitRule<'a> {
    pub condition: SplitCondition,
    pub left: GradientSums,
    feature: &'a BinnedFeature,
    /// By bin.
    is_left: Vec<bool>,
    /// The rows that do not follow their bin.
    exceptions: &'a [SortedRow],
}

/// Selects the rows of one child.
pub(super) struct RowSelector<'a> {
    /// By row. If it is empty, every row has code 0.
    pub codes: &'a [u8],
    /// Code `c` is selected if byte `c / 128 * 16 + c % 16` has bit `c / 16 % 8`.
    pub code_table: [u8; 32],
    /// For these rows the result is inverted.
    pub exceptions: Vec<&'a [SortedRow]>,
}

/// What a numerical split needs to know about its node.
pub(super) struct NumericalNode<F> {
    pub sums: GradientSums,
    pub has_missing: bool,
    /// Whether the node trains on a row.
    pub has_row: F,
}

impl<'a> SplitRule<'a> {
    pub fn new_numerical(
        dataset: &'a BinnedDataset,
        candidate: &NewtonCandidate,
        node: NumericalNode<impl Fn(usize) -> bool>,
    ) -> Self {
        let feature = &dataset.features[candidate.feature as usize];
        let get_value = |row: usize| dataset.get_value(row, candidate.feature as usize);
        let find_extreme_value = |bin: u32, is_maximum: bool| {
            if !feature.bins[bin as usize].has_several_values {
                return feature.bins[bin as usize].min_value;
            }
            let mut rows = feature
                .get_sorted_rows(bin as usize)
                .iter()
                .map(|entry| entry.get_row())
                .filter(|&row| (node.has_row)(row));
            get_value(if is_maximum { rows.next_back() } else { rows.next() }.expect("the bin has a row in the node"))
        };
        let adjacent_values = match candidate.position {
            SplitPosition::Edge { lower_bin, upper_bin } => {
                Some([find_extreme_value(lower_bin, true), find_extreme_value(upper_bin, false)])
            }
            SplitPosition::Inside { lower_row, upper_row } => {
                Some([lower_row, upper_row].map(|row| get_value(row as usize)))
            }
            SplitPosition::IsMissing | SplitPosition::Categories { .. } => None,
        };
        let (threshold, decimals) = adjacent_values.map_or((f64::INFINITY, MIN_DECIMALS), |[lower, upper]| {
            let threshold = compute_midpoint(lower, upper);
            (threshold, count_display_decimals(lower, threshold, upper))
        });
        let missing_left =
            if node.has_missing { candidate.has_missing_left } else { is_left_larger(candidate.left, node.sums) };
        let last_bin = feature.find_bin(threshold);
        let mut is_left: Vec<bool> = (0..feature.bins.len()).map(|bin| bin <= last_bin).collect();
        is_left[MISSING_BIN] = missing_left;
        let mut exceptions: &[SortedRow] = &[];
        if feature.bins[last_bin].has_several_values {
            let rows = feature.get_sorted_rows(last_bin);
            let (left_rows, right_rows) =
                rows.split_at(rows.partition_point(|entry| get_value(entry.get_row()) <= threshold));
            is_left[last_bin] = left_rows.len() > right_rows.len();
            exceptions = if is_left[last_bin] { right_rows } else { left_rows };
        }
        let condition = SplitCondition::Numerical { threshold: UnalignedF64(threshold), decimals, missing_left };
        Self { condition, left: candidate.left, feature, is_left, exceptions }
    }

    /// `groups` has the bins of the node's prefix, and of its other groups. The left ones are appended to `categories`.
    pub fn new_categorical(
        dataset: &'a BinnedDataset,
        candidate: &NewtonCandidate,
        sums: GradientSums,
        (prefix, suffix): (&[u32], &[u32]),
        categories: &mut Vec<u32>,
    ) -> Self {
        let feature = &dataset.features[candidate.feature as usize];
        // The child that receives missing values and unseen categories is the right one.
        let has_missing = |bins: &[u32]| bins.contains(&(MISSING_BIN as u32));
        let is_prefix_right = has_missing(prefix) || (!has_missing(suffix) && is_left_larger(candidate.left, sums));
        let (left_bins, left) =
            if is_prefix_right { (suffix, sums - candidate.left) } else { (prefix, candidate.left) };
        let mut is_left = vec![false; feature.bins.len()];
        left_bins.iter().for_each(|&bin| is_left[bin as usize] = true);
        let mut left_categories: Vec<u32> =
            left_bins.iter().map(|&bin| feature.bins[bin as usize].min_value as u32).collect();
        left_categories.sort_unstable();
        let categories = IndexRange::append(categories, left_categories);
        Self {
            condition: SplitCondition::Categorical { categories, missing_left: false },
            left,
            feature,
            is_left,
            exceptions: &[],
        }
    }

    pub fn make_selector(&self, selects_left: bool) -> RowSelector<'a> {
        let (feature, is_selected) = (self.feature, |bin: usize| self.is_left[bin] == selects_left);
        // A code follows its bin that does not list its rows, or else the majority of its rows.
        let mut votes = [0i64; 256];
        for (index, bin) in feature.bins.iter().enumerate() {
            let is_listed = feature.get_sorted_rows(index).len() == bin.row_count as usize;
            let vote = if is_listed { bin.row_count } else { u32::MAX };
            votes[feature.get_code(index) as usize] += i64::from(vote) * if is_selected(index) { 1 } else { -1 };
        }
        let mut selector =
            RowSelector { codes: &feature.codes, code_table: [0; 32], exceptions: vec![self.exceptions] };
        for bin in 0..feature.bins.len() {
            let code = feature.get_code(bin) as usize;
            selector.code_table[code / 128 * 16 + code % 16] |= u8::from(votes[code] > 0) << (code / 16 % 8);
            if is_selected(bin) != (votes[code] > 0) {
                selector.exceptions.push(feature.get_sorted_rows(bin));
            }
        }
        selector
    }
}

fn is_left_larger(left: GradientSums, node: GradientSums) -> bool {
    left.row_count >= (node - left).row_count
}
