//! What refining a bin teaches about the same bin in the node's larger descendants.
//!
//! Late trees split small leaves off one large leaf, whose bins would be refined again after every split. Let `r` be a
//! bin's ratio of gradient to Hessian. Its *excursion* is the largest magnitude of a prefix sum of `g - r * h`. That is
//! far below the sum of the magnitudes, and removing rows can increase it by at most their own terms.

use super::candidate::PendingBin;
use super::gain_bound::{DEVIATION_ERROR, GainBound};
use crate::criterion::NewtonNode;
use crate::random::mix_seed;

const CACHE_ENTRIES: usize = 1 << 12;
/// A bin with fewer rows in its node is not worth an entry.
const MIN_CACHED_ROWS: u32 = 48;

/// In grid units, for the rows that the bin had when it was refined.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Excursion {
    pub(super) bound: f64,
    pub(super) ratio: f64,
    pub(super) magnitude: i64,
    pub(super) hessian: i64,
}

/// Identifies a bin in a chain of nodes, each of which contains the next.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
struct ExcursionKey {
    chain_id: u64,
    feature: u32,
    bin: u32,
}

/// A direct-mapped cache. A chain id is never 0.
pub(crate) struct ExcursionCache(Vec<(ExcursionKey, Excursion)>);

impl Default for ExcursionCache {
    fn default() -> Self {
        Self(vec![Default::default(); CACHE_ENTRIES])
    }
}

impl ExcursionKey {
    fn new(chain_id: u64, pending: &PendingBin) -> Option<Self> {
        (pending.sums.row_count >= MIN_CACHED_ROWS).then_some(Self {
            chain_id,
            feature: pending.feature,
            bin: pending.bin,
        })
    }

    /// Adjacent bins get adjacent entries.
    fn get_index(self) -> usize {
        (mix_seed(self.chain_id << 24, self.feature.into()) as usize).wrapping_add(self.bin as usize) % CACHE_ENTRIES
    }
}

impl ExcursionCache {
    pub fn insert_excursion(&mut self, chain_id: u64, pending: &PendingBin, excursion: Excursion) {
        if let Some(key) = ExcursionKey::new(chain_id, pending) {
            self.0[key.get_index()] = (key, excursion);
        }
    }

    /// Returns the bin's `max_gain`, lowered if an earlier node of the chain has refined it.
    #[inline]
    pub fn tighten_gain(&self, chain_id: u64, pending: &PendingBin, node: &NewtonNode, bound: &GainBound) -> f64 {
        let Some(key) = ExcursionKey::new(chain_id, pending).filter(|key| self.0[key.get_index()].0 == *key) else {
            return pending.max_gain;
        };
        let (Excursion { bound: old_bound, ratio, magnitude, hessian }, sums) =
            (self.0[key.get_index()].1, pending.sums);
        let removed_magnitude = (magnitude - pending.magnitude) as f64 + ratio.abs() * (hessian - sums.hessian) as f64;
        let removed_sum = sums.gradient as f64 - ratio * sums.hessian as f64;
        let excursion = (old_bound + (removed_magnitude + removed_sum.abs()) / 2.0) as f32 * bound.gradient_factor;
        let [lower, upper] = [pending.left, pending.left + sums].map(|left| bound.describe_sums(left, node));
        let deviation = lower[0].abs().max(upper[0].abs()) + excursion + DEVIATION_ERROR;
        pending.max_gain.min(bound.convert_to_gain(deviation * deviation / lower[1].min(upper[1])))
    }
}
