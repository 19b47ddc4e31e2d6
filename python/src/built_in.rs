//! The halves of a built-in method, for a Python method to call from its own.

use numpy::PyArray1;
use parking_lot::Mutex;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use sgdlab::{AnyMethod, Method, ServerHalf, WorkerHalf};

use crate::job::{self, Array, misuse};
use crate::server;

#[pyclass(frozen, module = "sgdlab._core")]
pub struct Halves {
    method: AnyMethod,
    /// Each is made when it is started.
    worker: Mutex<Option<Box<dyn WorkerHalf>>>,
    server: Mutex<Option<Box<dyn ServerHalf>>>,
}

fn not_started(half: &str) -> PyErr {
    PyRuntimeError::new_err(format!("call the built-in method's start_{half} from your own"))
}

impl Halves {
    fn with_server<T>(&self, code: impl FnOnce(&mut dyn ServerHalf) -> PyResult<T>) -> PyResult<T> {
        code(self.server.lock().as_deref_mut().ok_or_else(|| not_started("server"))?)
    }
}

#[pymethods]
impl Halves {
    #[new]
    fn new(spelling: &str) -> PyResult<Self> {
        Ok(Self {
            method: spelling.parse().map_err(misuse)?,
            worker: Mutex::default(),
            server: Mutex::default(),
        })
    }

    fn start_worker(&self) -> PyResult<()> {
        job::with(|job| self.worker.lock().insert(self.method.worker()).start(job).map_err(misuse))
    }

    fn work(&self) -> PyResult<()> {
        job::with(|job| {
            self.worker
                .lock()
                .as_mut()
                .ok_or_else(|| not_started("worker"))?
                .work(job)
                .map_err(misuse)
        })
    }

    fn start_server(&self) -> PyResult<()> {
        server::change(|server| self.server.lock().insert(self.method.server()).start(server))?
            .map_err(misuse)
    }

    fn receive(&self) -> PyResult<&'static str> {
        self.with_server(|half| server::delegate("receive", half))
    }

    fn update(&self) -> PyResult<()> {
        self.with_server(|half| server::delegate("update", half)).map(drop)
    }

    fn report<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        let mut point = vec![0.0; server::read(|server| server.parameters())?];
        self.with_server(|half| {
            server::read(|server| half.report(server, &mut point))?.map_err(misuse)
        })?;
        Ok(PyArray1::from_vec(py, point))
    }
}
