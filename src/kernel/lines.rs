//! Moving whole cache lines of shared floats.
//!
//! The compiler never vectorizes atomics. One float at a time, a lone Hogwild worker took over three
//! times as long as serial SGD on dense rows. A CPU with AVX performs an aligned 16-byte `vmovaps` as one
//! atomic access, so that instruction stands for four relaxed ones.

use super::{AtomicFloat, FloatCell, Kernels};

impl Kernels {
    /// `into = cells`
    #[inline]
    #[allow(unsafe_code)]
    pub fn load_shared(self, cells: &[AtomicFloat], into: &mut [f32]) {
        match self {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the variant's token proves that the CPU has AVX-512.
            Self::Avx512(_) => unsafe { x86::load_avx512(x86::lines(cells), into) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the variant's token proves that the CPU has AVX.
            Self::Avx2(_) => unsafe { x86::load_avx(x86::lines(cells), into) },
            _ => into.iter_mut().zip(cells).for_each(|(value, cell)| *value = cell.get()),
        }
    }

    /// `cells = from`
    #[inline]
    #[allow(unsafe_code)]
    pub fn store_shared(self, cells: &[AtomicFloat], from: &[f32]) {
        match self {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: either token proves that the CPU has AVX.
            Self::Avx512(_) | Self::Avx2(_) => unsafe { x86::store(x86::lines(cells), from) },
            _ => cells.iter().zip(from).for_each(|(cell, value)| cell.set(*value)),
        }
    }

    /// `cells -= scale * steps`, by a load and then a store, which can overwrite another thread's write.
    #[inline]
    #[allow(unsafe_code)]
    pub fn subtract_shared(self, cells: &[AtomicFloat], scale: f32, steps: &[f32]) {
        match self {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: either token proves that the CPU has AVX.
            Self::Avx512(_) | Self::Avx2(_) => unsafe {
                x86::subtract(x86::lines(cells), scale, steps)
            },
            _ => cells.iter().zip(steps).for_each(|(w, step)| w.set(w.get() - scale * step)),
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::*;

    use bytemuck::must_cast;

    use crate::kernel::{AtomicFloat, LANES, vectors, vectors_mut};

    /// Only [`lines`] makes one, so it is aligned.
    #[repr(transparent)]
    pub struct Line([AtomicFloat; LANES]);

    #[inline(always)]
    pub fn lines(cells: &[AtomicFloat]) -> &[Line] {
        assert!(
            cells.as_ptr().addr().is_multiple_of(size_of::<Line>()),
            "shared floats are aligned"
        );
        // SAFETY: a line is laid out as so many cells, and these lines lie within `cells`.
        unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), cells.len() / LANES) }
    }

    impl Line {
        #[inline]
        #[target_feature(enable = "avx")]
        fn load(&self) -> [__m128; 4] {
            let (a, b, c, d);
            // SAFETY: each access is aligned, within the line, and atomic.
            unsafe {
                asm!(
                    "vmovaps {0}, [{line}]",
                    "vmovaps {1}, [{line} + 16]",
                    "vmovaps {2}, [{line} + 32]",
                    "vmovaps {3}, [{line} + 48]",
                    out(xmm_reg) a, out(xmm_reg) b, out(xmm_reg) c, out(xmm_reg) d,
                    line = in(reg) self,
                    options(nostack, readonly, preserves_flags),
                );
            }
            [a, b, c, d]
        }

        #[inline]
        #[target_feature(enable = "avx")]
        fn store(&self, [a, b, c, d]: [__m128; 4]) {
            // SAFETY: as in `load`. Atomics may be written through a shared reference.
            unsafe {
                asm!(
                    "vmovaps [{line}], {0}",
                    "vmovaps [{line} + 16], {1}",
                    "vmovaps [{line} + 32], {2}",
                    "vmovaps [{line} + 48], {3}",
                    in(xmm_reg) a, in(xmm_reg) b, in(xmm_reg) c, in(xmm_reg) d,
                    line = in(reg) self,
                    options(nostack, preserves_flags),
                );
            }
        }
    }

    // A wide load stalls on narrower stores that are still in flight. The empty `asm!` in these two
    // keeps the compiler from storing the quarters one by one.
    #[target_feature(enable = "avx512f")]
    pub fn load_avx512(lines: &[Line], into: &mut [f32]) {
        for (line, into) in lines.iter().zip(vectors_mut(into)) {
            let [a, b, c, d] = line.load();
            let half = _mm512_insertf32x4::<1>(_mm512_castps128_ps512(a), b);
            let mut whole = _mm512_insertf32x4::<3>(_mm512_insertf32x4::<2>(half, c), d);
            // SAFETY: it has no instruction.
            unsafe { asm!("/* {0} */", inout(zmm_reg) whole, options(pure, nomem, nostack)) };
            // SAFETY: `into` has room for the 16 floats.
            unsafe { _mm512_storeu_ps(into.as_mut_ptr(), whole) };
        }
    }

    #[target_feature(enable = "avx")]
    pub fn load_avx(lines: &[Line], into: &mut [f32]) {
        for (line, into) in lines.iter().zip(vectors_mut(into)) {
            let [a, b, c, d] = line.load();
            let (mut low, mut high) = (_mm256_set_m128(b, a), _mm256_set_m128(d, c));
            // SAFETY: it has no instruction.
            unsafe {
                asm!("/* {0} {1} */", inout(ymm_reg) low, inout(ymm_reg) high, options(pure, nomem, nostack));
            }
            *into = must_cast([low, high]);
        }
    }

    #[target_feature(enable = "avx")]
    pub fn store(lines: &[Line], from: &[f32]) {
        for (line, from) in lines.iter().zip(vectors(from)) {
            line.store(must_cast(*from));
        }
    }

    #[target_feature(enable = "avx")]
    pub fn subtract(lines: &[Line], scale: f32, steps: &[f32]) {
        for (line, steps) in lines.iter().zip(vectors(steps)) {
            let (mut w, steps): (_, [__m128; 4]) = (line.load(), must_cast(*steps));
            for (w, step) in w.iter_mut().zip(steps) {
                *w = _mm_sub_ps(*w, _mm_mul_ps(_mm_set1_ps(scale), step));
            }
            line.store(w);
        }
    }
}
