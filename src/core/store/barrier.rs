//! A barrier for all the workers.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crossbeam::utils::CachePadded;

use super::{Abandoned, Waiting};
use crate::core::kernel::primitives::AtomicUsize;

pub(crate) struct Barrier {
    workers: usize,
    /// Workers at the present meeting. The last one resets it, before it ends the meeting.
    arrived: CachePadded<AtomicUsize>,
    /// Meetings ended. It cannot advance again until every worker has seen it advance.
    ended: CachePadded<AtomicUsize>,
}

impl Barrier {
    pub fn new(workers: usize) -> Self {
        Self { workers, arrived: CachePadded::default(), ended: CachePadded::default() }
    }

    /// Waits for all the workers. The last to arrive runs `leader_task` before any leaves.
    ///
    /// `leader_task` sees all that the workers did before, and they see all that it did. If the clock
    /// is not running when they leave, `idly` frees their cores for it.
    pub fn meet(
        &self,
        waiting: &Waiting,
        idly: bool,
        leader_task: impl FnOnce(),
    ) -> Result<(), Abandoned> {
        let meeting = self.ended.load(Relaxed);
        if self.arrived.fetch_add(1, AcqRel) + 1 == self.workers {
            leader_task();
            self.arrived.store(0, Relaxed);
            self.ended.store(meeting.wrapping_add(1), Release);
            waiting.wake_all();
            return Ok(());
        }
        let has_ended = || self.ended.load(Acquire) != meeting;
        if idly { waiting.idly_until(has_ended) } else { waiting.until(has_ended) }
    }
}
