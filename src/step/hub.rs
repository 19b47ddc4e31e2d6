//! A parameter server: the strategy's state machine, joined to the parameters.
//!
//! The simulator, a replay and real threads all drive this, so the same order gives the same bits.

use super::{Server, Sum, Task, Update, Worker};
use crate::kernel::Floats;
use crate::metrics::{EventKind, Events, WorkerLog, WorkerStats};
use crate::strategy::{CompensationKind, Coordinator, Fate, Policy};

pub(crate) struct ParameterServer<'a> {
    task: &'a Task<'a>,
    pub server: Server,
    pub coordinator: Coordinator,
    pub stats: WorkerStats,
    pub events: Option<Events>,
    /// The arrivals that will make the next update.
    held: Vec<Held>,
    held_rows: usize,
    /// Under a barrier, each worker's update waits here, to be summed in worker order.
    parked: Vec<Update>,
    sum: Sum,
    now: Floats,
    /// The size of the latest sum.
    pub summed_bytes: usize,
}

#[derive(Clone, Copy)]
struct Held {
    worker: usize,
    rows: usize,
    staleness: u64,
}

impl<'a> ParameterServer<'a> {
    pub fn new(
        task: &'a Task<'a>,
        server: Server,
        policy: Policy,
        workers: usize,
        records: bool,
    ) -> Self {
        Self {
            task,
            server,
            coordinator: Coordinator::new(policy, workers),
            stats: WorkerStats::of(vec![WorkerLog::default(); workers]),
            events: records.then(Events::default),
            held: Vec::new(),
            held_rows: 0,
            parked: vec![Update::new(task.shape); if policy.barrier { workers } else { 0 }],
            sum: Sum::new(task.shape),
            now: Floats::default(),
            summed_bytes: 0,
        }
    }

    /// The rows that count towards epochs. A round's count together, when it ends.
    #[inline]
    pub fn rows(&self) -> u64 {
        self.server.rows + if self.coordinator.policy.barrier { 0 } else { self.held_rows as u64 }
    }

    /// A ready worker is about to read the parameters.
    #[inline]
    pub fn start(&mut self, worker: usize) {
        self.coordinator.start(worker);
        self.log(EventKind::Start, worker);
    }

    /// Takes a running worker's update, which stands for `rows` rows, and applies it if it is due.
    ///
    /// A round is only gathered: when the fate is `Apply`, call [`end_round`](Self::end_round).
    #[inline]
    pub fn arrive(&mut self, number: usize, worker: &mut Worker, rows: usize) -> Fate {
        let (task, policy) = (self.task, self.coordinator.policy);
        let (fate, staleness) = self.coordinator.arrive(number);
        self.log(EventKind::Arrival, number);
        if fate == Fate::Drop {
            self.stats.workers[number].dropped += 1;
            self.server.rows += rows as u64;
            return fate;
        }
        if let CompensationKind::Dc { lambda } = task.compensation {
            worker.correct_for_delay(lambda, &self.server.w, &mut self.now);
        }
        let workers = self.stats.workers.len();
        let scale = task.compensation.scale(staleness, workers);
        if policy.quorum == 1 && !policy.barrier {
            if task.local.is_some() {
                worker.update.scale(task.weight(1, workers, 1));
            }
            self.stats.applied(number, staleness);
            self.server.commit(task, &mut worker.update, rows, scale);
            return fate;
        }
        self.held.push(Held { worker: number, rows, staleness });
        self.held_rows += rows;
        if policy.barrier {
            std::mem::swap(&mut self.parked[number], &mut worker.update);
        } else {
            let weight = task.weight(1, policy.quorum, policy.quorum);
            self.sum.add(task.kernels, scale * weight, &worker.update);
            if fate == Fate::Apply {
                self.commit_held(|_| 0.0);
            }
        }
        fate
    }

    /// Applies a complete round. A line search gets the sum of its rows' losses from `loss_sum`.
    pub fn end_round(&mut self, loss_sum: impl FnMut(&[f32]) -> f64) {
        self.held.sort_unstable_by_key(|held| held.worker);
        for held in &self.held {
            let weight = self.task.weight(held.rows, self.held.len(), self.held_rows);
            self.sum.add(self.task.kernels, weight, &self.parked[held.worker]);
        }
        self.commit_held(loss_sum);
        for at in 0..self.coordinator.cancelled.len() {
            let worker = self.coordinator.cancelled[at] as usize;
            self.stats.workers[worker].cancelled += 1;
            self.log(EventKind::Cancellation, worker);
        }
    }

    fn commit_held(&mut self, mut loss_sum: impl FnMut(&[f32]) -> f64) {
        let (update, rows) = (self.sum.take(), std::mem::take(&mut self.held_rows));
        self.summed_bytes = update.bytes();
        let mean_loss = |w: &[f32]| Ok::<_, std::convert::Infallible>(loss_sum(w) / rows as f64);
        let Ok(()) = self.server.search(self.task, update, mean_loss);
        self.server.commit(self.task, update, rows, 1.0);
        for held in self.held.drain(..) {
            self.stats.applied(held.worker, held.staleness);
        }
    }

    #[inline]
    fn log(&mut self, kind: EventKind, worker: usize) {
        if let Some(events) = &mut self.events {
            events.push(kind, worker);
        }
    }
}
