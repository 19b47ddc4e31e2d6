//! A reader's choices about a report's figures.

use super::Plot;
use super::quantities::{ALONG_A_RUN, LEVELS};
use crate::choice::unknown;
use crate::error::{Result, refuse};
use crate::plan::Config;

const SUMMARIES: [&str; 4] =
    ["tail-gap", "epochs-to-target", "seconds-to-target", "bytes-to-target"];

/// The figures' size, and the axes and series of an extra one, `figures/custom.svg`. A [`Plot`] can do more.
#[derive(Clone, Debug)]
pub struct View {
    x: Option<String>,
    y: Option<String>,
    log_x: Option<bool>,
    series: Vec<String>,
    size: (u32, u32),
}

/// The standard figures alone.
impl Default for View {
    fn default() -> Self {
        Self { x: None, y: None, log_x: None, series: Vec::new(), size: (560, 340) }
    }
}

impl View {
    /// `epochs`, `seconds`, `updates`, or a numeric setting such as `lr`.
    pub fn x(self, name: &str) -> Result<Self> {
        if !ALONG_A_RUN.contains(&name)
            && !Config::SETTINGS.iter().any(|setting| setting.name == name)
        {
            return Err(unknown(
                "--x",
                name,
                &[&ALONG_A_RUN[..], &["lr", "workers", "batch", "delay", "local-steps", "l2"]]
                    .concat(),
            ));
        }
        Ok(Self { x: Some(name.to_owned()), ..self })
    }

    /// `gap` or `objective`. Against a setting: `tail-gap`, `epochs-to-target` or `seconds-to-target`.
    pub fn y(self, name: &str) -> Result<Self> {
        let valid = [&LEVELS[..], &SUMMARIES].concat();
        if !valid.contains(&name) {
            return Err(unknown("--y", name, &valid));
        }
        Ok(Self { y: Some(name.to_owned()), ..self })
    }

    /// Whether x is logarithmic in the curves and the extra figure. By default the data decides.
    #[must_use]
    pub fn log_x(self, is_log: bool) -> Self {
        Self { log_x: Some(is_log), ..self }
    }

    /// Shows the cells whose names have this text, along with any chosen before.
    #[must_use]
    pub fn series(mut self, text: &str) -> Self {
        self.series.push(text.to_owned());
        self
    }

    /// In pixels, for each plot with its axes. Its title and legend add to the height.
    pub fn size(self, width: u32, height: u32) -> Result<Self> {
        if !(240..=10_000).contains(&width) || !(140..=10_000).contains(&height) {
            refuse!("--size {width}x{height} is not from 240x140 to 10000x10000");
        }
        Ok(Self { size: (width, height), ..self })
    }

    /// The recipe of the standard figures.
    pub(super) fn style(&self) -> Result<Plot> {
        /// The axes take about so much of the height.
        const AXES: f64 = 56.0;
        let mut plot = Plot::new().set("width", &self.size.0.to_string())?;
        plot.plot_height =
            (self.size != Self::default().size).then(|| f64::from(self.size.1) - AXES);
        self.log_x.into_iter().try_fold(plot, |plot, is_log| {
            plot.set("x-scale", if is_log { "log" } else { "linear" })
        })
    }

    /// The recipe of the extra one.
    pub(super) fn custom(&self) -> Result<Plot> {
        let x = self.x.as_deref().unwrap_or("epochs");
        let y = self.y.as_deref().filter(|y| *y != "gap" || ALONG_A_RUN.contains(&x));
        let series = self.series.iter().map(|text| ("series", text.as_str()));
        [("x", x)]
            .into_iter()
            .chain(y.map(|y| ("y", y)))
            .chain(series)
            .try_fold(self.style()?, |plot, (name, text)| plot.set(name, text))
    }

    pub(crate) fn asks_for_a_figure(&self) -> bool {
        self.x.is_some() || self.y.is_some() || !self.series.is_empty()
    }
}
