//! What happens when a run pauses: the bold driver's verdict, the trace, and the order to go on.

use std::time::Instant;

use super::Run;
use super::threads::pool_for;
use crate::error::Result;
use crate::kernel::Floats;
use crate::metrics::{Clock, Monitor, Stamp};
use crate::schedule::{Curve, StepSize};

/// What the workers do next.
#[derive(Clone, Copy)]
pub(super) struct Instructions {
    pub stop: bool,
    /// The rows done at the latest review.
    pub rows: u64,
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
}

struct BoldDriver {
    up: f64,
    down: f64,
    previous: Option<f64>,
    due: u64,
    pool: rayon::ThreadPool,
}

impl<'a> RunControl<'a> {
    pub fn new(run: &Run<'_>, monitor: Monitor<'a>) -> Result<Self> {
        let driver = match run.plan.curve {
            Curve::BoldDriver { up, down } => Some(BoldDriver {
                up,
                down,
                previous: None,
                due: 0,
                pool: pool_for(run.plan.workers)?,
            }),
            _ => None,
        };
        let instructions = Instructions {
            stop: false,
            rows: 0,
            seconds: 0.0,
            paused_at: Instant::now(),
            until: 0,
            step_size: run.step_size,
        };
        Ok(Self { monitor, clock: run.clock(), instructions, driver })
    }

    /// Reviews a run whose workers all stand still. It leaves the clock stopped.
    ///
    /// `searched` is the step size, if a line search chose it.
    pub fn review(&mut self, rows: u64, updates: u64, searched: Option<f32>, w: &[f32]) {
        self.clock.pause();
        self.instructions.paused_at = Instant::now();
        let seconds = self.clock.seconds();
        if rows > 0 {
            self.drive(rows, w);
        }
        let lr = searched.or(Some(self.instructions.step_size.at(rows)));
        // Twice, because the first evaluation may end the run between two points of the grid.
        for _ in 0..2 {
            self.monitor.visit(Stamp { rows, updates, seconds, lr }, |copy| copy.assign(w));
            self.monitor.settle();
        }
        self.monitor.report();
        if rows == 0 {
            self.drive(rows, w);
        }
        (self.instructions.rows, self.instructions.seconds) = (rows, self.clock.seconds());
        self.instruct(rows);
    }

    /// Looks at a run whose parameters are locked, though its workers run on.
    ///
    /// Stopping the clock would let their jobs finish and queue up, so it does that only if it must.
    pub fn oversee(&mut self, rows: u64, updates: u64, w: &[f32]) {
        if rows < self.driver_due() {
            self.glance(rows, updates, |copy| copy.assign(w));
        }
        if rows >= self.driver_due()
            || self.monitor.is_stopping()
            || self.monitor.needs_settling(rows)
        {
            self.review(rows, updates, None, w);
            self.clock.resume();
        }
    }

    /// Takes a snapshot, if one is due, while the workers run on.
    pub fn glance(&mut self, rows: u64, updates: u64, copy: impl FnOnce(&mut Floats)) {
        let lr = Some(self.instructions.step_size.at(rows));
        self.monitor.visit(Stamp { rows, updates, seconds: self.clock.seconds(), lr }, copy);
        self.instruct(rows);
    }

    /// Under Hogwild no thread can stop the clock, so this evaluates with it running, if at all.
    pub fn settle_if_impatient(&mut self, rows: u64) {
        if self.monitor.is_impatient() {
            self.monitor.settle();
            self.instruct(rows);
        }
    }

    fn instruct(&mut self, rows: u64) {
        self.instructions.stop = self.monitor.is_stopping();
        self.instructions.until = self.monitor.next_visit(rows).min(self.driver_due());
    }

    fn driver_due(&self) -> u64 {
        self.driver.as_ref().map_or(u64::MAX, |driver| driver.due)
    }

    /// The bold driver's objective is part of the algorithm, so it is a real pass, on the clock.
    fn drive(&mut self, rows: u64, w: &[f32]) {
        let Monitor { objective, grid, .. } = &self.monitor;
        let Some(driver) = self.driver.as_mut().filter(|driver| rows >= driver.due) else { return };
        if rows >= grid.budget {
            return;
        }
        let value = driver.pool.install(|| self.clock.charge(|| objective.by_pass(w)));
        if let Some(previous) = driver.previous.replace(value) {
            let step_size = &mut self.instructions.step_size;
            step_size.set_base(
                step_size.base() * if value < previous { driver.up } else { driver.down },
            );
        }
        driver.due = grid.end_of_epoch(rows);
    }
}
