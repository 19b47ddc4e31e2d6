//! A figure as plain shapes, from the top left corner.

use super::Colour;
use super::font::{Font, Weight};
use crate::support::text::printable;

pub(super) type Spot = (f64, f64);

#[derive(Default)]
pub(crate) struct Scene {
    pub(super) title: String,
    pub(super) size: Spot,
    pub(super) shapes: Vec<Shape>,
}

pub(super) enum Shape {
    Line {
        spots: Vec<Spot>,
        stroke: Stroke,
    },
    Area {
        spots: Vec<Spot>,
        fill: Colour,
        opacity: f64,
    },
    /// `at` is on the baseline.
    Text {
        at: Spot,
        text: String,
        font: Font,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Stroke {
    pub colour: Colour,
    pub width: f64,
    /// In widths.
    pub dashes: &'static [f64],
}

impl Font {
    pub fn of(size: f64) -> Self {
        Self {
            size,
            weight: Weight::Regular,
            colour: Colour::BLACK,
            anchor: 0.0,
            is_upright: false,
        }
    }

    pub fn anchored(self, anchor: f64) -> Self {
        Self { anchor, ..self }
    }

    pub fn line_height(self) -> f64 {
        1.25 * self.size
    }
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Frame {
    pub fn corners(self) -> Vec<Spot> {
        let Self { left, top, right, bottom } = self;
        vec![(left, top), (right, top), (right, bottom), (left, bottom), (left, top)]
    }

    pub fn holds(self, (x, y): Spot) -> bool {
        (self.left - 0.01..=self.right + 0.01).contains(&x)
            && (self.top - 0.01..=self.bottom + 0.01).contains(&y)
    }

    pub fn clamp(self, (x, y): Spot) -> Spot {
        (x.clamp(self.left, self.right), y.clamp(self.top, self.bottom))
    }

    /// The part of a straight line that lies inside.
    pub fn clip(self, from: Spot, to: Spot) -> Option<[Spot; 2]> {
        let (mut enter, mut leave) = (0f64, 1f64);
        for (start, end, low, high) in
            [(from.0, to.0, self.left, self.right), (from.1, to.1, self.top, self.bottom)]
        {
            if start != end {
                let [a, b] = [low - 0.01, high + 0.01].map(|edge| (edge - start) / (end - start));
                (enter, leave) = (enter.max(a.min(b)), leave.min(a.max(b)));
            } else if !(low - 0.01..=high + 0.01).contains(&start) {
                return None;
            }
        }
        let along = |share: f64| {
            if share == 1.0 {
                to
            } else {
                (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
            }
        };
        (enter <= leave).then(|| [enter, leave].map(along))
    }
}

impl Scene {
    pub(super) fn line(&mut self, spots: Vec<Spot>, colour: Colour, width: f64) {
        self.shapes.push(Shape::Line { spots, stroke: Stroke { colour, width, dashes: &[] } });
    }

    pub(super) fn area(&mut self, spots: Vec<Spot>, fill: Colour, opacity: f64) {
        self.shapes.push(Shape::Area { spots, fill, opacity });
    }

    pub(super) fn dot(&mut self, (x, y): Spot, radius: f64, fill: Colour) {
        let angles = (0..16).map(|step| (f64::from(step) * std::f64::consts::TAU / 16.0).sin_cos());
        self.area(
            angles.map(|(sin, cos)| (x + radius * cos, y + radius * sin)).collect(),
            fill,
            1.0,
        );
    }

    pub(super) fn text(&mut self, at: Spot, text: &str, font: Font) {
        if !text.is_empty() {
            self.shapes.push(Shape::Text { at, text: printable(text), font });
        }
    }

    /// Wraps `text` to `width`, below `top`. Returns where it ends.
    pub(super) fn paragraph(
        &mut self,
        (x, mut top): Spot,
        width: f64,
        text: &str,
        font: Font,
    ) -> f64 {
        for line in font.wrap(text, width) {
            self.text((x, top + font.size), &line, font);
            top += font.line_height();
        }
        top
    }
}
