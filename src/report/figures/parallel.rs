//! Figures about workers: speed-up, staleness, stability, and who waited.

use std::collections::{BTreeMap, BTreeSet};

use super::chart::{Axis, Chart, Pen, Series, Tile};
use super::svg::MOST_SERIES;
use crate::report::analysis::{Cell, Column, MedianRange, Ratio, Scaling, Stability};
use crate::text::counted;

/// Viridis, from a gap of 1e-4 or less up to 1, by half decades.
const GAP_COLOURS: [&str; 8] =
    ["#fde725", "#a0da39", "#4ac16d", "#1fa187", "#2f9aa0", "#4a80a8", "#6a6fa8", "#7d5a9a"];
/// About half of the default grid's spacing, as a ratio.
const TILE_REACH: f64 = 1.5;
const UNSTABLE: &str = "#dcdcdc";
const COMPUTING: &str = "#0072b2";
const WAITING: &str = "#f3d9b1";

pub(super) fn speedup(scaling: &[Scaling]) -> Option<Chart> {
    let points = || scaling.iter().flat_map(|series| &series.points);
    let workers: BTreeSet<usize> = points().map(|point| point.workers).collect();
    let own = |(at, series): (usize, &Scaling)| {
        let found = series.points.iter().filter_map(|point| {
            let Ratio { value, interval } = point.speedup?;
            let [low, high] = interval.unwrap_or([value; 2]);
            Some((point.workers as f64, MedianRange { median: value, low, high }))
        });
        let missed = series
            .points
            .iter()
            .filter(|point| point.speedup.is_none())
            .map(|point| point.workers as f64);
        Series {
            crosses: missed.collect(),
            ..Series::with_spread(&series.name, Pen::Dots(at), found)
        }
    };
    let mut series: Vec<Series> = scaling.iter().take(MOST_SERIES).enumerate().map(own).collect();
    series.push(Series::through(
        "ideal",
        Pen::Guide("6 4"),
        [1, *workers.last()?].map(|count| (count as f64, count as f64)),
    ));
    let roofs: BTreeMap<usize, f64> =
        points().filter_map(|point| Some((point.workers, point.roof_speedup?))).collect();
    if !roofs.is_empty() {
        series.push(Series::through(
            "memory roof, at the baseline's epochs",
            Pen::Guide("1 3"),
            roofs.into_iter().map(|(count, roof)| (count as f64, roof)),
        ));
    }
    let ticks = workers
        .iter()
        .step_by(workers.len().div_ceil(12))
        .map(|count| (*count as f64, count.to_string()))
        .collect();
    Some(Chart {
        title: "Speed-up in time to the target, over the best serial run".to_owned(),
        notes: vec!["with 90% intervals; × marks a missed target".to_owned()],
        x: Axis { ticks, ..Axis::log("workers (log scale)") },
        y: Axis::log("speed-up (log scale)"),
        higher_is_better: true,
        series,
        ..Chart::default()
    })
}

/// None without a cost for sharing.
pub(super) fn losses(scaling: &[Scaling], cells: &[Cell]) -> Option<Chart> {
    let line = |(at, series): (usize, &Scaling)| {
        let point = &series.points[series.last_to_arrive()];
        let losses = point.losses().filter(|_| !cells[point.cell].shares_for_free())?;
        let (mut left, mut line) = (point.workers as f64, Vec::new());
        for loss in [1.0]
            .into_iter()
            .chain(losses.iter().map(|(_, loss)| *loss))
            .filter(|loss| loss.is_finite())
        {
            left /= loss;
            line.push((line.len() as f64, left));
        }
        let name = format!("{} on {}", series.name, counted(point.workers, "worker"));
        let crosses = Vec::from_iter(point.only_baseline_arrives.then_some(4.0));
        Some(Series { crosses, ..Series::through(name, Pen::Dots(at), line) })
    };
    let mut series: Vec<Series> =
        scaling.iter().take(MOST_SERIES).enumerate().filter_map(line).collect();
    series.first()?;
    series.push(Series::through(
        "the best serial run",
        Pen::Guide("6 4"),
        [(0.0, 1.0), (4.0, 1.0)],
    ));
    let ticks = (0..)
        .map(f64::from)
        .zip(["ideal", "overhead", "memory", "sharing", "epochs"].map(str::to_owned));
    Some(Chart {
        title: "From the ideal speed-up to the real one".to_owned(),
        notes: vec!["the steepest fall is the bottleneck".to_owned()],
        x: Axis { ticks: ticks.collect(), ..Axis::linear("after each loss in turn") },
        y: Axis::log("speed-up that is left (log scale)"),
        higher_is_better: true,
        series,
        ..Chart::default()
    })
}

/// None if no update was stale.
pub(super) fn histograms(cells: &[&Cell]) -> Option<Chart> {
    const BINS: u64 = 60;
    let spreads = |cell: &Cell| -> Vec<(u64, u64)> {
        cell.runs
            .iter()
            .flat_map(|run| &run.staleness)
            .flat_map(|own| own.distribution.histogram.clone())
            .collect()
    };
    let stale: Vec<(usize, &&Cell)> = cells
        .iter()
        .enumerate()
        .take(MOST_SERIES)
        .filter(|(_, cell)| spreads(cell).iter().any(|(value, _)| *value > 0))
        .collect();
    // A rare straggler would squeeze everything else into the first bin.
    let last = stale
        .iter()
        .flat_map(|(_, cell)| &cell.runs)
        .flat_map(|run| &run.staleness)
        .map(|own| own.distribution.p99)
        .max()?
        .saturating_add(2);
    let width = last.div_ceil(BINS);
    let series = |(at, cell): (usize, &&Cell)| {
        let (mut bins, counts) = (vec![0.0; (last / width) as usize + 1], spreads(cell));
        let total: f64 = counts.iter().map(|(_, count)| *count as f64).sum();
        counts.iter().for_each(|(value, count)| {
            bins[((*value).min(last) / width) as usize] += *count as f64 / total
        });
        let steps = bins.into_iter().enumerate().flat_map(|(bin, share)| {
            [bin, bin + 1].map(|edge| ((edge as f64 * width as f64 - 0.5).max(0.0), share))
        });
        Series::through(&cell.name, Pen::Line(at), steps)
    };
    Some(Chart {
        title: "Staleness of the applied updates".to_owned(),
        notes: vec![format!("bins of {width}; the last holds all beyond it")],
        x: Axis::linear("updates applied between read and commit"),
        y: Axis::linear("share of updates"),
        series: stale.into_iter().map(series).collect(),
        ..Chart::default()
    })
}

/// Among `all` the maps, those of one rule share a range of steps, so that they compare by eye.
pub(super) fn stability_map(map: &Stability, all: &[Stability], cells: &[Cell]) -> Chart {
    let rule = |map: &Stability| cells[map.columns[0].steps[0].1].setting("rule");
    let siblings = all.iter().filter(|other| rule(other) == rule(map));
    let reach = |column: &Column| {
        let edges = column.steps.iter().flat_map(|(lr, _)| [lr / TILE_REACH, lr * TILE_REACH]);
        edges.chain(column.theory).collect::<Vec<_>>()
    };
    let covers = siblings.flat_map(|map| &map.columns).flat_map(reach).collect();
    let mut tiles = Vec::new();
    for (place, column) in map.columns.iter().enumerate() {
        let lr = |at: usize| column.steps.get(at).map(|(lr, _)| *lr);
        for (at, &(own, cell)) in column.steps.iter().enumerate() {
            let (below, above) =
                (at.checked_sub(1).and_then(lr).map(|lr| own / lr), lr(at + 1).map(|lr| lr / own));
            let reach = |ratio: Option<f64>| ratio.or(below).or(above).unwrap_or(2.0).sqrt();
            let shade =
                (2.0 * (cells[cell].tail_gap().median.log10() + 4.0)).clamp(0.0, 7.0) as usize;
            let fill = if cells[cell].is_stable() { GAP_COLOURS[shade] } else { UNSTABLE };
            tiles.push(Tile {
                x: (place as f64 - 0.5, place as f64 + 0.5),
                y: (own / reach(below), own * reach(above)),
                fill,
            });
        }
    }
    let line = |name: &str, pen, of: fn(&Column) -> Option<f64>| {
        Series::through(
            name,
            pen,
            map.columns
                .iter()
                .enumerate()
                .filter_map(|(place, column)| Some((place as f64, of(column)?))),
        )
    };
    let mut series = vec![
        line("largest stable step", Pen::Dots(1), |column| column.largest_stable),
        line("best step", Pen::Guide("none"), |column| column.best.map(|(lr, _)| lr)),
        line("limit for exact gradients, in theory", Pen::Guide("6 4"), |column| column.theory),
    ];
    series.retain(|series| !series.points.is_empty());
    let bounds = ["tail gap below 0.0003", "0.001", "0.003", "0.01", "0.03", "0.1", "0.3", "more"];
    let swatches = GAP_COLOURS
        .into_iter()
        .zip(bounds)
        .chain([(UNSTABLE, "unstable")])
        .map(|(fill, text)| (fill, text.to_owned()));
    let ticks = map
        .columns
        .iter()
        .enumerate()
        .map(|(place, column)| (place as f64, column.delay.to_string()))
        .collect();
    Chart {
        title: format!("Stability of {}", map.name),
        x: Axis { ticks, ..Axis::linear("delay (mean staleness)") },
        y: Axis { covers, ..Axis::log("step size (log scale)") },
        series,
        tiles,
        swatches: swatches.collect(),
        ..Chart::default()
    }
}

/// None unless several workers' first jobs were logged.
pub(super) fn timeline(cell: &Cell) -> Option<Chart> {
    let workers = cell.runs[0].staleness.as_ref()?.workers.iter().map(|worker| &worker.timeline);
    let lanes: Vec<_> = workers.take_while(|spans| !spans.is_empty()).collect();
    // Only until the first log ends is every gap known to be a wait.
    let longest = lanes.iter().map(|spans| spans.len()).max().filter(|_| lanes.len() > 1)?;
    let end = lanes
        .iter()
        .filter(|spans| spans.len() == longest)
        .map(|spans| spans[longest - 1].1)
        .fold(f64::INFINITY, f64::min);
    let (unit, per_second) = if end < 1.0 { ("milliseconds", 1e3) } else { ("seconds", 1.0) };
    let mut tiles = Vec::new();
    for (lane, spans) in lanes.iter().enumerate() {
        let y = (lane as f64 - 0.4, lane as f64 + 0.4);
        tiles.push(Tile { x: (0.0, end * per_second), y, fill: WAITING });
        let begun = spans.iter().filter(|(start, _)| *start < end);
        tiles.extend(begun.map(|(start, stop)| Tile {
            x: (start * per_second, stop.min(end) * per_second),
            y,
            fill: COMPUTING,
        }));
    }
    let ticks = (0..lanes.len())
        .step_by(lanes.len().div_ceil(8))
        .map(|lane| (lane as f64, lane.to_string()))
        .collect();
    Some(Chart {
        title: format!("The first jobs of {}", cell.name),
        x: Axis::linear(unit),
        y: Axis { ticks, ..Axis::linear("worker") },
        tiles,
        swatches: vec![(COMPUTING, "computing".to_owned()), (WAITING, "waiting".to_owned())],
        ..Chart::default()
    })
}
