//! How stale the updates were, and how each worker spent its time.

use hdrhistogram::Histogram;
use serde::{Deserialize, Serialize};

use super::Races;

/// Past this many workers only the totals are reported: a histogram can take 64 KB.
const MOST_REPORTED: usize = 256;
/// The timeline has the first jobs of so many of the first workers, and of the last, where the slow ones are.
const TIMELINE_WORKERS: [usize; 2] = [32, 8];
const TIMELINE_JOBS: usize = 48;
const LEAST: usize = 32;
const SMALL: u64 = 1 << 13;

/// The staleness of an update is the number of updates applied between its read and its commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Distribution {
    /// The mean. It is one less than the workers for any job times, so look at the quantiles too.
    pub mean: f64,
    /// The median.
    pub p50: u64,
    /// The 99th percentile.
    pub p99: u64,
    /// The largest.
    pub max: u64,
    /// Each value that occurred, and how often. Exact up to 2,047, then to three digits.
    pub histogram: Vec<(u64, u64)>,
}

/// The staleness of a parallel run, and what became of its jobs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Staleness {
    /// Over the arrivals that went into applied updates.
    #[serde(flatten)]
    pub distribution: Distribution,
    /// Whether only some updates were measured, as under Hogwild.
    pub sampled: bool,
    /// Arrivals that were dropped as too stale.
    pub dropped: u64,
    /// Jobs that were cancelled because their round had ended, or they were too stale.
    pub cancelled: u64,
    /// Jobs that were lost because their worker left.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub lost: u64,
    /// The share of the time that workers were absent, if any was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absent: Option<f64>,
    /// Failed swaps, under `hogwild:write=cas`.
    pub retries: Option<u64>,
    /// Under Hogwild, the share of writes of a parameter that another worker's overwrote. On threads, a second run counts them.
    #[serde(default)]
    pub lost_writes: Option<f64>,
    /// Under Hogwild, the share of jobs during whose read another worker wrote one of their parameters.
    #[serde(default)]
    pub torn_reads: Option<f64>,
    /// Under `sync` on threads, the messages that a worker opens in a round plus the values that it sums.
    #[serde(default)]
    pub operations_per_round: Option<f64>,
    /// The share of the workers' time that went on waiting. None for a replay.
    pub waiting: Option<f64>,
    /// Each worker's own figures, if there are at most 256.
    pub workers: Vec<WorkerReport>,
}

/// One worker's part in a run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkerReport {
    /// Its jobs that went into applied updates.
    pub updates: u64,
    /// Its arrivals that were dropped.
    pub dropped: u64,
    /// Its jobs that were cancelled.
    pub cancelled: u64,
    /// Its jobs that were lost because it left.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub lost: u64,
    /// Its share of all the jobs that went into updates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<f64>,
    /// The share of the time that it was absent, if it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub absent: Option<f64>,
    /// When its first absences began and ended. A job that ends where one begins was lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub absences: Vec<(f64, f64)>,
    /// The share of its time that went on waiting for other workers, the lock or the network.
    pub waiting: Option<f64>,
    /// The staleness of its updates. None if it had none.
    pub staleness: Option<Distribution>,
    /// When its first jobs began and ended, on the training clock. Only the first 32 workers and the last 8 have one.
    pub timeline: Vec<(f64, f64)>,
    /// The staleness of each of those jobs, or None if it went into no update. Empty unless a server numbers the
    /// updates, or Hogwild is simulated.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub timeline_staleness: Vec<Option<u64>>,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

#[derive(Clone)]
struct Counts {
    histogram: Histogram<u64>,
    /// The counts of the least values, which skip the histogram since that is faster.
    least: [u64; LEAST],
    sum: u64,
    max: u64,
}

impl Default for Counts {
    fn default() -> Self {
        Self {
            histogram: Histogram::new(3).expect("three digits are supported"),
            least: [0; LEAST],
            sum: 0,
            max: 0,
        }
    }
}

impl Counts {
    #[inline]
    fn record(&mut self, staleness: u64, times: u64) {
        match self.least.get_mut(staleness as usize) {
            Some(count) => *count += times,
            None => self.histogram.record_n(staleness, times).expect("the histogram grows to fit"),
        }
        self.sum += staleness * times;
        self.max = self.max.max(staleness);
    }

    fn add(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("the histogram grows to fit");
        self.least.iter_mut().zip(other.least).for_each(|(own, other)| *own += other);
        (self.sum, self.max) = (self.sum + other.sum, self.max.max(other.max));
    }

    fn distribution(&self) -> Option<Distribution> {
        let mut histogram = self.histogram.clone();
        for (staleness, times) in (0..).zip(self.least).filter(|(_, times)| *times > 0) {
            histogram.record_n(staleness, times).expect("the histogram grows to fit");
        }
        let bucket = |value| histogram.lowest_equivalent(value);
        let pairs = histogram
            .iter_recorded()
            .map(|step| (bucket(step.value_iterated_to()), step.count_at_value()));
        (!histogram.is_empty()).then(|| Distribution {
            mean: self.sum as f64 / histogram.len() as f64,
            p50: bucket(histogram.value_at_quantile(0.5)),
            p99: bucket(histogram.value_at_quantile(0.99)),
            max: self.max,
            histogram: pairs.collect(),
        })
    }
}

/// What one worker did.
#[derive(Clone, Default)]
pub(crate) struct WorkerLog {
    staleness: Option<Box<Counts>>,
    pub updates: u64,
    pub dropped: u64,
    pub cancelled: u64,
    pub lost: u64,
    pub retries: u64,
    pub races: Races,
    /// In rounds on threads: the messages that it opened, plus the values that it summed.
    pub operations: u64,
    /// The CPU that it was pinned to.
    pub cpu: Option<usize>,
    pub waited: f64,
    pub absent: f64,
    pub absences: Vec<(f64, f64)>,
    pub timeline: Vec<(f64, f64)>,
    /// Of its first jobs, and of one more, which stands for all the later ones.
    job_staleness: Vec<Option<u64>>,
}

impl WorkerLog {
    #[inline]
    pub fn record(&mut self, staleness: u64, times: u64) {
        self.staleness.get_or_insert_default().record(staleness, times);
    }

    pub fn add_absence(&mut self, from: f64, to: f64) {
        self.absent += to - from;
        if to > from && self.absences.len() < TIMELINE_JOBS {
            self.absences.push((from, to));
        }
    }

    #[inline]
    pub fn wants_span(&self, worker: usize, workers: usize) -> bool {
        has_timeline(worker, workers) && self.timeline.len() < TIMELINE_JOBS
    }

    #[inline]
    pub fn start_job(&mut self, worker: usize, workers: usize) {
        if has_timeline(worker, workers) && self.job_staleness.len() <= TIMELINE_JOBS {
            self.job_staleness.push(None);
        }
    }

    /// Its latest job has arrived, and was not dropped.
    #[inline]
    pub fn accept_job(&mut self, staleness: u64) {
        if let Some(latest) = self.job_staleness.last_mut() {
            *latest = Some(staleness);
        }
    }
}

#[inline]
fn has_timeline(worker: usize, workers: usize) -> bool {
    worker < TIMELINE_WORKERS[0] || worker + TIMELINE_WORKERS[1] >= workers
}

/// What all the workers did.
#[derive(Clone, Default)]
pub(crate) struct WorkerStats {
    pub workers: Vec<WorkerLog>,
    /// The staleness of workers that are too many to have a histogram each.
    pooled: Counts,
    /// The same for small values, which are counted by their place here since that is faster.
    pooled_small: Vec<u64>,
    pub is_sampled: bool,
    pub has_retries: bool,
    pub is_untimed: bool,
    pub largest_group: Option<f64>,
}

impl WorkerStats {
    pub fn of(workers: Vec<WorkerLog>) -> Self {
        Self { workers, ..Self::default() }
    }

    /// One of `worker`'s arrivals went into an update.
    #[inline]
    pub fn applied(&mut self, worker: usize, staleness: u64) {
        self.workers[worker].updates += 1;
        match self.workers.len() {
            ..=MOST_REPORTED => self.workers[worker].record(staleness, 1),
            _ if staleness < SMALL => {
                if self.pooled_small.is_empty() {
                    self.pooled_small = vec![0; SMALL as usize];
                }
                self.pooled_small[staleness as usize] += 1;
            }
            _ => self.pooled.record(staleness, 1),
        }
    }

    pub fn races(&self) -> Races {
        self.workers.iter().fold(Races::default(), |all, log| all.and(log.races))
    }

    /// None if no update was measured. The run lasted `seconds`.
    pub fn report(&self, seconds: f64) -> Option<Staleness> {
        let mut all = self.pooled.clone();
        for (staleness, times) in (0..).zip(&self.pooled_small).filter(|(_, times)| **times > 0) {
            all.record(staleness, *times);
        }
        self.workers.iter().filter_map(|log| log.staleness.as_deref()).for_each(|own| all.add(own));
        let total = |of: fn(&WorkerLog) -> u64| self.workers.iter().map(of).sum::<u64>();
        let share = |waited: f64| {
            (!self.is_untimed && seconds > 0.0).then(|| (waited / seconds).clamp(0.0, 1.0))
        };
        let waited: f64 = self.workers.iter().map(|log| log.waited).sum();
        let (absent, updates) = (
            self.workers.iter().map(|log| log.absent).sum::<f64>(),
            total(|log| log.updates) as f64,
        );
        let own = |log: &WorkerLog| WorkerReport {
            lost: log.lost,
            share: (updates > 0.0).then(|| log.updates as f64 / updates),
            absent: share(log.absent).filter(|share| *share > 0.0),
            absences: log.absences.clone(),
            updates: log.updates,
            dropped: log.dropped,
            cancelled: log.cancelled,
            waiting: share(log.waited),
            staleness: log.staleness.as_ref().and_then(|counts| counts.distribution()),
            timeline: log.timeline.clone(),
            timeline_staleness: log
                .job_staleness
                .iter()
                .take(log.timeline.len())
                .copied()
                .collect(),
        };
        let reported = if self.workers.len() <= MOST_REPORTED { &self.workers[..] } else { &[] };
        let races = self.races();
        let (operations, jobs): (u64, u64) =
            (total(|log| log.operations), total(|log| log.updates + log.dropped));
        Some(Staleness {
            lost_writes: races.lost_writes(),
            torn_reads: races.torn_reads(),
            operations_per_round: (operations > 0).then(|| operations as f64 / jobs as f64),
            distribution: all.distribution()?,
            sampled: self.is_sampled,
            dropped: total(|log| log.dropped),
            cancelled: total(|log| log.cancelled),
            lost: total(|log| log.lost),
            absent: share(absent / self.workers.len() as f64).filter(|share| *share > 0.0),
            retries: self.has_retries.then(|| total(|log| log.retries)),
            waiting: share(waited / self.workers.len() as f64),
            workers: reported.iter().map(own).collect(),
        })
    }
}
