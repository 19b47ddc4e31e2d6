//! The facts about an objective that a run is planned by.

use super::{Form, Penalty, Shape};
use crate::core::kernel::RowView;
use crate::support::peers::Ranks;

#[derive(Clone, Copy)]
pub(crate) struct Outline<'a> {
    pub shape: Shape,
    pub form: Form,
    pub penalty: Penalty,
    /// The rows of an epoch, on all ranks together.
    pub rows: usize,
    /// If not, its "rows" are independent samples, and no worker has a shard.
    pub has_rows: bool,
    /// The rows in this process's memory.
    pub stored: Option<RowView<'a>>,
    /// Their weights in the mean loss, unless those are equal.
    pub weights: Option<&'a [f64]>,
    /// Under MPI, if each rank holds only its own rows: the ranks, and this one's shard.
    pub rank_shard: Option<(Ranks, &'a [u32])>,
    /// Under `--shard column`, the rows that have each of its values.
    pub groups: &'a [Vec<u32>],
    pub values_per_row: usize,
    pub has_classes: bool,
    /// The values in the validation and test rows, if there are any.
    pub held_out_values: Option<usize>,
    /// Whether a value needs no pass over the rows.
    pub is_cheap: bool,
    pub optimum: Option<f64>,
    /// The value at a gap of 1, if it is above the optimum.
    pub baseline: Option<f64>,
    /// The value of the best constant prediction, whether or not an optimum is known.
    pub constant: f64,
}

impl Outline<'_> {
    /// Of a function that keeps no rows here.
    pub fn plain(parameters: usize, rows: Option<usize>, optimum: Option<f64>) -> Self {
        const SAMPLES_PER_EPOCH: usize = 1000;
        /// A value of so many multiplications is not worth saving.
        const FEW: f64 = 1e6;
        Self {
            shape: Shape { is_padded: false, ..Shape::dense(parameters) },
            form: Form::General,
            penalty: Penalty::default(),
            rows: rows.unwrap_or(SAMPLES_PER_EPOCH),
            has_rows: rows.is_some(),
            stored: None,
            weights: None,
            rank_shard: None,
            groups: &[],
            values_per_row: parameters,
            has_classes: false,
            held_out_values: None,
            is_cheap: rows.unwrap_or(1) as f64 * parameters as f64 <= FEW,
            optimum,
            baseline: None,
            constant: 0.0,
        }
    }

    pub fn gap(&self, value: f64) -> Option<f64> {
        let gap = (value - self.optimum?) / (self.baseline? - self.optimum?);
        gap.is_finite().then_some(gap.max(0.0))
    }

    /// Roughly the parameters that one row touches.
    pub fn touched_by_a_row(&self) -> usize {
        let Shape { sparse, blocks, block_len, lanes, .. } = self.shape;
        block_len / lanes * if sparse { self.values_per_row + 1 } else { blocks }
    }

    /// Roughly the multiplications in an epoch.
    pub fn epoch_work(&self) -> f64 {
        self.rows as f64 * self.touched_by_a_row() as f64
    }

    /// Whether a pass over the rows takes long enough to be worth saving.
    pub fn is_large(&self) -> bool {
        self.epoch_work() >= 2e7
    }

    /// A sparse value comes with its column.
    pub fn row_bytes(&self) -> usize {
        let is_sparse = matches!(self.stored, Some(RowView::Sparse(_)));
        (1 + self.values_per_row * (1 + usize::from(is_sparse))) * size_of::<f32>()
    }

    pub fn label(&self, row: u32) -> f32 {
        self.stored.map_or(0.0, |stored| stored.label(row))
    }

    pub fn weight(&self, row: u32) -> f32 {
        self.weights.map_or(1.0, |weights| weights[row as usize] as f32)
    }

    #[inline(always)]
    pub fn prefetch(&self, rows: &[u32]) {
        if let Some(stored) = &self.stored {
            stored.prefetch(rows);
        }
    }

    /// Turns sums over the rows here into sums over all of them. Every rank must call it.
    pub fn sum_over_ranks(&self, sums: &mut [f64]) {
        if let Some((ranks, _)) = self.rank_shard {
            ranks.0.total(sums);
        }
    }
}
