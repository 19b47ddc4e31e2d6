//! Compressed sparse rows, laid out so that a step fetches one run of memory.

use bytemuck::{cast_slice, cast_slice_mut};
use memmap2::MmapMut;

use super::dense::huge_pages;
use super::{RankShard, RowFilter};
use crate::core::kernel::sparse::{Row, Rows};
use crate::support::error::{Error, Result};

/// Rows of non-zeros. Each is its label, then its columns, then their values, one word apiece.
pub(crate) struct SparseRows {
    words: MmapMut,
    /// Where each row begins in `words`, and where the last ends.
    starts: Vec<usize>,
    features: usize,
    /// Set if these are only one rank's rows.
    pub(in crate::problem::data) rank_shard: Option<Box<RankShard>>,
    pub(super) weights: Option<Vec<f64>>,
}

/// Some consecutive rows, being gathered by one thread.
#[derive(Default)]
pub(crate) struct SparsePiece {
    words: Vec<u32>,
    ends: Vec<usize>,
}

impl SparsePiece {
    /// Adds a row of finite values, whose columns rise strictly. Zeros are left out.
    pub fn push(&mut self, label: f32, entries: impl Iterator<Item = (u32, f32)> + Clone) {
        self.push_all(label, entries.filter(|(_, value)| *value != 0.0));
    }

    fn push_all(&mut self, label: f32, entries: impl Iterator<Item = (u32, f32)> + Clone) {
        self.words.push(label.to_bits());
        self.words.extend(entries.clone().map(|(column, _)| column));
        self.words.extend(entries.map(|(_, value)| value.to_bits()));
        self.ends.push(self.words.len());
    }

    /// The rows that `filter` keeps. The first is row `first` of its source.
    pub fn filtered(self, filter: &RowFilter, first: usize) -> Self {
        if filter.keeps_all() {
            return self;
        }
        let mut kept = Self::default();
        for (at, row) in (0..self.rows()).map(|at| (at, self.row(at))) {
            if filter.keeps(first + at, row.label) {
                kept.push(row.label, row.columns.iter().copied().zip(row.values.iter().copied()));
            }
        }
        kept
    }

    pub fn rows(&self) -> usize {
        self.ends.len()
    }

    pub fn non_zeros(&self) -> usize {
        (self.words.len() - self.rows()) / 2
    }

    pub fn row(&self, row: usize) -> Row<'_> {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        let words = &self.words[start..self.ends[row]];
        let (columns, values) = words[1..].split_at(words.len() / 2);
        Row { label: f32::from_bits(words[0]), columns, values: cast_slice(values) }
    }
}

impl SparseRows {
    /// Joins `pieces`, freeing each as it goes. Every column must be below `features`.
    pub fn join(pieces: Vec<SparsePiece>, features: usize) -> Result<Self> {
        let total: usize = pieces.iter().map(|piece| piece.words.len()).sum();
        let mut words = huge_pages(total.max(1) * size_of::<u32>())
            .map_err(|cause| Error::data("the sparse rows", cause))?;
        let mut starts = Vec::with_capacity(1 + pieces.iter().map(|p| p.ends.len()).sum::<usize>());
        starts.push(0);
        for piece in &pieces {
            let start = starts[starts.len() - 1];
            starts.extend(piece.ends.iter().map(|end| start + end));
        }
        // The last goes first, since an allocator can return only the top of its heap.
        let mut end = total;
        for piece in pieces.into_iter().rev() {
            cast_slice_mut(&mut words)[end - piece.words.len()..end].copy_from_slice(&piece.words);
            end -= piece.words.len();
        }
        Ok(Self { words, starts, features, rank_shard: None, weights: None })
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn try_clone(&self) -> Result<Self> {
        crate::support::memory::check(self.words.len() as f64, || {
            "a copy of the sparse rows".to_owned()
        })?;
        let mut words =
            huge_pages(self.words.len()).map_err(|cause| Error::data("the sparse rows", cause))?;
        words.copy_from_slice(&self.words);
        Ok(Self {
            words,
            starts: self.starts.clone(),
            features: self.features,
            rank_shard: None,
            weights: self.weights.clone(),
        })
    }

    /// Makes every row store these columns, as zeros where it lacks them.
    pub(in crate::problem::data) fn fill_in(&mut self, columns: &[u32]) -> Result<()> {
        let lacked = |row: usize| {
            let own = self.row(row).columns;
            columns.iter().filter(move |column| own.binary_search(column).is_err())
        };
        let added: usize = (0..self.rows()).map(|row| lacked(row).count()).sum();
        if added == 0 {
            return Ok(());
        }
        let bytes = 2 * (self.words.len() + 2 * added * size_of::<u32>());
        crate::support::memory::check(bytes as f64, || "centring the sparse rows".to_owned())?;
        let (mut piece, mut entries) = (SparsePiece::default(), Vec::new());
        for at in 0..self.rows() {
            let row = self.row(at);
            entries.extend(row.entries().map(|(column, x)| (column as u32, x)));
            entries.extend(lacked(at).map(|column| (*column, 0.0)));
            entries.sort_by_key(|(column, _)| *column);
            piece.push_all(row.label, entries.iter().copied());
            entries.clear();
        }
        let filled = Self::join(vec![piece], self.features)?;
        (self.words, self.starts) = (filled.words, filled.starts);
        Ok(())
    }

    pub fn features(&self) -> usize {
        self.features
    }

    pub fn non_zeros(&self) -> usize {
        (self.starts[self.rows()] - self.rows()) / 2
    }

    #[inline]
    pub fn view(&self) -> Rows<'_> {
        Rows { words: cast_slice(&self.words), starts: &self.starts }
    }

    #[inline]
    pub fn row(&self, row: usize) -> Row<'_> {
        self.view().row(row as u32)
    }

    /// A row's label, columns and values. The columns must keep rising.
    pub fn row_mut(&mut self, row: usize) -> (&mut f32, &mut [u32], &mut [f32]) {
        let words =
            &mut cast_slice_mut::<u8, u32>(&mut self.words)[self.starts[row]..self.starts[row + 1]];
        let (label, entries) = words.split_at_mut(1);
        let (columns, values) = entries.split_at_mut(entries.len() / 2);
        (bytemuck::cast_mut(&mut label[0]), columns, cast_slice_mut(values))
    }
}
