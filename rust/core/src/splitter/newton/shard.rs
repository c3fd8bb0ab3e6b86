//! One thread's part of the search: the histograms of its features, for every leaf.

use super::accumulator::Accumulator;
use super::candidate::{BestSplit, PendingBin};
use super::categorical::CategoryOrder;
use super::gain_bound::GainBound;
use super::histogram::Histogram;
use super::layout::{SKIPPED_SLOT, ShardLayout};
use super::scan::{HistogramScanner, ScanInput};
use crate::criterion::{GradientPair, GradientSums, GridInteger, Newton, NewtonNode, OutputBounds};
use crate::simd::{Isa, dispatch, ensure_padded_len};

/// What is constant while one tree is built.
#[derive(Clone, Copy)]
pub(crate) struct TreeInput<'a, T> {
    pub gradients: &'a [GradientPair<T>],
    /// A bit for each row, set if its Hessian is positive.
    pub training_rows: &'a [u64],
    pub criterion: Newton,
    pub max_leaf_nodes: Option<usize>,
    /// A tree of a few leaves stops growing at a smaller gain.
    pub min_adaptive_gain: f64,
    /// By feature; or empty.
    pub monotonic_cst: &'a [i8],
    pub isa: Isa,
}

/// A node to search.
#[derive(Clone, Copy)]
pub(crate) struct NodeRequest<'a> {
    pub histogram_index: usize,
    pub bounds: OutputBounds,
    /// By feature. `None` if the node evaluates all features.
    pub is_sampled: Option<&'a [bool]>,
}

/// A shard's result for one node.
#[derive(Default)]
pub(crate) struct NodeResult {
    pub best: BestSplit,
    pub bound: GainBound,
    pub pending_bins: Vec<PendingBin>,
}

#[repr(align(128))]
pub(crate) struct ShardSearch<'a, T> {
    layout: &'a ShardLayout,
    accumulator: Accumulator<T>,
    histograms: Vec<Histogram<T>>,
    scanner: HistogramScanner,
    category_order: CategoryOrder,
    slot_kinds: Vec<i32>,
    /// For each of two siblings.
    pub results: [NodeResult; 2],
}

impl<'a, T: GridInteger> ShardSearch<'a, T> {
    pub fn new(layout: &'a ShardLayout) -> Self {
        let (accumulator, histograms, scanner, category_order, slot_kinds, results) = Default::default();
        Self { layout, accumulator, histograms, scanner, category_order, slot_kinds, results }
    }

    pub fn add_rows(&mut self, tree: TreeInput<T>, row_lists: &[&[u32]]) {
        dispatch!(tree.isa.0, simd => self.accumulator.add_rows(simd, self.layout, tree.gradients, row_lists));
    }

    /// Like [`Self::add_rows`], for rows that were added to `accumulators`.
    pub fn merge_sums(&mut self, tree: TreeInput<T>, accumulators: &[Accumulator<T>]) {
        dispatch!(tree.isa.0, simd => self.accumulator.merge_sums(simd, accumulators, self.layout));
    }

    /// Makes the added rows the histogram `index`. The histogram `parent_index` becomes that of the node's sibling.
    pub fn finish_histogram(&mut self, tree: TreeInput<T>, index: usize, parent_index: Option<usize>) {
        self.histograms.resize_with(self.histograms.len().max(index + 1), Histogram::default);
        dispatch!(tree.isa.0, simd => self.histograms[index].take_sums(simd, &mut self.accumulator, self.layout));
        if let Some(parent_index) = parent_index {
            let [parent, child] = self.histograms.get_disjoint_mut([parent_index, index]).expect("two histograms");
            dispatch!(tree.isa.0, simd => parent.subtract_sibling(simd, child));
        }
    }

    pub fn get_total(&self, histogram_index: usize) -> GradientSums {
        self.histograms[histogram_index].total.into()
    }

    pub fn search_node(&mut self, tree: TreeInput<T>, request: NodeRequest, result_index: usize) {
        let (layout, histogram) = (self.layout, &self.histograms[request.histogram_index]);
        let node = &NewtonNode::new(tree.criterion, histogram.total.into(), request.bounds);
        let NodeResult { best, bound, pending_bins } = &mut self.results[result_index];
        (*best, *bound) = (BestSplit::new(node), GainBound::new(node, histogram.total.0[1].into()));
        pending_bins.clear();
        if !tree.criterion.allows_split(node.sums) {
            return;
        }
        let slot_kinds =
            &mut ensure_padded_len(&mut self.slot_kinds, layout.slot_kinds.len())[..layout.slot_kinds.len()];
        slot_kinds.copy_from_slice(&layout.slot_kinds);
        for feature in &layout.features {
            let slots = feature.get_slots();
            if request.is_sampled.is_some_and(|is_sampled| !is_sampled[feature.feature as usize]) {
                slot_kinds[slots].fill(SKIPPED_SLOT);
            } else if feature.is_categorical {
                self.category_order.evaluate_feature(histogram, feature, node, best);
            } else if histogram.count_missing(feature) == 0 {
                slot_kinds[slots.start + feature.bin_count..slots.end].fill(SKIPPED_SLOT);
            }
        }
        let input = ScanInput { layout, histogram, node, bound, slot_kinds, monotonic_cst: tree.monotonic_cst };
        dispatch!(tree.isa.0, simd => self.scanner.scan_histogram(simd, input, best, pending_bins));
    }

    /// False if the numerical feature belongs to another shard.
    pub fn has_missing_values(&self, histogram_index: usize, feature: u32) -> bool {
        let layout = self.layout.features.iter().find(|layout| layout.feature == feature);
        layout.is_some_and(|layout| self.histograms[histogram_index].count_missing(layout) > 0)
    }

    /// The bins of a node's groups in their order, or `None` if the feature belongs to another shard.
    pub fn order_categories(&mut self, histogram_index: usize, feature: u32) -> Option<Vec<u32>> {
        let feature = self.layout.features.iter().find(|layout| layout.feature == feature)?;
        self.category_order.order_groups(&self.histograms[histogram_index], feature);
        Some(self.category_order.groups.iter().map(|group| group.bin).collect())
    }
}
