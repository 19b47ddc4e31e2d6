//! What messages cost in the simulator. The model is in `docs/simulator.md`. Times are nanoseconds.

use super::cores::Cores;
use crate::core::cluster::{Bandwidth, Cluster, Graph, Link};
use crate::core::step::{Message, Traffic};

/// How the workers are connected.
pub(super) enum Network<'a> {
    /// Each message queues for the server's link. These are when it is next free, in each direction.
    /// It is as fast as the fastest worker's.
    Server { inbound: f64, outbound: f64, rate: Bandwidth },
    /// A round ends with an all-reduce or an all-gather.
    Ring,
    /// A worker that ends a job swaps vectors with one neighbour.
    Pairs,
    /// A round ends with messages between neighbours. `ready` is when each worker has all of its own.
    Neighbours { graph: Graph, degrees: Vec<usize>, ready: Vec<f64> },
    /// The cores of one machine. Unless they work in rounds, each message queues for a lock.
    SharedMemory { cores: Box<Cores<'a>>, has_rounds: bool },
}

impl Network<'_> {
    pub fn new(cluster: &Cluster, has_rounds: bool, graph: Option<Graph>, workers: usize) -> Self {
        let rates = (0..workers).map(|worker| cluster.link(worker).bandwidth.bits);
        let rate = Bandwidth { bits: rates.reduce(|a, b| Some(a?.max(b?))).flatten() };
        match (has_rounds, graph) {
            (false, None) => Self::Server { inbound: 0.0, outbound: 0.0, rate },
            (true, None) => Self::Ring,
            (false, Some(_)) => Self::Pairs,
            (true, Some(graph)) => {
                let degrees = graph.degrees().unwrap_or_else(|| vec![graph.degree(); workers]);
                Self::Neighbours { graph, degrees, ready: vec![0.0; workers] }
            }
        }
    }

    /// When `worker`, released `now`, has the `bytes` that its job reads.
    #[inline]
    pub fn begin(
        &mut self,
        link: Link,
        worker: usize,
        now: f64,
        bytes: impl FnOnce() -> usize,
    ) -> f64 {
        match self {
            Self::Server { .. } if link.bandwidth.bits.is_none() => now + link.latency.nanos,
            Self::Server { outbound, rate, .. } => {
                let bytes = bytes();
                *outbound = outbound.max(now) + rate.nanos_for(bytes);
                *outbound
                    + link.latency.nanos
                    + (link.bandwidth.nanos_for(bytes) - rate.nanos_for(bytes))
            }
            Self::Ring | Self::Pairs | Self::SharedMemory { .. } => now,
            Self::Neighbours { ready, .. } => ready[worker],
        }
    }

    /// How long a job's message of `bytes` travels, and whether it must then [`queue`](Self::queue).
    #[inline]
    pub fn travel(&self, link: Link, bytes: impl FnOnce() -> usize) -> (f64, bool) {
        match self {
            Self::Server { .. } if link.bandwidth.bits.is_none() => (link.latency.nanos, false),
            Self::Server { rate, .. } => {
                let bytes = bytes();
                (
                    link.latency.nanos + (link.bandwidth.nanos_for(bytes) - rate.nanos_for(bytes)),
                    rate.bits.is_some(),
                )
            }
            Self::Pairs => (link.send(bytes()), false),
            Self::Ring | Self::Neighbours { .. } => (0.0, false),
            Self::SharedMemory { has_rounds, .. } => (0.0, !has_rounds),
        }
    }

    /// When a worker's message that reaches the server's link or lock `now` is wholly through it.
    #[inline]
    pub fn queue(&mut self, now: f64, worker: usize, message: &Message, bytes: usize) -> f64 {
        match self {
            Self::Server { inbound, rate, .. } => {
                *inbound = inbound.max(now) + rate.nanos_for(bytes);
                *inbound
            }
            Self::SharedMemory { cores, .. } => cores.deliver(worker, message, now),
            _ => now,
        }
    }

    /// When every worker has a round's result, if its last job ended `now`. `sent` gives the end of
    /// each worker's job, and its message.
    pub fn end_round<'m>(
        &mut self,
        cluster: &Cluster,
        (round, workers, slowest): (u64, usize, Link),
        now: f64,
        traffic: Traffic,
        sent: impl Fn(usize) -> (f64, &'m Message),
    ) -> f64 {
        if let Self::SharedMemory { cores, .. } = self {
            return now + cores.end_round(now, |worker| sent(worker).1);
        }
        let Self::Neighbours { graph, degrees, ready } = self else {
            return now
                + match traffic {
                    Traffic::AllReduce(bytes) => slowest.all_reduce(bytes, workers),
                    Traffic::AllGather(bytes) => slowest.all_gather(bytes, workers),
                };
        };
        let mut sources = Vec::new();
        for (worker, ready) in ready.iter_mut().enumerate() {
            graph.sources(round, worker, &mut sources);
            let heard = |source: &usize| match sent(*source) {
                (end, _) if *source == worker => end,
                (end, message) => {
                    // Its messages to all its neighbours share its link.
                    end + cluster.link(*source).send(message.bytes() * degrees[*source])
                }
            };
            *ready = sources.iter().map(heard).fold(0.0, f64::max);
        }
        ready.iter().copied().fold(now, f64::max)
    }
}
