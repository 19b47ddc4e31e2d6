//! Synchronous SGD by collectives, with a worker and a replica of the server on each rank.

use std::convert::Infallible;
use std::time::Instant;

use super::{Meter, follow, instruct, request_evaluation};
use crate::engine::timer::sleep_until;
use crate::engine::{Run, RunControl};
use crate::metrics::Measured;
use crate::peers::{Packet, Ranks, Unpacker};
use crate::schedule::Curve;
use crate::step::{Server, Sum, Update, Workspace};

pub(super) fn run(
    run: &Run<'_>,
    ranks: Ranks,
    control: RunControl<'_>,
    meter: &mut Meter<'_>,
) -> Measured {
    let (task, link, rank, round_rows) = (run.task, ranks.0, ranks.0.rank(), run.round_rows());
    let call = |w: &[f32]| request_evaluation(ranks, w);
    let mut control = control;
    if ranks.is_leader() {
        control.monitor.objective.request_evaluation = Some(&call);
    }
    let weights = run.round_weights();
    // An all-reduce sums in an order of its own, which no replay could follow. Nor may the ranks of
    // a line search differ by even a rounding.
    let reduces =
        !task.shape.sparse && !run.records && !matches!(run.plan.curve, Curve::Armijo { .. });
    let (mut worker, mut space) = (run.worker(rank, run.feed_on_rank(rank)), Workspace::new(task));
    let mut server = Server::new(task, run.initial, run.step_size);
    let (mut sum, mut other) = (Sum::new(task.shape), Update::new(task.shape));
    let (mut packet, mut inbox, mut lens) = (Packet::default(), Vec::new(), Vec::new());
    loop {
        if ranks.is_leader() {
            control.review(server.rows, server.updates, server.searched, &server.w);
            instruct(ranks, &control.instructions);
        } else {
            follow(ranks, &control.monitor.objective, &mut control.instructions, &mut inbox);
        }
        if control.instructions.stop {
            break;
        }
        control.clock.resume();
        meter.timer.resume(&control.instructions);
        server.step_size = control.instructions.step_size;
        while server.rows < control.instructions.until {
            let began = Instant::now();
            worker.job(task, &server.w, server.step_size, server.rows, &mut space);
            meter.end_job(began, sleep_until);
            let update = if reduces {
                worker.update.scale(weights[rank]);
                other.values.resize(server.w.len());
                link.all_reduce(&worker.update.values, &mut other.values);
                meter.count_round(worker.update.bytes() as u64, other.bytes());
                &mut other
            } else {
                worker.update.pack(packet.clear());
                link.all_gather(&packet.0, &mut inbox, &mut lens);
                let mut all = Unpacker(&inbox);
                for weight in &weights {
                    other.unpack(&mut all);
                    sum.add(task.kernels, *weight, &other);
                }
                meter.count_round(packet.bytes(), size_of_val(&inbox[..]) / 2);
                sum.take()
            };
            let Ok(()) = server.search(task, update, |w| {
                let own = task.model.loss_sum(task.batch(worker.row_source.drawn()), w);
                link.all_gather(&packet.clear().number(own.to_bits()).0, &mut inbox, &mut lens);
                let mut all = Unpacker(&inbox);
                Ok::<_, Infallible>(
                    weights.iter().map(|_| f64::from_bits(all.number())).sum::<f64>()
                        / round_rows as f64,
                )
            });
            server.commit(task, update, round_rows, 1.0);
        }
    }
    let mut measured = control.monitor.finish();
    measured.stats.workers.resize_with(weights.len(), Default::default);
    for log in &mut measured.stats.workers {
        log.updates = server.updates;
        log.record(0, server.updates);
    }
    measured
}
