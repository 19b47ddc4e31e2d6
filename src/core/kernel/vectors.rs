//! Arithmetic on whole parameter vectors. Lengths are multiples of [`LANES`](super::LANES).

use fearless_simd::{f32x16, f64x8, prelude::*};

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

impl Kernels {
    /// `v' A v` for a symmetric matrix, of which it reads half. Every level gives the same bits.
    pub fn quadratic_form(self, matrix: &[f64], v: &[f64]) -> f64 {
        vectorized!(self, |simd| {
            let (mut below, mut rest) = (f64x8::splat(simd, 0.0), 0.0);
            for (at, (row, own)) in matrix.chunks_exact(v.len()).zip(v).enumerate() {
                let ((whole, last), (vs, last_vs)) =
                    (row[..at].as_chunks::<8>(), v[..at].as_chunks::<8>());
                let mut sum = f64x8::splat(simd, 0.0);
                for (entries, v) in whole.iter().zip(vs) {
                    sum += f64x8::load_array_ref(simd, entries) * f64x8::load_array_ref(simd, v);
                }
                let last: f64 = last.iter().zip(last_vs).map(|(entry, v)| entry * v).sum();
                (below, rest) = (below + sum * *own, rest + own * (2.0 * last + row[at] * own));
            }
            2.0 * below.to_array().iter().sum::<f64>() + rest
        })
    }
}
