//! The worker's half of a Python method, and the job that it sees.

use numpy::ndarray::Ix1;
use numpy::{AllowTypeChange, PyArray1, PyArrayLikeDyn};
use pyo3::exceptions::{PyIndexError, PyRuntimeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use scoped_tls_hkt::scoped_thread_local;
use sgdlab::WorkerHalf;

use crate::method::PythonMethod;

pub type Array<'py> = Bound<'py, PyArray1<f32>>;

/// A vector of any dtype and stride.
pub fn values(array: &Bound<'_, PyAny>) -> PyResult<Vec<f32>> {
    if let Ok(exact) = array.cast::<PyArray1<f32>>() {
        return Ok(numpy::PyArrayMethods::try_readonly(exact)?.as_array().to_vec());
    }
    let array: PyArrayLikeDyn<'_, f32, AllowTypeChange> = array.extract()?;
    let vector = array.as_array().into_dimensionality::<Ix1>();
    vector.map(|vector| vector.to_vec()).map_err(|_| {
        PyValueError::new_err(format!(
            "a vector must have one dimension, but its shape is {:?}",
            array.as_array().shape()
        ))
    })
}

/// A mistake in how the method called sgdlab.
pub fn misuse(error: sgdlab::Error) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// Hides a job's own lifetime, which a thread-local cannot name.
trait Lent {
    fn lend(&mut self, to: &mut dyn FnMut(&mut sgdlab::Job<'_>));
}

impl Lent for sgdlab::Job<'_> {
    fn lend(&mut self, to: &mut dyn FnMut(&mut sgdlab::Job<'_>)) {
        to(self);
    }
}

scoped_thread_local!(static mut RUNNING: for<'a> &'a mut (dyn Lent + 'a));

/// A Python object can outlive any borrow, so it looks the running job up at each call.
fn with<T>(code: impl FnOnce(&mut sgdlab::Job<'_>) -> PyResult<T>) -> PyResult<T> {
    let (mut code, mut result) = (Some(code), None);
    if RUNNING.is_set() {
        RUNNING.with(|job| job.lend(&mut |job| result = code.take().map(|code| code(job))));
    }
    result.unwrap_or_else(|| {
        Err(PyRuntimeError::new_err("a job can be used only during the call that it was given to"))
    })
}

/// One job: the vectors that the worker has read, its next batches of rows, and its message.
///
/// Every vector is a float32 array with one value for each parameter, the intercept included.
#[pyclass(frozen, module = "sgdlab")]
pub struct Job {
    vectors: usize,
}

#[pymethods]
impl Job {
    /// This worker's number, from 0.
    #[getter]
    fn worker(&self) -> PyResult<usize> {
        with(|job| Ok(job.worker()))
    }

    /// How many workers the run has.
    #[getter]
    fn workers(&self) -> PyResult<usize> {
        with(|job| Ok(job.workers()))
    }

    /// How many parameters the model has.
    #[getter]
    fn parameters(&self) -> PyResult<usize> {
        with(|job| Ok(job.parameters()))
    }

    /// The job's batches, which is `local_steps`.
    #[getter]
    fn steps(&self) -> PyResult<usize> {
        with(|job| Ok(job.steps()))
    }

    /// The run's `l2`.
    #[getter]
    fn l2(&self) -> PyResult<f32> {
        with(|job| Ok(job.l2()))
    }

    /// The run's seed. Draw random numbers from it and the worker's number, so that runs repeat.
    #[getter]
    fn seed(&self) -> PyResult<u64> {
        with(|job| Ok(job.seed()))
    }

    /// Whether this worker's last job was dropped or cancelled.
    #[getter]
    fn was_discarded(&self) -> PyResult<bool> {
        with(|job| Ok(job.was_discarded()))
    }

    /// Whether the server expects a difference of parameters, and not a gradient.
    #[getter]
    fn sends_difference(&self) -> PyResult<bool> {
        with(|job| Ok(job.sends_difference()))
    }

    /// The step size for the job's batch number `step`, after the schedule and the warm-up.
    #[pyo3(signature = (step = 0))]
    fn lr(&self, step: u32) -> PyResult<f32> {
        with(|job| Ok(job.lr(step as usize)))
    }

    /// A copy of the parameters that the run started from.
    fn initial<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        with(|job| Ok(PyArray1::from_slice(py, job.initial())))
    }

    /// A copy of one of the server's vectors, as it was when this job began. Number 0 is the parameters.
    #[pyo3(signature = (number = 0))]
    fn read<'py>(&self, py: Python<'py>, number: usize) -> PyResult<Array<'py>> {
        check_vector(number, self.vectors)?;
        with(|job| Ok(PyArray1::from_slice(py, job.read(number))))
    }

    /// The gradient at `point` of the job's batch number `step`, with the L2 term and any clipping.
    fn gradient<'py>(&self, step: usize, point: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let at = values(point)?;
        with(|job| {
            let mut g = vec![0.0; job.parameters()];
            job.gradient(step, &at, &mut g).map_err(misuse)?;
            Ok(PyArray1::from_slice(point.py(), &g))
        })
    }

    /// Where one step of the run's rule for the gradient `g` takes `point`. The worker keeps the rule's state.
    fn step<'py>(&self, point: &Bound<'py, PyAny>, g: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let (mut moved, g) = (values(point)?, values(g)?);
        with(|job| job.step(&mut moved, &g).map_err(misuse))?;
        Ok(PyArray1::from_slice(point.py(), &moved))
    }

    /// Where one step of the rule for each of the job's batches takes `point`.
    fn descend<'py>(&self, point: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let mut moved = values(point)?;
        with(|job| job.descend(&mut moved).map_err(misuse))?;
        Ok(PyArray1::from_slice(point.py(), &moved))
    }

    /// Adds a vector to the job's message.
    fn send(&self, vector: &Bound<'_, PyAny>) -> PyResult<()> {
        let vector = values(vector)?;
        with(|job| job.send(&vector).map_err(misuse))
    }

    /// Sends the gradient of the job's batch at the parameters that it read, as plain SGD does.
    fn send_gradient(&self) -> PyResult<()> {
        with(|job| job.send_gradient().map_err(misuse))
    }

    /// Takes the job's steps, and sends what it read less where it ended, as local SGD does.
    fn send_local_steps(&self) -> PyResult<()> {
        with(|job| job.send_local_steps().map_err(misuse))
    }

    /// Shows this worker's own model, for the trace's consensus. It needs `Needs(own_models=True)`.
    fn show_model(&self, model: &Bound<'_, PyAny>) -> PyResult<()> {
        let model = values(model)?;
        with(|job| job.show_model(&model).map_err(misuse))
    }

    /// Adds a figure to the trace. Each point gets the mean of those logged since the point before.
    fn log(&self, name: &str, value: f64) -> PyResult<()> {
        with(|job| {
            job.log(name, value);
            Ok(())
        })
    }
}

pub fn check_vector(number: usize, vectors: usize) -> PyResult<()> {
    match number < vectors {
        true => Ok(()),
        false => Err(PyIndexError::new_err(format!(
            "there is no vector {number} of {vectors}: see Needs(vectors=...)"
        ))),
    }
}

pub struct PythonWorker {
    method: PythonMethod,
    /// This worker's copy of the method, and the job to give it. They are made for its first job.
    own: Option<(Py<PyAny>, Py<Job>)>,
}

impl PythonWorker {
    pub fn new(method: PythonMethod) -> Self {
        Self { method, own: None }
    }
}

impl WorkerHalf for PythonWorker {
    fn work(&mut self, job: &mut sgdlab::Job<'_>) -> sgdlab::Result<()> {
        let Self { method, own } = self;
        let is_first = own.is_none();
        let (own, handle) = match own {
            Some(own) => own,
            None => own.insert((
                method.copy()?,
                method.attach(|py| Py::new(py, Job { vectors: method.vectors() }))?,
            )),
        };
        RUNNING.set(job, || {
            method.attach(|py| {
                if is_first {
                    own.call_method1(py, "start_worker", (&*handle,))?;
                }
                own.call_method1(py, intern!(py, "work"), (&*handle,)).map(drop)
            })
        })
    }
}
