//! Starting up under `ulimit -v` or `ulimit -d`.

use std::error::Error as _;

use crate::Error;
use crate::text::bytes;
use crate::ulimit;

/// The buffers that a thread of the pool keeps for parsing and for products of matrices.
const BUFFER_BYTES: u64 = 8_000_000;

/// Starts the pool of threads now, as many as fit, so that later checks of memory count their stacks.
pub fn prepare() -> crate::Result<()> {
    let Some((left, command)) = ulimit::headroom() else { return Ok(()) };
    let each = ulimit::thread_bytes() + BUFFER_BYTES;
    // The spinner has a thread too.
    let least = ulimit::thread_bytes() + each;
    if left < least {
        let (least, left) = (bytes(least), bytes(left));
        return Err(Error::Data(format!(
            "starting needs {least} of memory; {left} is available under {command}"
        )));
    }
    // Threads may take a quarter of what is left. Zero leaves their number to rayon.
    let most = (left / 4 / each).max(1) as usize;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(if most < cores { most } else { 0 });
    match pool.build_global() {
        // An error with no source says that this process has started the pool already.
        Err(cause) if cause.source().is_some() => {
            Err(Error::Worker(format!("a thread could not start: {cause}")))
        }
        _ => Ok(()),
    }
}
