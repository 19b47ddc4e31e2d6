//! A subclass of `sgdlab.Objective`, as a Rust objective.

use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sgdlab::{AnyObjective, Objective, Sample};

use crate::job::{double_values, values};
use crate::own::{Caller, doubles};

/// An objective, as `sgdlab._objective` describes it.
#[derive(FromPyObject)]
struct Description {
    name: String,
    initial: Vec<f32>,
    value: Py<PyAny>,
    gradient: Py<PyAny>,
    full_gradient: Option<Py<PyAny>>,
    rows: Option<usize>,
    optimum: Option<f64>,
    solution: Option<Vec<f64>>,
    /// Gives a NumPy generator for a seed.
    generator: Py<PyAny>,
}

pub struct PythonObjective(Description, Caller);

impl PythonObjective {
    pub fn named(description: &Bound<'_, PyAny>, caller: Caller) -> PyResult<AnyObjective> {
        let description: Description = description.extract()?;
        Ok(AnyObjective::new(description.name.clone(), Self(description, caller)))
    }
}

/// What one stochastic gradient is drawn from.
#[pyclass(module = "sgdlab")]
pub struct Batch {
    /// The rows' numbers, or None if the objective has no rows.
    #[pyo3(get)]
    rows: Option<Py<PyArray1<i64>>>,
    /// How many rows or samples the gradient is the mean of.
    #[pyo3(get)]
    size: usize,
    /// The worker's number, from 0.
    #[pyo3(get)]
    worker: usize,
    /// How many workers the run has.
    #[pyo3(get)]
    workers: usize,
    /// A seed for its noise, for a library with generators of its own.
    #[pyo3(get)]
    seed: u64,
    generator: Py<PyAny>,
    rng: Option<Py<PyAny>>,
}

#[pymethods]
impl Batch {
    /// A seeded NumPy generator, for this call. It gives the same numbers if a method asks for the batch again.
    #[getter]
    fn rng(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let rng = match self.rng.take() {
            Some(rng) => rng,
            None => self.generator.call1(py, (self.seed,))?,
        };
        Ok(self.rng.insert(rng).clone_ref(py))
    }
}

impl Objective for PythonObjective {
    fn parameters(&self) -> usize {
        self.0.initial.len()
    }

    fn initialize(&self, _: u64, w: &mut [f32]) -> sgdlab::Result<()> {
        w.copy_from_slice(&self.0.initial);
        Ok(())
    }

    fn value(&self, w: &[f32]) -> sgdlab::Result<f64> {
        self.1.attach(|py| {
            let value = self.0.value.bind(py).call1((doubles(py, w),))?;
            value.extract().map_err(|_| {
                PyValueError::new_err(format!(
                    "{}.value must return one number, not {value:?}",
                    self.0.name
                ))
            })
        })
    }

    fn gradient(&self, w: &[f32], sample: &Sample<'_>, g: &mut [f32]) -> sgdlab::Result<()> {
        self.1.attach(|py| {
            let batch = Batch {
                rows: sample.rows().map(|rows| {
                    PyArray1::from_iter(py, rows.iter().copied().map(i64::from)).unbind()
                }),
                size: sample.size(),
                worker: sample.worker(),
                workers: sample.workers(),
                seed: sample.seed(),
                generator: self.0.generator.clone_ref(py),
                rng: None,
            };
            let refuse = |what: String| {
                PyValueError::new_err(format!(
                    "{}.gradient must return {} values: {what}",
                    self.0.name,
                    w.len()
                ))
            };
            let answer = self.0.gradient.bind(py).call1((doubles(py, w), batch))?;
            let answer = values(&answer).map_err(|cause| refuse(cause.value(py).to_string()))?;
            if answer.len() != g.len() {
                return Err(refuse(format!("it returned {}", answer.len())));
            }
            g.copy_from_slice(&answer);
            Ok(())
        })
    }

    fn rows(&self) -> Option<usize> {
        self.0.rows
    }

    fn optimum(&self) -> Option<f64> {
        self.0.optimum
    }

    fn solution(&self) -> Option<Vec<f64>> {
        self.0.solution.clone()
    }

    fn full_gradient(&self, w: &[f32]) -> sgdlab::Result<Option<Vec<f64>>> {
        let call = |own: &Py<PyAny>| {
            self.1.attach(|py| double_values(&own.bind(py).call1((doubles(py, w),))?))
        };
        self.0.full_gradient.as_ref().map(call).transpose()
    }
}
