//! Engines: what runs the workers, and what time is.

mod conflict_free;
mod control;
mod hardware;
mod hogwild;
mod locked;
mod lockstep;
mod partition;
mod ranks;
mod roof;
mod run;
mod serial;
mod sim;
mod snapshots;
mod sync;
mod threads;
mod timer;
mod updates;

pub(crate) use crate::support::threads::pool_of;
use control::{Instructions, RunControl};
pub(crate) use hardware::measure_hardware;
pub(crate) use roof::roof;
pub(crate) use run::Run;
pub(crate) use threads::pool_for;

use crate::core::metrics::{Events, Measured, Monitor};
use crate::core::plan::Engine;
use crate::core::strategy::Kind;
use crate::support::error::Result;
use crate::support::peers::Ranks;

impl Run<'_> {
    pub fn execute(&self, monitor: Monitor<'_>) -> Result<Measured> {
        let (plan, control) = (self.plan, RunControl::new(self, monitor)?);
        let mut measured = match (plan.engine, plan.strategy) {
            (Engine::Sim, _) => sim::run(self, control),
            (Engine::Mpi, _) => ranks::run(self, Ranks::join()?, control),
            (_, Kind::Hogwild(sharing)) => hogwild::run(self, sharing, control),
            (_, Kind::Serial) if self.is_partitioned() => conflict_free::run(self, control),
            (_, Kind::Serial) if self.task.fast.in_place => serial::run(self, control),
            (_, strategy) if strategy.is_lockstep() => sync::run(self, control),
            _ => locked::run(self, control),
        }?;
        if let Some(cause) = measured.failure.take() {
            return Err(cause);
        }
        if plan.keeps_record && measured.events.is_none() {
            let rounds = measured.trace.last().map_or(0, |point| point.updates);
            measured.events = Some(Events::in_lockstep(plan.workers, rounds));
        }
        Ok(measured)
    }
}
