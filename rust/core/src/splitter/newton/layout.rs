//! Where one shard's features are in its histograms.
//!
//! Rows are added to the *cells* of an accumulator. A node's histogram then holds cumulative sums in *slots*: a feature
//! has one sequence of slots, and a second with the missing values first if it is numerical and has any.

use std::ops::Range;

use super::code_matrix::CodeMatrix;
use crate::Result;
use crate::data::{BinStorage, BinnedDataset, BinnedFeature, Bundle, LineOffsets, MISSING_BIN, WIDE_CODE_BITS};
use crate::memory::{try_new_zeroed, try_reserve, try_resize};
use crate::parallel::ExecutionContext;
use crate::simd::PADDING;

type ByteColumns = CodeMatrix<8>;
type WideColumns = CodeMatrix<WIDE_CODE_BITS>;

/// The kinds of slot. A slot describes the edge after its bin.
pub(super) const SKIPPED_SLOT: i32 = 0;
pub(super) const EDGE_SLOT: i32 = 1;
pub(super) const REFINABLE_SLOT: i32 = 2;

#[derive(Clone, Copy)]
pub(super) struct FeatureLayout {
    pub feature: u32,
    pub is_categorical: bool,
    pub bin_count: usize,
    pub first_cell: usize,
    /// A bin that is not accumulated, and is the node's total minus the other bins.
    pub derived_bin: Option<usize>,
    /// The sequence's slot `bin` has the sums of the bins `1..=bin`; for a categorical feature, `0..=bin`.
    pub first_slot: usize,
    /// Whether a sequence with the sums of the bins `0..=bin` follows.
    pub has_second_sequence: bool,
}

impl FeatureLayout {
    #[inline(always)]
    pub fn get_cells(&self) -> Range<usize> {
        self.first_cell..self.first_cell + self.bin_count
    }

    #[inline(always)]
    pub fn get_slots(&self) -> Range<usize> {
        self.first_slot..self.first_slot + (self.bin_count << usize::from(self.has_second_sequence))
    }
}

#[derive(Default)]
pub(crate) struct ShardLayout {
    pub(super) features: Vec<FeatureLayout>,
    pub(super) has_categorical_features: bool,
    /// Their cells are the first, in this order.
    pub(super) byte_columns: ByteColumns,
    pub(super) wide_columns: WideColumns,
    /// The cell of a bundle's code, and a feature's cell that it is added to.
    pub(super) bundle_transfers: Vec<[u32; 2]>,
    /// The cells of the bundles' codes.
    pub(super) bundle_cells: Vec<Range<usize>>,
    /// By row, the start of its range in `listed_cells`. Empty if every feature has a column.
    pub(super) listed_offsets: Vec<usize>,
    pub(super) listed_cells: Vec<u32>,
    pub(super) cell_count: usize,
    /// By slot, with padding.
    pub(super) slot_kinds: Vec<i32>,
    /// By slot, the index into `features`.
    pub(super) slot_features: Vec<u32>,
}

/// What is assigned to a shard as a whole.
enum ShardUnit {
    ByteColumn(Bundle),
    WideColumn(u32),
    ListedFeature(u32),
}

impl ShardLayout {
    /// Divides the features that can be split into at most `max_count` shards of similar cost, but at least one.
    pub fn make_shards(
        dataset: &BinnedDataset,
        min_samples_leaf: usize,
        max_count: usize,
        context: &ExecutionContext,
    ) -> Result<Vec<Self>> {
        let get_feature = |feature: u32| &dataset.features[feature as usize];
        let can_split = |&feature: &u32| {
            let BinnedFeature { bins, default_bin, .. } = get_feature(feature);
            dataset.row_count - bins[*default_bin].row_count as usize >= min_samples_leaf
        };
        let features: Vec<u32> = (0..dataset.features.len() as u32).filter(can_split).collect();
        let mut units: Vec<ShardUnit> =
            dataset.make_bundles(&features)?.into_iter().map(ShardUnit::ByteColumn).collect();
        units.extend(features.into_iter().filter_map(|feature| match get_feature(feature).storage {
            BinStorage::Byte => None,
            BinStorage::Wide => Some(ShardUnit::WideColumn(feature)),
            BinStorage::Listed => Some(ShardUnit::ListedFeature(feature)),
        }));
        // In a tree of 31 leaves, a bin costs as much as about 60 rows.
        let get_slot_cost = |&feature: &u32| 60 * get_feature(feature).bins.len();
        let estimate_cost = |unit: &ShardUnit| match unit {
            ShardUnit::WideColumn(feature) => dataset.row_count * 3 / 2 + get_slot_cost(feature),
            ShardUnit::ByteColumn(bundle) => {
                dataset.row_count + bundle.features.iter().map(get_slot_cost).sum::<usize>()
            }
            ShardUnit::ListedFeature(feature) => 2 * get_feature(*feature).listed_row_count() + get_slot_cost(feature),
        };
        let (total_cost, mut cumulative_cost) = (units.iter().map(estimate_cost).sum::<usize>(), 0);
        let mut groups: Vec<Vec<ShardUnit>> = (0..max_count).map(|_| Vec::new()).collect();
        for unit in units {
            let cost = estimate_cost(&unit);
            groups[(cumulative_cost + cost / 2) * max_count / total_cost].push(unit);
            cumulative_cost += cost;
        }
        groups.retain(|units| !units.is_empty());
        groups.resize_with(groups.len().max(1), Vec::new);
        context.try_map(max_count, groups.into_iter(), |(): &mut (), units| Self::new(dataset, &units))
    }

    /// Divides the features among `count` shards that have the same cells, but no columns to add rows from.
    pub fn divide_slots(&self, dataset: &BinnedDataset, count: usize) -> Result<Vec<Self>> {
        let get_shard = |layout: &FeatureLayout| {
            layout.get_slots().start.midpoint(layout.get_slots().end) * count / (self.slot_features.len() + 1)
        };
        let make_shard = |features: &[FeatureLayout]| {
            let mut shard = Self { cell_count: self.cell_count, ..Self::default() };
            features.iter().try_for_each(|&layout| shard.add_slots(dataset, layout))?;
            try_resize(&mut shard.slot_kinds, shard.slot_features.len() + PADDING, SKIPPED_SLOT)?;
            Ok(shard)
        };
        let groups = self.features.chunk_by(|first, second| get_shard(first) == get_shard(second));
        groups.chain(self.features.is_empty().then_some(&[][..])).map(make_shard).collect()
    }

    fn new(dataset: &BinnedDataset, units: &[ShardUnit]) -> Result<Self> {
        let (mut bundles, mut wide_features, mut listed_features) = (Vec::new(), Vec::new(), Vec::new());
        for unit in units {
            match unit {
                ShardUnit::ByteColumn(bundle) => bundles.push(bundle),
                ShardUnit::WideColumn(feature) => wide_features.push(*feature),
                ShardUnit::ListedFeature(feature) => listed_features.push(*feature),
            }
        }
        let byte_columns = ByteColumns::new(dataset.row_count, &bundles, |bundle, output| {
            output.copy_from_slice(&bundle.get_codes(&dataset.features)[..dataset.row_count]);
        })?;
        let wide_columns = WideColumns::new(dataset.row_count, &wide_features, |&feature, output| {
            dataset.features[feature as usize].write_bins(output);
        })?;
        let (first_wide_cell, cell_count) =
            (byte_columns.cell_count(), byte_columns.cell_count() + wide_columns.cell_count());
        let mut layout = Self { byte_columns, wide_columns, cell_count, ..Self::default() };
        for (column, bundle) in bundles.iter().enumerate() {
            layout.add_bundle(dataset, bundle, column * ByteColumns::COLUMN_CELLS)?;
        }
        for (column, &feature) in wide_features.iter().enumerate() {
            layout.add_feature(dataset, feature, Some(first_wide_cell + column * WideColumns::COLUMN_CELLS))?;
        }
        let first_listed = layout.features.len();
        listed_features.into_iter().try_for_each(|feature| layout.add_feature(dataset, feature, None))?;
        try_resize(&mut layout.slot_kinds, layout.slot_features.len() + PADDING, SKIPPED_SLOT)?;
        if first_listed < layout.features.len() {
            layout.transpose_listed_features(dataset, first_listed)?;
        }
        Ok(layout)
    }

    fn add_bundle(&mut self, dataset: &BinnedDataset, bundle: &Bundle, first_cell: usize) -> Result<()> {
        if let [feature] = bundle.features[..] {
            return self.add_feature(dataset, feature, Some(first_cell));
        }
        self.bundle_cells.push(first_cell..first_cell + bundle.combinations.len());
        for (index, &feature) in bundle.features.iter().enumerate() {
            let (feature_cell, default_bin) = (self.cell_count, dataset.features[feature as usize].default_bin);
            self.add_feature(dataset, feature, None)?;
            for (code, bins) in bundle.combinations.iter().enumerate() {
                if bins[index] as usize != default_bin {
                    self.bundle_transfers
                        .push([(first_cell + code) as u32, feature_cell as u32 + u32::from(bins[index])]);
                }
            }
        }
        // Consecutive additions to one cell would wait for each other.
        self.bundle_transfers.sort_unstable();
        Ok(())
    }

    /// Without `column_cell`, the feature gets its own cells, and its default bin is derived.
    fn add_feature(&mut self, dataset: &BinnedDataset, feature: u32, column_cell: Option<usize>) -> Result<()> {
        let source = &dataset.features[feature as usize];
        let layout = FeatureLayout {
            feature,
            is_categorical: source.is_categorical,
            bin_count: source.bins.len(),
            first_cell: column_cell.unwrap_or(self.cell_count),
            derived_bin: column_cell.is_none().then_some(source.default_bin),
            first_slot: 0,
            has_second_sequence: source.has_missing() && !source.is_categorical,
        };
        self.cell_count += if column_cell.is_none() { layout.bin_count } else { 0 };
        self.add_slots(dataset, layout)
    }

    /// Sets the feature's `first_slot`.
    fn add_slots(&mut self, dataset: &BinnedDataset, mut layout: FeatureLayout) -> Result<()> {
        let source = &dataset.features[layout.feature as usize];
        layout.first_slot = self.slot_features.len();
        let get_kind = |index: usize| match index % layout.bin_count {
            bin if bin == MISSING_BIN || source.is_categorical => SKIPPED_SLOT,
            bin if source.bins[bin].has_several_values => REFINABLE_SLOT,
            _ => EDGE_SLOT,
        };
        try_reserve(&mut self.slot_kinds, layout.get_slots().len())?;
        self.slot_kinds.extend((0..layout.get_slots().len()).map(get_kind));
        try_resize(&mut self.slot_features, layout.get_slots().end, self.features.len() as u32)?;
        self.has_categorical_features |= layout.is_categorical;
        try_reserve(&mut self.features, 1)?;
        self.features.push(layout);
        Ok(())
    }

    fn transpose_listed_features(&mut self, dataset: &BinnedDataset, first_listed: usize) -> Result<()> {
        let for_each_entry = |visit: &mut dyn FnMut(usize, usize)| {
            for layout in &self.features[first_listed..] {
                for bin in 0..layout.bin_count {
                    let rows = dataset.features[layout.feature as usize].get_sorted_rows(bin);
                    rows.iter().for_each(|entry| visit(entry.get_row(), layout.first_cell + bin));
                }
            }
        };
        let mut offsets = LineOffsets::new(dataset.row_count)?;
        for_each_entry(&mut |row, _| offsets.count_entry(row));
        let mut cells = try_new_zeroed(offsets.finish_counting())?;
        for_each_entry(&mut |row, cell| cells[offsets.allocate_entry(row)] = cell as u32);
        (self.listed_offsets, self.listed_cells) = (offsets.into_offsets(), cells);
        Ok(())
    }
}
