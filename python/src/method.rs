//! A subclass of `sgdlab.Method`, as a Rust method.

use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use sgdlab::{AnyMethod, Error, Method, Needs, Plain, ServerHalf, WorkerHalf};

use crate::job::PythonWorker;
use crate::server::PythonServer;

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
}

#[derive(Clone)]
pub struct PythonMethod {
    description: Arc<Description>,
    /// The first that its code raised, with its traceback. A Rust error can hold only text.
    exception: Arc<Mutex<Option<PyErr>>>,
}

impl<'py> FromPyObject<'_, 'py> for PythonMethod {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self { description: Arc::new(object.extract()?), exception: Arc::default() })
    }
}

impl PythonMethod {
    pub fn named(&self) -> AnyMethod {
        AnyMethod::new(&self.description.name, self.clone())
    }

    pub fn take_exception(&self) -> Option<PyErr> {
        self.exception.lock().take()
    }

    pub fn vectors(&self) -> usize {
        self.description.vectors
    }

    pub fn defines(&self, call: &str) -> bool {
        self.description.defined.iter().any(|own| own == call)
    }

    pub fn copy(&self) -> sgdlab::Result<Py<PyAny>> {
        self.attach(|py| self.description.copy.call0(py))
    }

    /// Runs the method's own code, with the GIL.
    pub fn attach<T>(&self, code: impl FnOnce(Python<'_>) -> PyResult<T>) -> sgdlab::Result<T> {
        Python::attach(|py| {
            code(py).map_err(|raised| {
                let error = Error::Worker(raised.to_string());
                self.exception.lock().get_or_insert(raised);
                error
            })
        })
    }
}

impl Method for PythonMethod {
    fn needs(&self) -> Needs {
        let Description { vectors, vectors_per_worker, switches, .. } = &*self.description;
        switches.iter().fold(
            Needs::new().vectors(*vectors).vectors_per_worker(*vectors_per_worker),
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

    fn worker(&self) -> Box<dyn WorkerHalf> {
        if self.defines("start_worker") || self.defines("work") {
            Box::new(PythonWorker::new(self.clone()))
        } else {
            Box::new(Plain)
        }
    }

    fn server(&self) -> Box<dyn ServerHalf> {
        match ["start_server", "receive", "update", "report"].iter().any(|call| self.defines(call))
        {
            true => Box::new(PythonServer::new(self.clone())),
            false => Box::new(Plain),
        }
    }
}
