//! `--compress`: shorter messages, at the price of an error in each.

mod codec;

use std::fmt;
use std::str::FromStr;

pub(crate) use self::codec::Codec;
use crate::support::choice::{Choice, Range, Spelling, unknown};
use crate::support::error::{Error, Result, refuse};
use crate::support::named::Named;
use std::sync::Arc;

const SHARE: Range = Range { holds: |x| x > 0.0 && x <= 1.0, wanted: "above 0 and at most 1" };
const DEFAULT_SHARE: f64 = 0.01;
const DEFAULT_LEVELS: u32 = 16;
/// An f32 has no more digits than this.
const MOST_LEVELS: u64 = 1 << 24;

/// How a worker shortens what it sends, parsed from `none`, `top-k:k=10`, `rand-k:share=0.01`,
/// `qsgd:levels=16` or `sign`, or your own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Compressor {
    kind: Kind,
    pub(crate) own: Option<Named<Function>>,
}

type Function = dyn Fn(&mut [f32], u64) -> Result<u64> + Send + Sync;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Kind {
    #[default]
    None,
    TopK(Entries),
    RandK(Entries),
    Qsgd {
        levels: u32,
    },
    Sign,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Entries {
    Count(usize),
    Share(f64),
}

impl Entries {
    fn of(self, parameters: usize) -> usize {
        match self {
            Self::Count(count) => count,
            Self::Share(share) => ((share * parameters as f64).round() as usize).max(1),
        }
    }

    fn read(choice: &mut Choice<'_>) -> Result<Self> {
        match (choice.count("k", 1)?, choice.take("share", |text| SHARE.parse(text))?) {
            (Some(_), Some(_)) => {
                refuse!("k and share each say how many entries to send: choose one")
            }
            (Some(count), None) => Ok(Self::Count(count as usize)),
            (None, share) => Ok(Self::Share(share.unwrap_or(DEFAULT_SHARE))),
        }
    }

    fn spell(self, name: &str) -> Spelling {
        match self {
            Self::Count(count) => Spelling::of(name).maybe("k", Some(count)),
            Self::Share(share) => Spelling::of(name).maybe("share", Some(share)),
        }
    }
}

impl Compressor {
    /// `compress` replaces a vector by what its receiver would decode, and returns the bits of its code.
    /// Its second argument is a seed, which differs for each message.
    pub fn new(
        name: impl fmt::Display,
        compress: impl Fn(&mut [f32], u64) -> Result<u64> + Send + Sync + 'static,
    ) -> Self {
        Self {
            kind: Kind::None,
            own: Some(Named { name: name.to_string(), code: Arc::new(compress) }),
        }
    }

    pub(crate) fn codec(&self, has_feedback: bool) -> Codec {
        Codec { kind: self.kind, has_feedback }
    }

    /// Whether it sends every entry of a model's `parameters`. Fails if it would send more.
    pub(crate) fn keeps_all(&self, parameters: usize) -> Result<bool> {
        let (Kind::TopK(entries) | Kind::RandK(entries)) = self.kind else { return Ok(false) };
        if entries.of(parameters) > parameters {
            refuse!(
                "--compress {self} asks for more entries than the model's {parameters} parameters"
            );
        }
        Ok(entries.of(parameters) == parameters)
    }
}

impl FromStr for Compressor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let kind = match choice.name {
            "none" => Kind::None,
            "top-k" => Kind::TopK(Entries::read(&mut choice)?),
            "rand-k" => Kind::RandK(Entries::read(&mut choice)?),
            "qsgd" => match choice.count("levels", 1)?.unwrap_or(DEFAULT_LEVELS.into()) {
                levels @ ..=MOST_LEVELS => Kind::Qsgd { levels: levels as u32 },
                levels => refuse!("qsgd:levels: {levels} is more than the limit, {MOST_LEVELS}"),
            },
            "sign" => Kind::Sign,
            other => {
                return Err(unknown(
                    "compressor",
                    other,
                    &["none", "top-k", "rand-k", "qsgd", "sign"],
                ));
            }
        };
        choice.finish(Self { kind, own: None })
    }
}

impl fmt::Display for Compressor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Kind::None => Spelling::of(self.own.as_ref().map_or("none", |own| &own.name)),
            Kind::TopK(entries) => entries.spell("top-k"),
            Kind::RandK(entries) => entries.spell("rand-k"),
            Kind::Qsgd { levels } => Spelling::of("qsgd").option("levels", levels, DEFAULT_LEVELS),
            Kind::Sign => Spelling::of("sign"),
        }
        .fmt(f)
    }
}
