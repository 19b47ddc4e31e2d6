//! The map of the tail gap over delay and step size.

use crate::report::draw::{Axis, Chart, Colour, ColourBar, Key, Panel, Pen, Series, Tile, Warp};
use crate::results::analysis::{Cell, Column, Stability, exact_limit};

const UNSTABLE: Colour = Colour(0xd9d9d9);
/// Smaller gaps are rounding.
const LEAST_GAP: f64 = f64::EPSILON;
/// The places on the ramp of the least gap and of the greatest. Black lines would not show on its darkest end.
const ENDS: [f64; 2] = [1.0, 0.15];

/// Each value's stretch of an axis, which reaches half-way to its neighbours.
fn stretches(values: &[f64], warp: Warp) -> Vec<(f64, f64)> {
    let warped: Vec<f64> = values.iter().map(|value| warp.apply(*value)).collect();
    let stretch = |(at, own): (usize, &f64)| {
        let (below, above) = (
            at.checked_sub(1).map(|before| own - warped[before]),
            warped.get(at + 1).map(|next| next - own),
        );
        let half = |own: Option<f64>, other: Option<f64>| {
            own.map_or(other.unwrap_or(0.3).min(0.4), |own| own) / 2.0
        };
        (warp.undo(own - half(below, above)), warp.undo(own + half(above, below)))
    };
    warped.iter().enumerate().map(stretch).collect()
}

fn steps(column: &Column) -> Vec<(f64, f64)> {
    stretches(&column.steps.iter().map(|(lr, _)| *lr).collect::<Vec<_>>(), Warp::Log)
}

/// Among `all` the maps, those of one rule share their ranges of steps and of gaps, so that they compare by eye.
pub(super) fn map(map: &Stability, all: &[Stability], cells: &[Cell]) -> Chart {
    let first = |map: &Stability| &cells[map.columns[0].steps[0].1];
    let siblings = || {
        all.iter()
            .filter(|other| first(other).setting("rule") == first(map).setting("rule"))
            .flat_map(|map| &map.columns)
    };
    let gap = |at: usize| cells[at].is_stable().then(|| cells[at].tail_gap().median.max(LEAST_GAP));
    let gaps: Vec<f64> =
        siblings().flat_map(|column| &column.steps).filter_map(|(_, at)| gap(*at)).collect();
    let least = gaps.iter().copied().reduce(f64::min).unwrap_or(0.1);
    let most = gaps.iter().copied().fold(2.0 * least, f64::max);
    let fill = |gap: f64| {
        Colour::ramp(ENDS[0] + (ENDS[1] - ENDS[0]) * (gap / least).ln() / (most / least).ln())
    };

    let delays: Vec<f64> = map.columns.iter().map(|column| column.delay as f64).collect();
    let mut tiles = Vec::new();
    for (column, x) in map.columns.iter().zip(stretches(&delays, Warp::LogFromZero)) {
        tiles.extend(column.steps.iter().zip(steps(column)).map(|((_, at), y)| Tile {
            x,
            y,
            fill: gap(*at).map_or(UNSTABLE, fill),
            text: None,
        }));
    }
    let covers = siblings().flat_map(|column| {
        steps(column)
            .into_iter()
            .flat_map(|(low, high)| [low, high])
            .chain(column.theory.map(|limit| 1.2 * limit))
    });
    let mut chart = Chart {
        title: format!("Stability of {}", map.name),
        x: Axis::new("delay in updates", Warp::LogFromZero).at(delays.clone()),
        y: Axis { covers: covers.collect(), ..Axis::new("step size", Warp::Log) },
        panels: vec![Panel { tiles, ..Panel::default() }],
        colour_bar: Some(ColourBar {
            axis: Axis { covers: vec![least, most], ..Axis::new("tail gap", Warp::Log) },
            ends: ENDS,
        }),
        ..Chart::default()
    };
    let line = |pen, of: fn(&Column) -> Option<f64>| {
        Series::through(
            pen,
            map.columns.iter().filter_map(|column| Some((column.delay as f64, of(column)?))),
        )
    };
    let between = (0..=40).map(|step| {
        let [low, high] =
            [delays[0], delays[delays.len() - 1]].map(|delay| Warp::LogFromZero.apply(delay));
        Warp::LogFromZero.undo(low + (high - low) * f64::from(step) / 40.0).round().max(0.0)
    });
    for (name, series) in [
        ("largest stable step", line(Pen::dots(Colour(0xd55e00)), |column| column.largest_stable)),
        ("best step", line(Pen::dots(Colour::BLACK), |column| column.best.map(|(lr, _)| lr))),
        (
            "theory's limit",
            Series::through(
                Pen::guide(1),
                between.filter_map(|delay| Some((delay, exact_limit(first(map), delay)?))),
            ),
        ),
    ] {
        if !series.points.is_empty() {
            chart.add(name, series);
        }
    }
    chart.keys.push(Key::Swatch(UNSTABLE, "unstable".to_owned()));
    chart
}
