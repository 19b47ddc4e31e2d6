//! Refusing work that cannot fit, before anything is allocated for it.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::error::{Error, Result};
use crate::{text, ulimit};

/// Requests below this are not worth asking how much of the machine's memory is free.
const SURELY_FITS: f64 = 32e6;
/// Requests below this come out of what [`ulimit::headroom`] keeps back.
const FITS_THE_MARGIN: f64 = 4e6;

/// Fails if `bytes` exceed the memory available. `what` is the subject of "needs".
///
/// The size is a float so that products of absurd dimensions cannot overflow.
pub(crate) fn check(bytes: f64, what: impl FnOnce() -> String) -> Result<()> {
    check_with_threads(bytes, 0, what)
}

/// As [`check`], for work that also starts so many threads.
pub(crate) fn check_with_threads(
    bytes: f64,
    threads: usize,
    what: impl FnOnce() -> String,
) -> Result<()> {
    let with_stacks = bytes + threads as f64 * ulimit::thread_bytes() as f64;
    let headroom = if with_stacks < FITS_THE_MARGIN { None } else { ulimit::headroom() };
    let mapped = headroom.map(|(left, command)| (with_stacks, left, Some(command)));
    let resident = if bytes < SURELY_FITS { None } else { available() };
    let bounds = mapped.into_iter().chain(resident.map(|(left, limit)| (bytes, left, limit)));
    let exceeded = bounds.filter(|(needed, left, _)| *needed > *left as f64);
    let Some((needed, left, limit)) = exceeded.min_by_key(|(_, left, _)| *left) else {
        return Ok(());
    };
    let (needed, left) = (text::bytes(needed as u64), text::bytes(left));
    let under = limit.map_or(String::new(), |limit| format!(" under {limit}"));
    Err(Error::Data(format!("{} needs {needed} of memory; {left} is available{under}", what())))
}

/// The bytes of real memory that are left, and the limit that decides it, if not the machine's size.
fn available() -> Option<(u64, Option<&'static str>)> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let only_own = ProcessesToUpdate::Some(&[own]);
    system.refresh_processes_specifics(only_own, false, ProcessRefreshKind::nothing());
    // The process's own limit is the least among its cgroup's ancestors. The root's is a container's.
    let groups = [system.process(own).and_then(|own| own.cgroup_limits()), system.cgroup_limits()];
    // A cgroup's `free_memory` counts the page cache as used, though it can be reclaimed.
    let contained = groups.into_iter().flatten().map(|group| {
        (group.total_memory.saturating_sub(group.rss), Some("this process's cgroup limit"))
    });
    let free = Some((system.available_memory(), None)).filter(|(free, _)| *free > 0);
    contained.chain(free).min()
}
