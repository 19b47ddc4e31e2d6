//! What jobs, locks and rounds cost on the cores of `--machine`. The model is in `docs/prediction.md`.

use super::caches::{Caches, LINE_BYTES, Transfers, each_line};
use crate::core::cluster::{JobCosts, MachineFile, NANOS_PER_SECOND, Predicted};
use crate::core::engine::Run;
use crate::core::kernel::LANES;
use crate::core::step::{Message, RoundPath, owner_of_block};
use crate::core::store::Part;
use crate::core::strategy::{Kind, Rounds};

/// The lines of counters and queues that a parameter server reads, and then writes, at each arrival.
const SERVER_LINES: f64 = 6.0;

pub(super) struct Cores<'a> {
    pub machine: &'a MachineFile,
    run: &'a Run<'a>,
    pub costs: JobCosts,
    caches: Caches<'a>,
    /// The lines of one vector of parameters, and the vectors that a write changes.
    lines: usize,
    planes: usize,
    /// The lock's latest holder, and when it lets go.
    holder: usize,
    unlocked_at: f64,
}

impl Run<'_> {
    fn job_costs(&self, machine: &MachineFile, worker: usize) -> JobCosts {
        let task = self.task;
        machine.work.costs_at(self.batch_plan.batches[worker], task.outline.touched_by_a_row())
    }

    fn row_bytes(&self) -> f64 {
        self.task.outline.row_bytes() as f64
    }

    /// The nanoseconds for each of a worker's batches: alone, and beside the others if they shared nothing.
    pub(in crate::core::engine) fn batch_nanos(
        &self,
        machine: &MachineFile,
        worker: usize,
    ) -> [f64; 2] {
        let (costs, steps) = (self.job_costs(machine, worker), self.task.batches_per_job() as f64);
        let first = match self.plan.strategy {
            Kind::Serial => costs.serial_ns,
            Kind::Hogwild(_) => costs.hogwild_ns,
            Kind::Sync(Rounds::ALL) => costs.sync_ns,
            Kind::Sync(_) | Kind::Async { .. } | Kind::Ssp { .. } => costs.async_ns,
        };
        let alone = (first + (steps - 1.0) * costs.serial_ns) / steps;
        let fits_in_caches = self.task.outline.rows as f64 * self.row_bytes()
            <= self.task.workers as f64 * machine.cache_kb * 1024.0;
        let streamed = if fits_in_caches {
            0.0
        } else {
            (costs.batch * self.task.workers) as f64 * self.row_bytes()
        };
        [alone, alone.max(streamed / machine.bandwidth_gb_per_s)]
    }
}

impl<'a> Cores<'a> {
    /// None without `--machine`.
    pub fn of(run: &'a Run<'a>) -> Option<Self> {
        let (machine, task) = (&*run.plan.machine.as_ref()?.file, run.task);
        let lines = task.initial.len() / LANES;
        let planes =
            1 + if run.plan.strategy.has_private_state() { 0 } else { task.store_planes() };
        let (costs, caches) =
            (run.job_costs(machine, 0), Caches::new(machine, planes * lines, task.workers));
        Some(Self { machine, run, costs, caches, lines, planes, holder: 0, unlocked_at: 0.0 })
    }

    pub fn predicted(&self) -> Predicted {
        let Self { machine, run, costs, .. } = self;
        let batches = run.task.outline.rows as f64 / costs.batch as f64;
        let [alone, beside] =
            run.batch_nanos(machine, 0).map(|nanos| batches * nanos / NANOS_PER_SECOND);
        let independent = beside / run.task.workers as f64;
        Predicted {
            machine: machine.name.clone(),
            cores: machine.cores,
            check: machine.check,
            alone,
            independent,
        }
    }

    /// A job's read of the parameters. Its rows go through the same cache.
    pub fn read(&mut self, core: usize, part: Part<'_>) -> f64 {
        let rows = self.costs.batch * self.run.task.batches_per_job();
        self.caches.stream(core, (rows as f64 * self.run.row_bytes() / LINE_BYTES) as u64);
        let mut transfers = Transfers::default();
        each_line(part, self.lines, |line| self.caches.read(core, line, &mut transfers));
        transfers.nanos(self.machine)
    }

    /// A write of the parameters and of the rule's shared state.
    pub fn write(&mut self, core: usize, part: Part<'_>, now: f64) -> Transfers {
        let mut transfers = Transfers::default();
        for first in (0..self.planes).map(|plane| plane * self.lines) {
            each_line(part, self.lines, |line| {
                self.caches.write(core, first + line, now, &mut transfers)
            });
        }
        transfers
    }

    /// When a worker whose job ends `now`, if it has the lock at once, has really applied its message and read again.
    pub fn deliver(&mut self, core: usize, message: &Message, now: f64) -> f64 {
        let (part, held) =
            (message.vectors()[0].part(), self.costs.update_ns.min(self.costs.async_ns));
        let mut at = self.unlocked_at.max(now - held);
        if core != self.holder {
            let transfer = self.machine.transfer_between(core, self.holder);
            let mut server = Transfers::default();
            server.add(transfer, SERVER_LINES);
            at += self.machine.lock_ns * transfer / self.machine.transfer_ns
                + 2.0 * server.nanos(self.machine);
        }
        at += self.read(core, part);
        at += self.write(core, part, at).nanos(self.machine) + held;
        (self.holder, self.unlocked_at) = (core, at.max(now));
        self.unlocked_at
    }

    /// What a round takes after its last job, beyond a lone worker's.
    pub fn end_round<'m>(&mut self, now: f64, message: impl Fn(usize) -> &'m Message) -> f64 {
        let (machine, task) = (self.machine, self.run.task);
        if task.workers == 1 {
            return 0.0;
        }
        let farthest = machine.transfer_between(0, task.workers - 1);
        let barrier = machine.barrier_ns * farthest / machine.transfer_ns;
        let share =
            if task.fast.rounds == RoundPath::Scattered { 1.0 / task.workers as f64 } else { 1.0 };
        // A worker takes back the lines of its own message, and then fetches its share of each other's.
        let lines = |worker: usize| (message(worker).bytes() as f64 / LINE_BYTES).ceil();
        let (mut posting, mut fetching) = (Transfers::default(), Transfers::default());
        posting.add(farthest, lines(0));
        for other in 1..task.workers {
            fetching.add(machine.transfer_between(0, other), 1.0 + (share * lines(other)).ceil());
        }
        let exchange = posting.nanos(machine) + barrier + fetching.nanos(machine);
        if task.fast.rounds == RoundPath::Scattered {
            return exchange + barrier + self.share_parameters(now, message);
        }
        // Each sparse message brings parameters of its own to step.
        let each = self.costs.merge_ns + if task.shape.sparse { self.costs.update_ns } else { 0.0 };
        exchange + (task.workers - 1) as f64 * each
    }

    /// After a reduce-scatter the owners write the one copy of the parameters, which the next jobs read.
    fn share_parameters<'m>(&mut self, now: f64, message: impl Fn(usize) -> &'m Message) -> f64 {
        let (workers, is_sparse) = (self.run.task.workers, self.run.task.shape.sparse);
        let part = |worker: usize| {
            message(worker).vectors().first().map_or(Part::All, |vector| vector.part())
        };
        let mut writes = vec![Transfers::default(); workers];
        for worker in 0..if is_sparse { workers } else { 1 } {
            each_line(part(worker), self.lines, |line| {
                let owner = if is_sparse {
                    owner_of_block(line as u32, LANES, workers)
                } else {
                    line * workers / self.lines
                };
                self.caches.write(owner, line, now, &mut writes[owner]);
            });
        }
        let writing =
            writes.iter().map(|transfers| transfers.nanos(self.machine)).fold(0.0, f64::max);
        writing + (0..workers).map(|worker| self.read(worker, part(worker))).fold(0.0, f64::max)
    }
}
