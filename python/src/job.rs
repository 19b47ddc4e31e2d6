//! The worker's half of a Python method, and the job that it sees.

use numpy::{PyArray1, PyArrayMethods};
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
        return Ok(exact.try_readonly()?.as_array().to_vec());
    }
    Ok(double_values(array)?.into_iter().map(|value| value as f32).collect())
}

pub fn double_values(array: &Bound<'_, PyAny>) -> PyResult<Vec<f64>> {
    if let Ok(exact) = array.cast::<PyArray1<f64>>() {
        return Ok(exact.try_readonly()?.as_array().to_vec());
    }
    let converted = array.py().import("numpy")?.call_method1("asarray", (array, "float64"))?;
    match converted.cast::<PyArray1<f64>>() {
        Ok(vector) => Ok(vector.try_readonly()?.as_array().to_vec()),
        Err(_) => {
            let shape: Vec<usize> = converted.getattr("shape")?.extract()?;
            Err(PyValueError::new_err(format!(
                "a vector must have one dimension, but its shape is {shape:?}"
            )))
        }
    }
}

pub fn whole_bits(bits: f64) -> PyResult<u64> {
    match (0.0..1e12).contains(&bits) {
        true => Ok(bits.ceil() as u64),
        false => {
            Err(PyValueError::new_err(format!("bits must be from 0 to below 1e12, not {bits}")))
        }
    }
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
pub fn with<T>(code: impl FnOnce(&mut sgdlab::Job<'_>) -> PyResult<T>) -> PyResult<T> {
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

    /// As `gradient`, over this worker's whole shard. With no rows, its exact gradient.
    fn full_gradient<'py>(&self, point: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
        let at = values(point)?;
        with(|job| {
            let mut g = vec![0.0; job.parameters()];
            job.full_gradient(&at, &mut g).map_err(misuse)?;
            Ok(PyArray1::from_slice(point.py(), &g))
        })
    }

    /// True with this `chance`, alike for every job that read the same update. Each `number` is another coin.
    #[pyo3(signature = (chance, number = 0))]
    fn coin(&self, chance: f64, number: u64) -> PyResult<bool> {
        with(|job| Ok(job.coin(chance, number)))
    }

    /// Sends nothing this time.
    fn skip(&self) -> PyResult<()> {
        with(|job| {
            job.skip();
            Ok(())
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

    /// Adds a vector to the job's message. `bits` is the size of its code, if that is not 32 for each value.
    #[pyo3(signature = (vector, bits = None))]
    fn send(&self, vector: &Bound<'_, PyAny>, bits: Option<f64>) -> PyResult<()> {
        let (vector, bits) = (values(vector)?, bits.map(whole_bits).transpose()?);
        with(|job| {
            match bits {
                Some(bits) => job.send_bits(&vector, bits),
                None => job.send(&vector),
            }
            .map_err(misuse)
        })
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

    /// Adds a figure to the trace. Each point gets the mean of those logged since the point before, or the `latest`.
    #[pyo3(signature = (name, value, latest = false))]
    fn log(&self, name: &str, value: f64, latest: bool) -> PyResult<()> {
        with(|job| {
            if latest {
                job.log_latest(name, value)
            } else {
                job.log(name, value)
            }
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
