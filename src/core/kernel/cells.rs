//! Floats that are changed through a shared reference: plain on one thread, atomic on several.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::primitives::{AtomicU32, AtomicU64};

pub(crate) trait FloatCell {
    fn get(&self) -> f32;
    fn set(&self, value: f32);
}

impl FloatCell for Cell<f32> {
    #[inline(always)]
    fn get(&self) -> f32 {
        Cell::get(self)
    }

    #[inline(always)]
    fn set(&self, value: f32) {
        Cell::set(self, value);
    }
}

/// Lets plain memory share code with atomics.
#[inline(always)]
pub(crate) fn cells(floats: &mut [f32]) -> &[Cell<f32>] {
    Cell::from_mut(floats).as_slice_of_cells()
}

/// A float that threads may race on. Relaxed is enough: no other memory is published through it.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct AtomicFloat(AtomicU32);

impl FloatCell for AtomicFloat {
    #[inline(always)]
    fn get(&self) -> f32 {
        f32::from_bits(self.0.load(Relaxed))
    }

    #[inline(always)]
    fn set(&self, value: f32) {
        self.0.store(value.to_bits(), Relaxed);
    }
}

impl AtomicFloat {
    /// Subtracts without overwriting another thread's write. Returns how often it had to retry.
    #[inline(always)]
    pub fn subtract_exactly(&self, amount: f32) -> u64 {
        let (mut seen, mut retries) = (self.0.load(Relaxed), 0);
        loop {
            let moved = (f32::from_bits(seen) - amount).to_bits();
            match self.0.compare_exchange(seen, moved, Relaxed, Relaxed) {
                Ok(_) => return retries,
                Err(newer) => (seen, retries) = (newer, retries + 1),
            }
        }
    }
}

/// Lets `update` change several floats, without overwriting another thread's write to any.
///
/// If a swap fails, `update` runs again with that float's newer value. The floats before it are
/// already written, and are not written twice.
#[inline(always)]
pub(crate) fn update_exactly<const N: usize>(
    cells: [&AtomicFloat; N],
    retries: &mut u64,
    update: impl Fn(&mut [f32; N]) -> f32,
) -> f32 {
    let mut seen = cells.map(FloatCell::get);
    let mut new = seen;
    let mut result = update(&mut new);
    for (at, cell) in cells.iter().enumerate() {
        while let Err(newer) =
            cell.0.compare_exchange(seen[at].to_bits(), new[at].to_bits(), Relaxed, Relaxed)
        {
            seen[at] = f32::from_bits(newer);
            new = seen;
            result = update(&mut new);
            *retries += 1;
        }
    }
    result
}

/// A whole store's parameters and state, for a loop that works on them in place.
pub(crate) enum InPlace<'a> {
    Plain {
        w: &'a mut [f32],
        state: &'a mut [f32],
    },
    /// With `retries` to count them, both are written by compare-and-swap. With a `tally` of them, each write of a
    /// parameter is [`tallied`].
    Shared {
        w: &'a [AtomicFloat],
        state: &'a [AtomicFloat],
        commits: &'a AtomicU64,
        retries: Option<&'a mut u64>,
        tally: Option<&'a mut u64>,
    },
}

/// What a write adds to a parameter in a run that counts its races. From zero, 2^24 of them sum exactly.
pub(crate) const TALLY: f32 = 1.0 / (1 << 24) as f32;

/// The step that adds [`TALLY`]. It waits for the real `step`, so that the write comes no sooner than it would.
#[inline(always)]
pub(crate) fn tallied(step: f32) -> f32 {
    0.0 * step - TALLY
}

/// Adds one to a counter that only this thread writes, and so needs no locked instruction.
#[inline(always)]
pub(crate) fn count_commit(commits: &AtomicU64) {
    commits.store(commits.load(Relaxed) + 1, Relaxed);
}
