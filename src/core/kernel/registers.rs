//! Tidying the vector registers after another crate's assembly.

use super::Kernels;

impl Kernels {
    /// faer's products return with the upper halves of the vector registers in use. Until those are
    /// cleared, scalar code such as `exp` is slow: softmax on 64 features took nine times as long.
    #[allow(unsafe_code)]
    #[inline]
    pub fn clear_upper_halves() {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx") {
            // SAFETY: this CPU has AVX, and the compiler knows which registers the instruction changes.
            unsafe { std::arch::x86_64::_mm256_zeroupper() }
        }
    }
}
