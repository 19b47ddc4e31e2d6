//! `conflict-free` on a virtual clock. A run of batches lasts as long as its busiest worker.

use super::cores::Cores;
use crate::core::cluster::NANOS_PER_SECOND;
use crate::core::engine::conflict_free::Share;
use crate::core::engine::partition::{Partition, largest_share};
use crate::core::engine::{Run, RunControl};
use crate::core::kernel::Floats;
use crate::core::metrics::{Measured, WorkerLog, WorkerStats};
use crate::core::objective::Touched;
use crate::core::step::{Status, StepCounter};
use crate::core::store::{Part, Plain};
use crate::support::error::Result;

pub(super) fn run(
    run: &Run<'_>,
    mut cores: Option<Cores<'_>>,
    mut control: RunControl<'_>,
) -> Result<Measured> {
    let (task, count, batch) = (run.task, run.plan.threads(), run.task.total_batch);
    let mut w = Floats::copy_of(task.initial);
    let (mut state, mut touched) =
        (Floats::zeros(task.store_planes() * w.len()), Touched::for_shape(task.shape));
    let (mut partition, mut share, mut owners) =
        (Partition::new(task, count), Share::new(task), Vec::new());
    let (mut rows, mut counter) =
        (run.row_sources().remove(0), StepCounter::start(run.step_size, batch, 1));
    let mut timer = run.job_timer(0).expect("the simulator times every job");
    let (mut logs, mut now) = (vec![WorkerLog::default(); count], 0.0);
    let run_rows = partition.run_len * batch;
    loop {
        control.clock.set(now / NANOS_PER_SECOND);
        control.sample_paused(Status::plain(counter.done.rows, counter.updates, &w));
        if control.instructions.stop {
            logs.iter_mut().for_each(|log| log.record(0, log.updates));
            let mut stats = WorkerStats::of(logs);
            stats.largest_group = largest_share(partition.counts);
            return Ok(Measured { stats, ..control.monitor.finish() });
        }
        (now, counter.step_size) =
            (control.clock.seconds() * NANOS_PER_SECOND, control.instructions.step_size);
        // A run is cut short only at a point of the trace, and never where real time says to look up.
        let wanted = (control.next_point() - counter.done.rows).min(run_rows as u64) as usize;
        rows.advance(wanted.next_multiple_of(batch));
        let (drawn, mut busy) = (rows.drawn(), vec![0.0; count]);
        partition.assign(task, drawn, &mut owners);
        for (step, owner) in owners.iter().map(|owner| *owner as usize).enumerate() {
            logs[owner].updates += 1;
            busy[owner] += timer.next(0.0);
            if let Some(cores) = &mut cores {
                touched.clear();
                task.objective.touch(drawn.slice(step * batch, batch), &mut touched);
                busy[owner] +=
                    cores.step_alone(owner, Part::of(Some(touched.blocks()), task.shape.block_len));
            }
        }
        let longest = busy.iter().copied().fold(0.0, f64::max);
        logs.iter_mut()
            .zip(busy)
            .for_each(|(log, busy)| log.waited += (longest - busy) / NANOS_PER_SECOND);
        now += longest + cores.as_ref().map_or(0.0, |cores| cores.partition(owners.len()));
        owners.fill(0);
        share.descend(
            task,
            &mut Plain { w: &mut w, state: &mut state },
            drawn.rows,
            &owners,
            0,
            &mut counter,
        );
    }
}
