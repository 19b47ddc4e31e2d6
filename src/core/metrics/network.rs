//! What an MPI run saw of its cluster.

use serde::{Deserialize, Serialize};

/// The traffic and times of an MPI run. Seconds are a worker's, on average.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Network {
    /// Processes.
    pub ranks: usize,
    /// The bytes that all of them gave MPI to send, on the clock.
    pub bytes_sent: u64,
    /// Seconds in jobs, injected pauses included.
    pub computing: f64,
    /// Seconds outside jobs that the measured latency and bandwidth account for.
    pub communicating: f64,
    /// The rest of the seconds outside jobs.
    pub waiting: f64,
    /// The simulator's `--compute` that is nearest to the batches' times.
    pub compute: String,
    /// Its `--latency`, as measured between the first rank and the last.
    pub latency: String,
    /// Its `--bandwidth`, likewise.
    pub bandwidth: String,
}

impl Network {
    /// The flags that simulate this cluster, with any number of workers.
    pub fn simulator_flags(&self) -> String {
        format!(
            "--engine sim --compute {} --latency {} --bandwidth {}",
            self.compute, self.latency, self.bandwidth
        )
    }
}
