//! Engines: what runs the workers, and what time is.

mod control;
mod hardware;
mod hogwild;
mod locked;
mod lockstep;
mod newton;
mod ranks;
mod roof;
mod run;
mod serial;
mod sim;
mod sync;
mod threads;
mod timer;
mod updates;

pub(crate) use crate::threads::pool_of;
use control::{Instructions, RunControl};
pub(crate) use hardware::measure_hardware;
pub(crate) use newton::newton;
pub(crate) use roof::roof;
pub(crate) use run::Run;
pub(crate) use serial::share_passes;

use crate::error::Result;
use crate::metrics::{Events, Measured, Monitor};
use crate::peers::Ranks;
use crate::plan::Engine;
use crate::strategy::Kind;

impl Run<'_> {
    pub fn execute(&self, monitor: Monitor<'_>) -> Result<Measured> {
        let (plan, control) = (self.plan, RunControl::new(self, monitor)?);
        let mut measured = match (plan.engine, plan.strategy) {
            (Engine::Sim, _) => sim::run(self, control),
            (Engine::Mpi, _) => ranks::run(self, Ranks::join()?, control),
            (_, Kind::Hogwild(sharing)) => hogwild::run(self, sharing, control),
            (_, Kind::Serial) if self.task.fast.in_place => serial::run(self, control),
            (_, strategy) if strategy.is_lockstep() => sync::run(self, control),
            _ => locked::run(self, control),
        }?;
        if plan.keeps_record && measured.events.is_none() {
            let rounds = measured.trace.last().map_or(0, |point| point.updates);
            measured.events = Some(Events::in_lockstep(plan.workers, rounds));
        }
        Ok(measured)
    }
}
