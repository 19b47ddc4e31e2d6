//! A worker's connection, and what messages cost on it. Times are nanoseconds.

use super::{Bandwidth, Latency};

#[derive(Clone, Copy, Default)]
pub(crate) struct Link {
    pub latency: Latency,
    pub bandwidth: Bandwidth,
}

impl Link {
    /// The worse of the two in each respect.
    pub fn slower(self, other: Self) -> Self {
        let bits = self.bandwidth.bits.into_iter().chain(other.bandwidth.bits).reduce(f64::min);
        Self {
            latency: Latency { nanos: self.latency.nanos.max(other.latency.nanos) },
            bandwidth: Bandwidth { bits },
        }
    }

    #[inline]
    pub fn send(self, bytes: usize) -> f64 {
        self.latency.nanos + self.bandwidth.nanos_for(bytes)
    }

    /// Each worker's message goes whole round a ring.
    pub fn all_gather(self, bytes: usize, workers: usize) -> f64 {
        (workers - 1) as f64 * self.send(bytes)
    }

    /// A ring passes 2 (M - 1) messages in a row, each of an M-th of the data.
    pub fn all_reduce(self, bytes: usize, workers: usize) -> f64 {
        2.0 * (workers - 1) as f64
            * (self.latency.nanos + self.bandwidth.nanos_for(bytes) / workers as f64)
    }
}
