//! An all-gather between threads: in each round every worker posts a value, and reads them all.

// A lock on each slot doubles the cache lines that must cross between cores, one after another, in
// a round. That cost sync at batch 32 a tenth of its speed.
#![allow(unsafe_code)]

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam::utils::CachePadded;

use super::{Abandoned, Barrier, Waiting};
use crate::core::kernel::primitives::{AtomicU64, UnsafeCell};

/// One worker's end of the exchange. There is exactly one for each worker.
pub(crate) struct Exchange<T> {
    /// Two for each worker, used in turn.
    slots: Arc<[[Slot<T>; 2]]>,
    /// Threads that block meet here, so that each is woken once in a round and not at every post.
    all_posted: Arc<Barrier>,
    worker: usize,
    /// The rounds that this worker has completed. None once one has failed part of the way.
    rounds: Option<u64>,
}

struct Slot<T> {
    /// One more than the round that `value` belongs to.
    posted: CachePadded<AtomicU64>,
    value: CachePadded<UnsafeCell<T>>,
}

// SAFETY: `all_gather` is the only access to `value`. It shares `&T` between threads, and gives
// `&mut T` to one thread while no other has a reference.
unsafe impl<T: Send + Sync> Sync for Slot<T> {}

impl<T> Exchange<T> {
    pub fn among(workers: usize, blank: impl Fn() -> T) -> Vec<Self> {
        let slot =
            || Slot { posted: AtomicU64::new(0).into(), value: UnsafeCell::new(blank()).into() };
        let slots: Arc<[_]> = (0..workers).map(|_| [slot(), slot()]).collect();
        let all_posted = Arc::new(Barrier::new(workers));
        let end = |worker| Self {
            slots: slots.clone(),
            all_posted: all_posted.clone(),
            worker,
            rounds: Some(0),
        };
        (0..workers).map(end).collect()
    }

    /// Posts this worker's value by `write`, then calls `read` with each worker's, in their order.
    ///
    /// `meanwhile` runs between the two, while the values cross between cores.
    #[inline]
    pub fn all_gather(
        &mut self,
        waiting: &Waiting,
        write: impl FnOnce(&mut T),
        meanwhile: impl FnOnce(),
        mut read: impl FnMut(usize, &T),
    ) -> Result<(), Abandoned> {
        let round = self.rounds.take().ok_or(Abandoned)?;
        let side = (round % 2) as usize;
        let own = &self.slots[self.worker][side];
        // SAFETY: only this worker writes here. The slot was last read in round r - 2. This worker
        // completed round r - 1, so it acquired everyone's post of that round, each of which
        // followed its author's reads of r - 2. Nobody reads it again before the store below.
        own.value.with_mut(|value| write(unsafe { &mut *value }));
        own.posted.store(round + 1, Release);
        meanwhile();
        if waiting.blocks() {
            self.all_posted.meet(waiting, false, || ())?;
        }
        for (author, slots) in self.slots.iter().enumerate() {
            waiting.until(|| slots[side].posted.load(Acquire) > round)?;
            // SAFETY: the author's write preceded the post just acquired. Its next is in round
            // r + 2, which it cannot begin before this worker has posted in r + 1.
            slots[side].value.with(|value| read(author, unsafe { &*value }));
        }
        self.rounds = Some(round + 1);
        Ok(())
    }
}
