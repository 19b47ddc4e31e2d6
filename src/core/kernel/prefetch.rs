//! Asking for memory before it is needed.

const CACHE_LINE: usize = 64;

/// How many rows ahead to fetch from main memory, and from there on into the first-level cache.
pub(crate) const LOOKAHEAD: usize = 32;
const SOON: usize = 4;

/// Row numbers to work on, with the later ones that are worth prefetching meanwhile.
#[derive(Clone, Copy)]
pub(crate) struct Drawn<'a> {
    pub rows: &'a [u32],
    /// `rows`, and whatever is known to follow them.
    queue: &'a [u32],
    lookahead: usize,
    /// The worker that drew them, and how many rows it had drawn before.
    pub origin: (usize, u64),
}

impl<'a> Drawn<'a> {
    /// The first `count` of `queue`. Each is paired with the row `lookahead` places later.
    #[inline]
    pub fn first_of(queue: &'a [u32], count: usize, lookahead: usize) -> Self {
        Self { rows: &queue[..count], queue, lookahead, origin: (0, 0) }
    }

    /// Rows whose successors are unknown, so that only their own later ones can be prefetched.
    #[inline]
    pub fn alone(rows: &'a [u32]) -> Self {
        Self::first_of(rows, rows.len(), LOOKAHEAD / 4)
    }

    #[inline]
    pub fn slice(self, start: usize, len: usize) -> Self {
        let origin = (self.origin.0, self.origin.1 + start as u64);
        Self { origin, ..Self::first_of(&self.queue[start..], len, self.lookahead) }
    }

    #[inline(always)]
    pub fn from(self, origin: (usize, u64)) -> Self {
        Self { origin, ..self }
    }

    /// The row at this place, which may lie beyond `rows`, if it is known.
    #[inline(always)]
    pub fn peek(&self, at: usize) -> Option<u32> {
        self.queue.get(at).copied()
    }

    /// Prefetches what should be on its way during work on `rows[at]`. `memory` finds a row's.
    #[inline(always)]
    pub fn prefetch<'m, T: 'm>(&self, at: usize, memory: impl Fn(u32) -> &'m [T]) {
        if let Some(&row) = self.queue.get(at + self.lookahead) {
            prefetch_far(memory(row));
        }
        if let Some(&row) = self.queue.get(at + SOON) {
            prefetch_near(memory(row));
        }
    }

    /// As [`prefetch`](Self::prefetch), for longer rows that are found through an `index` entry.
    #[inline(always)]
    pub fn prefetch_indirectly<'m, I: 'm, T: 'm>(
        &self,
        at: usize,
        index: impl Fn(u32) -> &'m [I],
        memory: impl Fn(u32) -> &'m [T],
    ) {
        if let Some(&row) = self.queue.get(at + self.lookahead) {
            prefetch_near(index(row));
        }
        if let Some(&row) = self.queue.get(at + 2 * SOON) {
            prefetch_far(memory(row));
        }
        if let Some(&row) = self.queue.get(at + 1) {
            prefetch_near(memory(row));
        }
    }
}

/// Starts fetching `items` into the second-level cache, which can await more lines than the first.
#[inline(always)]
pub(crate) fn prefetch_far<T>(items: &[T]) {
    prefetch::<T, false>(items);
}

/// Starts fetching `items` into the first-level cache.
#[inline(always)]
pub(crate) fn prefetch_near<T>(items: &[T]) {
    prefetch::<T, true>(items);
}

/// Starts fetching one of `items` into the first-level cache, without checking that it is there.
#[inline(always)]
pub(crate) fn prefetch_at<T>(items: &[T], at: usize) {
    prefetch_line::<true>(items.as_ptr().wrapping_add(at).cast());
}

/// The hardware's own prefetcher takes over after the first twenty lines.
#[inline(always)]
fn prefetch<T, const NEAR: bool>(items: &[T]) {
    let skew = items.as_ptr().addr() % CACHE_LINE;
    let (start, end) = (items.as_ptr().cast::<u8>().wrapping_sub(skew), skew + size_of_val(items));
    // Written out, because a loop of one instruction took a quarter longer to deliver the rows.
    macro_rules! lines {
        ($($line:literal)*) => {$(
            if end <= $line * CACHE_LINE {
                return;
            }
            prefetch_line::<NEAR>(start.wrapping_add($line * CACHE_LINE));
        )*};
    }
    prefetch_line::<NEAR>(start);
    lines!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
}

// Stable Rust has no safe prefetch, and shuffled rows take twice as long without one.
#[allow(unsafe_code)]
#[inline(always)]
fn prefetch_line<const NEAR: bool>(address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch cannot fault and changes no memory, and every x86-64 CPU has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match NEAR {
            true => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            false => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch cannot fault, and changes no memory or register.
    unsafe {
        use std::arch::asm;
        match NEAR {
            true => asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly)),
            false => asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly)),
        }
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}
