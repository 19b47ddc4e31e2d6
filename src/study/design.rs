//! The cells of each kind of study, with its defaults.

use super::grid::{Axes, CellPlan, CellSet, Choices};
use super::registry::Registry;
use super::{DEFAULT_REPEATS, Preview, RankBy, Study, StudyKind};
use crate::core::cluster::MachineModel;
use crate::core::metrics::{Measure, Warning, WarningKind};
use crate::core::schedule::Curve;
use crate::core::step::Merge;
use crate::core::strategy::Kind;
use crate::run::settings::{Checked, Config, TuneFor};
use crate::run::train::Problem;
use crate::support::error::{Result, refuse};
use crate::support::groups::grouped;
use crate::support::machine::topology;

/// Serial batch sizes, of which the best is a scaling study's baseline.
const BASELINE_BATCHES: &str = "1,8,32,128";
const SIMULATED_WORKERS: &str = "1,4,16,64,256,1024";
/// Many workers need more epochs than a single run's default, and a budget that runs out says nothing of their speed.
const SCALING_EPOCHS: f64 = 160.0;
/// Little shows below 32.
const DELAYS: &str = "0,4,16,32,64,128,256";

pub(super) struct Design {
    /// Cells that run together. In a staleness study a group is one map's delays; elsewhere it is one cell.
    pub groups: Vec<Vec<CellPlan>>,
    part: (usize, usize),
    /// Whether the cells lack step sizes, which a sweep will supply.
    pub sweeps: bool,
    runs_to_target: bool,
    pub repeats: usize,
    pub notes: Vec<Warning>,
    /// The same for every part.
    pub identity: String,
}

impl Design {
    pub fn of(study: &Study) -> Result<Self> {
        let mut entries: Vec<(Option<&String>, Axes)> = study
            .named
            .iter()
            .map(|(title, own)| (Some(title), study.axes.overridden_by(own)))
            .collect();
        if entries.is_empty() {
            entries.push((None, study.axes.clone()));
        }
        for (_, axes) in &mut entries {
            if let RankBy::Measure(name) = &study.rank_by
                && name.parse::<Measure>().is_ok()
            {
                axes.add_to_list("measure", name);
            }
            axes.list_own_data(&study.registry.names("data"));
        }
        if entries.iter().any(|(_, axes)| {
            axes.get("engine").is_some_and(|engines| engines.iter().any(|engine| engine == "mpi"))
        }) {
            refuse!(
                "a study cannot start MPI jobs: save each train --engine mpi --json in a folder's runs/, then use report"
            );
        }
        let (mut grid, registry) = (CellSet::default(), &study.registry);
        for (title, axes) in &entries {
            let combinations = match study.kind {
                StudyKind::Compare => compare(axes.clone(), title.is_some())?,
                StudyKind::Scale => scale(axes.clone(), registry)?,
                StudyKind::Staleness => staleness(axes.clone(), registry)?,
            };
            combinations.into_iter().try_for_each(|choices| grid.add(*title, choices, registry))?;
        }
        let (mut cells, skipped) =
            grid.finish(|name| entries.iter().any(|(_, axes)| axes.get(name).is_some()))?;
        if study.rank_by != RankBy::Target {
            if study.kind != StudyKind::Compare {
                refuse!(
                    "--rank-by {} is for compare, since {} measures the time to the target",
                    study.rank_by,
                    study.kind
                );
            }
            for cell in cells
                .iter_mut()
                .filter(|cell| cell.choices.iter().all(|(name, _)| name != "tune-for"))
            {
                cell.config.tune_for = cell
                    .config
                    .tune_for
                    .as_ref()
                    .map(|_| study.rank_by.to_string().parse())
                    .transpose()?;
                cell.config.check()?;
            }
        }
        if study.kind != StudyKind::Compare
            && cells.iter().any(|cell| {
                cell.config.replay.is_some()
                    || cell.config.rule.as_ref().is_some_and(|rule| rule.is_newton())
            })
        {
            refuse!(
                "{} varies the workers, which --replay and --rule newton do not allow",
                study.kind
            );
        }
        let skipped = skipped.into_iter().map(|note| Warning::new(WarningKind::Skipped, note));
        let notes = skipped.chain(on_buffers(&cells)).collect();
        let only_replays = cells.iter().all(|cell| cell.config.replay.is_some());
        if only_replays && ![1, DEFAULT_REPEATS].contains(&study.repeats) {
            refuse!("--repeats has no effect under --replay, whose record fixes the seed");
        }
        let repeats = if only_replays { 1 } else { study.repeats };
        let identities: Result<Vec<String>> = cells.iter().map(CellPlan::identity).collect();
        let runs_to_target = study.kind == StudyKind::Scale && cells.iter().any(is_open_ended);
        let until = if runs_to_target { " to the target" } else { "" };
        let identity = format!("{} {repeats} {}{until}", study.kind, identities?.join(" "));
        let sweeps = study.kind == StudyKind::Staleness;
        let groups = grouped(cells, |group, cell| {
            sweeps && apart_from_delay(&group[0]) == apart_from_delay(cell)
        });
        Ok(Self { groups, part: study.part, sweeps, runs_to_target, repeats, notes, identity })
    }

    /// Whether the group at `place` falls to this part of the study.
    pub fn owns(&self, place: usize) -> bool {
        place % self.part.1 == self.part.0
    }

    /// `cell` as it runs. Given no budget, a scaling study's goes on to the target, if `problem` has one.
    pub fn budgeted(&self, cell: &CellPlan, problem: &Problem) -> CellPlan {
        let mut cell = cell.clone();
        let has_gap = cell.config.target.is_some()
            || problem.optimum().is_some_and(|optimum| optimum.baseline.is_some());
        if self.runs_to_target && has_gap && is_open_ended(&cell) {
            cell.config = cell.config.epochs(SCALING_EPOCHS).stop_at_target(true);
        }
        cell
    }

    pub fn preview(&self) -> Preview {
        let is_swept = |cell: &CellPlan| self.sweeps && cell.config.tune_for.is_some();
        let line = |cell: &CellPlan| {
            cell.flags() + if is_swept(cell) { " (on a grid of step sizes)" } else { "" }
        };
        let own = self.groups.iter().enumerate().filter(|(place, _)| self.owns(*place));
        Preview {
            cells: own.flat_map(|(_, cells)| cells).map(line).collect(),
            repeats: self.repeats,
            notes: self.notes.iter().map(Warning::to_string).collect(),
        }
    }
}

/// Whether nothing that the user gave depends on the run's length.
fn is_open_ended(cell: &CellPlan) -> bool {
    let c = &cell.config;
    c.epochs.or(c.max_seconds).is_none()
        && c.updates.is_none()
        && c.stop_at_target != Some(false)
        && c.tune_for.as_ref().is_none_or(|aim| *aim == TuneFor::Target)
        && c.schedule.as_ref().is_none_or(|schedule| schedule.curve != Curve::Cosine)
}

/// A warning, if the cells average differences both without a buffer and with one.
fn on_buffers(cells: &[CellPlan]) -> Option<Warning> {
    let buffer = |cell: &CellPlan| {
        let plan = Checked::new(&cell.config).ok()?;
        let Kind::Async { buffer, .. } = plan.strategy else { return None };
        (plan.method.local.as_ref()?.merge == Merge::Mean && plan.workers > 1).then_some(buffer)
    };
    let buffers: Vec<usize> = cells.iter().filter_map(buffer).collect();
    let message = "With --local-steps on M workers, each difference counts 1/M under async (buffer=1), but \
                   1/K under buffer=K, so a sweep over K jumps at 1. Under --merge sum each counts whole at every K.";
    (buffers.contains(&1) && buffers.iter().any(|buffer| *buffer > 1))
        .then(|| Warning::new(WarningKind::Substitution, message))
}

fn apart_from_delay(cell: &CellPlan) -> (&Option<String>, Config) {
    (&cell.title, Config { delay: None, workers: None, ..cell.config.clone() })
}

fn compare(mut axes: Axes, is_named: bool) -> Result<Vec<Choices>> {
    let is_open = !axes.has_lists() || axes.get("workers").is_some();
    if is_open && !is_named && axes.get("delay").is_none() && axes.get("replay").is_none() {
        let has_cluster = axes.get("cluster").or(axes.get("availability")).is_some();
        axes.set_default(
            "strategy",
            if has_cluster { "sync,async" } else { "serial,hogwild,sync" },
        );
    }
    axes.combinations()
}

fn scale(mut axes: Axes, registry: &Registry) -> Result<Vec<Choices>> {
    if axes.get("delay").is_some() {
        refuse!("scale varies --workers, which --delay would fix: try sgdlab staleness");
    }
    if axes.get("strategy").is_some_and(|strategies| strategies == ["serial"]) {
        refuse!("scale always runs serial as its baseline: give a --strategy that has workers");
    }
    let machine = axes.get("machine").map(|path| MachineModel::load(&path[0])).transpose()?;
    let is_free = machine.is_none() && axes.get("engine").is_some_and(|engines| engines == ["sim"]);
    let cores = machine.as_ref().map_or(topology().physical_cores, |machine| machine.file.cores);
    let doublings = std::iter::successors(Some(1), |workers| {
        (*workers < cores).then(|| cores.min(2 * workers))
    });
    let on_cores = doublings.map(|workers| workers.to_string()).collect::<Vec<_>>().join(",");
    axes.set_default("workers", if is_free { SIMULATED_WORKERS } else { &on_cores });
    axes.set_default(
        "strategy",
        match machine {
            _ if is_free => "async,sync",
            Some(_) => "hogwild,sync,async",
            None => "hogwild,sync",
        },
    );

    // The baseline shares nothing with the parallel runs that could hold it back.
    let mut serial = axes.clone();
    let given = ["batch", "total-batch"].iter().flat_map(|name| axes.get(name).unwrap_or_default());
    serial.set(
        "batch",
        &given.fold(BASELINE_BATCHES.to_owned(), |list, batch| format!("{list},{batch}")),
    );
    serial.set("strategy", "serial");
    if let Some(methods) = axes.get("method") {
        serial.set("method", &format!("plain,{}", methods.join(",")));
    }
    for name in [
        "workers",
        "total-batch",
        "slow",
        "shard",
        "local-steps",
        "merge",
        "outer-rule",
        "outer-lr",
        "compensate",
        "topology",
        "sample",
        "speeds",
        "cluster",
        "availability",
        "compress",
        "feedback",
        "latency",
        "bandwidth",
    ] {
        // The column that makes the shards must stay out of the baseline's features.
        if name != "shard" || !axes.get(name).is_some_and(|shards| shards[0].starts_with("column="))
        {
            serial.remove(name);
        }
    }
    let mut baselines = serial.combinations()?;
    let mut seen = std::collections::HashSet::new();
    baselines.retain(|choices| seen.insert(choices.clone()));
    // Nobody asked for a serial run of a method that needs workers, so leaving it out needs no note.
    baselines.retain(|choices| {
        choices.iter().all(|(name, value)| name != "method" || value == "plain")
            || CellPlan::new(None, choices.clone(), registry, |_, _| ()).is_ok()
    });
    Ok([baselines, axes.combinations()?].concat())
}

fn staleness(mut axes: Axes, registry: &Registry) -> Result<Vec<Choices>> {
    if axes.get("workers").is_some() && axes.get("delay").is_none() {
        refuse!("staleness takes --delay in place of --workers: a delay of N is N + 1 workers");
    }
    axes.set_default("delay", DELAYS);
    axes.set_default("compute", "fixed,exp");
    let mut combinations = axes.combinations()?;
    for choices in &mut combinations {
        let mut config = registry.config(choices)?;
        let (Some(delay), Some(compute)) = (&config.delay, config.compute.take()) else { continue };
        let Some(delay) = delay.fixed() else {
            refuse!("staleness maps fixed delays: give a file of them to compare")
        };
        if !compute.is_fixed() {
            // What contradicts a fixed delay contradicts a mean one too.
            crate::run::settings::expand_delay(&mut config)?;
            choices.retain(|(name, _)| name != "delay");
            let workers = (delay + 1).to_string();
            let implied = [
                ("strategy", "async"),
                ("workers", &workers),
                ("shard", "shared"),
                ("engine", "sim"),
            ];
            choices.extend(implied.map(|(name, value)| (name.to_owned(), value.to_owned())));
        }
    }
    Ok(combinations)
}
