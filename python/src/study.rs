//! Studies and their reports.

use std::path::PathBuf;

use pyo3::prelude::*;
use sgdlab::{Observer, Plot, Stop, Study};

use crate::background::{Watcher, detached};
use crate::exception;
use crate::own::Own;
use crate::rows::Splits;
use crate::run::malformed;

type Settings = Vec<(String, String)>;

/// A study, as `sgdlab._study` describes it.
#[derive(FromPyObject)]
pub struct Design {
    kind: String,
    settings: Settings,
    runs: Vec<(String, Settings)>,
    own: Own,
    version: String,
    repeats: usize,
    rank_by: String,
    question: Option<String>,
    out: PathBuf,
    save_model: Option<PathBuf>,
}

/// Returns the report, and the warnings.
#[pyfunction]
pub fn study(
    design: Design,
    arrays: Option<Splits<'_>>,
    show: &Bound<'_, PyAny>,
) -> PyResult<(Report, Vec<String>)> {
    let (watcher, rows) = (Watcher::default(), arrays.as_ref().map(Splits::copied));
    let report = watcher.run(show, &design.own, || {
        let mut study = Study::new(design.kind.parse()?)
            .version(&design.version)
            .repeats(design.repeats)?
            .rank_by(design.rank_by.parse()?);
        study = design.question.iter().fold(study, Study::question);
        study = rows.into_iter().try_fold(study, Study::with_data)?;
        study = design.own.add_to(study)?;
        study = design
            .settings
            .iter()
            .try_fold(study, |study, (name, values)| study.set(name, values))?;
        for (title, settings) in &design.runs {
            study = study.add_run(
                title,
                settings.iter().map(|(name, values)| (name.as_str(), values.as_str())),
            )?;
        }
        let report = study.execute(&design.out, &watcher)?;
        if let Some(path) = design.save_model.as_ref().filter(|_| !watcher.is_interrupted()) {
            let run = study.train_winner(&report, &watcher)?;
            match run.outcome.stop {
                Stop::Diverged => {
                    return Err(sgdlab::Error::Data(format!(
                        "{} is not written, since the best run diverged",
                        path.display()
                    )));
                }
                Stop::Interrupted => {}
                _ => run.model.save(path)?,
            }
        }
        Ok(report)
    })?;
    let warnings =
        watcher.warnings.into_inner().into_iter().map(|warning| warning.message).collect();
    Ok((Report(report), warnings))
}

#[pyclass(frozen, module = "sgdlab._core")]
pub struct Report(sgdlab::Report);

#[pymethods]
impl Report {
    #[staticmethod]
    fn load(py: Python<'_>, folder: PathBuf) -> PyResult<Self> {
        detached(py, || sgdlab::Report::load(folder)).map(Self)
    }

    fn json(&self) -> PyResult<String> {
        serde_json::to_string(&self.0).map_err(malformed)
    }

    /// Each cell's results, as JSON.
    fn runs(&self) -> PyResult<String> {
        serde_json::to_string(&self.0.cells().iter().map(|cell| cell.runs).collect::<Vec<_>>())
            .map_err(malformed)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }

    fn write(&self) -> PyResult<()> {
        self.0.write().map_err(exception)
    }

    fn plot(&self, options: Settings, path: PathBuf) -> PyResult<Vec<String>> {
        let plot = options.iter().try_fold(Plot::new(), |plot, (name, text)| plot.set(name, text));
        plot.and_then(|plot| self.0.plot(&plot, path)).map_err(exception)
    }

    fn table(
        &self,
        format: &str,
        columns: Vec<String>,
        only: Vec<String>,
        best: Vec<String>,
    ) -> PyResult<String> {
        let [columns, only, best] =
            [&columns, &only, &best].map(|list| Vec::from_iter(list.iter().map(String::as_str)));
        format
            .parse()
            .and_then(|format| self.0.table_of(&only, &best, format, &columns))
            .map_err(exception)
    }
}
