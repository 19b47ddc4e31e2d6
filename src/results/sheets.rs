//! `summary.csv` and `traces.csv`.

use std::collections::BTreeSet;
use std::io::{self, Write};

use serde_json::Value;

use super::analysis::Analysis;
use super::summary;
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
    sheet.write_record(rows[0].keys())?;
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
    for figure in &figures {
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
                let logged: Vec<Option<f64>> =
                    figures.iter().map(|figure| *run.logged.get(*figure)?.get(at)?).collect();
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
