//! The cells that a figure or a table is asked to show.

use super::factors::Factor;
use super::quantities::{Quantities, split};
use crate::support::error::{Result, refuse};

/// Those that `--series` and `--only` leave. Of conditions on one name any may hold, and of those on several all must.
pub(crate) fn chosen(
    quantities: &Quantities<'_>,
    cells: &[usize],
    texts: &[&str],
    only: &[&str],
) -> Result<Vec<usize>> {
    let example = &quantities.cell(cells[0]).name;
    let mut cells: Vec<usize> = cells
        .iter()
        .copied()
        .filter(|at| {
            texts.is_empty() || texts.iter().any(|text| quantities.cell(*at).name.contains(text))
        })
        .collect();
    if cells.is_empty() {
        refuse!("--series: no name has '{}' in it; one is '{example}'", texts.join("' or '"));
    }
    let mut conditions: Vec<(String, Vec<&str>)> = Vec::new();
    for condition in only.iter().copied() {
        let is_title =
            quantities.analysis.cells.iter().any(|cell| cell.title.as_deref() == Some(condition));
        let (name, values) = match condition.split_once('=') {
            Some((name, values)) if !is_title => {
                (quantities.resolve("only", name)?, values.split(',').map(str::trim).collect())
            }
            _ if is_title => ("run".to_owned(), vec![condition]),
            _ if quantities.cell(cells[0]).title.is_some() => {
                ("run".to_owned(), condition.split(',').map(str::trim).collect())
            }
            _ => refuse!(
                "--only {condition} needs a setting and its value, as in --only rule=sgd, since no run here has a name"
            ),
        };
        match conditions.iter_mut().find(|(own, _)| *own == name) {
            Some((_, known)) => known.extend(values),
            None => conditions.push((name, values)),
        }
    }
    for (name, wanted) in &conditions {
        let text = |at: &usize| quantities.value(*at, name).map(|value| value.text());
        let fits = |own: &str, wanted: &str| {
            let is_same_number = own.parse::<f64>().is_ok_and(|own| wanted.parse() == Ok(own));
            own == wanted || is_same_number || (name != "run" && split(own).0 == wanted)
        };
        if let Some(absent) = wanted
            .iter()
            .find(|wanted| !cells.iter().filter_map(text).any(|own| fits(&own, wanted)))
        {
            let known: Vec<String> =
                Factor { name: name.clone(), values: cells.iter().map(text).collect() }
                    .levels()
                    .into_iter()
                    .flatten()
                    .take(12)
                    .collect();
            refuse!(
                "--only: no run has {name} '{absent}'; there are '{}'",
                crate::support::text::printable(&known.join("', '"))
            );
        }
        cells.retain(|at| {
            text(at).is_some_and(|own| wanted.iter().any(|wanted| fits(&own, wanted)))
        });
    }
    Ok(cells)
}

/// What `--best` leaves of some cells.
pub(crate) struct Best {
    /// The settings or options, in their usual spelling.
    pub names: Vec<String>,
    pub cells: Vec<usize>,
    /// A note, if any of their values is at an end of its grid.
    pub edge: Option<String>,
}

pub(crate) fn best(quantities: &Quantities<'_>, among: &[usize], names: &[&str]) -> Result<Best> {
    let names: Vec<String> =
        names.iter().map(|name| quantities.resolve("best", name)).collect::<Result<_>>()?;
    let cells = ranked_first(quantities, among, &names)?;
    Ok(Best { edge: at_an_edge(quantities, among, &cells, &names), names, cells })
}

/// Of the `cells` that differ only in the settings or options called `names`, the one that the study ranks first.
fn ranked_first(
    quantities: &Quantities<'_>,
    cells: &[usize],
    names: &[String],
) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok(cells.to_vec());
    } else if let Some(name) =
        names.iter().find(|name| *name == "run" || !Quantities::is_given(name))
    {
        refuse!("--best needs a setting or an option, such as lr, and {name} is neither");
    }
    let settings: Vec<&str> = names.iter().filter_map(|name| name.split('.').next()).collect();
    let without_option = |at: usize, setting: &str| {
        let (base, mut options) = quantities.choice(at, setting)?.clone();
        options.retain(|(key, _)| !names.contains(&format!("{setting}.{key}")));
        Some((base, options))
    };
    let are_rivals = |a: usize, b: usize| {
        let mut with_options = names.iter().filter_map(|name| Some(name.split_once('.')?.0));
        quantities.cell(a).differs_only_by(quantities.cell(b), &settings)
            && with_options.all(|setting| without_option(a, setting) == without_option(b, setting))
    };
    let mut best: Vec<usize> = Vec::new();
    for at in quantities.analysis.ranking().into_iter().filter(|at| cells.contains(at)) {
        if !best.iter().any(|better| are_rivals(*better, at)) {
            best.push(at);
        }
    }
    Ok(cells.iter().copied().filter(|at| best.contains(at)).collect())
}

/// A note, if a cell that is `best` among `cells` has the least or the greatest value tried of one of `names`.
fn at_an_edge(
    quantities: &Quantities<'_>,
    cells: &[usize],
    best: &[usize],
    names: &[String],
) -> Option<String> {
    let settings = Vec::from_iter(names.iter().filter_map(|name| name.split('.').next()));
    let is_at_an_edge = |at: usize, name: &String| {
        let cell = quantities.cell(at);
        let rivals =
            cells.iter().filter(|it| quantities.cell(**it).differs_only_by(cell, &settings));
        let tried = Factor::of(quantities, &Vec::from_iter(rivals.copied()), name);
        // A tuned step size has no value here, and is in no grid.
        let levels = Vec::from_iter(tried.levels().into_iter().filter(Option::is_some));
        let own = Factor::of(quantities, &[at], name).values;
        tried.is_ordered()
            && levels.len() > 1
            && [levels.first(), levels.last()].contains(&own.first())
    };
    let count = best.iter().filter(|at| names.iter().any(|name| is_at_an_edge(**at, name))).count();
    (count > 0)
        .then(|| format!("the best is at an end of the grid for {count} of the {}", best.len()))
}
