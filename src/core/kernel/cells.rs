//! Floats that are changed through a shared reference: plain on one thread, atomic on several.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::primitives::{AtomicU32, AtomicU64};
use super::state::SharedState;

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
        let (mut seen, mut retries) = (self.get(), 0);
        while let Err(newer) = self.swap(seen, seen - amount) {
            (seen, retries) = (newer, retries + 1);
        }
        retries
    }

    /// Writes `new` if it still holds `seen`, and otherwise returns what it holds.
    #[inline(always)]
    pub(super) fn swap(&self, seen: f32, new: f32) -> Result<(), f32> {
        let swapped = self.0.compare_exchange(seen.to_bits(), new.to_bits(), Relaxed, Relaxed);
        swapped.map(drop).map_err(f32::from_bits)
    }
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
        state: SharedState<'a>,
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
