//! The elastic net penalty of one coefficient, and exact minimization along a line.

use crate::Result;
use crate::memory::try_reserve;

/// The function `l1 * |w| + l2 * w^2 / 2`.
#[derive(Clone, Copy)]
pub(super) struct Penalty {
    pub l1: f64,
    pub l2: f64,
}

impl Penalty {
    /// The penalty at `end` minus the penalty at `start`, without cancellation.
    #[inline]
    pub fn compute_change(self, start: f64, end: f64) -> f64 {
        self.l1 * (end.abs() - start.abs()) + self.l2 * (end - start) * (end + start) / 2.0
    }

    /// Minimizes the penalty plus a quadratic that has this `derivative` and positive `curvature` at `value`.
    #[inline]
    pub fn minimize_coordinate(self, value: f64, derivative: f64, curvature: f64) -> f64 {
        let sign = (curvature * value - derivative).signum();
        let minimizer = value - (derivative + self.l2 * value + self.l1 * sign) / (curvature + self.l2);
        if minimizer * sign > 0.0 { minimizer } else { 0.0 }
    }
}

struct Breakpoint {
    length: f64,
    slope_increase: f64,
}

/// A convex, piecewise quadratic function of a step length `t >= 0`.
#[derive(Default)]
pub(super) struct LineObjective {
    slope: f64,
    curvature: f64,
    breakpoints: Vec<Breakpoint>,
}

impl LineObjective {
    /// Resets the function to `slope * t + curvature * t^2 / 2`.
    pub fn reset(&mut self, slope: f64, curvature: f64) {
        (self.slope, self.curvature) = (slope, curvature);
        self.breakpoints.clear();
    }

    /// Adds the penalty of `value + t * direction`.
    pub fn add_penalty(&mut self, penalty: Penalty, value: f64, direction: f64) -> Result<()> {
        let (l1_slope, crosses_zero) = (penalty.l1 * direction.abs(), value * direction < 0.0);
        self.slope += penalty.l2 * value * direction + if crosses_zero { -l1_slope } else { l1_slope };
        self.curvature += penalty.l2 * direction * direction;
        if crosses_zero {
            try_reserve(&mut self.breakpoints, 1)?;
            self.breakpoints.push(Breakpoint { length: -value / direction, slope_increase: 2.0 * l1_slope });
        }
        Ok(())
    }

    /// Returns the smallest minimizer.
    pub fn find_minimizer(&mut self) -> f64 {
        self.breakpoints.sort_unstable_by(|left, right| left.length.total_cmp(&right.length));
        let (mut start, mut slope) = (0.0, self.slope);
        // A segment that is flat up to rounding error is not traversed.
        let min_slope = -1e-12 * self.slope.abs();
        for breakpoint in &self.breakpoints {
            if slope + self.curvature * breakpoint.length >= min_slope {
                break;
            }
            (start, slope) = (breakpoint.length, slope + breakpoint.slope_increase);
        }
        if self.curvature > 0.0 { (-slope / self.curvature).max(start) } else { start }
    }
}
