//! The small tables that describe a cluster, each from a file or written out in the setting itself.

use std::fmt;
use std::fs::File;
use std::io::{Read, read_to_string};
use std::path::Path;
use std::sync::Arc;

use encoding_rs_io::DecodeReaderBytes;

use crate::support::error::{Error, Result, refuse};
use crate::support::text::excerpt;

const MOST_BYTES: u64 = 100_000_000;
/// What a spreadsheet writes for a formula that failed. It starts no comment.
const FAULTS: [&str; 7] = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];

/// What was read from a table.
#[derive(Debug, PartialEq)]
pub(crate) struct Listed<T>(Arc<(String, u64, T)>);

/// A line that has cells. Anything after a `#` is a comment.
pub(super) struct Line {
    pub number: usize,
    pub cells: Vec<String>,
    /// Whether a line of nothing at all comes just before it.
    pub follows_blank: bool,
}

pub(super) struct Table {
    name: String,
    /// Never empty.
    pub lines: Vec<Line>,
}

impl<T> Clone for Listed<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> std::ops::Deref for Listed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0.2
    }
}

impl<T> Listed<T> {
    /// `source` is a path, or if it has several lines the table itself. Its lines are `what`.
    pub(super) fn read(
        source: &str,
        what: &str,
        parse: impl FnOnce(&Table) -> Result<T>,
    ) -> Result<Self> {
        let (name, text) = match source.contains('\n') {
            true => ("the table", source.to_owned()),
            false => {
                let decoded =
                    |file| read_to_string(DecodeReaderBytes::new(file).take(MOST_BYTES + 1));
                (
                    source,
                    File::open(source).and_then(decoded).map_err(Error::io(Path::new(source)))?,
                )
            }
        };
        if text.len() as u64 > MOST_BYTES {
            return Err(Error::data(name, "it is longer than the limit of 100 MB"));
        }
        let table = Table::of(name, what, &text)?;
        let mut hash = xxhash_rust::xxh3::Xxh3::new();
        table.lines.iter().for_each(|line| hash.update((line.cells.join("\t") + "\n").as_bytes()));
        Ok(Self(Arc::new((source.to_owned(), hash.digest(), parse(&table)?))))
    }

    pub fn path(&self) -> Option<&Path> {
        (!self.0.0.contains('\n')).then(|| Path::new(&self.0.0))
    }

    /// For messages.
    pub fn name(&self) -> &str {
        if self.path().is_some() { &self.0.0 } else { "the table" }
    }

    /// The same wherever its file is.
    pub fn identity(&self) -> String {
        format!("the table with hash {:016x}", self.0.1)
    }
}

impl<T> fmt::Display for Listed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.0)
    }
}

impl Table {
    /// The first line says what separates the cells.
    fn of(name: &str, what: &str, text: &str) -> Result<Self> {
        let (mut lines, mut separator, mut follows_blank) = (Vec::new(), None, false);
        for (number, whole) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
            let comment = whole
                .match_indices('#')
                .find(|(at, _)| !FAULTS.iter().any(|fault| whole[*at..].starts_with(fault)));
            let line = comment.map_or(whole, |(at, _)| &whole[..at]);
            if line.trim_matches(' ').is_empty() || (number == 1 && line.starts_with("sep=")) {
                follows_blank |= whole.trim().is_empty();
                continue;
            }
            let found = || {
                ['\t', ';', ',', ' ']
                    .into_iter()
                    .find(|mark| line.trim_matches(' ').contains(*mark))
            };
            let separator = *separator.get_or_insert_with(|| found().unwrap_or(','));
            let cells = match separator {
                ' ' => {
                    line.split_whitespace().map(|cell| cell.trim_matches('"').to_owned()).collect()
                }
                _ => {
                    let mut reader = csv::ReaderBuilder::new();
                    reader
                        .has_headers(false)
                        .delimiter(separator as u8)
                        .buffer_capacity(line.len() + 1);
                    let record =
                        reader.from_reader(line.as_bytes()).into_records().next().transpose();
                    let record = record
                        .map_err(|cause| Error::data(format!("{name}, line {number}"), cause))?;
                    let point = |cell: &str| {
                        if separator == ',' { cell.to_owned() } else { cell.replace(',', ".") }
                    };
                    record
                        .iter()
                        .flatten()
                        .map(|cell| point(cell.trim().trim_matches('"')))
                        .collect()
                }
            };
            lines.push(Line { number, cells, follows_blank: std::mem::take(&mut follows_blank) });
        }
        if lines.is_empty() {
            return Err(Error::data(name, format!("it has no {what}")));
        }
        Ok(Self { name: name.to_owned(), lines })
    }

    pub fn fault(&self, cause: impl fmt::Display) -> Error {
        Error::data(&self.name, cause)
    }

    pub fn fault_at(&self, line: &Line, cause: impl fmt::Display) -> Error {
        Error::data(format!("{}, line {}", self.name, line.number), cause)
    }

    /// The one cell of each line, after any header that is one of these `names`.
    pub fn column<T>(&self, names: &[&str], read: impl Fn(&str) -> Result<T>) -> Result<Vec<T>> {
        let is_header = names.iter().any(|name| self.lines[0].cells[0].eq_ignore_ascii_case(name));
        let value = |line: &Line| match &line.cells[..] {
            [cell, rest @ ..] if rest.iter().all(String::is_empty) => {
                read(cell).map_err(|cause| self.fault_at(line, cause))
            }
            _ => Err(self
                .fault_at(line, "each line must have one number, with a point for any decimals")),
        };
        let values: Vec<T> =
            self.lines[usize::from(is_header)..].iter().map(value).collect::<Result<_>>()?;
        if values.is_empty() { Err(self.fault("it has no numbers")) } else { Ok(values) }
    }
}

/// It may be spelt as a float, as NumPy and pandas write it.
pub(super) fn whole_number(cell: &str, least: usize, most: usize) -> Result<usize> {
    match cell.parse::<f64>() {
        Ok(number) if number.fract() == 0.0 && (least as f64..=most as f64).contains(&number) => {
            Ok(number as usize)
        }
        _ => refuse!("'{}' is not a whole number from {least} to {most}", excerpt(cell)),
    }
}
