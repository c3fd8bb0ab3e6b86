//! Logistic (softmax) regression, on dense or sparse data. `solver` selects the algorithm.
//!
//! Coefficients are a row-major matrix with one row per *output*: one output per class, or a single output for
//! the positive class of a binary problem.

mod convergence;
mod coordinate_descent;
mod cost_model;
mod design_matrix;
mod fit_result;
mod functions;
mod gradient_descent;
mod hessian;
mod initialization;
mod kernels;
mod lbfgs;
mod linalg;
mod loss;
mod model;
mod newton_cg;
mod penalty;
mod preconditioner;
mod proximal_newton;
mod quadratic_model;
mod solver;
mod sparse_design;
mod sparse_loss;
mod sparse_vector;
mod stopping;
mod subspace_cg;

pub use fit_result::FitResult;
pub use functions::{apply_softmax, compute_cross_entropy};
pub use gradient_descent::{GradientDescentOptions, fit_gradient_descent};
pub use model::{LinearModel, PredictionKind};
pub use solver::{Algorithm, SolverOptions, SolverResult, TerminationReason, fit_logistic};
