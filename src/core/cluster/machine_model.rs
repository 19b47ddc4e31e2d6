//! A machine file: what the simulator needs to predict a multicore machine. `docs/simulator.md` has the format.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::text::{counted, percent};

const FORMAT: u32 = 1;
const MOST_CORES: usize = 4096;

/// A multicore machine, and what one worker's jobs cost on it.
///
/// [`Problem::calibrate`](crate::Problem::calibrate) measures one, and
/// [`Config::machine`](crate::Config::machine) has the simulator take its times from it.
#[derive(Clone, PartialEq)]
pub struct MachineModel {
    pub(crate) file: Arc<MachineFile>,
    path: Option<PathBuf>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct MachineFile {
    format: u32,
    pub name: String,
    #[serde(default)]
    notes: Vec<String>,
    pub cores: usize,
    /// For a cache line to pass between two cores that share no group.
    pub transfer_ns: f64,
    /// Runs of consecutive cores that are closer than that, the smallest first.
    #[serde(default)]
    pub groups: Vec<CoreGroup>,
    /// How many transfers one core can wait for at once.
    pub lines_in_flight: f64,
    /// Of one core's own cache.
    pub cache_kb: f64,
    pub bandwidth_gb_per_s: f64,
    /// For a lock to pass between two cores that are `transfer_ns` apart, and for two such cores to meet.
    pub lock_ns: f64,
    pub barrier_ns: f64,
    pub work: Work,
    #[serde(default)]
    pub check: Option<PredictionCheck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CoreGroup {
    pub cores: usize,
    pub transfer_ns: f64,
}

/// What was measured of the cores, apart from any training.
pub(crate) struct Hardware {
    pub cores: usize,
    pub transfer_ns: f64,
    pub groups: Vec<CoreGroup>,
    pub lines_in_flight: f64,
    pub cache_kb: f64,
    pub lock_ns: f64,
    pub barrier_ns: f64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Work {
    pub description: String,
    pub parameters_per_row: usize,
    /// By rising batch.
    pub costs: Vec<JobCosts>,
}

/// The time of one worker's job, under each strategy.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct JobCosts {
    pub batch: usize,
    pub serial_ns: f64,
    pub hogwild_ns: f64,
    pub sync_ns: f64,
    pub async_ns: f64,
    /// The parts of that which add one gradient to a sum, and apply one to the parameters.
    pub merge_ns: f64,
    pub update_ns: f64,
}

/// How a machine file's predictions compared with real runs on the machine that was calibrated.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PredictionCheck {
    /// The workers of those runs.
    pub workers: usize,
    /// How many pairs of a strategy and a batch size were compared.
    pub cases: usize,
    /// The median error in seconds per epoch, as a share of the real figure.
    pub median_error: f64,
}

impl fmt::Display for PredictionCheck {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (error, workers) = (percent(self.median_error), counted(self.workers, "real worker"));
        write!(f, "median error {error} on {workers}")
    }
}

impl MachineModel {
    pub(crate) fn new(
        name: String,
        hardware: Hardware,
        bandwidth_gb_per_s: f64,
        work: Work,
    ) -> Self {
        let Hardware { cores, transfer_ns, groups, lines_in_flight, cache_kb, lock_ns, barrier_ns } =
            hardware;
        let file = MachineFile {
            format: FORMAT,
            name,
            notes: Vec::new(),
            cores,
            transfer_ns,
            groups,
            lines_in_flight,
            cache_kb,
            bandwidth_gb_per_s,
            lock_ns,
            barrier_ns,
            work,
            check: None,
        };
        Self { file: Arc::new(file), path: None }
    }

    /// Reads a file that [`save`](Self::save) wrote, and that may have been edited since.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file: MachineFile = files::read_stored(path, "machine file", FORMAT)?;
        file.check_values().map_err(|cause| Error::data(path.display(), cause))?;
        Ok(Self { file: Arc::new(file), path: Some(path.to_owned()) })
    }

    /// Writes it as JSON. An existing file is replaced only by a complete new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write_whole(path.as_ref(), |out| {
            serde_json::to_writer_pretty(&mut *out, &*self.file)?;
            writeln!(out)
        })
    }

    /// How its predictions compared with real runs, if they were compared.
    pub fn check(&self) -> Option<PredictionCheck> {
        self.file.check
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// A hash of its content, so that a study notices when it changes.
    pub(crate) fn identity(&self) -> String {
        let json = serde_json::to_vec(&*self.file).expect("plain data serializes");
        format!("the machine with hash {:016x}", xxhash_rust::xxh3::xxh3_64(&json))
    }
}

impl MachineFile {
    /// Worker n is on core n.
    #[inline]
    pub fn transfer_between(&self, a: usize, b: usize) -> f64 {
        let shared = self.groups.iter().find(|group| a / group.cores == b / group.cores);
        shared.map_or(self.transfer_ns, |group| group.transfer_ns)
    }

    fn check_values(&self) -> Result<(), String> {
        let within =
            |name: &str, value: f64, least: f64, most: f64| match (least..=most).contains(&value) {
                true => Ok(()),
                false => Err(format!("{name} is {value}, but must be from {least} to {most}")),
            };
        let time = |name: &str, nanos: f64| within(name, nanos, 0.01, 1e12);
        within("cores", self.cores as f64, 1.0, MOST_CORES as f64)?;
        time("transfer_ns", self.transfer_ns)?;
        time("lock_ns", self.lock_ns)?;
        time("barrier_ns", self.barrier_ns)?;
        within("lines_in_flight", self.lines_in_flight, 1.0, 1e3)?;
        within("cache_kb", self.cache_kb, 1.0, 1e7)?;
        within("bandwidth_gb_per_s", self.bandwidth_gb_per_s, 1e-3, 1e6)?;
        let mut inner = 1;
        for (number, group) in (1..).zip(&self.groups) {
            within(
                &format!("group {number}'s cores"),
                group.cores as f64,
                inner as f64 + 1.0,
                self.cores as f64,
            )?;
            time(&format!("group {number}'s transfer_ns"), group.transfer_ns)?;
            if !group.cores.is_multiple_of(inner) {
                return Err(format!(
                    "group {number} has {} cores, which groups of {inner} cannot fill",
                    group.cores
                ));
            }
            inner = group.cores;
        }
        within("parameters_per_row", self.work.parameters_per_row as f64, 1.0, 1e12)?;
        let costs = &self.work.costs;
        if costs.first().is_none_or(|first| first.batch == 0)
            || !costs.is_sorted_by(|a, b| a.batch < b.batch)
        {
            return Err("costs must have at least one entry, and batches that rise from 1 or more"
                .to_owned());
        }
        for costs in costs {
            for (name, nanos) in JobCosts::NAMES.into_iter().zip(costs.times()) {
                time(&format!("{name} at batch {}", costs.batch), nanos)?;
            }
        }
        self.check.map_or(Ok(()), |check| within("median_error", check.median_error, 0.0, 1e6))
    }
}

impl Work {
    /// Between the measured batches a job's time is linear in its rows, and beyond them proportional. So it is
    /// in the parameters that a row touches, if those differ.
    pub fn costs_at(&self, batch: usize, parameters_per_row: usize) -> JobCosts {
        let above = self.costs.partition_point(|costs| costs.batch < batch);
        let (low, high) =
            (self.costs[above.saturating_sub(1)], self.costs[above.min(self.costs.len() - 1)]);
        let (share, growth) = match high.batch - low.batch {
            0 => (0.0, batch as f64 / low.batch as f64),
            span => ((batch - low.batch) as f64 / span as f64, 1.0),
        };
        let size = growth * parameters_per_row as f64 / self.parameters_per_row as f64;
        let (low, high) = (low.times(), high.times());
        JobCosts::of(
            batch,
            std::array::from_fn(|at| size * (low[at] + share * (high[at] - low[at]))),
        )
    }
}

impl JobCosts {
    const NAMES: [&str; 6] =
        ["serial_ns", "hogwild_ns", "sync_ns", "async_ns", "merge_ns", "update_ns"];

    pub fn of(
        batch: usize,
        [serial_ns, hogwild_ns, sync_ns, async_ns, merge_ns, update_ns]: [f64; 6],
    ) -> Self {
        Self { batch, serial_ns, hogwild_ns, sync_ns, async_ns, merge_ns, update_ns }
    }

    fn times(self) -> [f64; 6] {
        [
            self.serial_ns,
            self.hogwild_ns,
            self.sync_ns,
            self.async_ns,
            self.merge_ns,
            self.update_ns,
        ]
    }
}

/// The file that it came from.
impl fmt::Display for MachineModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path().unwrap_or(Path::new("(a machine in memory)")).display().fmt(f)
    }
}

impl fmt::Debug for MachineModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "MachineModel({self})")
    }
}

/// The machine that a simulated run's seconds are a prediction for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Predicted {
    /// Its name.
    pub machine: String,
    /// Its cores.
    pub cores: usize,
    /// How far such predictions were from real runs, if that was measured.
    pub check: Option<PredictionCheck>,
    /// The seconds per epoch of one of the run's workers.
    pub alone: f64,
    /// The seconds per epoch of all of them, if they shared nothing but the memory's bandwidth.
    pub independent: f64,
}

impl Predicted {
    /// What must stand beside each of its figures.
    pub(crate) fn label(&self) -> String {
        let check = self
            .check
            .map_or("never checked against real runs".to_owned(), |check| check.to_string());
        format!("prediction; {check}")
    }
}
