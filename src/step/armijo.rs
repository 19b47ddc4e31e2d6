//! The Armijo schedule's search along one update's gradient.

use super::{Server, Task, Vector};
use crate::error::Result;
use crate::kernel::{Drawn, Floats};
use crate::model::Shape;
use crate::schedule::{Curve, backtrack};

pub(super) struct Armijo {
    c: f64,
    shrink: f64,
    direction: Vector,
    before: Floats,
    trial: Floats,
}

impl Armijo {
    /// None under any other schedule.
    pub fn new(curve: Curve, shape: Shape) -> Option<Self> {
        let Curve::Armijo { c, shrink } = curve else { return None };
        let (before, trial) = Default::default();
        Some(Self { c, shrink, direction: Vector::new(shape), before, trial })
    }

    /// The step size for the gradient `g`. `mean_loss` evaluates the rows behind `g`, weighted as in `g`.
    pub fn search(
        &mut self,
        server: &mut Server<'_>,
        g: &Vector,
        mut mean_loss: impl FnMut(&[f32]) -> Result<f64>,
    ) -> Result<f32> {
        let Self { c, shrink, direction, before, trial } = self;
        let (task, lr, w, part) = (server.task, server.lr(), &mut server.vectors[0], g.part());
        let penalty = server.counted.as_ref().unwrap_or(&task.penalty);
        direction.assign(g);
        penalty.add_if_sparse(direction, 0.0, trial, |part, into| part.read(w, into));
        part.read(w, before);
        let start = mean_loss(w)? + penalty.value(part, before);
        let norm: f64 = direction.floats.iter().map(|g| f64::from(*g).powi(2)).sum();
        let step = backtrack(lr.into(), *shrink, |step| -> Result<bool> {
            trial.assign(before);
            task.kernels.add_scaled(trial, -step as f32, &direction.floats);
            part.write(w, trial);
            let reached = mean_loss(w)? + penalty.value(part, trial);
            // A step too small to move anything cannot be improved on by a smaller one.
            Ok(reached <= start - *c * step * norm || **trial == **before)
        })?;
        part.write(w, before);
        Ok(step as f32)
    }
}

impl Task<'_> {
    /// One worker's term in the loss that a search follows.
    pub fn weighted_loss(&self, drawn: Drawn<'_>, weight: f32, w: &[f32]) -> f64 {
        f64::from(weight) * self.model.loss_sum(self.batch(drawn), w) / drawn.rows.len() as f64
    }
}
