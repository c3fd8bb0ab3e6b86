//! The quadratic model of one proximal Newton iteration, on its working set.
//!
//! A vector of *values* has, for each block, an element for each coordinate and then one for the intercept.

use super::penalty::Penalty;
use super::sparse_design::SparseDesign;

/// One coefficient of the working set.
pub(super) struct Coordinate {
    pub feature: usize,
    pub penalty: Penalty,
    pub initial_value: f64,
    /// The derivative of the loss at `initial_value`.
    pub derivative: f64,
    /// The second derivative of the loss for the centered feature.
    pub curvature: f64,
    /// The feature's mean, weighted by the row curvatures; 0 without an intercept.
    pub center: f64,
}

/// The part of the working set that belongs to one output.
pub(super) struct OutputBlock {
    pub coordinates: Vec<Coordinate>,
    pub intercept_derivative: f64,
    pub intercept_curvature: f64,
}

/// The second-order expansion of the loss. Arrays over rows have one padded column per output.
pub(super) struct QuadraticModel<'a> {
    pub design: &'a SparseDesign<'a>,
    pub blocks: &'a [OutputBlock],
    /// The second derivative of each row's weighted loss with respect to each logit.
    pub curvatures: &'a [f64],
    /// Used only with several outputs.
    pub probabilities: &'a [f64],
}

impl QuadraticModel<'_> {
    pub fn height(&self) -> usize {
        self.design.labels.len()
    }

    /// Yields the coordinate of each element of `values`, or `None` for an intercept.
    pub fn iter_coordinates(&self) -> impl Iterator<Item = Option<&Coordinate>> {
        self.blocks.iter().flat_map(|block| block.coordinates.iter().map(Some).chain([None]))
    }

    /// Writes the change of the logits for a `direction` in the layout of `values`.
    pub fn multiply_design(&self, mut direction: &[f64], logit_changes: &mut [f64]) {
        for (block, column) in self.blocks.iter().zip(logit_changes.chunks_exact_mut(self.height())) {
            let changes = direction.split_off(..=block.coordinates.len()).expect("a value per coordinate");
            column.fill(changes[block.coordinates.len()]);
            for (coordinate, &change) in block.coordinates.iter().zip(changes).filter(|(_, change)| **change != 0.0) {
                self.design.vectors.get_vector(coordinate.feature).add_scaled(change, column);
            }
        }
    }

    pub fn compute_row_means(&self, logit_changes: &[f64], means: &mut [f64]) {
        if self.blocks.len() > 1 {
            means.fill(0.0);
            for (changes, probabilities) in
                logit_changes.chunks(means.len()).zip(self.probabilities.chunks(means.len()))
            {
                let terms = changes.iter().zip(probabilities);
                means.iter_mut().zip(terms).for_each(|(mean, (change, probability))| *mean += change * probability);
            }
        }
    }

    /// Writes one output's column of the product of the rows' Hessians and `logit_changes`.
    pub fn multiply_hessian(&self, output: usize, logit_changes: &[f64], means: &[f64], product: &mut [f64]) {
        let changes = &logit_changes[output * self.height()..];
        if self.blocks.len() == 1 {
            let terms = changes.iter().zip(self.curvatures);
            return product
                .iter_mut()
                .zip(terms)
                .for_each(|(product, (change, curvature))| *product = change * curvature);
        }
        let factors = self.probabilities[output * self.height()..].iter().zip(&self.design.sample_weights);
        for ((product, (probability, weight)), (change, mean)) in
            product.iter_mut().zip(factors).zip(changes.iter().zip(means))
        {
            *product = weight * probability * (change - mean);
        }
    }

    /// Yields the derivative of the loss for each element of `values`, at the start of the iteration.
    pub fn iter_derivatives(&self) -> impl Iterator<Item = f64> {
        self.blocks.iter().flat_map(|block| {
            block.coordinates.iter().map(|coordinate| coordinate.derivative).chain([block.intercept_derivative])
        })
    }
}
