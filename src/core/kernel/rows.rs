//! Labelled rows in memory, as the loops see them.

use super::dense::Table;
use super::{Drawn, Kernels, prefetch_far, sparse, vectorized};

#[derive(Clone, Copy)]
pub(crate) enum RowView<'a> {
    Dense(DenseView<'a>),
    Sparse(sparse::Rows<'a>),
}

/// Each row is its features and then its label, `stride` floats after the last.
#[derive(Clone, Copy)]
pub(crate) struct DenseView<'a> {
    pub floats: &'a [f32],
    pub stride: usize,
    pub features: usize,
}

impl<'a> DenseView<'a> {
    /// A row's features and its label.
    #[inline(always)]
    pub fn row(&self, row: u32) -> (&'a [f32], f32) {
        let row = &self.floats[row as usize * self.stride..][..=self.features];
        (&row[..self.features], row[self.features])
    }
}

impl RowView<'_> {
    #[inline]
    pub fn label(&self, row: u32) -> f32 {
        match self {
            Self::Dense(dense) => dense.row(row).1,
            Self::Sparse(sparse) => sparse.row(row).label,
        }
    }

    /// How many values a row stores.
    #[inline(always)]
    pub fn values(&self, row: u32) -> usize {
        match self {
            Self::Dense(dense) => dense.features,
            Self::Sparse(sparse) => sparse.words(row).len() / 2,
        }
    }

    /// A row's product with the weights that `weight` finds by column.
    #[inline(always)]
    pub fn dot(&self, row: u32, weight: impl Fn(usize) -> f32) -> f32 {
        match self {
            Self::Dense(dense) => {
                dense.row(row).0.iter().enumerate().map(|(at, x)| x * weight(at)).sum()
            }
            Self::Sparse(sparse) => sparse.row(row).dot(weight),
        }
    }

    /// Calls `each` with the column and value of everything stored in a row.
    #[inline(always)]
    pub fn entries(&self, row: u32, each: impl FnMut(usize, f32)) {
        self.entries_then(row, None, each);
    }

    /// As [`entries`](Self::entries), and then with a 1 in any `intercept`'s column.
    #[inline(always)]
    pub fn entries_then(
        &self,
        row: u32,
        intercept: Option<usize>,
        mut each: impl FnMut(usize, f32),
    ) {
        match self {
            Self::Dense(dense) => {
                for (at, x) in dense.row(row).0.iter().enumerate() {
                    each(at, *x);
                }
            }
            Self::Sparse(sparse) => {
                for (at, x) in sparse.row(row).entries() {
                    each(at, x);
                }
            }
        }
        if let Some(at) = intercept {
            each(at, 1.0);
        }
    }

    /// Starts fetching these rows from main memory.
    #[inline(always)]
    pub fn prefetch(&self, rows: &[u32]) {
        match *self {
            Self::Dense(DenseView { floats, stride, .. }) => {
                rows.iter()
                    .for_each(|row| prefetch_far(&floats[*row as usize * stride..][..stride]));
            }
            Self::Sparse(sparse) => rows.iter().for_each(|row| prefetch_far(sparse.words(*row))),
        }
    }

    /// The least work that reads the `drawn` rows.
    pub fn read(&self, kernels: Kernels, drawn: Drawn<'_>) -> f32 {
        match *self {
            Self::Dense(dense) => {
                vectorized!(kernels, |simd| Table::new(simd, dense, false).sum(drawn))
            }
            Self::Sparse(sparse) => {
                let mut bits = 0;
                sparse.for_each(drawn, |row| {
                    let entries = row.columns.iter().zip(row.values);
                    bits = entries.fold(bits, |bits, (at, x)| bits ^ at ^ x.to_bits());
                });
                f32::from_bits(bits)
            }
        }
    }
}
