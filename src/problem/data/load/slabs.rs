//! Rows as they arrive, before their number or their side of a split is known.

use std::ops::Range;

use crate::problem::data::{DenseRows, RowFilter};
use crate::support::error::{Error, Result};
use crate::support::memory;

/// Small under test, so that small tables span many slabs.
const SLAB_BYTES: usize = if cfg!(test) { 1 << 16 } else { 8 << 20 };
/// Slabs that are copied at once, and so held twice.
pub(super) const SLABS_IN_FLIGHT: usize = 4;

/// A growing table, kept in slabs that are freed one by one as the final matrices fill.
///
/// One buffer would have to be held twice whenever it grew, or was split.
pub(in crate::problem::data) struct RowSlabs {
    slabs: Vec<DenseRows>,
    rows: usize,
    features: usize,
    per_slab: usize,
    filter: RowFilter,
    /// The rows that it was given, kept or not.
    pub offered: usize,
}

impl RowSlabs {
    pub fn new(features: usize) -> Self {
        let per_slab = (SLAB_BYTES / size_of::<f32>() / DenseRows::stride_for(features)).max(1);
        Self { slabs: Vec::new(), rows: 0, features, per_slab, filter: RowFilter::All, offered: 0 }
    }

    /// Uses one slab, if so many rows would fit, for a table that can be trained on where it lies.
    /// Pages that are never written cost nothing.
    pub fn expecting_at_most(self, rows: Option<usize>) -> Self {
        let fits = |rows: &usize| DenseRows::check_fits(*rows, self.features).is_ok();
        Self { per_slab: rows.filter(fits).unwrap_or(0).max(self.per_slab), ..self }
    }

    pub fn filtered(self, filter: &RowFilter) -> Self {
        Self { filter: filter.clone(), ..self }
    }

    pub fn stride(&self) -> usize {
        DenseRows::stride_for(self.features)
    }

    /// Adds `count` rows. `fill` is given each run of them in order, numbered from 0, with its
    /// floats laid out as in [`DenseRows`].
    pub fn append(
        &mut self,
        count: usize,
        mut fill: impl FnMut(Range<usize>, &mut [f32]) -> Result<()>,
    ) -> Result<()> {
        self.append_some(count, |run, floats| fill(run.clone(), floats).map(|()| run.len()))
    }

    /// As [`append`](Self::append), but `fill` returns how many rows at the start to keep.
    pub fn append_some(
        &mut self,
        count: usize,
        mut fill: impl FnMut(Range<usize>, &mut [f32]) -> Result<usize>,
    ) -> Result<()> {
        if self.offered.saturating_add(count) > u32::MAX as usize {
            return Err(Error::Data(format!("a table may have at most {} rows", u32::MAX)));
        }
        let (stride, per_slab) = (self.stride(), self.per_slab);
        let mut done = 0;
        while done < count {
            let (slab, used) = (self.rows / per_slab, self.rows % per_slab);
            if slab == self.slabs.len() {
                self.add_slab()?;
            }
            let run = (count - done).min(per_slab - used);
            let floats = &mut self.slabs[slab].floats_mut()[used * stride..][..run * stride];
            let filled = fill(done..done + run, floats)?;
            let mut kept = if self.filter.keeps_all() { filled } else { 0 };
            for row in (kept..filled).map(|row| row * stride) {
                if self.filter.keeps(self.offered + row / stride, floats[row + self.features]) {
                    floats.copy_within(row..row + stride, kept * stride);
                    kept += 1;
                }
            }
            (self.rows, self.offered) = (self.rows + kept, self.offered + filled);
            done += run;
        }
        Ok(())
    }

    fn add_slab(&mut self) -> Result<()> {
        if self.slabs.len() % SLABS_IN_FLIGHT == SLABS_IN_FLIGHT - 1 {
            let headroom = 2 * SLABS_IN_FLIGHT * SLAB_BYTES;
            memory::check(headroom as f64, || format!("loading more than {} rows", self.rows))?;
        }
        self.slabs.push(DenseRows::zeros(self.per_slab, self.features)?);
        Ok(())
    }

    pub fn labels_mut(&mut self) -> impl Iterator<Item = &mut f32> {
        let (stride, label) = (self.stride(), self.features);
        let rows = self.slabs.iter_mut().flat_map(move |slab| slab.floats_mut().chunks_mut(stride));
        rows.take(self.rows).map(move |row| &mut row[label])
    }

    /// Each slab, with how many of its rows are in use.
    pub fn into_slabs(self) -> impl Iterator<Item = (DenseRows, usize)> {
        let (rows, per_slab) = (self.rows, self.per_slab);
        let used = (0..rows).step_by(per_slab).map(move |first| per_slab.min(rows - first));
        self.slabs.into_iter().zip(used)
    }

    /// Every row, in one matrix.
    #[cfg(test)]
    pub fn into_matrix(self) -> Result<DenseRows> {
        let mut matrix = DenseRows::zeros(self.rows, self.features)?;
        let floats =
            self.slabs.iter().flat_map(|slab| &slab.floats()[..slab.rows() * slab.stride()]);
        matrix.floats_mut().iter_mut().zip(floats).for_each(|(to, from)| *to = *from);
        Ok(matrix)
    }
}
