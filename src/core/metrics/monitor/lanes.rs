//! Runs that are made together, one to a lane. Each has a monitor of its own, as if it ran alone.

use super::{Monitor, Stamp};
use crate::core::metrics::{Stop, WorkerStats};

pub(super) struct Lane<'a> {
    monitor: Monitor<'a>,
    lr: f32,
    /// The workers' figures at its end, if it ended before the others.
    stats: Option<WorkerStats>,
}

impl<'a> Monitor<'a> {
    /// Hands its snapshots to a monitor for each step size, of up to `width`, and ends when they all have.
    ///
    /// With `patience`, it also ends at so many times the rows of the first to stop at its target.
    pub fn in_lanes(
        self,
        width: usize,
        each: impl Iterator<Item = (f32, Self)>,
        patience: Option<f64>,
    ) -> Self {
        let lane = |(lr, monitor)| Lane {
            monitor: Self { ignores_clock: true, ..monitor },
            lr,
            stats: None,
        };
        Self { lanes: each.map(lane).collect(), width, patience, scorer: None, path: None, ..self }
    }

    /// Passes on the snapshot that is being evaluated.
    pub(super) fn evaluate_lanes(&mut self, stamp: Stamp) {
        let (all, evaluator) = (&self.measured.w, &self.evaluator);
        let losses = (!evaluator.outline.is_cheap)
            .then(|| evaluator.objective.lane_losses(all, self.width))
            .flatten();
        for (at, Lane { monitor, lr, .. }) in self.lanes.iter_mut().enumerate() {
            if !monitor.is_stopping() {
                monitor.stop = self.stop;
                let (lr, loss) =
                    (stamp.lr.map(|factor| factor * *lr), losses.map(|losses| losses[at]));
                monitor.visit(Stamp { lr, loss, ..stamp }, 1, |copy| {
                    copy.assign_lane(all, at, self.width)
                });
                monitor.settle();
            }
        }
        let stops = || self.lanes.iter().map(|lane| &lane.monitor);
        let arrived = stops()
            .filter(|own| own.stop == Some(Stop::Target))
            .filter_map(|own| own.last_rows)
            .min();
        let is_decided = arrived
            .zip(self.patience)
            .is_some_and(|(rows, patience)| stamp.rows as f64 >= patience * rows as f64);
        if is_decided || stops().all(Self::is_stopping) {
            self.stop_for(Stop::Epochs);
        }
    }

    /// Gives the workers' figures so far to each lane that has just ended ahead of the others.
    pub fn retire_lanes(&mut self, stats: impl Fn() -> WorkerStats) {
        if !self.is_stopping() {
            for lane in self.lanes.iter_mut().filter(|lane| lane.monitor.is_stopping()) {
                lane.stats.get_or_insert_with(&stats);
            }
        }
    }

    pub(super) fn finish_lanes(&mut self) {
        for Lane { mut monitor, stats, .. } in self.lanes.drain(..) {
            monitor.stop = monitor.stop.or(self.stop);
            self.measured.lanes.push((monitor.finish(), stats));
        }
    }
}

impl super::Measured {
    /// What each lane's run leaves.
    pub fn into_lanes(self) -> Vec<Self> {
        let Self { lanes, stats, predicted, .. } = self;
        let own = |(measured, early): (Self, Option<WorkerStats>)| Self {
            stats: early.unwrap_or_else(|| stats.clone()),
            predicted: predicted.clone(),
            ..measured
        };
        lanes.into_iter().map(own).collect()
    }
}
