//! One run, and its model.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray1, PyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use sgdlab::{Prediction, Problem};

use crate::background::{Watcher, detached};
use crate::exception;
use crate::own::Own;
use crate::rows::{Arrays, Splits};

/// Returns the result as JSON, and the model. Any `record` is saved there.
#[pyfunction]
pub fn train(
    settings: Vec<(String, String)>,
    arrays: Option<Splits<'_>>,
    own: Own,
    record: Option<PathBuf>,
    show: &Bound<'_, PyAny>,
) -> PyResult<(String, Fitted)> {
    let (watcher, rows) = (Watcher::default(), arrays.as_ref().map(Splits::borrowed));
    let run = watcher.run(show, &own, || {
        let config = own.config(&settings)?.keep_record(record.is_some());
        record.as_ref().map(sgdlab::check_writable).transpose()?;
        let problem = match &rows {
            Some(rows) => Problem::from_rows_observed(rows, &config, &watcher),
            None => config.check().and_then(|()| Problem::load_observed(&config, &watcher)),
        };
        let run = problem?.train_observed(&config, &watcher)?;
        run.record
            .as_ref()
            .zip(record.as_ref())
            .map(|(record, path)| record.save(path))
            .transpose()?;
        Ok(run)
    })?;
    Ok((serde_json::to_string(&run.outcome).map_err(malformed)?, Fitted(run.model)))
}

#[pyfunction]
pub fn check_gradient(own: Own, show: &Bound<'_, PyAny>) -> PyResult<()> {
    Watcher::default().run(show, &own, || Problem::load(&own.config(&[])?)?.check_gradient())
}

pub fn malformed(cause: serde_json::Error) -> PyErr {
    PyValueError::new_err(cause.to_string())
}

#[derive(FromPyObject)]
enum Input<'py> {
    Source(String),
    Arrays(Arrays<'py>),
}

#[pyclass(frozen, module = "sgdlab._core")]
pub struct Fitted(sgdlab::Fitted);

#[pymethods]
impl Fitted {
    /// For pickle.
    #[new]
    fn new(json: &str) -> PyResult<Self> {
        serde_json::from_str(json).map(Self).map_err(malformed)
    }

    fn __getnewargs__(&self) -> PyResult<(String,)> {
        Ok((serde_json::to_string(&self.0).map_err(malformed)?,))
    }

    #[staticmethod]
    fn load(path: PathBuf) -> PyResult<Self> {
        sgdlab::Fitted::load(path).map(Self).map_err(exception)
    }

    fn save(&self, path: PathBuf) -> PyResult<()> {
        self.0.save(path).map_err(exception)
    }

    fn weights<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<f64>> {
        PyArray1::from_slice(py, self.0.weights())
    }

    fn intercept(&self) -> f64 {
        self.0.intercept()
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> Option<Vec<(Bound<'py, PyArray1<f64>>, f64)>> {
        let rows = self.0.coefficients()?.into_iter();
        Some(rows.map(|(weights, intercept)| (weights.into_pyarray(py), intercept)).collect())
    }

    fn classes(&self) -> Vec<String> {
        self.0.classes().to_vec()
    }

    /// Each row's value or the number of its class, and any notes on how the rows were read.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        input: Input<'_>,
    ) -> PyResult<(Bound<'py, PyArray1<f64>>, Vec<String>)> {
        let predictions = match &input {
            Input::Source(source) => detached(py, || self.0.predict(&source.parse()?)),
            Input::Arrays(arrays) => {
                let rows = arrays.borrowed();
                detached(py, || self.0.predict_rows(&rows))
            }
        }?;
        let numbers: std::collections::HashMap<&str, f64> =
            self.0.classes().iter().map(String::as_str).zip((0..).map(f64::from)).collect();
        let value = |row: &Prediction<'_>| match row {
            Prediction::Value(value) => *value,
            Prediction::Class(class) => numbers[class],
            _ => f64::NAN,
        };
        Ok((PyArray1::from_iter(py, predictions.rows.iter().map(value)), predictions.notes))
    }

    fn scores<'py>(
        &self,
        py: Python<'py>,
        arrays: Arrays<'_>,
    ) -> PyResult<Bound<'py, PyArray2<f64>>> {
        let rows = arrays.borrowed();
        Ok(detached(py, || self.0.scores(&rows))?.into_pyarray(py))
    }
}
