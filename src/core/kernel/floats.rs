//! Vectors of f32 that start on a cache line and fill whole ones.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

/// Floats in a cache line, and in the vectors that every kernel works on.
pub(crate) const LANES: usize = 16;

/// `len`, rounded up to whole vectors.
pub(crate) const fn padded(len: usize) -> usize {
    len.next_multiple_of(LANES)
}

/// One vector's worth of floats.
pub(crate) type Lanes = [f32; LANES];

/// The whole vectors in `floats`.
#[inline(always)]
pub(crate) fn vectors(floats: &[f32]) -> &[Lanes] {
    floats.as_chunks().0
}

#[inline(always)]
pub(crate) fn vectors_mut(floats: &mut [f32]) -> &mut [Lanes] {
    floats.as_chunks_mut().0
}

#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line(Lanes);

/// An aligned vector whose length is a multiple of [`LANES`].
///
/// No load straddles two cache lines, and no two threads' vectors share one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Floats(Vec<Line>);

impl Floats {
    /// At least `len` zeros.
    pub fn zeros(len: usize) -> Self {
        Self(vec![Line::zeroed(); len.div_ceil(LANES)])
    }

    /// `values`, then zeros.
    pub fn copy_of(values: &[f32]) -> Self {
        let mut floats = Self::zeros(values.len());
        floats[..values.len()].copy_from_slice(values);
        floats
    }

    /// Becomes a copy of `values`, whose length is a multiple of [`LANES`].
    #[inline]
    pub fn assign(&mut self, values: &[f32]) {
        self.resize(values.len());
        self.copy_from_slice(values);
    }

    /// Becomes a copy of `values`, then zeros.
    #[inline]
    pub fn assign_padded(&mut self, values: &[f32]) {
        self.resize(values.len());
        let (copy, padding) = self.split_at_mut(values.len());
        copy.copy_from_slice(values);
        padding.fill(0.0);
    }

    /// Makes room for `len` values. Vectors that it keeps are unchanged, and new ones are zero.
    #[inline]
    pub fn resize(&mut self, len: usize) {
        // Not even the length is written needlessly: another core may be reading it.
        if self.0.len() != len.div_ceil(LANES) {
            self.0.resize(len.div_ceil(LANES), Line::zeroed());
        }
    }
}

impl Deref for Floats {
    type Target = [f32];

    #[inline]
    fn deref(&self) -> &[f32] {
        bytemuck::must_cast_slice(&self.0)
    }
}

impl DerefMut for Floats {
    #[inline]
    fn deref_mut(&mut self) -> &mut [f32] {
        bytemuck::must_cast_slice_mut(&mut self.0)
    }
}
