//! The threads of a run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

use super::timer::WorkerTimer;
use super::{Instructions, Run, RunControl};
use crate::core::metrics::{Measured, WorkerLog, WorkerStats};
use crate::core::store::{Abandoned, Barrier, Waiting, take_waited};
use crate::support::error::{Error, Result, describe_panic};
use crate::support::machine::{pin, topology};
use crate::support::threads::{builder, pool_of};

/// Threads that live for the whole run, and what watches over it.
pub(super) struct WorkerThreads<'a> {
    pub run: &'a Run<'a>,
    pub waiting: Waiting,
    pub control: Mutex<RunControl<'a>>,
    barrier: Barrier,
    placement: Vec<usize>,
}

impl<'a> WorkerThreads<'a> {
    pub fn new(run: &'a Run<'a>, control: RunControl<'a>) -> Self {
        let plan = run.plan;
        Self {
            run,
            waiting: Waiting::new(plan.threads() > topology().logical_cores),
            control: Mutex::new(control),
            barrier: Barrier::new(plan.threads()),
            placement: topology().placement(plan.pin),
        }
    }

    /// Runs `work` on a thread for each of `inputs`. If one fails, the rest give up.
    pub fn run<T: Send>(
        self,
        inputs: Vec<T>,
        work: impl Fn(&Self, &mut WorkerTimer, T) -> Result<()> + Sync,
    ) -> Result<Measured> {
        let failure = Mutex::new(None);
        let fail = |cause: Error| {
            failure.lock().get_or_insert(cause);
            self.waiting.abandon();
        };
        let mut logs = vec![WorkerLog::default(); inputs.len()];
        thread::scope(|scope| {
            for (number, (input, log)) in inputs.into_iter().zip(&mut logs).enumerate() {
                let (threads, work) = (&self, &work);
                let guarded = move || {
                    let mut timer = WorkerTimer::new(threads.run, number);
                    timer.log.cpu = pin(&threads.placement, number);
                    match catch_unwind(AssertUnwindSafe(|| work(threads, &mut timer, input))) {
                        Ok(Ok(())) => {}
                        Ok(Err(cause)) => fail(cause),
                        Err(panic) => fail(Error::Worker(format!(
                            "worker {number} panicked: {}",
                            describe_panic(&*panic)
                        ))),
                    }
                    *log = timer.log;
                };
                // A pool's thread has a large stack already, and may be one that Python knows.
                if self.run.plan.threads() == 1
                    && self.placement.is_empty()
                    && rayon::current_thread_index().is_some()
                {
                    return guarded();
                }
                let named = builder().name(format!("worker {number}"));
                if let Err(cause) = named.spawn_scoped(scope, guarded) {
                    return fail(Error::Worker(format!(
                        "worker {number} could not start: {cause}"
                    )));
                }
            }
        });
        match failure.into_inner() {
            Some(cause) => Err(cause),
            None => Ok(Measured {
                stats: WorkerStats::of(logs),
                ..self.control.into_inner().monitor.finish()
            }),
        }
    }

    /// Gathers every worker. The last to come calls `sample`, which stops the clock.
    pub fn pause(
        &self,
        timer: &mut WorkerTimer,
        sample: impl FnOnce(&mut RunControl<'a>),
    ) -> Result<Instructions> {
        let (arrived, waited, mut is_last) = (Instant::now(), take_waited(), false);
        self.barrier.meet(&self.waiting, true, || {
            is_last = true;
            sample(&mut self.control.lock());
        })?;
        let instructions = self.control.lock().instructions;
        // Otherwise the clock had stopped already, and no wait counts.
        if instructions.paused_at >= arrived {
            let for_others = (instructions.paused_at - arrived).as_secs_f64();
            timer.log.waited += waited + if is_last { 0.0 } else { for_others };
        }
        Ok(instructions)
    }

    /// As [`pause`](Self::pause). Unless the run is over, the clock starts again once all are awake.
    pub fn meet(
        &self,
        timer: &mut WorkerTimer,
        sample: impl FnOnce(&mut RunControl<'a>),
    ) -> Result<Instructions> {
        let instructions = self.pause(timer, sample)?;
        if !instructions.stop {
            self.barrier.meet(&self.waiting, false, || self.control.lock().clock.resume())?;
        }
        take_waited();
        timer.resume(&instructions);
        Ok(instructions)
    }
}

/// The first failure is the one reported, and it comes before any wait is abandoned.
impl From<Abandoned> for Error {
    fn from(_: Abandoned) -> Self {
        Self::Worker("another worker failed".to_owned())
    }
}

/// Threads for passes over the rows that an algorithm needs: as many as it has workers, no more.
pub(crate) fn pool_for(workers: usize) -> Result<rayon::ThreadPool> {
    pool_of(workers.min(topology().logical_cores))
}
