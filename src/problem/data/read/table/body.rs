//! A table's rows, parsed in parallel as they stream in.

use std::ops::{ControlFlow, Range};

use rayon::prelude::*;

use super::header::Head;
use super::row::{Fault, LineKind, RowParser, Slot, Values};
use crate::problem::data::load::offset::Tracker;
use crate::problem::data::load::recode::UNSEEN;
use crate::problem::data::load::slabs::RowSlabs;
use crate::problem::data::read::lines::{Block, Lines};
use crate::problem::data::read::number::shown;
use crate::problem::data::schema::describe;
use crate::support::error::{Error, Result};

/// Cells that make a task worth handing to another thread.
const CELLS_PER_TASK: usize = if cfg!(test) { 16 } else { 4096 };

/// Unseen categories that a note names.
const NAMED_UNSEEN: usize = 5;

/// What the user must hear of.
#[derive(Clone, Copy, PartialEq)]
enum Noted {
    Gap,
    Unseen,
    Dropped,
    Blank,
    Comment,
}

const NOTED: [(Noted, &str); 5] = [
    (Noted::Gap, "rows whose missing values were filled with the training means"),
    (Noted::Unseen, "rows with a category unknown in training, which sets no feature"),
    (Noted::Dropped, "rows left out for a missing value"),
    (Noted::Blank, "lines of empty cells, which were skipped"),
    (Noted::Comment, "lines among the rows that start with #, and were skipped as comments"),
];

pub(super) struct Body<'a> {
    head: &'a Head,
    parser: &'a RowParser,
    tracker: &'a mut Tracker,
    table: String,
    /// Each row's weight or true label, if the parser reads one.
    extras: Vec<f64>,
    /// The first few categories that training never saw, each with its column.
    unseen: Vec<String>,
    /// For each of [`NOTED`], how many lines met it, and the number of the first.
    tally: [Option<(usize, usize)>; NOTED.len()],
}

impl<'a> Body<'a> {
    pub fn new(
        head: &'a Head,
        parser: &'a RowParser,
        tracker: &'a mut Tracker,
        table: String,
    ) -> Self {
        Self {
            head,
            parser,
            tracker,
            table,
            extras: Vec::new(),
            unseen: Vec::new(),
            tally: Default::default(),
        }
    }

    /// At least one row and at most `wanted`, with their extras. Of several errors, the earliest is reported.
    pub fn read(
        mut self,
        mut slabs: RowSlabs,
        lines: Lines,
        first: Block,
        wanted: usize,
        notes: &mut Vec<String>,
    ) -> Result<(RowSlabs, Vec<f64>)> {
        let mut next = self.head.first_row;
        lines.for_each_block(first, |block| {
            while next < block.len() {
                let count = (block.len() - next).min(wanted - slabs.offered);
                let (stride, is_first) = (slabs.stride(), slabs.offered == 0);
                slabs.append_some(count, |run, floats| {
                    let lines = next + run.start..next + run.end;
                    self.parse(block, lines, floats, stride).map_err(|(line, fault)| {
                        let is_first = is_first && line == self.head.first_row;
                        self.explain(block, next, line, fault, is_first)
                    })
                })?;
                next += count;
                if slabs.offered == wanted {
                    return Ok(ControlFlow::Break(()));
                }
            }
            next = 0;
            Ok(ControlFlow::Continue(()))
        })?;
        for ((noted, said), tally) in NOTED.into_iter().zip(self.tally) {
            let Some((count, line)) = tally else { continue };
            if noted == Noted::Dropped && slabs.offered == 0 {
                let cause = format!(
                    "every row has a missing value, from line {line} on; --drop can leave out an empty column"
                );
                return Err(Error::data(self.table, cause));
            }
            let mut note = format!("{}: {said}: {count}, first at line {line}", self.table);
            if noted == Noted::Unseen {
                let more = if self.unseen.len() > NAMED_UNSEEN { ", ..." } else { "" };
                self.unseen.truncate(NAMED_UNSEEN);
                note += &format!(": {}{more}", self.unseen.join(", "));
            }
            notes.push(note);
        }
        if slabs.offered == 0 {
            return Err(Error::data(self.table, "the file has a header but no rows"));
        }
        Ok((slabs, self.extras))
    }

    /// Returns how many of the lines are rows, which are left at the start of `floats`.
    fn parse(
        &mut self,
        block: &Block,
        lines: Range<usize>,
        floats: &mut [f32],
        stride: usize,
    ) -> Result<usize, (usize, Fault)> {
        let places = self.tracker.places();
        let mut indices = vec![None; places.iter().max().map_or(0, |last| last + 1)];
        places.iter().zip(0..).for_each(|(&place, index)| indices[place] = Some(index));
        // Chunks cannot be empty.
        let width = places.len().max(1);
        let mut exact = vec![0.0; lines.len() * width];
        let mut kinds = vec![LineKind::Blank; lines.len()];
        let rows = floats.par_chunks_exact_mut(stride).zip(exact.par_chunks_exact_mut(width));
        let rows = rows.zip(&mut kinds).zip(lines.clone());
        let earliest = rows.with_min_len(CELLS_PER_TASK.div_ceil(stride)).find_map_first(
            |(((rounded, exact), kind), line)| {
                self.parser
                    .parse(block.line(line), Values { rounded, exact, indices: &indices })
                    .map(|met| *kind = met)
                    .err()
                    .map(|it| (line, it))
            },
        );
        earliest.map_or(Ok(()), Err)?;
        let mut kept = 0;
        for (at, (kind, line)) in kinds.into_iter().zip(lines).enumerate() {
            let mut note = |noted: Noted| {
                self.tally[noted as usize].get_or_insert((0, block.line_number(line))).0 += 1;
            };
            match kind {
                LineKind::Dropped => note(Noted::Dropped),
                LineKind::Blank => note(Noted::Blank),
                LineKind::Comment => note(Noted::Comment),
                LineKind::Row { has_gap, has_unseen, extra } => {
                    if has_gap {
                        note(Noted::Gap);
                    }
                    if has_unseen {
                        note(Noted::Unseen);
                        self.name_unseen(block.line(line), &floats[at * stride..]);
                    }
                    if kept < at {
                        floats.copy_within(at * stride..(at + 1) * stride, kept * stride);
                        exact.copy_within(at * width..(at + 1) * width, kept * width);
                    }
                    self.extras.extend(extra);
                    kept += 1;
                }
            }
        }
        self.tracker.add(kept, |row, index, _| exact[row * width + index]);
        Ok(kept)
    }

    fn name_unseen(&mut self, line: &[u8], row: &[f32]) {
        if self.unseen.len() > NAMED_UNSEEN {
            return;
        }
        let cells = self.head.dialect.split(line).into_iter().zip(&self.parser.slots);
        for (column, (cell, slot)) in cells.enumerate() {
            if matches!(*slot, Slot::Word(place) if row[place] == UNSEEN) {
                let named =
                    format!("{} in {}", shown(cell), describe(column, self.head.name(column)));
                if !self.unseen.contains(&named) {
                    self.unseen.push(named);
                }
            }
        }
    }

    /// The block's rows start at its line `top`.
    fn explain(
        &self,
        block: &Block,
        top: usize,
        line: usize,
        mut fault: Fault,
        is_first: bool,
    ) -> Error {
        let (head, parser) = (self.head, self.parser);
        // In a row of the wrong width, text is not the fault.
        let width = head.dialect.split(block.line(line)).len();
        if parser.is_training && width >= head.columns {
            let mut text = head.text_columns(block, top);
            text.retain(|&at| matches!(parser.slots[at], Slot::Number(place) if place != parser.label_place()));
            if text.len() > 1 && text.contains(&fault.column) {
                fault.cause += &format!(
                    "; --one-hot text takes all {} columns of text: {}",
                    text.len(),
                    head.list(&text)
                );
            }
            if head.may_have_late_columns() && (head.columns..head.cells).contains(&fault.column) {
                fault.cause += "; if this is a column that is empty in the first lines, give the table a header";
            }
        }
        if is_first && self.head.is_doubtful {
            fault.cause +=
                "; if the line is a header give --label by name, and if a title start it with #";
        }
        let column = describe(fault.column, self.head.name(fault.column));
        Error::data(
            format!("{}, line {}, {column}", self.table, block.line_number(line)),
            fault.cause,
        )
    }
}
