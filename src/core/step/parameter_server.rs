//! Delivering an arrival: the strategy's state machine, joined to the method's server.
//!
//! The simulator, a replay, threads and MPI all drive this, so the same order gives the same bits.

use super::{Aggregator, Message, Sender, Task, Worker};
use crate::core::kernel::Drawn;
use crate::core::metrics::{EventKind, Events, WorkerLog, WorkerStats};
use crate::core::strategy::{Coordinator, Fate, Policy};
use crate::support::error::{Error, Result};

pub(crate) struct ParameterServer<'a> {
    pub aggregator: Aggregator<'a>,
    pub coordinator: Coordinator,
    pub stats: WorkerStats,
    pub events: Option<Events>,
    /// The arrivals that will make the next update.
    held: Vec<Sender>,
    /// Under a barrier, each worker's message waits here, to be summed in worker order. A line search
    /// needs its rows too.
    parked: Vec<(Message, Vec<u32>)>,
    /// For each worker, whether its last job was dropped or cancelled.
    discarded: Vec<bool>,
    /// Set whenever a job is dropped or cancelled.
    pub has_lost_job: bool,
    /// Outside rounds, the weight of each worker's messages.
    weights: Vec<f32>,
    /// The rows of each worker's job.
    job_rows: Vec<usize>,
    /// The evaluations that the latest line search made.
    pub searches: usize,
}

impl<'a> ParameterServer<'a> {
    pub fn new(
        aggregator: Aggregator<'a>,
        policy: Policy,
        job_rows: Vec<usize>,
        records: bool,
    ) -> Result<Self> {
        let task = aggregator.server.task;
        let Task { shape, workers, seed, .. } = *task;
        let mut server = Self {
            aggregator,
            coordinator: Coordinator::new(policy, workers, seed),
            stats: WorkerStats::of(vec![WorkerLog::default(); workers]),
            events: records.then(Events::default),
            held: Vec::new(),
            parked: vec![
                (Message::new(shape), Vec::new());
                if policy.barrier { workers } else { 0 }
            ],
            discarded: vec![false; workers],
            has_lost_job: false,
            weights: (0..workers).map(|at| task.weight_in_buffer(at, policy.quorum)).collect(),
            job_rows,
            searches: 0,
        };
        server.obey_requests()?;
        Ok(server)
    }

    /// A ready worker is about to read the parameters. Returns whether its last job was discarded.
    #[inline]
    pub fn start(&mut self, worker: usize) -> bool {
        self.coordinator.start(worker);
        self.stats.workers[worker].start_job(worker, self.discarded.len());
        self.record(EventKind::Start, worker);
        std::mem::take(&mut self.discarded[worker])
    }

    /// Takes a running worker's message, and makes any update that is due. Returns whether that ended
    /// a round. The coordinator then says which workers may start, and which jobs are cancelled.
    #[inline(always)]
    pub fn deliver(&mut self, number: usize, worker: &mut Worker) -> Result<bool> {
        let barrier = self.coordinator.policy.barrier;
        let (proposed, staleness) = self.coordinator.propose(number);
        self.record(EventKind::Arrival, number);
        let weight = self.weights[number];
        let sender =
            Sender { worker: number, rows: worker.job_rows(), staleness, weight, proposed };
        self.aggregator.take_model(number, &mut worker.message);
        let fate = match barrier {
            true if proposed == Fate::Drop => {
                self.aggregator.discard(sender, &worker.message);
                proposed
            }
            true => self.park(sender, worker),
            false => self.aggregator.receive(sender, &mut worker.message)?,
        };
        self.coordinator.settle(number, fate);
        if fate != Fate::Drop {
            self.stats.workers[number].accept_job(staleness);
        }
        match fate {
            // A job that was skipped has lost nothing.
            Fate::Drop if proposed != Fate::Drop && worker.message.vectors().is_empty() => {}
            Fate::Drop => self.count_drop(number),
            Fate::Hold => self.held.push(sender),
            Fate::Apply if barrier => {
                self.held.push(sender);
                self.end_round()?;
            }
            Fate::Apply => {
                self.held
                    .drain(..)
                    .for_each(|held| self.stats.applied(held.worker, held.staleness));
                self.stats.applied(number, staleness);
            }
        }
        self.obey_requests()?;
        Ok(barrier && fate == Fate::Apply)
    }

    /// Follows an event of the clock's, which `change` tells the coordinator of. Returns whether it ended a round.
    pub fn follow(&mut self, change: impl FnOnce(&mut Coordinator)) -> Result<bool> {
        change(&mut self.coordinator);
        let ends_round = self.coordinator.close_round();
        if ends_round {
            self.end_round()?;
        }
        self.obey_requests().map(|()| ends_round)
    }

    fn park(&mut self, sender: Sender, worker: &mut Worker) -> Fate {
        let (message, rows) = &mut self.parked[sender.worker];
        std::mem::swap(message, &mut worker.message);
        if self.aggregator.searches() {
            worker.rows.drawn().rows.clone_into(rows);
        }
        sender.proposed
    }

    #[inline(never)]
    fn end_round(&mut self) -> Result<()> {
        let (task, mut round) = (self.aggregator.server.task, std::mem::take(&mut self.held));
        round.sort_unstable_by_key(|held| held.worker);
        let weights = || task.weights_in_round(round.iter().map(|held| held.worker));
        for (held, weight) in round.iter().zip(weights()) {
            let sender = Sender { weight, proposed: Fate::Hold, ..*held };
            match self.aggregator.add_to_round(sender, &self.parked[held.worker].0)? {
                true => self.stats.applied(held.worker, held.staleness),
                false => self.count_drop(held.worker),
            }
            if self.coordinator.policy.sample.is_some() {
                // It may be long before this worker is drawn again.
                self.parked[held.worker].0 = Message::new(task.shape);
            }
        }
        self.searches = 0;
        self.aggregator.end_round(round.iter().map(|held| held.rows).sum(), |w| {
            self.searches += 1;
            let loss = |((_, rows), weight): (&(_, Vec<u32>), f32)| {
                task.weighted_loss(Drawn::alone(rows), weight, w)
            };
            Ok(self.parked.iter().zip(weights()).map(loss).sum())
        })?;
        round.clear();
        self.held = round;
        Ok(())
    }

    /// `worker`'s message in the latest round.
    pub fn message_in_round(&self, worker: usize) -> &Message {
        &self.parked[worker].0
    }

    fn count_drop(&mut self, worker: usize) {
        self.stats.workers[worker].dropped += 1;
        (self.discarded[worker], self.has_lost_job) = (true, true);
    }

    /// Restarts and cancels the workers that the method has named, and counts every cancelled job.
    #[inline(always)]
    fn obey_requests(&mut self) -> Result<()> {
        let server = &mut self.aggregator.server;
        if !server.requests.is_empty() {
            self.coordinator.obey(server.requests.drain(..));
        }
        if self.coordinator.is_deadlocked() {
            return Err(self.aggregator.server.task.deadlock());
        }
        for at in 0..self.coordinator.cancelled.len() {
            let worker = self.coordinator.cancelled[at] as usize;
            self.aggregator.server.extra_samples += self.job_rows[worker] as i64;
            let log = &mut self.stats.workers[worker];
            *if self.coordinator.is_absent(worker) { &mut log.lost } else { &mut log.cancelled } +=
                1;
            (self.discarded[worker], self.has_lost_job) = (true, true);
            self.record(EventKind::Cancellation, worker);
        }
        Ok(())
    }

    #[inline]
    fn record(&mut self, kind: EventKind, worker: usize) {
        if let Some(events) = &mut self.events {
            events.push(kind, worker);
        }
    }
}

impl Task<'_> {
    #[cold]
    pub(crate) fn deadlock(&self) -> Error {
        Error::Worker(format!(
            "the run would deadlock: the server has cancelled workers and not restarted them, and no \
             other worker may start a job (--method {})",
            self.protocol.method
        ))
    }
}
