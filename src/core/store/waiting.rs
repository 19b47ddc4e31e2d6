//! Waiting for another thread, without hanging if it fails.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crossbeam::utils::CachePadded;
use parking_lot::{Condvar, Mutex};

/// Another worker failed, so what was waited for may never happen.
#[derive(Debug)]
pub(crate) struct Abandoned;

/// Some microseconds: a round of sync is usually shorter than a system call.
const SPIN_FOR: Duration = Duration::from_micros(15);
/// A nap can overshoot by 100 us, which must be small beside the wait that it ends.
const YIELD_FOR: Duration = Duration::from_millis(5);
const NAP: Duration = Duration::from_micros(50);

thread_local! {
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// The seconds that this thread has waited since the last call.
pub(crate) fn take_waited() -> f64 {
    WAITED.take().as_secs_f64()
}

pub(crate) struct Waiting {
    abandoned: CachePadded<AtomicBool>,
    /// With more threads than cores, polling keeps the awaited thread from running, so they block.
    is_oversubscribed: bool,
    lock: Mutex<()>,
    wakeup: Condvar,
}

impl Waiting {
    pub fn new(is_oversubscribed: bool) -> Self {
        let (abandoned, lock, wakeup) = Default::default();
        Self { abandoned, is_oversubscribed, lock, wakeup }
    }

    /// If so, a wait ends only at a call of [`wake_all`](Self::wake_all).
    #[inline]
    pub fn blocks(&self) -> bool {
        self.is_oversubscribed
    }

    /// Call it after changing what other threads wait for.
    #[inline]
    pub fn wake_all(&self) {
        if self.blocks() {
            let _held = self.lock.lock();
            self.wakeup.notify_all();
        }
    }

    /// Ends every wait, now and later.
    pub fn abandon(&self) {
        self.abandoned.store(true, Relaxed);
        self.wake_all();
    }

    pub fn is_abandoned(&self) -> bool {
        self.abandoned.load(Relaxed)
    }

    /// Waits on the clock, reacting as fast as it can.
    #[inline]
    pub fn until(&self, ready: impl Fn() -> bool) -> Result<(), Abandoned> {
        self.wait(YIELD_FOR, ready)
    }

    /// Waits off the clock, soon leaving the core to whoever has work.
    pub fn idly_until(&self, ready: impl Fn() -> bool) -> Result<(), Abandoned> {
        self.wait(2 * NAP, ready)
    }

    /// It reads the clock only while it has nothing else to do, so timing a wait does not lengthen it.
    #[inline]
    fn wait(&self, yield_for: Duration, ready: impl Fn() -> bool) -> Result<(), Abandoned> {
        if ready() {
            return Ok(());
        }
        let (start, mut waited) = (Instant::now(), Duration::ZERO);
        while !ready() {
            if waited < SPIN_FOR && !self.blocks() {
                std::hint::spin_loop();
            } else if self.is_abandoned() {
                return Err(Abandoned);
            } else if self.blocks() {
                self.wakeup
                    .wait_while(&mut self.lock.lock(), |()| !ready() && !self.is_abandoned());
            } else if waited < yield_for {
                std::thread::yield_now();
            } else {
                std::thread::sleep((waited / 16).clamp(NAP, 20 * NAP));
            }
            waited = start.elapsed();
        }
        WAITED.set(WAITED.get() + waited);
        Ok(())
    }
}
