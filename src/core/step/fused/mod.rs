//! Loops that compute and apply steps in one go, in place, on plain memory or atomics.
//!
//! The step of `sgd` is linear in the gradient. So once a batch's slopes are known, each row's part can
//! go straight into the parameters, and no gradient is ever stored.

mod factors;
mod lanes;
mod saga;
mod sparse;

pub(super) use factors::FactorBatches;
pub(crate) use saga::{Keeps, Saga};
pub(super) use sparse::SparseBatches;

use super::Task;
use crate::core::kernel::Drawn;
use crate::core::objective::Penalty;
use crate::core::rule::{Sgd, Step, Updater};

/// Consecutive steps, all of one step size.
#[derive(Clone, Copy)]
pub(super) struct Steps<'a> {
    pub task: &'a Task<'a>,
    pub drawn: Drawn<'a>,
    pub batch: usize,
    pub first: Step,
    /// What multiplies the worker's gradients.
    pub weight: f32,
}

impl<'a> Steps<'a> {
    /// What each row counts for.
    fn share(self) -> f32 {
        self.weight / self.batch as f32
    }

    #[inline(always)]
    fn updater(self) -> Updater<Sgd, 0> {
        Updater::new(&Sgd, Step { scale: 1.0, ..self.first })
    }

    /// For sparse rows under at most L2, with gradients that are multiplied by the step size already, and
    /// rates by the second result. The constants save a third of the arithmetic.
    #[inline(always)]
    fn prescaled(self) -> (Updater<Sgd, 0>, f32) {
        let (penalty, shrinkage) =
            (Penalty { l2: 1.0, ..Penalty::default() }, self.first.lr * self.first.penalty.l2);
        (
            Updater::new(&Sgd, Step { lr: 1.0, t: 1, scale: 1.0, penalty, is_damped: true }),
            shrinkage,
        )
    }

    #[inline(always)]
    fn batches(self) -> impl Iterator<Item = Drawn<'a>> {
        (0..self.drawn.rows.len())
            .step_by(self.batch)
            .map(move |start| self.drawn.slice(start, self.batch))
    }
}

/// A table to look a `bool` up in. Whether a column is new to a batch is as good as random, and the
/// compiler would turn anything that it could see through into a branch.
#[inline(always)]
fn zero_or_one() -> [f32; 2] {
    std::hint::black_box([0.0, 1.0])
}

/// What the loops keep from one call to the next.
#[derive(Default)]
pub(super) struct Scratch {
    floats: Vec<f32>,
    doubles: Vec<f64>,
    blocks: Vec<u32>,
    /// Counts batches, for marking the columns that the latest has touched.
    step: u32,
    columns: sparse::Columns,
}
