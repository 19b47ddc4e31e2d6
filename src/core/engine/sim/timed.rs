//! Discrete events on a virtual clock.

use super::Simulation;
use super::absences::Absences;
use super::cores::Cores;
use super::network::Network;
use super::queue::{EventQueue, FORESIGHT};
use crate::core::cluster::{Cluster, JobTimer, Link, NANOS_PER_SECOND};
use crate::core::kernel::prefetch_near;
use crate::core::metrics::{Stop, WorkerStats};
use crate::core::sampling::Shard;
use crate::core::strategy::{Coordinator, Kind, Rounds};
use crate::support::error::{Result, refuse};
use crate::support::random::{self, Purpose};

struct SimClock<'a> {
    cluster: Cluster,
    network: Network<'a>,
    now: f64,
    /// Time for which everyone stood still, which the events' times leave out.
    stalled: f64,
    events: EventQueue,
    jobs: Vec<JobTimes>,
    absences: Absences,
    /// How long a round may last, and when this one's time is up.
    timeout: f64,
    round_due: f64,
    /// The workers and the slowest link of this round's all-reduce.
    ring: (usize, Link),
    /// Under `round-robin`, the worker that commits next. No event is then queued.
    turn: Option<usize>,
}

enum Next {
    Arrival(usize),
    /// A worker comes or goes.
    Change,
    Timeout,
    Nothing,
}

struct JobTimes {
    timer: JobTimer,
    started: u64,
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
            started: 0,
            begin: 0.0,
            end: 0.0,
            due: None,
            needs_link: false,
        })
    };
    let (absences, absent) = Absences::new(&plan.cluster, plan.workers, plan.seed);
    let timeout = if let Kind::Sync(Rounds { timeout: Some(nanos), .. }) = plan.strategy {
        nanos as f64
    } else {
        f64::INFINITY
    };
    let mut clock = SimClock {
        absences,
        timeout,
        round_due: timeout,
        ring: Default::default(),
        turn: (plan.strategy == Kind::RoundRobin).then_some(0),
        cluster: run.cluster(0),
        network: match cores {
            Some(cores) => Network::SharedMemory { cores: Box::new(cores), has_rounds },
            None => {
                Network::new(&plan.cluster, has_rounds, plan.method.graph.clone(), plan.workers)
            }
        },
        now: 0.0,
        stalled: simulation.control.clock.seconds() * NANOS_PER_SECOND,
        events: EventQueue::default(),
        jobs: (0..plan.workers).map_while(job).collect(),
    };
    simulation.is_foreseen = plan.workers > 4 * FORESIGHT
        && plan.shard != Shard::Shared
        && !has_rounds
        && clock.turn.is_none();
    let deadline = plan.limits.max_seconds.unwrap_or(f64::INFINITY);
    simulation.control.monitor.ignores_clock = true;
    let ties = &mut random::stream(plan.seed, Purpose::Ties, [0, 0]);
    if !absent.is_empty() {
        simulation.server.coordinator.start_without(&absent);
    }
    // Workers that come and go may never stay long enough to finish a job.
    let (mut changes, most_changes) = (0, 1_000_000 + 100 * plan.workers);
    while !simulation.is_over() {
        for at in 0..simulation.server.coordinator.released.len() {
            let worker = simulation.server.coordinator.released[at] as usize;
            simulation.start(worker)?;
            clock.schedule(simulation, worker)?;
        }
        let (before, next) = (clock.now, clock.advance(simulation));
        let is_late = clock.now + clock.stalled > (deadline * NANOS_PER_SECOND).round();
        if is_late || matches!(next, Next::Nothing) {
            if plan.cluster.has_absences() && simulation.server.aggregator.rows() == 0 {
                refuse!(
                    "no worker was present for long enough to finish a job{}",
                    if is_late { " within --max-seconds" } else { "" }
                );
            }
            clock.now = if is_late { deadline * NANOS_PER_SECOND - clock.stalled } else { before };
            simulation.control.monitor.stop_for(if is_late { Stop::Time } else { Stop::Left });
            simulation.sample(if is_late { deadline } else { clock.seconds(before) })?;
            break;
        }
        if simulation.is_foreseen {
            clock.prefetch(simulation);
        }
        let ends_round = match next {
            Next::Arrival(worker) => {
                changes = 0;
                clock.join_ring(worker);
                simulation.deliver(worker, clock.seconds(clock.now))?
            }
            _ if changes > most_changes => refuse!(
                "workers came and went {most_changes} times, and none was present for long enough to finish a job"
            ),
            _ => {
                changes += 1;
                simulation.server.aggregator.server.time = clock.seconds(clock.now);
                clock.follow(simulation, next)?
            }
        };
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
            clock.stalled += simulation
                .sample_closing(clock.seconds(clock.now), |stats| clock.close(stats))?
                * NANOS_PER_SECOND;
        }
    }
    clock.close(&mut simulation.server.stats);
    Ok(())
}

impl SimClock<'_> {
    /// Completes the workers' figures, for a run that ends now.
    fn close(&self, stats: &mut WorkerStats) {
        let end = self.seconds(self.now);
        for (worker, (job, log)) in self.jobs.iter().zip(&mut stats.workers).enumerate() {
            if let Some(went) = self.absences.absent_since(worker) {
                log.add_absence(self.seconds(went), self.seconds(self.now.max(went)));
                log.waited -= (self.now - went).max(0.0) / NANOS_PER_SECOND;
            }
            // A wait for parameters was booked in advance, and may reach past the end of the run.
            let unspent = (job.begin - self.now).max(0.0);
            log.waited += ((self.now - job.end).max(0.0) - unspent) / NANOS_PER_SECOND;
            log.timeline.retain(|span| span.0 < end);
            log.timeline.iter_mut().for_each(|span| span.1 = span.1.min(end));
        }
    }

    /// What the training clock shows at an event's time.
    #[inline]
    fn seconds(&self, time: f64) -> f64 {
        (time + self.stalled) / NANOS_PER_SECOND
    }

    /// Times the job that worker `number` has just started.
    #[inline]
    fn schedule(&mut self, simulation: &mut Simulation<'_, '_>, number: usize) -> Result<()> {
        let (link, bytes) = (self.cluster.link(number), || simulation.bytes_sent(number));
        let (travel, needs_link) = self.network.travel(link, bytes);
        let (task, worker, job) =
            (simulation.run.task, &simulation.workers[number], &mut self.jobs[number]);
        let begin = self.network.begin(link, number, self.now, || worker.bytes_read(task));
        let log = &mut simulation.server.stats.workers[number];
        if begin > job.end {
            log.waited += (begin - job.end) / NANOS_PER_SECOND;
        }
        let end = begin
            + match self.cluster.compute.as_ref().and_then(|compute| compute.own.as_ref()) {
                Some(own) => job.timer.ask(own, number, job.started)?,
                None => job.timer.next(0.0) * worker.effort(),
            };
        job.started += 1;
        (job.begin, job.end, job.due, job.needs_link) =
            (begin, end, Some(end + travel), needs_link);
        if self.turn.is_none() {
            self.events.push(end + travel, number);
        }
        if log.wants_span(number, task.workers) {
            log.timeline.push((self.seconds(begin), self.seconds(end)));
        }
        Ok(())
    }

    /// Handles a change of presence or a timeout. Returns whether it ended a round.
    #[inline(never)]
    fn follow(&mut self, simulation: &mut Simulation<'_, '_>, next: Next) -> Result<bool> {
        if let Next::Timeout = next {
            self.round_due = f64::INFINITY;
            return simulation.server.follow(Coordinator::time_out);
        }
        let worker = self.absences.pop();
        let Some(went) = self.absences.turn(worker, self.now) else {
            return simulation.server.follow(|coordinator| coordinator.leave(worker));
        };
        let log = &mut simulation.server.stats.workers[worker];
        log.add_absence(self.seconds(went), self.seconds(self.now));
        log.waited -= (self.now - went) / NANOS_PER_SECOND;
        simulation.server.follow(|coordinator| coordinator.join(worker))
    }

    #[inline]
    fn join_ring(&mut self, worker: usize) {
        if let Network::Ring = self.network {
            self.ring = (self.ring.0 + 1, self.ring.1.slower(self.cluster.link(worker)));
        }
    }

    /// Moves the clock on to the next event. A message counts once it has wholly arrived, and wins a tie.
    #[inline]
    fn advance(&mut self, simulation: &Simulation<'_, '_>) -> Next {
        if let Some(worker) = self.turn {
            let job = &mut self.jobs[worker];
            let mut due = job.due.take().expect("every worker has a job");
            if job.needs_link {
                due = self.network.queue(
                    due,
                    worker,
                    &simulation.workers[worker].message,
                    simulation.bytes_sent(worker),
                );
            }
            (self.now, self.turn) = (self.now.max(due), Some((worker + 1) % self.jobs.len()));
            return Next::Arrival(worker);
        }
        loop {
            let change = self.absences.next_time();
            let timer = change.min(self.round_due);
            if timer.is_finite() && timer < self.events.next_time() {
                if change > self.round_due {
                    self.now = self.now.max(timer);
                    return Next::Timeout;
                }
                // A worker whose job has ended stays until its message has arrived.
                let job = &self.jobs[self.absences.next_worker()];
                let Some(arrival) = job.due.filter(|due| job.end <= change && *due > change) else {
                    self.now = self.now.max(timer);
                    return Next::Change;
                };
                let worker = self.absences.pop();
                self.absences.plan(worker, Some(arrival));
                continue;
            }
            let Some((time, worker)) = self.events.pop() else { return Next::Nothing };
            let job = &mut self.jobs[worker];
            if job.due.take_if(|due| *due == time).is_none() {
                continue;
            }
            // A late job may end while its round's result is still on the way.
            self.now = self.now.max(time);
            if !std::mem::take(&mut job.needs_link) {
                return Next::Arrival(worker);
            }
            let through = self.network.queue(
                self.now,
                worker,
                &simulation.workers[worker].message,
                simulation.bytes_sent(worker),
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
        for at in 0..simulation.server.coordinator.cancelled.len() {
            simulation.forget_job(simulation.server.coordinator.cancelled[at] as usize);
        }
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
        } else if self.events.len() > 4 * self.jobs.len() {
            self.events.prune(|time, worker| self.jobs[worker].due == Some(time));
        }
    }

    fn end_round(&mut self, simulation: &Simulation<'_, '_>) {
        let (server, (senders, slowest)) = (&simulation.server, std::mem::take(&mut self.ring));
        // Backup workers are part of the ring.
        let workers =
            if self.absences.is_empty() { server.coordinator.round().len() } else { senders };
        let (round, traffic) = (server.aggregator.server.updates - 1, server.aggregator.traffic);
        let sent = |worker: usize| (self.jobs[worker].end, server.message_in_round(worker));
        self.now = self.network.end_round(
            &self.cluster,
            (round, workers, slowest),
            self.now,
            traffic,
            sent,
        );
        self.round_due = self.now + self.timeout;
        let batch = self.cluster.batch_nanos(simulation.run.batch_plan.batches[0]);
        self.stalled +=
            server.searches as f64 * (batch + slowest.all_reduce(size_of::<f64>(), workers));
    }
}
