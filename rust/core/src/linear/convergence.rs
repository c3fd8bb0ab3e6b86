//! Estimates the solver's linear convergence rate from its recent iterations.

struct IterationRecord {
    evaluation_count: f64,
    /// `ln(predicted decrease / objective)`.
    log_relative_decrease: f64,
}

#[derive(Default)]
pub(super) struct ConvergenceRateEstimator {
    records: Vec<IterationRecord>,
}

impl ConvergenceRateEstimator {
    /// `relative_decrease` is the iteration's predicted decrease divided by the objective.
    pub fn record_iteration(&mut self, evaluation_count: usize, relative_decrease: f64) {
        self.records.push(IterationRecord {
            evaluation_count: evaluation_count as f64,
            log_relative_decrease: relative_decrease.max(1e-300).ln(),
        });
    }

    /// The mean reduction of `log_relative_decrease` per loss evaluation, between the last two windows of
    /// iterations. Returns 0 if there is no reduction or there are too few iterations.
    pub fn estimate_rate(&self) -> f64 {
        let window_len = (self.records.len() / 4).max(4);
        let Some(start) = self.records.len().checked_sub(2 * window_len) else { return 0.0 };
        let (older_window, newer_window) = self.records[start..].split_at(window_len);
        let (mut evaluation_count, mut reduction) = (0.0, 0.0);
        for (older, newer) in older_window.iter().zip(newer_window) {
            evaluation_count = evaluation_count + newer.evaluation_count - older.evaluation_count;
            reduction = reduction + older.log_relative_decrease - newer.log_relative_decrease;
        }
        (reduction / f64::max(evaluation_count, 1.0)).max(0.0)
    }

    /// The number of loss evaluations until the relative decrease reaches `tolerance`, at the current rate.
    pub fn estimate_remaining_evaluations(&self, tolerance: f64) -> f64 {
        let Some(last) = self.records.last() else { return f64::INFINITY };
        (last.log_relative_decrease - tolerance.ln()).max(1.0) / self.estimate_rate()
    }
}
