//! Studies: grids of runs over several seeds, with their results on disk.

mod design;
mod execute;
mod executor;
mod experiment;
mod grid;
mod outputs;
mod registry;
mod surfaces;
mod sweep;
mod tuning;
mod winner;

use std::fs;
use std::path::{Path, PathBuf};

use self::design::Design;
use self::grid::Axes;
use self::registry::{Entry, Registry};
use crate::core::compress::Compressor;
use crate::core::method::AnyMethod;
use crate::core::metrics::{Event, Measure, Observer, Warning, WarningKind};
use crate::core::objective::AnyObjective;
use crate::core::rule::AnyRule;
use crate::problem::data::Rows;
use crate::problem::model::AnyModel;
use crate::report::{Plot, Report};
use crate::results::lock::Lock;
use crate::results::{Folder, RankBy, StudyKind, folder};
use crate::support::error::{Result, refuse};
use crate::support::files::Files;

const DEFAULT_REPEATS: usize = 5;
const MOST_REPEATS: usize = 10_000;

/// A grid of runs. Settings are given as on the command line, where commas make a list.
///
/// ```
/// use sgdlab::{Study, StudyKind};
///
/// let folder = tempfile::tempdir()?;
/// let study = Study::new(StudyKind::Compare)
///     .set("data", "synth:gaussian:rows=500:features=5")?
///     .set("rule", "sgd,adam")?;
/// for cell in study.execute(&folder, &())?.cells() {
///     println!("{}: {} epochs", cell.name, cell.epochs_to_target.median);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Study {
    kind: StudyKind,
    axes: Axes,
    named: Vec<(String, Axes)>,
    registry: Registry,
    repeats: usize,
    /// This part's number from zero, and how many there are.
    part: (usize, usize),
    question: Option<String>,
    command: String,
    experiment_file: Option<PathBuf>,
    rank_by: RankBy,
    figures: Vec<(String, Plot)>,
}

/// What a study would run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preview {
    /// Each cell of this part, as flags.
    pub cells: Vec<String>,
    /// The runs of each.
    pub repeats: usize,
    /// Combinations that were skipped, and why.
    pub notes: Vec<String>,
}

impl Study {
    /// Every setting at its default, with five repeats.
    pub fn new(kind: StudyKind) -> Self {
        let (axes, named, registry, question, command, experiment_file) = Default::default();
        let (repeats, part) = (DEFAULT_REPEATS, (0, 1));
        Self {
            kind,
            axes,
            named,
            registry,
            repeats,
            part,
            question,
            command,
            experiment_file,
            rank_by: RankBy::Target,
            figures: Vec::new(),
        }
    }

    /// For the command line, whose errors must not suggest registering a name.
    #[cfg(feature = "cli")]
    pub(crate) fn built_in_only(kind: StudyKind) -> Self {
        let mut study = Self::new(kind);
        study.registry.is_closed = true;
        study
    }

    /// Lets later settings name your own rule, as `rule` or `outer-rule`, beside the built-in ones.
    ///
    /// It fails if the name is built in, is already taken, or has a comma.
    pub fn with_rule(self, rule: AnyRule) -> Result<Self> {
        self.with(Entry::Rule(rule))
    }

    /// As [`with_rule`](Self::with_rule), for `model`.
    pub fn with_model(self, model: AnyModel) -> Result<Self> {
        self.with(Entry::Model(model))
    }

    /// As [`with_rule`](Self::with_rule), for `method`.
    pub fn with_method(self, method: AnyMethod) -> Result<Self> {
        self.with(Entry::Method(method))
    }

    /// As [`with_rule`](Self::with_rule), for `data`, under [`Rows::name`].
    ///
    /// `data` can list such names. If it is not set, the study runs on each of them.
    pub fn with_data(self, rows: Rows<'static>) -> Result<Self> {
        self.with(Entry::Data(rows))
    }

    /// As [`with_data`](Self::with_data), for an objective.
    pub fn with_objective(self, objective: AnyObjective) -> Result<Self> {
        self.with(Entry::Objective(objective))
    }

    /// As [`with_rule`](Self::with_rule), for `measure`.
    pub fn with_measure(self, measure: Measure) -> Result<Self> {
        self.with(Entry::Measure(measure))
    }

    /// As [`with_rule`](Self::with_rule), for `compute`, where it is spelt `<name>`.
    pub fn with_compute(self, compute: crate::core::cluster::Compute) -> Result<Self> {
        self.with(Entry::Compute(compute))
    }

    /// As [`with_rule`](Self::with_rule), for `compress`.
    pub fn with_compressor(self, compressor: Compressor) -> Result<Self> {
        self.with(Entry::Compressor(compressor))
    }

    fn with(mut self, entry: Entry) -> Result<Self> {
        self.registry.add(entry)?;
        Ok(self)
    }

    /// The version of your own code. Their stored runs are reused only under the
    /// same version, so change it whenever their code changes. Other runs are reused under any.
    ///
    /// The default is a hash of the running program's file, so any rebuild that changes the program
    /// makes those runs again. It cannot see code that the program loads, such as a script.
    #[must_use]
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.registry.version = Some(version.into());
        self
    }

    /// Gives a setting its values, replacing any earlier ones.
    pub fn set(mut self, name: &str, values: &str) -> Result<Self> {
        self.axes.read(name, values, &self.registry)?;
        Ok(self)
    }

    /// Adds a run with a title, whose settings override the study's. Such runs replace the full grid.
    pub fn add_run<'a>(
        mut self,
        title: &str,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self> {
        let mut axes = Axes::default();
        settings
            .into_iter()
            .try_for_each(|(name, values)| axes.read(name, values, &self.registry))?;
        self.named.push((title.to_owned(), axes));
        Ok(self)
    }

    /// Runs each cell on this many seeds, counting up from the `seed` setting.
    pub fn repeats(self, repeats: usize) -> Result<Self> {
        if !(1..=MOST_REPEATS).contains(&repeats) {
            refuse!("--repeats: {repeats} is not from 1 to {MOST_REPEATS}");
        }
        Ok(Self { repeats, ..self })
    }

    /// Runs only part `number` of `parts`, counting from 1. The parts' folders can be copied together.
    pub fn part(self, number: usize, parts: usize) -> Result<Self> {
        if !(1..=parts).contains(&number) {
            refuse!("--part: there is no part {number} of {parts}; parts count from 1");
        }
        Ok(Self { part: (number - 1, parts), ..self })
    }

    /// What to rank the cells by. Under [`RankBy::Validation`], step sizes are tuned for that too.
    #[must_use]
    pub fn rank_by(self, rank_by: RankBy) -> Self {
        Self { rank_by, ..self }
    }

    /// Adds a figure to the report, as `figures/NAME`. The name ends in `.svg`, `.pdf` or `.png`.
    pub fn figure(mut self, name: &str, plot: Plot) -> Result<Self> {
        crate::report::check_figure_name(name)?;
        if self.figures.iter().any(|(own, _)| own == name) {
            refuse!("two figures are called {name}");
        }
        self.figures.push((name.to_owned(), plot));
        Ok(self)
    }

    /// The question, for the head of the report.
    #[must_use]
    pub fn question(self, question: impl Into<String>) -> Self {
        Self { question: Some(question.into()), ..self }
    }

    /// How to repeat the study, for the foot of the report. The default is `sgdlab run FOLDER`, unless it has
    /// your own code or rows.
    #[must_use]
    pub fn command(self, command: impl Into<String>) -> Self {
        Self { command: command.into(), ..self }
    }

    #[cfg(feature = "cli")]
    pub(crate) fn default_command(self, command: String) -> Self {
        if self.command.is_empty() { self.command(command) } else { self }
    }

    /// The file that describes the study, so that no result is written over it.
    #[cfg(feature = "cli")]
    pub(crate) fn experiment_file(self, path: impl Into<PathBuf>) -> Self {
        Self { experiment_file: Some(path.into()), ..self }
    }

    fn inputs(&self, design: &Design) -> Result<Files> {
        design
            .groups
            .iter()
            .flatten()
            .try_fold(Files::default(), |files, cell| files.with_inputs_of(&cell.config))
    }

    /// Checks the grid and lists it, without loading any data.
    pub fn preview(&self) -> Result<Preview> {
        Ok(Design::of(self)?.preview())
    }

    /// Makes the runs that `folder` lacks, saving each as it ends. Then it writes the report there, and returns it.
    ///
    /// If `observer` interrupts it, the report covers the runs so far, and the same call does the rest. With
    /// no run at all, it fails.
    ///
    /// It fails at once if a different study is running in `folder`, or if the study or its report
    /// would overwrite one of its own inputs, or a file that sgdlab did not write. Parts of one study may share a folder.
    pub fn execute(&self, folder: impl AsRef<Path>, observer: &dyn Observer) -> Result<Report> {
        self.make_runs(folder.as_ref(), observer)?;
        let report = Report::load(folder)?;
        for note in report.write_noting()? {
            observer.on(Event::Warning(&Warning::new(WarningKind::Skipped, note)));
        }
        Ok(report)
    }

    /// Returns how many it made.
    pub(crate) fn make_runs(&self, path: &Path, observer: &dyn Observer) -> Result<usize> {
        let design = Design::of(self)?;
        let mut files = self.inputs(&design)?;
        // The rows are not read yet, and each part may have its own copy of them. So sizes stand in
        // for the data here, and `Folder::open` locks again by its content.
        let size = |(_, path): &(_, PathBuf)| fs::metadata(path).ok().map(|about| about.len());
        let sizes: Vec<_> = files.inputs.iter().map(size).collect();
        let id = folder::digest(&(&design.identity, sizes));
        if let Some(file) = &self.experiment_file {
            files = files.input("the experiment file", file);
        }

        if path.is_file() {
            refuse!("--out: {} is a file, and a study needs a folder", path.display());
        }
        let is_new = |folder: &&Path| !folder.as_os_str().is_empty() && !folder.exists();
        let new_folders: Vec<&Path> = path.ancestors().take_while(is_new).collect();
        let made = Lock::take(path, ".settings.lock", &id).and_then(|_lock| {
            files.with_study_in(path).check()?;
            crate::report::check_replaceable(path)?;
            let folder = Folder::at(path);
            for fault in folder.faults()? {
                observer.on(Event::Warning(&Warning::new(WarningKind::Data, fault)));
            }
            execute::execute(self, &design, &folder, observer)
        });
        // A study that could not start leaves nothing. Only an empty folder can be removed so.
        new_folders.iter().for_each(|folder| _ = fs::remove_dir(folder));
        made
    }
}
