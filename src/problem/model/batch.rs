//! The rows that a model is shown.

use crate::core::kernel::{Drawn, Kernels};
use crate::problem::data::Dataset;

/// Some rows, after preparation. There is at least one.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub(crate) kernels: Kernels,
    pub(crate) data: &'a Dataset,
    pub(crate) drawn: Drawn<'a>,
}

/// One row of a [`Batch`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Row<'a> {
    /// A value, or the number of a class, counting from 0 in sorted order.
    pub label: f32,
    /// Every feature of a dense row, or the non-zeros of a sparse one.
    pub values: &'a [f32],
    /// The rising columns of a sparse row's values. None for a dense row.
    pub columns: Option<&'a [u32]>,
}

impl<'a> Row<'a> {
    /// Each stored value with its column, under either storage.
    #[inline]
    pub fn entries(self) -> impl Iterator<Item = (usize, f32)> + 'a {
        let column = move |at: usize| self.columns.map_or(at, |columns| columns[at] as usize);
        self.values.iter().enumerate().map(move |(at, value)| (column(at), *value))
    }
}

impl<'a> Batch<'a> {
    /// How many rows there are.
    #[inline]
    pub fn size(&self) -> usize {
        self.drawn.rows.len()
    }

    /// The rows, in order. Later ones are prefetched meanwhile.
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> {
        self.drawn.rows.iter().enumerate().map(move |(at, &row)| match self.data {
            Dataset::Dense(dense) => {
                self.drawn.prefetch(at, |row| dense.row(row as usize).0);
                let (values, label) = dense.row(row as usize);
                Row { label, values, columns: None }
            }
            Dataset::Sparse(sparse) => {
                sparse.view().prefetch(&self.drawn, at);
                let row = sparse.row(row as usize);
                Row { label: row.label, values: row.values, columns: Some(row.columns) }
            }
        })
    }

    /// The weight in the mean loss of the batch's row number `at`.
    #[inline]
    pub(crate) fn weight(&self, at: usize) -> f64 {
        self.data.weights().map_or(1.0, |weights| weights[self.drawn.rows[at] as usize])
    }

    pub(crate) fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        let chunk = move |start| Self {
            drawn: self.drawn.slice(start, size.min(self.size() - start)),
            ..self
        };
        (0..self.size()).step_by(size).map(chunk)
    }
}
