//! Long work runs on another thread, without the GIL. Python sees signals only on the thread that called.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use sgdlab::threads::{fork_safe, stack_bytes};
use sgdlab::{Event, Observer, Warning};

use crate::exception;
use crate::own::Own;

const POLL: Duration = Duration::from_millis(50);

/// Runs short `work` without the GIL.
pub fn detached<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> sgdlab::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| fork_safe(work)).map_err(exception)
}

/// Runs `work`, and calls `meanwhile` now and then.
pub fn poll<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send,
    mut meanwhile: impl FnMut(Python<'_>) + Send,
) -> PyResult<T> {
    let ended = py.detach(|| {
        std::thread::scope(|scope| {
            let (running, ending) = mpsc::channel::<()>();
            let worker = scope.spawn(move || {
                let _running = running;
                work()
            });
            while ending.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
                Python::attach(&mut meanwhile);
            }
            worker.join().ok()
        })
    });
    ended.ok_or_else(|| PyRuntimeError::new_err("sgdlab failed; its message is on standard error"))
}

#[derive(Default)]
pub struct Watcher {
    /// The share that is done, and what is happening.
    progress: Mutex<Option<(f64, String)>>,
    pub warnings: Mutex<Vec<Warning>>,
    is_interrupted: AtomicBool,
}

impl Observer for Watcher {
    fn on(&self, event: Event<'_>) {
        *self.progress.lock() = Some(match event {
            Event::Warning(warning) => return self.warnings.lock().push(warning.clone()),
            Event::Trial(trial) => (0.0, format!("tuning: tried lr {}", trial.lr)),
            Event::Progress { point, done, .. } => (done, format!("epoch {:.1}", point.epoch)),
            Event::Study { stage, done, total, .. } => {
                (done as f64 / total.max(1) as f64, format!("{stage}: {done} of {total}"))
            }
            _ => return,
        });
    }

    fn is_interrupted(&self) -> bool {
        self.is_interrupted.load(Relaxed)
    }
}

impl Watcher {
    /// Runs `work`, which may call the user's `own` code. It tells `show` of its progress, and stops at Ctrl-C.
    pub fn run<T: Send>(
        &self,
        show: &Bound<'_, PyAny>,
        own: &Own,
        work: impl FnOnce() -> sgdlab::Result<T> + Send,
    ) -> PyResult<T> {
        let (py, show, mut signal) = (show.py(), show.clone().unbind(), None);
        let meanwhile = |py: Python<'_>| {
            let progress = self.progress.lock().take();
            if let Err(raised) = py.check_signals().and_then(|()| {
                progress.map_or(Ok(()), |progress| show.call1(py, progress).map(drop))
            }) {
                self.is_interrupted.store(true, Relaxed);
                signal.get_or_insert(raised);
            }
        };
        let result = poll(
            py,
            || fork_safe(|| if own.is_empty() { work() } else { on_one_python_thread(work) }),
            meanwhile,
        )?;
        match signal {
            Some(signal) => Err(signal),
            None => result
                .map_err(|error| own.caller.take_exception().unwrap_or_else(|| exception(error))),
        }
    }
}

/// Several threads would only fight over the GIL. And a thread that Python does not know pays to be
/// introduced at every call.
fn on_one_python_thread<T: Send>(
    work: impl FnOnce() -> sgdlab::Result<T> + Send,
) -> sgdlab::Result<T> {
    let known_to_python = |thread: rayon::ThreadBuilder| {
        Python::attach(|py| {
            // Some trials of a step size are meant to diverge. The setting is this thread's own.
            let _ = py.import("numpy").and_then(|numpy| numpy.call_method1("seterr", ("ignore",)));
            py.detach(|| thread.run());
        });
    };
    let result = rayon::ThreadPoolBuilder::new()
        .stack_size(stack_bytes())
        .num_threads(1)
        .build_scoped(known_to_python, |pool| pool.install(work));
    result.map_err(|cause| sgdlab::Error::Worker(format!("a thread could not start: {cause}")))?
}
