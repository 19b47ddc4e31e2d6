//! Lockstep rounds over MPI, with one worker on each rank.

use std::time::Instant;

use super::{Meter, follow, instruct, request_evaluation};
use crate::core::engine::lockstep::{self, Group};
use crate::core::engine::timer::sleep_until;
use crate::core::engine::{Instructions, Run, RunControl};
use crate::core::metrics::{Measured, WorkerLog};
use crate::core::step::{Message, RoundPath, Status, Worker};
use crate::support::error::Result;
use crate::support::peers::{Packet, Ranks, Unpacker};

pub(super) fn run(
    run: &Run<'_>,
    ranks: Ranks,
    control: RunControl<'_>,
    meter: &mut Meter<'_>,
) -> Result<Measured> {
    let request = |pass, w: &[f32]| request_evaluation(ranks, pass, w);
    let mut control = control;
    if ranks.is_leader() {
        control.monitor.evaluator.request = Some(&request);
    }
    let (packet, inbox, lens, sources, listeners) = Default::default();
    let received = Message::new(run.task.shape);
    let mut group = Collective {
        run,
        ranks,
        control,
        meter,
        received,
        packet,
        inbox,
        lens,
        sources,
        listeners,
    };
    lockstep::work(run, ranks.0.rank(), run.rows_on_rank(ranks.0.rank()), &mut group)?;

    let mut measured = group.control.monitor.finish();
    let log = &group.meter.timer.log;
    for (updates, dropped) in ranks.gather(&(log.updates, log.dropped)) {
        let mut log = WorkerLog::default();
        (log.updates, log.dropped) = (updates, dropped);
        log.record(0, updates);
        measured.stats.workers.push(log);
    }
    Ok(measured)
}

struct Collective<'r, 'c, 'm> {
    run: &'r Run<'r>,
    ranks: Ranks,
    control: RunControl<'c>,
    meter: &'r mut Meter<'m>,
    received: Message,
    packet: Packet,
    inbox: Vec<u32>,
    lens: Vec<i32>,
    /// The ranks that this one hears from, and that hear from it.
    sources: Vec<usize>,
    listeners: Vec<usize>,
}

impl Collective<'_, '_, '_> {
    /// Leaves every rank's message in the inbox.
    fn all_gather(&mut self, own: &Message) {
        own.pack(self.packet.clear());
        self.ranks.0.all_gather(&self.packet.0, &mut self.inbox, &mut self.lens);
        self.sources.clear();
        self.sources.extend(0..self.ranks.0.size());
    }

    fn each_received(&mut self, mut each: impl FnMut(usize, &Message) -> Result<()>) -> Result<()> {
        let mut all = Unpacker(&self.inbox);
        self.sources.iter().try_for_each(|source| {
            self.received.unpack(self.run.task, &mut all);
            each(*source, &self.received)
        })
    }
}

impl Group for Collective<'_, '_, '_> {
    fn meet(&mut self, status: Status<'_>) -> Result<Instructions> {
        let control = &mut self.control;
        if self.ranks.is_leader() {
            control.sample_paused(status);
            instruct(self.ranks, &control.instructions);
        } else {
            follow(
                self.ranks,
                &control.monitor.evaluator,
                &mut control.instructions,
                &mut self.inbox,
            );
        }
        control.clock.resume();
        self.meter.timer.resume(&control.instructions);
        Ok(control.instructions)
    }

    fn time_job(&mut self, work: impl FnOnce() -> Result<()>) -> Result<()> {
        let began = Instant::now();
        work()?;
        self.meter.end_job(began, sleep_until);
        Ok(())
    }

    fn exchange(
        &mut self,
        worker: &mut Worker,
        round: u64,
        weights: &[f32],
        mut each: impl FnMut(usize, f32, &Message) -> Result<()>,
    ) -> Result<()> {
        let (link, rank) = (self.ranks.0, self.ranks.0.rank());
        if self.run.task.fast.rounds == RoundPath::AllReduce {
            let own = &mut worker.message.vectors_mut()[0];
            own.scale(weights[rank]);
            self.received.clear();
            let sum = self.received.push(false);
            sum.floats.resize(own.floats.len());
            link.all_reduce(&own.floats, &mut sum.floats);
            self.meter.count_round(own.bytes() as u64, own.bytes());
            return each(rank, 1.0, &self.received);
        }
        if let Some(graph) = &self.run.plan.method.graph {
            graph.sources(round, rank, &mut self.sources);
            graph.listeners(round, rank, &mut self.listeners);
            worker.message.pack(self.packet.clear());
            link.swap(&self.packet.0, &self.listeners, &self.sources, &mut self.inbox);
            self.meter.count_swap(self.packet.bytes(), self.listeners.len() - 1);
        } else {
            self.all_gather(&worker.message);
            self.meter.count_round(self.packet.bytes(), size_of_val(&self.inbox[..]) / 2);
        }
        self.each_received(|source, message| each(source, weights[source], message))
    }

    fn total(&mut self, own: f64) -> Result<f64> {
        let link = self.ranks.0;
        link.all_gather(
            &self.packet.clear().number(own.to_bits()).0,
            &mut self.inbox,
            &mut self.lens,
        );
        let mut all = Unpacker(&self.inbox);
        Ok((0..link.size()).map(|_| f64::from_bits(all.number())).sum())
    }

    fn gather_off_clock(&mut self, own: &Message, mut each: impl FnMut(&Message)) -> Result<()> {
        self.ranks.0.barrier();
        self.control.pause();
        self.all_gather(own);
        self.each_received(|_, message| {
            each(message);
            Ok(())
        })
    }

    fn log(&mut self) -> &mut WorkerLog {
        &mut self.meter.timer.log
    }
}
