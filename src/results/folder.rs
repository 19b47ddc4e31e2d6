//! A study's results on disk. Every file is complete or absent, so any run can be resumed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::{fs, io};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::lock::Lock;
pub(crate) use super::shelf::Filed;
use super::shelf::{self, Survey};
use super::{RankBy, StudyKind, Surface};
use crate::core::metrics::Warning;
use crate::run::train::{Outcome, REVISION, Tuning};
use crate::support::error::{Error, Result};
use crate::support::files::{read_stored, write_stored};
use crate::support::machine::Machine;

pub(crate) const FORMAT: u32 = 1;
pub(crate) const MANIFEST: &str = "study.json";
pub(crate) const SHELVES: [&str; 4] =
    [StoredRun::SHELF, Tuned::SHELF, Timing::SHELF, Surface::SHELF];
pub(crate) const FIGURES: &str = "figures";

/// `study.json`. It is the same for every part of a study, so that their folders merge by copying.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    pub kind: StudyKind,
    pub question: Option<String>,
    pub command: String,
    pub notes: Vec<String>,
    #[serde(default)]
    pub rank_by: RankBy,
    /// The name and recipe of each of the user's own figures.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub figures: Vec<(String, serde_json::Value)>,
    /// The study as the keys of an experiment file, unless it needs the user's own code or arrays.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub experiment: Option<serde_json::Value>,
    /// The fewest runs that each place has once it is finished.
    #[serde(default)]
    pub(crate) planned: Vec<usize>,
    pub(crate) id: String,
    /// The ids of other studies that have used this folder.
    pub(crate) earlier: Vec<String>,
}

impl Manifest {
    /// A note, if `runs` lacks some that were planned.
    fn shortfall(&self, runs: &[StoredRun]) -> Option<String> {
        let mut missing = self.planned.clone();
        let tags = runs.iter().flat_map(|run| &run.study);
        for tag in tags.filter(|tag| !self.earlier.contains(&tag.id)) {
            if let Some(runs) = missing.get_mut(tag.place) {
                *runs = runs.saturating_sub(1);
            }
        }
        let sum = |counts: &[usize]| counts.iter().copied().fold(0, usize::saturating_add);
        let (missing, planned) = (sum(&missing), sum(&self.planned));
        (missing > 0).then(|| {
            format!("Incomplete: the folder lacks {missing} of {planned} runs. Repeat the command, or copy in the other parts.")
        })
    }
}

/// `runs/*.json`: what `train --json` prints, with its place in a study if it has one.
#[derive(Serialize, Deserialize)]
#[serde(try_from = "Outcome")]
pub(crate) struct StoredRun {
    #[serde(flatten)]
    pub outcome: Outcome,
    pub study: Option<Tag>,
}

impl TryFrom<Outcome> for StoredRun {
    type Error = serde_json::Error;

    fn try_from(mut outcome: Outcome) -> Result<Self, Self::Error> {
        Ok(Self { study: outcome.study.take().map(Tag::deserialize).transpose()?, outcome })
    }
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tag {
    /// Of the latest study to use this run.
    pub id: String,
    /// The key that it shares with its repeats.
    pub cell: String,
    pub place: usize,
    pub title: Option<String>,
    pub curvature: Option<f64>,
    /// Of the user's own code, if it ran any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

/// `tuning/*.json`
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Tuned {
    pub format: u32,
    pub lr: f64,
    pub tuning: Tuning,
    pub warnings: Vec<Warning>,
}

/// `timing/*.json`: an untraced run that was long enough to time.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Timing {
    pub(crate) format: u32,
    #[serde(default)]
    pub(crate) revision: u32,
    pub cell: String,
    pub machine: Machine,
    pub seconds_per_epoch: f64,
    /// The memory roof's seconds per epoch, measured straight afterwards.
    pub roof: Option<f64>,
    pub waiting: Option<f64>,
    /// The seconds per epoch of one such worker, and of as many that share nothing. The first release lacks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alone: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub independent: Option<f64>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

/// What a report is made from.
pub(crate) struct Contents {
    pub manifest: Manifest,
    /// Never empty.
    pub runs: Vec<StoredRun>,
    pub timings: Vec<Timing>,
    /// Of the objectives that have two parameters.
    pub surfaces: Vec<Surface>,
    pub notes: Vec<String>,
}

impl Filed for StoredRun {
    const SHELF: &str = "runs";

    fn revision(&self) -> u32 {
        self.outcome.revision
    }

    fn cell(&self) -> Option<&str> {
        self.study.as_ref().map(|tag| tag.cell.as_str())
    }

    fn defect(&self) -> Option<&'static str> {
        self.outcome.trace.is_empty().then_some("its trace is empty")
    }

    /// A study runs each seed of a cell once on a machine. Results of `train` may share a seed, and
    /// then differ in their times.
    fn identities(&self) -> Vec<String> {
        let Outcome { config, machine, simulated, end, overheads, data, .. } = &self.outcome;
        let content = digest(&(config, machine, end, overheads, data));
        let (seed, machine) = (config.get("seed"), (!simulated).then_some(machine));
        let repeat = self.cell().map(|cell| format!("{cell} {seed:?} {machine:?}"));
        repeat.into_iter().chain([content]).collect()
    }
}

impl Filed for Tuned {
    const SHELF: &str = "tuning";

    fn revision(&self) -> u32 {
        self.tuning.revision
    }
}

impl Filed for Timing {
    const SHELF: &str = "timing";

    fn revision(&self) -> u32 {
        self.revision
    }

    fn cell(&self) -> Option<&str> {
        Some(&self.cell)
    }

    fn identities(&self) -> Vec<String> {
        vec![digest(self)]
    }
}

pub(crate) fn digest(value: &impl Serialize) -> String {
    format!("{:032x}", xxh3_128(&serde_json::to_vec(value).expect("plain data serializes")))
}

pub(crate) struct Folder {
    pub(crate) path: PathBuf,
    /// Held from when a study opens the folder.
    lock: OnceLock<Lock>,
}

/// What stands in the place of `study.json`.
enum Description {
    Missing,
    Damaged(Error),
    Sound(Box<Manifest>),
}

impl Folder {
    pub fn at(path: &Path) -> Self {
        Self { path: path.to_owned(), lock: OnceLock::new() }
    }

    /// A sentence for each file that a study here will not use.
    pub(crate) fn faults(&self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        if let Description::Damaged(cause) = self.description()? {
            notes.push(format!("Ignored {cause}."));
        }
        notes.extend(self.survey::<StoredRun>().without_copies().notes);
        notes.extend(self.survey::<Tuned>().notes);
        notes.extend(self.survey::<Timing>().without_copies().notes);
        Ok(notes)
    }

    /// Makes the folder this study's. Results already there are kept.
    pub(crate) fn open(&self, mut manifest: Manifest) -> Result<()> {
        let lock = Lock::take(&self.path, ".study.lock", &manifest.id)?;
        self.lock.get_or_init(|| lock);
        manifest.earlier = match self.description()? {
            Description::Missing => Vec::new(),
            Description::Sound(previous) => [previous.earlier, vec![previous.id]].concat(),
            Description::Damaged(_) => {
                set_aside(&self.path.join(MANIFEST))?;
                // The results themselves say which studies made them.
                let runs = self.survey::<StoredRun>().sound.into_iter();
                let ids: BTreeSet<_> = runs.filter_map(|(_, run)| Some(run.study?.id)).collect();
                ids.into_iter().collect()
            }
        };
        manifest.earlier.retain(|id| *id != manifest.id);
        let subfolders = SHELVES.iter().chain(&[FIGURES]).map(|name| self.path.join(name));
        subfolders.filter(|path| path.is_file()).try_for_each(|path| set_aside(&path))?;
        write_stored(&self.path.join(MANIFEST), &manifest)
    }

    /// None if it is missing, damaged, or another cell's: then it is made again.
    pub(crate) fn find<T: Filed>(&self, key: &str) -> Option<T> {
        let found: T = shelf::read(&self.path::<T>(key)).ok()?;
        found.cell().is_none_or(|cell| key.starts_with(cell)).then_some(found)
    }

    pub(crate) fn save<T: Filed>(&self, key: &str, value: &T) -> Result<()> {
        let (shelf, path) = (self.path.join(T::SHELF), self.path::<T>(key));
        fs::create_dir_all(&shelf).map_err(Error::io(&shelf))?;
        if path.exists() && !path.is_file() {
            set_aside(&path)?;
        }
        write_stored(&path, value)
    }

    pub fn contents(&self, with_earlier: bool) -> Result<Contents> {
        fs::metadata(&self.path).map_err(Error::io(&self.path))?;
        let mut ignored = Vec::new();
        let manifest = match self.description()? {
            Description::Sound(manifest) => *manifest,
            Description::Missing => Manifest::default(),
            Description::Damaged(cause) => {
                ignored.push(format!(
                    "Ignored {cause}. All the results are compared; repeat the study's command for its own report."
                ));
                Manifest::default()
            }
        };
        let mut survey = self.survey::<StoredRun>();
        let found = survey.sound.len();
        survey.sound.retain(|(_, run)| {
            with_earlier
                || !run.study.as_ref().is_some_and(|tag| manifest.earlier.contains(&tag.id))
        });
        let left_out = found - survey.sound.len();
        let runs = survey.without_copies().into_values(&mut ignored);
        let note = format!(
            "Left out: {left_out} result(s) of earlier studies in this folder, which report --all includes."
        );
        if runs.is_empty() {
            let cause = if found == 0 { "there are no results in runs/" } else { &note };
            let cause = match ignored.first() {
                Some(first) => format!("{}. {first}", cause.trim_end_matches('.')),
                None => cause.to_owned(),
            };
            return Err(Error::data(self.path.display(), cause));
        }
        let timings = self.survey().without_copies().into_values(&mut ignored);
        let surfaces = self.survey().into_values(&mut ignored);
        let notes = manifest.shortfall(&runs).into_iter().chain((left_out > 0).then_some(note));
        let outdated = runs.iter().filter(|run| run.revision() < REVISION).count();
        let outdated = (outdated > 0).then(|| {
            format!("Outdated: {outdated} result(s) predate corrections to sgdlab. Repeat the command to make them again.")
        });
        Ok(Contents {
            notes: notes.chain(outdated).chain(ignored).collect(),
            manifest,
            runs,
            timings,
            surfaces,
        })
    }

    pub(crate) fn survey<T: Filed>(&self) -> Survey<T> {
        Survey::of(&self.path.join(T::SHELF))
    }

    #[cfg(feature = "cli")]
    pub fn manifest(&self) -> Result<Manifest> {
        read_stored(&self.path.join(MANIFEST), "study", FORMAT)
    }

    /// Fails for a study of a later sgdlab, whose results this one would take for damaged.
    fn description(&self) -> Result<Description> {
        #[derive(Deserialize)]
        struct OfAnyVersion {
            format: u32,
        }
        let path = self.path.join(MANIFEST);
        if !path.exists() {
            return Ok(Description::Missing);
        } else if !path.is_file() {
            return Ok(Description::Damaged(Error::data(path.display(), "it is not a file")));
        }
        let is_later = || {
            read_stored(&path, "study", u32::MAX).is_ok_and(|any: OfAnyVersion| any.format > FORMAT)
        };
        match read_stored(&path, "study", FORMAT) {
            Ok(manifest) => Ok(Description::Sound(manifest)),
            Err(cause) if is_later() => Err(cause),
            Err(cause) => Ok(Description::Damaged(cause)),
        }
    }

    pub(crate) fn path<T: Filed>(&self, key: &str) -> PathBuf {
        self.path.join(T::SHELF).join(format!("{key}.json"))
    }
}

/// Renames what is in a study's way to `NAME.ignored-1`, or the next free number. It may be the user's.
fn set_aside(path: &Path) -> Result<()> {
    let mut names =
        (1..u32::MAX).map(|number| path.with_added_extension(format!("ignored-{number}")));
    match fs::rename(path, names.find(|name| !name.exists()).unwrap_or_default()) {
        // Another part of the study was quicker.
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other.map_err(Error::io(path)),
    }
}
