//! The user's own code in one call: methods, an objective, measures, compressors and job times.

use std::sync::Arc;

use numpy::PyArray1;
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sgdlab::{AnyMethod, AnyObjective, Compressor, Compute, Config, Error, Measure, Study};

use crate::job::values;
use crate::method::PythonMethod;
use crate::objective::PythonObjective;
use crate::server::overwrite;

/// Runs Python code, and keeps the first exception with its traceback. A Rust error can hold only text.
#[derive(Clone, Default)]
pub struct Caller(Arc<Mutex<Option<PyErr>>>);

impl Caller {
    pub fn attach<T>(&self, code: impl FnOnce(Python<'_>) -> PyResult<T>) -> sgdlab::Result<T> {
        Python::attach(|py| {
            code(py).map_err(|raised| {
                let error = Error::Worker(raised.to_string());
                self.0.lock().get_or_insert(raised);
                error
            })
        })
    }

    pub fn take_exception(&self) -> Option<PyErr> {
        self.0.lock().take()
    }
}

/// In f64, so that the user's arithmetic is no floor on a measure.
pub fn doubles<'py>(py: Python<'py>, w: &[f32]) -> Bound<'py, PyArray1<f64>> {
    PyArray1::from_vec(py, w.iter().copied().map(f64::from).collect())
}

#[derive(Default)]
pub struct Own {
    pub caller: Caller,
    methods: Vec<AnyMethod>,
    objective: Option<AnyObjective>,
    measures: Vec<Measure>,
    compressors: Vec<Compressor>,
    job_times: Vec<Compute>,
}

/// From `sgdlab._own.Code`.
impl<'py> FromPyObject<'_, 'py> for Own {
    type Error = PyErr;

    fn extract(code: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let mut own = Self::default();
        let functions = |kind: &str| code.getattr(kind)?.extract::<Vec<(String, Py<PyAny>)>>();
        for method in code.getattr("methods")?.try_iter()? {
            own.methods.push(PythonMethod::named(&method?, own.caller.clone())?);
        }
        let objective = Some(code.getattr("objective")?).filter(|objective| !objective.is_none());
        own.objective =
            objective.map(|it| PythonObjective::named(&it, own.caller.clone())).transpose()?;
        for (name, function) in functions("measures")? {
            let caller = own.caller.clone();
            let measure = move |w: &[f32]| {
                caller.attach(|py| function.call1(py, (doubles(py, w),))?.extract(py))
            };
            own.measures.push(Measure::new(&name, measure).map_err(crate::exception)?);
        }
        for (name, function) in functions("compressors")? {
            let caller = own.caller.clone();
            own.compressors.push(Compressor::new(name, move |vector, seed| {
                caller.attach(|py| {
                    let answer = function.bind(py).call1((PyArray1::from_slice(py, vector), seed))?;
                    let (decoded, bits) = answer.extract::<(Bound<'_, PyAny>, f64)>().map_err(|_| {
                        PyValueError::new_err("a compressor must return the decoded vector, and the bits of its code")
                    })?;
                    overwrite(vector, &values(&decoded)?).and(crate::job::whole_bits(bits))
                })
            }));
        }
        for (name, function) in functions("job_times")? {
            let caller = own.caller.clone();
            own.job_times.push(Compute::new(name, move |worker, job, seed| {
                caller.attach(|py| function.call1(py, (worker, job, seed))?.extract(py))
            }));
        }
        Ok(own)
    }
}

impl Own {
    pub fn is_empty(&self) -> bool {
        self.methods.is_empty()
            && self.objective.is_none()
            && self.measures.is_empty()
            && self.compressors.is_empty()
            && self.job_times.is_empty()
    }

    /// One run's settings, whose text may name the user's code.
    pub fn config(&self, settings: &[(String, String)]) -> sgdlab::Result<Config> {
        fn named<T: Clone + ToString>(own: &[T], text: &str) -> Option<T> {
            own.iter().find(|own| own.to_string() == text).cloned()
        }
        let config = self
            .objective
            .iter()
            .fold(Config::new(), |config, own| config.data(own.clone().into()));
        settings.iter().try_fold(config, |config, (name, text)| match name.as_str() {
            "method" if let Some(own) = named(&self.methods, text) => Ok(config.method(own)),
            "compress" if let Some(own) = named(&self.compressors, text) => {
                Ok(config.compress(own))
            }
            "compute" if let Some(own) = named(&self.job_times, text) => Ok(config.compute(own)),
            "measure" => {
                let each = text
                    .split(',')
                    .map(|one| named(&self.measures, one).map_or_else(|| one.parse(), Ok));
                Ok(config.measure(each.collect::<sgdlab::Result<Vec<_>>>()?))
            }
            _ => config.set(name, text),
        })
    }

    pub fn add_to(&self, mut study: Study) -> sgdlab::Result<Study> {
        study = self.objective.iter().cloned().try_fold(study, Study::with_objective)?;
        study = self.methods.iter().cloned().try_fold(study, Study::with_method)?;
        study = self.measures.iter().cloned().try_fold(study, Study::with_measure)?;
        study = self.job_times.iter().cloned().try_fold(study, Study::with_compute)?;
        self.compressors.iter().cloned().try_fold(study, Study::with_compressor)
    }
}
