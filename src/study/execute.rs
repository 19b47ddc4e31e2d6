//! From a design to its results: load the data, describe the study in its folder, and run it.

use std::collections::BTreeSet;

use super::design::Design;
use super::executor::{Executor, key};
use super::{Study, surfaces, sweep};
use crate::core::metrics::{Event, Observer, Warning, WarningKind};
use crate::results::folder::FORMAT;
use crate::results::{Folder, Manifest, RankBy};
use crate::run::settings::ProblemPlan;
use crate::run::train::Problem;
use crate::support::error::{Error, Result, refuse};
use crate::support::text::shell_word;

/// Returns how many runs it made.
pub(super) fn execute(
    study: &Study,
    design: &Design,
    folder: &Folder,
    observer: &dyn Observer,
) -> Result<usize> {
    // Every part checks the whole study, so that all describe it alike.
    let plans: Result<Vec<_>> =
        design.groups.iter().flatten().map(|cell| ProblemPlan::new(&cell.config)).collect();
    let (problems, own) = Problem::load_each(plans?, observer)?;
    if study.rank_by == RankBy::Validation
        && problems.iter().any(|problem| problem.data().validation_rows == 0)
    {
        refuse!(
            "--rank-by validation needs validation rows, since the test rows must not steer a choice: give --validation FILE or --validation-fraction 0.15"
        );
    }
    let fingerprints: BTreeSet<_> =
        problems.iter().map(|problem| problem.data().fingerprint).collect();
    let id = key(&format!("{} {fingerprints:?}", design.identity));
    let executor = Executor::new(folder, observer, id.clone(), design.repeats, study.kind);

    let (mut own, mut notes, mut groups) = (own.into_iter(), design.notes.clone(), Vec::new());
    let (mut refusal, mut planned, mut others) = (None, Vec::new(), Vec::new());
    for (place, group) in design.groups.iter().enumerate() {
        let mut cells = Vec::new();
        for (cell, problem) in group.iter().zip(&mut own) {
            match executor.load(
                &problems[problem],
                &design.budgeted(cell, &problems[problem]),
                place,
            ) {
                Ok(cell) => cells.push(cell),
                Err(Error::Usage(why)) => {
                    let note = format!("Skipped {}: {}.", cell.flags(), refusal.insert(why));
                    notes.push(Warning::new(WarningKind::Skipped, note));
                }
                Err(other) => return Err(other),
            }
        }
        let steps = if design.sweeps { sweep::first_steps(&cells) } else { 1 };
        planned.push(cells.iter().map(|cell| steps * cell.seeds(design.repeats)).sum());
        if !design.owns(place) {
            others.extend(cells);
        } else if !cells.is_empty() {
            groups.push(cells);
        }
    }
    if let Some(why) = refusal.filter(|_| planned.iter().all(|runs| *runs == 0)) {
        return Err(Error::Usage(why));
    }
    notes.iter().for_each(|note| observer.on(Event::Warning(note)));
    let (kind, question, experiment) =
        (study.kind, study.question.clone(), study.as_experiment(&folder.path));
    let command = match (&*study.command, &experiment) {
        ("", Some(_)) => format!("sgdlab run {}", shell_word(&folder.path.to_string_lossy())),
        (given, _) => given.to_owned(),
    };
    folder.open(Manifest {
        format: FORMAT,
        kind,
        question,
        command,
        experiment,
        rank_by: study.rank_by.clone(),
        figures: study
            .figures
            .iter()
            .map(|(name, plot)| (name.clone(), serde_json::json!(plot)))
            .collect(),
        notes: notes.iter().map(Warning::to_string).collect(),
        planned,
        id: id.clone(),
        earlier: Vec::new(),
    })?;
    // All at once, since a sweep may not come back to every step size that it once tried.
    let outdated = folder.supersede_runs(|tag| tag.id == id && design.owns(tag.place))?;
    if outdated > 0 {
        let message = format!(
            "{outdated} stored run(s) predate corrections to sgdlab, and are made again. The old results are kept in superseded/"
        );
        observer.on(Event::Warning(&Warning::new(WarningKind::Substitution, message)));
    }

    if design.sweeps {
        sweep::all(&executor, groups)?;
    } else {
        executor.run_grid(groups.concat(), others)?;
    }
    surfaces::save(&problems, &id, folder, observer)?;
    Ok(executor.made())
}
