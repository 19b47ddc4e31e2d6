//! Columns with a large offset, such as timestamps, whose differences a 32-bit float would lose.
//!
//! Rows are always stored rounded. Beside them, a reader keeps what rounding took from each column
//! whose range is small beside its size. Centring then starts from the exact values.
//!
//! Nearly collinear columns need every digit too, but show only once the rows are read. So while it
//! costs little, a reader also keeps the *minor* residuals of all other columns.

use serde::{Deserialize, Serialize};

use crate::problem::data::{Dataset, Loaded, RowFilter, Schema};
use crate::support::text::figure;

/// From here on, f32 cannot hold every whole number.
const WHOLE_NUMBERS_END: f64 = (1 << f32::MANTISSA_DIGITS) as f64;
/// Rounding below this share of a column's range would recur once the column was centred.
const NEGLIGIBLE: f64 = 1e-7;
/// Up to so many values, or rows, every column is followed.
const FEW_VALUES: usize = 1 << 21;
const FEW_ROWS: usize = 16;
/// Of sparse rows, the columns are followed that so many rows at the top use.
pub(in crate::problem::data) const TOP_ROWS: usize = 4;

/// Whether values of this size and range have a large offset.
fn is_large(size: f64, range: f64) -> bool {
    // At 256, rounding reaches about 1e-5 of the range. Losing whole units matters sooner.
    size > range * if size < WHOLE_NUMBERS_END { 256.0 } else { 4.0 }
}

/// Whether a column that is all `value` would be off by whole units.
fn is_rounded_constant(value: f64) -> bool {
    value.abs() >= WHOLE_NUMBERS_END && f64::from(value as f32) != value
}

/// Whether a column from `low` to `high` is one value, computed with different rounding errors.
fn is_rounding_noise(low: f64, high: f64) -> bool {
    let (size, range) = (low.abs().max(high.abs()), high - low);
    let are_whole = range >= 1.0 && size < (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let was_f32 = |x: f64| f64::from(x as f32) == x || (x as f32).to_string().parse() == Ok(x);
    let is_near_in_f32 = range <= (4.0 * f64::from(f32::EPSILON) * size).min(1e-4);
    (range <= 64.0 * f64::EPSILON * size && !are_whole)
        || (is_near_in_f32 && was_f32(low) && was_f32(high))
}

/// A column of the training data that is read exactly, most often for its large offset. Saved models store it.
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
    /// Whether the offset is not large.
    #[serde(skip)]
    pub is_minor: bool,
}

/// The place of a column among `offsets`, which rise.
pub(super) fn find(offsets: &[Offset], column: usize) -> Option<usize> {
    offsets.binary_search_by_key(&column, |offset| offset.column).ok()
}

/// What rounding to f32 took from one column of some rows.
#[derive(Clone)]
pub(crate) struct Residuals {
    pub offset: Offset,
    /// The largest, among the rows of every rank.
    pub largest: f64,
    /// Whether the column, taken alone, can do without them.
    pub is_minor: bool,
    /// One for each row. NaN for a missing value, until [`fill_gaps`] is called.
    pub values: Vec<f64>,
}

impl Residuals {
    /// Those of some of the rows.
    pub(super) fn of_rows(&self, rows: impl Iterator<Item = usize>) -> Self {
        let values = rows.map(|row| self.values[row]).collect();
        Self { offset: self.offset.clone(), values, ..*self }
    }

    /// A row's exact value, less the origin.
    pub(super) fn difference(&self, row: usize, rounded: f32) -> f64 {
        f64::from(rounded) - self.offset.origin + self.values[row]
    }

    /// A row's exact value.
    pub(in crate::problem::data) fn value(&self, data: &Dataset, row: usize) -> f64 {
        f64::from(data.value(row, self.offset.column)) + self.values[row]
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
        let column = residuals.offset.column;
        let all = (0..train.rows()).map(|row| residuals.difference(row, train.value(row, column)));
        let present = all.enumerate().filter(|(_, it)| !it.is_nan());
        let mut sums = present.fold([0.0; 2], |[sum, count], (row, it)| {
            [sum + train.weight(row) * it, count + train.weight(row)]
        });
        train.sum_over_ranks(&mut sums);
        if let Some(at) = find(&schema.offsets, column) {
            let offset = &mut schema.offsets[at];
            offset.mean_residual = offset.origin - f64::from(rounded) + sums[0] / sums[1];
        }
    }
    for residuals in of_train.iter_mut().chain(held_out.iter_mut().flatten()) {
        let at = find(&schema.offsets, residuals.offset.column);
        residuals.fill_gaps(at.map_or(0.0, |at| schema.offsets[at].mean_residual));
    }
}

/// Makes each feature constant that varies in training only by rounding, since scaling would blow that
/// up. Every rank must call it.
pub(super) fn flatten_rounding_noise(loaded: &mut Loaded) {
    let Loaded { train, schema, residuals: [residuals, ..], .. } = loaded;
    let features = schema.offsets.iter().map(|it| it.column).filter(|it| *it < train.features());
    let place = |column| residuals.binary_search_by_key(&column, |it| it.offset.column).ok();
    let columns: Vec<_> = features.map(|column| (column, place(column))).collect();
    let widen = |[low, high]: [f64; 2], [least, most]: [f64; 2]| [low.min(least), high.max(most)];
    let span = |&(column, at): &(usize, Option<usize>)| {
        let mut span = [f64::MAX, f64::MIN];
        for row in 0..train.rows() {
            let residual = at.map_or(0.0, |at| residuals[at].values[row]);
            span = widen(span, [f64::from(train.value(row, column)) + residual; 2]);
            if span[1] - span[0] > 1e-6 * span[1].abs() {
                break;
            }
        }
        span
    };
    let spans = train.gather_from_ranks(Vec::from_iter(columns.iter().map(span)));
    for (index, (column, at)) in columns.into_iter().enumerate() {
        let [low, high] = spans.iter().map(|of_rank| of_rank[index]).fold(spans[0][index], widen);
        if low < high && is_rounding_noise(low, high) {
            (0..train.rows()).for_each(|row| train.set_value(row, column, low as f32));
            if let Some(at) = at {
                residuals[at].values.fill(low - f64::from(low as f32));
            }
        }
    }
}

/// The warning for rows that are used as they were rounded, if that lost anything.
pub(in crate::problem::data) fn rounding_note(
    residuals: &[Residuals],
    schema: &Schema,
) -> Option<String> {
    let share = |it: &Residuals| it.largest / it.offset.range;
    let worst = residuals.iter().max_by(|one, other| share(one).total_cmp(&share(other)))?;
    let others = match residuals.len() {
        1 => String::new(),
        count => format!(" ({count} columns have such an offset)"),
    };
    Some(format!(
        "{} has a large offset, so 32-bit floats round it by up to {} in a range of {}{others}. \
         Only centring keeps those digits: use the default --prep with an intercept, or subtract the \
         offset in the file",
        schema.describe_column(worst.offset.column),
        figure(worst.largest),
        figure(worst.offset.range),
    ))
}

/// Follows the columns that may have a large offset, while a file is read.
///
/// Once the rows are many, a column is given up if its range is too wide and f32 holds its whole units.
/// Every rank reads every row, so all keep the same columns.
pub(in crate::problem::data) struct Tracker {
    columns: Vec<Tracked>,
    filter: RowFilter,
    /// The rows so far, whether or not the filter keeps them.
    rows: usize,
    /// The columns at the start.
    width: usize,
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
    is_minor: bool,
    /// The first residual, and the rows that share it. A constant or exact column needs no more.
    run: (f64, usize),
    later: Vec<f64>,
}

impl Tracker {
    /// For training data, with a number at each of these places.
    pub fn searching(places: impl Iterator<Item = usize>, filter: &RowFilter) -> Self {
        let columns: Vec<_> = places.map(|place| Tracked { place, ..Tracked::default() }).collect();
        Self { width: columns.len(), columns, filter: filter.clone(), rows: 0 }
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
            width: 0,
        }
    }

    /// The places whose exact values [`add`](Self::add) needs.
    pub fn places(&self) -> Vec<usize> {
        self.columns.iter().map(|column| column.place).collect()
    }

    /// Takes the next rows. `value` is given a row, an index in [`places`](Self::places) and that
    /// place, and returns NaN for a missing value.
    pub fn add(&mut self, rows: usize, value: impl Fn(usize, usize, usize) -> f64) {
        let (mut index, are_few) = (0, (self.rows + rows).saturating_mul(self.width) <= FEW_VALUES);
        self.columns.retain_mut(|column| {
            index += 1;
            (0..rows).all(|row| {
                let number = self.rows + row;
                column.add(value(row, index - 1, column.place), self.filter.may_keep(number));
                are_few || number < FEW_ROWS || column.is_worth_following()
            })
        });
        self.rows += rows;
    }

    /// The columns that were followed, and the residuals of those that rounding changed.
    /// `column` turns a place into a feature's index.
    pub fn finish(self, column: impl Fn(usize) -> usize) -> (Vec<Offset>, Vec<Residuals>) {
        let (mut offsets, mut residuals) = (Vec::new(), Vec::new());
        for tracked in self.columns {
            let offset = match (tracked.known, tracked.values) {
                (Some(known), _) => known,
                (None, Some([origin, low, high])) if low < high || is_rounded_constant(origin) => {
                    let (column, is_minor) = (column(tracked.place), tracked.is_minor);
                    Offset { column, origin, range: high - low, mean_residual: 0.0, is_minor }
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
            let is_minor =
                offset.is_minor || !(is_fill_rounded || largest > NEGLIGIBLE * offset.range);
            if largest > 0.0 || !is_minor {
                let mut values = tracked.later;
                values.splice(..0, std::iter::repeat_n(tracked.run.0, tracked.run.1));
                residuals.push(Residuals { offset: offset.clone(), largest, is_minor, values });
            }
            offsets.push(offset);
        }
        (offsets, residuals)
    }
}

impl Tracked {
    fn is_worth_following(&self) -> bool {
        !self.is_minor
            || self.values.is_some_and(|[_, low, high]| high.max(-low) >= WHOLE_NUMBERS_END)
    }

    fn add(&mut self, value: f64, is_kept: bool) {
        let residual = value - f64::from(value as f32);
        if value.is_nan() {
            self.has_gaps = true;
        } else {
            let [_, low, high] = self.values.get_or_insert([value; 3]);
            (*low, *high) = (low.min(value), high.max(value));
            self.is_minor |=
                self.known.is_none() && !is_large(low.abs().min(high.abs()), *high - *low);
            self.largest_residual = self.largest_residual.max(residual.abs());
        }
        if is_kept {
            if self.run.1 == 0 || (self.later.is_empty() && residual == self.run.0) {
                self.run = (residual, self.run.1 + 1);
            } else {
                self.later.push(residual);
            }
        }
    }
}
