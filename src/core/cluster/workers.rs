//! `--cluster`: a table with a row for each worker.

use std::fmt;
use std::str::FromStr;

use super::listed::{Listed, Table, whole_number};
use super::units::read_time;
use super::{Bandwidth, Latency};
use crate::support::choice::{POSITIVE, unknown};
use crate::support::error::{Error, Result, refuse};

const COLUMNS: [&str; 7] =
    ["time", "rows", "local-steps", "latency", "bandwidth", "joins", "leaves"];
/// Columns that only label the rows.
const LABELS: [&str; 3] = ["", "worker", "name"];
const EMPTY: [&str; 4] = ["", "na", "nan", "null"];

/// The workers, one to a row, parsed from the path of a table. Its columns are any of `time`, `rows`,
/// `local-steps`, `latency`, `bandwidth`, `joins` and `leaves`.
///
/// Text of several lines is taken as the table itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Workers(pub(crate) Listed<Vec<WorkerRow>>);

/// None is the run's own setting. Times are nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct WorkerRow {
    pub time: Option<f64>,
    pub rows: Option<f64>,
    pub local_steps: Option<usize>,
    pub latency: Option<Latency>,
    pub bandwidth: Option<Bandwidth>,
    pub joins: Option<f64>,
    pub leaves: Option<f64>,
}

impl WorkerRow {
    fn set(&mut self, column: &str, cell: &str) -> Result<()> {
        match column {
            "time" if read_time(cell)? == 0.0 => refuse!("a batch must take some time"),
            "time" => self.time = Some(read_time(cell)?),
            "rows" => self.rows = Some(POSITIVE.parse(cell)?),
            "local-steps" => self.local_steps = Some(whole_number(cell, 1, 1_000_000_000)?),
            "latency" => self.latency = Some(cell.parse()?),
            "bandwidth" => self.bandwidth = Some(cell.parse()?),
            "joins" => self.joins = Some(read_time(cell)?).filter(|time| *time > 0.0),
            "leaves" => self.leaves = Some(read_time(cell)?),
            _ => {}
        }
        Ok(())
    }

    pub fn is_ever_absent(&self) -> bool {
        self.joins.or(self.leaves).is_some()
    }
}

fn read(table: &Table) -> Result<Vec<WorkerRow>> {
    let (header, lines) = (&table.lines[0], &table.lines[1..]);
    let names: Vec<String> =
        header.cells.iter().map(|name| name.to_lowercase().replace(['_', ' '], "-")).collect();
    for (at, name) in names.iter().enumerate().filter(|(_, name)| !LABELS.contains(&name.as_str()))
    {
        if !COLUMNS.contains(&name.as_str()) {
            return Err(table.fault_at(header, unknown("column", &header.cells[at], &COLUMNS)));
        } else if names[..at].contains(name) {
            return Err(table.fault_at(header, format!("two columns are called {name}")));
        }
    }
    // With only other columns, a worker of all defaults is usual.
    let needs_values = names.iter().any(|name| name == "time" || name == "rows");
    let mut workers = Vec::new();
    for line in lines {
        let (mut row, count) = (WorkerRow::default(), line.cells.len());
        if names.len() == 1 && line.follows_blank {
            return Err(table.fault_at(
                line,
                "the blank line before it may or may not be a worker: delete it, or write NA",
            ));
        } else if count > 1 && needs_values && line.cells.iter().all(String::is_empty) {
            return Err(table.fault_at(
                line,
                "this empty row may or may not be a worker: delete it, or write NA",
            ));
        } else if count < names.len()
            || line.cells[names.len()..].iter().any(|cell| !cell.is_empty())
        {
            return Err(table.fault_at(
                line,
                format!("it has {count} cell(s), but the header has {}", names.len()),
            ));
        }
        for (name, cell) in names
            .iter()
            .zip(&line.cells)
            .filter(|(_, cell)| !EMPTY.contains(&&*cell.to_lowercase()))
        {
            row.set(name, cell)
                .map_err(|cause| table.fault_at(line, format!("{name}: {cause}")))?;
        }
        if row.leaves.is_some_and(|leaves| leaves < row.joins.unwrap_or(0.0)) {
            return Err(table.fault_at(line, "it leaves before it joins"));
        }
        workers.push(row);
    }
    if workers.is_empty() {
        Err(table.fault("it has a header, but no worker"))
    } else {
        Ok(workers)
    }
}

impl FromStr for Workers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Listed::read(text, "workers", read).map(Self)
    }
}

impl fmt::Display for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
