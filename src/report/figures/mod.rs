//! Which figures a study gets.

mod chart;
mod curves;
mod parallel;
mod svg;

pub(super) use curves::{ALONG_A_RUN, LEVELS, SUMMARIES};

use self::chart::Chart;
use super::View;
use super::analysis::{Analysis, Cell};
use crate::error::{Result, refuse};
use crate::metrics::WarningKind;

const MOST_TIMELINES: usize = 8;
/// Every standard figure's file name starts with one of these, or is one.
pub(super) const KINDS: [&str; 8] = [
    "gap-epochs",
    "gap-seconds",
    "speed-up",
    "losses",
    "stability",
    "step-size",
    "staleness",
    "timeline",
];

pub(super) struct Figure {
    /// Its file's, without the extension.
    pub name: String,
    pub svg: String,
}

pub(super) fn all(analysis: &Analysis, view: &View) -> Result<Vec<Figure>> {
    let mut charts: Vec<(String, Chart)> = Vec::new();
    let mut add = |name: &str, chart: Option<Chart>| {
        charts.extend(chart.map(|chart| (name.to_owned(), chart)))
    };
    // Of a staleness study's hundreds of cells, those with each delay's best step.
    let best =
        analysis.stability.iter().flat_map(|map| &map.columns).filter_map(|column| column.best);
    let best: Vec<&Cell> = best.map(|(_, at)| &analysis.cells[at]).collect();
    let ranked = analysis.ranked();
    let shown = if best.is_empty() { &ranked } else { &best };

    add("custom", view.asks_for_a_figure().then(|| custom(&ranked, view)).transpose()?);
    let level = if shown.iter().all(|cell| cell.runs[0].trace[0].gap.is_some()) {
        "gap"
    } else {
        "objective"
    };
    add("gap-epochs", Some(curves::along_runs(shown, "epochs", level, view.log_x)));
    add("gap-seconds", Some(curves::along_runs(shown, "seconds", level, view.log_x)));
    add("speed-up", parallel::speedup(&analysis.scaling));
    add("losses", parallel::losses(&analysis.scaling, &analysis.cells));
    for (number, map) in (1..).zip(&analysis.stability) {
        let chart = parallel::stability_map(map, &analysis.stability, &analysis.cells);
        add(&format!("stability-{number}"), Some(chart));
    }
    let given: Vec<&Cell> =
        ranked.iter().copied().filter(|cell| !cell.is_tuned() && best.is_empty()).collect();
    let by_step = curves::against_setting(&given, "lr", "tail-gap", None).ok();
    add(
        "step-size",
        by_step.filter(|chart| {
            chart.series.iter().any(|series| series.points.len() + series.crosses.len() > 1)
        }),
    );
    add("staleness", parallel::histograms(shown));
    let timelines = shown.iter().filter_map(|cell| parallel::timeline(cell));
    for (number, chart) in
        (1..).zip(timelines.take(if best.is_empty() { MOST_TIMELINES } else { 1 }))
    {
        add(&format!("timeline-{number}"), Some(chart));
    }

    let any = |holds: fn(&Cell) -> bool| analysis.cells.iter().any(holds);
    let predicted = analysis
        .cells
        .iter()
        .find_map(|cell| cell.runs[0].predicted.as_ref())
        .map(|predicted| predicted.label());
    let caveats = [
        (predicted.is_some(), predicted.as_deref().unwrap_or_default()),
        (any(|cell| cell.runs[0].data.synthetic), "synthetic data"),
        (analysis.cells.iter().all(Cell::shares_for_free), "simulated"),
        (
            any(|cell| {
                cell.runs[0]
                    .warnings
                    .iter()
                    .any(|warning| warning.kind == WarningKind::Oversubscribed)
            }),
            "some runs had more threads than cores",
        ),
        (any(|cell| cell.runs[0].optimum.is_none()), "gaps are against the study's best run"),
    ];
    let draw = |(name, mut chart): (String, Chart)| {
        chart.notes.extend(
            caveats.iter().filter(|(applies, _)| *applies).map(|(_, caveat)| caveat.to_string()),
        );
        Figure { name, svg: svg::draw(&chart, (view.size.0.into(), view.size.1.into())) }
    };
    Ok(charts.into_iter().map(draw).collect())
}

fn custom(ranked: &[&Cell], view: &View) -> Result<Chart> {
    let is_chosen = |cell: &&Cell| {
        view.series.is_empty() || view.series.iter().any(|text| cell.name.contains(text))
    };
    let cells: Vec<&Cell> = ranked.iter().copied().filter(is_chosen).collect();
    if cells.is_empty() {
        refuse!(
            "--series: no name has '{}' in it; one is '{}'",
            view.series.join("' or '"),
            ranked[0].name
        );
    }
    let (x, y) = (view.x.as_deref().unwrap_or("epochs"), view.y.as_deref());
    match (ALONG_A_RUN.contains(&x), y) {
        (true, Some(y)) if !LEVELS.contains(&y) => {
            refuse!("--y {y} is one number for each cell, so --x must be a setting, such as lr")
        }
        (true, _) => Ok(curves::along_runs(&cells, x, y.unwrap_or("gap"), view.log_x)),
        (false, Some("objective" | "consensus")) => {
            refuse!("against a setting, --y is one of {}", SUMMARIES.join(", "))
        }
        (false, _) => curves::against_setting(
            &cells,
            x,
            y.filter(|y| *y != "gap").unwrap_or("tail-gap"),
            view.log_x,
        ),
    }
}
