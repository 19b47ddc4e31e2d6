//! The order in which a run's workers read and committed.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::support::error::Result;
use crate::support::files;

const FORMAT: u32 = 1;

/// Every start, arrival and cancellation of a run, in order, with its settings.
///
/// [`Config::keep_record`](crate::Config::keep_record) asks a run for one, and
/// [`Config::replay`](crate::Config::replay) follows it in the simulator.
#[derive(Clone, PartialEq)]
pub struct Record {
    pub(crate) content: Arc<Content>,
    path: Option<PathBuf>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Content {
    format: u32,
    pub config: Map<String, Value>,
    /// Of the data.
    pub fingerprint: String,
    /// The preparation as it was fitted. Fitting it again, in another order of sums, could change a bit.
    pub transform: Value,
    /// The instructions that the run used. The first release did not record them.
    #[serde(default)]
    pub vector_level: Option<String>,
    /// Each worker's expected share of the jobs, from which its weight follows. A record without
    /// them is of a run that weighted its workers equally, and is replayed so.
    #[serde(default)]
    pub arrivals: Option<Vec<f64>>,
    /// The epoch and the seconds at each point of the run's trace.
    clock: Vec<(f64, f64)>,
    pub events: Events,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum EventKind {
    Start,
    Arrival,
    Cancellation,
}

const EVENT_KINDS: [(EventKind, char); 3] =
    [(EventKind::Start, 's'), (EventKind::Arrival, 'a'), (EventKind::Cancellation, 'c')];

/// Four bytes each in memory. In a file they are one string, such as `s0 s1 a1 c0`.
#[derive(Default, PartialEq)]
pub(crate) struct Events(Vec<u32>);

#[inline]
fn encode(kind: EventKind, worker: usize) -> u32 {
    (worker as u32) << 2 | kind as u32
}

impl Events {
    #[inline]
    pub fn push(&mut self, kind: EventKind, worker: usize) {
        self.0.push(encode(kind, worker));
    }

    pub fn iter(&self) -> impl Iterator<Item = (EventKind, usize)> {
        self.0.iter().map(|event| (EVENT_KINDS[*event as usize & 3].0, *event as usize >> 2))
    }

    pub fn digest(&self) -> u64 {
        xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(&self.0))
    }

    /// Merges the workers' own logs. Each has the places in the whole order of a job's start, then of
    /// its arrival, then of the next job's start, and so on.
    pub fn merged(logs: &[Vec<u64>]) -> Self {
        let mut events = vec![0; logs.iter().map(Vec::len).sum()];
        for (worker, places) in logs.iter().enumerate() {
            for (place, kind) in
                places.iter().zip([EventKind::Start, EventKind::Arrival].iter().cycle())
            {
                events[*place as usize] = encode(*kind, worker);
            }
        }
        Self(events)
    }

    /// Calls `each` with every arrival's worker and staleness, where each arrival is one update.
    pub fn each_staleness(&self, workers: usize, mut each: impl FnMut(usize, u64)) {
        let (mut updates, mut read_at) = (0, vec![0; workers]);
        for (kind, worker) in self.iter() {
            if kind == EventKind::Start {
                read_at[worker] = updates;
            } else {
                each(worker, updates - read_at[worker]);
                updates += 1;
            }
        }
    }

    /// Rounds in which every worker reads, and then every worker's job counts.
    pub fn in_lockstep(workers: usize, rounds: u64) -> Self {
        let mut events = Self::default();
        for kind in (0..rounds).flat_map(|_| [EventKind::Start, EventKind::Arrival]) {
            (0..workers).for_each(|worker| events.push(kind, worker));
        }
        events
    }
}

impl fmt::Display for Events {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(at, (kind, worker))| {
            write!(f, "{}{}{worker}", if at == 0 { "" } else { " " }, EVENT_KINDS[kind as usize].1)
        })
    }
}

impl Serialize for Events {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Events {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut events = Self::default();
        for (at, word) in String::deserialize(from)?.split_whitespace().enumerate() {
            let read = |(kind, letter): &(EventKind, char)| {
                Some((
                    *kind,
                    word.strip_prefix(*letter)?.parse().ok().filter(|worker| *worker < 1 << 30)?,
                ))
            };
            let malformed = || serde::de::Error::custom(format!("event {} is malformed", at + 1));
            let (kind, worker) = EVENT_KINDS.iter().find_map(read).ok_or_else(malformed)?;
            events.push(kind, worker);
        }
        Ok(events)
    }
}

impl Record {
    pub(crate) fn new(
        config: Map<String, Value>,
        fingerprint: String,
        transform: Value,
        vector_level: String,
        arrivals: Option<Vec<f64>>,
        clock: Vec<(f64, f64)>,
        events: Events,
    ) -> Self {
        Self {
            content: Arc::new(Content {
                format: FORMAT,
                config,
                fingerprint,
                transform,
                vector_level: Some(vector_level),
                arrivals,
                clock,
                events,
            }),
            path: None,
        }
    }

    /// Reads a file that [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let content = files::read_stored(path.as_ref(), "record", FORMAT)?;
        Ok(Self { content: Arc::new(content), path: Some(path.as_ref().to_owned()) })
    }

    /// Writes the record as JSON. An existing file is replaced only by a complete new one.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        files::write_stored(path.as_ref(), &*self.content)
    }

    /// Where the recorded run ended.
    pub(crate) fn last_epoch(&self) -> f64 {
        self.content.clock.last().map_or(0.0, |point| point.0)
    }

    /// What the recorded run's clock showed at `epoch`, between the points of its trace.
    pub(crate) fn seconds_at(&self, epoch: f64) -> f64 {
        let clock = &self.content.clock;
        let next = clock.partition_point(|point| point.0 < epoch);
        match (next.checked_sub(1).map(|before| clock[before]), clock.get(next)) {
            (Some(from), Some(to)) => from.1 + (to.1 - from.1) * (epoch - from.0) / (to.0 - from.0),
            (from, _) => from.map_or(0.0, |from| from.1),
        }
    }
}

/// The file that it came from.
impl fmt::Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.as_deref().unwrap_or(Path::new("(a record in memory)")).display().fmt(f)
    }
}

impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Record({self})")
    }
}
