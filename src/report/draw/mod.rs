//! Drawing a chart: its layout as plain shapes, and those as SVG, PDF or PNG. Lengths are pixels, 96 to the inch.

mod axis;
mod chart;
mod font;
mod layout;
mod legend;
mod panel;
mod pdf;
mod png;
mod scene;
mod svg;

pub(super) use axis::{Axis, Warp};
pub(super) use chart::{Chart, Colour, ColourBar, Key, Legend, Panel, Pen, Series, Style, Tile};
pub(super) use layout::lay_out;
pub(super) use scene::Scene;
