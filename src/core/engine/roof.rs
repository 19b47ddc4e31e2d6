//! The memory roof: the time that merely reading an epoch's rows takes.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use crate::core::objective::Outline;
use crate::core::plan::Plan;
use crate::core::sampling::{RowSource, share};
use crate::support::error::Result;
use crate::support::machine::{pin, topology};
use crate::support::threads::pool_of;

/// The median seconds of an epoch, on as many threads and in the same order.
///
/// Rows are drawn off the clock, so shuffling counts against training and not against its roof.
pub(crate) fn roof(
    plan: &Plan,
    row_sources: Vec<RowSource>,
    outline: &Outline<'_>,
    epochs: usize,
) -> Result<f64> {
    let (barrier, placement) = (Barrier::new(plan.workers), topology().placement(plan.pin));
    let spans = pool_of(plan.workers)?.broadcast(|thread| {
        pin(&placement, thread.index());
        let mut row_source = row_sources[thread.index()].clone();
        let epoch = |_| {
            row_source.advance(share(outline.rows, plan.workers, thread.index()));
            barrier.wait();
            let began = Instant::now();
            black_box(outline.stored.map(|rows| rows.read(plan.kernels, row_source.drawn())));
            let seconds = began.elapsed().as_secs_f64();
            barrier.wait();
            seconds
        };
        (0..epochs).map(epoch).collect::<Vec<_>>()
    });
    let slowest = |epoch: usize| spans.iter().map(|spans| spans[epoch]).fold(0.0, f64::max);
    let mut seconds: Vec<f64> = (0..epochs).map(slowest).collect();
    seconds.sort_by(f64::total_cmp);
    Ok(seconds[epochs / 2])
}
