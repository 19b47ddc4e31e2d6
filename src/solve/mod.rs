//! What needs the objective itself: its value on all the rows, its optimum, and Newton's method.

mod convex;
mod newton;
mod objective;
mod optimum;
mod quadratic;
mod scores;
mod separation;

pub(crate) use convex::largest_curvature;
pub(crate) use newton::{Newton, Progress};
pub(crate) use objective::{Objective, Pass, over_chunks, sum_over_rows};
pub use optimum::OptimumSearch;
pub(crate) use optimum::{Effort, Known};
use quadratic::Quadratic;
pub(crate) use scores::HeldOut;
