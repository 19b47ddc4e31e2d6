//! Every strategy as one state machine. It holds no vector, thread, clock or socket.

mod presence;

use std::collections::{BTreeSet, VecDeque};

use super::lead::Lead;
use crate::support::random::{self, Purpose, Random};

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
    /// Whether a job is cancelled, and started again, as soon as it is staler than `max_staleness`.
    pub cancels: bool,
    /// How many workers are drawn for each round, or with no barrier how many jobs run at once, if not all.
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
    /// For the method to restart it, or to be present again.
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
    /// Empty until a worker leaves.
    is_absent: Vec<bool>,
    absent: usize,
    /// Those that can be drawn: under a barrier all the workers, and otherwise those that wait.
    pool: Vec<u32>,
    /// Under a barrier: the workers of this round in order, how many it is meant to have, and how many of
    /// those it lacks because they are absent.
    round: Vec<u32>,
    size: usize,
    missing: usize,
    is_timed_out: bool,
    /// The rounds that were drawn again because all their workers left.
    redraws: u64,
    seed: u64,
    random: Random,
    lead: Option<Lead>,
    /// If stale jobs are cancelled: the update that each read, and its worker, oldest first.
    started: VecDeque<(u64, u32)>,
    /// The workers that the latest arrival made ready, in order. At first, all of them.
    pub released: Vec<u32>,
    /// The workers whose jobs it cancelled.
    pub cancelled: Vec<u32>,
}

impl Coordinator {
    pub fn new(policy: Policy, workers: usize, seed: u64) -> Self {
        let mut coordinator = Self {
            policy,
            states: vec![State::Waiting; workers],
            applied: 0,
            held: 0,
            active: 0,
            stopped: BTreeSet::new(),
            is_absent: Vec::new(),
            absent: 0,
            pool: (0..if policy.sample.is_some() { workers as u32 } else { 0 }).collect(),
            round: (0..if policy.barrier && policy.sample.is_none() { workers as u32 } else { 0 })
                .collect(),
            size: policy.sample.unwrap_or(workers),
            missing: 0,
            is_timed_out: false,
            redraws: 0,
            seed,
            random: random::stream(seed, Purpose::Sampling, [u64::MAX, 0]),
            lead: policy.lead.map(|bound| Lead::new(bound, policy.stride.unwrap_or(1), workers)),
            started: VecDeque::new(),
            released: Vec::new(),
            cancelled: Vec::new(),
        };
        match (policy.barrier, policy.sample) {
            (true, _) => coordinator.end_round(),
            (false, None) => coordinator.released.extend(0..workers as u32),
            (false, Some(_)) => {}
        }
        coordinator.release();
        coordinator
    }

    /// Under a barrier, the workers of this round, in order.
    pub fn round(&self) -> &[u32] {
        &self.round
    }

    fn is_in_round(&self, worker: usize) -> bool {
        self.round.binary_search(&(worker as u32)).is_ok()
    }

    fn draw_round(&mut self) {
        let Some(sample) = self.policy.sample else { return };
        let random =
            &mut random::stream(self.seed, Purpose::Sampling, [self.applied, self.redraws]);
        self.round.clear();
        if self.absent == 0 {
            random::choose(random, &mut self.pool, sample);
            self.pool[..sample].sort_unstable();
            return self.round.extend(&self.pool[..sample]);
        }
        let wanted = sample.min(self.pool.len() - self.absent);
        for at in 0.. {
            if self.round.len() == wanted {
                break;
            }
            random::choose(random, &mut self.pool[at..], 1);
            self.round.extend(Some(self.pool[at]).filter(|drawn| !self.is_absent[*drawn as usize]));
        }
        self.round.sort_unstable();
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
        if self.policy.cancels {
            self.started.push_back((self.applied, worker as u32));
        }
    }

    /// A running worker read the parameters of so many `updates` ago.
    pub fn backdate(&mut self, worker: usize, updates: u64) {
        self.states[worker] = State::Running(self.applied - updates);
    }

    /// The arrivals that make the next update.
    #[inline]
    fn quorum(&self) -> usize {
        if self.is_timed_out { 1 } else { self.policy.quorum.saturating_sub(self.missing).max(1) }
    }

    /// It takes every worker that the latest arrival did not release to have started.
    pub fn is_any_running(&self) -> bool {
        self.active > self.released.len()
    }

    /// Whether no job will ever arrive again.
    #[inline]
    pub fn is_deadlocked(&self) -> bool {
        self.active == 0 && self.absent == 0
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
        } else if self.held + 1 < self.quorum() {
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
        self.active -= 1;
        self.forget_event();
        match (self.policy.barrier, &mut self.lead) {
            (true, _) if fate == Fate::Apply => self.end_round(),
            (true, _) => self
                .released
                .extend((fate == Fate::Drop && self.is_in_round(worker)).then_some(worker as u32)),
            (false, Some(lead)) => lead.finish(worker, &mut self.released),
            (false, None) => self.free(worker),
        }
        if self.policy.cancels {
            self.cancel_stale_jobs();
        }
        self.release();
    }

    #[inline(always)]
    fn forget_event(&mut self) {
        self.released.clear();
        self.cancelled.clear();
    }

    /// With no barrier or lead, a worker may start again, or be drawn to.
    #[inline(always)]
    fn free(&mut self, worker: usize) {
        self.states[worker] = State::Waiting;
        if self.policy.sample.is_some() { &mut self.pool } else { &mut self.released }
            .push(worker as u32);
    }

    /// Makes those that were `released` ready, if they can be, and draws more where jobs are sampled.
    #[inline(always)]
    fn release(&mut self) {
        for worker in &self.released {
            self.states[*worker as usize] = State::Ready;
        }
        self.active += self.released.len();
        if !self.stopped.is_empty() || self.absent > 0 {
            self.withhold();
        }
        if self.policy.sample.is_some() && !self.policy.barrier {
            self.draw_jobs();
        }
    }

    fn draw_jobs(&mut self) {
        while self.active < self.size && !self.pool.is_empty() {
            let worker =
                self.pool.swap_remove(random::below(&mut self.random, self.pool.len())) as usize;
            let can_start = !self.is_absent(worker) && !self.stopped.contains(&worker);
            self.states[worker] = if can_start { State::Ready } else { State::Idle };
            self.released.extend(can_start.then_some(worker as u32));
            self.active += usize::from(can_start);
        }
        self.released.sort_unstable();
    }

    fn cancel_stale_jobs(&mut self) {
        let oldest = self.applied.saturating_sub(self.policy.max_staleness.unwrap_or(u64::MAX));
        while let Some(&(read, worker)) = self.started.front() {
            if self.states[worker as usize] == State::Running(read) {
                if read >= oldest {
                    break;
                }
                self.states[worker as usize] = State::Waiting;
                self.active -= 1;
                self.cancelled.push(worker);
                self.released.push(worker);
            }
            self.started.pop_front();
        }
        self.released.sort_unstable();
    }

    /// Follows the method's requests, in order, adding to those `released` and `cancelled`.
    pub fn obey(&mut self, requests: impl Iterator<Item = Request>) {
        for Request { worker, restarts } in requests {
            if let Some(Lead { waiting, .. }) =
                self.lead.take_if(|_| !restarts && self.policy.stride.is_some())
            {
                self.active += waiting.len();
                waiting.iter().for_each(|worker| self.states[*worker as usize] = State::Ready);
                self.released.extend(waiting);
            }
            let is_left_out =
                self.is_absent(worker) || (self.policy.barrier && !self.is_in_round(worker));
            match restarts {
                true => self.stopped.remove(&worker),
                false => self.stopped.insert(worker),
            };
            match self.states[worker] {
                State::Waiting => continue,
                _ if is_left_out => continue,
                State::Running(_) => self.cancelled.push(worker as u32),
                State::Idle if self.policy.sample.is_some() && !self.policy.barrier => {
                    self.free(worker);
                    continue;
                }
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
        self.withhold();
        if self.policy.sample.is_some() && !self.policy.barrier {
            self.draw_jobs();
        }
    }

    /// Takes back the release of those that are stopped or absent.
    fn withhold(&mut self) {
        self.released.retain(|worker| {
            let is_absent = self.is_absent.get(*worker as usize) == Some(&true);
            let is_withheld = is_absent || self.stopped.contains(&(*worker as usize));
            if is_withheld {
                self.states[*worker as usize] = State::Idle;
                self.active -= 1;
                self.missing += usize::from(is_absent && self.policy.barrier);
            }
            !is_withheld
        });
    }

    /// It costs the workers of a round, however many others there are.
    fn end_round(&mut self) {
        for worker in &self.round {
            let state = &mut self.states[*worker as usize];
            match state {
                State::Running(_) if self.policy.max_staleness.is_none() => {
                    self.cancelled.push(*worker)
                }
                // It was too slow even to start, and may not be drawn again.
                State::Ready if self.policy.sample.is_some() => {}
                _ => continue,
            }
            *state = State::Waiting;
            self.active -= 1;
        }
        self.draw_round();
        (self.missing, self.is_timed_out) = (self.size - self.round.len(), false);
        let is_free =
            |worker: &&u32| matches!(self.states[**worker as usize], State::Waiting | State::Idle);
        self.released.extend(self.round.iter().filter(is_free));
    }
}
