//! Labelled rows, as they are held for training.

mod components;
mod dense;
pub(super) mod moments;
mod rank_shard;
mod sparse;
mod weights;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) use self::components::Components;
pub(crate) use self::dense::DenseRows;
pub(crate) use self::moments::{ExactRows, Moments};
pub(crate) use self::rank_shard::{RankShard, RowFilter};
pub(crate) use self::sparse::{SparsePiece, SparseRows};
use crate::core::kernel::RowView;
use crate::support::error::Result;

/// Labelled rows, ready for a model. Rows are numbered by `u32`.
pub(crate) enum Dataset {
    Dense(DenseRows),
    Sparse(SparseRows),
}

impl Dataset {
    pub fn rows(&self) -> usize {
        match self {
            Self::Dense(dense) => dense.rows(),
            Self::Sparse(sparse) => sparse.rows(),
        }
    }

    pub fn features(&self) -> usize {
        match self {
            Self::Dense(dense) => dense.features(),
            Self::Sparse(sparse) => sparse.features(),
        }
    }

    pub fn try_clone(&self) -> Result<Self> {
        match self {
            Self::Dense(dense) => {
                let mut copy = DenseRows::zeros(dense.rows(), dense.features())?;
                let stride = copy.stride();
                for (to, from) in
                    copy.floats_mut().chunks_mut(stride).zip(dense.floats().chunks(dense.stride()))
                {
                    to[..=dense.features()].copy_from_slice(&from[..=dense.features()]);
                }
                copy.weights.clone_from(&dense.weights);
                Ok(Self::Dense(copy))
            }
            Self::Sparse(sparse) => sparse.try_clone().map(Self::Sparse),
        }
    }

    pub(super) fn make_dense(&mut self) -> Result<()> {
        let Self::Sparse(sparse) = self else { return Ok(()) };
        let features = sparse.features();
        let mut dense = DenseRows::zeros(sparse.rows(), features)?;
        let stride = dense.stride();
        for (row, floats) in dense.floats_mut().chunks_exact_mut(stride).enumerate() {
            sparse.row(row).entries().for_each(|(column, x)| floats[column] = x);
            floats[features] = sparse.row(row).label;
        }
        (dense.rank_shard, dense.weights) = (sparse.rank_shard.take(), sparse.weights.take());
        if let Some(rank_shard) = &mut dense.rank_shard {
            rank_shard.all_values = rank_shard.all_rows * features;
        }
        *self = Self::Dense(dense);
        Ok(())
    }

    /// Set if these are only one rank's rows. The methods that follow then speak of the whole set.
    pub fn rank_shard(&self) -> Option<&RankShard> {
        match self {
            Self::Dense(dense) => dense.rank_shard.as_deref(),
            Self::Sparse(sparse) => sparse.rank_shard.as_deref(),
        }
    }

    pub(super) fn set_rank_shard(&mut self, rank_shard: RankShard) {
        *match self {
            Self::Dense(dense) => &mut dense.rank_shard,
            Self::Sparse(sparse) => &mut sparse.rank_shard,
        } = Some(rank_shard.into());
    }

    pub fn all_rows(&self) -> usize {
        self.rank_shard().map_or(self.rows(), |rank_shard| rank_shard.all_rows)
    }

    pub fn values_per_row(&self) -> usize {
        self.rank_shard().map_or(self.stored_values(), |rank_shard| rank_shard.all_values)
            / self.all_rows()
    }

    /// Turns sums over the rows here into sums over all of them. Every rank must call it.
    pub fn sum_over_ranks(&self, sums: &mut [f64]) {
        if let Some(rank_shard) = self.rank_shard() {
            rank_shard.ranks.0.total(sums);
        }
    }

    /// Every rank's value, or just this one. Every rank must call it.
    pub fn gather_from_ranks<T: Serialize + DeserializeOwned>(&self, own: T) -> Vec<T> {
        match self.rank_shard() {
            Some(rank_shard) => rank_shard.ranks.gather(&own),
            None => vec![own],
        }
    }

    pub fn is_sparse(&self) -> bool {
        matches!(self, Self::Sparse(_))
    }

    /// The values that a pass over the rows reads.
    pub fn stored_values(&self) -> usize {
        match self {
            Self::Dense(dense) => dense.rows() * dense.features(),
            Self::Sparse(sparse) => sparse.non_zeros(),
        }
    }

    #[inline(always)]
    pub fn view(&self) -> RowView<'_> {
        match self {
            Self::Dense(dense) => RowView::Dense(dense.as_rows()),
            Self::Sparse(sparse) => RowView::Sparse(sparse.view()),
        }
    }

    #[inline]
    pub fn label(&self, row: usize) -> f32 {
        self.view().label(row as u32)
    }

    /// A feature's value, or the label if `column` is the number of features.
    pub(super) fn value(&self, row: usize, column: usize) -> f32 {
        match self {
            _ if column == self.features() => self.label(row),
            Self::Dense(dense) => dense.row(row).0[column],
            Self::Sparse(sparse) => {
                let row = sparse.row(row);
                row.columns.binary_search(&(column as u32)).map_or(0.0, |at| row.values[at])
            }
        }
    }

    /// Changes a feature's value, if the row stores it.
    pub(super) fn set_value(&mut self, row: usize, column: usize, value: f32) {
        match self {
            Self::Dense(dense) => {
                let stride = dense.stride();
                dense.floats_mut()[row * stride + column] = value;
            }
            Self::Sparse(sparse) => {
                let (_, columns, values) = sparse.row_mut(row);
                if let Ok(at) = columns.binary_search(&(column as u32)) {
                    values[at] = value;
                }
            }
        }
    }

    /// Calls `each` with the column and value of everything stored in a row.
    #[inline(always)]
    pub fn entries(&self, row: usize, each: impl FnMut(usize, f32)) {
        self.view().entries(row as u32, each);
    }

    /// Every row's features, then its label.
    #[cfg(test)]
    pub fn table(&self) -> ndarray::ArrayView2<'_, f32> {
        let Self::Dense(dense) = self else { panic!("the rows are sparse") };
        dense.view()
    }
}
