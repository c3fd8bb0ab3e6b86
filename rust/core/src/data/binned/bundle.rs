//! Several features of few bins in one byte per row, so that one histogram update serves them all.
//!
//! A code stands for a combination of bins that occurs in the data. One-hot columns have few combinations.

use super::feature::{BinnedFeature, MAX_BYTE_BINS};
use crate::Result;
use crate::memory::{try_collect, try_new_zeroed};

/// A code costs as much in each histogram as this many rows save.
const MIN_ROWS_PER_CODE: usize = 32;

pub(crate) struct Bundle {
    pub features: Vec<u32>,
    /// By code, the bin of each feature. Empty for a single feature, whose codes are its bins.
    pub combinations: Vec<Vec<u8>>,
    /// By row. Empty for a single feature.
    codes: Vec<u8>,
}

impl Bundle {
    pub fn get_codes<'a>(&'a self, features: &'a [BinnedFeature]) -> &'a [u8] {
        if self.codes.is_empty() { &features[self.features[0] as usize].codes } else { &self.codes }
    }

    /// Returns false, and changes nothing, if the bundle would have more than `max_code_count` codes.
    fn try_add_feature(&mut self, feature: u32, features: &[BinnedFeature], max_code_count: usize) -> Result<bool> {
        let (old_codes, added_codes) = (self.get_codes(features), &features[feature as usize].codes);
        let bin_count = features[feature as usize].bins.len();
        let code_count = self.combinations.len().max(features[self.features[0] as usize].bins.len());
        let keys = old_codes.iter().zip(added_codes).map(|(&code, &bin)| code as usize * bin_count + bin as usize);
        let mut new_codes: Vec<u8> = try_new_zeroed(code_count * bin_count)?;
        keys.clone().for_each(|key| new_codes[key] = 1);
        let used_keys: Vec<usize> = (0..new_codes.len()).filter(|&key| new_codes[key] == 1).collect();
        if used_keys.len() > max_code_count {
            return Ok(false);
        }
        used_keys.iter().enumerate().for_each(|(code, &key)| new_codes[key] = code as u8);
        let codes = try_collect(keys.map(|key| new_codes[key]))?;
        let make_combination = |&key: &usize| {
            let (code, bin) = (key / bin_count, (key % bin_count) as u8);
            [self.combinations.get(code).map_or(&[code as u8][..], Vec::as_slice), &[bin]].concat()
        };
        (self.combinations, self.codes) = (used_keys.iter().map(make_combination).collect(), codes);
        self.features.push(feature);
        Ok(true)
    }
}

/// Puts each of the `selected` features, whose codes are their bins, in one bundle.
pub(super) fn make_bundles(features: &[BinnedFeature], selected: &[u32], row_count: usize) -> Result<Vec<Bundle>> {
    let max_code_count = (row_count / MIN_ROWS_PER_CODE).min(MAX_BYTE_BINS);
    let (mut bundles, mut open_index) = (Vec::<Bundle>::new(), None::<usize>);
    for &feature in selected {
        if features[feature as usize].bins.len() <= max_code_count / 2 {
            if let Some(index) = open_index
                && bundles[index].try_add_feature(feature, features, max_code_count)?
            {
                continue;
            }
            open_index = Some(bundles.len());
        }
        bundles.push(Bundle { features: vec![feature], combinations: Vec::new(), codes: Vec::new() });
    }
    Ok(bundles)
}
