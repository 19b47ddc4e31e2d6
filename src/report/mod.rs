//! Drawing: from a study's results to its figures and its page.

mod draw;
mod explanations;
mod figures;
mod formula;
mod page;
mod plot;
mod written;

use std::path::{Path, PathBuf};
use std::{fmt, fs};

use serde::{Deserialize, Serialize, Serializer};

use self::plot::FileType;
#[cfg(feature = "cli")]
pub(crate) use self::plot::OPTIONS as PLOT_OPTIONS;
pub use self::plot::Plot;
pub(crate) use self::plot::check_figure_name;
#[cfg(feature = "cli")]
pub(crate) use self::written::check_redrawable;
pub(crate) use self::written::{REPORT_FILES, check_replaceable};
use crate::results::analysis::Analysis;
pub use crate::results::analysis::{Bottleneck, MedianRange};
pub use crate::results::export::TableFormat;
use crate::results::quantities::Quantities;
pub use crate::results::summary::CellSummary;
use crate::results::{Folder, export, sheets, summary, tables};
use crate::support::error::{Error, Result};
use crate::support::files::write_whole;
use crate::support::text::printable;

/// The figure that `plot` draws if it is given no file.
#[cfg(feature = "cli")]
pub(crate) const CUSTOM: &str = "custom.svg";

/// What the results in a study's folder show.
///
/// It displays as the tables that the command line prints, and serializes as its JSON.
pub struct Report {
    folder: PathBuf,
    analysis: Analysis,
}

impl Report {
    /// Reads the results in `folder`, apart from those that only earlier studies there used.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        Self::read(folder.as_ref(), false)
    }

    /// Reads every result in `folder`.
    pub fn load_all(folder: impl AsRef<Path>) -> Result<Self> {
        Self::read(folder.as_ref(), true)
    }

    fn read(folder: &Path, with_earlier: bool) -> Result<Self> {
        let analysis = Analysis::of(Folder::at(folder).contents(with_earlier)?);
        Ok(Self { folder: folder.to_owned(), analysis })
    }

    /// Each cell's runs and figures, in the study's order. They are the rows of `summary.csv`.
    pub fn cells(&self) -> Vec<CellSummary<'_>> {
        summary::cells(&self.analysis)
    }

    /// What the study found, in sentences whose wording may change.
    pub fn findings(&self) -> &[String] {
        &self.analysis.findings
    }

    /// How far to trust the findings.
    pub fn caveats(&self) -> &[String] {
        &self.analysis.caveats
    }

    /// Writes `summary.csv`, `traces.csv`, `figures/` and `report.html` into the folder.
    ///
    /// It replaces only what sgdlab wrote. It fails if a sheet or the page is a file of your own, and
    /// leaves a figure that is yours, or that you have edited, as it is.
    pub fn write(&self) -> Result<()> {
        self.write_noting().map(drop)
    }

    /// Returns a note for each figure that a file of the user's was in the way of.
    pub(crate) fn write_noting(&self) -> Result<Vec<String>> {
        check_replaceable(&self.folder)?;
        let (analysis, quantities) = (&self.analysis, Quantities::of(&self.analysis));
        let standard = figures::all(&quantities, &Plot::new())?.into_iter();
        let mut scenes: Vec<_> =
            standard.map(|(name, scene)| (format!("{name}.svg"), scene, false)).collect();
        // A recipe that fails must not cost the study its report.
        let mut failure = Ok(());
        for (file, plot) in &analysis.manifest.figures {
            let plot = check_figure_name(file)
                .and_then(|()| Plot::deserialize(plot).map_err(Error::usage));
            match plot.and_then(|plot| figures::one(&quantities, &plot)) {
                Ok(scene) => scenes.push((file.clone(), scene, true)),
                Err(cause) => {
                    failure = failure.and(Err(Error::usage(format!("the figure {file}: {cause}"))))
                }
            }
        }
        write_whole(&self.folder.join("summary.csv"), |out| sheets::write_summary(analysis, out))?;
        write_whole(&self.folder.join("traces.csv"), |out| sheets::write_traces(analysis, out))?;
        let (shelf, mut figures, mut notes) = (self.figures_folder()?, Vec::new(), Vec::new());
        let page_path = self.folder.join(written::PAGE);
        let last_page = written::text(&page_path).unwrap_or_default();
        let is_ours = |path: &Path| written::is_reports_figure(path, &last_page);
        for (file, scene, is_own) in scenes {
            let (path, svg) = (shelf.join(&file), written::stamped(&file, &scene.svg()));
            if FileType::of(&path)? != FileType::Svg {
                scene.save(&path)?;
            } else if !path.is_file() || is_ours(&path) {
                write_whole(&path, |out| out.write_all(svg.as_bytes()))?;
            } else {
                notes.push(format!(
                    "{} is not as a report wrote it, so it was not replaced; move it to get the new figure",
                    path.display()
                ));
            }
            figures.push(page::Figure { file, svg, is_own });
        }
        // A figure of an earlier study would pass for one of this.
        for entry in fs::read_dir(&shelf).map_err(Error::io(&shelf))?.flatten() {
            let file = entry.file_name();
            let Some(name) = file.to_str().and_then(|file| file.strip_suffix(".svg")) else {
                continue;
            };
            if figures::KINDS.contains(&figures::kind_of(name))
                && figures.iter().all(|figure| *figure.file != file)
                && is_ours(&entry.path())
            {
                fs::remove_file(entry.path()).map_err(Error::io(&entry.path()))?;
            }
        }
        write_whole(&page_path, |out| page::write(out, analysis, &figures))?;
        failure.map(|()| notes)
    }

    /// Draws a figure into a file that ends in `.pdf`, `.png` or `.svg`, and returns any warnings.
    pub fn plot(&self, plot: &Plot, path: impl AsRef<Path>) -> Result<Vec<String>> {
        let scene = figures::one(&Quantities::of(&self.analysis), plot)?;
        Ok([scene.save(path.as_ref())?, plot.untypeset()].concat())
    }

    /// A row for each cell: best first, but in the study's order beside a speed-up or a figure of a delay.
    ///
    /// A column is any setting, option or measured figure. With none, the main ones.
    pub fn table(&self, format: TableFormat, columns: &[&str]) -> Result<String> {
        self.table_of(&[], &[], format, columns)
    }

    /// As [`table`](Self::table), of the cells that `only` chooses, as in `["rule=sgd,adam"]`,
    /// each at its `best` value of some settings, as in `["lr"]`.
    pub fn table_of(
        &self,
        only: &[&str],
        best: &[&str],
        format: TableFormat,
        columns: &[&str],
    ) -> Result<String> {
        export::table(&Quantities::of(&self.analysis), only, best, format, columns)
    }

    /// It is made if need be.
    pub(crate) fn figures_folder(&self) -> Result<PathBuf> {
        let folder = self.folder.join("figures");
        fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        Ok(folder)
    }

    /// The first cell's run with the best validation score, or else its first.
    pub(crate) fn winner(&self) -> &crate::Outcome {
        let runs = &self.analysis.ranked()[0].runs;
        let error =
            |run: &crate::Outcome| run.end.validation.map_or(f64::INFINITY, |score| score.error());
        runs.iter().min_by(|a, b| error(a).total_cmp(&error(b))).unwrap_or(&runs[0])
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        tables::main(&self.analysis).iter().try_for_each(|table| writeln!(f, "{table}"))?;
        self.findings().iter().try_for_each(|finding| writeln!(f, "{}", printable(finding)))?;
        self.caveats().iter().try_for_each(|caveat| writeln!(f, "note: {}", printable(caveat)))
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let (kind, cells) = (self.analysis.manifest.kind, summary::rows(&self.analysis));
        let (findings, caveats) = (self.findings(), self.caveats());
        serde_json::json!({ "format": 1, "kind": kind, "findings": findings, "caveats": caveats, "cells": cells }).serialize(to)
    }
}
