//! What is minimized. Engines, the tuner and the trace know nothing else of a problem.

mod form;
mod loss;
mod outline;
mod penalty;
mod shape;
mod touched;

pub(crate) use form::{Factors, Form, Linear};
pub use loss::Loss;
pub(crate) use outline::Outline;
pub(crate) use penalty::Penalty;
pub use shape::Shape;
pub use touched::Touched;

use crate::core::kernel::Drawn;
use crate::support::error::Result;

/// The rows behind one stochastic gradient.
#[derive(Clone, Copy)]
pub(crate) struct Sample<'a> {
    pub drawn: Drawn<'a>,
    /// Under a sparse shape, the place in the compact vectors of each block that was named.
    pub slots: &'a [u32],
}

/// A function f of some parameters, with stochastic gradients.
pub(crate) trait Objective: Send + Sync {
    /// Its size, its penalty, and what is known of its optimum.
    fn outline(&self) -> Outline<'_>;

    /// Sets the starting parameters, which are zero if it does not.
    fn initialize(&self, seed: u64, w: &mut [f32]) -> Result<()>;

    /// f(w), by the cheapest means.
    fn value(&self, w: &[f32]) -> Result<f64>;

    /// Writes into `g`, which starts as zeros, a sample's gradient at `w` without the penalty.
    fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> Result<()>;

    /// The parameters at the optimum, if they are known.
    fn solution(&self) -> Option<Vec<f64>>;

    /// f(w), at the cost that an algorithm which needs it would pay.
    fn value_by_pass(&self, w: &[f32]) -> Result<f64>;

    /// Whether the penalty covers this parameter.
    fn is_penalized(&self, parameter: usize) -> bool;

    /// Under a sparse shape, names the blocks that these rows touch.
    fn touch(&self, drawn: Drawn<'_>, touched: &mut Touched);

    /// Under a sparse shape, the share of the rows that touch each block.
    fn block_use(&self) -> &[f64];

    /// The sum of these rows' losses, for a line search.
    fn loss_sum(&self, drawn: Drawn<'_>, w: &[f32]) -> f64;

    /// The training score, the validation score and loss, and the test score. Unless `all` are wanted, only
    /// the validation rows are scored.
    fn scores(&self, w: &[f32], all: bool) -> [Option<f64>; 4];
}
