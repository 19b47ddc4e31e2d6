//! Reading a table from text, in whatever dialect it is written.

mod body;
mod cells;
mod dialect;
mod header;
mod matching;
mod numbered;
mod preamble;
mod roles;
mod row;
mod sample;

use std::collections::HashSet;
use std::ops::ControlFlow;

use self::body::Body;
pub(super) use self::cells::{Quoting, text};
use self::header::Head;
pub(super) use self::preamble::Preamble;
use self::row::{RowParser, Slot};
use super::column::folded;
use super::lines::{Block, Lines};
use super::vocabulary::{Vocabulary, spelling_note};
use crate::problem::data::load::offset::Tracker;
use crate::problem::data::load::raw::Raw;
use crate::problem::data::load::recode::{Recode, Relabel};
use crate::problem::data::load::slabs::RowSlabs;
use crate::problem::data::schema::{Field, Layout, Role, describe};
use crate::problem::data::{Column, Loading, Schema};
use crate::support::choice::words;
use crate::support::error::{Error, Result};

const MOST_COLUMNS: usize = if cfg!(test) { 100_000 } else { 1_000_000 };
const UNCLOSED_QUOTE: &str = "a quote is not closed at the end of a cell";

words! {
    /// What to do about a missing value in a table, such as an empty cell, `NA` or `?`.
    Missing, "treatment of missing values" {
        /// Stop, and name the cell.
        Error,
        /// Leave out the row.
        Drop,
        /// Use the column's mean over the training rows. A row with no label is left out.
        Mean,
    }
}

/// The start of a file.
pub(super) struct Start {
    /// The first lines, after any preamble.
    pub block: Block,
    pub preamble: Option<Preamble>,
    /// The columns that an earlier reading of the whole file found.
    pub least_columns: usize,
}

/// What a file other than the training data is read for.
#[derive(Clone, Copy)]
pub(in crate::problem::data) struct ReadFor {
    /// Set for test rows, which need labels. It says how missing values are treated.
    pub test: Option<Missing>,
    /// The weights' place among the training table's columns, if it had any.
    pub weight: Option<usize>,
    /// Whether rows are a user, an item and a rating.
    pub ratings: bool,
}

/// Reads at most `wanted` rows of a training table.
pub(super) fn read(
    mut lines: Lines,
    mut start: Start,
    loading: &Loading,
    wanted: usize,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    let table = lines.name();
    let flagged = [&loading.label]
        .into_iter()
        .chain(&loading.weight)
        .chain(&loading.drop)
        .chain(&loading.one_hot);
    let expected = flagged.filter_map(|column| match column {
        Column::Name(name) => Some(folded(name)),
        _ => None,
    });
    let mut expected: HashSet<String> = expected.collect();
    let has_word = |line: &[u8]| String::from_utf8_lossy(line).to_lowercase().contains(roles::TEXT);
    if expected.contains(roles::TEXT) && !start.block.lines().take(20).any(has_word) {
        expected.remove(roles::TEXT);
    }
    let head = Head::read(&mut lines, &mut start, &expected, true, notes)?;
    let (mut columns, weight_column) = roles::assign(&head, &start.block, loading, &table, notes)?;
    let classes = loading.classes.then(Vocabulary::growing);
    let (mut slots, vocabularies) = slots(&columns, classes, |_| Vocabulary::growing());
    weight_column.into_iter().for_each(|at| slots[at] = Slot::Weight);
    // Where a number is expected, the word fails by itself.
    if let Some((at, is_numeric)) = head.stray_word
        && let Some(Slot::Word(_)) = slots.get(at)
    {
        let place = format!("{}, {}", head.place, describe(at, ""));
        let advice = "if the line is a header give --label by name";
        if is_numeric {
            return Err(Error::data(place, format!("this is a word among numbers; {advice}")));
        }
        notes.push(format!(
            "{place}: this word does not recur below, and was read as data; {advice}"
        ));
    }
    let parser = RowParser {
        dialect: head.dialect,
        slots,
        vocabularies,
        missing: loading.missing,
        is_training: true,
        missing_hint: "give --missing drop or --missing mean",
    };
    // A cell takes at least a digit and a separator.
    let most_rows = lines.bytes.filter(|_| loading.trains_on_rows_as_read());
    let most_rows = most_rows.map(|bytes| wanted.min(bytes as usize / (2 * columns.len()) + 1));
    let slabs =
        RowSlabs::new(parser.label_place()).filtered(&loading.filter).expecting_at_most(most_rows);
    let numbers = (0..=parser.label_place()).filter(|&place| parser.vocabularies[place].is_none());
    let mut tracker = Tracker::searching(numbers, &loading.filter);
    let body = Body::new(&head, &parser, &mut tracker, table.clone());
    let (slabs, mut weights) = body.read(slabs, lines, start.block, wanted, notes)?;
    let mut rows = 0..;
    weights.retain(|_| rows.next().is_some_and(|row| loading.filter.may_keep(row)));

    let mut sorted = parser.vocabularies.into_iter().map(|it| it.and_then(Vocabulary::sort));
    let classes = sorted.next_back().flatten().unwrap_or_default();
    let mut places = Vec::new();
    for (field, sorted) in columns.iter_mut().filter(|field| field.role.is_input()).zip(sorted) {
        places.push(sorted.map(|sorted| {
            field.role = Role::OneHot { categories: sorted.values };
            sorted.places
        }));
    }
    for (at, field) in columns.iter().enumerate() {
        let note = match &field.role {
            Role::OneHot { categories } if !loading.ratings => spelling_note(categories),
            Role::Label => spelling_note(&classes.values),
            _ => None,
        };
        notes.extend(note.map(|note| format!("{table}, {}: {note}", describe(at, &field.name))));
    }
    let starts = first_features(&columns);
    let (offsets, residuals) = tracker.finish(|place| starts[place]);
    let layout = Layout::Table { columns, means: Vec::new() };
    let recode = Recode { places, label: Relabel::by(classes.places), first_index: 0 };
    let mut raw = Raw::dense(slabs, Schema { layout, classes: classes.values, offsets }, recode);
    raw.residuals = residuals;
    (raw.weights, raw.weight_column) = (weight_column.map(|_| weights), weight_column);
    Ok(raw)
}

/// The columns of a table, if some of them are empty throughout its start but not further down.
pub(super) fn count_late_columns(mut lines: Lines, mut start: Start) -> Result<Option<usize>> {
    let head = Head::read(&mut lines, &mut start, &HashSet::new(), true, &mut Vec::new())?;
    let mut columns = head.columns;
    if head.may_have_late_columns() {
        lines.for_each_block(start.block, |block| {
            columns = columns.max(head.filled_columns(block));
            Ok(ControlFlow::Continue(()))
        })?;
    }
    Ok((columns > head.columns).then_some(columns))
}

/// Reads another table as the training data was read.
pub(super) fn read_like(
    mut lines: Lines,
    mut start: Start,
    schema: &Schema,
    purpose: ReadFor,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    let (table, test) = (lines.name(), purpose.test);
    let numbered;
    let (training, can_fill) = match &schema.layout {
        Layout::Table { columns, means } => (columns, !means.is_empty()),
        Layout::Indexed { features, .. } if *features >= MOST_COLUMNS => {
            return Err(Error::data(
                table,
                format!("{features} features need LIBSVM, not a table"),
            ));
        }
        Layout::Indexed { features, .. } => {
            let roles = std::iter::once(Role::Label).chain(vec![Role::Number; *features]);
            numbered = roles.map(|role| Field { name: String::new(), role }).collect();
            (&numbered, false)
        }
    };
    let names = training.iter().filter(|field| !field.name.is_empty());
    let expected: HashSet<String> = names.map(|field| folded(&field.name)).collect();
    let mut head = Head::read(&mut lines, &mut start, &expected, false, notes)?;
    let width = training.iter().filter(|field| field.role != Role::RowNames).count();
    if test.is_some() && head.names.is_none() && head.cells == width {
        // What looked like a trailing separator is a last column of missing values.
        head.columns = width;
    }
    let matches = matching::match_columns(&head, training, purpose, notes)?;
    let classes = (!schema.classes.is_empty()).then(|| Vocabulary::known(&schema.classes));
    let known = if purpose.ratings { Vocabulary::known_ids } else { Vocabulary::known };
    let (slots, vocabularies) = slots(training, classes, known);
    let slot = |at: usize| match training[at].role {
        Role::Label if test.is_none() => Slot::Truth,
        _ if Some(at) == purpose.weight => Slot::Weight,
        _ => slots[at],
    };
    let is_weighted = purpose.weight.is_some() && matches.contains(&purpose.weight);
    if purpose.weight.is_some() && !is_weighted {
        notes.push(format!("{table} has no column of weights, so each of its rows counts once"));
    }
    let parser = RowParser {
        dialect: head.dialect,
        slots: matches.iter().map(|at| at.map_or(Slot::Skip, slot)).collect(),
        vocabularies,
        missing: test.unwrap_or(if can_fill { Missing::Mean } else { Missing::Error }),
        is_training: false,
        missing_hint: match test {
            Some(_) => "give --missing drop or --missing mean",
            None => "only a model trained with --missing mean can fill it",
        },
    };
    let slabs = RowSlabs::new(parser.label_place());
    let starts = first_features(training);
    let mut tracker = Tracker::following(&schema.offsets, |column| {
        starts
            .binary_search(&column)
            .ok()
            .filter(|&place| test.is_some() || place < parser.label_place())
    });
    let body = Body::new(&head, &parser, &mut tracker, table);
    let (slabs, extras) = body.read(slabs, lines, start.block, usize::MAX, notes)?;
    let places =
        training.iter().filter(|field| field.role.is_input()).map(|field| match &field.role {
            Role::OneHot { categories } => Some((0..categories.len() as u32).collect()),
            _ => None,
        });
    let recode = Recode { places: places.collect(), ..Recode::default() };
    let mut raw = Raw::dense(slabs, schema.clone(), recode);
    if is_weighted {
        raw.weights = Some(extras);
    } else {
        raw.truths = extras;
    }
    (_, raw.residuals) = tracker.finish(|place| starts[place]);
    Ok(raw)
}

/// The first feature of each place in the row. The label's place has the number of features.
fn first_features(columns: &[Field]) -> Vec<usize> {
    let mut starts = vec![0];
    for field in columns.iter().filter(|field| field.role.is_input()) {
        starts.push(starts[starts.len() - 1] + field.role.features());
    }
    starts
}

/// A slot for each column, and a vocabulary or none for each place in the row.
fn slots(
    columns: &[Field],
    classes: Option<Vocabulary>,
    vocabulary: impl Fn(&[String]) -> Vocabulary,
) -> (Vec<Slot>, Vec<Option<Vocabulary>>) {
    let inputs = columns.iter().filter(|field| field.role.is_input()).count();
    let mut vocabularies = Vec::new();
    let slot = |field: &Field| match &field.role {
        Role::Label if classes.is_some() => Slot::Word(inputs),
        Role::Label => Slot::Number(inputs),
        Role::Number => {
            vocabularies.push(None);
            Slot::Number(vocabularies.len() - 1)
        }
        Role::OneHot { categories } => {
            vocabularies.push(Some(vocabulary(categories)));
            Slot::Word(vocabularies.len() - 1)
        }
        Role::Dropped | Role::RowNames => Slot::Skip,
    };
    let slots = columns.iter().map(slot).collect();
    vocabularies.push(classes);
    (slots, vocabularies)
}

#[cfg(test)]
mod tests;
