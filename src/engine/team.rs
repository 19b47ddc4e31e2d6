//! The threads of a run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;
use std::time::Instant;

use parking_lot::Mutex;

use super::shift::Shift;
use super::{Orders, Referee, Run};
use crate::error::{Error, Result};
use crate::machine::{pin, topology};
use crate::metrics::{Ledger, Measured, WorkerLog};
use crate::store::{Abandoned, Barrier, Waiting};

/// Threads that live for the whole run, and their referee.
pub(super) struct Team<'a> {
    run: &'a Run<'a>,
    pub waiting: Waiting,
    pub referee: Mutex<Referee<'a>>,
    barrier: Barrier,
    placement: Vec<usize>,
}

impl<'a> Team<'a> {
    pub fn new(run: &'a Run<'a>, referee: Referee<'a>) -> Self {
        let plan = run.plan;
        Self {
            run,
            waiting: Waiting::new(plan.workers > topology().logical_cores),
            referee: Mutex::new(referee),
            barrier: Barrier::new(plan.workers),
            placement: topology().placement(plan.pin),
        }
    }

    /// Runs `work` on a thread for each of `inputs`. If one fails, the rest give up.
    pub fn run<T: Send>(
        self,
        inputs: Vec<T>,
        work: impl Fn(&Self, &mut Shift, T) -> Result<(), Abandoned> + Sync,
    ) -> Result<Measured> {
        let failure = Mutex::new(None);
        let fail = |cause: String| {
            failure.lock().get_or_insert(cause);
            self.waiting.abandon();
        };
        let mut logs = vec![WorkerLog::default(); inputs.len()];
        thread::scope(|scope| {
            for (number, (input, log)) in inputs.into_iter().zip(&mut logs).enumerate() {
                let (team, work) = (&self, &work);
                let guarded = move || {
                    let mut shift = Shift::new(team.run, number);
                    shift.log.cpu = pin(&team.placement, number);
                    if let Err(panic) =
                        catch_unwind(AssertUnwindSafe(|| work(team, &mut shift, input)))
                    {
                        fail(format!("worker {number} panicked: {}", message_of(&*panic)));
                    }
                    *log = shift.log;
                };
                let named = thread::Builder::new().name(format!("worker {number}"));
                if let Err(cause) = named.spawn_scoped(scope, guarded) {
                    return fail(format!("worker {number} could not start: {cause}"));
                }
            }
        });
        match failure.into_inner() {
            Some(cause) => Err(Error::Worker(cause)),
            None => Ok(Measured {
                ledger: Ledger::of(logs),
                ..self.referee.into_inner().monitor.finish()
            }),
        }
    }

    /// Gathers every worker. The last to come gives the referee its `business`, which stops the
    /// clock. The clock starts again once all are awake.
    pub fn meet(
        &self,
        shift: &mut Shift,
        business: impl FnOnce(&mut Referee<'a>),
    ) -> Result<Orders, Abandoned> {
        let arrived = Instant::now();
        self.barrier.meet(&self.waiting, true, || business(&mut self.referee.lock()))?;
        let orders = self.referee.lock().orders;
        if orders.rows > 0 {
            shift.log.waited += (orders.paused_at - arrived).as_secs_f64();
        }
        if !orders.stop {
            self.barrier.meet(&self.waiting, false, || self.referee.lock().clock.resume())?;
        }
        shift.resume(&orders);
        Ok(orders)
    }
}

fn message_of(panic: &(dyn std::any::Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// Threads for passes over the rows that an algorithm needs: as many as it has workers, no more.
pub(super) fn pool_for(workers: usize) -> Result<rayon::ThreadPool> {
    pool_of(workers.min(topology().logical_cores))
}

pub(super) fn pool_of(threads: usize) -> Result<rayon::ThreadPool> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|cause| Error::Worker(format!("a thread could not start: {cause}")))
}
