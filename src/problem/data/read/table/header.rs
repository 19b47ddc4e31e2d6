//! What stands above a table's rows: comments, titles and the header.

use std::collections::HashSet;

use super::cells::{Cells, Quoting};
use super::dialect::{Dialect, usual_width};
use super::sample::{Sample, counts_up, filled_width};
use super::{MOST_COLUMNS, Start};
use crate::problem::data::read::column::excerpt;
use crate::problem::data::read::lines::{self, Block, Lines};
use crate::problem::data::read::number;
use crate::support::error::{Error, Result};

/// Lines from which a table's shape is judged.
const SAMPLE_LINES: usize = 500;

/// A table's shape.
pub(super) struct Head {
    pub dialect: Dialect,
    /// Not counting what a trailing separator leaves.
    pub columns: usize,
    /// The usual cells in a line, counting that too.
    pub cells: usize,
    /// One for each column, if there is a header.
    pub names: Option<Vec<String>>,
    /// Whether the first column holds row names, as R and pandas write them.
    pub row_names: bool,
    /// Whether the first row has more words than the second, so might be no row.
    pub is_doubtful: bool,
    /// The first row's [`Sample::stray_word`].
    pub stray_word: Option<(usize, bool)>,
    /// The index in the block of the first line below all this.
    pub first_row: usize,
    /// The file and the line of the header, or else of the first row.
    pub place: String,
}

impl Head {
    /// Also tells `lines` how cells are quoted.
    pub fn read(
        lines: &mut Lines,
        start: &mut Start,
        expected: &HashSet<String>,
        is_training: bool,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        // What follows an open quote may be prose, which says nothing of the separator.
        let top = || start.block.lines().filter(|line| !lines::is_comment(line)).take(SAMPLE_LINES);
        let early_quoting = top().position(Quoting::is_odd).map(|odd| {
            let separator = Dialect::of(&top().take(odd + 1).collect::<Vec<_>>()).separator;
            Quoting { separator }
        });
        if let Some(quoting) = early_quoting {
            lines.allow_line_breaks(&mut start.block, quoting)?;
        }
        let mut head = Self::of(start, expected, is_training, &lines.name(), notes)?;
        let quoting = Quoting { separator: head.dialect.separator };
        lines.allow_line_breaks(&mut start.block, quoting)?;
        if is_training && head.may_have_late_columns() {
            head.columns = head.filled_columns(&start.block).max(start.least_columns);
        }
        Ok(head)
    }

    fn of(
        start: &Start,
        expected: &HashSet<String>,
        is_training: bool,
        table: &str,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let block = &start.block;
        let uncommented = || (0..block.len()).filter(|&at| !lines::is_comment(block.line(at)));
        let texts: Vec<_> = uncommented().take(SAMPLE_LINES).map(|at| block.line(at)).collect();
        let dialect = Dialect::of(&texts);
        let width = usual_width(&texts.iter().map(|line| dialect.split(line)).collect::<Vec<_>>());
        let (indices, rows): (Vec<_>, Vec<_>) = uncommented()
            .take(SAMPLE_LINES)
            .filter(|&at| !dialect.is_comment(block.line(at), width))
            .map(|at| (at, dialect.split(block.line(at))))
            .filter(|(_, cells)| filled_width(cells) > 0)
            .unzip();
        if rows.is_empty() {
            return Err(Error::data(table, "the file has no rows"));
        }
        let width = usual_width(&rows);
        let usual = rows.iter().filter(|cells| cells.len() == width);
        let columns = usual.map(|cells| filled_width(cells)).max().unwrap_or(width);
        let sample = Sample { dialect, rows, width, columns, expected };

        if let Some(preamble) = &start.preamble {
            return Ok(Self {
                dialect,
                columns: preamble.names.as_ref().map_or(columns, Vec::len),
                cells: width,
                names: preamble.names.clone(),
                row_names: false,
                is_doubtful: false,
                stray_word: None,
                first_row: 0,
                place: format!("{table}, line {}", block.line_number(0)),
            });
        }
        let found = sample.find_header();
        let is_guess = found.is_some() && expected.is_empty() && sample.is_all_text();
        // Ids need not recur, so a guess counts for less than the training data's lack of a header.
        let header = found.filter(|_| is_training || !is_guess);
        let top = header.unwrap_or_else(|| sample.count_titles());
        let place = format!("{table}, line {}", block.line_number(indices[top]));
        let mut top_cells = Cells::new(block.line(indices[top]), dialect.separator);
        if top_cells.by_ref().count().max(columns) > MOST_COLUMNS {
            return Err(Error::data(
                place,
                format!("a table may have at most {MOST_COLUMNS} columns"),
            ));
        }
        if top_cells.unclosed {
            return Err(Error::data(place, super::UNCLOSED_QUOTE));
        }
        if top > 0 {
            let title = number::shown(block.line(indices[0]));
            notes
                .push(format!("{place} starts the table; above it, {title} was taken for a title"));
        }
        let cells = &sample.rows[top];
        if header.is_some() && sample.numbers(cells) > 0 && sample.expected_names(cells) == 0 {
            notes.push(format!(
                "{place} has numbers that look like names; it was read as its header"
            ));
        } else if header.is_none() && counts_up(cells) {
            notes
                .push(format!("{place} counts from 0 as pandas' headers do; it was read as a row"));
        }
        if is_guess {
            notes.push(match is_training {
                true => {
                    format!("{place} was taken for the header, as its words do not recur below")
                }
                false => format!("{place} was read as a row, as the training data had no header"),
            });
        }
        let names = match header {
            Some(at) => Some(sample.names(at)),
            None => indices[0].checked_sub(1).and_then(|at| sample.names_in(block.line(at))),
        };
        let words = |at: usize| sample.rows.get(at).map_or(0, |cells| sample.words(cells));
        let unnamed = |names: &Vec<String>| ["", "Unnamed: 0"].contains(&&*names[0]);
        Ok(Self {
            dialect,
            columns: names.as_ref().map_or(columns, Vec::len),
            cells: width,
            row_names: names.as_ref().is_some_and(unnamed),
            is_doubtful: header.is_none() && words(top) > words(top + 1),
            stray_word: sample.stray_word(top).filter(|_| names.is_none()),
            names,
            first_row: indices[top] + usize::from(header.is_some()),
            place,
        })
    }

    /// Whether the last cells were all empty in the first lines, with no header to explain them.
    pub fn may_have_late_columns(&self) -> bool {
        self.names.is_none() && self.columns < self.cells
    }

    /// The columns, counting any further ones that `block` fills.
    pub fn filled_columns(&self, block: &Block) -> usize {
        self.rows_of(block, 0).map(|cells| filled_width(&cells)).fold(self.columns, usize::max)
    }

    /// The columns that hold mostly text, from line `first` of `block` on.
    pub fn text_columns(&self, block: &Block, first: usize) -> Vec<usize> {
        let mut leads = vec![None; self.columns];
        for cells in self.rows_of(block, first) {
            for (lead, cell) in leads.iter_mut().zip(cells).filter(|it| !number::is_missing(it.1)) {
                let is_number = self.dialect.is_number(cell) || number::respelling(cell).is_some();
                *lead.get_or_insert(0_i64) += if is_number { -1 } else { 1 };
            }
        }
        (0..self.columns).filter(|&at| leads[at] >= Some(0)).collect()
    }

    /// The cells of the lines that are as wide as a row.
    fn rows_of<'a>(&self, block: &'a Block, first: usize) -> impl Iterator<Item = Vec<&'a [u8]>> {
        let lines = block.lines().skip(first).filter(|line| !lines::is_comment(line));
        let widths = self.columns.min(self.cells)..=self.columns.max(self.cells);
        lines
            .map(|line| self.dialect.split(line))
            .filter(move |cells| widths.contains(&cells.len()))
    }

    /// For a message: the names of these columns, or else their numbers.
    pub fn list(&self, columns: &[usize]) -> String {
        const LISTED: usize = 100;
        let shown = |&at: &usize| match self.name(at) {
            "" => (at + 1).to_string(),
            name => excerpt(name),
        };
        let listed: Vec<String> = columns.iter().take(LISTED).map(shown).collect();
        listed.join(", ") + if columns.len() > LISTED { ", ..." } else { "" }
    }

    /// Empty if the column has none.
    pub fn name(&self, column: usize) -> &str {
        self.names.as_ref().and_then(|names| names.get(column)).map_or("", String::as_str)
    }
}
