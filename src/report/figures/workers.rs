//! Figures about the workers: how stale their updates were, and who waited.

use super::encoding::Encoding;
use crate::report::draw::{Axis, Chart, Colour, ColourBar, Key, Panel, Pen, Series, Tile, Warp};
use crate::results::analysis::Cell;
use crate::results::factors::{distinguishing, shared};
use crate::results::quantities::Quantities;

/// A job whose staleness is not known, or is always zero.
const COMPUTING: Colour = Colour(0x0072b2);
/// The places on the ramp of the least staleness and of the greatest.
const ENDS: [f64; 2] = [0.1, 0.9];
const ABSENT: Colour = Colour(0xbbbbbb);
const UNUSED: Colour = Colour(0xd55e00);
const WAITING: Colour = Colour(0xf6e3c5);
/// A timeline shows so many of the first workers and of the last, and about so many jobs of the fastest.
const LANES: [usize; 2] = [10, 4];
const JOBS: usize = 12;

/// None if no update was stale.
pub(super) fn staleness(quantities: &Quantities<'_>, cells: &[usize]) -> Option<Chart> {
    let counts = |at: usize| -> Vec<(u64, u64)> {
        let mut counts: Vec<(u64, u64)> = quantities
            .cell(at)
            .runs
            .iter()
            .flat_map(|run| &run.staleness)
            .flat_map(|own| own.distribution.histogram.clone())
            .collect();
        counts.sort_unstable();
        counts
    };
    let stale: Vec<usize> = cells
        .iter()
        .copied()
        .filter(|at| counts(*at).iter().any(|(value, _)| *value > 0))
        .collect();
    let most = stale
        .iter()
        .filter_map(|at| counts(*at).last().map(|(value, _)| *value as f64))
        .reduce(f64::max)?;
    let x = match most > 20.0 {
        true => Axis::new("staleness in updates", Warp::LogFromZero)
            .at((0..9).map(|power| 10f64.powi(power)).filter(|tick| *tick <= most).chain([0.0])),
        false => {
            Axis::new("staleness in updates", Warp::Linear).at((0..=most as u32).map(f64::from))
        }
    };
    let mut chart = Chart {
        title: "How stale the applied updates were".to_owned(),
        notes: vec![shared(quantities, &stale), "pooled over the seeds".to_owned()],
        x,
        y: Axis::new("share at most this stale", Warp::Linear),
        ..Chart::default()
    };
    let encoding =
        Encoding::new(quantities, None, None, distinguishing(quantities, &stale, &[]), stale.len());
    for group in encoding.apply(&mut chart, Pen::line(Colour::BLACK)).ok()? {
        let counts = counts(stale[group.items[0]]);
        let (total, mut below, mut points) =
            (counts.iter().map(|(_, count)| *count as f64).sum::<f64>(), 0.0, vec![(0.0, 0.0)]);
        for (value, count) in counts {
            let (drawn, share) = (points[points.len() - 1].1, count as f64 / total);
            below += share;
            // Smaller steps would not show.
            if below - drawn > 0.004 {
                points.extend([(value as f64, drawn), (value as f64, below)]);
            }
        }
        chart.panels[group.panel]
            .series
            .push(Series::through(group.pen, points.into_iter().chain([(most, 1.0)])));
    }
    Some(chart)
}

/// None unless several workers' first jobs were logged.
pub(super) fn timeline(cell: &Cell, name: &str) -> Option<Chart> {
    let workers = &cell.runs[0].staleness.as_ref()?.workers;
    let spans = workers.iter().map(|worker| &worker.timeline).enumerate();
    let mut lanes: Vec<_> = spans
        .filter(|(at, spans)| {
            !spans.is_empty() || (!workers[*at].absences.is_empty() && workers.len() <= 16)
        })
        .collect();
    let has_absences = lanes.iter().any(|(at, _)| !workers[*at].absences.is_empty());
    if lanes.len() > 16 {
        lanes.drain(LANES[0]..lanes.len() - LANES[1]);
    }
    let longest = lanes
        .iter()
        .map(|(_, spans)| spans.len())
        .max()
        .filter(|longest| lanes.len() > 1 && *longest > 0)?;
    let ends =
        |job: usize| lanes.iter().filter_map(move |(_, spans)| spans.get(job)).map(|span| span.1);
    // Only until the first log ends is every gap known to be a wait. Before that, the slowest should finish a job or two.
    let known = ends(longest - 1).fold(f64::INFINITY, f64::min);
    let end = known.min(
        ends(JOBS.min(longest) - 1).fold(f64::INFINITY, f64::min).max(ends(1).fold(0.0, f64::max)),
    );
    let end = if has_absences { known } else { end };
    let (unit, per_second) = match end {
        ..1e-3 => ("microseconds", 1e6),
        ..1.0 => ("milliseconds", 1e3),
        _ => ("seconds", 1.0),
    };
    let begun = |spans: &[(f64, f64)]| spans.partition_point(|(start, _)| *start < end);
    let shown = lanes
        .iter()
        .flat_map(|(at, spans)| workers[*at].timeline_staleness.iter().take(begun(spans)));
    let most = shown.flatten().max().map_or(0.0, |most| *most as f64);
    let mut tiles = Vec::new();
    for (lane, (worker, spans)) in lanes.iter().enumerate() {
        let (y, worker) = ((lane as f64 - 0.4, lane as f64 + 0.4), &workers[*worker]);
        let mut add = |(start, stop): (f64, f64), fill, text| {
            tiles.push(Tile { x: (start * per_second, stop.min(end) * per_second), y, fill, text })
        };
        add((0.0, end), WAITING, None);
        for (job, span) in spans[..begun(spans)].iter().enumerate() {
            let staleness = worker.timeline_staleness.get(job).copied();
            let fill = match staleness {
                Some(None) => UNUSED,
                Some(Some(own)) if most > 0.0 => {
                    Colour::ramp(ENDS[0] + (ENDS[1] - ENDS[0]) * own as f64 / most)
                }
                _ => COMPUTING,
            };
            add(
                *span,
                fill,
                Some(staleness.flatten().map_or(String::new(), |own| own.to_string())),
            );
        }
        worker.absences[..begun(&worker.absences)].iter().for_each(|span| add(*span, ABSENT, None));
    }
    let label = |(worker, _): &(usize, _)| match workers[*worker].share {
        Some(share) => format!("{worker} ({})", crate::support::text::percent(share)),
        None => worker.to_string(),
    };
    let ticks = (0..).map(f64::from).zip(lanes.iter().map(label)).collect();
    let keys =
        [(COMPUTING, "a job"), (UNUSED, "not applied"), (WAITING, "waiting"), (ABSENT, "absent")];
    let keys = keys.into_iter().filter(|(fill, _)| tiles.iter().any(|tile| tile.fill == *fill));
    let keys = keys.map(|(fill, meaning)| Key::Swatch(fill, meaning.to_owned())).collect();
    let whole_numbers = (0..=most as u32).filter(|_| most <= 8.0).map(f64::from);
    let bar = Axis {
        covers: vec![0.0, most],
        ..Axis::new("staleness in updates", Warp::Linear).at(whole_numbers)
    };
    let is_fresh = cell.runs[0].staleness.as_ref()?.distribution.max == 0;
    let axis = if workers[0].share.is_some() { "worker (share of updates)" } else { "worker" };
    Some(Chart {
        title: format!("The first jobs of {name}"),
        notes: Vec::from_iter(
            (lanes.len() < cell.workers())
                .then(|| format!("{} of the {} workers", lanes.len(), cell.workers()))
                .into_iter()
                .chain(is_fresh.then(|| "no update was stale".to_owned())),
        ),
        x: Axis::new(unit, Warp::Linear),
        y: Axis { ticks, ..Axis::new(axis, Warp::Linear) },
        panels: vec![Panel { tiles, ..Panel::default() }],
        keys,
        colour_bar: (most > 0.0).then_some(ColourBar { axis: bar, ends: ENDS }),
        ..Chart::default()
    })
}
