//! The memory roof: the time that merely reading an epoch's rows takes.

use std::hint::black_box;
use std::sync::Barrier;
use std::time::Instant;

use crate::data::{Dataset, RowSource, share};
use crate::error::Result;
use crate::kernel::dense::Table;
use crate::kernel::{Drawn, Kernels, vectorized};
use crate::machine::{pin, topology};
use crate::plan::Plan;
use crate::threads::pool_of;

/// The median seconds of an epoch, on as many threads and in the same order.
///
/// Rows are drawn off the clock, so shuffling counts against training and not against its roof.
pub(crate) fn roof(
    plan: &Plan,
    row_sources: Vec<RowSource>,
    data: &Dataset,
    epochs: usize,
) -> Result<f64> {
    let (barrier, placement) = (Barrier::new(plan.workers), topology().placement(plan.pin));
    let spans = pool_of(plan.workers)?.broadcast(|thread| {
        pin(&placement, thread.index());
        let mut row_source = row_sources[thread.index()].clone();
        let epoch = |_| {
            row_source.advance(share(data.rows(), plan.workers, thread.index()));
            barrier.wait();
            let began = Instant::now();
            black_box(read(plan.kernels, data, row_source.drawn()));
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

fn read(kernels: Kernels, data: &Dataset, drawn: Drawn<'_>) -> f32 {
    match data {
        Dataset::Dense(dense) => vectorized!(kernels, |simd| {
            Table::new(simd, dense.floats(), dense.stride(), dense.features(), false).sum(drawn)
        }),
        Dataset::Sparse(sparse) => {
            let mut bits = 0;
            sparse.view().for_each(drawn, |row| {
                bits = row
                    .columns
                    .iter()
                    .zip(row.values)
                    .fold(bits, |bits, (at, x)| bits ^ at ^ x.to_bits());
            });
            f32::from_bits(bits)
        }
    }
}
