//! Steps that are applied where they are computed: serial SGD, Hogwild, and local steps.

use super::commit::{Commit, Gathered};
use super::fused::{self, FactorBatches, SparseBatches, Steps};
use super::long_sum::MOST_TERMS;
use super::task::{Fused, GradientSpace};
use super::{Task, Vector};
use crate::core::kernel::{Drawn, Floats, InPlace, RowView};
use crate::core::objective::{Form, Shape};
use crate::core::rule::{FusedLoop, FusedSteps};
use crate::core::schedule::{Progress, StepSize};
use crate::core::store::Store;

/// How far a run is thought to have come, for the schedule and the rule.
#[derive(Clone, Copy)]
pub(crate) struct StepCounter {
    pub step_size: StepSize,
    pub done: Progress,
    pub updates: u64,
    /// What one step adds to each: a worker assumes that the others keep up with it.
    pub per_step: Progress,
    pub updates_per_step: u64,
    /// What multiplies this worker's gradients.
    pub weight: f32,
}

impl StepCounter {
    pub fn start(step_size: StepSize, rows_per_step: usize, updates_per_step: usize) -> Self {
        let (per_step, updates_per_step) =
            (step_size.progress(rows_per_step as u64, 1), updates_per_step as u64);
        Self {
            step_size,
            done: Progress::default(),
            updates: 0,
            per_step,
            updates_per_step,
            weight: 1.0,
        }
    }

    #[inline]
    pub fn commit(&mut self) -> Commit {
        Commit { lr: self.step_size.at(self.done), t: self.updates + 1, scale: 1.0, weight: 1.0 }
    }

    #[inline]
    pub fn advance(&mut self, steps: usize) {
        self.done = self.done.after(steps as u64, self.per_step);
        self.updates += steps as u64 * self.updates_per_step;
    }

    /// Stands so many `steps` after `first`.
    #[inline]
    pub fn move_to(&mut self, first: &Self, steps: usize) {
        (self.done, self.updates) = (first.done, first.updates);
        self.advance(steps);
    }

    /// How many steps may use the step size of the latest [`commit`](Self::commit).
    #[inline]
    pub fn steps_at_this_size(&self) -> usize {
        let steps = self.step_size.holds_for(self.done, self.per_step);
        steps.try_into().unwrap_or(usize::MAX)
    }
}

/// The memory that such steps need.
pub(crate) struct Descent {
    pub(super) space: GradientSpace,
    g: Vector,
    w: Floats,
    pub scratch: Gathered,
    fused: fused::Scratch,
}

impl Descent {
    pub fn new(shape: Shape) -> Self {
        Self {
            space: GradientSpace::new(shape),
            g: Vector::new(shape),
            w: Floats::default(),
            scratch: Gathered::default(),
            fused: fused::Scratch::default(),
        }
    }

    /// Writes into `g` the gradient of `drawn` at `w`, which holds all the parameters.
    #[inline]
    pub(super) fn gradient(
        &mut self,
        task: &Task<'_>,
        drawn: Drawn<'_>,
        w: &[f32],
        g: &mut Vector,
    ) {
        if !task.shape.sparse {
            return task.gradient(drawn, w, &mut self.space, g);
        }
        task.touch(drawn, &mut self.space.touched);
        g.set_blocks(&self.space.touched);
        g.part().read(w, &mut self.w);
        task.gradient(drawn, &self.w, &mut self.space, g);
    }

    /// Takes one step for each `batch` rows of `drawn`.
    #[inline]
    pub fn run(
        &mut self,
        task: &Task<'_>,
        store: &mut impl Store,
        drawn: Drawn<'_>,
        batch: usize,
        counter: &mut StepCounter,
    ) {
        let mut done = 0;
        while done < drawn.rows.len() {
            let at = counter.commit();
            let most = counter.steps_at_this_size().min((drawn.rows.len() - done) / batch);
            let (rows, weight) = (drawn.slice(done, most * batch), counter.weight);
            let all = Steps { task, drawn: rows, batch, first: task.step(at, true), weight };
            let steps = if self.take_fused(all, store.in_place(), counter.updates_per_step) {
                most
            } else {
                self.step(task, store, drawn.slice(done, batch), at, weight);
                1
            };
            done += steps * batch;
            counter.advance(steps);
        }
    }

    /// Takes all of `steps` in a fused loop, if there is one for them.
    #[inline]
    fn take_fused(&mut self, steps: Steps<'_>, store: InPlace<'_>, t_per_step: u64) -> bool {
        let Steps { task, drawn, batch, first, weight } = steps;
        let (Some(rows), fused) = (task.outline.stored, task.fast.fused) else { return false };
        let fuses_row = fused >= Fused::Rows
            && batch == 1
            && (task.shape.sparse || !matches!(store, InPlace::Shared { retries: Some(_), .. }));
        let fuses_batch = fused == Fused::Batches && batch <= MOST_TERMS;
        match (&task.saga, task.outline.form, rows) {
            // A batch is applied row by row, which only a linear penalty allows.
            (Some(saga), ..)
                if fused > Fused::None && (batch == 1 || task.outline.penalty.is_linear()) =>
            {
                saga.descend(steps, rows, store, &mut self.fused)
            }
            (None, Form::Linear(model), _) if fuses_row => {
                let (kernels, rates, intercept_step) =
                    (task.kernels, task.rates.values(), task.intercept_step.unwrap_or(1.0));
                task.rule.descend(
                    FusedSteps {
                        kernels,
                        model,
                        rows,
                        drawn,
                        rates,
                        first,
                        t_per_step,
                        weight,
                        intercept_step,
                    },
                    store,
                );
            }
            (None, Form::Linear(model), RowView::Sparse(rows)) if fuses_batch => {
                SparseBatches { steps, model, rows, scratch: &mut self.fused }.run_on(store)
            }
            (None, Form::Lanes(model), RowView::Sparse(rows)) if fuses_batch => {
                let InPlace::Plain { w, .. } = store else { return false };
                steps.in_lanes(model, rows, w, &mut self.fused)
            }
            (None, Form::Factors(model), RowView::Sparse(rows)) if fuses_batch => {
                FactorBatches { steps, model, rows, scratch: &mut self.fused }.run_on(store)
            }
            _ => return false,
        }
        true
    }

    #[inline]
    fn step(
        &mut self,
        task: &Task<'_>,
        store: &mut impl Store,
        drawn: Drawn<'_>,
        at: Commit,
        weight: f32,
    ) {
        task.touch(drawn, &mut self.space.touched);
        self.g.set_blocks(&self.space.touched);

        if let (InPlace::Plain { w, .. }, false) = (store.in_place(), task.shape.sparse) {
            task.gradient(drawn, w, &mut self.space, &mut self.g);
        } else {
            store.read(self.g.part(), &mut self.w);
            task.gradient(drawn, &self.w, &mut self.space, &mut self.g);
        }
        task.clip(&mut self.g);
        self.g.scale(weight);
        task.apply_gradient(store, &mut self.g, at, &mut self.scratch);
    }
}
