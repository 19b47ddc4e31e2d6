//! A study's tables, as text that a terminal or a page lays out.

use std::fmt;

use super::analysis::{Analysis, Cell, MedianRange, Scaling, Stability};
use crate::results::StudyKind;
use crate::support::text::{duration, figure, percent, printable, significant};

/// The first column names each row. Any text may come from the user's files.
pub(crate) struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

const NOTHING: &str = "-";

impl Table {
    /// Leaves out columns with nothing in them.
    fn new(title: String, rows: Vec<Vec<(&str, Option<String>)>>) -> Self {
        let columns: Vec<usize> =
            (0..rows[0].len()).filter(|at| rows.iter().any(|row| row[*at].1.is_some())).collect();
        let texts = |row: &Vec<(&str, Option<String>)>| {
            columns.iter().map(|at| row[*at].1.clone().unwrap_or(NOTHING.to_owned())).collect()
        };
        Self {
            title,
            header: columns.iter().map(|at| rows[0][*at].0.to_owned()).collect(),
            rows: rows.iter().map(texts).collect(),
        }
    }
}

/// The tables that answer the study's question.
pub(crate) fn main(analysis: &Analysis) -> Vec<Table> {
    match analysis.manifest.kind {
        StudyKind::Staleness if !analysis.stability.is_empty() => {
            analysis.stability.iter().map(|map| stability(map, &analysis.cells)).collect()
        }
        _ => {
            let rankings = analysis
                .rankings()
                .into_iter()
                .map(|ranked| ranking(&ranked, analysis.among(&ranked), &analysis.measures()));
            analysis.scaling.iter().map(scaling).chain(rankings).collect()
        }
    }
}

/// The tables that only the page has room for.
pub(crate) fn further(analysis: &Analysis) -> Vec<Table> {
    let has_other_target = analysis.cells.iter().any(|cell| cell.target_measure() != "gap");
    if analysis.manifest.kind == StudyKind::Staleness || has_other_target {
        return Vec::new();
    }
    let at_gap = |gap: f64| {
        let row = |cell: &&Cell| {
            [("run", Some(cell.name.clone()))].into_iter().chain(to_target(cell, gap)).collect()
        };
        Table::new(
            format!("To a gap of {gap}: median [least, greatest]"),
            analysis.ranked().iter().map(row).collect(),
        )
    };
    [0.1, 0.001].map(at_gap).into()
}

fn ranking(ranked: &[&Cell], task: Option<String>, measures: &[&str]) -> Table {
    let score = ranked[0].score_name().unwrap_or_default();
    let [validation, test] =
        ["validation", "test"].map(|rows| format!("{rows} {}", score.to_lowercase()));
    let row = |cell: &&Cell| {
        let staleness = |of: fn(&crate::Distribution) -> f64| {
            cell.over_runs(|run| Some(of(&run.staleness.as_ref()?.distribution))).median
        };
        let (mean, p99) = (staleness(|spread| spread.mean), staleness(|spread| spread.p99 as f64));
        let mut row = vec![("run", Some(cell.name.clone())), ("lr", cell.lr().map(figure))];
        row.extend(to_target(cell, cell.target_level()));
        let bytes =
            cell.bytes_to_target().map(|bytes| bytes.median).filter(|bytes| bytes.is_finite());
        row.push(("bytes sent", bytes.map(|bytes| crate::support::text::bytes(bytes as u64))));
        row.push(("tail gap", Some(tail_gap(cell))));
        for name in measures {
            let end = cell.ending(name).map(|end| end.median).filter(|end| end.is_finite());
            row.push((name, end.map(figure)));
        }
        for (heading, score) in
            [(&validation, cell.score(|end| end.validation)), (&test, cell.score(|end| end.test))]
        {
            row.push((heading.as_str(), score.map(|score| significant(score.value(), 4))));
        }
        row.push((
            "staleness (p99)",
            mean.is_finite().then(|| format!("{} ({p99})", figure(mean))),
        ));
        row
    };
    let task = task.map(|task| format!(", with {task}")).unwrap_or_default();
    let title = format!(
        "To {}{task}: median [least, greatest] of the repeats",
        ranked[0].target_in_words()
    );
    Table::new(title, ranked.iter().map(row).collect())
}

fn to_target(cell: &Cell, gap: f64) -> [(&'static str, Option<String>); 2] {
    let (arrival, runs) = (cell.arrival(gap), cell.runs.len());
    let spell = |spread: MedianRange, budget: String, spell: fn(f64) -> String| {
        let one = |value: f64| if value.is_finite() { spell(value) } else { budget.clone() };
        match spread.median.is_finite() && runs > 1 {
            true => format!("{} [{}, {}]", one(spread.median), one(spread.low), one(spread.high)),
            false => one(spread.median),
        }
    };
    let longest = |of: fn(&crate::Final) -> f64| cell.over_runs(|run| Some(of(&run.end))).high;
    // A run that diverged used little of its budget, but would not have arrived within it.
    let (epochs, seconds) = match cell.diverged() == runs {
        true => (cell.number("epochs"), "never".to_owned()),
        false => {
            (Some(longest(|end| end.epoch)), format!(">{}", duration(longest(|end| end.seconds))))
        }
    };
    let epochs = epochs.map_or("never".to_owned(), |epochs| format!(">{}", figure(epochs)));
    let count = if arrival.reached < runs {
        format!(" ({} of {runs} reached)", arrival.reached)
    } else {
        String::new()
    };
    [
        ("epochs", Some(spell(arrival.epochs, epochs, figure) + &count)),
        ("time", Some(spell(arrival.seconds, seconds, duration))),
    ]
}

fn tail_gap(cell: &Cell) -> String {
    match (cell.tail_gap().median, cell.diverged()) {
        (gap, 0) if gap.is_finite() => figure(gap),
        (_, 0) => NOTHING.to_owned(),
        (gap, diverged) if gap.is_finite() => format!("{} ({diverged} diverged)", figure(gap)),
        (_, diverged) => format!("{diverged} of {} diverged", cell.runs.len()),
    }
}

fn scaling(series: &Scaling) -> Table {
    let has_interval = series
        .points
        .iter()
        .any(|point| point.speedup.is_some_and(|speedup| speedup.interval.is_some()));
    let heading = if has_interval { "speed-up [90%]" } else { "speed-up" };
    let beyond_noise = |share| if share < 0.0 { "within noise".to_owned() } else { percent(share) };
    let rows = series.points.iter().map(|point| {
        let speedup = point.speedup.map(|speedup| match speedup.interval {
            Some([low, high]) => {
                format!("{} [{}, {}]", figure(speedup.value), figure(low), figure(high))
            }
            None => figure(speedup.value),
        });
        vec![
            ("workers", Some(point.workers.to_string())),
            (heading, Some(speedup.unwrap_or("target missed".to_owned()))),
            ("= statistical", point.statistical.map(figure)),
            ("x hardware", point.hardware.map(figure)),
            (
                "(overhead x independent x sharing)",
                point.factors.map(|factors| {
                    format!(
                        "({})",
                        [factors.overhead, factors.independent, factors.sharing]
                            .map(figure)
                            .join(" x ")
                    )
                }),
            ),
            ("bottleneck", point.bottleneck().map(|(cause, _)| cause.to_string())),
            ("epoch", Some(duration(point.seconds_per_epoch))),
            ("memory roof", point.roof.map(duration)),
            ("waiting", point.waiting.map(percent)),
            ("tracing cost", point.tracing_cost.map(beyond_noise)),
        ]
    });
    let fraction = series.serial_fraction.map(|share| {
        let meaning = if share > 1.0 { " (above 1: workers slow an epoch down)" } else { "" };
        format!(": fitted serial fraction {}{meaning}", significant(share, 2))
    });
    Table::new(format!("{}{}", series.name, fraction.unwrap_or_default()), rows.collect())
}

fn stability(map: &Stability, cells: &[Cell]) -> Table {
    let rows = map.columns.iter().map(|column| {
        let at_least = if column.first_unstable.is_none() { ">=" } else { "" };
        let largest = column
            .largest_stable
            .map_or("none".to_owned(), |lr| format!("{at_least}{}", figure(lr)));
        let noise = if column.is_bound_by_noise() { " (gradient noise binds first)" } else { "" };
        vec![
            ("delay", Some(column.delay.to_string())),
            ("largest stable step", Some(largest)),
            ("theory", column.theory.map(|limit| figure(limit) + noise)),
            ("step with the least tail gap", column.best.map(|(lr, _)| figure(lr))),
            ("its tail gap", column.best.map(|(_, at)| tail_gap(&cells[at]))),
            ("step soonest at the target", column.soonest.map(|(lr, _)| figure(lr))),
            (
                "its epochs",
                Some(column.soonest.map_or("not reached".to_owned(), |(_, epochs)| figure(epochs))),
            ),
        ]
    });
    Table::new(format!("{} (simulated)", map.name), rows.collect())
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<Vec<String>> = [&self.header]
            .into_iter()
            .chain(&self.rows)
            .map(|row| row.iter().map(|text| printable(text)).collect())
            .collect();
        let width =
            |at: usize| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0);
        let widths: Vec<usize> = (0..self.header.len()).map(width).collect();
        writeln!(f, "{}", printable(&self.title))?;
        for line in &lines {
            let padded: String =
                line.iter().zip(&widths).map(|(text, width)| format!("  {text:width$}")).collect();
            writeln!(f, "{}", padded.trim_end())?;
        }
        Ok(())
    }
}
