//! Reading LIBSVM and svmlight text, `label index:value ...`, in parallel as it streams in.

mod row;

use std::collections::BTreeSet;
use std::ops::{ControlFlow, RangeInclusive};

use rayon::prelude::*;

use self::row::LabelKind;
use super::lines::{Block, Lines};
use super::number;
use super::vocabulary::{Sorted, Vocabulary};
use crate::problem::data::load::offset::{TOP_ROWS, Tracker};
use crate::problem::data::load::raw::Raw;
use crate::problem::data::load::recode::{Recode, Relabel};
use crate::problem::data::schema::Layout;
use crate::problem::data::{Loading, RowFilter, Schema, SparsePiece, Storage};
use crate::support::error::{Error, Result};
use crate::support::memory;

const LARGEST_INDEX: u64 = 100_000_000;
/// The least that training needs for each feature: parameters, a gradient and the optimum's sums.
const BYTES_PER_FEATURE: f64 = 32.0;
const TASKS_PER_BLOCK: usize = 8;
/// Entries that are read between checks of the memory that is left.
const ENTRIES_PER_CHECK: usize = 4 << 20;
const SAMPLE_LINES: usize = 100;
/// The label's place, where a feature's is its index.
const LABEL: usize = usize::MAX;

/// Whether a file that starts so is LIBSVM, or nothing if its lines could be either that or a table.
pub(super) fn recognize(first: &Block) -> Option<bool> {
    let is_entry = |token: &&[u8]| {
        let mut parts = token.split(|&byte| byte == b':');
        // Entries that lack a space between them differ from a time of day by their fractions.
        let is_glued = || parts.clone().nth(1).is_some_and(|value| value.contains(&b'.'));
        (parts.clone().count() == 2 || is_glued())
            && parts.next().is_some_and(|key| !key.contains(&b',') && !key.contains(&b';'))
    };
    let (mut votes_for, mut votes_against) = (0, 0);
    // A lone number may be the label of an empty row, and any number of those may come first.
    let is_telling = |line: &&[u8]| !line.is_empty() && !number::is_number(line.trim_ascii());
    for line in first.lines().map(row::uncommented).filter(is_telling).take(SAMPLE_LINES) {
        let tokens = line.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty());
        let tokens: Vec<_> = tokens.take(SAMPLE_LINES).collect();
        let has_separator = |token: &&[u8]| token.contains(&b',') || token.contains(&b';');
        let entries = tokens.iter().filter(|token| is_entry(token)).count();
        // A table's line may have a space and then a time of day.
        let like_table = entries < 2 && tokens.iter().any(has_separator);
        let is_padded = |token: &&&[u8]| token.strip_suffix(b":").is_some_and(number::is_number);
        let padded = tokens.iter().filter(is_padded).count();
        if !like_table
            && 2 * entries + padded >= tokens.len()
            && tokens.iter().take(2).any(is_entry)
        {
            votes_for += 1;
        } else if like_table || tokens.len() > 1 {
            votes_against += 1;
        }
    }
    (votes_for + votes_against > 0).then_some(votes_for >= votes_against)
}

/// Whether the first row is a lone number.
pub(super) fn starts_with_label(first: &Block) -> bool {
    let top = first.lines().map(row::uncommented).find(|line| !line.is_empty());
    top.is_some_and(|line| number::is_number(line.trim_ascii()))
}

/// Reads at most `wanted` training rows. Indices count from 1, unless any is 0.
pub(super) fn read(lines: Lines, first: Block, loading: &Loading, wanted: usize) -> Result<Raw> {
    let classes = loading.classes;
    let name = lines.name();
    let labels =
        if classes { LabelKind::Classes(Vocabulary::growing()) } else { LabelKind::Quantities };
    let reader = Reader { name: &name, labels, known: None };
    // Only a column that few rows lack can have an offset.
    let (mut entries, mut places) = (Vec::new(), BTreeSet::from_iter((!classes).then_some(LABEL)));
    for line in first.lines().filter(|line| is_row(line)).take(TOP_ROWS) {
        if row::parse(line, &LabelKind::Optional(None), &mut entries).is_ok() {
            places.extend(entries.iter().map(|(index, _)| *index as usize));
        }
    }
    let mut tracker = Tracker::searching(places.into_iter(), &loading.filter);
    let found = reader.read(lines, first, wanted, &loading.filter, &mut tracker)?;
    let first_index = u32::from(!found.has_index_zero);
    let features = (found.end as usize).saturating_sub(first_index as usize);
    if features == 0 {
        return Err(Error::data(name, "no row has any index:value"));
    }
    check_width_fits(&name, features)?;
    let classes = match reader.labels {
        LabelKind::Classes(vocabulary) => vocabulary.sort().unwrap_or_default(),
        _ => Sorted::default(),
    };
    let (offsets, residuals) = tracker
        .finish(|place| if place == LABEL { features } else { place - first_index as usize });
    let layout = Layout::Indexed { first_index, features };
    let schema = Schema { layout, classes: classes.values, offsets };
    let recode = Recode { first_index, label: Relabel::by(classes.places), ..Recode::default() };
    let mut raw = Raw::sparse(found.pieces, schema, recode);
    raw.residuals = residuals;
    raw.auto_storage = storage_for(found.non_zeros, found.rows, features);
    Ok(raw)
}

/// Sparse rows can name more features than there is memory to train.
pub(super) fn check_width_fits(name: &str, features: usize) -> Result<()> {
    memory::check(BYTES_PER_FEATURE * features as f64, || {
        format!("{name}: a model of {features} features")
    })
}

/// What [`Storage::Auto`] means for rows that were given sparse.
pub(super) fn storage_for(non_zeros: usize, rows: usize, features: usize) -> Storage {
    if 2 * non_zeros > rows.saturating_mul(features) { Storage::Dense } else { Storage::Sparse }
}

/// Reads another file with the training data's base, width and classes.
pub(super) fn read_like(
    lines: Lines,
    first: Block,
    schema: &Schema,
    needs_label: bool,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    let name = lines.name();
    let Layout::Indexed { first_index, features } = schema.layout else {
        return Err(Error::data(name, "this is LIBSVM, but the training data was a table"));
    };
    let labels = match &schema.classes[..] {
        classes if !needs_label => {
            LabelKind::Optional((!classes.is_empty()).then(|| Vocabulary::known(classes)))
        }
        [] => LabelKind::Quantities,
        classes => LabelKind::Classes(Vocabulary::known(classes)),
    };
    let last = (u64::from(first_index) + features as u64).saturating_sub(1);
    let reader = Reader { name: &name, labels, known: Some(first_index.into()..=last) };
    let mut tracker = Tracker::following(&schema.offsets, |column| match column < features {
        true => Some(column + first_index as usize),
        false => needs_label.then_some(LABEL),
    });
    let found = reader.read(lines, first, usize::MAX, &RowFilter::All, &mut tracker)?;
    if let Some((line, index)) = found.first_ignored {
        notes.push(format!(
            "{name}: values outside the training data's indices, {first_index} to {last}, were ignored: {}, first index {index} at line {line}",
            found.ignored
        ));
    }
    let recode = Recode { first_index, ..Recode::default() };
    let mut raw = Raw::sparse(found.pieces, schema.clone(), recode);
    raw.truths = found.truths;
    (_, raw.residuals) = tracker.finish(|place| place);
    Ok(raw)
}

fn is_row(line: &[u8]) -> bool {
    !line.trim_ascii_start().starts_with(b"#")
}

struct Reader<'a> {
    name: &'a str,
    labels: LabelKind,
    /// The indices to keep, unless this is the training data.
    known: Option<RangeInclusive<u64>>,
}

/// What some consecutive lines held.
#[derive(Default)]
struct Found {
    pieces: Vec<SparsePiece>,
    /// Including any that the filter left out.
    rows: usize,
    non_zeros: usize,
    has_index_zero: bool,
    /// One more than the largest index.
    end: u64,
    truths: Vec<f64>,
    ignored: usize,
    /// A line's number and an index.
    first_ignored: Option<(usize, u64)>,
}

/// Some rows' values at the tracked places, before rounding.
#[derive(Default)]
struct Exact {
    entries: Vec<(usize, f64)>,
    /// Where each row's entries end.
    ends: Vec<usize>,
}

impl Exact {
    /// `places` rise.
    fn push(&mut self, places: &[usize], label: f64, entries: &[(u64, f64)]) {
        let all = entries.iter().map(|&(index, value)| (index as usize, value));
        let is_tracked = |(place, _): &(usize, f64)| places.binary_search(place).is_ok();
        self.entries.extend(all.chain([(LABEL, label)]).filter(is_tracked));
        self.ends.push(self.entries.len());
    }

    fn value(&self, row: usize, place: usize) -> f64 {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        let entries = &self.entries[start..self.ends[row]];
        entries.binary_search_by_key(&place, |entry| entry.0).map_or(0.0, |at| entries[at].1)
    }
}

impl Found {
    fn extend(&mut self, later: Self) {
        self.pieces.extend(later.pieces);
        self.truths.extend(later.truths);
        self.has_index_zero |= later.has_index_zero;
        self.end = self.end.max(later.end);
        self.ignored += later.ignored;
        self.first_ignored = self.first_ignored.or(later.first_ignored);
    }
}

impl Reader<'_> {
    /// Of several errors, the earliest is reported.
    fn read(
        &self,
        lines: Lines,
        first: Block,
        wanted: usize,
        filter: &RowFilter,
        tracker: &mut Tracker,
    ) -> Result<Found> {
        let (mut found, mut rows, mut unchecked) = (Found::default(), 0, 0);
        lines.for_each_block(first, |block| {
            let all = (0..block.len()).filter(|&at| is_row(block.line(at)));
            let indices: Vec<usize> = all.take(wanted - rows).collect();
            if let Some(&top) =
                indices.first().filter(|&&top| rows == 0 && row::is_counts(block.line(top)))
            {
                let cause = format!(
                    "{} looks like a line of counts, which LIBSVM does not have; delete that line",
                    number::shown(block.line(top))
                );
                return Err(Error::data(
                    format!("{}, line {}", self.name, block.line_number(top)),
                    cause,
                ));
            }
            let mut places = tracker.places();
            places.sort_unstable();
            let tasks = indices.par_chunks(indices.len().div_ceil(TASKS_PER_BLOCK).max(1));
            for part in tasks.map(|task| self.parse(block, task, &places)).collect::<Vec<_>>() {
                let (mut part, exact) = part?;
                tracker.add(exact.ends.len(), |row, _, place| exact.value(row, place));
                for piece in &mut part.pieces {
                    let first = found.rows;
                    (found.rows, found.non_zeros) =
                        (first + piece.rows(), found.non_zeros + piece.non_zeros());
                    *piece = std::mem::take(piece).filtered(filter, first);
                }
                unchecked += part.pieces.iter().map(|it| it.non_zeros() + it.rows()).sum::<usize>();
                found.extend(part);
            }
            rows += indices.len();
            if rows > u32::MAX as usize {
                return Err(Error::data(
                    self.name,
                    format!("a file may have at most {} rows", u32::MAX),
                ));
            }
            if unchecked > ENTRIES_PER_CHECK {
                let headroom = 16 * std::mem::take(&mut unchecked);
                memory::check(headroom as f64, || format!("loading more than {rows} rows"))?;
            }
            Ok(if rows == wanted { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        if rows == 0 {
            return Err(Error::data(self.name, "the file has only comments"));
        }
        Ok(found)
    }

    fn parse(&self, block: &Block, lines: &[usize], places: &[usize]) -> Result<(Found, Exact)> {
        let mut exact = Exact::default();
        let (mut found, mut piece, mut entries) =
            (Found::default(), SparsePiece::default(), Vec::new());
        for &line in lines {
            let number = block.line_number(line);
            let fault = |cause| Error::data(format!("{}, line {number}", self.name), cause);
            let label = row::parse(block.line(line), &self.labels, &mut entries).map_err(fault)?;
            if let Some(known) = &self.known {
                for (index, _) in entries.extract_if(.., |(index, _)| !known.contains(index)) {
                    found.ignored += 1;
                    found.first_ignored.get_or_insert((number, index));
                }
            } else if let Some((&(first, _), &(last, _))) = entries.first().zip(entries.last()) {
                if last > LARGEST_INDEX {
                    return Err(fault(format!(
                        "index {last} is beyond the limit of {LARGEST_INDEX} columns"
                    )));
                }
                found.has_index_zero |= first == 0;
                found.end = found.end.max(last + 1);
            }
            if !places.is_empty() {
                exact.push(places, label, &entries);
            }
            let rounded = entries.iter().map(|&(index, value)| (index as u32, value as f32));
            piece.push(label as f32, rounded);
            found.truths.extend(matches!(self.labels, LabelKind::Optional(_)).then_some(label));
        }
        found.pieces.push(piece);
        Ok((found, exact))
    }
}
