//! Training a study's best run again, since a study stores no models.

use super::Study;
use crate::core::metrics::Observer;
use crate::report::Report;
use crate::run::settings::{PATH_SETTINGS, text_of};
use crate::run::train::{Problem, Trained};
use crate::support::error::Result;

impl Study {
    /// Fails now if the winner's model could not be saved at `path` once the study has run in `folder`.
    #[cfg(feature = "cli")]
    pub(crate) fn check_model_path(
        &self,
        path: &std::path::Path,
        folder: &std::path::Path,
    ) -> Result<()> {
        if PATH_SETTINGS
            .iter()
            .any(|name| self.axes.get(name).is_some_and(|values| values == ["-"]))
        {
            crate::support::error::refuse!(
                "--save-model trains the best run again, so it cannot take rows from standard input"
            );
        } else if self.part.1 > 1 {
            crate::support::error::refuse!(
                "--save-model needs the whole study, so it cannot take --part"
            );
        }
        // The study's own folder may not exist yet.
        if path.parent() != Some(folder) {
            crate::check_writable(path)?;
        }
        let mut files = self.inputs(&super::Design::of(self)?)?;
        if let Some(file) = &self.experiment_file {
            files = files.input("the experiment file", file);
        }
        files.with_study_in(folder).output("--save-model", path).check()
    }

    /// Repeats the run that `report` ranks first, and returns it with its model. Of that cell's seeds it takes the
    /// one with the best validation score, or else the first.
    ///
    /// Hogwild and async runs on threads do not repeat exactly, so their scores may differ a little from the report's.
    pub fn train_winner(&self, report: &Report, observer: &dyn Observer) -> Result<Trained> {
        let choice = |(name, value): (&String, _)| match self.axes.get(name) {
            // A stored run may have read the same rows from another path.
            Some([path]) if PATH_SETTINGS.contains(&name.as_str()) && !path.contains(',') => {
                (name.clone(), path.clone())
            }
            _ => (name.clone(), text_of(value)),
        };
        let config =
            self.registry.config(&report.winner().config.iter().map(choice).collect::<Vec<_>>())?;
        Problem::load(&config)?.train_observed(&config, observer)
    }
}
