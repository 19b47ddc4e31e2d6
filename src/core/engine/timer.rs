//! A real worker's time: the pauses injected into it, and the log of how it was spent.

use std::time::{Duration, Instant};

use super::{Instructions, Run};
use crate::core::cluster::{JobTimer, NANOS_PER_SECOND};
use crate::core::metrics::WorkerLog;
use crate::core::store::Waiting;

/// How long a sleeping worker may take to notice that another has failed.
pub(super) const FAILURE_POLL: Duration = Duration::from_millis(100);
/// A sleep overshoots by about this much, so the end of a pause is spent yielding.
const SLEEP_SLACK: Duration = Duration::from_micros(80);

pub(super) struct WorkerTimer {
    pub number: usize,
    workers: usize,
    pub log: WorkerLog,
    timer: Option<JobTimer>,
    /// A moment, and what the training clock showed then.
    origin: (Instant, f64),
}

impl WorkerTimer {
    pub fn new(run: &Run<'_>, number: usize) -> Self {
        Self {
            number,
            workers: run.plan.threads(),
            log: WorkerLog::default(),
            timer: run.job_timer(number % run.plan.workers),
            origin: (Instant::now(), 0.0),
        }
    }

    /// The training clock has just started again.
    pub fn resume(&mut self, instructions: &Instructions) {
        self.origin = (Instant::now(), instructions.seconds);
    }

    /// Whether its next job must be timed, whatever sampling says.
    #[inline]
    pub fn needs_timing(&self) -> bool {
        self.timer.is_some() || self.log.wants_span(self.number, self.workers)
    }

    /// Does a job that nothing can call off, and makes it last its drawn time.
    #[inline(always)]
    pub fn time_job<T>(&mut self, waiting: &Waiting, work: impl FnOnce() -> T) -> T {
        let began = self.needs_timing().then(Instant::now);
        let result = work();
        if let Some(began) = began {
            self.finish(began, waiting, sleep_until);
        }
        result
    }

    /// Makes the job that `began` last its drawn time, and returns when it ended.
    ///
    /// `sleep_until` returns false if the job is called off.
    pub fn finish(
        &mut self,
        began: Instant,
        waiting: &Waiting,
        mut sleep_until: impl FnMut(Instant) -> bool,
    ) -> Instant {
        let mut now = Instant::now();
        if let Some(timer) = &mut self.timer {
            let nanos = timer.next((now - began).as_secs_f64() * NANOS_PER_SECOND);
            let end = began + Duration::from_nanos(nanos as u64);
            let mut is_wanted = true;
            while is_wanted && now < end && !waiting.is_abandoned() {
                if now + SLEEP_SLACK < end {
                    is_wanted = sleep_until((end - SLEEP_SLACK).min(now + FAILURE_POLL));
                } else {
                    std::thread::yield_now();
                }
                now = Instant::now();
            }
        }
        if self.log.wants_span(self.number, self.workers) {
            let on_clock = |moment: Instant| self.origin.1 + (moment - self.origin.0).as_secs_f64();
            self.log.timeline.push((on_clock(began), on_clock(now)));
        }
        now
    }
}

/// For jobs that nothing can call off.
pub(super) fn sleep_until(moment: Instant) -> bool {
    std::thread::sleep(moment.saturating_duration_since(Instant::now()));
    true
}
