//! The workers' comings and goings, soonest first. Times are nanoseconds.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::core::cluster::{Cluster, Presence};

#[derive(Default)]
pub(super) struct Absences {
    /// Each worker's, and since when it has been absent.
    workers: Vec<(Presence, Option<f64>)>,
    /// The bits of each worker's next time to come or go.
    changes: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Absences {
    /// Also returns those that are absent at the start.
    pub fn new(cluster: &Cluster, workers: usize, seed: u64) -> (Self, Vec<usize>) {
        let (mut all, mut absent) = (Self::default(), Vec::new());
        for worker in 0..if cluster.has_absences() { workers } else { 0 } {
            let mut presence = cluster.presence(worker, seed);
            let is_absent = presence.joins() != Some(0.0);
            all.plan(worker, if is_absent { presence.joins() } else { presence.goes(0.0) });
            all.workers.push((presence, is_absent.then_some(0.0)));
            absent.extend(is_absent.then_some(worker));
        }
        (all, absent)
    }

    pub fn is_empty(&self) -> bool {
        self.workers.is_empty()
    }

    #[inline]
    pub fn next_time(&self) -> f64 {
        self.changes.peek().map_or(f64::INFINITY, |next| f64::from_bits(next.0.0))
    }

    pub fn next_worker(&self) -> usize {
        self.changes.peek().expect("a change is due").0.1
    }

    /// The worker of that change. The caller must then [`turn`](Self::turn) it, or [`plan`](Self::plan) it anew.
    pub fn pop(&mut self) -> usize {
        self.changes.pop().expect("a change is due").0.1
    }

    pub fn plan(&mut self, worker: usize, time: Option<f64>) {
        self.changes.extend(time.map(|time| Reverse((time.to_bits(), worker))));
    }

    /// The worker comes or goes. If it comes, returns when it went.
    pub fn turn(&mut self, worker: usize, now: f64) -> Option<f64> {
        let (presence, absent_since) = &mut self.workers[worker];
        let went = std::mem::replace(absent_since, absent_since.is_none().then_some(now));
        let next = if went.is_some() { presence.goes(now) } else { presence.returns(now) };
        self.plan(worker, next);
        went
    }

    pub fn absent_since(&self, worker: usize) -> Option<f64> {
        self.workers.get(worker)?.1
    }
}
