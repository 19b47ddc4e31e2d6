//! The settings that say what runs the workers, and how their updates meet.

use super::{Config, Refusal, filled, unused};
use crate::core::cluster::{
    Availability, Bandwidth, Cluster, Compute, Delay, Latency, Link, MachineModel, Speeds,
    Topology, WorkerRow,
};
use crate::core::plan::{Engine, Plan};
use crate::core::sampling::Shard;
use crate::core::schedule::Curve;
use crate::core::strategy::{Kind, Rounds, Strategy};
use crate::support::error::{Result, refuse};
use crate::support::machine::{Pin, topology};
use crate::support::peers::Ranks;

/// Each thread has a stack, and operating systems refuse some tens of thousands.
const MOST_THREADS: usize = 4096;
const SIMULATED_WORKERS: usize = 8;
pub(super) const NEEDS_WORKERS: &str = "on a serial run: add a --strategy such as hogwild or sync";

pub(super) fn has_absences(c: &Config) -> bool {
    c.availability.is_some()
        || c.cluster.iter().flat_map(|table| table.0.iter()).any(WorkerRow::is_ever_absent)
}

/// The first setting given that only the simulator has a use for.
fn simulated_setting(c: &Config) -> Option<&'static str> {
    let needs_clock = |row: &WorkerRow| {
        *row != WorkerRow { time: row.time, rows: row.rows, ..WorkerRow::default() }
    };
    let given = [
        (c.availability.is_some(), "--availability"),
        (
            matches!(c.strategy, Some(Strategy(Kind::Sync(Rounds { timeout: Some(_), .. })))),
            "sync:timeout",
        ),
        (
            c.compute.as_ref().is_some_and(|compute| compute.own.is_some()),
            "--compute from your own code",
        ),
        (
            c.cluster.as_ref().is_some_and(|table| table.0.iter().any(needs_clock)),
            "--cluster with columns besides time and rows",
        ),
    ];
    given.into_iter().find_map(|(is_given, name)| is_given.then_some(name))
}

/// A description of the workers, or of a machine, implies the simulator.
pub(super) fn engine(c: &mut Config) -> Result<Engine, Refusal> {
    c.availability.take_if(|availability| *availability == Availability::default());
    let simulated = simulated_setting(c);
    let is_implied = c.machine.is_some() || c.cluster.is_some() || simulated.is_some();
    let engine = filled(&mut c.engine, if is_implied { Engine::Sim } else { Engine::Threads });
    let is_listed = c.cluster.is_some()
        || c.topology.as_ref().is_some_and(|own| own.listed().is_some())
        || matches!(c.shard, Some(Shard::Column(_)));
    if let Some(setting) = simulated.filter(|_| engine != Engine::Sim) {
        refuse!("{setting} needs the simulator: use --engine sim");
    } else if engine == Engine::Mpi && is_listed {
        refuse!(
            "--engine mpi takes its workers from mpirun, and not from --cluster, --shard column or a topology's file"
        );
    } else if c.machine.is_some() && (simulated.is_some() || c.cluster.is_some()) {
        refuse!(
            "--machine describes the workers itself, so it cannot take {}",
            simulated.unwrap_or("--cluster")
        );
    }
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
    } else if let Some(method) =
        c.method.as_ref().filter(|method| **method != Default::default() && !method.keeps_slopes())
    {
        refuse!(
            "--machine has costs only for plain SGD, saga and svrg, not for --method {method}: use --compute"
        );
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
    let Some(given) = &c.delay else { return Ok(()) };
    // Delays from a file need only one worker, which reads old parameters.
    let (delay, is_listed) = (given.fixed().unwrap_or(0), given.fixed().is_none());
    if c.cluster.is_some()
        || c.availability.is_some_and(|own| own != Availability::default())
        || c.sample.is_some()
    {
        refuse!(
            "--delay gives the staleness itself, so it cannot take --cluster, --availability or --sample"
        );
    } else if is_listed && c.keeps_record {
        refuse!(
            "--record is of no use with delays from a file, which repeat the run by themselves"
        );
    } else if is_listed {
        let why = "with delays from a file, which no clock decides";
        unused(&mut c.latency, Latency::default(), "latency", why).and(unused(
            &mut c.bandwidth,
            Bandwidth::default(),
            "bandwidth",
            why,
        ))?;
    }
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
    let compute = c.compute.clone().filter(Compute::is_fixed).unwrap_or_default();
    imply(&mut c.compute, "compute", compute)
}

/// The strategy, with `--sample`.
pub(super) fn strategy(c: &mut Config) -> Result<Kind, Refusal> {
    match filled(&mut c.strategy, Strategy::default()).0 {
        Kind::Sync(_) | Kind::Async { .. } if c.sample.is_some() && c.total_batch.is_some() => {
            refuse!("--total-batch is divided among all the workers, so with --sample give --batch")
        }
        Kind::Sync(rounds) => {
            Ok(Kind::Sync(Rounds { sample: c.sample, has_absences: has_absences(c), ..rounds }))
        }
        Kind::Async { buffer, max_staleness, cancels, .. } => {
            Ok(Kind::Async { buffer, max_staleness, cancels, sample: c.sample })
        }
        other => {
            unused(&mut c.sample, 0, "sample", "unless --strategy is sync or async").map(|()| other)
        }
    }
}

pub(super) fn workers(c: &mut Config, engine: Engine, strategy: Kind) -> Result<usize, Refusal> {
    if engine == Engine::Mpi {
        fit_to_ranks(c, strategy)?;
    }
    if strategy == Kind::Serial {
        unused(&mut c.workers, 1, "workers", NEEDS_WORKERS)?;
        if c.cluster.is_some() || c.availability.is_some() {
            return Err(Refusal::idle(
                if c.cluster.is_some() { "cluster" } else { "availability" },
                NEEDS_WORKERS,
            ));
        }
        c.shard = None;
        return Ok(1);
    }
    c.shard.get_or_insert_default();
    if strategy == Kind::ConflictFree {
        if c.cluster.is_some()
            || c.availability.is_some()
            || matches!(c.shard, Some(Shard::Column(_)))
        {
            refuse!(
                "--strategy conflict-free deals out one stream of rows among equal cores, so it cannot take --cluster, --availability or --shard column"
            );
        }
        c.shard = None;
    }
    let is_real = engine == Engine::Threads;
    let simulated = c.machine.as_ref().map_or(SIMULATED_WORKERS, |machine| machine.file.cores);
    let counts = [
        c.cluster.as_ref().map(|table| (table.0.len(), table.0.name().to_owned())),
        c.topology
            .as_ref()
            .and_then(Topology::listed)
            .map(|matrix| (matrix.sources.len(), matrix.name().to_owned())),
    ];
    let speeds = c.speeds.as_ref().and_then(Speeds::listed);
    let listed = counts
        .iter()
        .flatten()
        .map(|(count, _)| *count)
        .next()
        .or(speeds.map(|speeds| speeds.len()));
    let workers = match (c.workers.or(listed), &c.shard) {
        // The data will tell, and the plan is then checked again.
        (None, Some(Shard::Column(_))) => c.total_batch.unwrap_or(if is_real {
            MOST_THREADS
        } else {
            c.sample.unwrap_or(0).max(MOST_THREADS)
        }),
        (known, _) => filled(
            &mut c.workers,
            known.unwrap_or(if is_real { topology().physical_cores } else { simulated }),
        ),
    };
    if let Some((count, name)) = counts.into_iter().flatten().find(|(count, _)| *count != workers) {
        refuse!("{name} describes {count} worker(s), but the run has {workers}");
    } else if let Some(speeds) = speeds.filter(|speeds| speeds.len() < workers) {
        refuse!(
            "{} has {} speed(s), but there are {workers} workers: each needs a line",
            speeds.name(),
            speeds.len()
        );
    }
    if is_real && workers > MOST_THREADS {
        refuse!(
            "--workers: {workers} is more than the limit of {MOST_THREADS} threads; try --engine sim"
        );
    }
    if let Some(total) =
        c.total_batch.filter(|total| *total < workers && strategy != Kind::ConflictFree)
    {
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
        Kind::Hogwild(_) | Kind::RoundRobin | Kind::ConflictFree => {
            let name = if let Kind::Hogwild(_) = strategy {
                Strategy::HOGWILD
            } else {
                Strategy(strategy)
            };
            refuse!("{name} needs shared memory, which ranks do not have: use --strategy async")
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
            check_machine(c, &machine, c.workers.unwrap_or(workers))?;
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
    let cluster = Cluster {
        compute: c.compute.clone(),
        slow: c.slow,
        speeds: c.speeds.clone(),
        link: Link { latency, bandwidth },
        availability: c.availability,
        table: c.cluster.clone(),
        delays: c.delay.as_ref().and_then(Delay::listed).cloned(),
    };
    if cluster.has(|row| row.rows.is_some())
        && matches!(c.shard, Some(Shard::Shared | Shard::Column(_)))
    {
        refuse!(
            "--cluster has a column of rows, which --shard {} would ignore",
            c.shard.clone().unwrap_or_default()
        );
    } else if cluster.has(|row| row.time.is_some())
        && c.compute.as_ref().is_some_and(|compute| compute.own.is_some())
    {
        refuse!("--cluster has a column of times, and so has your own --compute: choose one");
    } else if c.compute.is_none()
        && c.speeds.as_ref().is_some_and(|speeds| speeds.may_shorten_jobs(workers))
        && (0..workers).any(|worker| cluster.row(worker).time.is_none())
    {
        refuse!(
            "--speeds has factors below 1, and a pause cannot shorten real work: add --compute, such as fixed:mean=2ms, or --engine sim"
        );
    } else if c.keeps_record
        && (cluster.has_absences()
            || matches!(strategy, Kind::Sync(Rounds { timeout: Some(_), .. })))
    {
        refuse!(
            "a record has no place for absences or timeouts, and a simulated run repeats from its settings: leave out --record"
        );
    } else if c.cluster.is_some()
        && (0..workers).all(|worker| cluster.presence(worker, 0).joins().is_none())
    {
        refuse!("nobody in --cluster is ever present: each worker leaves when it joins");
    }
    Ok(cluster)
}

/// Refuses what would upset the fixed order of `round-robin` or `conflict-free`.
pub(super) fn check_shared_memory(plan: &Plan) -> Result<()> {
    let (method, cluster) = (&plan.method, &plan.cluster);
    if plan.strategy == Kind::RoundRobin
        && (cluster.has_absences() || !method.traits.has_plain_server)
    {
        refuse!(
            "--strategy round-robin waits for each worker in turn, so it cannot take absences, or a method with a server of its own: use --strategy async"
        );
    } else if plan.conflict_free.is_none() {
        return Ok(());
    } else if !method.is_plain() || matches!(plan.curve, Curve::Armijo { .. }) {
        refuse!(
            "--strategy conflict-free needs steps that touch only their own columns: those of plain, saga or svrg, without --compress or armijo"
        );
    } else if plan.keeps_record || plan.replay.is_some() {
        refuse!(
            "--strategy conflict-free repeats to the bit from its settings, so it needs no record"
        );
    } else if cluster.slow.is_some() || (plan.engine == Engine::Threads && cluster.has_pauses()) {
        refuse!("--strategy conflict-free takes no --slow, and --compute only with --engine sim");
    }
    Ok(())
}
