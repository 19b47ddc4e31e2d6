//! `--delay`: staleness that is given, and not a result of the clock.

use std::fmt;
use std::str::FromStr;

use super::listed::{Listed, whole_number};
use crate::support::error::{Error, Result};

const LONGEST: usize = 9_999_999;

/// One staleness for every update, or the path of a file with one on each line, to be used in turn.
#[derive(Clone, Debug, PartialEq)]
pub struct Delay(pub(crate) Delays);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Delays {
    Fixed(usize),
    Listed(Listed<Vec<usize>>),
}

impl Delay {
    pub(crate) fn fixed(&self) -> Option<usize> {
        if let Delays::Fixed(delay) = self.0 { Some(delay) } else { None }
    }

    pub(crate) fn listed(&self) -> Option<&Listed<Vec<usize>>> {
        if let Delays::Listed(delays) = &self.0 { Some(delays) } else { None }
    }

    pub(crate) fn is_number(text: &str) -> bool {
        text.trim().parse::<f64>().is_ok() || text.trim().is_empty()
    }
}

impl From<usize> for Delay {
    fn from(delay: usize) -> Self {
        Self(Delays::Fixed(delay))
    }
}

impl FromStr for Delay {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = |cell: &str| whole_number(cell.trim(), 0, LONGEST);
        Ok(Self(match Self::is_number(text) {
            true => Delays::Fixed(read(text)?),
            false => Delays::Listed(Listed::read(text, "delays", |table| {
                table.column(&["delay", "delays"], read)
            })?),
        }))
    }
}

impl fmt::Display for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Delays::Fixed(delay) => delay.fmt(f),
            Delays::Listed(delays) => delays.fmt(f),
        }
    }
}
