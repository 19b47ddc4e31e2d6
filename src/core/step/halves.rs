//! The two halves of a method, and the guard around their code.

use std::any::Any;
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Arrival, Job, Server, Task, Update, Vector};
use crate::core::strategy::Fate;
use crate::support::error::{Error, Result, describe_panic};

/// What one worker computes, keeps and sends. Its fields are that worker's own state.
///
/// An error or a panic ends the run. Return [`Error::Usage`] for settings that the method cannot take,
/// and [`Error::Worker`] for anything else.
pub trait WorkerHalf: Any + Send {
    /// Called before the worker's first job, to size its state.
    fn start(&mut self, _job: &Job<'_>) -> Result<()> {
        Ok(())
    }

    /// Does one job, which must send at least one vector, or [skip](Job::skip).
    fn work(&mut self, job: &mut Job<'_>) -> Result<()>;
}

/// What is done with the workers' messages. Each default is what plain SGD does.
///
/// Under `sync`, every worker's thread or rank may run a copy of it. So it must depend only on what
/// it is given: draw random numbers from [`Server::seed`]. An error or a panic ends the run.
pub trait ServerHalf: Any + Send {
    /// Called before any job, to size its state and to set the vectors that workers will read.
    fn start(&mut self, _server: &mut Server<'_>) -> Result<()> {
        Ok(())
    }

    /// Decides what becomes of a message, which it may also change or reweight.
    ///
    /// Under `sync` a round's messages come together at its end, in worker order. Those that are not
    /// dropped then make one update, so `Hold` and `Apply` are alike. Unless weights were set, those of the
    /// rest grow to make up for the dropped.
    fn receive(&mut self, arrival: &mut Arrival<'_>, _server: &mut Server<'_>) -> Result<Fate> {
        Ok(arrival.proposed())
    }

    /// Makes one update from the weighted sum of the messages that were held or applied.
    fn update(&mut self, update: &mut Update<'_>, server: &mut Server<'_>) -> Result<()> {
        match update.vectors_mut() {
            [] => Ok(()),
            sum => server.step(Vector::only(sum)?),
        }
    }

    /// Writes the point that the run measures and saves. The default is the server's first vector.
    fn report(&self, server: &Server<'_>, point: &mut [f32]) -> Result<()> {
        point.copy_from_slice(server.vector(0));
        Ok(())
    }
}

impl Vector {
    /// The one vector that the plain update takes.
    #[inline]
    pub(crate) fn only(vectors: &mut [Self]) -> Result<&mut Self> {
        match vectors {
            [only] => Ok(only),
            _ => Err(misuse(format_args!(
                "a message has {} vectors, but the plain update takes one: give the method its own update",
                vectors.len()
            ))),
        }
    }
}

/// A mistake in a method's own code.
#[cold]
pub(super) fn misuse(what: impl Display) -> Error {
    Error::Worker(what.to_string())
}

impl Task<'_> {
    /// Runs a half's code, and says in any error or panic whose it was: a `worker`'s, or the server's.
    #[inline]
    pub(crate) fn guard<T>(
        &self,
        worker: Option<usize>,
        code: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        match catch_unwind(AssertUnwindSafe(code)) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(Error::Usage(why))) => {
                Err(Error::usage(format!("--method {}: {why}", self.protocol.method)))
            }
            Ok(Err(cause)) => Err(self.failure(worker, "failed", &cause)),
            Err(panic) => Err(self.failure(worker, "panicked", &describe_panic(&*panic))),
        }
    }

    #[cold]
    fn failure(&self, worker: Option<usize>, verb: &str, cause: &dyn Display) -> Error {
        let who = worker.map_or("the server".to_owned(), |number| format!("worker {number}"));
        Error::Worker(format!("{who} {verb}: {cause} (--method {})", self.protocol.method))
    }

    /// Fails unless `what`, of `len` values, has one for each parameter.
    pub(super) fn check_len(&self, what: &str, len: usize) -> Result<()> {
        match self.shape.parameters() {
            parameters if parameters == len => Ok(()),
            parameters => Err(misuse(format_args!(
                "{what} has {len} values, but the model has {parameters} parameters"
            ))),
        }
    }

    /// The place of vector `number` among those that a job reads.
    pub(super) fn vector_at(&self, number: usize) -> usize {
        let count = self.protocol.vectors;
        assert!(number < count, "there is no vector {number} of {count}: see Needs::vectors");
        number
    }
}
