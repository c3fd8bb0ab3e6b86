//! The exact split search of gradient boosting.
//!
//! Histograms give the splits at the edges of the bins, and an upper bound on the gain inside each bin. A bin is
//! *refined*, which evaluates all its thresholds, only once its bound reaches the best gain of any leaf.
//!
//! The features are divided into one *shard* for each thread.

mod accumulator;
mod candidate;
mod categorical;
mod code_matrix;
mod excursion;
mod gain_bound;
mod histogram;
mod layout;
mod leaf_search;
mod refinement;
mod scan;
mod shard;

pub(crate) use candidate::{BestSplit, NewtonCandidate, PendingBin, SplitPosition};
pub(crate) use excursion::{Excursion, ExcursionCache};
pub(crate) use gain_bound::GainBound;
pub(crate) use leaf_search::{LeafSearch, SearchLayout, SearchRequest};
pub(crate) use refinement::{BinRefiner, RefinementInput};
pub(crate) use shard::{NodeRequest, NodeResult, TreeInput};
