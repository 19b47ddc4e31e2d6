//! Steps that are applied where they are computed: serial SGD, Hogwild, and local steps.

use super::fused::{self, Steps};
use super::long_sum::MOST_TERMS;
use super::task::{Commit, GradientSpace};
use super::{Task, Vector};
use crate::kernel::{Drawn, Floats, InPlace};
use crate::model::Shape;
use crate::rule::FusedSteps;
use crate::schedule::StepSize;
use crate::store::Store;

/// How far a run is thought to have come, for the schedule and the rule.
#[derive(Clone, Copy)]
pub(crate) struct StepCounter {
    pub step_size: StepSize,
    pub rows: u64,
    pub updates: u64,
    /// What one step adds to each: a worker assumes that the others keep up with it.
    pub rows_per_step: u64,
    pub updates_per_step: u64,
    /// What multiplies this worker's gradients.
    pub weight: f32,
}

impl StepCounter {
    pub fn start(step_size: StepSize, rows_per_step: usize, updates_per_step: usize) -> Self {
        let (rows_per_step, updates_per_step) = (rows_per_step as u64, updates_per_step as u64);
        Self { step_size, rows: 0, updates: 0, rows_per_step, updates_per_step, weight: 1.0 }
    }

    #[inline]
    pub fn commit(&mut self) -> Commit {
        Commit { lr: self.step_size.at(self.rows), t: self.updates + 1, scale: 1.0 }
    }

    #[inline]
    pub fn advance(&mut self, steps: usize) {
        self.rows += steps as u64 * self.rows_per_step;
        self.updates += steps as u64 * self.updates_per_step;
    }

    /// How many steps may use the step size of the latest [`commit`](Self::commit).
    #[inline]
    fn steps_at_this_size(&self) -> usize {
        let steps = (self.step_size.holds_until() - self.rows).div_ceil(self.rows_per_step);
        steps.try_into().unwrap_or(usize::MAX)
    }
}

/// The memory that such steps need.
pub(crate) struct Descent {
    pub(super) space: GradientSpace,
    g: Vector,
    w: Floats,
    pub scratch: Floats,
    fused: fused::Scratch,
}

impl Descent {
    pub fn new(shape: Shape) -> Self {
        Self {
            space: GradientSpace::new(shape),
            g: Vector::new(shape),
            w: Floats::default(),
            scratch: Floats::default(),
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
            let all = Steps { task, drawn: rows, batch, lr: at.lr, weight };
            let steps = if self.take_fused(all, store.in_place(), at.t, counter.updates_per_step) {
                most
            } else {
                self.step(task, store, drawn.slice(done, batch), at, weight);
                1
            };
            done += steps * batch;
            counter.advance(steps);
        }
    }

    /// Takes all of `steps` in a fused loop, if there is one for them. The first is update `t`.
    #[inline]
    fn take_fused(
        &mut self,
        steps: Steps<'_>,
        store: InPlace<'_>,
        t: u64,
        t_per_step: u64,
    ) -> bool {
        let Steps { task, drawn, batch, lr, weight } = steps;
        if let Some(saga) = &task.saga {
            saga.descend(steps, store, &mut self.fused);
            return true;
        }
        let fuses_row = task.fast.fused
            && batch == 1
            && (task.shape.sparse || !matches!(store, InPlace::Shared { retries: Some(_), .. }));
        let fuses_batch = task.fast.fused_batches && batch <= MOST_TERMS;
        if !(fuses_row || fuses_batch) {
            return false;
        }
        match (task.model.as_linear(), task.model.as_factors()) {
            (Some(model), _) if fuses_row => {
                let (rows, rates) = (task.batch(drawn), task.penalty.rates());
                let intercept_step = task.intercept_step.unwrap_or(1.0);
                task.rule.descend(
                    FusedSteps { model, rows, rates, lr, weight, intercept_step, t, t_per_step },
                    store,
                );
            }
            (Some(model), _) => fused::sparse_batches(steps, model, store, &mut self.fused),
            (_, Some(model)) if fuses_batch => {
                fused::factor_batches(steps, model, store, &mut self.fused)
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
