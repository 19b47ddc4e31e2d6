//! The owner of the parameters, the rule's state and the schedule.

use super::{Commit, Task, Update};
use crate::kernel::Floats;
use crate::schedule::{Curve, StepSize, backtrack};
use crate::store::Plain;

pub(crate) struct Server {
    pub w: Floats,
    state: Floats,
    pub step_size: StepSize,
    /// Rows behind all arrivals so far, and updates applied.
    pub rows: u64,
    pub updates: u64,
    /// The step size that the latest line search found.
    pub searched: Option<f32>,
    scratch: Floats,
    before: Floats,
    direction: Update,
}

impl Server {
    pub fn new(task: &Task<'_>, w: &[f32], step_size: StepSize) -> Self {
        Self {
            w: Floats::copy_of(w),
            state: Floats::zeros(task.store_planes() * w.len()),
            step_size,
            rows: 0,
            updates: 0,
            searched: None,
            scratch: Floats::default(),
            before: Floats::default(),
            direction: Update::new(task.shape),
        }
    }

    /// Applies `update`, using it up, and counts `rows` more as done. `scale` multiplies the step.
    #[inline]
    pub fn commit(&mut self, task: &Task<'_>, update: &mut Update, rows: usize, scale: f32) {
        let lr = self.searched.unwrap_or_else(|| self.step_size.at(self.rows));
        self.updates += 1;
        self.rows += rows as u64;
        let mut store = Plain { w: &mut self.w, state: &mut self.state };
        task.commit(&mut store, update, Commit { lr, t: self.updates, scale }, &mut self.scratch);
    }

    /// Under the Armijo schedule, finds the step size for the next commit, of the gradient `g`.
    ///
    /// `mean_loss` evaluates the rows behind `g` at the given parameters.
    #[inline]
    pub fn search<E>(
        &mut self,
        task: &Task<'_>,
        g: &Update,
        mut mean_loss: impl FnMut(&[f32]) -> Result<f64, E>,
    ) -> Result<(), E> {
        let Curve::Armijo { c, shrink } = self.step_size.curve else { return Ok(()) };
        self.direction.assign(g);
        let store = Plain { w: &mut self.w, state: &mut [] };
        task.penalty.add_if_sparse(&store, &mut self.direction, 0.0, &mut self.scratch);
        let (part, direction) = (g.part(), &self.direction.values);
        part.read(&self.w, &mut self.before);
        let start = mean_loss(&self.w)? + task.penalty.value(part, &self.before);
        let norm: f64 = direction.iter().map(|g| f64::from(*g).powi(2)).sum();
        let lr = f64::from(self.step_size.at(self.rows));
        let step = backtrack(lr, shrink, |step| {
            let trial = &mut self.scratch;
            trial.assign(&self.before);
            task.kernels.add_scaled(trial, -step as f32, direction);
            part.write(&mut self.w, trial);
            let reached = mean_loss(&self.w)? + task.penalty.value(part, trial);
            // A step too small to move anything cannot be improved on by a smaller one.
            Ok(reached <= start - c * step * norm || **trial == *self.before)
        })?;
        part.write(&mut self.w, &self.before);
        self.searched = Some(step as f32);
        Ok(())
    }
}
