//! Every strategy as one state machine. It holds no vector, thread, clock or socket.

use std::collections::{BTreeSet, VecDeque};

use crate::support::random::{self, Purpose};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// The arrivals that make one update.
    pub quorum: usize,
    /// Staler arrivals are dropped.
    pub max_staleness: Option<u64>,
    /// A worker may start only while it has finished at most this many more jobs than the slowest.
    pub lead: Option<u64>,
    /// If it is set, the lead is counted in strides of so many jobs, and is no part of the strategy: it
    /// only keeps real workers level. It is lifted if the method idles a worker.
    pub stride: Option<u64>,
    /// Whether senders wait for the update. That cancels the jobs still running, unless `max_staleness` will
    /// drop them.
    pub barrier: bool,
    /// Under a barrier, how many workers are drawn for each round, if not all.
    pub sample: Option<usize>,
}

/// What becomes of an arrival.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fate {
    /// It has no effect. Its rows still count towards the epochs.
    Drop,
    /// It joins the sum for a later update. Under `sync`, that is its own round's.
    Hold,
    /// It and those held make an update now.
    Apply,
}

/// A method's wish to cancel a worker's job, and then to start it again or to keep it idle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Request {
    pub worker: usize,
    pub restarts: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Ready,
    /// With the updates that had been applied when it read.
    Running(u64),
    /// For the strategy to let it start.
    Waiting,
    /// For the method to restart it.
    Idle,
}

pub(crate) struct Coordinator {
    pub policy: Policy,
    states: Vec<State>,
    applied: u64,
    held: usize,
    /// Workers that are ready or running.
    active: usize,
    /// Workers that the method has cancelled and not restarted.
    stopped: BTreeSet<usize>,
    waiting: Vec<u32>,
    /// Under a barrier: all the workers, with those of this round first, in order.
    pool: Vec<u32>,
    seed: u64,
    /// Under a lead bound: each worker's finished jobs, the least of those, and how many workers
    /// are 0, 1, 2... jobs ahead of it.
    finished: Vec<u64>,
    /// The jobs of each worker's unfinished stride.
    in_stride: Vec<u64>,
    slowest: u64,
    ahead_by: VecDeque<usize>,
    /// The workers that the latest arrival made ready, in order. At first, all of them.
    pub released: Vec<u32>,
    /// The workers whose jobs it cancelled.
    pub cancelled: Vec<u32>,
}

impl Coordinator {
    pub fn new(policy: Policy, workers: usize, seed: u64) -> Self {
        let mut coordinator = Self {
            policy,
            pool: (0..if policy.barrier { workers as u32 } else { 0 }).collect(),
            seed,
            states: vec![State::Waiting; workers],
            applied: 0,
            held: 0,
            active: workers,
            stopped: BTreeSet::new(),
            waiting: Vec::new(),
            finished: vec![0; policy.lead.map_or(0, |_| workers)],
            in_stride: vec![0; policy.stride.map_or(0, |_| workers)],
            slowest: 0,
            ahead_by: VecDeque::from([workers]),
            released: (0..workers as u32).collect(),
            cancelled: Vec::new(),
        };
        if policy.sample.is_some() {
            coordinator.draw_round();
            coordinator.released = coordinator.round().to_vec();
        }
        coordinator
            .released
            .iter()
            .for_each(|worker| coordinator.states[*worker as usize] = State::Ready);
        coordinator.active = coordinator.released.len();
        coordinator
    }

    /// Under a barrier, the workers of this round, in order.
    pub fn round(&self) -> &[u32] {
        &self.pool[..self.policy.sample.unwrap_or(self.pool.len())]
    }

    fn draw_round(&mut self) {
        if let Some(sample) = self.policy.sample {
            random::choose(
                &mut random::stream(self.seed, Purpose::Sampling, [self.applied, 0]),
                &mut self.pool,
                sample,
            );
            self.pool[..sample].sort_unstable();
        }
    }

    #[inline]
    pub fn is_ready(&self, worker: usize) -> bool {
        self.states.get(worker) == Some(&State::Ready)
    }

    #[inline]
    pub fn is_running(&self, worker: usize) -> bool {
        matches!(self.states.get(worker), Some(State::Running(_)))
    }

    /// A ready worker reads the parameters.
    #[inline]
    pub fn start(&mut self, worker: usize) {
        debug_assert!(self.is_ready(worker));
        self.states[worker] = State::Running(self.applied);
    }

    /// It takes every worker that the latest arrival did not release to have started.
    pub fn is_any_running(&self) -> bool {
        self.active > self.released.len()
    }

    /// Whether no job will ever arrive again.
    #[inline]
    pub fn is_deadlocked(&self) -> bool {
        self.active == 0
    }

    /// What the strategy would do with a running worker's message, and its staleness.
    #[inline]
    pub fn propose(&self, worker: usize) -> (Fate, u64) {
        let State::Running(read) = self.states[worker] else {
            panic!("worker {worker} has no job")
        };
        let staleness = self.applied - read;
        let fate = if self.policy.max_staleness.is_some_and(|most| staleness > most) {
            Fate::Drop
        } else if self.held + 1 < self.policy.quorum {
            Fate::Hold
        } else {
            Fate::Apply
        };
        (fate, staleness)
    }

    /// A running worker's message has arrived, and met this fate.
    #[inline(always)]
    pub fn settle(&mut self, worker: usize, fate: Fate) {
        match fate {
            Fate::Drop => {}
            Fate::Hold => self.held += 1,
            Fate::Apply => (self.held, self.applied) = (0, self.applied + 1),
        }
        self.states[worker] = State::Waiting;
        self.released.clear();
        self.cancelled.clear();
        match (self.policy.barrier, self.policy.lead) {
            (true, _) if fate == Fate::Apply => self.end_round(),
            (true, _)
                if fate == Fate::Drop && self.round().binary_search(&(worker as u32)).is_ok() =>
            {
                self.released.push(worker as u32)
            }
            (true, _) => {}
            (false, Some(lead)) => self.bound_lead(worker, lead),
            (false, None) => self.released.push(worker as u32),
        }
        for worker in &self.released {
            self.states[*worker as usize] = State::Ready;
        }
        self.active = self.active + self.released.len() - self.cancelled.len() - 1;
        if !self.stopped.is_empty() {
            self.withhold_stopped();
        }
    }

    /// Follows the method's requests, in order, adding to those `released` and `cancelled`.
    pub fn obey(&mut self, requests: impl Iterator<Item = Request>) {
        for Request { worker, restarts } in requests {
            if !restarts && self.policy.stride.take().is_some() {
                self.policy.lead = None;
                self.active += self.waiting.len();
                self.waiting.iter().for_each(|worker| self.states[*worker as usize] = State::Ready);
                self.released.append(&mut self.waiting);
            }
            let is_left_out = self.policy.sample.is_some()
                && self.round().binary_search(&(worker as u32)).is_err();
            match restarts {
                true => self.stopped.remove(&worker),
                false => self.stopped.insert(worker),
            };
            match self.states[worker] {
                State::Waiting => continue,
                _ if is_left_out => continue,
                State::Running(_) => self.cancelled.push(worker as u32),
                State::Idle => self.active += 1,
                // It is still to start, so it has been released already.
                State::Ready if restarts => continue,
                State::Ready => {}
            }
            self.states[worker] = State::Ready;
            self.released.push(worker as u32);
        }
        self.released.sort_unstable();
        self.released.dedup();
        self.withhold_stopped();
    }

    fn withhold_stopped(&mut self) {
        self.released.retain(|worker| {
            let is_stopped = self.stopped.contains(&(*worker as usize));
            if is_stopped {
                self.states[*worker as usize] = State::Idle;
                self.active -= 1;
            }
            !is_stopped
        });
    }

    /// It costs the workers of a round, however many others there are.
    fn end_round(&mut self) {
        let size = self.round().len();
        for worker in &self.pool[..size] {
            let state = &mut self.states[*worker as usize];
            match state {
                State::Running(_) if self.policy.max_staleness.is_none() => {
                    self.cancelled.push(*worker);
                    *state = State::Waiting;
                }
                // It was too slow even to start, and may not be drawn again.
                State::Ready if self.policy.sample.is_some() => {
                    self.active -= 1;
                    *state = State::Waiting;
                }
                _ => {}
            }
        }
        self.draw_round();
        let is_free =
            |worker: &&u32| matches!(self.states[**worker as usize], State::Waiting | State::Idle);
        self.released.extend(self.pool[..size].iter().filter(is_free));
    }

    fn bound_lead(&mut self, worker: usize, lead: u64) {
        if let Some(stride) = self.policy.stride {
            self.in_stride[worker] += 1;
            if self.in_stride[worker] < stride {
                return self.released.push(worker as u32);
            }
            self.in_stride[worker] = 0;
        }
        let was_ahead = (self.finished[worker] - self.slowest) as usize;
        self.finished[worker] += 1;
        self.ahead_by.resize(self.ahead_by.len().max(was_ahead + 2), 0);
        self.ahead_by[was_ahead] -= 1;
        self.ahead_by[was_ahead + 1] += 1;
        if self.ahead_by[0] == 0 {
            // Those waiting were all exactly one job too far ahead.
            self.ahead_by.pop_front();
            self.slowest += 1;
            self.released.append(&mut self.waiting);
        }
        let may_go_on = self.finished[worker] - self.slowest <= lead;
        if may_go_on { &mut self.released } else { &mut self.waiting }.push(worker as u32);
        self.released.sort_unstable();
    }
}
