//! Starting up under `ulimit -v` or `ulimit -d`.

use indicatif::DecimalBytes;
use sgdlab::Error;

use crate::ulimit;

/// The threads for Ctrl-C and for the spinner.
const OWN_THREADS: usize = 2;
/// The buffers that a thread of the pool keeps for parsing and for products of matrices.
const BUFFER_BYTES: u64 = 8_000_000;

/// Starts the pool of threads now, as many as fit, so that later checks of memory count their stacks.
pub fn prepare() -> sgdlab::Result<()> {
    let Some((left, command)) = ulimit::headroom() else { return Ok(()) };
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    restart_with_one_arena();
    let each = ulimit::THREAD_BYTES + BUFFER_BYTES;
    let least = OWN_THREADS as u64 * ulimit::THREAD_BYTES + each;
    if left < least {
        let (least, left) = (DecimalBytes(least), DecimalBytes(left));
        return Err(Error::Data(format!(
            "starting needs {least} of memory; {left} is available under {command}"
        )));
    }
    // Threads may take a quarter of what is left. Zero leaves their number to rayon.
    let most = (left / 4 / each).max(1) as usize;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(if most < cores { most } else { 0 });
    pool.build_global().map_err(|cause| Error::Worker(format!("a thread could not start: {cause}")))
}

/// glibc reserves 64 MB of addresses for each thread that allocates, for as long as any are left, so
/// a later allocation can fail however little is in use. Its setting is read only as a program starts.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
fn restart_with_one_arena() {
    use std::os::unix::process::CommandExt;
    use std::{env, process};

    const ARENAS: &str = "MALLOC_ARENA_MAX";
    if let (None, Ok(program)) = (env::var_os(ARENAS), env::current_exe()) {
        // It returns only if it fails, and then this process does the work.
        let _ = process::Command::new(program).args(env::args_os().skip(1)).env(ARENAS, "1").exec();
    }
}
