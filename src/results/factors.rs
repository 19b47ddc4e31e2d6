//! What tells some cells apart, in as few words as will do.

use std::collections::{HashMap, HashSet};

use super::analysis::{BARE, spell};
use super::quantities::{Datum, Quantities, split};
use crate::run::settings::Config;

/// A setting, an option or a figure, with its value in each of some cells.
#[derive(Clone)]
pub(crate) struct Factor {
    pub name: String,
    pub values: Vec<Option<String>>,
}

impl Factor {
    /// A choice's value leaves out the options that vary among `cells`, since each of those is a factor of its own.
    pub fn of(quantities: &Quantities<'_>, cells: &[usize], name: &str) -> Self {
        let mut seen: HashMap<(&str, &str), HashSet<&str>> = HashMap::new();
        for (base, options) in cells.iter().filter_map(|at| quantities.choice(*at, name)) {
            options
                .iter()
                .for_each(|(key, value)| _ = seen.entry((base, key)).or_default().insert(value));
        }
        let value = |at: &usize| {
            let cell = quantities.cell(*at);
            match name {
                "lr" if cell.is_tuned() => None,
                // The budget, and not the count that a run reached.
                "updates" => cell.setting(name),
                "epochs" if cell.setting(name).is_none() => None,
                "caveat" => {
                    Some(cell.marks.concat().trim().to_owned()).filter(|marks| !marks.is_empty())
                }
                _ if quantities.choice(*at, name).is_some() => {
                    let (base, options) = split(&cell.setting(name)?);
                    let is_fixed =
                        |key: &str| seen.get(&(&*base, key)).is_none_or(|values| values.len() == 1);
                    let fixed = options
                        .iter()
                        .filter(|(key, _)| is_fixed(key))
                        .map(|(key, value)| format!(":{key}={value}"));
                    Some(
                        format!("{base}{}", fixed.collect::<String>())
                            .trim_start_matches(':')
                            .to_owned(),
                    )
                }
                _ => quantities.given(*at, name).as_ref().map(Datum::text),
            }
        };
        Self { name: name.to_owned(), values: cells.iter().map(value).collect() }
    }

    /// Its distinct values: rising if they are numbers, and otherwise as they come.
    pub fn levels(&self) -> Vec<Option<String>> {
        let mut seen = HashSet::new();
        let mut levels: Vec<Option<String>> =
            self.values.iter().filter(|value| seen.insert(*value)).cloned().collect();
        if self.is_ordered() {
            levels.sort_by(|a, b| {
                number(a).unwrap_or(f64::MIN).total_cmp(&number(b).unwrap_or(f64::MIN))
            });
        }
        levels
    }

    pub fn is_ordered(&self) -> bool {
        self.name != "run"
            && self.values.iter().all(|value| value.is_none() || number(value).is_some())
    }

    /// A value in words, as in `adam`, `4 workers` or `beta 0.9`.
    pub fn spell(&self, value: &Option<String>) -> Option<String> {
        let value = value.clone()?;
        Some(match self.name.rsplit('.').next().unwrap_or_default() {
            "run" | "caveat" | "measure" => value,
            name => spell(name, value),
        })
    }
}

pub(crate) fn number(value: &Option<String>) -> Option<f64> {
    value.as_ref()?.parse().ok().filter(|number: &f64| number.is_finite())
}

/// The fewest further factors that tell `cells` apart, where those that are `known` do not.
pub(crate) fn distinguishing(
    quantities: &Quantities<'_>,
    cells: &[usize],
    known: &[Factor],
) -> Vec<Factor> {
    let is_first = |name: &&str| !matches!(*name, "engine" | "lr");
    let settings = BARE
        .into_iter()
        .chain(["delay"])
        .chain(Config::SETTINGS.iter().map(|setting| setting.name));
    let mut names = vec!["run".to_owned()];
    for setting in settings
        .filter(is_first)
        .chain(["lr", "caveat", "engine"])
        .filter(|name| !matches!(*name, "test" | "validation"))
    {
        let options = cells
            .iter()
            .filter_map(|at| quantities.choice(*at, setting))
            .flat_map(|(_, options)| options);
        for name in [setting.to_owned()]
            .into_iter()
            .chain(options.map(|(key, _)| format!("{setting}.{key}")))
        {
            if !names.contains(&name) {
                names.push(name);
            }
        }
    }
    let candidates: Vec<Factor> =
        names.iter().map(|name| Factor::of(quantities, cells, name)).collect();
    let mut chosen: Vec<&Factor> = known.iter().collect();
    // At first a setting that some cells lack does not count: a run of one local step has no --merge, for example.
    for absence_counts in [false, true] {
        for candidate in &candidates {
            let mut groups: HashMap<Vec<&Option<String>>, HashSet<&Option<String>>> =
                HashMap::new();
            // A run's own name and its caveats always count.
            let is_kept = candidate.name == "run" || candidate.name == "caveat";
            for (at, value) in candidate
                .values
                .iter()
                .enumerate()
                .filter(|(_, value)| absence_counts || is_kept || value.is_some())
            {
                let key = chosen
                    .iter()
                    .filter(|_| candidate.name != "run")
                    .map(|factor| &factor.values[at]);
                groups.entry(key.collect()).or_default().insert(value);
            }
            if groups.values().any(|values| values.len() > 1)
                && chosen.iter().all(|factor| factor.name != candidate.name)
            {
                chosen.push(candidate);
            }
        }
    }
    chosen[known.len()..].iter().map(|factor| (*factor).clone()).collect()
}

/// Cell `at`'s values of `factors`, in words. A run that the user named gets only the words that its name leaves open.
pub(crate) fn label(factors: &[&Factor], at: usize) -> String {
    let title = factors.iter().find(|factor| factor.name == "run");
    let is_open = |factor: &&&Factor| {
        title.is_none_or(|title| {
            factor.name == "run"
                || (0..title.values.len()).any(|other| {
                    title.values[other] == title.values[at]
                        && factor.values[other] != factor.values[at]
                })
        })
    };
    factors
        .iter()
        .filter(is_open)
        .filter_map(|factor| factor.spell(&factor.values[at]))
        .collect::<Vec<_>>()
        .join(", ")
        .replace(", (", " (")
}

/// The main settings that all the cells share, in words.
pub(crate) fn shared(quantities: &Quantities<'_>, cells: &[usize]) -> String {
    let common = |name: &str| {
        let factor = Factor::of(quantities, cells, name);
        match &factor.levels()[..] {
            [only] if name != "method" || only.as_deref() != Some("plain") => factor.spell(only),
            _ => None,
        }
    };
    ["run", "method", "rule", "strategy", "workers", "batch"]
        .into_iter()
        .filter_map(common)
        .collect::<Vec<_>>()
        .join(", ")
}
