//! A rule's state, one parameter at a time: on plain memory, or shared between threads.
//!
//! Shared state lies in pairs, each of which is one atomic. Stored apart, one thread's first moment can end up
//! beside another's far smaller second moment, and Adam then takes steps that no order of the updates would give.

use std::array::from_fn;
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::must_cast;

use super::cells::{AtomicFloat, FloatCell};
use super::prefetch::prefetch_at;
use super::primitives::AtomicU64;

/// Two floats that are read and written as one.
#[derive(Default)]
#[repr(transparent)]
pub(crate) struct AtomicPair(AtomicU64);

impl AtomicPair {
    #[inline(always)]
    pub fn get(&self) -> [f32; 2] {
        must_cast(self.0.load(Relaxed))
    }

    #[inline(always)]
    pub fn set(&self, values: [f32; 2]) {
        self.0.store(must_cast(values), Relaxed);
    }

    /// Writes `new` if it still holds `seen`, and otherwise returns what it holds.
    #[inline(always)]
    fn swap(&self, seen: [f32; 2], new: [f32; 2]) -> Result<(), [f32; 2]> {
        let swapped = self.0.compare_exchange(must_cast(seen), must_cast(new), Relaxed, Relaxed);
        swapped.map(drop).map_err(must_cast)
    }
}

/// `N` floats for each parameter.
pub(crate) trait State: Copy {
    fn get<const N: usize>(self, at: usize) -> [f32; N];
    fn set<const N: usize>(self, at: usize, values: [f32; N]);
    fn prefetch<const N: usize>(self, at: usize);
}

/// Planes of `len` floats, one after another.
#[derive(Clone, Copy)]
pub(crate) struct PlainState<'a> {
    pub planes: &'a [Cell<f32>],
    pub len: usize,
}

impl State for PlainState<'_> {
    #[inline(always)]
    fn get<const N: usize>(self, at: usize) -> [f32; N] {
        from_fn(|plane| self.planes[plane * self.len + at].get())
    }

    #[inline(always)]
    fn set<const N: usize>(self, at: usize, values: [f32; N]) {
        (0..N).for_each(|plane| self.planes[plane * self.len + at].set(values[plane]));
    }

    #[inline(always)]
    fn prefetch<const N: usize>(self, at: usize) {
        (0..N).for_each(|plane| prefetch_at(self.planes, plane * self.len + at));
    }
}

/// Planes of `len` pairs, and a plane of single floats if the rule keeps an odd number.
#[derive(Clone, Copy)]
pub(crate) struct SharedState<'a> {
    pub pairs: &'a [AtomicPair],
    pub odd: &'a [AtomicFloat],
    pub len: usize,
}

impl State for SharedState<'_> {
    #[inline(always)]
    fn get<const N: usize>(self, at: usize) -> [f32; N] {
        let mut values = [0.0; N];
        let (pairs, odd) = values.as_chunks_mut();
        for (plane, pair) in pairs.iter_mut().enumerate() {
            *pair = self.pairs[plane * self.len + at].get();
        }
        odd.iter_mut().for_each(|value| *value = self.odd[at].get());
        values
    }

    #[inline(always)]
    fn set<const N: usize>(self, at: usize, values: [f32; N]) {
        let (pairs, odd) = values.as_chunks();
        for (plane, pair) in pairs.iter().enumerate() {
            self.pairs[plane * self.len + at].set(*pair);
        }
        odd.iter().for_each(|value| self.odd[at].set(*value));
    }

    #[inline(always)]
    fn prefetch<const N: usize>(self, at: usize) {
        (0..N / 2).for_each(|plane| prefetch_at(self.pairs, plane * self.len + at));
        (0..N % 2).for_each(|_| prefetch_at(self.odd, at));
    }
}

impl SharedState<'_> {
    /// Lets `update` change a parameter's floats, without overwriting another thread's write to any.
    ///
    /// If a swap fails, `update` runs again with the newer values. The pairs before it are already
    /// written, and are not written twice.
    #[inline(always)]
    pub fn update_exactly<const N: usize>(
        self,
        at: usize,
        retries: &mut u64,
        update: impl Fn(&mut [f32; N]) -> f32,
    ) -> f32 {
        let mut seen: [f32; N] = self.get(at);
        let mut new = seen;
        let mut result = update(&mut new);
        for plane in 0..N.div_ceil(2) {
            while !self.swap(plane, at, &mut seen[2 * plane..], &new[2 * plane..]) {
                new = seen;
                result = update(&mut new);
                *retries += 1;
            }
        }
        result
    }

    /// Swaps the first two of the floats, or the only one. If it fails, `seen` has the newer values.
    #[inline(always)]
    fn swap(self, plane: usize, at: usize, seen: &mut [f32], new: &[f32]) -> bool {
        match (seen.first_chunk_mut(), new.first_chunk()) {
            (Some(seen), Some(new)) => {
                self.pairs[plane * self.len + at].swap(*seen, *new).map_err(|newer| *seen = newer)
            }
            _ => self.odd[at].swap(seen[0], new[0]).map_err(|newer| seen[0] = newer),
        }
        .is_ok()
    }
}
