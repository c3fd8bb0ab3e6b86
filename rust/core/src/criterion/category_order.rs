//! Ordering a categorical feature's categories within one node, so that it is scanned like a numerical one.
//!
//! Only the node's own samples are used: an ordering learned from all samples would leak the labels of
//! out-of-bag samples. The missing value is a category like any other, of rank 0.

use smallvec::SmallVec;

use super::class_statistics::{ClassStatistics, get_segment};
use super::impurity::Impurity;
use crate::data::{MAX_CATEGORIES, MISSING_RANK};
use crate::simd::{MAX_LANES, ROUNDING_MAGIC, ensure_padded_len};

/// With three or more classes, each of the `MAX_ORDERINGS` classes with the largest weights defines one ordering.
pub(crate) const MAX_ORDERINGS: usize = 4;

/// A feature with fewer ranks is ordered in fixed-size arrays indexed by rank.
const MAX_DENSE_RANKS: usize = 24;
const RANK_BITS: u32 = MAX_CATEGORIES.ilog2() + 1;
/// The position of a rank that does not occur in the node.
const ABSENT_POSITION: i32 = i32::MAX;

/// A *position* is a category's index in one ordering, by ascending proportion of one class.
#[derive(Default)]
pub(crate) struct CategoryOrdering {
    pub ordering_count: usize,
    /// The number of categories in the node.
    pub category_count: usize,
    /// The length of a dense histogram channel, or 0 if the histogram is sparse.
    dense_channel_len: usize,
    /// For each ordering, the position by rank. Valid for the ranks in the node only.
    positions: [Vec<i32>; MAX_ORDERINGS],
    /// The integer weight of each class in each category, in class-major order.
    histogram_weights: Vec<i32>,
    histogram_ends: Vec<i32>,
    histogram_keys: Vec<i32>,
    sparse: SparseScratch,
    class_sort_keys: Vec<u64>,
}

/// The entries of a class-by-category histogram, grouped by class like a node's samples.
pub(crate) struct HistogramEntries<'a> {
    pub len: usize,
    pub keys: &'a [i32],
    pub weights: &'a [i32],
    pub class_ends: &'a [i32],
}

/// Buffers for features of high cardinality, so that run time scales with the sample count, not with `max_rank`.
#[derive(Default)]
struct SparseScratch {
    /// Indexed by rank; all zero between uses.
    integer_sums: Vec<i32>,
    /// The rank of each histogram entry.
    entry_ranks: Vec<i32>,
    /// The distinct ranks in the node.
    present_ranks: Vec<i32>,
    /// Indexed by rank; all zero between uses.
    total_weights: Vec<f64>,
    class_weights: Vec<f64>,
    sort_keys: Vec<u64>,
}

/// Proportions are compared at 32 bits, so that rounding errors do not order equal ones.
#[inline(always)]
fn quantize_proportion(proportion: f64) -> f64 {
    (proportion * (1u64 << 32) as f64 + 0.5).floor()
}

impl CategoryOrdering {
    /// Sets `category_count`. `ranks` has each sample's rank, which is at most `max_rank`.
    #[inline(always)]
    pub fn build_histogram(&mut self, node: &ClassStatistics, ranks: &[i32], max_rank: usize) {
        if max_rank >= MAX_DENSE_RANKS {
            return self.build_sparse_histogram(node, ranks, max_rank);
        }
        let classes = select_ordering_classes(node, &mut self.class_sort_keys);
        self.ordering_count = classes.len();
        match max_rank {
            ..8 => self.sort_dense::<8>(node, ranks, &classes),
            8..16 => self.sort_dense::<16>(node, ranks, &classes),
            _ => self.sort_dense::<MAX_DENSE_RANKS>(node, ranks, &classes),
        }
    }

    /// Computes each ordering, after [`Self::build_histogram`]. A dense histogram is already sorted.
    #[inline(always)]
    pub fn sort_categories(&mut self, node: &ClassStatistics, ranks: &[i32], max_rank: usize) {
        if !self.is_dense() {
            let classes = select_ordering_classes(node, &mut self.class_sort_keys);
            self.ordering_count = classes.len();
            self.sort_sparse(node, ranks, max_rank, &classes);
        }
    }

    /// A lower bound on the cost of any split, in filter cost units: the cost of a multiway split with
    /// one child for each category. It is 0 unless [`has_cost_lower_bound`].
    #[inline(always)]
    pub fn compute_cost_lower_bound<I: Impurity>(&mut self, node: &ClassStatistics, max_rank: usize) -> f32 {
        if !has_cost_lower_bound(node, max_rank) {
            return 0.0;
        }
        let (sums, ranks, weights) = (&mut self.sparse.integer_sums, &self.sparse.entry_ranks, &self.histogram_weights);
        let [first_class, second_class] = [0, 1].map(|class| get_segment(&self.histogram_ends, class));
        first_class.clone().for_each(|entry| sums[ranks[entry] as usize] = weights[entry]);
        let products: f64 = second_class
            .map(|entry| (f64::from(sums[ranks[entry] as usize]), f64::from(weights[entry])))
            .map(|(first, second)| first * second / (first + second))
            .sum();
        first_class.for_each(|entry| sums[ranks[entry] as usize] = 0);
        (I::BINARY_LOWER_BOUND_FACTOR * products) as f32
    }

    /// For ranks below `N`. Loops of a fixed length become vector code without branches.
    #[inline(always)]
    #[allow(clippy::needless_range_loop, reason = "counted loops over `N` unroll into registers")]
    fn sort_dense<const N: usize>(&mut self, node: &ClassStatistics, ranks: &[i32], classes: &[usize]) {
        let (mut ordering_weights, mut totals) = ([[0.0; N]; MAX_ORDERINGS], [0.0; N]);
        for (class, range) in node.iter_segments().enumerate() {
            let (ranks, mut weights) = (&ranks[range.clone()], [0.0; N]);
            if let Some(real_weights) = node.real_weights {
                ranks
                    .iter()
                    .zip(real_weights.iter_range(range))
                    .for_each(|(&rank, weight)| weights[rank as usize] += weight);
            } else {
                let sums = sum_weights_by_rank::<N>(ranks, &node.weights[range]);
                ensure_padded_len(&mut self.histogram_weights, class * N + N)[class * N..][..N].copy_from_slice(&sums);
                (0..N).for_each(|rank| weights[rank] = f64::from(sums[rank]));
            }
            (0..N).for_each(|rank| totals[rank] += weights[rank]);
            if let Some(ordering) = classes.iter().position(|&other| other == class) {
                ordering_weights[ordering] = weights;
            }
        }
        (self.dense_channel_len, self.category_count) = (N, totals.iter().filter(|&&total| total > 0.0).count());
        for (weights, positions) in ordering_weights.iter().zip(&mut self.positions).take(classes.len()) {
            let (mut keys, mut smaller_counts) = ([0.0; N], [0i64; N]);
            for rank in 0..N {
                let key = quantize_proportion(weights[rank] / totals[rank]) * 64.0 + rank as f64;
                keys[rank] = if totals[rank] > 0.0 { key } else { f64::MAX };
            }
            // A branchless enumeration sort: a key's position is the number of smaller keys.
            for other in keys {
                (0..N).for_each(|rank| smaller_counts[rank] += i64::from(other < keys[rank]));
            }
            let positions = &mut ensure_padded_len(positions, N)[..N];
            for rank in 0..N {
                positions[rank] = if totals[rank] > 0.0 { smaller_counts[rank] as i32 } else { ABSENT_POSITION };
            }
        }
    }

    #[inline(always)]
    fn sort_sparse(&mut self, node: &ClassStatistics, ranks: &[i32], max_rank: usize, classes: &[usize]) {
        let SparseScratch { entry_ranks, present_ranks, total_weights, class_weights, sort_keys, .. } =
            &mut self.sparse;
        let (total_weights, class_weights) =
            (ensure_padded_len(total_weights, max_rank), ensure_padded_len(class_weights, max_rank));
        let add_class = |class: usize, sums: &mut [f64]| match node.real_weights {
            Some(real_weights) => {
                let range = get_segment(node.class_ends, class);
                ranks[range.clone()]
                    .iter()
                    .zip(real_weights.iter_range(range))
                    .for_each(|(&rank, weight)| sums[rank as usize] += weight);
            }
            None => {
                for entry in get_segment(&self.histogram_ends, class) {
                    sums[entry_ranks[entry] as usize] += f64::from(self.histogram_weights[entry]);
                }
            }
        };
        (0..node.class_count()).for_each(|class| add_class(class, total_weights));
        let present_ranks = &present_ranks[..self.category_count];
        for (&class, positions) in classes.iter().zip(&mut self.positions) {
            add_class(class, class_weights);
            sort_keys.clear();
            sort_keys.extend(present_ranks.iter().map(|&rank| {
                let proportion = std::mem::take(&mut class_weights[rank as usize]) / total_weights[rank as usize];
                // The shift discards the bits of `ROUNDING_MAGIC`.
                (quantize_proportion(proportion) + ROUNDING_MAGIC).to_bits() << RANK_BITS | rank as u64
            }));
            sort_keys.sort_unstable();
            let positions = ensure_padded_len(positions, max_rank);
            positions[MISSING_RANK as usize] = ABSENT_POSITION;
            for (position, key) in (0..).zip(&*sort_keys) {
                positions[*key as usize % (1 << RANK_BITS)] = position;
            }
        }
        present_ranks.iter().for_each(|&rank| total_weights[rank as usize] = 0.0);
    }

    /// Lists the nonzero entries of the class-by-category histogram, and the distinct ranks.
    #[inline(always)]
    fn build_sparse_histogram(&mut self, node: &ClassStatistics, ranks: &[i32], max_rank: usize) {
        let max_entry_count = node.sample_count.min(node.class_count().saturating_mul(max_rank + 1));
        let sums = ensure_padded_len(&mut self.sparse.integer_sums, max_rank);
        let entry_ranks = ensure_padded_len(&mut self.sparse.entry_ranks, max_entry_count);
        let entry_weights = ensure_padded_len(&mut self.histogram_weights, max_entry_count);
        let mut entry_count = 0;
        self.histogram_ends.clear();
        for range in node.iter_segments() {
            let first_entry = entry_count;
            if range.len() > 2 * max_rank {
                ranks[range.clone()]
                    .iter()
                    .zip(&node.weights[range])
                    .for_each(|(&rank, weight)| sums[rank as usize] += weight);
                for (rank, &sum) in (0..).zip(&sums[..=max_rank]) {
                    entry_ranks[entry_count] = rank;
                    entry_count += usize::from(sum != 0);
                }
            } else {
                for (&rank, weight) in ranks[range.clone()].iter().zip(&node.weights[range]) {
                    entry_ranks[entry_count] = rank;
                    entry_count += usize::from(sums[rank as usize] == 0);
                    sums[rank as usize] += weight;
                }
            }
            for entry in first_entry..entry_count {
                entry_weights[entry] = std::mem::take(&mut sums[entry_ranks[entry] as usize]);
            }
            self.histogram_ends.push(entry_count as i32);
        }
        let (present_ranks, mut category_count) =
            (ensure_padded_len(&mut self.sparse.present_ranks, entry_count.min(max_rank)), 0);
        for &rank in &entry_ranks[..entry_count] {
            present_ranks[category_count] = rank;
            category_count += usize::from(std::mem::replace(&mut sums[rank as usize], 1) == 0);
        }
        present_ranks[..category_count].iter().for_each(|&rank| sums[rank as usize] = 0);
        (self.dense_channel_len, self.category_count) = (0, category_count);
    }

    /// Whether the histogram has entries for absent categories, which only the brute-force scan accepts.
    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        self.dense_channel_len > 0
    }

    /// Returns the histogram with each entry's position as its key, unless the node's samples are cheaper to scan.
    #[inline(always)]
    pub fn get_histogram_entries(&mut self, node: &ClassStatistics, ordering: usize) -> Option<HistogramEntries<'_>> {
        let (channel_len, positions) = (self.dense_channel_len, &self.positions[ordering]);
        let mut len = node.class_count() * channel_len;
        if node.real_weights.is_some() || len > 2 * node.sample_count {
            return None;
        }
        if self.is_dense() {
            let keys = ensure_padded_len(&mut self.histogram_keys, len);
            self.histogram_ends.clear();
            for start in (0..len).step_by(channel_len) {
                keys[start..start + MAX_DENSE_RANKS].copy_from_slice(&positions[..MAX_DENSE_RANKS]);
                self.histogram_ends.push((start + channel_len) as i32);
            }
        } else {
            len = self.histogram_ends[node.class_count() - 1] as usize;
            let keys = ensure_padded_len(&mut self.histogram_keys, len);
            write_positions(positions, &self.sparse.entry_ranks[..len], keys);
        }
        Some(HistogramEntries {
            len,
            keys: &self.histogram_keys,
            weights: &self.histogram_weights,
            class_ends: &self.histogram_ends,
        })
    }

    /// Writes each sample's position in one ordering, and pads `keys` with copies of the first.
    #[inline(never)]
    pub fn write_keys(&self, ordering: usize, ranks: &[i32], keys: &mut [i32]) {
        write_positions(&self.positions[ordering], ranks, keys);
    }

    /// Lists the ranks that go left, ascending, and returns whether they are those at positions up to `split_key`.
    ///
    /// A split sends every unlisted category right. That must be the side of the missing value or, if the
    /// node has none, the side with more weight.
    #[inline(always)]
    pub fn list_left_ranks(
        &self,
        ordering: usize,
        split_key: i32,
        is_prefix_weight_max: bool,
        left_ranks: &mut Vec<u32>,
    ) -> bool {
        let positions = &self.positions[ordering];
        let missing_position = positions[MISSING_RANK as usize];
        let is_prefix_left =
            if missing_position == ABSENT_POSITION { !is_prefix_weight_max } else { missing_position > split_key };
        let goes_left = |position: i32| (position != ABSENT_POSITION) & ((position <= split_key) == is_prefix_left);
        left_ranks.clear();
        if self.is_dense() {
            let mut bits = (1..self.dense_channel_len)
                .fold(0u32, |bits, rank| bits | u32::from(goes_left(positions[rank])) << rank);
            while bits != 0 {
                left_ranks.push(bits.trailing_zeros());
                bits &= bits - 1;
            }
        } else {
            let present_ranks = self.sparse.present_ranks[..self.category_count].iter();
            left_ranks
                .extend(present_ranks.filter(|&&rank| goes_left(positions[rank as usize])).map(|&rank| rank as u32));
            left_ranks.sort_unstable();
        }
        is_prefix_left
    }
}

/// The bound needs a sparse histogram, two classes and integer weights.
#[inline(always)]
pub(crate) fn has_cost_lower_bound(node: &ClassStatistics, max_rank: usize) -> bool {
    max_rank >= MAX_DENSE_RANKS && node.class_count() == 2 && node.real_weights.is_none()
}

#[inline(always)]
fn write_positions(positions: &[i32], ranks: &[i32], keys: &mut [i32]) {
    keys.iter_mut().zip(ranks).for_each(|(key, &rank)| *key = positions[rank as usize]);
    let first = keys[0];
    keys[ranks.len()..][..MAX_LANES].fill(first);
}

/// The indices, among the node's classes, of those whose proportions give the orderings.
#[inline(always)]
fn select_ordering_classes(node: &ClassStatistics, sort_keys: &mut Vec<u64>) -> SmallVec<usize, MAX_ORDERINGS> {
    match node.class_count() {
        2 => (0..1).collect(),
        class_count @ ..=MAX_ORDERINGS => (0..class_count).collect(),
        _ => {
            sort_keys.clear();
            sort_keys.extend(node.iter_exact_class_weights().map(f64::to_bits));
            let total: f64 = sort_keys.iter().map(|&bits| f64::from_bits(bits)).sum();
            for (class_index, key) in (0..).zip(sort_keys.iter_mut()) {
                *key = !(quantize_proportion(f64::from_bits(*key) / total) as u64) << 24 | class_index;
            }
            sort_keys.select_nth_unstable(MAX_ORDERINGS);
            let mut classes: SmallVec<_, MAX_ORDERINGS> =
                sort_keys[..MAX_ORDERINGS].iter().map(|key| (key & 0xFF_FFFF) as usize).collect();
            classes.sort_unstable();
            classes
        }
    }
}

#[inline(always)]
fn sum_weights_by_rank<const N: usize>(ranks: &[i32], weights: &[i32]) -> [i32; N] {
    // Adjacent samples often have the same rank; four accumulators break that dependency chain.
    let mut sums = [[0; N]; 4];
    let ((rank_chunks, ranks), (weight_chunks, weights)) = (ranks.as_chunks::<4>(), weights.as_chunks::<4>());
    for (ranks, weights) in rank_chunks.iter().zip(weight_chunks) {
        (0..4).for_each(|lane| sums[lane][ranks[lane] as usize] += weights[lane]);
    }
    for ((sums, &rank), weight) in sums.iter_mut().zip(ranks).zip(weights) {
        sums[rank as usize] += weight;
    }
    (0..N).for_each(|rank| sums[0][rank] += sums[1][rank] + sums[2][rank] + sums[3][rank]);
    sums[0]
}
