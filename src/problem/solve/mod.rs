//! The exact optimum of a convex model, and Newton's method.

mod convex;
mod least_squares;
mod newton;
mod optimum;
mod separation;

pub(crate) use convex::{exact_gradient, exact_loss, largest_curvature};
use least_squares::LeastSquares;
pub(crate) use newton::{Convergence, Newton};
pub use optimum::OptimumSearch;
pub(crate) use optimum::{Effort, Known};
