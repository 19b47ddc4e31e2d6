//! Arithmetic on whole parameter vectors. Lengths are multiples of [`LANES`](super::LANES).

use fearless_simd::{f32x16, prelude::*};

use super::{Kernels, vectorized, vectors, vectors_mut};

impl Kernels {
    /// `y += scale * x`
    #[inline]
    pub fn add_scaled(self, y: &mut [f32], scale: f32, x: &[f32]) {
        vectorized!(self, |simd| {
            for (y, x) in vectors_mut(y).iter_mut().zip(vectors(x)) {
                let x = f32x16::load_array_ref(simd, x);
                x.mul_add(scale, f32x16::load_array_ref(simd, y)).store_array(y);
            }
        })
    }

    /// What [`add_scaled`](Self::add_scaled) would make of zeros.
    #[inline]
    pub fn set_scaled(self, y: &mut [f32], scale: f32, x: &[f32]) {
        vectorized!(self, |simd| {
            for (y, x) in vectors_mut(y).iter_mut().zip(vectors(x)) {
                f32x16::load_array_ref(simd, x).mul_add(scale, 0.0).store_array(y);
            }
        })
    }
}
