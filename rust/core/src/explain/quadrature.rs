//! Gauss-Legendre quadrature on [0, 1].

const NEWTON_ITERATIONS: usize = 6;

#[derive(Clone, Copy)]
pub(super) struct QuadraturePoint {
    pub abscissa: f64,
    pub weight: f64,
}

/// The rule with `point_count` points, which is exact for polynomials of degree up to `2 * point_count - 1`.
pub(super) fn compute_quadrature_points(point_count: usize) -> Vec<QuadraturePoint> {
    let n = point_count as f64;
    let compute_point = |index: usize| {
        // Newton's method finds a root of the Legendre polynomial of degree n.
        let (mut x, mut derivative) = (libm::cos(std::f64::consts::PI * (index as f64 + 0.75) / (n + 0.5)), 0.0);
        for _ in 0..NEWTON_ITERATIONS {
            let (mut previous, mut current) = (0.0, 1.0);
            for degree in 1..=point_count {
                let next = ((2 * degree - 1) as f64 * x * current - (degree - 1) as f64 * previous) / degree as f64;
                (previous, current) = (current, next);
            }
            derivative = n * (x * current - previous) / (x * x - 1.0);
            x -= current / derivative;
        }
        QuadraturePoint { abscissa: (1.0 + x) / 2.0, weight: 1.0 / ((1.0 - x * x) * derivative * derivative) }
    };
    (0..point_count).map(compute_point).collect()
}

#[test]
fn quadrature_integrates_monomials_exactly() {
    for point_count in [1, 2, 7, 200] {
        let points = compute_quadrature_points(point_count);
        for degree in 0..2 * point_count as i32 {
            let integral: f64 = points.iter().map(|point| point.weight * point.abscissa.powi(degree)).sum();
            assert!((integral - 1.0 / f64::from(degree + 1)).abs() < 1e-13);
        }
    }
}
