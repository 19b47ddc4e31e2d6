//! The user's own rules, models, methods and rows, which a study knows by name beside the built-in ones.

use std::fs::File;
use std::sync::LazyLock;
use std::{env, io};

use xxhash_rust::xxh3::Xxh3;

use crate::core::cluster::Compute;
use crate::core::compress::Compressor;
use crate::core::method::AnyMethod;
use crate::core::metrics::Measure;
use crate::core::objective::AnyObjective;
use crate::core::rule::AnyRule;
use crate::problem::data::{Rows, Source};
use crate::problem::model::AnyModel;
use crate::run::settings::{Config, text_of};
use crate::support::error::{Error, Result, refuse};

#[derive(Clone, Debug)]
pub(super) enum Entry {
    Rule(AnyRule),
    Model(AnyModel),
    Method(AnyMethod),
    Data(Rows<'static>),
    Objective(AnyObjective),
    Measure(Measure),
    Compressor(Compressor),
    Compute(Compute),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Registry {
    entries: Vec<Entry>,
    pub version: Option<String>,
    /// Whether the user has no way to add entries.
    pub is_closed: bool,
}

impl Entry {
    /// The setting that takes it.
    fn kind(&self) -> &'static str {
        match self {
            Self::Rule(_) => "rule",
            Self::Model(_) => "model",
            Self::Method(_) => "method",
            Self::Data(_) | Self::Objective(_) => "data",
            Self::Measure(_) => "measure",
            Self::Compressor(_) => "compress",
            Self::Compute(_) => "compute",
        }
    }

    fn name(&self) -> String {
        match self {
            Self::Rule(rule) => rule.to_string(),
            Self::Model(model) => model.to_string(),
            Self::Method(method) => method.to_string(),
            Self::Data(rows) => rows.name().to_owned(),
            Self::Objective(objective) => objective.named.name.clone(),
            Self::Measure(measure) => measure.to_string(),
            Self::Compressor(compressor) => compressor.to_string(),
            Self::Compute(compute) => compute.to_string(),
        }
    }

    fn put(&self, config: Config, setting: &str) -> Config {
        match self.clone() {
            Self::Rule(rule) if setting == "outer-rule" => config.outer_rule(rule),
            Self::Rule(rule) => config.rule(rule),
            Self::Model(model) => config.model(model),
            Self::Method(method) => config.method(method),
            Self::Data(rows) => config.data(rows.into()),
            Self::Objective(objective) => config.data(objective.into()),
            Self::Measure(measure) => config.measure([measure]),
            Self::Compressor(compressor) => config.compress(compressor),
            Self::Compute(compute) => config.compute(compute),
        }
    }
}

/// The kind of entry that `setting` takes, if it takes any.
fn kind_of(setting: &str) -> Option<&str> {
    match setting {
        "rule" | "outer-rule" => Some("rule"),
        "model" | "method" | "data" | "measure" | "compress" | "compute" => Some(setting),
        _ => None,
    }
}

/// Whether `text` is a built-in choice of this kind, whatever its options.
fn is_built_in(kind: &str, text: &str) -> bool {
    if kind == "data" {
        return text == "-" || !matches!(text.parse(), Ok(Source::File(_)));
    }
    let parses = |text| Config::new().set(kind, text).is_ok();
    parses(text) || text.split_once(':').is_some_and(|(name, _)| parses(name))
}

impl Registry {
    pub fn add(&mut self, entry: Entry) -> Result<()> {
        let (kind, name) = (entry.kind(), entry.name());
        let fault = if name.contains(',') {
            "a comma separates the values of a list"
        } else if name.is_empty() || name.trim() != name {
            "a name cannot be empty, or have a space at either end"
        } else if is_built_in(kind, &name) {
            "that name is built in"
        } else if self.find(kind, &name).is_some() {
            "it already has that name"
        } else {
            self.entries.push(entry);
            return Ok(());
        };
        refuse!("a study cannot take your {kind} as '{name}': {fault}")
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    fn find(&self, setting: &str, name: &str) -> Option<&Entry> {
        // A result spells rows as `<name>`.
        self.entries_for(setting).find(|entry| {
            entry.name() == name || (setting == "data" && format!("<{}>", entry.name()) == name)
        })
    }

    /// The names that are registered for `setting`.
    pub fn names(&self, setting: &str) -> Vec<String> {
        self.entries_for(setting).map(Entry::name).collect()
    }

    fn entries_for(&self, setting: &str) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| Some(entry.kind()) == kind_of(setting))
    }

    /// As [`Config::set`], with the registered names too.
    pub fn set(&self, config: Config, setting: &str, text: &str) -> Result<Config> {
        if setting == "measure" && text.contains(',') {
            let each = text.split(',').map(|name| {
                Ok(self.set(Config::new(), setting, name.trim())?.measure.unwrap_or_default())
            });
            return Ok(config.measure(each.collect::<Result<Vec<_>>>()?.concat()));
        } else if let Some(entry) = self.find(setting, text) {
            return Ok(entry.put(config, setting));
        }
        config.set(setting, text).map_err(|cause| match kind_of(setting) {
            Some(kind) if !self.is_closed && !is_built_in(kind, text) => {
                let own = self.names(setting);
                let known = match own.is_empty() {
                    true => String::new(),
                    false => format!(", and your {}", own.join(", ")),
                };
                Error::usage(format!(
                    "{cause}{known}. To use a {kind} of your own, call Study::with_{kind} before you name it", kind = kind.replace("compress", "compressor")
                ))
            }
            _ => cause,
        })
    }

    /// The settings that `choices` spell. A replay also gets the entries that its record names.
    pub fn config(&self, choices: &[(String, String)]) -> Result<Config> {
        let set = |config, (setting, text): &(String, String)| self.set(config, setting, text);
        let given = choices.iter().try_fold(Config::new(), set)?;
        let mut recorded = Config::new();
        for (setting, value) in given.replay.iter().flat_map(|record| &record.content.config) {
            if let Some(entry) = self.find(setting, &text_of(value)) {
                recorded = entry.put(recorded, setting);
            }
        }
        Ok(given.or(recorded))
    }

    /// The version of the user's code, if `config` runs any of it.
    pub fn version_for(&self, config: &Config) -> Result<Option<String>> {
        let rules = [&config.rule, &config.outer_rule];
        let is_built_in = rules.into_iter().flatten().all(AnyRule::is_built_in)
            && config.model.as_ref().is_none_or(AnyModel::is_built_in)
            && config.method.as_ref().is_none_or(AnyMethod::is_built_in)
            && config.objective().is_none_or(|objective| objective.is_built_in)
            && config.compute.as_ref().is_none_or(|compute| compute.own.is_none())
            && config.measure.iter().flatten().all(Measure::is_built_in)
            && config.compress.as_ref().is_none_or(|compressor| compressor.own.is_none());
        if is_built_in {
            return Ok(None);
        }
        self.version.clone().map_or_else(program_hash, Ok).map(Some)
    }
}

/// It stands in for a version that was not given, since any change to the code changes the program.
fn program_hash() -> Result<String> {
    static HASH: LazyLock<io::Result<u64>> = LazyLock::new(|| {
        let mut hasher = Xxh3::new();
        io::copy(&mut File::open(env::current_exe()?)?, &mut hasher)?;
        Ok(hasher.digest())
    });
    match &*HASH {
        Ok(hash) => Ok(format!("{hash:016x}")),
        Err(cause) => Err(Error::Data(format!(
            "this program's file cannot be read to tell whether your code has changed ({cause}): give a Study::version"
        ))),
    }
}
