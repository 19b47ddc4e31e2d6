//! Ctrl-C. The signal belongs to the process, whose handler passes it on.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Exit;

/// `timeout` signals a process and then its group. That is one request, not an impatient second.
const ECHO: Duration = Duration::from_millis(500);

static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
static IS_REQUESTED: AtomicBool = AtomicBool::new(false);
static FIRST_REQUEST: Mutex<Option<Instant>> = Mutex::new(None);

/// Asks the command in [`run`](super::run) to stop. Call it from the thread that handles Ctrl-C.
///
/// It returns None if the command will soon stop by itself, and keep its results. Otherwise there is
/// nothing to keep, or the user has asked twice, and the caller should end the process with this code.
pub fn interrupt() -> Option<u8> {
    IS_REQUESTED.store(true, Relaxed);
    let is_second = FIRST_REQUEST.lock().get_or_insert_with(Instant::now).elapsed() > ECHO;
    (is_second || !IS_DEFERRED.load(Relaxed)).then(|| {
        crate::support::files::discard_drafts();
        Exit::Interrupted as u8
    })
}

/// Forgets an earlier command of this process.
pub fn reset() {
    IS_DEFERRED.store(false, Relaxed);
    IS_REQUESTED.store(false, Relaxed);
    *FIRST_REQUEST.lock() = None;
}

/// There is now a result to lose: the first Ctrl-C only asks the work to stop.
pub fn defer() {
    IS_DEFERRED.store(true, Relaxed);
}

pub fn is_requested() -> bool {
    IS_REQUESTED.load(Relaxed)
}
