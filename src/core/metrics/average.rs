//! `--average`: reporting a running average of the parameters in their place.

use std::fmt;
use std::str::FromStr;

use crate::core::kernel::Floats;
use crate::support::choice::{Choice, NON_NEGATIVE, Spelling, unknown};
use crate::support::error::{Error, Result};

/// Which average of the parameters a run reports, parsed from `none`, `uniform` or `poly:power=3`.
///
/// At the k-th sample, `u += (p + 1) / (k + p) (w - u)`, where p is the power, or 0 for `uniform`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Average {
    power: Option<f64>,
}

impl FromStr for Average {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let power = match choice.name {
            "none" => None,
            "uniform" => Some(0.0),
            "poly" => Some(choice.number("power", 3.0, NON_NEGATIVE)?),
            other => return Err(unknown("average", other, &["none", "uniform", "poly"])),
        };
        choice.finish(Self { power })
    }
}

impl fmt::Display for Average {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.power {
            None => f.pad("none"),
            Some(0.0) => f.pad("uniform"),
            Some(power) => Spelling::of("poly").option("power", power, 3.0).fmt(f),
        }
    }
}

/// A run's average so far. It is f64, since a late sample's share is too small for f32.
pub(crate) struct Averager {
    power: f64,
    average: Vec<f64>,
    samples: u64,
    epoch_rows: u64,
    samples_per_epoch: u64,
    /// The next sample is of the first update that brings the rows to this.
    due: u64,
    /// The updates at the latest sample.
    updates: u64,
}

impl Averager {
    /// None if there is no averaging. `values` are those stored in the training rows.
    pub fn new(
        average: Average,
        initial: &[f32],
        parameters: usize,
        rows: usize,
        values: usize,
    ) -> Option<Self> {
        // Sampling then costs a twentieth of reading the rows, unless the model is very wide.
        let samples_per_epoch = (values / (20 * parameters)).clamp(64, 256) as u64;
        Some(Self {
            power: average.power?,
            average: initial.iter().map(|w| f64::from(*w)).collect(),
            samples: 0,
            epoch_rows: rows as u64,
            samples_per_epoch,
            due: (rows as u64).div_ceil(samples_per_epoch),
            updates: 0,
        })
    }

    pub fn is_due(&self, rows: u64, updates: u64) -> bool {
        rows >= self.due && updates > self.updates
    }

    /// The rows at which to ask again.
    pub fn next_visit(&self, rows: u64) -> u64 {
        self.due.max(rows + 1)
    }

    pub fn sample(&mut self, rows: u64, updates: u64, w: &[f32]) {
        self.samples += 1;
        let share = (self.power + 1.0) / (self.samples as f64 + self.power);
        self.average.iter_mut().zip(w).for_each(|(u, w)| *u += share * (f64::from(*w) - *u));
        let (epoch_rows, per_epoch) =
            (u128::from(self.epoch_rows), u128::from(self.samples_per_epoch));
        let passed = u128::from(rows) * per_epoch / epoch_rows;
        (self.due, self.updates) =
            (((passed + 1) * epoch_rows).div_ceil(per_epoch) as u64, updates);
    }

    pub fn copy_to(&self, copy: &mut Floats) {
        copy.resize(self.average.len());
        copy.iter_mut().zip(&self.average).for_each(|(copy, u)| *copy = *u as f32);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn samples_follow_every_update_or_the_size_of_the_data() {
        for (batch, values, samples) in
            [(1000, 0, 10), (1, 0, 64), (1, 2000, 100), (1, 1 << 30, 256)]
        {
            let mut averager =
                Averager::new("uniform".parse().unwrap(), &[0.0], 1, 10_000, values).unwrap();
            for update in 1..=10_000 / batch {
                if averager.is_due(update * batch, update) {
                    averager.sample(update * batch, update, &[1.0]);
                }
            }
            assert_eq!(averager.samples, samples);
        }
    }
}
