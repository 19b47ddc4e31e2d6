//! Discrete events on a virtual clock.

use super::Simulation;
use super::cores::Cores;
use super::network::Network;
use super::queue::{EventQueue, FORESIGHT};
use crate::core::cluster::{Cluster, JobTimer, NANOS_PER_SECOND};
use crate::core::kernel::prefetch_near;
use crate::core::metrics::Stop;
use crate::core::sampling::Shard;
use crate::support::error::Result;
use crate::support::random::{self, Purpose};

struct SimClock<'a> {
    cluster: Cluster,
    network: Network<'a>,
    now: f64,
    /// Time for which everyone stood still, which the events' times leave out.
    stalled: f64,
    events: EventQueue,
    jobs: Vec<JobTimes>,
}

struct JobTimes {
    timer: JobTimer,
    /// When its computing begins and ends.
    begin: f64,
    end: f64,
    /// The time of its event. Any other of its worker's events belongs to a cancelled job.
    due: Option<f64>,
    /// Whether its message has yet to join the queue for the server's link.
    needs_link: bool,
}

pub(super) fn simulate(
    simulation: &mut Simulation<'_, '_>,
    cores: Option<Cores<'_>>,
) -> Result<()> {
    let (run, plan, has_rounds) =
        (simulation.run, simulation.run.plan, simulation.server.coordinator.policy.barrier);
    let job = |worker| {
        run.job_timer(worker).map(|timer| JobTimes {
            timer,
            begin: 0.0,
            end: 0.0,
            due: None,
            needs_link: false,
        })
    };
    let mut clock = SimClock {
        cluster: run.cluster(0),
        network: match cores {
            Some(cores) => Network::SharedMemory { cores: Box::new(cores), has_rounds },
            None => Network::new(has_rounds, plan.method.graph, plan.workers),
        },
        now: 0.0,
        stalled: simulation.control.clock.seconds() * NANOS_PER_SECOND,
        events: EventQueue::default(),
        jobs: (0..plan.workers).map_while(job).collect(),
    };
    simulation.is_foreseen =
        plan.workers > 4 * FORESIGHT && plan.shard != Shard::Shared && !has_rounds;
    let deadline = plan.limits.max_seconds.unwrap_or(f64::INFINITY);
    simulation.control.monitor.ignores_clock = true;
    let ties = &mut random::stream(plan.seed, Purpose::Ties, [0, 0]);
    while !simulation.is_over() {
        for at in 0..simulation.server.coordinator.released.len() {
            let worker = simulation.server.coordinator.released[at] as usize;
            simulation.start(worker)?;
            clock.schedule(simulation, worker);
        }
        let worker = clock.next_arrival(simulation);
        if clock.now + clock.stalled > (deadline * NANOS_PER_SECOND).round() {
            clock.now = deadline * NANOS_PER_SECOND - clock.stalled;
            simulation.control.monitor.stop_for(Stop::Time);
            simulation.sample(deadline)?;
            break;
        }
        if simulation.is_foreseen {
            clock.prefetch(simulation);
        }
        let ends_round = simulation.deliver(worker, clock.seconds(clock.now))?;
        if !simulation.server.coordinator.cancelled.is_empty() {
            clock.cancel_jobs(simulation);
        }
        // Otherwise, of equal workers, the last would lose every tie, and its shard would never count.
        if std::mem::take(&mut simulation.server.has_lost_job) {
            clock.events.first = random::below(ties, plan.workers);
        }
        if ends_round {
            clock.end_round(simulation);
        }
        if simulation.is_sample_due() {
            clock.stalled += simulation.sample(clock.seconds(clock.now))? * NANOS_PER_SECOND;
        }
    }
    for (job, log) in clock.jobs.iter().zip(&mut simulation.server.stats.workers) {
        // A wait for parameters was booked in advance, and may reach past the end of the run.
        let unspent = (job.begin - clock.now).max(0.0);
        log.waited += ((clock.now - job.end).max(0.0) - unspent) / NANOS_PER_SECOND;
        let end = clock.seconds(clock.now);
        log.timeline.retain(|span| span.0 < end);
        log.timeline.iter_mut().for_each(|span| span.1 = span.1.min(end));
    }
    Ok(())
}

impl SimClock<'_> {
    /// What the training clock shows at an event's time.
    #[inline]
    fn seconds(&self, time: f64) -> f64 {
        (time + self.stalled) / NANOS_PER_SECOND
    }

    /// Times the job that worker `number` has just started.
    #[inline]
    fn schedule(&mut self, simulation: &mut Simulation<'_, '_>, number: usize) {
        let (task, worker, job) =
            (simulation.run.task, &simulation.workers[number], &mut self.jobs[number]);
        let begin = self.network.begin(&self.cluster, number, self.now, || worker.bytes_read(task));
        let log = &mut simulation.server.stats.workers[number];
        if begin > job.end {
            log.waited += (begin - job.end) / NANOS_PER_SECOND;
        }
        let end = begin + job.timer.next(0.0) * worker.effort(task);
        let (travel, needs_link) = self.network.travel(&self.cluster, || worker.message.bytes());
        (job.begin, job.end, job.due, job.needs_link) =
            (begin, end, Some(end + travel), needs_link);
        self.events.push(end + travel, number);
        if log.wants_span(number, task.workers) {
            log.timeline.push((self.seconds(begin), self.seconds(end)));
        }
    }

    /// Moves the clock on to the next message that has wholly arrived.
    #[inline]
    fn next_arrival(&mut self, simulation: &Simulation<'_, '_>) -> usize {
        loop {
            let (time, worker) =
                self.events.pop().expect("short of a deadlock, some job is running");
            let job = &mut self.jobs[worker];
            if job.due.take_if(|due| *due == time).is_none() {
                continue;
            }
            // A late job may end while its round's result is still on the way.
            self.now = self.now.max(time);
            if !std::mem::take(&mut job.needs_link) {
                return worker;
            }
            let through = self.network.queue(
                &self.cluster,
                self.now,
                worker,
                &simulation.workers[worker].message,
            );
            job.due = Some(through);
            self.events.push(through, worker);
        }
    }

    /// Many workers outgrow the cache. Each is fetched in stages, one for each pointer to follow.
    #[inline]
    fn prefetch(&self, simulation: &Simulation<'_, '_>) {
        let foreseen = |events| self.events.foresee(events).map(|at| &simulation.workers[at]);
        if let Some(at) = self.events.foresee(FORESIGHT - 1) {
            prefetch_near(&simulation.workers[at..=at]);
            prefetch_near(&self.jobs[at..=at]);
            prefetch_near(&simulation.server.stats.workers[at..=at]);
        }
        if let Some(worker) = foreseen(FORESIGHT - 4) {
            prefetch_near(worker.rows.upcoming());
            if let Some(vector) = worker.message.vectors().first() {
                prefetch_near(&vector.floats);
            }
        }
        if let Some(worker) = foreseen(FORESIGHT - 7) {
            simulation.run.task.outline.prefetch(worker.rows.upcoming());
        }
    }

    fn cancel_jobs(&mut self, simulation: &mut Simulation<'_, '_>) {
        let server = &mut simulation.server;
        for worker in server.coordinator.cancelled.iter().map(|worker| *worker as usize) {
            let JobTimes { begin, end: planned, .. } = self.jobs[worker];
            let (end, log) = (self.now.min(planned), &mut server.stats.workers[worker]);
            if let Some(span) =
                log.timeline.last_mut().filter(|span| span.1 == self.seconds(planned))
            {
                span.1 = self.seconds(end.max(begin));
            }
            log.waited -= (begin - end).max(0.0) / NANOS_PER_SECOND;
            let job = &mut self.jobs[worker];
            (job.begin, job.end, job.due) = (begin.min(end), end, None);
        }
        // Otherwise a far slower worker's events would pile up, one for each round.
        if !server.coordinator.is_any_running() {
            self.events.clear();
        }
    }

    fn end_round(&mut self, simulation: &Simulation<'_, '_>) {
        let (server, workers) = (&simulation.server, simulation.server.coordinator.round().len());
        let (round, traffic) = (server.aggregator.server.updates - 1, server.aggregator.traffic);
        let sent = |worker: usize| (self.jobs[worker].end, server.message_in_round(worker));
        self.now = self.network.end_round(&self.cluster, (round, workers), self.now, traffic, sent);
        let batch =
            self.cluster.compute.unwrap_or_default().mean(simulation.run.batch_plan.batches[0]);
        self.stalled +=
            server.searches as f64 * (batch + self.cluster.all_reduce(size_of::<f64>(), workers));
    }
}
