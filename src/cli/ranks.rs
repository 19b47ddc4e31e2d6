//! The command's part in an MPI job: rank 0 alone prints and writes.

use std::sync::OnceLock;

use clap::ArgMatches;
use sgdlab::Ranks;

use super::Exit;

static RANKS: OnceLock<Ranks> = OnceLock::new();

/// Joins the job before the other flags are read, so that their errors are printed once.
pub fn join_if_asked(matches: &ArgMatches) -> sgdlab::Result<()> {
    let engine = matches.get_one::<String>("engine");
    if engine.is_some_and(|engine| engine.trim() == "mpi") && !matches.contains_id("replay") {
        let ranks = Ranks::join()?;
        RANKS.get_or_init(|| ranks);
    }
    Ok(())
}

pub fn has_joined() -> bool {
    RANKS.get().is_some()
}

pub fn is_leader() -> bool {
    RANKS.get().is_none_or(|ranks| ranks.is_leader())
}

/// Fails on every rank if it failed on any.
pub fn agree<T>(own: sgdlab::Result<T>) -> sgdlab::Result<T> {
    match RANKS.get() {
        Some(ranks) => ranks.agree(own),
        None => own,
    }
}

/// Whether this process should report its error: not if rank 0 has the same one.
pub fn owns_the_error() -> bool {
    is_leader() || RANKS.get().is_some_and(|ranks| !ranks.failed_together())
}

/// Leaves the job. A rank that failed alone ends it, since the others may be waiting for this one.
pub fn leave(failure: Option<Exit>) {
    match (RANKS.get(), failure) {
        (Some(ranks), Some(exit)) if !ranks.failed_together() => abort(exit),
        (Some(ranks), _) => ranks.leave(),
        (None, _) => {}
    }
}

/// Ends every rank, if there is a job.
pub fn abort(exit: Exit) {
    if let Some(ranks) = RANKS.get() {
        ranks.abort(exit as u8);
    }
}
