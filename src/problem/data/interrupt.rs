//! Giving up on long work that has no partial result.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::support::error::{Error, Result};

const POLL: Duration = Duration::from_millis(10);

/// Says whether to give up. Once it is true, it stays so.
#[derive(Clone, Copy)]
pub(crate) struct Interrupt<'a>(pub &'a (dyn Fn() -> bool + Sync));

impl Interrupt<'_> {
    pub const NEVER: Self = Self(&|| false);

    pub fn is_requested(self) -> bool {
        self.0()
    }

    pub fn check(self) -> Result<()> {
        if self.is_requested() { Err(Error::Interrupted) } else { Ok(()) }
    }

    /// Does `work` on square matrices of this `size`. Such work cannot poll, so if it is long it
    /// gets a thread, which an interrupt leaves to finish alone.
    pub fn abandon<T: Send + 'static>(
        self,
        size: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T> {
        if size < 500 {
            return Ok(work());
        }
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new()
            .spawn(move || drop(sender.send(work())))
            .map_err(|cause| Error::Worker(format!("a thread could not start: {cause}")))?;
        loop {
            match receiver.recv_timeout(POLL) {
                Err(RecvTimeoutError::Timeout) => self.check()?,
                done => return done.map_err(|_| Error::Worker("a solver failed".to_owned())),
            }
        }
    }
}
