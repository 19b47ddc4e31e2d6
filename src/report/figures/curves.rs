//! Convergence along a run.

use std::iter::successors;

use super::{Request, left_off_the_log_scale};
use crate::core::metrics::Stop;
use crate::report::draw::{Axis, Chart, Colour, Pen, Series, Warp};
use crate::results::analysis::{Cell, MedianRange};
use crate::results::quantities::along;
use crate::run::settings::DEFAULT_TARGET_GAP;
use crate::run::train::Outcome;
use crate::support::error::Result;

const MOST_POINTS: usize = 1000;
/// What falls by decades to zero.
const VANISHING: [&str; 4] = ["gap", "excess", "gradient", "distance"];
/// A gap leaves the plot at this many times the highest start.
const HEADROOM: f64 = 30.0;
/// If a curve reaches its target within this share of the width, a linear axis would hide the race.
const EARLY: f64 = 0.1;

type Curve = Vec<(f64, f64)>;

fn curve(run: &Outcome, x: &str, y: &str) -> Curve {
    let target = run.config.get("target-gap").and_then(|gap| gap.as_f64());
    // A log scale has no zero, so that is drawn where f64 loses sight of the start, or else at the run's least.
    let above_zero =
        || (0..run.trace.len()).filter_map(|at| along(run, at, y)).filter(|y| *y > 0.0);
    let least = match VANISHING.contains(&y) {
        // The study's best point has a gap of zero only because nothing lower is known, but it is past the target.
        true if y == "gap" && run.optimum.is_none() => {
            above_zero().fold(target.unwrap_or(DEFAULT_TARGET_GAP) / 10.0, f64::min)
        }
        true => above_zero().fold(f64::EPSILON * above_zero().next().unwrap_or(1.0), f64::min),
        false => f64::MIN,
    };
    let point = |at: usize| {
        Some((
            along(run, at, x)?,
            along(run, at, y).map(|y| if y.is_nan() { f64::INFINITY } else { y.max(least) })?,
        ))
    };
    // The tables charge a leap whole, so a slope must not cross the target before it ends.
    let corner = |at: usize| {
        let (before, after) = (&run.trace[at.checked_sub(1)?], &run.trace[at]);
        let is_stair = after.ends_a_leap()
            && (after.lr.is_none() || (after.gap? <= target? && before.gap > target));
        let ((from, level), (to, _)) = point(at - 1).zip(point(at)).filter(|_| is_stair)?;
        Some((to - 1e-9 * (to - from), level))
    };
    (0..run.trace.len()).flat_map(|at| corner(at).into_iter().chain(point(at))).collect()
}

/// Between points on a log scale. A run that has ended keeps its last value.
fn level_at(curve: &Curve, x: f64) -> f64 {
    let next = curve.partition_point(|point| point.0 <= x);
    let before = curve[next.saturating_sub(1)];
    match curve.get(next) {
        Some(after) if x > before.0 && before.1 > 0.0 && after.1 > 0.0 => {
            before.1 * (after.1 / before.1).powf((x - before.0) / (after.0 - before.0))
        }
        _ => before.1,
    }
}

fn end(curve: &[(f64, f64)]) -> f64 {
    curve.last().map_or(0.0, |point| point.0)
}

/// Where along x to draw the median of `curves`, as far as `guide` goes.
fn places(guide: &[(f64, f64)], curves: &[Curve]) -> Vec<f64> {
    // Every n-th point could hide a swing, so a long curve keeps the lowest and the highest of each stretch.
    let stretches = guide.chunks(guide.len().div_ceil(MOST_POINTS / 2).max(1));
    let by_level = |a: &&(f64, f64), b: &&(f64, f64)| a.1.total_cmp(&b.1);
    let extremes = stretches.flat_map(|points| {
        points.iter().min_by(by_level).into_iter().chain(points.iter().max_by(by_level))
    });
    // The median of a few long steps can turn at any run's.
    let turns = curves.iter().filter(|curve| curve.len() < 64).flatten();
    let points = extremes.chain(turns).chain(guide.first()).chain(guide.last());
    let mut places: Vec<f64> = points.map(|point| point.0).filter(|x| *x <= end(guide)).collect();
    places.sort_by(f64::total_cmp);
    places.dedup();
    places
}

/// The median and range of a cell's runs, from `left` on.
fn series(cell: &Cell, [x, y]: [&str; 2], left: f64, pen: Pen) -> Series {
    let mut curves: Vec<Curve> = cell.runs.iter().map(|run| curve(run, x, y)).collect();
    let diverged = cell.runs.iter().zip(&curves).filter(|(run, _)| run.stop == Stop::Diverged);
    let crosses = diverged.map(|(_, curve)| end(curve).max(left)).collect();
    curves.retain(|curve| !curve.is_empty());
    curves.sort_by(|a, b| end(a).total_cmp(&end(b)));
    // The curve goes as far as half of the runs do.
    let guide = curves.get(curves.len() / 2).map_or(&[][..], Vec::as_slice);
    let places = places(guide, &curves).into_iter();
    let starts_late = guide.first().is_some_and(|first| first.0 < left)
        && guide.last().is_some_and(|last| last.0 > left);
    // A straight line from the edge of a log axis would fall long before the run's next point.
    let next = guide.iter().map(|point| point.0).find(|x| *x >= left).filter(|_| starts_late);
    let lead_in = successors(Some(left), |x| Some(2.0 * x)).take_while(|x| Some(*x) < next);
    let places = lead_in.chain(places.filter(|x| *x >= left));
    Series {
        pen,
        points: places
            .map(|x| (x, MedianRange::of(curves.iter().map(|curve| level_at(curve, x)))))
            .collect(),
        crosses,
    }
}

pub(super) fn along_runs(request: &Request<'_>) -> Result<Chart> {
    let Request { quantities, x, ys, .. } = request;
    let (cells, y): (Vec<&Cell>, &str) =
        (request.cells.iter().map(|at| quantities.cell(*at)).collect(), &ys[0]);
    let runs = || cells.iter().flat_map(|cell| &cell.runs);
    let width = runs().filter_map(|run| along(run, run.trace.len() - 1, x)).fold(0.0, f64::max);
    let arrival = |cell: &&Cell| {
        cell.over_runs(|run| {
            curve(run, x, cell.target_measure())
                .into_iter()
                .find(|(_, gap)| *gap <= cell.target_level())
                .map(|(x, _)| x)
        })
        .median
    };
    let soonest = cells.iter().map(arrival).filter(|x| *x > 0.0).fold(width, f64::min);
    let is_log = request.is_log[0]
        .unwrap_or(soonest < EARLY * width && y == cells[0].target_measure())
        && width > 0.0;
    let first = runs()
        .filter_map(|run| along(run, 1.min(run.trace.len() - 1), x))
        .filter(|x| *x > 0.0)
        .fold(width, f64::min);
    let left = if is_log { (soonest / 100.0).max(first) } else { 0.0 };

    let starts = runs().flat_map(|run| ys.iter().filter_map(|y| curve(run, x, y).first().copied()));
    let start =
        starts.map(|(_, start)| start).filter(|start| start.is_finite()).fold(0.0, f64::max);
    let is_accuracy = request.label(y).ends_with("accuracy");
    let optimum = cells[0].runs[0]
        .optimum
        .map(|optimum| optimum.objective)
        .filter(|_| cells.iter().all(|cell| cell.shares_a_yardstick_with(cells[0])));
    let is_steep = VANISHING.contains(&y)
        || y == "consensus"
        || (y == "objective" && optimum.is_none_or(|least| least > 0.0 && start > 10.0 * least));
    let warp = if request.is_log[1].unwrap_or(is_steep) { Warp::Log } else { Warp::Linear };
    let ceiling = match y {
        _ if VANISHING.contains(&y) => Some(HEADROOM * start),
        "objective" | "train" | "validation" | "test" if !is_accuracy => {
            Some(start * if warp == Warp::Log { HEADROOM } else { 1.15 })
        }
        _ => None,
    };
    let mut chart = Chart {
        x: Axis::new(&quantities.label(x), if is_log { Warp::Log } else { Warp::Linear }),
        y: Axis {
            ceiling: ceiling.filter(|ceiling| *ceiling > 0.0),
            ..Axis::new(&request.y_label(), warp)
        },
        higher_is_better: is_accuracy,
        ..request.chart()
    };
    let (mut unseen, mut has_dots) = (Vec::new(), false);
    for group in request.encoding(&[]).apply(&mut chart, Pen::line(Colour::BLACK))? {
        for (cell, y) in group.items.iter().map(|item| request.item(*item)) {
            let (cell, panel) = (quantities.cell(cell), &mut chart.panels[group.panel]);
            let line = series(cell, [x, y], left, group.pen);
            if line.crosses.is_empty()
                && line.points.iter().all(|(_, y)| warp == Warp::Log && y.median <= 0.0)
            {
                unseen.push(cell.name.as_str());
            }
            panel.series.push(line);
            // A noisy line crosses the target many times.
            let arrival = match (x.as_str(), y == cell.target_measure()) {
                ("epochs", true) => cell.arrival(cell.target_level()).epochs.median,
                ("seconds", true) => cell.arrival(cell.target_level()).seconds.median,
                _ => f64::INFINITY,
            };
            if arrival.is_finite() && arrival >= left {
                let pen = Pen { dashes: None, ..Pen::dots(group.pen.colour) };
                panel.series.push(Series::through(pen, [(arrival, cell.target_level())]));
                has_dots = true;
            }
        }
    }
    chart.notes.extend(has_dots.then(|| "a\u{a0}dot marks the target as reached".to_owned()));
    chart.notes.extend(left_off_the_log_scale(&unseen));
    let diverged: Vec<&&Cell> = cells.iter().filter(|cell| cell.diverged() > 0).collect();
    match diverged[..] {
        [] => {}
        [cell] => chart.notes.push(format!(
            "× {}: {} of {} diverged",
            cell.name,
            cell.diverged(),
            cell.runs.len()
        )),
        _ => chart.notes.push("× marks a run that diverged".to_owned()),
    }
    let target = Some(cells[0].target_level()).filter(|target| {
        cells.iter().all(|cell| cell.target_level() == *target && cell.target_measure() == y)
    });
    let guide = match y {
        _ if target.is_some() => target.map(|target| ("target", target)),
        "objective" => optimum.map(|optimum| ("optimum", optimum)),
        _ => None,
    };
    if let Some((name, level)) = guide {
        chart.add(
            name,
            Series::through(Pen::guide(2), [(left / 10.0, level), (10.0 * width, level)]),
        );
    }
    Ok(chart)
}
