//! Per-node feature sampling.

use smallvec::SmallVec;

use crate::random::JavaRandom;

/// Features known to be constant in a node. It only saves work: a constant feature never counts as sampled.
pub(super) struct ConstantFeatureSet(SmallVec<u64, 2>);

impl ConstantFeatureSet {
    pub fn new_empty(feature_count: usize) -> Self {
        Self(std::iter::repeat_n(0, feature_count.div_ceil(64)).collect())
    }

    #[inline(always)]
    pub fn get_words_mut(&mut self) -> &mut [u64] {
        &mut self.0
    }

    #[inline(always)]
    pub fn insert(&mut self, feature: u32) {
        self.insert_if(true, feature);
    }

    #[inline(always)]
    pub fn insert_if(&mut self, is_constant: bool, feature: u32) {
        self.0[feature as usize / 64] |= u64::from(is_constant) << (feature % 64);
    }
}

impl Clone for ConstantFeatureSet {
    /// A copy of the slice is faster than the derived clone.
    #[inline(always)]
    fn clone(&self) -> Self {
        Self(SmallVec::from(&self.0[..]))
    }
}

/// A partial Fisher-Yates shuffle of a tree's features, which is undone for the next node.
#[derive(Default)]
pub(super) struct FeatureSampler {
    /// Empty if every node takes all features, in order.
    permutation: Vec<u32>,
    /// The index that each step swapped.
    swap_indices: Vec<u32>,
    step_count: usize,
    /// Empty until a feature is shuffled or skipped; until then, the sample is a prefix of the tree's features.
    sampled: Vec<u32>,
    sampled_count: usize,
}

impl FeatureSampler {
    pub fn begin_tree(&mut self, features: &[u32], shuffles: bool) {
        self.permutation.clear();
        self.permutation.extend(if shuffles { features } else { &[] });
        self.swap_indices.resize(self.permutation.len(), 0);
        self.sampled.clear();
        (self.step_count, self.sampled_count) = (0, 0);
    }

    #[inline(always)]
    pub fn begin_node(&mut self, features: &[u32]) {
        for &index in self.swap_indices.iter().take(self.step_count) {
            self.permutation[index as usize] = features[index as usize];
        }
        (self.step_count, self.sampled_count) = (0, 0);
    }

    /// Samples up to `count` more features, skipping constant ones.
    #[inline(always)]
    pub fn sample_features(
        &mut self,
        count: usize,
        features: &[u32],
        constant: &ConstantFeatureSet,
        random: &mut JavaRandom,
    ) {
        let (constant, target_count) = (&constant.0[..], self.sampled_count + count);
        if self.sampled.is_empty() {
            if self.permutation.is_empty() && constant.iter().all(|&word| word == 0) {
                self.sampled_count = target_count.min(features.len());
                self.step_count = self.sampled_count;
                return;
            }
            self.sampled.extend(features);
        }
        let (permutation, mut step, mut sampled_count) =
            (&mut self.permutation[..], self.step_count, self.sampled_count);
        while sampled_count < target_count && step < features.len() {
            let feature = if permutation.is_empty() {
                features[step]
            } else {
                let index = step + random.next_scaled(permutation.len() - step);
                let (feature, displaced) = (permutation[index], permutation[step]);
                (permutation[index], self.swap_indices[step]) = (displaced, index as u32);
                feature
            };
            self.sampled[sampled_count] = feature;
            sampled_count += usize::from(constant[feature as usize / 64] >> (feature % 64) & 1 == 0);
            step += 1;
        }
        (self.step_count, self.sampled_count) = (step, sampled_count);
    }

    #[inline(always)]
    pub fn get_sampled_features<'a>(&'a self, features: &'a [u32]) -> &'a [u32] {
        &(if self.sampled.is_empty() { features } else { &self.sampled })[..self.sampled_count]
    }
}
