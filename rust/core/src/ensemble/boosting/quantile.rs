//! A weighted quantile, in linear time.

use crate::criterion::TIE_TOLERANCE;

#[derive(Debug, Clone, Copy, bytemuck::Zeroable)]
pub(super) struct WeightedValue {
    pub value: f64,
    pub weight: f64,
}

pub(super) fn sum_weights(entries: &[WeightedValue]) -> f64 {
    entries.iter().map(|entry| entry.weight).sum()
}

/// The smallest value whose cumulative weight reaches `level` of the total; the midpoint with the next value if it
/// equals that, within the tie tolerance. Reorders `entries`, which have positive weights. 0 if there are none.
pub(super) fn select_quantile(entries: &mut [WeightedValue], level: f64) -> f64 {
    let mut remaining_weight = sum_weights(entries);
    let (mut required_weight, tolerance) = (level * remaining_weight, level * remaining_weight * TIE_TOLERANCE);
    let (mut start, mut end) = (0, entries.len());
    // The first pivot is the answer for equal weights, and the second is usually beyond it. Then bisection takes over.
    for step in 0.. {
        let candidates = &mut entries[start..end];
        let Some(last_index) = candidates.len().checked_sub(1) else { break };
        let estimate = ((required_weight - tolerance) / remaining_weight * candidates.len() as f64) as usize;
        let index = if step < 2 { estimate.min(last_index) } else { last_index / 2 };
        let (lower, &mut pivot, _) =
            candidates.select_nth_unstable_by(index, |first, second| first.value.total_cmp(&second.value));
        let lower_weight = sum_weights(lower);
        let excess = lower_weight + pivot.weight - required_weight;
        if index > 0 && lower_weight >= required_weight - tolerance {
            (end, remaining_weight) = (start + index, lower_weight);
        } else if index < last_index && excess < -tolerance {
            (start, required_weight, remaining_weight) =
                (start + index + 1, -excess, remaining_weight - lower_weight - pivot.weight);
        } else {
            let upper = if excess <= tolerance { &entries[start + index + 1..] } else { &[] };
            return upper
                .iter()
                .map(|entry| entry.value)
                .reduce(f64::min)
                .map_or(pivot.value, |next| pivot.value.midpoint(next));
        }
    }
    0.0
}

#[test]
fn a_quantile_equals_that_of_the_repeated_values() {
    let mut random = crate::random::JavaRandom::new(5);
    for len in 1..200 {
        let make_entry =
            |_| WeightedValue { value: random.next_below(40).into(), weight: (1 + random.next_below(4)).into() };
        let mut entries: Vec<WeightedValue> = (0..len).map(make_entry).collect();
        let mut repeated: Vec<f64> =
            entries.iter().flat_map(|entry| vec![entry.value; entry.weight as usize]).collect();
        repeated.sort_by(f64::total_cmp);
        for eighths in [1, 4, 7] {
            let position = repeated.len() * eighths;
            let expected = repeated[(position - 1) / 8].midpoint(repeated[position / 8]);
            assert_eq!(select_quantile(&mut entries, eighths as f64 / 8.0), expected);
        }
    }
}
