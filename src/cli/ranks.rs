//! The command's part in an MPI job: rank 0 alone prints and writes.

use clap::ArgMatches;
use parking_lot::Mutex;

use super::Exit;
use crate::Ranks;

static RANKS: Mutex<Option<Ranks>> = Mutex::new(None);

fn joined() -> Option<Ranks> {
    *RANKS.lock()
}

/// Joins the job before the other flags are read, so that their errors are printed once.
pub fn join_if_asked(matches: &ArgMatches) -> crate::Result<()> {
    let engine = matches.get_one::<String>("engine");
    if engine.is_some_and(|engine| engine.trim() == "mpi") && !matches.contains_id("replay") {
        let ranks = Ranks::join()?;
        *RANKS.lock() = Some(ranks);
    }
    Ok(())
}

pub fn has_joined() -> bool {
    joined().is_some()
}

pub fn is_leader() -> bool {
    joined().is_none_or(|ranks| ranks.is_leader())
}

/// Fails on every rank if it failed on any.
pub fn agree<T>(own: crate::Result<T>) -> crate::Result<T> {
    match joined() {
        Some(ranks) => ranks.agree(own),
        None => own,
    }
}

/// Whether this process should report its error: not if rank 0 has the same one.
pub fn owns_the_error() -> bool {
    is_leader() || joined().is_some_and(|ranks| !ranks.failed_together())
}

/// Leaves the job. A rank that failed alone ends it, since the others may be waiting for this one.
pub fn leave(failure: Option<Exit>) {
    let Some(ranks) = RANKS.lock().take() else { return };
    match failure {
        Some(exit) if !ranks.failed_together() => ranks.abort(exit as u8),
        _ => ranks.leave(),
    }
}

/// Ends every rank, if there is a job.
pub fn abort(exit: Exit) {
    if let Some(ranks) = joined() {
        ranks.abort(exit as u8);
    }
}
