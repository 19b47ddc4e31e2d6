//! Short names that tell cells apart.

use std::collections::{HashMap, HashSet};

use super::Cell;
use crate::core::metrics::WarningKind;
use crate::run::settings::{Config, text_of};
use crate::support::machine::Machine;

/// Settings whose values speak for themselves.
pub(crate) const BARE: [&str; 9] =
    ["method", "topology", "rule", "strategy", "schedule", "model", "loss", "engine", "data"];
const BATCHES: [&str; 2] = ["batch", "total-batch"];
const IMPLIED_BY_DELAY: [&str; 4] = ["strategy", "workers", "shard", "engine"];

pub(super) fn name_cells(cells: &mut [Cell], machines: &[Machine]) {
    let names = names(&cells.iter().collect::<Vec<_>>(), &[], &[]);
    let machine_of =
        |cell: &Cell| machines.iter().position(|machine| *machine == cell.runs[0].machine);
    for (cell, name) in cells.iter_mut().zip(names) {
        if cell.is_simulated() {
            cell.marks.push(
                if cell.shares_for_free() { " (simulated)" } else { " (predicted)" }.to_owned(),
            );
        } else if let (Some(number), 2..) = (machine_of(cell), machines.len()) {
            cell.marks.push(format!(" (machine {})", number + 1));
        }
        if cell.runs[0].warnings.iter().any(|warning| warning.kind == WarningKind::Oversubscribed) {
            cell.marks.push(" (more threads than cores)".to_owned());
        }
        cell.name = name + &cell.marks.concat();
    }
    tell_apart(cells, |cell| format!("rows {:.6}", cell.runs[0].data.fingerprint));
    tell_apart(cells, |cell| format!("version {}", cell.version.as_deref().unwrap_or("none")));
    tell_apart(cells, |cell| {
        format!("from seed {}", cell.runs[0].config.get("seed").map(text_of).unwrap_or_default())
    });
}

/// Adds `mark` to the names that several cells share, where it differs among them.
fn tell_apart(cells: &mut [Cell], mark: impl Fn(&Cell) -> String) {
    let mut marks: HashMap<String, HashSet<String>> = HashMap::new();
    for cell in &*cells {
        marks.entry(cell.name.clone()).or_default().insert(mark(cell));
    }
    for cell in cells.iter_mut().filter(|cell| marks[&cell.name].len() > 1) {
        let mark = format!(" ({})", mark(cell));
        cell.name += &mark;
        cell.marks.push(mark);
    }
}

/// Names each cell by its title and the settings that vary, never by `ignored`, always by `shown`.
pub(super) fn names(cells: &[&Cell], ignored: &[&str], shown: &[&str]) -> Vec<String> {
    // At first a setting that some cells lack does not count: serial has no shards, for example.
    let brief = names_by(cells, ignored, shown, false);
    // A simulated cell is marked as such afterwards, which sets it apart too.
    let marked = brief.iter().zip(cells).map(|(name, cell)| (name, cell.is_simulated()));
    if marked.collect::<HashSet<_>>().len() == cells.len() {
        brief
    } else {
        names_by(cells, ignored, shown, true)
    }
}

fn names_by(
    cells: &[&Cell],
    ignored: &[&str],
    shown: &[&str],
    absence_counts: bool,
) -> Vec<String> {
    let value = |cell: &Cell, name: &str| match name {
        "lr" if cell.is_tuned() => None,
        "engine" if cell.is_simulated() => None,
        _ if IMPLIED_BY_DELAY.contains(&name) && cell.settings.contains_key("delay") => None,
        _ => cell.setting(name),
    };
    let varying = |title: &Option<String>| {
        let varies = |name: &&str| {
            let values =
                cells.iter().filter(|cell| cell.title == *title).map(|cell| value(cell, name));
            values.filter(|value| absence_counts || value.is_some()).collect::<HashSet<_>>().len()
                > 1
        };
        let all = Config::SETTINGS.iter().map(|setting| setting.name);
        let named = all.filter(|name| !ignored.contains(name) && !BATCHES.contains(name));
        let mut named: Vec<&str> = named
            .filter(|name| (title.is_none() && shown.contains(name)) || varies(name))
            .collect();
        if named.is_empty() && title.is_none() {
            named = vec!["rule", "strategy"];
        }
        // Only a study with more than plain SGD has this setting, and then it always matters.
        if title.is_none() && !named.contains(&"method") {
            named.insert(0, "method");
        }
        named.sort_by_key(|name| !BARE.contains(name));
        named
    };
    let mut by_title = HashMap::new();
    let name = |cell: &&Cell| {
        let named = by_title.entry(cell.title.clone()).or_insert_with(|| varying(&cell.title));
        let parts = named
            .iter()
            .chain(BATCHES.iter().filter(|name| !ignored.contains(name)))
            .filter_map(|name| Some(spell(name, value(cell, name)?)));
        let is_newton = cell.runs[0].lr.is_none().then(|| "batch full".to_owned());
        cell.title.iter().cloned().chain(parts).chain(is_newton).collect::<Vec<_>>().join(", ")
    };
    cells.iter().map(name).collect()
}

pub(crate) fn spell(name: &str, value: String) -> String {
    match (name, value.as_str()) {
        ("workers", "1") => "1 worker".to_owned(),
        ("workers", _) => format!("{value} workers"),
        ("compute", _) => format!("{value} job times"),
        ("lr", _) => format!(
            "lr {}",
            value.parse().map_or(value.clone(), |lr| crate::support::text::significant(lr, 6))
        ),
        _ if BARE.contains(&name) => value,
        _ => format!("{name} {value}"),
    }
}

/// The first few cells that `holds` for. None if there are none.
pub(super) fn listing<'a>(
    cells: impl IntoIterator<Item = &'a Cell>,
    holds: impl Fn(&Cell) -> bool,
) -> Option<String> {
    const SHOWN: usize = 3;
    let names: Vec<&str> =
        cells.into_iter().filter(|cell| holds(cell)).map(|cell| cell.name.as_str()).collect();
    let more = if names.len() > SHOWN {
        format!("; and {} more", names.len() - SHOWN)
    } else {
        String::new()
    };
    (!names.is_empty()).then(|| names[..names.len().min(SHOWN)].join("; ") + &more)
}
