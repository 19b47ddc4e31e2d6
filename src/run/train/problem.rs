//! Prepared data with its objective, ready for any number of runs.

use super::RowProblem;
use std::sync::Arc;
use std::time::Instant;

use super::lineage::{self};
use super::runner::Runner;
use super::{DataSummary, Fitted, Optimum, Overheads, Trained};
use crate::core::kernel::Kernels;
use crate::core::metrics::{Event, Observer};
use crate::core::objective::{AnyObjective, Objective, Outline};
use crate::problem::data::{Loaded, Loading, Rows, Source};
use crate::problem::given::Given;
use crate::problem::model::check_gradient;
use crate::problem::solve::OptimumSearch;
use crate::run::settings::{Checked, Config, ProblemPlan, text_of};
use crate::support::error::{Error, Result, refuse};
use crate::support::peers::{Ranks, agree};

/// Data that is loaded and prepared, with its model and its exact optimum; or else an [`Objective`].
///
/// It is made from the settings of the data and the model. Of the rest, it uses only the run's length
/// and aim, to bound the search for the optimum.
///
/// ```
/// use sgdlab::{Config, Problem};
///
/// let config = Config::new().data("synth:gaussian:rows=2000:features=10".parse()?).lr(0.01);
/// let problem = Problem::load(&config)?;
/// for rule in ["sgd", "adam"] {
///     let run = problem.train(&config.clone().rule(rule.parse()?))?;
///     assert!(run.outcome.end.gap.is_some_and(|gap| gap < 0.05));
/// }
/// # Ok::<(), sgdlab::Error>(())
/// ```
pub struct Problem {
    pub(super) plan: Arc<ProblemPlan>,
    pub(super) overheads: Overheads,
    pub(super) content: Subject,
}

pub(super) enum Subject {
    Rows(Box<RowProblem>),
    Function(Box<Given>),
}

impl Problem {
    /// Reads or generates the data that `config` names.
    pub fn load(config: &Config) -> Result<Self> {
        Self::load_observed(config, &())
    }

    /// As [`load`](Self::load), but `observer` may interrupt the preparation and the search for the
    /// optimum, which gives [`Error::Interrupted`].
    pub fn load_observed(config: &Config, observer: &dyn Observer) -> Result<Self> {
        let (began, plan) = (Instant::now(), ProblemPlan::new(config)?);
        if let Source::Objective(objective) = plan.loading.source.clone() {
            return Self::of_function(plan, objective);
        }
        let loaded = match plan.sharding.clone() {
            Some(sharding) => {
                let centres = plan.prep.resolved(false, plan.model.intercept).centres();
                plan.loading.load_rank_shard(check_same_settings(config)?, sharding, centres)?
            }
            None => plan.loading.load()?,
        };
        RowProblem::prepare(plan, loaded, began, observer)
    }

    /// Copies `rows` once, in place of `config`'s data. They may borrow their arrays.
    ///
    /// A result's `config` holds only their name, so it repeats the run only if they are given again.
    pub fn from_rows(rows: &Rows<'_>, config: &Config) -> Result<Self> {
        Self::from_rows_observed(rows, config, &())
    }

    /// As [`from_rows`](Self::from_rows), and interrupted as [`load_observed`](Self::load_observed) is.
    pub fn from_rows_observed(
        rows: &Rows<'_>,
        config: &Config,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (began, plan) = (Instant::now(), ProblemPlan::for_rows(config, rows)?);
        let loaded = plan.loading.load_rows(rows)?;
        RowProblem::prepare(plan, loaded, began, observer)
    }

    /// The distinct problems of `plans`, and each plan's place among them. Rows are read only once.
    pub(crate) fn load_each(
        plans: Vec<ProblemPlan>,
        observer: &dyn Observer,
    ) -> Result<(Vec<Self>, Vec<usize>)> {
        let mut distinct: Vec<ProblemPlan> = Vec::new();
        let mut place = |plan: ProblemPlan| {
            let is_precise = plan.optimum.is_precise;
            let place = distinct
                .iter()
                .position(|known| known.is_same_problem(&plan))
                .unwrap_or_else(|| {
                    distinct.push(plan);
                    distinct.len() - 1
                });
            distinct[place].optimum.is_precise |= is_precise;
            place
        };
        let places = plans.into_iter().map(&mut place).collect();
        let (mut problems, mut spare) = (Vec::new(), Vec::<(Loading, Loaded)>::new());
        while !distinct.is_empty() {
            let (began, mut plan) = (Instant::now(), distinct.remove(0));
            // A study ranks its cells by the gap.
            plan.optimum.epochs = None;
            if let Source::Objective(objective) = plan.loading.source.clone() {
                problems.push(Self::of_function(plan, objective)?);
                continue;
            }
            let loaded = match spare.iter().position(|(loading, _)| *loading == plan.loading) {
                Some(at) => spare.swap_remove(at).1,
                None => plan.loading.load()?,
            };
            if distinct.iter().any(|later| later.loading == plan.loading) {
                spare.push((plan.loading.clone(), loaded.try_clone()?));
            }
            problems.push(RowProblem::prepare(plan, loaded, began, observer)?);
        }
        Ok((problems, places))
    }

    fn of_function(plan: ProblemPlan, objective: AnyObjective) -> Result<Self> {
        let given =
            Given::new(objective, plan.penalty, plan.optimum.search != OptimumSearch::None)?;
        Ok(Self {
            plan: Arc::new(plan),
            overheads: Overheads::default(),
            content: Subject::Function(Box::new(given)),
        })
    }

    /// Checks a run's settings. An objective's name changes their defaults, so it is filled in.
    pub(super) fn checked(&self, config: &Config) -> Result<Checked> {
        match &self.content {
            Subject::Function(given) => {
                Checked::new(&config.clone().data(given.inner.clone().into()))
            }
            Subject::Rows(_) => Checked::new(config),
        }
    }

    /// Makes one run. Settings of the data and the model must be unset, or as they were loaded.
    pub fn train(&self, config: &Config) -> Result<Trained> {
        self.train_observed(config, &())
    }

    /// As [`train`](Self::train), telling `observer` of its progress.
    pub fn train_observed(&self, config: &Config, observer: &dyn Observer) -> Result<Trained> {
        self.plan.check_fits(config)?;
        let plan = self.checked(config)?;
        if plan.sharding() != self.plan.sharding {
            refuse!(
                "under MPI, --engine, --strategy, --shard and --seed decide each rank's rows: load the problem with them"
            );
        }
        let ranks = plan.sharding().map(|_| check_same_settings(config)).transpose()?;
        let runner = agree(ranks, Runner::new(self, plan))?;
        let mut earlier = runner.plan.init.path().map_or(Ok(Vec::new()), lineage::read)?;
        earlier.retain(|training| self.rows().is_some_and(|rows| *training != rows.split.training));
        let mut trained = match ranks {
            Some(ranks) => runner.among(ranks).train(&Uninterrupted(observer))?,
            None => runner.train(observer)?,
        };
        trained.model.lineage.extend(earlier);
        Ok(trained)
    }

    /// The seconds that an epoch of `config`'s workers would take if they only read their rows.
    ///
    /// No strategy can beat it. It is the median over `config`'s epochs, with the same prefetching as
    /// training, and with the rows shuffled off the clock.
    pub fn memory_roof(&self, config: &Config) -> Result<f64> {
        let plan = self.checked(config)?;
        Runner::new(self, plan)?
            .roof(config.epochs.unwrap_or(crate::run::settings::DEFAULT_EPOCHS).ceil() as usize)
    }

    /// Compares the model's gradient with finite differences of its loss, and fails with the first
    /// parameter at which they disagree. It also finds a block that [`Model::touch`](crate::Model::touch) should name.
    ///
    /// An [`Objective`]'s gradients are compared with its value, in up to 30 parameters at three points.
    ///
    /// For a model it tries batches of 1, 4 and 16 training rows, at random points near the model's start. Each
    /// parameter that a batch touches costs two or more losses, so check a large model at a small size.
    pub fn check_gradient(&self) -> Result<()> {
        let rows = match &self.content {
            Subject::Function(given) => return given.check_gradient(),
            Subject::Rows(rows) => rows,
        };
        let data = &rows.loaded.train;
        if data.rank_shard().is_some() {
            refuse!(
                "the gradient is checked in one process: load the problem without --engine mpi"
            );
        }
        let fixed = if rows.setup.intercept { 0..0 } else { rows.model().intercepts() };
        check_gradient(rows.model(), data, fixed, 0)
            .map_err(|fault| Error::usage(format!("--model {}: {fault}", self.plan.model.kind)))
    }

    /// What was read. An objective has its parameters as features, and the rows of an epoch.
    pub fn data(&self) -> DataSummary {
        let given = match &self.content {
            Subject::Rows(rows) => return rows.data(),
            Subject::Function(given) => given,
        };
        let (rows, features, name) =
            (given.outline().rows, given.parameters(), given.inner.to_string());
        DataSummary {
            rows,
            features,
            test_rows: 0,
            validation_rows: 0,
            label: String::new(),
            prep: "none".to_owned(),
            sparse: false,
            synthetic: given.inner.is_built_in,
            fingerprint: format!(
                "{:032x}",
                xxhash_rust::xxh3::xxh3_128(format!("{name} {rows} {features}").as_bytes())
            ),
        }
    }

    /// The exact optimum, if it is known.
    pub fn optimum(&self) -> Option<Optimum> {
        let objective = self.objective(Kernels::best());
        let (Outline { optimum, baseline, .. }, gradient_norm) =
            (objective.outline(), self.rows().and_then(|rows| rows.known.gradient_norm));
        optimum.map(|objective| Optimum { objective, baseline, gradient_norm })
    }

    /// The Hessian's largest eigenvalue, if it is known to be the same everywhere.
    pub(crate) fn largest_curvature(&self) -> Option<f64> {
        self.rows()?.largest_curvature()
    }

    /// The settings of its data and its model, as its results record them.
    pub(crate) fn settings(&self) -> &serde_json::Map<String, serde_json::Value> {
        &self.plan.record
    }

    pub(super) fn rows(&self) -> Option<&RowProblem> {
        if let Subject::Rows(rows) = &self.content { Some(rows) } else { None }
    }

    pub(crate) fn objective(&self, kernels: Kernels) -> Box<dyn Objective + '_> {
        match &self.content {
            Subject::Rows(rows) => Box::new(rows.objective(kernels)),
            Subject::Function(given) => given.clone(),
        }
    }

    pub(super) fn fitted(&self, w: &[f32]) -> Fitted {
        match &self.content {
            Subject::Rows(rows) => rows.fitted(w),
            Subject::Function(given) => Fitted::of_objective(&w[..given.parameters()]),
        }
    }
}

/// Ranks must take the same path, so none may stop by itself. Their launcher interrupts them all.
struct Uninterrupted<'a>(&'a dyn Observer);

impl Observer for Uninterrupted<'_> {
    fn on(&self, event: Event<'_>) {
        self.0.on(event);
    }
}

/// Paths may differ between machines, so the data is compared by its content instead.
fn check_same_settings(config: &Config) -> Result<Ranks> {
    let (ranks, mut record) = (Ranks::join()?, ProblemPlan::new(config)?.record);
    let plan = Checked::new(config)?;
    record.extend(plan.run_record());
    record.insert("tune-for".to_owned(), plan.tune_for.to_string().into());
    record.insert("record".to_owned(), plan.keeps_record.into());
    ranks.check_same("sgdlab's version", env!("CARGO_PKG_VERSION"))?;
    let names = Config::SETTINGS.iter().map(|setting| setting.name).chain(["record"]);
    for name in names.filter(|name| !matches!(*name, "data" | "test" | "validation")) {
        ranks.check_same(
            &format!("--{name}"),
            &record.get(name).map_or("none".to_owned(), text_of),
        )?;
    }
    Ok(ranks)
}
