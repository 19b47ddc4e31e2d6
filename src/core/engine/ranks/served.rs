//! A parameter server on rank 0, with the other ranks as its workers.
//!
//! A worker sends one message for each job: its latest result, and the blocks that its next needs.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Meter, follow, instruct, kind, request_evaluation};
use crate::core::engine::{Run, RunControl};
use crate::core::metrics::Measured;
use crate::core::sampling::{RowSource, Supply};
use crate::core::schedule::Progress;
use crate::core::step::{ParameterServer, Start, Worker, Workspace};
use crate::core::store::Part;
use crate::support::error::Result;
use crate::support::peers::{Packet, Ranks, Unpacker};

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
) -> Result<Measured> {
    let (task, workers) = (run.task, run.plan.workers);
    let inbox = Mutex::new(Inbox { ranks, awaited: 0, early: VecDeque::new() });
    let request = |pass, w: &[f32]| {
        inbox.lock().drain();
        request_evaluation(ranks, pass, w);
    };
    let mut control = control;
    control.monitor.evaluator.request = Some(&request);
    // A shared stream is drawn from in the order that jobs start, so the server deals it out.
    let deals = task.outline.rank_shard.is_none();
    let sources = if deals {
        run.row_sources()
    } else {
        vec![RowSource::new(0, Supply::Given(Vec::new())); workers]
    };
    let proxy = |(number, rows)| {
        Ok(Proxy { worker: run.worker(number, rows)?, has_asked: false, blocks: None })
    };
    let mut proxies: Vec<Proxy> =
        sources.into_iter().enumerate().map(proxy).collect::<Result<_>>()?;
    let (mut server, mut space) = (run.parameter_server()?, Workspace::new(task));
    let (mut packet, mut words, mut starting) = (Packet::default(), Vec::new(), Vec::new());

    control.sample_paused(server.aggregator.status()?);
    instruct(ranks, &control.instructions);
    let began = !control.instructions.stop;
    inbox.lock().awaited = if began { workers } else { 0 };
    control.clock.resume();
    while !control.instructions.stop {
        let number = inbox.lock().next(&mut words);
        let (proxy, mut message) = (&mut proxies[number], Unpacker(&words));
        proxy.has_asked = true;
        if let Some(blocks) = message.optional_run() {
            blocks.clone_into(proxy.blocks.get_or_insert_default());
        }
        starting.push(number as u32);
        if server.coordinator.is_running(number) {
            proxy.worker.message.unpack(task, &mut message);
            server.aggregator.server.time = control.clock.seconds();
            server.deliver(number, &mut proxy.worker)?;
            for worker in &server.coordinator.cancelled {
                ranks.0.send(*worker as usize + 1, &packet.clear().number(kind::CANCEL).0);
            }
            starting.clone_from(&server.coordinator.released);
            if server.aggregator.rows() >= control.instructions.until {
                control.sample_server(&mut server.aggregator)?;
            }
        }
        for number in starting.drain(..).map(|number| number as usize) {
            let proxy = &mut proxies[number];
            if !control.instructions.stop
                && server.coordinator.is_ready(number)
                && std::mem::take(&mut proxy.has_asked)
            {
                pack_start(&mut server, number, proxy, deals, &mut space, &mut packet);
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
    Ok(Measured { stats: server.stats, events: server.events, ..control.monitor.finish() })
}

/// Starts a job for worker `number`, and writes the message that tells it so.
fn pack_start(
    server: &mut ParameterServer<'_>,
    number: usize,
    proxy: &mut Proxy,
    deals: bool,
    space: &mut Workspace,
    packet: &mut Packet,
) {
    let was_discarded = server.start(number);
    let (step_size, done) =
        (server.aggregator.server.step_size, server.aggregator.server.progress());
    let (task, vectors) =
        (server.aggregator.server.task, server.aggregator.server.vectors_for(number));
    if deals {
        proxy.worker.draw(task, space);
    }
    let asked = Part::of(proxy.blocks.as_deref(), task.shape.block_len);
    packet
        .clear()
        .number(kind::START)
        .number(done.rows)
        .number(done.steps)
        .number(step_size.base().to_bits());
    packet.number(was_discarded.into()).run(proxy.worker.rows.drawn().rows);
    proxy.worker.read(task, space, |vector, drawn, copy| {
        if deals { drawn } else { asked }.read(&vectors[vector], copy);
        packet.run(copy);
    });
}

pub(super) fn work(
    run: &Run<'_>,
    ranks: Ranks,
    mut control: RunControl<'_>,
    meter: &mut Meter<'_>,
) -> Result<Measured> {
    let (task, number, evaluator) = (run.task, ranks.0.rank() - 1, control.monitor.evaluator);
    let is_dealt = task.outline.rank_shard.is_none();
    let rows = if is_dealt {
        RowSource::new(number, Supply::Given(Vec::new()))
    } else {
        run.rows_on_rank(number)
    };
    let (mut worker, mut space) = (run.worker(number, rows)?, Workspace::new(task));
    let (mut packet, mut inbox) = (Packet::default(), Vec::new());
    let policy = run.plan.strategy.policy(run.plan.workers);
    let may_be_cancelled =
        policy.barrier || policy.cancels || !run.plan.method.traits.has_plain_server;
    let longest_sleep = if may_be_cancelled { CANCEL_POLL } else { Duration::MAX };
    let instructions = &mut control.instructions;
    follow(ranks, &evaluator, instructions, &mut inbox);
    meter.timer.resume(instructions);
    while !instructions.stop {
        if !is_dealt {
            worker.draw(task, &mut space);
        }
        let blocks = worker.blocks_to_read(task, &space).filter(|_| !is_dealt);
        worker.message.pack(packet.clear().optional_run(blocks));
        ranks.0.send(0, &packet.0);
        if !follow(ranks, &evaluator, instructions, &mut inbox) {
            break;
        }
        meter.count_round_trip(packet.bytes(), size_of_val(&inbox[..]));

        let (began, mut message) = (Instant::now(), Unpacker(&inbox));
        let (_, done) =
            (message.number(), Progress { rows: message.number(), steps: message.number() });
        instructions.step_size.set_base(f64::from_bits(message.number()));
        let start =
            Start { step_size: instructions.step_size, done, was_discarded: message.number() != 0 };
        let dealt: &[u32] = message.run();
        if let Supply::Given(rows) = &mut worker.rows.supply {
            dealt.clone_into(rows);
            worker.draw(task, &mut space);
        }
        worker.read(task, &mut space, |_, _, copy| copy.assign(message.run()));
        worker.compute(task, start, &mut space)?;
        meter.end_job(began, |end| {
            std::thread::sleep(end.saturating_duration_since(Instant::now()).min(longest_sleep));
            !ranks.0.has_message(0)
        });
    }
    Ok(control.monitor.finish())
}
