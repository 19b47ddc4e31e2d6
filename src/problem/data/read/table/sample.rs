//! Telling titles, the header and rows apart among a table's first lines.

use std::collections::HashSet;

use super::cells::{self, SPACES};
use super::dialect::Dialect;
use crate::problem::data::read::column::folded;
use crate::problem::data::read::number;

/// The first lines, in cells.
pub(super) struct Sample<'a> {
    pub dialect: Dialect,
    pub rows: Vec<Vec<&'a [u8]>>,
    /// Their usual number of cells, and how many of those are ever filled.
    pub width: usize,
    pub columns: usize,
    /// Names that flags or the training data lead us to expect, in lower case.
    pub expected: &'a HashSet<String>,
}

impl Sample<'_> {
    pub fn numbers(&self, cells: &[&[u8]]) -> usize {
        cells.iter().filter(|cell| self.dialect.is_number(cell)).count()
    }

    pub fn is_word(&self, cell: &[u8]) -> bool {
        !self.dialect.is_number(cell) && !number::is_missing(cell)
    }

    pub fn words(&self, cells: &[&[u8]]) -> usize {
        cells.iter().filter(|cell| self.is_word(cell)).count()
    }

    pub fn expected_names(&self, cells: &[&[u8]]) -> usize {
        let names = cells.iter().filter(|cell| !self.dialect.is_number(cell));
        names.filter(|cell| self.expected.contains(&folded(&name(cell)))).count()
    }

    /// Whether a line could be data, if damaged. No such line is ever taken for a title.
    fn may_be_row(&self, cells: &[&[u8]]) -> bool {
        let (numbers, words) = (self.numbers(cells), self.words(cells));
        let full = cells.len() == self.width && 2 * filled_width(cells) > self.columns;
        // With its numbers missing, a row has words only in the columns of text.
        let in_place = |at: usize| {
            let is_number =
                |row: &Vec<&[u8]>| row.len() == self.width && self.dialect.is_number(row[at]);
            self.words(&cells[at..=at]) == 0 || !self.rows.iter().any(is_number)
        };
        words == 0 || numbers > words || (full && (numbers > 0 || (0..self.width).all(in_place)))
    }

    pub fn is_all_text(&self) -> bool {
        self.rows.iter().all(|cells| self.numbers(cells) == 0)
    }

    pub fn find_header(&self) -> Option<usize> {
        if self.is_all_text() {
            return self.find_header_among_text();
        }
        let first_row = self.rows.iter().position(|cells| self.may_be_row(cells));
        if first_row.is_some_and(|at| self.is_header_despite_numbers(at)) {
            return first_row;
        }
        let above = &self.rows[..first_row.unwrap_or(self.rows.len())];
        let named = |&at: &usize| self.numbers(&above[at]) == 0;
        let fits = |&at: &usize| {
            let cells = &above[at];
            let words = self.words(cells) + usize::from(cells[0].is_empty());
            let as_wide = (self.columns..=self.width).contains(&filled_width(cells));
            (as_wide && 2 * words > self.columns) || self.lacks_name_for_row_names(at)
        };
        let candidates = (0..above.len()).filter(named).filter(fits);
        let likeness = |&at: &usize| self.expected_names(&above[at]);
        if self.dialect.separator == SPACES {
            // Any title has spaces, and may by chance have a word for each column.
            return candidates.max_by_key(likeness);
        }
        // A header of the wrong width is still the header, so that the rows are refused.
        let last = above.len().checked_sub(1).filter(named);
        candidates.rev().max_by_key(likeness).or(last.filter(|&at| self.words(&above[at]) > 1))
    }

    /// With no numbers to go by, a header is a line whose cells do not recur below it.
    fn find_header_among_text(&self) -> Option<usize> {
        let top = self.rows.iter().position(|cells| filled_width(cells) >= self.columns)?;
        let (cells, below) = (&self.rows[top], &self.rows[top + 1..]);
        let recurs = |&at: &usize| below.iter().any(|row| row.get(at) == Some(&cells[at]));
        let recurring = (0..filled_width(cells)).filter(recurs).count();
        let novel = 2 * recurring < self.columns && 2 * self.words(cells) > self.columns;
        let is_header =
            if self.expected.is_empty() { novel } else { self.expected_names(cells) > 0 };
        is_header.then_some(top)
    }

    /// A line that has numbers may be a damaged row, so it is a header only on evidence.
    fn is_header_despite_numbers(&self, at: usize) -> bool {
        let (cells, below) = (&self.rows[at], &self.rows[at + 1..]);
        let has_fraction =
            |row: &Vec<&[u8]>| row.iter().any(|cell| cell.contains(&b'.') || cell.contains(&b','));
        let all_fractional = !below.is_empty() && below.iter().all(has_fraction);
        // A file to predict may lack the label, and with it the training header's only word.
        let names: HashSet<_> = cells.iter().map(|cell| folded(&name(cell))).collect();
        let is_expected = names.len() == cells.len()
            && names.iter().all(|name| name.is_empty() || self.expected.contains(name))
            && !below.contains(cells);
        // A value may happen to spell a name of the header above it.
        let is_named = |line: &Vec<&[u8]>| {
            self.words(line) == self.columns
                && self.expected_names(line) >= self.expected_names(cells)
        };
        let has_other_header = self.rows[..at].iter().any(is_named);
        (self.expected_names(cells) > 0 && !has_other_header)
            || is_expected
            || (counts_up(cells) && (cells[0].is_empty() || all_fractional))
            || self.stands_out(at)
    }

    /// R's `write.table` gives the row names no name at all.
    fn lacks_name_for_row_names(&self, at: usize) -> bool {
        let below = &self.rows[at + 1..];
        let firsts = || below.iter().map(|cells| cells[0]);
        let numbers: Option<Vec<u64>> =
            firsts().map(|cell| cells::text(cell).parse().ok()).collect();
        let distinct = firsts().collect::<HashSet<_>>().len() == below.len();
        let like_names = numbers.map_or_else(
            || firsts().all(|cell| !self.dialect.is_number(cell)),
            |numbers| numbers.is_sorted() || self.columns > 3,
        );
        filled_width(&self.rows[at]) + 1 == self.columns && distinct && like_names
    }

    pub fn count_titles(&self) -> usize {
        let is_title = |cells: &Vec<&[u8]>| {
            let narrow =
                cells.len() != self.width || (filled_width(cells) == 1 && self.columns > 2);
            narrow && self.numbers(cells) == 0 && self.words(cells) > 0
        };
        self.rows.iter().position(|cells| !is_title(cells)).unwrap_or(0)
    }

    pub fn names(&self, at: usize) -> Vec<String> {
        let cells = &self.rows[at];
        let unnamed = self.lacks_name_for_row_names(at).then(String::new);
        unnamed.into_iter().chain(cells[..filled_width(cells)].iter().map(|it| name(it))).collect()
    }

    /// NumPy's `savetxt` writes its header as a comment.
    pub fn names_in(&self, comment: &[u8]) -> Option<Vec<String>> {
        let cells = self.dialect.split(comment.trim_ascii_start().strip_prefix(b"#")?);
        let likely = self.dialect.separator != SPACES || self.expected_names(&cells) > 0;
        (likely && cells.len() == self.columns && self.words(&cells) == self.columns)
            .then(|| cells.into_iter().map(name).collect())
    }
}

fn name(cell: &[u8]) -> String {
    cells::text(cell).trim().to_owned()
}

/// The cells up to the last that is not empty.
pub(super) fn filled_width(cells: &[&[u8]]) -> usize {
    cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

/// Whether these are the names that pandas makes up: 0, 1, 2, perhaps after an empty one.
pub(super) fn counts_up(cells: &[&[u8]]) -> bool {
    let numbered = cells.strip_prefix(&[&b""[..]]).unwrap_or(cells);
    cells.len() > 2
        && numbered.iter().zip(0..).all(|(cell, at)| *cell == format!("{at}").as_bytes())
}
