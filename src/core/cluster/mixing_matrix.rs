//! `--topology FILE`: an edge list or a mixing matrix.

use std::collections::BTreeMap;

use super::listed::{Line, Table, whole_number};
use crate::support::error::Result;
use crate::support::text::excerpt;

const MOST_WORKERS: usize = 1_000_000;
/// Enough for weights that were rounded to three decimals.
const SLACK: f64 = 5e-3;

/// Doubly stochastic and connected. Every worker is among its own sources.
#[derive(Debug, PartialEq)]
pub(crate) struct MixingMatrix {
    /// For each worker, the weight of each that it hears.
    pub sources: Vec<BTreeMap<usize, f64>>,
    pub listeners: Vec<Vec<usize>>,
}

impl MixingMatrix {
    pub(super) fn read(table: &Table) -> Result<Self> {
        let has_header = table.lines[0].cells.iter().all(|cell| cell.parse::<f64>().is_err());
        let lines = &table.lines[usize::from(has_header)..];
        // NetworkX ends an edge with its attributes.
        let cells = |line: &Line| {
            line.cells.iter().filter(|cell| !["", "{}"].contains(&cell.as_str())).count()
        };
        let is_edge = |line: &Line| {
            cells(line) == 2
                && line.cells[..2]
                    .iter()
                    .all(|cell| cell.parse::<f64>().is_ok_and(|x| x.fract() == 0.0))
        };
        let is_square = lines.iter().all(|line| cells(line) == lines.len());
        let mut sources = match lines.first() {
            None => return Err(table.fault("it has no edges")),
            Some(first) if cells(first) == 2 && (!is_square || lines.iter().all(is_edge)) => {
                metropolis(table, lines)?
            }
            Some(_) => matrix(table, lines)?,
        };
        let mut listeners = vec![Vec::new(); sources.len()];
        for (worker, weights) in sources.iter_mut().enumerate() {
            // Its own weight takes up the rest, and any rounding.
            weights.remove(&worker);
            weights.insert(worker, 1.0 - weights.values().sum::<f64>());
            weights.keys().for_each(|source| listeners[*source].push(worker));
        }
        let (mut is_reached, mut queue) = (vec![false; sources.len()], vec![0]);
        while let Some(worker) = queue.pop() {
            if !std::mem::replace(&mut is_reached[worker], true) {
                queue.extend(&listeners[worker]);
            }
        }
        match is_reached.iter().position(|is_reached| !is_reached) {
            Some(worker) => Err(table.fault(format!(
                "no path joins workers 0 and {worker}; workers are numbered from 0"
            ))),
            None => Ok(Self { sources, listeners }),
        }
    }
}

fn metropolis(table: &Table, lines: &[Line]) -> Result<Vec<BTreeMap<usize, f64>>> {
    let mut sources: Vec<BTreeMap<usize, f64>> = Vec::new();
    for line in lines.iter().filter(|line| line.cells.iter().any(|cell| !cell.is_empty())) {
        let end = |cell: &String| {
            whole_number(cell, 0, MOST_WORKERS - 1).map_err(|cause| table.fault_at(line, cause))
        };
        let (a, b) = match &line.cells[..] {
            [a, b, rest @ ..] if rest.iter().all(|cell| ["", "{}"].contains(&cell.as_str())) => {
                (end(a)?, end(b)?)
            }
            _ => return Err(table.fault_at(line, "an edge is two workers' numbers")),
        };
        sources.resize(sources.len().max(a.max(b) + 1), BTreeMap::new());
        if a != b {
            sources[a].insert(b, 0.0);
            sources[b].insert(a, 0.0);
        }
    }
    let degrees: Vec<usize> = sources.iter().map(BTreeMap::len).collect();
    for (worker, weights) in sources.iter_mut().enumerate() {
        weights.iter_mut().for_each(|(other, weight)| {
            *weight = 1.0 / (1 + degrees[worker].max(degrees[*other])) as f64
        });
    }
    Ok(sources)
}

fn matrix(table: &Table, lines: &[Line]) -> Result<Vec<BTreeMap<usize, f64>>> {
    let (mut sources, mut column_sums) = (Vec::new(), vec![0.0; lines.len()]);
    for line in lines {
        let weight = |cell: &String| {
            let weight = cell.parse::<f64>().ok().filter(|weight| (0.0..=1.0).contains(weight));
            weight.ok_or_else(|| {
                table.fault_at(line, format!("'{}' is not a weight from 0 to 1", excerpt(cell)))
            })
        };
        if line.cells.len() != lines.len() {
            return Err(table.fault_at(
                line,
                format!(
                    "it is neither an edge of two workers, nor a row of a {0} by {0} matrix",
                    lines.len()
                ),
            ));
        }
        let weights: Vec<f64> = line.cells.iter().map(weight).collect::<Result<_>>()?;
        let sum: f64 = weights.iter().sum();
        if (sum - 1.0).abs() > SLACK {
            return Err(table.fault_at(line, format!("its weights sum to {sum:.4}, and not to 1")));
        }
        column_sums.iter_mut().zip(&weights).for_each(|(sum, weight)| *sum += weight);
        sources.push(weights.into_iter().enumerate().filter(|(_, weight)| *weight > 0.0).collect());
    }
    match column_sums.iter().position(|sum| (sum - 1.0).abs() > SLACK) {
        Some(at) => Err(table.fault(format!(
            "column {} sums to {:.4}, and not to 1, so mixing would move the workers' mean",
            at + 1,
            column_sums[at]
        ))),
        None => Ok(sources),
    }
}
