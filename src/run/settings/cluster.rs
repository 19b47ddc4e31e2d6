//! The settings that say what runs the workers, and how their updates meet.

use super::{Config, Refusal, filled, unused};
use crate::core::cluster::{Bandwidth, Cluster, Compute, Latency, MachineModel, Speeds};
use crate::core::plan::Engine;
use crate::core::sampling::Shard;
use crate::core::strategy::{Kind, Rounds, Strategy};
use crate::support::error::{Result, refuse};
use crate::support::machine::{Pin, topology};
use crate::support::peers::Ranks;

/// Each thread has a stack, and operating systems refuse some tens of thousands.
const MOST_THREADS: usize = 4096;
const SIMULATED_WORKERS: usize = 8;
pub(super) const NEEDS_WORKERS: &str = "on a serial run: add a --strategy such as hogwild or sync";

/// `--machine` implies the simulator.
pub(super) fn engine(c: &mut Config) -> Result<Engine, Refusal> {
    let engine =
        filled(&mut c.engine, if c.machine.is_some() { Engine::Sim } else { Engine::Threads });
    if engine != Engine::Sim && c.machine.is_some() {
        return Err(Refusal::idle("machine", "outside the simulator: use --engine sim"));
    }
    Ok(engine)
}

/// Refuses what a machine file has no costs for, or gives costs for itself.
fn check_machine(c: &mut Config, machine: &MachineModel, workers: usize) -> Result<(), Refusal> {
    if c.delay.is_some() {
        refuse!("--delay needs jobs of equal length, which --machine does not give: use --workers");
    } else if workers > machine.file.cores {
        refuse!(
            "--workers {workers} is more than the {} cores of {machine}: edit its \"cores\"",
            machine.file.cores
        );
    } else if let Some(method) = c.method.as_ref().filter(|method| **method != Default::default()) {
        refuse!("--machine has costs only for plain SGD, not for --method {method}: use --compute");
    }
    if c.sample.is_some()
        || c.compress.as_ref().is_some_and(|compressor| *compressor != Default::default())
    {
        refuse!("--machine has no costs for --sample or --compress: use --compute");
    }
    let why = "beside --machine, which gives every time";
    unused(&mut c.compute, Compute::default(), "compute", why)?;
    unused(&mut c.latency, Latency::default(), "latency", why)?;
    unused(&mut c.bandwidth, Bandwidth::default(), "bandwidth", why)
}

/// Spells out `--delay`.
pub(crate) fn expand_delay(c: &mut Config) -> Result<()> {
    fn imply<T: PartialEq + std::fmt::Display>(
        setting: &mut Option<T>,
        name: &str,
        implied: T,
    ) -> Result<()> {
        if let Some(given) = setting.as_ref().filter(|given| **given != implied) {
            refuse!("--delay means --{name} {implied}, which contradicts --{name} {given}");
        }
        *setting = Some(implied);
        Ok(())
    }
    let Some(delay) = c.delay else { return Ok(()) };
    imply(&mut c.engine, "engine", Engine::Sim)?;
    imply(&mut c.strategy, "strategy", Strategy::ASYNC)?;
    imply(&mut c.workers, "workers", delay + 1)?;
    imply(&mut c.shard, "shard", Shard::Shared)?;
    if c.slow.is_some_and(|slow| slow.count > 0)
        || c.speeds.as_ref().is_some_and(|speeds| *speeds != Speeds::default())
        || c.total_batch.is_some_and(|total| total % (delay + 1) != 0)
    {
        refuse!(
            "--delay needs jobs of equal length, which --slow, --speeds or an uneven --total-batch would spoil"
        );
    }
    let compute = c.compute.filter(|compute| compute.is_fixed()).unwrap_or_default();
    imply(&mut c.compute, "compute", compute)
}

/// The strategy, with `--sample`.
pub(super) fn strategy(c: &mut Config) -> Result<Kind, Refusal> {
    match filled(&mut c.strategy, Strategy::default()).0 {
        Kind::Sync(_) if c.sample.is_some() && c.total_batch.is_some() => {
            refuse!("--total-batch is divided among all the workers, so with --sample give --batch")
        }
        Kind::Sync(rounds) => Ok(Kind::Sync(Rounds { sample: c.sample, ..rounds })),
        other => unused(&mut c.sample, 0, "sample", "without rounds: use --strategy sync")
            .map(|()| other),
    }
}

pub(super) fn workers(c: &mut Config, engine: Engine, strategy: Kind) -> Result<usize, Refusal> {
    if engine == Engine::Mpi {
        fit_to_ranks(c, strategy)?;
    }
    if strategy == Kind::Serial {
        unused(&mut c.workers, 1, "workers", NEEDS_WORKERS)?;
        c.shard = None;
        return Ok(1);
    }
    c.shard.get_or_insert_default();
    let is_real = engine == Engine::Threads;
    let simulated = c.machine.as_ref().map_or(SIMULATED_WORKERS, |machine| machine.file.cores);
    let listed = c.speeds.as_ref().and_then(Speeds::file);
    let usual = if is_real { topology().physical_cores } else { simulated };
    let workers = filled(&mut c.workers, listed.map_or(usual, |(_, speeds)| speeds));
    if let Some((path, speeds)) = listed.filter(|(_, speeds)| *speeds < workers) {
        refuse!(
            "{} has {speeds} speed(s), but there are {workers} workers: each needs a line",
            path.display()
        );
    }
    if is_real && workers > MOST_THREADS {
        refuse!(
            "--workers: {workers} is more than the limit of {MOST_THREADS} threads; try --engine sim"
        );
    }
    if let Some(total) = c.total_batch.filter(|total| *total < workers) {
        refuse!("--total-batch {total} leaves some of the {workers} workers without a row");
    }
    let in_a_round = strategy.participants(workers);
    if in_a_round > workers {
        refuse!("--sample {in_a_round} is more than the {workers} worker(s)");
    } else if let Kind::Sync(Rounds { spare, .. }) = strategy
        && spare >= in_a_round
    {
        refuse!(
            "--strategy sync:spare={spare} could never apply an update: there are only {in_a_round} workers in a round"
        );
    }
    Ok(workers)
}

fn fit_to_ranks(c: &mut Config, strategy: Kind) -> Result<(), Refusal> {
    let ranks = Ranks::join()?.0.size();
    let workers = match strategy {
        Kind::Hogwild(_) => {
            refuse!("hogwild needs shared memory, which ranks do not have: use --strategy async")
        }
        Kind::Serial if ranks > 1 => {
            refuse!("--strategy serial cannot use {ranks} ranks: add --strategy sync or async")
        }
        _ if strategy.is_lockstep() => ranks,
        _ if ranks == 1 => refuse!(
            "--strategy {}{} needs two ranks or more, since rank 0 is its server",
            Strategy(strategy),
            if c.sample.is_some() { " with --sample" } else { "" }
        ),
        _ => ranks - 1,
    };
    if let Some(given) = c.workers.replace(workers).filter(|given| *given != workers) {
        refuse!(
            "--workers {given} does not fit {ranks} rank(s), which make {workers} worker(s) under this strategy"
        );
    }
    unused(&mut c.pin, Pin::None, "pin", "under MPI, whose launcher places the ranks")
}

pub(super) fn cluster(
    c: &mut Config,
    engine: Engine,
    strategy: Kind,
    workers: usize,
) -> Result<Cluster, Refusal> {
    c.slow.take_if(|slow| slow.count == 0);
    c.speeds.take_if(|speeds| *speeds == Speeds::default());
    if strategy == Kind::Serial {
        unused(&mut c.speeds, Speeds::default(), "speeds", NEEDS_WORKERS)?;
    }
    if let Some(slow) = c.slow.filter(|slow| slow.count > workers) {
        refuse!("--slow {slow} names more than the {workers} worker(s)");
    }
    if engine == Engine::Sim {
        unused(&mut c.pin, Pin::None, "pin", "in the simulator")?;
        if let Some(machine) = c.machine.clone() {
            check_machine(c, &machine, workers)?;
            return Ok(Cluster { slow: c.slow, speeds: c.speeds.clone(), ..Cluster::default() });
        }
        c.compute.get_or_insert(Compute::default());
    } else {
        c.pin.get_or_insert_default();
    }
    if engine == Engine::Sim && strategy != Kind::Serial {
        c.latency.get_or_insert_default();
        c.bandwidth.get_or_insert_default();
    } else {
        let why = if engine == Engine::Sim {
            NEEDS_WORKERS
        } else {
            "outside the simulator: add --engine sim"
        };
        unused(&mut c.latency, Latency::default(), "latency", why)?;
        unused(&mut c.bandwidth, Bandwidth::default(), "bandwidth", why)?;
    }
    let (latency, bandwidth) = (c.latency.unwrap_or_default(), c.bandwidth.unwrap_or_default());
    Ok(Cluster { compute: c.compute, slow: c.slow, speeds: c.speeds.clone(), latency, bandwidth })
}
