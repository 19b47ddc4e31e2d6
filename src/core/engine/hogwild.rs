//! Hogwild on threads: each reads and writes the shared store, and they meet only between epochs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Instant;

use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

use super::serial::DRAW;
use super::threads::WorkerThreads;
use super::timer::{WorkerTimer, sleep_until};
use super::{Run, RunControl};
use crate::core::kernel::{Floats, TALLY};
use crate::core::metrics::{Average, Events, Measured, Stamp};
use crate::core::sampling::Shard;
use crate::core::step::{Start, Status, StepCounter, Vector, Worker, Workspace};
use crate::core::store::{Abandoned, Part, SharedStore, SharedView, Sharing, Store, Waiting};
use crate::support::error::Result;

/// The run's progress. Threads add to it a stretch of steps at a time, never at every step.
#[derive(Default)]
struct Progress {
    rows: AtomicU64,
    updates: AtomicU64,
    /// The rows at which the next sample is due. [`HALT`] once the run is stopping.
    until: AtomicU64,
    /// The bits of the step size's base, which a cosine over seconds lowers within an epoch.
    base: AtomicU64,
}

const HALT: u64 = 0;
/// A stretch has at least this many rows, so that the progress's cache line is seldom fought over.
const SHORTEST_STRETCH: u64 = 32;
/// Between samples of staleness a thread works through this many values for each thread there is.
const VALUES_PER_SAMPLE: usize = 100_000;

/// A run that counts races looks for a torn read in one job of this many, since that job takes several times as long.
const JOBS_PER_RACE_COUNT: usize = 256;

pub(super) fn run(run: &Run<'_>, sharing: Sharing, control: RunControl<'_>) -> Result<Measured> {
    // Every write then adds the same to a parameter, so those that are missing at the end were lost.
    let tallies = run.plan.counts_races && !sharing.is_lossless;
    let (zeros, writes) =
        (Floats::zeros(if tallies { run.task.initial.len() } else { 0 }), AtomicU64::new(0));
    let store = SharedStore::new(
        run.task.kernels,
        if tallies { &zeros } else { run.task.initial },
        run.task.store_planes(),
        run.plan.workers,
        sharing,
    );
    let progress = CachePadded::new(Progress::default());
    let recorder = run.plan.keeps_record.then(|| Recorder {
        next_place: CachePadded::default(),
        stream: Mutex::new(()),
        logs: Mutex::new(vec![Vec::new(); run.plan.workers]),
    });
    let is_watched = run.plan.keeps_record || run.plan.cluster.has_pauses();
    let sample_every = if is_watched {
        1
    } else {
        (VALUES_PER_SAMPLE * run.plan.workers).div_ceil(run.job_values())
    };
    let count_races_every = if run.plan.cluster.has_pauses() { 1 } else { JOBS_PER_RACE_COUNT };
    // A rule numbers the updates that have gone into its state.
    let updates_per_step = if sharing.has_private_state { 1 } else { run.plan.workers };
    let round_rows = run.task.round_rows();
    let mut measured =
        WorkerThreads::new(run, control).run(run.row_sources(), |threads, timer, row_source| {
            let number = timer.number;
            let mut worker = HogwildWorker {
                run,
                waiting: &threads.waiting,
                worker: run.worker(number, row_source)?,
                space: Workspace::new(run.task),
                store: store.view(number),
                counter: StepCounter {
                    weight: run.task.weights.scale(number) as f32,
                    per_step: run.step_size.progress(round_rows as u64, run.plan.workers as u64),
                    ..StepCounter::start(run.step_size, round_rows, updates_per_step)
                },
                recorder: recorder.as_ref(),
                places: Vec::new(),
                reread: Floats::default(),
                sample_every,
                until_sample: 0,
                count_races_every,
                // SAGA's steps have no phases to watch. Workers count in turn, since slow jobs that start together mostly collide.
                until_race_count: match run.plan.counts_races && run.task.saga.is_none() {
                    true => number * count_races_every / run.plan.workers,
                    false => usize::MAX,
                },
            };
            worker.store.tally = tallies.then_some(0);
            let before =
                run.batch_plan.batches[..number].iter().sum::<usize>() * run.task.batches_per_job();
            // Its own share of `--updates`, since it learns too late that the others have used theirs.
            let most_jobs = run.plan.limits.updates.map_or(u64::MAX, |most| {
                most.saturating_sub(number as u64).div_ceil(run.plan.workers as u64)
            });
            let mut w = Floats::default();
            loop {
                let instructions = threads.meet(timer, |control| {
                    worker.store.read(Part::All, &mut w);
                    control.sample_paused(Status::plain(
                        progress.rows.load(Relaxed),
                        progress.updates.load(Relaxed),
                        &w,
                    ));
                    progress.until.store(control.instructions.until, Relaxed);
                    progress.base.store(control.instructions.step_size.base().to_bits(), Relaxed);
                })?;
                if instructions.stop {
                    timer.log.retries = worker.store.retries;
                    writes.fetch_add(worker.store.tally.unwrap_or(0), Relaxed);
                    if let Some(recorder) = &recorder {
                        recorder.logs.lock()[number] = worker.places;
                    }
                    return Ok(());
                }
                // The epoch's jobs are dealt out as if the workers took turns.
                let end = instructions.epoch_end;
                let due = end.saturating_sub(before as u64).div_ceil(round_rows as u64);
                worker.run_epoch(threads, timer, &progress, due.min(most_jobs), end)?;
            }
        })?;
    (measured.stats.is_sampled, measured.stats.has_retries) =
        (sample_every > 1, sharing.is_lossless);
    let races = &mut measured.stats.workers[0].races;
    if tallies {
        let (mut w, writes) = (Floats::default(), writes.into_inner());
        store.view(0).read(Part::All, &mut w);
        let kept = w.iter().map(|w| f64::from(w / TALLY)).sum::<f64>();
        if kept.is_finite() {
            races.count_writes(writes, writes.saturating_sub(kept as u64));
        }
    } else if run.plan.counts_races {
        races.count_writes(1, 0);
    }
    let events = recorder.map(|recorder| Events::merged(&recorder.logs.into_inner()));
    if let Some(events) = &events {
        // From the record itself, so that a replay finds the same staleness.
        let logs = &mut measured.stats.workers;
        events.each_staleness(logs.len(), |worker, staleness| logs[worker].record(staleness, 1));
    }
    Ok(Measured { events, ..measured })
}

/// Numbers the starts and arrivals of all threads. Waiting for a lock would add to the staleness.
struct Recorder {
    next_place: CachePadded<AtomicU64>,
    /// Held to draw from a shared stream, which a replay deals out in the order that jobs start.
    stream: Mutex<()>,
    logs: Mutex<Vec<Vec<u64>>>,
}

impl Recorder {
    fn take_place(&self) -> u64 {
        self.next_place.fetch_add(1, AcqRel)
    }
}

struct HogwildWorker<'a> {
    run: &'a Run<'a>,
    waiting: &'a Waiting,
    worker: Worker,
    space: Workspace,
    store: SharedView<'a>,
    counter: StepCounter,
    recorder: Option<&'a Recorder>,
    /// The places of its starts and arrivals in the record.
    places: Vec<u64>,
    /// A second read of the parameters, which shows whether they changed during the first.
    reread: Floats,
    sample_every: usize,
    until_sample: usize,
    count_races_every: usize,
    until_race_count: usize,
}

impl HogwildWorker<'_> {
    /// Works until it has done `due` jobs in all. The epoch ends at `end` rows.
    fn run_epoch(
        &mut self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        progress: &Progress,
        due: u64,
        end: u64,
    ) -> Result<()> {
        let job_rows = self.worker.job_rows() as u64;
        // An average may need every update.
        let shortest =
            if self.run.plan.average == Average::default() { SHORTEST_STRETCH } else { 1 };
        let (began, mut rows) = (Instant::now(), progress.rows.load(Relaxed));
        while timer.log.updates < due {
            let until = progress.until.load(Relaxed);
            if threads.waiting.is_abandoned() {
                return Err(Abandoned.into());
            } else if until == HALT {
                break;
            }
            let base = f64::from_bits(progress.base.load(Relaxed));
            if base != self.counter.step_size.base() {
                self.counter.step_size.set_base(base);
            }
            // Half of its share of the way, so that the count is nearly exact at the next point.
            let share = until.saturating_sub(rows) / (2 * self.run.plan.workers as u64);
            let is_paused = self.run.plan.cluster.has_pauses();
            let stretch = if is_paused { 1 } else { share.max(shortest).div_ceil(job_rows) };
            let stretch = stretch.min(due - timer.log.updates);
            self.work(threads, timer, stretch as usize)?;
            timer.log.updates += stretch;
            let updates = progress.updates.fetch_add(stretch, Relaxed) + stretch;
            rows = progress.rows.fetch_add(stretch * job_rows, Relaxed) + stretch * job_rows;
            // The barrier samples the end of the epoch. Skip this sample if another thread is taking one.
            if (until..end).contains(&rows)
                && let Some(mut control) = threads.control.try_lock()
            {
                control.sample_live(Stamp { rows, updates, ..Stamp::default() }, |copy| {
                    self.store.read(Part::All, copy)
                });
                control.settle_if_impatient(rows, updates);
                progress.base.store(control.instructions.step_size.base().to_bits(), Relaxed);
                progress.until.store(
                    if control.instructions.stop { HALT } else { control.instructions.until },
                    Relaxed,
                );
            }
        }
        if !self.run.plan.cluster.has_pauses() {
            // Its jobs follow each other without a break, so the timeline shows an epoch as one.
            timer.finish(began, self.waiting, sleep_until);
        }
        Ok(())
    }

    fn work(
        &mut self,
        threads: &WorkerThreads<'_>,
        timer: &mut WorkerTimer,
        mut jobs: usize,
    ) -> Result<()> {
        let (task, batch) = (self.run.task, self.worker.batch);
        let at_once = if self.run.plan.shard == Shard::Shared { 1 } else { DRAW.div_ceil(batch) };
        while jobs > 0 {
            let is_sample = self.until_sample == 0;
            // Counting slows a job, which would add to its staleness.
            let counts_races = self.until_race_count == 0 && (!is_sample || self.sample_every == 1);
            let has_phases = counts_races
                || !task.fast.in_place
                || self.recorder.is_some()
                || self.run.plan.cluster.has_pauses();
            let steps = if is_sample || has_phases {
                1
            } else {
                jobs.min(at_once).min(self.until_sample).min(self.until_race_count)
            };
            if has_phases {
                self.job_in_phases(timer, is_sample, counts_races)?;
                let message = &self.worker.message;
                if !message.log.is_empty() || message.counts().extra_samples != 0 {
                    let monitor = &mut threads.control.lock().monitor;
                    monitor.log.merge(&message.log);
                    monitor.extra_samples += message.counts().extra_samples;
                }
            } else {
                self.worker.rows.advance(steps * batch);
                let before = is_sample.then(|| self.store.commits_by_others());
                self.space.job.descent.run(
                    task,
                    &mut self.store,
                    self.worker.rows.drawn(),
                    batch,
                    &mut self.counter,
                );
                self.sample(timer, before);
            }
            self.until_sample =
                if is_sample { self.sample_every } else { self.until_sample } - steps;
            self.until_race_count =
                if counts_races { self.count_races_every } else { self.until_race_count }
                    .saturating_sub(steps);
            jobs -= steps;
        }
        Ok(())
    }

    /// A job by way of a message, with room for a pause or a record between its read and its commit.
    fn job_in_phases(
        &mut self,
        timer: &mut WorkerTimer,
        is_sample: bool,
        counts_races: bool,
    ) -> Result<()> {
        let Self { run: Run { task, plan, .. }, worker, space, store, counter, reread, .. } = self;
        let began = plan.cluster.has_pauses().then(Instant::now);
        let stream = self
            .recorder
            .filter(|_| plan.shard == Shard::Shared)
            .map(|recorder| recorder.stream.lock());
        worker.draw(task, space);
        self.places.extend(self.recorder.map(Recorder::take_place));
        drop(stream);
        let before = (is_sample && self.recorder.is_none()).then(|| store.commits_by_others());
        worker.read(task, space, |_, part, copy| {
            store.read(part, copy);
            if counts_races {
                store.read(part, reread);
                timer.log.races.count_read(copy, reread);
            }
        });
        worker.compute(task, Start::at(counter), space)?;
        if let Some(began) = began {
            timer.finish(began, self.waiting, sleep_until);
        }
        if !worker.message.vectors().is_empty() {
            let sent =
                task.guard(Some(timer.number), || Vector::only(worker.message.vectors_mut()))?;
            sent.scale(task.weight_in_buffer(timer.number, 1));

            task.commit(store, sent, counter.commit(), &mut space.job.descent.scratch);
        }
        self.places.extend(self.recorder.map(Recorder::take_place));
        counter.advance(1);
        self.sample(timer, before);
        Ok(())
    }

    #[inline]
    fn sample(&self, timer: &mut WorkerTimer, commits_before: Option<u64>) {
        if let Some(before) = commits_before {
            timer.log.record(self.store.commits_by_others() - before, 1);
        }
    }
}
