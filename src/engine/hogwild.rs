//! Hogwild on threads: each reads and writes the shared store, and they meet only between epochs.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::time::Instant;

use crossbeam::utils::CachePadded;
use parking_lot::Mutex;

use super::serial::DRAW;
use super::shift::{Shift, sleep_until};
use super::team::Team;
use super::{Referee, Run};
use crate::data::Shard;
use crate::error::Result;
use crate::kernel::Floats;
use crate::metrics::{Events, Measured};
use crate::step::{Pace, Worker, Workspace};
use crate::store::{Abandoned, Part, SharedStore, SharedView, Store, Waiting};
use crate::strategy::Write;

/// The run's progress. Threads add to it a stretch of steps at a time, never at every step.
#[derive(Default)]
struct Tally {
    rows: AtomicU64,
    updates: AtomicU64,
    /// The rows at which the referee wants a glance. [`HALT`] once it has stopped the run.
    until: AtomicU64,
}

const HALT: u64 = 0;
/// A stretch has at least this many rows, so that the tally's cache line is seldom fought over.
const SHORTEST_STRETCH: u64 = 32;
/// Between samples of staleness a thread works through this many values for each thread there is.
const VALUES_PER_SAMPLE: usize = 100_000;

pub(super) fn run(run: &Run<'_>, write: Write, referee: Referee<'_>) -> Result<Measured> {
    let store = SharedStore::new(run.initial, run.task.store_planes(), run.plan.workers);
    let tally = CachePadded::new(Tally::default());
    let recorder = run.records.then(|| Recorder {
        next_place: CachePadded::default(),
        stream: Mutex::new(()),
        logs: Mutex::new(vec![Vec::new(); run.plan.workers]),
    });
    let is_watched = run.records || run.plan.cluster.has_pauses();
    let sample_every = if is_watched {
        1
    } else {
        (VALUES_PER_SAMPLE * run.plan.workers).div_ceil(run.job_values())
    };
    let (grid, round_rows) = (referee.monitor.grid, run.round_rows());
    let mut measured = Team::new(run, referee).run(run.feeds(), |team, shift, feed| {
        let number = shift.number;
        let mut hog = Hog {
            run,
            waiting: &team.waiting,
            worker: run.worker(number, feed),
            space: Workspace::new(run.task),
            store: store.view(number, write == Write::Cas),
            pace: Pace::start(run.step_size, round_rows, run.plan.workers),
            recorder: recorder.as_ref(),
            places: Vec::new(),
            sample_every,
            until_sample: 0,
        };
        let before = run.crew.batches[..number].iter().sum::<usize>() * run.task.batches_per_job();
        let mut w = Floats::default();
        loop {
            let orders = team.meet(shift, |referee| {
                hog.store.read(Part::All, &mut w);
                referee.review(tally.rows.load(Relaxed), tally.updates.load(Relaxed), None, &w);
                tally.until.store(referee.orders.until, Relaxed);
            })?;
            if orders.stop {
                shift.log.retries = hog.store.retries;
                if let Some(recorder) = &recorder {
                    recorder.logs.lock()[number] = hog.places;
                }
                return Ok(());
            }
            hog.pace.step_size = orders.step_size;
            // The epoch's jobs are dealt out as if the workers took turns.
            let end = grid.end_of_epoch(orders.rows);
            let due = end.saturating_sub(before as u64).div_ceil(round_rows as u64);
            hog.run_epoch(team, shift, &tally, due, end)?;
        }
    })?;
    (measured.ledger.is_sampled, measured.ledger.has_retries) =
        (sample_every > 1, write == Write::Cas);
    let events = recorder.map(|recorder| Events::merged(&recorder.logs.into_inner()));
    if let Some(events) = &events {
        // From the record itself, so that a replay finds the same staleness.
        let logs = &mut measured.ledger.workers;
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

struct Hog<'a> {
    run: &'a Run<'a>,
    waiting: &'a Waiting,
    worker: Worker,
    space: Workspace,
    store: SharedView<'a>,
    pace: Pace,
    recorder: Option<&'a Recorder>,
    /// The places of its starts and arrivals in the record.
    places: Vec<u64>,
    sample_every: usize,
    until_sample: usize,
}

impl Hog<'_> {
    /// Works until it has done `due` jobs in all. The epoch ends at `end` rows.
    fn run_epoch(
        &mut self,
        team: &Team<'_>,
        shift: &mut Shift,
        tally: &Tally,
        due: u64,
        end: u64,
    ) -> Result<(), Abandoned> {
        let job_rows = self.worker.job_rows(self.run.task) as u64;
        let (began, mut rows) = (Instant::now(), tally.rows.load(Relaxed));
        while shift.log.updates < due {
            let until = tally.until.load(Relaxed);
            if team.waiting.is_abandoned() {
                return Err(Abandoned);
            } else if until == HALT {
                break;
            }
            // Half of its share of the way, so that the tally is nearly exact at the next point.
            let share = until.saturating_sub(rows) / (2 * self.run.plan.workers as u64);
            let is_paused = self.run.plan.cluster.has_pauses();
            let stretch =
                if is_paused { 1 } else { share.max(SHORTEST_STRETCH).div_ceil(job_rows) };
            let stretch = stretch.min(due - shift.log.updates);
            self.work(shift, stretch as usize);
            shift.log.updates += stretch;
            let updates = tally.updates.fetch_add(stretch, Relaxed) + stretch;
            rows = tally.rows.fetch_add(stretch * job_rows, Relaxed) + stretch * job_rows;
            // The end of the epoch is the meeting's business, and nobody waits for the referee.
            if (until..end).contains(&rows)
                && let Some(mut referee) = team.referee.try_lock()
            {
                referee.glance(rows, updates, |copy| self.store.read(Part::All, copy));
                referee.settle_if_impatient(rows);
                tally
                    .until
                    .store(if referee.orders.stop { HALT } else { referee.orders.until }, Relaxed);
            }
        }
        if !self.run.plan.cluster.has_pauses() {
            // Its jobs follow each other without a break, so the timeline shows an epoch as one.
            shift.finish(began, self.waiting, sleep_until);
        }
        Ok(())
    }

    fn work(&mut self, shift: &mut Shift, mut jobs: usize) {
        let (task, batch) = (self.run.task, self.worker.batch);
        let at_once = if self.run.plan.shard == Shard::Shared { 1 } else { DRAW.div_ceil(batch) };
        while jobs > 0 {
            let is_sample = self.until_sample == 0;
            let steps = if is_sample || task.local.is_some() {
                1
            } else {
                jobs.min(at_once).min(self.until_sample)
            };
            if task.local.is_some() || self.sample_every == 1 {
                self.job_in_phases(shift, is_sample);
            } else {
                self.worker.feed.advance(steps * batch);
                let before = is_sample.then(|| self.store.commits_by_others());
                self.space.descent.run(
                    task,
                    &mut self.store,
                    self.worker.feed.drawn(),
                    batch,
                    &mut self.pace,
                );
                self.sample(shift, before);
            }
            self.until_sample =
                if is_sample { self.sample_every } else { self.until_sample } - steps;
            jobs -= steps;
        }
    }

    /// A job with room for a pause or a record between its read and its commit.
    fn job_in_phases(&mut self, shift: &mut Shift, is_sample: bool) {
        let Self { run: Run { task, plan, .. }, worker, space, store, pace, .. } = self;
        let began = plan.cluster.has_pauses().then(Instant::now);
        let stream = self
            .recorder
            .filter(|_| plan.shard == Shard::Shared)
            .map(|recorder| recorder.stream.lock());
        worker.draw(task, space);
        self.places.extend(self.recorder.map(Recorder::take_place));
        drop(stream);
        let before = (is_sample && self.recorder.is_none()).then(|| store.commits_by_others());
        worker.read(task, space, |part, seen| store.read(part, seen));
        worker.compute(task, pace.step_size, pace.rows, space);
        began.map(|began| shift.finish(began, self.waiting, sleep_until));
        if task.local.is_some() {
            worker.update.scale(task.weight(1, plan.workers, 1));
        }
        task.commit(store, &mut worker.update, pace.commit(), &mut space.descent.scratch);
        self.places.extend(self.recorder.map(Recorder::take_place));
        pace.advance(1);
        self.sample(shift, before);
    }

    #[inline]
    fn sample(&self, shift: &mut Shift, commits_before: Option<u64>) {
        if let Some(before) = commits_before {
            shift.log.record(self.store.commits_by_others() - before, 1);
        }
    }
}
