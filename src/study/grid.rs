//! From lists of values to the distinct runs that they mean.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::registry::Registry;
use crate::problem::data::Source;
use crate::run::settings;
use crate::run::settings::{Checked, Config, Lr, ProblemPlan, Refusal, TuneFor};
use crate::support::error::{Error, Result, refuse};

const MOST_CELLS: usize = 20_000;
/// A comma in these is part of the one value.
const LISTS: [&str; 3] = ["drop", "one-hot", "measure"];

/// Settings, each with its values.
#[derive(Clone, Debug, Default)]
pub(super) struct Axes(Vec<(String, Vec<String>)>);

/// One value of each setting.
pub(super) type Choices = Vec<(String, String)>;

impl Axes {
    /// Sets what the user gave, once each value is known to be valid.
    pub fn read(&mut self, name: &str, text: &str, registry: &Registry) -> Result<()> {
        // A file's name may have a comma, but a quadratic's cannot.
        let is_listed_data = name == "data"
            && text.split(',').all(|one| matches!(one.trim().parse(), Ok(Source::Objective(_))));
        // Tables that are written out can be listed if each starts with a comment, and has no comma.
        let is_one_table = text.contains('\n') && !text.split(',').any(|one| one.starts_with('#'));
        let is_one = LISTS.contains(&name)
            || is_one_table
            || (settings::PATH_SETTINGS.contains(&name) && !is_listed_data)
            || (settings::is_path_of(name, text).is_some() && Path::new(text).is_file());
        let values = if is_one {
            vec![text.to_owned()]
        } else {
            spell_out(split(text)).map_err(|cause| Error::usage(format!("--{name}: {cause}")))?
        };
        values.iter().try_for_each(|value| registry.set(Config::new(), name, value).map(drop))?;
        self.set_values(name, values);
        Ok(())
    }

    pub fn set(&mut self, name: &str, list: &str) {
        self.set_values(name, split(list));
    }

    fn set_values(&mut self, name: &str, values: Vec<String>) {
        self.remove(name);
        self.0.push((name.to_owned(), values));
    }

    pub fn all(&self) -> &[(String, Vec<String>)] {
        &self.0
    }

    pub fn get(&self, name: &str) -> Option<&[String]> {
        self.0.iter().find(|(own, _)| own == name).map(|(_, values)| values.as_slice())
    }

    /// For a setting whose one value is a list.
    pub fn add_to_list(&mut self, name: &str, item: &str) {
        let mut items = self.get(name).map_or_else(Vec::new, |list| split(&list[0]));
        items.retain(|own| own != item);
        items.push(item.to_owned());
        self.set_values(name, vec![items.join(",")]);
    }

    pub fn set_default(&mut self, name: &str, list: &str) {
        if self.get(name).is_none() {
            self.set(name, list);
        }
    }

    /// The user's `own` rows are the default data. Unlike files, they can be listed.
    pub fn list_own_data(&mut self, own: &[String]) {
        let listed = match self.get("data") {
            Some([text]) => split(text),
            None if self.get("replay").is_none() => own.to_vec(),
            _ => return,
        };
        if listed.iter().any(|name| own.contains(name)) {
            self.set_values("data", listed);
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.0.retain(|(own, _)| own != name);
    }

    pub fn has_lists(&self) -> bool {
        self.0.iter().any(|(_, values)| values.len() > 1)
    }

    pub fn overridden_by(&self, other: &Self) -> Self {
        let kept = self.0.iter().filter(|(name, _)| other.get(name).is_none());
        Self(kept.chain(&other.0).cloned().collect())
    }

    /// Every combination. The setting that comes last in the manual varies fastest.
    pub fn combinations(&self) -> Result<Vec<Choices>> {
        let count: f64 = self.0.iter().map(|(_, values)| values.len() as f64).product();
        if count > MOST_CELLS as f64 {
            refuse!("these lists make {count} combinations, and the limit is {MOST_CELLS}");
        }
        let mut combinations = vec![Choices::new()];
        for (name, values) in Config::SETTINGS
            .iter()
            .filter_map(|setting| Some((setting.name, self.get(setting.name)?)))
        {
            let extend = |choices: Choices| {
                values.iter().map(move |value| {
                    [choices.clone(), vec![(name.to_owned(), value.clone())]].concat()
                })
            };
            combinations = combinations.into_iter().flat_map(extend).collect();
        }
        Ok(combinations)
    }
}

fn split(list: &str) -> Vec<String> {
    list.split(',').map(|value| value.trim().to_owned()).collect()
}

/// Fills in the dots of a list such as `1,2,4,...,64` or `10,20,...,50`.
fn spell_out(mut values: Vec<String>) -> Result<Vec<String>> {
    let Some(dots) = values.iter().position(|value| value == "...") else { return Ok(values) };
    let rest = values.split_off(dots).split_off(1);
    let before: Vec<u64> = values.iter().rev().map_while(|value| value.parse().ok()).collect();
    let (mut last, factor, step, end) = match (
        &before[..],
        rest.first().and_then(|end| end.parse::<u64>().ok()),
    ) {
        (&[c, b, a, ..], Some(end))
            if 0 < a && a < b && b % a == 0 && b.checked_mul(b / a) == Some(c) && c < end =>
        {
            (c, b / a, 0, end)
        }
        (&[c, b, ref earlier @ ..], Some(end))
            if b < c
                && c < end
                && earlier.first().is_none_or(|a| b.checked_sub(*a) == Some(c - b)) =>
        {
            (c, 1, c - b, end)
        }
        _ => refuse!(
            "'...' needs whole numbers that rise by a factor or a step, as in 1,2,4,...,64 or 10,20,...,50"
        ),
    };
    loop {
        last = last.saturating_mul(factor).saturating_add(step);
        if last >= end {
            return Ok([values, spell_out(rest)?].concat());
        } else if values.len() > MOST_CELLS {
            refuse!("this list has more than the limit of {MOST_CELLS} values");
        }
        values.push(last.to_string());
    }
}

/// Settings that can run, to be repeated over seeds.
#[derive(Clone)]
pub(super) struct CellPlan {
    pub title: Option<String>,
    pub choices: Choices,
    pub config: Config,
    /// Of the user's own code, if it runs any.
    pub version: Option<String>,
}

impl CellPlan {
    /// Drops the choices that have no effect here, telling `idle` of each.
    pub fn new(
        title: Option<String>,
        mut choices: Choices,
        registry: &Registry,
        mut idle: impl FnMut(&(String, String), Error),
    ) -> Result<Self> {
        loop {
            let mut config = registry.config(&choices)?;
            // A record's step size suits only its own rule and schedule.
            if config.replay.is_some() {
                config.lr.get_or_insert(Lr::Auto);
            }
            let Err(Refusal { error, idle: setting }) = settings::check(&config) else {
                if Checked::new(&config)?.lr == Some(Lr::Auto) {
                    config.tune_for.get_or_insert(if config.early_stop.is_some() {
                        TuneFor::Validation
                    } else {
                        TuneFor::Target
                    });
                }
                let version = registry.version_for(&config)?;
                return Ok(Self { title, choices, config, version });
            };
            let Some(at) = choices.iter().position(|(name, _)| Some(name.as_str()) == setting)
            else {
                return Err(error);
            };
            idle(&choices.remove(at), error);
        }
    }

    /// Equal for cells that would make the same runs on the same rows, wherever those are stored.
    pub fn identity(&self) -> Result<String> {
        let (plan, mut record) =
            (Checked::new(&self.config)?, ProblemPlan::new(&self.config)?.record);
        record.extend(plan.run_record());
        record
            .retain(|name, _| !matches!(name.as_str(), "data" | "test" | "validation" | "replay"));
        let replay = plan.replay.as_ref().map(|record| record.content.events.digest());
        if let Some(version) = &self.version {
            record.insert("version".to_owned(), version.as_str().into());
        }
        Ok(format!("{} {} {replay:?}", Value::Object(record), plan.tune_for))
    }

    pub fn flags(&self) -> String {
        let flags = spell(&self.choices);
        self.title.as_ref().map_or(flags.clone(), |title| format!("{title}: {flags}"))
    }
}

fn spell(choices: &Choices) -> String {
    let flag = |(name, value): &(String, String)| match (name.as_str(), value.as_str()) {
        ("data", _) => value.clone(),
        (_, "true") => format!("--{name}"),
        _ => format!("--{name} {value}"),
    };
    choices.iter().map(flag).collect::<Vec<_>>().join(" ")
}

/// Collects distinct cells, and accounts for the combinations that make none.
#[derive(Default)]
pub(super) struct CellSet {
    pub cells: Vec<CellPlan>,
    identities: HashSet<String>,
    used: HashSet<(String, String)>,
    idle: Vec<((String, String), Error)>,
    /// Each reason, and the combinations skipped for it.
    skipped: Vec<(String, usize)>,
    merged: usize,
}

impl CellSet {
    pub fn add(
        &mut self,
        title: Option<&String>,
        choices: Choices,
        registry: &Registry,
    ) -> Result<()> {
        let mut idle = Vec::new();
        let note = |choice: &(String, String), why| idle.push((choice.clone(), why));
        match CellPlan::new(title.cloned(), choices, registry, note) {
            Ok(cell) => {
                self.idle.extend(idle);
                self.used.extend(cell.choices.iter().cloned());
                if self.identities.insert(format!(
                    "{:?} {:?} {:?} {}",
                    cell.config.data,
                    cell.config.test,
                    cell.config.validation,
                    cell.identity()?
                )) {
                    self.cells.push(cell);
                } else {
                    self.merged += 1;
                }
            }
            Err(Error::Usage(why)) => {
                match self.skipped.iter_mut().find(|(known, _)| *known == why) {
                    Some((_, count)) => *count += 1,
                    None => self.skipped.push((why, 1)),
                }
            }
            Err(other) => return Err(other),
        }
        Ok(())
    }

    /// The cells and notes on the rest, unless there are none or `is_given` a value that affects none.
    pub fn finish(self, is_given: impl Fn(&str) -> bool) -> Result<(Vec<CellPlan>, Vec<String>)> {
        if let Some((_, why)) = self
            .idle
            .into_iter()
            .find(|(choice, _)| is_given(&choice.0) && !self.used.contains(choice))
        {
            return Err(why);
        }
        if let (Some((why, _)), true) = (self.skipped.first(), self.cells.is_empty()) {
            refuse!("{why}");
        }
        let skipped = self
            .skipped
            .iter()
            .map(|(why, count)| format!("Skipped {count} combination(s): {why}."));
        let merged = (self.merged > 0).then(|| {
            format!("Skipped {} combination(s) that would only repeat another.", self.merged)
        });
        Ok((self.cells, skipped.chain(merged).collect()))
    }
}
