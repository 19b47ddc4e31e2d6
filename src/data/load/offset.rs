//! Columns with a large offset, such as timestamps, whose differences a 32-bit float would lose.
//!
//! Rows are always stored rounded. Beside them, a reader keeps what rounding took from each column
//! whose range is small beside its size. Centring then starts from the exact values.

use serde::{Deserialize, Serialize};

use crate::data::{Dataset, DenseRows, Loaded, RowFilter, Schema};
use crate::text::figure;

/// From here on, f32 cannot hold every whole number.
const WHOLE_NUMBERS_END: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
/// Rounding below this share of a column's range would recur once the column was centred.
const NEGLIGIBLE: f64 = 1e-7;

/// Whether values of this size and range have a large offset.
fn is_large(size: f64, range: f64) -> bool {
    // At 256, rounding reaches about 1e-5 of the range. Losing whole units matters sooner.
    size > range * if size < WHOLE_NUMBERS_END { 256.0 } else { 4.0 }
}

/// Whether a column that is all `value` would be off by whole units.
fn is_rounded_constant(value: f64) -> bool {
    value.abs() >= WHOLE_NUMBERS_END && f64::from(value as f32) != value
}

/// A column of the training data that has a large offset. Saved models store it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Offset {
    /// A feature's index, or the number of features for the label.
    pub column: usize,
    /// Its first value.
    pub origin: f64,
    /// Its largest value minus its smallest.
    pub range: f64,
    /// What rounding took from the mean that fills its missing values.
    #[serde(default)]
    pub mean_residual: f64,
}

/// What rounding to f32 took from one column of some rows.
#[derive(Clone)]
pub(crate) struct Residuals {
    pub offset: Offset,
    /// The largest, among the rows of every rank.
    largest: f64,
    /// One for each row. NaN for a missing value, until [`fill_gaps`] is called.
    pub values: Vec<f64>,
}

impl Residuals {
    /// Those of some of the rows.
    pub(super) fn of_rows(&self, rows: impl Iterator<Item = usize>) -> Self {
        let values = rows.map(|row| self.values[row]).collect();
        Self { offset: self.offset.clone(), largest: self.largest, values }
    }

    /// A row's exact value, less the origin.
    pub(super) fn difference(&self, row: usize, rounded: f32) -> f64 {
        f64::from(rounded) - self.offset.origin + self.values[row]
    }

    /// That of every row.
    pub(in crate::data) fn differences(&self, data: &Dataset) -> impl Iterator<Item = f64> {
        (0..data.rows()).map(|row| self.difference(row, data.value(row, self.offset.column)))
    }

    pub(super) fn fill_gaps(&mut self, mean_residual: f64) {
        self.values.iter_mut().filter(|it| it.is_nan()).for_each(|gap| *gap = mean_residual);
    }
}

/// Gives each missing value the exact mean of the training rows. Every rank must call it.
pub(super) fn fill_gaps(loaded: &mut Loaded) {
    let Loaded { train, schema, residuals: [of_train, held_out @ ..], .. } = loaded;
    for residuals in of_train.iter() {
        let Some(&rounded) = schema.means().get(residuals.offset.column) else { continue };
        let present = residuals.differences(train).filter(|it| !it.is_nan());
        let mut sums = present.fold([0.0; 2], |[sum, count], it| [sum + it, count + 1.0]);
        train.sum_over_ranks(&mut sums);
        for offset in schema.offsets.iter_mut().filter(|it| it.column == residuals.offset.column) {
            offset.mean_residual = offset.origin - f64::from(rounded) + sums[0] / sums[1];
        }
    }
    for residuals in of_train.iter_mut().chain(held_out.iter_mut().flatten()) {
        let offset = schema.offsets.iter().find(|it| it.column == residuals.offset.column);
        residuals.fill_gaps(offset.map_or(0.0, |offset| offset.mean_residual));
    }
}

/// Replaces each of these columns by its exact values less its origin.
///
/// Returns what was subtracted from every column, of which the label is last.
pub(in crate::data) fn subtract_origins(
    residuals: &[Residuals],
    dense: &mut DenseRows,
) -> Vec<f64> {
    let (mut origins, stride) = (vec![0.0; dense.features() + 1], dense.stride());
    for residuals in residuals {
        let Offset { column, origin, .. } = residuals.offset;
        origins[column] = origin;
        for (row, floats) in dense.floats_mut().chunks_exact_mut(stride).enumerate() {
            floats[column] = residuals.difference(row, floats[column]) as f32;
        }
    }
    origins
}

/// The warning for rows that are used as they were rounded, if that lost anything.
pub(in crate::data) fn rounding_note(residuals: &[Residuals], schema: &Schema) -> Option<String> {
    let share = |it: &Residuals| it.largest / it.offset.range;
    let worst = residuals.iter().max_by(|one, other| share(one).total_cmp(&share(other)))?;
    let others = match residuals.len() {
        1 => String::new(),
        count => format!(" ({count} columns have such an offset)"),
    };
    Some(format!(
        "{} has a large offset, so 32-bit floats round it by up to {} in a range of {}{others}. \
         Only centring keeps those digits: use --prep standardize on dense rows, or subtract the \
         offset in the file",
        schema.describe_column(worst.offset.column),
        figure(worst.largest),
        figure(worst.offset.range),
    ))
}

/// Follows the columns that may have a large offset, while a file is read.
///
/// A column is given up as soon as its range is too wide, which for most is within a few rows.
/// Every rank reads every row, so all keep the same columns.
pub(in crate::data) struct Tracker {
    columns: Vec<Tracked>,
    filter: RowFilter,
    /// The rows so far, whether or not the filter keeps them.
    rows: usize,
}

#[derive(Default)]
struct Tracked {
    /// Where the reader finds it in a row.
    place: usize,
    /// The training data's, if this is another file.
    known: Option<Offset>,
    /// The first value, the smallest and the largest.
    values: Option<[f64; 3]>,
    largest_residual: f64,
    has_gaps: bool,
    /// The first residual, and the rows that share it. A constant or exact column needs no more.
    run: (f64, usize),
    later: Vec<f64>,
}

impl Tracker {
    /// For training data, with a number at each of these places.
    pub fn searching(places: impl Iterator<Item = usize>, filter: &RowFilter) -> Self {
        let columns = places.map(|place| Tracked { place, ..Tracked::default() }).collect();
        Self { columns, filter: filter.clone(), rows: 0 }
    }

    /// For another file, with the training data's offsets. `place` says where a column is, if it is read.
    pub fn following(offsets: &[Offset], place: impl Fn(usize) -> Option<usize>) -> Self {
        let track = |offset: &Offset| {
            let (place, known) = (place(offset.column)?, Some(offset.clone()));
            Some(Tracked { place, known, ..Tracked::default() })
        };
        Self {
            columns: offsets.iter().filter_map(track).collect(),
            filter: RowFilter::All,
            rows: 0,
        }
    }

    /// The places whose exact values [`add`](Self::add) needs.
    pub fn places(&self) -> Vec<usize> {
        self.columns.iter().map(|column| column.place).collect()
    }

    /// Takes the next rows. `value` is given a row, an index in [`places`](Self::places) and that
    /// place, and returns NaN for a missing value.
    pub fn add(&mut self, rows: usize, value: impl Fn(usize, usize, usize) -> f64) {
        let mut index = 0;
        self.columns.retain_mut(|column| {
            index += 1;
            (0..rows).all(|row| {
                column
                    .add(value(row, index - 1, column.place), self.filter.may_keep(self.rows + row))
            })
        });
        self.rows += rows;
    }

    /// The columns that have a large offset, and the residuals of those that rounding harmed.
    /// `column` turns a place into a feature's index.
    pub fn finish(self, column: impl Fn(usize) -> usize) -> (Vec<Offset>, Vec<Residuals>) {
        let (mut offsets, mut residuals) = (Vec::new(), Vec::new());
        for tracked in self.columns {
            let offset = match (tracked.known, tracked.values) {
                (Some(known), _) => known,
                (None, Some([origin, low, high])) if low < high || is_rounded_constant(origin) => {
                    let column = column(tracked.place);
                    Offset { column, origin, range: high - low, mean_residual: 0.0 }
                }
                _ => continue,
            };
            // The mean that fills a gap is rounded too.
            let is_fill_rounded = tracked.has_gaps
                && (offset.mean_residual != 0.0 || offset.origin.abs() >= WHOLE_NUMBERS_END);
            let mut largest = tracked.largest_residual;
            if is_fill_rounded && largest == 0.0 {
                largest = offset.origin.abs() * f64::from(f32::EPSILON) / 2.0;
            }
            if is_fill_rounded || largest > NEGLIGIBLE * offset.range {
                let mut values = tracked.later;
                values.splice(..0, std::iter::repeat_n(tracked.run.0, tracked.run.1));
                residuals.push(Residuals { offset: offset.clone(), largest, values });
            }
            offsets.push(offset);
        }
        (offsets, residuals)
    }
}

impl Tracked {
    /// Returns whether the column is still worth following.
    fn add(&mut self, value: f64, is_kept: bool) -> bool {
        let residual = value - f64::from(value as f32);
        if value.is_nan() {
            self.has_gaps = true;
        } else {
            let [_, low, high] = self.values.get_or_insert([value; 3]);
            (*low, *high) = (low.min(value), high.max(value));
            if self.known.is_none() && !is_large(low.abs().min(high.abs()), *high - *low) {
                return false;
            }
            self.largest_residual = self.largest_residual.max(residual.abs());
        }
        if is_kept {
            if self.run.1 == 0 || (self.later.is_empty() && residual == self.run.0) {
                self.run = (residual, self.run.1 + 1);
            } else {
                self.later.push(residual);
            }
        }
        true
    }
}
