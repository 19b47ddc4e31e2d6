//! Times and rates, with their units.

use std::fmt;
use std::str::FromStr;

use crate::support::choice::significant;
use crate::support::error::{Error, Result, refuse};

pub(crate) const NANOS_PER_SECOND: f64 = 1e9;

type Units = &'static [(&'static str, f64)];
const TIME: Units = &[("ns", 1.0), ("us", 1e3), ("ms", 1e6), ("s", 1e9), ("µs", 1e3)];
const RATE: Units = &[("bit", 1.0), ("kbit", 1e3), ("Mbit", 1e6), ("Gbit", 1e9), ("Tbit", 1e12)];
/// About 12 days in nanoseconds, where f64 still counts them exactly, and 1,000 Tbit.
const LARGEST: f64 = 1e15;

fn read(text: &str, units: Units, example: &str) -> Result<f64> {
    let text = text.trim();
    let in_unit = |(unit, size): &(&str, f64)| {
        let (number, suffix) = text.split_at_checked(text.len().checked_sub(unit.len())?)?;
        let value =
            number.trim().parse::<f64>().ok().filter(|_| suffix.eq_ignore_ascii_case(unit))?;
        Some(significant(value * size))
    };
    match units.iter().find_map(in_unit).or((text == "0").then_some(0.0)) {
        Some(value) if (0.0..=LARGEST).contains(&value) => Ok(value),
        Some(_) => refuse!("'{text}' is not from 0 to {}", spell(LARGEST, units)),
        None => refuse!("'{text}' needs a number and a unit, as in {example}"),
    }
}

fn spell(value: f64, units: Units) -> String {
    let fitting = units.iter().filter(|(_, size)| *size <= value);
    let (unit, size) = fitting.min_by(|a, b| b.1.total_cmp(&a.1)).unwrap_or(&units[0]);
    format!("{}{unit}", significant(value / size))
}

pub(crate) fn read_time(text: &str) -> Result<f64> {
    read(text, TIME, "50us, 2ms or 1s")
}

pub(crate) fn spell_time(nanos: f64) -> String {
    spell(nanos, TIME)
}

/// The time that a message takes to cross the network, parsed from text such as `50us`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Latency {
    pub(crate) nanos: f64,
}

impl FromStr for Latency {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        read_time(text).map(|nanos| Self { nanos })
    }
}

impl fmt::Display for Latency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&if self.nanos == 0.0 { "0".to_owned() } else { spell_time(self.nanos) })
    }
}

/// What a link carries in a second, parsed from text such as `10Gbit` or `unlimited`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bandwidth {
    pub(crate) bits: Option<f64>,
}

impl Bandwidth {
    #[inline]
    pub(crate) fn nanos_for(self, bytes: usize) -> f64 {
        self.bits.map_or(0.0, |bits| 8.0 * bytes as f64 * NANOS_PER_SECOND / bits)
    }
}

impl FromStr for Bandwidth {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim() == "unlimited" {
            return Ok(Self::default());
        }
        match read(text.trim().trim_end_matches("/s"), RATE, "100Mbit or 10Gbit")? {
            bits @ 1.0.. => Ok(Self { bits: Some(bits) }),
            _ => refuse!("'{text}' would carry nothing"),
        }
    }
}

impl fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.bits.map_or("unlimited".to_owned(), |bits| spell(bits, RATE)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_exact_and_spelt_one_way() {
        assert_eq!(
            ["1.1us", "0.002 s", "7ns", "3µs"].map(|text| read_time(text).unwrap()),
            [1100.0, 2e6, 7.0, 3e3]
        );
        assert_eq!("2500us".parse::<Latency>().unwrap().to_string(), "2.5ms");
        assert_eq!("10gbit/s".parse::<Bandwidth>().unwrap().nanos_for(1250), 1000.0);
        assert!(["5", "-1ms", "NaNs", "1e9s", "é"].iter().all(|text| read_time(text).is_err()));
    }
}
