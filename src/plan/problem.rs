//! The settings that define a problem: its rows and its objective.

use serde_json::{Map, Value};

use super::model::ModelPlan;
use super::setting::text_of;
use super::{Config, Engine, Plan, Refusal, filled, unused};
use crate::data::{Column, Holdout, Loading, Missing, Prep, Source, Spread, Storage};
use crate::error::{Result, refuse};
use crate::metrics::Record;

pub(crate) struct ProblemPlan {
    pub loading: Loading,
    pub prep: Prep,
    pub model: ModelPlan,
    pub l2: f64,
    /// Under MPI, who keeps which rows.
    pub spread: Option<Spread>,
    /// The record that is being replayed.
    pub replay: Option<Record>,
    /// The problem's settings as given, and with defaults filled in.
    given: Map<String, Value>,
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
        let model = ModelPlan::new(c)?;
        let loading = loading(c, &model)?;
        let prep = filled(&mut c.prep, Prep::Auto);
        if loading.storage == Storage::Sparse {
            prep.check_keeps_zeros()?;
        }
        Ok(Self {
            model,
            loading,
            prep,
            spread: (c.engine == Some(Engine::Mpi))
                .then(|| Plan::new(given).map(|plan| plan.spread()))
                .transpose()?
                .flatten(),
            replay: c.replay.clone(),
            l2: filled(&mut c.l2, 0.0),
            given: problem_settings(given),
            record: problem_settings(&config),
        })
    }

    /// For rows in memory, which take the place of whatever data `given` names.
    pub fn for_arrays(given: &Config) -> Result<Self> {
        let plan = Self::new(&given.clone().data(Source::Arrays))?;
        Ok(Self { given: problem_settings(given), ..plan })
    }

    /// Refuses a run whose settings describe some other problem.
    pub fn check_fits(&self, run: &Config) -> Result<()> {
        for (name, value) in problem_settings(run) {
            if ![&self.given, &self.record].iter().any(|own| own.get(&name) == Some(&value)) {
                let value = text_of(&value);
                refuse!("{name} is fixed when a problem is loaded: load another for {value}");
            }
        }
        Ok(())
    }
}

fn loading(c: &mut Config, model: &ModelPlan) -> Result<Loading, Refusal> {
    let source = filled(&mut c.data, Source::default());
    if source.is_synthetic() || source == Source::Arrays {
        let why = if source.is_synthetic() { "on generated data" } else { "on arrays" };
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
        drop: c.drop.clone().unwrap_or_default(),
        one_hot: c.one_hot.clone().unwrap_or_default(),
        missing: c.missing.unwrap_or_default(),
        storage: filled(&mut c.storage, Storage::Auto),
        holdout: holdout(c)?,
        limit: c.limit,
        classes: model.loss.classifies(),
        ratings: model.reads_ratings(),
        filter: Default::default(),
    })
}

fn holdout(c: &mut Config) -> Result<Holdout, Refusal> {
    let seed = c.seed.unwrap_or(0);
    if c.test_fraction.is_none() {
        unused(&mut c.split_seed, seed, "split-seed", "without --test-fraction")?;
    }
    Ok(match (&c.test, c.test_fraction) {
        (Some(_), Some(_)) => {
            refuse!("--test and --test-fraction each give a test set: choose one")
        }
        (Some(file), None) => Holdout::File(file.clone()),
        (None, Some(share)) => Holdout::Fraction { share, seed: filled(&mut c.split_seed, seed) },
        (None, None) => Holdout::None,
    })
}

fn problem_settings(config: &Config) -> Map<String, Value> {
    let mut record = config.record();
    for setting in Config::SETTINGS.iter().filter(|setting| !setting.group.defines_the_problem()) {
        record.shift_remove(setting.name);
    }
    record
}
