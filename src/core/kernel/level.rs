//! Which vector instructions to use.

use fearless_simd::{Fallback, Level};
use strum::VariantArray;

use crate::support::choice::words;
use crate::support::error::{Result, refuse};

words! {
    /// The instructions that the inner loops use. Results may differ between levels by rounding.
    VectorLevel, "vector level" {
        /// The widest that this CPU has.
        Auto,
        /// AVX-512, as on Ice Lake, Zen 4 and later.
        Avx512,
        /// AVX2 with FMA.
        Avx2,
        /// NEON, on 64-bit ARM.
        Neon,
        /// Plain Rust, for any CPU.
        Portable,
    }
}

impl VectorLevel {
    /// The levels that this CPU has, widest first.
    pub fn available() -> Vec<Self> {
        let usable = |level: &Self| *level != Self::Auto && Kernels::at(*level).is_some();
        Self::VARIANTS.iter().copied().filter(usable).collect()
    }
}

/// A vector level, with the proof that this CPU has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Kernels {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    Portable(Fallback),
}

impl Kernels {
    pub fn best() -> Self {
        let widest_first = [VectorLevel::Avx512, VectorLevel::Avx2, VectorLevel::Neon];
        widest_first.into_iter().find_map(Self::at).unwrap_or(Self::Portable(Fallback::new()))
    }

    pub fn new(level: VectorLevel) -> Result<Self> {
        let Some(kernels) = Self::at(level) else {
            let available: Vec<_> =
                VectorLevel::available().iter().map(ToString::to_string).collect();
            refuse!("--vector-level: this CPU has no {level}, only {}", available.join(", "));
        };
        Ok(kernels)
    }

    fn at(level: VectorLevel) -> Option<Self> {
        match level {
            VectorLevel::Auto => Some(Self::best()),
            #[cfg(target_arch = "x86_64")]
            VectorLevel::Avx512 => Level::new().as_avx512().map(Self::Avx512),
            #[cfg(target_arch = "x86_64")]
            VectorLevel::Avx2 => Level::new().as_avx2().map(Self::Avx2),
            #[cfg(target_arch = "aarch64")]
            VectorLevel::Neon => Level::new().as_neon().map(Self::Neon),
            VectorLevel::Portable => Some(Self::Portable(Fallback::new())),
            _ => None,
        }
    }

    pub fn level(self) -> VectorLevel {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512(_) => VectorLevel::Avx512,
            #[cfg(target_arch = "x86_64")]
            Self::Avx2(_) => VectorLevel::Avx2,
            #[cfg(target_arch = "aarch64")]
            Self::Neon(_) => VectorLevel::Neon,
            Self::Portable(_) => VectorLevel::Portable,
        }
    }
}

/// Compiles `$body` once for each level, and runs the one that `$kernels` names.
///
/// Only what is inlined into the body gets that level's instructions: mark it `#[inline(always)]`.
macro_rules! vectorized {
    ($kernels:expr, |$simd:pat_param| $body:expr) => {
        match $kernels {
            #[cfg(target_arch = "x86_64")]
            $crate::core::kernel::Kernels::Avx512(token) => vectorized!(@with token, $simd, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::core::kernel::Kernels::Avx2(token) => vectorized!(@with token, $simd, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::core::kernel::Kernels::Neon(token) => vectorized!(@with token, $simd, $body),
            $crate::core::kernel::Kernels::Portable(token) => vectorized!(@with token, $simd, $body),
        }
    };
    (@with $token:ident, $simd:pat_param, $body:expr) => {
        fearless_simd::Simd::vectorize($token, #[inline(always)] || {
            let $simd = $token;
            $body
        })
    };
}
pub(crate) use vectorized;
