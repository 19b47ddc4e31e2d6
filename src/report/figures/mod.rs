//! Which figures a study gets, and what each shows.

mod colours;
mod contours;
mod curves;
mod encoding;
mod paths;
mod request;
mod scaling;
mod stability;
mod summaries;
mod workers;

use self::request::Request;
use super::Plot;
use super::draw::{Chart, Scene, lay_out};
use crate::core::metrics::WarningKind;
use crate::results::analysis::Cell;
use crate::results::factors::{distinguishing, label};
use crate::results::quantities::{Quantities, SCORES};
use crate::support::choice::unknown;
use crate::support::error::Result;

const MOST_TIMELINES: usize = 8;

/// Every standard figure's name is one of these, or one with a number.
pub(super) const KINDS: [&str; 12] = [
    "gap-epochs",
    "gap-seconds",
    "measure",
    "held-out",
    "speed-up",
    "losses",
    "delay",
    "paths",
    "stability",
    "step-size",
    "staleness",
    "timeline",
];

/// A standard figure's name without its number.
pub(super) fn kind_of(name: &str) -> &str {
    name.rsplit_once('-')
        .filter(|(_, number)| number.parse::<usize>().is_ok())
        .map_or(name, |(kind, _)| kind)
}

/// A note that names the cells which have nothing above zero to show.
fn left_off_the_log_scale(names: &[&str]) -> Option<String> {
    (!names.is_empty()).then(|| format!("not above 0, so off the log scale: {}", names.join("; ")))
}

/// The standard figures, by name. The curves follow `plot`'s x scale.
fn standard(quantities: &Quantities<'_>, plot: &Plot) -> Vec<(String, Chart)> {
    let analysis = quantities.analysis;
    let mut charts: Vec<(String, Chart)> = Vec::new();
    let mut add = |name: &str, chart: Option<Chart>| {
        charts.extend(chart.map(|chart| (name.to_owned(), chart)))
    };
    // Of a staleness study's hundreds of cells, those with each delay's best step.
    let best: Vec<usize> = analysis
        .stability
        .iter()
        .flat_map(|map| &map.columns)
        .filter_map(|column| Some(column.best?.1))
        .collect();
    let shown = if best.is_empty() { (0..analysis.cells.len()).collect() } else { best.clone() };
    let of = |cells: &[usize], options: &[(&str, &str)]| {
        let scale = plot
            .get("x-scale")
            .filter(|_| !["lr", "delay", "w1"].contains(&options[0].1))
            .map(|scale| ("x-scale", scale));
        let plot = options
            .iter()
            .copied()
            .chain(scale)
            .try_fold(Plot::new(), |plot, (name, text)| plot.set(name, text));
        request::chart(quantities, Some(cells).filter(|cells| !cells.is_empty())?, &plot.ok()?).ok()
    };
    add("gap-epochs", of(&shown, &[("x", "epochs")]));
    add("gap-seconds", of(&shown, &[("x", "seconds")]));
    let has = |name| analysis.cells.iter().any(|cell| cell.setting(name).is_some());
    let is_timed = has("max-seconds") && analysis.can_compare_seconds();
    let cost = if has("compress") {
        "bits"
    } else if is_timed {
        "seconds"
    } else {
        "epochs"
    };
    add("measure", analysis.aim().and_then(|aim| of(&shown, &[("x", cost), ("y", aim)])));
    let is_traced = |name: &&str| {
        analysis
            .cells
            .iter()
            .flat_map(|cell| &cell.runs)
            .any(|run| crate::results::quantities::along(run, 0, name).is_some())
    };
    let scores = SCORES.into_iter().filter(is_traced).collect::<Vec<_>>().join(",");
    let (first, second): (Vec<usize>, Vec<usize>) =
        shown.iter().partition(|at| quantities.score_of(&[shown[0], **at]).is_some());
    add("held-out", of(&first, &[("x", "epochs"), ("y", &scores)]));
    add("held-out-2", of(&second, &[("x", "epochs"), ("y", &scores)]));
    add("paths", of(&shown, &[("x", "w1"), ("y", "w2")]).filter(|_| !analysis.surfaces.is_empty()));
    let rivals = if analysis.stability.len() > 1 { &best[..] } else { &[] };
    add("delay", of(rivals, &[("x", "delay"), ("y", "tail-gap"), ("best", "lr")]));
    add("speed-up", scaling::speedup(quantities));
    add("losses", scaling::losses(quantities));
    for (number, map) in (1..).zip(&analysis.stability) {
        add(
            &format!("stability-{number}"),
            Some(stability::map(map, &analysis.stability, &analysis.cells)),
        );
    }
    let given: Vec<usize> = shown
        .iter()
        .copied()
        .filter(|at| !quantities.cell(*at).is_tuned() && best.is_empty())
        .collect();
    let is_swept = |chart: &Chart| {
        chart
            .panels
            .iter()
            .flat_map(|panel| &panel.series)
            .any(|series| series.points.len() + series.crosses.len() > 1)
    };
    add("step-size", of(&given, &[("x", "lr"), ("y", "tail-gap")]).filter(is_swept));
    add("staleness", workers::staleness(quantities, &shown));
    let factors = distinguishing(quantities, &shown, &[]);
    let timeline = |(place, at): (usize, &usize)| {
        let (cell, name) =
            (quantities.cell(*at), label(&factors.iter().collect::<Vec<_>>(), place));
        workers::timeline(
            cell,
            if name.is_empty() { cell.title.as_ref().unwrap_or(&cell.name) } else { &name },
        )
    };
    let timelines = shown.iter().enumerate().filter_map(timeline).take(if best.is_empty() {
        MOST_TIMELINES
    } else {
        1
    });
    (1..)
        .zip(timelines)
        .for_each(|(number, chart)| add(&format!("timeline-{number}"), Some(chart)));
    charts
}

/// The standard figures by name, in `plot`'s size.
pub(super) fn all(quantities: &Quantities<'_>, plot: &Plot) -> Result<Vec<(String, Scene)>> {
    standard(quantities, plot)
        .into_iter()
        .map(|(name, chart)| Ok((name, finish(quantities, chart, plot)?)))
        .collect()
}

/// The figure that `plot` asks for.
pub(super) fn one(quantities: &Quantities<'_>, plot: &Plot) -> Result<Scene> {
    let chart = match plot.get("figure") {
        None => request::chart(
            quantities,
            &(0..quantities.analysis.cells.len()).collect::<Vec<_>>(),
            plot,
        )?,
        Some(wanted) => {
            plot.check_is_only_styled()?;
            let mut charts = standard(quantities, plot);
            match charts.iter().position(|(name, _)| name == wanted) {
                Some(at) => charts.swap_remove(at).1,
                None => {
                    return Err(unknown(
                        "--figure",
                        wanted,
                        &charts.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>(),
                    ));
                }
            }
        }
    };
    finish(quantities, chart, plot)
}

fn finish(quantities: &Quantities<'_>, mut chart: Chart, plot: &Plot) -> Result<Scene> {
    let cells = &quantities.analysis.cells;
    let any = |holds: fn(&Cell) -> bool| cells.iter().any(holds);
    let caveats = [
        (any(|cell| cell.runs[0].data.synthetic), "synthetic data"),
        (cells.iter().all(Cell::shares_for_free), "simulated"),
        (
            any(|cell| {
                cell.runs[0]
                    .warnings
                    .iter()
                    .any(|warning| warning.kind == WarningKind::Oversubscribed)
            }),
            "some runs had more threads than cores",
        ),
        (any(Cell::was_disturbed), "other programs were using the cores"),
        (
            any(|cell| cell.runs[0].optimum.is_none()) && chart.y.label.contains("gap"),
            "gaps are against the study's best run",
        ),
    ];
    // The caveats come first.
    chart.notes.splice(
        ..0,
        caveats.iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat.to_string()),
    );
    chart.notes.splice(
        ..0,
        cells
            .iter()
            .find_map(|cell| cell.runs[0].predicted.as_ref())
            .map(|predicted| predicted.label()),
    );
    chart.notes.retain(|note| !note.is_empty());
    plot.apply(&mut chart)?;
    Ok(lay_out(&chart, plot.style()?))
}
