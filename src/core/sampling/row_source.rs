//! One worker's supply of rows, under any shard mode.

use std::sync::Arc;

use parking_lot::Mutex;

use super::Cursor;
use crate::core::kernel::Drawn;

#[derive(Clone)]
pub(crate) enum RowSource {
    /// The worker's own shard.
    Own(Cursor),
    /// A shared stream that the workers draw from in a fixed order. Each follows a copy of it, and
    /// skips the others' rows, which costs less than a lock.
    InTurn { cursor: Cursor, before: usize, round: usize, count: usize },
    /// A shared stream that the workers draw from in any order. `rows` has the `count` that were
    /// drawn, then any that this draw brought into sight.
    Shared { cursor: Arc<Mutex<Cursor>>, rows: Vec<u32>, count: usize },
    /// The rows that a server in another process drew for this job.
    Given(Vec<u32>),
}

impl RowSource {
    #[inline(always)]
    pub fn advance(&mut self, wanted: usize) {
        match self {
            Self::Own(cursor) => cursor.advance(wanted),
            Self::Given(_) => {}
            Self::InTurn { cursor, round, count, .. } => {
                cursor.advance(*round);
                *count = wanted;
            }
            Self::Shared { cursor, rows, count } => {
                let mut cursor = cursor.lock();
                cursor.advance(wanted);
                rows.clear();
                rows.extend_from_slice(cursor.drawn().rows);
                let upcoming = cursor.upcoming();
                rows.extend_from_slice(&upcoming[upcoming.len().saturating_sub(wanted)..]);
                *count = wanted;
            }
        }
    }

    /// The rows of the latest [`advance`](Self::advance).
    #[inline(always)]
    pub fn drawn(&self) -> Drawn<'_> {
        match self {
            Self::Own(cursor) => cursor.drawn(),
            Self::Given(rows) => Drawn::alone(rows),
            Self::InTurn { cursor, before, count, .. } => cursor.drawn().slice(*before, *count),
            Self::Shared { rows, count, .. } => Drawn::alone(&rows[..*count]),
        }
    }

    /// Rows of a coming job, if they are the engine's to fetch.
    #[inline(always)]
    pub fn upcoming(&self) -> &[u32] {
        match self {
            Self::Own(cursor) => cursor.upcoming(),
            Self::Given(_) => &[],
            Self::InTurn { cursor, before, count, .. } => {
                cursor.upcoming().get(*before..before + count).unwrap_or_default()
            }
            Self::Shared { rows, count, .. } => &rows[*count..],
        }
    }
}
