//! One number for each cell, against a setting or another such number.

use super::{Request, left_off_the_log_scale};
use crate::report::draw::{Axis, Chart, Colour, Key, Pen, Series, Warp};
use crate::results::analysis::MedianRange;
use crate::results::factors::Factor;
use crate::results::quantities::{Datum, Quantities};
use crate::support::error::Result;
use crate::support::text::significant;

/// An axis, and each item's place on it.
struct Placed {
    axis: Axis,
    places: Vec<Option<MedianRange>>,
    note: Option<String>,
}

fn place(values: Vec<Option<Datum>>, label: &str, is_log: Option<bool>, is_given: bool) -> Placed {
    let numbers: Option<Vec<MedianRange>> = values
        .iter()
        .flatten()
        .map(|value| if let Datum::Number(range) = value { Some(*range) } else { None })
        .collect();
    let Some(numbers) = numbers else {
        let texts = Factor {
            name: String::new(),
            values: values.iter().map(|value| value.as_ref().map(Datum::text)).collect(),
        };
        let names: Vec<String> = texts.levels().into_iter().flatten().collect();
        let place = |text: &Option<String>| {
            names
                .iter()
                .position(|name| Some(name) == text.as_ref())
                .map(|at| MedianRange::of([at as f64]))
        };
        return Placed {
            places: texts.values.iter().map(place).collect(),
            axis: Axis::of_names(label, names),
            note: None,
        };
    };
    let finite: Vec<f64> =
        numbers.iter().map(|range| range.median).filter(|value| value.is_finite()).collect();
    let (least, most) = (
        finite.iter().copied().fold(f64::MAX, f64::min),
        finite.iter().copied().fold(0.0, f64::max),
    );
    let least_above_zero =
        finite.iter().copied().filter(|value| *value > 0.0).fold(f64::MAX, f64::min);
    let is_wide = most >= 8.0 * least_above_zero || label == "step size";
    let warp = match is_log.unwrap_or(is_wide) {
        true if least > 0.0 => Warp::Log,
        true if least == 0.0 && least_above_zero >= 1.0 => Warp::LogFromZero,
        true if is_log.is_some() || (least == 0.0 && most > 0.0) => Warp::Log,
        _ => Warp::Linear,
    };
    let mut axis = Axis::new(label, warp).at(finite.iter().copied().filter(|_| is_given));
    // A log scale has no zero, so that stands a decade or more below all the rest.
    let zero = (warp == Warp::Log && most > 0.0 && finite.contains(&0.0))
        .then(|| 10f64.powf(least_above_zero.log10().floor() - 1.0));
    let lift = |value: f64| zero.filter(|_| value == 0.0).unwrap_or(value);
    axis.ticks.iter_mut().for_each(|tick| tick.0 = lift(tick.0));
    let note = zero
        .filter(|_| !is_given)
        .map(|zero| format!("{label} 0 is drawn at {}", significant(zero, 1)));
    let mut numbers = numbers.into_iter().map(|MedianRange { median, low, high }| MedianRange {
        median: lift(median),
        low: lift(low),
        high: lift(high),
    });
    Placed {
        axis,
        note,
        places: values.iter().map(|value| value.as_ref().and_then(|_| numbers.next())).collect(),
    }
}

pub(super) fn of_cells(request: &Request<'_>) -> Result<Chart> {
    let Request { quantities, x, ys, is_log, .. } = request;
    let items = || (0..request.items()).map(|item| request.item(item));
    let is_swept = Quantities::is_given(x)
        && !(x == "lr" && items().any(|(cell, _)| quantities.cell(cell).is_tuned()));
    let xs = place(
        items().map(|(cell, _)| quantities.value(cell, x)).collect(),
        &request.label(x),
        is_log[0],
        is_swept,
    );
    let mut heights = place(
        items().map(|(cell, y)| quantities.value(cell, y)).collect(),
        &request.y_label(),
        is_log[1],
        false,
    );
    heights.axis.ceiling = matches!(&*ys[0], "tail-gap" | "gap").then_some(30.0);

    // Cells along a setting make a line. Against a measured figure, each stands alone.
    let along = Factor {
        name: x.clone(),
        values: request
            .cells
            .iter()
            .map(|cell| quantities.value(*cell, x).map(|value| value.text()))
            .collect(),
    };
    let known = Vec::from_iter(is_swept.then_some(along));
    let (has_names, higher_is_better) = (
        xs.axis.has_names,
        ys[0] == "speedup"
            || request.label(&ys[0]).ends_with("accuracy")
            || ys[0].ends_with("-step"),
    );
    let mut chart = Chart { x: xs.axis, y: heights.axis, higher_is_better, ..request.chart() };
    let pen = Pen { dashes: (is_swept && !has_names).then_some(&[]), ..Pen::dots(Colour::BLACK) };
    let groups = request.encoding(&known).apply(&mut chart, pen)?;
    for (number, group) in groups.iter().enumerate() {
        let beside = groups
            .iter()
            .enumerate()
            .filter(|(_, other)| other.panel == group.panel)
            .map(|(at, _)| at)
            .collect::<Vec<_>>();
        let rank = beside.partition_point(|other| *other < number) as f64;
        let shift = if has_names { 0.5 * ((rank + 0.5) / beside.len() as f64 - 0.5) } else { 0.0 };
        let point = |item: &usize| {
            Some((xs.places[*item]?.median + shift, heights.places[*item]?))
                .filter(|(x, _)| x.is_finite())
        };
        let mut points: Vec<(f64, MedianRange)> = group.items.iter().filter_map(point).collect();
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let crosses =
            points.extract_if(.., |(_, y)| !y.median.is_finite()).map(|(x, _)| x).collect();
        chart.panels[group.panel].series.push(Series { pen: group.pen, points, crosses });
    }
    let all = || chart.panels.iter().flat_map(|panel| &panel.series);
    let is_unused = |pen: &Pen| {
        let mut own = all().filter(|series| series.pen == *pen).peekable();
        own.peek().is_some()
            && own.all(|series| series.points.is_empty() && series.crosses.is_empty())
    };
    if chart.keys.len() == groups.len() {
        chart.keys.retain(|key| !matches!(key, Key::Line(pen, _) if is_unused(pen)));
    }
    if chart.panels.iter().flat_map(|panel| &panel.series).any(|series| !series.crosses.is_empty())
    {
        chart.notes.push(
            if ys[0].contains("target") || ys[0] == "speedup" {
                "×\u{a0}marks a missed target"
            } else {
                "×\u{a0}marks runs that diverged"
            }
            .to_owned(),
        );
    }
    let is_off = |places: &[Option<MedianRange>], axis: &Axis, item: usize| {
        axis.warp == Warp::Log && places[item].is_some_and(|place| place.median <= 0.0)
    };
    let unseen: Vec<&str> = (0..request.items())
        .filter(|item| {
            is_off(&xs.places, &chart.x, *item) || is_off(&heights.places, &chart.y, *item)
        })
        .map(|item| quantities.cell(request.item(item).0).name.as_str())
        .collect();
    chart
        .notes
        .extend([xs.note, heights.note, left_off_the_log_scale(&unseen)].into_iter().flatten());
    let lost = xs.places.iter().flatten().filter(|x| !x.median.is_finite()).count();
    chart.notes.extend(
        (lost > 0).then(|| format!("{lost} with no finite {} left out", quantities.label(x))),
    );
    Ok(chart)
}
