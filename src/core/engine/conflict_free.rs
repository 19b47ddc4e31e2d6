//! `conflict-free` on threads: the serial run's steps, with those that share no parameter taken side by side.

use parking_lot::Mutex;

use super::partition::{Partition, largest_share};
use super::threads::WorkerThreads;
use super::{Run, RunControl};
use crate::core::kernel::{Drawn, Floats, LOOKAHEAD};
use crate::core::metrics::Measured;
use crate::core::step::{Descent, Status, StepCounter, Task};
use crate::core::store::{Barrier, Exchange, Part, SharedStore, Sharing, Store};
use crate::support::error::Result;

pub(super) fn run(run: &Run<'_>, control: RunControl<'_>) -> Result<Measured> {
    let (task, count, batch) = (run.task, run.plan.threads(), run.task.total_batch);
    let shared = SharedStore::new(
        task.kernels,
        task.initial,
        task.store_planes(),
        count,
        Sharing::default(),
    );
    let (all_stepped, counts) = (Barrier::new(count), Mutex::new([0; 2]));
    // Each thread follows its own copy of the one stream.
    let rows = run.row_sources().remove(0);
    let inputs =
        Exchange::among(count, Vec::new).into_iter().map(|end| (end, rows.clone())).collect();
    let mut measured = WorkerThreads::new(run, control).run(
        inputs,
        |threads, timer, (mut exchange, mut rows)| {
            let (number, waiting) = (timer.number, &threads.waiting);
            let (mut store, mut w) = (shared.view(number), Floats::default());
            let (mut partition, mut share) = (Partition::new(task, count), Share::new(task));
            let (mut counter, mut owners) =
                (StepCounter::start(run.step_size, batch, 1), Vec::new());
            let run_rows = partition.run_len * batch;
            loop {
                let instructions = threads.meet(timer, |control| {
                    control.pause();
                    let status = Status::plain(counter.done.rows, counter.updates, &[]);
                    if status.rows < control.next_point() {
                        // It only looks at the clock, and a copy would push the parameters out of the caches.
                        control.sample_live(status.stamp(), |copy| store.read(Part::All, copy));
                    } else {
                        store.read(Part::All, &mut w);
                        control.sample_paused(Status { point: &w, ..status });
                    }
                })?;
                if instructions.stop {
                    timer.log.record(0, timer.log.updates);
                    counts
                        .lock()
                        .iter_mut()
                        .zip(partition.counts)
                        .for_each(|(all, own)| *all += own);
                    return Ok(());
                }
                counter.step_size = instructions.step_size;
                while counter.done.rows < instructions.until {
                    // Every thread partitions one of the next runs, and then all take those runs in turn.
                    let wanted = (instructions.until - counter.done.rows)
                        .min((count * run_rows) as u64) as usize;
                    rows.advance(wanted.next_multiple_of(batch));
                    let drawn = rows.drawn();
                    let start = (number * run_rows).min(drawn.rows.len());
                    let own = drawn.slice(start, run_rows.min(drawn.rows.len() - start));
                    owners.clear();
                    exchange.all_gather(
                        waiting,
                        |owners| partition.assign(task, own, owners),
                        || (),
                        |_, theirs| owners.extend_from_slice(theirs),
                    )?;
                    for (at, (rows, owners)) in drawn
                        .rows
                        .chunks(run_rows)
                        .zip(owners.chunks(partition.run_len))
                        .enumerate()
                    {
                        if at > 0 {
                            all_stepped.meet(waiting, false, || ())?;
                        }
                        timer.log.updates +=
                            share.descend(task, &mut store, rows, owners, number, &mut counter);
                    }
                }
            }
        },
    )?;
    measured.stats.largest_group = largest_share(counts.into_inner());
    Ok(measured)
}

/// One thread's part of a run of batches.
pub(super) struct Share {
    descent: Descent,
    rows: Vec<u32>,
    steps: Vec<usize>,
}

impl Share {
    pub fn new(task: &Task<'_>) -> Self {
        Self { descent: Descent::new(task.shape), rows: Vec::new(), steps: Vec::new() }
    }

    /// Takes the steps that `thread` owns, each with its serial number and size, and returns how many. The
    /// `counter` then stands after the whole run.
    pub fn descend(
        &mut self,
        task: &Task<'_>,
        store: &mut impl Store,
        rows: &[u32],
        owners: &[u32],
        thread: usize,
        counter: &mut StepCounter,
    ) -> u64 {
        let batch = task.total_batch;
        // Whose a step is, is as good as random, so this avoids branching on it.
        self.steps.resize(owners.len() + 1, 0);
        let mut count = 0;
        for (step, owner) in owners.iter().enumerate() {
            self.steps[count] = step;
            count += usize::from(*owner as usize == thread);
        }
        self.steps.truncate(count);
        self.rows.clear();
        self.steps
            .iter()
            .for_each(|step| self.rows.extend(rows[step * batch..][..batch].iter().copied()));
        let (drawn, first) = (Drawn::first_of(&self.rows, self.rows.len(), LOOKAHEAD), *counter);
        counter.commit();
        // SGD does not look at a step's number, so at one step size they can all go into one loop.
        if task.is_sgd && counter.steps_at_this_size() >= owners.len() {
            self.descent.run(task, store, drawn, batch, counter);
        } else {
            for (at, step) in self.steps.iter().enumerate() {
                counter.move_to(&first, *step);
                self.descent.run(task, store, drawn.slice(at * batch, batch), batch, counter);
            }
        }
        counter.move_to(&first, owners.len());
        self.steps.len() as u64
    }
}
