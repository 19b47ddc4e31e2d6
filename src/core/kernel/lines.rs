//! Moving whole cache lines of shared floats.
//!
//! The compiler never vectorizes atomics. One float at a time, a lone Hogwild worker took over three
//! times as long as serial SGD on dense rows. A CPU with AVX performs an aligned 16-byte `vmovaps` as one
//! atomic access, so that instruction stands for four relaxed ones, or for two of pairs.

use bytemuck::must_cast;
use fearless_simd::{f32x16, prelude::*};

use super::{
    AtomicFloat, AtomicPair, FloatCell, Kernels, LANES, Lanes, vectorized, vectors, vectors_mut,
};

/// Whole vectors that a loop changes in place: plain on one thread, atomic on several.
pub(crate) trait Lines {
    fn get(&self, line: usize) -> Lanes;
    fn set(&mut self, line: usize, values: Lanes);
}

impl Lines for &mut [Lanes] {
    #[inline(always)]
    fn get(&self, line: usize) -> Lanes {
        self[line]
    }

    #[inline(always)]
    fn set(&mut self, line: usize, values: Lanes) {
        self[line] = values;
    }
}

/// An atomic that holds floats, and is moved by itself where a whole line cannot be.
///
/// # Safety
///
/// It must be one atomic integer of at most 16 bytes, since lines of them are moved as raw bytes.
#[allow(unsafe_code)]
pub(crate) unsafe trait Atomic: Sized {
    fn load_line(cells: &[Self], line: usize) -> Lanes;
    fn store_line(cells: &[Self], line: usize, values: Lanes);
}

// SAFETY: it is an `AtomicU32`.
#[allow(unsafe_code)]
unsafe impl Atomic for AtomicFloat {
    #[inline(always)]
    fn load_line(cells: &[Self], line: usize) -> Lanes {
        cells.as_chunks::<LANES>().0[line].each_ref().map(Self::get)
    }

    #[inline(always)]
    fn store_line(cells: &[Self], line: usize, values: Lanes) {
        cells.as_chunks::<LANES>().0[line]
            .iter()
            .zip(values)
            .for_each(|(cell, value)| cell.set(value));
    }
}

// SAFETY: it is an `AtomicU64`.
#[allow(unsafe_code)]
unsafe impl Atomic for AtomicPair {
    #[inline(always)]
    fn load_line(cells: &[Self], line: usize) -> Lanes {
        must_cast(cells.as_chunks::<{ LANES / 2 }>().0[line].each_ref().map(Self::get))
    }

    #[inline(always)]
    fn store_line(cells: &[Self], line: usize, values: Lanes) {
        let cells = &cells.as_chunks::<{ LANES / 2 }>().0[line];
        cells.iter().zip(values.as_chunks().0).for_each(|(cell, pair)| cell.set(*pair));
    }
}

/// A vector level's token, and shared floats that start on a cache line.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
pub(crate) struct SharedLines<'a, S, A>(pub S, pub &'a [A]);

#[allow(unsafe_code)]
impl<S: Simd, A: Atomic> Lines for SharedLines<'_, S, A> {
    #[inline(always)]
    fn get(&self, line: usize) -> Lanes {
        #[cfg(target_arch = "x86_64")]
        if self.0.level().as_avx512().is_some() {
            // SAFETY: the token proves that the CPU has AVX-512.
            return unsafe { x86::lines(self.1)[line].load_avx512() };
        } else if self.0.level().as_avx2().is_some() {
            // SAFETY: the token proves that the CPU has AVX.
            return unsafe { x86::lines(self.1)[line].load_avx() };
        }
        A::load_line(self.1, line)
    }

    #[inline(always)]
    fn set(&mut self, line: usize, values: Lanes) {
        #[cfg(target_arch = "x86_64")]
        if self.0.level().as_avx2().is_some() {
            // SAFETY: the token proves that the CPU has AVX.
            return unsafe { x86::lines(self.1)[line].store(must_cast(values)) };
        }
        A::store_line(self.1, line, values);
    }
}

impl Kernels {
    /// `into = cells`
    #[inline]
    pub fn load_shared(self, cells: &[AtomicFloat], into: &mut [f32]) {
        vectorized!(self, |simd| {
            for (line, into) in vectors_mut(into).iter_mut().enumerate() {
                *into = SharedLines(simd, cells).get(line);
            }
        })
    }

    /// `cells = from`
    #[inline]
    pub fn store_shared(self, cells: &[AtomicFloat], from: &[f32]) {
        vectorized!(self, |simd| {
            for (line, from) in vectors(from).iter().enumerate() {
                SharedLines(simd, cells).set(line, *from);
            }
        })
    }

    /// `cells -= scale * steps`, by a load and then a store, which can overwrite another thread's write.
    #[inline]
    pub fn subtract_shared(self, cells: &[AtomicFloat], steps: &[f32]) {
        vectorized!(self, |simd| {
            let mut w = SharedLines(simd, cells);
            for (line, steps) in vectors(steps).iter().enumerate() {
                let steps = f32x16::load_array_ref(simd, steps);
                w.set(line, (f32x16::load_array_ref(simd, &w.get(line)) - steps).to_array());
            }
        })
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
mod x86 {
    use std::arch::asm;
    use std::arch::x86_64::*;

    use bytemuck::must_cast;

    use super::Atomic;
    use crate::core::kernel::{AtomicFloat, LANES, Lanes};

    /// Only [`lines`] makes one, so it is aligned.
    #[repr(transparent)]
    pub struct Line([AtomicFloat; LANES]);

    #[inline(always)]
    pub fn lines(cells: &[impl Atomic]) -> &[Line] {
        assert!(
            cells.as_ptr().addr().is_multiple_of(size_of::<Line>()),
            "shared floats are aligned"
        );
        let count = size_of_val(cells) / size_of::<Line>();
        // SAFETY: these lines lie within `cells`, which are atomics that any bits suit. A line is only
        // accessed 16 bytes at a time, so no cell is ever split.
        unsafe { std::slice::from_raw_parts(cells.as_ptr().cast(), count) }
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
        pub fn store(&self, [a, b, c, d]: [__m128; 4]) {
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

        // A wide load stalls on narrower stores that are still in flight. The empty `asm!` in these two
        // keeps the compiler from storing the quarters one by one.
        #[inline]
        #[target_feature(enable = "avx512f")]
        pub fn load_avx512(&self) -> Lanes {
            let [a, b, c, d] = self.load();
            let half = _mm512_insertf32x4::<1>(_mm512_castps128_ps512(a), b);
            let mut whole = _mm512_insertf32x4::<3>(_mm512_insertf32x4::<2>(half, c), d);
            // SAFETY: it has no instruction.
            unsafe { asm!("/* {0} */", inout(zmm_reg) whole, options(pure, nomem, nostack)) };
            // SAFETY: both types are 16 floats.
            unsafe { std::mem::transmute::<__m512, Lanes>(whole) }
        }

        #[inline]
        #[target_feature(enable = "avx")]
        pub fn load_avx(&self) -> Lanes {
            let [a, b, c, d] = self.load();
            let (mut low, mut high) = (_mm256_set_m128(b, a), _mm256_set_m128(d, c));
            // SAFETY: it has no instruction.
            unsafe {
                asm!("/* {0} {1} */", inout(ymm_reg) low, inout(ymm_reg) high, options(pure, nomem, nostack));
            }
            must_cast([low, high])
        }
    }
}
