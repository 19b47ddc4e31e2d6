//! `sgdlab._core`: the library's public API, for the Python code in `python/sgdlab`. Settings cross as text, and
//! results as JSON.

mod background;
mod built_in;
mod job;
mod method;
mod objective;
mod own;
mod rows;
mod run;
mod server;
mod study;

use std::ffi::OsString;
use std::path::PathBuf;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use sgdlab::threads::fork_safe;
use sgdlab::{Config, Error};

fn exception(error: Error) -> PyErr {
    match &error {
        Error::Usage(_) | Error::Data(_) => PyValueError::new_err(error.to_string()),
        Error::Io { source, .. } => std::io::Error::new(source.kind(), error.to_string()).into(),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// Each setting's name, a placeholder for its value, and its help.
#[pyfunction]
fn settings() -> Vec<(&'static str, &'static str, &'static str)> {
    Config::SETTINGS
        .iter()
        .map(|setting| (setting.name, setting.value, setting.help.trim()))
        .collect()
}

/// So that a long run does not end with nowhere to go.
#[pyfunction]
fn check_writable(path: PathBuf) -> PyResult<()> {
    sgdlab::check_writable(&path).map_err(exception)
}

/// Runs the `sgdlab` command, and returns its exit code.
#[pyfunction]
fn command(py: Python<'_>, args: Vec<OsString>) -> PyResult<u8> {
    let on_signal = |py: Python<'_>| {
        if let Some(code) = py.check_signals().err().and_then(|_| sgdlab::cli::interrupt()) {
            std::process::exit(code.into());
        }
    };
    background::poll(py, || fork_safe(|| Ok(sgdlab::cli::run(args))), on_signal)?.map_err(exception)
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(settings, module)?)?;
    module.add_function(wrap_pyfunction!(command, module)?)?;
    module.add_function(wrap_pyfunction!(check_writable, module)?)?;
    module.add_function(wrap_pyfunction!(run::train, module)?)?;
    module.add_function(wrap_pyfunction!(study::study, module)?)?;
    module.add_function(wrap_pyfunction!(run::check_gradient, module)?)?;
    module.add_class::<built_in::Halves>()?;
    module.add_class::<objective::Batch>()?;
    module.add_class::<run::Fitted>()?;
    module.add_class::<study::Report>()?;
    module.add_class::<job::Job>()?;
    module.add_class::<server::Server>()?;
    module.add_class::<server::Arrival>()?;
    module.add_class::<server::Update>()
}
