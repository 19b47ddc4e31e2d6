//! Prepared data with its objective, ready for any number of runs.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use serde::Deserialize;

use super::fitted::Content;
use super::lineage::{self, Split};
use super::runner::Runner;
use super::{DataSummary, Fitted, Optimum, Overheads, Trained};
use crate::core::kernel::Kernels;
use crate::core::metrics::{Event, Observer, Warning, WarningKind};
use crate::problem::data::{
    Fingerprints, Interrupt, Loaded, Loading, Prep, Rows, Source, Transform, prepare, prepare_as,
};
use crate::problem::empirical::EmpiricalRisk;
use crate::problem::model::{Model, Setup, check_gradient, sum_over_rows};
use crate::problem::solve::{Known, largest_curvature};
use crate::run::settings::{Checked, Config, ProblemPlan, text_of};
use crate::support::error::{Error, Result, refuse};
use crate::support::peers::{Ranks, agree};

/// Data that is loaded and prepared, with its model and its exact optimum.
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
    pub(super) plan: ProblemPlan,
    pub(super) loaded: Loaded,
    pub(super) split: Split,
    pub(super) transform: Transform,
    pub(super) setup: Setup,
    model: Arc<dyn Model>,
    pub(super) known: Known,
    pub(super) overheads: Overheads,
    fingerprint: String,
    curvature: OnceLock<Option<f64>>,
    block_use: OnceLock<Vec<f64>>,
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
        let loaded = match plan.sharding {
            Some(sharding) => {
                let centres = plan.prep.resolved(false, plan.model.intercept).centres();
                plan.loading.load_rank_shard(check_same_settings(config)?, sharding, centres)?
            }
            None => plan.loading.load()?,
        };
        Self::new(plan, loaded, began, observer)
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
        Self::new(plan, loaded, began, observer)
    }

    /// The distinct problems of `plans`, and each plan's place among them. Rows are read only once.
    pub(crate) fn load_each(
        plans: Vec<ProblemPlan>,
        observer: &dyn Observer,
    ) -> Result<(Vec<Self>, Vec<usize>)> {
        let mut distinct: Vec<ProblemPlan> = Vec::new();
        let mut place = |plan: ProblemPlan| {
            distinct.iter().position(|known| known.is_same_problem(&plan)).unwrap_or_else(|| {
                distinct.push(plan);
                distinct.len() - 1
            })
        };
        let places = plans.into_iter().map(&mut place).collect();
        let (mut problems, mut spare) = (Vec::new(), Vec::<(Loading, Loaded)>::new());
        while !distinct.is_empty() {
            let (began, mut plan) = (Instant::now(), distinct.remove(0));
            // A study ranks its cells by the gap.
            plan.optimum.epochs = None;
            let loaded = match spare.iter().position(|(loading, _)| *loading == plan.loading) {
                Some(at) => spare.swap_remove(at).1,
                None => plan.loading.load()?,
            };
            if distinct.iter().any(|later| later.loading == plan.loading) {
                spare.push((plan.loading.clone(), loaded.try_clone()?));
            }
            problems.push(Self::new(plan, loaded, began, observer)?);
        }
        Ok((problems, places))
    }

    fn new(
        mut plan: ProblemPlan,
        mut loaded: Loaded,
        began: Instant,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let classes = loaded.schema.classes().len();
        let place = match &plan.loading.source {
            Source::Memory(rows) => format!("{rows}, labels"),
            source => format!("{source}, {}", loaded.schema.describe_label()),
        };
        let ranks = plan.sharding.map(|_| Ranks::join()).transpose()?;
        // Ranks must take the same path, so none may stop by itself.
        let is_interrupted = || ranks.is_none() && observer.is_interrupted();
        let interrupt = Interrupt(&is_interrupted);
        agree(ranks, plan.model.check_classes(classes, loaded.train.all_rows(), place))?;
        let split = Split::of(&loaded, &plan.loading);
        let mut fingerprints = Fingerprints::of(&loaded);
        let recorded = plan.replay.as_ref().and_then(|record| {
            let (record, transform) =
                (&record.content, Transform::deserialize(&record.content.transform).ok()?);
            let is_same =
                [&fingerprints.exact, &fingerprints.rounded].contains(&&record.fingerprint);
            (is_same && transform.width_after(loaded.train.features()).is_some())
                .then_some((record, transform))
        });
        let was_sparse = loaded.train.is_sparse();
        let prep = plan.prep.resolved(was_sparse, plan.model.intercept);
        let transform = match recorded {
            Some((record, transform)) => {
                // A record that was made on the rounded rows is replayed on them.
                let rounded = record.fingerprint != fingerprints.exact;
                prepare_as(&mut loaded, &transform, rounded, interrupt)?;
                fingerprints.exact.clone_from(&record.fingerprint);
                transform
            }
            None => agree(ranks, prepare(&mut loaded, &plan.prep, plan.purpose(), interrupt))?,
        };
        if prep.centres() && !plan.model.intercept {
            loaded.notes.push(format!(
                "--prep {prep} subtracts the means, which adds an intercept in the data's own units \
                 despite --no-intercept; --prep scale adds none"
            ));
        }
        // What only `auto` does has no other name by which to repeat it.
        let is_plain = transform.applied() == prep
            && (prep.centres()
                || plan.model.reads_ratings()
                || (transform.label_offset() == 0.0 && transform.label_units.is_none()));
        if is_plain || plan.prep != Prep::Auto {
            plan.record.insert("prep".to_owned(), transform.applied().to_string().into());
        }
        if was_sparse && !plan.loading.one_hot.is_empty() {
            plan.record.insert("storage".to_owned(), "sparse".into());
        }
        let (data, kind) = (&loaded.train, &plan.model);
        let label_sum = sum_over_rows(Kernels::best(), data, |batch| {
            batch.drawn.rows.iter().map(|row| f64::from(data.label(*row as usize))).sum()
        });
        let [label_mean, label_unit] = transform
            .label_units
            .unwrap_or([label_sum / data.all_rows() as f64, 1.0])
            .map(|it| it as f32);
        let setup = Setup {
            features: data.features(),
            classes,
            sparse: data.is_sparse(),
            label_mean,
            label_unit: Some(label_unit),
            intercept: kind.intercept,
        };
        let model = kind.kind.build(&setup, kind.loss);
        agree(ranks, kind.check_fits(model.shape()))?;
        let loading = began.elapsed().as_secs_f64();
        let known = Known::solve(
            data,
            &*model,
            plan.penalty,
            kind.loss,
            kind.intercept,
            plan.optimum,
            interrupt,
        )
        .agreed(ranks);
        interrupt.check()?;
        let optimum = began.elapsed().as_secs_f64() - loading;
        let overheads = Overheads { loading, optimum, ..Overheads::default() };
        Ok(Self {
            plan,
            loaded,
            split,
            transform,
            setup,
            model,
            known,
            overheads,
            fingerprint: fingerprints.exact,
            curvature: OnceLock::new(),
            block_use: OnceLock::new(),
        })
    }

    /// Makes one run. Settings of the data and the model must be unset, or as they were loaded.
    pub fn train(&self, config: &Config) -> Result<Trained> {
        self.train_observed(config, &())
    }

    /// As [`train`](Self::train), telling `observer` of its progress.
    pub fn train_observed(&self, config: &Config, observer: &dyn Observer) -> Result<Trained> {
        self.plan.check_fits(config)?;
        let plan = Checked::new(config)?;
        if plan.sharding() != self.plan.sharding {
            refuse!(
                "under MPI, --engine, --strategy, --shard and --seed decide each rank's rows: load the problem with them"
            );
        }
        let ranks = plan.sharding().map(|_| check_same_settings(config)).transpose()?;
        let runner = agree(ranks, Runner::new(self, plan))?;
        let mut earlier = runner.plan.init.path().map_or(Ok(Vec::new()), lineage::read)?;
        earlier.retain(|training| *training != self.split.training);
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
        let plan = Checked::new(config)?;
        Runner::new(self, plan)?
            .roof(config.epochs.unwrap_or(crate::run::settings::DEFAULT_EPOCHS).ceil() as usize)
    }

    /// Compares the model's gradient with finite differences of its loss, and fails with the first
    /// parameter at which they disagree. It also finds a block that [`Model::touch`] should name.
    ///
    /// It tries batches of 1, 4 and 16 training rows, at random points near the model's start. Each
    /// parameter that a batch touches costs two or more losses, so check a large model at a small size.
    pub fn check_gradient(&self) -> Result<()> {
        let data = &self.loaded.train;
        if data.rank_shard().is_some() {
            refuse!(
                "the gradient is checked in one process: load the problem without --engine mpi"
            );
        }
        let fixed = if self.setup.intercept { 0..0 } else { self.model.intercepts() };
        check_gradient(&*self.model, data, fixed, 0)
            .map_err(|fault| Error::usage(format!("--model {}: {fault}", self.plan.model.kind)))
    }

    /// What was read.
    pub fn data(&self) -> DataSummary {
        let Loaded { train, test, validation, schema, .. } = &self.loaded;
        DataSummary {
            rows: train.all_rows(),
            features: train.features(),
            test_rows: test.as_ref().map_or(0, |test| test.all_rows()),
            validation_rows: validation.as_ref().map_or(0, |validation| validation.all_rows()),
            label: schema.describe_label(),
            prep: self.transform.applied().to_string(),
            sparse: train.is_sparse(),
            synthetic: self.plan.loading.source.is_synthetic(),
            fingerprint: self.fingerprint.clone(),
        }
    }

    /// The exact optimum, if it is known.
    pub fn optimum(&self) -> Option<Optimum> {
        self.known.optimum.map(|objective| Optimum {
            objective,
            baseline: self.known.baseline,
            gradient_norm: self.known.gradient_norm,
        })
    }

    pub(super) fn constant_objective(&self) -> f64 {
        self.known.constant
    }

    /// The Hessian's largest eigenvalue, if it is the same everywhere.
    pub(crate) fn largest_curvature(&self) -> Option<f64> {
        *self
            .curvature
            .get_or_init(|| largest_curvature(&self.loaded.train, &*self.model, self.plan.penalty))
    }

    pub(super) fn model(&self) -> &dyn Model {
        &*self.model
    }

    pub(super) fn objective(&self, kernels: Kernels) -> EmpiricalRisk<'_> {
        let Self { loaded, known, block_use, .. } = self;
        let (intercept, penalty) = (self.setup.intercept, self.plan.penalty);
        EmpiricalRisk { kernels, loaded, model: &*self.model, intercept, penalty, known, block_use }
    }

    pub(super) fn warnings(&self) -> Vec<Warning> {
        let notes = self.loaded.notes.iter().map(|note| Warning::new(WarningKind::Data, note));
        let no_gap = |why| Warning::new(WarningKind::NoGap, format!("no gap is reported: {why}"));
        notes.chain(self.known.shortfall.iter().map(no_gap)).collect()
    }

    pub(super) fn fitted(&self, w: &[f32]) -> Fitted {
        let content = match self.model.form().linear().map(|linear| linear.split(w)) {
            Some((weights, intercept)) => {
                let (weights, intercept) = self.transform.fold(weights, intercept);
                Content::Linear {
                    intercept,
                    weights,
                    unit_rows: self.transform.applied() == Prep::UnitRows,
                }
            }
            None => {
                let trained = &w[..self.model.shape().parameters()];
                let mut parameters: Vec<f64> = trained.iter().map(|w| f64::from(*w)).collect();
                self.model.fold_unit(&mut parameters, 1.0);
                let setup = Setup { label_unit: None, ..self.setup.clone() };
                Content::General { parameters, setup, transform: self.transform.clone() }
            }
        };
        Fitted::new(
            &self.plan.model.kind,
            content,
            self.loaded.schema.clone(),
            self.split.training.clone(),
        )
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
