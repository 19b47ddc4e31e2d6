//! Loops that compute and apply steps in one go, in place, on plain memory or atomics.
//!
//! The step of `sgd` is linear in the gradient. So once a batch's slopes are known, each row's part can
//! go straight into the parameters, and no gradient is ever stored.

mod factors;
mod saga;
mod sparse;

pub(crate) use saga::Saga;

use super::Task;
use crate::data::Dataset;
use crate::kernel::sparse::Rows;
use crate::kernel::{AtomicFloat, Drawn, FloatCell, InPlace, cells, count_commit};
use crate::model::{Factors, Linear};

/// Consecutive steps, all of one step size.
#[derive(Clone, Copy)]
pub(super) struct Steps<'a> {
    pub task: &'a Task<'a>,
    pub drawn: Drawn<'a>,
    pub batch: usize,
    pub lr: f32,
    /// What multiplies the worker's gradients.
    pub weight: f32,
}

impl<'a> Steps<'a> {
    /// What each row counts for.
    fn share(self) -> f32 {
        self.weight / self.batch as f32
    }

    fn sparse_rows(self) -> Rows<'a> {
        let Dataset::Sparse(rows) = self.task.data else { unreachable!("the model is sparse") };
        rows.view()
    }

    #[inline(always)]
    fn batches(self) -> impl Iterator<Item = Drawn<'a>> {
        (0..self.drawn.rows.len())
            .step_by(self.batch)
            .map(move |start| self.drawn.slice(start, self.batch))
    }
}

/// The parameters, and how to write them.
struct Weights<'a, C, S, E> {
    w: &'a [C],
    subtract: S,
    end_step: E,
}

/// A loop that suits any way of writing the parameters.
trait Loop {
    fn run<C: FloatCell>(self, weights: Weights<'_, C, impl FnMut(&C, f32), impl Fn()>);
}

#[inline(always)]
fn overwrite(w: &impl FloatCell, step: f32) {
    w.set(w.get() - step);
}

/// A table to look a `bool` up in. Whether a column is new to a batch is as good as random, and the
/// compiler would turn anything that it could see through into a branch.
#[inline(always)]
fn zero_or_one() -> [f32; 2] {
    std::hint::black_box([0.0, 1.0])
}

fn run_on(store: InPlace<'_>, steps: impl Loop) {
    match store {
        InPlace::Plain { w, .. } => {
            steps.run(Weights { w: cells(w), subtract: overwrite, end_step: || () })
        }
        InPlace::Shared { w, commits, retries: None, .. } => {
            steps.run(Weights { w, subtract: overwrite, end_step: || count_commit(commits) });
        }
        InPlace::Shared { w, commits, retries: Some(retries), .. } => steps.run(Weights {
            w,
            subtract: |w: &AtomicFloat, step| *retries += w.subtract_exactly(step),
            end_step: || count_commit(commits),
        }),
    }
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

/// Steps of `sgd` on sparse rows of a linear model.
pub(super) fn sparse_batches(
    steps: Steps<'_>,
    model: &Linear,
    store: InPlace<'_>,
    scratch: &mut Scratch,
) {
    run_on(store, sparse::Batches { steps, model, rows: steps.sparse_rows(), scratch });
}

/// Steps of `sgd` on ratings.
pub(super) fn factor_batches(
    steps: Steps<'_>,
    model: &Factors,
    store: InPlace<'_>,
    scratch: &mut Scratch,
) {
    run_on(store, factors::Batches { steps, model, rows: steps.sparse_rows(), scratch });
}
