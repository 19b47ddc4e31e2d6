//! `summary.csv` and `traces.csv`.

use std::io::{self, Write};

use serde_json::{Map, Value};

use super::analysis::{Analysis, Cell, Spread};
use crate::plan::{Config, text_of};

/// A row for each cell. A value that is unknown or infinite is null.
pub(super) fn summary(analysis: &Analysis) -> Vec<Map<String, Value>> {
    let is_used = |name: &&str| {
        *name != "lr" && analysis.cells.iter().any(|cell| cell.settings.contains_key(*name))
    };
    let settings: Vec<&str> =
        Config::SETTINGS.iter().map(|setting| setting.name).filter(is_used).collect();
    let row = |(at, cell): (usize, &Cell)| {
        let mut row = Map::new();
        let mut put = |name: &str, value: Value| _ = row.insert(name.to_owned(), value);
        let (arrival, first) = (cell.arrival(cell.target_gap()), &cell.runs[0]);
        put("name", cell.name.clone().into());
        put("lr", cell.lr().into());
        for (name, count) in
            [("runs", cell.runs.len()), ("reached", arrival.reached), ("diverged", cell.diverged())]
        {
            put(name, count.into());
        }
        for (name, spread) in [
            ("epochs_to_target", arrival.epochs),
            ("seconds_to_target", arrival.seconds),
            ("tail_gap", cell.tail_gap()),
        ] {
            put_range(&mut put, name, Some(spread.median), Some([spread.low, spread.high]));
        }
        put("stable", cell.is_stable().into());
        put("objective", cell.over_runs(|run| Some(run.end.objective)).median.into());
        for score in ["rmse", "accuracy"] {
            put(
                &format!("test_{score}"),
                cell.test().filter(|(name, _)| *name == score).map(|(_, value)| value).into(),
            );
        }
        put(
            "staleness_mean",
            cell.over_runs(|run| Some(run.staleness.as_ref()?.distribution.mean)).median.into(),
        );
        put(
            "staleness_p99",
            cell.over_runs(|run| Some(run.staleness.as_ref()?.distribution.p99 as f64))
                .median
                .into(),
        );
        let point = analysis
            .scaling
            .iter()
            .flat_map(|series| &series.points)
            .find(|point| point.cell == at);
        let traced = Spread::of(cell.traced_seconds_per_epoch()).median;
        let timed = (!cell.timings.is_empty())
            .then(|| Spread::of(cell.timings.iter().map(|timing| timing.seconds_per_epoch)).median);
        put("seconds_per_epoch", timed.unwrap_or(traced).into());
        if !analysis.scaling.is_empty() {
            put(
                "baseline",
                analysis.scaling.iter().any(|series| series.baseline == Some(at)).into(),
            );
            let speedup = point.and_then(|point| point.speedup);
            put_range(
                &mut put,
                "speedup",
                speedup.map(|ratio| ratio.value),
                speedup.and_then(|ratio| ratio.interval),
            );
            put("statistical_speedup", point.and_then(|point| point.statistical).into());
            put("hardware_speedup", point.and_then(|point| point.hardware).into());
            put("roof_seconds_per_epoch", point.and_then(|point| point.roof).into());
            put("waiting", point.and_then(|point| point.waiting).into());
        }
        put("simulated", first.simulated.into());
        put("synthetic", first.data.synthetic.into());
        settings.iter().for_each(|name| put(name, cell.settings.get(*name).cloned().into()));
        row
    };
    analysis.cells.iter().enumerate().map(row).collect()
}

fn put_range(
    put: &mut impl FnMut(&str, Value),
    name: &str,
    middle: Option<f64>,
    ends: Option<[f64; 2]>,
) {
    put(name, middle.into());
    put(&format!("{name}_low"), ends.map(|[low, _]| low).into());
    put(&format!("{name}_high"), ends.map(|[_, high]| high).into());
}

pub(super) fn write_summary(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let (rows, mut sheet) = (summary(analysis), csv::Writer::from_writer(out));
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

pub(super) fn write_traces(analysis: &Analysis, out: &mut dyn Write) -> io::Result<()> {
    let mut sheet = csv::Writer::from_writer(out);
    sheet.write_record([
        "name",
        "seed",
        "epoch",
        "updates",
        "seconds",
        "lr",
        "objective",
        "gap",
    ])?;
    for cell in &analysis.cells {
        let name = inert(&cell.name);
        for run in &cell.runs {
            let seed = run.config.get("seed").and_then(Value::as_u64);
            for point in &run.trace {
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
                ))?;
            }
        }
    }
    sheet.flush()
}

/// A spreadsheet would run text that starts like a formula. An apostrophe keeps it text.
fn inert(text: &str) -> String {
    let is_formula =
        text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}
