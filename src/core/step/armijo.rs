//! The Armijo schedule's search along one update's gradient.

use super::{Server, Task, Vector};
use crate::core::kernel::{Drawn, Floats};
use crate::core::objective::Shape;
use crate::core::schedule::{Curve, backtrack};
use crate::support::error::Result;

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
        let (rates, penalty) = (
            server.counted.as_ref().unwrap_or(&task.rates).values().unwrap_or_default(),
            task.outline.penalty,
        );
        let rates = || {
            part.indices(rates.len()).filter_map(|at| rates.get(at)).map(|rate| f64::from(*rate))
        };
        let penalty_at = |w: &[f32]| {
            rates().zip(w).map(|(rate, w)| rate * penalty.value(f64::from(*w))).sum::<f64>()
        };
        direction.assign(g);
        part.read(w, before);
        for ((g, w), rate) in
            direction.floats.iter_mut().zip(&**before).zip(rates().filter(|_| g.is_sparse()))
        {
            *g += (rate * penalty.subgradient(0.0, f64::from(*w))) as f32;
        }
        let start = mean_loss(w)? + penalty_at(before);
        let norm: f64 = direction.floats.iter().map(|g| f64::from(*g).powi(2)).sum();
        let step = backtrack(lr.into(), *shrink, |step| -> Result<bool> {
            trial.assign(before);
            task.kernels.add_scaled(trial, -step as f32, &direction.floats);
            part.write(w, trial);
            let reached = mean_loss(w)? + penalty_at(trial);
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
        f64::from(weight) * self.objective.loss_sum(drawn, w) / drawn.rows.len() as f64
    }
}
