//! Scoring a run's points on held-out rows, and keeping the best for `--early-stop`.

use super::Evaluator;
use super::{Detail, Grid, Point};
use crate::core::kernel::Floats;
use crate::core::objective::Outline;

/// Scoring so many values takes about as long as a point of a cheap objective.
const FEW_VALUES: usize = 200_000;

/// Which rows a run's points are scored on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scored {
    None,
    /// For the trials of a step size, which never see the test rows.
    Validation,
    All,
}

pub(super) struct Scorer {
    scored: Scored,
    /// Set if only the points of this coarser grid are scored.
    grid: Option<Grid>,
    due: u64,
    /// `--early-stop`.
    patience: Option<f64>,
    is_over: bool,
    /// The least validation loss so far, with its point and its parameters.
    best: Option<(f64, Point, Floats)>,
}

impl Scorer {
    /// None if there is nothing to score.
    pub fn new(
        outline: &Outline<'_>,
        grid: Grid,
        scored: Scored,
        patience: Option<f64>,
    ) -> Option<Self> {
        let values = outline.held_out_values?;
        let coarser = (grid.detail == Detail::Fine && values > FEW_VALUES)
            .then_some(Grid { detail: Detail::Coarse, ..grid });
        (scored != Scored::None).then_some(Self {
            scored,
            grid: coarser,
            due: 0,
            patience,
            is_over: false,
            best: None,
        })
    }

    pub fn is_due(&self, rows: u64) -> bool {
        rows >= self.due
    }

    /// Scores the point that `w` has after so many `rows`. Returns whether the run's patience has run out.
    pub fn score(
        &mut self,
        evaluator: &Evaluator<'_>,
        rows: u64,
        w: &[f32],
        point: &mut Point,
    ) -> bool {
        [point.train, point.validation, point.validation_loss, point.test] =
            evaluator.scores(w, self.scored == Scored::All);
        self.due = self.grid.map_or(0, |grid| grid.after(rows).min(grid.end_of_epoch(rows)));
        let Some(patience) = self.patience else { return false };
        // Threads may have run on while the deciding point waited to be scored. Those points do not count.
        if self.is_over {
            return true;
        }
        // Accuracy would not do: with a rare class it stays flat while the model learns.
        let loss = point.validation_loss.unwrap_or(f64::INFINITY);
        if self.best.as_ref().is_none_or(|(least, ..)| loss < *least) {
            self.best = Some((loss, point.clone(), Floats::copy_of(w)));
        }
        self.is_over =
            self.best.as_ref().is_some_and(|(_, best, _)| point.epoch - best.epoch >= patience);
        self.is_over
    }

    /// Under `--early-stop`, the best point and its parameters.
    pub fn into_best(self) -> Option<(Point, Floats)> {
        self.best.map(|(_, point, w)| (point, w))
    }
}
