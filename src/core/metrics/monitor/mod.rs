//! Takes a run's snapshots, evaluates them, and decides when it stops.

mod lanes;

use std::time::Instant;

use crate::core::cluster::Predicted;
use crate::core::kernel::Floats;
use crate::core::metrics::path::Path;
use crate::core::metrics::scoring::{Scored, Scorer};
use crate::core::metrics::trace::{WINDOW, aim_at, holds_from};
use crate::core::metrics::{
    Detail, Evaluator, Event, Events, Grid, Log, Logged, MeasureKind, Measures, Network, Observer,
    Plateau, Point, Stop, WorkerStats,
};
use crate::support::error::{Error, Result};

/// An objective that has risen by this many times its scale has diverged.
const DIVERGED: f64 = 1e6;

/// A budget of updates alone is given up if the server makes none for so many rows, and a hundred epochs.
const MOST_IDLE_ROWS: u64 = 2_000_000;
const SNAPSHOT_BYTES: usize = 256 << 20;
const POLL_SECONDS: f64 = 0.01;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Infinite if only another budget ends the run.
    pub epochs: f64,
    pub updates: Option<u64>,
    pub max_seconds: Option<f64>,
    pub tol: Option<f64>,
    pub early_stop: Option<f64>,
    /// A replay ends where its record does, so there `early_stop` only chooses the model to keep, and
    /// `max_seconds` only spans the schedule.
    pub is_replay: bool,
    pub target_gap: f64,
    pub stop_at_target: bool,
}

/// When a snapshot was taken.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    pub rows: u64,
    pub updates: u64,
    pub seconds: f64,
    pub lr: Option<f32>,
    pub bytes: u64,
    /// The row gradients that have been computed, less `rows`.
    pub extra_samples: i64,
    pub consensus: Option<f64>,
    /// The mean loss there, if a pass for all the lanes has found it.
    pub loss: Option<f64>,
}

/// What a run leaves.
pub(crate) struct Measured {
    pub trace: Vec<Point>,
    pub logged: Logged,
    pub path: Vec<[f32; 2]>,
    pub stop: Stop,
    /// Under `--early-stop`, the point with the least validation loss.
    pub best: Option<Point>,
    /// The parameters at that point, or else at the last.
    pub w: Floats,
    pub evaluation_seconds: f64,
    pub stats: WorkerStats,
    pub events: Option<Events>,
    pub network: Option<Network>,
    pub predicted: Option<Predicted>,
    /// The error, if the objective could not be evaluated.
    pub failure: Option<Error>,
    /// Of runs in lanes, each with the workers' figures at its end if it ended early.
    pub lanes: Vec<(Measured, Option<WorkerStats>)>,
}

impl Measured {
    pub fn aim_at(&mut self, measure: Option<&str>) {
        aim_at(&mut self.trace, &self.logged, 0, measure);
    }
}

pub(crate) struct Monitor<'a> {
    pub evaluator: Evaluator<'a>,
    pub grid: Grid,
    /// What the method has logged since the latest snapshot.
    pub log: Log,
    /// As a stamp's, for an engine that has no server to count them.
    pub extra_samples: i64,
    /// Set if the engine itself ends the run at `max_seconds`.
    pub ignores_clock: bool,
    measures: &'a Measures,
    /// Empty unless a measure needs it.
    solution: Vec<f64>,
    /// The latest count of updates, and the rows at which it was first seen.
    last_update: (u64, u64),
    limits: Limits,
    observer: &'a dyn Observer,
    began: Instant,
    next_point: u64,
    /// Snapshots, of which the first `pending` are not evaluated yet. The rest are spare memory.
    snapshots: Vec<(Stamp, Floats)>,
    pending: usize,
    last_rows: Option<u64>,
    is_exact: bool,
    /// Only a whole run of two parameters has one.
    path: Option<Path>,
    plateau: Option<Plateau>,
    scorer: Option<Scorer>,
    stop: Option<Stop>,
    measured: Measured,
    lanes: Vec<lanes::Lane<'a>>,
    width: usize,
    patience: Option<f64>,
}

impl<'a> Monitor<'a> {
    /// `is_exact` says that every step sees all the rows, so that one bad epoch is no bad luck.
    pub fn new(
        evaluator: Evaluator<'a>,
        grid: Grid,
        limits: Limits,
        measures: &'a Measures,
        is_exact: bool,
        scored: Scored,
        observer: &'a dyn Observer,
    ) -> Self {
        let (trace, w) = (Vec::new(), Floats::default());
        Self {
            evaluator,
            grid,
            log: Log::default(),
            extra_samples: 0,
            ignores_clock: limits.is_replay,
            measures,
            solution: measures
                .list
                .iter()
                .find(|it| it.0 == MeasureKind::Distance)
                .and_then(|_| evaluator.objective.solution())
                .unwrap_or_default(),
            last_update: (0, 0),
            limits,
            observer,
            began: Instant::now(),
            next_point: 0,
            snapshots: Vec::new(),
            pending: 0,
            last_rows: None,
            is_exact,
            path: (scored == Scored::All && evaluator.outline.shape.trained() == 2)
                .then(Path::default),
            plateau: None,
            scorer: Scorer::new(&evaluator.outline, grid, scored, limits.early_stop),
            stop: None,
            measured: Measured {
                trace,
                logged: Logged::new(),
                path: Vec::new(),
                stop: Stop::Epochs,
                best: None,
                w,
                evaluation_seconds: 0.0,
                stats: WorkerStats::default(),
                events: None,
                network: None,
                predicted: None,
                failure: None,
                lanes: Vec::new(),
            },
            lanes: Vec::new(),
            width: 1,
            patience: None,
        }
    }

    /// The rows at which the engine should call [`visit`](Self::visit) again.
    pub fn next_visit(&self, rows: u64) -> u64 {
        let seconds =
            self.limits.max_seconds.map_or(POLL_SECONDS, |most| POLL_SECONDS.min(most / 50.0));
        let share = (seconds / self.began.elapsed().as_secs_f64()).min(4.0);
        let poll = rows.saturating_add(((rows as f64 * share) as u64).max(1));
        poll.min(self.next_point).min(self.path.as_ref().map_or(u64::MAX, |path| path.due))
    }

    pub fn next_point(&self) -> u64 {
        self.next_point
    }

    /// Whether a visit at `rows` takes a snapshot, even if the run goes on.
    pub fn is_due(&self, rows: u64) -> bool {
        rows >= self.next_point
    }

    /// Takes a snapshot by `copy` if one is due, and then the next `within` so many rows. Cheap enough to call with
    /// the clock running.
    pub fn visit(&mut self, stamp: Stamp, within: u64, copy: impl FnOnce(&mut Floats)) {
        if stamp.updates != self.last_update.0 {
            self.last_update = (stamp.updates, stamp.rows);
        }
        let is_endless = self.limits.epochs.is_infinite() && self.limits.max_seconds.is_none();
        if self.observer.is_interrupted() {
            self.stop_for(Stop::Interrupted);
        } else if self.limits.updates.is_some_and(|most| stamp.updates >= most) {
            self.stop_for(Stop::Updates);
        } else if stamp.rows >= self.grid.budget
            || (is_endless
                && stamp.rows - self.last_update.1 > MOST_IDLE_ROWS.max(100 * self.grid.epoch_rows))
        {
            self.stop_for(Stop::Epochs);
        } else if !self.ignores_clock
            && self.limits.max_seconds.is_some_and(|most| stamp.seconds >= most)
        {
            self.stop_for(Stop::Time);
        }
        let is_due = self.is_due(stamp.rows) || self.stop.is_some();
        if !is_due || self.last_rows.is_some_and(|last| last >= stamp.rows) {
            if let Some(path) = self.path.as_mut().filter(|path| stamp.rows >= path.due) {
                let mut w = Floats::default();
                copy(&mut w);
                path.add(stamp.rows, &w);
            }
            return;
        }
        self.last_rows = Some(stamp.rows);
        self.next_point = self.grid.after(stamp.rows).min(stamp.rows.saturating_add(within.max(1)));
        if self.limits.tol.or(self.limits.early_stop).is_some() {
            self.next_point = self.next_point.min(self.grid.end_of_epoch(stamp.rows));
        }
        if self.pending == self.snapshots.len() {
            self.snapshots.push(Default::default());
        }
        let snapshot = &mut self.snapshots[self.pending];
        snapshot.0 = Stamp { extra_samples: stamp.extra_samples + self.extra_samples, ..stamp };
        copy(&mut snapshot.1);
        self.path.iter_mut().for_each(|path| path.add(stamp.rows, &snapshot.1));
        self.log.flush(self.measured.trace.len() + self.pending, &mut self.measured.logged);
        self.pending += 1;
    }

    /// Evaluates the snapshots taken since the last call.
    pub fn settle(&mut self) {
        self.evaluate(true);
    }

    /// As [`settle`](Self::settle), without the pass over the held-out rows, which would take too long.
    pub fn settle_on_the_clock(&mut self) {
        self.evaluate(false);
    }

    fn evaluate(&mut self, may_score: bool) {
        if self.pending == 0 {
            return;
        }
        let began = Instant::now();
        for at in 0..std::mem::take(&mut self.pending) {
            if self.stop == Some(Stop::Diverged) {
                break;
            }
            let (stamp, w) = &mut self.snapshots[at];
            std::mem::swap(w, &mut self.measured.w);
            let stamp = *stamp;
            if !self.lanes.is_empty() {
                self.evaluate_lanes(stamp);
                continue;
            }
            let value = match stamp.loss {
                _ if self.grid.detail == Detail::Ends => Ok(0.0),
                Some(loss) => Ok(self.evaluator.objective.value_at_loss(&self.measured.w, loss)),
                None => self.evaluator.value(&self.measured.w),
            };
            let value = self.or_fail(value);
            self.add_point(stamp, value);
            let is_last = self.stop.is_some() && Some(stamp.rows) == self.last_rows;
            if may_score
                && self.scorer.as_ref().is_some_and(|scorer| is_last || scorer.is_due(stamp.rows))
            {
                self.score_last_point(stamp.rows);
            }
            self.judge_last_point();
        }
        self.measured.evaluation_seconds += began.elapsed().as_secs_f64();
    }

    /// The value, or NaN after a failure, which ends the run.
    pub fn or_fail(&mut self, value: Result<f64>) -> f64 {
        value.unwrap_or_else(|cause| {
            self.measured.failure.get_or_insert(cause);
            self.stop = Some(Stop::Diverged);
            f64::NAN
        })
    }

    fn score_last_point(&mut self, rows: u64) {
        let Measured { trace, w, .. } = &mut self.measured;
        if let (Some(scorer), Some(point)) =
            (&mut self.scorer, trace.last_mut().filter(|point| point.objective.is_finite()))
            && scorer.score(&self.evaluator, rows, w, point)
            && !self.limits.is_replay
        {
            self.stop_for(Stop::EarlyStop);
        }
    }

    /// Whether each snapshot should be evaluated at once: a run that stops at its target need not
    /// finish the epoch first, if that costs so little.
    pub fn is_impatient(&self) -> bool {
        self.limits.stop_at_target && self.evaluator.outline.is_cheap
    }

    /// Whether snapshots must be evaluated before the run ends: to decide on stopping, or for room.
    pub fn needs_settling(&self, rows: u64) -> bool {
        let Some((_, w)) = self.snapshots[..self.pending].first() else { return false };
        // A cheap evaluation is also worth making just to notice divergence.
        let decides = self.limits.stop_at_target
            || self.limits.tol.or(self.limits.early_stop).is_some()
            || self.evaluator.outline.is_cheap;
        let settled = self.measured.trace.last().map_or(0.0, |point| point.epoch.floor());
        self.is_impatient()
            || (decides && (rows / self.grid.epoch_rows) as f64 > settled)
            || self.pending * size_of_val(&**w) > SNAPSHOT_BYTES
    }

    /// Tells the observer how far the run is.
    pub fn report(&self) {
        if let Some(point) = self.measured.trace.last() {
            let by_time = self.limits.max_seconds.map_or(0.0, |most| point.seconds / most);
            let by_updates =
                self.limits.updates.map_or(0.0, |most| point.updates as f64 / most as f64);
            let done = (point.epoch / self.limits.epochs).max(by_time).max(by_updates).min(1.0);
            self.observer.on(Event::Progress { point, done });
        }
    }

    pub fn is_stopping(&self) -> bool {
        self.stop.is_some()
    }

    /// The first reason stands.
    pub fn stop_for(&mut self, reason: Stop) {
        self.stop.get_or_insert(reason);
    }

    pub fn finish(mut self) -> Measured {
        self.settle();
        self.finish_lanes();
        if let Some((point, w)) = self
            .scorer
            .take()
            .and_then(Scorer::into_best)
            .filter(|_| self.stop != Some(Stop::Diverged))
        {
            (self.measured.best, self.measured.w) = (Some(point), w);
        }
        let points = self.measured.trace.len();
        self.measured.logged.values_mut().for_each(|series| series.resize(points, None));
        let path = self.path.unwrap_or_default().points;
        Measured { path, stop: self.stop.unwrap_or(Stop::Epochs), ..self.measured }
    }

    fn add_point(&mut self, stamp: Stamp, objective: f64) {
        let Stamp { rows, updates, seconds, lr, bytes, consensus, extra_samples, .. } = stamp;
        let epoch = rows as f64 / self.grid.epoch_rows as f64;
        // By way of its shortest decimal, so that 0.001 is not recorded as 0.0010000000474974513.
        let lr = lr.and_then(|lr| fast_float2::parse(format!("{lr:e}")).ok());
        let gap = self.evaluator.outline.gap(objective);
        let excess = self
            .evaluator
            .outline
            .optimum
            .map(|optimum| objective - optimum)
            .filter(|excess| excess.is_finite())
            .map(|excess| excess.max(0.0));
        let (bytes, samples) = (Some(bytes), Some(rows.saturating_add_signed(extra_samples)));
        let mut point = Point {
            epoch,
            updates,
            seconds,
            lr,
            objective,
            gap,
            bytes,
            consensus,
            excess,
            samples,
            ..Point::default()
        };
        if objective.is_finite() {
            let measured = self.evaluator.measure(
                &self.measures.list,
                &self.solution,
                &self.measured.w,
                &mut point,
            );
            self.or_fail(measured.map(|()| 0.0));
        }
        self.measured.trace.push(point);
    }

    fn judge_last_point(&mut self) {
        let Measured { trace, logged, .. } = &mut self.measured;
        let last = trace.len() - 1;
        aim_at(trace, logged, last, self.measures.target.as_deref());
        let objective = trace[last].objective;
        // A run may start at the optimum, where the objective is no measure of the problem's scale.
        let start = trace[0].objective.max(self.evaluator.outline.constant);
        let scale = start.abs().max(start - self.evaluator.outline.optimum.unwrap_or(start));
        let most = start + DIVERGED * if scale > 0.0 { scale } else { 1.0 };
        let is_at_target = self.limits.stop_at_target
            && trace.len() >= WINDOW
            && holds_from(&trace[trace.len() - WINDOW..], self.limits.target_gap);
        if !objective.is_finite() || objective > most {
            self.stop = Some(Stop::Diverged);
        } else if is_at_target && !matches!(self.stop, Some(Stop::Interrupted | Stop::Diverged)) {
            self.stop = Some(Stop::Target);
        } else if let Some(tol) = self.limits.tol {
            let plateau =
                self.plateau.get_or_insert_with(|| Plateau::new(tol, self.is_exact, &trace[0]));
            if plateau.is_reached(&trace[last]) {
                self.stop_for(Stop::Tolerance);
            }
        }
    }
}
