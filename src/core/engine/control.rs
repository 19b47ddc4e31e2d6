//! Watching over a run: its average, its trace, the bold driver, and whether it goes on.

use std::time::Instant;

use super::Run;
use super::snapshots::Snapshots;
use super::threads::pool_for;
use crate::core::kernel::Floats;
use crate::core::metrics::{Averager, Clock, Monitor, Stamp};
use crate::core::schedule::{Curve, StepSize, cosine};
use crate::core::step::{Aggregator, Status};
use crate::support::error::Result;

/// What the workers do next.
#[derive(Clone, Copy)]
pub(super) struct Instructions {
    pub stop: bool,
    /// The rows done at the latest pause, and at the end of that epoch.
    pub rows: u64,
    pub epoch_end: u64,
    /// The training clock then, and the moment that it stopped.
    pub seconds: f64,
    pub paused_at: Instant,
    /// Come back with the update that brings the rows to this.
    pub until: u64,
    pub step_size: StepSize,
}

pub(super) struct RunControl<'a> {
    pub monitor: Monitor<'a>,
    pub clock: Clock,
    pub instructions: Instructions,
    driver: Option<BoldDriver>,
    snapshots: Snapshots<'a>,
    timed_cosine: Option<TimedCosine>,
    averager: Option<Averager>,
    /// `--updates`, and the fewest rows that one of them takes.
    updates: Option<(u64, u64)>,
    /// Hogwild's parameters, as they were read for the average.
    live: Floats,
    next_point: u64,
}

struct BoldDriver {
    up: f64,
    down: f64,
    previous: Option<f64>,
    due: u64,
    pool: rayon::ThreadPool,
}

/// A cosine that spans seconds, which workers cannot work out from their rows.
///
/// The step changes only at points of the trace. A record has their times, so a replay takes the same steps.
#[derive(Clone, Copy)]
struct TimedCosine {
    lr: f64,
    seconds: f64,
}

impl<'a> RunControl<'a> {
    pub fn new(run: &Run<'a>, monitor: Monitor<'a>) -> Result<Self> {
        let driver = match run.plan.curve {
            Curve::BoldDriver { up, down } => Some(BoldDriver {
                up,
                down,
                previous: None,
                due: 0,
                pool: pool_for(run.plan.threads())?,
            }),
            _ => None,
        };
        let limits = run.plan.limits;
        let timed_cosine = limits
            .max_seconds
            .filter(|_| {
                run.plan.curve == Curve::Cosine
                    && limits.epochs.is_infinite()
                    && limits.updates.is_none()
            })
            .map(|seconds| TimedCosine { lr: run.step_size.base(), seconds });
        let (task, rows) = (run.task, run.task.outline.rows);
        // Lanes are sampled as often as a lone run is.
        let values = rows * task.outline.values_per_row * task.shape.lanes;
        let averager =
            Averager::new(run.plan.average, task.initial, task.shape.parameters(), rows, values);
        let instructions = Instructions {
            stop: false,
            rows: 0,
            epoch_end: 0,
            seconds: 0.0,
            paused_at: Instant::now(),
            until: 0,
            step_size: run.step_size,
        };
        Ok(Self {
            monitor,
            clock: run.clock(),
            instructions,
            driver,
            snapshots: Snapshots::new(run)?,
            timed_cosine,
            averager,
            updates: limits
                .updates
                .map(|most| (most, run.batch_plan.least_rows_per_update(run.plan))),
            live: Floats::default(),
            next_point: 0,
        })
    }

    pub fn pause(&mut self) {
        if self.clock.is_running() {
            self.clock.pause();
            self.instructions.paused_at = Instant::now();
        }
    }

    /// Samples a run whose workers all stand still. It leaves the clock stopped.
    pub fn sample_paused(&mut self, status: Status<'_>) {
        let (stamp, Status { rows, updates, searched, point, log, .. }) = (status.stamp(), status);
        self.monitor.log.merge(&log);
        self.average(rows, updates, point);
        self.pause();
        let mut seconds = self.clock.seconds();
        if rows > 0 {
            self.drive(rows, point);
        }
        loop {
            // Twice, because the first evaluation may end the run between two points of the grid.
            for _ in 0..2 {
                self.visit(Stamp { seconds, lr: searched, ..stamp }, |copy| copy.assign(point));
                self.monitor.settle();
            }
            if rows < self.snapshots.due() || self.monitor.is_stopping() {
                break;
            }
            self.snapshots.take(&mut self.clock, point);
            seconds = self.clock.seconds();
        }
        self.monitor.report();
        if rows == 0 {
            self.drive(rows, point);
        }
        (self.instructions.rows, self.instructions.seconds) = (rows, self.clock.seconds());
        let skipped = self.snapshots.rows();
        self.instructions.epoch_end =
            self.monitor.grid.end_of_epoch(rows + skipped).saturating_sub(skipped);
        self.instruct(rows, updates);
    }

    /// Samples a server between two deliveries, while its workers run on, and tells it the step size.
    ///
    /// Stopping a real clock lets their jobs finish and queue up, so it does that only if it must.
    pub fn sample_server(&mut self, aggregator: &mut Aggregator<'_>) -> Result<()> {
        let mut status = aggregator.status()?;
        let Status { rows, point, .. } = status;
        let mut must_pause = !self.clock.is_running() || rows >= self.pass_due();
        if !must_pause {
            self.monitor.log.merge(&std::mem::take(&mut status.log));
            self.sample_live(status.stamp(), |copy| copy.assign(point));
            must_pause = self.monitor.is_stopping()
                || self.monitor.needs_settling(rows + self.snapshots.rows());
        }
        if must_pause {
            self.sample_paused(status);
            self.clock.resume();
        }
        aggregator.server.step_size = self.instructions.step_size;
        Ok(())
    }

    /// Takes any sample that is due of parameters that `read` copies, with the clock running.
    pub fn sample_live(&mut self, stamp: Stamp, read: impl Fn(&mut Floats)) {
        let Stamp { rows, updates, .. } = stamp;
        if let Some(averager) =
            self.averager.as_mut().filter(|averager| averager.is_due(rows, updates))
        {
            read(&mut self.live);
            averager.sample(rows, updates, &self.live);
        }
        self.visit(Stamp { seconds: self.clock.seconds(), lr: None, ..stamp }, read);
        self.instruct(rows, updates);
    }

    /// Under Hogwild no thread can stop the clock, so this evaluates with it running, if at all.
    pub fn settle_if_impatient(&mut self, rows: u64, updates: u64) {
        if self.monitor.is_impatient() {
            self.monitor.settle_on_the_clock();
            self.instruct(rows, updates);
        }
    }

    fn average(&mut self, rows: u64, updates: u64, w: &[f32]) {
        if let Some(averager) =
            self.averager.as_mut().filter(|averager| averager.is_due(rows, updates))
        {
            averager.sample(rows, updates, w);
        }
    }

    /// Takes a snapshot, if one is due: of the average if there is one, else by `read`.
    fn visit(&mut self, mut stamp: Stamp, read: impl FnOnce(&mut Floats)) {
        const STAIRS: f64 = 128.0;
        let step_size = &mut self.instructions.step_size;
        let (mut within, progress) = (u64::MAX, step_size.progress(stamp.rows, stamp.updates));
        stamp.rows += self.snapshots.rows();
        if let Some(TimedCosine { lr, seconds }) = self.timed_cosine
            && (self.monitor.is_due(stamp.rows) || stamp.seconds >= seconds)
        {
            step_size.set_base(lr * cosine(stamp.seconds / seconds));
            within =
                (stamp.rows as f64 * (seconds / STAIRS / stamp.seconds).min(1.0)).round() as u64;
        }
        stamp.lr = stamp.lr.or(Some(step_size.at(progress)));
        self.monitor.visit(stamp, within, |copy| match &self.averager {
            Some(averager) => averager.copy_to(copy),
            None => read(copy),
        });
    }

    fn instruct(&mut self, rows: u64, updates: u64) {
        // Engines count rows, so they must come back before the last update can have been passed.
        let last_update = self.updates.map_or(u64::MAX, |(most, least_rows)| {
            (rows + 1).saturating_add(most.saturating_sub(updates + 1).saturating_mul(least_rows))
        });
        let average_due =
            self.averager.as_ref().map_or(u64::MAX, |averager| averager.next_visit(rows));
        self.instructions.stop = self.monitor.is_stopping();
        let skipped = self.snapshots.rows();
        self.next_point = (self.monitor.next_point().saturating_sub(skipped))
            .min(self.pass_due())
            .min(average_due)
            .min(last_update);
        self.instructions.until =
            self.next_point.min(self.monitor.next_visit(rows + skipped).saturating_sub(skipped));
    }

    /// The rows at which it must be called, without the visits that only look at the real clock.
    pub fn next_point(&self) -> u64 {
        self.next_point
    }

    /// The rows at which the algorithm needs a pass over them all.
    fn pass_due(&self) -> u64 {
        self.driver.as_ref().map_or(u64::MAX, |driver| driver.due).min(self.snapshots.due())
    }

    /// The bold driver's objective is part of the algorithm, so it is a real pass, on the clock.
    fn drive(&mut self, rows: u64, w: &[f32]) {
        let Monitor { evaluator, grid, .. } = self.monitor;
        let Some(driver) = self.driver.as_mut().filter(|driver| rows >= driver.due) else { return };
        if rows >= grid.budget {
            return;
        }
        let value = driver.pool.install(|| self.clock.charge(|| evaluator.value_by_pass(w)));
        let value = self.monitor.or_fail(value);
        if let Some(previous) = driver.previous.replace(value) {
            let step_size = &mut self.instructions.step_size;
            step_size.set_base(
                step_size.base() * if value < previous { driver.up } else { driver.down },
            );
        }
        driver.due = grid.end_of_epoch(rows);
    }
}
