//! Strategies: which updates count, and who waits for whom.

mod coordinator;
#[cfg(test)]
mod invariants;
mod lead;

use std::fmt;
use std::str::FromStr;

pub use coordinator::Fate;
pub(crate) use coordinator::{Coordinator, Policy, Request};

use crate::core::cluster::{read_time, spell_time};
use crate::core::store::Sharing;
use crate::support::choice::{Choice, Spelling, unknown, words};
use crate::support::error::{Error, Result, refuse};

/// How the workers share the parameters, parsed from text such as `hogwild:write=cas:state=private`,
/// `sync:spare=2`, `async:buffer=4:max-staleness=10` or `ssp:bound=3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Strategy(pub(crate) Kind);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kind {
    #[default]
    Serial,
    Hogwild(Sharing),
    Sync(Rounds),
    Async {
        buffer: usize,
        max_staleness: Option<u64>,
        /// Whether a job is stopped as soon as it is too stale.
        cancels: bool,
        /// `--sample`, as in [`Rounds`].
        sample: Option<usize>,
    },
    Ssp {
        bound: u64,
    },
    /// As `Async`, with the commits in a fixed cyclic order.
    RoundRobin,
    /// Only a setting has it. Its plan is serial, with [threads](crate::core::plan::Plan::conflict_free).
    ConflictFree,
}

/// Who takes part in a round of `sync`, and whose jobs count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rounds {
    pub spare: usize,
    pub late: Late,
    /// `--sample`. Only a plan sets it, so it is no part of a strategy's spelling.
    pub sample: Option<usize>,
    /// Whether workers come and go. Only a plan sets it.
    pub has_absences: bool,
    /// The nanoseconds after which a round ends with what has arrived.
    pub timeout: Option<u64>,
}

impl Rounds {
    pub const ALL: Self =
        Self { spare: 0, late: Late::Cancel, sample: None, has_absences: false, timeout: None };
}

words! {
    /// What becomes of a job that is still running when its round ends.
    Late, "fate of a late job" {
        /// It is cancelled, and its worker starts the next round with the others.
        Cancel,
        /// It runs to its end and is dropped. Only then does its worker start again.
        Finish,
    }
}

words! {
    /// How a Hogwild thread writes a parameter.
    Write, "way to write" {
        /// Load, then store, which can overwrite another thread's write.
        Store,
        /// Compare and swap, which loses none.
        Cas,
    }
}

words! {
    /// Whose rule state a Hogwild thread steps with.
    State, "place for the state" {
        /// One copy for all the threads.
        Shared,
        /// Its own.
        Private,
    }
}

impl Strategy {
    /// One worker on plain memory.
    pub const SERIAL: Self = Self(Kind::Serial);
    /// Workers read and write shared parameters without a lock.
    pub const HOGWILD: Self =
        Self(Kind::Hogwild(Sharing { is_lossless: false, has_private_state: false }));
    /// Each update is the mean of a gradient from every worker.
    pub const SYNC: Self = Self(Kind::Sync(Rounds::ALL));
    /// A parameter server applies each update as it arrives.
    pub const ASYNC: Self =
        Self(Kind::Async { buffer: 1, max_staleness: None, cancels: false, sample: None });
}

impl Kind {
    /// Whether every worker's job goes into every update.
    pub fn is_lockstep(self) -> bool {
        matches!(self, Self::Serial | Self::Sync(Rounds::ALL))
    }

    /// How many of the `workers` may be working at once, late ones aside.
    pub fn participants(self, workers: usize) -> usize {
        match self {
            Self::Sync(Rounds { sample, .. }) | Self::Async { sample, .. } => {
                sample.unwrap_or(workers)
            }
            _ => workers,
        }
    }

    pub fn has_private_state(self) -> bool {
        matches!(self, Self::Hogwild(Sharing { has_private_state: true, .. }))
    }

    /// Hogwild is a way of using the store. As a policy it is plain async.
    pub fn policy(self, workers: usize) -> Policy {
        let free = Policy {
            quorum: 1,
            max_staleness: None,
            lead: None,
            stride: None,
            barrier: false,
            cancels: false,
            sample: None,
        };
        match self {
            Self::Hogwild(_) | Self::RoundRobin => free,
            Self::Serial | Self::ConflictFree => Policy { barrier: true, ..free },
            Self::Sync(Rounds { spare, late, sample, .. }) => Policy {
                quorum: self.participants(workers) - spare,
                max_staleness: (late == Late::Finish).then_some(0),
                barrier: true,
                sample,
                ..free
            },
            Self::Async { buffer, max_staleness, cancels, sample } => {
                Policy { quorum: buffer, max_staleness, cancels, sample, ..free }
            }
            Self::Ssp { bound } => Policy { lead: Some(bound), ..free },
        }
    }
}

impl FromStr for Strategy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut choice = Choice::parse(text)?;
        let kind = match choice.name {
            "serial" => Kind::Serial,
            "round-robin" => Kind::RoundRobin,
            "conflict-free" => Kind::ConflictFree,
            "cyclades" => refuse!("'cyclades' is called conflict-free here"),
            "hogwild" => Kind::Hogwild(Sharing {
                is_lossless: choice.take("write", str::parse)? == Some(Write::Cas),
                has_private_state: choice.take("state", str::parse)? == Some(State::Private),
            }),
            "sync" => {
                let (spare, late) = (
                    choice.count("spare", 0)?.unwrap_or(0) as usize,
                    choice.take("late", str::parse)?.unwrap_or_default(),
                );
                let timeout = choice.take("timeout", read_time)?.map(|nanos| nanos.round() as u64);
                if spare == 0 && timeout.is_none() && late == Late::Finish {
                    refuse!(
                        "late=finish needs spare workers or a timeout, as in sync:spare=2:late=finish"
                    );
                }
                Kind::Sync(Rounds { spare, late, timeout, ..Rounds::ALL })
            }
            "async" => {
                let (buffer, max_staleness) = (
                    choice.count("buffer", 1)?.unwrap_or(1) as usize,
                    choice.count("max-staleness", 0)?,
                );
                let cancels = choice.take("late", str::parse)? == Some(Late::Cancel);
                if cancels && max_staleness.is_none() {
                    refuse!("late=cancel needs a limit, as in async:max-staleness=10:late=cancel");
                }
                Kind::Async { buffer, max_staleness, cancels, sample: None }
            }
            "ssp" => match choice.count("bound", 0)? {
                Some(bound) => Kind::Ssp { bound },
                None => {
                    choice.finish(())?;
                    refuse!("ssp needs its bound, as in ssp:bound=3")
                }
            },
            name @ ("locked" | "lock" | "mutex" | "asgd" | "parameter-server") => {
                refuse!(
                    "'{name}' is called async here: on threads, every read and commit is under one lock"
                )
            }
            name @ ("all-reduce" | "allreduce" | "minibatch" | "mini-batch") => {
                refuse!("'{name}' is called sync here")
            }
            name @ ("local" | "local-sgd" | "fedavg") => {
                refuse!("'{name}' is sync here, with --local-steps")
            }
            other => {
                return Err(unknown(
                    "strategy",
                    other,
                    &["serial", "hogwild", "sync", "async", "ssp", "round-robin", "conflict-free"],
                ));
            }
        };
        choice.finish(Self(kind))
    }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Kind::Serial => Spelling::of("serial"),
            Kind::RoundRobin => Spelling::of("round-robin"),
            Kind::ConflictFree => Spelling::of("conflict-free"),
            Kind::Hogwild(sharing) => Spelling::of("hogwild")
                .maybe("write", sharing.is_lossless.then_some(Write::Cas))
                .maybe("state", sharing.has_private_state.then_some(State::Private)),
            Kind::Sync(Rounds { spare, late, timeout, .. }) => Spelling::of("sync")
                .option("spare", spare, 0)
                .option("late", late, Late::Cancel)
                .maybe("timeout", timeout.map(|nanos| spell_time(nanos as f64))),
            Kind::Async { buffer, max_staleness, cancels, .. } => Spelling::of("async")
                .option("buffer", buffer, 1)
                .maybe("max-staleness", max_staleness)
                .maybe("late", cancels.then_some(Late::Cancel)),
            Kind::Ssp { bound } => Spelling::of("ssp").maybe("bound", Some(bound)),
        }
        .fmt(f)
    }
}
