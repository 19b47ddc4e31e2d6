//! `summary.csv` and `traces.csv`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};

use serde_json::Value;

use super::analysis::Analysis;
use super::summary;
use crate::core::metrics::{ALWAYS_MEASURED, traced};
use crate::run::settings::text_of;

const TRACE_COLUMNS: [&str; 13] = [
    "name",
    "seed",
    "epoch",
    "updates",
    "seconds",
    "lr",
    "objective",
    "gap",
    "bytes",
    "consensus",
    "train",
    "validation",
    "test",
];

pub(crate) fn write_summary(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let (rows, mut sheet) = (summary::rows(analysis), csv::Writer::from_writer(out));
    sheet.write_record(rows[0].keys().map(|key| inert(key)))?;
    for row in &rows {
        sheet.write_record(row.values().map(|value| match value {
            Value::Null => String::new(),
            Value::String(text) => inert(text),
            other => text_of(other),
        }))?;
    }
    sheet.flush()
}

pub(crate) fn write_traces(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let mut sheet = csv::Writer::from_writer(out);
    let runs = analysis.cells.iter().flat_map(|cell| &cell.runs);
    let figures: BTreeSet<&String> = runs.flat_map(|run| run.logged.keys()).collect();
    let mut header = Vec::from(TRACE_COLUMNS.map(str::to_owned));
    let has = |name: &&str| analysis.cells.iter().any(|cell| cell.ending(name).is_some());
    let asked = analysis
        .measures()
        .into_iter()
        .filter(|name| !ALWAYS_MEASURED.contains(name) && !figures.iter().any(|own| own == name));
    let measures: Vec<&str> = ["excess", "samples"].into_iter().chain(asked).filter(has).collect();
    for figure in figures.iter().map(|figure| figure.as_str()).chain(measures.iter().copied()) {
        let mut column = inert(figure);
        while header.contains(&column) {
            column.insert_str(0, "logged_");
        }
        header.push(column);
    }
    sheet.write_record(header)?;
    for cell in &analysis.cells {
        let name = inert(&cell.name);
        for run in &cell.runs {
            let seed = run.config.get("seed").and_then(Value::as_u64);
            for (at, point) in run.trace.iter().enumerate() {
                let logged = figures.iter().map(|figure| *run.logged.get(*figure)?.get(at)?);
                let measured =
                    measures.iter().map(|name| traced(&run.trace, &BTreeMap::new(), at, name));
                let logged: Vec<Option<f64>> = logged.chain(measured).collect();
                let objective = Some(point.objective).filter(|value| value.is_finite());
                sheet.serialize((
                    &name,
                    seed,
                    point.epoch,
                    point.updates,
                    point.seconds,
                    point.lr,
                    objective,
                    point.gap,
                    point.bytes,
                    point.consensus,
                    [point.train, point.validation, point.test],
                    logged,
                ))?;
            }
        }
    }
    sheet.flush()
}

/// A spreadsheet would run text that starts like a formula. An apostrophe keeps it text.
pub(crate) fn inert(text: &str) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
