//! A schedule in use.

use std::f64::consts::PI;

use super::Curve;

/// The epochs of steps between SVRG's snapshots.
pub(crate) const SNAPSHOT_EPOCHS: u64 = 2;
const REFRESHES_PER_EPOCH: u64 = 256;
/// A curve over steps is exact up to so many. Past that, a power or a cosine at each would slow a run.
const REFRESHES_PER_SPAN: u64 = 1 << 14;

/// The cosine schedule's factor, once this share of the budget is spent.
pub(crate) fn cosine(spent: f64) -> f64 {
    (1.0 + (PI * spent.min(1.0)).cos()) / 2.0
}

/// How far a run has come. Steps count local ones too, so an update is `--local-steps` of them.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Progress {
    pub rows: u64,
    pub steps: u64,
}

impl Progress {
    #[inline]
    pub fn after(self, times: u64, each: Self) -> Self {
        Self { rows: self.rows + times * each.rows, steps: self.steps + times * each.steps }
    }
}

/// What a schedule must know of its run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub epoch_rows: u64,
    pub epochs: f64,
    pub updates: Option<u64>,
    pub steps_per_update: u64,
    /// The rows of the warm-up, which counts the `step_rows` of each step as done.
    pub warmup_rows: f64,
    pub step_rows: f64,
    /// Whether SVRG's snapshots count among the epochs.
    pub has_snapshots: bool,
}

/// The step size as a function of the run's progress, and of nothing else, so that every copy agrees.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StepSize {
    pub curve: Curve,
    pub span: Span,
    base: f64,
    /// `cached` holds from `from` to below `until`.
    cached: f32,
    from: Progress,
    until: Progress,
}

impl StepSize {
    pub fn new(curve: Curve, base: f64, span: Span) -> Self {
        Self {
            curve,
            span,
            base,
            cached: 0.0,
            from: Progress::default(),
            until: Progress::default(),
        }
    }

    #[inline]
    pub fn at(&mut self, done: Progress) -> f32 {
        let (from, until) = (self.from, self.until);
        if !((from.rows..until.rows).contains(&done.rows)
            && (from.steps..until.steps).contains(&done.steps))
        {
            self.refresh(done);
        }
        self.cached
    }

    /// A server's progress after so many `rows` and `updates`.
    #[inline]
    pub fn progress(&self, rows: u64, updates: u64) -> Progress {
        Progress { rows, steps: updates * self.span.steps_per_update }
    }

    /// For how many steps of `each` the latest answer of [`at`](Self::at), which was for `done`, holds.
    #[inline]
    pub fn holds_for(&self, done: Progress, each: Progress) -> u64 {
        if self.until.rows == u64::MAX && self.until.steps == u64::MAX {
            return u64::MAX;
        }
        (self.until.rows - done.rows)
            .div_ceil(each.rows)
            .min((self.until.steps - done.steps).div_ceil(each.steps))
    }

    /// What the curve multiplies. The bold driver changes it, and so does a cosine over seconds.
    pub fn base(&self) -> f64 {
        self.base
    }

    pub fn set_base(&mut self, base: f64) {
        (self.base, self.until) = (base, Progress::default());
    }

    fn refresh(&mut self, done: Progress) {
        (self.from, self.until) =
            (Progress::default(), Progress { rows: u64::MAX, steps: u64::MAX });
        let span = self.span;
        let factor = match (self.curve, span.updates) {
            (Curve::Constant | Curve::BoldDriver { .. } | Curve::Armijo { .. }, _) => 1.0,
            // The nudge keeps 0.3 / 0.1 from rounding down to 2.
            (Curve::Step { factor, every }, _) => {
                factor.powf((self.epochs(done.rows) / every + 1e-9).floor())
            }
            (Curve::Inverse { power, steps: None }, _) => {
                (1.0 + self.epochs(done.rows)).powf(-power)
            }
            (Curve::Inverse { power, steps: Some(scale) }, _) => {
                // Intervals of a power of two do not overlap as they grow.
                let interval = 1 << (done.steps / REFRESHES_PER_SPAN).max(1).ilog2();
                (1.0 + self.steps(done.steps, interval) / scale).powf(-power)
            }
            (Curve::Cosine, None) => cosine(self.epochs(done.rows) / span.epochs),
            (Curve::Cosine, Some(updates)) => {
                let interval = (updates / REFRESHES_PER_SPAN).max(1) * span.steps_per_update;
                cosine(
                    self.steps(done.steps, interval)
                        / span.steps_per_update as f64
                        / updates as f64,
                )
            }
        };
        let (rows, warm_from) = (done.rows, (span.warmup_rows - span.step_rows).ceil() as u64);
        let mut warmth = 1.0;
        if rows < warm_from {
            (self.from.rows, self.until.rows) = (rows, rows + 1);
            warmth = (rows as f64 + span.step_rows) / span.warmup_rows;
        } else {
            self.from.rows = self.from.rows.max(warm_from);
        }
        self.cached = (self.base * factor * warmth) as f32;
    }

    /// Keeps the value for the interval that `rows` are in, and returns the epochs at its start.
    fn epochs(&mut self, rows: u64) -> f64 {
        let epoch_rows = self.span.epoch_rows;
        let (interval, into_epoch) = ((epoch_rows / REFRESHES_PER_EPOCH).max(1), rows % epoch_rows);
        self.from.rows = rows - into_epoch % interval;
        self.until.rows = (self.from.rows + interval).min(rows - into_epoch + epoch_rows);
        let snapshots =
            if self.span.has_snapshots { rows / epoch_rows / SNAPSHOT_EPOCHS + 1 } else { 0 };
        self.from.rows as f64 / epoch_rows as f64 + snapshots as f64
    }

    /// Likewise, for an `interval` of steps.
    fn steps(&mut self, steps: u64, interval: u64) -> f64 {
        self.from.steps = steps - steps % interval;
        self.until.steps = self.from.steps + interval;
        self.from.steps as f64
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn over(curve: Curve, epoch_rows: u64, epochs: f64) -> StepSize {
        let span = Span {
            has_snapshots: false,
            epoch_rows,
            epochs,
            updates: None,
            steps_per_update: 1,
            warmup_rows: 0.0,
            step_rows: 0.0,
        };
        StepSize::new(curve, 1.0, span)
    }

    fn done(rows: u64) -> Progress {
        Progress { rows, steps: 100 * rows }
    }

    #[test]
    fn a_step_falls_exactly_at_the_end_of_an_epoch() {
        let mut lr = over(Curve::Step { factor: 0.5, every: 1.0 }, 100_003, 5.0);
        assert_eq!(
            [100_002, 100_003, 200_006, 0].map(|rows| lr.at(done(rows))),
            [1.0, 0.5, 0.25, 1.0]
        );
    }

    #[test]
    fn the_value_does_not_depend_on_earlier_questions() {
        for curve in [Curve::Cosine, Curve::Inverse { power: 1.0, steps: Some(9.0) }] {
            let fresh = over(curve, 5_000, 2.0);
            let mut used = fresh;
            let values: Vec<f32> = (0..10_000).map(|rows| used.at(done(rows))).collect();
            assert!((0..10_000).all(|rows| { fresh }.at(done(rows)) == values[rows as usize]));
            assert!(values[..5_000].chunk_by(|a, b| a == b).count() >= 100);
        }
    }
}
