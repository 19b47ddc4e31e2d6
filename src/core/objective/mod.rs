//! What is minimized. Engines, the tuner and the trace know nothing else of a problem.

mod any;
mod form;
mod lanes;
mod loss;
mod outline;
mod penalty;
mod shape;
mod touched;

pub use any::AnyObjective;
pub(crate) use form::{Factors, Form, Linear};
pub use loss::Loss;
pub(crate) use outline::Outline;
pub(crate) use penalty::Penalty;
pub use shape::Shape;
pub use touched::Touched;

use crate::core::kernel::{Drawn, LANES};
use crate::support::error::{Error, Result};
use crate::support::random::{self, Purpose};

/// What one stochastic gradient is drawn from: some rows, or so many random samples.
#[derive(Clone, Copy)]
pub struct Sample<'a> {
    pub(crate) drawn: Drawn<'a>,
    /// Under a sparse shape, the place in the compact vectors of each block that was named.
    pub(crate) slots: &'a [u32],
    pub(crate) has_rows: bool,
    pub(crate) workers: usize,
    pub(crate) run_seed: u64,
}

impl<'a> Sample<'a> {
    /// The rows' numbers, from 0. None if the objective has no [`rows`](Objective::rows).
    pub fn rows(&self) -> Option<&'a [u32]> {
        self.has_rows.then_some(self.drawn.rows)
    }

    /// How many rows or samples the gradient is the mean of.
    pub fn size(&self) -> usize {
        self.drawn.rows.len()
    }

    /// The worker's number, from 0.
    pub fn worker(&self) -> usize {
        self.drawn.origin.0
    }

    /// How many workers the run has.
    pub fn workers(&self) -> usize {
        self.workers
    }

    /// A seed for its noise. It differs for each batch and worker, and recurs if a method asks for the same
    /// batch at another point.
    pub fn seed(&self) -> u64 {
        random::key(self.run_seed, Purpose::Sample, [self.worker() as u64, self.drawn.origin.1])
    }
}

/// A function f to minimize, with stochastic gradients. [`AnyObjective::new`](crate::AnyObjective::new) makes it a
/// run's data.
///
/// An error or a panic ends the run. A value that is not finite means that the run has diverged.
///
/// ```
/// use sgdlab::{AnyObjective, Config, Objective, Result, Sample};
///
/// /// f(w) = (w - 3)^2
/// struct Parabola;
///
/// impl Objective for Parabola {
///     fn parameters(&self) -> usize {
///         1
///     }
///
///     fn value(&self, w: &[f32]) -> Result<f64> {
///         Ok((f64::from(w[0]) - 3.0).powi(2))
///     }
///
///     fn gradient(&self, w: &[f32], _: &Sample<'_>, g: &mut [f32]) -> Result<()> {
///         g[0] = 2.0 * (w[0] - 3.0);
///         Ok(())
///     }
/// }
///
/// let config = Config::new().data(AnyObjective::new("parabola", Parabola).into()).delay(4).updates(500);
/// assert!((sgdlab::train(&config)?.model.weights()[0] - 3.0).abs() < 1e-3);
/// # Ok::<(), sgdlab::Error>(())
/// ```
#[allow(private_interfaces)]
pub trait Objective: Send + Sync {
    /// The length of w.
    fn parameters(&self) -> usize;

    /// Sets the starting parameters, which are zero if it does not.
    fn initialize(&self, _seed: u64, _w: &mut [f32]) -> Result<()> {
        Ok(())
    }

    /// f(w). The trace calls it off the clock.
    fn value(&self, w: &[f32]) -> Result<f64>;

    /// Writes into `g`, which starts as zeros, the mean gradient of a sample at `w`. Any `--l2`, `--l1` or
    /// `--nonconvex` is added for you.
    fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> Result<()>;

    /// If f is the mean of so many terms, these rows are sharded and drawn as those of data are.
    /// Otherwise an epoch is 1,000 samples.
    fn rows(&self) -> Option<usize> {
        None
    }

    /// The least value, which gaps are measured against.
    fn optimum(&self) -> Option<f64> {
        None
    }

    /// The parameters there, which `--measure distance` needs.
    fn solution(&self) -> Option<Vec<f64>> {
        None
    }

    /// The exact gradient, which `--measure gradient` needs unless there are rows.
    fn full_gradient(&self, _w: &[f32]) -> Result<Option<Vec<f64>>> {
        Ok(None)
    }

    // The rest is for built-in problems.

    #[doc(hidden)]
    fn outline(&self) -> Outline<'_> {
        Outline::plain(self.parameters(), self.rows(), self.optimum())
    }

    /// f(w), at the cost that an algorithm which needs it would pay.
    #[doc(hidden)]
    fn value_by_pass(&self, w: &[f32]) -> Result<f64> {
        self.value(w)
    }

    /// The mean loss in each lane of a linear model's parameters, from one pass.
    #[doc(hidden)]
    fn lane_losses(&self, _all: &[f32], _lanes: usize) -> Option<[f64; LANES]> {
        None
    }

    /// f(w), where the mean `loss` is known already.
    #[doc(hidden)]
    fn value_at_loss(&self, _w: &[f32], loss: f64) -> f64 {
        loss
    }

    /// With no rows, the expected gradient of a sample's worker.
    #[doc(hidden)]
    fn expected_gradient(&self, w: &[f32], _sample: &Sample<'_>) -> Result<Vec<f64>> {
        self.full_gradient(w)?
            .ok_or_else(|| Error::usage("the objective has neither rows nor a full_gradient"))
    }

    #[doc(hidden)]
    fn is_penalized(&self, _parameter: usize) -> bool {
        true
    }

    /// Under a sparse shape, names the blocks that these rows touch.
    #[doc(hidden)]
    fn touch(&self, _drawn: Drawn<'_>, _touched: &mut Touched) {}

    /// Under a sparse shape, the share of the rows that touch each block.
    #[doc(hidden)]
    fn block_use(&self) -> &[f64] {
        &[]
    }

    /// The sum of some stored rows' losses, for a line search.
    #[doc(hidden)]
    fn loss_sum(&self, _drawn: Drawn<'_>, _w: &[f32]) -> f64 {
        f64::NAN
    }

    /// The training score, the validation score and loss, and the test score. Unless `all` are wanted, only
    /// the validation rows are scored.
    #[doc(hidden)]
    fn scores(&self, _w: &[f32], _all: bool) -> [Option<f64>; 4] {
        [None; 4]
    }
}
