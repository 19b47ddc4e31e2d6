//! What jobs, locks and rounds cost on the cores of `--machine`. The model is in `docs/simulator.md`.

use super::caches::{Caches, LINE_BYTES, Transfers, each_line};
use crate::core::cluster::{JobCosts, MachineFile, NANOS_PER_SECOND, Predicted};
use crate::core::engine::Run;
use crate::core::kernel::LANES;
use crate::core::objective::Form;
use crate::core::step::{Fused, Keeps, Message, RoundPath, owner_of_block};
use crate::core::store::Part;
use crate::core::strategy::{Kind, Rounds};

/// The lines of counters and queues that a parameter server reads, and then writes, at each arrival.
const SERVER_LINES: f64 = 6.0;
/// The lines of SAGA's means, for each line of parameters.
const MEAN_LINES: usize = 4;
/// Stores complete in order, so a long run of them overlaps this many times less than loads do.
const STORES_IN_TURN: f64 = 4.0;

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
    written: Vec<usize>,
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
            Kind::Serial if !self.is_partitioned() => costs.serial_ns,
            Kind::Serial | Kind::ConflictFree | Kind::Hogwild(_) => costs.hogwild_ns,
            Kind::Sync(Rounds::ALL) => costs.sync_ns,
            Kind::Sync(_) | Kind::Async { .. } | Kind::Ssp { .. } | Kind::RoundRobin => {
                costs.async_ns
            }
        };
        let alone = (first + (steps - 1.0) * costs.serial_ns) / steps;
        let fits_in_caches = self.task.outline.rows as f64 * self.row_bytes()
            <= self.plan.threads() as f64 * machine.cache_kb * 1024.0;
        let streamed = if fits_in_caches {
            0.0
        } else {
            (costs.batch * self.plan.threads()) as f64 * self.row_bytes()
        };
        [alone, alone.max(streamed / machine.bandwidth_gb_per_s)]
    }
}

impl<'a> Cores<'a> {
    /// None without `--machine`.
    pub fn of(run: &'a Run<'a>) -> Option<Self> {
        let (machine, task) = (&*run.plan.machine.as_ref()?.file, run.task);
        let lines = (task.shape.parameters() / task.shape.lanes).div_ceil(LANES);
        let planes =
            1 + if run.plan.strategy.has_private_state() { 0 } else { task.store_planes() };
        let (costs, caches) = (
            run.job_costs(machine, 0),
            Caches::new(machine, (planes + MEAN_LINES) * lines, run.plan.threads()),
        );
        Some(Self {
            machine,
            run,
            costs,
            caches,
            lines,
            planes,
            holder: 0,
            unlocked_at: 0.0,
            written: Vec::new(),
        })
    }

    pub fn predicted(&self) -> Predicted {
        let Self { machine, run, costs, .. } = self;
        let batches = run.task.outline.rows as f64 / costs.batch as f64;
        let partitioning = if run.is_partitioned() { costs.merge_ns } else { 0.0 };
        let [alone, beside] = run
            .batch_nanos(machine, 0)
            .map(|nanos| batches * (nanos + partitioning) / NANOS_PER_SECOND);
        let independent = beside / run.plan.threads() as f64;
        Predicted {
            machine: machine.name.clone(),
            cores: machine.cores,
            check: machine.check,
            alone,
            independent,
        }
    }

    /// The part as one run has it, since lanes are no part of the machine.
    fn alone<'p>(&self, part: Part<'p>) -> Part<'p> {
        let Part::Blocks { blocks, block_len } = part else { return part };
        Part::Blocks { blocks, block_len: block_len / self.run.task.shape.lanes }
    }

    /// A job's read of the parameters. Its rows go through the same cache.
    pub fn read(&mut self, core: usize, part: Part<'_>) -> f64 {
        let rows = self.costs.batch * self.run.task.batches_per_job();
        self.caches.stream(core, (rows as f64 * self.run.row_bytes() / LINE_BYTES) as u64);
        let mut transfers = Transfers::default();
        each_line(self.alone(part), self.lines, |line| {
            self.caches.read(core, line, &mut transfers)
        });
        transfers.nanos(self.machine)
    }

    /// A write of the parameters and of the rule's shared state.
    pub fn write(&mut self, core: usize, part: Part<'_>, now: f64) -> Transfers {
        let (mut transfers, mut plane) = (Transfers::default(), 0);
        // The shared store keeps state in pairs, and a server in planes.
        let has_pairs =
            matches!(self.run.plan.strategy, Kind::Hogwild(_)) || self.run.is_partitioned();
        while plane < self.planes {
            let width = if plane > 0 && has_pairs { (self.planes - plane).min(2) } else { 1 };
            each_line(widened(self.alone(part), width), width * self.lines, |line| {
                self.caches.write(core, plane * self.lines + line, now, &mut transfers)
            });
            plane += width;
        }
        if self.run.task.saga.is_some() && self.run.plan.keeps() == Keeps::Shared {
            // SAGA swaps each mean, and a swap waits for its line before the next can ask.
            let (first, mut swaps) = (self.planes * self.lines, Transfers::default());
            each_line(widened(part, MEAN_LINES), MEAN_LINES * self.lines, |line| {
                self.caches.write(core, first + line, now, &mut swaps)
            });
            transfers.then(swaps, self.machine);
        }
        transfers
    }

    /// The nanoseconds of a Hogwild worker's write of `part`, and for how many of them another core can still load the old values.
    pub fn write_racing(
        &mut self,
        core: usize,
        part: Part<'_>,
        rows: &[u32],
        now: f64,
    ) -> [f64; 2] {
        let (task, in_flight) = (self.run.task, self.machine.lines_in_flight);
        let mut repeated = Transfers::default();
        if let (Form::Linear(_) | Form::Lanes(_), Some(stored), Fused::Batches, 2..) =
            (task.outline.form, task.outline.stored, task.fast.fused, rows.len())
        {
            // The fused loop writes each value of each row, so a busy line goes back and forth as fast as it can.
            let most = self.costs.hogwild_ns / (2.0 * self.machine.transfer_ns);
            self.written.clear();
            rows.iter().for_each(|row| stored.entries(*row, |at, _| self.written.push(at / LANES)));
            self.written.sort_unstable();
            for same in self.written.chunk_by(usize::eq) {
                if let Some(nanos) = self.caches.transfer_to(core, same[0]) {
                    repeated.add(nanos, STORES_IN_TURN * most.min(same.len() as f64));
                }
            }
        }
        let transfers = self.write(core, part, now);
        let nanos = transfers.nanos(self.machine).max(repeated.nanos(self.machine));
        // The old value lasts until the request for its line arrives, half-way. Scattered stores also wait for those before them.
        let queued = match repeated.slowest > 0.0 {
            true => 1.5 * STORES_IN_TURN * transfers.slowest,
            false if task.shape.sparse => {
                (0.4 * transfers.sum / in_flight).min(1.5 * transfers.slowest)
            }
            false => 0.0,
        };
        [nanos, queued.max(transfers.slowest / 2.0).min(nanos)]
    }

    /// The transfers of a step whose parameters no other core wants meanwhile.
    pub fn step_alone(&mut self, core: usize, part: Part<'_>) -> f64 {
        self.read(core, part) + self.write(core, part, 0.0).overlapped(self.machine)
    }

    /// What a conflict-free run of so many `steps` takes beyond them. Marking a batch's blocks costs about as much as summing it.
    pub fn partition(&self, steps: usize) -> f64 {
        let threads = self.run.plan.threads();
        steps as f64 * self.costs.merge_ns / threads as f64 + self.barrier(threads)
    }

    fn barrier(&self, workers: usize) -> f64 {
        let machine = self.machine;
        if workers == 1 {
            0.0
        } else {
            machine.barrier_ns * machine.transfer_between(0, workers - 1) / machine.transfer_ns
        }
    }

    /// When a worker whose job ends `now`, if it has the lock at once, has really applied its message and read again.
    pub fn deliver(&mut self, core: usize, message: &Message, now: f64) -> f64 {
        // The holder also gathers its next job's parameters, which takes about as long as applying a message.
        let (part, held) =
            (message.vectors()[0].part(), (2.0 * self.costs.update_ns).min(self.costs.async_ns));
        let mut at = self.unlocked_at.max(now - held);
        if core != self.holder {
            let transfer = self.machine.transfer_between(core, self.holder);
            let mut server = Transfers::default();
            server.add(transfer, SERVER_LINES);
            // A worker that has to wait backs off, and so misses the moment that the lock is free. A turn is watched without a pause.
            let is_contended =
                self.unlocked_at > now - held && self.run.plan.strategy != Kind::RoundRobin;
            at += f64::from(1 + u8::from(is_contended)) * self.machine.lock_ns * transfer
                / self.machine.transfer_ns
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
        let barrier = self.barrier(task.workers);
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
            each_line(self.alone(part(worker)), self.lines, |line| {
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

/// The same parameters, where each takes `width` floats.
fn widened(part: Part<'_>, width: usize) -> Part<'_> {
    let Part::Blocks { blocks, block_len } = part else { return part };
    Part::Blocks { blocks, block_len: block_len * width }
}
