//! What a figure shows, apart from how it is drawn.

use super::Axis;
use crate::report::MedianRange;
use crate::support::choice::words;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Colour(pub u32);

impl Colour {
    pub const BLACK: Self = Self(0x000000);
    pub const GREY: Self = Self(0x666666);
    pub const WHITE: Self = Self(0xffffff);

    pub(super) fn is_dark(self) -> bool {
        let [_, r, g, b] = self.0.to_be_bytes().map(u32::from);
        3 * r + 6 * g + b < 1300
    }

    /// Viridis, from dark at 0 to light at 1.
    pub fn ramp(share: f64) -> Self {
        let [r, g, b] = colorous::VIRIDIS.eval_continuous(share.clamp(0.0, 1.0)).into_array();
        Self(u32::from_be_bytes([0, r, g, b]))
    }
}

/// Its panels share both axes.
#[derive(Default)]
pub(crate) struct Chart {
    pub title: String,
    /// Caveats, which stay with the figure wherever it is pasted.
    pub notes: Vec<String>,
    pub x: Axis,
    pub y: Axis,
    pub panels: Vec<Panel>,
    pub keys: Vec<Key>,
    pub colour_bar: Option<ColourBar>,
    /// Crosses stand on the worse edge, which is the top unless this is set.
    pub higher_is_better: bool,
}

#[derive(Default)]
pub(crate) struct Panel {
    pub title: String,
    pub series: Vec<Series>,
    pub tiles: Vec<Tile>,
}

#[derive(Clone)]
pub(crate) struct Series {
    pub pen: Pen,
    /// A line goes through the medians. The lows and highs are a band, or whiskers if the pen has dots.
    pub points: Vec<(f64, MedianRange)>,
    /// Where along x runs diverged, or missed their target.
    pub crosses: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Pen {
    pub colour: Colour,
    /// The lengths of dashes and gaps, in widths of the line. None for no line at all.
    pub dashes: Option<&'static [f64]>,
    pub has_dots: bool,
    /// A guide is thin, and does not stretch the x axis.
    pub is_guide: bool,
}

impl Pen {
    pub const DASHES: [&[f64]; 4] = [&[], &[4.0, 2.0], &[1.0, 1.5], &[5.0, 1.5, 1.0, 1.5]];

    pub fn line(colour: Colour) -> Self {
        Self { colour, dashes: Some(&[]), has_dots: false, is_guide: false }
    }

    pub fn dots(colour: Colour) -> Self {
        Self { has_dots: true, ..Self::line(colour) }
    }

    /// With the dashes that have this number.
    pub fn dashed(self, number: usize) -> Self {
        Self { dashes: self.dashes.and(Some(Self::DASHES[number % Self::DASHES.len()])), ..self }
    }

    pub fn guide(dashes: usize) -> Self {
        Self { is_guide: true, ..Self::line(Colour::BLACK).dashed(dashes) }
    }
}

pub(crate) struct Tile {
    pub x: (f64, f64),
    pub y: (f64, f64),
    pub fill: Colour,
    /// A tile that has one stands apart from the next. The text shows only if it fits.
    pub text: Option<String>,
}

/// An entry of the legend.
#[derive(Clone)]
pub(crate) enum Key {
    Line(Pen, String),
    Swatch(Colour, String),
}

pub(crate) struct ColourBar {
    /// It is fitted to the values that it `covers`.
    pub axis: Axis,
    /// The places on the ramp of its two ends.
    pub ends: [f64; 2],
}

impl Series {
    pub fn through(pen: Pen, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().map(|(x, y)| (x, MedianRange::of([y]))).collect();
        Self { pen, points, crosses: Vec::new() }
    }
}

impl Chart {
    /// Adds a series to every panel, with its entry in the legend.
    pub fn add(&mut self, name: impl Into<String>, series: Series) {
        if self.panels.is_empty() {
            self.panels.push(Panel::default());
        }
        self.keys.push(Key::Line(series.pen, name.into()));
        self.panels.iter_mut().for_each(|panel| panel.series.push(series.clone()));
    }
}

words! {
    /// Where a figure's legend goes.
    Legend, "place for the legend" {
        /// In a corner if it covers nothing there, and otherwise below.
        Auto,
        /// Below the plot.
        Below,
        /// To its right.
        Right,
        /// In that corner of it.
        TopRight,
        /// Likewise.
        TopLeft,
        /// Likewise.
        BottomLeft,
        /// Likewise.
        BottomRight,
        /// Nowhere.
        None,
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Style {
    pub width: f64,
    /// Of the whole figure, or else of its plots alone. Without either, those keep a pleasant shape.
    pub height: Option<f64>,
    pub plot_height: Option<f64>,
    pub font_size: f64,
    pub legend: Legend,
}
