//! Timing the server's part of a job, on one thread.

use std::time::Instant;

use super::Run;
use crate::core::step::{Message, Sender, Workspace};
use crate::core::strategy::Fate;
use crate::support::error::Result;

/// Messages are made until they hold this many values, so that sparse ones range over the whole model.
const VALUES: usize = 200_000;
const PASSES: usize = 9;

impl Run<'_> {
    /// The nanoseconds to add a worker's message to a sum, and to apply that sum.
    pub fn time_server(&self) -> Result<[f64; 2]> {
        let (mut aggregator, mut space) = (self.aggregator(0..1)?, Workspace::new(self.task));
        let mut worker = self.worker(0, self.row_sources().remove(0))?;
        let sender = Sender {
            worker: 0,
            rows: worker.batch,
            staleness: 0,
            weight: 1.0,
            proposed: Fate::Hold,
        };
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..PASSES {
            let (mut messages, mut values) = (Vec::<Message>::new(), 0);
            while values < VALUES {
                worker.job(&mut aggregator.server, false, &mut space)?;
                values += 1 + worker.message.values();
                messages.push(worker.message.clone());
            }
            let began = Instant::now();
            for message in &messages {
                aggregator.add_to_round(sender, message)?;
            }
            let merge = began.elapsed();
            aggregator.end_round(sender.rows, |_| Ok(0.0))?;
            let began = Instant::now();
            for message in &mut messages {
                aggregator.receive(Sender { proposed: Fate::Apply, ..sender }, message)?;
            }
            let update = began.elapsed();
            for (times, time) in times.iter_mut().zip([merge, update]) {
                times.push((time.as_nanos() as f64 / messages.len() as f64).max(1.0));
            }
        }
        Ok(times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            times[PASSES / 2]
        }))
    }
}
