//! `--delay FILE`: one worker, which reads the parameters as they were so many updates ago.

use std::collections::VecDeque;

use super::Simulation;
use crate::core::cluster::NANOS_PER_SECOND;
use crate::core::kernel::Floats;
use crate::core::metrics::Stop;
use crate::support::error::Result;

pub(super) fn follow(simulation: &mut Simulation<'_, '_>, delays: &[usize]) -> Result<()> {
    let (run, longest) = (simulation.run, delays.iter().copied().max().unwrap_or(0));
    let job_nanos = run.plan.cluster.batch_nanos(simulation.workers[0].batch)
        * run.plan.batches_per_job() as f64;
    let deadline =
        (run.plan.limits.max_seconds.unwrap_or(f64::INFINITY) * NANOS_PER_SECOND).round();
    // The server's vectors after each of the latest updates, newest first.
    let (mut history, mut newest) = (VecDeque::<Vec<Floats>>::new(), None);
    let mut now = simulation.control.clock.seconds() * NANOS_PER_SECOND;
    simulation.control.monitor.ignores_clock = true;
    for delay in delays.iter().cycle() {
        if simulation.is_over() {
            break;
        }
        let Simulation { server, workers, space, .. } = simulation;
        let was_discarded = server.start(0);
        let shown = &server.aggregator.server;
        if newest.replace(shown.updates) != Some(shown.updates) {
            let mut copy = if history.len() > longest { history.pop_back() } else { None }
                .unwrap_or_else(|| shown.vectors.clone());
            copy.iter_mut().zip(&shown.vectors).for_each(|(copy, vector)| copy.assign(vector));
            history.push_front(copy);
        }
        let delay = (*delay).min(history.len() - 1);
        server.coordinator.backdate(0, delay as u64);
        workers[0].draw(run.task, space);
        workers[0].work_on(run.task, &history[delay], || shown.job_start(was_discarded), space)?;
        now += job_nanos * workers[0].effort();
        if now > deadline {
            simulation.control.monitor.stop_for(Stop::Time);
            return simulation.sample(deadline / NANOS_PER_SECOND).map(drop);
        }
        simulation.deliver(0, now / NANOS_PER_SECOND)?;
        if simulation.is_sample_due() {
            now += simulation.sample(now / NANOS_PER_SECOND)? * NANOS_PER_SECOND;
        }
    }
    Ok(())
}
