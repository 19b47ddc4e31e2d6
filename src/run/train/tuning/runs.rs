//! What the trial runs of one step size show together.

use crate::core::metrics::{Measured, Stop, Trial, cost_to_reach, tail_mean, traced};
use crate::support::error::{Result, refuse};

/// The runs of one step size, on several seeds.
#[derive(Default)]
pub(super) struct Runs {
    lr: f64,
    /// None for a run that diverged.
    tails: Vec<Option<f64>>,
    to_target: Vec<Option<f64>>,
    validation: Vec<Option<f64>>,
    validation_loss: Vec<Option<f64>>,
    measures: Vec<Option<f64>>,
    least: Option<f64>,
    /// Their epochs together.
    pub spent: f64,
}

impl Runs {
    pub fn of(lr: f64) -> Self {
        Self { lr, ..Self::default() }
    }

    pub fn has_diverged(&self) -> bool {
        self.tails.contains(&None)
    }

    pub fn add(&mut self, run: &Measured, target: f64, aim: Option<&str>) -> Result<()> {
        if let Some(name) = aim.filter(|_| run.stop != Stop::Diverged) {
            let start = 0.9 * run.trace.last().map_or(0.0, |point| point.epoch);
            let values = (0..run.trace.len()).filter_map(|at| {
                Some((run.trace[at].epoch, traced(&run.trace, &run.logged, at, name)?))
            });
            let values = Vec::from_iter(values);
            let Some(last) = values.last() else {
                refuse!("--tune-for: nothing in a trial run was measured or logged as '{name}'")
            };
            let tail = Vec::from_iter(
                values
                    .iter()
                    .filter(|(epoch, _)| *epoch >= start.min(last.0))
                    .map(|(_, value)| value),
            );
            self.measures.push(Some(tail.iter().copied().sum::<f64>() / tail.len() as f64));
        }
        let without_gap = run.trace.iter().filter(|_| run.trace[0].gap.is_none());
        let objectives = without_gap.map(|point| point.objective).filter(|own| own.is_finite());
        self.least = objectives.chain(self.least).reduce(f64::min);
        self.spent += run.trace.last().map_or(0.0, |point| point.epoch);
        let kept = run.best.as_ref().or(run.trace.last()).filter(|_| run.stop != Stop::Diverged);
        self.validation.push(kept.and_then(|point| point.validation));
        self.validation_loss.push(kept.and_then(|point| point.validation_loss));
        let tail = tail_mean(&run.trace, |point| Some(point.objective));
        self.tails.push(tail.filter(|_| run.stop != Stop::Diverged));
        self.to_target
            .push(cost_to_reach(&run.trace, run.stop, target).map(|reached| reached.epoch));
        Ok(())
    }

    pub fn trial(&self, epochs: f64) -> Trial {
        let mean = |values: &[Option<f64>]| {
            values.iter().copied().sum::<Option<f64>>().map(|sum| sum / values.len() as f64)
        };
        let (tail_objective, epochs_to_target) = (mean(&self.tails), mean(&self.to_target));
        Trial {
            lr: self.lr,
            epochs,
            runs: self.tails.len(),
            tail_objective,
            epochs_to_target,
            validation: mean(&self.validation),
            validation_loss: mean(&self.validation_loss),
            tail_measure: mean(&self.measures).filter(|mean| mean.is_finite()),
            least_objective: self.least,
        }
    }
}
