//! What the lock-free code is built from. `tests/loom.rs` compiles that code over loom's instead.

pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};

/// The standard cell, with accesses that have a visible end.
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline(always)]
    pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    #[inline(always)]
    pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
