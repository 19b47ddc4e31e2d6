//! The settings that define a problem: its rows and its objective.

use std::path::PathBuf;

use serde_json::{Map, Value};

use super::model::ModelPlan;
use super::run::budget_in_epochs;
use super::setting::text_of;
use super::{Checked, Config, Lr, Refusal, TuneFor, filled, unused};
use crate::core::metrics::Record;
use crate::core::objective::{Loss, Penalty};
use crate::core::plan::Engine;
use crate::core::sampling::Shard;
use crate::problem::data::{
    Column, Holdout, Loading, Missing, Prep, Purpose, Rows, Sharding, Source, Storage,
};
use crate::problem::model::Family;
use crate::problem::solve::{Effort, OptimumSearch};
use crate::support::error::{Result, refuse};

pub(crate) struct ProblemPlan {
    pub loading: Loading,
    pub prep: Prep,
    pub model: ModelPlan,
    pub penalty: Penalty,
    pub optimum: Effort,
    /// Under MPI, who keeps which rows.
    pub sharding: Option<Sharding>,
    /// The record that is being replayed.
    pub replay: Option<Record>,
    given: Config,
    /// The problem's settings, with defaults filled in.
    pub record: Map<String, Value>,
}

impl ProblemPlan {
    pub fn new(given: &Config) -> Result<Self> {
        Ok(Self::checked(given)?)
    }

    pub(super) fn checked(given: &Config) -> Result<Self, Refusal> {
        given.check_values()?;
        let mut config = super::replay::with_record(given)?;
        let c = &mut config;
        super::objective::fit(c)?;
        let model = ModelPlan::new(c)?;
        let mut loading = loading(c, &model)?;
        // Rows in memory may bring their own, and so may a problem that is already loaded.
        if given.data.is_some()
            && loading.validation == Holdout::None
            && !matches!(loading.source, Source::Memory(_))
        {
            super::run::check_needs_no_validation(
                c.early_stop,
                &c.tune_for.clone().unwrap_or_default(),
            )?;
        }
        // The default is not recorded, so that stored studies still know their runs.
        c.optimum.take_if(|search| *search == OptimumSearch::Auto);
        c.l1.take_if(|size| *size == 0.0);
        c.nonconvex.take_if(|size| *size == 0.0);
        let prep = filled(&mut c.prep, Prep::Auto);
        if loading.storage == Storage::Sparse {
            prep.check_keeps_zeros()?;
        } else if !loading.one_hot.is_empty() && (prep.centres() || c.replay.is_some()) {
            // A record that was made on such rows says so if they were sparse.
            loading.storage = Storage::Dense;
        }
        if let (Source::Memory(rows), Some(Engine::Mpi)) = (&loading.source, c.engine) {
            refuse!(
                "--engine mpi cannot use {rows}, which is in one process's memory: each rank reads \
                 its own rows, from a file or a generator"
            );
        }
        Ok(Self {
            model,
            loading,
            prep,
            sharding: (c.engine == Some(Engine::Mpi))
                .then(|| Checked::new(given).map(|plan| plan.sharding()))
                .transpose()?
                .flatten(),
            replay: c.replay.clone(),
            penalty: Penalty {
                l2: filled(&mut c.l2, 0.0),
                l1: c.l1.unwrap_or(0.0),
                nonconvex: c.nonconvex.unwrap_or(0.0),
            },
            optimum: Effort {
                search: c.optimum.unwrap_or_default(),
                epochs: planned_epochs(c),
                is_precise: may_converge_fully(c),
            },
            given: given.clone(),
            record: problem_settings(&config),
        })
    }

    /// For rows in memory, which take the place of whatever data `given` names.
    pub fn for_rows(given: &Config, rows: &Rows<'_>) -> Result<Self> {
        let plan = Self::new(&given.clone().data(rows.without_arrays().into()))?;
        Ok(Self { given: given.clone(), ..plan })
    }

    pub fn purpose(&self) -> Purpose {
        let ModelPlan { kind, loss, intercept } = &self.model;
        Purpose {
            intercept: *intercept,
            huber: if let Loss::Huber { delta } = *loss { Some(delta) } else { None },
            ratings: self.model.reads_ratings(),
            needs_units: matches!(kind.family, Family::Mlp { .. } | Family::Factors { .. }),
            may_whiten: self.penalty.is_none()
                && matches!(kind.family, Family::Linear | Family::Softmax),
            may_shift_label: kind.is_built_in(),
            is_one_hot: !self.loading.one_hot.is_empty(),
        }
    }

    /// Whether the split's seed was chosen, by `--split-seed` or by a record.
    pub fn names_its_split(&self) -> bool {
        self.given.split_seed.is_some() || self.replay.is_some()
    }

    /// The record alone cannot tell, since it holds only the names of rows and of models.
    pub fn is_same_problem(&self, other: &Self) -> bool {
        self.record == other.record
            && self.loading.source == other.loading.source
            && self.loading.group == other.loading.group
            && self.model.kind == other.model.kind
    }

    /// Refuses a run whose settings describe some other problem.
    pub fn check_fits(&self, run: &Config) -> Result<()> {
        let given = problem_settings(&self.given);
        for (name, value) in problem_settings(run) {
            if ![&given, &self.record].iter().any(|own| own.get(&name) == Some(&value)) {
                let value = text_of(&value);
                refuse!("{name} is fixed when a problem is loaded: load another for {value}");
            }
        }
        if let Some(source @ Source::Memory(rows)) = &run.data
            && !rows.is_name_only()
            && *source != self.loading.source
            && run.data != self.given.data
        {
            refuse!(
                "data is fixed when a problem is loaded, and these are other rows called {rows}"
            );
        }
        if let Some(model) = run.model.as_ref().filter(|model| **model != self.model.kind) {
            refuse!("model is fixed when a problem is loaded, and this is another called {model}");
        }
        Ok(())
    }
}

/// Roughly the epochs of a run and its trials. None if they are unknown, or the settings ask about the gap.
fn planned_epochs(c: &Config) -> Option<f64> {
    const RUNS_WHEN_TUNED: f64 = 6.0;
    let needs_gap = c.target_gap.is_some()
        || c.target.is_some()
        || c.stop_at_target == Some(true)
        || c.tune_for == Some(TuneFor::Target);
    let runs = if matches!(c.lr, Some(Lr::Fixed(_))) { 1.0 } else { RUNS_WHEN_TUNED };
    budget_in_epochs(c).filter(|_| !needs_gap).map(|epochs| runs * epochs)
}

/// Whether a run may come closer to the optimum than sampling noise usually allows, or asks about that.
fn may_converge_fully(c: &Config) -> bool {
    c.method.is_some()
        || c.measure.is_some()
        || c.target.is_some()
        || c.batch == Some(super::BatchSize::Full)
        || c.rule.as_ref().is_some_and(|rule| rule.is_newton())
        || c.target_gap.is_some_and(|gap| gap < 1e-6)
}

fn loading(c: &mut Config, model: &ModelPlan) -> Result<Loading, Refusal> {
    let source = filled(&mut c.data, Source::default());
    let group: Option<Column> =
        if let Some(Shard::Column(name)) = &c.shard { Some(name.parse()?) } else { None };
    if let Some(column) = &group {
        if !matches!(&source, Source::File(path) if path.as_os_str() != "-") {
            refuse!("--shard column needs a table in a file, which {source} is not");
        }
        // It is recorded, so that a serial run of the same study can be repeated.
        let dropped = c.drop.get_or_insert_default();
        dropped.extend((!dropped.contains(column)).then(|| column.clone()));
    }
    if source.is_synthetic() || matches!(source, Source::Memory(_)) {
        let why = if source.is_synthetic() { "on generated data" } else { "on arrays" };
        if c.weight.is_some() {
            refuse!("--weight names a column of a file, so has no effect {why}");
        }
        unused(&mut c.label, Column::First, "label", why)?;
        unused(&mut c.drop, Vec::new(), "drop", why)?;
        unused(&mut c.one_hot, Vec::new(), "one-hot", why)?;
        unused(&mut c.missing, Missing::Error, "missing", why)?;
    } else {
        filled(&mut c.label, Column::First);
        filled(&mut c.missing, Missing::Error);
    }
    if source == Source::Year {
        unused(&mut c.missing, Missing::Error, "missing", "on year, which has every value")?;
    }
    Ok(Loading {
        source,
        label: c.label.clone().unwrap_or_default(),
        weight: c.weight.clone(),
        drop: c.drop.clone().unwrap_or_default(),
        one_hot: c.one_hot.clone().unwrap_or_default(),
        missing: c.missing.unwrap_or_default(),
        storage: filled(&mut c.storage, Storage::Auto),
        holdout: holdout(c, "test", c.test.clone(), c.test_fraction)?,
        validation: holdout(c, "validation", c.validation.clone(), c.validation_fraction)?,
        limit: c.limit,
        classes: model.loss.classifies(),
        ratings: model.reads_ratings(),
        filter: Default::default(),
        group,
    })
}

fn holdout(
    c: &mut Config,
    name: &str,
    file: Option<PathBuf>,
    share: Option<f64>,
) -> Result<Holdout, Refusal> {
    let seed = c.seed.unwrap_or(0);
    if c.test_fraction.or(c.validation_fraction).is_none() {
        unused(
            &mut c.split_seed,
            seed,
            "split-seed",
            "without --test-fraction or --validation-fraction",
        )?;
    }
    Ok(match (file, share) {
        (Some(_), Some(_)) => {
            refuse!("--{name} and --{name}-fraction each give a {name} set: choose one")
        }
        (Some(file), None) => Holdout::File(file),
        (None, Some(share)) => Holdout::Fraction { share, seed: filled(&mut c.split_seed, seed) },
        (None, None) => Holdout::None,
    })
}

fn problem_settings(config: &Config) -> Map<String, Value> {
    let mut record = config.record();
    if config.objective().is_some() {
        record.retain(|name, _| {
            ["data", "l2", "l1", "nonconvex", "optimum"].contains(&name.as_str())
        });
    }
    for setting in Config::SETTINGS.iter().filter(|setting| !setting.group.defines_the_problem()) {
        record.shift_remove(setting.name);
    }
    record
}
