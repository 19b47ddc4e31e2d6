//! A parameter server on rank 0, with the other ranks as its workers.
//!
//! A worker sends one message for each job: its latest update, and the blocks that its next needs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Meter, follow, instruct, kind, request_evaluation};
use crate::data::RowSource;
use crate::engine::{Run, RunControl};
use crate::metrics::Measured;
use crate::peers::{Packet, Ranks, Unpacker};
use crate::step::{ParameterServer, Worker, Workspace};
use crate::store::Part;
use crate::strategy::Fate;

/// How often a paused worker that could be cancelled looks for a message.
const CANCEL_POLL: Duration = Duration::from_micros(200);

/// The workers' messages, in the order that they came.
struct Inbox {
    ranks: Ranks,
    /// Workers whose next message is still to come.
    awaited: usize,
    early: VecDeque<(usize, Vec<u32>)>,
}

impl Inbox {
    /// Returns the sender's number among the workers.
    fn next(&mut self, words: &mut Vec<u32>) -> usize {
        let Some((worker, early)) = self.early.pop_front() else { return self.receive(words) };
        *words = early;
        worker
    }

    fn receive(&mut self, words: &mut Vec<u32>) -> usize {
        self.awaited -= 1;
        self.ranks.0.receive(None, words) - 1
    }

    /// Waits until every worker is listening. Their messages keep their order.
    fn drain(&mut self) {
        while self.awaited > 0 {
            let mut words = Vec::new();
            let worker = self.receive(&mut words);
            self.early.push_back((worker, words));
        }
    }
}

/// The server's stand-in for a worker.
struct Proxy {
    worker: Worker,
    has_asked: bool,
    /// The blocks that it asked for, unless it needs them all.
    blocks: Option<Vec<u32>>,
}

pub(super) fn serve(
    run: &Run<'_>,
    ranks: Ranks,
    control: RunControl<'_>,
    meter: &mut Meter<'_>,
) -> Measured {
    let (task, workers) = (run.task, run.plan.workers);
    let inbox = Mutex::new(Inbox { ranks, awaited: 0, early: VecDeque::new() });
    let call = |w: &[f32]| {
        inbox.lock().drain();
        request_evaluation(ranks, w);
    };
    let mut control = control;
    control.monitor.objective.request_evaluation = Some(&call);
    // A shared stream is drawn from in the order that jobs start, so the server deals it out.
    let deals = task.data.rank_shard().is_none();
    let row_sources =
        if deals { run.row_sources() } else { vec![RowSource::Given(Vec::new()); workers] };
    let proxy = |(number, row_source)| Proxy {
        worker: run.worker(number, row_source),
        has_asked: false,
        blocks: None,
    };
    let mut proxies: Vec<Proxy> = row_sources.into_iter().enumerate().map(proxy).collect();
    let (mut hub, mut space, mut packet, mut words) =
        (run.hub(), Workspace::new(task), Packet::default(), Vec::new());
    let mut starting = Vec::new();

    control.review(0, 0, None, run.initial);
    instruct(ranks, &control.instructions);
    let began = !control.instructions.stop;
    inbox.lock().awaited = if began { workers } else { 0 };
    control.clock.resume();
    while !control.instructions.stop {
        let number = inbox.lock().next(&mut words);
        let (proxy, mut message) = (&mut proxies[number], Unpacker(&words));
        proxy.has_asked = true;
        let (asks_for_blocks, blocks) = (message.number() != 0, message.run());
        if asks_for_blocks {
            blocks.clone_into(proxy.blocks.get_or_insert_default());
        }
        starting.push(number as u32);
        if hub.coordinator.is_running(number) {
            proxy.worker.unpack(task, &mut message);
            deliver(&mut hub, run, ranks, number, &mut proxy.worker);
            starting.clone_from(&hub.coordinator.released);
            if hub.rows() >= control.instructions.until {
                control.oversee(hub.rows(), hub.server.updates, &hub.server.w);
                hub.server.step_size = control.instructions.step_size;
            }
        }
        for number in starting.drain(..).map(|number| number as usize) {
            let proxy = &mut proxies[number];
            if !control.instructions.stop
                && hub.coordinator.is_ready(number)
                && std::mem::take(&mut proxy.has_asked)
            {
                hub.start(number);
                pack_start(&hub, run, proxy, deals, &mut space, &mut packet);
                ranks.0.send(number + 1, &packet.0);
                meter.bytes += packet.bytes();
                inbox.lock().awaited += 1;
            }
        }
    }
    if began {
        super::tell_all(ranks, packet.clear().number(kind::CANCEL));
        inbox.lock().drain();
        instruct(ranks, &control.instructions);
    }
    Measured { stats: hub.stats, events: hub.events, ..control.monitor.finish() }
}

fn deliver(
    hub: &mut ParameterServer<'_>,
    run: &Run<'_>,
    ranks: Ranks,
    number: usize,
    worker: &mut Worker,
) {
    if hub.arrive(number, worker, worker.job_rows(run.task)) == Fate::Apply
        && hub.coordinator.policy.barrier
    {
        hub.end_round(|_| unreachable!("the plan allows no line search with spares"));
        for worker in &hub.coordinator.cancelled {
            ranks.0.send(*worker as usize + 1, &[kind::CANCEL as u32, 0]);
        }
    }
}

fn pack_start(
    hub: &ParameterServer<'_>,
    run: &Run<'_>,
    proxy: &mut Proxy,
    deals: bool,
    space: &mut Workspace,
    packet: &mut Packet,
) {
    let (task, server) = (run.task, &hub.server);
    if deals {
        proxy.worker.draw(task, space);
    }
    let asked = proxy
        .blocks
        .as_deref()
        .map(|blocks| Part::Blocks { blocks, block_len: task.shape.block_len });
    packet
        .clear()
        .number(kind::START)
        .number(server.rows)
        .number(server.step_size.base().to_bits());
    packet.run(proxy.worker.row_source.drawn().rows);
    proxy.worker.read(task, space, |drawn, seen| {
        if deals { drawn } else { asked.unwrap_or(Part::All) }.read(&server.w, seen);
        packet.run(seen);
    });
}

pub(super) fn work(
    run: &Run<'_>,
    ranks: Ranks,
    mut control: RunControl<'_>,
    meter: &mut Meter<'_>,
) -> Measured {
    let (task, number, objective) = (run.task, ranks.0.rank() - 1, control.monitor.objective);
    let is_dealt = task.data.rank_shard().is_none();
    let mut worker = run.worker(
        number,
        if is_dealt { RowSource::Given(Vec::new()) } else { run.feed_on_rank(number) },
    );
    let (mut space, mut packet, mut inbox, mut has_worked) =
        (Workspace::new(task), Packet::default(), Vec::new(), false);
    let instructions = &mut control.instructions;
    follow(ranks, &objective, instructions, &mut inbox);
    meter.timer.resume(instructions);
    while !instructions.stop {
        if !is_dealt {
            worker.draw(task, &mut space);
        }
        let blocks = worker.blocks_to_read(task, &space).filter(|_| !is_dealt);
        packet.clear().number(blocks.is_some().into()).run(blocks.unwrap_or_default());
        if has_worked {
            worker.pack(task, &mut packet);
        }
        ranks.0.send(0, &packet.0);
        if !follow(ranks, &objective, instructions, &mut inbox) {
            break;
        }
        meter.count_round_trip(packet.bytes(), size_of_val(&inbox[..]));

        let (began, mut start) = (Instant::now(), Unpacker(&inbox));
        let (_, rows) = (start.number(), start.number());
        instructions.step_size.set_base(f64::from_bits(start.number()));
        let dealt: &[u32] = start.run();
        if let RowSource::Given(rows) = &mut worker.row_source {
            dealt.clone_into(rows);
            worker.draw(task, &mut space);
        }
        worker.read(task, &space, |_, seen| seen.assign(start.run()));
        worker.compute(task, instructions.step_size, rows, &mut space);
        has_worked = true;
        meter.end_job(began, |end| {
            let most = if run.plan.strategy.policy(run.plan.workers).barrier {
                CANCEL_POLL
            } else {
                Duration::MAX
            };
            std::thread::sleep(end.saturating_duration_since(Instant::now()).min(most));
            !ranks.0.has_message(0)
        });
    }
    control.monitor.finish()
}
