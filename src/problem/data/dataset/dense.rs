//! The dense matrix, laid out for the kernels.

use memmap2::MmapMut;
#[cfg(test)]
use ndarray::{ArrayView2, ArrayViewMut2, s};

use super::RankShard;
use crate::core::kernel::{DenseView, LANES, padded};
use crate::support::error::{Error, Result};
use crate::support::memory;

/// Zeroed memory for rows, which would each miss the TLB on small pages when they are shuffled.
pub(super) fn huge_pages(bytes: usize) -> std::io::Result<MmapMut> {
    let buffer = MmapMut::map_anon(bytes)?;
    // It is only advice, so may fail.
    #[cfg(target_os = "linux")]
    let _ = buffer.advise(memmap2::Advice::HugePage);
    Ok(buffer)
}

/// Rows of features, each followed by its label.
///
/// The label sits where the parameters keep the intercept, so a step fetches nothing but its row.
/// Every float in the buffer is finite, and a whole vector follows the last row: kernels read whole
/// vectors, past a row's end, and mask what is not theirs.
pub(crate) struct DenseRows {
    buffer: MmapMut,
    rows: usize,
    features: usize,
    stride: usize,
    /// Set if these are only one rank's rows.
    pub(in crate::problem::data) rank_shard: Option<Box<RankShard>>,
    pub(super) weights: Option<Vec<f64>>,
}

impl DenseRows {
    /// Zeros. Pages cost memory only once they are written.
    pub fn zeros(rows: usize, features: usize) -> Result<Self> {
        Self::check_fits(rows, features)?;
        Self::reserve(rows, features)
    }

    /// Fails if such a table would exceed the memory available.
    pub(in crate::problem::data) fn check_fits(rows: usize, features: usize) -> Result<()> {
        if rows.max(features) > u32::MAX as usize {
            let cause = format!("neither may exceed {}", u32::MAX);
            return Err(Error::data(describe(rows, features), cause));
        }
        let floats = rows as f64 * Self::stride_for(features) as f64;
        memory::check(floats * size_of::<f32>() as f64, || describe(rows, features))
    }

    /// Zeros, for a caller that has checked the memory, or frees as much as it writes.
    pub(in crate::problem::data) fn reserve(rows: usize, features: usize) -> Result<Self> {
        let stride = Self::stride_for(features);
        let bytes =
            rows.saturating_mul(stride).saturating_add(LANES).saturating_mul(size_of::<f32>());
        let buffer =
            huge_pages(bytes).map_err(|cause| Error::data(describe(rows, features), cause))?;
        Ok(Self { buffer, rows, features, stride, rank_shard: None, weights: None })
    }

    /// Rows start on cache lines, unless that wastes more than a quarter.
    pub fn stride_for(features: usize) -> usize {
        let used = features + 1;
        if 4 * padded(used) <= 5 * used { padded(used) } else { used }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn features(&self) -> usize {
        self.features
    }

    /// Floats from one row to the next.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// The whole buffer, with the vector that follows the last row.
    #[inline]
    pub fn floats(&self) -> &[f32] {
        bytemuck::cast_slice(&self.buffer)
    }

    /// The rows alone, [`stride`](Self::stride) floats each.
    pub fn floats_mut(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.buffer)[..self.rows * self.stride]
    }

    /// One row's features and its label.
    #[inline]
    pub fn row(&self, row: usize) -> (&[f32], f32) {
        self.as_rows().row(row as u32)
    }

    #[inline(always)]
    pub fn as_rows(&self) -> DenseView<'_> {
        DenseView { floats: self.floats(), stride: self.stride, features: self.features }
    }

    /// Every row's features, then its label as the last column.
    #[cfg(test)]
    pub fn view(&self) -> ArrayView2<'_, f32> {
        let floats = &self.floats()[..self.rows * self.stride];
        let whole = ArrayView2::from_shape((self.rows, self.stride), floats);
        whole.expect("the slice was cut to this shape").slice_move(s![.., ..=self.features])
    }

    /// As [`view`](Self::view).
    #[cfg(test)]
    pub fn view_mut(&mut self) -> ArrayViewMut2<'_, f32> {
        let (shape, features) = ((self.rows, self.stride), self.features);
        let whole = ArrayViewMut2::from_shape(shape, self.floats_mut());
        whole.expect("the slice was cut to this shape").slice_move(s![.., ..=features])
    }

    /// Drops all but the first `rows` rows.
    pub(in crate::problem::data) fn keep_rows(&mut self, rows: usize) {
        self.rows = rows.min(self.rows);
        let floats: &mut [f32] = bytemuck::cast_slice_mut(&mut self.buffer);
        floats[self.rows * self.stride..][..LANES].fill(0.0);
    }

    /// Drops all but the first `features` features, closing the gaps in place.
    pub(in crate::problem::data) fn keep_features(&mut self, features: usize) {
        assert!(features <= self.features);
        if features == self.features {
            return;
        }
        let (old_label, old_stride) = (self.features, self.stride);
        let stride = Self::stride_for(features);
        let rows = self.rows;
        let floats = self.floats_mut();
        for row in 0..rows {
            let (from, to) = (row * old_stride, row * stride);
            let label = floats[from + old_label];
            floats.copy_within(from..from + features, to);
            floats[to + features] = label;
            floats[to + features + 1..to + stride].fill(0.0);
        }
        (self.features, self.stride) = (features, stride);
    }
}

fn describe(rows: usize, features: usize) -> String {
    format!("a dense table of {rows} rows and {features} features")
}
