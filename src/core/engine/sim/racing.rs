//! Hogwild on the cores of `--machine`. Reads and writes take time there, so they tear and are lost.

use std::cell::Cell;

use super::cores::Cores;
use super::queue::EventQueue;
use crate::core::cluster::{JobTimer, NANOS_PER_SECOND};
use crate::core::engine::{Run, RunControl};
use crate::core::kernel::{Floats, cells, padded};
use crate::core::metrics::{EventKind, Events, Measured, WorkerLog, WorkerStats, changes};
use crate::core::step::{Start, Status, StepCounter, Worker, Workspace};
use crate::core::store::{Part, Plain, Sharing};
use crate::support::error::Result;
use crate::support::random::{self, Purpose, Random};

/// Each job ends late by a random share of its time, up to this, and the next makes that up. With equal times,
/// workers that start together would write together for ever, as real ones do not.
const JITTER: f64 = 0.9;

/// What a worker does next.
#[derive(Clone, Copy)]
enum Phase {
    BeginRead,
    /// It has the first half of its parameters as they were when the read began, and the rest as they are now.
    EndRead,
    /// It asks for the lines that it will write.
    BeginWrite,
    /// It loads the values to step from. Others see its store `exposed` later, and it has its lines after the `rest`.
    Load {
        exposed: f64,
        rest: f64,
    },
    Store {
        rest: f64,
    },
    Finish,
}

struct SimWorker {
    worker: Worker,
    space: Workspace,
    timer: JobTimer,
    jitter: Random,
    lateness: f64,
    phase: Phase,
    /// When its job began, and the updates by then.
    began: (f64, u64),
    /// The part of its job between the read and the write, and the length of each of those without transfers.
    computing: f64,
    access: f64,
    /// The parameters as its read began, and later as it loaded them.
    seen: Floats,
    /// The parameters and the rule's state that it is about to store.
    stepped: [Floats; 2],
}

struct Racing<'a> {
    run: &'a Run<'a>,
    sharing: Sharing,
    cores: Cores<'a>,
    w: Floats,
    /// One for all, or one for each worker.
    states: Vec<Floats>,
    counter: StepCounter,
    stats: WorkerStats,
    events: Option<Events>,
    loaded_state: Floats,
    /// Time for which everyone stood still, which the events' times leave out.
    stalled: f64,
}

pub(super) fn run<'a>(
    run: &'a Run<'a>,
    sharing: Sharing,
    cores: Cores<'a>,
    mut control: RunControl<'_>,
) -> Result<Measured> {
    let (task, mut queue, mut workers) = (run.task, EventQueue::default(), Vec::new());
    for (number, rows) in run.row_sources().into_iter().enumerate() {
        queue.push(0.0, number);
        workers.push(SimWorker {
            worker: run.worker(number, rows)?,
            space: Workspace::new(task),
            timer: run.job_timer(number).expect("a machine times every job"),
            jitter: random::stream(task.seed, Purpose::Timing, [number as u64, 1]),
            lateness: 0.0,
            phase: Phase::BeginRead,
            began: (0.0, 0),
            computing: 0.0,
            access: 0.0,
            seen: Floats::default(),
            stepped: Default::default(),
        });
    }
    let state = Floats::zeros(task.store_planes() * task.initial.len());
    let mut racing = Racing {
        run,
        sharing,
        cores,
        w: Floats::copy_of(task.initial),
        states: vec![state; if sharing.has_private_state { task.workers } else { 1 }],
        counter: StepCounter::start(run.step_size, 0, 1),
        stats: WorkerStats::of(vec![WorkerLog::default(); task.workers]),
        events: run.plan.keeps_record.then(Events::default),
        loaded_state: Floats::default(),
        stalled: 0.0,
    };
    let deadline = run.plan.limits.max_seconds.unwrap_or(f64::INFINITY);
    racing.sample(&mut control, 0.0);
    while !control.instructions.stop {
        let (now, number) = queue.pop().expect("every worker has an event");
        let is_commit = matches!(workers[number].phase, Phase::Finish);
        queue.push(now + racing.advance(number, &mut workers[number], now)?, number);
        if is_commit
            && (racing.counter.done.rows >= control.instructions.until
                || racing.seconds(now) >= deadline)
        {
            racing.sample(&mut control, now);
        }
    }
    Ok(Measured { stats: racing.stats, events: racing.events, ..control.monitor.finish() })
}

impl Racing<'_> {
    fn seconds(&self, time: f64) -> f64 {
        (time + self.stalled) / NANOS_PER_SECOND
    }

    fn sample(&mut self, control: &mut RunControl<'_>, now: f64) {
        control.clock.set(self.seconds(now));
        control.sample_paused(Status::plain(self.counter.done.rows, self.counter.updates, &self.w));
        self.stalled += (control.clock.seconds() - self.seconds(now)) * NANOS_PER_SECOND;
        self.counter.step_size = control.instructions.step_size;
    }

    /// Takes a worker through one phase, and returns the time until its next.
    fn advance(&mut self, number: usize, own: &mut SimWorker, now: f64) -> Result<f64> {
        let task = self.run.task;
        let (next, nanos) = match own.phase {
            Phase::BeginRead => {
                own.worker.draw(task, &mut own.space);
                let part =
                    Part::of(own.worker.blocks_to_read(task, &own.space), task.shape.block_len);
                part.read(&self.w, &mut own.seen);
                let jitter = if task.workers > 1 { JITTER } else { 0.0 };
                let lateness = jitter * random::uniform(&mut own.jitter);
                let job = own.timer.next(0.0)
                    * (1.0 + lateness - std::mem::replace(&mut own.lateness, lateness));
                own.access = self.cores.costs.update_ns.min(job / 3.0);
                (own.computing, own.began) = (job - 2.0 * own.access, (now, self.counter.updates));
                self.record(EventKind::Start, number);
                (Phase::EndRead, own.access + self.cores.read(number, part))
            }
            Phase::EndRead => {
                own.worker.read(task, &mut own.space, |_, part, copy| {
                    part.read(&self.w, copy);
                    self.stats.workers[number].races.count_read(&own.seen, copy);
                    let half = (padded(copy.len() / task.shape.lanes) / 2 * task.shape.lanes)
                        .min(copy.len());
                    copy[..half].copy_from_slice(&own.seen[..half]);
                });
                own.worker.compute(task, Start::at(&self.counter), &mut own.space)?;
                (Phase::BeginWrite, own.computing)
            }
            Phase::BeginWrite => {
                let part = own.worker.message.vectors()[0].part();
                let [nanos, exposed] =
                    self.cores.write_racing(number, part, own.worker.rows.drawn().rows, now);
                let exposed = if self.sharing.is_lossless { 0.0 } else { exposed };
                (Phase::Load { exposed, rest: nanos - exposed }, own.access)
            }
            Phase::Load { exposed, rest } => {
                self.step(number, own);
                if exposed == 0.0 {
                    self.store(number, own);
                }
                (Phase::Store { rest }, exposed)
            }
            Phase::Store { rest } => {
                self.store(number, own);
                (Phase::Finish, rest)
            }
            Phase::Finish => {
                self.finish(number, own, now);
                (Phase::BeginRead, 0.0)
            }
        };
        own.phase = next;
        Ok(nanos)
    }

    /// Works out what the worker will store, and leaves the shared values as they were.
    fn step(&mut self, number: usize, own: &mut SimWorker) {
        let (task, whole, is_private) =
            (self.run.task, self.w.len(), self.sharing.has_private_state);
        let (w, state) = (&mut *self.w, &mut *self.states[if is_private { number } else { 0 }]);
        let (sent, mut at) = (&mut own.worker.message.vectors_mut()[0], self.counter.commit());
        if is_private {
            at.t = self.stats.workers[number].updates + 1;
        }
        sent.part().read(w, &mut own.seen);
        sent.part().gather(cells(state), whole, &mut self.loaded_state, Cell::get);
        sent.scale(task.weight_in_buffer(number, 1));
        task.commit(&mut Plain { w, state }, sent, at, &mut own.space.job.descent.scratch);
        sent.part().read(w, &mut own.stepped[0]);
        sent.part().gather(cells(state), whole, &mut own.stepped[1], Cell::get);
        sent.part().write(w, &own.seen);
        sent.part().scatter(cells(state), whole, &self.loaded_state, Cell::set);
    }

    /// Stores what [`step`](Self::step) worked out, unless that is done already.
    fn store(&mut self, number: usize, own: &mut SimWorker) {
        let (sent, whole, [w, state]) =
            (&own.worker.message.vectors()[0], self.w.len(), &mut own.stepped);
        if w.is_empty() {
            return;
        }
        let current = &mut own.space.job.descent.scratch.w;
        sent.part().read(&self.w, current);
        self.stats.workers[number]
            .races
            .count_writes(sent.values().len() as u64, changes(&own.seen, current));
        sent.part().write(&mut self.w, w);
        let shared = &mut self.states[if self.sharing.has_private_state { number } else { 0 }];
        sent.part().scatter(cells(shared), whole, state, Cell::set);
        w.resize(0);
    }

    fn finish(&mut self, number: usize, own: &SimWorker, now: f64) {
        let staleness = self.counter.updates - own.began.1;
        self.stats.applied(number, staleness);
        self.counter.done.rows += own.worker.job_rows() as u64;
        self.counter.advance(1);
        self.record(EventKind::Arrival, number);
        if self.stats.workers[number].wants_span(number, self.run.task.workers) {
            let span = (self.seconds(own.began.0), self.seconds(now));
            let log = &mut self.stats.workers[number];
            log.timeline.push(span);
            log.start_job(number, self.run.task.workers);
            log.accept_job(staleness);
        }
    }

    fn record(&mut self, kind: EventKind, number: usize) {
        if let Some(events) = &mut self.events {
            events.push(kind, number);
        }
    }
}
