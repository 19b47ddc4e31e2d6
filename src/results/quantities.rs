//! Every setting, option and measured figure of a cell, by the name that a user gives it.

use std::collections::HashMap;

use serde_json::{Map, Value};

use super::analysis::{Analysis, Cell, Column, MedianRange};
use super::summary;
use crate::core::metrics::{ALONG_A_RUN, Stop, traced};
use crate::run::settings::{Config, PATH_SETTINGS, is_path_of, text_of};
use crate::run::train::Outcome;
use crate::support::choice::{nearest, with_defaults};
use crate::support::error::{Result, refuse};
use crate::support::text::significant;

/// What a trace has at each point, besides what only grows.
const LEVELS: [&str; 10] = [
    "gap",
    "objective",
    "excess",
    "gradient",
    "distance",
    "consensus",
    "train",
    "validation",
    "validation-loss",
    "test",
];
/// Each is an RMSE or an accuracy, as the cell's label is a number or a class.
pub(crate) const SCORES: [&str; 3] = ["train", "validation", "test"];
/// A staleness study has one of each for every delay.
pub(crate) const OF_A_DELAY: [&str; 3] = ["largest-stable-step", "best-step", "theory-step"];
/// Columns of the summary that are empty if runs missed the target or diverged.
const MAY_MISS: [&str; 4] = ["epochs-to-target", "seconds-to-target", "tail-gap", "speedup"];

#[derive(Clone, PartialEq)]
pub(crate) enum Datum {
    Number(MedianRange),
    Text(String),
}

impl Datum {
    fn read(text: &str) -> Self {
        text.parse::<f64>()
            .ok()
            .filter(|number| number.is_finite())
            .map_or_else(|| Self::Text(text.to_owned()), Self::exactly)
    }

    fn exactly(number: f64) -> Self {
        Self::Number(MedianRange::of([number]))
    }

    pub fn text(&self) -> String {
        match self {
            Self::Number(range) => significant(range.median, 7),
            Self::Text(text) => text.clone(),
        }
    }
}

/// A choice's name, and its options.
pub(crate) type Spelt = (String, Vec<(String, String)>);

pub(crate) fn split(text: &str) -> Spelt {
    let (options, rest): (Vec<&str>, Vec<&str>) =
        text.split(':').partition(|part| part.contains('='));
    let options = options.iter().filter_map(|option| option.split_once('='));
    (rest.join(":"), options.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

/// The figure of this name at point `at` of a run's trace.
pub(crate) fn along(run: &Outcome, at: usize, name: &str) -> Option<f64> {
    let has_diverged = name == "gap" && !run.trace[at].objective.is_finite();
    traced(&run.trace, &run.logged, at, name).or(has_diverged.then_some(f64::INFINITY))
}

pub(crate) struct Quantities<'a> {
    pub analysis: &'a Analysis,
    rows: Vec<Map<String, Value>>,
    /// For each cell, its choices that can have options, with those at their defaults too.
    choices: Vec<Vec<(&'static str, Spelt)>>,
}

impl<'a> Quantities<'a> {
    pub fn of(analysis: &'a Analysis) -> Self {
        let mut known = HashMap::new();
        let mut choices = |cell: &Cell| {
            let texts = Config::SETTINGS.iter().filter_map(|setting| {
                Some((setting.name, cell.settings.get(setting.name)?.as_str()?))
            });
            let choices = texts.filter(|(name, text)| {
                !PATH_SETTINGS.contains(name) && is_path_of(name, text) != Some(true)
            });
            let spell = |(name, text): (&'static str, &str)| {
                let in_full = || {
                    with_defaults(|| {
                        Config::new().set(name, text).ok()?.record().get(name).map(text_of)
                    })
                };
                (
                    name,
                    known
                        .entry((name, text.to_owned()))
                        .or_insert_with(|| split(&in_full().unwrap_or(text.to_owned())))
                        .clone(),
                )
            };
            choices.map(spell).collect()
        };
        Self {
            analysis,
            rows: summary::rows(analysis),
            choices: analysis.cells.iter().map(&mut choices).collect(),
        }
    }

    pub fn cell(&self, at: usize) -> &'a Cell {
        &self.analysis.cells[at]
    }

    pub fn choice(&self, at: usize, setting: &str) -> Option<&Spelt> {
        self.choices[at].iter().find(|(name, _)| *name == setting).map(|(_, spelt)| spelt)
    }

    /// The usual spelling of a name that the user gave for `flag`, if some cell has a value for it. An option is
    /// spelt with its setting, as in `rule.beta`.
    pub fn resolve(&self, flag: &str, given: &str) -> Result<String> {
        let (given, cells) = (given.trim(), 0..self.rows.len());
        let name = match &*given.replace('_', "-").replace(':', ".") {
            _ if self.is_own(given) => given.to_owned(),
            "epoch" => "epochs".to_owned(),
            "step-size" => "lr".to_owned(),
            "speed-up" => "speedup".to_owned(),
            name @ ("statistical" | "hardware") => format!("{name}-speedup"),
            name @ ("overhead" | "independent" | "sharing") => format!("{name}-factor"),
            "test-score" => "test".to_owned(),
            "test-rmse" | "test-accuracy" if !self.has_both_scores() => "test".to_owned(),
            "validation-rmse" | "validation-accuracy" if !self.has_both_scores() => {
                "validation".to_owned()
            }
            name => name.to_owned(),
        };
        if cells.clone().any(|at| self.value(at, &name).is_some()) {
            return Ok(name);
        }
        let with_option = |setting: &&str| {
            cells
                .clone()
                .filter_map(|at| {
                    self.value(at, &format!("{setting}.{name}")).map(|value| value.text())
                })
                .collect::<std::collections::BTreeSet<_>>()
                .len()
        };
        // Of several settings with such an option, the one that the study varies.
        if let Some(setting) = Config::SETTINGS
            .iter()
            .rev()
            .map(|setting| setting.name)
            .max_by_key(with_option)
            .filter(|setting| with_option(setting) > 0)
        {
            return Ok(format!("{setting}.{name}"));
        }
        let options = self
            .choices
            .iter()
            .flatten()
            .flat_map(|(_, (_, options))| options)
            .map(|(key, _)| key.clone());
        let columns = self.rows[0].keys().map(|key| key.replace('_', "-"));
        let others = Config::SETTINGS
            .iter()
            .map(|setting| setting.name)
            .chain(ALONG_A_RUN)
            .chain(LEVELS)
            .chain(OF_A_DELAY);
        let valid: Vec<String> = others.map(str::to_owned).chain(columns).chain(options).collect();
        match nearest(&name, &valid.iter().map(String::as_str).collect::<Vec<_>>()) {
            Some(known) if known == name => {
                refuse!("--{flag}: none of these runs has a value for {name}")
            }
            Some(known) => refuse!("--{flag}: unknown name '{given}' (did you mean '{known}'?)"),
            None => refuse!(
                "--{flag}: '{given}' is not a setting such as lr, an option such as beta, or a column of summary.csv"
            ),
        }
    }

    /// Whether it is a measure of the user's, or a figure that a method logged, and no setting of these runs.
    fn is_own(&self, name: &str) -> bool {
        let has =
            |run: &Outcome| run.logged.contains_key(name) || run.end.measures.contains_key(name);
        let cells = || self.analysis.cells.iter();
        cells().any(|cell| has(&cell.runs[0]))
            && cells().all(|cell| !cell.settings.contains_key(name))
    }

    /// Whether it has a value at the points of a trace.
    pub fn is_traced(&self, name: &str) -> bool {
        name == "lr" || ALONG_A_RUN.contains(&name) || LEVELS.contains(&name) || self.is_own(name)
    }

    /// Whether curves can be drawn against it: it never falls along a run, and grows along some.
    pub fn is_progress(&self, name: &str) -> bool {
        let values = |run| {
            Vec::from_iter((0..(run as &Outcome).trace.len()).filter_map(|at| along(run, at, name)))
        };
        let traces = || self.analysis.cells.iter().flat_map(|cell| &cell.runs).map(values);
        ALONG_A_RUN.contains(&name)
            || (self.is_own(name)
                && traces().all(|values| values.is_sorted())
                && traces().any(|values| values.first() < values.last()))
    }

    fn column_of(&self, at: usize) -> Option<&'a Column> {
        self.analysis
            .stability
            .iter()
            .flat_map(|map| &map.columns)
            .find(|column| column.steps.iter().any(|(_, cell)| *cell == at))
    }

    /// A measured figure is the median of the runs, and infinite if they missed the target or diverged.
    pub fn value(&self, at: usize, name: &str) -> Option<Datum> {
        let (cell, key) = (self.cell(at), name.replace('-', "_"));
        let in_row = |suffix: &str| self.rows[at].get(&format!("{key}{suffix}"));
        match name {
            "run" => cell.title.clone().map(Datum::Text),
            "lr" => cell.lr().map(Datum::exactly),
            "largest-stable-step" => {
                Some(Datum::exactly(self.column_of(at)?.largest_stable.unwrap_or(f64::INFINITY)))
            }
            "best-step" => self.column_of(at)?.best.map(|(lr, _)| Datum::exactly(lr)),
            "theory-step" => self.column_of(at)?.theory.map(Datum::exactly),
            "bytes-to-target" => cell.bytes_to_target().map(Datum::Number),
            "speedup" if self.rows[at].get("hardware_speedup").is_none_or(Value::is_null) => None,
            "test" | "validation" => {
                let (data, is_test) = (&cell.runs[0].data, name == "test");
                let score = |run: &Outcome| if is_test { run.end.test } else { run.end.validation };
                let kept = |run: &Outcome| score(run).filter(|_| run.stop != Stop::Diverged);
                let rows = if is_test { data.test_rows } else { data.validation_rows };
                (rows > 0 || cell.runs.iter().any(|run| score(run).is_some()))
                    .then(|| Datum::Number(cell.over_runs(|run| Some(kept(run)?.value()))))
            }
            "epochs" if !cell.settings.contains_key(name) => cell.ending(name).map(Datum::Number),
            _ if name != "epochs" && self.is_traced(name) => cell.ending(name).map(Datum::Number),
            _ if MAY_MISS.contains(&name) => {
                let [median, low, high] =
                    ["", "_low", "_high"].map(|suffix| in_row(suffix).and_then(Value::as_f64));
                let (median, missing) = (
                    median.unwrap_or(f64::INFINITY),
                    if name == "speedup" { median } else { None },
                );
                Some(Datum::Number(MedianRange {
                    median,
                    low: low.unwrap_or(median),
                    high: high.or(missing).unwrap_or(f64::INFINITY),
                }))
            }
            _ => match name.split_once('.') {
                Some((setting, option)) => self
                    .choice(at, setting)?
                    .1
                    .iter()
                    .find(|(key, _)| key == option)
                    .map(|(_, value)| Datum::read(value)),
                None => cell
                    .settings
                    .get(name)
                    .or(in_row(""))
                    .filter(|value| !value.is_null())
                    .map(|value| Datum::read(&text_of(value))),
            },
        }
    }

    /// As [`value`](Self::value), but a figure that a method logged never passes for the setting of its name.
    pub fn given(&self, at: usize, name: &str) -> Option<Datum> {
        self.value(at, name).filter(|_| !(Self::is_given(name) && self.is_own(name)))
    }

    /// Whether runs were given it, as opposed to measuring it.
    pub fn is_given(name: &str) -> bool {
        name.contains('.')
            || name == "run"
            || (!LEVELS.contains(&name)
                && Config::SETTINGS.iter().any(|setting| setting.name == name))
    }

    /// What the held-out rows of `cells` are scored by. None if that differs among them.
    pub fn score_of(&self, cells: &[usize]) -> Option<&'static str> {
        let mut names = cells.iter().filter_map(|at| self.cell(*at).score_name());
        let first = names.next().unwrap_or("score");
        names.all(|name| name == first).then_some(first)
    }

    pub fn has_both_scores(&self) -> bool {
        self.score_of(&Vec::from_iter(0..self.rows.len())).is_none()
    }

    /// For an axis or a column.
    pub fn label(&self, name: &str) -> String {
        self.label_among(&Vec::from_iter(0..self.rows.len()), name)
    }

    pub fn label_among(&self, shown: &[usize], name: &str) -> String {
        let (cells, score) = (&self.analysis.cells, self.score_of(shown).unwrap_or("score"));
        let words = name.rsplit('.').next().unwrap_or(name).replace('-', " ");
        match name {
            "lr" => "step size".to_owned(),
            "speedup" => "speed-up".to_owned(),
            "bytes" | "bits" => format!("{name} sent"),
            "excess" => "f − f*".to_owned(),
            "gradient" => "squared gradient norm".to_owned(),
            "distance" => "squared distance to the solution".to_owned(),
            _ if self.is_own(name) => name.to_owned(),
            "train" => format!("training {score}"),
            "test" | "validation" => format!("{name} {score}"),
            _ if name.starts_with("seconds") && cells.iter().all(Cell::is_simulated) => {
                format!("simulated {words}")
            }
            _ => words.replace("rmse", "RMSE"),
        }
    }
}
