//! Reading the caller's [`Rows`], to the same values as a file of them would give.

use std::fmt::Display;
use std::sync::Arc;

use rayon::prelude::*;

use super::column::quoted;
use super::libsvm::{check_width_fits, storage_for};
use super::number::{CLASSES_HINT, complaint};
use super::table::ReadFor;
use super::vocabulary::{MOST_VALUES, Vocabulary, spelling_note};
use crate::problem::data::load::offset::{TOP_ROWS, Tracker};
use crate::problem::data::load::raw::Raw;
use crate::problem::data::load::recode::{Recode, Relabel, UNSEEN};
use crate::problem::data::load::slabs::RowSlabs;
use crate::problem::data::schema::{Field, Layout, Role};
use crate::problem::data::source::arrays::{DenseArray, SparseArray, Words};
use crate::problem::data::source::rows::{Features, LabelArray};
use crate::problem::data::{DenseRows, Loading, RowFilter, Rows, Schema, SparsePiece, Storage};
use crate::support::error::{Error, Result, refuse};
use crate::support::memory;

/// Values that make a task worth handing to another thread.
const VALUES_PER_TASK: usize = if cfg!(test) { 16 } else { 1 << 16 };
/// The label's place for the tracker, where a feature's is its column.
const LABEL: usize = usize::MAX;
const IDS: [&str; 2] = ["user", "item"];

/// At most `wanted` training rows.
pub(in crate::problem::data) fn read(
    rows: &Rows<'_>,
    loading: &Loading,
    wanted: usize,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    let mut reader = Reader::new(rows, rows.to_string(), loading.ratings)?;
    let classes = loading.classes.then(Vocabulary::growing);
    let labels = reader.labels(classes.as_ref(), wanted)?;
    let weights = reader.weights(rows, wanted)?;
    reader.rows = labels.len();
    let mut searched = Vec::new();
    let mut raw = match reader.features {
        Features::Dense(array) => {
            searched.extend(0..reader.width);
            reader.dense(&**array, &labels, loading.trains_on_rows_as_read())?
        }
        Features::Sparse(array) => {
            let raw = reader.sparse(&**array, &labels)?;
            // Only a column that few rows lack can have an offset.
            for row in 0..reader.rows.min(TOP_ROWS) {
                searched
                    .extend(reader.entries(&**array, row, &mut Vec::new())?.iter().map(|it| it.0));
            }
            searched.sort_unstable();
            searched.dedup();
            raw
        }
        Features::Pairs(ids) => {
            let vocabularies = IDS.map(|_| Vocabulary::growing());
            let slabs = reader.pairs(ids, &vocabularies, &labels, notes)?;
            let sorted = vocabularies.map(|ids| ids.sort_merging(false).unwrap_or_default());
            let (categories, places) = sorted.into_iter().map(|it| (it.values, it.places)).unzip();
            raw_pairs(slabs, categories, places)
        }
    };
    raw.weights = weights;
    // A file cannot say whether "01" is text or a number, but the caller has.
    let are_numbers = matches!(reader.labels, Some(LabelArray::Numbers(_)));
    let classes = classes.and_then(|it| it.sort_merging(are_numbers)).unwrap_or_default();
    notes.extend(spelling_note(&classes.values).map(|note| format!("{rows}, labels: {note}")));
    (raw.schema.classes, raw.recode.label) = (classes.values, Relabel::by(classes.places));
    searched.extend((!loading.classes).then_some(LABEL));
    reader.track(Tracker::searching(searched.into_iter(), &RowFilter::All), &mut raw);
    Ok(raw)
}

/// Rows with the features of `schema`, as they are after any columns were dropped or one-hot encoded.
///
/// `name` is for messages.
pub(in crate::problem::data) fn read_like(
    rows: &Rows<'_>,
    name: String,
    schema: &Schema,
    purpose: ReadFor,
    notes: &mut Vec<String>,
) -> Result<Raw> {
    let reader = Reader::new(rows, name, purpose.ratings)?;
    let needs_labels = purpose.test.is_some();
    let (features, is_pairs) = (schema.features(), matches!(reader.features, Features::Pairs(_)));
    if !is_pairs && reader.width != features {
        let cause = format!("there are {} features, but training had {features}", reader.width);
        return Err(Error::data(reader.name, cause));
    }
    let classes = (!schema.classes.is_empty()).then(|| Vocabulary::known(&schema.classes));
    let labels = match needs_labels {
        true => reader.labels(classes.as_ref(), usize::MAX)?,
        false => vec![0.0; reader.rows],
    };
    let mut raw = match reader.features {
        Features::Dense(array) => reader.dense(&**array, &labels, true)?,
        Features::Sparse(array) => reader.sparse(&**array, &labels)?,
        Features::Pairs(ids) => {
            let Some(known) = schema.ids() else {
                let cause = "these are users and items, but the training data had no such ids";
                return Err(Error::data(reader.name, cause));
            };
            let slabs = reader.pairs(ids, &known.map(Vocabulary::known_ids), &labels, notes)?;
            let places = known.map(|ids| (0..ids.len() as u32).collect());
            raw_pairs(slabs, known.map(Vec::from).into(), places.into())
        }
    };
    raw.weights = reader.weights(rows, usize::MAX)?;
    let place = |column| match column < features {
        true => Some(column),
        false => needs_labels.then_some(LABEL),
    };
    reader.track(Tracker::following(&schema.offsets, place), &mut raw);
    Ok(raw)
}

/// As if a table of user, item and rating had been read. `places` has each code's among its `ids`.
fn raw_pairs(slabs: RowSlabs, ids: Vec<Vec<String>>, places: Vec<Vec<u32>>) -> Raw {
    let roles = ids.into_iter().map(|categories| Role::OneHot { categories }).chain([Role::Label]);
    let columns = roles.map(|role| Field { name: String::new(), role }).collect();
    let layout = Layout::Table { columns, means: Vec::new() };
    let recode = Recode { places: places.into_iter().map(Some).collect(), ..Recode::default() };
    let mut raw = Raw::dense(slabs, Schema { layout, ..Schema::unnamed(0) }, recode);
    raw.auto_storage = Storage::Sparse;
    raw
}

struct Reader<'a> {
    name: String,
    features: &'a Features<'a>,
    labels: Option<&'a LabelArray<'a>>,
    rows: usize,
    width: usize,
}

impl<'a> Reader<'a> {
    /// Checks the features' shape.
    fn new(given: &'a Rows<'a>, name: String, ratings: bool) -> Result<Self> {
        let Some(features) = &given.features else {
            refuse!(
                "{given} names rows in memory, which these settings do not hold: give the rows again, \
                 to Config::data or Problem::from_rows, or name other data"
            );
        };
        let size = match features {
            Features::Pairs([users, items]) if users.rows() != items.rows() => {
                Err(format!("there are {} users but {} items", users.rows(), items.rows()))
            }
            Features::Pairs([users, _]) => Ok((users.rows(), IDS.len())),
            _ if ratings => {
                refuse!("--model mf needs users and items: make {name} with Rows::pairs")
            }
            Features::Dense(array) => Ok(array.size()),
            Features::Sparse(array) => array.checked_size(),
        };
        let (rows, width) = size.map_err(|cause| Error::data(&name, cause))?;
        if [rows, width].iter().any(|count| !(1..u32::MAX as usize).contains(count)) {
            let cause = format!(
                "there are {rows} rows of {width} columns, but both must be from 1 to below {}",
                u32::MAX
            );
            return Err(Error::data(name, cause));
        }
        Ok(Self { name, features, labels: given.labels.as_ref(), rows, width })
    }

    fn fault(&self, row: usize, part: impl Display, cause: impl Display) -> Error {
        Error::data(format!("{}, row {row}, {part} (counting from 0)", self.name), cause)
    }

    fn rounded(&self, row: usize, part: impl Display, value: f64) -> Result<f32> {
        match (value as f32).is_finite() {
            true => Ok(value as f32),
            false => Err(self.fault(row, part, complaint(format!("{value:e}").as_bytes()))),
        }
    }

    fn spell(&self, words: &dyn Words, row: usize, part: &str, word: &mut String) -> Result<()> {
        words.spell(row, word);
        match word.as_str() {
            "" | "NaN" => {
                Err(self.fault(row, part, format!("{} is a missing value", quoted(word))))
            }
            _ => Ok(()),
        }
    }

    /// The first `wanted` labels: quantities, or their codes among `classes`.
    fn labels(&self, classes: Option<&Vocabulary>, wanted: usize) -> Result<Vec<f32>> {
        let unfit = |cause: String| Err(Error::data(&self.name, cause));
        let (words, numbers): (&dyn Words, _) = match self.labels {
            Some(LabelArray::Numbers(numbers)) => (&**numbers, Some(numbers)),
            Some(LabelArray::Classes(words)) if classes.is_some() => (&**words, None),
            Some(LabelArray::Classes(_)) => {
                return unfit(format!("the loss needs labels that are numbers; {CLASSES_HINT}"));
            }
            None => return unfit("there are no labels: see Rows::labels and Rows::classes".into()),
        };
        if words.rows() != self.rows {
            let (rows, labels) = (self.rows, words.rows());
            return unfit(format!("there are {rows} rows of features but {labels} labels"));
        }
        let mut word = String::new();
        let label = |row| {
            let number = numbers.map_or(Ok(0.0), |it| self.rounded(row, "label", it.value(row)))?;
            let Some(classes) = classes else { return Ok(number) };
            self.spell(words, row, "label", &mut word)?;
            classes.class(&word).map_err(|cause| self.fault(row, "label", cause))
        };
        (0..self.rows.min(wanted)).map(label).collect()
    }

    /// The first `wanted` weights of the `given` rows, if they have any.
    fn weights(&self, given: &Rows<'_>, wanted: usize) -> Result<Option<Vec<f64>>> {
        let Some(weights) = &given.weights else { return Ok(None) };
        if weights.len() != self.rows {
            let cause =
                format!("there are {} rows of features but {} weights", self.rows, weights.len());
            return Err(Error::data(&self.name, cause));
        }
        match weights.iter().position(|weight| !(0.0..=f32::MAX.into()).contains(weight)) {
            Some(row) => {
                let cause =
                    format!("{:?} is no weight, which is a number from 0 to 3e38", weights[row]);
                Err(self.fault(row, "weight", cause))
            }
            None => Ok(Some(weights[..self.rows.min(wanted)].to_vec())),
        }
    }

    /// With `in_one_piece` the rows are laid where they can be trained on, with no second copy.
    fn dense(&self, array: &dyn DenseArray, labels: &[f32], in_one_piece: bool) -> Result<Raw> {
        let (rows, width) = (self.rows, self.width);
        DenseRows::check_fits(rows, width)?;
        let mut slabs = RowSlabs::new(width).expecting_at_most(in_one_piece.then_some(rows));
        let stride = slabs.stride();
        let copy = |(out, row): (&mut [f32], usize)| {
            array.round_row(row, &mut out[..width]);
            out[width] = labels[row];
            // With no early exit, this loop is vectorized.
            if out.iter().fold(true, |all, value| all & value.is_finite()) {
                return None;
            }
            let check = |at| self.rounded(row, format_args!("column {at}"), array.value(row, at));
            (0..width).map(check).find_map(Result::err)
        };
        slabs.append(rows, |run, floats| {
            let rows = floats.par_chunks_exact_mut(stride).zip(run);
            let earliest = rows.with_min_len(VALUES_PER_TASK.div_ceil(stride)).find_map_first(copy);
            earliest.map_or(Ok(()), Err)
        })?;
        Ok(Raw::dense(slabs, Schema::unnamed(width), Recode::default()))
    }

    fn entries<'e>(
        &self,
        array: &dyn SparseArray,
        row: usize,
        entries: &'e mut Vec<(usize, f64)>,
    ) -> Result<&'e [(usize, f64)]> {
        let fault = |(column, cause)| self.fault(row, format!("column {column}"), cause);
        array.row(row, entries).map_err(fault)?;
        for (column, value) in entries.iter() {
            self.rounded(row, format_args!("column {column}"), *value)?;
        }
        Ok(entries)
    }

    fn sparse(&self, array: &dyn SparseArray, labels: &[f32]) -> Result<Raw> {
        check_width_fits(&self.name, self.width)?;
        let words = 2 * array.non_zeros() + self.rows;
        memory::check((words * size_of::<f32>()) as f64, || format!("a copy of {}", self.name))?;
        let per_piece = VALUES_PER_TASK.div_ceil(words / self.rows);
        let copy = |(at, labels): (usize, &[f32])| {
            let (mut piece, mut entries) = (SparsePiece::default(), Vec::new());
            for (row, label) in (at * per_piece..).zip(labels) {
                let entries = self.entries(array, row, &mut entries)?.iter();
                piece.push(*label, entries.map(|&(column, value)| (column as u32, value as f32)));
            }
            Ok(piece)
        };
        // Collected in order first, so that the earliest error is the one reported.
        let pieces: Vec<Result<_>> = labels.par_chunks(per_piece).enumerate().map(copy).collect();
        let pieces = pieces.into_iter().collect::<Result<Vec<_>>>()?;
        let non_zeros = pieces.iter().map(SparsePiece::non_zeros).sum();
        let mut raw = Raw::sparse(pieces, Schema::unnamed(self.width), Recode::default());
        raw.auto_storage = storage_for(non_zeros, self.rows, self.width);
        Ok(raw)
    }

    /// Rows of a user's code, an item's code and a label.
    fn pairs(
        &self,
        ids: &[Arc<dyn Words + 'a>; 2],
        vocabularies: &[Vocabulary; 2],
        labels: &[f32],
        notes: &mut Vec<String>,
    ) -> Result<RowSlabs> {
        let mut slabs = RowSlabs::new(IDS.len());
        let (stride, mut word, mut unseen) = (slabs.stride(), String::new(), None);
        slabs.append(self.rows, |run, floats| {
            for (row, out) in run.zip(floats.chunks_exact_mut(stride)) {
                for (at, part) in IDS.into_iter().enumerate() {
                    self.spell(&*ids[at], row, part, &mut word)?;
                    out[at] = match (vocabularies[at].code(&word), &vocabularies[at]) {
                        (Some(code), _) => code as f32,
                        (None, Vocabulary::Growing(_)) => {
                            let cause = format!("there may be at most {MOST_VALUES} {part}s");
                            return Err(self.fault(row, part, cause));
                        }
                        (None, Vocabulary::Known { .. }) => {
                            let first = || (0, format!("{part} {} in row {row}", quoted(&word)));
                            unseen.get_or_insert_with(first).0 += 1_usize;
                            UNSEEN
                        }
                    };
                }
                out[IDS.len()] = labels[row];
            }
            Ok(())
        })?;
        if let Some((count, first)) = unseen {
            notes.push(format!(
                "{}: ids unknown in training, which set no feature: {count}, first {first}",
                self.name
            ));
        }
        Ok(slabs)
    }

    /// Keeps what rounding took from the columns that have a large offset.
    fn track(&self, mut tracker: Tracker, raw: &mut Raw) {
        tracker.add(self.rows, |row, _, place| match (self.features, self.labels) {
            (_, Some(LabelArray::Numbers(labels))) if place == LABEL => labels.value(row),
            (Features::Dense(array), _) if place != LABEL => array.value(row, place),
            (Features::Sparse(array), _) if place != LABEL => array.value(row, place),
            // Ids and classes are not rounded.
            _ => 0.0,
        });
        let label = raw.schema.features();
        (raw.schema.offsets, raw.residuals) = tracker.finish(|place| place.min(label));
    }
}
