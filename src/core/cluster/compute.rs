//! How long a job takes.

use std::fmt;
use std::str::FromStr;

use super::units::{read_time, spell_time};
use crate::support::choice::{Choice, Range, Spelling, unknown};
use crate::support::error::{Error, Result, guarded, refuse};
use crate::support::named::Named;
use crate::support::random::{self, Purpose, Random};

/// The time of one batch, parsed from text such as `exp:mean=2ms` or `pareto:shape=1.5:per-row=3us`, or your own.
#[derive(Clone, Debug, PartialEq)]
pub struct Compute {
    law: TimeLaw,
    mean: Mean,
    pub(crate) own: Option<Named<JobSeconds>>,
}

type JobSeconds = dyn Fn(usize, u64, u64) -> Result<f64> + Send + Sync;

/// Each has a mean of 1.
#[derive(Clone, Copy, Debug, PartialEq)]
enum TimeLaw {
    Fixed,
    Exp,
    LogNormal { sigma: f64 },
    Pareto { shape: f64 },
}

impl TimeLaw {
    /// Written out, because a library's samplers may change their values between its versions.
    // Inlined into a loop, Pareto's divisions were hoisted and run on every variant's padding. That
    // is often denormal, and cost a sixth of a simulation.
    #[inline(never)]
    fn sample(self, random: &mut Random) -> f64 {
        match self {
            Self::Fixed => 1.0,
            Self::Exp => -random::uniform(random).ln(),
            Self::LogNormal { sigma } => (sigma * (random::normal(random) - sigma / 2.0)).exp(),
            Self::Pareto { shape } => {
                (1.0 - 1.0 / shape) * random::uniform(random).powf(-1.0 / shape)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mean {
    PerRow(f64),
    PerBatch(f64),
}

const PER_ROW: Mean = Mean::PerRow(1e3);
pub(super) const SIGMA: Range =
    Range { holds: |x| x > 0.0 && x <= 5.0, wanted: "above 0 and at most 5" };
const SHAPE: Range =
    Range { holds: |x| x > 1.0 && x < 1e6, wanted: "above 1, as a finite mean needs" };
const FACTOR: Range = Range { holds: |x| x > 1.0 && x <= 1e6, wanted: "above 1 and at most 1e6" };

/// A fixed microsecond for each row.
impl Default for Compute {
    fn default() -> Self {
        Self { law: TimeLaw::Fixed, mean: PER_ROW, own: None }
    }
}

impl Compute {
    /// Job times from your own code, for the simulator. `seconds` is given the worker and the number of its job,
    /// both from 0, and a seed that differs for each job.
    pub fn new(
        name: impl fmt::Display,
        seconds: impl Fn(usize, u64, u64) -> Result<f64> + Send + Sync + 'static,
    ) -> Self {
        let own = Named { name: name.to_string(), code: std::sync::Arc::new(seconds) as _ };
        Self { own: Some(own), mean: Mean::PerBatch(1e3), ..Self::default() }
    }

    pub(super) fn with_mean(self, nanos: f64) -> Self {
        Self { mean: Mean::PerBatch(nanos), ..self }
    }

    /// The simplest spread with this mean and about this ratio of deviation to mean.
    pub(crate) fn nearest(nanos: f64, variation: f64) -> Self {
        let law = match variation {
            0.85..1.15 => TimeLaw::Exp,
            0.1.. => TimeLaw::LogNormal {
                sigma: ((variation * variation).ln_1p().sqrt() * 100.0).round().min(500.0) / 100.0,
            },
            _ => TimeLaw::Fixed,
        };
        Self { law, mean: Mean::PerBatch(nanos.round().max(1.0)), own: None }
    }

    pub(crate) fn fixed(nanos: f64) -> Self {
        Self::default().with_mean(nanos)
    }

    pub(crate) fn is_fixed(&self) -> bool {
        self.law == TimeLaw::Fixed && self.own.is_none()
    }

    /// The mean nanoseconds of a batch of so many rows.
    pub(crate) fn mean(&self, batch: usize) -> f64 {
        match self.mean {
            Mean::PerRow(nanos) => nanos * batch as f64,
            Mean::PerBatch(nanos) => nanos,
        }
    }
}

impl FromStr for Compute {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let law = match choice.name {
            "fixed" => TimeLaw::Fixed,
            "exp" => TimeLaw::Exp,
            "lognormal" => TimeLaw::LogNormal { sigma: choice.number("sigma", 1.0, SIGMA)? },
            "pareto" => TimeLaw::Pareto { shape: choice.number("shape", 2.0, SHAPE)? },
            other => {
                return Err(unknown("job time", other, &["fixed", "exp", "lognormal", "pareto"]));
            }
        };
        let mean = match (choice.take("per-row", read_time)?, choice.take("mean", read_time)?) {
            (Some(_), Some(_)) => refuse!("per-row and mean each give a batch's time: choose one"),
            (Some(0.0), _) | (_, Some(0.0)) => refuse!("a batch must take some time"),
            (per_row, mean) => {
                per_row.map(Mean::PerRow).or(mean.map(Mean::PerBatch)).unwrap_or(PER_ROW)
            }
        };
        choice.finish(Self { law, mean, own: None })
    }
}

impl fmt::Display for Compute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(own) = &self.own {
            return f.pad(&format!("<{}>", own.name));
        }
        let spelling = match self.law {
            TimeLaw::Fixed => Spelling::of("fixed"),
            TimeLaw::Exp => Spelling::of("exp"),
            TimeLaw::LogNormal { sigma } => Spelling::of("lognormal").option("sigma", sigma, 1.0),
            TimeLaw::Pareto { shape } => Spelling::of("pareto").option("shape", shape, 2.0),
        };
        match self.mean {
            Mean::PerRow(nanos) => {
                spelling.maybe("per-row", (self.mean != PER_ROW).then(|| spell_time(nanos)))
            }
            Mean::PerBatch(nanos) => spelling.maybe("mean", Some(spell_time(nanos))),
        }
        .fmt(f)
    }
}

/// Stragglers, parsed from `count=2:factor=10`: the last two workers take ten times as long.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Slow {
    pub(crate) count: usize,
    factor: f64,
}

impl Slow {
    pub(super) fn factor_of(self, worker: usize, workers: usize) -> f64 {
        if worker + self.count >= workers { self.factor } else { 1.0 }
    }
}

impl FromStr for Slow {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim() == "none" {
            return Ok(Self::default());
        }
        let named = format!("slow:{}", text.trim());
        let mut choice = Choice::parse(&named)?;
        let (count, factor) = (
            choice.count("count", 0)?.unwrap_or(1) as usize,
            choice.number("factor", 10.0, FACTOR)?,
        );
        choice.finish(if count == 0 { Self::default() } else { Self { count, factor } })
    }
}

impl fmt::Display for Slow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.count {
            0 => f.pad("none"),
            count => f.pad(&format!("count={count}:factor={}", self.factor)),
        }
    }
}

/// One worker's job times. Every engine draws the same ones for a seed.
pub(crate) struct JobTimer {
    /// The spread and mean of a batch's time.
    batch: Option<(TimeLaw, f64)>,
    batches: usize,
    slowdown: f64,
    random: Random,
}

impl JobTimer {
    pub(super) fn new(
        compute: Option<&Compute>,
        slowdown: f64,
        (seed, worker): (u64, usize),
        batch: usize,
        batches: usize,
    ) -> Self {
        let random = random::stream(seed, Purpose::Timing, [worker as u64, 0]);
        Self {
            batch: compute.map(|compute| (compute.law, compute.mean(batch))),
            batches,
            slowdown,
            random,
        }
    }

    /// The next job's nanoseconds. Without `--compute` a slow worker stretches the `real` ones.
    #[inline]
    pub fn next(&mut self, real: f64) -> f64 {
        let Some((law, mean)) = self.batch else { return real * self.slowdown };
        let sum: f64 = (0..self.batches).map(|_| law.sample(&mut self.random)).sum();
        sum * mean * self.slowdown
    }

    /// As [`next`](Self::next), by the user's `own` code.
    pub fn ask(&mut self, own: &Named<JobSeconds>, worker: usize, job: u64) -> Result<f64> {
        let (name, seed) =
            (format_args!("--compute <{}>", own.name), rand::Rng::next_u64(&mut self.random));
        match guarded(name, || (own.code)(worker, job, seed))? {
            seconds @ 1e-9..=1e9 => Ok((seconds * super::NANOS_PER_SECOND).round() * self.slowdown),
            seconds => refuse!(
                "{name}: job {job} of worker {worker} takes {seconds} seconds, which is not from 1e-9 to 1e9"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// In whole nanoseconds, since the last bit of a logarithm depends on the platform.
    #[test]
    fn the_timing_streams_never_change() {
        let times = ["exp", "lognormal", "pareto"].map(|law| {
            let mut timer = JobTimer::new(Some(&law.parse().unwrap()), 1.0, (7, 3), 1000, 1);
            [(); 3].map(|()| timer.next(0.0) as u64)
        });
        assert_eq!(
            times,
            [[1311772, 1125171, 3771243], [291800, 406462, 245920], [963424, 877602, 3295225]]
        );
    }

    #[test]
    fn every_spread_has_the_mean_asked_for() {
        for text in ["fixed:mean=8us", "exp", "lognormal:sigma=0.5", "pareto:shape=3"] {
            let compute: Compute = text.parse().unwrap();
            assert_eq!(compute.to_string(), text);
            let mut timer = JobTimer::new(Some(&compute), 3.0, (0, 0), 8, 2);
            let mean = (0..50_000).map(|_| timer.next(0.0)).sum::<f64>() / 50_000.0;
            assert!((mean / 48_000.0 - 1.0).abs() < 0.01, "{text}: {mean}");
        }
    }
}
