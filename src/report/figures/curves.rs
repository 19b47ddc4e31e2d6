//! Convergence: along a run, and against a setting.

use super::chart::{Axis, Chart, Pen, Series};
use super::svg::MOST_SERIES;
use crate::error::{Result, refuse};
use crate::metrics::{Point, Stop};
use crate::report::analysis::{Cell, MedianRange, names};
use crate::train::Outcome;

const MOST_POINTS: usize = 250;
/// Smaller gaps are rounding, and would flatten every other curve.
const LEAST_GAP: f64 = 1e-8;
/// A curve leaves the plot at this many times the highest start.
const HEADROOM: f64 = 30.0;
/// If a curve reaches its target within this share of the width, a linear axis would hide the race.
const EARLY: f64 = 0.1;

pub(in crate::report) const ALONG_A_RUN: [&str; 4] = ["epochs", "seconds", "updates", "bytes"];
pub(in crate::report) const LEVELS: [&str; 3] = ["gap", "objective", "consensus"];
pub(in crate::report) const SUMMARIES: [&str; 4] =
    ["tail-gap", "epochs-to-target", "seconds-to-target", "bytes-to-target"];

fn capped<T>(mut all: Vec<T>, notes: &mut Vec<String>) -> Vec<T> {
    if all.len() > MOST_SERIES {
        notes.push(format!("the best {MOST_SERIES} of {} series", all.len()));
        all.truncate(MOST_SERIES);
    }
    all
}

/// `level` against `x`, for cells that come best first. `is_log` overrules the choice of x's scale.
pub(super) fn along_runs(cells: &[&Cell], x: &str, level: &str, is_log: Option<bool>) -> Chart {
    let x_of = |point: &Point| match x {
        "seconds" => point.seconds,
        "updates" => point.updates as f64,
        "bytes" => point.bytes.unwrap_or(0) as f64,
        _ => point.epoch,
    };
    let y_of = |point: &Point| {
        if level == "gap" {
            point.gap.map_or(f64::INFINITY, |gap| gap.max(LEAST_GAP))
        } else if level == "consensus" {
            point.consensus.unwrap_or(0.0)
        } else {
            point.objective
        }
    };
    let mut notes = vec!["median and range of the repeats".to_owned()];
    let cells = capped(cells.to_vec(), &mut notes);
    let end = |run: &Outcome| run.trace.last().map_or(0.0, x_of);
    let width = cells.iter().flat_map(|cell| &cell.runs).map(end).fold(0.0, f64::max);
    let arrival = |cell: &&Cell| {
        let is_there = |point: &&Point| point.gap.is_some_and(|gap| gap <= cell.target_gap());
        cell.over_runs(|run| run.trace.iter().find(is_there).map(x_of)).median
    };
    let soonest = cells.iter().map(arrival).filter(|x| *x > 0.0).fold(width, f64::min);
    let is_log = is_log.unwrap_or(soonest < EARLY * width) && width > 0.0;
    let left = if is_log { soonest / 100.0 } else { 0.0 };
    let series = |(at, cell): (usize, &&Cell)| {
        let mut by_length: Vec<&Outcome> = cell.runs.iter().collect();
        by_length.sort_by(|a, b| end(a).total_cmp(&end(b)));
        // The curve goes as far as half of the runs do.
        let guide = &by_length[by_length.len() / 2].trace;
        let places =
            guide.iter().step_by(guide.len().div_ceil(MOST_POINTS)).chain(guide.last()).map(x_of);
        let points = places.filter(|x| *x >= left).map(|x| {
            (x, MedianRange::of(cell.runs.iter().map(|run| level_at(&run.trace, x, x_of, y_of))))
        });
        let diverged = cell.runs.iter().filter(|run| run.stop == Stop::Diverged);
        let crosses = diverged.map(|run| end(run).max(left)).collect();
        Series { crosses, ..Series::with_spread(marked(cell), Pen::Line(at), points) }
    };
    let start = cells
        .iter()
        .map(|cell| y_of(&cell.runs[0].trace[0]))
        .filter(|start| start.is_finite())
        .fold(0.0, f64::max);
    let clock = if x == "seconds" && cells.iter().all(|cell| cell.is_simulated()) {
        "simulated seconds"
    } else {
        x
    };
    let mut series: Vec<Series> = cells.iter().enumerate().map(series).collect();
    let target = cells[0].target_gap();
    if level == "gap" && cells.iter().all(|cell| cell.target_gap() == target) {
        let first = series.iter().filter_map(|series| series.points.first());
        let ends = [first.map(|point| point.0).fold(width, f64::min), width];
        series.push(Series::through("target", Pen::Guide("1 3"), ends.map(|x| (x, target))));
    }
    Chart {
        title: format!("The {level} against {clock}"),
        x: if is_log { Axis::log(format!("{clock} (log scale)")) } else { Axis::linear(clock) },
        y: Axis {
            ceiling: (start > 0.0).then_some(HEADROOM * start),
            ..Axis::log(format!("{level} (log scale)"))
        },
        series,
        notes,
        ..Chart::default()
    }
}

fn marked(cell: &Cell) -> String {
    match cell.diverged() {
        0 => cell.name.clone(),
        diverged => format!("{}: {diverged} of {} diverged (×)", cell.name, cell.runs.len()),
    }
}

/// Between points on a log scale. A run that has ended keeps its last value.
fn level_at(
    trace: &[Point],
    x: f64,
    x_of: impl Fn(&Point) -> f64,
    y_of: impl Fn(&Point) -> f64,
) -> f64 {
    let next = trace.partition_point(|point| x_of(point) <= x);
    let before = &trace[next.saturating_sub(1)];
    match trace.get(next) {
        Some(after) if x > x_of(before) && y_of(before) > 0.0 => {
            y_of(before)
                * (y_of(after) / y_of(before))
                    .powf((x - x_of(before)) / (x_of(after) - x_of(before)))
        }
        _ => y_of(before),
    }
}

/// Cells that differ by one setting alone, each with its value.
type Group<'a> = Vec<(f64, &'a Cell)>;

/// One of [`SUMMARIES`] against a numeric setting, with a series for each set of the other settings.
pub(super) fn against_setting(
    cells: &[&Cell],
    setting: &str,
    summary: &str,
    is_log: Option<bool>,
) -> Result<Chart> {
    let axes = if setting == "delay" || setting == "workers" {
        vec!["delay", "workers"]
    } else {
        vec![setting]
    };
    let mut groups: Vec<Group<'_>> = Vec::new();
    for &cell in cells {
        let Some(x) = cell.number(setting) else { continue };
        match groups.iter_mut().find(|group| group[0].1.differs_only_by(cell, &axes)) {
            Some(group) => group.push((x, cell)),
            None => groups.push(vec![(x, cell)]),
        }
    }
    if groups.is_empty() {
        refuse!("--x: none of these runs has a number for {setting}");
    }
    let mut notes = vec!["median and range of the repeats; × marks a miss".to_owned()];
    let groups = capped(groups, &mut notes);
    let is_log = is_log != Some(false) && groups.iter().flatten().all(|(x, _)| *x > 0.0);
    let names = names(&groups.iter().map(|group| group[0].1).collect::<Vec<_>>(), &axes, &[]);
    let series = |(at, (mut group, name)): (usize, (Group<'_>, String))| {
        group.sort_by(|a, b| a.0.total_cmp(&b.0));
        let value = |cell: &Cell| match summary {
            "epochs-to-target" => cell.arrival(cell.target_gap()).epochs,
            "seconds-to-target" => cell.arrival(cell.target_gap()).seconds,
            "bytes-to-target" => cell.bytes_to_target().unwrap_or(MedianRange::of([f64::INFINITY])),
            _ => cell.tail_gap(),
        };
        let (found, missed): (Vec<_>, Vec<_>) = group
            .iter()
            .map(|(x, cell)| (*x, value(cell)))
            .partition(|(_, y)| y.median.is_finite());
        Series {
            crosses: missed.iter().map(|(x, _)| *x).collect(),
            ..Series::with_spread(name, Pen::Dots(at), found)
        }
    };
    let (summary, setting) =
        (summary.replace('-', " "), if setting == "lr" { "step size" } else { setting });
    Ok(Chart {
        title: format!("The {summary} against {setting}"),
        x: if is_log { Axis::log(format!("{setting} (log scale)")) } else { Axis::linear(setting) },
        y: Axis {
            ceiling: (summary == "tail gap").then_some(HEADROOM),
            ..Axis::log(format!("{summary} (log scale)"))
        },
        series: groups.into_iter().zip(names).enumerate().map(series).collect(),
        notes,
        ..Chart::default()
    })
}
