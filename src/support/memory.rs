//! Refusing work that cannot fit, before anything is allocated for it.

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::error::{Error, Result};
use super::text;

/// Requests below this are not worth asking how much memory is free.
const SURELY_FITS: f64 = 32e6;

/// Fails if `bytes` exceed the memory available. `what` is the subject of "needs".
///
/// The size is a float so that products of absurd dimensions cannot overflow.
pub(crate) fn check(bytes: f64, what: impl FnOnce() -> String) -> Result<()> {
    let tightest = if bytes < SURELY_FITS { None } else { available() };
    let Some((left, under)) = tightest.filter(|(left, _)| bytes > *left as f64) else {
        return Ok(());
    };
    let (needed, left) = (text::bytes(bytes as u64), text::bytes(left));
    Err(Error::Data(format!("{} needs {needed} of memory; {left} is available{under}", what())))
}

/// The bytes that are left, and the words for the limit that decides it.
fn available() -> Option<(u64, &'static str)> {
    let (mut system, own) = (System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let with_memory = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[own]), false, with_memory);
    let own = system.process(own)?;
    let mut bounds =
        Vec::from_iter(Some((system.available_memory(), "")).filter(|(free, _)| *free > 0));
    // The process's own limit is the least among its cgroup's ancestors. The root's is a container's.
    for group in [own.cgroup_limits(), system.cgroup_limits()].into_iter().flatten() {
        // A cgroup's `free_memory` counts the page cache as used, though it can be reclaimed.
        bounds.push((
            group.total_memory.saturating_sub(group.rss),
            " under this process's cgroup limit",
        ));
    }
    #[cfg(target_os = "linux")]
    {
        use rustix::process::{Resource, getrlimit};
        let limits = [
            (Resource::As, own.virtual_memory(), " under ulimit -v"),
            (Resource::Data, own.memory(), " under ulimit -d"),
        ];
        for (resource, used, under) in limits {
            bounds.extend(
                getrlimit(resource).current.map(|limit| (limit.saturating_sub(used), under)),
            );
        }
    }
    bounds.into_iter().min()
}
