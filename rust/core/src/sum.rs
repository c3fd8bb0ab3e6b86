//! Compensated sums and prefix sums.

/// A running sum that tracks its own rounding error (Knuth's two-sum).
#[derive(Debug, Clone, Copy, Default)]
pub struct CompensatedSum {
    sum: f64,
    error: f64,
}

impl CompensatedSum {
    #[inline]
    pub fn add(&mut self, term: f64) {
        let sum = self.sum + term;
        let rounded_term = sum - self.sum;
        self.error += (self.sum - (sum - rounded_term)) + (term - rounded_term);
        self.sum = sum;
    }

    #[inline]
    pub fn get_total(self) -> f64 {
        self.sum + self.error
    }

    /// The total divided by `term_count`, without first rounding the total. NaN for an empty sum.
    #[inline]
    pub fn compute_mean(self, term_count: usize) -> f64 {
        if term_count == 1 {
            return self.get_total();
        }
        let divisor = term_count as f64;
        let quotient = self.get_total() / divisor;
        quotient + (quotient.mul_add(-divisor, self.sum) + self.error) / divisor
    }

    pub fn sum_terms(terms: impl IntoIterator<Item = f64>) -> f64 {
        let mut sum = Self::default();
        terms.into_iter().for_each(|term| sum.add(term));
        sum.get_total()
    }
}

/// Replaces each count by the sum of the preceding ones, and returns the total.
pub(crate) fn compute_exclusive_prefix_sum(counts: &mut [u32]) -> u32 {
    counts.iter_mut().fold(0, |total, count| total + std::mem::replace(count, total))
}

#[test]
fn rounding_errors_do_not_accumulate() {
    assert_eq!(CompensatedSum::sum_terms(std::iter::repeat_n(0.1, 1_000_000)), 100_000.0);
}
