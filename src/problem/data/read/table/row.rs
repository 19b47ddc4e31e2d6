//! One line of a table to one row of floats: an input for each column in use, then the label.

use super::UNCLOSED_QUOTE;
use super::cells::{self, Cells};
use super::dialect::{Dialect, Mark};
use crate::problem::data::Missing;
use crate::problem::data::load::recode::UNSEEN;
use crate::problem::data::read::number::{self, CLASSES_HINT, shown};
use crate::problem::data::read::truth;
use crate::problem::data::read::vocabulary::{MOST_VALUES, Vocabulary};

/// Where a column's cells go.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    Skip,
    /// To this place in the row.
    Number(usize),
    /// Likewise, as a code from that place's vocabulary.
    Word(usize),
    /// Beside the row, as its weight.
    Weight,
    /// Beside a row that is being predicted, as its true label.
    Truth,
}

/// What a line turned out to be.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum LineKind {
    Row {
        /// Whether it has NaN where a value is missing.
        has_gap: bool,
        /// Whether it has a category that training never saw.
        has_unseen: bool,
        /// Its weight or its true label, if there is a slot for one.
        extra: Option<f64>,
    },
    /// Left out for a missing value.
    Dropped,
    Comment,
    Blank,
}

/// Where a row's numbers go: all of them rounded, and some exactly too.
pub(super) struct Values<'a> {
    pub rounded: &'a mut [f32],
    pub exact: &'a mut [f64],
    /// For each place in the row, its index in `exact`. Empty if no place has one.
    pub indices: &'a [Option<u32>],
}

impl Values<'_> {
    #[inline]
    fn set(&mut self, place: usize, value: f64) {
        self.rounded[place] = value as f32;
        if let Some(&Some(index)) = self.indices.get(place) {
            self.exact[index as usize] = value;
        }
    }
}

/// Why a line is not a row.
pub(super) struct Fault {
    /// From 0.
    pub column: usize,
    pub cause: String,
}

pub(super) struct RowParser {
    pub dialect: Dialect,
    /// One for each column of the file.
    pub slots: Vec<Slot>,
    /// One for each place in the row, of which the label's is last.
    pub vocabularies: Vec<Option<Vocabulary>>,
    pub missing: Missing,
    /// Whether flags can still change how the columns are read.
    pub is_training: bool,
    /// What to do about a missing value that is an error.
    pub missing_hint: &'static str,
}

impl RowParser {
    pub fn label_place(&self) -> usize {
        self.vocabularies.len() - 1
    }

    pub fn parse(&self, line: &[u8], row: Values) -> Result<LineKind, Fault> {
        let separator = self.dialect.separator;
        if line.iter().all(|&byte| byte == separator || matches!(byte, b' ' | b'\t' | b'"')) {
            return Ok(LineKind::Blank);
        }
        if self.dialect.is_comment(line, self.slots.len()) {
            return Ok(LineKind::Comment);
        }
        // A row of the wrong width explains any other fault in it.
        self.fill(line, row).map_err(|fault| self.check_width(line).err().unwrap_or(fault))
    }

    #[inline]
    fn fill(&self, line: &[u8], mut row: Values) -> Result<LineKind, Fault> {
        let mut cells = Cells::new(line, self.dialect.separator);
        let (mut has_gap, mut is_dropped, mut words) = (false, false, Vec::new());
        let (reads_points, mut extra) = (self.dialect.mark != Mark::Comma, None);
        for (column, &slot) in self.slots.iter().enumerate() {
            if let Slot::Number(place) = slot
                && reads_points
                && let Some(value) = cells.plain_number()
            {
                row.set(place, value);
                continue;
            }
            let fault = |cause| Fault { column, cause };
            let cell = cells.next().ok_or_else(|| fault(String::new()))?;
            match slot {
                Slot::Skip => {}
                Slot::Truth => {
                    let classes = self.vocabularies[self.label_place()].as_ref();
                    extra = Some(truth::of(&self.dialect.word(cell), classes));
                }
                Slot::Weight if number::is_missing(cell) => match self.missing {
                    Missing::Error => return Err(fault(self.complain_of_gap(cell))),
                    _ => is_dropped = true,
                },
                Slot::Weight => {
                    let weight = self.dialect.number(cell).filter(|weight| *weight >= 0.0);
                    let complaint =
                        || format!("{} is no weight, which is a number of 0 or more", shown(cell));
                    extra = Some(weight.ok_or_else(|| fault(complaint()))?);
                }
                Slot::Number(place) | Slot::Word(place) if number::is_missing(cell) => {
                    row.set(place, f64::NAN);
                    match self.missing {
                        Missing::Error => return Err(fault(self.complain_of_gap(cell))),
                        Missing::Mean if place != self.label_place() => has_gap = true,
                        _ => is_dropped = true,
                    }
                }
                Slot::Number(place) => {
                    let value = self.dialect.number(cell);
                    row.set(place, value.ok_or_else(|| fault(self.complain(cell, column, place)))?);
                }
                Slot::Word(place) => words.push((column, place, cell)),
            }
        }
        if cells.unclosed || cells.any(|cell| !cell.is_empty()) {
            self.check_width(line)?;
        }
        if is_dropped {
            return Ok(LineKind::Dropped);
        }
        // Only now, so that a row that is left out adds no category.
        let mut has_unseen = false;
        for (column, place, cell) in words {
            row.rounded[place] = self.code(cell, place).map_err(|cause| Fault { column, cause })?;
            has_unseen |= row.rounded[place] == UNSEEN;
        }
        Ok(LineKind::Row { has_gap, has_unseen, extra })
    }

    fn code(&self, cell: &[u8], place: usize) -> Result<f32, String> {
        let vocabulary = self.vocabularies[place].as_ref().expect("a word has a vocabulary");
        let word = self.dialect.word(cell);
        let word = cells::text(&word);
        if place == self.label_place() {
            return vocabulary.class(&word);
        }
        match vocabulary.code(&word) {
            Some(code) => Ok(code as f32),
            None if self.is_training => Err(format!("--one-hot allows {MOST_VALUES} categories")),
            None => Ok(UNSEEN),
        }
    }

    #[cold]
    fn check_width(&self, line: &[u8]) -> Result<(), Fault> {
        let mut cells = Cells::new(line, self.dialect.separator);
        let (mut all, mut filled) = (0, 0);
        for cell in cells.by_ref() {
            all += 1;
            filled = if cell.is_empty() { filled } else { all };
        }
        let columns = self.slots.len();
        if cells.unclosed {
            return Err(Fault { column: all - 1, cause: UNCLOSED_QUOTE.into() });
        }
        if (filled..=all).contains(&columns) {
            return Ok(());
        }
        let found = if all < columns { all } else { filled };
        let cause = format!("expected {columns} columns, but the row has {found}");
        Err(Fault { column: found.min(columns), cause })
    }

    #[cold]
    fn complain_of_gap(&self, cell: &[u8]) -> String {
        match cell {
            [] => format!("the cell is empty; {}", self.missing_hint),
            _ => format!("{} is a missing value; {}", shown(cell), self.missing_hint),
        }
    }

    #[cold]
    fn complain(&self, cell: &[u8], column: usize, place: usize) -> String {
        let complaint = number::complaint(cell);
        if self.dialect.mark == Mark::Comma && number::whole(cell).is_some() {
            format!("{} has a point, but the table has decimal commas", shown(cell))
        } else if number::is_number(cell) {
            complaint
        } else if let Some(advice) = number::respelling(cell) {
            format!("{complaint}; {advice}")
        } else if !self.is_training {
            complaint
        } else if number::is_date_or_time(cell) {
            format!(
                "{complaint}; write a date or a time as a number, such as seconds since 1970, or give --drop {}",
                column + 1
            )
        } else if place == self.label_place() {
            format!("{complaint}; {CLASSES_HINT}, and if this is not the label, --label")
        } else {
            let number = column + 1;
            format!(
                "{complaint}; for a column of text give --one-hot {number}, --drop {number} or --label {number}"
            )
        }
    }
}
