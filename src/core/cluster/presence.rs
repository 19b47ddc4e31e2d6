//! When a worker is there.

use std::fmt;
use std::str::FromStr;

use super::units::{read_time, spell_time};
use crate::support::choice::Choice;
use crate::support::error::{Error, Result, refuse};
use crate::support::random::{self, Random};

/// Each worker is present and absent in turn, for exponential times. It is parsed from their means, as in
/// `up=10s:down=2s`, or from `always`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Availability(Option<[f64; 2]>);

impl FromStr for Availability {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim() == "always" {
            return Ok(Self(None));
        }
        let named = format!("availability:{}", text.trim());
        let mut choice = Choice::parse(&named)?;
        let means = (choice.take("up", read_time)?, choice.take("down", read_time)?);
        match choice.finish(means)? {
            (Some(0.0), _) => refuse!("with up=0, nobody is ever present"),
            (Some(up), Some(down)) => Ok(Self((down > 0.0).then_some([up, down]))),
            _ => refuse!("it needs both mean times, as in up=10s:down=2s"),
        }
    }
}

impl fmt::Display for Availability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.map_or("always".to_owned(), |[up, down]| {
            format!("up={}:down={}", spell_time(up), spell_time(down))
        }))
    }
}

/// One worker's comings and goings, in nanoseconds. It is present when it joins.
pub(crate) struct Presence {
    pub(super) joins: f64,
    pub(super) leaves: f64,
    pub(super) availability: Availability,
    pub(super) random: Random,
}

impl Presence {
    /// When it first comes, if ever.
    pub fn joins(&self) -> Option<f64> {
        (self.joins < self.leaves).then_some(self.joins)
    }

    /// When a worker that came `now` goes, if ever.
    pub fn goes(&mut self, now: f64) -> Option<f64> {
        Some((now + self.draw(0)).min(self.leaves)).filter(|time| time.is_finite())
    }

    /// When a worker that went `now` comes back, if ever.
    pub fn returns(&mut self, now: f64) -> Option<f64> {
        Some(now + self.draw(1)).filter(|time| *time < self.leaves)
    }

    fn draw(&mut self, which: usize) -> f64 {
        self.availability
            .0
            .map_or(f64::INFINITY, |means| -means[which] * random::uniform(&mut self.random).ln())
    }
}
