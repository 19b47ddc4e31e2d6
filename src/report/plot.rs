//! The recipe of a figure, as `sgdlab plot` and `[[figure]]` give it.

use std::ffi::OsStr;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::draw::{Chart, Scene, Style, Warp};
use super::figures::{KINDS, kind_of};
use super::formula::{typeset, unknown_formulas};
use crate::support::choice::unknown;
use crate::support::error::{Error, Result, refuse};
use crate::support::files::write_whole;

/// Each option's name, a placeholder for its value, and its help.
pub(crate) const OPTIONS: &[(&str, &str, &str)] = &[
    (
        "x",
        "NAME",
        "The x axis: epochs (the default), seconds, updates or bytes for curves; or any setting (lr), option (beta) or measured figure (test). With two parameters, --x w1 --y w2 draws the paths over the contours.",
    ),
    (
        "y",
        "NAMES",
        "The y axis: gap (the default), objective, consensus, lr, train, validation or test; or any column of summary.csv, or largest-stable-step. Give several as train,test.",
    ),
    (
        "color",
        "NAME",
        "The setting, option or figure that the colours follow. Default: one that varies.",
    ),
    (
        "panel",
        "NAME",
        "Draw a panel for each value of this. run stands for the names in an experiment file.",
    ),
    (
        "only",
        "WHICH",
        "Show only the run of exactly this name, or those with a value, as in rule=sgd,adam. Repeat it for more.",
    ),
    ("series", "TEXT", "Show only the cells whose names contain this text. Repeat it for more."),
    (
        "best",
        "NAMES",
        "Of cells that differ only in these settings or options, such as lr, show the one that the study ranks first.",
    ),
    (
        "figure",
        "NAME",
        "Draw one of the report's own figures, such as speed-up or stability-1, in place of --x and --y.",
    ),
    ("title", "TEXT", "The title. An empty one leaves no room for it."),
    (
        "x-label",
        "TEXT",
        r"The x axis's label. Labels and the title take simple formulas, as in '$\|x_k - x^*\|^2$'.",
    ),
    ("y-label", "TEXT", "The y axis's label."),
    ("x-range", "LOW:HIGH", "The ends of the x axis. Either may be left out."),
    ("y-range", "LOW:HIGH", "Likewise for the y axis."),
    ("x-scale", "SCALE", "linear or log. By default the values decide."),
    ("y-scale", "SCALE", "Likewise for the y axis."),
    (
        "legend",
        "PLACE",
        "auto (the default), below, right, top-right, top-left, bottom-left, bottom-right or none.",
    ),
    (
        "notes",
        "TEXT",
        "Replaces the small print, which has the shared settings and any caveats. An empty one removes it.",
    ),
    ("width", "LENGTH", "The width, as in 3.3in, 8.4cm, 240pt or 560px (the default)."),
    ("height", "LENGTH", "The whole height. By default the plots keep their shape."),
    (
        "font-size",
        "POINTS",
        "The size of the text. Default: 9, or 8 if the figure is under 4.5 inches wide.",
    ),
];

const PIXELS_PER: [(&str, f64); 5] =
    [("in", 96.0), ("cm", 96.0 / 2.54), ("mm", 96.0 / 25.4), ("pt", 96.0 / 72.0), ("px", 1.0)];
const LONGEST_TEXT: usize = 2000;

/// The recipe of a figure. Its options are the flags of `sgdlab plot`.
///
/// ```
/// let plot = sgdlab::Plot::new().set("x", "lr")?.set("y", "tail-gap")?.set("width", "3.3in")?;
/// # Ok::<(), sgdlab::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plot {
    options: Vec<(String, String)>,
}

impl Plot {
    /// The gap against epochs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option from text, as the command line does. `only` and `series` add to earlier values.
    pub fn set(mut self, name: &str, text: &str) -> Result<Self> {
        let name = if name == "colour" { "color" } else { name };
        if OPTIONS.iter().all(|(own, ..)| *own != name) {
            return Err(unknown(
                "option of a figure",
                name,
                &OPTIONS.iter().map(|(name, ..)| *name).collect::<Vec<_>>(),
            ));
        } else if text.len() > LONGEST_TEXT {
            refuse!("--{name} is longer than the limit of {LONGEST_TEXT} bytes");
        } else if name.ends_with("-scale") && !["linear", "log"].contains(&text) {
            return Err(unknown(&format!("--{name}"), text, &["linear", "log"]));
        }
        self.options.push((name.to_owned(), text.to_owned()));
        self.style().and(self.range("x-range")).and(self.range("y-range"))?;
        Ok(self)
    }

    /// As a `[[figure]]` of an experiment file.
    pub(crate) fn as_entry(&self, file: &str) -> serde_json::Value {
        let value = |name: &str| match name {
            "only" | "series" => serde_json::json!(self.all(name)),
            _ => serde_json::json!(self.get(name)),
        };
        let options = self.options.iter().map(|(name, _)| (name.as_str(), value(name)));
        options.chain([("out", file.into())]).collect()
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        self.all(name).pop()
    }

    pub(super) fn all(&self, name: &str) -> Vec<&str> {
        self.options.iter().filter(|(own, _)| own == name).map(|(_, text)| text.as_str()).collect()
    }

    /// In pixels. A bare number is in `usual` units.
    fn length(&self, name: &str, usual: &str, [least, most]: [f64; 2]) -> Result<Option<f64>> {
        let Some(text) = self.get(name).map(str::trim) else { return Ok(None) };
        let in_unit = |(unit, pixels): &(&str, f64)| {
            Some(
                text.strip_suffix(unit)
                    .or((*unit == usual).then_some(text))?
                    .trim()
                    .parse::<f64>()
                    .ok()?
                    * pixels,
            )
        };
        match PIXELS_PER.iter().find_map(in_unit) {
            Some(pixels) if (least..=most).contains(&pixels) => Ok(Some(pixels)),
            Some(_) => refuse!(
                "--{name} {text} is not from {}pt to {}pt; a number with no unit is in {usual}",
                least * 0.75,
                most * 0.75
            ),
            None => refuse!("--{name} {text} needs a number and a unit, as in 3.3in, 8cm or 9pt"),
        }
    }

    fn range(&self, name: &str) -> Result<[Option<f64>; 2]> {
        let Some(text) = self.get(name) else { return Ok([None; 2]) };
        let end = |end: &str| {
            if end.trim().is_empty() {
                Some(None)
            } else {
                end.trim().parse::<f64>().ok().filter(|end| end.abs() < 1e300).map(Some)
            }
        };
        match text
            .split_once("..")
            .or(text.split_once([':', ',']))
            .and_then(|(low, high)| Some([end(low)?, end(high)?]))
        {
            Some([Some(low), Some(high)]) if low >= high => {
                refuse!("--{name} {text} must have the lower end first")
            }
            Some(ends) => Ok(ends),
            None => refuse!("--{name} {text} needs two ends, as in 0:20 or 1e-3:"),
        }
    }

    pub(super) fn style(&self) -> Result<Style> {
        let width = self.length("width", "px", [120.0, 10_000.0])?.unwrap_or(560.0);
        let font_size = self.length("font-size", "pt", [4.0, 96.0])?.unwrap_or(if width < 432.0 {
            32.0 / 3.0
        } else {
            12.0
        });
        let legend = self.get("legend").map(str::parse).transpose()?.unwrap_or_default();
        Ok(Style {
            width,
            height: self.length("height", "px", [80.0, 10_000.0])?,
            plot_height: None,
            font_size,
            legend,
        })
    }

    /// Fails if it asks for other content than a standard figure has.
    pub(super) fn check_is_only_styled(&self) -> Result<()> {
        match ["x", "y", "color", "panel", "only", "series", "best", "y-scale"]
            .iter()
            .find(|name| self.get(name).is_some())
        {
            Some(name) => refuse!(
                "--{name} has no effect beside --figure, which draws one of the report's own figures"
            ),
            None => Ok(()),
        }
    }

    /// A warning for each of the user's labels that has a formula which stays as typed.
    pub(super) fn untypeset(&self) -> Vec<String> {
        let labels = ["title", "x-label", "y-label"].into_iter().filter_map(|name| self.get(name));
        let warning = |formula| {
            format!(
                "${formula}$ stays as typed, since it has a command, subscript or superscript with no Unicode form"
            )
        };
        labels.flat_map(unknown_formulas).map(warning).collect()
    }

    /// Gives `chart` the user's own words and ranges.
    pub(super) fn apply(&self, chart: &mut Chart) -> Result<()> {
        let Style { width, font_size, .. } = self.style()?;
        if width < 12.0 * font_size {
            refuse!(
                "--font-size is too large for this --width, which must be at least 12 times as much"
            );
        }
        for (name, text) in [
            ("title", &mut chart.title),
            ("x-label", &mut chart.x.label),
            ("y-label", &mut chart.y.label),
        ] {
            self.get(name).inspect(|own| *text = typeset(own));
        }
        if let Some(text) = self.get("notes") {
            chart.notes = Vec::from_iter((!text.is_empty()).then(|| text.to_owned()));
        }
        for (name, axis) in [("x", &mut chart.x), ("y", &mut chart.y)] {
            let own = self.range(&format!("{name}-range"))?;
            axis.range = [0, 1].map(|end| own[end].or(axis.range[end]));
            if axis.warp != Warp::Linear
                && axis.range.iter().flatten().any(|end| !axis.warp.apply(*end).is_finite())
            {
                refuse!(
                    "--{name}-range must be above zero on a log scale: raise it, or give --{name}-scale linear"
                );
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum FileType {
    Pdf,
    Png,
    Svg,
}

impl FileType {
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().and_then(OsStr::to_str).map(str::to_lowercase).as_deref() {
            Some("pdf") => Ok(Self::Pdf),
            Some("png") => Ok(Self::Png),
            Some("svg") => Ok(Self::Svg),
            _ => refuse!("{}: a figure's file must end in .pdf, .png or .svg", path.display()),
        }
    }
}

/// Fails unless a study's own figure can have this name in `figures/`.
pub(crate) fn check_figure_name(name: &str) -> Result<()> {
    let (path, stem) = (Path::new(name), name.rsplit_once('.').map_or(name, |(stem, _)| stem));
    if path.file_name() != Some(OsStr::new(name)) {
        refuse!(
            "'{name}' must be a file's name with no folder, since it goes in the study's figures/"
        );
    } else if FileType::of(path)? == FileType::Svg && KINDS.contains(&kind_of(stem)) {
        refuse!("'{name}' is the name of one of the report's own figures");
    }
    Ok(())
}

impl Scene {
    /// Returns any warnings.
    pub(super) fn save(&self, path: &Path) -> Result<Vec<String>> {
        let file_type = FileType::of(path)?;
        let bytes = match file_type {
            FileType::Pdf => self.pdf().map_err(Error::io(path))?,
            FileType::Png => self.png().map_err(Error::io(path))?,
            FileType::Svg => self.svg().into_bytes(),
        };
        write_whole(path, |out| out.write_all(&bytes))?;
        let missing = Some(self.missing_letters())
            .filter(|letters| file_type != FileType::Svg && !letters.is_empty());
        Ok(Vec::from_iter(missing.map(|letters| format!("the built-in font lacks '{letters}', so those letters show as boxes; an SVG uses the reader's fonts"))))
    }
}
