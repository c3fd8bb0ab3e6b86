//! Detecting trees that a library which rounds its input to float32 would evaluate incorrectly.

use crate::data::RankStore;
use crate::model::IndexRange;

const MAX_INSPECTED_SAMPLES: usize = 1024;
/// Two continuous values are equal in float32 by chance in many large forests. Three rarely are.
const MIN_AFFECTED_VALUES: usize = 3;

/// The splits between two training values that are equal in float32.
#[derive(Default)]
pub(super) struct Float32Collisions {
    /// The feature, and the bits of the float32 value.
    entries: Vec<[u32; 2]>,
}

fn round_to_bits(value: f64) -> u32 {
    // Adding zero turns -0.0 into 0.0.
    (value as f32 + 0.0).to_bits()
}

impl Float32Collisions {
    pub fn clear(&mut self) {
        self.entries.clear();
    }

    #[inline(always)]
    pub fn check_split(&mut self, feature: u32, lower: f64, upper: f64) {
        if lower as f32 == upper as f32 {
            IndexRange::append(&mut self.entries, [[feature, round_to_bits(lower)]]);
        }
    }

    pub fn extend_from(&mut self, other: &Self) {
        IndexRange::append(&mut self.entries, other.entries.iter().copied());
    }

    /// Whether the collisions of one feature affect several of a regularly spaced subset of the samples.
    pub fn affects_several_samples(&mut self, ranks: &RankStore) -> bool {
        self.entries.sort_unstable();
        let sample_count = ranks.sample_count();
        self.entries.chunk_by(|first, second| first[0] == second[0]).any(|entries| {
            let samples = (0..sample_count).step_by(sample_count.div_ceil(MAX_INSPECTED_SAMPLES));
            let keys = samples.map(|index| round_to_bits(ranks.get_value(index, entries[0][0] as usize)));
            let affected = keys.filter(|key| entries.binary_search_by_key(key, |entry| entry[1]).is_ok());
            affected.count() >= MIN_AFFECTED_VALUES.min(sample_count)
        })
    }
}
