//! Measuring a rank's jobs and traffic, and the network itself.

use std::sync::OnceLock;
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::core::cluster::{Bandwidth, Compute, Latency, Link, NANOS_PER_SECOND};
use crate::core::engine::Run;
use crate::core::engine::timer::WorkerTimer;
use crate::core::metrics::{Measured, Network};
use crate::core::store::Waiting;
use crate::support::peers::Ranks;
use crate::support::text::roughly;

pub(super) struct Meter<'a> {
    run: &'a Run<'a>,
    ranks: Ranks,
    pub timer: WorkerTimer,
    pub bytes: u64,
    waiting: Waiting,
    network: Link,
    times: Times,
}

#[derive(Default, Serialize, Deserialize)]
struct Times {
    computing: f64,
    /// As the simulator would charge for the same messages.
    communicating: f64,
    /// The count, sum and sum of squares of the times of jobs that were not cut short.
    whole_jobs: [f64; 3],
}

impl<'a> Meter<'a> {
    /// Every rank must call it.
    pub fn new(run: &'a Run<'a>, ranks: Ranks) -> Self {
        static NETWORK: OnceLock<Link> = OnceLock::new();
        let worker = (ranks.0.rank() + run.plan.workers).saturating_sub(ranks.0.size());
        let (network, waiting) = (*NETWORK.get_or_init(|| ping_pong(ranks)), Waiting::new(false));
        Self {
            run,
            ranks,
            timer: WorkerTimer::new(run, worker),
            bytes: 0,
            waiting,
            network,
            times: Times::default(),
        }
    }

    /// Makes the job that `began` last its drawn time, unless `sleep_until` calls it off.
    pub fn end_job(&mut self, began: Instant, mut sleep_until: impl FnMut(Instant) -> bool) {
        let mut is_whole = true;
        let ended = self.timer.finish(began, &self.waiting, |end| {
            is_whole = sleep_until(end);
            is_whole
        });
        let seconds = (ended - began).as_secs_f64();
        self.times.computing += seconds;
        if is_whole {
            self.times
                .whole_jobs
                .iter_mut()
                .zip([1.0, seconds, seconds * seconds])
                .for_each(|(sum, term)| *sum += term);
        }
    }

    /// A collective to which this rank gave `sent` bytes, and that cost what an all-reduce of `size` does.
    pub fn count_round(&mut self, sent: u64, size: usize) {
        self.bytes += if self.ranks.0.size() > 1 { sent } else { 0 };
        self.times.communicating +=
            self.network.all_reduce(size, self.ranks.0.size()) / NANOS_PER_SECOND;
    }

    /// A message of `sent` bytes to each of so many `neighbours`.
    pub fn count_swap(&mut self, sent: u64, neighbours: usize) {
        self.bytes += sent * neighbours as u64;
        self.times.communicating +=
            self.network.send(sent as usize * neighbours) / NANOS_PER_SECOND;
    }

    pub fn count_round_trip(&mut self, sent: u64, received: usize) {
        self.bytes += sent;
        let Link { latency, bandwidth } = self.network;
        self.times.communicating += (2.0 * latency.nanos
            + bandwidth.nanos_for(sent as usize + received))
            / NANOS_PER_SECOND;
    }

    /// Every rank must call it.
    pub fn finish(self, measured: &mut Measured) {
        let (workers, seconds) =
            (self.run.plan.workers, measured.trace.last().map_or(0.0, |point| point.seconds));
        let mut all = self.ranks.gather(&(self.bytes, self.times, self.timer.log.timeline));
        let bytes_sent = all.iter().map(|(bytes, ..)| bytes).sum();
        let all = all.split_off(all.len() - workers);
        for (log, (_, times, timeline)) in measured.stats.workers.iter_mut().zip(&all) {
            (log.waited, log.timeline) = ((seconds - times.computing).max(0.0), timeline.clone());
        }
        let mean = |of: &dyn Fn(&Times) -> f64| {
            all.iter().map(|(_, times, _)| of(times)).sum::<f64>() / workers as f64
        };
        let computing = mean(&|times| times.computing).min(seconds);
        let communicating = mean(&|times| times.communicating).min(seconds - computing);
        let [jobs, sum, squares] = [0, 1, 2].map(|moment| mean(&|times| times.whole_jobs[moment]));
        let (job, batches) =
            (sum / jobs.max(f64::MIN_POSITIVE), self.run.task.batches_per_job() as f64);
        let variation = ((squares / jobs / (job * job) - 1.0).max(0.0) * batches).sqrt();
        measured.network = Some(Network {
            ranks: self.ranks.0.size(),
            bytes_sent,
            computing,
            communicating,
            waiting: seconds - computing - communicating,
            compute: Compute::nearest(job / batches * NANOS_PER_SECOND, variation).to_string(),
            latency: self.network.latency.to_string(),
            bandwidth: self.network.bandwidth.to_string(),
        });
    }
}

/// Times messages between the first rank and the last, which are the likeliest to be far apart.
fn ping_pong(ranks: Ranks) -> Link {
    const LARGE_WORDS: usize = 1 << 18;
    let (link, last) = (ranks.0, ranks.0.size() - 1);
    let one_way = |words: usize, trips: usize| {
        let mut message = vec![0; words];
        let trip = |_| {
            let began = Instant::now();
            if link.rank() == 0 {
                link.send(last, &message);
                link.receive(Some(last), &mut message);
            } else if link.rank() == last {
                link.receive(Some(0), &mut message);
                link.send(0, &message);
            }
            began.elapsed().as_nanos() as f64 / 2.0
        };
        let mut nanos: Vec<f64> = (0..trips).map(trip).collect();
        nanos.sort_by(f64::total_cmp);
        nanos[trips / 2]
    };
    if last == 0 {
        return Link::default();
    }
    let (small, large) = ranks.gather(&(one_way(1, 51), one_way(LARGE_WORDS, 7)))[0];
    let bits =
        (u32::BITS as usize * LARGE_WORDS) as f64 * NANOS_PER_SECOND / (large - small).max(1e3);
    Link {
        latency: Latency { nanos: roughly(small) },
        bandwidth: Bandwidth { bits: Some(roughly(bits)) },
    }
}
