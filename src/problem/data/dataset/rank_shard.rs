//! Rows that are spread over the ranks of an MPI job, each of which keeps only its own.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::support::peers::Ranks;

/// What a rank knows of the whole set.
pub(crate) struct RankShard {
    pub ranks: Ranks,
    pub all_rows: usize,
    pub all_values: usize,
    /// The number in the whole set of each row here. They rise.
    pub places: Vec<u32>,
    /// The rows here, in their shard's order.
    pub shard: Vec<u32>,
}

/// Which rows a reader keeps, of those that it has checked.
#[derive(Clone, Debug, Default)]
pub(crate) enum RowFilter {
    #[default]
    All,
    /// None, but it notes their labels.
    LabelsOnly(Arc<Mutex<Vec<f32>>>),
    Only(Arc<[bool]>),
}

impl RowFilter {
    pub(in crate::problem::data) fn keeps_all(&self) -> bool {
        matches!(self, Self::All)
    }

    /// Whether anything of the row may be needed.
    pub(in crate::problem::data) fn may_keep(&self, row: usize) -> bool {
        !matches!(self, Self::Only(kept) if kept.get(row) != Some(&true))
    }

    #[inline]
    pub(in crate::problem::data) fn keeps(&self, row: usize, label: f32) -> bool {
        match self {
            Self::All => true,
            Self::Only(kept) => kept.get(row) == Some(&true),
            Self::LabelsOnly(labels) => {
                let mut labels = labels.lock();
                let len = labels.len().max(row + 1);
                labels.resize(len, 0.0);
                labels[row] = label;
                false
            }
        }
    }
}

/// Only a filter that keeps everything equals another.
impl PartialEq for RowFilter {
    fn eq(&self, other: &Self) -> bool {
        self.keeps_all() && other.keeps_all()
    }
}
