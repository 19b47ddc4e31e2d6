//! A subclass of `sgdlab.Method`, as a Rust method.

use std::sync::Arc;

use pyo3::prelude::*;
use sgdlab::{AnyMethod, Method, Needs, Plain, ServerHalf, WorkerHalf};

use crate::job::{PythonWorker, misuse};
use crate::own::Caller;
use crate::server::PythonServer;

const SERVER_CALLS: [&str; 4] = ["start_server", "receive", "update", "report"];

/// A method, as `sgdlab._method` describes it.
#[derive(FromPyObject)]
struct Description {
    name: String,
    /// Makes a copy of the method, for one worker or one server.
    copy: Py<PyAny>,
    /// The calls that its class defines.
    defined: Vec<String>,
    vectors: usize,
    vectors_per_worker: usize,
    /// The needs that are switched on.
    switches: Vec<String>,
    /// A built-in method whose needs it has too.
    like: Option<String>,
    /// Whether its server's calls are all that method's.
    inherits_server: bool,
}

#[derive(Clone)]
pub struct PythonMethod {
    description: Arc<Description>,
    needs: Needs,
    caller: Caller,
}

impl PythonMethod {
    pub fn named(description: &Bound<'_, PyAny>, caller: Caller) -> PyResult<AnyMethod> {
        let mut description: Description = description.extract()?;
        let like =
            description.like.as_deref().map(str::parse::<AnyMethod>).transpose().map_err(misuse)?;
        let is_plain = |half: Box<dyn std::any::Any>| half.is::<Plain>();
        if description.inherits_server && like.as_ref().is_some_and(|like| is_plain(like.server()))
        {
            description.defined.retain(|call| !SERVER_CALLS.contains(&call.as_str()));
        }
        let needs = description.added_to(like.as_ref().map_or(Needs::new(), Method::needs));
        let name = description.name.clone();
        Ok(AnyMethod::new(name, Self { description: Arc::new(description), needs, caller }))
    }

    pub fn vectors(&self) -> usize {
        self.needs.counts().0
    }

    pub fn defines(&self, call: &str) -> bool {
        self.description.defined.iter().any(|own| own == call)
    }

    pub fn copy(&self) -> sgdlab::Result<Py<PyAny>> {
        self.attach(|py| self.description.copy.call0(py))
    }

    /// Runs the method's own code, with the GIL.
    pub fn attach<T>(&self, code: impl FnOnce(Python<'_>) -> PyResult<T>) -> sgdlab::Result<T> {
        self.caller.attach(code)
    }
}

impl Description {
    fn added_to(&self, needs: Needs) -> Needs {
        let (vectors, per_worker) = needs.counts();
        self.switches.iter().fold(
            needs
                .vectors(self.vectors.max(vectors))
                .vectors_per_worker(self.vectors_per_worker + per_worker),
            |needs, switch| match switch.as_str() {
                "reads" => needs.reads(),
                "sync_only" => needs.sync_only(),
                "async_only" => needs.async_only(),
                "sync_or_async" => needs.sync_or_async(),
                "neighbours" => needs.neighbours(),
                "own_models" => needs.own_models(),
                "local_steps" => needs.local_steps(),
                "own_steps" => needs.own_steps(),
                "own_update" => needs.own_update(),
                _ => needs,
            },
        )
    }
}

impl Method for PythonMethod {
    fn needs(&self) -> Needs {
        self.needs
    }

    fn worker(&self) -> Box<dyn WorkerHalf> {
        if self.defines("start_worker") || self.defines("work") {
            Box::new(PythonWorker::new(self.clone()))
        } else {
            Box::new(Plain)
        }
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        match SERVER_CALLS.iter().any(|call| self.defines(call)) {
            true => Box::new(PythonServer::new(self.clone())),
            false => Box::new(Plain),
        }
    }
}
