//! How a table is written: its separator and its decimal mark, judged from its first lines.

use std::borrow::Cow;
use std::collections::HashMap;

use super::MOST_COLUMNS;
use super::cells::{COLONS, Cells, SPACES};
use crate::problem::data::read::{lines, number};

/// Of two that fit equally well, the earlier is taken.
const SEPARATORS: [u8; 5] = [b'\t', b';', b',', COLONS, SPACES];

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub separator: u8,
    pub mark: Mark,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    Point,
    Comma,
    /// The first lines hold only whole numbers.
    Either,
}

impl Dialect {
    pub fn of(sample: &[&[u8]]) -> Self {
        let mut best = (b',', 0.0);
        for separator in SEPARATORS {
            let fit = Self { separator, mark: Mark::Either }.fit(sample);
            if fit > best.1 {
                best = (separator, fit);
            }
        }
        let undecided = Self { separator: best.0, mark: Mark::Either };
        Self { mark: undecided.find_mark(sample), ..undecided }
    }

    /// At most one cell more than a table may have.
    pub fn split(self, line: &[u8]) -> Vec<&[u8]> {
        Cells::new(line, self.separator).take(MOST_COLUMNS + 1).collect()
    }

    /// The right separator gives lines of one width, and cuts them into numbers.
    fn fit(self, sample: &[&[u8]]) -> f64 {
        let rows: Vec<_> = sample.iter().map(|line| self.split(line)).collect();
        let width = usual_width(&rows);
        let score = |cells: &Vec<&[u8]>| {
            let filled = cells.iter().filter(|cell| !number::is_missing(cell));
            let numbers = filled.clone().filter(|cell| self.is_number(cell)).count();
            let share = numbers as f64 / filled.count().max(1) as f64;
            // Ragged lines count a little, so that the error is about the right separator.
            (1.0 + share) * if cells.len() == width { 1.0 } else { 0.5 }
        };
        rows.iter().filter(|cells| cells.len() > 1).map(score).sum()
    }

    fn find_mark(self, sample: &[&[u8]]) -> Mark {
        let (mut points, mut commas) = (0, 0);
        for cell in sample.iter().flat_map(|line| self.split(line)) {
            if self.is_number(cell) {
                // 1,234 proves nothing, except where semicolons were chosen to free the comma.
                let telling = self.separator == b';' || !may_be_thousands(cell);
                commas += usize::from(telling && cell.contains(&b','));
                points += usize::from(cell.contains(&b'.'));
            }
        }
        match (points, commas) {
            (0, 0) if self.separator == b';' => Mark::Either,
            _ if commas > points => Mark::Comma,
            _ => Mark::Point,
        }
    }

    /// With either mark, whatever the table's.
    pub fn is_number(self, cell: &[u8]) -> bool {
        number::is_number(cell) || (!cell.ends_with(b",") && number::is_number(&with_point(cell)))
    }

    pub fn number(self, cell: &[u8]) -> Option<f64> {
        match self.mark {
            Mark::Point => number::whole(cell),
            Mark::Comma if cell.contains(&b'.') => None,
            Mark::Comma | Mark::Either => number::whole(&with_point(cell)),
        }
    }

    /// A class or a category, spelt with a point if it is a number.
    pub fn word(self, cell: &[u8]) -> Cow<'_, [u8]> {
        let respelt = self.mark != Mark::Point && self.is_number(cell);
        if respelt { with_point(cell) } else { cell.into() }
    }

    /// `# text` is always a comment; `#text` only if it is not as wide as a row.
    pub fn is_comment(self, line: &[u8], columns: usize) -> bool {
        lines::is_comment(line)
            || (line.trim_ascii_start().starts_with(b"#") && self.split(line).len() < columns)
    }
}

fn with_point(cell: &[u8]) -> Cow<'_, [u8]> {
    let Some(comma) = cell.iter().position(|&byte| byte == b',') else { return cell.into() };
    let mut respelt = cell.to_vec();
    respelt[comma] = b'.';
    respelt.into()
}

fn may_be_thousands(cell: &[u8]) -> bool {
    let digits = cell.strip_prefix(b"-").unwrap_or(cell);
    (5..=7).contains(&digits.len()) && digits[0] != b'0' && digits[digits.len() - 4] == b','
}

/// The commonest number of cells. A tie goes to the earliest line that has a number.
pub(super) fn usual_width(rows: &[Vec<&[u8]>]) -> usize {
    let mut times = HashMap::new();
    rows.iter().for_each(|cells| *times.entry(cells.len()).or_insert(0) += 1);
    let has_number =
        |cells: &[&[u8]]| cells.iter().any(|cell| number::is_number(&with_point(cell)));
    let usual = rows.iter().rev().max_by_key(|cells| (times[&cells.len()], has_number(cells)));
    usual.map_or(0, Vec::len)
}
