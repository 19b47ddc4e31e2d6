//! The caller's arrays, behind traits that hide the types of their elements.

use std::borrow::Cow;
use std::fmt::{Display, Write};
use std::ops::Range;

use ndarray::{ArrayViewMut1, CowArray, Ix2};

/// A column of ids or classes.
pub(in crate::problem::data) trait Words: Send + Sync {
    fn rows(&self) -> usize;

    /// Replaces `word` by this row's.
    fn spell(&self, row: usize, word: &mut String);
}

impl<T: Display + Send + Sync> Words for Vec<T> {
    fn rows(&self) -> usize {
        self.len()
    }

    fn spell(&self, row: usize, word: &mut String) {
        word.clear();
        write!(word, "{}", self[row]).expect("a string can always be written to");
    }
}

/// A column of labels, which may be quantities or classes.
pub(in crate::problem::data) trait Numbers: Words {
    fn value(&self, row: usize) -> f64;
}

impl<T: Copy + Into<f64> + Display + Send + Sync> Numbers for Vec<T> {
    fn value(&self, row: usize) -> f64 {
        self[row].into()
    }
}

pub(in crate::problem::data) trait DenseArray: Send + Sync {
    /// Its rows and its columns.
    fn size(&self) -> (usize, usize);

    fn round_row(&self, row: usize, out: &mut [f32]);

    fn value(&self, row: usize, column: usize) -> f64;
}

impl<T: Copy + Into<f64> + Send + Sync> DenseArray for CowArray<'_, T, Ix2> {
    fn size(&self) -> (usize, usize) {
        self.dim()
    }

    fn round_row(&self, row: usize, out: &mut [f32]) {
        let round = |out: &mut f32, value: &T| *out = (*value).into() as f32;
        ArrayViewMut1::from(out).zip_mut_with(&self.row(row), round);
    }

    fn value(&self, row: usize, column: usize) -> f64 {
        self[[row, column]].into()
    }
}

pub(in crate::problem::data) trait SparseArray: Send + Sync {
    /// Its rows and its columns, or what is wrong with its offsets. The other methods rely on those.
    fn checked_size(&self) -> Result<(usize, usize), String>;

    fn non_zeros(&self) -> usize;

    /// Replaces `entries` by a row's. Fails with a column, as it was given, and what is wrong with it.
    fn row(&self, row: usize, entries: &mut Vec<(usize, f64)>) -> Result<(), (String, String)>;

    /// For a row whose columns are sound.
    fn value(&self, row: usize, column: usize) -> f64;
}

pub(super) struct Csr<'a, O: Clone, C: Clone, T: Clone> {
    pub width: usize,
    pub offsets: Cow<'a, [O]>,
    pub columns: Cow<'a, [C]>,
    pub values: Cow<'a, [T]>,
}

/// A negative one becomes too large for any array.
fn index(value: impl TryInto<usize>) -> usize {
    value.try_into().unwrap_or(usize::MAX)
}

impl<O: Copy + TryInto<usize>, C: Clone, T: Clone> Csr<'_, O, C, T> {
    fn span(&self, row: usize) -> Range<usize> {
        index(self.offsets[row])..index(self.offsets[row + 1])
    }
}

impl<O, C, T> SparseArray for Csr<'_, O, C, T>
where
    O: Copy + TryInto<usize> + Display + Send + Sync,
    C: Copy + TryInto<usize> + Display + Send + Sync,
    T: Copy + Into<f64> + Send + Sync,
{
    fn checked_size(&self) -> Result<(usize, usize), String> {
        let (columns, values) = (self.columns.len(), self.values.len());
        if columns != values {
            return Err(format!("there are {values} values but {columns} columns for them"));
        }
        let (Some(&first), Some(&last)) = (self.offsets.first(), self.offsets.last()) else {
            return Err("there are no offsets, but one more than the rows are needed".to_owned());
        };
        if index(first) != 0 || index(last) != values {
            return Err(format!(
                "the offsets run from {first} to {last}, but must run from 0 to the number of values, {values}"
            ));
        }
        let rows = self.offsets.len() - 1;
        match (0..rows).find(|row| self.values.get(self.span(*row)).is_none()) {
            None => Ok((rows, self.width)),
            Some(row) => Err(format!(
                "row {row} (counting from 0) runs from offset {} to {}, but offsets must not fall, nor pass the number of values, {values}",
                self.offsets[row],
                self.offsets[row + 1]
            )),
        }
    }

    fn non_zeros(&self) -> usize {
        self.values.len()
    }

    fn row(&self, row: usize, entries: &mut Vec<(usize, f64)>) -> Result<(), (String, String)> {
        entries.clear();
        for (&given, &value) in
            self.columns[self.span(row)].iter().zip(&self.values[self.span(row)])
        {
            let column = index(given);
            let cause = match entries.last() {
                _ if column >= self.width => format!("the rows have only {} columns", self.width),
                Some(&(last, _)) if column == last => "the row has this column twice".to_owned(),
                Some(&(last, _)) if column < last => {
                    format!("it follows column {last}, but a row's columns must be sorted")
                }
                _ => {
                    entries.push((column, value.into()));
                    continue;
                }
            };
            return Err((given.to_string(), cause));
        }
        Ok(())
    }

    fn value(&self, row: usize, column: usize) -> f64 {
        let span = self.span(row);
        let found = self.columns[span.clone()].binary_search_by_key(&column, |it| index(*it));
        found.map_or(0.0, |at| self.values[span.start + at].into())
    }
}
