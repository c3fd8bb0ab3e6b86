//! The features in bins of adjacent values, for histograms. Each bin keeps its rows in sorted order, so a search can
//! still reach every threshold. The number of bins therefore affects only speed.

mod bundle;
mod dataset;
mod feature;

pub(crate) use bundle::Bundle;
pub(crate) use dataset::BinnedDataset;
pub(crate) use feature::{BinStorage, BinnedFeature, MISSING_BIN, SortedRow, WIDE_CODE_BITS, WORD_ROWS};
