//! Discrete events on a virtual clock. The cost model is in `docs/simulator.md`.

use super::Simulation;
use super::queue::{EventQueue, FORESIGHT};
use crate::cluster::{Cluster, JobTimer, NANOS_PER_SECOND};
use crate::data::Shard;
use crate::kernel::prefetch_near;

struct SimClock {
    cluster: Cluster,
    now: f64,
    /// Time for which everyone stood still, which the events' times leave out.
    stalled: f64,
    events: EventQueue,
    jobs: Vec<Job>,
    /// When the server's link is next free, in each direction.
    inbound: f64,
    outbound: f64,
}

struct Job {
    timer: JobTimer,
    /// When its computing begins and ends.
    begin: f64,
    end: f64,
    /// Whether its update has yet to join the queue for the server's link.
    needs_link: bool,
}

pub(super) fn simulate(simulation: &mut Simulation<'_, '_>) {
    let (run, cluster) = (simulation.run, simulation.run.plan.cluster);
    let job = |worker| {
        run.timer(worker).map(|timer| Job { timer, begin: 0.0, end: 0.0, needs_link: false })
    };
    let mut clock = SimClock {
        cluster,
        now: 0.0,
        stalled: simulation.control.clock.seconds() * NANOS_PER_SECOND,
        events: EventQueue::default(),
        jobs: (0..run.plan.workers).map_while(job).collect(),
        inbound: 0.0,
        outbound: 0.0,
    };
    simulation.is_foreseen = run.plan.workers > 4 * FORESIGHT
        && run.plan.shard != Shard::Shared
        && !simulation.hub.coordinator.policy.barrier;
    let deadline = run.plan.limits.max_seconds.unwrap_or(f64::INFINITY);
    while !simulation.is_over() {
        for at in 0..simulation.hub.coordinator.released.len() {
            let worker = simulation.hub.coordinator.released[at] as usize;
            simulation.start(worker);
            clock.schedule(simulation, worker);
        }
        let worker = clock.next_arrival(simulation);
        if simulation.is_foreseen {
            clock.prefetch(simulation);
        }
        let is_ended = simulation.arrive(worker);
        if is_ended {
            clock.end_round(simulation);
        }
        let is_mid_round = simulation.hub.coordinator.policy.barrier && !is_ended;
        let seconds = (clock.now + clock.stalled) / NANOS_PER_SECOND;
        if simulation.is_review_due() || (seconds >= deadline && !is_mid_round) {
            clock.stalled += simulation.review(seconds) * NANOS_PER_SECOND;
        }
    }
    for (job, log) in clock.jobs.iter().zip(&mut simulation.hub.stats.workers) {
        // A wait for parameters was booked in advance, and may reach past the end of the run.
        let unspent = (job.begin - clock.now).max(0.0);
        log.waited += ((clock.now - job.end).max(0.0) - unspent) / NANOS_PER_SECOND;
        let end = (clock.now + clock.stalled) / NANOS_PER_SECOND;
        log.timeline.retain(|span| span.0 < end);
        log.timeline.iter_mut().for_each(|span| span.1 = span.1.min(end));
    }
}

impl SimClock {
    /// Times the job that `worker` has just started.
    #[inline]
    fn schedule(&mut self, simulation: &mut Simulation<'_, '_>, worker: usize) {
        let (Cluster { latency, bandwidth, .. }, job) = (self.cluster, &mut self.jobs[worker]);
        let has_server = !simulation.hub.coordinator.policy.barrier;
        let latency = if has_server { latency.nanos } else { 0.0 };
        job.needs_link = has_server && bandwidth.bits.is_some();
        let mut begin = self.now;
        if job.needs_link {
            self.outbound = self.outbound.max(self.now)
                + bandwidth.nanos_for(simulation.workers[worker].update.bytes());
            begin = self.outbound;
        }
        begin += latency;
        let log = &mut simulation.hub.stats.workers[worker];
        if begin > job.end {
            log.waited += (begin - job.end) / NANOS_PER_SECOND;
        }
        (job.begin, job.end) = (begin, begin + job.timer.next(0.0));
        if log.wants_span(worker) {
            log.timeline.push((
                (begin + self.stalled) / NANOS_PER_SECOND,
                (job.end + self.stalled) / NANOS_PER_SECOND,
            ));
        }
        self.events.push(job.end + latency, worker);
    }

    /// Moves the clock on to the next update that is wholly at the server.
    #[inline]
    fn next_arrival(&mut self, simulation: &Simulation<'_, '_>) -> usize {
        loop {
            let worker;
            (self.now, worker) = self.events.pop().expect("under every policy some job is running");
            if !std::mem::take(&mut self.jobs[worker].needs_link) {
                return worker;
            }
            let bytes = simulation.workers[worker].update.bytes();
            self.inbound = self.inbound.max(self.now) + self.cluster.bandwidth.nanos_for(bytes);
            self.events.push(self.inbound, worker);
        }
    }

    /// Many workers outgrow the cache. Each is fetched in stages, one for each pointer to follow.
    #[inline]
    fn prefetch(&self, simulation: &Simulation<'_, '_>) {
        let foreseen = |events| self.events.foresee(events).map(|at| &simulation.workers[at]);
        if let Some(at) = self.events.foresee(FORESIGHT - 1) {
            prefetch_near(&simulation.workers[at..=at]);
            prefetch_near(&self.jobs[at..=at]);
            prefetch_near(&simulation.hub.stats.workers[at..=at]);
        }
        if let Some(worker) = foreseen(FORESIGHT - 4) {
            prefetch_near(worker.row_source.upcoming());
            prefetch_near(&worker.update.values);
        }
        if let Some(worker) = foreseen(FORESIGHT - 7) {
            simulation.run.task.data.prefetch(worker.row_source.upcoming());
        }
    }

    fn end_round(&mut self, simulation: &mut Simulation<'_, '_>) {
        self.events.clear();
        for worker in simulation.hub.coordinator.cancelled.iter().map(|worker| *worker as usize) {
            let log = &mut simulation.hub.stats.workers[worker];
            let planned = (self.jobs[worker].end + self.stalled) / NANOS_PER_SECOND;
            if let Some(span) = log.timeline.last_mut().filter(|span| span.1 == planned) {
                span.1 = (self.now + self.stalled) / NANOS_PER_SECOND;
            }
            self.jobs[worker].end = self.now;
        }
        let workers = self.jobs.len();
        self.now += self.cluster.all_reduce(simulation.hub.summed_bytes, workers);
        let batch =
            self.cluster.compute.unwrap_or_default().mean(simulation.run.batch_plan.batches[0]);
        self.stalled += simulation.searches as f64
            * (batch + self.cluster.all_reduce(size_of::<f64>(), workers));
    }
}
