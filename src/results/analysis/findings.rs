//! The sentences at the head of a report.

use super::naming::listing;
use super::stability::Column;
use super::statistics::FEWEST_REPEATS;
use super::{Analysis, Cell, MedianRange, Ratio, Scaling, Stability};
use crate::results::{RankBy, StudyKind};
use crate::support::groups::grouped;
use crate::support::text::{bytes, counted, duration, figure, significant};

pub(super) fn findings(analysis: &Analysis) -> Vec<String> {
    match analysis.manifest.kind {
        StudyKind::Scale if !analysis.scaling.is_empty() => {
            let verdicts =
                analysis.scaling.iter().map(|series| on_scaling(series, &analysis.cells));
            verdicts.chain(on_free_sharing(&analysis.cells)).collect()
        }
        StudyKind::Staleness => on_tolerance(analysis)
            .into_iter()
            .chain(analysis.stability.iter().map(on_stability))
            .collect(),
        _ if analysis.manifest.rank_by == RankBy::Validation => {
            analysis.rankings().iter().map(|ranked| on_validation(ranked)).collect()
        }
        _ if let RankBy::Measure(name) = &analysis.manifest.rank_by => {
            analysis.rankings().iter().map(|ranked| on_measure(ranked, name)).collect()
        }
        _ => {
            let by_time = analysis.can_compare_seconds();
            let rankings = analysis.rankings();
            let findings = |ranked: &Vec<&Cell>| {
                let among =
                    analysis.among(ranked).map(|task| format!("With {task}. ")).unwrap_or_default();
                on_ranking(ranked, by_time)
                    .into_iter()
                    .map(move |finding| format!("{among}{finding}"))
            };
            rankings.iter().flat_map(findings).collect()
        }
    }
}

/// What to add if the repeats cannot tell the second of two cells from the first, by a figure that is best when low.
fn doubt(cells: [&Cell; 2], [first, next]: [MedianRange; 2]) -> &'static str {
    if first.high >= next.low {
        ", which is within the spread of the repeats"
    } else if cells.iter().any(|cell| cell.runs.len() < FEWEST_REPEATS) {
        ", on too few repeats to rule out chance"
    } else {
        ""
    }
}

/// The cell with the least of a figure, its median, and what to add if the repeats cannot tell it from the next.
fn least<'a>(
    cells: &[&'a Cell],
    of: impl Fn(&Cell) -> Option<MedianRange>,
) -> Option<(&'a Cell, f64, String)> {
    let figures = cells.iter().filter_map(|cell| Some((*cell, of(cell)?)));
    let mut figures = Vec::from_iter(figures.filter(|(_, own)| own.median.is_finite()));
    figures.sort_by(|a, b| a.1.median.total_cmp(&b.1.median));
    let (best, own) = *figures.first()?;
    let rival = figures.get(1).filter(|(next, its)| !doubt([best, next], [own, *its]).is_empty());
    let doubt = rival.map(|(next, _)| format!(" The repeats cannot tell it from {}.", next.name));
    Some((best, own.median, doubt.unwrap_or_default()))
}

fn on_measure(ranked: &[&Cell], name: &str) -> String {
    let ending = |cell: &Cell| cell.ending(name).filter(|end| end.median.is_finite());
    let Some(best) = ending(ranked[0]) else {
        return format!("No cell has a value for {name} at the end of most of its runs.");
    };
    let next = ranked.get(1).and_then(|next| {
        let end = ending(next)?;
        let doubt = doubt([ranked[0], next], [best, end]);
        Some(format!(" Next is {}, with {}{doubt}.", next.name, figure(end.median)))
    });
    format!(
        "Lowest {name} at the end: {}, with {}.{}",
        ranked[0].name,
        figure(best.median),
        next.unwrap_or_default()
    )
}

fn on_validation(ranked: &[&Cell]) -> String {
    let spell = |cell: &Cell, of| {
        cell.score(of).map(|score| format!("{} of {}", score.name(), significant(score.value(), 4)))
    };
    let Some(best) = spell(ranked[0], |end| end.validation) else {
        return "No cell has a validation score, since most runs of each diverged.".to_owned();
    };
    let test = spell(ranked[0], |end| end.test).map(|test| format!(", and a test {test}"));
    let next = ranked.get(1).and_then(|next| {
        let pair = [ranked[0], next];
        let doubt = doubt(pair, pair.map(Cell::validation_error));
        Some(format!(
            " Next is {}, with a validation {}{doubt}.",
            next.name,
            spell(next, |end| end.validation)?
        ))
    });
    format!(
        "Best on the validation rows: {}, with a validation {best}{}.{}",
        ranked[0].name,
        test.unwrap_or_default(),
        next.unwrap_or_default()
    )
}

fn on_ranking(ranked: &[&Cell], by_time: bool) -> Vec<String> {
    let arrival = |cell: &Cell| cell.arrival(cell.target_level());
    let cost = |cell: &Cell| if by_time { arrival(cell).seconds } else { arrival(cell).epochs };
    let (first, target) = (ranked[0], ranked[0].target_in_words());
    let mut findings = Vec::new();
    if cost(first).median.is_finite() {
        let (epochs, seconds) =
            (figure(arrival(first).epochs.median), duration(arrival(first).seconds.median));
        let time = if by_time { format!("{seconds} and ") } else { String::new() };
        let mut sentence =
            format!("First to {target}: {}, after {time}{epochs} epochs.", first.name);
        if let Some(next) =
            ranked.get(1).filter(|next| cost(next).median.is_finite() && cost(first).median > 0.0)
        {
            let doubt = doubt([first, next], [cost(first), cost(next)]);
            sentence += &format!(
                " Next is {}, at {}x that{doubt}.",
                next.name,
                figure(cost(next).median / cost(first).median)
            );
        }
        findings.push(sentence);
        let thrifty = least(ranked, |cell| Some(arrival(cell).epochs));
        if let Some((cell, epochs, doubt)) = thrifty.filter(|(cell, ..)| cell.name != first.name) {
            findings.push(format!("Fewest epochs: {}, with {}.{doubt}", cell.name, figure(epochs)));
        }
        let is_about_bytes = ranked
            .iter()
            .any(|cell| cell.setting("compress").or(cell.setting("topology")).is_some());
        if let Some((cell, sent, doubt)) =
            least(ranked, Cell::bytes_to_target).filter(|_| is_about_bytes)
        {
            findings.push(format!(
                "Fewest bytes: {}, with {}.{doubt}",
                cell.name,
                bytes(sent as u64)
            ));
        }
    } else {
        findings.push(format!("Nothing reached {target} in most of its runs."));
    }
    if let Some((cell, gap, doubt)) = least(ranked, |cell| Some(cell.tail_gap())) {
        let (name, gap) = (&cell.name, figure(gap));
        findings.push(format!("Closest at the end: {name}, with a tail gap of {gap}.{doubt}"));
    }
    findings.extend(
        listing(ranked.iter().copied(), |cell| cell.diverged() > 0)
            .map(|names| format!("Runs diverged in: {names}.")),
    );
    findings
}

fn on_scaling(series: &Scaling, cells: &[Cell]) -> String {
    let (last, beyond) =
        series.points[series.last_to_arrive()..].split_first().expect("a series has a point");
    let subject = format!("{} on {}", series.name, counted(last.workers, "worker"));
    let Some(baseline) = series.baseline.map(|at| &cells[at].name) else {
        return format!("{subject} has no serial run on the same machine to be measured against.");
    };
    let verdict = match last.speedup {
        Some(Ratio { value, interval }) => {
            let plainly = if value < 1.0 {
                format!("is {}x slower than", figure(1.0 / value))
            } else {
                format!("is {}x as fast as", figure(value))
            };
            let certainty = match interval {
                Some([low, high]) => {
                    let doubt =
                        if low < 1.0 && high > 1.0 { ", so it may be no different" } else { "" };
                    format!(
                        "the speed-up's 90% interval is {} to {}{doubt}",
                        figure(low),
                        figure(high)
                    )
                }
                None => format!(
                    "how much of that is chance is unknown with fewer than {FEWEST_REPEATS} --repeats"
                ),
            };
            format!("{plainly} the best serial run ({baseline}); {certainty}")
        }
        None => format!("has no speed-up to report against the best serial run ({baseline})"),
    };
    let mut sentences = vec![format!("{subject} {verdict}."), last.verdict(cells)];
    let best = series
        .last_that_pays()
        .filter(|best| series.points.last().is_some_and(|most| best.workers < most.workers))
        .filter(|best| !series.may_be_beaten(best));
    if let Some((best, speedup)) = best.and_then(|best| Some((best.workers, best.speedup?.value))) {
        sentences.push(format!(
            "Adding workers stops paying at {best}, where the speed-up is {}.",
            figure(speedup)
        ));
    }
    if let Some(missed) = beyond.first() {
        let epochs = figure(cells[missed.cell].over_runs(|run| Some(run.end.epoch)).median);
        let from = counted(missed.workers, "worker");
        sentences.push(match series.last_that_pays() {
            _ if missed.most_speedup.is_none() => format!("From {from} on it misses the target."),
            Some(best) if series.may_be_beaten(best) => format!("From {from} on the budget ran out before the target, at {epochs} epochs, so the best number of workers is unknown: give more --epochs."),
            _ => format!("From {from} on it had not reached the target after {epochs} epochs, and was already too late to gain."),
        });
    }
    sentences.join(" ")
}

fn on_free_sharing(cells: &[Cell]) -> Option<String> {
    let free: Vec<&Cell> = cells.iter().filter(|cell| cell.shares_for_free()).collect();
    let is_charged = |cell: &&Cell| {
        [("latency", "0"), ("bandwidth", "unlimited")]
            .iter()
            .any(|(name, free)| cell.setting(name).is_some_and(|given| given != *free))
    };
    let what = if free.iter().any(is_charged) {
        "Sharing is free in this simulation, and messages cost only --latency and --bandwidth"
    } else {
        "Sharing and messages are free in this simulation"
    };
    (!free.is_empty()).then(|| format!("{what}, so it does not show what real cores would gain. To predict that, run sgdlab calibrate and give --machine."))
}

/// Which map stands delay best, among those with the same job times. Step sizes mean different things to
/// different rules, so it goes by how low each ends at the longest delay.
fn on_tolerance(analysis: &Analysis) -> Vec<String> {
    let first = |map: &Stability| &analysis.cells[map.columns[0].steps[0].1];
    let are_rivals = |a: &Cell, b: &Cell| {
        a.setting("compute") == b.setting("compute") && a.shares_a_yardstick_with(b)
    };
    let groups = grouped(&analysis.stability, |maps, map| are_rivals(first(maps[0]), first(map)));
    let verdict = |maps: &Vec<&Stability>| {
        let at = |map: &Stability, delay: usize| {
            let column = map.columns.iter().find(|column| column.delay == delay)?;
            Some(column.best.map(|(_, cell)| &analysis.cells[cell]))
        };
        let mut delays = maps[0].columns.iter().rev().map(|column| column.delay);
        let delay =
            delays.find(|delay| *delay > 0 && maps.iter().all(|map| at(map, *delay).is_some()))?;
        let mut stable: Vec<(&str, &Cell)> =
            maps.iter().filter_map(|map| Some((&*map.name, at(map, delay)??))).collect();
        stable.sort_by(|a, b| a.1.tail_gap().median.total_cmp(&b.1.tail_gap().median));
        let (name, best) = *stable.first()?;
        let next = stable.get(1).map_or("No other is stable there.".to_owned(), |&(name, next)| {
            let doubt = doubt([best, next], [best, next].map(Cell::tail_gap));
            format!("Next is {name}, with {}{doubt}.", figure(next.tail_gap().median))
        });
        Some(format!(
            "Best under a delay of {delay}: {name}, whose best step ends at a tail gap of {}. {next}",
            figure(best.tail_gap().median)
        ))
    };
    groups.iter().filter(|maps| maps.len() > 1).filter_map(verdict).collect()
}

fn on_stability(map: &Stability) -> String {
    let limit = |column: &Column| {
        let step = match (column.largest_stable, column.first_unstable) {
            (None, _) => "none of those tried".to_owned(),
            (Some(lr), None) => format!("at least {}", figure(lr)),
            (Some(lr), Some(_)) => figure(lr),
        };
        let theory =
            column.theory.map(|limit| format!(" (theory for exact gradients: {})", figure(limit)));
        format!("{step} at delay {}{}", column.delay, theory.unwrap_or_default())
    };
    let (first, last) = (&map.columns[0], &map.columns[map.columns.len() - 1]);
    let ends = if map.columns.len() > 1 {
        format!("{}, and {}", limit(first), limit(last))
    } else {
        limit(first)
    };
    let noisy: Vec<String> = map
        .columns
        .iter()
        .filter(|column| column.is_bound_by_noise())
        .map(|column| column.delay.to_string())
        .collect();
    let noise = (!noisy.is_empty()).then(|| {
        format!(" At delay {}, gradient noise sets the limit: a step that exact gradients would survive was unstable.", noisy.join(", "))
    });
    format!("{}: the largest stable step is {ends}.{}", map.name, noise.unwrap_or_default())
}
