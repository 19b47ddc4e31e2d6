//! Plain SGD, and local SGD.

use super::{Method, Needs};
use crate::core::step::{Job, ServerHalf, WorkerHalf};
use crate::support::error::Result;

/// The default method, and both of its halves.
///
/// A worker sends its batch's gradient, and the server gives that to `--rule`. With `--local-steps`,
/// a worker runs the rule on a private copy and sends the difference, which goes to `--outer-rule`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Plain;

impl Method for Plain {
    fn needs(&self) -> Needs {
        Needs::new().local_steps().sparse()
    }
}

impl WorkerHalf for Plain {
    fn work(&mut self, job: &mut Job<'_>) -> Result<()> {
        if job.sends_difference() { job.send_local_steps() } else { job.send_gradient() }
    }
}

impl ServerHalf for Plain {}
