//! Starting threads: with stacks that a user's code fits in, and in a process that was forked.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::{env, process, thread};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::support::error::{Error, Result};

/// Libraries such as LAPACK count on a main thread's 8 MiB, and here they run below our own frames.
const STACK: usize = 16 << 20;

/// The size of a new thread's stack. As in any Rust program, `RUST_MIN_STACK` can raise it.
pub fn stack_bytes() -> usize {
    let asked = env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok());
    asked.unwrap_or(0).max(STACK)
}

pub(crate) fn builder() -> thread::Builder {
    thread::Builder::new().stack_size(stack_bytes())
}

/// Zero leaves the number of threads to rayon.
pub(crate) fn pool_of(threads: usize) -> Result<ThreadPool> {
    let pool = ThreadPoolBuilder::new().num_threads(threads).stack_size(stack_bytes()).build();
    pool.map_err(|cause| Error::Worker(format!("a thread could not start: {cause}")))
}

/// A forked process inherits rayon's global pool without its threads, and would wait on it for ever.
fn is_forked() -> bool {
    static FIRST: OnceLock<u32> = OnceLock::new();
    *FIRST.get_or_init(process::id) != process::id()
}

/// Runs `work`, in a pool of its own after a fork. A program that forks makes every call through this.
pub fn fork_safe<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    if is_forked() { pool_of(0)?.install(work) } else { work() }
}

/// Runs parallel `work` that may call a user's code, or that a run's own threads may ask for.
///
/// It stays off the global pool, which has small stacks, and after a fork no threads.
pub(crate) fn in_pool<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    /// With the process that it was made for. One that a fork left cannot be dropped.
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    if rayon::current_thread_index().is_some() {
        return work();
    }
    let wanted = process::id();
    let mut kept = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if kept.is_none_or(|(made_for, _)| made_for != wanted) {
        *kept = pool_of(0).ok().map(|pool| (wanted, &*Box::leak(Box::new(pool))));
    }
    let pool = kept.map(|(_, pool)| pool);
    drop(kept);
    match pool {
        Some(pool) => pool.install(work),
        None => work(),
    }
}
