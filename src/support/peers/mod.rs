//! The other processes of an MPI job. Until [`Ranks::join`] is called there are none.

#[cfg(any(feature = "mpi", test))]
mod launcher;
#[cfg(feature = "mpi")]
mod link;
mod packet;

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

pub(crate) use packet::{Packet, Unpacker};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::support::error::{Error, Result};

/// What sgdlab needs of MPI. Collective calls must be made by every rank, in the same order.
pub(crate) trait Link: Send + Sync {
    fn rank(&self) -> usize;
    fn size(&self) -> usize;
    fn host(&self) -> String;
    fn barrier(&self);
    /// Collective. Every rank gets the very same bits.
    fn total(&self, values: &mut [f64]);
    /// Collective. Ranks may get sums that differ by rounding.
    fn all_reduce(&self, own: &[f32], sum: &mut [f32]);
    /// Collective. Leaves every rank's words in `all`, one after another, and their lengths in `lens`.
    fn all_gather(&self, own: &[u32], all: &mut Vec<u32>, lens: &mut Vec<i32>);
    fn send(&self, to: usize, words: &[u32]);
    /// The next message from `from`, or from anyone. Returns its sender.
    fn receive(&self, from: Option<usize>, words: &mut Vec<u32>) -> usize;
    /// Sends `own` to each rank of `to`, and leaves the words of each of `from` in `all`, in turn.
    fn swap(&self, own: &[u32], to: &[usize], from: &[usize], all: &mut Vec<u32>);
    fn has_message(&self, from: usize) -> bool;
    fn finalize(&self);
    fn abort(&self, code: u8) -> !;
}

static LINK: OnceLock<Result<Box<dyn Link>, String>> = OnceLock::new();

/// This process's place in an MPI job.
///
/// Every rank makes the same calls to load and train. Only the leader's result is complete.
#[derive(Clone, Copy)]
pub struct Ranks(pub(crate) &'static dyn Link);

impl Ranks {
    /// Initializes MPI, unless sgdlab already has. It needs the cargo feature `mpi`.
    pub fn join() -> Result<Self> {
        #[cfg(feature = "mpi")]
        let open = link::open;
        #[cfg(not(feature = "mpi"))]
        let open = || {
            Err("--engine mpi is not in this build: install an MPI library and libclang, then build \
                 sgdlab with --features mpi".to_owned())
        };
        LINK.get_or_init(open).as_deref().map(Self).map_err(Error::usage)
    }

    /// Whether this is rank 0, which alone should print and write.
    pub fn is_leader(self) -> bool {
        self.0.rank() == 0
    }

    /// Every rank must call it. If any has failed, all get the error of the first that has.
    pub fn agree<T>(self, own: Result<T>) -> Result<T> {
        let failures = self.gather(
            &own.as_ref().err().map(|error| (matches!(error, Error::Usage(_)), error.to_string())),
        );
        // A caller may go on after a failure, and then fail alone.
        FAILED_TOGETHER.store(failures.iter().any(Option::is_some), Relaxed);
        let Some(rank) = failures.iter().position(Option::is_some) else { return own };
        let place = if failures.iter().all(|failure| *failure == failures[0]) {
            String::new()
        } else {
            format!("rank {rank}: ")
        };
        Err(match &failures[rank] {
            Some((true, cause)) => Error::Usage(place + cause),
            other => Error::Data(place + other.as_ref().map_or("", |(_, cause)| cause)),
        })
    }

    /// Whether all the ranks have been given one error.
    ///
    /// After any other error the rest may be waiting, so call [`abort`](Self::abort).
    pub fn failed_together(self) -> bool {
        FAILED_TOGETHER.load(Relaxed)
    }

    /// Finalizes MPI. Every rank must call it, last of all.
    pub fn leave(self) {
        self.0.finalize();
    }

    /// Ends every process of the job, this one included, with `code` as the exit status.
    pub fn abort(self, code: u8) -> ! {
        self.0.abort(code)
    }

    /// Every rank's value, in order. For what happens off the clock.
    pub(crate) fn gather<T: Serialize + DeserializeOwned>(self, own: &T) -> Vec<T> {
        let mut text = serde_json::to_vec(&(own,)).expect("plain data serializes");
        text.resize(text.len().next_multiple_of(size_of::<u32>()), b' ');
        let (mut all, mut lens) = (Vec::new(), Vec::new());
        self.0.all_gather(
            &text.as_chunks().0.iter().map(|word| u32::from_ne_bytes(*word)).collect::<Vec<_>>(),
            &mut all,
            &mut lens,
        );
        let values =
            serde_json::Deserializer::from_slice(bytemuck::cast_slice(&all)).into_iter::<(T,)>();
        values.map(|value| value.expect("every rank runs the same version").0).collect()
    }

    /// Fails, on every rank, unless all have the same `what`.
    pub(crate) fn check_same(self, what: &str, own: &str) -> Result<()> {
        let all = self.gather(&own.to_owned());
        self.agree(match all.iter().position(|other| *other != all[0]) {
            Some(rank) => Err(Error::Data(format!(
                "the ranks disagree on {what}: rank 0 has {}, and rank {rank} has {}",
                all[0], all[rank]
            ))),
            None => Ok(()),
        })
    }
}

/// Whether the latest call of [`Ranks::agree`] failed.
static FAILED_TOGETHER: AtomicBool = AtomicBool::new(false);

/// As [`Ranks::agree`], if there are ranks.
pub(crate) fn agree<T>(ranks: Option<Ranks>, own: Result<T>) -> Result<T> {
    match ranks {
        Some(ranks) => ranks.agree(own),
        None => own,
    }
}
